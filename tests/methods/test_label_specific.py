"""LLSF, GLOCAL and LIFT, each against something independent."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.metrics import roc_auc_score

from mlbench import GLOCAL, LIFT, LLSF, TrainingRows
from mlbench._utils import deadline
from mlbench.methods import lift
from mlbench.solvers.lift import solve_logistic
from mlbench.solvers.linear.features import Centred, Features
from mlbench.solvers.linear.glocal import Glocal, Targets, Weights
from mlbench.solvers.neighbours import k_means
from tests.helpers import random_problem

ALL_X, ALL_Y = random_problem(260, 8, 6, density=0.45)
X, Y, NEW = ALL_X[:160], ALL_Y[:160], ALL_X[160:]
every_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])


@every_storage
@pytest.mark.parametrize(
    ("shape", "alpha", "is_convex"),
    [((80, 6, 4), 0.02, True), ((80, 6, 4), 2.0, False), ((20, 90, 4), 0.02, False)],
)
def test_llsf_reaches_cvxpys_minimum(storage, shape, alpha, is_convex):
    (n, d, L), (X, Y) = shape, random_problem(*shape, density=0.4 if shape[1] < 10 else 0.1)
    model = LLSF(0.03, alpha, tol=1e-13, max_iter=10**5).fit(storage(X), Y)
    centred, R = X - X.mean(axis=0), cdist(Y.T, Y.T, "cosine")
    hessian = np.kron(np.eye(L), centred.T @ centred / n) + alpha * np.kron(R, np.eye(d))
    lowest = np.linalg.eigvalsh(hessian)[0]
    assert (lowest > 0) == is_convex
    assert (model.ridge_ == 0) == is_convex
    margin = max(0, np.linalg.eigvalsh(centred.T @ centred / n)[0]) / 2
    assert model.ridge_ == pytest.approx(max(0, margin - lowest))

    w, hessian = cp.Variable(d * L), cp.psd_wrap(hessian + model.ridge_ * np.eye(d * L))
    cost = cp.quad_form(w, hessian) - 2 * (Y.T @ centred / n).ravel() @ w + 0.03 * cp.norm1(w)
    least = cp.Problem(cp.Minimize(cost + Y.var(axis=0).sum())).solve(solver="CLARABEL")
    assert model.objective_ == pytest.approx(least, rel=1e-6)
    np.testing.assert_allclose(model.coef_.ravel(), w.value, atol=2e-3)
    assert (model.coef_ == 0).any()


@pytest.mark.parametrize("seed", range(3))
def test_llsfs_two_solvers_agree_in_single_precision(seed):
    X, Y = random_problem(150, 400, 20, seed, density=0.05)
    Y[:, 3] = 0
    by_gradient = LLSF(0.005, 0.002, tol=1e-11).fit(X, Y)
    by_coordinates = LLSF(0.005, 0.002).fit(sparse.csr_matrix(X), Y)
    assert by_coordinates.objective_ == pytest.approx(by_gradient.objective_, rel=1e-5)
    np.testing.assert_allclose(by_coordinates.coef_, by_gradient.coef_, atol=5e-3)
    np.testing.assert_allclose(by_coordinates.intercept_, by_gradient.intercept_, atol=5e-3)


def test_llsf_without_correlations_is_the_lasso():
    model, peer = LLSF(0.04, 0, tol=1e-14).fit(X, Y), Lasso(0.02, tol=1e-12).fit(X, Y)
    np.testing.assert_allclose(model.decision_function(NEW), peer.predict(NEW), atol=1e-5)


@pytest.mark.parametrize("known", [None, np.random.default_rng(0).uniform(size=(40, 5)) < 0.6])
def test_glocal_falls_to_a_stationary_point_of_the_papers_objective(known):
    X, Y = random_problem(40, 4, 5)
    J = np.ones(Y.shape) if known is None else known
    signs, centred, groups = (2.0 * Y - 1) * J, X - X.mean(axis=0), np.split(np.arange(40), [15])
    features, U = Features(Centred(X, Y), np.float64, rotate=False), np.eye(5, 3) + 0.1
    targets = Targets(Y == 1, known, np.zeros(5), np.float64)
    fit = Glocal(features, targets, known, groups, Weights(0.7, 0.4, 0.3, 0.2), U, seed=0)
    history = fit.alternate(400)

    def objective(flat):
        U, V, W = np.split(flat.reshape(-1, 3), [5, 45])
        value = np.sum((J * (signs - V @ U.T)) ** 2) + 0.7 * np.sum((V - centred @ W) ** 2)
        F = centred @ W @ U.T
        for rows, Z in zip(groups, fit.Z, strict=True):
            value += 0.3 * len(rows) / 40 * np.trace(F @ Z @ Z.T @ F.T)
            value += 0.2 * np.trace(F[rows] @ Z @ Z.T @ F[rows].T)
        return value + 0.4 * flat @ flat

    point = np.vstack([fit.U, fit.V, fit.W]).ravel()
    assert history[-1] == pytest.approx(objective(point))
    assert np.all(np.diff(history) < 1e-9)
    assert abs(approx_fprime(point, objective)).max() < 0.05
    np.testing.assert_allclose(np.linalg.norm(fit.Z, axis=2), 1)


def test_glocal_ignores_unknown_labels_and_gains_by_knowing_which_they_are():
    known = np.random.default_rng(0).uniform(size=Y.shape) < np.where(X[:, :1] == 0, 0.9, 0.1)
    first, second = (GLOCAL(3).fit(X, np.where(known, Y, v), mask=known) for v in (np.nan, 1))
    assert (first.coef_ == second.coef_).all()
    blind = GLOCAL(3).fit(X, Y * known)
    masked, unmasked = (
        roc_auc_score(ALL_Y[160:], m.decision_function(NEW)) for m in (first, blind)
    )
    assert masked > unmasked + 0.03
    every = GLOCAL(3).fit(X, Y, mask=np.ones(Y.shape, bool))
    np.testing.assert_allclose(every.coef_, GLOCAL(3).fit(X, Y).coef_, atol=1e-3)


@every_storage
def test_k_means_ends_where_scikit_learns_does_from_the_same_rows(storage):
    centres = k_means(storage(X), np.arange(60), 4, np.random.RandomState(0))
    first = X[np.random.RandomState(0).permutation(60)[:4]]
    peer = KMeans(4, init=first, n_init=1, tol=0, max_iter=15).fit(X[:60])
    np.testing.assert_allclose(centres, peer.cluster_centers_, atol=1e-12)


@every_storage
def test_lift_is_logistic_regression_on_distances_to_each_classs_centres(storage):
    model = LIFT(3.0).fit(storage(X), Y)
    assert (
        model.n_centres_.tolist()
        == (2 * np.ceil(np.minimum(Y.sum(0), 160 - Y.sum(0)) / 10)).tolist()
    )
    by_label = np.split(model.centres_, np.cumsum(model.n_centres_)[:-1])
    for y, centres, found in zip(Y.T, by_label, model.predict_proba(NEW).T, strict=True):
        for rows, own in zip((X[y == 1], X[y == 0]), np.split(centres, 2), strict=True):
            owners = cdist(rows, own).argmin(axis=1)
            means = [rows[owners == each].mean(axis=0) for each in range(len(own))]
            np.testing.assert_allclose(own, means, atol=1e-5)
        peer = LogisticRegression(C=3.0, solver="newton-cholesky", tol=1e-10)
        expected = peer.fit(cdist(X, centres), y).predict_proba(cdist(NEW, centres))[:, 1]
        np.testing.assert_allclose(found, expected, atol=2e-3)


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from([1, 5, 12, 32, 70]))
def test_k_means_on_sparse_rows_lowers_the_error_as_on_dense_ones(seed, k):
    rows = sparse.random(300, 20, 0.4, "csr", random_state=seed)
    errors = []
    for stored in (rows, rows.toarray()):
        centres = k_means(stored, np.arange(20, 260), k, np.random.RandomState(seed))
        errors.append(cdist(rows[20:260].toarray(), centres, "sqeuclidean").min(axis=1).sum())
    assert errors[0] == pytest.approx(errors[1], rel=0.01)


@every_storage
def test_k_means_keeps_every_centre_among_copies(storage):
    rows = np.repeat([[0.0, 0], [1, 2]], 6, axis=0)
    centres = k_means(storage(rows), np.arange(12), 9, np.random.RandomState(0))
    assert centres.shape == (9, 2)
    assert cdist(rows, centres).min(axis=1) == pytest.approx(0)


@settings(max_examples=15)
@given(
    st.integers(0, 999),
    st.sampled_from([2, 30, 130]),
    st.sampled_from([1e-2, 10, 1e4]),
    st.sampled_from([np.float32, np.float64]),
)
def test_lifts_logistic_regression_is_scikit_learns_from_any_start(seed, k, C, dtype):
    centres = np.random.default_rng(seed).normal(size=(k, X.shape[1]))
    features, y = cdist(X, centres), Y[:, seed % 6] == 1
    features -= features.mean(axis=0)
    peer = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-10).fit(features, y)
    errors = np.where(y, -1, 1) * peer.decision_function(features)
    least = (np.logaddexp(0, errors).sum() + np.sum(peer.coef_**2) / (2 * C)) / len(y)
    F = np.ascontiguousarray(features.T, dtype)
    for start in (None, solve_logistic(F, y, 1000 / C, None, 1e-4, 500)):
        fit = solve_logistic(F, y, C, start, 1e-7, 500)
        assert fit.converged
        assert fit.objective == pytest.approx(least, rel=1e-4)


@every_storage
def test_lifts_drafts_are_its_fits_whether_or_not_distances_are_kept(storage, monkeypatch):
    expected = LIFT(3.0).fit(storage(X), Y).predict_proba(NEW)
    monkeypatch.setattr(lift, "_GROUP_CENTRES", 20)
    for kept in (0, 10**6):
        monkeypatch.setattr(lift, "_KEPT_DISTANCES", kept)
        rows = TrainingRows(storage(X), Y == 1)
        LIFT(0.3).fit_rows(rows, draft=True)
        draft = LIFT(3.0).fit_rows(rows, draft=True)
        np.testing.assert_allclose(draft.predict_proba(NEW), expected, atol=2e-3)


def test_llsfs_coordinate_descent_stops_when_its_time_is_up():
    wide, labels = random_problem(30, 50, 3, density=0.1)
    with deadline.abandoned_after(-1), pytest.raises(deadline.OutOfTime):
        LLSF().fit(sparse.csr_matrix(wide), labels)
