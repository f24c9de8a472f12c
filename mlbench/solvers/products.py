"""Products with sparse matrices, compiled where they are large enough to pay for loading Numba."""

import numpy as np
from scipy import sparse

from mlbench.arrays import Array, Matrix
from mlbench.solvers.threads import blocks, for_each

_COMPILED_WORK = 2e6
_BLOCK_ROWS = 96


def times(X: Matrix, M: Array) -> Array:
    """Return XM, for X n × d, dense or CSR, and M d × m. It is SciPy's sum, in the same order."""
    if not sparse.issparse(X) or X.nnz * M.shape[1] < _COMPILED_WORK or X.dtype != M.dtype:
        return X @ M
    from mlbench.solvers.compiled.products import sparse_times_dense

    X, out = X.tocsr(), np.empty((X.shape[0], M.shape[1]), M.dtype)
    sparse_times_dense(X.indptr, X.indices, X.data, np.ascontiguousarray(M), out)
    return out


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
