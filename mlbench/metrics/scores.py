"""Metrics of real-valued scores, and the work that they share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, checked_labels
from mlbench._utils.errors import InputError
from mlbench.data.labels import Labels
from mlbench.metrics.annotation import Annotation, annotate
from mlbench.metrics.ranking import (
    FullRanking,
    Ranking,
    RatioOfSums,
    TopRanking,
    mean_where_defined,
)

# Jain, Prabhu and Varma (2016) give these for all but their Wikipedia and Amazon datasets.
_PROPENSITY_A = 0.55
_PROPENSITY_B = 1.5


class Areas(NamedTuple):
    """The areas under the ROC and the precision-recall curves of some rankings.

    Each array has an entry for each ranking. An area is NaN where it is undefined, and
    `is_known` marks the rankings that have any known cell.
    """

    roc: Array
    precision_recall: Array
    is_known: Array

    @classmethod
    def of(cls, ranking: Ranking) -> "Areas":
        return cls(ranking.auc, ranking.precision_recall_area(), ranking.widths > 0)

    def average_precision(self) -> float:
        """Return the mean area. As in scikit-learn, a ranking with no positive counts as 0."""
        return mean_where_defined(np.nan_to_num(self.precision_recall[self.is_known]))


class ScoredRows:
    """Rows' true labels and their scores. Each ranking is made once, when a metric first needs it.

    Parameters
    ----------
    labels : Labels
        The truth.
    scores : ndarray or CSR matrix of shape (n_rows, n_labels)
        The higher, the likelier the label. A CSR matrix has each row's best scores, and serves only
        `ranking` and `annotation`.
    label_weights : ndarray of shape (n_labels,) or None, default=None
        The labels' inverse propensities, for the metrics that weigh labels.
    """

    def __init__(self, labels: Labels, scores: Matrix, label_weights: Array | None = None) -> None:
        self.labels = labels
        self.scores = scores
        self.label_weights = label_weights

    @cached_property
    def truth(self) -> Array:
        """The labels as a boolean array, rows × labels. An unknown cell is false."""
        return self.labels.dense

    @cached_property
    def mask(self) -> Array | None:
        """The known cells as a boolean array, or None if all are known."""
        return self.labels.mask

    def take(self, rows: Array) -> "ScoredRows":
        """Return the rows at these positions, which may repeat."""
        if self.has_every_score:
            return _DrawnRows(self, rows)
        return ScoredRows(self.labels.take(rows), self.scores[rows], self.label_weights)

    @property
    def has_every_score(self) -> bool:
        return not sparse.issparse(self.scores)

    @cached_property
    def ranking(self) -> Ranking:
        """Each row's ranking of the labels."""
        return self.full_ranking if self.has_every_score else TopRanking(self.labels, self.scores)

    @cached_property
    def full_ranking(self) -> FullRanking:
        """The same, for the metrics that break ties, which need every score."""
        return FullRanking(self.truth, self.scores, self.mask)

    @cached_property
    def ranking_last_first(self) -> Ranking:
        """The same, with each tie broken in favour of the later label, as Mulan does."""
        return self.full_ranking.with_ties_broken(first_wins=False)

    @cached_property
    def annotation(self) -> Annotation:
        """The metrics of giving each row its five best labels."""
        return annotate(self.labels, self.ranking)

    def rank_rows(self, labels: slice = slice(None)) -> FullRanking:
        """Rank the rows for each of these labels. It is not kept: it copies the scores twice."""
        mask = None if self.mask is None else np.ascontiguousarray(self.mask.T[labels])
        return FullRanking(self.truth.T[labels], np.ascontiguousarray(self.scores.T[labels]), mask)

    @cached_property
    def by_label(self) -> Areas:
        """The areas of each label's ranking of the rows."""
        return Areas.of(self.rank_rows())

    @cached_property
    def pooled(self) -> Areas:
        """The areas of one ranking of all the cells."""
        mask = None if self.mask is None else self.mask.reshape(1, -1)
        return Areas.of(FullRanking(self.truth.reshape(1, -1), self.scores.reshape(1, -1), mask))


class _DrawnRows(ScoredRows):
    """Some of another's rows. A bootstrap draws thousands, and dense rows are quicker to take."""

    def __init__(self, whole: ScoredRows, rows: Array) -> None:
        self._whole = whole
        self._rows = rows
        self.truth = whole.truth[rows]
        self.mask = None if whole.mask is None else whole.mask[rows]
        self.scores = whole.scores[rows]
        self.label_weights = whole.label_weights

    @cached_property
    def labels(self) -> Labels:  # type: ignore[override]
        return self._whole.labels.take(self._rows)


@dataclass(frozen=True)
class ScoreMetric:
    """A metric of scores.

    Parameters
    ----------
    function : callable
        Takes `ScoredRows`, and also `k` if the metric's name ends in `-K`. It returns the metric
        or, for a mean over rows, an array of each row's value, with NaN where that is undefined.
        For a ratio of two sums over rows, it may return a `RatioOfSums`.
    higher_is_better : bool, default=True
        The metric's direction.
    is_fraction : bool, default=True
        Whether it lies between 0 and 1.
    stored_k : tuple of int, default=()
        For a name that ends in `-K`, the values of k for which every run stores it.
    ranks_rows : bool, default=False
        Whether it compares the scores of different rows.
    weighs_labels : bool, default=False
        Whether it needs `label_weights`.
    places : int, "K" or None, default=None
        How many of each row's first places it looks at, so that the best scores alone give it.
        With None, it needs every score.
    """

    function: Callable[..., Array | RatioOfSums | float]
    higher_is_better: bool = True
    is_fraction: bool = True
    stored_k: tuple[int, ...] = ()
    ranks_rows: bool = False
    weighs_labels: bool = False
    places: int | Literal["K"] | None = None

    def __call__(self, rows: ScoredRows) -> float:
        values = self.function(rows)
        if isinstance(values, RatioOfSums):
            return values.of_rows()
        return mean_where_defined(np.atleast_1d(values))


def are_top_scores(scores: Matrix, has_many_labels: bool) -> bool:
    """Tell whether given scores stay sparse. With few labels, the absent ones are filled in."""
    return has_many_labels and sparse.issparse(scores) and scores.nnz < math.prod(scores.shape)


def count_kept(scores: Matrix | None) -> int | None:
    """Return the most scores that a row of a CSR matrix has, or None for anything else."""
    if scores is None or not sparse.issparse(scores):
        return None
    return int(np.diff(scores.indptr).max(initial=1))


def checked_training_labels(Y_train: Matrix, labels: Labels) -> Matrix:
    """Refuse training labels that are not 0 and 1, with a column for each of the truth's."""
    Y_train = checked_labels(Y_train, "Y_train")
    if Y_train.shape[1] != labels.shape[1]:
        raise InputError(f"Y has {labels.shape[1]} labels, but Y_train has {Y_train.shape[1]}.")
    return Y_train


def inverse_propensities(Y: Matrix) -> Array:
    """Return 1 + (ln n − 1)((B + 1)/(nₗ + B))^A for each label l, which nₗ of the n rows have.

    Y holds the training labels, n × L, and may be sparse.
    """
    positives = np.asarray(Y.sum(axis=0)).ravel()
    rarity = ((_PROPENSITY_B + 1) / (positives + _PROPENSITY_B)) ** _PROPENSITY_A
    return 1 + max(math.log(Y.shape[0]) - 1, 0) * rarity


def normalised_coverage(rows: ScoredRows) -> Array:
    """Return each row's coverage as a share of its known labels."""
    return rows.ranking.coverage() / np.maximum(rows.ranking.widths, 1)
