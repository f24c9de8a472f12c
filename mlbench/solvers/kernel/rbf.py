"""The RBF kernel, and features whose inner products give it, exactly or by Nyström's method."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import eigh, lapack, solve_triangular
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix, sample_rows, to_dense
from mlbench.solvers.linear.centred import Centred
from mlbench.solvers.products import inner_products
from mlbench.solvers.threads import blocks, for_each

# The kernel is expanded on all of up to so many rows, and on a sample of more.
EXACT_ROWS = 5000
DEFAULT_LANDMARKS = 3000
# Entries are taken in blocks of about this many, which stay in the processor's cache.
_BLOCK_ENTRIES = 2**17
_BLOCK_ROWS = 2048
# A lower exponent would lead to slow subnormal numbers, in the products that follow too.
_LEAST_EXPONENT = -30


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

    def intercept(self, dual: Array, b: Array) -> Array:
        """Turn the features' intercept into that of the kernel's columns."""
        return b


@dataclass(frozen=True)
class PrincipalMap:
    """`features` (n × m) are the kernel's principal components U√Λ, so they are uncorrelated.

    UΛUᵀ is K about its means, which are those of its columns.
    """

    gamma: float
    landmarks: Matrix
    means: Array
    features: Array

    def dual(self, W: Array) -> Array:
        """Turn weights on the features (m × L) into weights on the kernel's columns (n × L)."""
        return self.features @ (W / row_norms(self.features.T, squared=True)[:, None])

    def intercept(self, dual: Array, b: Array) -> Array:
        """Turn the features' intercept into that of the kernel's columns."""
        return b - self.means @ dual


def principal_map(X: Matrix, gamma: float) -> PrincipalMap:
    """Map X (n × d) by the kernel of all its rows, with one decomposition in single precision."""
    K = rbf(X, X, gamma, np.float32)
    means = K.mean(axis=0, dtype=np.float64)
    K -= means
    K -= (means - means.mean())[:, None]
    values, vectors = eigh(K.T, overwrite_a=True, check_finite=False, driver="evd")
    # Rounding is relative both to the largest eigenvalue and to K's entries, which are at most 1.
    rounding = 1e-6 * max(values[-1], 10 * np.sqrt(len(K)))
    first = np.searchsorted(values[:-1], rounding)
    features = vectors[:, first:] * np.sqrt(np.maximum(values[first:], 1e-30), dtype=np.float64)
    features -= features.mean(axis=0)
    return PrincipalMap(gamma, X.copy(), means, features)


def default_gamma(X: Matrix) -> float:
    """Return one over the mean squared distance between rows."""
    no_labels = np.zeros((X.shape[0], 1))
    mean_squared_distance = 2 * float(Centred(X, no_labels).variances().sum())
    return 1 / (mean_squared_distance or 1)


def kernel_times(X: Matrix, landmarks: Matrix, gamma: float, dual: Array) -> Array:
    """Return K(X, landmarks)·dual in the precision of `dual`, holding few rows of K at a time."""
    products = []
    for rows in blocks(X.shape[0], _BLOCK_ROWS):
        products.append(rbf(X[rows], landmarks, gamma, dual.dtype.type) @ dual)
    return np.vstack(products, dtype=np.float64)


def rbf_map(X: Matrix, gamma: float, count: int | None, seed: int, symmetric: bool) -> KernelMap:
    """Map X (n × d) by exp(−γ‖x − x′‖²), on `count` random rows or, if there are no more, on all.

    R is a pivoted Cholesky factor, which drops repeated rows. `symmetric` makes it the symmetric
    square root, at more cost, for a penalty that is changed by rotating the features.
    """
    n = X.shape[0]
    count = count or (n if n <= EXACT_ROWS else DEFAULT_LANDMARKS)
    chosen = X if count >= n else X[sample_rows(n, count, seed)]
    factor, order, rank, _ = lapack.dpstrf(
        rbf(chosen, chosen, gamma, np.float64).T, tol=1e-8, lower=1, overwrite_a=1
    )
    factor = np.tril(factor[:, :rank])
    order = order - 1  # LAPACK counts from 1
    landmarks, root = chosen[order[:rank]], factor[:rank]
    if count >= n:  # the factor already has every row's features
        features = factor[np.argsort(order)]
    else:
        columns = rbf(X, landmarks, gamma, np.float64).T
        features = solve_triangular(root, columns, lower=True, overwrite_b=True).T
    rotation = None
    if symmetric:
        left, _, right = np.linalg.svd(root)
        rotation = right.T @ left.T
        features = features @ rotation
    return KernelMap(gamma, landmarks, root, rotation, features)


def rbf(X: Matrix, landmarks: Matrix, gamma: float, dtype: type) -> Array:
    """Return exp(−γ‖x − x′‖²) for the rows of X (n × d) and of `landmarks` (m × d), n × m."""
    # Distances ignore the origin, and a far one would cost them their digits.
    origin = np.asarray(landmarks.mean(axis=0)).ravel()
    if sparse.issparse(landmarks):  # moving a column that is mostly zero would fill it in
        origin[2 * landmarks.getnnz(axis=0) <= landmarks.shape[0]] = 0

    def scaled(rows: Matrix) -> Matrix:
        if not sparse.issparse(landmarks):
            return ((to_dense(rows) - origin) * np.sqrt(2 * gamma)).astype(dtype, copy=False)
        ones = sparse.csr_matrix(np.ones((rows.shape[0], 1)))
        shifted = sparse.csr_matrix(rows) - ones @ sparse.csr_matrix(origin)
        return (shifted * np.sqrt(2 * gamma)).astype(dtype, copy=False)

    # With rows a and b scaled by √(2γ), the exponent is aᵀb − ‖a‖²/2 − ‖b‖²/2.
    B = scaled(landmarks)
    A = B if X is landmarks else scaled(X)
    K = inner_products(A, B)
    half_squares_A = row_norms(A, squared=True) / 2
    half_squares_B = row_norms(B, squared=True) / 2

    def exponentiate(rows: slice) -> None:
        block = K[rows]
        block -= half_squares_B
        block -= half_squares_A[rows, None]
        np.exp(np.clip(block, _LEAST_EXPONENT, 0, out=block), out=block)

    for_each(exponentiate, blocks(len(K), _BLOCK_ENTRIES // K.shape[1]))
    if X is landmarks:
        np.fill_diagonal(K, 1)
    return K
