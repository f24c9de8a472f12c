"""Label powerset: each set of labels is a class."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.special import softmax

from mlbench.arrays import Array, Matrix
from mlbench.methods import problems
from mlbench.methods.base import ProbabilityClassifier
from mlbench.methods.baselines.binary_relevance import INVERSE_PENALTIES
from mlbench.methods.constraints import POSITIVE
from mlbench.methods.convergence import record_convergence
from mlbench.methods.rows import TrainingRows
from mlbench.methods.space import mean_square_length
from mlbench.solvers.multinomial import solve_multinomial
from mlbench.solvers.threads import blocks

MAX_POWERSET_SCORES = 50_000_000
MAX_POWERSET_WEIGHTS = 10_000_000
_DRAFT_TOL = 0.01


class LabelPowerset(ProbabilityClassifier):
    """Multinomial logistic regression over the label sets of the training rows.

    A label's score is the summed probability of the sets that hold it. `predict` gives the
    likeliest set. The objective is that of scikit-learn's `LogisticRegression`.

    Parameters
    ----------
    C : float, default=1.0
        The inverse of the penalty's weight, as in scikit-learn's `LogisticRegression`.

    Attributes
    ----------
    label_sets_ : ndarray of shape (n_sets, n_labels)
        The distinct label sets, as booleans.
    objective_ : float
        The objective that the solver reached.
    n_iter_ : int
        Its number of iterations.
    converged_ : bool
        Whether it met its tolerance.
    n_features_in_, n_labels_ : int
        The numbers of features and of labels.
    classes_ : ndarray
        The labels' positions, or else the two classes of a vector y.

    Examples
    --------
    >>> from mlbench import LabelPowerset
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = LabelPowerset(C=10.0).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 2
    param_constraints: ClassVar = {"C": POSITIVE}
    search_space: ClassVar = {"C": INVERSE_PENALTIES}

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def check_size(self, rows: TrainingRows) -> None:
        (n, d), sets = rows.X.shape, len(np.unique(np.packbits(rows.Y, axis=1), axis=0))
        self.check_limit(n * sets, MAX_POWERSET_SCORES, f"With {sets:,} label sets, rows × sets")
        self.check_limit(
            d * sets, MAX_POWERSET_WEIGHTS, f"With {sets:,} label sets, features × sets"
        )

    def train(self, rows: TrainingRows, draft: bool) -> None:
        self.label_sets_, classes = rows.cached(_label_sets)
        is_large = problems.precision(rows, 1e-6) is np.float32
        tol = _DRAFT_TOL if draft else 1e-4 if is_large else 1e-7
        features, classes = problems.features(rows, 1e-6), classes.ravel()
        start = rows.get_warm_start(solve_multinomial, features) if draft else None
        # From zero, a weak penalty would take many steps to undo the first weights that separate.
        stages = int(np.log10(np.clip(self.C * mean_square_length(rows) / 10, 1, 1e12)))
        for stage in range(stages if start is None else 0, -1, -1):
            weight, goal = 10**stage / (2 * len(classes) * self.C), _DRAFT_TOL if stage else tol
            solution = solve_multinomial(features, classes, weight, start, goal, 2000)
            start = solution.M
        rows.set_warm_start(solve_multinomial, features, solution.M)
        record_convergence(self, solution)
        self._weights, self._intercepts = features.weights(solution.M)

    def compute_scores(self, X: Matrix) -> Array:
        members = sparse.csr_matrix(self.label_sets_, dtype=float)
        return np.clip(self._by_block(X, lambda logits: softmax(logits, axis=1) @ members), 0, 1)

    def decide(self, X: Matrix, scores: Array) -> Array:
        return self._by_block(X, lambda logits: self.label_sets_[logits.argmax(axis=1)])

    def _by_block(self, X: Matrix, read: Callable[[Array], Array]) -> Array:
        parts = blocks(X.shape[0], 1024)
        return np.vstack([read(X[rows] @ self._weights + self._intercepts) for rows in parts])


def _label_sets(rows: TrainingRows) -> tuple[Array, Array]:
    return np.unique(rows.Y, axis=0, return_inverse=True)
