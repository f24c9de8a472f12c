"""LRML, and ML-Trace, which is its convex special case."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from mlbench.errors import InputError
from mlbench.methods import problems
from mlbench.methods.linear.base import LinearClassifier, Solved
from mlbench.methods.linear.low_rank import solve_low_rank
from mlbench.methods.linear.ranges import RANKS, TRACE_PATH
from mlbench.methods.rows import TrainingRows
from mlbench.methods.settings import Seed
from mlbench.methods.space import PAPER_C, PAPER_SHARES, Grid
from mlbench.solvers.centred import MAX_GRAM_SIZE
from mlbench.solvers.losses import LOSSES
from mlbench.solvers.penalties import TailNorm
from mlbench.solvers.solution import Solution
from mlbench.solvers.stochastic import StochasticProblem, descend

_PAPER_TOLERANCE = 1e-5
_SGD_SETTINGS = ("batch_size", "variance_control", "thresholding", "restarts")


class LRML(LinearClassifier):
    """Local Rademacher complexity multi-label learning (Xu, Liu, Tao and Xu, 2016).

    Minimises the mean loss plus C·Σ_{j>θ} σⱼ(W). That is not convex: the fit is a stationary point.

    Parameters
    ----------
    C : the weight of the penalty
    theta : how many singular values go unpenalised; or, as a float below 1, that share of
        min(rank X, L). The count is kept in `theta_`.
    solver : "auto", or "sgd" for the paper's own optimiser. That stops when W changes by less
        than `tol` (1e-5 by default), and keeps rows of (iteration, objective) in `history_`.
    batch_size : the rows in each of its steps
    variance_control : whether it uses the control variate; by default it does for the squared
        loss, the only one that has one
    thresholding : "exact", or "printed" for the rule as the paper's Theorem 4 gives it
    restarts : how many more times it runs, from random points; the lowest objective is kept

    `LinearClassifier` describes the others.
    """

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
        self._keep_settings(locals())

    def rademacher_bound(self, r: float | None = None) -> float:
        """Return Theorem 3's bound on the local Rademacher complexity, r√(θ/n) + Σ_{j>θ} σⱼ/√n.

        `r` bounds ‖WWᵀ‖_F over the models considered; by default it is this model's own value.
        The theorem assumes rows of at most unit length, and ‖W‖ ≤ 1.
        """
        check_is_fitted(self, "classes_")
        sigma = self._singular_values
        r = float(np.linalg.norm(sigma**2)) if r is None else r
        return float(
            (r * np.sqrt(self.theta_) + sigma[self.theta_ :].sum()) / np.sqrt(self._n_rows)
        )

    def _penalty_grids(self, protocol: str) -> dict[str, Grid]:
        if protocol == "paper":
            return {"theta": PAPER_SHARES, "C": PAPER_C}
        return {"theta": RANKS, "C": TRACE_PATH}

    def _check_settings(self) -> None:
        super()._check_settings()
        for name in _SGD_SETTINGS:
            if self.solver != "sgd" and getattr(self, name) != getattr(LRML(), name):
                raise InputError(f"{name} belongs to the paper's optimiser. Add solver=sgd.")
        if self.variance_control and self.loss != "squared":
            raise InputError(f"Only the squared loss has variance control, not the {self.loss}.")

    @property
    def _searches_by_proxy(self) -> bool:
        # Only here do both solvers head for one point, so that the quick one can stand in.
        return (self.solver, self.loss, self.thresholding) == ("sgd", "squared", "exact")

    def _train(self, rows: TrainingRows) -> None:
        super()._train(rows)
        if self.loss == "squared" or self.ridge or self.solver == "sgd" or rows.searching:
            return
        errors = np.where(rows.Y, -1, 1) * self._scores(rows.X)
        losses = LOSSES[self.loss].terms(errors)[0]
        # A penalty would hold a label's loss well above a tenth of one mistake.
        separated = (losses < 0.1 * LOSSES[self.loss].at_threshold) & (
            np.ptp(rows.Y * 1, axis=0) > 0
        )
        if self.theta_ and (separated.any() or not self.converged_):
            warnings.warn(
                f"With the {self.loss} loss, nothing bounds the first theta directions, and they "
                "grow while that separates training rows. That seems to have happened here, and "
                "it can overfit badly. Add ridge=tune, or a small ridge.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _solve(self, rows: TrainingRows) -> Solved:
        self.theta_ = self._count("theta", rows)
        penalty = TailNorm(self.C, self.theta_)
        self.__dict__.pop("history_", None)
        if self.solver == "sgd" and not (rows.searching and self._searches_by_proxy):
            solution, to_weights = self._descend(rows, penalty)
        else:
            solution, to_weights = solve_low_rank(self, rows, penalty)
        if not rows.searching:
            self._singular_values = np.linalg.svd(to_weights(solution.M)[0], compute_uv=False)
            self._n_rows = len(rows.Y)
        return solution, to_weights

    def _descend(self, rows: TrainingRows, penalty: TailNorm) -> Solved:
        controlled = self.loss == "squared" and self.variance_control is not False
        if controlled:
            self._limit(rows.X.shape[1], MAX_GRAM_SIZE, "With variance control, the feature count")
        data, random = problems.centred(rows), np.random.RandomState(self._seed())
        printed = self.thresholding == "printed"
        problem = StochasticProblem(data, LOSSES[self.loss], penalty, self.ridge, printed)
        tol = _PAPER_TOLERANCE if self.tol is None else self.tol
        starts = (problem.start(random if run else None) for run in range(self.restarts + 1))
        runs = (
            descend(problem, start, random, self.batch_size, controlled, tol, self.max_iter)
            for start in starts
        )
        best = min(runs, key=lambda run: run.history[-1, 1])
        self.history_, last = best.history, best.last
        iterations, objective = best.history[-1].tolist()
        solution = Solution(
            last.U * last.sigma @ last.V.T, objective, int(iterations), best.converged
        )
        return solution, lambda W: (W, last.intercept - data.feature_means @ W)


class MLTrace(LinearClassifier):
    """Minimises the mean loss plus C·Σⱼ σⱼ(W). `LinearClassifier` describes the rest."""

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
        self._keep_settings(locals())

    def _penalty_grids(self, protocol: str) -> dict[str, Grid]:
        return {"C": PAPER_C if protocol == "paper" else TRACE_PATH}

    def _solve(self, rows: TrainingRows) -> Solved:
        return solve_low_rank(self, rows, TailNorm(self.C))
