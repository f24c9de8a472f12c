"""Grouping rows by distance: exact nearest neighbours, and k-means.

scikit-learn's `KMeans` sums in an order that depends on its threads, so its fits do not repeat.
"""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench._utils.errors import InputError
from mlbench.solvers.products import RowProducts, times
from mlbench.solvers.threads import blocks, for_each

# Squared distances that agree to this share of a row's squared length may count as tied.
_TIE_BREAK = 1e-8
_BLOCK_ROWS = 128
_LLOYD_ITERATIONS = 15
# More rows than this for each centre hardly move the centres.
_ROWS_PER_CENTRE = 256


def nearest_rows(known: Matrix, X: Matrix, k: int) -> Array:
    """Return the positions (m × k) of the rows of `known` (n × d) nearest to those of X (m × d).

    The nearest comes first. Of equally distant rows the earlier is nearer, whatever BLAS rounds.
    """
    from mlbench.solvers.compiled.selection import select_nearest

    is_sparse = sparse.issparse(known)
    if is_sparse:
        X = sparse.csr_matrix(X)
    squared_lengths = row_norms(known, squared=True)
    if not np.isfinite(squared_lengths.sum()):
        raise InputError("The features are too large to be squared. Scale them.")
    # Each later row is moved a little further away, which breaks the ties.
    n = len(squared_lengths)
    squared_lengths += _TIE_BREAK * (squared_lengths.mean() or 1) * np.arange(n) / n
    neighbours = np.zeros((X.shape[0], k), np.int32)
    products = RowProducts(known)

    def search(rows: slice) -> None:
        block = X[rows] if is_sparse else to_dense(X[rows])
        select_nearest(products.with_rows(block), squared_lengths, neighbours[rows])

    if k:
        for_each(search, blocks(X.shape[0], _BLOCK_ROWS))
    return neighbours


def k_means(X: Matrix, positions: Array, k: int, random: np.random.RandomState) -> Array:
    """Lower Σᵢ minⱼ ‖xᵢ − cⱼ‖² over the rows of X at `positions`, and return the centres (k × d).

    It is Lloyd's algorithm, from random rows. A centre that loses all its rows stays where it is.
    """
    X = X[random.permutation(positions)[: _ROWS_PER_CENTRE * k]]
    n = X.shape[0]
    centres = np.array(to_dense(X[:k]))
    clusters = np.zeros(0, int)
    for _ in range(_LLOYD_ITERATIONS):
        previous, clusters = clusters, nearest_centre(X, centres)
        if np.array_equal(previous, clusters):
            break
        sizes = np.bincount(clusters, minlength=len(centres))
        shares = (1 / sizes[clusters]).astype(X.dtype)
        averaging = sparse.csc_matrix((shares, clusters, np.arange(n + 1)), (len(centres), n))
        means = to_dense(averaging.tocsr() @ X)
        centres[sizes > 0] = means[sizes > 0]
    return centres


def nearest_centre(X: Matrix, centres: Array) -> Array:
    """Return the position of each row's nearest centre, which has the greatest xᵀc − ‖c‖²/2."""
    closeness = times(X, centres.T)
    closeness -= row_norms(centres, squared=True) / 2
    return closeness.argmax(axis=1)


def distances(X: Matrix, squared_lengths: Array, centres: Array) -> Array:
    """Return ‖xᵢ − cⱼ‖ (n × k) in X's precision, given each ‖xᵢ‖²."""
    centres = centres.astype(X.dtype, copy=False)
    squares = times(X, -2 * centres.T)
    squares += squared_lengths[:, None]
    squares += row_norms(centres, squared=True)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
