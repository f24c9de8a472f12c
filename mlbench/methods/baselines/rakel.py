"""RAkEL: an ensemble of label powersets on small random sets of labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.grouping import group_by
from mlbench.estimator.base import ProbabilityClassifier, record_convergence
from mlbench.estimator.constraints import COUNT, NONE, Constraint, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange
from mlbench.methods import descent, problems
from mlbench.methods.baselines.bases import Transformation
from mlbench.methods.baselines.label_powerset import (
    MULTINOMIAL_MAX_ITER,
    LabelPowerset,
    penalty_stages,
)
from mlbench.solvers.joint_descent import Fit, Objective, copy_weights
from mlbench.solvers.lane_count import LANES
from mlbench.solvers.linear.multinomial import solve_multinomials
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.products import times
from mlbench.solvers.threads import blocks

MAX_RAKEL_WEIGHTS = 150_000_000
MAX_RAKEL_CLASSES = 500_000_000
# A batch of problems has at most about this many weights, which the solver holds many times over.
_BATCH_WEIGHTS = 2**20
_BLOCK_SCORES = 2**19
_DRAFT_TOL = 1e-3
# The descent gives every model in a batch as many classes as the largest has.
_MOST_CLASSES_FOR_DESCENT = 32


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
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import RAkEL
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> RAkEL(C=10.0, subset_size=2).fit(X, Y).predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 2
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
        return [LabelPowerset(**self._base_params())]

    def check_size(self, rows: TrainingRows) -> None:
        n, d = rows.X.shape
        L = rows.labels.shape[1]
        models = _model_count(L, self.subset_size, self.n_estimators)
        classes = models * min(2 ** min(self.subset_size, L), n)
        self._check_trees(rows, models)
        self.check_limit(classes * d, MAX_RAKEL_WEIGHTS, "Models × possible classes × features")
        self.check_limit(models * n, MAX_RAKEL_CLASSES, "Models × rows")
        one_subset = rows.with_labels(rows.labels.present[:, : self.subset_size])
        self.get_members()[0].check_size(one_subset)

    def train(self, rows: TrainingRows, draft: bool) -> None:
        self._forget()
        seed = self.draw_seed()
        L = rows.labels.shape[1]
        self.subsets_ = random_subsets(L, self.subset_size, self.n_estimators, seed)
        self.powersets_: list[LabelPowerset] = []
        # For each batch: its weights, its intercepts (classes × models) and its classes' labels.
        self._batches: list[tuple[Array, Array, Matrix]] = []
        if self.linear_loss == "logistic":
            choice = self.subset_size, self.n_estimators, seed
            if not (descent.suits(rows, self.C) and self._fit_by_descent(rows, choice, draft)):
                self._fit_in_primal(rows, rows.cached(_make_batches, *choice), draft)
            return
        for labels in self.subsets_:
            model = LabelPowerset(**self._base_params(), random_state=seed)
            self.powersets_.append(model.fit_rows(rows.with_labels(rows.Y[:, labels]), draft))

    def compute_scores(self, X: Matrix) -> Array:
        mean = self._mean_over_models(
            X, lambda model: model.compute_scores(X), lambda logits: softmax(logits, axis=1)
        )
        return np.clip(mean, 0, 1)

    def decide(self, X: Matrix, scores: Array) -> Array:
        def mark_likeliest(logits: Array) -> Array:
            return np.arange(logits.shape[1])[:, None] == logits.argmax(axis=1)[:, None]

        votes = self._mean_over_models(X, lambda model: model.decide(X, scores), mark_likeliest)
        return votes > 0.5

    def _mean_over_models(
        self,
        X: Matrix,
        of_powerset: Callable[[LabelPowerset], Array],
        of_logits: Callable[[Array], Array],
    ) -> Array:
        """Average an output over the models that have each label.

        `of_powerset` gives that of one model, by label. `of_logits` gives that of a batch's
        models, by class, from logits that are rows × classes × models.
        """
        models_per_label = np.bincount(self.subsets_.ravel())
        total = np.zeros((X.shape[0], len(models_per_label)))
        for labels, model in zip(self.subsets_, self.powersets_, strict=False):
            total[:, labels] += of_powerset(model)
        for W, b, class_labels in self._batches:
            # A sparse product is limited by reading the weights, so it keeps their precision.
            if sparse.issparse(X):
                X = X.astype(W.dtype, copy=False)
            else:
                W = W.astype(float)
            labels = np.unique(class_labels.indices)
            for rows in blocks(X.shape[0], _BLOCK_SCORES // b.size):
                logits = times(X[rows], W).reshape(-1, *b.shape) + b
                by_class = of_logits(logits).reshape(len(logits), -1)
                total[rows, labels] += by_class @ class_labels[:, labels]
        return total / models_per_label

    def _fit_by_descent(self, rows: TrainingRows, choice: "_Choice", draft: bool) -> bool:
        """Fit by dual coordinate descent, and tell whether that succeeded."""
        batches = rows.cached(_batches_for_lanes, *choice)
        if max(batch.n_classes for batch in batches) > _MOST_CLASSES_FOR_DESCENT:
            return False
        (n, d), features = rows.X.shape, descent.gathered(rows)
        n_duals = n * LANES * sum(batch.n_classes - 1 for batch in batches)
        starts = descent.WarmStarts(rows, ("softmax", choice), n_duals, draft)
        objective = Objective("softmax", self.C, penalises_intercept=False)
        stop = descent.stop_for(rows, draft, loose=True)
        fitted = {}

        def solve(number: int) -> Fit:
            batch = batches[number]
            K, m = batch.n_classes, batch.classes.shape[1]
            fit = starts.fit(number, features, batch.classes, objective, stop, measures=not draft)
            W, b = np.zeros((d, K * m), np.float32), np.zeros((K, m))
            for k, weights in enumerate([-fit.W.sum(axis=0), *fit.W[: K - 1]]):
                copy_weights(weights, features, np.arange(k * m, (k + 1) * m), W)
            b[1:] = fit.intercepts[: K - 1, :m]
            fitted[number] = W, b, batch.class_labels
            return fit

        solution = descent.solve_blocks(solve, len(batches), 1 / (n * self.C))
        if solution is None:
            return False
        self._batches = [fitted[number] for number in range(len(batches))]
        if not draft:
            record_convergence(self, solution)
        return True

    def _fit_in_primal(self, rows: TrainingRows, batches: list["_Batch"], draft: bool) -> None:
        features = problems.features(rows, problems.DEFAULT_TOL)
        final_tol = 1e-4 if features.dtype is np.float32 else 1e-9
        tol = _DRAFT_TOL if draft else final_tol
        problem = features, tuple(batches)
        starts = rows.get_warm_start(solve_multinomials, problem) if draft else None
        for weight, stage_tol in penalty_stages(rows, self.C, tol, is_cold=starts is None):
            solutions = []
            for batch, start in zip(batches, starts or [None] * len(batches), strict=True):
                solution = solve_multinomials(
                    features, batch.classes, weight, start, stage_tol, MULTINOMIAL_MAX_ITER
                )
                solutions.append(solution)
            starts = [solution.M for solution in solutions]
        rows.set_warm_start(solve_multinomials, problem, starts)

        for batch, solution in zip(batches, solutions, strict=True):
            W, b = features.weights(solution.M.reshape(features.d + 1, -1))
            b = b.reshape(solution.M.shape[1:])
            self._batches.append((W.astype(features.dtype), b, batch.class_labels))
        record_convergence(self, Solution.of_all(solutions))


def _model_count(n_labels: int, size: int, wanted: int | None) -> int:
    """Return how many models there are: enough to hold every label, and no more than can differ."""
    size = min(size, n_labels)
    enough = math.ceil(n_labels / size)
    return min(max(wanted or 2 * n_labels, enough), math.comb(n_labels, size))


def random_subsets(n_labels: int, size: int, wanted: int | None, seed: int) -> Array:
    """Draw different sets of labels, by dealing the labels out repeatedly to use each alike."""
    count = _model_count(n_labels, size, wanted)
    size = min(size, n_labels)
    random = np.random.RandomState(seed)
    subsets: dict[tuple[int, ...], None] = {}  # a set that keeps its order
    while len(subsets) < count:
        dealt = np.resize(random.permutation(n_labels), (math.ceil(n_labels / size), size))
        subsets |= dict.fromkeys(map(tuple, np.sort(dealt).tolist()))
    return np.array(list(subsets)[:count])


# What decides the sets of labels: their size, how many are wanted, and the seed.
_Choice = tuple[int, int | None, int]


class _Powerset(NamedTuple):
    """One model's k labels, which of them its K classes have (K × k), and the rows' classes."""

    labels: Array
    label_sets: Array
    classes: Array


@dataclass(frozen=True, eq=False)
class _Batch:
    """m models of up to K classes: the rows' classes (n × m), and the classes' labels (Km × L)."""

    classes: Array
    class_labels: Matrix

    @classmethod
    def of(cls, models: list[_Powerset], n_labels: int) -> "_Batch":
        labels = np.array([model.labels for model in models])
        m, K = len(models), max(len(model.label_sets) for model in models)
        label_sets = np.zeros((m, K, labels.shape[1]), bool)
        for padded, model in zip(label_sets, models, strict=True):
            padded[: len(model.label_sets)] = model.label_sets
        number, k, place = np.nonzero(label_sets)
        cells = k * m + number, labels[number, place]
        class_labels = sparse.csr_matrix((np.ones(len(k)), cells), (K * m, n_labels))
        return cls(np.stack([model.classes for model in models], axis=1), class_labels)

    @property
    def n_classes(self) -> int:
        return self.class_labels.shape[0] // self.classes.shape[1]


def _powersets(rows: TrainingRows, size: int, wanted: int | None, seed: int) -> list[_Powerset]:
    """List each model's classes, from the most frequent."""
    columns = np.ascontiguousarray(rows.Y.T)
    models = []
    for labels in random_subsets(len(columns), size, wanted, seed):
        # A row's labels are read as the bits of one number. Small integers are quick to sort.
        bits = 2 ** np.arange(len(labels), dtype=np.min_scalar_type(2 ** len(labels) - 1))
        numbers = (bits[:, None] * columns[labels]).sum(axis=0, dtype=bits.dtype)
        distinct, counts = np.unique(numbers, return_counts=True)
        by_frequency = np.argsort(-counts, kind="stable")
        class_of = np.argsort(by_frequency).astype(np.min_scalar_type(len(distinct)))
        label_sets = (distinct[by_frequency, None] & bits) > 0
        models.append(_Powerset(labels, label_sets, class_of[distinct.searchsorted(numbers)]))
    return models


def _make_batches(rows: TrainingRows, size: int, wanted: int | None, seed: int) -> list[_Batch]:
    """Group the models that have the same number of classes, which L-BFGS can solve together."""
    d, L = rows.X.shape[1], rows.labels.shape[1]
    models = _powersets(rows, size, wanted, seed)
    batches = []
    for K, alike in group_by(models, lambda model: len(model.label_sets)).items():
        for block in blocks(len(alike), max(32, _BATCH_WEIGHTS // (K * d))):
            batches.append(_Batch.of(alike[block], L))
    return batches


def _batches_for_lanes(
    rows: TrainingRows, size: int, wanted: int | None, seed: int
) -> list[_Batch]:
    """Fill the descent's lanes with models of like numbers of classes, and of labelled rows."""
    models = _powersets(rows, size, wanted, seed)
    models.sort(key=lambda model: (-len(model.label_sets), -np.count_nonzero(model.classes)))
    L = rows.labels.shape[1]
    return [_Batch.of(models[first : first + LANES], L) for first in range(0, len(models), LANES)]
