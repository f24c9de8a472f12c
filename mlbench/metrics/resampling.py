"""Metrics of rows that are drawn with replacement, prepared so that each draw is cheap."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from mlbench.arrays import Array
from mlbench.metrics.probabilities import ProbabilityMetric
from mlbench.metrics.ranking import mean_where_defined
from mlbench.metrics.registry import find_metric, score_metric
from mlbench.metrics.scores import ScoredRows
from mlbench.metrics.sets import SetMetric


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


def is_slow(name: str) -> bool:
    """Tell whether each draw has to sort the scores afresh."""
    ranks_rows = getattr(find_metric(name), "ranks_rows", False)
    return ranks_rows or name.startswith(("annotation-", "psp-"))


def _of_counts(
    metric: SetMetric, truth: Array, predictions: Array, known: Array
) -> Callable[[Array], float]:
    cells = truth & predictions, predictions, truth
    if metric.axis == 0:
        by_label = [sparse.csr_matrix(each.T, dtype=float) for each in (*cells, ~known)]

        def mean_over_labels(rows: Array) -> float:
            times = np.bincount(rows, minlength=len(truth))
            *counts, unknown = (each @ times for each in by_label)
            return metric.of_counts(counts, len(rows) - unknown)

        return mean_over_labels
    by_row = np.array([each.sum(axis=1) for each in (*cells, known)])

    def from_rows(rows: Array) -> float:
        *counts, n_known = by_row[:, rows] if metric.axis == 1 else by_row[:, rows].sum(axis=1)
        return metric.of_counts(counts, n_known)

    return from_rows
