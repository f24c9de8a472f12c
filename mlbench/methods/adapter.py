"""Any scikit-learn-style estimator, made to behave as ours do in a search and a run."""

import warnings
from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone

from mlbench.arrays import Array, Matrix, to_dense
from mlbench.errors import InputError, unknown_name
from mlbench.methods.base import MultiLabelClassifier
from mlbench.methods.own.loading import EstimatorSource
from mlbench.methods.rows import TrainingRows
from mlbench.methods.space import Grid, listed
from mlbench.solvers.losses import log_odds

MAX_DENSE_ENTRIES = 200_000_000


def adapt(source: EstimatorSource, settings: dict[str, Any]) -> MultiLabelClassifier:
    """Make the user's estimator, with these settings, in the form that a search and a run need."""
    return Adapter(source, settings)


def can_be_saved(estimator: MultiLabelClassifier) -> bool:
    return not isinstance(estimator, Adapter)


class Adapter(MultiLabelClassifier):
    """Scores come from the estimator's `decision_function`, `predict_proba` or `predict`: the first
    that it has. Its own predictions are those of `predict` that exceed 0.5."""

    def __init__(self, source: EstimatorSource, settings: dict[str, Any]) -> None:
        self.source, self.settings = source, settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The estimator's settings, nested ones too, in forms that JSON can hold."""
        return {name: _plain(value) for name, value in self._estimator().get_params().items()}

    def _estimator(self) -> Any:
        # A setting may be an estimator, which each fit must have to itself.
        copies = {name: clone(value, safe=False) for name, value in self.settings.items()}
        return self.source.create().set_params(**copies)

    def _seeded(self, seed: int, fixed: Collection[str]) -> Self:
        names = [name for name in self.get_params() if name.rpartition("__")[2] == "random_state"]
        self.settings = self.settings | {name: seed for name in names if name not in fixed}
        return self

    def _check_settings(self) -> None:
        known = self.get_params()
        for name in self._grids("tuned").keys() - known.keys():
            raise unknown_name("setting in search_space", name, known)

    def _grids(self, protocol: str) -> dict[str, Grid]:
        space = self.source.search_space()
        if not isinstance(space, Mapping) or not all(isinstance(name, str) for name in space):
            raise InputError("search_space must be a dictionary from settings' names to values.")
        return {name: _grid(name, values) for name, values in space.items()}

    def _check_size(self, rows: TrainingRows) -> None:
        if self._needs_dense(rows.X):
            entries = rows.X.shape[0] * rows.X.shape[1]
            self._limit(entries, MAX_DENSE_ENTRIES, "It needs dense features, and rows × features")

    def _needs_dense(self, X: Matrix) -> bool:
        estimator = self._estimator()
        try:
            return sparse.issparse(X) and not estimator.__sklearn_tags__().input_tags.sparse
        except AttributeError:
            return sparse.issparse(X)

    def _own_copy(self, X: Matrix) -> Matrix:
        """The rows are shared with other fits, and an estimator may write to its input."""
        return X.toarray() if self._needs_dense(X) else X.copy()

    def _train(self, rows: TrainingRows) -> None:
        X, Y = self._own_copy(rows.X), rows.Y.astype(int)
        self._frequencies, self._one_each = Y.mean(axis=0), False
        try:
            self._models = [_fitted(self._estimator(), X, Y)]
        except ValueError as error:
            if "1d array" not in str(error):
                raise
            warnings.warn(
                "It takes one label at a time, so a copy was fitted to each.", stacklevel=2
            )
            self._one_each, estimator = True, self._estimator()
            self._models = [_fitted(clone(estimator), X, y) if np.ptp(y) else None for y in Y.T]
        for name in ("n_iter_", "converged_"):
            if (
                isinstance(value := getattr(self._models[0], name, None), int)
                and not self._one_each
            ):
                setattr(self, name, value)

    def _scores(self, X: Matrix) -> Array:
        first = next((model for model in self._models if model is not None), None)
        offered = [name for name in ("decision_function", "predict_proba") if hasattr(first, name)]
        return self._apply([*offered, "predict"][0], X)

    def _decide(self, X: Matrix, scores: Array) -> Array:
        return self._apply("predict", X) > 0.5

    def _apply(self, method: str, X: Matrix) -> Array:
        X, frequencies = self._own_copy(X), self._frequencies
        shape = X.shape[0], len(frequencies)
        if self._one_each:
            constants = log_odds(frequencies) if method == "decision_function" else frequencies
            columns = [
                np.full(shape[0], constant) if model is None else getattr(model, method)(X)
                for model, constant in zip(self._models, constants, strict=True)
            ]
            return np.column_stack([each.reshape(shape[0], -1)[:, -1] for each in columns])
        output = getattr(self._models[0], method)(X)
        if method == "predict_proba" and shape[1] == 1 and not isinstance(output, list):
            output = [output]
        if method == "predict_proba" and isinstance(output, list) and np.ndim(output[0]) == 2:
            # A matrix for each label and a column for each class, of which some labels have one.
            pairs = zip(output, frequencies, strict=True)
            output = np.column_stack([each[:, -1] * (frequency > 0) for each, frequency in pairs])
        values = to_dense(output).astype(np.float64)
        if values.shape != shape and (values.shape, shape[1]) != (shape[:1], 1):
            raise InputError(
                f"Its {method} gave the shape {values.shape}, not rows × labels, {shape}."
            )
        return values.reshape(shape)


def _fitted(estimator: Any, X: Matrix, y: Array) -> Any:
    returned = estimator.fit(X, y)
    return estimator if returned is None else returned


def _grid(name: str, values: Any) -> Grid:
    """Numbers are taken to be in order, so that a search may stop once it is past their peak."""
    if callable(values):
        return Grid("depends on the data", lambda _, rows: _listed(name, values(rows.X, rows.Y)))
    values = _listed(name, values)
    numbers = all(isinstance(each, int | float) and not isinstance(each, bool) for each in values)
    ordered = numbers and len(values) > 2 and values in (sorted(values), sorted(values)[::-1])
    return listed(*values, ordered=ordered, open_ends=(0, -1) if ordered else ())


def _listed(name: str, values: Any) -> list[Any]:
    if not isinstance(values, list | tuple | range | np.ndarray) or not len(values):
        raise InputError(f"search_space['{name}'] must be a list of values, but it is {values!r}.")
    return [each.item() if isinstance(each, np.generic) else each for each in values]


def _plain(value: Any) -> Any:
    """Keep numbers and text. Other objects are named, since their repr can hold an address."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool | int | float | str | None):
        return value
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return getattr(value, "__name__", type(value).__name__)
