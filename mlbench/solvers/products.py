"""Products with sparse matrices, compiled where they are large enough to pay for loading Numba."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.threads import blocks, for_each

# From so many multiplications, a compiled product pays.
_COMPILED_WORK = 2e6
_COMPILED_SCORING_WORK = 5e7
# With so many entries for each row and column, a product pays for copying its dense matrices.
_COPIED_ENTRIES = 40
_STRIP_WIDTH = 32
_CACHE_LINE = 64

# BLAS does about this many dense multiplications in the time that SciPy takes for a sparse one.
_DENSE_SPEEDUP = 200
# From so many dense multiplications, or their time in sparse ones, a Gram product is compiled.
_COMPILED_GRAM_WORK = 2e10
_GRAM_BLOCK_ROWS = 2048

# For the inner products of sparse rows.
_FEW_ROWS = 96
_BLOCK_ROWS = 256
# A column that more than this share of the rows have is quicker to multiply as a dense one.
_FREQUENT_SHARE = 0.15


def times(X: Matrix, M: Array) -> Array:
    """Return XM, for X n × d, dense or CSR, and M d × m. It is SciPy's sum, in the same order."""
    if not sparse.issparse(X) or X.nnz * M.shape[1] < _COMPILED_WORK or X.dtype != M.dtype:
        return X @ M
    from mlbench.solvers.compiled.products import sparse_times_dense

    X = X.tocsr()
    entries = [np.ascontiguousarray(array) for array in (X.indptr, X.indices, X.data)]
    n, d = X.shape
    m = M.shape[1]
    # A row that straddles cache lines takes more loads, and a product is often the next one's M.
    product = _aligned(np.empty, n, m, M.dtype)
    if m == 1 or X.nnz < _COPIED_ENTRIES * (n + d):
        if M.ctypes.data % _CACHE_LINE and X.nnz > _COPIED_ENTRIES * d:
            unaligned, M = M, _aligned(np.empty, d, m, M.dtype)
            M[:] = unaligned
        sparse_times_dense(*entries, np.ascontiguousarray(M), product)
        return product

    # A strip of columns stays in the cache, and its padding lets one pass over a row sum them all.
    for first in range(0, m, _STRIP_WIDTH):
        count = min(m - first, _STRIP_WIDTH)
        padded = min(width for width in (8, 16, _STRIP_WIDTH) if width >= count)
        strip = aligned_zeros(d, padded, M.dtype)
        strip[:, :count] = M[:, first : first + count]
        sums = np.empty((n, padded), M.dtype)
        sparse_times_dense(*entries, strip, sums)
        product[:, first : first + count] = sums[:, :count]
    return product


def linear_scores(X: Matrix, coef: Array) -> Array:
    """Return X·coefᵀ. A model that only scores loads Numba for none but the largest batches."""
    if sparse.issparse(X) and X.nnz < X.shape[1] // 8:
        # SciPy would copy all the weights for a few rows, to give them its own type and order.
        X = X.tocsr()
        entries = sparse.csr_matrix((X.data, np.arange(X.nnz), X.indptr), (X.shape[0], X.nnz))
        return entries @ coef.T[X.indices]
    return times(X, coef.T) if X.size * len(coef) > _COMPILED_SCORING_WORK else X @ coef.T


def with_type(X: Matrix, dtype: type) -> Matrix:
    """Return X in another precision. A CSR matrix shares its positions with the result."""
    if not sparse.issparse(X):
        return X.astype(dtype, copy=False)
    return sparse.csr_matrix((X.data.astype(dtype, copy=False), X.indices, X.indptr), X.shape)


def aligned_zeros(rows: int, width: int, dtype: np.dtype) -> Array:
    """Return a matrix of zeros that starts at the start of a cache line."""
    return _aligned(np.zeros, rows, width, dtype)


def _aligned(allocate: Callable[..., Array], rows: int, width: int, dtype: np.dtype) -> Array:
    memory = allocate(rows * width + _CACHE_LINE, dtype)
    first = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[first : first + rows * width].reshape(rows, width)


def times_transposed(A: Array, X: Matrix) -> Array:
    """Return AXᵀ in row order, for a few rows A (m × d) and X (n × d) of the same type."""
    if not sparse.issparse(X):
        return np.ascontiguousarray((X @ A.T).T)
    from mlbench.solvers.compiled.products import dense_times_transposed

    product = np.empty((len(A), X.shape[0]), A.dtype)
    dense_times_transposed(np.ascontiguousarray(A), X.indptr, X.indices, X.data, product)
    return product


def inner_products(A: Matrix, B: Matrix) -> Array:
    """Return ABᵀ, dense, for A m × d and B n × d of one type: both dense, or both CSR."""
    return RowProducts(B).with_rows(A)


class RowProducts:
    """The inner products of any rows with those of B (n × d, dense or CSR), which is prepared once.

    In text, a few hundred frequent terms cause most of the multiplications. Those columns go to
    BLAS as a dense matrix, and each of the others adds to only the pairs of rows that have it.
    """

    def __init__(self, B: Matrix) -> None:
        self._B = B

    def with_rows(self, A: Matrix) -> Array:
        """Return ABᵀ (m × n), for an A (m × d) of B's type and storage."""
        B = self._B
        if not sparse.issparse(B):
            return A @ B.T
        if B.nnz * A.shape[0] < _COMPILED_WORK:
            return (A @ B.T).toarray()
        product = np.empty((A.shape[0], B.shape[0]), B.dtype)
        if A.shape[0] <= _FEW_ROWS:
            _multiply_few_rows(A, B, product)
            return product

        columns = self._columns
        is_own = A is B

        def fill(rows: slice) -> None:
            # BBᵀ is symmetric, so the part above its diagonal is copied from below.
            width = rows.stop if is_own else B.shape[0]
            columns.multiply(A[rows], product[rows], width)
            if is_own:
                for earlier in blocks(rows.start, _BLOCK_ROWS):
                    product[earlier, rows] = product[rows, earlier].T

        for_each(fill, blocks(A.shape[0], _BLOCK_ROWS))
        return product

    @cached_property
    def _columns(self) -> "_SplitColumns":
        return _SplitColumns(self._B)


class _SplitColumns:
    """A sparse B (n × d), as a dense copy of its frequent columns and lists of the other ones."""

    def __init__(self, B: Matrix) -> None:
        by_column = B.tocsc()
        starts = by_column.indptr.astype(np.uint64)
        counts = np.diff(by_column.indptr)
        is_frequent = counts > _FREQUENT_SHARE * B.shape[0]
        self._frequent = np.flatnonzero(is_frequent)
        self._dense = by_column[:, self._frequent].toarray(order="F")
        # Numba tests a signed index for being negative at every use.
        ends = np.where(is_frequent, starts[:-1], starts[1:])
        self._lists = starts, ends, by_column.indices.astype(np.uint32), by_column.data

    def multiply(self, A: Matrix, out: Array, width: int) -> None:
        """Set the first `width` columns of `out` (m × n) to those of ABᵀ."""
        from mlbench.solvers.compiled.products import add_listed_products

        np.matmul(A[:, self._frequent].toarray(), self._dense[:width].T, out=out[:, :width])
        add_listed_products(A.indptr, A.indices, A.data, *self._lists, width, out)


def _multiply_few_rows(A: Matrix, B: Matrix, out: Array) -> None:
    """Set `out` to ABᵀ in one pass over B, which is quicker than sorting B by columns."""
    from mlbench.solvers.compiled.products import rows_times_block

    # A few rows use few of the columns, so a dense copy of only those is small.
    used = np.unique(A.indices)
    slots = np.full(A.shape[1], -1, np.int32)
    slots[used] = np.arange(len(used))
    block = A[:, used].T.toarray(order="C")
    rows_times_block(B.indptr, B.indices, B.data, slots, block, out)


def gram(X: Matrix) -> Array:
    """Return XᵀX, dense, by whichever is quickest: a sparse product, a compiled one or BLAS."""
    if not sparse.issparse(X):
        return X.T @ X
    n, d = X.shape
    dense_work = n * d * d
    sparse_work = _DENSE_SPEEDUP * np.square(X.getnnz(axis=1), dtype=float).sum()
    if min(dense_work, sparse_work) > _COMPILED_GRAM_WORK:
        columns = X.T.tocsr()
        return inner_products(columns, columns)
    X = X.tocsr()
    if sparse_work < dense_work:
        return (X.T @ X).toarray()
    product = np.zeros((d, d), X.dtype)
    for start in range(0, n, _GRAM_BLOCK_ROWS):
        block = X[start : start + _GRAM_BLOCK_ROWS].toarray()
        product += block.T @ block
    return product
