"""LLSF: sparse weights, which correlated labels are encouraged to share."""

from typing import ClassVar

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, varied_labels
from mlbench.estimator.base import MultiLabelClassifier, record_convergence
from mlbench.estimator.constraints import COUNT, NON_NEGATIVE
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange, geometric
from mlbench.methods import problems
from mlbench.methods.linear.base import MAX_ITERATIVE_WEIGHTS, Solved
from mlbench.solvers.linear.features import MAX_GRAM_SIZE, Centred
from mlbench.solvers.linear.llsf import SparseLasso, solve_llsf
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.products import linear_scores

_DRAFT_TOL = 3e-5


def _lasso_path(_: object, rows: TrainingRows) -> list[float]:
    # The smallest weight of the lasso whose solution is W = 0.
    c_max = 2 * float(abs(problems.centred(rows).cross_covariance()).max())
    return geometric(c_max / 10, 1e-3, 7)


def _couplings(_: object, rows: TrainingRows) -> list[float]:
    _, lowest_eigenvalue, _ = rows.cached(_label_distances)
    return geometric(problems.top_curvature(rows, "squared") / max(-lowest_eigenvalue, 1), 1e-4, 9)


class LLSF(MultiLabelClassifier):
    """Learning label-specific features (Huang, Li, Huang and Wu, 2015).

    It minimises (1/n)‖Y − XW − b‖²_F + α·tr(WRWᵀ) + C‖W‖₁, where R holds the cosine distances
    between the labels' columns. R has negative eigenvalues, so that sum can be unbounded below.
    So a ridge is added if need be: the least that keeps half of the loss's lowest curvature.

    Parameters
    ----------
    C : float, default=0.0001
        The weight of the lasso. The paper's β is nC/2.
    alpha : float, default=0.0001
        The weight of the correlation term. The paper's α is n times it.
    tol : float, default=1e-07
        The solver stops when iterations lower the objective by less than this share of it.
    max_iter : int, default=5000
        The solver stops, and warns, after this many iterations.

    Attributes
    ----------
    coef_ : ndarray of shape (n_labels, n_features)
        Wᵀ. A label's specific features are those whose weights are not zero.
    intercept_ : ndarray of shape (n_labels,)
        b, which is never penalised.
    ridge_ : float
        The weight of ‖W‖²_F that was added, which is zero if α is small enough.
    objective_, n_iter_, converged_ : float, int, bool
        How far the solver got.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import LLSF
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> LLSF().fit(X, Y).predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 2
    param_constraints: ClassVar = {
        "C": NON_NEGATIVE,
        "alpha": NON_NEGATIVE,
        "tol": NON_NEGATIVE,
        "max_iter": COUNT,
    }
    search_space: ClassVar = {
        "alpha": SearchRange(
            "9 values, 1 to 1e-4 times the top eigenvalue, over R's lowest",
            _couplings,
            open_ends=(0,),
            start=3,
        ),
        "C": SearchRange(
            "7 values, from C_max/10 down to 1e-4 C_max", _lasso_path, open_ends=(0,), start=2
        ),
    }
    decision_threshold = 0.5

    def __init__(
        self, C: float = 1e-4, alpha: float = 1e-4, *, tol: float = 1e-7, max_iter: int = 5000
    ) -> None:
        self.C = C
        self.alpha = alpha
        self.tol = tol
        self.max_iter = max_iter

    def check_size(self, rows: TrainingRows) -> None:
        d, L = rows.X.shape[1], rows.labels.shape[1]
        self.check_limit(L, MAX_GRAM_SIZE, "The number of labels")
        self.check_limit(d * L, MAX_ITERATIVE_WEIGHTS, "Features × labels")

    def train(self, rows: TrainingRows, draft: bool) -> None:
        R, lowest, _ = rows.cached(_label_distances)
        # With no curvature to spare, the objective could still fall for ever along a line.
        self.ridge_ = max(0.0, -self.alpha * lowest - rows.cached(_least_variance) / 2)
        coupling = self.alpha * R + self.ridge_ * np.eye(len(R))

        # A label that never varies keeps its constant.
        W = np.zeros((rows.X.shape[1], rows.labels.shape[1]))
        self.intercept_ = rows.Y.mean(axis=0)
        solution = Solution(W, 0.0)
        is_varied = varied_labels(rows.Y)
        if is_varied.any():
            is_sparse = sparse.issparse(rows.X) and rows.X.nnz < rows.X.shape[1] ** 2
            solve = self._solve_by_coordinates if is_sparse else self._solve_by_gradient
            tol = max(self.tol, _DRAFT_TOL) if draft else self.tol
            solution, to_weights = solve(rows, coupling, tol, draft)
            W[:, is_varied], self.intercept_[is_varied] = to_weights(solution.M)
        record_convergence(self, solution)
        self.coef_ = W.T

    def _solve_by_coordinates(
        self, rows: TrainingRows, coupling: Array, tol: float, draft: bool
    ) -> Solved:
        lasso = rows.cached(_sparse_lasso, problems.precision(rows, self.tol))
        start = rows.get_warm_start(SparseLasso, lasso) if draft else None
        solution = lasso.solve(coupling, float(self.C), start, tol, self.max_iter)
        rows.set_warm_start(SparseLasso, lasso, solution.M)
        return solution, lasso.weights

    def _solve_by_gradient(
        self, rows: TrainingRows, coupling: Array, tol: float, draft: bool
    ) -> Solved:
        # The lasso needs the features' own axes.
        risk = problems.risk(rows, "squared", self.tol, rotate=False)
        _, _, highest = rows.cached(_label_distances)
        curvatures = 2 * (rows.cached(_covariance_bound) + self.alpha * highest + self.ridge_)
        labels = np.flatnonzero(risk.varied)
        start = rows.get_warm_start(solve_llsf, risk) if draft else None
        start = risk.constant[:, labels] if start is None else start
        solution = solve_llsf(
            risk, labels, coupling, float(self.C), curvatures, start, tol, self.max_iter
        )
        rows.set_warm_start(solve_llsf, risk, solution.M)
        return solution, risk.features.weights

    def compute_scores(self, X: Matrix) -> Array:
        return linear_scores(X, self.coef_) + self.intercept_


def _sparse_lasso(rows: TrainingRows, dtype: type) -> SparseLasso:
    return SparseLasso(problems.centred(rows), np.flatnonzero(varied_labels(rows.Y)), dtype)


def _label_distances(rows: TrainingRows) -> tuple[Array, float, float]:
    """Return R for the labels that vary, and its lowest and highest eigenvalue."""
    from sklearn.metrics.pairwise import cosine_distances  # a loaded model has no use for it

    columns = sparse.csr_matrix(rows.Y.T[varied_labels(rows.Y)], dtype=float)
    R = cosine_distances(columns) if columns.shape[0] else np.zeros((1, 1))
    eigenvalues = np.linalg.eigvalsh(R)
    return R, float(eigenvalues[0]), float(eigenvalues[-1])


def _covariance_bound(rows: TrainingRows) -> Array:
    """Return a diagonal that bounds XᵀX/n: variances times the correlations' top eigenvalue."""
    data = problems.centred(rows)
    variances = data.variances()
    variances[variances <= 0] = variances.max() if variances.max() > 0 else 1
    standardised = Centred(data.X @ sparse.diags(variances**-0.5), rows.Y)
    return variances * max(standardised.largest_eigenvalue(), 1)


def _least_variance(rows: TrainingRows) -> float:
    """Return the lowest eigenvalue of XᵀX/n, or zero if it is too large to form."""
    n, d = rows.X.shape
    if d >= min(n, MAX_GRAM_SIZE):
        return 0.0
    return max(0.0, float(np.linalg.eigvalsh(problems.centred(rows).covariance())[0]))
