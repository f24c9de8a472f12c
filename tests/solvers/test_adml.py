"""Each of ADML's updates against its own subproblem, and then the whole."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from mlbench import ADML, evaluate
from mlbench.solvers import adml
from mlbench.solvers.adml import (
    Analysis,
    RidgeSystem,
    clip_atoms,
    solve_svms,
    unconstrained_atoms,
    update_codes,
)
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


@pytest.mark.parametrize("sparsity", [0, 3, 12])
def test_the_codes_minimise_their_subproblem(sparsity):
    D, P, other = normal(3, K, 7)
    S = cp.Variable((60, K))
    cost = cp.sum_squares(X - S @ D) + 0.3 * cp.sum_squares(S @ other)
    cost += 0.5 * cp.sum_squares(X @ P.T - S) + sparsity * cp.sum(cp.norm(S, axis=0))
    expected, codes = minimum(cost), np.ones((60, K))
    for _ in range(300 if sparsity else 1):
        codes = update_codes(X, D, P, 0.3 * other @ other.T, 0.5, sparsity, codes)
    S.value = codes
    assert cost.value == pytest.approx(expected, rel=1e-6)


def test_the_atoms_minimise_their_subproblem_before_clipping():
    S, other = normal(2, 60, K) / 50
    D = cp.Variable((K, 7))
    minimum(cp.sum_squares(X - S @ D) + 0.3 * cp.sum_squares(other @ D) + 1e-3 * cp.sum_squares(D))
    found = unconstrained_atoms((S.T @ X)[None], (S.T @ S)[None], 0.3 * (other.T @ other)[None])
    np.testing.assert_allclose(found[0], D.value, atol=1e-6)
    lengths = np.linalg.norm(found, axis=2)
    assert lengths.max() > 1
    np.testing.assert_allclose(np.linalg.norm(clip_atoms(found), axis=2), np.minimum(lengths, 1))


@pytest.mark.parametrize("tau", [0.01, 1, 100])
def test_the_analysis_dictionaries_minimise_their_subproblem(tau):
    codes = normal(3, 60, K) * Y.T[:, :, None]
    costs = np.where(Y.T, [[1], [3], [2]], [[1], [0.5], [1]])
    state = Analysis(RidgeSystem.of(X, X.T @ X, EPSILON), SIGNS, costs, np.zeros((3, K, 7)), 1e-10)
    state.M, state.delta = normal(3, K, seed=1) * [[1], [3], [0]], np.array([0.3, -1, -1])
    state.update_dictionaries(codes.transpose(0, 2, 1) @ X, tau, 2, max_iter=50_000)
    for label in range(3):
        P = cp.Variable((K, 7))
        margins = cp.multiply(SIGNS[label], X @ P.T @ state.M[label] + state.delta[label])
        fit = cp.sum_squares(X @ P.T - codes[label]) + EPSILON * cp.sum_squares(P)
        cost = tau * fit + 2 * costs[label] @ cp.pos(1 - margins)
        expected, P.value = minimum(cost), state.P[label]
        assert cost.value == pytest.approx(expected, rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("C", [0.01, 1, 1000])
def test_the_svms_are_exact_though_solved_on_some_of_the_rows(C):
    X, _ = random_problem(900, 7, 1)
    signs = np.where(X[:, :3] + normal(900, 3) / 3 > np.quantile(X[:, :3], 0.98, axis=0), 1.0, -1).T
    costs = np.where(signs > 0, [[1], [7], [49]], 1.0)
    state = Analysis(RidgeSystem.of(X, X.T @ X, EPSILON), signs, costs, normal(3, K, 7), tol=1e-7)
    state.update_classifiers(C)
    for label in range(3):
        problem = X @ state.P[label].T, signs[label], C * costs[label]
        found = svm_objective(*problem, state.M[label], state.delta[label]).value
        assert found == pytest.approx(
            minimum(svm_objective(*problem, cp.Variable(K), cp.Variable())), rel=1e-6
        )


@settings(max_examples=20)
@given(st.integers(0, 999), st.sampled_from([1e-3, 1, 1e3]), st.sampled_from([1e-3, 1, 30]))
def test_the_batched_svm_agrees_with_cvxpy(seed, C, scale):
    codes = scale * normal(60, K, seed=seed) * [1, 1, 0] + scale * Y[:, :1] * [seed % 5, 0, 0]
    w, delta = solve_svms(codes[None], SIGNS[:1], C, tol=1e-8, costs=np.ones((1, 60)))
    expected = minimum(svm_objective(codes, SIGNS[0], C, cp.Variable(K), cp.Variable()))
    assert svm_objective(codes, SIGNS[0], C, w[0], delta[0]).value <= expected * (1 + 1e-6) + 1e-8


@given(st.integers(0, 999), st.integers(1, 6))
def test_the_box_programmes_meet_their_optimality_conditions(seed, rank):
    root, linear = normal(6, rank, seed=seed) / 2, normal(5, 6, seed=seed + 1)
    H, upper = root @ root.T, np.array([0, 0.5, 1, 1, 2, 9])
    a, _ = solve_box_qp(lambda a, _: a @ H, linear, upper, 0 * linear, lambda _: 1e-12, 5000)
    np.testing.assert_allclose(a, np.clip(a - (a @ H - linear), 0, upper), atol=1e-5)


@pytest.mark.parametrize("powers", [(0, 0), (1, 0.5)])
def test_the_reported_objective_is_the_documented_one_and_falls(powers):
    rows, weights = RidgeSystem.of(X, X.T @ X, EPSILON), adml.Weights(0.4, 0.5, 0.1, 2, *powers)
    fit = adml.solve_adml(rows, Y == 1, adml.first_atoms(X, Y, K, 0), weights, 6, 1e-4)
    expected = 0
    for label, (D, P, S, M) in enumerate(zip(fit.D, fit.P, fit.codes, fit.M, strict=True)):
        own, rest = X[Y[:, label] == 1], X[Y[:, label] == 0]
        others = np.vstack(fit.codes[:label] + fit.codes[label + 1 :])
        squares = [own - S @ D, others @ D, D, own @ P.T - S, rest @ P.T, P]
        factors = [1, 0.4 / 2, 1e-3, 0.5, 0.5, 0.5 * EPSILON]
        expected += np.dot(factors, [np.sum(each**2) for each in squares])
        expected += 0.1 * np.linalg.norm(S, axis=0).sum()
        C = 2 * (30 / len(own)) ** powers[0] * (len(rest) / len(own)) ** (powers[1] * Y[:, label])
        expected += svm_objective(X @ P.T, SIGNS[label], C, M, fit.delta[label]).value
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
    monkeypatch.setattr(adml, "blocks", lambda size, _: [slice(at, at + 1) for at in range(size)])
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
