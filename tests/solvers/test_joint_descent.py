"""The solver for many labels at once, against LIBLINEAR, scikit-learn and a convex solver."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from mlbench.solvers.compiled.vectors import exp, load, log1p, store
from mlbench.solvers.joint_descent import GatheredRows, Objective, Stop, fit_jointly, large_weights
from mlbench.solvers.lane_count import LANES
from tests.helpers import random_problem

quick = settings(max_examples=12, deadline=None, derandomize=True)
seeds = st.integers(0, 1000)
EXACT = Stop(gap=1e-8, gain=0.0, patience=0, max_passes=10_000)
LOSSES = {
    "squared-hinge": lambda margins: np.maximum(0, 1 - margins) ** 2,
    "logistic": lambda margins: np.logaddexp(0, -margins),
}
PEERS = {
    "squared-hinge": lambda C: LinearSVC(C=C, dual=False, tol=1e-10),
    "logistic": lambda C: LogisticRegression(C=C, solver="liblinear", tol=1e-10),
}


def problem(n, d, labels, seed):
    X, Y = random_problem(n, d, labels, seed, density=0.4)
    return GatheredRows.of(sparse.csr_matrix(normalize(X)), np.arange(n)), Y > 0


def objective(X, y, loss, C, w, b):
    return (w @ w + b * b) / 2 + C * LOSSES[loss](np.where(y, 1, -1) * (X @ w + b)).sum()


@pytest.mark.parametrize("loss", LOSSES)
@quick
@given(st.integers(20, 80), st.integers(5, 60), st.integers(1, 32), st.floats(0.01, 10), seeds)
def test_every_label_reaches_liblinears_objective(loss, n, d, labels, C, seed):
    rows, Y = problem(n, d, labels, seed)
    fit = fit_jointly(rows, Y, Objective(loss, C), EXACT, measures=True)
    assert fit.has_converged
    assert not fit.W[0, :, labels:].any()
    X, total = rows.to_csr(), 0
    for label, y in enumerate(Y.T):
        peer = PEERS[loss](C).fit(X, y)
        expected = objective(X, y, loss, C, peer.coef_[0], peer.intercept_[0])
        found = objective(X, y, loss, C, fit.W[0, :, label], fit.intercepts[0, label])
        assert found == pytest.approx(expected, rel=1e-5)
        total += found
    assert fit.objective == pytest.approx(total, rel=1e-5)


@quick
@given(seeds, st.sampled_from([(60, 15), (30, 70)]), st.sampled_from([0.1, 1, 10]))
def test_a_free_intercept_reaches_the_hinges_minimum_from_any_start(seed, shape, C):
    X, Y = random_problem(*shape, 2, seed, density=0.3)
    rows = GatheredRows.of(sparse.csr_matrix(normalize(abs(X))), np.arange(len(X)))
    W, b = cp.Variable((len(rows.used), 2)), cp.Variable((1, 2))
    margins = cp.multiply(2.0 * Y - 1, rows.to_csr() @ W + np.ones((len(X), 1)) @ b)
    goal = C * cp.sum_squares(cp.pos(1 - margins)) + cp.sum_squares(W) / 2
    least = cp.Problem(cp.Minimize(goal)).solve(solver="CLARABEL")

    def fit(C, start=None):
        hinge = Objective("squared-hinge", C, penalises_intercept=False)
        return fit_jointly(rows, Y == 1, hinge, EXACT, start, measures=True)

    for start in (None, fit(C / 3).duals, fit(3 * C).duals):
        found = fit(C, start)
        assert found.has_converged
        assert found.objective == pytest.approx(least, rel=1e-6)
        np.testing.assert_allclose(found.W[0, :, :2], W.value, atol=1e-3)
        np.testing.assert_allclose(found.intercepts[:, :2], b.value, atol=1e-3)


@quick
@given(st.integers(30, 80), st.integers(5, 60), st.floats(0.05, 30), seeds)
def test_problems_with_unlike_numbers_of_classes_reach_the_softmaxs_minimum(n, d, C, seed):
    rows, Y = problem(n, d, 3, seed)
    numbers = [Y[:, :k] @ 2 ** np.arange(k) for k in (1, 2, 3)]
    classes = np.stack([np.unique(column, return_inverse=True)[1] for column in numbers], axis=1)
    softmax = Objective("softmax", C, penalises_intercept=False)
    fit = fit_jointly(rows, classes, softmax, EXACT, measures=True)
    assert fit.has_converged

    X, least = rows.to_csr(), 0
    for y in classes.T:
        # For two classes scikit-learn keeps the difference of their weights, which has its own C.
        peer_C = 2 * C if y.max() == 1 else C
        peer = LogisticRegression(C=peer_C, solver="newton-cg", tol=1e-9).fit(X, y)
        penalty = np.sum(peer.coef_**2) / (2 * peer_C)
        least += C * (log_loss(y, peer.predict_proba(X), normalize=False) + penalty)
    assert fit.objective == pytest.approx(least, rel=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_row_that_counts_twice_is_as_two_rows(loss):
    rows, Y = problem(60, 20, 3, 0)
    drawn = np.random.default_rng(0).integers(60, size=60)
    fit = fit_jointly(rows, Y, Objective(loss, 2.0), EXACT, counts=np.bincount(drawn, minlength=60))
    for label, y in enumerate(Y.T):
        peer = PEERS[loss](2.0).fit(rows.to_csr()[drawn], y[drawn])
        np.testing.assert_allclose(fit.W[0, :, label], peer.coef_[0], atol=1e-3)


def test_the_descent_stops_after_its_passes_and_says_so():
    rows, Y = problem(60, 20, 3, 0)
    fit = fit_jointly(rows, Y, Objective("logistic", 1e4), EXACT._replace(max_passes=7))
    assert (fit.passes, fit.has_converged) == (7, False)


def test_only_the_small_weights_are_dropped():
    X = sparse.random(30, 90, 0.03, "csr", random_state=0)
    rows = GatheredRows.of(X, np.arange(30))
    W = np.random.default_rng(0).normal(size=(len(rows.used), LANES)).astype(np.float32)
    places, weights = large_weights(W, rows, 0.5)
    pruned = np.zeros((90, LANES))
    pruned.ravel()[places] = weights
    np.testing.assert_array_equal(pruned[rows.used], W * (abs(W) > 0.5))
    assert np.count_nonzero(pruned) == len(places)


def test_the_vectors_exponential_and_logarithm_are_numpys():
    @njit
    def apply(powers, logarithms):
        for at in range(len(powers)):
            store(powers, at, exp(load(powers, at)))
            store(logarithms, at, log1p(load(logarithms, at)))

    exponents = np.linspace(-80, 80, 100 * LANES, dtype=np.float32).reshape(-1, LANES)
    numbers = np.geomspace(1e-14, 300, 100 * LANES, dtype=np.float32).reshape(-1, LANES)
    powers, logarithms = exponents.copy(), numbers.copy()
    apply(powers, logarithms)
    np.testing.assert_allclose(powers, np.exp(exponents), rtol=1e-5)
    np.testing.assert_allclose(logarithms, np.log1p(numbers), rtol=1e-6)


@quick
@given(st.integers(1, 200), st.lists(st.integers(0, 29), max_size=10), seeds)
def test_gathered_rows_are_the_picked_ones_without_their_empty_columns(d, picked, seed):
    X = sparse.random(30, d, 0.1, "csr", random_state=seed)
    rows, expected = GatheredRows.of(X, np.array(picked, int)), X.toarray()[picked]
    np.testing.assert_array_equal(rows.used, np.flatnonzero(expected.any(axis=0)))
    np.testing.assert_array_equal(rows.to_csr().toarray(), expected[:, rows.used].astype("float32"))
    np.testing.assert_allclose(rows.square_lengths, np.square(expected).sum(axis=1), rtol=1e-6)
