"""Real AdaBoost.MH on decision stumps that all the labels share."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.threads import for_each

# The weights of so many labels stay in the processor's cache while every stump is tried.
_BLOCK_LABELS = 16
_THREADED_WORK = 1e7


@dataclass(frozen=True)
class Stumps:
    """The stumps to choose among. One fires where sign·x[feature] > threshold, so never at zero.

    `bins` has a row for each stump, which marks the rows for which it fires and the stump before
    does not, and a last row of ones. The first stump of a feature and sign `is_outermost`.
    """

    features: Array
    signs: Array
    thresholds: Array
    is_outermost: Array
    bins: Matrix

    @classmethod
    def of(cls, X: Matrix, max_bins: int) -> "Stumps":
        """Cut each feature on either side of zero, and wherever n/`max_bins` more rows have passed.

        A side with no more different values than `max_bins`/4 is cut between all of them.
        """
        n = X.shape[0]
        # A side is a feature's positive values, or its negative ones. Sort the entries by side,
        # and then from the outermost towards zero.
        entries = sparse.coo_matrix(X)
        entries.eliminate_zeros()
        sides = 2 * entries.col.astype(np.int64) + (entries.data < 0)
        order = np.lexsort((-abs(entries.data), sides))
        sides, sizes, rows = sides[order], abs(entries.data)[order], entries.row[order]

        # A cut can follow any entry that the next one of its side, or zero, differs from.
        ends_side = sides != np.r_[sides[1:], -1]
        next_sizes = np.where(ends_side, 0, np.r_[sizes[1:], 0])
        cuts = np.flatnonzero(sizes != next_sizes)
        cuts = cuts[_are_worth_trying(cuts, sides, max_bins, n) | ends_side[cuts]]

        starts = np.r_[0, cuts + 1, len(rows) + n]
        ones = np.ones(starts[-1], np.float32)
        bins = sparse.csr_matrix((ones, np.r_[rows, np.arange(n)], starts), (len(cuts) + 1, n))
        bins.sort_indices()
        midpoints = sizes[cuts] / 2 + next_sizes[cuts] / 2
        side = sides[cuts]
        return cls(
            features=side // 2,
            signs=1 - 2 * (side % 2),
            # The midpoint of two neighbouring floats could round up to the larger.
            thresholds=np.minimum(midpoints, np.nextafter(sizes[cuts], 0)),
            is_outermost=side != np.r_[-1, side][:-1],
            bins=bins,
        )

    def fires(self, stump: int) -> Array:
        """Mark the rows for which a stump fires."""
        first = np.flatnonzero(self.is_outermost[: stump + 1])[-1]
        fired = np.zeros(self.bins.shape[1], np.uint8)
        fired[self.bins.indices[self.bins.indptr[first] : self.bins.indptr[stump + 1]]] = 1
        return fired


def _are_worth_trying(cuts: Array, sides: Array, max_bins: int, n: int) -> Array:
    """Mark the cuts that reach a new quantile of the n rows, and all those of a side with few."""
    side = sides[cuts]
    side_sizes = np.bincount(sides)
    side_starts = np.cumsum(side_sizes) - side_sizes
    quantiles = (cuts + 1 - side_starts[side]) * max_bins // n
    follows_same_side = side == np.r_[-1, side[:-1]]
    previous_quantiles = np.where(follows_same_side, np.r_[0, quantiles[:-1]], 0)
    are_few = 4 * np.bincount(side)[side] <= max_bins
    return (quantiles > previous_quantiles) | are_few


class Booster:
    """Lowers Σᵢ Σₗ exp(−yᵢₗ fₗ(xᵢ)) for y = ±1, by adding a stump to f in each round.

    The pairs' weights follow their losses, and have the mean 1. With W₊ and W₋ the weights of a
    label's positive and negative pairs on one side of a stump, a round takes the stump with the
    least Σ √(W₊W₋), and gives that side the value ½ log((W₊ + ε)/(W₋ + ε)), times the rate.
    Y is n × L and boolean, and ε is `smoothing`.
    """

    def __init__(self, stumps: Stumps, Y: Array, smoothing: float, rate: float) -> None:
        self._stumps = stumps
        self._smoothing = smoothing
        self._rate = rate
        self._n_pairs = Y.size
        # A block of m labels has n × 2m weights: the positive pairs', and then the negative ones'.
        self._blocks, self._weights = [], []
        for first in range(0, Y.shape[1], _BLOCK_LABELS):
            labels = slice(first, first + _BLOCK_LABELS)
            self._blocks.append(labels)
            self._weights.append(np.c_[Y[:, labels], ~Y[:, labels]].astype(np.float32, order="C"))
        self._threaded = stumps.bins.nnz * Y.shape[1] > _THREADED_WORK
        self._chosen: list[int] = []
        self._values: list[Array] = []

    def first_rounds(self, rounds: int) -> tuple[Array, Array]:
        """Return the first rounds' stumps, and their values (rounds × 2 × L): off, and fired."""
        while len(self._chosen) < rounds:
            self._boost()
        return np.array(self._chosen[:rounds]), np.array(self._values[:rounds])

    def _boost(self) -> None:
        from mlbench.solvers.compiled.products import sparse_times_dense
        from mlbench.solvers.compiled.stumps import reweight, side_sums, stump_costs

        stumps, weights, epsilon = self._stumps, self._weights, self._smoothing

        def costs(block: Array) -> Array:
            bins = stumps.bins
            by_bin = np.empty((bins.shape[0], block.shape[1]), np.float32)
            sparse_times_dense(bins.indptr, bins.indices, bins.data, block, by_bin)
            return stump_costs(by_bin, stumps.is_outermost)

        best = int(np.argmin(sum(for_each(costs, weights, self._threaded))))
        sides = stumps.fires(best)
        # By side, class and label.
        sums = np.dstack([side_sums(block, sides).reshape(2, 2, -1) for block in weights])
        values = self._rate / 2 * np.log((sums[:, 0] + epsilon) / (sums[:, 1] + epsilon))

        factors = np.exp(np.stack([-values, values], axis=1))
        factors *= self._n_pairs / (np.vdot(sums, factors) or self._n_pairs)  # keeps the mean at 1
        for block, labels in zip(weights, self._blocks, strict=True):
            reweight(block, sides, factors[:, :, labels].astype(np.float32).reshape(2, -1))
        self._chosen.append(best)
        self._values.append(values)
