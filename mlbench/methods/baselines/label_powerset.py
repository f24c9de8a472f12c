"""Label powerset: each set of labels is a class."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import softmax

from mlbench._utils.arrays import Array, Matrix
from mlbench.estimator.base import ProbabilityClassifier, record_convergence
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import mean_square_length
from mlbench.methods import problems
from mlbench.methods.baselines.bases import Transformation, class_probabilities, fit_base
from mlbench.methods.baselines.binary_relevance import BinaryRelevance
from mlbench.methods.narrowing import columns_to_keep, narrowed, with_columns
from mlbench.solvers.linear.multinomial import solve_multinomial
from mlbench.solvers.products import times
from mlbench.solvers.threads import blocks

MAX_POWERSET_SCORES = 50_000_000
MAX_POWERSET_WEIGHTS = 10_000_000
_DRAFT_TOL = 0.01
MULTINOMIAL_MAX_ITER = 2000
_BLOCK_ROWS = 1024


class LabelPowerset(Transformation, ProbabilityClassifier):
    """A classifier whose classes are the label sets of the training rows.

    A label's score is the summed probability of the sets that hold it. `predict` gives the
    likeliest set. The default base learner is scikit-learn's multinomial `LogisticRegression`,
    solved here. The SVM takes one set against the rest.

    Parameters
    ----------
    C : float, default=1.0
        With a linear base learner, the inverse of the penalty's weight, as in scikit-learn.
    base : {"logistic", "linear-svm", "tree", "forest"} or classifier, default="logistic"
        The base learner. The SVM has the squared hinge, and the forest 100 trees. A classifier of
        your own is copied for each problem, and its `search_space` is tuned.
    min_samples_leaf : int or float, default=1
        With a tree or a forest, the fewest rows in a leaf, or their share.
    random_state : int, RandomState or None, default=0
        Seeds the trees.

    Attributes
    ----------
    label_sets_ : ndarray of shape (n_sets, n_labels)
        The distinct label sets, as booleans.
    columns_ : ndarray or None
        The features that a linear base learner got, if sparse ones were too many for the limit.
    classifier_ : estimator or None
        With a base learner other than the default, its fit, or None if there is only one set.
    objective_, n_iter_, converged_ : float, int, bool
        With the default, how far the solver got.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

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

    revision = 3
    columns_: Array | None = None  # which the models of earlier releases lack

    def check_size(self, rows: TrainingRows) -> None:
        n, sets = len(rows.labels), rows.cached(_count_sets)
        self.check_limit(n * sets, MAX_POWERSET_SCORES, f"With {sets:,} label sets, rows × sets")
        if self.linear_loss:
            what = f"With {sets:,} label sets, features × sets"
            self.check_limit(self._n_columns(rows) * sets, MAX_POWERSET_WEIGHTS, what)
        super().check_size(rows)

    def _n_columns(self, rows: TrainingRows) -> int:
        n_weights = rows.X.shape[1] * rows.cached(_count_sets) if self.linear_loss else 0
        return columns_to_keep(rows, n_weights > MAX_POWERSET_WEIGHTS)

    def train(self, rows: TrainingRows, draft: bool) -> None:
        self._forget("classifier_", "_weights", "_intercepts")
        rows, self.columns_ = narrowed(rows, self._n_columns(rows))
        self.label_sets_, classes = rows.cached(_label_sets)
        if self.linear_loss == "logistic":
            self._fit_multinomial(rows, classes, draft)
        elif len(self.label_sets_) == 1:
            self.classifier_ = None
        else:
            is_svm = self.linear_loss is not None
            base = BinaryRelevance(self.C, base=self.base) if is_svm else self._make_base()
            self.classifier_ = fit_base(base, rows.cached(_by_set), draft)

    def _fit_multinomial(self, rows: TrainingRows, classes: Array, draft: bool) -> None:
        features = problems.features(rows, problems.DEFAULT_TOL)
        final_tol = 1e-4 if features.dtype is np.float32 else 1e-7
        tol = _DRAFT_TOL if draft else final_tol
        start = rows.get_warm_start(solve_multinomial, features) if draft else None
        for weight, stage_tol in penalty_stages(rows, self.C, tol, is_cold=start is None):
            solution = solve_multinomial(
                features, classes, weight, start, stage_tol, MULTINOMIAL_MAX_ITER
            )
            start = solution.M
        rows.set_warm_start(solve_multinomial, features, solution.M)
        record_convergence(self, solution)
        self._weights, self._intercepts = features.weights(solution.M)

    def compute_scores(self, X: Matrix) -> Array:
        members = sparse.csr_matrix(self.label_sets_, dtype=float)
        return np.clip(self._by_block(X, lambda shares: shares @ members), 0, 1)

    def decide(self, X: Matrix, scores: Array) -> Array:
        return self._by_block(X, lambda shares: self.label_sets_[shares.argmax(axis=1)])

    def _by_block(self, X: Matrix, read: Callable[[Array], Array]) -> Array:
        """Apply `read` to the sets' probabilities, which are held for few rows at a time."""
        X = with_columns(X, self.columns_)
        return np.vstack([read(self._shares(X[rows])) for rows in blocks(X.shape[0], _BLOCK_ROWS)])

    def _shares(self, X: Matrix) -> Array:
        """Return each set's probability."""
        if self.linear_loss == "logistic":
            return softmax(times(X, self._weights) + self._intercepts, axis=1)
        if self.classifier_ is None:
            return np.ones((X.shape[0], 1))
        return class_probabilities(self.classifier_, X, len(self.label_sets_))


def penalty_stages(
    rows: TrainingRows, C: float, tol: float, is_cold: bool
) -> list[tuple[float, float]]:
    """List the penalty's weights to solve for in turn, with their tolerances. The last is C's.

    From zero, a weak penalty would take many steps to undo the first weights that separate.
    """
    weakness = np.clip(C * mean_square_length(rows) / 10, 1, 1e12)
    n_tenfolds = int(np.log10(weakness)) if is_cold else 0
    stages = []
    for power in range(n_tenfolds, -1, -1):
        weight = 10**power / (2 * len(rows.labels) * C)
        stages.append((weight, _DRAFT_TOL if power else tol))
    return stages


def _label_sets(rows: TrainingRows) -> tuple[Array, Array]:
    """Return the distinct label sets, and each row's class: the position of its set."""
    packed = np.packbits(rows.Y, axis=1)  # which sort in the same order, and much sooner
    _, firsts, classes = np.unique(packed, axis=0, return_index=True, return_inverse=True)
    return rows.Y[firsts], classes.ravel()


def _count_sets(rows: TrainingRows) -> int:
    return len(rows.cached(_label_sets)[0])


def _by_set(rows: TrainingRows) -> TrainingRows:
    """Return the same rows, with a label for each set."""
    sets, classes = rows.cached(_label_sets)
    return rows.with_labels(classes[:, None] == np.arange(len(sets)))
