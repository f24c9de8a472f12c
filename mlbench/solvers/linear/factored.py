"""Any loss with a penalty on the singular values, through the factors of W."""

import itertools
from dataclasses import dataclass

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.lbfgs import minimise
from mlbench.solvers.linear.penalties import TailNorm
from mlbench.solvers.linear.risk import Risk, RiskValue
from mlbench.solvers.linear.singular import thin_svd
from mlbench.solvers.solution import Solution

# The rank is reviewed after this many iterations, then after three times as many, and so on.
_FIRST_REVIEW = 8
# The preconditioner costs as much as a gradient, so it serves this many iterations.
_PRECONDITIONER_LIFE = 4


@dataclass(frozen=True)
class _Point:
    """W = U·diag(σ)·Vᵀ and the intercept, with the loss and the ridge term evaluated there."""

    U: Array
    sigma: Array
    V: Array
    M: Array
    at: RiskValue
    objective: float


def solve_factored(
    risk: Risk, penalty: TailNorm, ridge: float, start: Array, tol: float, max_iter: int
) -> Solution:
    """Minimise risk(M) + penalty(W) + ridge·‖W‖²_F over M = [W; b], (d + 1) × L, from `start`.

    The tail norm is the least Σ_{j>θ} (‖aⱼ‖² + ‖bⱼ‖²)/2 over W = ABᵀ, which is smooth, so L-BFGS
    runs on the factors. Between its runs, directions that do not pay their penalty are dropped,
    and those along which the gradient exceeds it are added. When neither step gains, the
    optimality condition holds: the minimum is global if the problem is convex.
    """
    problem = _Problem(risk, penalty, ridge)
    point, iterations, budget, settled = problem.point(start), 0, _FIRST_REVIEW, False
    while True:
        reviewed = problem.add_directions(problem.drop_directions(point))
        converged = settled and point.objective - reviewed.objective <= 10 * tol * point.objective
        if converged or iterations >= max_iter:
            return Solution(reviewed.M, reviewed.objective, iterations, converged)
        M, used, settled = problem.descend(reviewed, tol, min(budget, max_iter - iterations))
        point, iterations, budget = problem.point(M), iterations + max(used, 1), 3 * budget


@dataclass(frozen=True)
class _Problem:
    risk: Risk
    penalty: TailNorm
    ridge: float

    def evaluate(self, M: Array) -> tuple[float, RiskValue]:
        at = self.risk(M)
        if not self.ridge:
            return at.values.sum(), at
        at.gradient[:-1] += 2 * self.ridge * M[:-1]
        return at.values.sum() + self.ridge * np.square(M[:-1]).sum(dtype=np.float64), at

    def point(self, M: Array) -> _Point:
        U, sigma, V = thin_svd(M[:-1])
        resolved = sigma > 30 * np.finfo(M.dtype).eps * sigma.max(initial=0)
        return self.assemble(U[:, resolved], sigma[resolved], V[:, resolved], M[-1])

    def assemble(self, U: Array, sigma: Array, V: Array, intercept: Array) -> _Point:
        order = np.argsort(-sigma)[: self.penalty.rank]
        U, sigma, V = U[:, order], sigma[order], V[:, order]
        M = np.vstack([U * sigma @ V.T, intercept]).astype(self.risk.features.dtype)
        value, at = self.evaluate(M)
        return _Point(U, sigma, V, M, at, value + self.penalty.value(sigma))

    def curvatures(self, U: Array, V: Array, at: RiskValue) -> Array:
        """Estimate the second derivative along each uⱼvⱼᵀ."""
        along_labels = at.curvatures @ np.square(V)
        return self.risk.features.variances_along(U) * along_labels + 2 * self.ridge + 1e-30

    def drop_directions(self, point: _Point) -> _Point:
        """Drop the directions that a Newton step would take to zero, if that gains."""
        U, sigma, V = point.U, point.sigma, point.V
        weights = self.penalty.weights(len(sigma))
        slopes = np.einsum("dk,dk->k", U, point.at.gradient[:-1] @ V) + weights
        kept = (weights == 0) | (slopes < sigma * self.curvatures(U, V, point.at))
        if kept.all():
            return point
        smaller = self.assemble(U[:, kept], sigma[kept], V[:, kept], point.M[-1])
        return smaller if smaller.objective <= (1 + 1e-8) * point.objective else point

    def add_directions(self, point: _Point) -> _Point:
        """Take a damped Newton step along each new direction whose slope exceeds its penalty."""
        rank, outside = len(point.sigma), -point.at.gradient[:-1].astype(np.float64)
        room = min(*outside.shape, self.penalty.rank or len(outside)) - rank
        if room == 0:
            return point
        outside -= point.U @ (point.U.T @ outside)
        outside -= outside @ point.V @ point.V.T
        weights = self.penalty.weights(rank + room)[rank:]
        U, slopes, V = thin_svd(outside, above=weights[0])
        count = np.count_nonzero(np.cumprod(slopes[:room] > weights[: len(slopes)]))
        U, V, excess = U[:, :count], V[:, :count], slopes[:count] - weights[:count]
        sigma = excess / self.curvatures(U, V, point.at)
        for damping in 3.0 ** -np.arange(12):
            if damping * (excess @ sigma) <= 1e-10 * point.objective + 1e-14:
                break
            sizes = np.r_[point.sigma, damping * sigma]
            larger = self.assemble(np.c_[point.U, U], sizes, np.c_[point.V, V], point.M[-1])
            if larger.objective < point.objective:
                return larger
        return point

    def descend(self, point: _Point, tol: float, max_iter: int) -> tuple[Array, int, bool]:
        """Run L-BFGS on the balanced factors and the intercept."""
        dtype, (d, rank) = self.risk.features.dtype, point.U.shape
        weights, ridge = self.penalty.weights(rank).astype(dtype), 2 * self.ridge

        calls, diagonal = itertools.count(), np.zeros(0)

        def unpack(x: Array) -> tuple[Array, Array]:
            return x[: d * rank].reshape(d, rank), x[d * rank :].reshape(-1, rank + 1)

        def pack(*parts: Array) -> Array:
            return np.concatenate([part.ravel() for part in parts], dtype=dtype)[None]

        def objective(points: Array, _: Array) -> tuple[Array, Array, Array]:
            nonlocal diagonal
            A, extended = unpack(points[0])
            B = extended[:, :-1]
            renew = next(calls) % _PRECONDITIONER_LIFE == 0
            value, in_A, in_B, along_A, along_B = self.risk.factored(A, extended, renew)
            AA, BB = (each.T @ each for each in (A.astype(float), B.astype(float)))
            value += (weights @ (AA + BB).diagonal() + ridge * np.vdot(AA, BB)) / 2
            pull_A, pull_B = ((np.diag(weights) + ridge * each).astype(dtype) for each in (BB, AA))
            in_A += A @ pull_A
            in_B[:, :-1] += B @ pull_B
            if renew:
                # A feature whose rows are all far from their margins must not take an endless step.
                along_A += 0.03 * along_A.sum(axis=0) * shares + pull_A.diagonal() + 1e-20
                along_B += 1e-9 * along_B.max(axis=0) + np.append(pull_B.diagonal(), 1e-9) + 1e-20
                diagonal = pack(along_A, along_B)
            return np.array([value]), pack(in_A, in_B), diagonal.copy()

        variances = self.risk.features.variances
        shares = (variances / (variances.sum() or 1)).astype(dtype)[:, None]
        root = np.sqrt(point.sigma)
        found = minimise(
            objective, pack(point.U * root, np.c_[point.V * root, point.M[-1]]), tol, max_iter
        )
        A, B = unpack(found.x[0])
        return (
            np.vstack([A.astype(float) @ B[:, :-1].T, B[:, -1]]),
            found.iterations,
            found.converged,
        )
