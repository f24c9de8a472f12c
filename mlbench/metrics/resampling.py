"""Metrics of rows that are drawn with replacement, prepared so that each draw is cheap.

Each function does once whatever the draws share, and returns a function of a draw: an array of
row numbers, which may repeat. The `scores` of the rows are whatever the metric judges, so they
may be predictions or probabilities.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array, Matrix
from mlbench.data.labels import nonzero_cells
from mlbench.metrics.by_label import annotation_counts, score_samples
from mlbench.metrics.cells import JudgedCells, count_cells, count_known
from mlbench.metrics.pooling import Counts, Pooling, pooling_of
from mlbench.metrics.probabilities import ProbabilityMetric
from mlbench.metrics.ranking import RatioOfSums, mean_where_defined
from mlbench.metrics.registry import find_metric, score_metric
from mlbench.metrics.scores import ScoredRows
from mlbench.metrics.sets import SetMetric

# A test set's score, as a function of the rows that were drawn from it.
OfRows = Callable[[Array], float]
# The score of several test sets, as a function of the rows that were drawn from each.
OfFolds = Callable[[Sequence[Array]], float]


def of_rows(name: str, tested: ScoredRows) -> OfRows:
    """Return the function from a draw to its metric."""
    metric = find_metric(name)
    if isinstance(metric, SetMetric):
        if metric.axis == 0:
            return _from_counts_by_label(metric, tested)
        return _from_counts_by_row(metric, tested)
    if isinstance(metric, ProbabilityMetric):
        losses = metric.by_row(tested.labels, tested.scores)
        known_shares = count_known(tested.labels, axis=1) / tested.labels.shape[1]
        return RatioOfSums(losses, known_shares).of_rows

    of_scores = score_metric(name)
    found = of_scores.function(tested)
    if isinstance(found, RatioOfSums):
        return found.of_rows
    values = np.asarray(found)
    if values.ndim:  # it is a mean over rows, and these are their values
        return lambda rows: mean_where_defined(values[rows])
    return lambda rows: of_scores(tested.take(rows))


def of_folds(name: str, folds: Sequence[ScoredRows], pooled: bool) -> OfFolds:
    """Return the function from each fold's draw to the folds' mean, or to their `pooled` metric."""
    pooling = pooling_of(name)
    if pooling is None or not pooled or len(folds) == 1:
        metrics = [of_rows(name, fold) for fold in folds]
        return lambda draws: mean_where_defined(np.array(_apply_in_turn(metrics, draws)))
    counters = [counts_to_pool(pooling, fold) for fold in folds]
    return lambda draws: pooling.score(_apply_in_turn(counters, draws))


def counts_to_pool(pooling: Pooling, tested: ScoredRows) -> Callable[[Array], Counts]:
    """Return the function from a fold's draw to the counts by label that this pooling needs."""
    if pooling.needs == "hits":
        return _decision_counter(tested)
    count_labels = _label_counter(tested, {"support": tested.labels.present})

    def count(rows: Array) -> Counts:
        drawn, counts = tested.take(rows), count_labels(rows)
        if pooling.needs == "auc":
            return counts | {"auc": drawn.by_label.roc}
        if pooling.needs == "tags":
            return counts | annotation_counts(drawn)
        return counts | score_samples(drawn)

    return count


def is_slow(name: str) -> bool:
    """Tell whether each draw has to sort the scores afresh."""
    ranks_rows = getattr(find_metric(name), "ranks_rows", False)
    return ranks_rows or name.startswith("annotation-")


def _apply_in_turn(
    functions: Sequence[Callable[[Array], Any]], draws: Sequence[Array]
) -> list[Any]:
    return [function(rows) for function, rows in zip(functions, draws, strict=True)]


def _judged_cells(tested: ScoredRows, closed: bool) -> JudgedCells:
    return JudgedCells.of(tested.labels, nonzero_cells(tested.scores), closed)


def _from_counts_by_row(metric: SetMetric, tested: ScoredRows) -> OfRows:
    """Prepare a mean over rows, or a metric of the whole matrix."""
    marked = [count_cells(marks, axis=1) for marks in _judged_cells(tested, metric.needs_hierarchy)]
    counts_by_row = np.array([*marked, count_known(tested.labels, axis=1)])

    def score(rows: Array) -> float:
        counts = counts_by_row.take(rows, axis=1)
        if metric.axis is None:
            counts = counts.sum(axis=1)
        return metric.of_counts(*counts)

    return score


def _from_counts_by_label(metric: SetMetric, tested: ScoredRows) -> OfRows:
    """Prepare a mean over labels."""
    count = _decision_counter(tested, metric.needs_hierarchy)

    def score(rows: Array) -> float:
        counts = count(rows)
        return metric.of_counts(
            counts["hits"], counts["predicted"], counts["support"], counts["known"]
        )

    return score


def _decision_counter(tested: ScoredRows, closed: bool = False) -> Callable[[Array], Counts]:
    """Return the function from a draw to each label's counts of hits, predictions and positives."""
    hits, predicted, actual = _judged_cells(tested, closed)
    return _label_counter(tested, {"hits": hits, "predicted": predicted, "support": actual})


def _label_counter(tested: ScoredRows, marks: Mapping[str, Matrix]) -> Callable[[Array], dict]:
    """Return the function from a draw to each label's counts of these marks and of known cells."""
    # A count is the product of a sparse matrix with how often each row was drawn.
    by_label = {name: matrix.T.astype(np.int64) for name, matrix in marks.items()}
    unknown = tested.labels.unknown_cells.T.astype(np.int64)

    def count(rows: Array) -> dict:
        times_drawn = np.bincount(rows, minlength=len(tested.labels))
        counts = {name: matrix @ times_drawn for name, matrix in by_label.items()}
        return counts | {"rows": len(rows), "known": len(rows) - unknown @ times_drawn}

    return count
