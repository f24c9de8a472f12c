"""LIBLINEAR's logistic objective for every label at once, alone or in a chain."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.lbfgs import minimise
from mlbench.solvers.linear.features import Features
from mlbench.solvers.linear.risk import Risk
from mlbench.solvers.solution import Solution


def solve_with_penalised_intercept(
    risk: Risk, C: float, allowed: Array | None, start: Array | None, tol: float, max_iter: int
) -> Solution:
    """Minimise risk(M) + C(‖W‖²_F + ‖b‖²) over M, (d + 1) × L, with b the uncentred intercept.

    If `allowed` (L × (d + 1)) is given, a label has weights only where it is true. A label that
    never varies keeps its constant. `raw_weights` turns the solution into W and b.
    """
    features, dtype = risk.features, risk.features.dtype
    # The intercept of the uncentred features is a point's product with this.
    to_intercept = np.r_[-features.means, 1].astype(dtype)
    stiffness = 2 * C / (1 + float(features.unspanned_means @ features.unspanned_means))
    weights = np.r_[np.full(features.d, 2 * C), 0].astype(dtype)
    variances, floors = np.r_[features.variances, 1].astype(dtype), weights.copy()
    floors[-1] = stiffness
    varied = np.flatnonzero(risk.varied)

    def objective(points: Array, problems: Array) -> tuple[Array, Array, Array]:
        at = risk(points.T, varied[problems])
        pull = np.outer(stiffness * np.vecdot(points, to_intercept), to_intercept)
        pull += weights * points
        gradient = at.gradient.T + pull
        if allowed is not None:
            gradient *= allowed[varied[problems]]
        diagonal = np.outer(at.curvatures.astype(dtype), variances)
        diagonal += floors
        return at.values + np.vecdot(pull, points) / 2, gradient, diagonal

    M = (risk.constant if start is None else start).copy()
    if not varied.size:
        return Solution(M, 0.0)
    found = minimise(objective, np.ascontiguousarray(M.T[varied]), tol, max_iter)
    M[:, varied] = found.x.T
    return Solution(M, float(found.values.sum()), found.iterations, found.converged)


def raw_weights(features: Features, M: Array, varied: Array) -> tuple[Array, Array]:
    """Return W and b. A direction in which the rows are constant shares the intercept's work."""
    (W, b), constant = features.weights(M), features.unspanned_means
    b = np.where(varied, b / (1 + constant @ constant), b)
    return W + np.outer(constant, b * varied), b
