"""Ridge regression for many weights, from half the work of an eigendecomposition."""

from functools import cached_property

import numpy as np
from scipy.linalg import blas, eigvalsh_tridiagonal, lapack

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.linear.centred import Centred
from mlbench.solvers.linear.ridge import solve_ridge
from mlbench.solvers.linear.spectral import SpectralProblem, decompose
from mlbench.solvers.solution import Solution

# With fewer features, the eigendecomposition takes milliseconds anyway.
_MIN_FEATURES = 256
# Below this share of the largest eigenvalue, C no longer outweighs the rounding of zero ones.
_MIN_WEIGHT = 1e-7


class RidgePath:
    """Minimises (1/n)‖Y − XW − 1bᵀ‖² + C‖W‖²_F, for X n × d and Y n × L, for any C.

    With XᵀX/n = QTQᵀ and T tridiagonal, W = Q(T + CI)⁻¹QᵀXᵀY/n, and that inverse costs O(dL).
    Wide or badly scaled data, and a C near 0, are left to the eigendecomposition.
    """

    def __init__(self, X: Matrix, Y: Array) -> None:
        self._X, self._Y = X, Y
        data = Centred(X, Y)
        self._means = data.feature_means, data.label_means
        self._label_variance = data.label_variance
        self._tall = _MIN_FEATURES <= data.d <= data.n and not data.heavy_columns().size
        self._total_variance = float(data.variances().sum())

    @cached_property
    def _spectral(self) -> SpectralProblem:
        return decompose(self._X, self._Y)

    def _moments(self) -> tuple[Array, Array]:
        """Not kept: the covariance is as large as Q."""
        data = Centred(self._X, self._Y)
        return data.covariance(), data.cross_covariance()

    @cached_property
    def _reduction(self) -> tuple[Array, Array, Array, Array, float]:
        """Q, T's diagonal and off-diagonal, QᵀXᵀY/n, and the largest eigenvalue."""
        covariance, cross = self._moments()
        Q, diagonal, beside = _tridiagonalise(covariance)
        largest = eigvalsh_tridiagonal(diagonal, beside, "i", (len(diagonal) - 1,) * 2)[0]
        # NumPy and SciPy each ship a BLAS, and their threads compete if calls alternate.
        return Q, diagonal, beside, blas.dgemm(1, Q, cross, trans_a=True), float(largest)

    def solve(self, C: float) -> Solution:
        """Return the solution, whose M is W itself (d × L)."""
        if self._tall:
            Q, diagonal, beside, G, largest = self._reduction
            if _MIN_WEIGHT * largest < C:
                _, _, M, _ = lapack.dptsv(diagonal + C, beside, G)
                return Solution(blas.dgemm(1, Q, M), self._label_variance - float(np.sum(G * M)))
        solution = solve_ridge(self._spectral, C)
        return Solution(self._spectral.weights(solution.M)[0], solution.objective)

    def solve_once(self, C: float) -> Solution:
        """Do as `solve` does, by Cholesky's factors, which are quicker if no other C follows."""
        if not self._tall or _MIN_WEIGHT * self._total_variance >= C:
            return self.solve(C)
        covariance, cross = self._moments()
        covariance[np.diag_indices_from(covariance)] += C
        _, W, _ = lapack.dposv(covariance.T, cross, overwrite_a=True)
        return Solution(W, self._label_variance - float(np.sum(cross * W)))

    def weights(self, W: Array) -> tuple[Array, Array]:
        """Return W (d × L) and b (L)."""
        feature_means, label_means = self._means
        return W, label_means - np.einsum("d,dl->l", feature_means, W)


def _tridiagonalise(symmetric: Array) -> tuple[Array, Array, Array]:
    """Return Q, and the diagonal and off-diagonal of T, such that the matrix is QTQᵀ."""
    size = len(symmetric)
    workspace = 64 * size  # enough for LAPACK's blocked algorithms
    reflectors, diagonal, beside, scales, _ = lapack.dsytrd(symmetric.T, lower=1, lwork=workspace)
    Q = np.eye(size, order="F")
    Q[1:, 1:] = lapack.dorgqr(reflectors[1:, :-1], scales, lwork=workspace)[0]
    return Q, diagonal, beside
