"""Many quadratic programmes over boxes, solved together."""

from collections.abc import Callable

import numpy as np

from mlbench._utils.arrays import Array

_CHECK_EVERY = 4


def solve_box_qp(
    times: Callable[[Array, Array], Array],
    linear: Array,
    upper: Array,
    start: Array,
    allowance: Callable[[Array], Array],
    max_iter: int,
) -> tuple[Array, Array]:
    """Minimise ½aᵀHa − cᵀa over 0 ≤ a ≤ upper, for each row c of `linear` (m × p).

    `times(A, problems)` multiplies each row of A by its problem's H, which is positive
    semidefinite with eigenvalues of about 1. `upper` broadcasts to m × p. The method is projected
    gradient with Barzilai-Borwein steps. A problem stops when its duality gap is within
    `allowance(values)`. Returns the minimisers and the gradients there.
    """
    problems = np.arange(len(linear))
    upper = np.broadcast_to(upper.astype(linear.dtype), linear.shape)
    a = np.clip(start, 0, upper)
    gradient = times(a, problems) - linear
    solution, slopes = a.copy(), gradient.copy()
    length = np.ones((len(a), 1), dtype=a.dtype)
    for iteration in range(max_iter):
        if iteration % _CHECK_EVERY == 0:
            along = np.vecdot(gradient, a)
            gaps = along - np.einsum("mp,mp->m", np.minimum(gradient, 0), upper)
            going = gaps > allowance((along - np.vecdot(linear, a)) / 2)
            if going.mean() < 0.75:
                solution[problems], slopes[problems] = a, gradient
                state = problems, a, gradient, linear, upper, length
                problems, a, gradient, linear, upper, length = (each[going] for each in state)
                if not going.any():
                    break
        step = gradient * -length
        step += a
        np.minimum(np.maximum(step, 0, out=step), upper, out=step)
        step -= a
        change = times(step, problems)
        fall, bend = -np.vecdot(gradient, step), np.maximum(np.vecdot(step, change), 1e-30)
        length = np.clip(np.vecdot(step, step) / bend, 1e-4, 1e4)[:, None]
        # The whole step is kept unless it would raise the value.
        if (overshot := bend > 2 * fall).any():
            share = np.clip(fall[overshot] / bend[overshot], 0, 1)[:, None]
            step[overshot] *= share
            change[overshot] *= share
        a += step
        gradient += change
    solution[problems], slopes[problems] = a, gradient
    return solution, slopes
