"""Every loss with every penalty, against cvxpy or an optimality condition."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from mlbench import CPLST, LEML, LRML, InputError, MLFro, MLMax, MLNone, MLTrace
from mlbench.methods import problems
from mlbench.notes.catching import catching_notes
from tests.helpers import convex_minimum, mean_loss, random_problem, within_max_norm
from tests.matrices import warns_of

LOSSES = ["squared", "squared-hinge", "logistic"]
every_loss = pytest.mark.parametrize("loss", LOSSES)
every_shape = pytest.mark.parametrize("shape", [(40, 6, 4), (12, 16, 3), (30, 2, 5)])


@pytest.fixture(params=["rotated", "sparse"])
def stored(request, monkeypatch):
    """Both ways in which the iterative solvers take features."""
    if request.param == "rotated":
        return np.asarray
    monkeypatch.setattr(problems, "MAX_GRAM_SIZE", 0)
    return sparse.csr_matrix


def reached(model, X, Y, penalty, mask=1):
    value = mean_loss(model.loss, model.decision_function(X), Y, mask) + penalty
    assert model.objective_ == pytest.approx(value + model.ridge * np.sum(model.coef_**2), rel=1e-6)
    return model.objective_


def spectrum(model):
    return np.linalg.svd(model.coef_, compute_uv=False)


@pytest.mark.slow
@every_loss
@every_shape
def test_ml_fro_agrees_with_cvxpy(loss, shape, stored):
    X, Y = random_problem(*shape, density=0.45)
    model = MLFro(0.02, loss=loss).fit(stored(X), Y)
    expected = convex_minimum(X, Y, loss, lambda W: (0.02 * cp.sum_squares(W), []))
    assert reached(model, X, Y, 0.02 * np.sum(model.coef_**2)) == pytest.approx(expected, rel=1e-5)


@every_loss
@every_shape
@pytest.mark.parametrize("ridge", [0, 0.03])
def test_ml_trace_agrees_with_cvxpy(loss, shape, ridge, stored):
    X, Y = random_problem(*shape, density=0.45)
    model = MLTrace(0.1, loss=loss, ridge=ridge).fit(stored(X), Y)
    expected = convex_minimum(
        X, Y, loss, lambda W: (0.1 * cp.normNuc(W) + ridge * cp.sum_squares(W), [])
    )
    assert reached(model, X, Y, 0.1 * spectrum(model).sum()) == pytest.approx(expected, rel=2e-5)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(19, 25))
def test_a_step_that_clears_every_margin_does_not_end_the_fit(seed, stored):
    X, Y = random_problem(12, 16, 3, seed, density=0.45)
    for model, norm in ((MLFro(1e-3), cp.sum_squares), (MLTrace(1e-3), cp.normNuc)):
        model.set_params(loss="squared-hinge").fit(stored(X), Y)
        expected = convex_minimum(X, Y, model.loss, lambda W, norm=norm: (1e-3 * norm(W), []))
        assert model.objective_ == pytest.approx(expected, rel=2e-3)


@pytest.mark.slow
@every_loss
@every_shape
@pytest.mark.parametrize(("radius", "ridge"), [(0.05, 0), (0.4, 0), (0.4, 0.05)])
def test_ml_max_agrees_with_the_semidefinite_programme(loss, shape, radius, ridge):
    X, Y = random_problem(*shape)
    model = MLMax(radius, loss=loss, ridge=ridge, tol=1e-9).fit(X, Y)
    expected = convex_minimum(
        X, Y, loss, lambda W: (ridge * cp.sum_squares(W), within_max_norm(W, radius))
    )
    assert reached(model, X, Y, 0) == pytest.approx(expected, rel=1e-5, abs=1e-6)
    norm = cp.Variable()
    cp.Problem(cp.Minimize(norm), within_max_norm(model.coef_.T, norm)).solve(solver="CLARABEL")
    assert norm.value <= radius * (1 + 1e-5)


def test_the_max_norm_is_not_the_largest_entry():
    X, Y = random_problem(40, 6, 4)
    by_entry = convex_minimum(X, Y, "squared", lambda W: (0, [cp.abs(W) <= 0.05]))
    assert MLMax(0.05).fit(X, Y).objective_ > 1.01 * by_entry


@every_loss
def test_ml_none_agrees_with_cvxpy(loss, stored):
    X, Y = random_problem(200, 4, 3, density=0.45)
    model = MLNone(loss=loss).fit(stored(X), Y)
    expected = convex_minimum(X, Y, loss, lambda W: (0, []))
    assert reached(model, X, Y, 0) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("loss", LOSSES[1:])
def test_ml_none_stops_on_separable_labels_and_says_so(loss, stored):
    X, Y = random_problem(200, 4, 3)
    Y[:, 0], Y[:, 1] = X[:, 0] > X[:, 1], 0
    with warns_of("separable-without-penalty", ConvergenceWarning, n_labels=1):
        model = MLNone(loss=loss).fit(stored(X), Y)
    np.testing.assert_array_equal(model.predict(X)[:, :2], Y[:, :2])
    assert model.n_iter_ < 200


@settings(max_examples=30)
@given(
    st.sampled_from(LOSSES), st.integers(1, 3), st.sampled_from([0.01, 0.05, 1]), st.integers(0, 99)
)
def test_lrml_meets_its_stationarity_condition(loss, theta, C, seed):
    """−∇ = C(U·diag(j > θ)·Vᵀ + S), where S is orthogonal to U and V, and ‖S‖₂ ≤ 1."""
    X, Y = random_problem(300, 6, 5, seed)
    model = LRML(C, theta, loss=loss, tol=1e-13).fit(X, Y)
    scores, signs = model.decision_function(X), 2 * Y - 1
    slopes = {
        "squared": 2 * (scores - Y),
        "squared-hinge": -2 * signs * np.maximum(1 - signs * scores, 0),
        "logistic": expit(scores) - Y,
    }[loss]
    U, sigma, Vt = np.linalg.svd(model.coef_.T)
    rank = np.count_nonzero(sigma > 1e-7)
    rest = U.T @ (-X.T @ slopes / len(X)) @ Vt.T
    rest[range(theta, rank), range(theta, rank)] -= C
    assert np.abs(np.r_[rest[:rank].ravel(), rest[:, :rank].ravel(), slopes.mean(0)]).max() < 2e-5
    assert np.linalg.norm(rest, 2) <= C + 2e-5
    reached(model, X, Y, C * sigma[theta:].sum())


def test_the_logistic_loss_alone_gives_probabilities():
    X, Y = random_problem(80, 5, 3)
    found = MLFro(0.01, loss="logistic", tol=1e-12).fit(X, Y).predict_proba(X)
    for label, y in enumerate(Y.T):
        peer = LogisticRegression(C=1 / (2 * 80 * 0.01), tol=1e-10).fit(X, y)
        np.testing.assert_allclose(found[:, label], peer.predict_proba(X)[:, 1], atol=1e-5)
    assert [hasattr(LRML(loss=loss), "predict_proba") for loss in LOSSES] == [False, False, True]


@every_loss
def test_leml_of_full_rank_is_ml_trace(loss):
    X, Y = random_problem(60, 7, 5)
    leml, trace = LEML(0.05, 5, loss=loss).fit(X, Y), MLTrace(0.05, loss=loss).fit(X, Y)
    assert leml.objective_ == pytest.approx(trace.objective_, rel=1e-5)
    narrow = LEML(0.05, 2, loss=loss).fit(X, Y)
    assert np.linalg.matrix_rank(narrow.coef_, 1e-8) == 2
    assert reached(narrow, X, Y, 0.05 * spectrum(narrow).sum()) > trace.objective_


def test_leml_without_a_penalty_is_cplst_without_ridge(stored):
    X, Y = random_problem(60, 7, 5, density=0.45)
    leml, cplst = (kind(0, 2, tol=1e-13).fit(stored(X), Y) for kind in (LEML, CPLST))
    np.testing.assert_allclose(leml.coef_, cplst.coef_, atol=1e-5)


@every_loss
def test_leml_learns_from_the_known_labels_alone(loss):
    X, Y = random_problem(50, 5, 4)
    mask = np.random.default_rng(0).uniform(size=Y.shape) < 0.6
    model = LEML(0.05, 4, loss=loss).fit(X, np.where(mask, Y, np.nan), mask=mask)
    expected = convex_minimum(X, Y, loss, lambda W: (0.05 * cp.normNuc(W), []), mask)
    assert reached(model, X, Y, 0.05 * spectrum(model).sum(), mask) == pytest.approx(
        expected, rel=2e-5
    )
    with pytest.raises(InputError, match="mask must have y's shape"):
        model.fit(X, Y, mask=mask[1:])


@pytest.mark.parametrize(
    "model",
    [
        LRML(0.05, 2, ridge=0.01),
        MLTrace(0.05),
        MLFro(0.05),
        MLNone(),
        CPLST(0.05, 2),
        LEML(0.05, 2),
    ],
    ids=str,
)
@pytest.mark.parametrize("shape", [(90, 30, 6), (30, 90, 6)])
def test_products_with_x_alone_reach_the_direct_solution(model, shape, monkeypatch):
    X, Y = random_problem(*shape, density=0.3)
    direct = clone(model).set_params(tol=1e-13).fit(X, Y)
    monkeypatch.setattr(problems, "MAX_GRAM_SIZE", 0)
    monkeypatch.setattr("mlbench.methods.linear.ml_fro.EXACT_ROWS", 0)
    found = clone(direct).fit(sparse.csr_matrix(X), Y)
    assert found.objective_ == pytest.approx(direct.objective_, rel=1e-6, abs=1e-9)
    np.testing.assert_allclose(found.coef_, direct.coef_, atol=1e-3)


@pytest.mark.parametrize("kind", [LRML, MLTrace, MLFro, CPLST, LEML])
def test_large_sparse_data_forms_neither_gram_matrix(kind):
    # ML-Fro does form XXᵀ if there are no more rows than features.
    n = 9001 if kind is MLFro else 7000
    X = sparse.random(n, 9000, 0.001, "csr", random_state=np.random.default_rng(0))
    Y = X @ np.random.default_rng(0).normal(size=(9000, 4)) > 0.5
    tracemalloc.start()
    model = kind(C=0.002, tol=1e-3).fit(X, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 7000**2 * 8 / 10
    assert model.objective_ < 0.9 * Y.var(axis=0).sum()


@pytest.mark.slow
@pytest.mark.parametrize("loss", LOSSES[1:])
@pytest.mark.parametrize("model", [MLFro(1e-3), MLTrace(0.05), MLMax(0.1)], ids=str)
def test_single_precision_reaches_the_same_objective(model, loss):
    X, Y = random_problem(4200, 300, 40, density=0.02)
    X, model = sparse.csr_matrix(X), clone(model).set_params(loss=loss)
    double = clone(model).set_params(tol=1e-8).fit(X, Y).objective_
    assert model.fit(X, Y).objective_ == pytest.approx(double, rel=2e-5)
    if isinstance(model, MLFro):
        with threadpool_limits(1):
            np.testing.assert_array_equal(clone(model).fit(X, Y).coef_, model.coef_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("loss", LOSSES[1:])
def test_lrml_warns_when_its_free_directions_separate_the_rows(loss):
    X, Y = random_problem(30, 50, 4)
    with warns_of("lrml-unbounded", ConvergenceWarning, loss=loss):
        LRML(0.05, 3, loss=loss).fit(X, Y)
    assert LRML(0.05, 3, loss=loss, ridge=0.01).fit(X, Y).converged_


@pytest.mark.parametrize(
    ("rows", "settings", "is_told"),
    [
        (49, {}, True),
        (50, {}, False),
        (50, {"kernel": "rbf"}, True),
        (49, {"ridge": 0.01}, False),
        (49, {"theta": 0}, False),
    ],
)
def test_lrml_tells_of_the_ridge_when_it_has_few_rows_a_feature(rows, settings, is_told):
    with catching_notes() as notes:
        LRML(**settings).fit(*random_problem(rows, 10, 4))
    assert [note.code for note in notes] == ["lrml-few-rows"] * is_told


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("loss", ["squared", "squared-hinge", "logistic"])
@pytest.mark.parametrize("method", [LRML, MLTrace, MLFro, MLMax, LEML])
def test_a_label_that_never_varies_gets_one_score_for_all_rows(method, loss):
    X, Y = random_problem(60, 8, 5)
    Y[:, 1], Y[:, 3] = 0, 1
    model = method(loss=loss).fit(X, Y)
    assert np.ptp(model.decision_function(X)[:, [1, 3]], axis=0).tolist() == [0, 0]
    assert (model.predict(X)[:, [1, 3]] == [0, 1]).all()
