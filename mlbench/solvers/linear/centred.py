"""Centred features and labels, which take the intercept out of the squared loss."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from mlbench._utils.arrays import Array, Matrix, known_shares, mostly_nonzero, to_dense
from mlbench.solvers.products import inner_products

# With more rows and more features than this, no Gram matrix is formed.
MAX_GRAM_SIZE = 6000
# Beyond this ratio of column variances, a Gram matrix could lose real features to rounding.
_VARIANCE_SPREAD = 1e6
# BLAS does about this many dense products in the time that SciPy takes for a sparse one.
_DENSE_SPEEDUP = 200
# The same for our compiled product, and the dense products from which loading it pays.
_DENSE_SPEEDUP_COMPILED = 15
_COMPILED_WORK = 1e11


class Centred:
    """Features (n × d, float64, dense or CSR) and labels (n × L, of 0 and 1), about their means.

    The centred features are `X − offset`. That difference is never formed, but is taken out of
    each product, so that sparse data stays sparse. `uncorrelated` features need no decomposition.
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
        """Return XXᵀ/n, n × n, over the columns that the mask selects."""
        X, offset = self.X if columns.all() else self.X[:, columns], self.offset[columns]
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

        def times(w: Array) -> Array:
            return self.X.T @ (self.X @ w - self.offset @ w) / self.n

        operator = LinearOperator((self.d, self.d), times, dtype=float)
        start = np.random.RandomState(0).normal(size=self.d)
        return float(eigsh(operator, 1, v0=start, tol=1e-9, return_eigenvectors=False)[0])

    def heavy_columns(self) -> Array:
        """List the columns whose variance dwarfs another's: the largest 2n of them at most."""
        variances = self.variances()
        smallest = variances.min(where=variances > 0, initial=np.inf)
        heavy = np.flatnonzero(variances > _VARIANCE_SPREAD * smallest)
        return heavy[np.argsort(variances[heavy])[-2 * self.n :]]


def _shift_columns(X: Matrix) -> tuple[Matrix, Array]:
    """Move the columns near zero, so that no large mean cancels and constants vanish exactly."""
    if not sparse.issparse(X) or mostly_nonzero(X):
        dense = to_dense(X)
        shifted = dense - dense[0]
        means = shifted.mean(axis=0)
        shifted -= means
        return shifted, dense[0] + means
    X = sparse.csr_matrix(X, copy=True)
    full = 2 * X.getnnz(axis=0) > X.shape[0]
    shift = np.where(full, X[0].toarray().ravel(), 0)
    return X - sparse.csr_matrix(np.ones((X.shape[0], 1))) @ sparse.csr_matrix(shift), shift


def gram(X: Matrix) -> Array:
    """Compute XᵀX, by a sparse product or in dense blocks of rows, whichever is quicker."""
    if not sparse.issparse(X):
        return X.T @ X
    X = X.tocsr()
    n, d = X.shape
    if _DENSE_SPEEDUP * np.square(X.getnnz(axis=1), dtype=float).sum() < n * d * d:
        return (X.T @ X).toarray()
    if n * d * d > max(_COMPILED_WORK, _DENSE_SPEEDUP_COMPILED * X.nnz * d):
        columns = X.T.tocsr()
        return inner_products(columns, columns)
    gram = np.zeros((d, d))
    for start in range(0, n, 2048):
        block = X[start : start + 2048].toarray()
        gram += block.T @ block
    return gram
