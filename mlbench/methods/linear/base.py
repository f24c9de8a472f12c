"""What the linear methods share: the loss, the kernel, the search ranges and the choice of solver.

The squared loss on all the cells has a direct solver if a Gram matrix fits in memory: one
decomposition then serves every setting. On larger sparse data, a Krylov subspace serves strong
penalties in the same way. Any other case has an iterative solver, which only multiplies by X. A
draft starts from the last solution, but a final fit starts afresh, so that it repeats.
"""

import math
import warnings
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mlbench._utils.arrays import Array, Matrix, varied_labels
from mlbench._utils.errors import InputError
from mlbench.estimator.base import LogOddsClassifier, record_convergence
from mlbench.estimator.constraints import COUNT, NON_NEGATIVE, NONE, POSITIVE, Constraint
from mlbench.estimator.introspection import is_users_own
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange, geometric
from mlbench.methods import problems
from mlbench.notes.methods import rank_above_labels, separable_without_penalty
from mlbench.solvers.kernel import (
    EXACT_ROWS,
    KernelMap,
    PrincipalMap,
    kernel_times,
    principal_map,
    rbf_map,
)
from mlbench.solvers.linear.features import MAX_GRAM_SIZE
from mlbench.solvers.linear.frobenius import solve_frobenius
from mlbench.solvers.linear.least_squares import SpectralProblem, SpectralWeights, solve_ridge
from mlbench.solvers.linear.tail_norm import TailNorm, solve_factored, solve_tail_norm, thin_svd
from mlbench.solvers.losses import LOSSES
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.products import linear_scores

MAX_ITERATIVE_WEIGHTS = 50_000_000
# From so many weights, forming them takes longer than the rest of a direct draft on wide data.
_DEFERRED_WEIGHTS = 100_000


# A solution, and the map from its coordinates to W (d × L) and b (L).
Solved = tuple[Solution, Callable[[Array], tuple[Array, Array]]]


class _Fitted(NamedTuple):
    """A solution M, its map to weights, and the labels that never vary and that any row has.

    A label that never varies has no weights. Rounding would leave some, by which its rows would be
    ranked, and differently with each BLAS.
    """

    M: Array
    to_weights: Callable[[Array], tuple[Array, Array]]
    is_constant: Array
    is_present: Array

    def weights(self, loss: str) -> tuple[Array, Array]:
        """Return W (d × L) and b (L)."""
        W, b = self.to_weights(self.M)
        if self.is_constant.any():
            W = np.where(self.is_constant, 0, W)
            if loss == "squared":
                b = np.where(self.is_constant, self.is_present, b)
        return W, b

    def scores(self, X: Matrix) -> Array:
        """Return XW + b without forming W, for a direct solution."""
        assert isinstance(self.to_weights, SpectralWeights)
        return np.where(self.is_constant, self.is_present, self.to_weights.scores(X, self.M))


# Each search range is scaled to the loss, and to the features as the solver sees them.


def _trace_weights(model: "LinearClassifier", rows: TrainingRows) -> list[float]:
    rows, _ = model._map_rows(rows)
    _, sigma, _ = thin_svd(problems.centred(rows).cross_covariance(rows.mask))
    # The smallest weight of the trace norm whose solution is W = 0.
    c_max = LOSSES[model.loss].slope_at_zero * float(sigma.max(initial=0))
    return geometric(c_max, 1e-4, 17)


def _top_curvature(model: "LinearClassifier", rows: TrainingRows) -> float:
    rows, _ = model._map_rows(rows)
    return problems.top_curvature(rows, model.loss)


def _ranks(model: "LinearClassifier", rows: TrainingRows) -> list[int]:
    rows, _ = model._map_rows(rows)
    full = model._max_rank(rows)
    ranks = {2**power for power in range(full.bit_length())} | {3 * full // 4, 9 * full // 10}
    # The full rank is left out: there, LRML is ML-None, CPLST is ML-Fro and LEML is ML-Trace.
    return sorted(rank for rank in ranks if 0 < rank < full) or [1]


def _radii(model: "LinearClassifier", rows: TrainingRows) -> list[float]:
    rows, _ = model._map_rows(rows)
    row_length = np.sqrt(problems.centred(rows).variances().sum()) or 1.0
    return geometric(0.02 / (LOSSES[model.loss].slope_at_zero ** 2 * row_length), 1e4, 17)


TRACE_PATH = SearchRange(
    "17 values, from C_max down to 1e-4 C_max", _trace_weights, open_ends=(-1,)
)
RIDGE_PATH = SearchRange(
    "29 values, 10 to 1e-6 times the top eigenvalue",
    lambda model, rows: geometric(10 * _top_curvature(model, rows), 1e-7, 29),
    open_ends=(0, -1),
)
RANKS = SearchRange("1, 2, 4, ... below the rank, and 0.75 and 0.9 of it", _ranks)
RADII = SearchRange(
    "17 values over four decades, scaled to the rows", _radii, open_ends=(0, -1), start=4
)
_EXTRA_RIDGES = SearchRange(
    "9 values, 1 to 1e-4 times the top eigenvalue, and 0",
    lambda model, rows: [*geometric(_top_curvature(model, rows), 1e-4, 9), 0.0],
    open_ends=(0,),
    start=3,
)
_KERNEL_WIDTHS = SearchRange(
    "1/16, 1/8, ..., 16 over the mean squared distance",
    lambda _, rows: geometric(problems.kernel_width(rows, None) / 16, 256, 9),
    open_ends=(0, -1),
    start=4,
)


class LinearClassifier(LogOddsClassifier):
    """The base class of methods whose scores are XW + b, and which minimise a loss plus a penalty.

    A subclass has the parameters that are annotated below, and defines `solve`.

    Attributes
    ----------
    rotation_invariant : bool, default=True
        Whether the penalty is the same when the features are rotated, which allows quicker solvers.
    """

    loss: str
    ridge: float
    kernel: str
    gamma: float | None
    landmarks: int | None
    tol: float | None
    max_iter: int

    rotation_invariant: ClassVar[bool] = True
    param_constraints: ClassVar = {
        "loss": Constraint.one_of(*LOSSES),
        "ridge": NON_NEGATIVE,
        "kernel": Constraint.one_of("linear", "rbf"),
        "gamma": POSITIVE | NONE,
        "landmarks": Constraint.integer(1, MAX_GRAM_SIZE) | NONE,
        "tol": NON_NEGATIVE | NONE,
        "max_iter": COUNT,
    }
    optional_search_space: ClassVar = {
        "loss": SearchRange.of(*LOSSES, ordered=False),
        "ridge": _EXTRA_RIDGES,
    }

    @abstractmethod
    def solve(self, rows: TrainingRows, draft: bool) -> Solved:
        """Minimise the objective.

        Parameters
        ----------
        rows : TrainingRows
            The data, with the kernel's features if there is a kernel.
        draft : bool
            As for `train`.

        Returns
        -------
        tuple
            The solver's `Solution`, and a function that turns its M into W and b.
        """

    def _scores_are_log_odds(self) -> bool:
        return self.loss == "logistic"

    @property
    def decision_threshold(self) -> float:
        return LOSSES[self.loss].threshold

    def get_search_space(self) -> Mapping[str, Any]:
        if self.kernel == "rbf" and self.gamma is None and "gamma" in self.get_params():
            return {"gamma": _KERNEL_WIDTHS, **self.search_space}
        return self.search_space

    def check_params(self) -> None:
        super().check_params()
        for name in ("gamma", "landmarks"):
            if self.kernel != "rbf" and getattr(self, name) is not None:
                raise InputError(f"{name} belongs to the kernel. Add kernel=rbf, or leave it out.")

    def check_size(self, rows: TrainingRows) -> None:
        if self.kernel == "linear" and not self._is_direct(rows):
            weights = rows.X.shape[1] * rows.labels.shape[1]
            self.check_limit(weights, MAX_ITERATIVE_WEIGHTS, "Features × labels")

    def train(self, rows: TrainingRows, draft: bool) -> None:
        mapped, kernel = self._map_rows(rows)
        solution, to_weights = self.solve(mapped, draft)
        record_convergence(self, solution)
        self._forget_weights()
        fitted = _Fitted(solution.M, to_weights, *rows.cached(_constant_labels))
        if draft and isinstance(to_weights, SpectralWeights) and self._defers_weights(rows):
            self._deferred = fitted
            return

        W, self.intercept_ = fitted.weights(self.loss)
        if kernel is None:
            self.coef_ = W.T
        else:
            self.dual_coef_ = kernel.dual(W).T
            self.intercept_ = kernel.intercept(self.dual_coef_.T, self.intercept_)
            self.landmarks_ = kernel.landmarks
            self.gamma_ = kernel.gamma

    def compute_scores(self, X: Matrix) -> Array:
        if "_deferred" in vars(self):
            return self._deferred.scores(X)
        if hasattr(self, "coef_"):
            scores = linear_scores(X, self.coef_)
        else:
            scores = kernel_times(X, self.landmarks_, self.gamma_, self.dual_coef_.T)
        scores += self.intercept_
        return scores

    def get_state(self) -> dict[str, Any]:
        self._form_weights()
        return super().get_state()

    # A fit sets these two attributes itself, unless it is a draft that has deferred them.

    @cached_property
    def coef_(self) -> Array:
        return self._deferred_weight("coef_")

    @cached_property
    def intercept_(self) -> Array:
        return self._deferred_weight("intercept_")

    def _deferred_weight(self, name: str) -> Array:
        self._form_weights()
        if name not in vars(self):
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        return vars(self)[name]

    def _form_weights(self) -> None:
        """Set any weights that a draft has deferred."""
        if "_deferred" in vars(self):
            W, self.intercept_ = self._deferred.weights(self.loss)
            self.coef_ = W.T
            del self._deferred

    def _defers_weights(self, rows: TrainingRows) -> bool:
        """Tell whether a direct draft should form its weights only if they are asked for."""
        (n, d), L = rows.X.shape, rows.labels.shape[1]
        is_wide = self.kernel == "linear" and d > min(n, MAX_GRAM_SIZE)
        is_large = is_wide and d * L >= _DEFERRED_WEIGHTS
        # A subclass could set the weights without reading them.
        return is_large and not is_users_own(self, "train")

    def _forget_weights(self) -> None:
        """Drop an earlier fit's weights, since this one may have another kernel."""
        for name in ("coef_", "intercept_", "dual_coef_", "landmarks_", "gamma_", "_deferred"):
            self.__dict__.pop(name, None)

    def _map_rows(self, rows: TrainingRows) -> tuple[TrainingRows, KernelMap | PrincipalMap | None]:
        """Return the rows as the solver sees them, and the kernel that mapped them, if one did."""
        if self.kernel == "linear":
            return rows, None
        gamma = problems.kernel_width(rows, self.gamma)
        is_exact = len(rows.labels) <= (self.landmarks or EXACT_ROWS)
        may_rotate = self.rotation_invariant and is_exact
        if may_rotate and problems.allows_single_precision_kernel(rows, self.tol, gamma):
            return rows.cached(_principal_rows, gamma)
        symmetric = not self.rotation_invariant
        return rows.cached(_kernel_rows, gamma, self.landmarks, self.draw_seed(), symmetric)

    def _is_direct(self, rows: TrainingRows) -> bool:
        """Tell whether one decomposition, along the principal axes, serves every setting."""
        is_quadratic = self.loss == "squared" and rows.mask is None
        return is_quadratic and self.rotation_invariant and problems.decomposes(rows, self.tol)

    def _max_rank(self, rows: TrainingRows) -> int:
        """Return min(rank X, L). A kernel's X, or one too large to tell, counts as of full rank."""
        if self.kernel == "linear" and problems.gram_fits(rows):
            return problems.spectral(rows, self.tol).max_rank
        n, L = rows.labels.shape
        return min(n - 1, rows.X.shape[1], L)

    def _resolve_rank(self, parameter: str, rows: TrainingRows) -> int:
        """Read a parameter that is a count of directions, or a share of the most there can be.

        A share is rounded half up, to at least 1. None stands for all the directions.
        """
        value = getattr(self, parameter)
        L = rows.labels.shape[1]
        is_count = isinstance(value, Integral)
        if self._is_direct(rows):
            most = problems.spectral(rows, self.tol).max_rank
        elif is_count:  # the true rank is not worth a decomposition
            most = min(*rows.X.shape, L)
        else:
            most = self._max_rank(rows)

        if not is_count:
            share = 1 if value is None else value
            return max(1, math.floor(share * most + 0.5))
        if value > L:
            warnings.warn(rank_above_labels(parameter, int(value), L), stacklevel=6)
        return min(int(value), most)

    def _solve_directly(
        self, rows: TrainingRows, draft: bool, solve: Callable[[SpectralProblem], Solution]
    ) -> Solved | None:
        """Solve the squared loss along principal axes. Return None where no such axes serve."""
        if self._is_direct(rows):
            problem = problems.spectral(rows, self.tol)
            return solve(problem), problem.weights
        if self.loss != "squared" or rows.mask is not None:
            return None
        tol = tolerance(self.tol, draft)
        krylov = problems.krylov(rows, tol)
        if krylov is None:
            return None
        solution = solve(krylov.problem)
        return (solution, krylov.problem.weights) if krylov.holds(solution, tol) else None

    def _solve_low_rank(self, rows: TrainingRows, penalty: TailNorm, draft: bool) -> Solved:
        """Minimise the loss, plus a penalty on the singular values, plus ridge·‖W‖²_F."""
        # The last solution is a good start if only the penalty's weight has changed since.
        settings = self.ridge, penalty.theta, penalty.rank

        def solve(problem: SpectralProblem) -> Solution:
            unchanged = problem.weights, settings
            start = rows.get_warm_start(solve_tail_norm, unchanged) if draft else None
            if self.ridge:
                problem = replace(problem, eigenvalues=problem.eigenvalues + self.ridge)
            if start is None and penalty.theta:
                # The least squares of rank θ costs no penalty.
                start = solve_ridge(problem, 0, problem.label_directions(0)[:, : penalty.theta]).M
            elif start is None:
                start = np.zeros_like(problem.G)
            tol = tolerance(self.tol, draft, direct=True)
            solution = solve_tail_norm(problem, penalty, start, tol, self.max_iter)
            rows.set_warm_start(solve_tail_norm, unchanged, solution.M)
            return solution

        solved = self._solve_directly(rows, draft, solve)
        if solved:
            return solved
        tol = tolerance(self.tol, draft)
        risk = problems.risk(rows, self.loss, tol)
        start = rows.get_warm_start(solve_factored, (risk, settings)) if draft else None
        start = risk.constant if start is None else start
        solution = solve_factored(risk, penalty, self.ridge, start, tol, self.max_iter)
        rows.set_warm_start(solve_factored, (risk, settings), solution.M)
        return solution, risk.features.weights


def _constant_labels(rows: TrainingRows) -> tuple[Array, Array]:
    """Mark the labels that never vary, and those that any row has."""
    return ~varied_labels(rows.Y, rows.mask), np.asarray(rows.Y.any(axis=0))


def _kernel_rows(
    rows: TrainingRows, gamma: float, landmarks: int | None, seed: int, symmetric: bool
) -> tuple[TrainingRows, KernelMap]:
    kernel = rbf_map(rows.X, gamma, landmarks, seed, symmetric)
    return TrainingRows(kernel.features, rows.labels), kernel


def _principal_rows(rows: TrainingRows, gamma: float) -> tuple[TrainingRows, PrincipalMap]:
    kernel = principal_map(rows.X, gamma)
    return problems.PrincipalRows(kernel.features, rows.labels), kernel


def tolerance(tol: float | None, draft: bool, direct: bool = False) -> float:
    """Return the tolerance to solve to. A draft needs only enough to rank the candidates."""
    default, enough_to_rank = (1e-9, 1e-5) if direct else (problems.DEFAULT_TOL, 1e-4)
    tol = default if tol is None else tol
    return max(tol, enough_to_rank) if draft else tol


def solve_each_label(
    rows: TrainingRows, loss: str, C: float, tol: float | None, max_iter: int, draft: bool
) -> Solved:
    """Minimise the loss plus C‖W‖²_F, by L-BFGS."""
    tol = tolerance(tol, draft)
    # The principal axes leave out the directions that no row has, so least squares has least norm.
    rotate = True if C == 0 and loss == "squared" else None
    risk = problems.risk(rows, loss, tol, rotate)
    start = rows.get_warm_start(solve_frobenius, risk) if draft else None
    solution = solve_frobenius(risk, C, risk.constant if start is None else start, tol, max_iter)
    rows.set_warm_start(solve_frobenius, risk, solution.M)
    if solution.separable:
        note = separable_without_penalty(solution.separable, loss)
        warnings.warn(note, ConvergenceWarning, stacklevel=6)
    return solution, risk.features.weights
