"""The one test behind groups and drift: do rows that are close in a column share their labels?

The rows are put in blocks, by a column's value or by period. The share of the labels' variance
that lies between the blocks is then compared with its value when the rows are shuffled.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench.data.labels import Labels
from mlbench.data.leaks.columns import Column

_SHUFFLES = 60
# So many deviations above the shuffles' mean are chance in about one column of a thousand.
_DEVIATIONS = 4.5
# A rarer label weighs no more than one with so many rows, or two of its rows could decide the test.
_RARE = 10

# A smaller share of the labels' variance adds under 0.05 to an AUC.
_LEAST_DRIFT = 0.01
_FEWEST_DATED_ROWS = 20
_SHORTEST_PERIOD = 5


@dataclass(frozen=True, eq=False)
class LabelStatistics(Labels):
    """Labels, with what the tests for leaks compute from them once for all the columns."""

    def take(self, rows: Array | slice) -> "LabelStatistics":
        taken = super().take(rows)
        return LabelStatistics(taken.present, taken.unknown, taken.names)

    @cached_property
    def by_label(self) -> Matrix:
        """`present` as a CSC matrix, which lists each label's rows."""
        return self.present.tocsc()

    @cached_property
    def sets(self) -> Array:
        """A number for each row, from 0, which the rows with the same labels share."""
        hashes = np.random.RandomState(0).randint(2**48, size=len(self.names), dtype=np.int64)
        return np.unique(self.present @ hashes, return_inverse=True)[1]

    @cached_property
    def n_true(self) -> Array:
        """The number of rows that have each label."""
        return self.present.getnnz(axis=0)

    @cached_property
    def n_known(self) -> Array:
        """The number of rows in which each label is known."""
        return len(self) - self.unknown_cells.getnnz(axis=0)

    @cached_property
    def scaled(self) -> Matrix:
        """The labels, scaled to like variances that sum to 1.

        An unknown label takes its mean, so that rows which were annotated alike seem no closer.
        """
        frequency = self.n_true / np.maximum(self.n_known, 1)
        means_of_unknown = self.unknown_cells.astype(float) @ sparse.diags(frequency)
        filled = self.present.astype(float) + means_of_unknown
        variance = frequency * (1 - frequency) * self.n_known / len(self)
        weight = 1 / np.maximum(variance, _RARE / len(self))
        total = weight @ variance
        return filled @ sparse.diags(np.sqrt(weight / total) if total else np.zeros_like(weight))

    @cached_property
    def squared_mean(self) -> float:
        """The squared length of the mean row of `scaled`."""
        return float(np.square(np.asarray(self.scaled.mean(axis=0))).sum())


def share_explained(labels: LabelStatistics, blocks: Array) -> float:
    """Return the share of the labels' variance that lies between blocks, less what chance gives.

    `blocks` numbers each row's block from 0. By chance, B blocks explain (B - 1) / (n - 1).
    """
    n_rows = len(blocks)
    between_blocks = _sum_of_squares(labels, blocks, np.arange(n_rows)) - labels.squared_mean
    return float(between_blocks - blocks.max() / max(n_rows - 1, 1))


def share_given_away(
    labels: LabelStatistics, blocks: Array, least: float, strata: Array | None = None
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

    def after_shuffling() -> float:
        return _sum_of_squares(labels, blocks, np.argsort(strata + random.random_sample(n_rows)))

    observed = _sum_of_squares(labels, blocks, by_stratum)
    by_chance = [after_shuffling()]
    if observed - by_chance[0] < least / 2:  # far short, which spares the other shuffles
        return 0.0
    by_chance += [after_shuffling() for _ in range(_SHUFFLES - 1)]
    excess = observed - float(np.mean(by_chance))
    needed = max(least, _DEVIATIONS * float(np.std(by_chance)))
    return excess if excess >= needed else 0.0


def labels_drift(column: Column, labels: LabelStatistics) -> bool:
    """Return whether the rows of one period, in a column of times, share labels beyond chance."""
    dated = np.flatnonzero(~np.isnan(column.values))
    if len(dated) < _FEWEST_DATED_ROWS:
        return False
    labels = labels.take(dated)
    # Rows of one time get one rank, and so one period.
    ranks = np.searchsorted(np.sort(column.known), column.known)
    if column.words is not None:  # months such as "May 2025", each of which is a period
        divisions = [ranks]
    else:
        # A few long periods show a trend best, and many short ones show bursts.
        counts = {4, 12, max(len(dated) // _SHORTEST_PERIOD, 12)}
        divisions = [ranks * n_periods // len(dated) for n_periods in sorted(counts)]
    for periods in divisions:
        blocks = np.unique(periods, return_inverse=True)[1]
        if share_given_away(labels, blocks, _LEAST_DRIFT):
            return True
    return False


def _sum_of_squares(labels: LabelStatistics, blocks: Array, rows: Array) -> float:
    """Put rows[i] in blocks[i], and return Σ ‖S_b‖² / n_b over n, where S_b sums n_b rows."""
    weights = 1 / np.sqrt(np.bincount(blocks)[blocks] * len(blocks))
    members = sparse.csr_matrix((weights, (blocks, rows)))
    return float(np.square((members @ labels.scaled).data).sum())
