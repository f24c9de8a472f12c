"""Grouping rows by distance: exact nearest neighbours, and k-means.

scikit-learn's `KMeans` sums in an order that depends on its threads, so its fits do not repeat.
"""

import math

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench._utils.errors import InputError
from mlbench.solvers.lane_count import LANES
from mlbench.solvers.products import RowProducts, aligned_zeros, times
from mlbench.solvers.threads import blocks, for_each

# Squared distances that agree to this share of a row's squared length may count as tied.
_TIE_BREAK = 1e-8
_BLOCK_ROWS = 128
_LLOYD_ITERATIONS = 15
# More rows than this for each centre hardly move the centres.
_ROWS_PER_CENTRE = 256
_FEW_ROWS = 200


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


def k_means(
    X: Matrix, positions: Array, k: int, random: np.random.RandomState, tol: float = 0.0
) -> Array:
    """Lower Σᵢ minⱼ ‖xᵢ − cⱼ‖² over the rows of X at `positions`, and return the centres (k × d).

    It is Lloyd's algorithm, from random rows. Unless the rows are few, it stops once a pass moves
    at most the share `tol` of them.
    """
    sample = random.permutation(positions)[: _ROWS_PER_CENTRE * k]
    few_moves = int(tol * len(sample)) if len(sample) >= _FEW_ROWS else 0
    lloyd = _sparse_lloyd if sparse.issparse(X) else _dense_lloyd
    return lloyd(X, sample, min(k, len(sample)), few_moves)


def _dense_lloyd(X: Array, sample: Array, k: int, few_moves: int) -> Array:
    """Start from the first k rows of the sample. A centre that loses all its rows stays put."""
    X = X[sample]
    n = len(X)
    centres = X[:k].copy()
    clusters = np.full(n, -1)
    for _ in range(_LLOYD_ITERATIONS):
        previous, clusters = clusters, nearest_centre(X, centres)
        sizes = np.bincount(clusters, minlength=k)
        shares = (1 / sizes[clusters]).astype(X.dtype)
        means = sparse.csc_matrix((shares, clusters, np.arange(n + 1)), (k, n)) @ X
        centres[sizes > 0] = means[sizes > 0]
        if np.count_nonzero(previous != clusters) <= few_moves:
            break
    return centres


def _sparse_lloyd(X: Matrix, sample: Array, k: int, few_moves: int) -> Array:
    """Start from the first k rows of the sample. A cluster keeps its last row."""
    from mlbench.solvers.compiled.lloyd import lloyd

    order = np.argsort(sample)  # rows are quickest to read in the order of their storage
    clusters = np.where(order < k, order, -1)
    n_strips, d = math.ceil(k / LANES), X.shape[1]
    width = 8 if k <= 8 else 16 if k <= 16 else LANES
    sums = aligned_zeros(n_strips * d, width, X.dtype).reshape(n_strips, d, width)
    matrix = X.indptr, X.indices, X.data
    sizes = lloyd(matrix, sample[order], clusters, sums, _LLOYD_ITERATIONS, few_moves)
    centres = np.empty((k, d), X.dtype)
    for first, strip in zip(range(0, k, LANES), sums, strict=True):
        centres[first : first + LANES] = strip.T[: k - first]
    centres /= sizes.astype(X.dtype)[:, None]
    return centres


def nearest_centre(X: Matrix, centres: Array) -> Array:
    """Return the position of each row's nearest centre, which has the greatest xᵀc − ‖c‖²/2."""
    closeness = times(X, centres.T)
    closeness -= row_norms(centres, squared=True) / 2
    return closeness.argmax(axis=1)
