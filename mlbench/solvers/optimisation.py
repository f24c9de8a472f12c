"""What a solver returns, and two optimisers that work on many problems at once.

Most solvers use `minimise`, which is L-BFGS. `solve_box_qp` is for quadratics over boxes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlbench._utils import deadline
from mlbench._utils.arrays import Array

# It takes m points (m × p) and the numbers of their problems (m). It returns the values (m), the
# gradients (m × p) and a positive estimate of the Hessians' diagonals (m × p).
Objective = Callable[[Array, Array], tuple[Array, Array, Array]]

_MAX_HISTORY = 8
_MIN_HISTORY = 3
_HISTORY_BYTES = 2**29
# A step is accepted if it gains this share of what its slope promises.
_ARMIJO = 1e-4
# A problem is solved when this many steps in a row have each gained less than the tolerance.
_CALM_STEPS = 2
# Dropping the solved problems copies every array, so it waits until under this share is unsolved.
_UNSOLVED_SHARE = 0.85
# The same for `solve_box_qp`, which looks for solved problems once in so many iterations.
_QP_UNSOLVED_SHARE = 0.75
_QP_CHECK_EVERY = 4


@dataclass(frozen=True)
class Solution:
    """Where a solver stopped.

    Attributes
    ----------
    M : ndarray
        The point, in the solver's own coordinates.
    objective : float
        The objective there.
    iterations : int
        How many iterations it took, which is 0 for a closed form.
    converged : bool
        Whether it met its tolerance.
    separable : int
        How many labels it stopped early, because their classes are separable.
    """

    M: Array
    objective: float
    iterations: int = 0
    converged: bool = True
    separable: int = 0

    @classmethod
    def of_all(cls, parts: Sequence["Solution"]) -> "Solution":
        """Say how far independent problems got together. Their points are left out."""
        iterations = max((part.iterations for part in parts), default=0)
        converged = all(part.converged for part in parts)
        return cls(np.zeros(0), sum(part.objective for part in parts), iterations, converged)


@dataclass(frozen=True)
class Minimum:
    """The points (m × p) and values (m) that `minimise` reached, and how it ended."""

    x: Array
    values: Array
    iterations: int
    converged: bool


def minimise(
    objective: Objective,
    start: Array,
    tol: float,
    max_iter: int,
    floor: float = 1e-12,
    max_history: int = _MAX_HISTORY,
) -> Minimum:
    """Minimise m independent functions of p variables, by L-BFGS with a diagonal preconditioner.

    An iteration evaluates the objective once, so there is no inner line search. A problem whose
    step is refused shortens it for the next iteration, while the others go on.

    Parameters
    ----------
    objective : Objective
        The functions, which must not be negative.
    start : ndarray of shape (m, p)
        The first point of each.
    tol : float
        A problem is solved once its steps gain less than this share of its value.
    max_iter : int
        The most iterations.
    floor : float, default=1e-12
        A problem is also solved once its value is below this.
    max_history : int, default=8
        The most steps that are remembered. Fewer are, if they would take too much memory.
    """
    points = start.copy()
    batch = _Batch(objective, start, max_history)
    values = batch.value.copy()
    for iteration in range(max_iter + 1):
        deadline.check()
        unsolved = (batch.calm_steps < _CALM_STEPS) & (batch.value >= floor)
        if iteration == max_iter or unsolved.mean() < _UNSOLVED_SHARE:
            points[batch.problems] = batch.x
            values[batch.problems] = batch.value
            if iteration == max_iter or not unsolved.any():
                break
            batch.keep(unsolved)
            unsolved = unsolved[unsolved]
        batch.step(unsolved, tol)
    return Minimum(points, values, iteration, converged=not unsolved.any())


class _Pair(NamedTuple):
    """A step s, the gradient's change y (both m × p), and ρ = 1/sᵀy (m × 1), or 0 to ignore it."""

    s: Array
    y: Array
    rho: Array


class _Batch:
    """The problems that are still being worked on. Every array has a row for each."""

    def __init__(self, objective: Objective, start: Array, max_history: int) -> None:
        self._objective = objective
        self.problems: Array = np.arange(len(start))
        self.x = start
        self.value, self._gradient, self._diagonal = objective(start, self.problems)
        self.calm_steps = np.zeros(len(start), dtype=int)
        self._step_size: Array = np.ones(len(start))
        # The first estimate of the inverse Hessian is this multiple of the inverse diagonal.
        self._scale: Array = np.ones(len(start))
        self._history: list[_Pair] = []
        affordable = _HISTORY_BYTES // max(2 * start.nbytes, 1)
        self._history_length = int(np.clip(affordable, _MIN_HISTORY, max_history))

    def keep(self, kept: Array) -> None:
        """Drop all the problems but those that are marked."""
        self.problems = self.problems[kept]
        self.x = self.x[kept]
        self.value = self.value[kept]
        self.calm_steps = self.calm_steps[kept]
        self._gradient = self._gradient[kept]
        self._diagonal = self._diagonal[kept]
        self._step_size = self._step_size[kept]
        self._scale = self._scale[kept]
        self._history = [_Pair(s[kept], y[kept], rho[kept]) for s, y, rho in self._history]

    def step(self, unsolved: Array, tol: float) -> None:
        """Try one step on each unsolved problem, and take it where it gains enough."""
        step = self._inverse_hessian_times_gradient()
        step *= self._as_column(-self._step_size * unsolved)
        slope = np.vecdot(step, self._gradient).astype(float)
        x = self.x + step
        value, gradient, diagonal = self._objective(x, self.problems)
        gain = self.value - value
        accepted = gain >= -_ARMIJO * np.minimum(slope, 0)

        is_calm = np.maximum(gain, -slope) <= tol * self.value
        self.calm_steps = np.where(is_calm, self.calm_steps + 1, 0)
        self.calm_steps[~unsolved] = _CALM_STEPS
        self._remember(step, gradient - self._gradient, accepted)
        self._adapt_step_size(gain, slope, accepted)

        if not accepted.all():
            refused = ~accepted
            x[refused] = self.x[refused]
            value[refused] = self.value[refused]
            gradient[refused] = self._gradient[refused]
            diagonal[refused] = self._diagonal[refused]
        self.x, self.value, self._gradient, self._diagonal = x, value, gradient, diagonal

    def _inverse_hessian_times_gradient(self) -> Array:
        """Apply each problem's estimate of its inverse Hessian, by the two-loop recursion."""
        result = self._gradient.copy()
        scratch = np.empty_like(self._gradient)
        alphas = []
        for s, y, rho in reversed(self._history):
            alphas.append(rho * np.vecdot(s, result)[:, None])
            result -= np.multiply(y, alphas[-1], out=scratch)
        result *= self._as_column(self._scale) / self._diagonal
        for s, y, rho in self._history:
            beta = rho * np.vecdot(y, result)[:, None]
            result += np.multiply(s, alphas.pop() - beta, out=scratch)
        return result

    def _remember(self, s: Array, y: Array, accepted: Array) -> None:
        """Add a step to the history, for the problems on which it met a positive curvature."""
        curvature = np.vecdot(s, y).astype(float)
        y_squared = np.vecdot(y, y / self._diagonal).astype(float)
        useful = accepted & (curvature > 1e-10 * y_squared) & (y_squared > 1e-30)
        if useful.any():
            rho = np.divide(1, curvature, out=np.zeros(len(s)), where=useful)
            self._history.append(_Pair(s, y, self._as_column(rho)))
            del self._history[: -self._history_length]
            np.divide(curvature, y_squared, out=self._scale, where=useful)

    def _adapt_step_size(self, gain: Array, slope: Array, accepted: Array) -> None:
        """Lengthen an accepted step. Cut a refused one to the minimum of its parabola."""
        second_derivative = np.where(gain + slope < 0, -2 * (gain + slope), np.inf)
        shorter = self._step_size * np.clip(-slope / second_derivative, 0.1, 0.5)
        self._step_size = np.where(accepted, np.minimum(4 * self._step_size, 1), shorter)

    def _as_column(self, values: Array) -> Array:
        return values.astype(self.x.dtype)[:, None]


def solve_box_qp(
    hessian_times: Callable[[Array, Array], Array],
    linear: Array,
    upper: Array,
    start: Array,
    allowed_gap: Callable[[Array], Array],
    max_iter: int,
) -> tuple[Array, Array]:
    """Minimise ½aᵀHa − cᵀa over 0 ≤ a ≤ upper, for each row c of `linear` (m × p).

    The method is projected gradient with Barzilai-Borwein steps. `hessian_times(A, problems)`
    multiplies each row of A by its problem's H, which is positive semidefinite with eigenvalues of
    about 1. `upper` broadcasts to m × p. A problem stops when its duality gap is within
    `allowed_gap(values)`. Returns the minimisers and the gradients there, both m × p.
    """
    problems = np.arange(len(linear))
    upper = np.broadcast_to(upper.astype(linear.dtype), linear.shape)
    a = np.clip(start, 0, upper)
    gradient = hessian_times(a, problems) - linear
    step_size = np.ones((len(a), 1), dtype=a.dtype)
    minimisers, gradients = a.copy(), gradient.copy()
    for iteration in range(max_iter):
        if iteration % _QP_CHECK_EVERY == 0:
            values, gaps = _values_and_gaps(a, gradient, linear, upper)
            unsolved = gaps > allowed_gap(values)
            if unsolved.mean() < _QP_UNSOLVED_SHARE:
                minimisers[problems], gradients[problems] = a, gradient
                problems, a, gradient = problems[unsolved], a[unsolved], gradient[unsolved]
                linear, upper, step_size = linear[unsolved], upper[unsolved], step_size[unsolved]
                if not unsolved.any():
                    break

        # step = clip(a − step_size·gradient, 0, upper) − a, in place.
        step = gradient * -step_size
        step += a
        np.minimum(np.maximum(step, 0, out=step), upper, out=step)
        step -= a
        gradient_change = hessian_times(step, problems)
        descent = -np.vecdot(gradient, step)
        curvature = np.maximum(np.vecdot(step, gradient_change), 1e-30)
        step_size = np.clip(np.vecdot(step, step) / curvature, 1e-4, 1e4)[:, None]

        # A step that would raise the value is cut back to the minimum along it.
        overshot = curvature > 2 * descent
        if overshot.any():
            share = np.clip(descent[overshot] / curvature[overshot], 0, 1)[:, None]
            step[overshot] *= share
            gradient_change[overshot] *= share
        a += step
        gradient += gradient_change
    minimisers[problems], gradients[problems] = a, gradient
    return minimisers, gradients


def _values_and_gaps(a: Array, gradient: Array, linear: Array, upper: Array) -> tuple[Array, Array]:
    """Return each objective, and the most that its linear estimate could fall within the box."""
    gradient_dot_a = np.vecdot(gradient, a)
    gaps = gradient_dot_a - np.einsum("mp,mp->m", np.minimum(gradient, 0), upper)
    return (gradient_dot_a - np.vecdot(linear, a)) / 2, gaps
