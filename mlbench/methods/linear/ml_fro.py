"""ML-Fro: a linear predictor with a Frobenius penalty.

Its squared loss is solved in the dual with the RBF kernel, and on wide data with few enough rows.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import LinAlgError
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix, sample_rows
from mlbench.estimator.base import TakesMask, record_convergence
from mlbench.estimator.constraints import NON_NEGATIVE, Seed
from mlbench.estimator.introspection import is_users_own
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange, geometric
from mlbench.methods import descent, problems
from mlbench.methods.linear.base import (
    RIDGE_PATH,
    LinearClassifier,
    Solved,
    solve_each_label,
    tolerance,
)
from mlbench.solvers.joint_descent import Objective
from mlbench.solvers.kernel import Distances, DualSolution, Nystroem, rbf, rbf_of, solve_dual
from mlbench.solvers.linear.features import MAX_GRAM_SIZE
from mlbench.solvers.linear.least_squares import RidgePath, solve_ridge
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.products import inner_products, with_type

# The best nC changes little with n, so a search on a sample of the rows can choose it.
_KERNEL_RIDGES = SearchRange(
    "13 values, 100 to 1e-4 over the number of rows",
    lambda _, rows: geometric(100 / len(rows.labels), 1e-6, 13),
    open_ends=(0, -1),
    start=4,
)

# The kernel of this many rows takes 1 GB in single precision.
EXACT_ROWS = 16_000
# With more rows, a linear fit in the dual is quicker than a whole eigendecomposition for each fold.
_DECOMPOSED_ROWS = 2000
# A search learns from a third of the rows, within these bounds.
_SAMPLE_ROWS = 2500, 5000
# It judges by so many rows of its sample. With half as many it chose worse, and more are slow.
_JUDGED_ROWS = 2500
# So many rows show how large the kernel's entries are.
_FEW_ROWS = 128
# The least C, as a share of the kernel's mean diagonal, that outweighs each precision's rounding.
_LEAST_C = {np.float32: 2e-6, np.float64: 1e-11}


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
        means 1e-9 where the squared loss is solved directly, and 1e-6 elsewhere. On large text, the
        other losses stop once the scores settle, which with a weak penalty is short of the minimum.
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

    revision = 3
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
        positions, solution = self._fit_dual(rows, leave_one_out=True, sample=draft)
        return positions, np.asarray(solution.held_out)

    def _is_dual(self, rows: TrainingRows) -> bool:
        """Tell whether the problem can be solved in the dual, and that is the quickest way."""
        # The dual would bypass a subclass's own `solve`.
        if self.loss != "squared" or rows.mask is not None or is_users_own(self, "solve"):
            return False
        if self.kernel == "linear" and not self._is_wide_and_long(rows):
            return False
        return self._relative_C(rows) >= _LEAST_C[np.float64]

    def _is_wide_and_long(self, rows: TrainingRows) -> bool:
        """Tell whether the linear kernel fits in memory, and a decomposition would be slower."""
        n, d = rows.X.shape
        if n > min(d, EXACT_ROWS):
            return False
        if not problems.gram_fits(rows):
            return True
        return n > _DECOMPOSED_ROWS and problems.subspace_precision(rows, self.tol) is None

    def _relative_C(self, rows: TrainingRows) -> float:
        """Return the penalty as a share of the kernel's mean diagonal, which is 1 for the RBF."""
        C = self.C + self.ridge
        return C if self.kernel == "rbf" else C / rows.cached(_mean_linear_diagonal)

    def _fit_dual(
        self, rows: TrainingRows, leave_one_out: bool, sample: bool
    ) -> tuple[Array, DualSolution]:
        """Fit in the dual. Return the solution, after the positions of any rows that it held out.

        A fit to a `sample` of the rows keeps the whole set's penalty nC, since the best nC changes
        little with n.
        """
        n = len(rows.labels)
        penalty = n * (self.C + self.ridge)
        gamma = problems.kernel_width(rows, self.gamma) if self.kernel == "rbf" else None
        seed = self.draw_seed()
        positions, used = rows.cached(_sample, seed) if sample else (np.arange(n), rows)
        n_landmarks = self.landmarks or (n if len(positions) <= EXACT_ROWS else MAX_GRAM_SIZE)
        X, origin = (used.X, np.zeros(0)) if gamma else used.cached(_shifted)

        def fit(dtype: type) -> tuple[Array, DualSolution]:
            if n_landmarks < len(positions):
                expansion = used.cached(_nystroem, n_landmarks, seed, gamma, dtype)
                scored = sample_rows(len(positions), EXACT_ROWS, seed + 1)
                solution = expansion.solve(penalty, scored if leave_one_out else None)
                self._keep_dual(solution, gamma, expansion.landmarks, origin)
                return positions[scored], solution
            n_judged = len(positions) if leave_one_out else 0
            if sample:
                n_judged = min(n_judged, _JUDGED_ROWS)
            K = (_sample_kernel if sample else _kernel)(used, gamma, dtype)
            solution = solve_dual(K, used.Y, penalty, n_judged)
            del K  # before the weights are formed
            # A sample is a copy already. The caller's own rows could change after the fit.
            self._keep_dual(solution, gamma, X if sample else X.copy(), origin)
            return positions[len(positions) - n_judged :], solution

        if self._allows_single_precision(rows, gamma, len(positions) / n):
            with suppress(LinAlgError):  # rounding may outweigh the penalty after all
                return fit(np.float32)
        return fit(np.float64)

    def _allows_single_precision(
        self, rows: TrainingRows, gamma: float | None, used_share: float
    ) -> bool:
        """Tell whether the penalty outweighs the rounding of a kernel on this share of the rows."""
        if not problems.allows_single_precision_kernel(rows, self.tol, gamma or 0):
            return False
        # Rounding errors grow with the kernel's top eigenvalue, which is small if it is narrow.
        size = used_share * (_densest_share(rows, gamma) if gamma else 1)
        return self._relative_C(rows) >= _LEAST_C[np.float32] * size

    def _keep_dual(
        self, solution: DualSolution, gamma: float | None, landmarks: Matrix, origin: Array
    ) -> None:
        """Set the fitted attributes. With no `gamma`, the landmarks are rows less the `origin`."""
        record_convergence(self, Solution(solution.dual, solution.objective))
        self._forget_weights()
        self.intercept_ = solution.intercept
        if gamma is None:
            self.coef_ = (landmarks.T @ solution.dual.astype(np.float64)).T
            self.intercept_ = self.intercept_ - self.coef_ @ origin
        else:
            self.dual_coef_ = solution.dual.T
            self.landmarks_ = landmarks
            self.gamma_ = gamma

    def solve(self, rows: TrainingRows, draft: bool) -> Solved:
        C = self.C + self.ridge
        if self._is_direct(rows) and rows.X.shape[1] <= rows.X.shape[0]:
            path = rows.cached(_ridge_path)
            # Other values of C follow a draft, and share its reduction.
            solution = path.solve(C) if draft else path.solve_once(C)
            return solution, path.weights
        return (
            self._solve_directly(rows, draft, lambda problem: solve_ridge(problem, C))
            or self._solve_by_descent(rows, C, draft)
            or solve_each_label(rows, self.loss, C, self.tol, self.max_iter, draft)
        )

    def _solve_by_descent(self, rows: TrainingRows, C: float, draft: bool) -> Solved | None:
        """Solve by dual coordinate descent, or return None where that is slow."""
        tol = tolerance(self.tol, draft)
        if self.loss == "squared" or C == 0:
            return None
        # Its objective is this one over 2C.
        objective = Objective(self.loss, 1 / (2 * len(rows.labels) * C), penalises_intercept=False)
        if not descent.suits(rows, objective.C, tol):
            return None
        stop = descent.stop_for(rows, draft, tol=tol)
        stop = stop._replace(max_passes=min(stop.max_passes, int(self.max_iter)))
        solution = descent.fit_labels(rows, objective, stop, draft, measures=True)
        return None if solution is None else (solution, lambda M: (M[:-1], M[-1].copy()))


def _ridge_path(rows: TrainingRows) -> RidgePath:
    return RidgePath(rows.X, rows.Y)


def _mean_linear_diagonal(rows: TrainingRows) -> float:
    X, _ = rows.cached(_shifted)
    return float(row_norms(X, squared=True).mean()) or 1


def _sample(rows: TrainingRows, seed: int) -> tuple[Array, TrainingRows]:
    n = len(rows.labels)
    # The order is random too, since the last rows are those that are judged.
    positions = np.random.RandomState(seed).permutation(n)[: np.clip(n // 3, *_SAMPLE_ROWS)]
    return positions, rows.take(positions)


def _shifted(rows: TrainingRows) -> tuple[Matrix, Array]:
    """Return the rows about an origin near their mean, which keeps them sparse, and that origin."""
    data = problems.centred(rows)
    return data.X, data.feature_means - data.offset


def _kernel(rows: TrainingRows, gamma: float | None, dtype: type) -> Array:
    if gamma:
        return rbf(rows.X, rows.X, gamma, dtype)
    X, _ = rows.cached(_shifted)
    X = with_type(X, dtype)
    return inner_products(X, X)


def _sample_kernel(rows: TrainingRows, gamma: float | None, dtype: type) -> Array:
    """Do as `_kernel` does, for rows so few that their products can be kept for other settings."""
    if not gamma:
        return rows.cached(_kernel, None, np.float64).astype(dtype)
    squared_distances = rows.cached(_squared_distances)
    return rbf_of(squared_distances, gamma, np.empty(squared_distances.shape, dtype))


def _squared_distances(rows: TrainingRows) -> Array:
    return Distances(rows.X, np.float64).among()


def _densest_share(rows: TrainingRows, gamma: float) -> float:
    """Estimate the RBF kernel's greatest mean of a row, which bounds its top eigenvalue over n."""
    few = rows.cached(_few_rows)
    return float(_sample_kernel(few, gamma, np.float64).mean(axis=1).max())


def _few_rows(rows: TrainingRows) -> TrainingRows:
    return rows.take(sample_rows(len(rows.labels), _FEW_ROWS, 0))


def _nystroem(rows: TrainingRows, count: int, seed: int, gamma: float, dtype: type) -> Nystroem:
    landmarks = rows.X[sample_rows(len(rows.labels), count, seed)]
    return Nystroem(rows.X, rows.Y, landmarks, gamma, dtype)
