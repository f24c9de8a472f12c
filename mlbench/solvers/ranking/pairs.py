"""Arithmetic on pairs of a row and a label, which are the stored entries of a CSR matrix."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.top_scores import only_entries, rows_of_entries, with_values

CSR: TypeAlias = sparse.csr_matrix


def single_precision(matrix: Matrix) -> CSR:
    """Return a matrix as CSR in single precision. It may share its arrays with the original."""
    matrix = sparse.csr_matrix(matrix)
    return with_values(matrix, matrix.data.astype(np.float32, copy=False))


def unit_length(matrix: Matrix) -> CSR:
    """Return a CSR copy in single precision, whose rows have unit length or are zero."""
    matrix = sparse.csr_matrix(matrix, dtype=np.float32, copy=True)
    return normalize(matrix, copy=False) if matrix.nnz else matrix


def by_field(X: CSR, field_starts: Array) -> list[CSR]:
    """Part the entries by the ranges of columns that start here. Each part is as wide as X."""
    return [
        only_entries(X, (start <= X.indices) & (X.indices < end))
        for start, end in pairwise(field_starts)
    ]


def ones_at(matrix: CSR) -> CSR:
    """Put 1 in each stored entry."""
    return with_values(matrix, np.ones(matrix.nnz, np.float32))


def union(matrices: Sequence[CSR]) -> CSR:
    """Count, for each pair, the matrices that store it."""
    counts = sum(map(ones_at, matrices[1:]), ones_at(matrices[0]).copy())
    counts.sort_indices()
    return counts


def values_at(matrix: CSR, pairs: CSR) -> Array:
    """Return the matrix's value at each pair, or 0 if it stores none."""
    if not pairs.nnz:
        return np.zeros(0, np.float32)
    return np.asarray(matrix[rows_of_entries(pairs), pairs.indices], np.float32).ravel()


def products_at(queries: CSR, known: CSR, pairs: CSR, owned: CSR | None = None) -> Array:
    """Return the entries of `queries @ known.T` (m × d, n × d) at the pairs (m × n).

    With `owned` (L × n), the pairs are m × L. Each gets the largest product with a row that its
    label owns, or 0 if it owns none.
    """
    from mlbench.solvers.compiled.pairs import best_products

    if owned is None:
        owned = sparse.identity(known.shape[0], np.float32, "csr")
    (m, d), (L, n) = queries.shape, owned.shape
    if known.shape != (n, d) or pairs.shape != (m, L):  # the kernel checks nothing
        raise ValueError("the shapes of the matrices do not match")
    products = np.zeros(pairs.nnz, np.float32)
    factors = (arrays_of(single_precision(matrix)) for matrix in (queries, known))
    best_products(*factors, arrays_of(owned)[:2], arrays_of(pairs)[:2], d, products)
    return products


def power_sums(marks: CSR, values: CSR, power: int) -> CSR:
    """Return (marks @ values^p)^(1/p), entry by entry. As p grows, it nears the largest value."""
    marks, used = without_empty_columns(marks)
    sums = marks @ values[used].power(power)
    return with_values(sums, sums.data ** (1 / power))


def without_empty_columns(matrix: CSR) -> tuple[CSR, Array]:
    """Return the columns that store something, and their positions."""
    used, places = np.unique(matrix.indices, return_inverse=True)
    shape = matrix.shape[0], len(used)
    return sparse.csr_matrix((matrix.data, places, matrix.indptr), shape), used


def arrays_of(matrix: CSR) -> tuple[Array, Array, Array]:
    """Return a matrix as the kernels take it."""
    return matrix.indptr, matrix.indices, matrix.data


def over_row(reduction: np.ufunc, values: Array, pairs: CSR) -> Array:
    """Give each pair the maximum, the sum or the like of its row's values."""
    sizes = np.diff(pairs.indptr)
    reduced = reduction.reduceat(values, pairs.indptr[:-1][sizes > 0])
    return np.repeat(reduced, sizes[sizes > 0])


def ranks_in_row(values: Array, pairs: CSR) -> Array:
    """Give each pair its place in its row, from 0 for the highest value."""
    rows = rows_of_entries(pairs)
    ranks = np.empty(pairs.nnz, np.float32)
    ranks[np.lexsort((-values, rows))] = np.arange(pairs.nnz) - pairs.indptr[rows]
    return ranks


def most_frequent_labels(counts: Array, most: int) -> Array:
    """Return the rising positions of the `most` labels with the most rows, if they have any."""
    leading = np.argsort(-counts, kind="stable")[:most]
    return np.sort(leading[counts[leading] > 0])
