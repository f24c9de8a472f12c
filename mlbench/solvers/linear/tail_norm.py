"""The penalty on the singular values that LRML, ML-Trace and LEML share, and its direct solver.

That solver needs the squared loss on all the cells. `factored` has the one for any other case.
"""

from dataclasses import dataclass

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.linear.least_squares import SpectralProblem
from mlbench.solvers.optimisation import Solution

_MAX_MOMENTUM = 0.95
_NEWTON_STEPS = 2


@dataclass(frozen=True)
class TailNorm:
    """C·Σ_{j>θ} σⱼ(W), over the W of at most the given `rank`. σ₁ is the largest."""

    C: float
    theta: int = 0
    rank: int | None = None

    def weights(self, count: int) -> Array:
        """Return what each of the leading `count` singular values costs."""
        return np.where(np.arange(count) < self.theta, 0.0, self.C)

    def value(self, sigma: Array) -> float:
        """Return the penalty on falling singular values."""
        return self.C * float(sigma[self.theta :].sum())

    def shrink(self, sigma: Array, step: float, as_printed: bool = False) -> Array:
        """Apply the proximal map of step × penalty to falling singular values.

        The exact map leaves the first θ alone. As Theorem 4 of the LRML paper prints it, those
        of them that are not above the threshold go to zero too.
        """
        shrunk = np.maximum(sigma - step * self.weights(len(sigma)), 0)
        if as_printed:
            shrunk[sigma <= step * self.C] = 0
        shrunk[self.rank or len(sigma) :] = 0
        return shrunk


def thin_svd(matrix: Array, above: float = 0) -> tuple[Array, Array, Array]:
    """Return U (d × k), σ (k, falling) and V (L × k) of a d × L matrix, for each σ > `above`.

    They come from the smaller Gram matrix, which is several times quicker than an SVD, and
    resolves values down to 1e-7 of the largest.
    """
    if matrix.shape[0] < matrix.shape[1]:
        V, sigma, U = thin_svd(matrix.T, above)
        return U, sigma, V
    matrix = matrix.astype(np.float64, copy=False)
    squares, V = np.linalg.eigh(matrix.T @ matrix)
    least_square = max(above**2, 1e-14 * squares.max(initial=0), 1e-200)
    rank = np.count_nonzero(squares > least_square)
    sigma = np.sqrt(squares[::-1][:rank])
    V = V[:, ::-1][:, :rank].copy()
    return matrix @ (V / sigma), sigma, V


def solve_tail_norm(
    problem: SpectralProblem, penalty: TailNorm, start: Array, tol: float, max_iter: int
) -> Solution:
    """Minimise loss(M) + C·Σ_{j>θ} σⱼ(M) over M (r × m) of the allowed rank, from `start`.

    At θ = 0 and any rank, the penalty is the trace norm and the minimum is global. Otherwise it is
    not convex, and the result is a stationary point. An iteration takes a proximal gradient
    step, then minimises exactly over each factor of M in turn. Neither can raise the objective.
    Iterates are extrapolated, and an extrapolation that does raise it is undone. The solver
    stops when the objective falls by less than `tol` times itself.
    """
    if problem.c_max == 0:
        return Solution(np.zeros_like(problem.G), problem.label_variance)
    # Where the labels can be fitted exactly, the objective ends as rounding error of this size.
    noise = 1e-14 * problem.label_variance
    point = refitted = start
    best = None
    streak = 0  # the iterations since the momentum was last reset
    converged = False
    iteration = 0
    while iteration < max_iter and not converged:
        iteration += 1
        current = _proximal_step(problem, penalty, point)
        decrease = best.objective - current.objective if best else np.inf
        if decrease < -noise and streak > 1:  # the extrapolation overshot
            point, streak = refitted, 0
            continue
        converged = decrease <= tol * current.objective + noise
        if best is None or decrease > 0:
            best = current
        if not converged:
            previous, refitted = refitted, _refit_factors(problem, penalty, current)
            streak += 1
            momentum = min((streak - 1) / (streak + 2), _MAX_MOMENTUM)
            point = refitted + momentum * (refitted - previous)
    assert best is not None, "max_iter is at least 1"
    M = best.MR @ best.R[:, : len(best.sigma)].T
    return Solution(M, best.objective, iteration, converged)


@dataclass(frozen=True)
class _Iterate:
    """A point M of rank k, in the basis of its right singular vectors.

    Attributes
    ----------
    sigma : ndarray of shape (k,)
        Its positive singular values.
    R : ndarray of shape (m, m)
        An orthonormal basis that starts with their right vectors.
    MR, GR : ndarray of shape (r, k) and (r, m)
        M and G in that basis.
    objective : float
        The loss plus the penalty.
    """

    sigma: Array
    R: Array
    MR: Array
    GR: Array
    objective: float


def _proximal_step(problem: SpectralProblem, penalty: TailNorm, M: Array) -> _Iterate:
    """Step down the gradient, keep the first θ singular values and soft-threshold the rest."""
    eigenvalues, G = problem.eigenvalues[:, None], problem.G
    # The gradient is 2(ΛM − G), and this step is one over its Lipschitz constant.
    step = 1 / (2 * problem.largest_eigenvalue)
    target = (1 - 2 * step * eigenvalues) * M + 2 * step * G
    values, R, resolution = _right_singular_pairs(problem, target, penalty.theta)
    shrunk = penalty.shrink(values, step)
    rank = np.count_nonzero(shrunk > resolution * values[0])
    sigma = shrunk[:rank]
    MR = target @ (R[:, :rank] * (sigma / values[:rank]))
    GR = G @ R
    loss = problem.label_variance + np.vdot(MR, eigenvalues * MR - 2 * GR[:, :rank])
    return _Iterate(sigma, R, MR, GR, float(max(loss, 0) + penalty.value(sigma)))


def _right_singular_pairs(
    problem: SpectralProblem, M: Array, theta: int
) -> tuple[Array, Array, float]:
    """Return M's singular values, its right vectors, and the values' relative resolution.

    The Gram matrix is several times quicker than an SVD, but resolves half as many digits. So
    it serves only if the features, and the leading singular values, are well conditioned.
    """
    if problem.eigenvalues.min() > 1e-10 * problem.eigenvalues.max():
        squares, R = np.linalg.eigh(M.T @ M)
        values = np.sqrt(np.maximum(squares[::-1], 0))
        if values[: theta + 1].min() > 1e-4 * values[0]:
            return values, R[:, ::-1].copy(), 1e-7
    _, values, Rt = np.linalg.svd(M, full_matrices=False)
    return values, Rt.T, 1e-15


def _refit_factors(problem: SpectralProblem, penalty: TailNorm, current: _Iterate) -> Array:
    """Write M = ABᵀ, and minimise exactly over A and then over B.

    With Dⱼ = C/2 for j > θ and 0 otherwise, the penalty is at most Σⱼ Dⱼ(‖aⱼ‖² + ‖bⱼ‖²), with
    equality at the balanced factors of the SVD. So each factor solves a ridge problem.
    """
    eigenvalues = problem.eigenvalues[:, None]
    D = penalty.weights(problem.max_rank) / 2
    sigma = np.zeros(problem.max_rank)
    sigma[: len(current.sigma)] = current.sigma

    # A direction is worth having only if the loss's slope along it, at zero, exceeds its penalty.
    kept = 2 * np.linalg.norm(current.GR, axis=0) > np.maximum(2 * D, 1e-14 * problem.c_max)
    kept[penalty.rank or len(kept) :] = False
    GR, D = current.GR[:, kept], D[kept]
    sigma = _column_lengths(eigenvalues, GR, D, sigma[kept])

    # With B = R·diag(√σ) fixed, each entry of A has a closed form.
    A = GR / ((eigenvalues + D / sigma) * np.sqrt(sigma))

    # With A fixed, Bᵀ solves (AᵀΛA + diag D)Bᵀ = AᵀG.
    whitened = A * np.sqrt(eigenvalues)
    hessian = whitened.T @ whitened + np.diag(D)
    target = A.T @ problem.G
    try:
        return A @ np.linalg.solve(hessian, target)
    except np.linalg.LinAlgError:
        # Unpenalised columns can coincide, as when θ exceeds the rank of the labels.
        return A @ np.linalg.lstsq(hessian, target)[0]


def _column_lengths(eigenvalues: Array, GR: Array, D: Array, sigma: Array) -> Array:
    """Approach the length of argmin wᵀΛw − 2⟨g, w⟩ + 2Dⱼ‖w‖ for each column g of GR.

    That length solves ‖g/(λσ + Dⱼ)‖ = 1. The reciprocal of the left side is concave and nearly
    linear in σ, so Newton's method needs few steps. Unlike a gradient step, it revives a
    direction at its full size, however badly the features are scaled.
    """
    floor = (np.linalg.norm(GR, axis=0) - D) / eigenvalues.max()
    squares = GR**2
    for _ in range(_NEWTON_STEPS):
        sigma = np.maximum(sigma, floor)
        inverse = 1 / (eigenvalues * sigma + D)
        terms = squares * inverse**2
        total = terms.sum(axis=0)
        sigma = sigma + total * (np.sqrt(total) - 1) / (eigenvalues[:, 0] @ (terms * inverse))
    return np.maximum(sigma, floor)
