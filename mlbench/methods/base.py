"""What all the estimators share: validation, prediction, and their part in a search."""

import warnings
from collections.abc import Collection
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, check_random_state
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from mlbench.arrays import Array, Matrix, as_labels, to_dense
from mlbench.datasets.dataset import LABEL_DTYPE
from mlbench.errors import InputError, TooLargeError
from mlbench.methods.rows import TrainingRows
from mlbench.methods.settings import Seed, check_settings
from mlbench.methods.space import Grid
from mlbench.solvers.solution import Solution


class MultiLabelClassifier(ClassifierMixin, BaseEstimator):
    """Fits a rows × labels matrix of 0 and 1.

    Given a vector of two classes instead, it acts as scikit-learn's binary classifiers do.
    A subclass gives `_train`, `_scores` and `_grids`.
    """

    # It rises when the method's numbers change, which makes its finished runs stale.
    revision = 1
    random_state: Seed
    _label_dtype: Any = LABEL_DTYPE
    # The attributes that prediction needs. Without their underscores, they are a model file's keys.
    _learnt: tuple[str, ...] = ()

    def fit(self, X: Matrix, y: Matrix) -> Self:
        """Fit to features X (n × d, dense or sparse) and labels y (n × L, of 0 and 1)."""
        return self._fit(*self._read(X, y))

    def decision_function(self, X: Matrix) -> Array:
        """Return the scores, rows × labels. The higher, the likelier the label."""
        scores = self._scores(self._checked(X))
        return scores[:, 0] - self._cut if self._binary else scores

    def predict(self, X: Matrix) -> Array:
        """Return 1 for each label that the method's own rule gives a row, and 0 for the rest."""
        X = self._checked(X)
        chosen = self._decide(X, self._scores(X)).astype(self._label_dtype)
        return self.classes_[chosen[:, 0]] if self._binary else chosen

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        tags.classifier_tags.multi_class = False
        tags.target_tags.multi_output = True
        return tags

    def check_params(self) -> None:
        """Raise InputError if a parameter is not valid."""
        self._check_settings()

    def get_state(self) -> dict[str, Any]:
        """Return what prediction needs."""
        return self._export() | {"shape": [self.n_features_in_, len(self.classes_)]}

    def set_state(self, state: dict[str, Any]) -> None:
        """Take what `get_state` returned."""
        self._revive(state, *state["shape"])

    def _train(self, rows: TrainingRows) -> None:
        raise NotImplementedError

    def _scores(self, X: Matrix) -> Array:
        raise NotImplementedError

    def _grids(self, protocol: str) -> dict[str, Grid]:
        """The settings to tune. The last varies fastest, so it should be the cheapest to change."""
        return {}

    def _optional_grids(self) -> dict[str, Grid]:
        """The settings that are tuned only on request."""
        return {}

    def _export(self) -> dict[str, Any]:
        """The arrays and sparse matrices that `_restore` needs to make it predict again."""
        return {
            name.strip("_"): getattr(self, name) for name in self._learnt if hasattr(self, name)
        }

    def _restore(self, stored: dict[str, Any]) -> None:
        for name in self._learnt:
            if name.strip("_") in stored:
                setattr(self, name, stored[name.strip("_")])

    def _revive(self, stored: dict[str, Any], features: int, labels: int) -> None:
        self._check_settings()
        self._restore(stored)
        self._mark_fitted(features, labels)

    def _check_settings(self) -> None:
        check_settings(self.get_params())

    def _check_size(self, rows: TrainingRows) -> None:
        """Raise TooLargeError, before any memory is spent, if the data is past a limit."""

    def _seeded(self, seed: int, fixed: Collection[str]) -> Self:
        """Give the seed to every `random_state` that is not among the fixed settings."""
        if "random_state" in self.get_params() and "random_state" not in fixed:
            self.random_state = seed
        return self

    @property
    def _searches_by_proxy(self) -> bool:
        """Whether a search fits it in another way, whose scores can have another scale."""
        return False

    @property
    def _cut(self) -> float:
        """The score above which a label is predicted."""
        return 0.0

    def _decide(self, X: Matrix, scores: Array) -> Array:
        return scores > self._cut

    def _read(self, X: Matrix, y: Matrix) -> tuple[TrainingRows, Array | None]:
        """Check the settings and the data. Also return the classes, if y is a vector."""
        self._check_settings()
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64)
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        Y, classes = to_dense(y), None
        if Y.ndim == 1:
            Y, classes = _as_one_label(Y)
        check_consistent_length(X, Y)
        self._label_dtype = Y.dtype
        return TrainingRows(
            sparse.csr_matrix(X) if sparse.issparse(X) else X, as_labels(Y, "y")
        ), classes

    def _fit(self, rows: TrainingRows, classes: Array | None = None) -> Self:
        self._check_size(rows)
        self._train(rows)
        self._mark_fitted(rows.X.shape[1], rows.Y.shape[1], classes)
        return self

    def _mark_fitted(self, features: int, labels: int, classes: Array | None = None) -> None:
        self.n_features_in_, self._binary = features, classes is not None
        # scikit-learn takes a single label for a binary problem, with the classes 0 and 1.
        self.classes_ = np.arange(max(labels, 2)) if classes is None else classes

    def _checked(self, X: Matrix) -> Matrix:
        check_is_fitted(self, "classes_")
        return validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)

    def _by_class(self, probabilities: Array) -> Array:
        return np.c_[1 - probabilities, probabilities] if self._binary else probabilities

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _limit(self, amount: float, limit: float, what: str) -> None:
        if amount > limit:
            raise TooLargeError(
                f"{what} is {amount:,.0f}, past {type(self).__name__}'s limit of {limit:,.0f}."
            )

    def _keep_outcome(self, solution: Solution) -> None:
        self.objective_ = float(solution.objective)
        # As in scikit-learn, a closed form counts as one iteration.
        self.n_iter_ = max(int(solution.iterations), 1)
        self.converged_ = bool(solution.converged)
        if not solution.converged:
            warnings.warn(
                f"{type(self).__name__} did not converge in {solution.iterations} iterations. "
                "Raise max_iter or tol, or scale the features.",
                ConvergenceWarning,
                stacklevel=5,
            )


class ProbabilityClassifier(MultiLabelClassifier):
    """A method whose scores are the labels' probabilities."""

    def predict_proba(self, X: Matrix) -> Array:
        """Return each label's probability, rows × labels."""
        return self._by_class(self._scores(self._checked(X)))

    @property
    def _cut(self) -> float:
        return 0.5


def _as_one_label(y: Array) -> tuple[Array, Array]:
    assert_all_finite(y, input_name="y")
    if type_of_target(y, "y", raise_unknown=True) != "binary":
        raise InputError(
            "Only binary classification is supported for a vector y, but it is "
            f"{type_of_target(y)}. Give a matrix with a column of 0 and 1 for each label."
        )
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            "y holds only one class. Give it as a column of 0 and 1 to fit it even so."
        )
    return codes[:, None], classes
