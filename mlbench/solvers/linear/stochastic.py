"""The LRML paper's optimiser: mini-batch proximal gradient (its Algorithm 1)."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, svds

from mlbench._utils.arrays import Array, known_shares
from mlbench.solvers.linear.centred import Centred
from mlbench.solvers.linear.penalties import TailNorm
from mlbench.solvers.linear.singular import thin_svd
from mlbench.solvers.linear.variance_control import ControlVariate
from mlbench.solvers.losses import Loss

HISTORY_EVERY = 20
# After this many iterations the step has halved; it falls as 1/k, as convergence needs.
_HALF_LIFE = 200
# Lanczos pays only for a small part of a large spectrum.
_LANCZOS_SHARE = 0.15
_SPARE_VALUES = 5


@dataclass(frozen=True)
class Iterate:
    """W = U·diag(σ)·Vᵀ, with U d × r and V L × r, and the intercept of the centred features."""

    U: Array
    sigma: Array
    V: Array
    intercept: Array

    def distance(self, other: "Iterate") -> float:
        """‖W − W′‖_F, from the factors."""
        shared = (self.U.T @ other.U) * (self.V.T @ other.V)
        squares = self.sigma @ self.sigma + other.sigma @ other.sigma
        return float(np.sqrt(max(squares - 2 * self.sigma @ shared @ other.sigma, 0)))


@dataclass(frozen=True)
class Descent:
    """The last iterate, and rows of (iteration, objective)."""

    last: Iterate
    history: Array
    converged: bool


@dataclass(frozen=True)
class StochasticProblem:
    """(1/n) Σᵢ Σₗ loss(yᵢₗ, wₗᵀxᵢ + bₗ) + penalty(W) + ridge·‖W‖²_F, for X n × d and Y n × L.

    With a `mask`, n × L, the sum runs over its true entries.
    """

    data: Centred
    loss: Loss
    penalty: TailNorm
    ridge: float
    as_printed: bool
    mask: Array | None = None

    def start(self, random: np.random.RandomState | None = None) -> Iterate:
        """W = 0, or a random W of low rank whose scores are of order 1."""
        d, L = self.data.d, self.data.Y.shape[1]
        intercept = self.loss.best_constant(known_shares(self.data.Y, self.mask))
        if random is None:
            return Iterate(np.zeros((d, 0)), np.zeros(0), np.zeros((L, 0)), intercept)
        rank = min(self.penalty.theta + 1, d, L)
        # Combinations of the rows, since no gradient would ever correct any other part of W.
        combined = self._combine(slice(None), random.normal(size=(self.data.n, rank)))
        U, _, V = thin_svd(combined @ random.normal(size=(rank, L)))
        spread = np.square(self.data.X @ U - self.data.offset @ U).mean(axis=0)
        return Iterate(
            U, np.sort(np.sqrt(self.data.label_variance / (rank * spread)))[::-1], V, intercept
        )

    def mean_loss(self, at: Iterate, rows: Array | slice) -> tuple[float, Array]:
        """Return the mean loss of the rows, and its slope in each of their scores."""
        positive = self.data.Y[rows]
        scores = (self.data.X[rows] @ at.U - self.data.offset @ at.U) * at.sigma @ at.V.T
        scores += at.intercept
        totals, slopes, _ = self.loss.known_terms(
            np.where(positive, 2 * self.loss.threshold - scores, scores),
            None if self.mask is None else self.mask[rows],
        )
        return totals.sum() / len(scores), np.where(positive, -slopes, slopes)

    def objective(self, at: Iterate) -> float:
        """Return the mean loss over all the rows, plus the penalties."""
        penalties = self.penalty.value(at.sigma) + self.ridge * at.sigma @ at.sigma
        return float(self.mean_loss(at, slice(None))[0] + penalties)

    def gradient(
        self, at: Iterate, batch: Array, slopes: Array, control: ControlVariate | None
    ) -> Array:
        """Estimate the loss's gradient in W (d × L) from a batch, by equation 28 if controlled."""
        if control is None:
            return self._combine(batch, slopes)
        adjusted, expectation = control.adjust(at.U * at.sigma, at.V, batch, -slopes / 2)
        return self._combine(batch, adjusted) + expectation

    def _combine(self, rows: Array | slice, weights: Array) -> Array:
        total = self.data.X[rows].T @ weights - np.outer(self.data.offset, weights.sum(axis=0))
        return total / len(weights)

    def threshold(self, at: Iterate, gradient: Array, step: float, intercept: Array) -> Iterate:
        """Equation 19: the conditional singular value thresholding of W − step·gradient."""
        A, V, count = at.U * at.sigma, at.V, max(len(at.sigma), self.penalty.theta) + _SPARE_VALUES

        def times(right: Array) -> Array:
            return A @ (V.T @ right) - step * (gradient @ right)

        def transposed_times(left: Array) -> Array:
            return V @ (A.T @ left) - step * (gradient.T @ left)

        operator = LinearOperator(
            gradient.shape, times, transposed_times, times, float, transposed_times
        )
        while count <= _LANCZOS_SHARE * min(gradient.shape) and gradient.any():
            start = np.random.RandomState(0).normal(size=min(gradient.shape))
            left, sigma, right = svds(operator, count, tol=1e-6, v0=start)
            order = np.argsort(-sigma)
            left, sigma, right = left[:, order], sigma[order], right.T[:, order]
            if sigma[-1] <= step * self.penalty.C:
                break
            count *= 2
        else:
            left, sigma, right = thin_svd(A @ V.T - step * gradient)
        sigma = self.penalty.shrink(sigma, step, self.as_printed) / (1 + 2 * step * self.ridge)
        return Iterate(left[:, sigma > 0], sigma[sigma > 0], right[:, sigma > 0], intercept)


def descend(
    problem: StochasticProblem,
    at: Iterate,
    random: np.random.RandomState,
    batch_size: int,
    controlled: bool,
    tol: float,
    max_iter: int,
) -> Descent:
    """Iterate until W changes by less than `tol`, in the Frobenius norm.

    The step is halved until equation 20 holds on the batch: the loss at the new point is at most
    its linear estimate plus ‖change‖²/(2·step).
    """
    data = problem.data
    control = ControlVariate(data) if controlled else None
    # The intercept steps as a feature of this variance would, so that it does not limit the step.
    variance = float(data.variances().max()) or 1.0
    longest, history, converged = 16 / variance, [(0, problem.objective(at))], False
    for iteration in range(1, max_iter + 1):
        batch = random.choice(data.n, min(batch_size, data.n), replace=False)
        value, slopes = problem.mean_loss(at, batch)
        plain = problem.gradient(at, batch, slopes, None)
        gradient = problem.gradient(at, batch, slopes, control) if control else plain
        # With centred features, the whole squared loss's best intercept does not depend on W.
        pull = slopes.mean(axis=0) * (not problem.loss.two_sided or problem.mask is not None)
        before = _inner(plain, at)
        while True:
            step = longest / (1 + iteration / _HALF_LIFE)
            new = problem.threshold(at, gradient, step, at.intercept - step * variance * pull)
            change = new.distance(at)
            bound = value + _inner(plain, new) - before + change**2 / (2 * step)
            bound -= step * variance * (pull @ pull) / 2
            if problem.mean_loss(new, batch)[0] <= bound + 1e-9 * value + 1e-12:
                break
            longest /= 2
        # A W that is still zero may only have met a weak batch.
        at, converged = new, change < tol and (change > 0 or iteration >= HISTORY_EVERY)
        if converged or iteration == max_iter or iteration % HISTORY_EVERY == 0:
            history.append((iteration, problem.objective(at)))
        if converged:
            break
    return Descent(at, np.array(history), converged)


def _inner(matrix: Array, at: Iterate) -> float:
    return float(np.vdot(matrix @ at.V, at.U * at.sigma))
