"""LRML's convex rivals, beside ML-Fro: the trace norm, the max-norm, and no penalty at all."""

from typing import ClassVar

from mlbench.estimator.base import TakesMask
from mlbench.estimator.constraints import NON_NEGATIVE, POSITIVE, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.methods import problems
from mlbench.methods.linear.base import (
    RADII,
    TRACE_PATH,
    LinearClassifier,
    Solved,
    solve_each_label,
    tolerance,
)
from mlbench.solvers.linear.least_squares import solve_ridge
from mlbench.solvers.linear.max_norm import solve_max_norm
from mlbench.solvers.linear.tail_norm import TailNorm


class MLTrace(TakesMask, LinearClassifier):
    """A linear predictor that minimises the mean loss plus C times the trace norm, Σⱼ σⱼ(W).

    Parameters
    ----------
    C : float, default=0.01
        The weight of the penalty.
    loss : {"squared", "squared-hinge", "logistic"}, default="squared"
        The loss. `predict` cuts the scores at 0.5 with the squared loss, and at 0 with the others.
    ridge : float, default=0.0
        The weight of an added penalty ‖W‖²_F.
    kernel : {"linear", "rbf"}, default="linear"
        "rbf" replaces X by features of the kernel exp(−γ‖x − x′‖²).
    gamma : float or None, default=None
        The kernel's γ. None means one over the mean squared distance between rows.
    landmarks : int or None, default=None
        How many rows the kernel is expanded on, at most 6000. None means all of up to 5000 rows,
        and 3000 of more.
    tol : float or None, default=None
        The solver stops when an iteration lowers the objective by less than this share of it. None
        means 1e-9 where the squared loss is solved directly, and 1e-6 elsewhere.
    max_iter : int, default=2000
        The solver stops, and warns, after this many iterations.
    random_state : int, RandomState or None, default=0
        Seeds the choice of landmarks.

    Attributes
    ----------
    coef_, intercept_, dual_coef_, landmarks_, gamma_, objective_, n_iter_, converged_
        As for `MLFro`.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import MLTrace
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = MLTrace(C=0.01).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 3
    param_constraints: ClassVar = {"C": NON_NEGATIVE}
    search_space: ClassVar = {"C": TRACE_PATH}

    def __init__(
        self,
        C: float = 0.01,
        *,
        loss: str = "squared",
        ridge: float = 0.0,
        kernel: str = "linear",
        gamma: float | None = None,
        landmarks: int | None = None,
        tol: float | None = None,
        max_iter: int = 2000,
        random_state: Seed = 0,
    ) -> None:
        self.C = C
        self.loss = loss
        self.ridge = ridge
        self.kernel = kernel
        self.gamma = gamma
        self.landmarks = landmarks
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def solve(self, rows: TrainingRows, draft: bool) -> Solved:
        return self._solve_low_rank(rows, TailNorm(self.C), draft)


class MLMax(TakesMask, LinearClassifier):
    """A linear predictor that minimises the mean loss subject to ‖W‖_max ≤ radius.

    The max-norm is the least ‖A‖₂,∞‖B‖₂,∞ over W = ABᵀ: the product of the factors' longest rows.
    It is not the largest entry.

    Parameters
    ----------
    radius : float, default=1.0
        The bound on the max-norm.
    loss : {"squared", "squared-hinge", "logistic"}, default="squared"
        The loss. `predict` cuts the scores at 0.5 with the squared loss, and at 0 with the others.
    ridge : float, default=0.0
        The weight of an added penalty ‖W‖²_F.
    kernel : {"linear", "rbf"}, default="linear"
        "rbf" replaces X by features of the kernel exp(−γ‖x − x′‖²).
    gamma : float or None, default=None
        The kernel's γ. None means one over the mean squared distance between rows.
    landmarks : int or None, default=None
        How many rows the kernel is expanded on, at most 6000. None means all of up to 5000 rows,
        and 3000 of more.
    tol : float or None, default=None
        The solver stops when an iteration lowers the objective by less than this share of it. None
        means 1e-6.
    max_iter : int, default=2000
        The solver stops, and warns, after this many iterations.
    random_state : int, RandomState or None, default=0
        Seeds the choice of landmarks.

    Attributes
    ----------
    coef_, intercept_, dual_coef_, landmarks_, gamma_, objective_, n_iter_, converged_
        As for `MLFro`.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import MLMax
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = MLMax(radius=2.0).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 2
    param_constraints: ClassVar = {"radius": POSITIVE}
    search_space: ClassVar = {"radius": RADII}
    rotation_invariant = False

    def __init__(
        self,
        radius: float = 1.0,
        *,
        loss: str = "squared",
        ridge: float = 0.0,
        kernel: str = "linear",
        gamma: float | None = None,
        landmarks: int | None = None,
        tol: float | None = None,
        max_iter: int = 2000,
        random_state: Seed = 0,
    ) -> None:
        self.radius = radius
        self.loss = loss
        self.ridge = ridge
        self.kernel = kernel
        self.gamma = gamma
        self.landmarks = landmarks
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def solve(self, rows: TrainingRows, draft: bool) -> Solved:
        tol = tolerance(self.tol, draft)
        risk = problems.risk(rows, self.loss, tol, rotate=False)
        start = rows.get_warm_start(solve_max_norm, risk) if draft else None
        solution, factors = solve_max_norm(risk, self.radius, self.ridge, start, tol, self.max_iter)
        rows.set_warm_start(solve_max_norm, risk, (factors, solution.M[-1]))
        return solution, risk.features.weights


class MLNone(TakesMask, LinearClassifier):
    """A linear predictor that minimises the mean loss, with no penalty.

    With the squared loss, it takes the W of least norm if several are best; with a mask, one close
    to that. With another loss, a label whose classes are separable is stopped once they are
    separated, with a warning.

    Parameters
    ----------
    loss : {"squared", "squared-hinge", "logistic"}, default="squared"
        The loss. `predict` cuts the scores at 0.5 with the squared loss, and at 0 with the others.
    ridge : float, default=0.0
        The weight of an added penalty ‖W‖²_F.
    kernel : {"linear", "rbf"}, default="linear"
        "rbf" replaces X by features of the kernel exp(−γ‖x − x′‖²).
    gamma : float or None, default=None
        The kernel's γ. None means one over the mean squared distance between rows.
    landmarks : int or None, default=None
        How many rows the kernel is expanded on, at most 6000. None means all of up to 5000 rows,
        and 3000 of more.
    tol : float or None, default=None
        The solver stops when an iteration lowers the objective by less than this share of it. None
        means 1e-9 where the squared loss is solved directly, and 1e-6 elsewhere.
    max_iter : int, default=2000
        The solver stops, and warns, after this many iterations.
    random_state : int, RandomState or None, default=0
        Seeds the choice of landmarks.

    Attributes
    ----------
    coef_, intercept_, dual_coef_, landmarks_, gamma_, objective_, n_iter_, converged_
        As for `MLFro`.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import MLNone
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = MLNone().fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 3

    def __init__(
        self,
        *,
        loss: str = "squared",
        ridge: float = 0.0,
        kernel: str = "linear",
        gamma: float | None = None,
        landmarks: int | None = None,
        tol: float | None = None,
        max_iter: int = 2000,
        random_state: Seed = 0,
    ) -> None:
        self.loss = loss
        self.ridge = ridge
        self.kernel = kernel
        self.gamma = gamma
        self.landmarks = landmarks
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def solve(self, rows: TrainingRows, draft: bool) -> Solved:
        if not self._is_direct(rows):
            return solve_each_label(rows, self.loss, self.ridge, self.tol, self.max_iter, draft)
        problem = problems.spectral(rows, self.tol)
        return solve_ridge(problem, self.ridge), problem.weights
