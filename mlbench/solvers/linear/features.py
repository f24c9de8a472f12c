"""Centred features as an operator, for the solvers that only multiply by them."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.linear.centred import Centred, principal_axes
from mlbench.solvers.products import gram, times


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
