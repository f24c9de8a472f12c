"""ML-Fro: a linear predictor with a Frobenius penalty."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.estimator.base import TakesMask
from mlbench.estimator.constraints import NON_NEGATIVE, Seed
from mlbench.estimator.convergence import record_convergence
from mlbench.estimator.introspection import is_users_own
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange, geometric
from mlbench.methods import problems
from mlbench.methods.linear.base import RIDGE_PATH, LinearClassifier
from mlbench.methods.linear.dual import DualFit, fit_dual, suits_the_dual
from mlbench.methods.linear.solving import Solved, solve_each_label, solve_sparse_hinge
from mlbench.solvers.linear.least_squares import RidgePath
from mlbench.solvers.optimisation import Solution

# The best nC changes little with n, so a search on a sample of the rows can choose it.
_KERNEL_RIDGES = SearchRange(
    "13 values, 100 to 1e-4 over the number of rows",
    lambda _, rows: geometric(100 / len(rows.labels), 1e-6, 13),
    open_ends=(0, -1),
    start=4,
)


class MLFro(TakesMask, LinearClassifier):
    """A linear predictor that minimises the mean loss plus C‖W‖²_F.

    With the squared loss, it is scikit-learn's `Ridge(alpha=n_samples * C)`.

    Parameters
    ----------
    C : float, default=0.001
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
        How many rows the kernel is expanded on, at most 6000. With the squared loss, None means all
        of up to 16000 rows, and 6000 of more. With another loss, these numbers are 5000 and 3000.
    tol : float or None, default=None
        The solver stops when an iteration lowers the objective by less than this share of it. None
        means 1e-9 where the squared loss is solved directly, and 1e-6 elsewhere.
    max_iter : int, default=2000
        The solver stops, and warns, after this many iterations.
    random_state : int, RandomState or None, default=0
        Seeds the choice of landmarks.

    Attributes
    ----------
    coef_ : ndarray of shape (n_labels, n_features)
        Wᵀ. It is absent with a kernel.
    intercept_ : ndarray of shape (n_labels,)
        b, which is never penalised.
    dual_coef_ : ndarray of shape (n_labels, n_landmarks)
        With a kernel, the scores are K(X, landmarks_)·dual_coef_ᵀ + b.
    landmarks_ : ndarray or sparse matrix of shape (n_landmarks, n_features)
        With a kernel, the rows that it is expanded on.
    gamma_ : float
        With a kernel, the γ that was used.
    objective_ : float
        The objective that the solver reached.
    n_iter_ : int
        Its number of iterations.
    converged_ : bool
        Whether it met its tolerance.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import MLFro
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = MLFro(C=0.01).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 2
    param_constraints: ClassVar = {"C": NON_NEGATIVE}
    search_space: ClassVar = {"C": RIDGE_PATH}

    def __init__(
        self,
        C: float = 0.001,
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

    def get_search_space(self) -> Mapping[str, Any]:
        space = super().get_search_space()
        if (self.kernel, self.loss) == ("rbf", "squared") and space.get("C") is RIDGE_PATH:
            return {**space, "C": _KERNEL_RIDGES}
        return space

    def get_out_of_fold_kind(self, rows: TrainingRows) -> str | None:
        return "leave-one-out" if self._is_dual(rows) else None

    def train(self, rows: TrainingRows, draft: bool) -> None:
        if self._is_dual(rows):
            self._fit_dual(rows, leave_one_out=False, sample=False)
        else:
            super().train(rows, draft)

    def train_out_of_fold(self, rows: TrainingRows, draft: bool) -> tuple[Array, Array]:
        fit = self._fit_dual(rows, leave_one_out=True, sample=draft)
        return fit.positions, np.asarray(fit.solution.held_out)

    def _is_dual(self, rows: TrainingRows) -> bool:
        # The dual would bypass a subclass's own `solve`.
        if self.loss != "squared" or is_users_own(self, "solve"):
            return False
        return suits_the_dual(rows, self.C + self.ridge, is_rbf=self.kernel == "rbf")

    def _fit_dual(self, rows: TrainingRows, leave_one_out: bool, sample: bool) -> DualFit:
        """Solve in the dual, and keep the result in the fitted attributes."""
        gamma = problems.kernel_width(rows, self.gamma) if self.kernel == "rbf" else None
        settings = self.C + self.ridge, gamma, self.landmarks, self.tol, self.draw_seed()
        fit = fit_dual(rows, *settings, leave_one_out=leave_one_out, sample=sample)

        dual = fit.solution.dual
        record_convergence(self, Solution(dual, fit.solution.objective))
        self._forget_weights()
        self.intercept_ = fit.solution.intercept
        if gamma is None:
            self.coef_ = (fit.landmarks.T @ dual.astype(np.float64)).T
            self.intercept_ = self.intercept_ - self.coef_ @ fit.origin
        else:
            self.dual_coef_ = dual.T
            self.landmarks_ = fit.landmarks
            self.gamma_ = gamma
        return fit

    def solve(self, rows: TrainingRows, draft: bool) -> Solved:
        C = self.C + self.ridge
        if not self._is_direct(rows):
            problem = rows, self.loss, C, self.tol, self.max_iter, draft
            return solve_sparse_hinge(*problem) or solve_each_label(*problem)
        path = rows.cached(_ridge_path)
        # Other values of C follow a draft, and share its reduction.
        solution = path.solve(C) if draft else path.solve_once(C)
        return solution, path.weights


def _ridge_path(rows: TrainingRows) -> RidgePath:
    return RidgePath(rows.X, rows.Y)
