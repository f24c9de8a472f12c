"""Metrics of predicted label sets. Each is a formula in three counts of cells.

`predicted` counts the cells that were predicted, `actual` those that are true, and `hits` those
that are both. A ratio of 0/0 counts as 0.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.data.labels import Labels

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
    """

    formula: Formula
    axis: int | None
    higher_is_better: bool = True
    is_fraction: bool = True
    per_cell: bool = False
    label_gain: Formula | None = None
    rule: str | None = None

    def gain_of_label(self, hits: Array, predicted: Array, actual: Array) -> Array | None:
        """Return what one label's threshold maximises, or None if labels cannot be tuned apart."""
        if self.label_gain is not None:
            return self.label_gain(hits, predicted, actual)
        if self.axis == 0:
            values = self.formula(hits, predicted, actual)
            return values if self.higher_is_better else -values
        return None

    def __call__(self, labels: Labels, predictions: Array) -> float:
        """Score boolean predictions, rows × labels, on the cells that are known."""
        truth, mask = labels.dense, labels.mask
        if mask is None:
            known = np.asarray(truth.size)
        else:
            known = _count(mask, self.axis)
            predictions = predictions & mask
        hits = _count(truth & predictions, self.axis)
        return self.of_counts(hits, _count(predictions, self.axis), _count(truth, self.axis), known)

    def of_counts(self, hits: Array, predicted: Array, actual: Array, known: Array) -> float:
        """Compute it from the counts. A row or a label with no `known` cell is left out."""
        values = np.asarray(self.formula(hits, predicted, actual))[known > 0]
        if not values.size:
            return float("nan")
        return float(values.mean() / (known if self.per_cell else 1))


def _count(cells: Array, axis: int | None) -> Array:
    if axis is None:
        return np.asarray(np.count_nonzero(cells))
    # Summing bytes into 32 bits is quicker than NumPy's default for booleans.
    return cells.view(np.uint8).sum(axis=axis, dtype=np.int32)
