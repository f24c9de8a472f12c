"""Metrics of the order of each row's scores, averaged over every order of tied scores."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench._utils.top_scores import only_entries, rows_of_entries, with_values
from mlbench.data.labels import Labels
from mlbench.metrics.cells import count_cells, count_known, only_known


def mean_where_defined(values: Array) -> float:
    """Return the mean of the values that are not NaN, or NaN if there are none."""
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else float("nan")


class RatioOfSums(NamedTuple):
    """A metric that is Σ parts / Σ wholes. Both arrays have an entry for each row."""

    parts: Array
    wholes: Array

    def of_rows(self, rows: Array | slice = slice(None)) -> float:
        return float(self.parts[rows].sum() / (self.wholes[rows].sum() or np.nan))


class Ranking(ABC):
    """Where each row's positives stand when its scores are sorted, highest first.

    The positives of a row that share a score form a group. The mean of a metric over all the
    orders of the ties is a closed form in four counts for each group, so no tie is ever broken.
    Each metric gives a value for each row, which is NaN where the metric is undefined.

    `FullRanking` finds the counts from every score, and `TopRanking` from each row's best few.

    Attributes
    ----------
    row : ndarray of shape (n_groups,)
        Each group's row. The groups are in order of their rows, and then of falling score.
    above, tied : ndarray of shape (n_groups,)
        How many columns of that row have a higher score than the group, and how many the same.
    hits_above, hits : ndarray of shape (n_groups,)
        How many of those are positives.
    widths, n_scored, positives : ndarray of shape (n_rows,)
        Each row's number of columns, of those that have a score, and of positives.
    columns : ndarray of shape (n_positives,)
        The column of each positive, row after row.
    """

    n_rows: int
    width: int
    widths: Array
    n_scored: Array
    columns: Array

    @abstractmethod
    def contenders(self, k: int) -> tuple[Array, Array, Array]:
        """Find the scored cells that may be in their row's first k places.

        It returns their rows, their columns, and whether each has just the score of the last of
        those places.
        """

    @abstractmethod
    def _count_at_least(self, rows: Array, positives: Array) -> Array:
        """Count the columns that score at least as high as the positives with these numbers."""

    def _group_positives(self, rows: Array, above: Array) -> None:
        """Find the groups, from each positive's row and the number of columns above it."""
        # Two positives of a row are tied if as many columns are above one as above the other.
        _, first, self._group, self.hits = np.unique(
            rows * self.width + above, return_index=True, return_inverse=True, return_counts=True
        )
        self.row = rows[first]
        self.above = above[first]
        self.tied = self._count_at_least(self.row, first) - self.above

        self.positives = np.bincount(rows, minlength=self.n_rows)
        self._in_earlier_rows = np.cumsum(self.positives) - self.positives
        self.hits_above = np.cumsum(self.hits) - self.hits - self._in_earlier_rows[self.row]

    def _sum_by_row(self, by_group: Array, divisors: Array) -> Array:
        """Sum each row's groups, and divide by that row's divisor. A divisor of 0 gives NaN."""
        sums = np.bincount(self.row, by_group, minlength=self.n_rows)
        return sums / np.where(divisors > 0, divisors, np.nan)

    def _hits_in_top(self, k: int) -> Array:
        """Return how many of each group's positives are in the first k places, on average."""
        return self.hits * np.clip(k - self.above, 0, self.tied) / self.tied

    def where_undefined(self, values: Array, value: float) -> Array:
        """Give this value to the rows that have none, unless they have no column either."""
        return np.where(np.isnan(values) & (self.widths > 0), value, values)

    def chances_in_top(self, k: int) -> Array:
        """Return each positive's chance of being in the first k places."""
        return (np.clip(k - self.above, 0, self.tied) / self.tied)[self._group]

    @cached_property
    def auc(self) -> Array:
        """The share of (positive, negative) pairs that are in order. A tie counts as a half."""
        negatives = self.widths - self.positives
        misordered = self.above - self.hits_above + (self.tied - self.hits) / 2
        ordered = self.hits * (negatives[self.row] - misordered)
        return self._sum_by_row(ordered, self.positives * negatives)

    def precision_at(self, k: int) -> Array:
        """Return the share of the first k places that positives hold."""
        return self._sum_by_row(self._hits_in_top(k), np.minimum(self.widths, k))

    def recall_at(self, k: int) -> Array:
        """Return the share of the positives that are in the first k places, or 0 with none."""
        return self.where_undefined(self._sum_by_row(self._hits_in_top(k), self.positives), 0)

    def weighted_precision_at(self, k: int, column_weights: Array) -> RatioOfSums:
        """Return the weight of all rows' positives in their first k, over the most it could be."""
        rows, weights = self.row[self._group], column_weights[self.columns]
        gained = np.bincount(rows, weights * self.chances_in_top(k), self.n_rows)

        # The best ranking puts each row's heaviest positives first. Sorting one integer for a row
        # and a rank by weight takes a fraction of the time of `lexsort`.
        by_weight, n = np.argsort(-weights), max(len(weights), 1)
        ranks = np.sort(rows[by_weight] * n + np.arange(len(weights))) % n
        heaviest_first = weights[by_weight[ranks]]
        place_in_row = np.arange(len(weights)) - self._in_earlier_rows[rows]
        most = np.bincount(rows, heaviest_first * (place_in_row < k), self.n_rows)
        return RatioOfSums(gained, most)

    def one_error(self) -> Array:
        """Return the chance that the first place holds a negative."""
        return 1 - self._sum_by_row(self._hits_in_top(1), np.minimum(self.positives, 1))

    def ndcg_at(self, k: int) -> Array:
        """Return Σ 1/log₂(1 + rank) over the positives in the first k, over the most possible."""
        k = min(k, self.width)
        gain_up_to = np.r_[0, np.cumsum(1 / np.log2(np.arange(1, k + 1) + 1))]
        first, last = np.minimum(self.above, k), np.minimum(self.above + self.tied, k)
        gains = self.hits / self.tied * (gain_up_to[last] - gain_up_to[first])
        return self._sum_by_row(gains, gain_up_to[np.minimum(self.positives, k)])

    def average_precision(self) -> Array:
        """Return the mean, over the positives, of the precision at their ranks."""
        # A positive in the j-th tied place has the rank above + j. On average, the places before
        # it in the tie hold (j − 1)·crowding other positives. So its precision is
        # (hits_above + 1 + (j − 1)·crowding)/(above + j), which is summed over j here.
        harmonic = np.r_[0, np.cumsum(1 / np.arange(1, self.width + 1))]
        reciprocal_ranks = harmonic[self.above + self.tied] - harmonic[self.above]
        crowding = (self.hits - 1) / np.maximum(self.tied - 1, 1)
        precisions = (self.hits_above + 1) * reciprocal_ranks
        precisions += crowding * (self.tied - (self.above + 1) * reciprocal_ranks)
        return self._sum_by_row(self.hits / self.tied * precisions, self.positives)

    def precision_recall_area(self) -> Array:
        """Sum precision over the steps of recall. No threshold parts a tie, so it is one step."""
        precisions = (self.hits_above + self.hits) / (self.above + self.tied)
        return self._sum_by_row(self.hits * precisions, self.positives)

    def coverage(self) -> Array:
        """Return the rank of the last positive, less one."""
        is_last_group = self.hits_above + self.hits == self.positives[self.row]
        # The last of h places drawn at random from t is, on average, h(t + 1)/(h + 1).
        last_rank = self.above + self.hits * (self.tied + 1) / (self.hits + 1)
        return self._sum_by_row(is_last_group * (last_rank - 1), np.minimum(self.positives, 1))


class FullRanking(Ranking):
    """The ranking by a score for every column.

    Parameters
    ----------
    truth : ndarray of bool, of shape (n_rows, width)
        The positives. It is false wherever `mask` is.
    scores : ndarray of shape (n_rows, width)
        What the columns are sorted by.
    mask : ndarray of bool, of shape (n_rows, width), or None
        The columns that each row has. None means all of them.
    """

    def __init__(self, truth: Array, scores: Array, mask: Array | None = None) -> None:
        self.truth = truth
        self.mask = mask
        self.n_rows, self.width = truth.shape
        if mask is None:
            self.scores = scores
            self.widths = np.full(self.n_rows, self.width)
        else:
            self.scores = np.where(mask, scores, -np.inf)
            self.widths = mask.sum(axis=1)
        self.n_scored = self.widths
        self._ascending = np.sort(self.scores, axis=1)

        rows, self.columns = np.divmod(np.flatnonzero(truth), self.width)
        self._values = self.scores[rows, self.columns]
        self._group_positives(rows, self._count_higher(rows, self._values, np.less_equal))

    def _count_higher(self, rows: Array, values: Array, is_lower: np.ufunc) -> Array:
        starts = rows * self.width
        return _count_not_lower(self._ascending.ravel(), starts, self.width, values, is_lower)

    def _count_at_least(self, rows: Array, positives: Array) -> Array:
        at_least = self._count_higher(rows, self._values[positives], np.less)
        # A score of −∞ would otherwise tie with the columns that are left out.
        return np.minimum(at_least, self.widths[rows])

    def contenders(self, k: int) -> tuple[Array, Array, Array]:
        cutoff = self._ascending[:, -min(k, self.width)]
        is_contender = self.scores >= cutoff[:, None]
        if self.mask is not None:
            is_contender &= self.mask
        rows, columns = np.divmod(np.flatnonzero(is_contender), self.width)
        return rows, columns, self.scores[rows, columns] == cutoff[rows]

    def with_ties_broken(self, first_wins: bool) -> "FullRanking":
        """Break each tie in favour of the first of its columns, or of the last."""
        if np.array_equal(self.tied, self.hits):  # no positive ties with a negative
            return self
        # A stable ascending sort puts the last of equal scores highest.
        columns = slice(None, None, -1 if first_wins else 1)
        order = np.argsort(self.scores[:, columns], axis=1, kind="stable")
        ranks = np.empty(self.truth.shape, np.int32)
        np.put_along_axis(ranks[:, columns], order, np.arange(self.width)[None], axis=1)
        del order  # it is twice as large as the ranks
        return FullRanking(self.truth, ranks, self.mask)


class TopRanking(Ranking):
    """The ranking by each row's best scores. The labels that have none tie for the last places.

    Parameters
    ----------
    labels : Labels
        The positives, and the cells that are left out as unknown.
    scores : CSR matrix of shape (n_rows, n_labels)
        Each row's best scores. One of −∞ counts as absent.
    """

    def __init__(self, labels: Labels, scores: sparse.csr_matrix) -> None:
        self.n_rows, self.width = labels.shape
        if (is_lowest := scores.data == -np.inf).any():
            scores = only_entries(scores, ~is_lowest)
        self.scores = only_known(labels, scores)
        self.widths = count_known(labels, axis=1)
        self.n_scored = count_cells(self.scores, axis=1)
        self._ascending = _sorted_in_rows(self.scores)

        rows, self.columns = rows_of_entries(labels.present), labels.present.indices
        self._entries = _entries_at(self.scores, rows, self.columns)
        above = self._count_higher(rows, self._entries, np.less_equal, if_absent=self.n_scored)
        self._group_positives(rows, above)

    def _count_higher(
        self, rows: Array, entries: Array, is_lower: np.ufunc, if_absent: Array
    ) -> Array:
        """Count the scores that are not lower than each entry, or take its row's `if_absent`."""
        counts = if_absent[rows]
        is_stored = entries >= 0
        rows, values = rows[is_stored], self.scores.data[entries[is_stored]]
        starts, lengths = self.scores.indptr[rows], self.n_scored[rows]
        counts[is_stored] = _count_not_lower(self._ascending, starts, lengths, values, is_lower)
        return counts

    def _count_at_least(self, rows: Array, positives: Array) -> Array:
        return self._count_higher(rows, self._entries[positives], np.less, if_absent=self.widths)

    def contenders(self, k: int) -> tuple[Array, Array, Array]:
        cutoff = np.full(self.n_rows, -np.inf)
        is_full = self.n_scored >= k
        cutoff[is_full] = self._ascending[self.scores.indptr[1:][is_full] - k]
        kept = only_entries(self.scores, self.scores.data >= np.repeat(cutoff, self.n_scored))
        rows = rows_of_entries(kept)
        return rows, kept.indices, kept.data == cutoff[rows]


def _count_not_lower(
    ascending: Array, starts: Array, lengths: Array | int, values: Array, is_lower: np.ufunc
) -> Array:
    """Count the scores in each value's row that are not lower, by bisecting all rows at once.

    `ascending` has the rows' sorted scores, one row after another. `starts` and `lengths` say
    where each value's row is in it, and no such row is empty.
    """
    position, span = starts.astype(np.intp), lengths
    longest = lengths if isinstance(lengths, int) else int(lengths.max(initial=1))
    for _ in range((longest - 1).bit_length()):
        half = span // 2
        position += half * is_lower(ascending[position + half - 1], values)
        span = span - half
    return starts + lengths - position - is_lower(ascending[position], values)


def _sorted_in_rows(scores: sparse.csr_matrix) -> Array:
    """Return the stored scores, with each row's in rising order."""
    lengths = np.diff(scores.indptr)
    by_length = np.argsort(lengths, kind="stable")
    ascending = np.empty_like(scores.data)
    # Rows of one length make an array, which sorts many times as fast as (row, score) pairs do.
    for rows in np.split(by_length, np.flatnonzero(np.diff(lengths[by_length])) + 1):
        entries = scores.indptr[rows, None] + np.arange(lengths[rows].max(initial=0))
        ascending[entries] = np.sort(scores.data[entries], axis=1)
    return ascending


def _entries_at(scores: sparse.csr_matrix, rows: Array, columns: Array) -> Array:
    """Return where each of these cells is in `scores.data`, or −1 if it is absent."""
    if not len(rows):
        return np.zeros(0, int)
    numbered = with_values(scores, np.arange(1, scores.nnz + 1))
    return np.asarray(numbered[rows, columns]).ravel() - 1
