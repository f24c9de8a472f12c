"""The squared loss with a penalty on the tail of the singular values."""

from dataclasses import dataclass

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.linear.penalties import TailNorm
from mlbench.solvers.linear.spectral import SpectralProblem
from mlbench.solvers.solution import Solution

_MAX_MOMENTUM = 0.95
_NEWTON_STEPS = 2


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
    best, streak, converged, iteration = None, 0, False, 0
    while iteration < max_iter and not converged:
        iteration += 1
        current = _proximal_step(problem, penalty, point)
        decrease = best.objective - current.objective if best else np.inf
        if decrease < -noise and streak > 1:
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
    return Solution(best.MR @ best.R[:, : len(best.sigma)].T, best.objective, iteration, converged)


@dataclass(frozen=True)
class _Iterate:
    """M by its k positive singular values, a basis R (m × m) that starts with their right
    vectors, and the products MR (r × k) and GR (r × m)."""

    sigma: Array
    R: Array
    MR: Array
    GR: Array
    objective: float


def _proximal_step(problem: SpectralProblem, penalty: TailNorm, M: Array) -> _Iterate:
    """Step down the gradient, keep the first θ singular values and soft-threshold the rest."""
    eigenvalues, G = problem.eigenvalues[:, None], problem.G
    step = 1 / (2 * problem.largest_eigenvalue)
    target = (1 - 2 * step * eigenvalues) * M + 2 * step * G
    values, R, resolution = _right_singular_pairs(problem, target, penalty.theta)
    shrunk = penalty.shrink(values, step)
    rank = np.count_nonzero(shrunk > resolution * values[0])
    sigma = shrunk[:rank]
    MR, GR = target @ (R[:, :rank] * (sigma / values[:rank])), G @ R
    loss = problem.label_variance + np.vdot(MR, eigenvalues * MR - 2 * GR[:, :rank])
    return _Iterate(sigma, R, MR, GR, float(max(loss, 0) + penalty.value(sigma)))


def _right_singular_pairs(
    problem: SpectralProblem, M: Array, theta: int
) -> tuple[Array, Array, float]:
    """Return M's singular values, its right vectors, and the values' relative resolution.

    The Gram matrix is several times quicker than an SVD, but resolves half as many digits.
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
    kept = 2 * np.linalg.norm(current.GR, axis=0) > np.maximum(2 * D, 1e-14 * problem.c_max)
    kept[penalty.rank or len(kept) :] = False
    GR, D = current.GR[:, kept], D[kept]
    sigma = _column_lengths(eigenvalues, GR, D, sigma[kept])
    A = GR / ((eigenvalues + D / sigma) * np.sqrt(sigma))
    whitened = A * np.sqrt(eigenvalues)
    curvature, pull = whitened.T @ whitened + np.diag(D), A.T @ problem.G
    try:
        return A @ np.linalg.solve(curvature, pull)
    except np.linalg.LinAlgError:
        # Unpenalised columns can coincide, as when θ exceeds the rank of the labels.
        return A @ np.linalg.lstsq(curvature, pull)[0]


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
