"""Mehrotra's interior-point method for a support vector machine on a few features."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel

_MAX_ITERATIONS = 60
_ANY_ORDER = {"reassoc", "contract"}


@kernel(fastmath=_ANY_ORDER)
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel
def _set_margins(Z: Array, w: Array, out: Array) -> None:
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
def solve_svm(Z: Array, costs: Array, C: float, tol: float, w: Array) -> None:
    """Minimise ½‖w‖² + C Σᵢ cᵢ·max(0, 1 − (w, δ)ᵀzᵢ) into `w`, zero at first, which ends with δ.

    Z is (k + 1) × n: each row's features and a 1, times its sign. c is `costs` (n).
    """
    size, n = Z.shape
    # The multipliers of the margin and of ξ ≥ 0, which sum to c; and their slacks, s and ξ.
    a, b, s, x = costs / 2, costs / 2, np.ones(n), np.ones(n)
    margins, weights, pull, da = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    ds, dx, over_a, over_b = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    residual, step, matrix = np.empty(size), np.empty(size), np.empty((size, size))
    for _ in range(_MAX_ITERATIONS):
        _set_margins(Z, w, margins)
        gap, value, error = _dot(a, s) + _dot(b, x), 0.0, 0.0
        for i in range(n):
            value += costs[i] * max(1 - margins[i], 0.0)
        for j in range(size):
            penalty = w[j] / C if j < size - 1 else 0.0
            residual[j] = penalty - _dot(Z[j], a)
            value += penalty * w[j] / 2
            error += abs(residual[j] * w[j]) if j < size - 1 else abs(residual[j])
        if gap + error <= tol * value:
            return

        # Newton's system, with everything but (w, δ) eliminated.
        for i in range(n):
            over_a[i], over_b[i], ds[i], dx[i] = 1 / a[i], 1 / b[i], 0, 0
        for i in range(n):
            weights[i] = 1 / (s[i] * over_a[i] + x[i] * over_b[i])
        for j in range(size):
            for i in range(n):
                pull[i] = weights[i] * Z[j, i]
            for k in range(j + 1):
                matrix[j, k] = _dot(pull, Z[k])
            matrix[j, j] = (matrix[j, j] + (j < size - 1) / C) * (1 + 1e-13)

        # The predictor aims at zero and the corrector at its target; ds and dx first hold the aims.
        for is_predictor in (True, False):
            for i in range(n):
                pull[i] = weights[i] * (1 - margins[i] + ds[i] - dx[i])
            for j in range(size):
                step[j] = _dot(Z[j], pull) - residual[j]
            _solve_symmetric(matrix, step)
            _set_margins(Z, step, da)
            for i in range(n):
                da[i] = pull[i] - weights[i] * da[i]
            for i in range(n):
                ds[i] -= s[i] * (1 + over_a[i] * da[i])
                dx[i] -= x[i] * (1 - over_b[i] * da[i])
            shrinking = 0.99
            for i in range(n):
                of_duals = max(-da[i] * over_a[i], da[i] * over_b[i])
                shrinking = max(shrinking, max(of_duals, max(-ds[i] / s[i], -dx[i] / x[i])))
            length = 0.99 / shrinking
            if is_predictor:
                reached = 0.0
                for i in range(n):
                    reached += (a[i] + length * da[i]) * (s[i] + length * ds[i])
                    reached += (b[i] - length * da[i]) * (x[i] + length * dx[i])
                target = (reached / gap) ** 3 * gap / (2 * n)
                for i in range(n):
                    ds[i] = (target - da[i] * ds[i]) * over_a[i]
                    dx[i] = (target + da[i] * dx[i]) * over_b[i]
        for j in range(size):
            w[j] += length * step[j]
        for i in range(n):
            a[i], b[i] = a[i] + length * da[i], b[i] - length * da[i]
        for i in range(n):
            s[i], x[i] = s[i] + length * ds[i], x[i] + length * dx[i]
