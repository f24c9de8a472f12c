"""Each of ADML's updates against its own subproblem, and then the whole."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from mlbench import ADML, evaluate
from mlbench.methods import problems
from mlbench.solvers.adml import alternation, hat
from mlbench.solvers.adml.analysis import Analysis
from mlbench.solvers.adml.synthesis import Positives, Synthesis
from mlbench.solvers.compiled.svm import solve_svm
from mlbench.solvers.optimisation import solve_box_qp
from tests.helpers import random_problem

X, Y = random_problem(60, 7, 3)
X /= np.linalg.norm(X, axis=1, keepdims=True)
SIGNS = np.where(Y.T, 1.0, -1.0)
K, EPSILON = 3, 0.2


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def minimum(expression, constraints=()):
    return cp.Problem(cp.Minimize(expression), list(constraints)).solve(solver="CLARABEL")


def svm_objective(codes, signs, C, w, delta):
    hinges = cp.pos(1 - cp.multiply(signs, codes @ w + delta))
    return cp.sum_squares(w) / 2 + cp.sum(cp.multiply(C, hinges))


def positives_of(X, Y):
    return [Positives(X, np.flatnonzero(y)) for y in Y.T]


def random_codes(Y, size=1.0):
    return [size * normal(count, K, seed=label) for label, count in enumerate(Y.sum(axis=0))]


@pytest.fixture(params=["factored", "tall", "wide"])
def form(request, monkeypatch):
    """Return some rows, and a function that prepares their hat matrix in one of its forms."""
    if request.param == "factored":
        monkeypatch.setattr(hat, "MAX_SIDE", 0)
    rows = X if request.param != "wide" else np.c_[X, normal(60, 63) / 20]
    dense = rows @ rows.T if request.param == "wide" else rows.T @ rows
    return rows, lambda stored: hat.hat_matrix(stored, dense, EPSILON)


@pytest.mark.parametrize("sparsity", [0, 3, 12])
def test_the_codes_minimise_their_subproblem(sparsity):
    synthesis = Synthesis(positives_of(X, Y), random_codes(Y), 0.3, sparsity)
    synthesis.update_atoms()
    D, *others = (synthesis.atoms(label) for label in range(3))
    own, P = X[Y[:, 0] == 1], 3 * normal(K, 7)
    S = cp.Variable((len(own), K))
    cost = cp.sum_squares(own - S @ D) + 0.3 * cp.sum_squares(S @ np.hstack(others))
    cost += 0.5 * cp.sum_squares(own @ P.T - S) + sparsity * cp.sum(cp.norm(S, axis=0))
    expected = minimum(cost)
    for _ in range(300 if sparsity else 1):
        synthesis.update_codes([X[y == 1] @ P.T for y in Y.T], 0.5)
    S.value = synthesis.codes[0]
    assert cost.value == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_the_atoms_minimise_their_subproblem_and_are_then_clipped(storage):
    codes = [S * [0.02, 0.1, 3] for S in random_codes(Y)]
    own, D = X[Y[:, 0] == 1], cp.Variable((K, 7))
    incoherence = 0.3 * cp.sum_squares(np.vstack(codes[1:]) @ D)
    minimum(cp.sum_squares(own - codes[0] @ D) + incoherence + 1e-3 * cp.sum_squares(D))
    lengths = np.linalg.norm(D.value, axis=1, keepdims=True)
    assert lengths.min() < 1 < lengths.max()
    expected = D.value / np.maximum(lengths, 1)

    synthesis = Synthesis(positives_of(storage(X), Y), codes, 0.3, 0)
    synthesis.update_atoms()
    np.testing.assert_allclose(synthesis.atoms(0), expected, atol=1e-6)
    np.testing.assert_allclose(synthesis.projections[0], own @ expected.T, atol=1e-6)
    np.testing.assert_allclose(synthesis.atom_grams[0], expected @ expected.T, atol=1e-6)


@pytest.mark.parametrize("tau", [0.01, 1, 100])
def test_the_analysis_dictionaries_minimise_their_subproblem(form, tau):
    (X, prepare), codes = form, random_codes(Y)
    costs = np.where(Y.T, [[1], [3], [2]], [[1], [0.5], [1]])
    state = Analysis(
        prepare(X), positives_of(X, Y), np.ascontiguousarray(costs * SIGNS), codes, 1e-9
    )
    state.M, state.delta = normal(3, K, seed=1) * [[1], [3], [0]], np.array([0.3, -1, -1])
    all_codes = dict(state.update_dictionaries(codes, tau, 2, max_steps=50_000))
    for label, found in enumerate(state.times_dictionaries(np.tile(np.eye(K), (3, 1, 1)))):
        P, wanted = cp.Variable(found.shape), np.zeros((60, K))
        wanted[Y[:, label] == 1] = codes[label]
        margins = cp.multiply(SIGNS[label], X @ P.T @ state.M[label] + state.delta[label])
        fit = cp.sum_squares(X @ P.T - wanted) + EPSILON * cp.sum_squares(P)
        cost = tau * fit + 2 * costs[label] @ cp.pos(1 - margins)
        expected, P.value = minimum(cost), found
        assert cost.value == pytest.approx(expected, rel=1e-6)
        np.testing.assert_allclose(all_codes[label], found @ X.T, atol=1e-8)


def solved_svm(codes, costs, C, tol):
    w = np.zeros(K + 1)
    hinge, _ = solve_svm(np.ascontiguousarray(codes.T), costs, float(C), tol, w, 1.0)
    return w[:-1], w[-1], hinge


@pytest.mark.parametrize("C", [0.01, 1, 1000])
@pytest.mark.parametrize("weight", [1, 7, 49])
def test_a_rare_labels_svm_is_exact_though_its_hessian_is_sampled(C, weight):
    codes = normal(1200, K)
    signal = codes[:, 0] + normal(1200, seed=1)
    signs = np.where(signal > np.quantile(signal, 0.98), 1.0, -1)
    costs = np.where(signs > 0, weight, 1.0)
    w, delta, hinge = solved_svm(codes, costs * signs, C, 1e-8)
    problem = codes, signs, C * costs
    expected = minimum(svm_objective(*problem, cp.Variable(K), cp.Variable()))
    assert svm_objective(*problem, w, delta).value == pytest.approx(expected, rel=1e-6)
    assert w @ w / 2 + C * hinge == pytest.approx(expected, rel=1e-6)


@settings(max_examples=20)
@given(st.integers(0, 999), st.sampled_from([1e-3, 1, 1e3]), st.sampled_from([1e-3, 1, 30]))
def test_the_svm_agrees_with_cvxpy(seed, C, scale):
    codes = scale * normal(60, K, seed=seed) * [1, 1, 0] + scale * Y[:, :1] * [seed % 5, 0, 0]
    w, delta, _ = solved_svm(codes, SIGNS[0].copy(), C, 1e-8)
    expected = minimum(svm_objective(codes, SIGNS[0], C, cp.Variable(K), cp.Variable()))
    assert svm_objective(codes, SIGNS[0], C, w, delta).value <= expected * (1 + 1e-6) + 1e-8


@given(st.integers(0, 999), st.integers(1, 6))
def test_the_box_programmes_meet_their_optimality_conditions(seed, rank):
    root, linear = normal(6, rank, seed=seed) / 2, normal(5, 6, seed=seed + 1)
    H, upper = root @ root.T, np.array([0, 0.5, 1, 1, 2, 9])
    a, _ = solve_box_qp(lambda a, _: a @ H, linear, upper, 0 * linear, lambda _: 1e-12, 5000)
    np.testing.assert_allclose(a, np.clip(a - (a @ H - linear), 0, upper), atol=1e-5)


@pytest.mark.parametrize("powers", [(0, 0), (1, 0.5)])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_the_reported_objective_is_the_documented_one_and_falls(form, storage, powers):
    X, prepare = form
    positives, weights = positives_of(storage(X), Y), alternation.Weights(0.4, 0.5, 0.1, 2, *powers)
    first_codes = [rows.principal_codes(K, np.random.RandomState(0)) for rows in positives]
    fit = alternation.solve_adml(prepare(storage(X)), positives, first_codes, weights, 6, 1e-4)
    (group,), (analysis,), codes = fit.groups, fit.analyses, fit.synthesis.codes
    all_P = analysis.times_dictionaries(np.tile(np.eye(K), (3, 1, 1)))
    expected = 0
    for label, P, M, delta in zip(group, all_P, analysis.M, analysis.delta, strict=True):
        D, S = fit.synthesis.atoms(label), codes[label]
        own, rest = X[Y[:, label] == 1], X[Y[:, label] == 0]
        others = np.vstack(codes[:label] + codes[label + 1 :])
        squares = [own - S @ D, others @ D, D, own @ P.T - S, rest @ P.T, P]
        factors = [1, 0.4 / 2, 1e-3, 0.5, 0.5, 0.5 * EPSILON]
        expected += np.dot(factors, [np.sum(each**2) for each in squares])
        expected += 0.1 * np.linalg.norm(S, axis=0).sum()
        C = 2 * (30 / len(own)) ** powers[0] * (len(rest) / len(own)) ** (powers[1] * Y[:, label])
        expected += svm_objective(X @ P.T, SIGNS[label], C, M, delta).value
    assert fit.history[-1] == pytest.approx(expected, rel=1e-6)
    assert np.all(np.diff(fit.history) < 0)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_calibrated_scores_are_each_labels_least_squares_line(storage):
    raw, calibrated = (ADML(calibrate=each).fit(storage(X), Y) for each in (False, True))
    for scores, found, signs in zip(
        raw.decision_function(X).T, calibrated.decision_function(X).T, SIGNS, strict=True
    ):
        np.testing.assert_allclose(found, np.polyval(np.polyfit(scores, signs, 1), scores))


def test_weighting_the_classes_revives_a_rare_labels_svm():
    X, _ = random_problem(800, 5, 1)
    signal = X[:, :1] / X[:, 0].std() + 1.5 * normal(800, 1)
    Y = signal > np.quantile(signal, 0.97)
    plain, weighted = (ADML(positive_weight=each).fit(X / 4, Y) for each in (0, 1))
    assert np.ptp(plain.decision_function(X / 4)) < 0.1
    assert np.ptp(weighted.decision_function(X / 4)) > 2


def test_blocks_of_labels_change_nothing(monkeypatch):
    X, Y = random_problem(80, 6, 20)
    together = ADML(tol=1e-7).fit(X / 4, Y)
    monkeypatch.setattr(
        alternation, "blocks", lambda size, _: [slice(at, at + 1) for at in range(size)]
    )
    assert ADML(tol=1e-7).fit(X / 4, Y).objective_ == pytest.approx(together.objective_, rel=1e-3)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("features", [10, 150])
def test_labels_with_no_or_few_positives_work(storage, features):
    X, Y = random_problem(100, features, 6, density=0.3)
    X /= np.sqrt(features)
    Y[:, :4] = np.arange(100)[:, None] < [0, 1, 2, 100]
    model = ADML(C=10, epsilon=0.1).fit(storage(X), Y)
    assert model.predict(X)[:, [0, 3]].tolist() == [[0, 1]] * 100
    assert evaluate(Y[:, 1:], model.decision_function(X)[:, 1:])["macro-auc"] > 0.8
    assert np.linalg.norm(model.dictionaries_, axis=2).max() <= 1 + 1e-9
    codes = model.analysis_dictionaries_ @ X.T
    scores = np.einsum("lk,lkn->nl", model.svm_coef_, codes) + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(1500, 40, 20), (300, 250, 15), (200, 400, 15)])
def test_single_precision_gives_the_model_of_double(shape, monkeypatch):
    X, Y = random_problem(*shape, density=0.2)
    X = sparse.csr_matrix(X / np.linalg.norm(X, axis=1).mean())
    model = ADML(0.1, 3.0, positive_weight=0.5, calibrate=True)
    single = model.fit(X, Y).decision_function(X)
    assert model.dictionaries_.dtype == np.float32
    monkeypatch.setattr(problems, "precision", lambda *_: np.float64)
    np.testing.assert_allclose(single, model.fit(X, Y).decision_function(X), atol=0.02)


@pytest.mark.parametrize("name", ["epsilon", "tau"])
def test_numpys_numbers_give_the_model_of_pythons(name, monkeypatch):
    monkeypatch.setattr(problems, "precision", lambda *_: np.float32)
    X, Y = random_problem(30, 50, 3, density=0.2)
    X = sparse.csr_matrix(X)
    found, expected = (ADML(**{name: kind(2)}).fit(X, Y) for kind in (np.float64, float))
    assert found.dictionaries_.dtype == np.float32
    np.testing.assert_array_equal(found.coef_, expected.coef_)
