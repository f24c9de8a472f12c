"""LLSF's accelerated proximal gradient."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.linear.risk import Risk
from mlbench.solvers.solution import Solution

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

    Q is `coupling` (m × m), and the risk is the squared loss, whose best b `start` already has.
    The sum of the first two terms must be convex, and the diagonal matrix of `curvatures` (d) must
    bound its Hessian. It is FISTA with a step for each feature, restarted whenever the objective
    rises. It stops when steps gain less than `tol` of that.
    """
    steps = (1 / curvatures[:, None]).astype(start.dtype)
    doubled, shrinkage = (2 * coupling).astype(start.dtype), C * steps

    def evaluate(M: Array) -> tuple[float, Array]:
        at, pull = risk(M, labels), M[:-1] @ doubled
        penalty = np.vecdot(pull, M[:-1]).sum(dtype=float) / 2 + C * abs(M[:-1]).sum(dtype=float)
        return float(at.values.sum() + penalty), M[:-1] - steps * (at.gradient[:-1] + pull)

    M, momentum, calm = start, 1.0, 0
    value, stepped = evaluate(M)
    last = stepped
    for iteration in range(1, max_iter + 1):
        following = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        # The gradient is affine, so the step from the extrapolated point is extrapolated too.
        target = stepped + float((momentum - 1) / following) * (stepped - last)
        trial = np.r_[target - np.clip(target, -shrinkage, shrinkage), M[-1:]]
        new_value, new_stepped = evaluate(trial)
        calm = calm + 1 if abs(value - new_value) <= tol * value else 0
        if new_value <= value:
            M, value, last, stepped, momentum = trial, new_value, stepped, new_stepped, following
        elif momentum == 1:  # a plain step can only fail by rounding
            return Solution(M, value, iteration)
        else:
            momentum = 1.0
        if calm >= _CALM_STEPS:
            return Solution(M, value, iteration)
    return Solution(M, value, max_iter, converged=False)
