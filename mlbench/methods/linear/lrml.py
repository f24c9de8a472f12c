"""LRML: a linear predictor whose leading singular values go unpenalised."""

import warnings
from typing import ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from mlbench._utils.arrays import varied_labels
from mlbench._utils.errors import InputError
from mlbench.estimator.base import TakesMask
from mlbench.estimator.constraints import COUNT, NON_NEGATIVE, SHARE, Constraint, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.methods import problems
from mlbench.methods.linear.base import RANKS, TRACE_PATH, LinearClassifier, Solved
from mlbench.notes.methods import lrml_few_rows, lrml_unbounded
from mlbench.solvers.linear.features import MAX_GRAM_SIZE
from mlbench.solvers.linear.least_squares import SpectralWeights
from mlbench.solvers.linear.stochastic import StochasticProblem, descend
from mlbench.solvers.linear.tail_norm import TailNorm
from mlbench.solvers.losses import LOSSES
from mlbench.solvers.optimisation import Solution

# With fewer, the leaderboard shows that the unpenalised directions usually cost accuracy.
FEW_ROWS_A_FEATURE = 5
_PAPER_TOLERANCE = 1e-5
_SGD_SETTINGS = ("batch_size", "variance_control", "thresholding", "restarts")


class LRML(TakesMask, LinearClassifier):
    """Local Rademacher complexity multi-label learning (Xu, Liu, Tao and Xu, 2016).

    Minimises the mean loss plus C·Σ_{j>θ} σⱼ(W). That is not convex: the fit is a stationary point.

    Parameters
    ----------
    C : float, default=0.01
        The weight of the penalty.
    theta : int or float, default=1
        How many singular values go unpenalised. A float below 1 is that share of min(rank X,
        n_labels).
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
    solver : {"auto", "sgd"}, default="auto"
        "auto" is deterministic. "sgd" is the paper's own optimiser, which stops when W changes by
        less than `tol`, 1e-5 by default.
    batch_size : int, default=100
        With "sgd", the number of rows in each step.
    variance_control : bool or None, default=None
        With "sgd", whether to use the control variate. None uses it for the squared loss, the only
        one that has one, unless there is a mask.
    thresholding : {"exact", "printed"}, default="exact"
        With "sgd", the exact proximal map, or the rule as the paper's Theorem 4 prints it.
    restarts : int, default=0
        With "sgd", how many more times it runs, from random points. The lowest objective is kept.
    tol : float or None, default=None
        The solver stops when an iteration lowers the objective by less than this share of it. None
        means 1e-9 where the squared loss is solved directly, and 1e-6 elsewhere.
    max_iter : int, default=2000
        The solver stops, and warns, after this many iterations.
    random_state : int, RandomState or None, default=0
        Seeds the choice of landmarks, and the batches and restarts of "sgd".

    Attributes
    ----------
    theta_ : int
        `theta`, as a count.
    history_ : ndarray of shape (n_checks, 2)
        With "sgd", rows of an iteration and the objective there.
    coef_, intercept_, dual_coef_, landmarks_, gamma_, objective_, n_iter_, converged_
        As for `MLFro`.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import LRML
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = LRML(C=0.01, theta=1).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    >>> model.theta_
    1
    """

    revision = 3
    param_constraints: ClassVar = {
        "C": NON_NEGATIVE,
        "theta": Constraint.integer(0) | SHARE,
        "solver": Constraint.one_of("auto", "sgd"),
        "batch_size": COUNT,
        "variance_control": Constraint.one_of(True, False, None),
        "thresholding": Constraint.one_of("exact", "printed"),
        "restarts": Constraint.integer(0),
    }
    search_space: ClassVar = {"theta": RANKS, "C": TRACE_PATH}

    def __init__(
        self,
        C: float = 0.01,
        theta: float = 1,
        *,
        loss: str = "squared",
        ridge: float = 0.0,
        kernel: str = "linear",
        gamma: float | None = None,
        landmarks: int | None = None,
        solver: str = "auto",
        batch_size: int = 100,
        variance_control: bool | None = None,
        thresholding: str = "exact",
        restarts: int = 0,
        tol: float | None = None,
        max_iter: int = 2000,
        random_state: Seed = 0,
    ) -> None:
        self.C = C
        self.theta = theta
        self.loss = loss
        self.ridge = ridge
        self.kernel = kernel
        self.gamma = gamma
        self.landmarks = landmarks
        self.solver = solver
        self.batch_size = batch_size
        self.variance_control = variance_control
        self.thresholding = thresholding
        self.restarts = restarts
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def rademacher_bound(self, r: float | None = None) -> float:
        """Return Theorem 3's bound on the local Rademacher complexity, r√(θ/n) + Σ_{j>θ} σⱼ/√n.

        The theorem assumes rows of at most unit length, and ‖W‖ ≤ 1.

        Parameters
        ----------
        r : float or None, default=None
            A bound on ‖WWᵀ‖_F over the models considered. None means this model's own value.

        Returns
        -------
        float
            The bound.
        """
        check_is_fitted(self, "classes_")
        sigma = self._singular_values
        r = float(np.linalg.norm(sigma**2)) if r is None else r
        tail = sigma[self.theta_ :].sum()
        return float((r * np.sqrt(self.theta_) + tail) / np.sqrt(self._n_rows))

    def check_params(self) -> None:
        super().check_params()
        for name in _SGD_SETTINGS:
            if self.solver != "sgd" and getattr(self, name) != getattr(LRML(), name):
                raise InputError(f"{name} belongs to the paper's optimiser. Add solver=sgd.")
        if self.variance_control and self.loss != "squared":
            raise InputError(f"Only the squared loss has variance control, not the {self.loss}.")

    def check_size(self, rows: TrainingRows) -> None:
        super().check_size(rows)
        # A kernel never has more features than this.
        if self.kernel == "linear" and self._controls_variance(rows):
            what = "With variance control, the feature count"
            self.check_limit(rows.X.shape[1], MAX_GRAM_SIZE, what)

    def _controls_variance(self, rows: TrainingRows) -> bool:
        is_possible = self.loss == "squared" and rows.mask is None
        return self.solver == "sgd" and is_possible and self.variance_control is not False

    @property
    def drafts_by_proxy(self) -> bool:
        # Only here do both solvers head for one point, so that the quick one can stand in.
        return (self.solver, self.loss, self.thresholding) == ("sgd", "squared", "exact")

    def train(self, rows: TrainingRows, draft: bool) -> None:
        super().train(rows, draft)
        if not self.theta_ or self.ridge or self.solver == "sgd" or draft:
            return
        # Nothing bounds the first θ directions, so warn where that is likely to have done harm.
        n_features = rows.X.shape[1] if self.kernel == "linear" else self.landmarks_.shape[0]
        if self.loss != "squared" and (not self.converged_ or self._separates(rows)):
            warnings.warn(lrml_unbounded(self.loss), ConvergenceWarning, stacklevel=4)
        elif n_features * FEW_ROWS_A_FEATURE > len(rows.labels):
            warnings.warn(lrml_few_rows(FEW_ROWS_A_FEATURE), stacklevel=4)

    def _separates(self, rows: TrainingRows) -> bool:
        """Tell whether the fit separates some label's training rows."""
        errors = np.where(rows.Y, -1, 1) * self.compute_scores(rows.X)
        losses = LOSSES[self.loss].known_terms(errors, rows.mask).totals
        # A penalty would hold a label's loss well above a tenth of one mistake.
        near_zero = losses < 0.1 * LOSSES[self.loss].at_threshold
        return bool((varied_labels(rows.Y, rows.mask) & near_zero).any())

    def solve(self, rows: TrainingRows, draft: bool) -> Solved:
        self.theta_ = self._resolve_rank("theta", rows)
        penalty = TailNorm(self.C, self.theta_)
        self.__dict__.pop("history_", None)
        if self.solver == "sgd" and not (draft and self.drafts_by_proxy):
            solution, to_weights = self._descend(rows, penalty)
        else:
            solution, to_weights = self._solve_low_rank(rows, penalty, draft)
        if not draft:  # for `rademacher_bound`
            # A direct solution has W's singular values, and is far smaller.
            is_direct = isinstance(to_weights, SpectralWeights)
            W = solution.M if is_direct else to_weights(solution.M)[0]
            self._singular_values = np.linalg.svd(W, compute_uv=False)
            self._n_rows = len(rows.labels)
        return solution, to_weights

    def _descend(self, rows: TrainingRows, penalty: TailNorm) -> Solved:
        """Run the paper's optimiser from W = 0 and from any restarts, and keep the best."""
        if self.variance_control and rows.mask is not None:
            raise InputError("Variance control needs every label. Leave out variance_control.")
        controlled = self._controls_variance(rows)
        data = problems.centred(rows)
        as_printed = self.thresholding == "printed"
        problem = StochasticProblem(
            data, LOSSES[self.loss], penalty, self.ridge, as_printed, rows.mask
        )
        random = np.random.RandomState(self.draw_seed())
        tol = _PAPER_TOLERANCE if self.tol is None else self.tol

        runs = []
        for restart in range(self.restarts + 1):
            start = problem.start(random if restart else None)
            runs.append(
                descend(problem, start, random, self.batch_size, controlled, tol, self.max_iter)
            )
        best = min(runs, key=lambda run: run.history[-1, 1])

        self.history_ = best.history
        iterations, objective = best.history[-1].tolist()
        last = best.last
        W = last.U * last.sigma @ last.V.T
        solution = Solution(W, objective, int(iterations), best.converged)
        return solution, lambda W: (W, last.intercept - data.feature_means @ W)
