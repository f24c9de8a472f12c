"""Clustering rows by k-means, and labels into a balanced tree.

scikit-learn's `KMeans` sums in an order that depends on its threads, so its fits do not repeat.
"""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench.solvers.products import times

_ITERATIONS = 15
# More rows than this for each centre hardly move the centres.
_ROWS_A_CENTRE = 256


def k_means(X: Matrix, positions: Array, k: int, random: np.random.RandomState) -> Array:
    """Lower Σᵢ minⱼ ‖xᵢ − cⱼ‖² over some rows of X (n × d), and return the centres (k × d).

    It is Lloyd's algorithm, from random rows. A centre that loses all its rows stays where it is.
    """
    X = X[random.permutation(positions)[: _ROWS_A_CENTRE * k]]
    n, centres, owners = X.shape[0], np.array(to_dense(X[:k])), np.zeros(0, int)
    for _ in range(_ITERATIONS):
        before, owners = owners, nearest(X, centres)
        if np.array_equal(before, owners):
            break
        sizes = np.bincount(owners, minlength=len(centres))
        shares = (1 / sizes[owners]).astype(X.dtype), owners, np.arange(n + 1)
        means = to_dense(sparse.csc_matrix(shares, (len(centres), n)).tocsr() @ X)
        centres[sizes > 0] = means[sizes > 0]
    return centres


def nearest(X: Matrix, centres: Array) -> Array:
    """Return the position of each row's nearest centre."""
    closeness = times(X, centres.T)
    closeness -= row_norms(centres, squared=True) / 2
    return closeness.argmax(axis=1)


def distances(X: Matrix, lengths: Array, centres: Array) -> Array:
    """Return ‖xᵢ − cⱼ‖ (n × k) in X's precision, given the rows' squared `lengths`."""
    centres = centres.astype(X.dtype, copy=False)
    squares = times(X, -2 * centres.T)
    squares += lengths[:, None]
    squares += row_norms(centres, squared=True)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def halve(vectors: Matrix, random: np.random.RandomState) -> tuple[Array, Array]:
    """Part unit vectors (m × d, m > 1) evenly, to raise their mean cosine with their half's centre.

    This is the balanced spherical 2-means of Parabel. Returns the positions in each half.
    """
    m, mean_cosine = vectors.shape[0], -np.inf
    centres = to_dense(vectors[random.permutation(m)[:2]])
    while True:
        cosines = vectors @ centres.T
        first, second = np.array_split(np.argsort(cosines[:, 1] - cosines[:, 0], kind="stable"), 2)
        before, mean_cosine = mean_cosine, (cosines[first, 0].sum() + cosines[second, 1].sum()) / m
        if mean_cosine - before < 1e-4:
            return np.sort(first), np.sort(second)
        sums = [np.asarray(vectors[half].sum(axis=0)).ravel() for half in (first, second)]
        centres = normalize(np.array(sums))
