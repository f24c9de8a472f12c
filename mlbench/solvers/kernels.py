"""Features whose inner products are the RBF kernel, exactly or by Nyström's method."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular
from sklearn.metrics.pairwise import rbf_kernel

from mlbench.arrays import Array, Matrix
from mlbench.solvers.centred import Centred
from mlbench.solvers.threads import blocks

EXACT_ROWS = 5000
DEFAULT_LANDMARKS = 3000


@dataclass(frozen=True)
class KernelMap:
    """`features` (n × m) are K(X, landmarks)·R⁻ᵀ, where RRᵀ = K(landmarks, landmarks).

    R is the lower triangle `root`, times `rotation` if there is one.
    """

    gamma: float
    landmarks: Matrix
    root: Array
    rotation: Array | None
    features: Array

    def dual(self, W: Array) -> Array:
        """Turn weights on the features into weights on the kernel's columns; both m × L."""
        W = W if self.rotation is None else self.rotation @ W
        return solve_triangular(self.root, W, lower=True, trans="T", check_finite=False)


def default_gamma(X: Matrix) -> float:
    """Return one over the mean squared distance between rows."""
    return 1 / (2 * float(Centred(X, np.zeros((X.shape[0], 1))).variances().sum()) or 1)


def kernel_times(X: Matrix, landmarks: Matrix, gamma: float, dual: Array) -> Array:
    """Return K(X, landmarks)·dual, holding few rows of K at a time."""
    return np.vstack([_rbf(X[rows], landmarks, gamma) @ dual for rows in blocks(X.shape[0], 2048)])


def rbf_map(X: Matrix, gamma: float, count: int | None, seed: int, symmetric: bool) -> KernelMap:
    """Map X (n × d) by exp(−γ‖x − x′‖²), on `count` random rows or, if there are no more, on all.

    R is a pivoted Cholesky factor, which drops repeated rows. `symmetric` makes it the symmetric
    square root, at more cost, for a penalty that is changed by rotating the features.
    """
    n = X.shape[0]
    count = count or (n if n <= EXACT_ROWS else DEFAULT_LANDMARKS)
    chosen = X if count >= n else X[np.sort(np.random.RandomState(seed).permutation(n)[:count])]
    factor, order, rank, _ = lapack.dpstrf(
        _rbf(chosen, chosen, gamma).T, tol=1e-8, lower=1, overwrite_a=1
    )
    factor, order = np.tril(factor[:, :rank]), order - 1
    landmarks, root = chosen[order[:rank]], factor[:rank]
    if count >= n:
        features = factor[np.argsort(order)]
    else:
        columns = _rbf(X, landmarks, gamma).T
        features = solve_triangular(root, columns, lower=True, overwrite_b=True).T
    rotation = None
    if symmetric:
        left, _, right = np.linalg.svd(root)
        rotation = right.T @ left.T
        features = features @ rotation
    return KernelMap(gamma, landmarks, root, rotation, features)


def _rbf(X: Matrix, landmarks: Matrix, gamma: float) -> Array:
    if not sparse.issparse(landmarks):
        # Distances ignore the origin, and a far one would cost them their digits.
        origin = landmarks.mean(axis=0)
        return rbf_kernel(np.asarray(X - origin), landmarks - origin, gamma=gamma)
    if landmarks.shape[1] <= 4096:
        landmarks = landmarks.toarray()
    return rbf_kernel(X, landmarks, gamma=gamma)
