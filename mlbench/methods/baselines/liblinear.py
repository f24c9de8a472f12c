"""LIBLINEAR's objectives for every label, alone or in a chain, by whichever solver is quickest."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn import config_context

from mlbench._utils.arrays import Array, Matrix
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import mean_square_length
from mlbench.methods import descent, problems
from mlbench.solvers.joint_descent import Objective
from mlbench.solvers.linear.features import Centred, Features, Joined
from mlbench.solvers.linear.frobenius import solve_with_penalised_intercept, uncentred_weights
from mlbench.solvers.linear.risk import Risk
from mlbench.solvers.losses import LOSSES
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.threads import for_each

# All the labels are solved as one L-BFGS batch, unless LIBLINEAR would do better with each alone:
# if there are more weights than this,
_BATCH_WEIGHTS = 10_000_000
# or the rows' mean is so many squared spreads out, which makes the intercept's penalty stiff.
_BATCH_OFFSET = 100
# Past this C times a row's squared length, losses are too small for single precision.
_SINGLE_PRECISION_C = 1e4
_LOOSE_TOL = 1e-4
_MAX_ITER = 5000

# The labels from the first of a chain to its last, or None if there is no chain.
Order = tuple[int, ...] | None


@dataclass(frozen=True)
class LinearFit:
    """The weights, L × d or in a chain L × (d + L), the intercepts, and how far they got."""

    weights: Array
    intercepts: Array
    solution: Solution | None = None


def fit_linear(
    rows: TrainingRows,
    loss: str,
    C: float,
    order: Order,
    draft: bool,
    loose: bool = False,
    sample: Array | None = None,
) -> LinearFit:
    """Minimise ½(‖w‖² + b²) + C Σᵢ loss(yᵢ(wᵀxᵢ + b)) for each label.

    The loss is "logistic" or "squared-hinge". A `loose` fit stops about as soon as a draft does,
    which is enough for the part of an ensemble, but takes no warm start. A `sample` lists the rows
    to learn from, and may repeat them.
    """
    if descent.suits(rows, C):
        stop = descent.stop_for(rows, draft, loose)
        found = descent.fit_labels(rows, Objective(loss, C), stop, draft, not draft, order, sample)
        if found:
            return LinearFit(found.M[:-1].T, found.M[-1].copy(), None if draft else found)
    sampled = rows if sample is None else rows.take(sample)
    return fit_in_primal(sampled, loss, C, order, draft, loose)


def fit_in_primal(
    rows: TrainingRows, loss: str, C: float, order: Order, draft: bool, loose: bool
) -> LinearFit:
    """Do as `fit_linear` does, for rows that are dense or whose dual is badly conditioned."""
    if not rows.cached(_suits_a_batch, order is not None):
        return _fit_one_by_one(rows, loss, C, order, draft or loose)
    is_weakly_penalised = C * mean_square_length(rows) > _SINGLE_PRECISION_C
    is_large = problems.precision(rows, problems.DEFAULT_TOL) is np.float32
    single = is_large and not is_weakly_penalised
    final_tol = 1e-7 if single else 1e-10
    tol = _LOOSE_TOL if draft or loose else final_tol

    risk, allowed = rows.cached(_batch, loss, single, order)
    weight = 1 / (2 * len(rows.labels) * C)  # the penalty's, beside the mean loss
    start = rows.get_warm_start(solve_with_penalised_intercept, risk) if draft else None
    solution = solve_with_penalised_intercept(risk, weight, allowed, start, tol, _MAX_ITER)
    rows.set_warm_start(solve_with_penalised_intercept, risk, solution.M)
    W, b = uncentred_weights(risk.features, solution.M, risk.varied)
    return LinearFit(W.T, b, solution)


def _fit_one_by_one(
    rows: TrainingRows, loss: str, C: float, order: Order, loose: bool
) -> LinearFit:
    d, L = rows.X.shape[1], rows.labels.shape[1]
    if order is None:
        labels = np.arange(L)
        X = _for_liblinear(rows.X)
    else:  # the labels follow the features in the chain's order, so each sees the first columns
        labels = np.array(order)
        X = sparse.hstack([sparse.csr_matrix(rows.X), sparse.csr_matrix(rows.Y[:, labels])])
        X = _for_liblinear(X)
    columns_in_coef = np.r_[:d, d + labels]
    coef = np.zeros((L, X.shape[1]))
    intercept = np.zeros(L)

    def fit(place: int) -> None:
        label = labels[place]
        seen = X if order is None else X[:, : d + place]
        weights, intercept[label] = _fit_label(seen, rows.Y[:, label], loss, C, loose)
        coef[label, columns_in_coef[: len(weights)]] = weights

    for_each(fit, range(L))
    return LinearFit(coef, intercept)


def _fit_label(X: Matrix, y: Array, loss: str, C: float, loose: bool) -> tuple[Array, float]:
    # These are slow to import, and a loaded model has no use for them.
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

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
    d, L = rows.X.shape[1], rows.labels.shape[1]
    n_inputs = d + L if chained else d
    if n_inputs * L > _BATCH_WEIGHTS:
        return False
    data = problems.centred(rows)
    return data.feature_means @ data.feature_means < _BATCH_OFFSET * data.variances().sum()


def _batch(rows: TrainingRows, loss: str, single: bool, order: Order) -> tuple[Risk, Array | None]:
    """Return the risk, and in a chain the weights that each label is allowed.

    A chain trains on true labels, so it is one batch over [X, Y], with each label's later ones
    masked.
    """
    features = problems.features(rows, tol=problems.DEFAULT_TOL if single else 0)
    if order is None:
        return Risk(features, rows.Y, LOSSES[loss]), None
    places = np.argsort(order)
    allowed = np.ones((len(places), features.d + len(places) + 1), bool)
    allowed[:, features.d : -1] = places < places[:, None]
    labels = Centred(sparse.csr_matrix(rows.Y, dtype=float), rows.Y)
    joined = Joined(features, Features(labels, features.dtype, rotate=False))
    return Risk(joined, rows.Y, LOSSES[loss]), allowed


def _for_liblinear(X: Matrix) -> Matrix:
    """Give a sparse matrix the single entries and the 32-bit indices that LIBLINEAR needs."""
    if not sparse.issparse(X):
        return X
    X = sparse.csr_matrix(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X
