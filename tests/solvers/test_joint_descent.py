"""The solver for many labels at once, against LIBLINEAR."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from mlbench.solvers.joint_descent import GatheredRows, fit_jointly
from mlbench.solvers.lane_count import LANES
from tests.helpers import random_problem

quick = settings(max_examples=15, deadline=None)
seeds = st.integers(0, 1000)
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


def solved(rows, Y, *settings):
    """Return the weights (d × labels), the intercepts, and whether every block converged."""
    positives = sparse.csc_matrix(Y)
    blocks = fit_jointly(rows, (positives.indptr, positives.indices), *settings)
    W = np.zeros((rows.used[-1] + 1, len(blocks) * LANES))
    for number, block in enumerate(blocks):
        W[block.places // LANES, number * LANES + block.places % LANES] = block.weights
    assert not W[:, Y.shape[1] :].any()
    b = np.concatenate([block.intercepts for block in blocks]).astype(float)
    return W[rows.used], b, all(block.has_converged for block in blocks)


def objective(X, y, loss, C, w, b):
    return (w @ w + b * b) / 2 + C * LOSSES[loss](np.where(y, 1, -1) * (X @ w + b)).sum()


@pytest.mark.parametrize("loss", LOSSES)
@quick
@given(st.integers(20, 80), st.integers(5, 60), st.integers(1, 40), st.floats(0.01, 10), seeds)
def test_every_label_reaches_liblinears_objective(loss, n, d, labels, C, seed):
    rows, Y = problem(n, d, labels, seed)
    W, b, has_converged = solved(rows, Y, loss, C, 1e-4, 10_000)
    assert has_converged
    X = rows.to_csr()
    for label, y in enumerate(Y.T):
        peer = PEERS[loss](C).fit(X, y)
        expected = objective(X, y, loss, C, peer.coef_[0], peer.intercept_[0])
        found = objective(X, y, loss, C, W[:, label], b[label])
        assert found == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_label_is_fitted_alike_beside_any_others(loss):
    rows, Y = problem(60, 20, 40, 0)
    together, b, has_converged = solved(rows, Y, loss, 1.0, 0.0, 3)
    alone, b_alone, _ = solved(rows, Y[:, [37]], loss, 1.0, 0.0, 3)
    assert not has_converged
    np.testing.assert_array_equal(together[:, 37], alone[:, 0])
    assert b[37] == b_alone[0]


def test_only_the_small_weights_are_dropped():
    rows, Y = problem(60, 20, 40, 0)
    W, pruned = (solved(rows, Y, "squared-hinge", 1.0, 0.01, 5, least)[0] for least in (0, 0.25))
    assert 0 < np.count_nonzero(pruned) < np.count_nonzero(W)
    np.testing.assert_array_equal(pruned, W * (abs(W) > 0.25))


@quick
@given(st.integers(1, 200), st.lists(st.integers(0, 29), max_size=10), seeds)
def test_gathered_rows_are_the_picked_ones_without_their_empty_columns(d, picked, seed):
    X = sparse.random(30, d, 0.1, "csr", random_state=seed)
    rows, expected = GatheredRows.of(X, np.array(picked, int)), X.toarray()[picked]
    np.testing.assert_array_equal(rows.used, np.flatnonzero(expected.any(axis=0)))
    np.testing.assert_array_equal(rows.to_csr().toarray(), expected[:, rows.used].astype("float32"))
