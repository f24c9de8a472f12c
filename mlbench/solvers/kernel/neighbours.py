"""Exact nearest neighbours, by blocks of a matrix product."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench._utils.errors import InputError
from mlbench.solvers.products import inner_products
from mlbench.solvers.threads import blocks, for_each

# Squared distances that agree to this share of a row's squared length may count as tied.
_TIE_BREAK = 1e-8
_BLOCK_ROWS = 96


def nearest(known: Matrix, X: Matrix, k: int) -> Array:
    """Return the positions (m × k) of the rows of `known` (n × d) nearest to those of X (m × d).

    The nearest comes first. Of equally distant rows the earlier is nearer, whatever BLAS rounds.
    """
    from mlbench.solvers.compiled.selection import select_nearest

    X = sparse.csr_matrix(X) if sparse.issparse(known) else X
    lengths, near = row_norms(known, squared=True), np.zeros((X.shape[0], k), np.int32)
    if not np.isfinite(lengths.sum()):
        raise InputError("The features are too large to be squared. Scale them.")
    lengths += _TIE_BREAK * (lengths.mean() or 1) * np.arange(len(lengths)) / len(lengths)

    def search(rows: slice) -> None:
        block = X[rows] if sparse.issparse(known) else to_dense(X[rows])
        select_nearest(inner_products(block, known), lengths, near[rows])

    for_each(search, blocks(X.shape[0] if k else 0, _BLOCK_ROWS))
    return near
