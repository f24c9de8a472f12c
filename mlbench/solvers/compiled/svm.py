"""Mehrotra's interior-point method for a support vector machine on a few features.

Each row has the constraints margin + ξ − 1 = s ≥ 0 and ξ ≥ 0, with the multipliers a and b, which
sum to its cost. At the minimum, a·s and b·ξ are zero. The code writes x for ξ, and da, ds and dx
for the steps; b's step is −da. The loops are written out, so that they allocate nothing.
"""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel

_MAX_ITERATIONS = 60
# A step goes at most this share of the way to the nearest bound.
_TO_BOUND = 0.99
_ANY_ORDER = {"reassoc", "contract"}


@kernel(fastmath=_ANY_ORDER)
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel
def _set_margins(Z: Array, w: Array, out: Array) -> None:
    """Set `out` to Zᵀw."""
    for i in range(len(out)):
        out[i] = 0
    for j in range(len(w)):
        weight = w[j]
        for i in range(len(out)):
            out[i] += weight * Z[j, i]


@kernel
def _solve_symmetric(lower: Array, vector: Array) -> None:
    """Solve a small positive definite system in place, by elimination on its lower triangle."""
    size, A = len(vector), lower.copy()
    for j in range(size):
        A[j, j] = max(A[j, j], 1e-15 * lower[j, j])
        for i in range(j + 1, size):
            factor = A[i, j] / A[j, j]
            vector[i] -= factor * vector[j]
            for k in range(j + 1, i + 1):
                A[i, k] -= factor * A[k, j]
    for j in range(size - 1, -1, -1):
        for i in range(j + 1, size):
            vector[j] -= A[i, j] * vector[i]
        vector[j] /= A[j, j]


@kernel(fastmath=_ANY_ORDER)
def _set_residual(
    Z: Array, costs: Array, C: float, w: Array, a: Array, margins: Array, residual: Array
) -> tuple[float, float]:
    """Set the Lagrangian's gradient in (w, δ). Return the objective over C, and that error."""
    size = len(w)
    value, error = 0.0, 0.0
    for i in range(len(margins)):
        value += costs[i] * max(1 - margins[i], 0.0)
    for j in range(size):
        is_weight = j < size - 1
        penalty = w[j] / C if is_weight else 0.0
        residual[j] = penalty - _dot(Z[j], a)
        value += penalty * w[j] / 2
        error += abs(residual[j] * w[j]) if is_weight else abs(residual[j])
    return value, error


@kernel(fastmath=_ANY_ORDER)
def _set_newton_matrix(Z: Array, weights: Array, C: float, scratch: Array, matrix: Array) -> None:
    """Set the lower triangle of Z·diag(weights)·Zᵀ, plus 1/C on the diagonal but for δ."""
    size, n = Z.shape
    for j in range(size):
        for i in range(n):
            scratch[i] = weights[i] * Z[j, i]
        for k in range(j + 1):
            matrix[j, k] = _dot(scratch, Z[k])
        matrix[j, j] = (matrix[j, j] + (j < size - 1) / C) * (1 + 1e-13)


@kernel(fastmath=_ANY_ORDER)
def _set_steps(system: tuple, point: tuple, steps: tuple, scratch: Array, step: Array) -> float:
    """Solve Newton's system for `step` in (w, δ) and for `steps`, and return how far to go.

    On entry, ds and dx hold the aims for a·s and b·ξ, divided by a and by b.
    """
    Z, margins, weights, matrix, residual = system
    over_a, over_b, s, x = point
    da, ds, dx = steps
    n = len(margins)
    for i in range(n):
        scratch[i] = weights[i] * (1 - margins[i] + ds[i] - dx[i])
    for j in range(len(step)):
        step[j] = _dot(Z[j], scratch) - residual[j]
    _solve_symmetric(matrix, step)
    _set_margins(Z, step, da)
    for i in range(n):
        da[i] = scratch[i] - weights[i] * da[i]
    for i in range(n):
        ds[i] -= s[i] * (1 + over_a[i] * da[i])
        dx[i] -= x[i] * (1 - over_b[i] * da[i])

    # The largest share of itself that a whole step would take from any of a, b, s and ξ.
    shrinking = _TO_BOUND
    for i in range(n):
        of_duals = max(-da[i] * over_a[i], da[i] * over_b[i])
        shrinking = max(shrinking, max(of_duals, max(-ds[i] / s[i], -dx[i] / x[i])))
    return _TO_BOUND / shrinking


@kernel(fastmath=_ANY_ORDER)
def solve_svm(Z: Array, costs: Array, C: float, tol: float, w: Array) -> None:
    """Minimise ½‖w‖² + C Σᵢ cᵢ·max(0, 1 − (w, δ)ᵀzᵢ) into `w`, zero at first, which ends with δ.

    Z is (k + 1) × n: each row's features and a 1, times its sign. c is `costs` (n).
    """
    size, n = Z.shape
    a, b, s, x = costs / 2, costs / 2, np.ones(n), np.ones(n)
    da, ds, dx = np.empty(n), np.empty(n), np.empty(n)
    over_a, over_b = np.empty(n), np.empty(n)
    margins, weights, scratch = np.empty(n), np.empty(n), np.empty(n)
    residual, step, matrix = np.empty(size), np.empty(size), np.empty((size, size))
    system = Z, margins, weights, matrix, residual
    point, steps = (over_a, over_b, s, x), (da, ds, dx)
    for _ in range(_MAX_ITERATIONS):
        _set_margins(Z, w, margins)
        gap = _dot(a, s) + _dot(b, x)
        value, error = _set_residual(Z, costs, C, w, a, margins, residual)
        if gap + error <= tol * value:
            return

        # Newton's system, with everything but (w, δ) eliminated.
        for i in range(n):
            over_a[i], over_b[i], ds[i], dx[i] = 1 / a[i], 1 / b[i], 0, 0
        for i in range(n):
            weights[i] = 1 / (s[i] * over_a[i] + x[i] * over_b[i])
        _set_newton_matrix(Z, weights, C, scratch, matrix)

        # The predictor aims at no gap. How far it gets sets the corrector's aim.
        length = _set_steps(system, point, steps, scratch, step)
        reached = 0.0
        for i in range(n):
            reached += (a[i] + length * da[i]) * (s[i] + length * ds[i])
            reached += (b[i] - length * da[i]) * (x[i] + length * dx[i])
        target = (reached / gap) ** 3 * gap / (2 * n)
        for i in range(n):
            ds[i] = (target - da[i] * ds[i]) * over_a[i]
            dx[i] = (target + da[i] * dx[i]) * over_b[i]
        length = _set_steps(system, point, steps, scratch, step)

        for j in range(size):
            w[j] += length * step[j]
        for i in range(n):
            a[i], b[i] = a[i] + length * da[i], b[i] - length * da[i]
        for i in range(n):
            s[i], x[i] = s[i] + length * ds[i], x[i] + length * dx[i]
