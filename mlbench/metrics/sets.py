"""Metrics of predicted label sets, each a formula in counts of right and wrong cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mlbench._utils.arrays import Array

# It takes the counts of hits, of predicted cells and of true cells, as arrays that broadcast.
Formula = Callable[[Array, Array, Array], Array]


def f1(hits: Array, predicted: Array, actual: Array) -> Array:
    """2·hits/(predicted + actual), where 0/0 counts as 0."""
    return 2 * hits / np.maximum(predicted + actual, 1)


def precision(hits: Array, predicted: Array, actual: Array) -> Array:
    return hits / np.maximum(predicted, 1)


def recall(hits: Array, predicted: Array, actual: Array) -> Array:
    return hits / np.maximum(actual, 1)


def jaccard(hits: Array, predicted: Array, actual: Array) -> Array:
    return hits / np.maximum(predicted + actual - hits, 1)


def mistakes(hits: Array, predicted: Array, actual: Array) -> Array:
    return predicted + actual - 2 * hits


def right_cells(hits: Array, predicted: Array, actual: Array) -> Array:
    """Count the cells that are right, less the number of cells, which no threshold changes."""
    return -mistakes(hits, predicted, actual)


def all_right(hits: Array, predicted: Array, actual: Array) -> Array:
    return mistakes(hits, predicted, actual) == 0


@dataclass(frozen=True)
class SetMetric:
    """The mean of `formula` over the rows, or the labels, or of the whole matrix at once.

    `axis` is what the counts are summed over: 1 for a count a row, 0 for one a label, None for
    one in all. A metric that is `per_cell` is then divided by the number of cells. Where each
    label gets its own threshold, that maximises `label_gain` of the label's counts, or else
    micro-F1. A metric that `is_fraction` lies between 0 and 1. One with no decision rule of its
    own names the `rule` whose predictions it judges.
    """

    formula: Formula
    axis: int | None
    higher_is_better: bool = True
    is_fraction: bool = True
    per_cell: bool = False
    label_gain: Formula | None = None
    rule: str | None = None

    def __call__(self, truth: Array, predictions: Array, mask: Array | None = None) -> float:
        """Score the cells that `mask` marks as known. `truth` is false in the others."""
        cells = truth & predictions, predictions if mask is None else predictions & mask, truth
        known = truth.size if mask is None else _count(mask, self.axis)
        return self.of_counts([_count(each, self.axis) for each in cells], np.asarray(known))

    def of_counts(self, counts: Sequence[Array], known: Array) -> float:
        """Take the hits, the predicted and the true cells, and the number that are `known`."""
        values = np.asarray(self.formula(*counts))[known > 0]
        if not values.size:
            return float("nan")
        return float(values.mean() / (known if self.per_cell else 1))


def _count(cells: Array, axis: int | None) -> Array:
    if axis is None:
        return np.asarray(np.count_nonzero(cells))
    return cells.view(np.uint8).sum(axis=axis, dtype=np.int32)
