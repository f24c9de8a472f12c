"""RAkEL: an ensemble of label powersets on small random sets of labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import softmax

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.grouping import group_by
from mlbench.estimator.base import ProbabilityClassifier
from mlbench.estimator.constraints import COUNT, NONE, Constraint, Seed
from mlbench.estimator.convergence import record_convergence
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange
from mlbench.methods import problems
from mlbench.methods.baselines.bases import Transformation
from mlbench.methods.baselines.label_powerset import LabelPowerset, penalty_stages
from mlbench.solvers.linear.multinomial import solve_multinomials
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.products import times
from mlbench.solvers.threads import blocks

MAX_RAKEL_WEIGHTS = 150_000_000
MAX_RAKEL_CLASSES = 500_000_000
# A batch of problems has at most about this many weights, which the solver holds many times over.
_BATCH_WEIGHTS = 2**20
_DRAFT_TOL = 1e-3


class RAkEL(Transformation, ProbabilityClassifier):
    """Random k-labelsets (Tsoumakas and Vlahavas, 2007), in its overlapping form.

    Each model is a label powerset on a few random labels. `predict` gives a label if most of the
    models that have it vote for it. Its score is their mean probability.

    Parameters
    ----------
    C : float, default=1.0
        With a linear base learner, the inverse of the penalty's weight, as in scikit-learn.
    base : {"logistic", "linear-svm", "tree", "forest"} or classifier, default="logistic"
        The base learner. The SVM has the squared hinge, and the forest 100 trees. A classifier of
        your own is copied for each problem, and its `search_space` is tuned.
    min_samples_leaf : int or float, default=1
        With a tree or a forest, the fewest rows in a leaf, or their share.
    subset_size : int, default=3
        The number of labels in a model, k.
    n_estimators : int or None, default=None
        The number of models. None means twice the number of labels. There are always enough to
        hold every label, and no two have the same labels.
    random_state : int, RandomState or None, default=0
        Seeds the sets of labels, and the trees.

    Attributes
    ----------
    subsets_ : ndarray of shape (n_models, subset_size)
        Each model's labels.
    powersets_ : list of LabelPowerset
        The fitted models, unless the base learner is logistic, whose models are kept in batches.
    objective_, n_iter_, converged_ : float, int, bool
        With the logistic base learner, how far the solver got.
    n_features_in_, n_labels_ : int
        The numbers of features and of labels.
    classes_ : ndarray
        The labels' positions, or else the two classes of a vector y.

    Examples
    --------
    >>> from mlbench import RAkEL
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> RAkEL(C=10.0, subset_size=2).fit(X, Y).predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 1
    param_constraints: ClassVar = {
        "subset_size": Constraint.integer(1, 30),
        "n_estimators": COUNT | NONE,
    }
    optional_search_space: ClassVar = {"subset_size": SearchRange.of(2, 3, 5, 8, start=1)}

    def __init__(
        self,
        C: float = 1.0,
        *,
        base: Any = "logistic",
        min_samples_leaf: float = 1,
        subset_size: int = 3,
        n_estimators: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.C = C
        self.base = base
        self.min_samples_leaf = min_samples_leaf
        self.subset_size = subset_size
        self.n_estimators = n_estimators
        self.random_state = random_state

    def get_members(self) -> list[Any]:
        return [LabelPowerset(**self.base_params())]

    def check_size(self, rows: TrainingRows) -> None:
        (n, d), L = rows.X.shape, rows.Y.shape[1]
        models = _count(L, self.subset_size, self.n_estimators)
        classes = models * min(2 ** min(self.subset_size, L), n)
        self._check_trees(rows, models)
        self.check_limit(classes * d, MAX_RAKEL_WEIGHTS, "Models × possible classes × features")
        self.check_limit(models * n, MAX_RAKEL_CLASSES, "Models × rows")
        self.get_members()[0].check_size(TrainingRows(rows.X, rows.Y[:, : self.subset_size]))

    def train(self, rows: TrainingRows, draft: bool) -> None:
        self._forget()
        choice = self.subset_size, self.n_estimators, self.draw_seed()
        self.subsets_ = random_subsets(rows.Y.shape[1], *choice)
        self.powersets_: list[LabelPowerset] = []
        self._batches: list[tuple[Array, Array, Matrix]] = []
        if self.linear_loss == "logistic":
            self._fit_batches(rows, rows.cached(_batches, *choice), draft)
            return
        for labels in self.subsets_:
            own = rows.with_labels(rows.Y[:, labels])
            model = LabelPowerset(**self.base_params(), random_state=choice[2])
            self.powersets_.append(model.fit_rows(own, draft))

    def compute_scores(self, X: Matrix) -> Array:
        mean = self._mean(X, lambda logits: softmax(logits, axis=1), LabelPowerset.compute_scores)
        return np.clip(mean, 0, 1)

    def decide(self, X: Matrix, scores: Array) -> Array:
        def likeliest(logits: Array) -> Array:
            return np.arange(logits.shape[1])[:, None] == logits.argmax(axis=1)[:, None]

        return self._mean(X, likeliest, lambda model, X: model.decide(X, scores)) > 0.5

    def _mean(
        self, X: Matrix, of_logits: Callable[[Array], Array], of_model: Callable[..., Array]
    ) -> Array:
        """Average over each label's models. A batch's logits are rows × classes × models."""
        counts = np.bincount(self.subsets_.ravel())
        total = np.zeros((X.shape[0], len(counts)))
        for labels, model in zip(self.subsets_, self.powersets_, strict=False):
            total[:, labels] += of_model(model, X)
        for W, b, members in self._batches:
            W, labels = W.astype(float), np.unique(members.indices)
            for rows in blocks(X.shape[0], max(1, 2**19 // b.size)):
                logits = times(X[rows], W).reshape(-1, *b.shape) + b
                shares = of_logits(logits).reshape(len(logits), -1)
                total[rows, labels] += shares @ members[:, labels]
        return total / counts

    def _fit_batches(self, rows: TrainingRows, batches: list["_Batch"], draft: bool) -> None:
        features = problems.features(rows, 1e-6)
        tol = _DRAFT_TOL if draft else 1e-4 if features.dtype is np.float32 else 1e-9
        problem = features, tuple(batches)
        starts = rows.get_warm_start(solve_multinomials, problem) if draft else None
        for weight, goal in penalty_stages(rows, self.C, tol, is_cold=starts is None):
            solutions = [
                solve_multinomials(features, batch.classes, weight, start, goal, 2000)
                for batch, start in zip(batches, starts or [None] * len(batches), strict=True)
            ]
            starts = [each.M for each in solutions]
        rows.set_warm_start(solve_multinomials, problem, starts)
        for batch, solution in zip(batches, solutions, strict=True):
            W, b = features.weights(solution.M.reshape(features.d + 1, -1))
            b = b.reshape(solution.M.shape[1:])
            self._batches.append((W.astype(features.dtype), b, batch.members))
        record_convergence(self, Solution.of_all(solutions))


def _count(n_labels: int, size: int, wanted: int | None) -> int:
    size = min(size, n_labels)
    return min(max(wanted or 2 * n_labels, math.ceil(n_labels / size)), math.comb(n_labels, size))


def random_subsets(n_labels: int, size: int, wanted: int | None, seed: int) -> Array:
    """Draw different sets of labels, by dealing the labels out repeatedly to use each alike."""
    random, count, size = (
        np.random.RandomState(seed),
        _count(n_labels, size, wanted),
        min(size, n_labels),
    )
    subsets: dict[tuple[int, ...], None] = {}
    while len(subsets) < count:
        dealt = np.resize(random.permutation(n_labels), (math.ceil(n_labels / size), size))
        subsets |= dict.fromkeys(map(tuple, np.sort(dealt).tolist()))
    return np.array(list(subsets)[:count])


@dataclass(frozen=True, eq=False)
class _Batch:
    """m models with K classes each: the rows' classes (n × m), and the classes' labels (Km × L)."""

    classes: Array
    members: Matrix


def _batches(rows: TrainingRows, size: int, wanted: int | None, seed: int) -> list[_Batch]:
    L, columns, models = rows.Y.shape[1], np.ascontiguousarray(rows.Y.T), []
    for labels in random_subsets(L, size, wanted, seed):
        bits = 2 ** np.arange(len(labels))
        sets, classes = np.unique(bits @ columns[labels], return_inverse=True)
        models.append(
            (labels, sets[:, None] & bits > 0, classes.astype(np.min_scalar_type(len(sets))))
        )
    batches = []
    for K, alike in group_by(models, lambda model: len(model[1])).items():
        for block in blocks(len(alike), max(32, _BATCH_WEIGHTS // (K * rows.X.shape[1]))):
            labels, sets, classes = map(np.array, zip(*alike[block], strict=True))
            model, k, place = np.nonzero(sets)
            entries = np.ones(len(k)), (k * len(sets) + model, labels[model, place])
            members = sparse.csr_matrix(entries, (K * len(sets), L))
            batches.append(_Batch(np.ascontiguousarray(classes.T), members))
    return batches
