"""The contract that every method follows, ours and the user's. See docs/own-methods.md."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from mlbench._utils.arrays import Array, Matrix, checked_labels, to_dense, with_unknown_as_zero
from mlbench._utils.errors import InputError, TooLargeError
from mlbench._utils.top_scores import has_many_labels
from mlbench.data.labels import LABEL_DTYPE
from mlbench.estimator.constraints import COUNT, SEED, Constraint, check_each_param
from mlbench.estimator.introspection import is_users_own, mask_argument
from mlbench.estimator.many_labels import defines_top_k, require_scalable, top_k_in_blocks
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.text_rows import TextRows, needs_only_text
from mlbench.estimator.validation import (
    as_decisions,
    as_label_matrix,
    as_one_label,
    as_top_scores,
    checked_texts,
    training_features,
)
from mlbench.notes.training import did_not_converge
from mlbench.solvers.optimisation import Solution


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

    # What `predict` returns, and whether y was a vector. Only `fit` changes them.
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

    def compute_top_k(self, X: Matrix, k: int) -> sparse.csr_matrix:
        """Give checked rows their best scores. By default they come from `compute_scores`.

        A method that overrides this says that it scales to many labels. It must then learn from
        `rows.labels.present`, and never make an array of rows × labels.

        Parameters
        ----------
        X : ndarray or CSR matrix of shape (n_samples, n_features)
            The features, as float64. They must not be changed.
        k : int
            The most scores that a row may have.

        Returns
        -------
        CSR matrix of shape (n_samples, n_labels)
            Each row's k best scores, or fewer if it has fewer candidates. They are on the scale of
            `compute_scores`, and the absent labels rank below them all.
        """
        return top_k_in_blocks(self, X, k)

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

    def train_out_of_fold(self, rows: TrainingRows, draft: bool) -> tuple[Array, Matrix]:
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
            Their scores, which must not depend on their own labels. A method that scales to many
            labels may give a CSR matrix of each row's best ones.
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

    @property
    def scales_to_many_labels(self) -> bool:
        """Whether it gives its best scores by itself, and so may be given any number of labels."""
        return defines_top_k(type(self), MultiLabelClassifier)

    @property
    def decides_by_threshold(self) -> bool:
        """Whether its own rule is just `decision_threshold`, which needs no other score."""
        return type(self).decide is MultiLabelClassifier.decide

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
        require_scalable(self, rows.labels.shape)
        self.check_size(rows)
        if is_users_own(self, "fit"):
            # It may do anything, even write to its input.
            self.fit(rows.X.copy(), own_labels(self, rows), **mask_argument(self, rows.labels))
        else:
            self.train(rows, draft)
        mark_fitted(self, rows)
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
        _fit_arrays(self, X, y)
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
        _, scores = _checked_scores(self, X)
        return scores[:, 0] - self.decision_threshold if self._binary else scores

    def top_k(self, X: Matrix, k: int) -> sparse.csr_matrix:
        """Give each row its k best scores, without holding a score for every label of every row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.
        k : int
            The most scores that a row gets. Of labels that tie for the last place, the first stay.

        Returns
        -------
        CSR matrix of shape (n_samples, n_labels)
            The scores of `decision_function`, for those labels alone. A stored score may be zero or
            negative, and an absent label ranks below all the stored ones.
        """
        COUNT.check("k", k)
        X = _checked_features(self, X)
        if not self.scales_to_many_labels:
            return top_k_in_blocks(self, X, int(k))
        shape = X.shape[0], self.n_labels_
        return as_top_scores(self.compute_top_k(X, int(k)), shape, int(k), "compute_top_k")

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
        _, probabilities = _checked_scores(self, X)
        return _by_class(self, probabilities)


class LogOddsClassifier(MultiLabelClassifier):
    """The base class of built-in methods whose scores are log-odds, with some settings at least."""

    def _scores_are_log_odds(self) -> bool:
        return True

    @available_if(lambda self: self._scores_are_log_odds())
    def predict_proba(self, X: Matrix) -> Array:
        """Estimate each label's probability for each row, if the settings give probabilities.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples, n_labels)
            The probabilities. After a fit to a vector y, there is a column for each class.
        """
        _, log_odds = _checked_scores(self, X)
        return _by_class(self, expit(log_odds))


class TakesMask(MultiLabelClassifier):
    """The base class of methods that can learn from partly known labels.

    Its `train` must honour `rows.mask`, which is None if every label is known. Any other method
    gets no mask, and sees a 0 in place of each unknown label.

    Examples
    --------
    >>> import numpy as np
    >>> from mlbench import TakesMask
    >>> class Frequencies(TakesMask):
    ...     def train(self, rows, draft):
    ...         self.shares_ = rows.Y.mean(axis=0, where=True if rows.mask is None else rows.mask)
    ...
    ...     def compute_scores(self, X):
    ...         return np.tile(self.shares_, (X.shape[0], 1))
    >>> Frequencies().fit([[0], [1]], [[1, 0], [0, 1]], mask=[[1, 1], [0, 1]]).shares_
    array([1. , 0.5])
    """

    def fit(self, X: Matrix, y: Matrix, mask: Matrix | None = None) -> Self:
        """Fit to features and labels, of which only some need be known.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.
        y : array-like or sparse matrix of shape (n_samples, n_labels)
            The labels, as 0 and 1. Where they are not known, they may be anything, such as NaN.
        mask : array-like of shape (n_samples, n_labels) or None, default=None
            True where a label is known. The loss runs over those alone. None means that all are.

        Returns
        -------
        self
            The fitted estimator.
        """
        if mask is not None:
            y, mask = with_unknown_as_zero(y, mask, "y")
        _fit_arrays(self, X, y, mask)
        return self


def own_labels(estimator: MultiLabelClassifier, rows: TrainingRows) -> Matrix:
    """Copy the labels for the user's `fit`. Many labels stay sparse, if the method scales."""
    stays_sparse = estimator.scales_to_many_labels and has_many_labels(*rows.labels.shape)
    return (rows.labels.present if stays_sparse else rows.Y).astype(int)


def record_convergence(estimator: Any, solution: Solution) -> None:
    """Set `objective_`, `n_iter_` and `converged_`, and warn if the solver did not converge."""
    estimator.objective_ = float(solution.objective)
    # As in scikit-learn, a closed form counts as one iteration.
    estimator.n_iter_ = max(int(solution.iterations), 1)
    estimator.converged_ = bool(solution.converged)
    if not solution.converged:
        note = did_not_converge(
            type(estimator).__name__, int(solution.iterations), hasattr(estimator, "max_iter")
        )
        warnings.warn(note, ConvergenceWarning, stacklevel=5)


def shape_state(n_features: int, n_labels: int) -> dict[str, Any]:
    """Return the attributes that every estimator has after a fit to a matrix of labels."""
    # scikit-learn takes a single label for a binary problem, with the classes 0 and 1.
    classes = np.arange(max(n_labels, 2))
    return {"n_features_in_": n_features, "n_labels_": n_labels, "classes_": classes}


def mark_fitted(estimator: MultiLabelClassifier, rows: TrainingRows) -> None:
    """Set the attributes by which scikit-learn knows that an estimator was fitted to these rows."""
    estimator.__dict__.update(shape_state(rows.X.shape[1], rows.labels.shape[1]), _binary=False)


def _fit_arrays(
    estimator: MultiLabelClassifier, X: Matrix, y: Matrix, mask: Array | None = None
) -> None:
    """Check the parameters and the arguments of `fit`, and train. `mask` marks the known labels."""
    estimator.check_params()
    X = training_features(estimator, X)
    if y is None:
        raise InputError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    Y = y if sparse.issparse(y) and y.ndim == 2 else to_dense(y)
    classes = None
    if Y.ndim == 1:
        Y, classes = as_one_label(Y)
    check_consistent_length(X, Y)

    rows = TrainingRows(X, checked_labels(Y, "y"), mask)
    require_scalable(estimator, rows.labels.shape)
    estimator.check_size(rows)
    estimator.train(rows, False)
    mark_fitted(estimator, rows)
    estimator._label_dtype = Y.dtype.name
    if classes is not None:
        estimator.classes_ = classes
        estimator._binary = True


def _checked_features(estimator: MultiLabelClassifier, X: Matrix) -> Matrix:
    if _needs_no_checks(estimator, X) and not needs_only_text(estimator):
        return X
    check_is_fitted(estimator, "classes_")
    if isinstance(X, TextRows):
        return X
    if needs_only_text(estimator):
        return checked_texts(estimator, X, reset=False)
    return validate_data(estimator, X, accept_sparse="csr", dtype=np.float64, reset=False)


def _needs_no_checks(estimator: MultiLabelClassifier, X: Matrix) -> bool:
    """Recognise sound sparse rows, since scikit-learn's checks cost more than scoring one does."""
    return (
        type(X) is sparse.csr_matrix
        and X.dtype == np.float64
        and hasattr(estimator, "classes_")
        and not hasattr(estimator, "feature_names_in_")
        and X.shape[0] > 0
        and X.shape[1] == getattr(estimator, "n_features_in_", None)
        and bool(np.isfinite(X.data).all())
    )


def _checked_scores(estimator: MultiLabelClassifier, X: Matrix) -> tuple[Matrix, Array]:
    """Return the checked features, and their scores."""
    X = _checked_features(estimator, X)
    shape = X.shape[0], estimator.n_labels_
    return X, as_label_matrix(estimator.compute_scores(X), shape, "compute_scores")


def _by_class(estimator: MultiLabelClassifier, probabilities: Array) -> Array:
    """After a fit to a vector y, give a column for each class, as scikit-learn does."""
    return np.c_[1 - probabilities, probabilities] if estimator._binary else probabilities


def _estimators_in(value: Any) -> Iterator[MultiLabelClassifier]:
    if isinstance(value, MultiLabelClassifier):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _estimators_in(item)
