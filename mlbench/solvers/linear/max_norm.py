"""Any loss under a bound on the max-norm."""

from functools import reduce

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.linear.risk import Risk
from mlbench.solvers.linear.tail_norm import thin_svd
from mlbench.solvers.optimisation import Solution, minimise
from mlbench.solvers.threads import blocks, for_each

# A row that starts on the surface of its ball could never leave it.
_START_WITHIN = 0.98
# A's rows are taken in blocks that stay in the processor's cache, but are tall enough for BLAS.
_BLOCK_ENTRIES = 2**16
_LEAST_BLOCK_ROWS = 256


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

    vectors, _ = objective.unpack(minimum.x[0])
    value = max(float(minimum.values[0] - objective.offset), 0)
    M = objective.as_weights(minimum.x[0])
    solution = Solution(M, value, minimum.iterations, minimum.converged)
    return solution, vectors[:, :-1] * (float(np.sqrt(radius)) / _lengths(vectors))


class _OnSpheres:
    """The objective for L-BFGS, plus a constant `offset`.

    A point is one flat row. It holds d + L vectors of k + 1 coordinates, and then the intercept.
    Each vector is scaled to unit length, and its first k coordinates times √radius are a row of A
    or of B. The last takes up the slack, so that the row can lie inside its ball.
    """

    def __init__(self, risk: Risk, radius: float, ridge: float) -> None:
        self._risk = risk
        self._radius = float(radius)
        self._ridge = float(ridge)
        self._dtype = risk.features.dtype
        self._d = risk.features.d
        variances = risk.features.variances
        self._variances_and_ones = np.c_[variances, np.ones(self._d)].astype(self._dtype)
        self._L = risk.constant.shape[1]
        self.rank = min(self._d, self._L)
        self._blocks = blocks(self._d, max(_BLOCK_ENTRIES // self._L, _LEAST_BLOCK_ROWS))
        # A wide bound can let the loss fall to zero, where no gain is small beside what is left.
        self.offset = 0.1 * risk.at_constant.values.sum()

    def pack(self, factors: Array, intercept: Array) -> Array:
        """Return the point for [A; B], whose rows are first drawn inside their balls."""
        inside = factors / float(np.sqrt(self._radius))
        inside /= np.maximum(np.linalg.norm(inside, axis=1, keepdims=True) / _START_WITHIN, 1)
        slack = np.sqrt(1 - np.vecdot(inside, inside))
        return np.r_[np.c_[inside, slack].ravel(), intercept].astype(self._dtype)[None]

    def unpack(self, x: Array) -> tuple[Array, Array]:
        """Return views of a point's vectors, (d + L) × (k + 1), and of its intercept."""
        return x[: -self._L].reshape(self._d + self._L, self.rank + 1), x[-self._L :]

    def as_weights(self, x: Array) -> Array:
        """Return M = [W; b]."""
        vectors, intercept = self.unpack(x)
        B = self._scaled_B(vectors)
        M = np.empty((self._d + 1, self._L), self._dtype)
        M[-1] = intercept

        def fill(rows: slice) -> None:
            np.matmul(vectors[rows], B.T, out=M[rows])
            M[rows] /= _lengths(vectors[rows])

        for_each(fill, self._blocks)
        return M

    def __call__(self, points: Array, _: Array) -> tuple[Array, Array, Array]:
        vectors, _ = self.unpack(points[0])
        M = self.as_weights(points[0])
        loss = self._risk(M)
        label_curvatures = (loss.curvatures + 1e-9).astype(self._dtype)
        gradient, diagonal = np.empty_like(points), np.empty_like(points)
        gradients, intercept_gradient = self.unpack(gradient[0])
        diagonals, intercept_diagonal = self.unpack(diagonal[0])
        intercept_gradient[:], intercept_diagonal[:] = loss.gradient[-1], label_curvatures

        # The Hessian in W is taken for variances ⊗ label curvatures, plus the ridge's.
        twice_ridge = 2 * self._ridge
        B = self._scaled_B(vectors)
        along_B = np.stack([label_curvatures, np.full_like(label_curvatures, twice_ridge)]) @ B**2

        def differentiate(rows: slice) -> tuple[float, Array, Array]:
            """Fill in these rows of A. Return what they add to the penalty, and to B's terms."""
            slopes, penalty = loss.gradient[rows], 0.0
            if self._ridge:
                slopes = slopes + twice_ridge * M[rows]
                penalty = self._ridge * np.vecdot(M[rows], M[rows]).sum(dtype=np.float64)
            np.matmul(slopes, B, out=gradients[rows])
            np.matmul(self._variances_and_ones[rows], along_B, out=diagonals[rows])
            units, squares = _onto_spheres(vectors[rows], gradients[rows], diagonals[rows])
            return penalty, slopes.T @ units, self._variances_and_ones[rows].T @ squares

        parts = zip(*for_each(differentiate, self._blocks), strict=True)
        penalty, gradient_B, along_A = (reduce(np.add, part) for part in parts)
        of_B = slice(self._d, None)
        gradients[of_B] = self._radius * gradient_B
        diagonals[of_B] = np.outer(label_curvatures, along_A[0]) + twice_ridge * along_A[1]
        diagonals[of_B] *= self._radius**2
        gradients[of_B, -1] = diagonals[of_B, -1] = 0
        _onto_spheres(vectors[of_B], gradients[of_B], diagonals[of_B])
        return np.array([loss.values.sum() + penalty + self.offset]), gradient, diagonal

    def _scaled_B(self, vectors: Array) -> Array:
        """Return √radius·B, with a last column of zeros that leaves the slack out of products."""
        B = vectors[self._d :] * (self._radius / _lengths(vectors[self._d :]))
        B[:, -1] = 0
        return B


def _lengths(vectors: Array) -> Array:
    return np.sqrt(np.vecdot(vectors, vectors))[:, None]


def _onto_spheres(vectors: Array, gradient: Array, diagonal: Array) -> tuple[Array, Array]:
    """Turn a gradient and a Hessian's diagonal in the unit vectors into those in the `vectors`.

    Both are changed in place, and start with zeros for the slack. Returns the unit vectors, and
    their entries' squares.
    """
    inverse_lengths = 1 / _lengths(vectors)
    units = vectors * inverse_lengths
    squares = np.square(units)
    # Stretching a vector changes nothing, so only the part along its sphere counts.
    radial = np.vecdot(gradient, units)[:, None]
    gradient -= radial * units
    gradient *= inverse_lengths

    # The slack acts only by shrinking the other coordinates.
    diagonal[:, -1] = np.vecdot(diagonal, squares) * squares[:, -1]
    # The sphere's own curvature adds the radial slope. The rest keeps every entry positive.
    means = np.einsum("ik->i", diagonal)[:, None] / diagonal.shape[1]
    diagonal += np.abs(radial) + 1e-3 * means + 1e-20
    diagonal *= np.square(inverse_lengths)
    return units, squares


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
