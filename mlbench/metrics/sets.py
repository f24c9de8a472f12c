"""Metrics of predicted label sets, each a formula in counts of right and wrong cells."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlbench.arrays import Array

# Its decision rule is the one by which a run's model tags rows.
PRIMARY_METRIC = "micro-f1"


def f1(hits: Array, predicted: Array, actual: Array) -> Array:
    """2·hits/(predicted + actual), where 0/0 counts as 0."""
    return 2 * hits / np.maximum(predicted + actual, 1)


def mistakes(hits: Array, predicted: Array, actual: Array) -> Array:
    return predicted + actual - 2 * hits


@dataclass(frozen=True)
class SetMetric:
    """The mean of `formula` over the rows, or the labels, or of the whole matrix at once.

    `axis` is what the counts are summed over: 1 for a count a row, 0 for one a label.
    """

    formula: Callable[[Array, Array, Array], Array]
    axis: int | None
    per_cell: bool = False

    def __call__(self, truth: Array, predictions: Array) -> float:
        cells = (truth & predictions, predictions, truth)
        value = float(np.mean(self.formula(*(_count(each, self.axis) for each in cells))))
        return value / truth.size if self.per_cell else value


def _count(cells: Array, axis: int | None) -> Array:
    if axis is None:
        return np.asarray(np.count_nonzero(cells))
    return cells.view(np.uint8).sum(axis=axis, dtype=np.int32)


SET_METRICS = {
    "micro-f1": SetMetric(f1, axis=None),
    "macro-f1": SetMetric(f1, axis=0),
    "example-f1": SetMetric(f1, axis=1),
    "hamming-loss": SetMetric(mistakes, axis=None, per_cell=True),
    "subset-accuracy": SetMetric(lambda *counts: mistakes(*counts) == 0, axis=1),
}
