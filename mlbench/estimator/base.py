"""The contract that every method follows, ours and the user's. See docs/estimators.md."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import assert_all_finite, check_random_state
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from mlbench._utils.arrays import Array, Matrix, as_labels, to_dense
from mlbench._utils.errors import InputError, TooLargeError
from mlbench.data.dataset import LABEL_DTYPE
from mlbench.estimator.constraints import SEED, Constraint, check_each_param
from mlbench.estimator.outputs import as_decisions, as_label_matrix
from mlbench.estimator.rows import TrainingRows


class MultiLabelClassifier(ClassifierMixin, BaseEstimator, ABC):
    """The base class of methods that mlbench can tune, run and save.

    A subclass stores its parameters in `__init__`, as in scikit-learn, and defines `train` and
    `compute_scores`. All else has a default. It inherits `fit`, `decision_function` and `predict`,
    which check their input. Given a vector of two classes in place of a matrix of labels, it acts
    as scikit-learn's binary classifiers do.

    Attributes
    ----------
    revision : int, default=1
        Raise it when the method's numbers change. That makes its finished runs stale.
    param_constraints : dict of Constraint
        The values that each parameter may take. Those of the base classes apply too.
    search_space : dict
        The parameters to tune. Each has a list of values, a function of X and Y that returns one,
        or a `SearchRange`. The last varies fastest, so it should be the cheapest to change.
    optional_search_space : dict
        The same, for the parameters that are tuned only on request, as in `ridge=tune`.
    unsaved_attributes : tuple of str
        The fitted attributes that a model file leaves out. It holds all the others.
    classes_ : ndarray
        After a fit, the labels' positions, or else the two classes of a vector y.
    n_features_in_, n_labels_ : int
        After a fit, the numbers of features and of labels.

    Examples
    --------
    >>> import numpy as np
    >>> from mlbench import Constraint, MultiLabelClassifier
    >>> class Centroids(MultiLabelClassifier):
    ...     param_constraints = {"shrinkage": Constraint.number(above=0)}
    ...     search_space = {"shrinkage": [100, 10, 1, 0.1]}
    ...
    ...     def __init__(self, shrinkage=1.0):
    ...         self.shrinkage = shrinkage
    ...
    ...     def train(self, rows, draft):
    ...         signs = np.where(rows.Y, 1.0, -1.0)
    ...         self.weights_ = rows.X.T @ signs / (rows.Y.sum(axis=0) + self.shrinkage)
    ...
    ...     def compute_scores(self, X):
    ...         return X @ self.weights_
    >>> Centroids().fit([[1, 0], [0, 1]], [[1, 0], [0, 1]]).predict([[3, 1]])
    array([[1, 0]])
    """

    revision: ClassVar[int] = 1
    param_constraints: ClassVar[Mapping[str, Constraint]] = {"random_state": SEED}
    search_space: ClassVar[Mapping[str, Any]] = {}
    optional_search_space: ClassVar[Mapping[str, Any]] = {}
    unsaved_attributes: ClassVar[tuple[str, ...]] = ()

    # These hold for an estimator that was fitted by `fit_rows`.
    _label_dtype = np.dtype(LABEL_DTYPE).name
    _binary = False

    # What a subclass must define.

    @abstractmethod
    def train(self, rows: TrainingRows, draft: bool) -> None:
        """Learn from checked data, and keep the result in attributes.

        Parameters
        ----------
        rows : TrainingRows
            The features and the labels. Other fits share them, so they must not be changed.
        draft : bool
            True if the fit only serves to rank a search's candidates. It may then stop sooner, or
            start from the fit before. Most methods can ignore this.
        """

    @abstractmethod
    def compute_scores(self, X: Matrix) -> Array:
        """Score checked rows.

        Parameters
        ----------
        X : ndarray or CSR matrix of shape (n_samples, n_features)
            The features, as float64. They must not be changed.

        Returns
        -------
        ndarray of shape (n_samples, n_labels)
            Finite scores. The higher, the likelier the label.
        """

    # What a subclass may override.

    @property
    def decision_threshold(self) -> float:
        """The score above which `decide` gives a label."""
        return 0.0

    @property
    def drafts_by_proxy(self) -> bool:
        """Whether a draft's scores have another scale, so that they cannot set thresholds."""
        return any(member.drafts_by_proxy for member in self.get_members())

    def decide(self, X: Matrix, scores: Array) -> Array:
        """Apply the method's own decision rule, which by default is `decision_threshold`.

        Parameters
        ----------
        X : ndarray or CSR matrix of shape (n_samples, n_features)
            The features.
        scores : ndarray of shape (n_samples, n_labels)
            Their scores.

        Returns
        -------
        ndarray of shape (n_samples, n_labels)
            True for each label that a row is given.
        """
        return scores > self.decision_threshold

    def get_out_of_fold_kind(self, rows: TrainingRows) -> str | None:
        """Say whether `train_out_of_fold` can score these rows, with the present parameters.

        Parameters
        ----------
        rows : TrainingRows
            The data.

        Returns
        -------
        str or None
            The name that records give its scores, such as "leave-one-out". By default it is None,
            and a search refits the method on folds.
        """
        return None

    def train_out_of_fold(self, rows: TrainingRows, draft: bool) -> tuple[Array, Array]:
        """Do as `train` does, and score training rows as if each had been held out.

        Parameters
        ----------
        rows : TrainingRows
            The data.
        draft : bool
            As for `train`. Only a draft's scores are used, so it may learn from a sample.

        Returns
        -------
        positions : ndarray of shape (n_scored,)
            The rows that were scored. They must be the same for all the drafts of a search.
        scores : ndarray of shape (n_scored, n_labels)
            Their scores, which must not depend on their own labels.
        """
        raise NotImplementedError

    def get_search_space(self) -> Mapping[str, Any]:
        """Return the parameters to tune. Override it if they depend on the other parameters.

        Returns
        -------
        dict
            By default, `search_space`.
        """
        return self.search_space

    def get_members(self) -> list["MultiLabelClassifier"]:
        """Return the estimators that this one is made of, unfitted.

        Their parameters and size limits are checked with its own, and their revisions count as
        part of its identity.

        Returns
        -------
        list of MultiLabelClassifier
            By default, those among its parameters, alone or in lists, tuples or dictionaries.
        """
        return list(_estimators_in(self.get_params(deep=False)))

    def check_params(self) -> None:
        """Check the parameters. Extend it to refuse values that do not go together.

        Raises
        ------
        InputError
            If a value breaks `param_constraints`, here or in a member.
        """
        check_each_param(self)
        for member in self.get_members():
            member.check_params()

    def check_size(self, rows: TrainingRows) -> None:
        """Refuse data that is too large, before any memory is spent. Use `check_limit` for it.

        Parameters
        ----------
        rows : TrainingRows
            The data. By default, only the members check it.
        """
        for member in self.get_members():
            member.check_size(rows)

    def get_state(self) -> dict[str, Any]:
        """Return what a model file must hold, beside the parameters.

        Returns
        -------
        dict
            By default, all the attributes but the parameters and `unsaved_attributes`. A value
            may be a number, text, None, an array, a sparse matrix, another `MultiLabelClassifier`,
            or a list, tuple or dictionary of them.
        """
        left_out = {*self.get_params(deep=False), *self.unsaved_attributes, "search_space"}
        return {name: value for name, value in vars(self).items() if name not in left_out}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Become the fitted estimator that gave this state. Extend it to rebuild what is unsaved.

        Parameters
        ----------
        state : dict
            What `get_state` returned.
        """
        params = self.get_params(deep=False)
        for name, value in state.items():
            if name in params or callable(getattr(type(self), name, None)):
                raise ValueError(f"'{name}' is not a fitted attribute")
            self.__dict__[name] = value

    # What a subclass can call.

    def check_limit(self, amount: float, limit: float, what: str) -> None:
        """Refuse an amount that is past a limit. A run that meets this is recorded as skipped.

        Parameters
        ----------
        amount, limit : float
            The amount, and the most that it may be.
        what : str
            What is counted, as the start of a sentence, such as "Rows × labels".

        Raises
        ------
        InputError
            If the amount is past the limit.
        """
        if amount > limit:
            raise TooLargeError(
                f"{what} is {amount:,.0f}, past {type(self).__name__}'s limit of {limit:,.0f}."
            )

    def draw_seed(self) -> int:
        """Draw a seed from the parameter `random_state`, for a member or for cached work.

        Returns
        -------
        int
            The same number each time, if `random_state` is an integer.
        """
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def fit_rows(self, rows: TrainingRows, draft: bool = False) -> Self:
        """Fit to data that is already checked, and share its cache. An ensemble fits members so.

        Parameters
        ----------
        rows : TrainingRows
            The data.
        draft : bool, default=False
            As for `train`.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_each_param(self)
        self.check_size(rows)
        if is_users_own(self, "fit"):
            # It may do anything, even write to its input.
            self.fit(rows.X.copy(), rows.Y.astype(int), **mask_argument(self, rows))
        else:
            self.train(rows, draft)
        _mark_fitted(self, rows)
        return self

    # scikit-learn's interface.

    def fit(self, X: Matrix, y: Matrix) -> Self:
        """Fit to features and labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.
        y : array-like or sparse matrix of shape (n_samples, n_labels)
            The labels, as 0 and 1. A vector of two classes is taken as one label.

        Returns
        -------
        self
            The fitted estimator.
        """
        fit_arrays(self, X, y)
        return self

    def decision_function(self, X: Matrix) -> Array:
        """Score each label for each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples, n_labels)
            The higher, the likelier the label. After a fit to a vector y, this is a vector too,
            which is positive for the second class.
        """
        scores = _checked_scores(self, X)[1]
        return scores[:, 0] - self.decision_threshold if self._binary else scores

    def predict(self, X: Matrix) -> Array:
        """Give each row its labels, by the method's own decision rule.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples, n_labels)
            1 for each label that a row is given, and 0 for the rest. After a fit to a vector y,
            this is a vector of its classes.
        """
        X, scores = _checked_scores(self, X)
        chosen = as_decisions(self.decide(X, scores), scores.shape, "decide")
        if self._binary:
            return self.classes_[chosen[:, 0].astype(int)]
        return chosen.astype(self._label_dtype)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        tags.classifier_tags.multi_class = False
        tags.target_tags.multi_output = True
        return tags


class ProbabilityClassifier(MultiLabelClassifier):
    """The base class of methods whose scores are the labels' probabilities.

    It adds `predict_proba` to `MultiLabelClassifier`, and predicts the labels above 0.5.

    Examples
    --------
    >>> import numpy as np
    >>> from mlbench import ProbabilityClassifier
    >>> class Frequencies(ProbabilityClassifier):
    ...     def train(self, rows, draft):
    ...         self.shares_ = rows.Y.mean(axis=0)
    ...
    ...     def compute_scores(self, X):
    ...         return np.tile(self.shares_, (X.shape[0], 1))
    >>> Frequencies().fit([[0], [1]], [[1, 0], [1, 1]]).predict_proba([[2]])
    array([[1. , 0.5]])
    """

    @property
    def decision_threshold(self) -> float:
        """The probability above which `decide` gives a label."""
        return 0.5

    def predict_proba(self, X: Matrix) -> Array:
        """Estimate each label's probability for each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples, n_labels)
            The probabilities. After a fit to a vector y, there is a column for each class.
        """
        return _by_class(self, _checked_scores(self, X)[1])


class LogOddsClassifier(MultiLabelClassifier):
    """The base class of built-in methods whose scores are the labels' log-odds."""

    def predict_proba(self, X: Matrix) -> Array:
        """Estimate each label's probability for each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples, n_labels)
            The probabilities. After a fit to a vector y, there is a column for each class.
        """
        return logistic_probabilities(self, X)


def logistic_probabilities(estimator: MultiLabelClassifier, X: Matrix) -> Array:
    """Compute `predict_proba` for an estimator whose scores are log-odds."""
    return _by_class(estimator, expit(_checked_scores(estimator, X)[1]))


def is_users_own(estimator: MultiLabelClassifier, attribute: str) -> bool:
    """Tell whether the class that defines this attribute is from outside mlbench."""
    owner = next(cls for cls in type(estimator).__mro__ if attribute in vars(cls))
    return not owner.__module__.startswith("mlbench.")


def takes_mask(estimator: Any) -> bool:
    """Tell whether an estimator can learn from partly known labels, as its `fit` shows."""
    return "mask" in inspect.signature(estimator.fit).parameters


def mask_argument(estimator: Any, rows: TrainingRows) -> dict[str, Array]:
    """Return the keyword that gives the user's `fit` its own copy of any mask, if it takes one."""
    parameter = inspect.signature(estimator.fit).parameters.get("mask")
    if parameter is None or (rows.mask is None and parameter.default is not parameter.empty):
        return {}
    return {"mask": np.ones(rows.Y.shape, bool) if rows.mask is None else rows.mask.copy()}


def out_of_fold_kind(estimator: MultiLabelClassifier, rows: TrainingRows) -> str | None:
    """Name an estimator's own out-of-fold scores, unless a subclass has changed what they mimic."""
    for cls in type(estimator).__mro__:
        if "train_out_of_fold" in vars(cls):
            break
        if vars(cls).keys() & {"fit_rows", "train", "solve", "compute_scores", "decide"}:
            return None
    if any(is_users_own(estimator, name) for name in ("fit", "decision_function", "predict")):
        return None
    return estimator.get_out_of_fold_kind(rows)


def fit_out_of_fold(
    estimator: MultiLabelClassifier, rows: TrainingRows, draft: bool
) -> tuple[Array, Array]:
    """Do as `fit_rows` does, and return the positions and the scores of the held-out rows."""
    check_each_param(estimator)
    estimator.check_size(rows)
    positions, scores = estimator.train_out_of_fold(rows, draft)
    _mark_fitted(estimator, rows)
    shape = len(positions), rows.Y.shape[1]
    return np.asarray(positions), as_label_matrix(scores, shape, "train_out_of_fold")


def shape_state(n_features: int, n_labels: int) -> dict[str, Any]:
    """Return the attributes that every estimator has after a fit to a matrix of labels."""
    # scikit-learn takes a single label for a binary problem, with the classes 0 and 1.
    classes = np.arange(max(n_labels, 2))
    return {"n_features_in_": n_features, "n_labels_": n_labels, "classes_": classes}


def fit_arrays(
    estimator: MultiLabelClassifier, X: Matrix, y: Matrix, mask: Array | None = None
) -> None:
    """Check the parameters and the arguments of `fit`, and train. `mask` marks the known labels."""
    estimator.check_params()
    X = validate_data(estimator, X, accept_sparse="csr", dtype=np.float64)
    if y is None:
        raise InputError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    Y, classes = to_dense(y), None
    if Y.ndim == 1:
        Y, classes = _as_one_label(Y)
    check_consistent_length(X, Y)
    rows = TrainingRows(_tidy(X) if sparse.issparse(X) else X, as_labels(Y, "y"), mask)
    estimator.check_size(rows)
    estimator.train(rows, False)
    _mark_fitted(estimator, rows)
    estimator._label_dtype = Y.dtype.name
    if classes is not None:
        estimator.classes_, estimator._binary = classes, True


def _tidy(X: Matrix) -> Matrix:
    """Return CSR with sorted, single entries in contiguous arrays, and leave the caller's alone."""
    X = sparse.csr_matrix(X)
    if not X.has_canonical_format or not all(
        a.flags.c_contiguous for a in (X.data, X.indices, X.indptr)
    ):
        X = X.copy()
        X.sum_duplicates()
    return X


def _mark_fitted(estimator: MultiLabelClassifier, rows: TrainingRows) -> None:
    estimator.__dict__.update(shape_state(rows.X.shape[1], rows.Y.shape[1]), _binary=False)


def _checked_scores(estimator: MultiLabelClassifier, X: Matrix) -> tuple[Matrix, Array]:
    """Return the checked features, and their scores."""
    check_is_fitted(estimator, "classes_")
    X = validate_data(estimator, X, accept_sparse="csr", dtype=np.float64, reset=False)
    shape = X.shape[0], estimator.n_labels_
    return X, as_label_matrix(estimator.compute_scores(X), shape, "compute_scores")


def _by_class(estimator: MultiLabelClassifier, probabilities: Array) -> Array:
    return np.c_[1 - probabilities, probabilities] if estimator._binary else probabilities


def _estimators_in(value: Any) -> Iterator[MultiLabelClassifier]:
    if isinstance(value, MultiLabelClassifier):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _estimators_in(item)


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
