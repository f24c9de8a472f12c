"""Wide sparse data is solved in a subspace, which must give what the whole space does."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from mlbench import CPLST, LEML, LRML, MLFro, MLNone, MLTrace, TrainingRows
from mlbench.methods import problems
from mlbench.methods.linear import base, ml_fro
from mlbench.solvers.linear.least_squares import decompose, solve_ridge


def texts(n, d, L, seed=0, repeats=0):
    """Rows of unit length whose terms follow Zipf's law. Repeated rows get other labels."""
    random = np.random.default_rng(seed)
    is_used = random.uniform(size=(n, d)) < 0.02 + 2 / np.arange(4, d + 4)
    X = normalize(is_used * random.uniform(0.5, 1, size=(n, d)))
    X[n - repeats :] = X[:repeats]
    Y = X @ random.normal(size=(d, L)) + random.normal(size=(n, L)) > 0.7
    return sparse.csr_matrix(X), Y


@pytest.fixture
def small_subspaces(monkeypatch):
    monkeypatch.setattr(problems, "_LEAST_SUBSPACE_ROWS", 0)
    monkeypatch.setattr(base, "_DEFERRED_WEIGHTS", 0)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(2, 150),
    st.integers(1, 6),
    st.integers(0, 1000),
    st.sampled_from([0, 1, 5]),
    st.sampled_from([np.float32, np.float64]),
)
def test_one_subspace_serves_every_ridge(n, L, seed, repeats, dtype):
    X, Y = texts(n, 600, L, seed, min(repeats, n // 3))
    Y[:, -1] = Y[:, 0]
    problem = decompose(X, Y, subspace=dtype)
    for penalty in (1e-9, 0.01, 1, 100):
        W, b = problem.weights(solve_ridge(problem, penalty / n).M)
        peer = Ridge(penalty, solver="svd").fit(X.toarray(), Y.astype(float))
        np.testing.assert_allclose(W.T, peer.coef_.reshape(L, -1), atol=2e-3)
        np.testing.assert_allclose(b, peer.intercept_, atol=2e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("scale", [1, 3], ids=["single", "double"])
@pytest.mark.parametrize(
    "model", [LRML(0.005, 1), MLTrace(0.01), CPLST(1e-3, 2), LEML(0.005, 2), MLNone()], ids=str
)
def test_a_fit_in_the_subspace_is_the_exact_one(model, scale, small_subspaces):
    X, Y = texts(200, 800, 4, repeats=3)
    X = X @ sparse.diags(np.r_[np.full(5, float(scale) ** 2), np.ones(795)])
    rows = TrainingRows(X, Y)
    assert problems.subspace_precision(rows, None) is (np.float32 if scale == 1 else np.float64)
    assert len(problems.spectral(rows, None).eigenvalues) < 100
    found, exact = clone(model).fit(X, Y), clone(model).set_params(tol=1e-12).fit(X, Y)
    assert found.objective_ == pytest.approx(exact.objective_, abs=2e-6)
    np.testing.assert_allclose(found.coef_, exact.coef_, atol=2e-3)


def test_a_huge_column_or_a_tight_tolerance_brings_the_whole_decomposition(small_subspaces):
    X, Y = texts(100, 400, 2)
    assert problems.subspace_precision(TrainingRows(X, Y), 1e-9) is None
    with_price = sparse.hstack([X, 1e4 * np.arange(100.0)[:, None] / 100], "csr")
    assert problems.subspace_precision(TrainingRows(with_price, Y), None) is None


def test_the_subspace_does_not_depend_on_the_threads():
    X, Y = texts(600, 900, 4)
    fits = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            fits.append(MLTrace(0.01).fit(X, Y).coef_)
    np.testing.assert_allclose(*fits, atol=1e-11, rtol=0)


def test_labels_that_never_vary_need_no_direction(small_subspaces):
    X, _ = texts(60, 300, 2)
    model = MLTrace().fit(X, np.tile([0, 1], (60, 1)))
    assert model.decision_function(X[:1]).tolist() == [[0, 1]]


def test_a_draft_scores_alike_before_and_after_it_forms_its_weights(small_subspaces):
    X, Y = texts(130, 500, 3)
    Y[:, 2] = False
    rows, new = TrainingRows(X[:100], Y[:100]), X[100:]
    draft = MLTrace(0.01).fit_rows(rows, draft=True)
    # Rows that are scored again and again are projected on the axes.
    scorings = [draft.decision_function(new) for _ in range(12)]
    assert "coef_" not in vars(draft)
    expected = new @ draft.coef_.T + draft.intercept_
    for scores in [*scorings, draft.decision_function(new)]:
        np.testing.assert_allclose(scores, expected, atol=1e-10)
    assert "coef_" in MLTrace(0.01).fit_rows(rows, draft=True).get_state()
    assert not hasattr(MLTrace(), "coef_")


@pytest.fixture
def no_gram_matrix(monkeypatch):
    monkeypatch.setattr(problems, "MAX_GRAM_SIZE", 0)
    monkeypatch.setattr(problems, "_SINGLE_PRECISION_WORK", 0)
    monkeypatch.setattr(ml_fro, "EXACT_ROWS", 0)


@pytest.mark.parametrize("shape", [(300, 400, 3), (450, 200, 4), (12, 400, 3)])
@pytest.mark.parametrize(
    "model",
    [MLFro(0.003), LRML(0.005, 1, ridge=0.003), MLTrace(0.03), CPLST(0.003, 2), LEML(0.03, 2)],
    ids=str,
)
def test_a_krylov_subspace_holds_the_solution_of_a_strong_penalty(
    model, shape, monkeypatch, request
):
    X, Y = texts(*shape, repeats=3)
    Y[:, -1] = Y[:, 0]
    exact = clone(model).set_params(tol=1e-12).fit(X, Y)
    request.getfixturevalue("no_gram_matrix")
    monkeypatch.setattr(problems, "risk", None)  # the iterative solvers would need it
    found = clone(model).fit(X, Y)
    assert found.objective_ == pytest.approx(exact.objective_, rel=1e-5)
    np.testing.assert_allclose(found.coef_, exact.coef_, atol=2e-3)
    np.testing.assert_allclose(found.intercept_, exact.intercept_, atol=2e-3)


def test_a_weak_penalty_is_left_to_the_iterative_solver(no_gram_matrix, monkeypatch):
    monkeypatch.setattr(problems, "_KRYLOV_DEPTHS", (4, 4))
    X, Y = texts(300, 400, 3)
    krylov = problems.krylov(TrainingRows(X, Y), 1e-6)
    assert krylov.holds(solve_ridge(krylov.problem, 1.0), 1e-6)
    assert not krylov.holds(solve_ridge(krylov.problem, 1e-4), 1e-6)
    peer = Ridge(300 * 1e-4).fit(X.toarray(), Y.astype(float))
    np.testing.assert_allclose(MLFro(1e-4).fit(X, Y).coef_, peer.coef_, atol=2e-2)
