"""Logistic regression for each label, alone or in a chain."""

from typing import ClassVar

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.linear_model import LogisticRegression

from mlbench.arrays import Array, Matrix
from mlbench.methods import problems
from mlbench.methods.base import MultiLabelClassifier, logistic_probabilities
from mlbench.methods.constraints import POSITIVE
from mlbench.methods.convergence import record_convergence
from mlbench.methods.rows import TrainingRows
from mlbench.methods.space import SearchRange, geometric, mean_square_length
from mlbench.solvers.centred import Centred
from mlbench.solvers.features import Features, Joined
from mlbench.solvers.losses import LOSSES, log_odds
from mlbench.solvers.penalised_intercept import raw_weights, solve_with_penalised_intercept
from mlbench.solvers.risk import Risk
from mlbench.solvers.threads import for_each

# Past these, a batch is slower than LIBLINEAR or too large, and each label is fitted alone.
_BATCH_FEATURES = 10_000
_BATCH_WEIGHTS = 10_000_000
# So it is if the rows' mean is this far out, in squared spreads: the intercept's penalty is stiff.
_BATCH_OFFSET = 100
# Past this C times a row's squared length, losses are too small for single precision.
_SINGLE_PRECISION_C = 1e4

INVERSE_PENALTIES = SearchRange(
    "17 values, 0.01 to 1e6 over a row's squared length",
    lambda _, rows: geometric(0.01 / mean_square_length(rows), 1e8, 17),
    open_ends=(0, -1),
    start=5,
)


class BinaryRelevance(MultiLabelClassifier):
    """Logistic regression for each label, with LIBLINEAR's objective. The scores are log-odds.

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
    objective_, n_iter_, converged_ : float, int, bool
        How far the solver got, if the labels were fitted in one batch.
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

    revision = 2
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
        self.coef_, self.intercept_ = self._fit_labels(rows, draft, chained=False)

    def compute_scores(self, X: Matrix) -> Array:
        return X @ self.coef_.T + self.intercept_

    def _fit_labels(self, rows: TrainingRows, draft: bool, chained: bool) -> tuple[Array, Array]:
        """Return the weights, L × d or in a chain L × (d + L), and the intercepts."""
        if not rows.cached(_suits_a_batch, chained):
            return self._fit_one_by_one(rows, draft, chained)
        is_weak = self.C * mean_square_length(rows) > _SINGLE_PRECISION_C
        single = problems.precision(rows, 1e-6) is np.float32 and not is_weak
        tol = 1e-4 if draft else 1e-7 if single else 1e-10
        risk, allowed = rows.cached(_batch, single, chained)
        solver, weight = solve_with_penalised_intercept, 1 / (2 * len(rows.Y) * self.C)
        start = rows.get_warm_start(solver, risk) if draft else None
        solution = solver(risk, weight, allowed, start, tol, 5000)
        rows.set_warm_start(solver, risk, solution.M)
        record_convergence(self, solution)
        W, b = raw_weights(risk.features, solution.M, risk.varied)
        return W.T, b

    def _fit_one_by_one(
        self, rows: TrainingRows, draft: bool, chained: bool
    ) -> tuple[Array, Array]:
        (d, L), X, order = (rows.X.shape[1], rows.Y.shape[1]), rows.X, _chain_order(rows.Y)
        if chained:
            X = sparse.hstack([sparse.csr_matrix(X), sparse.csr_matrix(rows.Y[:, order])])
        X, columns = _for_liblinear(X), np.r_[:d, d + order]
        coef, intercept = np.zeros((L, X.shape[1])), np.zeros(L)

        def fit(at: int) -> None:
            label, seen = order[at], X[:, : d + at] if chained else X
            weights, intercept[label] = self._fit_label(seen, rows.Y[:, label], draft)
            coef[label, columns[: len(weights)]] = weights

        for_each(fit, range(L))
        return coef, intercept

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
    objective_, n_iter_, converged_ : float, int, bool
        How far the solver got, if the labels were fitted in one batch.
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

    revision = 2

    def train(self, rows: TrainingRows, draft: bool) -> None:
        self.order_ = _chain_order(rows.Y)
        weights, self.intercept_ = self._fit_labels(rows, draft, chained=True)
        self.coef_, self.chain_coef_ = map(np.array, np.hsplit(weights, [rows.X.shape[1]]))

    def compute_scores(self, X: Matrix) -> Array:
        scores = super().compute_scores(X)
        for label in self.order_:
            scores[scores[:, label] > 0] += self.chain_coef_[:, label]
        return scores


def _chain_order(Y: Array) -> Array:
    return np.argsort(-Y.sum(axis=0), kind="stable")


def _suits_a_batch(rows: TrainingRows, chained: bool) -> bool:
    d, L = rows.X.shape[1], rows.Y.shape[1]
    if d > _BATCH_FEATURES or (d + chained * L) * L > _BATCH_WEIGHTS:
        return False
    data = problems.centred(rows)
    return data.feature_means @ data.feature_means < _BATCH_OFFSET * data.variances().sum()


def _batch(rows: TrainingRows, single: bool, chained: bool) -> tuple[Risk, Array | None]:
    """A chain trains on true labels, so it is one batch over [X, Y], with a triangular mask."""
    features, allowed = problems.features(rows, 1e-6 if single else 0), None
    if chained:
        places = np.argsort(_chain_order(rows.Y))
        allowed = np.ones((len(places), features.d + len(places) + 1), bool)
        allowed[:, features.d : -1] = places < places[:, None]
        labels = Centred(sparse.csr_matrix(rows.Y, dtype=float), rows.Y)
        features = Joined(features, Features(labels, features.dtype, rotate=False))
    return Risk(features, rows.Y, LOSSES["logistic"]), allowed


def _for_liblinear(X: Matrix) -> Matrix:
    if not sparse.issparse(X):
        return X
    X = sparse.csr_matrix(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X
