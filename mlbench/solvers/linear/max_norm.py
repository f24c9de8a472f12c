"""Any loss under a bound on the max-norm."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.linear.risk import Risk
from mlbench.solvers.linear.tail_norm import thin_svd
from mlbench.solvers.optimisation import Solution, minimise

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
    objective = _OnSpheres(risk, radius, ridge)
    if start is None:
        start = _steepest_factors(risk, objective.rank, radius), risk.constant[-1]
    minimum = minimise(objective, objective.pack(*start), tol, max_iter)

    units, _, intercept = objective.unpack(minimum.x[0])
    value = max(float(minimum.values[0] - objective.offset), 0)
    M = objective.as_weights(units, intercept)
    solution = Solution(M, value, minimum.iterations, minimum.converged)
    return solution, float(np.sqrt(radius)) * units[:, :-1]


class _OnSpheres:
    """The objective for L-BFGS, plus a constant `offset`.

    A point is one flat row. It holds d + L vectors of k + 1 coordinates, and then the intercept.
    Each vector is scaled to unit length, and its first k coordinates times √radius are a row of A
    or of B. The last takes up the slack, so that the row can lie inside its ball.
    """

    def __init__(self, risk: Risk, radius: float, ridge: float) -> None:
        self._risk = risk
        self._radius = radius
        self._ridge = ridge
        self._dtype = risk.features.dtype
        self._variances = risk.features.variances.astype(self._dtype)
        self._d = risk.features.d
        self._L = risk.constant.shape[1]
        self.rank = min(self._d, self._L)
        # A wide bound can let the loss fall to zero, where no gain is small beside what is left.
        self.offset = 0.1 * risk.at_constant.values.sum()

    def pack(self, factors: Array, intercept: Array) -> Array:
        """Return the point for [A; B], whose rows are first drawn inside their balls."""
        inside = factors / float(np.sqrt(self._radius))
        inside /= np.maximum(np.linalg.norm(inside, axis=1, keepdims=True) / _START_WITHIN, 1)
        slack = np.sqrt(1 - np.vecdot(inside, inside))
        return np.r_[np.c_[inside, slack].ravel(), intercept].astype(self._dtype)[None]

    def unpack(self, x: Array) -> tuple[Array, Array, Array]:
        """Return a point's unit vectors, the lengths that they had, and its intercept."""
        vectors = x[: -self._L].reshape(self._d + self._L, self.rank + 1)
        lengths = np.sqrt(np.vecdot(vectors, vectors))[:, None]
        return vectors / lengths, lengths, x[-self._L :]

    def as_weights(self, units: Array, intercept: Array) -> Array:
        """Return M = [W; b]."""
        d = self._d
        return np.vstack([self._radius * (units[:d, :-1] @ units[d:, :-1].T), intercept])

    def __call__(self, points: Array, _: Array) -> tuple[Array, Array, Array]:
        d = self._d
        units, lengths, intercept = self.unpack(points[0])
        M = self.as_weights(units, intercept)
        loss = self._risk(M)
        value = loss.values.sum() + self._ridge * np.square(M[:-1]).sum(dtype=np.float64)

        in_product = self._radius * (loss.gradient[:-1] + 2 * self._ridge * M[:-1])
        gradient = np.zeros_like(units)
        gradient[:d, :-1] = in_product @ units[d:, :-1]
        gradient[d:, :-1] = in_product.T @ units[:d, :-1]
        # Stretching a vector changes nothing, so only the part along its sphere counts.
        radial = np.vecdot(gradient, units)[:, None]
        gradient -= radial * units

        label_curvatures = (loss.curvatures + 1e-9).astype(self._dtype)
        diagonal = self._diagonal(units, label_curvatures, radial)
        return (
            np.array([value + self.offset]),
            np.concatenate([(gradient / lengths).ravel(), loss.gradient[-1]])[None],
            np.concatenate([(diagonal / lengths**2).ravel(), label_curvatures])[None],
        )

    def _diagonal(self, units: Array, label_curvatures: Array, radial: Array) -> Array:
        """Estimate the Hessian's diagonal in the unit vectors."""
        d, variances, ridge = self._d, self._variances, self._ridge
        A2, B2 = np.square(units[:d, :-1]), np.square(units[d:, :-1])
        diagonal = np.empty_like(units)
        diagonal[:d, :-1] = np.outer(variances, label_curvatures @ B2) + 2 * ridge * B2.sum(axis=0)
        diagonal[d:, :-1] = np.outer(label_curvatures, variances @ A2) + 2 * ridge * A2.sum(axis=0)
        # The slack acts only by shrinking the other coordinates.
        diagonal[:, -1] = np.vecdot(diagonal[:, :-1], np.square(units[:, :-1]))
        diagonal[:, -1] *= np.square(units[:, -1])
        diagonal *= self._radius**2
        # The sphere's own curvature adds the radial slope. The rest keeps every entry positive.
        diagonal += np.abs(radial) + 1e-3 * diagonal.mean(axis=1, keepdims=True) + 1e-20
        return diagonal


def _steepest_factors(risk: Risk, rank: int, radius: float) -> Array:
    """Return the [A; B] of a short step down the gradient at W = 0."""
    U, sigma, V = thin_svd(-risk.at_constant.gradient[:-1])
    factors = np.zeros((len(U) + len(V), rank))
    if not len(sigma):
        return factors
    factors[:, : len(sigma)] = np.r_[U, V] * np.sqrt(sigma)
    curvatures = risk.features.variances_along(U) * (risk.at_constant.curvatures @ np.square(V))
    newton_step = sigma @ sigma / (curvatures @ np.square(sigma))
    factors *= np.sqrt(min(newton_step, radius / np.vecdot(factors, factors).max()))

    # A column of zeros would stay so, and noise lets any rank grow. But a feature that never varies
    # has no gradient, and must keep no weight.
    may_move = np.r_[risk.features.variances > 0, np.ones(len(V))][:, None]
    noise = np.random.RandomState(0).normal(size=factors.shape)
    factors += 0.01 * factors.std() * may_move * noise
    return factors
