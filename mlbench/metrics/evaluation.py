"""Checking labels, scores and predictions, and computing the metrics asked for."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import (
    Array,
    Matrix,
    as_labels,
    checked_labels,
    dense_scores,
    with_unknown_as_zero,
)
from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import dialect, option
from mlbench.metrics.names import parse_metrics
from mlbench.metrics.probabilities import ProbabilityMetric, are_probabilities
from mlbench.metrics.registry import (
    PROBABILITY_METRICS,
    SCORE_METRICS,
    SET_METRICS,
    find_metric,
    rule_of,
    score_metric,
)
from mlbench.metrics.scores import ScoredRows, ScoreMetric, inverse_propensities
from mlbench.metrics.sets import SetMetric


class Evaluation(dict[str, float]):
    """Values by metric. `counts` says how many rows and labels the metrics left out."""

    counts: dict[str, int]


def evaluate(
    Y: Matrix,
    scores: Matrix | None = None,
    predictions: Matrix | None = None,
    *,
    metrics: Iterable[str] | None = None,
    by_order: str | Iterable[str] = (),
    mask: Matrix | None = None,
    Y_train: Matrix | None = None,
) -> Evaluation:
    """Score a classifier's output against the true labels.

    Tied scores count as the mean over all their orders, so the order of labels never matters.
    DataFrames are paired by their index and their columns' names, and a warning says whatever had
    to be assumed.

    Parameters
    ----------
    Y : array, sparse matrix or DataFrame of shape (n_samples, n_labels), or list of tags
        The true labels, as 0 and 1, or as -1 and 1. Among 0 and 1, a row that is all -1 is
        unlabelled, and is left out. Tags are a list or a Series, with each row's list of strings.
    scores : array, sparse matrix or DataFrame of shape (n_samples, n_labels), optional
        Real numbers, which are higher for likelier labels. The ranking metrics need them. The
        entries that a sparse matrix lacks rank last. The list that `predict_proba` returns for
        several outputs is taken too. `brier` and `log-loss` take them for probabilities, and need
        them to lie between 0 and 1.
    predictions : array, sparse matrix or DataFrame, or list of tags, optional
        The predicted labels, in any form of `Y`. The metrics of label sets, such as F1, need them.
    metrics : str or list of str, optional
        The metrics to compute. The default is every standard one that the matrices allow.
    by_order : {"rows", "columns"} or list of these, optional
        What to take in the order that it has, whatever its names.
    mask : array-like of shape (n_samples, n_labels), optional
        True where a label is known. Every metric leaves out the other cells, where `Y` may hold
        anything, such as NaN.
    Y_train : array or sparse matrix of shape (n_training_samples, n_labels), optional
        The training labels, whose frequencies give the weights of `psp-K`.

    Returns
    -------
    dict
        Each metric's value. One that no row or label qualifies for, such as AUC when there are no
        positives, is NaN. The attribute `counts` says how many rows and labels were left out.

    Raises
    ------
    InputError
        If the shapes or the names differ, a score is NaN, or a metric needs a matrix that was
        not given.

    Examples
    --------
    >>> import mlbench
    >>> Y = [[1, 0, 0], [0, 1, 1]]
    >>> scores = [[0.9, 0.2, 0.1], [0.5, 0.8, 0.3]]
    >>> mlbench.evaluate(Y, scores, metrics=["auc", "top-1"])
    {'auc': 0.75, 'top-1': 1.0}
    """
    if scores is None and predictions is None:
        raise InputError("There is nothing to evaluate. Give scores, predictions or both.")
    axes = [by_order] if isinstance(by_order, str) else list(by_order)
    for axis in (each for each in axes if each not in ("rows", "columns")):
        raise unknown_name("axis", str(axis), ["rows", "columns"])
    mask = _in_order_of(Y, mask, "mask", {"rows", "columns"} - set(axes))
    Y_train = _in_order_of(Y, Y_train, "Y_train", {"columns"} - set(axes))
    if mask is not None:
        Y, mask = with_unknown_as_zero(Y, mask, "Y")
    least_score = 0 if sparse.issparse(scores) else None
    if not (_is_plain(Y, 0) and _is_plain(scores, least_score) and _is_plain(predictions, 0)):
        # It brings in pandas and the readers, which a worker's arrays have no need of.
        from mlbench.metrics.objects import paired

        given = {"Y": Y, "scores": scores, "predictions": predictions}
        Y, scores, predictions = paired(given, axes)
    truth = as_labels(Y, "Y")
    if mask is not None:
        _shaped_like(truth, mask, "mask")
    if predictions is not None:
        predictions = _shaped_like(truth, as_labels(predictions, "predictions"), "predictions")
    if scores is not None:
        scores = _shaped_like(truth, as_scores(scores), "scores")
    if metrics is None:
        names = _standard_metrics(scores, predictions, has_weights=Y_train is not None)
    else:
        names = parse_metrics([metrics] if isinstance(metrics, str) else metrics)
    ranked = None
    if scores is not None:
        ranked = ScoredRows(truth, scores, mask, _label_weights(truth, Y_train, names))
    by_rule = {} if predictions is None else dict.fromkeys(map(rule_of, names), predictions)
    result = Evaluation(
        {name: compute(name, truth, mask, ranked, by_rule, scores) for name in names}
    )
    result.counts = count_degenerate(truth, predictions, mask)
    return result


def compute(
    name: str,
    truth: Array,
    mask: Array | None,
    ranked: ScoredRows | None,
    by_rule: Mapping[Any, Array],
    probabilities: Array | None,
) -> float:
    """Compute a metric from whichever it needs: the scores, a rule's predictions, or those."""
    metric = find_metric(name)
    if isinstance(metric, SetMetric):
        if not by_rule:
            raise InputError(f"{name} needs predictions.")
        return metric(truth, by_rule[rule_of(name)], mask)
    if not isinstance(metric, ScoreMetric | ProbabilityMetric):
        raise InputError(f"For {name}, evaluate hamming-loss on the training rows.")
    if isinstance(metric, ScoreMetric) and ranked is not None:
        return metric(ranked)
    if isinstance(metric, ScoreMetric) or probabilities is None:
        raise InputError(f"{name} needs scores.")
    if not are_probabilities(probabilities):
        raise InputError(f"{name} needs probabilities, but some scores lie outside 0 to 1.")
    return metric(truth, probabilities, mask)


def _in_order_of(Y: Any, frame: Any, name: str, axes: set[str]) -> Any:
    """Give a DataFrame the order that Y has along these axes, where both name them."""
    for axis in sorted(axes) if hasattr(Y, "columns") and hasattr(frame, "columns") else ():
        ours, theirs = (each.axes[axis == "columns"] for each in (Y, frame))
        # pandas numbers an axis unasked, so such a count names nothing.
        if ours.equals(theirs) or any(list(n) == list(range(len(n))) for n in (ours, theirs)):
            continue
        if set(ours) != set(theirs) or not theirs.is_unique:
            raise InputError(
                f"{name} and Y name their {axis} differently. If the order is right as it is, "
                f"give {option('by-order', axis)}."
            )
        frame = frame.reindex(ours, axis=int(axis == "columns"))
    return frame


def _standard_metrics(
    scores: Array | None, predictions: Array | None, has_weights: bool
) -> list[str]:
    names = [] if predictions is None else list(SET_METRICS)
    if scores is not None:
        names += (n for n in SCORE_METRICS if has_weights or not score_metric(n).weighs_labels)
        names += PROBABILITY_METRICS if are_probabilities(scores) else ()
    return names


def _label_weights(truth: Array, Y_train: Matrix | None, names: Iterable[str]) -> Array | None:
    weighing = [name for name in names if getattr(find_metric(name), "weighs_labels", False)]
    if not weighing:
        return None
    if Y_train is None:
        # The test rows' frequencies would give another metric under the same name.
        remedy = f"Give those as {option('truth')}, and the test rows as {option('test')}."
        raise InputError(
            f"{weighing[0]} weighs each label by its frequency in the training rows. "
            + ("Give their labels as Y_train." if dialect() == "python" else remedy)
        )
    labels = checked_labels(Y_train, "Y_train")
    if labels.shape[1] != truth.shape[1]:
        raise InputError(f"Y has {truth.shape[1]} labels, but Y_train has {labels.shape[1]}.")
    return inverse_propensities(labels)


def _is_plain(values: Matrix | None, least: float | None = None) -> bool:
    """Tell a matrix of numbers that has no names, and perhaps none below `least`."""
    if values is None:
        return True
    if hasattr(values, "columns") or hasattr(values, "iloc"):
        return False
    try:
        matrix = values.tocsr() if sparse.issparse(values) else np.asarray(values)
    except ValueError:  # rows of unequal lengths
        return False
    if matrix.ndim > 2 or matrix.dtype.kind not in "biuf":
        return False
    return least is None or 0 in matrix.shape or not matrix.min() < least


def as_scores(values: Matrix) -> Array:
    scores = dense_scores(values)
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


def count_degenerate(truth: Array, predictions: Array | None, mask: Array | None) -> dict[str, int]:
    """Count the rows and labels that some metrics leave out, and any cells that all do."""
    never_true, never_false = ~truth.any(axis=0), truth if mask is None else truth | ~mask
    counts = {
        "rows_without_labels": ~truth.any(axis=1),
        "rows_with_all_labels": never_false.all(axis=1) & truth.any(axis=1),
        "labels_never_true": never_true,
        "labels_skipped_by_macro_auc": never_true | never_false.all(axis=0),
    }
    if predictions is not None:
        given = predictions if mask is None else predictions & mask
        counts["labels_never_true_or_predicted"] = never_true & ~given.any(axis=0)
    if mask is not None:
        counts["unknown_test_labels"] = ~mask
    return {name: int(np.count_nonzero(found)) for name, found in counts.items()}
