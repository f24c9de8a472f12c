"""Metrics of the order of each row's scores, averaged over every order of tied scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array

# Image annotation gives each row this many labels.
TAGS = 5
# The trapezoidal rule in log s gives ∫exp(−Ns)ds = 1/N to rounding error, for N from 1 to 1e8.
_STEP = 0.25
_NODES = np.exp(np.arange(-56, 3.6, _STEP))


def mean_where_defined(values: Array) -> float:
    """Return the mean of the values that are not NaN, or NaN if there are none."""
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else float("nan")


class Ranking:
    """Where each row's positives stand when its scores are sorted, highest first.

    The positives of a row that share a score form a group. The mean of a metric over all the
    orders of the ties is a closed form in four counts for each group, so no tie is ever broken.
    Each metric gives a value for each row, which is NaN where the metric is undefined.

    Parameters
    ----------
    truth : ndarray of bool, of shape (n_rows, width)
        The positives. It is false wherever `mask` is.
    scores : ndarray of shape (n_rows, width)
        What the columns are sorted by.
    mask : ndarray of bool, of shape (n_rows, width), or None
        The columns that each row has. None means all of them.

    Attributes
    ----------
    row : ndarray of shape (n_groups,)
        Each group's row. The groups are in order of their rows, and then of falling score.
    above, tied : ndarray of shape (n_groups,)
        How many columns of that row have a higher score than the group, and how many the same.
    hits_above, hits : ndarray of shape (n_groups,)
        How many of those are positives.
    widths, positives : ndarray of shape (n_rows,)
        Each row's number of columns, and of positives.
    ascending : ndarray of shape (n_rows, width)
        Each row's scores, sorted.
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
        self.ascending = np.sort(self.scores, axis=1)

        # These have an entry for each positive.
        rows, self._columns = np.divmod(np.flatnonzero(truth), self.width)
        values = self.scores[rows, self._columns]
        above = self.width - self._count_lower(rows, values, np.less_equal)

        # Two positives of a row are tied if as many columns are above one as above the other.
        _, first, self._group, self.hits = np.unique(
            rows * self.width + above, return_index=True, return_inverse=True, return_counts=True
        )
        self.row = rows[first]
        self.above = above[first]
        at_least = self.width - self._count_lower(self.row, values[first], np.less)
        # A score of −∞ would otherwise tie with the columns that are left out.
        self.tied = np.minimum(at_least, self.widths[self.row]) - self.above

        self.positives = np.bincount(rows, minlength=self.n_rows)
        self._in_earlier_rows = np.cumsum(self.positives) - self.positives
        self.hits_above = np.cumsum(self.hits) - self.hits - self._in_earlier_rows[self.row]

    def _count_lower(self, rows: Array, values: Array, is_lower: np.ufunc) -> Array:
        """Count the scores in each value's row that are lower, by bisecting all rows at once."""
        flat = self.ascending.ravel()
        row_starts = rows * self.width
        position = row_starts.copy()
        span = self.width
        while span > 1:
            half = span // 2
            position += half * is_lower(flat[position + half - 1], values)
            span -= half
        return position - row_starts + is_lower(flat[position], values)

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

    def with_ties_broken(self, first_wins: bool) -> "Ranking":
        """Break each tie in favour of the first of its columns, or of the last."""
        if np.array_equal(self.tied, self.hits):  # no positive ties with a negative
            return self
        # A stable ascending sort puts the last of equal scores highest.
        columns = slice(None, None, -1 if first_wins else 1)
        order = np.argsort(self.scores[:, columns], axis=1, kind="stable")
        ranks = np.empty(self.truth.shape, np.int32)
        np.put_along_axis(ranks[:, columns], order, np.arange(self.width)[None], axis=1)
        del order  # it is twice as large as the ranks
        return Ranking(self.truth, ranks, self.mask)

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

    def weighted_precision_at(self, k: int, column_weights: Array) -> float:
        """Return the weight of all rows' positives in their first k, over the most it could be."""
        weights = column_weights[self._columns]
        chance_in_top = (self._hits_in_top(k) / self.hits)[self._group]
        gained = weights @ chance_in_top

        # The best ranking puts each row's heaviest positives first.
        rows = self.row[self._group]
        heaviest_first = weights[np.lexsort((-weights, rows))]
        place_in_row = np.arange(len(weights)) - self._in_earlier_rows[rows]
        most = heaviest_first @ (place_in_row < k)
        return float(gained / most) if most else float("nan")

    def one_error(self) -> Array:
        """Return the chance that the first place holds a negative."""
        return 1 - self._sum_by_row(self._hits_in_top(1), np.minimum(self.positives, 1))

    def ndcg_at(self, k: int) -> Array:
        """Return Σ 1/log₂(1 + rank) over the positives in the first k, over the most possible."""
        places = np.arange(1, self.width + 1)
        discounts = (places <= min(k, self.width)) / np.log2(places + 1)
        gain_up_to = np.r_[0, np.cumsum(discounts)]
        gain_of_tie = gain_up_to[self.above + self.tied] - gain_up_to[self.above]
        return self._sum_by_row(self.hits / self.tied * gain_of_tie, gain_up_to[self.positives])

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


# Image annotation's metrics: each row is given its five best labels as tags.


@dataclass(frozen=True)
class Annotation:
    """The four metrics, and the counts by label from which they are pooled over folds.

    Attributes
    ----------
    precision, recall : float
        The means over the labels.
    f1 : float
        The harmonic mean of those two.
    n_plus : float
        The number of labels that are given rightly at least once.
    tags, tag_hits : ndarray of shape (n_labels,)
        How often each label is given, and how often rightly, on average over all orders of ties.
    never_right : ndarray of shape (n_labels,)
        The chance that it is never given rightly.
    """

    precision: float
    recall: float
    f1: float
    n_plus: float
    tags: Array
    tag_hits: Array
    never_right: Array


def harmonic_mean(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if recall else 0.0


def annotate(ranking: Ranking) -> Annotation:
    """Average each label's precision and recall, over the labels and over all orders of ties."""
    rows, labels, chance_of_cell = _possible_tags(ranking)

    # There are few distinct chances, so count the cells of each label that have each of them.
    chances, chance_index = np.unique(chance_of_cell, return_inverse=True)
    places, shape = (labels, chance_index), (ranking.width, len(chances))
    offered = sparse.csr_array((np.ones(len(rows)), places), shape)
    offered_rightly = sparse.csr_array((ranking.truth[rows, labels].astype(float), places), shape)

    known = slice(None) if ranking.mask is None else ranking.mask.any(axis=0)
    node_sums = _precision_integrand(offered, offered_rightly, chances) @ _NODES
    precision = min(mean_where_defined(node_sums[known]) * _STEP, 1.0)

    tag_hits = offered_rightly @ chances
    recalls = tag_hits / np.maximum(ranking.truth.sum(axis=0), 1)
    recall = mean_where_defined(recalls[known])

    log_miss_chances = np.log(np.maximum(1 - chances, np.finfo(float).tiny))
    never_right = np.exp(offered_rightly @ log_miss_chances)
    return Annotation(
        precision=precision,
        recall=recall,
        f1=harmonic_mean(precision, recall),
        n_plus=float(np.sum(1 - never_right)),
        tags=offered @ chances,
        tag_hits=tag_hits,
        never_right=never_right,
    )


def _possible_tags(ranking: Ranking) -> tuple[Array, Array, Array]:
    """Return the row and the label of each cell that may be a tag, and its chance of being one.

    The chance is 1, unless the cell ties for the last of its row's places.
    """
    k = min(TAGS, ranking.width)
    cutoff = ranking.ascending[:, -k]
    is_possible = ranking.scores >= cutoff[:, None]
    if ranking.mask is not None:
        is_possible &= ranking.mask
    rows, labels = np.divmod(np.flatnonzero(is_possible), ranking.width)

    at_cutoff = ranking.scores[rows, labels] == cutoff[rows]
    places_left = k - np.bincount(rows, ~at_cutoff)
    rivals = np.bincount(rows, at_cutoff)
    chance_at_cutoff = places_left / np.maximum(rivals, places_left)
    return rows, labels, np.where(at_cutoff, chance_at_cutoff[rows], 1)


def _precision_integrand(
    offered: sparse.csr_array, offered_rightly: sparse.csr_array, chances: Array
) -> Array:
    """Return E[H·exp(−sN)] for each label and each node s, as labels × nodes.

    A label is given N times, and rightly H times. Its expected precision is
    E[H/N] = ∫E[H·exp(−sN)]ds. Rows are independent, so that expectation is a product over them,
    to which a row that gives the label with the chance p brings the factor 1 − p + p·exp(−s).
    `offered` and `offered_rightly` count the rows, as labels × chances.
    """
    p = chances[:, None]
    if_tagged = p * np.exp(-_NODES)
    factor = 1 - p + if_tagged
    return np.exp(offered @ np.log(factor)) * (offered_rightly @ (if_tagged / factor))
