"""Any loss under a bound on the max-norm."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.lbfgs import minimise
from mlbench.solvers.linear.risk import Risk
from mlbench.solvers.linear.singular import thin_svd
from mlbench.solvers.solution import Solution

# A row that starts on the surface of its ball could never leave it.
_START_WITHIN = 0.98


def solve_max_norm(
    risk: Risk,
    radius: float,
    ridge: float,
    start: tuple[Array, Array] | None,
    tol: float,
    max_iter: int,
) -> tuple[Solution, Array]:
    """Minimise risk(M) + ridge·‖W‖²_F over M = [W; b], subject to ‖W‖_max ≤ radius.

    That bound holds if and only if W = ABᵀ with no row of A (d × k) or B (L × k) longer than
    √radius, and k = min(d, L) loses nothing. Each row gets one more coordinate and is written as
    √radius times a unit vector, which leaves L-BFGS no constraint to keep.

    Returns the solution and [A; B]. `start` is such a pair of factors and an intercept.
    """
    features, dtype = risk.features, risk.features.dtype
    d, L = features.d, risk.constant.shape[1]
    rank, root = min(d, L), float(np.sqrt(radius))
    variances = features.variances.astype(dtype)
    # A wide bound can let the loss fall to zero, where no gain is small beside what is left.
    offset = 0.1 * risk.at_constant.values.sum()

    def unpack(x: Array) -> tuple[Array, Array, Array]:
        rows = x[:-L].reshape(d + L, rank + 1)
        lengths = np.sqrt(np.vecdot(rows, rows))[:, None]
        return rows / lengths, lengths, x[-L:]

    def matrix(units: Array, intercept: Array) -> Array:
        return np.vstack([radius * (units[:d, :-1] @ units[d:, :-1].T), intercept])

    def objective(points: Array, _: Array) -> tuple[Array, Array, Array]:
        units, lengths, intercept = unpack(points[0])
        M, A, B = matrix(units, intercept), units[:d, :-1], units[d:, :-1]
        at, curvatures = risk(M), np.empty_like(units)
        G = radius * (at.gradient[:-1] + 2 * ridge * M[:-1])
        gradient = np.zeros_like(units)
        gradient[:d, :-1], gradient[d:, :-1] = G @ B, G.T @ A
        pressure = np.vecdot(gradient, units)[:, None]
        gradient -= pressure * units
        by_label = (at.curvatures + 1e-9).astype(dtype)
        A2, B2 = np.square(A), np.square(B)
        curvatures[:d, :-1] = np.outer(variances, by_label @ B2) + 2 * ridge * B2.sum(axis=0)
        curvatures[d:, :-1] = np.outer(by_label, variances @ A2) + 2 * ridge * A2.sum(axis=0)
        curvatures[:, -1] = np.vecdot(curvatures[:, :-1], np.square(units[:, :-1]))
        curvatures[:, -1] *= np.square(units[:, -1])
        curvatures *= radius**2
        curvatures += np.abs(pressure) + 1e-3 * curvatures.mean(axis=1, keepdims=True) + 1e-20
        value = at.values.sum() + ridge * np.square(M[:-1]).sum(dtype=np.float64)
        return (
            np.array([value + offset]),
            np.concatenate([(gradient / lengths).ravel(), at.gradient[-1]])[None],
            np.concatenate([(curvatures / lengths**2).ravel(), by_label])[None],
        )

    factors, intercept = start or (_steepest_factors(risk, rank, radius), risk.constant[-1])
    inside = factors / root
    inside /= np.maximum(np.linalg.norm(inside, axis=1, keepdims=True) / _START_WITHIN, 1)
    slack = np.sqrt(1 - np.vecdot(inside, inside))
    x = np.r_[np.c_[inside, slack].ravel(), intercept].astype(dtype)
    found = minimise(objective, x[None], tol, max_iter)
    units, _, intercept = unpack(found.x[0])
    M = matrix(units, intercept)
    solution = Solution(
        M, max(float(found.values[0] - offset), 0), found.iterations, found.converged
    )
    return solution, root * units[:, :-1]


def _steepest_factors(risk: Risk, rank: int, radius: float) -> Array:
    """Factor a short step down the gradient, with every column alive so that any rank can grow."""
    U, sigma, V = thin_svd(-risk.at_constant.gradient[:-1])
    factors = np.zeros((len(U) + len(V), rank))
    factors[:, : len(sigma)] = np.r_[U, V] * np.sqrt(sigma)
    if len(sigma):
        curvature = risk.features.variances_along(U) * (risk.at_constant.curvatures @ np.square(V))
        newton = sigma @ sigma / (curvature @ np.square(sigma))
        factors *= np.sqrt(min(newton, radius / np.vecdot(factors, factors).max()))
        # A feature that never varies has no gradient, and must keep no weight.
        alive = np.r_[risk.features.variances > 0, np.ones(len(V))][:, None]
        noise = np.random.RandomState(0).normal(size=factors.shape)
        factors += 0.01 * factors.std() * alive * noise
    return factors
