"""LLSF's accelerated proximal gradient."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.linear.risk import Risk
from mlbench.solvers.optimisation import Solution

# One step of an accelerated method can gain little by chance.
_CALM_STEPS = 3


def solve_llsf(
    risk: Risk,
    labels: Array,
    coupling: Array,
    C: float,
    curvatures: Array,
    start: Array,
    tol: float,
    max_iter: int,
) -> Solution:
    """Minimise risk(M) + tr(WQWᵀ) + C‖W‖₁ over M = [W; b], (d + 1) × m, for m of the labels.

    It is FISTA with a step size for each feature, restarted whenever the objective rises. The sum
    of the first two terms must be convex.

    Parameters
    ----------
    risk : Risk
        The squared loss, whose best b does not depend on W.
    labels : ndarray of shape (m,)
        The labels that M's columns stand for.
    coupling : ndarray of shape (m, m)
        Q.
    C : float
        The weight of the lasso.
    curvatures : ndarray of shape (d,)
        A diagonal matrix that bounds the Hessian of the first two terms.
    start : ndarray of shape (d + 1, m)
        The first M, which already has the best b.
    tol : float
        It stops when steps gain less than this share of the objective.
    max_iter : int
        The most iterations.
    """
    step_sizes = (1 / curvatures[:, None]).astype(start.dtype)
    thresholds = C * step_sizes
    twice_coupling = (2 * coupling).astype(start.dtype)

    def evaluate(M: Array) -> tuple[float, Array]:
        """Return the objective, and where a gradient step on its smooth part takes W."""
        W = M[:-1]
        loss = risk(M, labels)
        coupling_gradient = W @ twice_coupling
        penalty = np.vecdot(coupling_gradient, W).sum(dtype=float) / 2 + C * abs(W).sum(dtype=float)
        stepped = W - step_sizes * (loss.gradient[:-1] + coupling_gradient)
        return float(loss.values.sum() + penalty), stepped

    M = start
    value, stepped = evaluate(M)
    previous_stepped = stepped
    t = 1.0  # FISTA's sequence, which sets the momentum
    calm_steps = 0
    for iteration in range(1, max_iter + 1):
        next_t = (1 + np.sqrt(1 + 4 * t**2)) / 2
        # The gradient is affine, so the step from the extrapolated point is extrapolated too.
        target = stepped + float((t - 1) / next_t) * (stepped - previous_stepped)
        soft_thresholded = target - np.clip(target, -thresholds, thresholds)
        trial = np.r_[soft_thresholded, M[-1:]]
        trial_value, trial_stepped = evaluate(trial)

        calm_steps = calm_steps + 1 if abs(value - trial_value) <= tol * value else 0
        if trial_value <= value:
            M, value, t = trial, trial_value, next_t
            previous_stepped, stepped = stepped, trial_stepped
        elif t == 1:  # a step with no momentum can only fail by rounding
            return Solution(M, value, iteration)
        else:
            t = 1.0
        if calm_steps >= _CALM_STEPS:
            return Solution(M, value, iteration)
    return Solution(M, value, max_iter, converged=False)
