"""Coordinate descent for LLSF's lasso, with all of a feature's labels in the vector lanes."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel, subkernel
from mlbench.solvers.compiled.lanes import combine


@kernel(fastmath={"contract", "reassoc"})
def sweep(
    starts: Array,
    rows: Array,
    values: Array,
    means: Array,
    variances: Array,
    order: Array,
    coupling: Array,
    C: float,
    W: Array,
    residuals: Array,
) -> float:
    """Minimise (1/n)‖Y − XW − 1bᵀ‖² + tr(WQWᵀ) + C‖W‖₁ over each weight in turn. Return the gain.

    X (n × d) is a CSC matrix, whose columns have these `means` and `variances`. Features are taken
    in the given `order`, and Q (m × m) is the `coupling`. W (d × m) and the `residuals` Y − XW
    (n × m) are updated in place. The intercept is not kept, since it is the residuals' mean.
    """
    n, m = residuals.shape
    intercept = np.zeros(m)
    for row in range(n):
        for label in range(m):
            intercept[label] += residuals[row, label] / n
    sums = np.empty((1, m), W.dtype)
    # Half of the downward slope of the objective's smooth part, in each of a feature's weights.
    slopes = np.empty(m, W.dtype)
    steps = np.empty(m, W.dtype)
    moved = np.empty(m, np.uint32)
    gain = 0.0

    for feature in order:
        weights, start, end = W[feature], starts[feature], starts[feature + 1]
        combine(sums, 0, residuals, rows, values, start, end)
        for label in range(m):
            slopes[label] = sums[0, label] / n - means[feature] * intercept[label]
        for label in range(m):
            weight = weights[label]
            if weight != 0:
                for other in range(m):
                    slopes[other] -= weight * coupling[label, other]

        n_moved = 0
        for label in range(m):
            weight, slope = weights[label], slopes[label]
            steps[label] = 0
            if weight == 0 and abs(slope) <= C / 2:
                continue
            curvature = variances[feature] + coupling[label, label]
            pull = curvature * weight + slope
            weights[label] = (pull - min(max(pull, -C / 2), C / 2)) / curvature
            step = weights[label] - weight
            gain += step * (2 * slope - curvature * step) + C * (abs(weight) - abs(weights[label]))
            for other in range(m):
                slopes[other] -= step * coupling[label, other]
            intercept[label] -= means[feature] * step
            steps[label] = step
            moved[n_moved] = label
            n_moved += 1

        _subtract_steps(rows[start:end], values[start:end], steps, moved[:n_moved], residuals)
    return gain


@subkernel(fastmath={"contract"})
def _subtract_steps(
    rows: Array, values: Array, steps: Array, moved: Array, residuals: Array
) -> None:
    """Take a column's values times the steps, of which only those `moved` are not zero."""
    if 8 * len(moved) > len(steps):  # the vector lanes take about eight labels at the cost of one
        for at in range(len(rows)):
            row, value = rows[at], values[at]
            for label in range(len(steps)):
                residuals[row, label] -= value * steps[label]
    else:
        for label in moved:
            for at in range(len(rows)):
                residuals[rows[at], label] -= values[at] * steps[label]
