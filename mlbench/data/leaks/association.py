"""The one test behind groups and drift: do rows that are close in a column share their labels?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix

_SHUFFLES = 60
# So many deviations above the shuffles' mean are chance in about one column of a thousand.
_DEVIATIONS = 4.5
# A rarer label weighs no more than one with so many rows, or two of its rows could decide the test.
_RARE = 10


@dataclass(frozen=True)
class Labels:
    """Some rows' labels: their `names`, and which are `true` or `unknown` (CSR, rows × labels)."""

    names: tuple[str, ...]
    true: Matrix
    unknown: Matrix

    def take(self, rows: Array) -> "Labels":
        return Labels(self.names, self.true[rows], self.unknown[rows])

    @cached_property
    def by_label(self) -> Matrix:
        return self.true.tocsc()

    @cached_property
    def sets(self) -> Array:
        """A number for each row, from 0, which the rows with the same labels share."""
        hashes = np.random.RandomState(0).randint(2**48, size=len(self.names), dtype=np.int64)
        return np.unique(self.true @ hashes, return_inverse=True)[1]

    @cached_property
    def n_true(self) -> Array:
        return self.true.getnnz(axis=0)

    @cached_property
    def n_known(self) -> Array:
        return self.true.shape[0] - self.unknown.getnnz(axis=0)

    @cached_property
    def scaled(self) -> Matrix:
        """The labels, scaled to like variances that sum to 1.

        An unknown label takes its mean, so that rows which were annotated alike seem no closer.
        """
        n_rows = self.true.shape[0]
        frequency = self.n_true / np.maximum(self.n_known, 1)
        filled = self.true.astype(float) + self.unknown.astype(float) @ sparse.diags(frequency)
        variance = frequency * (1 - frequency) * self.n_known / n_rows
        weight = 1 / np.maximum(variance, _RARE / n_rows)
        total = weight @ variance
        return filled @ sparse.diags(np.sqrt(weight / total) if total else np.zeros_like(weight))

    @cached_property
    def squared_mean(self) -> float:
        """The squared length of the mean row of `scaled`."""
        return float(np.square(np.asarray(self.scaled.mean(axis=0))).sum())


def share_explained(labels: Labels, blocks: Array) -> float:
    """Return the share of the labels' variance that lies between blocks, less what chance gives.

    `blocks` numbers each row's block from 0. By chance, B blocks explain (B - 1) / (n - 1).
    """
    n_rows = len(blocks)
    between_blocks = _sum_of_squares(labels, blocks, np.arange(n_rows)) - labels.squared_mean
    return float(between_blocks - blocks.max() / max(n_rows - 1, 1))


def share_given_away(
    labels: Labels, blocks: Array, least: float, strata: Array | None = None
) -> float:
    """Return the share of the labels' variance that the blocks explain beyond chance, or else 0.

    Chance is what they explain when the rows are shuffled, within their `strata` if those are
    given. The result is 0 unless the excess over chance is significant, and is `least` or more.
    """
    n_rows = len(blocks)
    strata = np.zeros(n_rows, int) if strata is None else strata
    # RandomState's stream is frozen, so a file always gets the same verdict.
    random = np.random.RandomState(0)
    by_stratum = np.argsort(strata, kind="stable")
    blocks = blocks[by_stratum]

    def shuffled() -> float:
        return _sum_of_squares(labels, blocks, np.argsort(strata + random.random_sample(n_rows)))

    observed, by_chance = _sum_of_squares(labels, blocks, by_stratum), [shuffled()]
    if observed - by_chance[0] < least / 2:  # far short, which spares the other shuffles
        return 0.0
    by_chance += [shuffled() for _ in range(_SHUFFLES - 1)]
    excess = observed - float(np.mean(by_chance))
    return excess if excess >= max(least, _DEVIATIONS * float(np.std(by_chance))) else 0.0


def _sum_of_squares(labels: Labels, blocks: Array, rows: Array) -> float:
    """Put rows[i] in blocks[i], and return Σ ‖S_b‖² / n_b over n, where S_b sums n_b rows."""
    weights = 1 / np.sqrt(np.bincount(blocks)[blocks] * len(blocks))
    members = sparse.csr_matrix((weights, (blocks, rows)))
    return float(np.square((members @ labels.scaled).data).sum())
