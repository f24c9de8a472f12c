"""The array types that the packages exchange, and the checks on them."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mlbench._utils.errors import InputError
from mlbench._utils.memory import require_room

Array: TypeAlias = NDArray[Any]
# An Array or a SciPy sparse matrix; SciPy ships no types to say so.
Matrix: TypeAlias = Any


def require_dense_room(matrix: Matrix, what: str, copies: int = 1) -> None:
    """Refuse a matrix unless this many dense copies fit in memory. `what` precedes its shape."""
    sides = " × ".join(f"{side:,}" for side in matrix.shape)
    require_room(f"{what} {sides}", copies * math.prod(matrix.shape) * matrix.dtype.itemsize)


def to_dense(matrix: Matrix) -> Array:
    """Return an array, or refuse a sparse matrix whose dense form would not fit in memory."""
    if not sparse.issparse(matrix):
        return np.asarray(matrix)
    require_dense_room(matrix, "A dense matrix of")
    return matrix.toarray()


def stack_rows(blocks: Sequence[Matrix]) -> Matrix:
    """Put each block below the last. The result is CSR if any block is sparse."""
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack([sparse.csr_matrix(block) for block in blocks], "csr")
    return np.vstack(blocks)


def sparse_labels(
    rows: Sequence[Collection[Any]], n_labels: int, position: Mapping[str, int] | None = None
) -> Matrix:
    """Make a CSR matrix of booleans from each row's labels: positions, or keys of `position`."""
    ends = np.cumsum([0, *map(len, rows)])
    labels = chain.from_iterable(rows)
    positions = labels if position is None else map(position.__getitem__, labels)
    columns = np.fromiter(positions, int, ends[-1])
    return sparse.csr_matrix((np.ones(len(columns), bool), columns, ends), (len(rows), n_labels))


def varied_labels(Y: Array, mask: Array | None = None) -> Array:
    """Mark the columns of a label matrix that hold both classes, where `mask` is true."""
    known = True if mask is None else mask
    return np.asarray(Y.any(axis=0, where=known) & ~Y.all(axis=0, where=known))


def known_shares(Y: Array, mask: Array | None) -> Array:
    """Return each label's share of positives among its known cells, or 0 if it has none."""
    if mask is None:
        return Y.sum(axis=0) / len(Y)
    return (Y & mask).sum(axis=0) / np.maximum(mask.sum(axis=0), 1)


def sample_rows(n: int, count: int, seed: int) -> Array:
    """Pick `count` of n positions at random, or all if there are no more, in rising order."""
    return np.sort(np.random.RandomState(seed).permutation(n)[:count])


def dense_scores(matrix: Matrix, absent_are_zero: bool = True) -> Array:
    """Fill a sparse matrix so that its absent entries rank below all those that it stores.

    They are minus infinity, unless they may be taken for zeros and those rank last already.
    """
    if not sparse.issparse(matrix):
        return np.asarray(matrix)
    require_dense_room(matrix, "Ranking scores of", copies=2)
    stored = matrix.tocoo(copy=True)
    stored.sum_duplicates()
    if (absent_are_zero and (stored.data > 0).all()) or stored.dtype.kind not in "if":
        return to_dense(stored)  # zeros already rank last
    dense = np.full(stored.shape, -np.inf)
    dense[stored.row, stored.col] = stored.data
    return dense


def mostly_nonzero(matrix: Matrix) -> bool:
    nonzero = matrix.count_nonzero() if sparse.issparse(matrix) else np.count_nonzero(matrix)
    return bool(2 * nonzero > matrix.shape[0] * matrix.shape[1])


def count_missing(matrix: Matrix) -> int:
    return int(np.count_nonzero(np.isnan(matrix.data if sparse.issparse(matrix) else matrix)))


def has_infinite(matrix: Matrix) -> bool:
    return bool(np.isinf(matrix.data if sparse.issparse(matrix) else matrix).any())


def missing_cells(matrix: Matrix) -> Matrix:
    """Mark the cells that are NaN. A sparse matrix gives a sparse one."""
    return matrix != matrix


def split_unknown(labels: Matrix) -> tuple[Matrix, Matrix | None]:
    """Return labels with a no in place of each NaN, and the marks of those cells, if any."""
    if not count_missing(labels):
        return labels, None
    if not sparse.issparse(labels):
        unknown = np.isnan(labels)
        no = -1 if (labels == -1).any() else 0
        return np.where(unknown, no, labels), unknown
    filled = sparse.csr_matrix(labels, copy=True)
    filled.data[np.isnan(filled.data)] = 0
    return filled, missing_cells(labels)


def with_unknown(labels: Matrix, unknown: Matrix | None) -> Matrix:
    """Return boolean labels as a reader hands them on: as CSR with NaN, if some are unknown."""
    if unknown is None:
        return labels
    return sparse.csr_matrix(labels, dtype=float) + sparse.csr_matrix(unknown) * np.nan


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
    return to_dense(checked_labels(values, name))


def with_unknown_as_zero(values: Matrix, mask: Matrix, name: str) -> tuple[Matrix, Array]:
    """Check a mask of the known labels, and put 0 wherever it is false. A DataFrame stays one."""
    known, cells = as_labels(mask, "mask"), to_dense(values)
    if known.shape != cells.shape:
        raise InputError(f"mask must have {name}'s shape, {cells.shape}, but it has {known.shape}.")
    filled = np.where(known, cells, 0)
    if (filled == -1).any():  # among labels of -1 and 1, a 0 would be a third value
        filled = np.where(known, cells, -1)
    if hasattr(values, "columns"):
        filled = type(values)(filled, values.index, values.columns).infer_objects()
    return filled, known


def checked_labels(values: Matrix, name: str) -> Matrix:
    """Do as `as_labels` does, but leave a sparse matrix sparse."""
    matrix = values if sparse.issparse(values) else np.asarray(values)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(
            f"{name} must be a matrix with a row for each example and a column for each label; "
            f"its shape is {matrix.shape}."
        )
    if matrix.dtype == bool:
        return matrix
    wrong_cell = first_other(matrix, 0, 1)
    if wrong_cell:
        row, column, value = wrong_cell
        raise InputError(
            f"{name} must hold only 0 and 1, but {name}[{row}, {column}] is {value!r}."
        )
    return matrix == 1


def first_other(matrix: Matrix, no: int, yes: int) -> tuple[int, int, Any] | None:
    """Return the row, column and value of the first cell that is neither `no` nor `yes`."""
    if sparse.issparse(matrix) and no == 0:
        stored = sparse.coo_matrix(matrix).tocsr().tocoo()  # in order, with repeats summed
        wrong = np.flatnonzero((stored.data != no) & (stored.data != yes))
        if not wrong.size:
            return None
        return stored.row[wrong[0]], stored.col[wrong[0]], stored.data.item(wrong[0])
    matrix = to_dense(matrix)
    if np.count_nonzero(matrix == no) + np.count_nonzero(matrix == yes) == matrix.size:
        return None
    valid = (matrix == no) | (matrix == yes)
    row, column = divmod(int(valid.argmin()), valid.shape[1])
    return row, column, matrix.item(row, column)
