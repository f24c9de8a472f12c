"""Any loss with a Frobenius penalty, or none. Each label is then a problem of its own."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.linear.features import Features
from mlbench.solvers.linear.risk import Risk
from mlbench.solvers.optimisation import Minimum, Solution, minimise

# With no penalty, at most so many iterations come first that scale every feature alike.
_EVEN_ITERATIONS = 300


def solve_frobenius(risk: Risk, C: float, start: Array, tol: float, max_iter: int) -> Solution:
    """Minimise risk(M) + C‖W‖²_F over M = [W; b], (d + 1) × L, from `start`, by L-BFGS.

    At C = 0 a label whose classes are separable has no minimum, or no single one. It is stopped
    once its whole loss is less than one mistake would cost, and is counted in `separable`.
    """
    features = risk.features
    may_separate = C == 0 and not risk.loss.two_sided
    floor = risk.loss.at_threshold / features.n if may_separate else 1e-12
    points = np.ascontiguousarray(start.T)

    # With no penalty, the path picks the solution. Steps that are scaled evenly keep its norm
    # small; uneven ones lean on the rarest features, and so overfit far more.
    even = np.full(features.d, features.variances.sum() / max(features.d, 1))
    variances = even if C == 0 and not features.rotated else features.variances
    has_many_minima = may_separate or (C == 0 and risk.mask is not None)
    iterations = 0
    if has_many_minima and features.rotated:
        budget = min(_EVEN_ITERATIONS, max_iter // 2)
        first = _descend(risk, C, even, points, tol, budget, floor)
        points, iterations = first.x, first.iterations

    minimum = _descend(risk, C, variances, points, tol, max_iter - iterations, floor)
    iterations += minimum.iterations
    separable = 0
    if may_separate:  # a label that never varies starts below the floor, and is not counted
        separable = int(np.sum((minimum.values < floor) & (risk.at_constant.values >= floor)))
    objective = float(minimum.values.sum())
    return Solution(minimum.x.T, objective, iterations, minimum.converged, separable)


def _descend(
    risk: Risk, C: float, variances: Array, start: Array, tol: float, max_iter: int, floor: float
) -> Minimum:
    """Run L-BFGS on Mᵀ, preconditioned as if the features had these variances."""
    dtype = risk.features.dtype
    penalty_curvatures = ridge_curvatures(risk.features, C)
    variances = np.r_[variances, 1].astype(dtype)
    least_diagonal = penalty_curvatures + 1e-12 * np.where(variances > 0, variances, 1)

    def objective(points: Array, labels: Array) -> tuple[Array, Array, Array]:
        loss = risk(points.T, labels)
        penalty_gradient = penalty_curvatures * points
        values = loss.values + np.vecdot(penalty_gradient, points) / 2
        diagonal = np.outer(loss.curvatures.astype(dtype), variances)
        diagonal += least_diagonal
        return values, loss.gradient.T + penalty_gradient, diagonal

    return minimise(objective, start, tol, max_iter, floor)


def ridge_curvatures(features: Features, C: float) -> Array:
    """Return the second derivative of C‖W‖²_F in each row of M: 2C, and 0 for the intercept."""
    return np.r_[np.full(features.d, 2 * C), 0].astype(features.dtype)


def solve_with_penalised_intercept(
    risk: Risk, C: float, allowed: Array | None, start: Array | None, tol: float, max_iter: int
) -> Solution:
    """Minimise risk(M) + C(‖W‖²_F + ‖b‖²) over M, (d + 1) × L, as LIBLINEAR does.

    Here b is the intercept of the uncentred features, and `uncentred_weights` turns the solution
    into W and b. If `allowed` (L × (d + 1)) is given, a label has weights only where it is true.
    A label that never varies keeps its constant.
    """
    features, dtype = risk.features, risk.features.dtype
    M = (risk.constant if start is None else start).copy()
    varied = np.flatnonzero(risk.varied)
    if not varied.size:
        return Solution(M, 0.0)

    # The intercept of the uncentred features is a point's product with this.
    to_intercept = np.r_[-features.means, 1].astype(dtype)
    # A direction in which the rows are constant shares the intercept's work, and so its penalty.
    intercept_curvature = 2 * C / (1 + float(features.unspanned_means @ features.unspanned_means))
    weight_curvatures = ridge_curvatures(features, C)
    variances = np.r_[features.variances, 1].astype(dtype)
    least_diagonal = weight_curvatures.copy()
    least_diagonal[-1] = intercept_curvature

    def objective(points: Array, problems: Array) -> tuple[Array, Array, Array]:
        labels = varied[problems]
        loss = risk(points.T, labels)
        intercepts = np.vecdot(points, to_intercept)
        penalty_gradient = np.outer(intercept_curvature * intercepts, to_intercept)
        penalty_gradient += weight_curvatures * points
        gradient = loss.gradient.T + penalty_gradient
        if allowed is not None:
            gradient *= allowed[labels]
        diagonal = np.outer(loss.curvatures.astype(dtype), variances)
        diagonal += least_diagonal
        return loss.values + np.vecdot(penalty_gradient, points) / 2, gradient, diagonal

    minimum = minimise(objective, np.ascontiguousarray(M.T[varied]), tol, max_iter)
    M[:, varied] = minimum.x.T
    return Solution(M, float(minimum.values.sum()), minimum.iterations, minimum.converged)


def uncentred_weights(features: Features, M: Array, varied: Array) -> tuple[Array, Array]:
    """Return W and b, sharing each varied label's intercept with the rows' constant direction."""
    W, b = features.weights(M)
    constant = features.unspanned_means
    b = np.where(varied, b / (1 + constant @ constant), b)
    return W + np.outer(constant, b * varied), b
