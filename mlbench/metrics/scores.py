"""Metrics of real-valued scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlbench.arrays import Array
from mlbench.metrics.annotation import Annotation, annotate
from mlbench.metrics.ranking import Ranking, mean_where_defined


class ScoredRows:
    """Boolean labels and scores, both rows × labels, with the work that several metrics share."""

    def __init__(self, truth: Array, scores: Array) -> None:
        self.truth, self.scores = truth, scores

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.truth, self.scores)

    @cached_property
    def annotation(self) -> Annotation:
        return annotate(self.ranking)


@dataclass(frozen=True)
class ScoreMetric:
    """A metric of scores.

    `function` takes ScoredRows. It returns the metric or, if the metric is a mean over rows, an
    array with each row's value and NaN where that is undefined. A metric whose name ends in `-K`
    also takes `k`, and every run stores it for each of `stored_k`. A metric that `is_fraction`
    lies between 0 and 1. One that `ranks_rows` sets different rows' scores against each other.
    """

    function: Callable[..., Array | float]
    higher_is_better: bool = True
    is_fraction: bool = True
    stored_k: tuple[int, ...] = ()
    ranks_rows: bool = False

    def __call__(self, rows: ScoredRows) -> float:
        return mean_where_defined(np.atleast_1d(self.function(rows)))


def label_aucs(rows: ScoredRows) -> Array:
    return Ranking(rows.truth.T, np.ascontiguousarray(rows.scores.T)).auc


def macro_auc(rows: ScoredRows) -> float:
    return mean_where_defined(label_aucs(rows))


def micro_auc(rows: ScoredRows) -> float:
    return mean_where_defined(Ranking(rows.truth.reshape(1, -1), rows.scores.reshape(1, -1)).auc)
