"""Image annotation's metrics: each row is given its five best labels as tags."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench._utils.top_scores import rows_of_entries
from mlbench.data.labels import Labels
from mlbench.metrics.cells import count_cells, count_known
from mlbench.metrics.ranking import Ranking, mean_where_defined
from mlbench.solvers.threads import blocks

TAGS = 5
# The trapezoidal rule in log s gives ∫exp(−Ns)ds = 1/N to rounding error, for N from 1 to 1e8.
_STEP = 0.25
_NODES = np.exp(np.arange(-56, 3.6, _STEP))
_LABELS_AT_ONCE = 2048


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


class _Offers(NamedTuple):
    """How many rows may give each label as a tag, for each distinct chance that they do so.

    `by_label` is labels × chances, and `to_all` adds to every one of its rows: a row with fewer
    than five scores offers its other places to all the absent labels, which are too many to list.
    `rightly`, also labels × chances, counts the offers of true labels.
    """

    chances: Array
    by_label: sparse.csr_array
    to_all: Array
    rightly: sparse.csr_array

    def total(self, by_chance: Array, labels: Array | None = None) -> Array:
        """Sum values that depend on the chance over each label's offers, or over these labels'."""
        by_label = self.by_label if labels is None else self.by_label[labels]
        return by_label @ by_chance + self.to_all @ by_chance


def harmonic_mean(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if recall else 0.0


def annotate(labels: Labels, ranking: Ranking) -> Annotation:
    """Average each label's precision and recall, over the labels and over all orders of ties."""
    offers = _offers(labels, ranking)
    is_known = count_known(labels, axis=0) > 0
    precision = min(mean_where_defined(_expected_precisions(offers)[is_known]), 1.0)

    tag_hits = offers.rightly @ offers.chances
    recalls = tag_hits / np.maximum(count_cells(labels.present, axis=0), 1)
    recall = mean_where_defined(recalls[is_known])

    log_miss_chances = np.log(np.maximum(1 - offers.chances, np.finfo(float).tiny))
    never_right = np.exp(offers.rightly @ log_miss_chances)
    return Annotation(
        precision=precision,
        recall=recall,
        f1=harmonic_mean(precision, recall),
        n_plus=float(np.sum(1 - never_right)),
        tags=np.maximum(offers.total(offers.chances), 0),
        tag_hits=tag_hits,
        never_right=never_right,
    )


def _offers(labels: Labels, ranking: Ranking) -> _Offers:
    """Find the cells that may be tags. A cell's chance is 1, unless it ties for the last place."""
    rows, columns, at_cutoff = ranking.contenders(TAGS)
    places_left = TAGS - np.bincount(rows, ~at_cutoff, ranking.n_rows)
    rivals = np.bincount(rows, at_cutoff, ranking.n_rows)
    chance_at_cutoff = places_left / np.maximum(rivals, places_left)
    chance_of_cell = np.where(at_cutoff, chance_at_cutoff[rows], 1)
    counts = np.ones(len(rows))

    # A short row's spare places are offered to all labels, and taken back from those that it has
    # scored or that are unknown in it.
    n_absent = ranking.widths - ranking.n_scored
    spare_places = np.clip(TAGS - ranking.n_scored, 0, n_absent)
    is_short = spare_places > 0
    chance_if_absent = spare_places / np.maximum(n_absent, 1)
    if is_short.any():
        unknown = labels.unknown_cells
        other_rows = np.r_[rows, rows_of_entries(unknown)]
        other_columns = np.r_[columns, unknown.indices]
        is_taken_back = is_short[other_rows]
        columns = np.r_[columns, other_columns[is_taken_back]]
        chance_of_cell = np.r_[chance_of_cell, chance_if_absent[other_rows[is_taken_back]]]
        counts = np.r_[counts, np.full(is_taken_back.sum(), -1)]

    # There are few distinct chances, so count the cells of each label that have each of them.
    chance_of_positive = ranking.chances_in_top(TAGS)
    may_be_right = chance_of_positive > 0
    right_columns, right_chances = ranking.columns[may_be_right], chance_of_positive[may_be_right]
    chances = np.unique(np.r_[chance_of_cell, chance_if_absent[is_short], right_chances])

    def tally(counts: Array, columns: Array, their_chances: Array) -> sparse.csr_array:
        places = columns, np.searchsorted(chances, their_chances)
        return sparse.csr_array((counts, places), (ranking.width, len(chances)))

    short_rows_chances = np.searchsorted(chances, chance_if_absent[is_short])
    return _Offers(
        chances=chances,
        by_label=tally(counts, columns, chance_of_cell),
        to_all=np.bincount(short_rows_chances, minlength=len(chances)),
        rightly=tally(np.ones(len(right_columns)), right_columns, right_chances),
    )


def _expected_precisions(offers: _Offers) -> Array:
    """Return E[H/N] for each label, which is given N times, and rightly H times.

    E[H/N] = ∫E[H·exp(−sN)]ds. Rows are independent, so that expectation is a product over them,
    to which a row that gives the label with the chance p brings the factor 1 − p + p·exp(−s).
    """
    p = offers.chances[:, None]
    if_tagged = p * np.exp(-_NODES)
    factor = 1 - p + if_tagged
    log_factor, share_if_tagged = np.log(factor), if_tagged / factor

    precisions = np.zeros(offers.rightly.shape[0])
    may_be_right = np.flatnonzero(np.diff(offers.rightly.indptr))
    for block in blocks(len(may_be_right), _LABELS_AT_ONCE):
        labels = may_be_right[block]
        integrand = np.exp(offers.total(log_factor, labels))  # labels × nodes
        integrand *= offers.rightly[labels] @ share_if_tagged
        precisions[labels] = integrand @ _NODES * _STEP
    return precisions
