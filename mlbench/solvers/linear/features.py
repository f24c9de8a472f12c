"""Centred features as an operator, for the solvers that only multiply by them."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.linear.centred import Centred, gram
from mlbench.solvers.linear.spectral import diagonalise
from mlbench.solvers.products import times


class Features:
    """The n × (d + 1) matrix [X − x̄, 1]. It multiplies M = [W; b], whose last row is the intercept.

    `rotate` turns the features to their principal axes and drops the empty ones. That makes them
    dense, but then their variances are their whole covariance, and precondition a solver fully.
    """

    def __init__(self, data: Centred, dtype: type, rotate: bool) -> None:
        self.dtype: Any = dtype
        self.n, self.rotated = data.n, rotate
        self._means = data.feature_means
        X, offset = data.X, data.offset
        if rotate:
            self.variances, _, from_basis = diagonalise(data)
            self._basis = from_basis(np.eye(len(self.variances)))
            X, offset = X @ self._basis - offset @ self._basis, np.zeros(len(self.variances))
        else:
            self.variances = np.maximum(data.variances(), 0)
        self.d, self.is_sparse = X.shape[1], sparse.issparse(X)
        ones = np.ones((self.n, 1))
        self._X = (sparse.hstack([X, ones], "csr") if self.is_sparse else np.c_[X, ones]).astype(
            dtype
        )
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
        M[-1] -= np.einsum("d,dm->m", self._offset, M)
        return times(self._X, M)

    def transposed_times(self, R: Array) -> Array:
        """Return the product (d + 1) × m with R, n × m, divided by n."""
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
        moments[-1, :-1] = moments[:-1, -1] = 0
        return moments

    def weights(self, M: Array) -> tuple[Array, Array]:
        """Return W and b for the features as they were given."""
        W = M[:-1].astype(np.float64)
        if self.rotated:
            W = self._basis @ W
        return W, M[-1] - self._means @ W


class Joined(Features):
    """Two sets of features side by side, with what calling a `Risk` needs of them."""

    def __init__(self, first: Features, second: Features) -> None:
        self._parts = first, second
        self.n, self.d, self.dtype = first.n, first.d + second.d, first.dtype
        self.is_sparse, self.variances = first.is_sparse, np.r_[first.variances, second.variances]
        self.means = np.r_[first.means, second.means]
        self.unspanned_means = np.r_[first.unspanned_means, second.unspanned_means]

    def times(self, M: Array) -> Array:
        first, second = self._parts
        scores = second.times(M[first.d :])
        scores += first.times(np.r_[M[: first.d], np.zeros_like(M[:1])])
        return scores

    def transposed_times(self, R: Array) -> Array:
        first, second = self._parts
        return np.r_[first.transposed_times(R)[:-1], second.transposed_times(R)]

    def weights(self, M: Array) -> tuple[Array, Array]:
        first, second = self._parts
        V, b = second.weights(M[first.d :])
        W, b = first.weights(np.r_[M[: first.d], b[None]])
        return np.r_[W, V], b
