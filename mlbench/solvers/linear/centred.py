"""Centred features and labels, which take the intercept out of the squared loss, and their axes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from mlbench._utils.arrays import Array, Matrix, known_shares, mostly_nonzero, to_dense
from mlbench.solvers.products import gram

# With more rows and more features than this, no Gram matrix is formed.
MAX_GRAM_SIZE = 6000
# Beyond this ratio of column variances, a Gram matrix could lose real features to rounding.
_VARIANCE_SPREAD = 1e6
# An eigenvalue below this share of the largest counts as zero.
_EIGENVALUE_CUT = 1e-10


class Centred:
    """Features and labels about their means. The methods' formulas mean the centred X and Y.

    The centred features are `self.X − offset`. That difference is never formed, but is taken out
    of each product, so that sparse data stays sparse.

    Parameters
    ----------
    X : ndarray or CSR matrix of shape (n, d)
        The features, as float64.
    Y : ndarray of shape (n, L)
        The labels, of 0 and 1.
    uncorrelated : bool, default=False
        Whether the features are known to be uncorrelated, so that they need no decomposition.
    """

    def __init__(self, X: Matrix, Y: Array, uncorrelated: bool = False) -> None:
        self.uncorrelated = uncorrelated
        self.n, self.d = X.shape
        self.X, shift = _shift_columns(X)
        self.Y = Y
        self.offset = np.asarray(self.X.mean(axis=0)).ravel()
        self.feature_means = shift + self.offset
        self.label_means = Y.mean(axis=0, dtype=np.float64)
        self.label_variance = float(self.label_means @ (1 - self.label_means))

    def covariance(self) -> Array:
        """Return XᵀX/n, d × d."""
        return gram(self.X) / self.n - np.outer(self.offset, self.offset)

    def kernel(self, columns: Array) -> Array:
        """Return XXᵀ/n, n × n, over the columns that are marked."""
        X = self.X if columns.all() else self.X[:, columns]
        offset = self.offset[columns]
        projected = X @ offset
        return (gram(X.T) - projected - projected[:, None] + offset @ offset) / self.n

    def cross_covariance(self, mask: Array | None = None) -> Array:
        """Return XᵀY/n, d × L. With a mask, a label that is unknown stands at the known mean."""
        if mask is not None:
            return self.X.T @ ((self.Y - known_shares(self.Y, mask)) * mask) / self.n
        Y = sparse.csr_matrix(self.Y) if sparse.issparse(self.X) else self.Y
        product = to_dense(self.X.T @ Y.astype(float))
        return product / self.n - np.outer(self.offset, self.label_means)

    def variances(self) -> Array:
        """Return each feature's variance."""
        if sparse.issparse(self.X):
            return np.asarray(self.X.power(2).mean(axis=0)).ravel() - self.offset**2
        return np.einsum("id,id->d", self.X, self.X) / self.n - self.offset**2

    def largest_eigenvalue(self) -> float:
        """Return the largest eigenvalue of XᵀX/n, by the Lanczos method."""
        variances = self.variances()
        if np.count_nonzero(variances > 0) < 2:
            return float(variances.max())

        def covariance_times(w: Array) -> Array:
            return self.X.T @ (self.X @ w - self.offset @ w) / self.n

        operator = LinearOperator((self.d, self.d), covariance_times, dtype=float)
        start = np.random.RandomState(0).normal(size=self.d)
        return float(eigsh(operator, 1, v0=start, tol=1e-9, return_eigenvectors=False)[0])

    def heavy_columns(self) -> Array:
        """List the columns whose variance dwarfs another's: the largest 2n of them at most."""
        variances = self.variances()
        smallest = variances.min(where=variances > 0, initial=np.inf)
        heavy = np.flatnonzero(variances > _VARIANCE_SPREAD * smallest)
        return heavy[np.argsort(variances[heavy])[-2 * self.n :]]


def _shift_columns(X: Matrix) -> tuple[Matrix, Array]:
    """Move the columns near zero, so that no large mean cancels and constants vanish exactly.

    Returns the moved matrix, and what was taken from each column.
    """
    if not sparse.issparse(X) or mostly_nonzero(X):
        dense = to_dense(X)
        shifted = dense - dense[0]
        means = shifted.mean(axis=0)
        shifted -= means
        return shifted, dense[0] + means
    # Only a column that is mostly stored can be far from zero, and moving it fills in little.
    X = sparse.csr_matrix(X, copy=True)
    is_mostly_stored = 2 * X.getnnz(axis=0) > X.shape[0]
    shift = np.where(is_mostly_stored, X[0].toarray().ravel(), 0)
    return X - sparse.csr_matrix(np.ones((X.shape[0], 1))) @ sparse.csr_matrix(shift), shift


class PrincipalAxes(NamedTuple):
    """The decomposition XᵀX/n = VΛVᵀ, where V is d × r and r is the rank of X.

    Attributes
    ----------
    eigenvalues : ndarray of shape (r,)
        Λ.
    cross_covariance : ndarray of shape (r, L)
        VᵀXᵀY/n.
    to_features : callable
        Multiplies a matrix of r rows by V.
    """

    eigenvalues: Array
    cross_covariance: Array
    to_features: Callable[[Array], Array]


def principal_axes(data: Centred) -> PrincipalAxes:
    """Decompose the features, through the smaller of XᵀX and XXᵀ."""
    if data.uncorrelated:
        return PrincipalAxes(data.variances(), data.cross_covariance(), lambda M: M)
    return _axes_of_tall(data) if data.d <= data.n else _axes_of_wide(data)


def _axes_of_tall(data: Centred) -> PrincipalAxes:
    covariance = data.covariance()
    if data.heavy_columns().size:
        # Find the rank from the correlations, then take the SVD of a square root of XᵀX/n.
        deviations = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
        values, vectors = _leading_eigenpairs(covariance / np.outer(deviations, deviations))
        square_root = deviations[:, None] * vectors * np.sqrt(values)
        V, singular_values, _ = np.linalg.svd(square_root, full_matrices=False)
        eigenvalues = singular_values**2
    else:
        eigenvalues, V = _leading_eigenpairs(covariance)
    return PrincipalAxes(eigenvalues, V.T @ data.cross_covariance(), lambda M: V @ M)


def _axes_of_wide(data: Centred) -> PrincipalAxes:
    """With X/√n = UΣVᵀ, find U and Σ from XXᵀ/n. Then Λ = Σ² and VᵀXᵀY/n = ΣUᵀY/√n."""
    X, offset, n = data.X, data.offset, data.n
    heavy = data.heavy_columns()
    is_light = np.ones(data.d, dtype=bool)
    is_light[heavy] = False
    values, vectors = _leading_eigenpairs(data.kernel(is_light))
    U, sigma, rotation = vectors, np.sqrt(values), None
    if heavy.size:
        # In XXᵀ the heavy columns would drown the rest, so they join its square root instead.
        heavy_part = (to_dense(X[:, heavy]) - offset[heavy]) / np.sqrt(n)
        U, sigma, Vt = np.linalg.svd(np.c_[heavy_part, U * sigma], full_matrices=False)
        kept = sigma > sigma[0] * n * np.finfo(float).eps
        U, sigma, rotation = U[:, kept], sigma[kept], Vt[kept].T

    def to_features(M: Array) -> Array:
        # V = XᵀU(nΛ)^(−1/2) is never formed: it would be a dense copy of X.
        rotated = M if rotation is None else rotation @ M
        dual = vectors @ (rotated[len(heavy) :] / np.sqrt(n * values)[:, None])
        W = X.T @ dual - np.outer(offset, dual.sum(axis=0))
        W[heavy] = rotated[: len(heavy)]
        return W

    labels = (data.Y - data.label_means) / np.sqrt(n)
    return PrincipalAxes(sigma**2, sigma[:, None] * (U.T @ labels), to_features)


def _leading_eigenpairs(symmetric: Array) -> tuple[Array, Array]:
    """Return the eigenvalues that do not count as zero, rising, and their vectors."""
    values, vectors = np.linalg.eigh(symmetric)
    first = np.searchsorted(values, _EIGENVALUE_CUT * max(values[-1], 0), side="right")
    return values[first:], vectors[:, first:]
