"""The LRML paper's optimiser: mini-batch proximal gradient (its Algorithm 1).

The numbers of equations are the paper's.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, svds
from sklearn.utils.extmath import row_norms

from mlbench._utils import deadline
from mlbench._utils.arrays import Array, known_shares
from mlbench.solvers.linear.features import Centred
from mlbench.solvers.linear.tail_norm import TailNorm, thin_svd
from mlbench.solvers.losses import Loss

HISTORY_EVERY = 20
# After this many iterations the step has halved; it falls as 1/k, as convergence needs.
_HALF_LIFE = 200
# Lanczos pays only for a small part of a large spectrum.
_LANCZOS_SHARE = 0.15
# It first seeks this many singular values more than W has.
_SPARE_VALUES = 5
# The share of the running estimates of α's numerator and denominator that each batch leaves.
_MEMORY = 0.95


@dataclass(frozen=True)
class Iterate:
    """W = U·diag(σ)·Vᵀ, with U d × r and V L × r, and the intercept of the centred features."""

    U: Array
    sigma: Array
    V: Array
    intercept: Array

    def distance(self, other: "Iterate") -> float:
        """Return ‖W − W′‖_F, from the factors."""
        shared = (self.U.T @ other.U) * (self.V.T @ other.V)
        squares = self.sigma @ self.sigma + other.sigma @ other.sigma
        return float(np.sqrt(max(squares - 2 * self.sigma @ shared @ other.sigma, 0)))

    def inner_product(self, matrix: Array) -> float:
        """Return ⟨W, matrix⟩, from the factors."""
        return float(np.vdot(matrix @ self.V, self.U * self.sigma))


@dataclass(frozen=True)
class Descent:
    """The last iterate, and rows of (iteration, objective)."""

    last: Iterate
    history: Array
    converged: bool


class ControlVariate:
    """The paper's control variate for the stochastic gradient of the squared loss.

    For each label it is h = x(2êe − ê²), where e is a row's residual and ê the residual at the
    mean of the label's positives. Equation 32 expands the loss where it means the gradient, but
    this is a valid control variate all the same.

    The features are centred, so E[h] = 2ê·E[xe], which needs only their second moments. The weight
    α = Cov(gradient, h)/Var(h) of equation 30 comes from earlier batches: taken from the present
    one, it would bias the result.
    """

    def __init__(self, data: Centred) -> None:
        self._covariance = data.covariance()
        self._cross_covariance = data.cross_covariance()
        self._label_means = data.label_means
        shares = np.where(data.label_means > 0, data.label_means, 1)
        self._positive_means = self._cross_covariance / shares
        self._squared_lengths = row_norms(data.X, squared=True) - 2 * (data.X @ data.offset)
        self._squared_lengths += data.offset @ data.offset
        self._numerator = np.zeros(len(data.label_means))
        self._denominator = np.zeros(len(data.label_means))

    def adjust(self, A: Array, B: Array, batch: Array, residuals: Array) -> tuple[Array, Array]:
        """Control a batch's gradient at W = ABᵀ, and learn from it for the next.

        Returns c (batch × L) and Z (d × L), such that the mean of x·cᵀ plus Z is the estimate.
        """
        e_hat = 1 - self._label_means - np.einsum("lk,kl->l", B, A.T @ self._positive_means)
        expected_xe = self._cross_covariance - self._covariance @ A @ B.T
        # A row's gradient and its h are these multiples of its x.
        plain = -2 * residuals
        control = e_hat * (2 * residuals - e_hat)
        alpha = self._numerator / np.where(self._denominator > 0, self._denominator, np.inf)

        row_weights = self._squared_lengths[batch] / len(batch)
        xe_squared = np.square(expected_xe).sum(axis=0)
        self._numerator = (
            _MEMORY * self._numerator + row_weights @ (plain * control) + 4 * e_hat * xe_squared
        )
        self._denominator = (
            _MEMORY * self._denominator + row_weights @ control**2 - 4 * e_hat**2 * xe_squared
        )
        return plain - alpha * control, 2 * alpha * e_hat * expected_xe


@dataclass(frozen=True)
class StochasticProblem:
    """(1/n) Σᵢ Σₗ loss(yᵢₗ, wₗᵀxᵢ + bₗ) + penalty(W) + ridge·‖W‖²_F, for X n × d and Y n × L.

    With a `mask`, n × L, the sum runs over its true entries. `as_printed` is as for
    `TailNorm.shrink`.
    """

    data: Centred
    loss: Loss
    penalty: TailNorm
    ridge: float
    as_printed: bool
    mask: Array | None = None

    def start(self, random: np.random.RandomState | None = None) -> Iterate:
        """Return W = 0, or a random W of low rank whose scores are of order 1."""
        data = self.data
        d, L = data.d, data.Y.shape[1]
        intercept = self.loss.best_constant(known_shares(data.Y, self.mask))
        if random is None:
            return Iterate(np.zeros((d, 0)), np.zeros(0), np.zeros((L, 0)), intercept)
        rank = min(self.penalty.theta + 1, d, L)
        # Combinations of the rows, since no gradient would ever correct any other part of W.
        combinations = self._weighted_mean(slice(None), random.normal(size=(data.n, rank)))
        U, _, V = thin_svd(combinations @ random.normal(size=(rank, L)))
        variances = np.square(data.X @ U - data.offset @ U).mean(axis=0)
        sigma = np.sqrt(data.label_variance / (rank * variances))
        return Iterate(U, np.sort(sigma)[::-1], V, intercept)

    def mean_loss(self, point: Iterate, rows: Array | slice) -> tuple[float, Array]:
        """Return the mean loss of the rows, and its slope in each of their scores."""
        is_positive = self.data.Y[rows]
        codes = self.data.X[rows] @ point.U - self.data.offset @ point.U
        scores = codes * point.sigma @ point.V.T
        scores += point.intercept
        errors = np.where(is_positive, 2 * self.loss.threshold - scores, scores)
        terms = self.loss.known_terms(errors, None if self.mask is None else self.mask[rows])
        return terms.totals.sum() / len(scores), np.where(is_positive, -terms.slopes, terms.slopes)

    def objective(self, point: Iterate) -> float:
        """Return the mean loss over all the rows, plus the penalties."""
        penalties = self.penalty.value(point.sigma) + self.ridge * point.sigma @ point.sigma
        loss, _ = self.mean_loss(point, slice(None))
        return float(loss + penalties)

    def gradient(
        self, point: Iterate, batch: Array, slopes: Array, control: ControlVariate | None
    ) -> Array:
        """Estimate the loss's gradient in W (d × L) from a batch, by equation 28 if controlled."""
        if control is None:
            return self._weighted_mean(batch, slopes)
        residuals = -slopes / 2
        adjusted, expectation = control.adjust(point.U * point.sigma, point.V, batch, residuals)
        return self._weighted_mean(batch, adjusted) + expectation

    def threshold(self, point: Iterate, gradient: Array, step: float, intercept: Array) -> Iterate:
        """Apply equation 19: the conditional singular value thresholding of W − step·gradient."""
        U, sigma, V = self._leading_svd(point, gradient, step)
        sigma = self.penalty.shrink(sigma, step, self.as_printed) / (1 + 2 * step * self.ridge)
        kept = sigma > 0
        return Iterate(U[:, kept], sigma[kept], V[:, kept], intercept)

    def _leading_svd(
        self, point: Iterate, gradient: Array, step: float
    ) -> tuple[Array, Array, Array]:
        """Decompose W − step·gradient, at least down to the values that thresholding removes."""
        A, V = point.U * point.sigma, point.V

        def times(right: Array) -> Array:
            return A @ (V.T @ right) - step * (gradient @ right)

        def transposed_times(left: Array) -> Array:
            return V @ (A.T @ left) - step * (gradient.T @ left)

        operator = LinearOperator(
            gradient.shape,
            matvec=times,
            rmatvec=transposed_times,
            matmat=times,
            rmatmat=transposed_times,
            dtype=float,
        )
        count = max(len(point.sigma), self.penalty.theta) + _SPARE_VALUES
        while count <= _LANCZOS_SHARE * min(gradient.shape) and gradient.any():
            start = np.random.RandomState(0).normal(size=min(gradient.shape))
            left, sigma, right = svds(operator, count, tol=1e-6, v0=start)
            if sigma.min() <= step * self.penalty.C:
                order = np.argsort(-sigma)
                return left[:, order], sigma[order], right.T[:, order]
            count *= 2
        return thin_svd(A @ V.T - step * gradient)

    def _weighted_mean(self, rows: Array | slice, weights: Array) -> Array:
        """Return the mean of x·wᵀ (d × m) over these centred rows, for their `weights`."""
        total = self.data.X[rows].T @ weights - np.outer(self.data.offset, weights.sum(axis=0))
        return total / len(weights)


def descend(
    problem: StochasticProblem,
    point: Iterate,
    random: np.random.RandomState,
    batch_size: int,
    controlled: bool,
    tol: float,
    max_iter: int,
) -> Descent:
    """Step from `point`, on random batches, until W changes by less than `tol` in Frobenius norm.

    The step is halved until equation 20 holds on the batch: the loss at the new point is at most
    its linear estimate plus ‖change‖²/(2·step). A `controlled` gradient uses the control variate.
    """
    data = problem.data
    control = ControlVariate(data) if controlled else None
    # With centred features, the whole squared loss's best intercept does not depend on W.
    intercept_moves = not problem.loss.two_sided or problem.mask is not None
    # The intercept steps as a feature of this variance would, so that it does not limit the step.
    variance = float(data.variances().max()) or 1.0
    base_step = 16 / variance
    history = [(0, problem.objective(point))]
    converged = False
    for iteration in range(1, max_iter + 1):
        deadline.check()
        batch = random.choice(data.n, min(batch_size, data.n), replace=False)
        loss, slopes = problem.mean_loss(point, batch)
        batch_gradient = problem.gradient(point, batch, slopes, None)
        gradient = problem.gradient(point, batch, slopes, control) if control else batch_gradient
        intercept_gradient = slopes.mean(axis=0) * intercept_moves

        linear_part = point.inner_product(batch_gradient)
        while True:
            step = base_step / (1 + iteration / _HALF_LIFE)
            intercept = point.intercept - step * variance * intercept_gradient
            trial = problem.threshold(point, gradient, step, intercept)
            change = trial.distance(point)
            linear_estimate = loss + trial.inner_product(batch_gradient) - linear_part
            bound = linear_estimate + change**2 / (2 * step)
            bound -= step * variance * (intercept_gradient @ intercept_gradient) / 2
            trial_loss, _ = problem.mean_loss(trial, batch)
            if trial_loss <= bound + 1e-9 * loss + 1e-12:
                break
            base_step /= 2

        point = trial
        # A W that is still zero may only have met a weak batch.
        converged = change < tol and (change > 0 or iteration >= HISTORY_EVERY)
        if converged or iteration == max_iter or iteration % HISTORY_EVERY == 0:
            history.append((iteration, problem.objective(point)))
        if converged:
            break
    return Descent(point, np.array(history), converged)
