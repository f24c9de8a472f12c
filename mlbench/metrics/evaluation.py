"""Checking labels, scores and predictions, and computing the metrics asked for."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from mlbench.arrays import Array, Matrix, as_labels, to_dense
from mlbench.errors import InputError
from mlbench.metrics.annotation import Annotation, annotate
from mlbench.metrics.names import AT_K, SCORE_METRICS, TRAIN_HAMMING_LOSS, parse_metrics
from mlbench.metrics.ranking import Ranking, mean_where_defined
from mlbench.metrics.sets import SET_METRICS


class Evaluation(dict[str, float]):
    """Values by metric. `counts` says how many rows and labels the metrics left out."""

    counts: dict[str, int]


def evaluate(
    Y: Matrix,
    scores: Matrix | None = None,
    predictions: Matrix | None = None,
    *,
    metrics: Iterable[str] | None = None,
) -> Evaluation:
    """Score real-valued `scores` and 0/1 `predictions` against the labels Y, all rows × labels.

    By default every metric that the given matrices allow is computed. A metric that no row or
    label qualifies for, such as AUC when there are no positives, is NaN.
    """
    truth = as_labels(Y, "Y")
    if scores is None and predictions is None:
        raise InputError("There is nothing to evaluate. Give scores, predictions or both.")
    available: list[str] = []
    if predictions is not None:
        predictions = _shaped_like(truth, as_labels(predictions, "predictions"), "predictions")
        available += SET_METRICS
    if scores is not None:
        scores = _shaped_like(truth, as_scores(scores), "scores")
        available += SCORE_METRICS
    if metrics is not None:
        available = parse_metrics([metrics] if isinstance(metrics, str) else metrics)

    ranked = None if scores is None else ScoreMetrics(truth, scores)
    result = Evaluation()
    for name in available:
        if name == TRAIN_HAMMING_LOSS:
            raise InputError(f"For {name}, evaluate hamming-loss on the training rows.")
        if name in SET_METRICS and predictions is not None:
            result[name] = SET_METRICS[name](truth, predictions)
        elif name not in SET_METRICS and ranked is not None:
            result[name] = ranked.compute(name)
        else:
            raise InputError(f"{name} needs {'predictions' if name in SET_METRICS else 'scores'}.")
    result.counts = _count_degenerate(truth, predictions)
    return result


def as_scores(values: Matrix) -> Array:
    scores = to_dense(values)
    try:
        if scores.dtype.kind not in "fiub":
            scores = scores.astype(np.float64, casting="unsafe" if scores.dtype == "O" else "safe")
    except (TypeError, ValueError):
        raise InputError("scores must be real numbers.") from None
    if (missing := np.isnan(scores)).any():
        place = ", ".join(map(str, np.argwhere(missing)[0]))
        raise InputError(f"scores[{place}] is NaN, which cannot be ranked. Check the model.")
    return scores


def _shaped_like(truth: Array, matrix: Array, name: str) -> Array:
    if matrix.shape != truth.shape:
        raise InputError(
            f"Y has the shape {truth.shape}, but {name} has {matrix.shape}. "
            "Both must be rows × labels."
        )
    return matrix


def _count_degenerate(truth: Array, predictions: Array | None) -> dict[str, int]:
    never_true = ~truth.any(axis=0)
    counts = {
        "rows_without_labels": ~truth.any(axis=1),
        "rows_with_all_labels": truth.all(axis=1),
        "labels_never_true": never_true,
        "labels_skipped_by_macro_auc": never_true | truth.all(axis=0),
    }
    if predictions is not None:
        counts["labels_never_true_or_predicted"] = never_true & ~predictions.any(axis=0)
    return {name: int(np.count_nonzero(found)) for name, found in counts.items()}


class ScoreMetrics:
    """The metrics of checked scores, sharing the sorting that several of them need."""

    def __init__(self, truth: Array, scores: Array) -> None:
        self._truth, self._scores = truth, scores

    @cached_property
    def _rows(self) -> Ranking:
        return Ranking(self._truth, self._scores)

    @cached_property
    def _tags(self) -> Annotation:
        return annotate(self._rows)

    def by_row(self, name: str) -> Array | None:
        """Each row's value, if the metric is a mean over the rows."""
        if at_k := AT_K.fullmatch(name):
            k = int(at_k[2])
            return self._rows.precision_at(k) if at_k[1] == "top" else self._rows.ndcg_at(k)
        formulas: dict[str, Callable[[], Array]] = {
            "auc": lambda: self._rows.auc,
            "average-precision": lambda: self._rows.average_precision(),
            "ranking-loss": lambda: 1 - self._rows.auc,
            "coverage": lambda: self._rows.coverage(),
            "one-error": lambda: self._rows.one_error(),
        }
        return formulas[name]() if name in formulas else None

    def compute(self, name: str) -> float:
        if (by_row := self.by_row(name)) is not None:
            return mean_where_defined(by_row)
        truth, scores = self._truth, self._scores
        if name == "macro-auc":
            return mean_where_defined(Ranking(truth.T, np.ascontiguousarray(scores.T)).auc)
        if name == "micro-auc":
            return mean_where_defined(Ranking(truth.reshape(1, -1), scores.reshape(1, -1)).auc)
        return getattr(self._tags, name.removeprefix("annotation-").replace("-", "_"))
