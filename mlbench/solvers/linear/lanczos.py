"""The squared loss in a Krylov subspace, for sparse data that is too large for any Gram matrix.

The subspace takes about as long to find as one iterative fit does. It holds the solution for any
penalty that is strong enough, and tells whether a given one is.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from mlbench._utils.arrays import Array
from mlbench.solvers.linear.features import Centred, Features, PrincipalAxes
from mlbench.solvers.linear.least_squares import SpectralProblem, spectral_problem
from mlbench.solvers.linear.tail_norm import thin_svd
from mlbench.solvers.optimisation import Solution

# A direction or an eigenvalue that is this much smaller than the largest may be only rounding.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class KrylovProblem:
    """A `problem` within a subspace. ‖`leak`·M‖² is what a step out of it would gain, from M."""

    problem: SpectralProblem
    leak: Array

    def holds(self, solution: Solution, tol: float) -> bool:
        """Tell whether a solution is also that of the whole space, well within the tolerance."""
        gain = float(np.square(self.leak @ solution.M).sum())
        return 10 * gain <= tol * solution.objective


def block_lanczos(data: Centred, features: Features, depth: int) -> KrylovProblem | None:
    """Write the loss in the span of G, SG, S²G, ..., for S = XᵀX/n and G = XᵀY/n, unless G = 0.

    The span has `depth` orthonormal blocks Vⱼ of up to L columns, and S is block tridiagonal in
    them: SVⱼ = Vⱼ₋₁Bⱼᵀ + VⱼAⱼ + Vⱼ₊₁Bⱼ₊₁. Rounding makes distant blocks lose their orthogonality.
    That only delays convergence, since the recurrence itself stays exact.
    """
    block, first_coupling = _orthonormal(data.cross_covariance(), features.dtype)
    if not block.size:
        return None
    basis = np.empty((depth * block.shape[1], data.d), features.dtype)
    diagonal: list[Array] = []
    couplings: list[Array] = []
    size, known = 0, np.zeros(1, features.dtype)
    while len(diagonal) < depth and block.size:
        basis[size : size + block.shape[1]] = block.T
        size += block.shape[1]
        with_intercept = np.r_[block, np.zeros_like(block[:1])]
        product = features.transposed_times(features.times(with_intercept))[:-1] - known
        diagonal.append(block.T @ product)
        product -= block @ diagonal[-1]
        following, coupling = _orthonormal(product, features.dtype, abs(diagonal[0]).max())
        couplings.append(coupling)
        block, known = following, block @ coupling.T.astype(features.dtype)

    eigenvalues, rotation = np.linalg.eigh(_lower_tridiagonal(diagonal, couplings))
    is_real = eigenvalues > _ROUNDING * eigenvalues[-1]
    eigenvalues, rotation = eigenvalues[is_real], rotation[:, is_real]

    def to_features(M: Array) -> Array:
        return (basis[:size].T @ (rotation @ M).astype(basis.dtype)).astype(np.float64)

    cross_covariance = rotation[: len(first_coupling)].T @ first_coupling
    problem = spectral_problem(data, PrincipalAxes(eigenvalues, cross_covariance, to_features))
    # The gradient leaves the span through the last block alone, whose curvature is like the next's.
    curvature = max(float(diagonal[-1].diagonal().mean()), float(eigenvalues[0]))
    leak = couplings[-1] @ rotation[-len(diagonal[-1]) :] / np.sqrt(curvature)
    return KrylovProblem(problem, leak)


def _orthonormal(block: Array, dtype: type, scale: float = 0) -> tuple[Array, Array]:
    """Return V and B with block = VB, leaving out what is only rounding beside `scale`."""
    V, sigma, right = thin_svd(block, above=_ROUNDING * scale)
    return V.astype(dtype), (right * sigma).T


def _lower_tridiagonal(diagonal: list[Array], couplings: list[Array]) -> Array:
    """Set each coupling but the last below its diagonal block."""
    matrix = block_diag(*diagonal).astype(np.float64)
    if len(diagonal) > 1:
        matrix[len(diagonal[0]) :, : -len(diagonal[-1])] += block_diag(*couplings[:-1])
    return matrix
