"""Base learners: the classifiers that a transformation fits to one label, or to K classes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench.estimator.adapter import output_of, own_copy, positive_class, require_room_if_dense
from mlbench.estimator.base import MultiLabelClassifier, ProbabilityClassifier
from mlbench.estimator.constraints import COUNT, POSITIVE, SHARE, EstimatorConstraint, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.seeds import seeds_to_retry
from mlbench.estimator.space import SearchRange, as_ranges, geometric, mean_square_length
from mlbench.estimator.validation import as_label_matrix, as_numbers, require_finite, scores_of
from mlbench.methods.trees.forest import RandomForest
from mlbench.solvers.losses import log_odds

# A tree for one label takes about 3 bytes for each row.
MAX_BASE_TREE_ROWS = 1_500_000_000
LINEAR_LOSSES = {"logistic": "logistic", "linear-svm": "squared-hinge"}
_TREE_SETTINGS: dict[str, dict[str, Any]] = {
    "tree": {"n_estimators": 1, "max_features": None, "bootstrap": False},
    "forest": {},
}
_NAMES = (*LINEAR_LOSSES, *_TREE_SETTINGS)

INVERSE_PENALTIES = SearchRange(
    "17 values, 0.01 to 1e6 over a row's squared length",
    lambda _, rows: geometric(0.01 / mean_square_length(rows), 1e8, 17),
    open_ends=(0, -1),
    start=5,
)
# The squared hinge curves about ten times as much as the logistic loss.
_HINGE_PENALTIES = replace(INVERSE_PENALTIES, start=3)
_LEAF_SIZES = SearchRange.of(81, 27, 9, 3, 1, open_ends=(0,), start=2)


def _is_base(value: Any) -> bool:
    if isinstance(value, str):
        return value in _NAMES
    needed = ("fit", "predict", "get_params")
    return not isinstance(value, type) and all(hasattr(value, name) for name in needed)


class Transformation(MultiLabelClassifier):
    """The base class of methods that reduce the labels to problems for a base learner."""

    param_constraints: ClassVar = {
        "C": POSITIVE,
        "base": EstimatorConstraint(_is_base, "a base learner's name, or a classifier", _NAMES),
        "min_samples_leaf": COUNT | SHARE,
    }
    search_space: ClassVar = {"C": INVERSE_PENALTIES}

    def __init__(
        self,
        C: float = 1.0,
        *,
        base: Any = "logistic",
        min_samples_leaf: float = 1,
        random_state: Seed = 0,
    ) -> None:
        self.C = C
        self.base = base
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    @property
    def linear_loss(self) -> str | None:
        """The loss of a built-in linear base learner, or None for any other."""
        return LINEAR_LOSSES.get(self.base) if isinstance(self.base, str) else None

    @property
    def _has_trees(self) -> bool:
        return isinstance(self.base, str) and self.base in _TREE_SETTINGS

    def get_search_space(self) -> Mapping[str, Any]:
        if self.linear_loss == "logistic":
            return self.search_space
        if self.linear_loss:
            return {"C": _HINGE_PENALTIES}
        if self._has_trees:
            return {"min_samples_leaf": _LEAF_SIZES}
        if isinstance(self.base, MultiLabelClassifier):
            space = self.base.get_search_space()
        else:
            space = getattr(self.base, "search_space", {})
        ranges = as_ranges(space)
        return {f"base__{name}": _of_the_base(values) for name, values in ranges.items()}

    def get_members(self) -> list[MultiLabelClassifier]:
        return [self._make_base()] if self._has_trees else super().get_members()

    def check_params(self) -> None:
        super().check_params()
        hint = "" if isinstance(self.base, str) else " Your classifier's settings are base__NAME."
        if self.C != 1 and not self.linear_loss:
            raise InputError(f"C belongs to base=logistic and base=linear-svm. Leave it out.{hint}")
        if self.min_samples_leaf != 1 and not self._has_trees:
            raise InputError(
                f"min_samples_leaf belongs to base=tree and base=forest. Leave it out.{hint}"
            )

    def check_size(self, rows: TrainingRows) -> None:
        super().check_size(rows)
        if not isinstance(self.base, str):
            require_room_if_dense(self.base, rows.X)

    def _check_trees(self, rows: TrainingRows, n_problems: int) -> None:
        if self._has_trees:
            size = n_problems * self._make_base().n_estimators * len(rows.labels)
            self.check_limit(size, MAX_BASE_TREE_ROWS, "Rows × the base learners' trees")

    def _forget(self, *names: str) -> None:
        """Drop what an earlier fit left, which another base learner or solver would not replace."""
        for name in (*names, "objective_", "n_iter_", "converged_"):
            self.__dict__.pop(name, None)

    def _base_params(self) -> dict[str, Any]:
        """Return what another transformation needs, to use the same base learner."""
        return {"C": self.C, "base": self.base, "min_samples_leaf": self.min_samples_leaf}

    def _make_base(self) -> Any:
        """Make an unfitted forest, a forest of one tree, or a copy of the user's classifier."""
        if not isinstance(self.base, str):
            return clone(self.base)
        return RandomForest(
            min_samples_leaf=self.min_samples_leaf,
            random_state=self.random_state,
            **_TREE_SETTINGS[self.base],
        )


def _of_the_base(candidates: SearchRange) -> SearchRange:
    """Let a base learner's range be asked of the transformation that holds it."""
    return replace(candidates, values=lambda model, rows: candidates.values(model.base, rows))


def fit_base(base: Any, rows: TrainingRows, draft: bool) -> Any:
    """Fit to one column of labels, or to a column for each class, of which a row has one."""
    if isinstance(base, MultiLabelClassifier):
        return base.fit_rows(rows, draft)
    y = rows.Y[:, 0] if rows.labels.shape[1] == 1 else rows.Y.argmax(axis=1)
    try:
        base.fit(own_copy(base, rows.X), y.astype(int))
    except ValueError as error:
        seeds = seeds_to_retry(base, error)
        if not seeds:
            raise
        base.set_params(**seeds)
        base.fit(own_copy(base, rows.X), y.astype(int))
    return base


def label_log_odds(fitted: Any, X: Matrix) -> Array:
    """Score one label (n), so that it is predicted above zero: by log-odds, or else by a margin."""
    if isinstance(fitted, MultiLabelClassifier):
        scores = scores_of(fitted, X)[:, 0]
        if isinstance(fitted, ProbabilityClassifier):
            return log_odds(scores)
        return scores - fitted.decision_threshold
    method = _first_offered(fitted)
    values = positive_class(output_of(fitted, method, own_copy(fitted, X)), X.shape[0], method)
    return values if method == "decision_function" else log_odds(values.clip(0, 1))


def class_probabilities(fitted: Any, X: Matrix, n_classes: int) -> Array:
    """Share out each row among two classes or more (n × K)."""
    shape = X.shape[0], n_classes
    if isinstance(fitted, MultiLabelClassifier):
        scores = scores_of(fitted, X)
        if not isinstance(fitted, ProbabilityClassifier):
            return _from_margins(scores - fitted.decision_threshold)
        scores = scores + np.finfo(float).tiny  # a row of zeros is then shared out evenly
        return scores / scores.sum(axis=1, keepdims=True)
    method = _first_offered(fitted)
    values = as_numbers(output_of(fitted, method, own_copy(fitted, X)), method)
    if method == "predict":
        values = values.reshape(-1, 1) == np.arange(n_classes)
    elif method == "decision_function" and values.size == X.shape[0]:  # one margin for two classes
        values = np.c_[-values, values]
    values = require_finite(as_label_matrix(values, shape, method), method)
    return _from_margins(values) if method == "decision_function" else values


def _from_margins(margins: Array) -> Array:
    """Take the squared hinge for a log-likelihood. The small slope keeps larger margins ahead."""
    return softmax(1e-3 * margins - np.square(np.maximum(1 - margins, 0)), axis=1)


def beside_labels(X: Matrix, labels: Array) -> Matrix:
    """Append labels (n × m, boolean) to the features, in the features' own storage."""
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_matrix(labels, dtype=float)], "csr")
    return np.c_[X, labels]


def _first_offered(fitted: Any) -> str:
    """Name the method that gives a classifier's most informative output."""
    for name in ("predict_proba", "decision_function"):
        if callable(getattr(fitted, name, None)):
            return name
    return "predict"
