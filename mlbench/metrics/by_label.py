"""Each label's counts and AUC, from which its scores follow, alone or pooled over runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.metrics.score_samples import bin_edges, sample_scores
from mlbench.metrics.scores import ScoredRows

ANNOTATION_COUNTS = ("tags", "tag_hits", "never_right")


def label_counts(
    names: Sequence[str],
    truth: Array,
    scores: Array | None,
    predictions: Array | None,
    mask: Array | None = None,
) -> dict[str, Any]:
    """Return lists by label, as a record holds them. The matrices are rows × labels."""
    found = {"names": list(names), "support": _count(truth)}
    if mask is not None:
        found["known"] = _count(mask)
    if predictions is not None:
        found |= decision_counts(truth, predictions, mask)
    if scores is not None:
        aucs = ScoredRows(truth, scores, mask).by_label.roc.tolist()
        found["auc"] = [None if np.isnan(auc) else auc for auc in aucs]
    return {"rows": len(truth), **found}


def fold_counts(rows: ScoredRows, predictions: Array) -> dict[str, Any]:
    """Return what else a fold's record needs to be pooled. `predictions` are by macro-F1's rule."""
    decisions = decision_counts(rows.truth, predictions, rows.mask)
    return decisions | annotation_counts(rows) | score_samples(rows)


def decision_counts(truth: Array, predictions: Array, mask: Array | None) -> dict[str, Any]:
    predictions = predictions if mask is None else predictions & mask
    return {"predicted": _count(predictions), "hits": _count(truth & predictions)}


def annotation_counts(rows: ScoredRows) -> dict[str, Any]:
    return {name: getattr(rows.annotation, name).round(12).tolist() for name in ANNOTATION_COUNTS}


def score_samples(rows: ScoredRows) -> dict[str, Any]:
    is_negative = ~rows.truth if rows.mask is None else rows.mask & ~rows.truth
    positives, negatives = [], []
    for label, scores in enumerate(rows.scores.T):
        positives.append(sample_scores(scores[rows.truth[:, label]], positive=True))
        negatives.append(sample_scores(scores[is_negative[:, label]], positive=False))
    return {"positive_scores": positives, "negative_scores": negatives}


def known_cells(labels: Mapping[str, Any]) -> Array:
    """Return the number of rows in which each label is known."""
    return np.broadcast_to(labels.get("known", labels["rows"]), len(labels["support"]))


def are_fold_counts(labels: Mapping[str, Any]) -> bool:
    """Tell whether `pooling` in a stored record's `labels` fits their other, checked, counts."""
    stored, support = labels["pooling"], labels["support"]
    if not isinstance(stored, dict):
        return False
    for name in ("predicted", "hits", *ANNOTATION_COUNTS):
        if not _are_numbers(stored.get(name), len(support)):
            return False
    negatives = (known_cells(labels) - support).tolist()
    return _are_samples(stored.get("positive_scores"), support, positive=True) and _are_samples(
        stored.get("negative_scores"), negatives, positive=False
    )


def _are_samples(samples: Any, counts: Sequence[Any], positive: bool) -> bool:
    if not isinstance(samples, list) or len(samples) != len(counts):
        return False
    for sample, count in zip(samples, counts, strict=True):
        if not isinstance(count, int) or count < 0:
            return False
        if not _are_numbers(sample, len(bin_edges(count, positive)) - 1):
            return False
    return True


def _are_numbers(values: Any, length: int) -> bool:
    is_list = isinstance(values, list) and len(values) == length
    return is_list and set(map(type, values)) <= {int, float}


def _count(cells: Array) -> list[int]:
    return np.count_nonzero(cells, axis=0).tolist()
