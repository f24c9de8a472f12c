"""LIBLINEAR's objectives for every label, alone or in a chain, by whichever solver is quicker."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from mlbench._utils.arrays import Array, Matrix
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import mean_square_length
from mlbench.methods import problems
from mlbench.solvers.linear.centred import Centred
from mlbench.solvers.linear.features import Features, Joined
from mlbench.solvers.linear.frobenius import solve_with_penalised_intercept, uncentred_weights
from mlbench.solvers.linear.risk import Risk
from mlbench.solvers.losses import LOSSES
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.threads import for_each

# A batch of more weights is too large, and each label is fitted alone.
_BATCH_WEIGHTS = 10_000_000
# So it is with more features than this, if each has so few values that LIBLINEAR is quicker.
_BATCH_FEATURES = 10_000
_BATCH_VALUES_A_FEATURE = 10
# So it is if the rows' mean is this far out, in squared spreads: the intercept's penalty is stiff.
_BATCH_OFFSET = 100
# Past this C times a row's squared length, losses are too small for single precision.
_SINGLE_PRECISION_C = 1e4
_LOOSE_TOL = 1e-4

# The labels from the first of a chain to its last, or None if there is no chain.
Order = tuple[int, ...] | None


@dataclass(frozen=True)
class LinearFit:
    """The weights, L × d or in a chain L × (d + L), the intercepts, and a batch's solution."""

    weights: Array
    intercepts: Array
    solution: Solution | None = None


def fit_linear(
    rows: TrainingRows, loss: str, C: float, order: Order, draft: bool, loose: bool = False
) -> LinearFit:
    """Minimise ½(‖w‖² + b²) + C Σᵢ loss(yᵢ(wᵀxᵢ + b)) for each label.

    The loss is "logistic" or "squared-hinge". A `loose` fit stops as soon as a draft does, which
    is enough for the part of an ensemble, but takes no warm start.
    """
    if not rows.cached(_suits_a_batch, order is not None):
        return _fit_one_by_one(rows, loss, C, order, draft or loose)
    is_weak = C * mean_square_length(rows) > _SINGLE_PRECISION_C
    single = problems.precision(rows, 1e-6) is np.float32 and not is_weak
    tol = _LOOSE_TOL if draft or loose else 1e-7 if single else 1e-10
    risk, allowed = rows.cached(_batch, loss, single, order)
    solver, weight = solve_with_penalised_intercept, 1 / (2 * len(rows.Y) * C)
    start = rows.get_warm_start(solver, risk) if draft else None
    solution = solver(risk, weight, allowed, start, tol, 5000)
    rows.set_warm_start(solver, risk, solution.M)
    W, b = uncentred_weights(risk.features, solution.M, risk.varied)
    return LinearFit(W.T, b, solution)


def _fit_one_by_one(
    rows: TrainingRows, loss: str, C: float, order: Order, loose: bool
) -> LinearFit:
    (d, L), X = (rows.X.shape[1], rows.Y.shape[1]), rows.X
    labels = np.arange(L) if order is None else np.array(order)
    if order is not None:
        X = sparse.hstack([sparse.csr_matrix(X), sparse.csr_matrix(rows.Y[:, labels])])
    X, columns = _for_liblinear(X), np.r_[:d, d + labels]
    coef, intercept = np.zeros((L, X.shape[1])), np.zeros(L)

    def fit(at: int) -> None:
        label, seen = labels[at], X if order is None else X[:, : d + at]
        weights, intercept[label] = _fit_label(seen, rows.Y[:, label], loss, C, loose)
        coef[label, columns[: len(weights)]] = weights

    for_each(fit, range(L))
    return LinearFit(coef, intercept)


def _fit_label(X: Matrix, y: Array, loss: str, C: float, loose: bool) -> tuple[Array, float]:
    if y.all() or not y.any():
        return np.zeros(X.shape[1]), float(LOSSES[loss].best_constant(y.mean()))
    # LIBLINEAR's own default is enough to rank candidates; the other is scikit-learn's.
    settings = {"C": C, "tol": 0.01 if loose else 1e-4, "random_state": 0}
    if loss == "logistic":
        model = LogisticRegression(solver="liblinear", **settings)
    else:
        model = LinearSVC(dual=False, **settings)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        model.fit(X, y)
    return model.coef_[0], model.intercept_[0]


def _suits_a_batch(rows: TrainingRows, chained: bool) -> bool:
    d, L = rows.X.shape[1], rows.Y.shape[1]
    is_thin = d > max(_BATCH_FEATURES, rows.X.size / _BATCH_VALUES_A_FEATURE)
    if is_thin or (d + chained * L) * L > _BATCH_WEIGHTS:
        return False
    data = problems.centred(rows)
    return data.feature_means @ data.feature_means < _BATCH_OFFSET * data.variances().sum()


def _batch(rows: TrainingRows, loss: str, single: bool, order: Order) -> tuple[Risk, Array | None]:
    """A chain trains on true labels, so it is one batch over [X, Y], with a triangular mask."""
    features, allowed = problems.features(rows, 1e-6 if single else 0), None
    if order is not None:
        places = np.argsort(order)
        allowed = np.ones((len(places), features.d + len(places) + 1), bool)
        allowed[:, features.d : -1] = places < places[:, None]
        labels = Centred(sparse.csr_matrix(rows.Y, dtype=float), rows.Y)
        features = Joined(features, Features(labels, features.dtype, rotate=False))
    return Risk(features, rows.Y, LOSSES[loss]), allowed


def _for_liblinear(X: Matrix) -> Matrix:
    if not sparse.issparse(X):
        return X
    X = sparse.csr_matrix(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X
