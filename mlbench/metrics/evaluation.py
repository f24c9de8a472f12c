"""Checking labels, scores and predictions, and computing the metrics asked for."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import (
    Array,
    Matrix,
    as_labels,
    checked_labels,
    count_missing,
    dense_scores,
    missing_cells,
    to_dense,
    with_unknown_as_zero,
)
from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.top_scores import has_many_labels
from mlbench._utils.wording import dialect, option
from mlbench.data.labels import Labels, nonzero_cells
from mlbench.metrics.cells import count_cells, count_known, only_known
from mlbench.metrics.names import parse_metrics
from mlbench.metrics.probabilities import ProbabilityMetric, are_probabilities
from mlbench.metrics.registry import (
    PROBABILITY_METRICS,
    SCORE_METRICS,
    SET_METRICS,
    find_metric,
    rule_of,
    score_metric,
    why_absent,
)
from mlbench.metrics.scores import (
    ScoredRows,
    ScoreMetric,
    are_top_scores,
    checked_training_labels,
    count_kept,
    inverse_propensities,
)
from mlbench.metrics.sets import SetMetric

if TYPE_CHECKING:
    import pandas as pd

_AXES = ("rows", "columns")
BY_ORDER = (*_AXES, "sorted")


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
    label_value: str | Iterable[str] | Mapping[object, str] = (),
    vocabulary: "str | os.PathLike[str] | pd.DataFrame | None" = None,
) -> Evaluation:
    """Score a classifier's output against the true labels.

    Tied scores count as the mean over all their orders, so the order of labels never matters.
    DataFrames are paired by their index and their columns' names, and a warning says whatever had
    to be assumed. With many labels, sparse matrices stay sparse, and sparse scores then give only
    the metrics that look at each row's first places.

    Parameters
    ----------
    Y : array, sparse matrix or DataFrame of shape (n_samples, n_labels), or list of tags
        The true labels, as 0 and 1, or as -1 and 1. Among 0 and 1, a row that is all -1 is
        unlabelled, and is left out. Tags are a list or a Series, with each row's list of strings.
    scores : array, sparse matrix or DataFrame of shape (n_samples, n_labels), optional
        Real numbers, which are higher for likelier labels. The ranking metrics need them. The
        entries that a sparse matrix lacks rank last. The list that `predict_proba` returns for
        several outputs is taken too, and so is a list with each row's labels and their scores, as
        a dict or as pairs. `brier` and `log-loss` take them for probabilities, and need them to
        lie between 0 and 1.
    predictions : array, sparse matrix or DataFrame, or list of tags, optional
        The predicted labels, in any form of `Y`. The metrics of label sets, such as F1, need them.
    metrics : str or list of str, optional
        The metrics to compute. The default is every standard one that the matrices allow.
    by_order : {"rows", "columns", "sorted"} or list of these, optional
        What to take in the order that it has, whatever its names. With "sorted", the columns are
        the tags in the order of `sorted`, as scikit-learn's `MultiLabelBinarizer` has them.
    mask : array-like of shape (n_samples, n_labels), optional
        True where a label is known. Every metric leaves out the other cells, where `Y` may hold
        anything, such as NaN. The masked cells of a masked `Y` are left out too.
    Y_train : array or sparse matrix of shape (n_training_samples, n_labels), optional
        The training labels, whose frequencies give the weights of `psp-K`.
    label_value : str, list of str or mapping, optional
        What a value in `Y` or `predictions` means, as "-1=no" or {-1: "unknown"}.
    vocabulary : str, path or DataFrame, optional
        A table with the columns `label` and `parent`, whose hierarchy gives `hierarchical-f1`. Its
        labels join those of `Y`, and each row of `Y` gains its labels' ancestors. Columns with no
        names are the labels 0, 1, 2 and so on.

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
    unnamed_axes = _checked_axes(by_order)
    named_axes = set(_AXES) - set(unnamed_axes)
    mask = _in_order_of(Y, mask, "mask", named_axes)
    mask = _with_numpys_mask(mask, Y, {"scores": scores, "predictions": predictions})
    Y_train = _in_order_of(Y, Y_train, "Y_train", named_axes - {"rows"})
    if mask is not None:
        Y, mask = with_unknown_as_zero(Y, mask, "Y")
    if label_value or vocabulary is not None or _need_pairing(Y, scores, predictions):
        # It brings in pandas and the readers, which a worker's arrays have no need of.
        from mlbench.metrics.objects import paired

        options = {"label_value": label_value, "vocabulary": vocabulary}
        truth, scores, predictions = paired(
            Y, scores, predictions, Y_train, mask, unnamed_axes, options
        )
        labels = truth.test_labels
        Y_train = Y_train if truth.Y_train is None else truth.Y_train
    else:
        labels = Labels.of(checked_labels(Y, "Y"), mask)

    is_large = has_many_labels(*labels.shape)
    if predictions is not None:
        predictions = checked_labels(predictions, "predictions")
        _require_same_shape(labels.shape, predictions, "predictions")
        predictions = nonzero_cells(predictions) if is_large else to_dense(predictions)
    if scores is not None:
        scores = _checked_scores(scores, is_large)
        _require_same_shape(labels.shape, scores, "scores")
    return evaluate_checked(labels, scores, predictions, metrics, Y_train)


def evaluate_checked(
    labels: Labels,
    scores: Matrix | None,
    predictions: Matrix | None,
    metrics: Iterable[str] | None,
    Y_train: Matrix | None,
) -> Evaluation:
    """Do as `evaluate` does, for arrays or CSR matrices that have the labels' shape and order."""
    if metrics is None:
        names = _standard_metrics(scores, predictions, has_weights=Y_train is not None)
    else:
        names = parse_metrics([metrics] if isinstance(metrics, str) else metrics)
    top_k, has_hierarchy = count_kept(scores), labels.hierarchy is not None
    reasons = {name: why_absent(name, top_k, has_hierarchy) for name in names}
    if metrics is not None and any(reasons.values()):
        raise InputError(next(filter(None, reasons.values())))
    names = [name for name in names if not reasons[name]]

    scored = None
    if scores is not None:
        scored = ScoredRows(labels, scores, label_weights=_label_weights(labels, Y_train, names))
    by_rule = {} if predictions is None else dict.fromkeys(map(rule_of, names), predictions)
    result = Evaluation()
    for name in names:
        result[name] = compute_metric(name, labels, scored, by_rule, scores)
    result.counts = count_degenerate(labels, predictions)
    if top_k is not None:  # there is no AUC
        del result.counts["labels_skipped_by_macro_auc"]
    return result


def compute_metric(
    name: str,
    labels: Labels,
    scored: ScoredRows | None,
    predictions_by_rule: Mapping[Any, Matrix],
    probabilities: Array | None,
) -> float:
    """Compute a metric from whichever output it judges, or refuse if that one is absent."""
    metric = find_metric(name)
    if isinstance(metric, SetMetric):
        if not predictions_by_rule:
            raise InputError(f"{name} needs predictions.")
        return metric(labels, predictions_by_rule[rule_of(name)])
    if isinstance(metric, ScoreMetric):
        if scored is None:
            raise InputError(f"{name} needs scores.")
        return metric(scored)
    if isinstance(metric, ProbabilityMetric):
        if probabilities is None:
            raise InputError(f"{name} needs scores.")
        if not are_probabilities(probabilities):
            raise InputError(f"{name} needs probabilities, but some scores lie outside 0 to 1.")
        return metric(labels, probabilities)
    raise InputError(f"For {name}, evaluate hamming-loss on the training rows.")


def count_degenerate(labels: Labels, predictions: Matrix | None) -> dict[str, int]:
    """Count the rows and labels that some metrics leave out, and any cells that all do."""
    of_label, of_row = count_cells(labels.present, axis=0), count_cells(labels.present, axis=1)
    never_true = of_label == 0
    marked = {
        "rows_without_labels": of_row == 0,
        "rows_with_all_labels": (of_row == count_known(labels, axis=1)) & (of_row > 0),
        "labels_never_true": never_true,
        "labels_skipped_by_macro_auc": never_true | (of_label == count_known(labels, axis=0)),
    }
    if predictions is not None:
        predicted = count_cells(only_known(labels, predictions), axis=0)
        marked["labels_never_true_or_predicted"] = never_true & (predicted == 0)
    counts = {name: int(np.count_nonzero(marks)) for name, marks in marked.items()}
    if labels.unknown is not None:
        counts["unknown_test_labels"] = labels.n_unknown
    return counts


def _checked_axes(by_order: str | Iterable[str]) -> list[str]:
    axes = [by_order] if isinstance(by_order, str) else list(by_order)
    for axis in axes:
        if axis not in BY_ORDER:
            raise unknown_name("axis", str(axis), list(BY_ORDER))
    return axes


def _with_numpys_mask(mask: Matrix | None, Y: Any, outputs: Mapping[str, Any]) -> Matrix | None:
    """Take the cells that a masked Y hides for unknown. An output must have every cell."""
    for name, output in outputs.items():
        if np.ma.is_masked(output):
            raise InputError(f"{name} has masked cells. Fill them in, or give {option('mask')}.")
    if not np.ma.is_masked(Y):
        return mask
    return ~Y.mask if mask is None else as_labels(mask, "mask") & ~Y.mask


def _in_order_of(Y: Any, frame: Any, name: str, axes: set[str]) -> Any:
    """Give a DataFrame the order that Y has along these axes, where both name them."""
    if not (hasattr(Y, "columns") and hasattr(frame, "columns")):
        return frame
    for axis in sorted(axes):
        position = _AXES.index(axis)
        ours, theirs = Y.axes[position], frame.axes[position]
        if ours.equals(theirs) or _is_default_index(ours) or _is_default_index(theirs):
            continue
        if set(ours) != set(theirs) or not theirs.is_unique:
            raise InputError(
                f"{name} and Y name their {axis} differently. If the order is right as it is, "
                f"give {option('by-order', axis)}."
            )
        frame = frame.reindex(ours, axis=position)
    return frame


def _is_default_index(index: Any) -> bool:
    """Tell whether it only counts from 0. pandas numbers an axis unasked, so that names nothing."""
    return list(index) == list(range(len(index)))


def _need_pairing(Y: Any, scores: Any, predictions: Any) -> bool:
    """Tell whether any of them has names, tags or a form that must be interpreted."""
    # Labels of -1 have several meanings. Negative scores in a sparse matrix need a note.
    return not (
        _is_plain(Y, may_be_negative=False)
        and _is_plain(scores, may_be_negative=not sparse.issparse(scores))
        and _is_plain(predictions, may_be_negative=False)
    )


def _is_plain(values: Any, may_be_negative: bool) -> bool:
    """Tell whether it is absent, or a matrix of numbers with no names."""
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
    return may_be_negative or 0 in matrix.shape or not matrix.min() < 0


def _checked_scores(values: Matrix, is_large: bool) -> Matrix:
    """Return an array, or a CSR matrix of each row's best scores."""
    if are_top_scores(values, is_large):
        scores = sparse.csr_matrix(values, copy=True)
        scores.sum_duplicates()
        scores.data = _as_real(scores.data).astype(float)
    else:
        scores = _as_real(dense_scores(values))
    if count_missing(scores):
        place = ", ".join(str(along[0]) for along in missing_cells(scores).nonzero())
        raise InputError(f"scores[{place}] is NaN, which cannot be ranked. Check the model.")
    return scores


def _as_real(scores: Array) -> Array:
    if scores.dtype.kind in "fiub":
        return scores
    try:
        return scores.astype(np.float64, casting="unsafe" if scores.dtype == "O" else "safe")
    except (TypeError, ValueError):
        raise InputError("scores must be real numbers.") from None


def _require_same_shape(shape: tuple[int, int], matrix: Array, name: str) -> None:
    if matrix.shape != shape:
        raise InputError(
            f"Y has the shape {shape}, but {name} has {matrix.shape}. Both must be rows × labels."
        )


def _standard_metrics(
    scores: Matrix | None, predictions: Matrix | None, has_weights: bool
) -> list[str]:
    """List every standard metric that these outputs allow."""
    names = [] if predictions is None else list(SET_METRICS)
    if scores is None:
        return names
    for name in SCORE_METRICS:
        if has_weights or not score_metric(name).weighs_labels:
            names.append(name)
    if are_probabilities(scores):
        names += PROBABILITY_METRICS
    return names


def _label_weights(labels: Labels, Y_train: Matrix | None, names: Iterable[str]) -> Array | None:
    """Return the labels' inverse propensities, if one of these metrics needs them."""
    weighing = [name for name in names if getattr(find_metric(name), "weighs_labels", False)]
    if not weighing:
        return None
    if Y_train is None:
        # The test rows' frequencies would give another metric under the same name.
        if dialect() == "python":
            remedy = "Give their labels as Y_train."
        else:
            remedy = f"Give those as {option('truth')}, and the test rows as {option('test')}."
        raise InputError(
            f"{weighing[0]} weighs each label by its frequency in the training rows. {remedy}"
        )
    return inverse_propensities(checked_training_labels(Y_train, labels))
