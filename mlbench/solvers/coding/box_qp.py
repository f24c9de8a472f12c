"""Many quadratic programmes over boxes, solved together."""

from collections.abc import Callable

import numpy as np

from mlbench._utils.arrays import Array

_CHECK_EVERY = 4
# Dropping the solved problems copies every array, so it waits until under this share is unsolved.
_UNSOLVED_SHARE = 0.75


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
        if iteration % _CHECK_EVERY == 0:
            values, gaps = _values_and_gaps(a, gradient, linear, upper)
            unsolved = gaps > allowed_gap(values)
            if unsolved.mean() < _UNSOLVED_SHARE:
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
