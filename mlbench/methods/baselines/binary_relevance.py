"""Logistic regression for each label, alone or in a chain."""

from typing import ClassVar

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.linear_model import LogisticRegression

from mlbench.arrays import Array, Matrix
from mlbench.methods.base import MultiLabelClassifier, logistic_probabilities
from mlbench.methods.constraints import POSITIVE
from mlbench.methods.rows import TrainingRows
from mlbench.methods.space import SearchRange, geometric, mean_square_length
from mlbench.solvers.losses import log_odds
from mlbench.solvers.threads import for_each

INVERSE_PENALTIES = SearchRange(
    "17 values, 0.01 to 1e6 over a row's squared length",
    lambda _, rows: geometric(0.01 / mean_square_length(rows), 1e8, 17),
    open_ends=(0, -1),
    start=5,
)


class BinaryRelevance(MultiLabelClassifier):
    """LIBLINEAR's logistic regression for each label. The scores are log-odds.

    Parameters
    ----------
    C : float, default=1.0
        The inverse of the penalty's weight, as in scikit-learn's `LogisticRegression`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_labels, n_features)
        The features' weights.
    intercept_ : ndarray of shape (n_labels,)
        The intercepts, which LIBLINEAR penalises too.
    n_features_in_, n_labels_ : int
        The numbers of features and of labels.
    classes_ : ndarray
        The labels' positions, or else the two classes of a vector y.

    Examples
    --------
    >>> from mlbench import BinaryRelevance
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = BinaryRelevance(C=10.0).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 1
    param_constraints: ClassVar = {"C": POSITIVE}
    search_space: ClassVar = {"C": INVERSE_PENALTIES}

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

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

    def train(self, rows: TrainingRows, draft: bool) -> None:
        X = _for_liblinear(rows.X)
        fits = for_each(lambda y: self._fit_label(X, y, draft), list(rows.Y.T))
        self.coef_, self.intercept_ = map(np.array, zip(*fits, strict=True))

    def compute_scores(self, X: Matrix) -> Array:
        return X @ self.coef_.T + self.intercept_

    def _fit_label(self, X: Matrix, y: Array, draft: bool) -> tuple[Array, float]:
        if y.all() or not y.any():
            return np.zeros(X.shape[1]), float(log_odds(y.mean()))
        # LIBLINEAR's own default is enough to rank candidates; the other is scikit-learn's.
        tol = 0.01 if draft else 1e-4
        model = LogisticRegression(C=self.C, solver="liblinear", tol=tol, random_state=0)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            model.fit(X, y)
        return model.coef_[0], model.intercept_[0]


class ClassifierChain(BinaryRelevance):
    """Binary relevance in which each label also sees those before it (Read et al., 2011).

    It is trained on their true values, and applied to their predicted ones.

    Parameters
    ----------
    C : float, default=1.0
        The inverse of the penalty's weight, as in scikit-learn's `LogisticRegression`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_labels, n_features)
        The features' weights.
    intercept_ : ndarray of shape (n_labels,)
        The intercepts, which LIBLINEAR penalises too.
    order_ : ndarray of shape (n_labels,)
        The chain, from the most frequent label to the rarest.
    chain_coef_ : ndarray of shape (n_labels, n_labels)
        Row l holds the other labels' weights for label l.
    n_features_in_, n_labels_ : int
        The numbers of features and of labels.
    classes_ : ndarray
        The labels' positions, or else the two classes of a vector y.

    Examples
    --------
    >>> from mlbench import ClassifierChain
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = ClassifierChain(C=10.0).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    >>> model.order_
    array([2, 0, 1])
    """

    revision = 1

    def train(self, rows: TrainingRows, draft: bool) -> None:
        d, L = rows.X.shape[1], rows.Y.shape[1]
        self.order_ = np.argsort(-rows.Y.sum(axis=0), kind="stable")
        Y = rows.Y[:, self.order_]
        extended = _for_liblinear(sparse.hstack([sparse.csr_matrix(rows.X), sparse.csr_matrix(Y)]))
        fits = for_each(
            lambda at: self._fit_label(extended[:, : d + at], Y[:, at], draft), range(L)
        )
        self.coef_ = np.zeros((L, d))
        self.chain_coef_ = np.zeros((L, L))
        self.intercept_ = np.zeros(L)
        for at, (label, (weights, intercept)) in enumerate(zip(self.order_, fits, strict=True)):
            self.coef_[label], self.intercept_[label] = weights[:d], intercept
            self.chain_coef_[label, self.order_[:at]] = weights[d:]

    def compute_scores(self, X: Matrix) -> Array:
        scores = super().compute_scores(X)
        for label in self.order_:
            scores[scores[:, label] > 0] += self.chain_coef_[:, label]
        return scores


def _for_liblinear(X: Matrix) -> Matrix:
    if not sparse.issparse(X):
        return X
    X = sparse.csr_matrix(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X
