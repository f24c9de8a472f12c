"""LIFT's features, which are distances to centres, and the logistic regression on them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.lane_count import LANES
from mlbench.solvers.losses import LEAST_EXPONENT, log_odds
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.products import times_transposed
from mlbench.solvers.threads import blocks

_DENSE_STRIP = 256
_HESSIAN_ROWS = 2048
# A Hessian costs about as much as one iteration for every so many features.
_FEATURES_PER_ITERATION = 40
_MAX_HALVINGS = 30


def distances(X: Matrix, squared_lengths: Array, centres: Array) -> Array:
    """Return ‖cⱼ − xᵢ‖ (k × n) in X's precision, given each ‖xᵢ‖²."""
    result = np.empty((len(centres), X.shape[0]), X.dtype)
    # A strip of centres stays in the processor's cache, and so do its distances.
    width = LANES if sparse.issparse(X) else _DENSE_STRIP
    for first in range(0, len(centres), width):
        strip = centres[first : first + width].astype(X.dtype, copy=False)
        squares = times_transposed(strip, X) if sparse.issparse(X) else strip @ X.T
        squares *= -2
        squares += squared_lengths
        squares += row_norms(strip, squared=True)[:, None]
        np.sqrt(np.maximum(squares, 0, out=squares), out=result[first : first + width])
    return result


@dataclass(frozen=True)
class LogisticFit(Solution):
    """A `Solution` whose M is the weights and then the intercept, with a recent Hessian.

    That is the loss's, and was computed `hessian_age` iterations ago.
    """

    hessian: Array | None = None
    hessian_age: int = 0


def solve_logistic(
    F: Array, y: Array, C: float, start: LogisticFit | None, tol: float, max_iter: int
) -> LogisticFit:
    """Minimise (Σᵢ log(1 + exp(−yᵢ(wᵀfᵢ + b))) + ‖w‖²/2C)/n, for centred features F (k × n).

    Distances are nearly collinear, so the method is conjugate gradients, preconditioned by the
    Hessian. That is renewed as often as it pays: for a few features, at every iteration. It stops
    when a step gains, and the next promises, less than `tol` of the objective.
    """
    k, n = F.shape
    penalties = np.append(np.full(k, 1 / C), 0)
    start = start or LogisticFit(np.append(np.zeros(k), log_odds(y.mean())), math.inf)
    w, hessian, age = start.M, start.hessian, start.hessian_age
    loss = _Loss(_scores(F, w), np.where(y, -1.0, 1.0))
    value, gain = loss.total + penalties @ np.square(w) / 2, math.inf
    factor = None if hessian is None else _cholesky(hessian, penalties)
    direction = old_gradient = np.zeros(k + 1)
    old_decrement = math.inf

    for iteration in range(max_iter + 1):
        gradient = np.append(F @ loss.slopes.astype(F.dtype), loss.slopes.sum()) + penalties * w
        if factor is None or (age * _FEATURES_PER_ITERATION >= k and gain > tol * value):
            hessian, age = _hessian(F, loss.curvatures), 0
            factor = _cholesky(hessian, penalties)
            old_decrement = math.inf  # which restarts the conjugate directions
        newton_step = -lapack.dpotrs(factor, gradient)[0]
        decrement = -float(gradient @ newton_step)
        converged = max(gain, decrement / 2) <= tol * value or decrement <= 0 or gain == 0
        if converged or iteration == max_iter:
            break

        # Polak and Ribière's direction, unless it leads uphill.
        momentum = max(decrement + old_gradient @ newton_step, 0) / old_decrement
        direction = newton_step + momentum * direction
        if gradient @ direction >= 0:
            direction = newton_step
        old_gradient, old_decrement, age = gradient, decrement, age + 1

        # Newton's step along it, halved until it gains.
        changes = _scores(F, direction)
        curvature = loss.curvatures @ np.square(changes) + penalties @ np.square(direction)
        length, gain = -(gradient @ direction) / curvature, 0
        for _ in range(_MAX_HALVINGS):
            new_w, new_loss = w + length * direction, loss.moved(length * changes)
            new_value = new_loss.total + penalties @ np.square(new_w) / 2
            if new_value <= value:
                w, loss, value, gain = new_w, new_loss, new_value, value - new_value
                break
            length /= 2
    return LogisticFit(w, value / n, iteration, converged, hessian=hessian, hessian_age=age)


class _Loss:
    """The logistic loss of some scores, and its derivatives. `flips` is −1 for the positives."""

    def __init__(self, scores: Array, flips: Array) -> None:
        self._scores, self._flips = scores, flips
        errors = np.maximum(scores * flips, LEAST_EXPONENT)
        # Both the loss and the sigmoid come from one exponential, which cannot overflow.
        capped = np.minimum(errors, -LEAST_EXPONENT)
        powers = np.exp(capped)
        self.total = float(np.log1p(powers).sum() + (errors - capped).sum())
        right = 1 / (1 + powers)
        wrong = powers * right
        self.slopes, self.curvatures = wrong * flips, wrong * right

    def moved(self, changes: Array) -> "_Loss":
        return _Loss(self._scores + changes, self._flips)


def _scores(F: Array, w: Array) -> Array:
    return (w[:-1].astype(F.dtype) @ F).astype(np.float64) + w[-1]


def _hessian(F: Array, curvatures: Array) -> Array:
    """Return Σᵢ curvatureᵢ·(fᵢ, 1)(fᵢ, 1)ᵀ, in F's precision."""
    k, n = F.shape
    roots = np.sqrt(curvatures).astype(F.dtype)
    hessian = np.zeros((k + 1, k + 1), F.dtype)
    for rows in blocks(n, _HESSIAN_ROWS) if n > _HESSIAN_ROWS else [slice(0, n)]:
        scaled = np.empty((k + 1, rows.stop - rows.start), F.dtype)
        np.multiply(F[:, rows], roots[rows], out=scaled[:k])
        scaled[k] = roots[rows]
        hessian += scaled @ scaled.T
    return hessian


def _cholesky(hessian: Array, penalties: Array) -> Array:
    """Factor the penalised Hessian, whose diagonal grows by enough to outweigh its rounding."""
    rounding = 4 * np.finfo(hessian.dtype).eps * math.sqrt(len(hessian))
    while True:
        matrix = hessian.astype(np.float64)
        matrix.flat[:: len(matrix) + 1] += rounding * hessian.diagonal() + penalties
        factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
        if not failed or rounding > 1:
            return factor
        rounding *= 10
