"""Any loss with a Frobenius penalty or none: a problem for each label, solved together."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.lbfgs import Minimum, minimise
from mlbench.solvers.linear.risk import Risk
from mlbench.solvers.solution import Solution

_EVEN_ITERATIONS = 300


def solve_frobenius(risk: Risk, C: float, start: Array, tol: float, max_iter: int) -> Solution:
    """Minimise risk(M) + C‖W‖²_F over M = [W; b], (d + 1) × L, from `start`.

    At C = 0 a label whose classes are separable has no minimum, or no single one. It is stopped
    once its whole loss is less than one mistake would cost, and is counted in `separable`.
    """
    features = risk.features
    may_separate = C == 0 and not risk.loss.two_sided
    floor = risk.loss.at_threshold / features.n if may_separate else 1e-12
    weights = np.r_[np.full(features.d, 2 * C), 0].astype(features.dtype)

    def descend(variances: Array, first: Array, budget: int) -> Minimum:
        variances = np.r_[variances, 1].astype(features.dtype)
        floors = weights + 1e-12 * np.where(variances > 0, variances, 1)

        def objective(points: Array, labels: Array) -> tuple[Array, Array, Array]:
            at = risk(points.T, labels)
            pull = weights * points
            diagonal = np.outer(at.curvatures.astype(features.dtype), variances)
            diagonal += floors
            return at.values + np.vecdot(pull, points) / 2, at.gradient.T + pull, diagonal

        return minimise(objective, first, tol, budget, floor)

    # With no penalty, the path picks the solution. Steps that are scaled evenly keep its norm
    # small; uneven ones lean on the rarest features, and so overfit far more.
    even = np.full(features.d, features.variances.sum() / max(features.d, 1))
    x, spent = np.ascontiguousarray(start.T), 0
    if (may_separate or (C == 0 and risk.mask is not None)) and features.rotated:
        first = descend(even, x, min(_EVEN_ITERATIONS, max_iter // 2))
        x, spent = first.x, first.iterations
    found = descend(
        even if C == 0 and not features.rotated else features.variances, x, max_iter - spent
    )
    separable = may_separate * np.sum((found.values < floor) & (risk.at_constant.values >= floor))
    value = float(found.values.sum())
    return Solution(found.x.T, value, spent + found.iterations, found.converged, int(separable))
