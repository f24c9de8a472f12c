"""The counts that a record keeps for each label, from which its scores follow, alone or pooled.

A fold's record also keeps a sample of each label's scores, so that the folds can be ranked
together later. The scores are sorted, highest first, and cut into bins whose sizes follow from
their number alone. Each bin keeps its median. The first bins hold one score each, so a rare label's
positives and its worst false alarms are kept exactly. Where only each row's best scores were kept,
there are no samples.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array, Matrix
from mlbench.data.labels import Labels
from mlbench.metrics.cells import JudgedCells, count_cells, count_known
from mlbench.metrics.scores import ScoredRows

ANNOTATION_COUNTS = ("tags", "tag_hits", "never_right")
# Every positive counts alike towards average precision, so their bins are of one size.
_MOST_POSITIVE_BINS = 32
# A negative matters less the more there are above it, so each bin is larger than the last.
_NEGATIVE_GROWTH = 1.5
_SAMPLE_DIGITS = 7


def counts_by_label(
    labels: Labels,
    scored: ScoredRows | None,
    predictions: Matrix | None,
    Y_train: Matrix | None = None,
) -> dict[str, Any]:
    """Return a record's `labels`: the number of rows, and lists with an entry for each label.

    `scored` gives each label's AUC, if it has every score, and `predictions` its counts of hits.
    `Y_train`, the training labels as CSR, gives its frequency there. Labels with no names are
    numbered from 0.
    """
    n_rows, n_labels = labels.shape
    names = labels.names or map(str, range(n_labels))
    counts = {"rows": n_rows, "names": list(names), "support": _count(labels.present)}
    if labels.unknown is not None:
        counts["known"] = count_known(labels, axis=0).tolist()
    if labels.hierarchy is not None:
        counts["depths"] = labels.hierarchy.depths.tolist()
    if Y_train is not None:
        counts["training_support"] = _count(Y_train)
    if predictions is not None:
        counts |= _decision_counts(labels, predictions)
    if scored is not None and scored.has_every_score:
        aucs = scored.by_label.roc.tolist()
        counts["auc"] = [None if np.isnan(auc) else auc for auc in aucs]
    return counts


def fold_counts(rows: ScoredRows, predictions: Matrix) -> dict[str, Any]:
    """Return what else a fold's record needs to be pooled. `predictions` are by macro-F1's rule."""
    counts = _decision_counts(rows.labels, predictions) | annotation_counts(rows)
    return counts | score_samples(rows) if rows.has_every_score else counts


def annotation_counts(rows: ScoredRows) -> dict[str, Any]:
    """Return each label's counts from giving every row its five best labels."""
    return {name: getattr(rows.annotation, name).round(12).tolist() for name in ANNOTATION_COUNTS}


def known_cells(counts: Mapping[str, Any]) -> Array:
    """Return the number of rows in which each label is known, from a record's `labels`."""
    return np.broadcast_to(counts.get("known", counts["rows"]), len(counts["support"]))


def _decision_counts(labels: Labels, predictions: Matrix) -> dict[str, Any]:
    cells = JudgedCells.of(labels, predictions)
    return {"predicted": _count(cells.predicted), "hits": _count(cells.hits)}


def _count(marks: Matrix) -> list[int]:
    return count_cells(marks, axis=0).tolist()


# Samples of scores.


def score_samples(rows: ScoredRows) -> dict[str, Any]:
    """Return a sample of each label's scores on its positive rows, and one on its negative rows."""
    is_negative = ~rows.truth if rows.mask is None else rows.mask & ~rows.truth
    positives, negatives = [], []
    for label, scores in enumerate(rows.scores.T):
        positives.append(_bin_medians(scores[rows.truth[:, label]], positive=True))
        negatives.append(_bin_medians(scores[is_negative[:, label]], positive=False))
    return {"positive_scores": positives, "negative_scores": negatives}


def count_above(sample: Sequence[float], count: int, thresholds: Array, positive: bool) -> Array:
    """Estimate how many of the `count` scores behind a sample are at or above each threshold."""
    bins_above = np.searchsorted(np.negative(sample), -thresholds, side="right")
    return _bin_edges(count, positive)[bins_above]


def _bin_medians(scores: Array, positive: bool) -> list[float]:
    edges = _bin_edges(len(scores), positive)
    middles = (edges[:-1] + edges[1:] - 1) // 2
    medians = np.sort(scores)[::-1][middles]
    return [float(f"{median:.{_SAMPLE_DIGITS}g}") for median in medians.tolist()]


@lru_cache(maxsize=4096)
def _bin_edges(count: int, positive: bool) -> Array:
    """Return where each bin of so many sorted scores starts, and where the last one ends."""
    if positive:
        return np.linspace(0, count, min(count, _MOST_POSITIVE_BINS) + 1).round().astype(int)
    edges = [0]
    while edges[-1] < count:
        grown = max(int(edges[-1] * _NEGATIVE_GROWTH), edges[-1] + 1)
        edges.append(min(grown, count))
    return np.array(edges)


# Checking a stored record.


def are_fold_counts(counts: Mapping[str, Any]) -> bool:
    """Tell whether `pooling` in a record's `labels` fits the other counts, which are checked."""
    pooling, positives = counts["pooling"], counts["support"]
    if not isinstance(pooling, dict):
        return False
    for name in ("predicted", "hits", *ANNOTATION_COUNTS):
        if not _are_numbers(pooling.get(name), len(positives)):
            return False
    if "auc" not in counts and not {"positive_scores", "negative_scores"} & pooling.keys():
        return True  # it had only each row's best scores
    if not _are_samples(pooling.get("positive_scores"), positives, positive=True):
        return False
    negatives = (known_cells(counts) - positives).tolist()
    return _are_samples(pooling.get("negative_scores"), negatives, positive=False)


def _are_samples(samples: Any, counts: Sequence[Any], positive: bool) -> bool:
    """Tell whether each label has a sample of the length that its count of scores gives."""
    if not isinstance(samples, list) or len(samples) != len(counts):
        return False
    for sample, count in zip(samples, counts, strict=True):
        if not isinstance(count, int) or count < 0:
            return False
        if not _are_numbers(sample, len(_bin_edges(count, positive)) - 1):
            return False
    return True


def _are_numbers(values: Any, length: int) -> bool:
    if not isinstance(values, list) or len(values) != length:
        return False
    return set(map(type, values)) <= {int, float}
