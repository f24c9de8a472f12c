"""Maximum-margin output coding."""

from typing import ClassVar

import numpy as np

from mlbench._utils.arrays import Array, Matrix, sample_rows
from mlbench.estimator.base import MultiLabelClassifier, record_convergence
from mlbench.estimator.constraints import COUNT, NON_NEGATIVE, NONE, POSITIVE, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange, geometric
from mlbench.methods import problems
from mlbench.methods.linear.ml_fro import MLFro
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.output_codes import learn_metric, mean_field

MAX_LABELS = 2000
# Unless told otherwise, the metric is learnt from so many rows that rows × labels² is at most this.
_METRIC_WORK = 3e9
# Drafts start afresh: from the last metric they would stop at once, and mislead the search.
_DRAFT_TOL = 0.01


def _ridges(loss: str, count: int, start: int) -> SearchRange:
    return SearchRange(
        f"{count} values, 10 to 1e-5 times the top eigenvalue",
        lambda _, rows: geometric(10 * problems.top_curvature(rows, loss), 1e-6, count),
        open_ends=(-1,),
        start=start,
    )


_BALANCES = SearchRange.of(
    0.25, 1.0, 4.0, 16.0, 64.0, 256.0, 1024.0, 4096.0, open_ends=(0,), start=2
)


class MaxMargin(MultiLabelClassifier):
    """Maximum-margin output coding (Zhang and Schneider, 2012).

    Learns a metric Q on label space under which the ridge prediction p(x) is nearer to the true
    labels than to any others, by a margin of their Hamming distance. Q's eigenvectors vₖ are the
    codes. Decoding fits a mean field to

        −log P(y) = Σₖ (vₖᵀy − vₖᵀp(x))²/(2σₖ²) − balance·Σₗ log Pₗ(yₗ | x),

    where σₖ² is the code's mean squared training error and Pₗ is a logistic classifier. The scores
    are the mean field's log-odds.

    Parameters
    ----------
    C : float, default=1e6
        The weight of the mean slack, against ½ tr Q.
    balance : float, default=1.0
        The weight of the classifiers in decoding.
    regression_ridge : float, default=0.001
        The C of the `MLFro` that gives p.
    logistic_ridge : float, default=0.0001
        The C of the logistic `MLFro` that gives the classifiers.
    max_rows : int or None, default=None
        Q is learnt from a sample of this many rows. None means 3e9/n_labels², and at least twice
        n_labels.
    tol : float, default=1e-3
        The solver stops when Q's objective changes by less than this share of it.
    max_iter : int, default=200
        The solver stops, and warns, after this many iterations.
    random_state : int, RandomState or None, default=0
        Seeds the sample.

    Attributes
    ----------
    metric_ : ndarray of shape (n_labels, n_labels)
        Q. A model file leaves it out.
    codes_ : ndarray of shape (n_labels, n_codes)
        Q's eigenvectors, leading first and without those of its null space. A model file leaves
        them out.
    regressor_, classifier_ : MLFro
        The fitted members.
    sampling_ : str or None
        How many rows Q was learnt from, in words, unless it was from all.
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
    >>> from mlbench import MaxMargin
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = MaxMargin().fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 3
    param_constraints: ClassVar = {
        "C": POSITIVE,
        "balance": NON_NEGATIVE,
        "regression_ridge": NON_NEGATIVE,
        "logistic_ridge": NON_NEGATIVE,
        "max_rows": COUNT | NONE,
        "tol": POSITIVE,
        "max_iter": COUNT,
    }
    search_space: ClassVar = {
        "regression_ridge": _ridges("squared", 7, start=2),
        "logistic_ridge": _ridges("logistic", 13, start=5),
        "balance": _BALANCES,
    }
    optional_search_space: ClassVar = {
        "C": SearchRange.of(1.0, 10.0, 100.0, 1e4, 1e6, start=4),
        "balance": _BALANCES,
    }
    unsaved_attributes = ("metric_", "codes_")

    def __init__(
        self,
        C: float = 1e6,
        balance: float = 1.0,
        *,
        regression_ridge: float = 0.001,
        logistic_ridge: float = 0.0001,
        max_rows: int | None = None,
        tol: float = 1e-3,
        max_iter: int = 200,
        random_state: Seed = 0,
    ) -> None:
        self.C = C
        self.balance = balance
        self.regression_ridge = regression_ridge
        self.logistic_ridge = logistic_ridge
        self.max_rows = max_rows
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def get_members(self) -> list[MultiLabelClassifier]:
        return [MLFro(self.regression_ridge), MLFro(self.logistic_ridge, loss="logistic")]

    def check_size(self, rows: TrainingRows) -> None:
        self.check_limit(rows.labels.shape[1], MAX_LABELS, "The number of labels")
        super().check_size(rows)

    def train(self, rows: TrainingRows, draft: bool) -> None:
        self.classifier_ = rows.cached(_fit_classifier, self.logistic_ridge, draft)
        n, L = rows.labels.shape
        used = min(n, self.max_rows or max(int(_METRIC_WORK / L**2), 2 * L))
        self.sampling_ = f"its codes were learnt from {used} of the {n} rows" if used < n else None
        # The seed only picks the sample.
        seed = self.draw_seed() if used < n else 0
        self.regressor_, solution, self.codes_, self._coupling = rows.cached(
            _learn_codes, self.regression_ridge, self.C, used, seed, self.tol, self.max_iter, draft
        )
        self.metric_ = solution.M
        record_convergence(self, solution)

    def compute_scores(self, X: Matrix) -> Array:
        predicted = self.regressor_.compute_scores(X).astype(self._coupling.dtype)
        log_odds = self.classifier_.compute_scores(X).astype(self._coupling.dtype)
        return mean_field(self._coupling, predicted, self.balance * log_odds).astype(np.float64)


def _fit_classifier(rows: TrainingRows, ridge: float, draft: bool) -> MLFro:
    return MLFro(ridge, loss="logistic").fit_rows(rows, draft)


def _learn_codes(
    rows: TrainingRows,
    ridge: float,
    C: float,
    used: int,
    seed: int,
    tol: float,
    max_iter: int,
    draft: bool,
) -> tuple[MLFro, Solution, Array, Array]:
    """Return the regressor, Q, the codes, and J = Σₖ vₖvₖᵀ/σₖ², which decoding needs of them."""
    regressor = MLFro(ridge).fit_rows(rows, draft)
    predicted = regressor.compute_scores(rows.X)
    n = len(rows.labels)
    sample = sample_rows(n, used, seed)
    dtype = problems.precision(rows, tol / 1e4)
    tol = max(tol, _DRAFT_TOL) if draft else tol
    solution = learn_metric(predicted[sample].astype(dtype), rows.Y[sample], C, tol, max_iter)

    values, vectors = np.linalg.eigh(solution.M)
    codes = vectors[:, values > 1e-6 * max(values[-1], 1)][:, ::-1].copy()
    # A code that was never wrong is taken to be as sure as a hundredth of one mistake.
    variances = np.maximum(np.square((predicted - rows.Y) @ codes).mean(axis=0), 0.01 / n)
    coupling = (codes / variances @ codes.T).astype(dtype)
    return regressor, solution, codes, coupling
