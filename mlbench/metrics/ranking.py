"""Metrics of the order of each row's scores, averaged over every order of tied scores."""

from functools import cached_property

import numpy as np

from mlbench._utils.arrays import Array


def mean_where_defined(values: Array) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else float("nan")


class Ranking:
    """Where the positives of `truth` stand when each row of `scores` is sorted, highest first.

    Both are rows × columns. With a `mask`, a row has only the columns that it marks, and `truth`
    is false elsewhere. The positives of a row that share a score form a group, described
    by `above` (the columns with a higher score), `tied` (those with the same score), `hits`
    (the positives among the tied) and `hits_above`. Each metric is a closed form in these,
    and gives a value for each row: NaN where it is undefined.
    """

    def __init__(self, truth: Array, scores: Array, mask: Array | None = None) -> None:
        self.truth, self.mask = truth, mask
        self.scores = scores = scores if mask is None else np.where(mask, scores, -np.inf)
        self.n_rows, self.width = truth.shape
        self.widths = np.full(self.n_rows, self.width) if mask is None else mask.sum(axis=1)
        self.ascending = np.sort(scores, axis=1)
        rows, self._columns = np.divmod(np.flatnonzero(truth), self.width)
        values = scores[rows, self._columns]
        above = self.width - self._search(rows, values, np.less_equal)
        _, first, self._group, self.hits = np.unique(
            rows * self.width + above, return_index=True, return_inverse=True, return_counts=True
        )
        self.row, self.above = rows[first], above[first]
        at_least = self.width - self._search(self.row, values[first], np.less)
        # A score of −∞ would otherwise tie with the columns that are left out.
        self.tied = np.minimum(at_least, self.widths[self.row]) - self.above
        self.positives = np.bincount(rows, minlength=self.n_rows)
        self._before_row = np.cumsum(self.positives) - self.positives
        self.hits_above = np.cumsum(self.hits) - self.hits - self._before_row[self.row]

    def _search(self, rows: Array, values: Array, compare: np.ufunc) -> Array:
        """Count the scores in each value's row that compare below it, by bisection."""
        flat, start = self.ascending.ravel(), rows * self.width
        position, span = start.copy(), self.width
        while span > 1:
            half = span // 2
            position += half * compare(flat[position + half - 1], values)
            span -= half
        return position - start + compare(flat[position], values)

    def _by_row(self, by_group: Array, divisors: Array) -> Array:
        """Sum each row's groups and divide. A divisor of 0 gives NaN."""
        sums = np.bincount(self.row, by_group, minlength=self.n_rows)
        return sums / np.where(divisors > 0, divisors, np.nan)

    def _hits_in_top(self, k: int) -> Array:
        return self.hits * np.clip(k - self.above, 0, self.tied) / self.tied

    def where_undefined(self, values: Array, value: float) -> Array:
        """Give a value to the rows that have none, unless they have no column either."""
        return np.where(np.isnan(values) & (self.widths > 0), value, values)

    def in_order(self, first_wins: bool) -> "Ranking":
        """Break each tie for the first of its columns, or for the last."""
        if np.array_equal(self.tied, self.hits):
            return self
        columns, places = slice(None, None, -1 if first_wins else 1), np.arange(self.width)
        order = np.argsort(self.scores[:, columns], axis=1, kind="stable")
        ranks = np.empty(self.truth.shape, np.int32)
        np.put_along_axis(ranks[:, columns], order, places[None], axis=1)
        del order
        return Ranking(self.truth, ranks, self.mask)

    @cached_property
    def auc(self) -> Array:
        negatives = self.widths - self.positives
        misordered = self.above - self.hits_above + (self.tied - self.hits) / 2
        ordered = self.hits * (negatives[self.row] - misordered)
        return self._by_row(ordered, self.positives * negatives)

    def precision_at(self, k: int) -> Array:
        return self._by_row(self._hits_in_top(k), np.minimum(self.widths, k))

    def recall_at(self, k: int) -> Array:
        return self.where_undefined(self._by_row(self._hits_in_top(k), self.positives), 0)

    def weighted_precision_at(self, k: int, weights: Array) -> float:
        """Sum the columns' `weights` over every row's hits in its top k; divide by the most."""
        own, rows = weights[self._columns], self.row[self._group]
        gained = own @ (self._hits_in_top(k) / self.hits)[self._group]
        is_best = np.arange(len(own)) - self._before_row[rows] < k
        most = own[np.lexsort((-own, rows))] @ is_best
        return float(gained / most) if most else float("nan")

    def one_error(self) -> Array:
        return 1 - self._by_row(self._hits_in_top(1), np.minimum(self.positives, 1))

    def ndcg_at(self, k: int) -> Array:
        places = np.arange(1, self.width + 1)
        gained = np.r_[0, np.cumsum((places <= min(k, self.width)) / np.log2(places + 1))]
        gains = self.hits / self.tied * (gained[self.above + self.tied] - gained[self.above])
        return self._by_row(gains, gained[self.positives])

    def average_precision(self) -> Array:
        # A positive in the j-th tied place has rank above + j. On average, the places before it
        # in the tie hold (j − 1)(hits − 1)/(tied − 1) other positives.
        harmonic = np.r_[0, np.cumsum(1 / np.arange(1, self.width + 1))]
        reciprocals = harmonic[self.above + self.tied] - harmonic[self.above]
        crowding = (self.hits - 1) / np.maximum(self.tied - 1, 1)
        precisions = (self.hits_above + 1) * reciprocals
        precisions += crowding * (self.tied - (self.above + 1) * reciprocals)
        return self._by_row(self.hits / self.tied * precisions, self.positives)

    def precision_recall_area(self) -> Array:
        """Sum precision over the steps of recall. No threshold parts a tie, so it is one step."""
        precisions = (self.hits_above + self.hits) / (self.above + self.tied)
        return self._by_row(self.hits * precisions, self.positives)

    def coverage(self) -> Array:
        is_last = self.hits_above + self.hits == self.positives[self.row]
        last_rank = self.above + self.hits * (self.tied + 1) / (self.hits + 1)
        return self._by_row(is_last * (last_rank - 1), np.minimum(self.positives, 1))
