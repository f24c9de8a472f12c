"""What the linear methods share: the loss, the kernel, and the choice of solver."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils.metaestimators import available_if

from mlbench.arrays import Array, Matrix
from mlbench.errors import InputError
from mlbench.methods import problems
from mlbench.methods.base import MultiLabelClassifier
from mlbench.methods.linear.ranges import EXTRA_RIDGE, KERNEL_WIDTHS, LOSS_NAMES
from mlbench.methods.rows import TrainingRows
from mlbench.methods.settings import resolve_rank
from mlbench.methods.space import Grid
from mlbench.solvers.kernels import KernelMap, default_gamma, kernel_times, rbf_map
from mlbench.solvers.losses import LOSSES
from mlbench.solvers.solution import Solution
from mlbench.solvers.spectral import SpectralProblem

# A solution, and the map from its coordinates to W (d × L) and b (L).
Solved = tuple[Solution, Callable[[Array], tuple[Array, Array]]]

MAX_ITERATIVE_WEIGHTS = 50_000_000


class LinearClassifier(MultiLabelClassifier):
    """Scores are XW + b, fitted to minimise the mean loss over the rows plus a penalty.

    Parameters
    ----------
    loss : "squared" (threshold 0.5), "squared-hinge" or "logistic" (threshold 0)
    ridge : the weight of an added penalty ‖W‖²_F
    kernel : "linear", or "rbf" to replace X by features of the kernel exp(−γ‖x − x′‖²)
    gamma : γ; by default, one over the mean squared distance between rows
    landmarks : how many rows the kernel is expanded on; by default all of up to 5000, else 3000
    tol : stop when an iteration lowers the objective by less than this share of it; by default
        1e-9 where the squared loss is solved in the eigenbasis, and 1e-6 elsewhere
    max_iter : stop, and warn, after this many iterations
    random_state : seeds the choice of landmarks

    Attributes
    ----------
    coef_ : labels × features, that is Wᵀ; absent with a kernel
    dual_coef_, landmarks_, gamma_ : with a kernel, the scores are K(X, landmarks_)·dual_coef_ᵀ + b
    intercept_ : one value a label; it is never penalised
    objective_, n_iter_, converged_ : what the solver reached
    """

    loss: str
    ridge: float
    kernel: str
    gamma: float | None
    landmarks: int | None
    tol: float | None
    max_iter: int

    # Whether the penalty changes when the features are rotated.
    _needs_its_axes = False
    _learnt = ("coef_", "intercept_", "dual_coef_", "landmarks_", "gamma_")

    @available_if(lambda self: self.loss == "logistic")
    def predict_proba(self, X: Matrix) -> Array:
        """Return each label's probability, rows × labels. Only the logistic loss has this."""
        return self._by_class(expit(self._scores(self._checked(X))))

    def _keep_settings(self, arguments: dict[str, Any]) -> None:
        for name in self._get_param_names():
            setattr(self, name, arguments[name])

    def _solve(self, rows: TrainingRows) -> Solved:
        raise NotImplementedError

    def _penalty_grids(self, protocol: str) -> dict[str, Grid]:
        return {}

    def _grids(self, protocol: str) -> dict[str, Grid]:
        width = {"gamma": KERNEL_WIDTHS} if self.kernel == "rbf" else {}
        return width | self._penalty_grids(protocol)

    def _optional_grids(self) -> dict[str, Grid]:
        losses = {"loss": LOSS_NAMES} if "loss" in self.get_params() else {}
        return losses | {"ridge": EXTRA_RIDGE}

    def _check_settings(self) -> None:
        super()._check_settings()
        for name in ("gamma", "landmarks"):
            if self.kernel != "rbf" and getattr(self, name) is not None:
                raise InputError(f"{name} belongs to the kernel. Add kernel=rbf, or leave it out.")

    def _check_size(self, rows: TrainingRows) -> None:
        if self.kernel == "linear" and not self._is_direct(rows):
            weights = rows.X.shape[1] * rows.Y.shape[1]
            self._limit(weights, MAX_ITERATIVE_WEIGHTS, "Features × labels")

    @property
    def _cut(self) -> float:
        return LOSSES[self.loss].threshold

    def _train(self, rows: TrainingRows) -> None:
        solution, to_weights = self._solve(self._inputs(rows))
        self._keep_outcome(solution)
        for name in self._learnt:
            self.__dict__.pop(name, None)
        W, self.intercept_ = to_weights(solution.M)
        # A label that never varies has no weights. Rounding would leave some, by which its rows
        # would be ranked, and differently with each BLAS.
        if rows.mask is None and (constant := np.ptp(rows.Y.view(np.uint8), axis=0) == 0).any():
            W = np.where(constant, 0, W)
            fixed = rows.Y[0] if self.loss == "squared" else self.intercept_
            self.intercept_ = np.where(constant, fixed, self.intercept_)
        if self.kernel == "linear":
            self.coef_ = W.T
            return
        kernel = self._kernel_map(rows)[0]
        self.dual_coef_, self.landmarks_, self.gamma_ = (
            kernel.dual(W).T,
            kernel.landmarks,
            kernel.gamma,
        )

    def _scores(self, X: Matrix) -> Array:
        if hasattr(self, "coef_"):
            scores = X @ self.coef_.T
        else:
            scores = kernel_times(X, self.landmarks_, self.gamma_, self.dual_coef_.T)
        scores += self.intercept_
        return scores

    def _inputs(self, rows: TrainingRows) -> TrainingRows:
        """The rows as the solver sees them: with the kernel's features, if there is one."""
        if self.kernel == "linear":
            return rows
        mapped = self._kernel_map(rows)[1]
        mapped.searching = rows.searching
        return mapped

    def _kernel_map(self, rows: TrainingRows) -> tuple[KernelMap, TrainingRows]:
        def compute() -> tuple[KernelMap, TrainingRows]:
            gamma = self.gamma or default_gamma(rows.X)
            kernel = rbf_map(rows.X, gamma, self.landmarks, self._seed(), self._needs_its_axes)
            return kernel, TrainingRows(kernel.features, rows.Y, rows.mask)

        return rows.shared("kernel", self.gamma, compute)

    def _is_direct(self, rows: TrainingRows) -> bool:
        """Whether one decomposition can serve every setting. If not, a solver multiplies by X."""
        return self.loss == "squared" and rows.mask is None and problems.gram_fits(rows)

    def _spectral(self, rows: TrainingRows) -> SpectralProblem:
        problem = problems.spectral(rows)
        return (
            replace(problem, eigenvalues=problem.eigenvalues + self.ridge)
            if self.ridge
            else problem
        )

    def _tolerance(self, rows: TrainingRows, direct: bool = False) -> float:
        final, enough_to_rank = (1e-9, 1e-6) if direct else (1e-6, 1e-4)
        tol = final if self.tol is None else self.tol
        return max(tol, enough_to_rank) if rows.searching else tol

    def _max_rank(self, rows: TrainingRows) -> int:
        """min(rank X, L); a kernel's X, or one too large to tell, is taken to have full rank."""
        if self.kernel == "linear" and problems.gram_fits(rows):
            return problems.spectral(rows).max_rank
        return min(len(rows.Y) - 1, rows.X.shape[1], rows.Y.shape[1])

    def _count(self, name: str, rows: TrainingRows) -> int:
        """Read a setting that is a count of directions, or a share of the most there can be."""
        value, L = getattr(self, name), rows.Y.shape[1]
        if self._is_direct(rows):
            return resolve_rank(name, value, problems.spectral(rows).max_rank, L)
        counted = isinstance(value, int | np.integer)
        return resolve_rank(
            name, value, min(*rows.X.shape, L) if counted else self._max_rank(rows), L
        )
