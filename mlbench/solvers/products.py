"""Products with sparse matrices, compiled where they are large enough to pay for loading Numba."""

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.threads import blocks, for_each

_COMPILED_WORK = 2e6
_BLOCK_ROWS = 96
# With so many entries for each row and column, a product pays for copying its dense matrices.
_COPIED_ENTRIES = 40
_STRIP = 32
_CACHE_LINE = 64


def times(X: Matrix, M: Array) -> Array:
    """Return XM, for X n × d, dense or CSR, and M d × m. It is SciPy's sum, in the same order."""
    if not sparse.issparse(X) or X.nnz * M.shape[1] < _COMPILED_WORK or X.dtype != M.dtype:
        return X @ M
    from mlbench.solvers.compiled.products import sparse_times_dense

    X, (n, d) = X.tocsr(), X.shape
    out = np.empty((n, M.shape[1]), M.dtype)
    if M.shape[1] == 1 or X.nnz < _COPIED_ENTRIES * (n + d):
        sparse_times_dense(X.indptr, X.indices, X.data, np.ascontiguousarray(M), out)
        return out
    # A strip of columns stays in the cache, and its padding lets one pass over a row sum them all.
    for first in range(0, M.shape[1], _STRIP):
        count = min(M.shape[1] - first, _STRIP)
        width = 8 if count <= 8 else 16 if count <= 16 else _STRIP
        strip, sums = _aligned_zeros(d, width, M.dtype), np.empty((n, width), M.dtype)
        strip[:, :count] = M[:, first : first + count]
        sparse_times_dense(X.indptr, X.indices, X.data, strip, sums)
        out[:, first : first + count] = sums[:, :count]
    return out


def _aligned_zeros(rows: int, width: int, dtype: np.dtype) -> Array:
    memory = np.zeros(rows * width + _CACHE_LINE, dtype)
    first = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[first : first + rows * width].reshape(rows, width)


def times_transposed(A: Array, X: Matrix) -> Array:
    """Return AXᵀ in row order, for a few rows A (m × d) and X (n × d) of the same type."""
    if not sparse.issparse(X):
        return np.ascontiguousarray((X @ A.T).T)
    from mlbench.solvers.compiled.products import dense_times_transposed

    out = np.empty((len(A), X.shape[0]), A.dtype)
    dense_times_transposed(np.ascontiguousarray(A), X.indptr, X.indices, X.data, out)
    return out


def picked_times(X: Matrix, picked: Array, M: Array) -> Array:
    """Return X[picked[j]]·M[j] for each j, given `picked` (k × p) and M (k × d × m) of X's type."""
    if not sparse.issparse(X):
        return np.stack([X[rows] @ own for rows, own in zip(picked, M, strict=True)])
    from mlbench.solvers.compiled.products import picked_times_dense

    out, picked, M = np.empty((*picked.shape, M.shape[2]), M.dtype), picked.copy(), M.copy()
    picked_times_dense(X.indptr, X.indices, X.data, picked, M, out)
    return out


def inner_products(A: Matrix, B: Matrix) -> Array:
    """Return ABᵀ, dense, for A m × d and B n × d of one type: both dense, or both CSR."""
    if not sparse.issparse(B):
        return A @ B.T
    if B.nnz * A.shape[0] < _COMPILED_WORK:
        return (A @ B.T).toarray()
    from mlbench.solvers.compiled.products import rows_times_block

    out = np.empty((A.shape[0], B.shape[0]), B.dtype)

    def fill(rows: slice) -> None:
        part = A[rows]
        used, slots = np.unique(part.indices), np.full(A.shape[1], -1, np.int32)
        slots[used] = np.arange(len(used))
        block = part[:, used].T.toarray(order="C")
        rows_times_block(B.indptr, B.indices, B.data, slots, block, out[rows])

    for_each(fill, blocks(A.shape[0], _BLOCK_ROWS))
    return out
