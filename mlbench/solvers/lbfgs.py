"""Preconditioned L-BFGS, for many independent problems at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlbench._utils.arrays import Array

# Given points (m × p) and the numbers of their problems (m): the values (m), the gradients and
# a positive estimate of the Hessians' diagonals (both m × p).
Objective = Callable[[Array, Array], tuple[Array, Array, Array]]

_MAX_HISTORY = 8
_HISTORY_BYTES = 2**29
_ARMIJO = 1e-4
# A problem is solved when this many steps in a row have each gained less than the tolerance.
_CALM_STEPS = 2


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
    most_history: int = _MAX_HISTORY,
) -> Minimum:
    """Minimise each of m functions from its row of `start` (m × p).

    An iteration evaluates the objective once. A problem whose step is refused shortens it for
    the next iteration, while the others go on. One is set aside when its value falls below
    `floor`, or when steps gain less than `tol` of it.
    """
    problems: Array = np.arange(len(start))
    x, solution = start, start.copy()
    value, gradient, diagonal = objective(x, problems)
    values, calm = value.copy(), np.zeros(len(x), dtype=int)
    length: Array = np.ones(len(x))
    scale: Array = np.ones(len(x))
    history: list[tuple[Array, Array, Array]] = []
    memory = int(np.clip(_HISTORY_BYTES // max(2 * x.nbytes, 1), 3, most_history))
    for iteration in range(max_iter + 1):
        going = (calm < _CALM_STEPS) & (value >= floor)
        if iteration == max_iter or going.mean() < 0.85:
            solution[problems], values[problems] = x, value
            if iteration == max_iter or not going.any():
                break
            state = problems, x, value, gradient, diagonal, calm, length, scale
            problems, x, value, gradient, diagonal, calm, length, scale = (s[going] for s in state)
            history = [(s[going], y[going], inverse[going]) for s, y, inverse in history]
            going = going[going]

        step = _newton_step(gradient, history, _column(scale, x) / diagonal)
        step *= _column(-length * going, x)
        slope = np.vecdot(step, gradient).astype(float)
        trial = x + step
        new_value, new_gradient, new_diagonal = objective(trial, problems)
        gain = value - new_value
        accepted = gain >= -_ARMIJO * np.minimum(slope, 0)
        calm += ~going
        calm = np.where(~going | (np.maximum(gain, -slope) <= tol * value), calm + 1, 0)

        change = new_gradient - gradient
        curvature = np.vecdot(step, change).astype(float)
        spread = np.vecdot(change, change / diagonal).astype(float)
        useful = accepted & (curvature > 1e-10 * spread) & (spread > 1e-30)
        if useful.any():
            inverse = np.divide(1, curvature, out=np.zeros(len(x)), where=useful)
            history = [*history, (step, change, _column(inverse, x))][-memory:]
            np.divide(curvature, spread, out=scale, where=useful)
        # The minimum of the parabola through both values, kept within bounds.
        bend = np.where(gain + slope < 0, -2 * (gain + slope), np.inf)
        length = np.where(
            accepted, np.minimum(4 * length, 1), length * np.clip(-slope / bend, 0.1, 0.5)
        )
        if not accepted.all():
            refused = ~accepted
            trial[refused], new_value[refused] = x[refused], value[refused]
            new_gradient[refused], new_diagonal[refused] = gradient[refused], diagonal[refused]
        x, value, gradient, diagonal = trial, new_value, new_gradient, new_diagonal
    return Minimum(solution, values, iteration, not going.any())


def _column(values: Array, like: Array) -> Array:
    return values.astype(like.dtype)[:, None]


def _newton_step(
    gradient: Array, history: list[tuple[Array, Array, Array]], inverse_diagonal: Array
) -> Array:
    """Apply each problem's estimate of its inverse Hessian, by the two-loop recursion."""
    result, scratch, weights = gradient.copy(), np.empty_like(gradient), []
    for step, change, inverse in reversed(history):
        weights.append(inverse * np.vecdot(step, result)[:, None])
        result -= np.multiply(change, weights[-1], out=scratch)
    result *= inverse_diagonal
    for step, change, inverse in history:
        weight = weights.pop() - inverse * np.vecdot(change, result)[:, None]
        result += np.multiply(step, weight, out=scratch)
    return result
