"""Baselines that turn the problem into ones for logistic regression."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax
from sklearn import config_context
from sklearn.linear_model import LogisticRegression

from mlbench.arrays import Array, Matrix
from mlbench.methods import problems
from mlbench.methods.base import MultiLabelClassifier, ProbabilityClassifier
from mlbench.methods.rows import TrainingRows
from mlbench.methods.settings import require_positive
from mlbench.methods.space import Grid, geometric, mean_square_length
from mlbench.solvers.losses import log_odds
from mlbench.solvers.multinomial import solve_multinomial
from mlbench.solvers.threads import blocks, for_each

MAX_POWERSET_SCORES = 50_000_000
MAX_POWERSET_WEIGHTS = 10_000_000

_INVERSE_PENALTIES = Grid(
    "17 values, 0.01 to 1e6 over a row's squared length",
    lambda _, rows: geometric(0.01 / mean_square_length(rows), 1e8, 17),
    open_ends=(0, -1),
    start=5,
)


class _Logistic(MultiLabelClassifier):
    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def _grids(self, protocol: str) -> dict[str, Grid]:
        return {"C": _INVERSE_PENALTIES}

    def _check_settings(self) -> None:
        require_positive("C", self.C)


class BinaryRelevance(_Logistic):
    """LIBLINEAR's logistic regression for each label; C is its inverse weight of the penalty.

    The scores are log-odds, X·coef_ᵀ + intercept_.
    """

    _learnt: tuple[str, ...] = ("coef_", "intercept_")

    def predict_proba(self, X: Matrix) -> Array:
        """Return each label's probability, rows × labels."""
        return self._by_class(expit(self._scores(self._checked(X))))

    def _train(self, rows: TrainingRows) -> None:
        X = _for_liblinear(rows.X)
        fits = for_each(lambda y: self._fit_label(X, y, rows), list(rows.Y.T))
        self.coef_, self.intercept_ = map(np.array, zip(*fits, strict=True))

    def _scores(self, X: Matrix) -> Array:
        return X @ self.coef_.T + self.intercept_

    def _fit_label(self, X: Matrix, y: Array, rows: TrainingRows) -> tuple[Array, float]:
        if y.all() or not y.any():
            return np.zeros(X.shape[1]), float(log_odds(y.mean()))
        # LIBLINEAR's own default is enough to rank candidates; the other is scikit-learn's.
        tol = 0.01 if rows.searching else 1e-4
        model = LogisticRegression(C=self.C, solver="liblinear", tol=tol, random_state=0)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            model.fit(X, y)
        return model.coef_[0], model.intercept_[0]


class ClassifierChain(BinaryRelevance):
    """Binary relevance in which each label also sees those before it (Read et al., 2011).

    It is trained on their true values and applied to their predicted ones. The order, `order_`,
    is from the most frequent label to the rarest. `chain_coef_[l, j]` is label j's weight for l.
    """

    _learnt = ("coef_", "intercept_", "order_", "chain_coef_")

    def _train(self, rows: TrainingRows) -> None:
        d, L = rows.X.shape[1], rows.Y.shape[1]
        self.order_ = np.argsort(-rows.Y.sum(axis=0), kind="stable")
        Y = rows.Y[:, self.order_]
        extended = _for_liblinear(sparse.hstack([sparse.csr_matrix(rows.X), sparse.csr_matrix(Y)]))
        fits = for_each(lambda at: self._fit_label(extended[:, : d + at], Y[:, at], rows), range(L))
        self.coef_, self.chain_coef_, self.intercept_ = (
            np.zeros((L, d)),
            np.zeros((L, L)),
            np.zeros(L),
        )
        for at, (label, (weights, intercept)) in enumerate(zip(self.order_, fits, strict=True)):
            self.coef_[label], self.intercept_[label] = weights[:d], intercept
            self.chain_coef_[label, self.order_[:at]] = weights[d:]

    def _scores(self, X: Matrix) -> Array:
        scores = super()._scores(X)
        for label in self.order_:
            scores[scores[:, label] > 0] += self.chain_coef_[:, label]
        return scores


class LabelPowerset(_Logistic, ProbabilityClassifier):
    """Multinomial logistic regression over the training rows' label sets, `label_sets_`.

    A label's score is the summed probability of the sets that hold it. `predict` gives the
    likeliest set. The objective and C are those of scikit-learn's `LogisticRegression`.
    """

    _learnt = ("label_sets_", "_weights", "_intercepts")

    def _check_size(self, rows: TrainingRows) -> None:
        (n, d), sets = rows.X.shape, len(np.unique(np.packbits(rows.Y, axis=1), axis=0))
        self._limit(n * sets, MAX_POWERSET_SCORES, f"With {sets:,} label sets, rows × sets")
        self._limit(d * sets, MAX_POWERSET_WEIGHTS, f"With {sets:,} label sets, features × sets")

    def _train(self, rows: TrainingRows) -> None:
        self.label_sets_, classes = rows.shared(
            "sets", None, lambda: np.unique(rows.Y, axis=0, return_inverse=True)
        )
        tol, weight = 1e-3 if rows.searching else 1e-6, 1 / (2 * len(classes) * self.C)
        features = problems.features(rows, tol)
        solution = solve_multinomial(
            features, classes.ravel(), weight, rows.warm_start(None), tol, 2000
        )
        rows.leave_start(None, solution.M)
        self._keep_outcome(solution)
        self._weights, self._intercepts = features.weights(solution.M)

    def _scores(self, X: Matrix) -> Array:
        members = sparse.csr_matrix(self.label_sets_, dtype=float)
        return np.clip(self._by_block(X, lambda logits: softmax(logits, axis=1) @ members), 0, 1)

    def _decide(self, X: Matrix, scores: Array) -> Array:
        return self._by_block(X, lambda logits: self.label_sets_[logits.argmax(axis=1)])

    def _by_block(self, X: Matrix, read: Any) -> Array:
        parts = blocks(X.shape[0], 1024)
        return np.vstack([read(X[rows] @ self._weights + self._intercepts) for rows in parts])


def _for_liblinear(X: Matrix) -> Matrix:
    if not sparse.issparse(X):
        return X
    X = sparse.csr_matrix(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X
