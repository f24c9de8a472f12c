"""The array types that the packages exchange, and the checks on them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mlbench.errors import InputError

Array: TypeAlias = NDArray[Any]
# An Array or a SciPy sparse matrix; SciPy ships no types to say so.
Matrix: TypeAlias = Any


def to_dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def dense_scores(matrix: Matrix) -> Array:
    """Fill a sparse matrix so that its absent entries rank below all those that it stores."""
    if not sparse.issparse(matrix):
        return np.asarray(matrix)
    stored = matrix.tocoo(copy=True)
    stored.sum_duplicates()
    if (stored.data > 0).all() or stored.dtype.kind not in "if":
        return to_dense(stored)
    dense = np.full(stored.shape, -np.inf)
    dense[stored.row, stored.col] = stored.data
    return dense


def mostly_nonzero(matrix: Matrix) -> bool:
    nonzero = matrix.count_nonzero() if sparse.issparse(matrix) else np.count_nonzero(matrix)
    return bool(2 * nonzero > matrix.shape[0] * matrix.shape[1])


def count_missing(matrix: Matrix) -> int:
    return int(np.count_nonzero(np.isnan(matrix.data if sparse.issparse(matrix) else matrix)))


def canonical(matrix: Matrix) -> Matrix:
    """Store a matrix as its values suggest, dense or CSR, however it was stored before."""
    if mostly_nonzero(matrix):
        return np.require(to_dense(matrix), np.float64, ["C", "W"])
    if not sparse.issparse(matrix):
        # SciPy takes neither half precision nor another machine's byte order.
        matrix = matrix.astype(np.promote_types(matrix.dtype, np.float32), copy=False)
    stored = sparse.csr_matrix(matrix, dtype=np.float64, copy=True)
    stored.sum_duplicates()
    stored.eliminate_zeros()
    return stored


def as_labels(values: Matrix, name: str) -> Array:
    """Check a rows × labels matrix of 0 and 1, and return it as booleans."""
    matrix = to_dense(values)
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(
            f"{name} must be a matrix with a row for each example and a column for each label; "
            f"its shape is {matrix.shape}."
        )
    if matrix.dtype == bool:
        return matrix
    labels = matrix == 1
    valid = labels | (matrix == 0)
    if not valid.all():
        row, column = np.argwhere(~valid)[0]
        raise InputError(
            f"{name} must hold only 0 and 1, but {name}[{row}, {column}] is "
            f"{matrix.item(row, column)!r}."
        )
    return labels
