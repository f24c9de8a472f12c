"""Centred features: their moments, their principal axes, and their products for iterative solvers.

Centring takes the intercept out of the squared loss.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from mlbench._utils.arrays import Array, Matrix, known_shares, mostly_nonzero, to_dense
from mlbench.solvers.linear.subspace import ridge_subspace
from mlbench.solvers.products import gram, times, with_type
from mlbench.solvers.threads import blocks

# With more rows and more features than this, no Gram matrix is decomposed.
MAX_GRAM_SIZE = 6000
# Beyond this ratio of column variances, a Gram matrix could lose real features to rounding.
_VARIANCE_SPREAD = 1e6
# Columns that together have this share of the variance are safe from that, however small each is.
_SAFE_SHARE = 1e-3
# An eigenvalue below this share of the largest counts as zero.
_EIGENVALUE_CUT = 1e-10
_BLOCK_ROWS = 1024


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

    def kernel(self, columns: Array, dtype: type = np.float64) -> Array:
        """Return XXᵀ/n, n × n, over the columns that are marked."""
        X = self.X if columns.all() else self.X[:, columns]
        offset = self.offset[columns]
        projected = X @ offset
        kernel = gram(with_type(X, dtype).T)
        kernel -= projected.astype(dtype)
        kernel -= (projected - offset @ offset).astype(dtype)[:, None]
        kernel /= self.n
        return kernel

    def combine_rows(self, dual: Array) -> Array:
        """Return XᵀA (d × m), for A n × m."""
        W = times(self._transposed, dual)
        totals = dual.sum(axis=0)
        # A second array of W's size would take as long to fill as the product does.
        for rows in blocks(self.d, _BLOCK_ROWS):
            W[rows] -= np.outer(self.offset[rows], totals)
        return W

    @cached_property
    def _transposed(self) -> Matrix:
        return self.X.T.tocsr() if sparse.issparse(self.X) else self.X.T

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
        # In text, the rare terms are each tiny, but together they give every row a direction.
        if np.sort(variances)[: -self.n].sum() > _SAFE_SHARE * variances.sum():
            return np.zeros(0, int)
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
    """Orthonormal axes V (d × r) with VᵀXᵀXV/n = Λ. If they span the rows, r is the rank of X.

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
        W = data.combine_rows(dual)
        W[heavy] = rotated[: len(heavy)]
        return W

    labels = (data.Y - data.label_means) / np.sqrt(n)
    return PrincipalAxes(sigma**2, sigma[:, None] * (U.T @ labels), to_features)


def relevant_axes(data: Centred, dtype: type) -> PrincipalAxes:
    """Find the axes of only the subspace that least squares needs, for wide X and few labels."""
    n = data.n
    labels = (data.Y - data.label_means) / np.sqrt(n)
    typical_eigenvalue = bulk_variance(data.variances(), n) / n
    dual, eigenvalues, cross_covariance = ridge_subspace(
        data.kernel(np.ones(data.d, dtype=bool), dtype), labels, typical_eigenvalue
    )
    dual = np.divide(dual, np.sqrt(n), dtype=np.float64)
    return PrincipalAxes(eigenvalues, cross_covariance, lambda M: data.combine_rows(dual @ M))


def bulk_variance(variances: Array, n_rows: int) -> float:
    """Sum the features' variances but for the few largest, which lift only a few eigenvalues."""
    return float(np.sort(variances)[: len(variances) - n_rows // 20].sum())


def _leading_eigenpairs(symmetric: Array) -> tuple[Array, Array]:
    """Return the eigenvalues that do not count as zero, rising, and their vectors."""
    values, vectors = np.linalg.eigh(symmetric)
    first = np.searchsorted(values, _EIGENVALUE_CUT * max(values[-1], 0), side="right")
    return values[first:], vectors[:, first:]


class Features:
    """The n × (d + 1) matrix [X − x̄, 1]. It multiplies M = [W; b], whose last row is the intercept.

    Parameters
    ----------
    data : Centred
        The features.
    dtype : type
        The precision of every product.
    rotate : bool
        Whether to turn the features to their principal axes, and drop the empty ones. That makes
        them dense, but their variances are then their whole covariance, so a diagonal
        preconditioner is exact.
    """

    def __init__(self, data: Centred, dtype: type, rotate: bool) -> None:
        self.dtype: Any = dtype
        self.n = data.n
        self.rotated = rotate
        self._means = data.feature_means
        X, offset = data.X, data.offset
        if rotate:
            axes = principal_axes(data)
            self.variances = axes.eigenvalues
            self._basis = axes.to_features(np.eye(len(self.variances)))
            X = X @ self._basis - offset @ self._basis
            offset = np.zeros(len(self.variances))
        else:
            self.variances = np.maximum(data.variances(), 0)
        self.d = X.shape[1]
        self.is_sparse = sparse.issparse(X)

        ones = np.ones((self.n, 1))
        with_ones = sparse.hstack([X, ones], "csr") if self.is_sparse else np.c_[X, ones]
        self._X = with_ones.astype(dtype)
        self._offset = np.r_[offset, 0].astype(dtype)

    @cached_property
    def means(self) -> Array:
        """The features' means, in the coordinates that W has here."""
        return self._means @ self._basis if self.rotated else self._means

    @cached_property
    def unspanned_means(self) -> Array:
        """The part of the given features' means that lies along the axes that were dropped."""
        return self._means - (self._basis @ self.means if self.rotated else self._means)

    @cached_property
    def _transposed(self) -> Matrix:
        return self._X.T.tocsr() if self.is_sparse else self._X.T

    @cached_property
    def _transposed_squares(self) -> Matrix:
        return self._transposed.power(2) if self.is_sparse else np.square(self._X).T

    def times(self, M: Array) -> Array:
        """Return the scores, n × m, for M (d + 1) × m."""
        M = np.array(M, dtype=self.dtype, order="C")
        # Centring the features moves every score alike, so it goes into the intercept.
        M[-1] -= np.einsum("d,dm->m", self._offset, M)
        return times(self._X, M)

    def transposed_times(self, R: Array) -> Array:
        """Return [X − x̄, 1]ᵀR/n, which is (d + 1) × m, for R n × m."""
        product = times(self._transposed, R)
        product -= np.outer(self._offset, product[-1])
        product /= self.n
        return product

    def weighted_variances(self, weights: Array) -> Array:
        """Estimate each feature's mean square (d × k) under each column of `weights` (n × k)."""
        product = times(self._transposed_squares, weights)
        return (product + np.outer(np.square(self._offset), product[-1]))[:-1] / self.n

    def variances_along(self, U: Array) -> Array:
        """Return the variance of the features along each column of U, d × k."""
        if self.rotated:
            return self.variances @ np.square(U)
        return np.square(self.times(np.r_[U, np.zeros_like(U[:1])])).mean(axis=0)

    def second_moments(self) -> Array:
        """Return the (d + 1) × (d + 1) Gram matrix, divided by n."""
        X = self._X.astype(np.float64)
        means = np.r_[self._offset[:-1], 0]
        moments = gram(X) / self.n - np.outer(means, means)
        # Centred features are orthogonal to the column of ones.
        moments[-1, :-1] = moments[:-1, -1] = 0
        return moments

    def weights(self, M: Array) -> tuple[Array, Array]:
        """Return W and b for the features as they were given."""
        W = M[:-1].astype(np.float64)
        if self.rotated:
            W = self._basis @ W
        return W, M[-1] - self._means @ W


class Joined(Features):
    """Two sets of features side by side, as in a chain, with only what evaluating a Risk needs."""

    def __init__(self, first: Features, second: Features) -> None:
        self._parts = first, second
        self.n = first.n
        self.d = first.d + second.d
        self.dtype = first.dtype
        self.is_sparse = first.is_sparse
        self.variances = np.r_[first.variances, second.variances]
        self.means = np.r_[first.means, second.means]
        self.unspanned_means = np.r_[first.unspanned_means, second.unspanned_means]

    def times(self, M: Array) -> Array:
        first, second = self._parts
        scores = second.times(M[first.d :])  # with the intercept
        scores += first.times(np.r_[M[: first.d], np.zeros_like(M[:1])])
        return scores

    def transposed_times(self, R: Array) -> Array:
        first, second = self._parts
        return np.r_[first.transposed_times(R)[:-1], second.transposed_times(R)]

    def weights(self, M: Array) -> tuple[Array, Array]:
        first, second = self._parts
        second_W, b = second.weights(M[first.d :])
        first_W, b = first.weights(np.r_[M[: first.d], b[None]])
        return np.r_[first_W, second_W], b
