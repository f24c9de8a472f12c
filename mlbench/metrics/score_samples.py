"""A few of a label's scores that stand for all, so that folds can be ranked together from records.

The scores are sorted, highest first, and cut into bins whose sizes follow from their number alone.
Each bin keeps its median. The first bins hold one score each, so a rare label's positives and its
worst false alarms are kept exactly.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from mlbench._utils.arrays import Array

# Every positive counts alike towards average precision, so their bins are of one size.
_MOST_POSITIVE_BINS = 32
# A negative matters less the more there are above it, so each bin is larger than the last.
_NEGATIVE_GROWTH = 1.5
_DIGITS = 7


@lru_cache(maxsize=4096)
def bin_edges(count: int, positive: bool) -> Array:
    """Return where each bin of so many sorted scores starts, and where the last one ends."""
    if positive:
        return np.linspace(0, count, min(count, _MOST_POSITIVE_BINS) + 1).round().astype(int)
    edges = [0]
    while edges[-1] < count:
        edges.append(min(max(int(edges[-1] * _NEGATIVE_GROWTH), edges[-1] + 1), count))
    return np.array(edges)


def sample_scores(scores: Array, positive: bool) -> list[float]:
    """Return the median of each bin of one label's positive scores, or of its negative ones."""
    edges = bin_edges(len(scores), positive)
    medians = np.sort(scores)[::-1][(edges[:-1] + edges[1:] - 1) // 2]
    return [float(f"{median:.{_DIGITS}g}") for median in medians.tolist()]


def count_above(sample: Sequence[float], count: int, positive: bool, thresholds: Array) -> Array:
    """Estimate how many of the `count` scores behind a sample are at or above each threshold."""
    bins_above = np.searchsorted(np.negative(sample), -thresholds, side="right")
    return bin_edges(count, positive)[bins_above]


def precision_recall_area(hits: Array, false_alarms: Array) -> Array:
    """Return Σₜ (Rₜ − Rₜ₋₁)·Pₜ, for the recall R and the precision P at each threshold t.

    Both arguments are curves × thresholds, and count the positives and the negatives at or above
    each distinct score of a positive, highest first. A curve with no positive gives NaN.
    """
    new_hits = np.diff(hits, axis=1, prepend=0)
    precisions = hits / np.maximum(hits + false_alarms, 1)
    positives = new_hits.sum(axis=1)
    return (new_hits * precisions).sum(axis=1) / np.where(positives > 0, positives, np.nan)
