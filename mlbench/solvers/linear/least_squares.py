"""The squared loss in the eigenbasis of the features, where its cost does not depend on n.

With a Frobenius penalty, or a bound on the rank, the minimum then has a closed form.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, eigvalsh_tridiagonal, lapack

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.linear.features import Centred, PrincipalAxes, principal_axes, relevant_axes
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.products import times
from mlbench.solvers.threads import blocks

# With fewer features, the eigendecomposition takes milliseconds, so RidgePath has nothing to save.
_MIN_TRIDIAGONAL_FEATURES = 256
# Below this share of the largest eigenvalue, C no longer outweighs the rounding of zero ones.
_MIN_TRIDIAGONAL_C = 1e-7
# New rows are projected on so many axes at a time, if their coordinates take at most 256 MB.
_PROJECTED_AXES = 96
_MOST_COORDINATES = 2**25


class SpectralWeights:
    """Turns a `SpectralProblem`'s solution M into W = V·M·Qᵀ and b, or straight into scores.

    `to_features` multiplies by V. A search scores the same held-out rows by many solutions. Their
    coordinates along the r axes take as long to find as r/m scorings do, and make later scorings
    nearly free. So they are found once half as many have been asked for.
    """

    def __init__(
        self, data: Centred, to_features: Callable[[Array], Array], Q: Array | None
    ) -> None:
        self._feature_means = data.feature_means
        self._label_means = data.label_means
        self._to_features = to_features
        self._Q = Q
        self._last_rows: Matrix | None = None
        self._n_scorings = 0
        self._projected_rows: Matrix | None = None
        self._coordinates = np.zeros((0, 0))

    def __call__(self, M: Array) -> tuple[Array, Array]:
        """Return W (d × L) and b (L)."""
        W = self._to_labels(self._to_features(M))
        return W, self._label_means - self._feature_means @ W

    def scores(self, X: Matrix, M: Array) -> Array:
        """Return XW + b, for rows X that nothing writes to between calls."""
        self._n_scorings = self._n_scorings + 1 if X is self._last_rows else 1
        self._last_rows = X
        r, m = M.shape
        pays = 2 * m * self._n_scorings > r and 0 < X.shape[0] * r <= _MOST_COORDINATES
        if pays and X is not self._projected_rows:
            axes = np.eye(r)
            parts = [self._centred_times(X, axes[:, part]) for part in blocks(r, _PROJECTED_AXES)]
            self._projected_rows, self._coordinates = X, np.hstack(parts)
        centred = self._coordinates @ M if X is self._projected_rows else self._centred_times(X, M)
        return self._to_labels(centred) + self._label_means

    def _centred_times(self, X: Matrix, M: Array) -> Array:
        W = self._to_features(M)
        return times(X, W) - self._feature_means @ W

    def _to_labels(self, matrix: Array) -> Array:
        return matrix if self._Q is None else matrix @ self._Q.T


@dataclass(frozen=True)
class SpectralProblem:
    """The loss (1/n)‖Y − XW − 1bᵀ‖², for X n × d and Y n × L, with b eliminated.

    With X and Y centred and XᵀX/n = VΛVᵀ (V d × r), write W = V·M·Qᵀ. The loss is then

        tr(MᵀΛM) − 2⟨G, M⟩ + label_variance,    G = VᵀXᵀYQ/n,

    where M and G are r × m and m = min(r, L). Q (L × m) has orthonormal columns, and is left
    out when m = L. M and W have the same singular values, so penalties on those carry over.
    `eigenvalues` is Λ, and `weights(M)` gives W and b.
    """

    eigenvalues: Array
    G: Array
    label_variance: float
    weights: SpectralWeights
    _last_directions: dict[float, Array] = field(default_factory=dict, init=False)

    @property
    def max_rank(self) -> int:
        """min(rank X, L): the largest rank that a solution can have."""
        return int(self.G.shape[1])

    @property
    def largest_eigenvalue(self) -> float:
        """The largest eigenvalue of XᵀX/n, or 0 if X is constant."""
        return float(self.eigenvalues.max(initial=0))

    @cached_property
    def c_max(self) -> float:
        """The smallest trace-norm weight whose solution is W = 0: 2σ₁(XᵀY/n)."""
        return 2 * float(np.sqrt(np.linalg.eigvalsh(self.G.T @ self.G).max(initial=0)))

    def label_directions(self, C: float) -> Array:
        """Return the eigenvectors (m × m, leading first) of Gᵀ(Λ + C)⁻¹G. The last are kept.

        That matrix is YᵀHY/n, with H the ridge hat matrix: it orders the directions of label
        space by how much of their variance the features explain.
        """
        if C not in self._last_directions:
            self._last_directions.clear()
            _, vectors = np.linalg.eigh(self.G.T @ solve_ridge(self, C).M)
            self._last_directions[C] = vectors[:, ::-1].copy()
        return self._last_directions[C]


def decompose(
    X: Matrix, Y: Array, uncorrelated: bool = False, subspace: type | None = None
) -> SpectralProblem:
    """Write the squared loss in the eigenbasis. X is float64, dense or CSR; Y is 0 or 1.

    If `subspace` gives a precision, V spans only the part of a wide X that the solutions need.
    """
    data = Centred(X, Y, uncorrelated)
    axes = relevant_axes(data, subspace) if subspace else principal_axes(data)
    return spectral_problem(data, axes)


def spectral_problem(data: Centred, axes: PrincipalAxes) -> SpectralProblem:
    """Write the squared loss along these axes."""
    eigenvalues, G, to_features = axes
    Q = None
    if G.shape[1] > G.shape[0]:  # there are more labels than the features have directions
        Q, triangle = np.linalg.qr(G.T)
        G = triangle.T
    weights = SpectralWeights(data, to_features, Q)
    return SpectralProblem(eigenvalues, np.ascontiguousarray(G), data.label_variance, weights)


def solve_ridge(problem: SpectralProblem, C: float, directions: Array | None = None) -> Solution:
    """Minimise loss(M) + C‖M‖²_F over M (r × m). At C = 0 this is minimum-norm least squares.

    With orthonormal `directions` (m × k), M's rows are kept in their span. The first k of
    `label_directions` give the minimum over all M of rank at most k.
    """
    M = problem.G / (problem.eigenvalues + C)[:, None]
    if directions is not None:
        M = M @ directions @ directions.T
    return Solution(M, max(problem.label_variance - float(np.vdot(problem.G, M)), 0.0))


class _Tridiagonal(NamedTuple):
    """XᵀX/n = QTQᵀ with T tridiagonal, its largest eigenvalue, and G = QᵀXᵀY/n."""

    Q: Array
    diagonal: Array
    off_diagonal: Array
    largest_eigenvalue: float
    G: Array


class RidgePath:
    """Minimises (1/n)‖Y − XW − 1bᵀ‖² + C‖W‖²_F for many C, in half an eigendecomposition's time.

    With XᵀX/n = QTQᵀ and T tridiagonal, W = Q(T + CI)⁻¹QᵀXᵀY/n, and that inverse costs O(dL).
    Narrow or badly scaled data, and a C near 0, are left to the eigendecomposition.
    """

    def __init__(self, X: Matrix, Y: Array) -> None:
        self._X = X
        self._Y = Y
        data = Centred(X, Y)
        self._feature_means = data.feature_means
        self._label_means = data.label_means
        self._label_variance = data.label_variance
        self._total_variance = float(data.variances().sum())
        is_tall = _MIN_TRIDIAGONAL_FEATURES <= data.d <= data.n
        self._suits_factoring = is_tall and not data.heavy_columns().size

    def solve(self, C: float) -> Solution:
        """Return the solution, whose M is W itself (d × L)."""
        if self._suits_factoring:
            reduced = self._tridiagonal
            if _MIN_TRIDIAGONAL_C * reduced.largest_eigenvalue < C:
                _, _, M, _ = lapack.dptsv(reduced.diagonal + C, reduced.off_diagonal, reduced.G)
                objective = self._label_variance - float(np.sum(reduced.G * M))
                return Solution(blas.dgemm(1, reduced.Q, M), objective)
        solution = solve_ridge(self._spectral, C)
        W, _ = self._spectral.weights(solution.M)
        return Solution(W, solution.objective)

    def solve_once(self, C: float) -> Solution:
        """Do as `solve` does, by Cholesky's factors, which are quicker if no other C follows."""
        # The total variance bounds the largest eigenvalue, which is not known here.
        if not self._suits_factoring or _MIN_TRIDIAGONAL_C * self._total_variance >= C:
            return self.solve(C)
        covariance, cross_covariance = self._moments()
        covariance[np.diag_indices_from(covariance)] += C
        _, W, _ = lapack.dposv(covariance.T, cross_covariance, overwrite_a=True)
        return Solution(W, self._label_variance - float(np.sum(cross_covariance * W)))

    def weights(self, W: Array) -> tuple[Array, Array]:
        """Return W (d × L) and b (L)."""
        return W, self._label_means - np.einsum("d,dl->l", self._feature_means, W)

    def _moments(self) -> tuple[Array, Array]:
        """Return XᵀX/n and XᵀY/n. They are not kept, since the first is as large as Q."""
        data = Centred(self._X, self._Y)
        return data.covariance(), data.cross_covariance()

    @cached_property
    def _spectral(self) -> SpectralProblem:
        return decompose(self._X, self._Y)

    @cached_property
    def _tridiagonal(self) -> _Tridiagonal:
        covariance, cross_covariance = self._moments()
        Q, diagonal, off_diagonal = _tridiagonalise(covariance)
        last = len(diagonal) - 1
        largest = eigvalsh_tridiagonal(diagonal, off_diagonal, "i", (last, last))[0]
        # NumPy and SciPy each ship a BLAS, and their threads compete if calls alternate.
        G = blas.dgemm(1, Q, cross_covariance, trans_a=True)
        return _Tridiagonal(Q, diagonal, off_diagonal, float(largest), G)


def _tridiagonalise(symmetric: Array) -> tuple[Array, Array, Array]:
    """Return Q, and the diagonal and off-diagonal of T, such that the matrix is QTQᵀ."""
    size = len(symmetric)
    workspace = 64 * size  # enough for LAPACK's blocked algorithms
    reflectors, diagonal, off_diagonal, scales, _ = lapack.dsytrd(
        symmetric.T, lower=1, lwork=workspace
    )
    Q = np.eye(size, order="F")
    Q[1:, 1:] = lapack.dorgqr(reflectors[1:, :-1], scales, lwork=workspace)[0]
    return Q, diagonal, off_diagonal
