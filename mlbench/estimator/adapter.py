"""Making the user's estimator ready for a search and a run, whatever its class."""

import inspect
import traceback
import warnings
from collections.abc import Mapping
from typing import Any, Protocol, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import column_or_1d

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench._utils.errors import InputError, TooLargeError
from mlbench._utils.memory import has_room, in_units
from mlbench.estimator.base import MultiLabelClassifier, own_labels
from mlbench.estimator.introspection import mask_argument, plain_params, takes_mask, with_params
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.seeds import seeds_to_retry
from mlbench.estimator.state import is_savable
from mlbench.estimator.validation import as_label_matrix, as_numbers, require_finite
from mlbench.notes.training import fitted_per_label
from mlbench.solvers.losses import log_odds

# So many values are made dense on any machine, and more where the memory allows it.
MAX_DENSE_ENTRIES = 200_000_000
# The matrix, and room for what an estimator derives from it, such as its centred squares.
_DENSE_COPIES = 4


class EstimatorFactory(Protocol):
    """Whatever gives the user's estimator, and the search space that the user gave it."""

    def create(self) -> Any:
        """Make a new estimator, with its default parameters."""

    def search_space(self) -> Any:
        """Return its search space, as the user wrote it."""


def adapt(source: EstimatorFactory, settings: dict[str, Any]) -> MultiLabelClassifier:
    """Make the user's estimator with these settings. If it is outside the contract, wrap it."""
    original = source.create()
    if not isinstance(original, MultiLabelClassifier):
        return Adapter(source, settings)
    estimator = with_params(original, settings)
    if not isinstance(getattr(type(original), "search_space", None), property):
        estimator.__dict__["search_space"] = source.search_space()
    return estimator


def can_be_saved(estimator: MultiLabelClassifier) -> bool:
    """Tell whether a model file can hold this estimator, as far as is known before it is fitted."""
    return not isinstance(estimator, Adapter) and is_savable(estimator.get_params(deep=False))


def gets_mask(estimator: MultiLabelClassifier) -> bool:
    """Tell whether a run gives this estimator the mask, where others see zeros."""
    return takes_mask(estimator.estimator() if isinstance(estimator, Adapter) else estimator)


class Adapter(MultiLabelClassifier):
    """Any scikit-learn-style estimator, made to follow the contract. It cannot be saved.

    Scores come from the first that it has of `decision_function`, `predict_proba` and `predict`.
    Its own decisions are the values of `predict` that exceed 0.5.

    Parameters
    ----------
    source : EstimatorFactory
        It gives the estimator and its search space.
    settings : dict
        The parameters to set on the estimator.
    """

    def __init__(self, source: EstimatorFactory, settings: dict[str, Any]) -> None:
        self.source = source
        self.settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the estimator's parameters, nested ones too, in forms that JSON can hold."""
        return plain_params(self.estimator())

    def set_params(self, **params: Any) -> Self:
        """Set the estimator's parameters."""
        self.settings = self.settings | params
        return self

    def get_search_space(self) -> Mapping[str, Any]:
        """Return the search space that the user gave."""
        return self.source.search_space()

    def check_params(self) -> None:
        """Leave the checks to the estimator's own `fit`."""

    def check_size(self, rows: TrainingRows) -> None:
        """Refuse sparse features that the estimator needs dense, if they would be too large."""
        require_room_if_dense(self.estimator(), rows.X)

    def train(self, rows: TrainingRows, draft: bool) -> None:
        """Fit the estimator, with another seed if it refuses 0."""
        try:
            self._train(rows)
        except ValueError as error:
            seeds = seeds_to_retry(self.estimator(), error)
            if not seeds:
                raise
            self.set_params(**seeds)._train(rows)

    def _train(self, rows: TrainingRows) -> None:
        """Fit the estimator, or a copy for each label if it takes only one at a time."""
        estimator = self.estimator()
        X = own_copy(estimator, rows.X)
        Y = own_labels(self, rows)
        mask_keyword = mask_argument(estimator, rows.labels)
        self._frequencies = np.asarray(Y.mean(axis=0)).ravel()
        try:
            model = _fitted(estimator, X, Y, **mask_keyword)
        except ValueError as error:
            if not _wanted_one_label(error):
                raise
            warnings.warn(fitted_per_label(), stacklevel=2)
            self._models = self._fit_each_label(X, Y, mask_keyword.get("mask"))
            self._per_label = True
            return
        self._models = [model]
        self._per_label = False
        for name in ("n_iter_", "converged_"):
            value = getattr(model, name, None)
            if isinstance(value, int):
                setattr(self, name, value)
        self.history_ = getattr(model, "history_", ())

    def compute_scores(self, X: Matrix) -> Array:
        """Return the scores of the first method that the estimator offers."""
        fitted = next((model for model in self._models if model is not None), None)
        for method in ("decision_function", "predict_proba"):
            if callable(getattr(fitted, method, None)):
                return self._apply(method, X)
        return self._apply("predict", X)

    @property
    def scales_to_many_labels(self) -> bool:
        """Whether the estimator has a method `top_k`."""
        return callable(getattr(self.source.create(), "top_k", None))

    def compute_top_k(self, X: Matrix, k: int) -> sparse.csr_matrix:
        """Return what the estimator's `top_k` does."""
        return self._models[0].top_k(own_copy(self.estimator(), X), k).copy()

    def decide(self, X: Matrix, scores: Array) -> Array:
        """Return where the estimator's `predict` exceeds 0.5."""
        return self._apply("predict", X) > 0.5

    def estimator(self) -> Any:
        """Make the user's estimator, with the settings."""
        return with_params(self.source.create(), self.settings)

    def _fit_each_label(self, X: Matrix, Y: Array, mask: Array | None) -> list[Any]:
        """Return a model for each label, or None for a label that is the same in every row."""
        estimator = self.estimator()
        models = []
        for label, y in enumerate(Y.T):
            mask_keyword = {} if mask is None else {"mask": mask[:, label]}
            varies = y.min() != y.max()
            models.append(_fitted(clone(estimator), X, y, **mask_keyword) if varies else None)
        return models

    def _apply(self, method: str, X: Matrix) -> Array:
        """Call one of the estimator's methods, and return finite numbers, rows × labels."""
        X = own_copy(self.estimator(), X)
        if self._per_label:
            return self._apply_to_each_label(method, X)
        shape = X.shape[0], len(self._frequencies)
        output = output_of(self._models[0], method, X)
        if method == "predict_proba":
            output = self._positive_probabilities(output, shape)
        # A copy, since the estimator may return one buffer each time.
        return require_finite(as_label_matrix(output, shape, method), method).copy(order="K")

    def _apply_to_each_label(self, method: str, X: Matrix) -> Array:
        n_rows = X.shape[0]
        is_log_odds = method == "decision_function"
        constants = log_odds(self._frequencies) if is_log_odds else self._frequencies
        columns = []
        for model, constant in zip(self._models, constants, strict=True):
            if model is None:
                columns.append(np.full(n_rows, constant))
            else:
                columns.append(positive_class(output_of(model, method, X), n_rows, method))
        return np.column_stack(columns)

    def _positive_probabilities(self, output: Any, shape: tuple[int, int]) -> Any:
        """Join the matrices, rows × classes, that scikit-learn gives for each of its outputs."""
        n_rows, n_labels = shape
        if n_labels == 1 and not isinstance(output, list):
            output = [output]
        if not _is_list_of_matrices(output):
            return output
        if len(output) != n_labels:
            raise InputError(
                f"The estimator's predict_proba gave {len(output)} matrices for {n_labels} labels."
            )
        columns = [positive_class(matrix, n_rows, "predict_proba") for matrix in output]
        probabilities = np.column_stack(columns)
        # The only class of a label that never occurs is the negative one.
        probabilities[:, self._frequencies == 0] = 0
        return probabilities


def _wanted_one_label(error: ValueError) -> bool:
    """Tell whether the error comes from scikit-learn's check that y is a single column.

    An estimator's tags cannot tell, since most that take a matrix of labels never say so.
    """
    check = inspect.unwrap(column_or_1d).__code__
    return any(frame.f_code is check for frame, _ in traceback.walk_tb(error.__traceback__))


def needs_dense(estimator: Any, X: Matrix) -> bool:
    """Tell whether X is sparse, and the estimator's tags do not say that it may be."""
    try:
        return sparse.issparse(X) and not estimator.__sklearn_tags__().input_tags.sparse
    except AttributeError:
        return sparse.issparse(X)


def require_room_if_dense(estimator: Any, X: Matrix) -> None:
    """Raise TooLargeError if the estimator needs X dense, and the memory cannot hold that."""
    n_rows, n_features = X.shape
    need = _DENSE_COPIES * n_rows * n_features * X.dtype.itemsize
    if not needs_dense(estimator, X) or n_rows * n_features <= MAX_DENSE_ENTRIES or has_room(need):
        return
    raise TooLargeError(
        f"{type(estimator).__name__} does not say that it takes sparse features, and to work on "
        f"{n_rows:,} × {n_features:,} dense ones it needs about {in_units(need)} of memory. Let it "
        "take a SciPy sparse matrix, and set tags.input_tags.sparse = True in its "
        "__sklearn_tags__. Or delete this run's record, and repeat it with that much memory."
    )


def own_copy(estimator: Any, X: Matrix) -> Matrix:
    """Copy the rows, since other fits share them and an estimator may write to its input."""
    if needs_dense(estimator, X):
        return to_dense(X)
    X = X.copy()
    if sparse.issparse(X):
        # Some libraries take an absent entry as missing, and so tell it from a stored zero.
        X.eliminate_zeros()
    return X


def _fitted(estimator: Any, X: Matrix, y: Array, **options: Array) -> Any:
    returned = estimator.fit(X, y, **options)
    return returned if hasattr(returned, "predict") else estimator


def output_of(fitted: Any, method: str, X: Matrix) -> Any:
    """Call a fitted estimator's method. `predict_proba` may work with only some settings."""
    try:
        return getattr(fitted, method)(X)
    except (RuntimeError, AttributeError) as error:
        if method != "predict_proba":
            raise
        # Falling back on `predict` would rank by zeros and ones, and look like a poor method.
        raise InputError(
            f"The estimator's predict_proba failed ({type(error).__name__}: {error}). If these "
            "settings give no probabilities, write a subclass with a decision_function that "
            "returns its scores, and with predict_proba = None."
        ) from error


def _is_list_of_matrices(output: Any) -> bool:
    return isinstance(output, list) and bool(output) and np.ndim(output[0]) == 2


def positive_class(output: Any, n_samples: int, method: str) -> Array:
    """Take one label's values from a vector, or from the last of a column for each class."""
    values = require_finite(as_numbers(output, method), method)
    if values.shape not in ((n_samples,), (n_samples, 1), (n_samples, 2)):
        raise InputError(
            f"The estimator's {method} gave the shape {values.shape} for one label of "
            f"{n_samples} rows."
        )
    return values.reshape(n_samples, -1)[:, -1]
