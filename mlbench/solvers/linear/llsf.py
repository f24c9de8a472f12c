"""LLSF's two solvers.

Coordinate descent needs a quarter of the iterations that accelerated proximal gradient does. But
the latter can multiply by the Gram matrix, which is far quicker on dense or narrow data.
"""

import numpy as np
from scipy import sparse

from mlbench._utils import deadline
from mlbench._utils.arrays import Array
from mlbench.solvers.linear.features import Centred
from mlbench.solvers.linear.risk import Risk
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.products import times

# One step of an accelerated method can gain little by chance.
_CALM_STEPS = 3
# Where the labels can be fitted exactly, no gain is small beside the objective, but for this.
_ROUNDING = 1e-14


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
        deadline.check()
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


class SparseLasso:
    """Minimises (1/n)‖Y − XW − 1bᵀ‖² + tr(WQWᵀ) + C‖W‖₁ by coordinate descent, for a sparse X.

    Y (n × m) is the columns `labels` of the data's. The sum of the first two terms must be convex.
    """

    def __init__(self, data: Centred, labels: Array, dtype: type) -> None:
        self._X = sparse.csc_matrix(data.X, dtype=dtype)
        # Numba tests a signed index for being negative at every use.
        self._columns = self._X.indptr.astype(np.int64), self._X.indices.astype(np.uint32)
        self._Y = data.Y[:, labels]
        self._means = data.offset
        self._variances = data.variances()
        self._feature_means = data.feature_means
        self._label_means = data.label_means[labels]

    def solve(
        self, coupling: Array, C: float, start: Array | None, tol: float, max_iter: int
    ) -> Solution:
        """Return W (d × m), for Q = `coupling`. Stop when a sweep gains under the share `tol`."""
        from mlbench.solvers.compiled.lasso import sweep

        X = self._X
        W = np.zeros((X.shape[1], len(coupling)), X.dtype) if start is None else start.copy()
        coupling = coupling.astype(X.dtype)
        residuals = np.ascontiguousarray(self._Y - times(X, W))
        value = _lasso_objective(residuals, W, coupling, C)
        varied_features = np.flatnonzero(self._variances > 0)
        random = np.random.RandomState(0)
        iteration, converged = 0, False
        while iteration < max_iter and not converged:
            deadline.check()
            iteration += 1
            # Neighbouring terms are often alike, and taking them in turn would be slow.
            order = random.permutation(varied_features)
            features = *self._columns, X.data, self._means, self._variances
            gain = sweep(*features, order, coupling, C, W, residuals)
            value -= gain
            converged = gain <= tol * value + _ROUNDING
        return Solution(W, _lasso_objective(residuals, W, coupling, C), iteration, converged)

    def weights(self, W: Array) -> tuple[Array, Array]:
        """Return W and b for the features as they were given."""
        W = W.astype(np.float64)
        return W, self._label_means - self._feature_means @ W


def _lasso_objective(residuals: Array, W: Array, coupling: Array, C: float) -> float:
    loss = residuals.var(axis=0, dtype=np.float64).sum()
    penalty = np.vecdot(W @ coupling, W).sum(dtype=float) + C * abs(W).sum(dtype=float)
    return float(loss + penalty)
