"""Metrics of predicted label sets. Each is a formula in three counts of cells.

`predicted` counts the cells that were predicted, `actual` those that are true, and `hits` those
that are both. A ratio of 0/0 counts as 0.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlbench._utils.arrays import Array, Matrix
from mlbench.data.labels import Labels
from mlbench.metrics.cells import JudgedCells, count_cells, count_known

# A function of `hits`, `predicted` and `actual`, which are arrays that broadcast.
Formula = Callable[[Array, Array, Array], Array]


def f1(hits: Array, predicted: Array, actual: Array) -> Array:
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
    """A metric of predicted label sets: the mean of a formula over the rows or the labels.

    Parameters
    ----------
    formula : Formula
        The value for one row, one label or the whole matrix, from its counts.
    axis : {0, 1} or None
        What the cells are counted along: 1 gives a mean over rows, 0 a mean over labels, and
        None one value for the whole matrix.
    higher_is_better : bool, default=True
        The metric's direction.
    is_fraction : bool, default=True
        Whether it lies between 0 and 1.
    per_cell : bool, default=False
        Whether the value is then divided by the number of known cells.
    label_gain : Formula or None, default=None
        What a threshold for one label maximises, from that label's counts. A mean over labels
        needs none, since its own formula serves. For any other metric without one, such
        thresholds maximise micro-F1.
    rule : str or None, default=None
        The decision rule whose predictions it judges. With None, a rule is tuned for it.
    needs_hierarchy : bool, default=False
        Whether the ancestors of the predicted and the true labels count as predicted and true.
    """

    formula: Formula
    axis: int | None
    higher_is_better: bool = True
    is_fraction: bool = True
    per_cell: bool = False
    label_gain: Formula | None = None
    rule: str | None = None
    needs_hierarchy: bool = False

    def gain_of_label(self, hits: Array, predicted: Array, actual: Array) -> Array | None:
        """Return what one label's threshold maximises, or None if labels cannot be tuned apart."""
        if self.label_gain is not None:
            return self.label_gain(hits, predicted, actual)
        if self.axis == 0:
            values = self.formula(hits, predicted, actual)
            return values if self.higher_is_better else -values
        return None

    def __call__(self, labels: Labels, predictions: Matrix) -> float:
        """Score boolean predictions, rows × labels and dense or CSR, on the known cells."""
        cells = JudgedCells.of(labels, predictions, closed=self.needs_hierarchy)
        hits, predicted, actual = (count_cells(marks, self.axis) for marks in cells)
        return self.of_counts(hits, predicted, actual, count_known(labels, self.axis))

    def of_counts(self, hits: Array, predicted: Array, actual: Array, known: Array) -> float:
        """Compute it from the counts. A row or a label with no `known` cell is left out."""
        values = np.asarray(self.formula(hits, predicted, actual))[known > 0]
        if not values.size:
            return float("nan")
        return float(values.mean() / (known if self.per_cell else 1))
