"""Metrics of rows that are drawn with replacement, prepared so that each draw is cheap."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench.metrics.by_label import annotation_counts, score_samples
from mlbench.metrics.pooling import Counts, Pooling, pooling_of
from mlbench.metrics.probabilities import ProbabilityMetric
from mlbench.metrics.ranking import mean_where_defined
from mlbench.metrics.registry import find_metric, score_metric
from mlbench.metrics.scores import ScoredRows
from mlbench.metrics.sets import SetMetric

# A score of one or more test sets, as a function of the rows that were drawn from each.
OfFolds = Callable[[Sequence[Array]], float]


def of_rows(name: str, tested: ScoredRows) -> Callable[[Array], float]:
    """Map row numbers to their metric. The `scores` are predictions, scores or probabilities."""
    truth, mask = tested.truth, tested.mask
    known = np.ones_like(truth) if mask is None else mask
    if isinstance(of_cells := find_metric(name), SetMetric):
        return _of_counts(of_cells, truth, (tested.scores != 0) & known, known)
    if isinstance(of_cells, ProbabilityMetric):
        losses, shares = of_cells.by_row(truth, tested.scores, mask), known.mean(axis=1)
        return lambda rows: float(losses[rows].sum() / (shares[rows].sum() or np.nan))
    metric = score_metric(name)
    if np.ndim(values := metric.function(tested)):
        by_row = np.asarray(values)
        return lambda rows: mean_where_defined(by_row[rows])
    return lambda rows: metric(tested.take(rows))


def of_folds(name: str, folds: Sequence[ScoredRows], pooled: bool) -> OfFolds:
    """Map each fold's row numbers to the metric: the folds' mean, unless they are `pooled`."""
    pooling = pooling_of(name)
    if pooling is None or not pooled or len(folds) == 1:
        metrics = [of_rows(name, fold) for fold in folds]
        return lambda draws: mean_where_defined(np.array(_for_each_fold(metrics, draws)))
    counters = [counts_to_pool(pooling, fold) for fold in folds]
    return lambda draws: pooling.score(_for_each_fold(counters, draws))


def _for_each_fold(
    functions: Sequence[Callable[[Array], Any]], draws: Sequence[Array]
) -> list[Any]:
    return [function(rows) for function, rows in zip(functions, draws, strict=True)]


def counts_to_pool(pooling: Pooling, tested: ScoredRows) -> Callable[[Array], Counts]:
    """Map a fold's row numbers to the counts by label that a pooled metric needs of them."""
    truth = tested.truth
    known = np.ones_like(truth) if tested.mask is None else tested.mask
    if pooling.needs == "hits":
        return _counts_by_label(truth, (tested.scores != 0) & known, known)

    def counts(rows: Array) -> Counts:
        drawn = tested.take(rows)
        found: dict[str, Any] = {"rows": len(rows), "known": known[rows].sum(axis=0)}
        found["support"] = drawn.truth.sum(axis=0)
        if pooling.needs == "auc":
            return found | {"auc": drawn.by_label.roc}
        return found | (annotation_counts if pooling.needs == "tags" else score_samples)(drawn)

    return counts


def is_slow(name: str) -> bool:
    """Tell whether each draw has to sort the scores afresh."""
    ranks_rows = getattr(find_metric(name), "ranks_rows", False)
    return ranks_rows or name.startswith(("annotation-", "psp-"))


def _of_counts(
    metric: SetMetric, truth: Array, predictions: Array, known: Array
) -> Callable[[Array], float]:
    if metric.axis == 0:
        count = _counts_by_label(truth, predictions, known)

        def mean_over_labels(rows: Array) -> float:
            found = count(rows)
            counts = [found["hits"], found["predicted"], found["support"]]
            return metric.of_counts(counts, found["known"])

        return mean_over_labels
    cells = truth & predictions, predictions, truth
    by_row = np.array([each.sum(axis=1) for each in (*cells, known)])

    def from_rows(rows: Array) -> float:
        *counts, n_known = by_row[:, rows] if metric.axis == 1 else by_row[:, rows].sum(axis=1)
        return metric.of_counts(counts, n_known)

    return from_rows


def _counts_by_label(truth: Array, predictions: Array, known: Array) -> Callable[[Array], Counts]:
    cells = truth & predictions, predictions, truth, ~known
    by_label = [sparse.csr_matrix(matrix.T, dtype=float) for matrix in cells]

    def counts(rows: Array) -> Counts:
        times = np.bincount(rows, minlength=len(truth))
        hits, predicted, support, unknown = (matrix @ times for matrix in by_label)
        found = {"hits": hits, "predicted": predicted, "support": support}
        return found | {"rows": len(rows), "known": len(rows) - unknown}

    return counts
