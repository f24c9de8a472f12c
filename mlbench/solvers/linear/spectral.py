"""The squared loss in the eigenbasis of the features, where its cost does not depend on n."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench.solvers.linear.centred import Centred

_EIGENVALUE_CUT = 1e-10

FromBasis = Callable[[Array], Array]


@dataclass(frozen=True)
class SpectralProblem:
    """The loss (1/n)‖Y − XW − 1bᵀ‖², for X n × d and Y n × L, with b eliminated.

    With X and Y centred and XᵀX/n = VΛVᵀ (V d × r), write W = V·M·Qᵀ. The loss is then

        tr(MᵀΛM) − 2⟨G, M⟩ + label_variance,    G = VᵀXᵀYQ/n,

    where M and G are r × m and m = min(r, L). Q (L × m) has orthonormal columns, and is left
    out when m = L. M and W have the same singular values, so penalties on those carry over.
    """

    eigenvalues: Array
    G: Array
    label_variance: float
    feature_means: Array
    label_means: Array
    from_basis: FromBasis
    Q: Array | None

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

    def weights(self, M: Array) -> tuple[Array, Array]:
        """Return W (d × L) and b (L)."""
        W = self.from_basis(M)
        if self.Q is not None:
            W = W @ self.Q.T
        return W, self.label_means - self.feature_means @ W


def decompose(X: Matrix, Y: Array, uncorrelated: bool = False) -> SpectralProblem:
    """Write the squared loss in the eigenbasis. X is float64, dense or CSR; Y is 0 or 1."""
    data = Centred(X, Y, uncorrelated)
    eigenvalues, G, from_basis = diagonalise(data)
    Q = None
    if G.shape[1] > G.shape[0]:
        Q, triangle = np.linalg.qr(G.T)
        G = triangle.T
    return SpectralProblem(
        eigenvalues=eigenvalues,
        G=np.ascontiguousarray(G),
        label_variance=data.label_variance,
        feature_means=data.feature_means,
        label_means=data.label_means,
        from_basis=from_basis,
        Q=Q,
    )


def diagonalise(data: Centred) -> tuple[Array, Array, FromBasis]:
    """Return Λ (r), VᵀXᵀY/n (r × L) and the product with V, from the smaller of XᵀX and XXᵀ."""
    if data.uncorrelated:
        return data.variances(), data.cross_covariance(), lambda M: M
    return (_through_columns if data.d <= data.n else _through_rows)(data)


def _through_columns(data: Centred) -> tuple[Array, Array, FromBasis]:
    covariance = data.covariance()
    if data.heavy_columns().size:
        # Find the rank from the correlations, then take the SVD of a square root of XᵀX/n.
        deviations = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
        values, vectors = _leading_eigenpairs(covariance / np.outer(deviations, deviations))
        V, roots, _ = np.linalg.svd(deviations[:, None] * vectors * np.sqrt(values), False)
        eigenvalues = roots**2
    else:
        eigenvalues, V = _leading_eigenpairs(covariance)
    return eigenvalues, V.T @ data.cross_covariance(), lambda M: V @ M


def _through_rows(data: Centred) -> tuple[Array, Array, FromBasis]:
    X, offset, n = data.X, data.offset, data.n
    heavy = data.heavy_columns()
    light = np.ones(data.d, dtype=bool)
    light[heavy] = False
    values, vectors = _leading_eigenpairs(data.kernel(light))
    U, roots, rotation = vectors, np.sqrt(values), None
    if heavy.size:
        # In XXᵀ the heavy columns would drown the rest, so they join its square root instead.
        columns = (to_dense(X[:, heavy]) - offset[heavy]) / np.sqrt(n)
        U, roots, Vt = np.linalg.svd(np.c_[columns, U * roots], full_matrices=False)
        kept = roots > roots[0] * n * np.finfo(float).eps
        U, roots, rotation = U[:, kept], roots[kept], Vt[kept].T

    def from_basis(M: Array) -> Array:
        # V = XᵀU(nΛ)^(−1/2) is never formed: it would be a dense copy of X.
        rotated = M if rotation is None else rotation @ M
        dual = vectors @ (rotated[len(heavy) :] / np.sqrt(n * values)[:, None])
        W = X.T @ dual - np.outer(offset, dual.sum(axis=0))
        W[heavy] = rotated[: len(heavy)]
        return W

    labels = (data.Y - data.label_means) / np.sqrt(n)
    return roots**2, roots[:, None] * (U.T @ labels), from_basis


def _leading_eigenpairs(symmetric: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(symmetric)
    first = np.searchsorted(values, _EIGENVALUE_CUT * max(values[-1], 0), side="right")
    return values[first:], vectors[:, first:]
