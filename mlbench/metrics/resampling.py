"""Metrics of rows that are drawn with replacement, prepared so that each draw is cheap.

Each function does once whatever the draws share, and returns a function of a draw: an array of
row numbers, which may repeat. The `scores` of the rows are whatever the metric judges, so they
may be predictions or probabilities.
"""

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
        known_shares = _known(tested).mean(axis=1)
        return lambda rows: float(losses[rows].sum() / (known_shares[rows].sum() or np.nan))

    of_scores = score_metric(name)
    values = np.asarray(of_scores.function(tested))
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
    known = _known(tested)

    def count(rows: Array) -> Counts:
        drawn = tested.take(rows)
        counts: dict[str, Any] = {
            "rows": len(rows),
            "known": known[rows].sum(axis=0),
            "support": drawn.truth.sum(axis=0),
        }
        if pooling.needs == "auc":
            return counts | {"auc": drawn.by_label.roc}
        if pooling.needs == "tags":
            return counts | annotation_counts(drawn)
        return counts | score_samples(drawn)

    return count


def is_slow(name: str) -> bool:
    """Tell whether each draw has to sort the scores afresh."""
    ranks_rows = getattr(find_metric(name), "ranks_rows", False)
    return ranks_rows or name.startswith(("annotation-", "psp-"))


def _apply_in_turn(
    functions: Sequence[Callable[[Array], Any]], draws: Sequence[Array]
) -> list[Any]:
    return [function(rows) for function, rows in zip(functions, draws, strict=True)]


def _known(tested: ScoredRows) -> Array:
    return np.ones_like(tested.truth) if tested.mask is None else tested.mask


def _from_counts_by_row(metric: SetMetric, tested: ScoredRows) -> OfRows:
    """Prepare a mean over rows, or a metric of the whole matrix."""
    truth, known = tested.truth, _known(tested)
    predictions = (tested.scores != 0) & known
    cells = truth & predictions, predictions, truth, known
    counts_by_row = np.array([matrix.sum(axis=1) for matrix in cells])

    def score(rows: Array) -> float:
        counts = counts_by_row[:, rows]
        if metric.axis is None:
            counts = counts.sum(axis=1)
        return metric.of_counts(*counts)

    return score


def _from_counts_by_label(metric: SetMetric, tested: ScoredRows) -> OfRows:
    """Prepare a mean over labels."""
    count = _decision_counter(tested)

    def score(rows: Array) -> float:
        counts = count(rows)
        return metric.of_counts(
            counts["hits"], counts["predicted"], counts["support"], counts["known"]
        )

    return score


def _decision_counter(tested: ScoredRows) -> Callable[[Array], Counts]:
    """Return the function from a draw to each label's counts of hits, predictions and positives."""
    truth, known = tested.truth, _known(tested)
    predictions = (tested.scores != 0) & known
    # A count is then the product of a sparse matrix with how often each row was drawn.
    cells = truth & predictions, predictions, truth, ~known
    hits, predicted, support, unknown = (sparse.csr_matrix(A.T, dtype=float) for A in cells)

    def count(rows: Array) -> Counts:
        times_drawn = np.bincount(rows, minlength=len(truth))
        return {
            "hits": hits @ times_drawn,
            "predicted": predicted @ times_drawn,
            "support": support @ times_drawn,
            "rows": len(rows),
            "known": len(rows) - unknown @ times_drawn,
        }

    return count
