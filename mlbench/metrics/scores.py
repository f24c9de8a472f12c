"""Metrics of real-valued scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlbench._utils.arrays import Array, Matrix
from mlbench.metrics.annotation import Annotation, annotate
from mlbench.metrics.ranking import Ranking, mean_where_defined

# Jain, Prabhu and Varma (2016) give these for all but their Wikipedia and Amazon datasets.
_PROPENSITY_A, _PROPENSITY_B = 0.55, 1.5


class Areas(NamedTuple):
    """The areas under the ROC and the precision-recall curves of some rankings, or NaN."""

    roc: Array
    precision_recall: Array
    is_known: Array

    @classmethod
    def of(cls, ranking: Ranking) -> "Areas":
        return cls(ranking.auc, ranking.precision_recall_area(), ranking.widths > 0)

    def average_precision(self) -> float:
        """As in scikit-learn, a ranking with no positive counts as 0."""
        return mean_where_defined(np.nan_to_num(self.precision_recall[self.is_known]))


class ScoredRows:
    """Boolean labels and scores, both rows × labels, with the work that several metrics share.

    `mask` marks the labels that are known. `label_weights` are their inverse propensities.
    """

    def __init__(
        self,
        truth: Array,
        scores: Array,
        mask: Array | None = None,
        label_weights: Array | None = None,
    ) -> None:
        self.truth, self.scores, self.mask, self.label_weights = truth, scores, mask, label_weights

    def take(self, rows: Array) -> "ScoredRows":
        mask = None if self.mask is None else self.mask[rows]
        return ScoredRows(self.truth[rows], self.scores[rows], mask, self.label_weights)

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.truth, self.scores, self.mask)

    @cached_property
    def ranking_last_first(self) -> Ranking:
        return self.ranking.in_order(first_wins=False)

    @cached_property
    def annotation(self) -> Annotation:
        return annotate(self.ranking)

    def rank_rows(self, labels: slice = slice(None)) -> Ranking:
        """Rank the rows for each label. It is not kept, since it copies the scores twice."""
        mask = None if self.mask is None else np.ascontiguousarray(self.mask.T[labels])
        return Ranking(self.truth.T[labels], np.ascontiguousarray(self.scores.T[labels]), mask)

    @cached_property
    def by_label(self) -> Areas:
        return Areas.of(self.rank_rows())

    @cached_property
    def pooled(self) -> Areas:
        mask = None if self.mask is None else self.mask.reshape(1, -1)
        return Areas.of(Ranking(self.truth.reshape(1, -1), self.scores.reshape(1, -1), mask))


@dataclass(frozen=True)
class ScoreMetric:
    """A metric of scores.

    `function` takes ScoredRows. It returns the metric or, if the metric is a mean over rows, an
    array with each row's value and NaN where that is undefined. A metric whose name ends in `-K`
    also takes `k`, and every run stores it for each of `stored_k`. A metric that `is_fraction`
    lies between 0 and 1. One that `ranks_rows` sets different rows' scores against each other.
    One that `weighs_labels` needs their inverse propensities.
    """

    function: Callable[..., Array | float]
    higher_is_better: bool = True
    is_fraction: bool = True
    stored_k: tuple[int, ...] = ()
    ranks_rows: bool = False
    weighs_labels: bool = False

    def __call__(self, rows: ScoredRows) -> float:
        return mean_where_defined(np.atleast_1d(self.function(rows)))


def inverse_propensities(Y: Matrix) -> Array:
    """Return 1 + (ln n − 1)((B + 1)/(nₗ + B))^A for each label l of the training labels, n × L."""
    positives = np.asarray(Y.sum(axis=0)).ravel()
    rarity = ((_PROPENSITY_B + 1) / (positives + _PROPENSITY_B)) ** _PROPENSITY_A
    return 1 + max(math.log(Y.shape[0]) - 1, 0) * rarity


def normalised_coverage(rows: ScoredRows) -> Array:
    return rows.ranking.coverage() / np.maximum(rows.ranking.widths, 1)
