"""Linear predictors whose rank is bounded: CPLST and LEML."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from mlbench.estimator.base import TakesMask
from mlbench.estimator.constraints import COUNT, NON_NEGATIVE, NONE, SHARE, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.methods import problems
from mlbench.methods.linear.base import (
    RANKS,
    RIDGE_PATH,
    TRACE_PATH,
    LinearClassifier,
    Solved,
    solve_each_label,
)
from mlbench.solvers.linear.least_squares import SpectralProblem, solve_ridge
from mlbench.solvers.linear.tail_norm import TailNorm
from mlbench.solvers.optimisation import Solution


class CPLST(LinearClassifier):
    """Conditional principal label space transformation (Chen and Lin, 2012).

    Projects the centred labels Z on the leading eigenvectors of ZᵀHZ, where H is the ridge hat
    matrix, regresses the projections on X, and maps back. That minimises
    (1/n)‖Y − XW − 1bᵀ‖² + C‖W‖²_F over the W of rank at most `n_components`.

    Parameters
    ----------
    C : float, default=0.001
        The weight of the ridge penalty.
    n_components : int, float or None, default=0.5
        The size of the reduced label space. A float below 1 is that share of min(rank X, n_labels),
        and None is all of it.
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
    n_components_ : int
        The rank that was allowed, as a count.
    coef_, intercept_, dual_coef_, landmarks_, gamma_, objective_, n_iter_, converged_
        As for `MLFro`.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import CPLST
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = CPLST(C=0.01, n_components=2).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 3
    param_constraints: ClassVar = {"C": NON_NEGATIVE, "n_components": COUNT | SHARE | NONE}
    search_space: ClassVar = {"C": RIDGE_PATH, "n_components": RANKS}
    loss = "squared"

    def __init__(
        self,
        C: float = 0.001,
        n_components: float | None = 0.5,
        *,
        ridge: float = 0.0,
        kernel: str = "linear",
        gamma: float | None = None,
        landmarks: int | None = None,
        tol: float | None = None,
        max_iter: int = 2000,
        random_state: Seed = 0,
    ) -> None:
        self.C = C
        self.n_components = n_components
        self.ridge = ridge
        self.kernel = kernel
        self.gamma = gamma
        self.landmarks = landmarks
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def solve(self, rows: TrainingRows, draft: bool) -> Solved:
        self.n_components_ = self._resolve_rank("n_components", rows)
        C = self.C + self.ridge

        def solve(problem: SpectralProblem) -> Solution:
            return solve_ridge(problem, C, problem.label_directions(C)[:, : self.n_components_])

        return self._solve_directly(rows, draft, solve) or self._project_ridge(rows, C, draft)

    def _project_ridge(self, rows: TrainingRows, C: float, draft: bool) -> Solved:
        """Find the directions from an iterative ridge solution W, as ZᵀHZ = ZᵀXW."""
        ridge, to_weights = rows.cached(
            solve_each_label, self.loss, C, self.tol, self.max_iter, draft
        )
        M = ridge.M.astype(np.float64)
        W, _ = to_weights(M)
        explained = problems.centred(rows).cross_covariance().T @ W
        values, vectors = np.linalg.eigh((explained + explained.T) / 2)
        n_dropped = len(values) - self.n_components_
        directions = vectors[:, n_dropped:]
        M[:-1] = M[:-1] @ directions @ directions.T
        # Each direction that is dropped raises the objective by its eigenvalue.
        objective = ridge.objective + float(values[:n_dropped].sum())
        return replace(ridge, M=M, objective=objective), to_weights


class LEML(TakesMask, LinearClassifier):
    """Low-rank empirical risk minimisation for multi-label learning (Yu et al., 2014).

    Minimises the mean loss plus (C/2)(‖A‖²_F + ‖B‖²_F) over W = ABᵀ with `n_components` columns.
    At the best factors of a W, that penalty is C times its trace norm.

    Parameters
    ----------
    C : float, default=0.01
        The weight of the penalty.
    n_components : int, float or None, default=0.5
        The rank. A float below 1 is that share of min(rank X, n_labels), and None is all of it.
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
    n_components_ : int
        The rank that was allowed, as a count.
    coef_, intercept_, dual_coef_, landmarks_, gamma_, objective_, n_iter_, converged_
        As for `MLFro`.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import LEML
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = LEML(C=0.01, n_components=2).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 3
    param_constraints: ClassVar = {"C": NON_NEGATIVE, "n_components": COUNT | SHARE | NONE}
    search_space: ClassVar = {"n_components": RANKS, "C": TRACE_PATH}

    def __init__(
        self,
        C: float = 0.01,
        n_components: float | None = 0.5,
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
        self.n_components = n_components
        self.loss = loss
        self.ridge = ridge
        self.kernel = kernel
        self.gamma = gamma
        self.landmarks = landmarks
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def solve(self, rows: TrainingRows, draft: bool) -> Solved:
        self.n_components_ = self._resolve_rank("n_components", rows)
        return self._solve_low_rank(rows, TailNorm(self.C, rank=self.n_components_), draft)
