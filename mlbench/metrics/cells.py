"""Counting marked cells, in a boolean array or in a CSR matrix that stores only its true cells."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.top_scores import marks_at, only_entries
from mlbench.data.labels import Labels, nonzero_cells


class JudgedCells(NamedTuple):
    """The known cells that are rightly predicted, predicted, and true. Each is rows × labels."""

    hits: Matrix
    predicted: Matrix
    actual: Matrix

    @classmethod
    def of(cls, labels: Labels, predictions: Matrix, closed: bool = False) -> "JudgedCells":
        """Mark them in the form that the predictions have, dense or CSR.

        With `closed`, a label that is predicted or true brings its ancestors with it.
        """
        is_sparse = sparse.issparse(predictions)
        actual: Matrix = labels.present if is_sparse else labels.dense
        if is_sparse and not predictions.data.all():
            predictions = nonzero_cells(predictions)
        if closed and labels.hierarchy is not None:
            predictions = labels.hierarchy.closed(predictions)
            actual = only_known(labels, labels.hierarchy.closed(actual))
        predicted = only_known(labels, predictions)
        hits = actual.multiply(predicted) if is_sparse else actual & predicted
        return cls(hits, predicted, actual)


def only_known(labels: Labels, matrix: Matrix) -> Matrix:
    """Drop a CSR matrix's entries in the unknown cells, or clear a boolean array's marks there."""
    if labels.unknown is None:
        return matrix
    if sparse.issparse(matrix):
        return only_entries(matrix, ~marks_at(labels.unknown, matrix))
    return matrix & labels.mask


def count_cells(marks: Matrix, axis: int | None) -> Array:
    """Count the marks of each label (axis 0), of each row (axis 1), or of the whole (None)."""
    if sparse.issparse(marks):
        if axis == 0:
            return np.bincount(marks.indices, minlength=marks.shape[1])
        return np.diff(marks.indptr) if axis == 1 else np.asarray(marks.nnz)
    if axis is None:
        return np.asarray(np.count_nonzero(marks))
    # Summing bytes into 32 bits is quicker than NumPy's default for booleans.
    return marks.view(np.uint8).sum(axis=axis, dtype=np.int32)


def count_known(labels: Labels, axis: int | None) -> Array:
    """Count the known cells, along an axis as `count_cells` does."""
    if axis is None:
        return np.asarray(labels.n_cells - labels.n_unknown)
    cells = np.full(labels.shape[1 - axis], labels.shape[axis])
    return cells if labels.unknown is None else cells - count_cells(labels.unknown, axis)
