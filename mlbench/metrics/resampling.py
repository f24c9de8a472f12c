"""Metrics of rows that are drawn with replacement, prepared so that each draw is cheap."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from mlbench.arrays import Array
from mlbench.metrics.ranking import mean_where_defined
from mlbench.metrics.registry import PROBABILITY_METRICS, find_metric, score_metric
from mlbench.metrics.scores import ScoredRows
from mlbench.metrics.sets import SetMetric


def of_rows(name: str, truth: Array, output: Array) -> Callable[[Array], float]:
    """Map row numbers to their metric. `output` holds predictions, scores or probabilities."""
    if isinstance(of_sets := find_metric(name), SetMetric):
        return _of_counts(of_sets, truth, output != 0)
    if name in PROBABILITY_METRICS:
        losses = PROBABILITY_METRICS[name].by_row(truth, output)
        return lambda rows: float(losses[rows].mean())
    metric = score_metric(name)
    if np.ndim(values := metric.function(ScoredRows(truth, output))):
        by_row = np.asarray(values)
        return lambda rows: mean_where_defined(by_row[rows])
    return lambda rows: metric(ScoredRows(truth[rows], output[rows]))


def is_slow(name: str) -> bool:
    """Tell whether each draw has to sort the scores afresh."""
    return name.startswith("annotation-") or getattr(find_metric(name), "ranks_rows", False)


def _of_counts(metric: SetMetric, truth: Array, predictions: Array) -> Callable[[Array], float]:
    cells = truth & predictions, predictions, truth
    if metric.axis == 0:
        by_label = [sparse.csr_matrix(each.T, dtype=float) for each in cells]

        def mean_over_labels(rows: Array) -> float:
            times = np.bincount(rows, minlength=len(truth))
            return float(np.mean(metric.formula(*(each @ times for each in by_label))))

        return mean_over_labels
    by_row = np.array([each.sum(axis=1) for each in cells])

    def from_rows(rows: Array) -> float:
        counts = by_row[:, rows] if metric.axis == 1 else by_row[:, rows].sum(axis=1)
        value = float(np.mean(metric.formula(*counts)))
        return value / (len(rows) * truth.shape[1]) if metric.per_cell else value

    return from_rows
