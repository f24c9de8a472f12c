"""The cuts that boosting chooses among, and the rows between them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.threads import blocks, for_each

# Columns are cut in blocks of about so many entries, which bounds the memory that sorting takes.
_BLOCK_ENTRIES = 2**18


@dataclass(frozen=True)
class Stumps:
    """The stumps to choose among. One fires where sign·x[feature] > threshold, so never at zero.

    A *side* is a feature's positive values, or its negative ones. Its stumps are adjacent, from the
    outermost towards zero, and a stump's `depth` is the number that come before it. `bins` has a
    row for each stump, which marks the rows for which it fires and the stump before does not.
    """

    features: Array
    signs: Array
    thresholds: Array
    depths: Array
    bins: Matrix

    @classmethod
    def of(cls, X: Matrix, max_bins: int, few: int) -> "Stumps":
        """Cut each feature on either side of zero, and wherever n/`max_bins` more rows have passed.

        A side with no more than `few` different values is cut between all of them.
        """
        if sparse.issparse(X):
            X = sparse.csc_matrix(X, copy=True)
            X.sum_duplicates()
        d = X.shape[1]
        columns = blocks(d, d * _BLOCK_ENTRIES // max(X.size, 1))
        parts = for_each(lambda block: _cut(X[:, block], block.start, max_bins, few), columns)
        *arrays, bins = zip(*parts, strict=True)
        features, signs, thresholds, depths = map(np.concatenate, arrays)
        return cls(features, signs, thresholds, depths, sparse.vstack(bins, "csr"))

    def positions_of(self, features: Array) -> Array:
        """List the stumps of some features."""
        return np.flatnonzero(np.isin(self.features, features, kind="table"))

    def take(self, positions: Array) -> "Stumps":
        """Keep some stumps, which must be whole sides."""
        arrays = self.features, self.signs, self.thresholds, self.depths
        features, signs, thresholds, depths = (array[positions] for array in arrays)
        return Stumps(features, signs, thresholds, depths, self.bins[positions])

    def fired_rows(self, stump: int) -> Array:
        """List the rows for which a stump fires."""
        starts = self.bins.indptr
        return self.bins.indices[starts[stump - self.depths[stump]] : starts[stump + 1]]


def _cut(X: Matrix, first_feature: int, max_bins: int, few: int) -> tuple:
    """Return the fields of `Stumps` for a block of columns."""
    n = X.shape[0]
    entries = sparse.coo_matrix(X)
    entries.eliminate_zeros()
    sides, sizes = 2 * entries.col.astype(np.int64) + (entries.data < 0), abs(entries.data)
    # Sort by side, and then from the outermost. This is several times as quick as `lexsort`.
    by_size = np.argsort(-sizes)
    order = by_size[np.sort(sides[by_size] << 32 | np.arange(len(sides))) & 0xFFFFFFFF]
    sides, sizes, rows = sides[order], sizes[order].astype(np.float64), entries.row[order]

    # A cut can follow any entry that the next one of its side, or zero, differs from.
    ends_side = sides != np.r_[sides[1:], -1]
    next_sizes = np.where(ends_side, 0, np.r_[sizes[1:], 0])
    cuts = np.flatnonzero(sizes != next_sizes)
    side = sides[cuts]
    are_few = np.bincount(side)[side] <= few
    cuts = cuts[_reach_new_quantiles(cuts, sides, max_bins, n) | are_few | ends_side[cuts]]

    ones = np.ones(len(rows), np.float32)
    bins = sparse.csr_matrix((ones, rows, np.r_[0, cuts + 1]), (len(cuts), n))
    bins.sort_indices()
    midpoints = sizes[cuts] / 2 + next_sizes[cuts] / 2
    # The midpoint of two neighbouring floats could round up to the larger.
    thresholds = np.minimum(midpoints, np.nextafter(sizes[cuts], 0))
    side = sides[cuts]
    depths = np.arange(len(side)) - np.searchsorted(side, side)
    return first_feature + side // 2, 1 - 2 * (side % 2), thresholds, depths, bins


def _reach_new_quantiles(cuts: Array, sides: Array, max_bins: int, n: int) -> Array:
    """Mark the cuts that reach a further quantile of the n rows than the cut before them."""
    side = sides[cuts]
    side_sizes = np.bincount(sides)
    side_starts = np.cumsum(side_sizes) - side_sizes
    quantiles = (cuts + 1 - side_starts[side]) * max_bins // n
    follows_same_side = side == np.r_[-1, side[:-1]]
    return quantiles > np.where(follows_same_side, np.r_[0, quantiles[:-1]], 0)
