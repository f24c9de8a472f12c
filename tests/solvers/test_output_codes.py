"""MaxMargin's three parts, against enumeration on a few labels."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax

from mlbench import MaxMargin, MLFro
from mlbench.solvers.output_codes import learn_metric, mean_field, worst_labels
from tests.helpers import random_problem


def lattice(labels, steps):
    return np.array(list(product(np.linspace(0, 1, steps + 1), repeat=labels)))


def problem(rows, labels, seed=0):
    X, Y = random_problem(rows, 3, labels, seed)
    return MLFro(0.1).fit(X, Y).decision_function(X), Y == 1


def violations(Q, p, truth, candidates):
    def distance(y):
        return np.einsum("...j,jk,...k", p - y, Q, p - y)

    return distance(truth) + np.abs(candidates - truth).sum(axis=-1) - distance(candidates)


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(1, 3))
def test_no_point_of_the_box_is_worse_than_the_worst_labels(seed, rank):
    predicted, Y = problem(8, 3, seed)
    root = np.random.default_rng(seed).normal(size=(3, rank))
    worst = worst_labels(root @ root.T, predicted, Y, np.zeros((8, 3)), 1e-12, 5000)
    for p, truth, found in zip(predicted, Y, worst, strict=True):
        best = violations(root @ root.T, p, truth, lattice(3, 20)).max()
        assert best - 1e-7 <= violations(root @ root.T, p, truth, found) <= best + 0.02


@pytest.mark.slow
@pytest.mark.parametrize("C", [0.3, 3, 1e6])
@pytest.mark.parametrize(("labels", "steps"), [(2, 40), (3, 10)])
def test_the_metric_solves_the_programme_with_its_constraints_listed(C, labels, steps):
    predicted, Y = problem(12, labels)
    Q, slacks, points = (
        cp.Variable((labels, labels), PSD=True),
        cp.Variable(12),
        lattice(labels, steps),
    )
    constraints = []
    for p, truth, slack in zip(predicted, Y, slacks, strict=True):
        outers = np.outer(p - truth, p - truth) - np.einsum("mj,mk->mjk", p - points, p - points)
        hamming = np.abs(points - truth).sum(axis=1)
        constraints.append(outers.reshape(len(points), -1) @ cp.vec(Q, "C") + hamming <= slack)
    cost = cp.Minimize(cp.trace(Q) / (2 * C) + cp.mean(slacks))
    listed = C * cp.Problem(cost, constraints).solve(solver="CLARABEL")
    found = learn_metric(predicted, Y, C, 1e-9, 5000)
    # The lattice has fewer constraints than the box, so its minimum is a little lower.
    assert listed * (1 - 1e-6) <= found.objective <= listed * (1 + 1 / steps**2)
    slack = np.mean(
        [violations(found.M, p, y, points).max() for p, y in zip(predicted, Y, strict=True)]
    )
    assert np.trace(found.M) / 2 + C * slack == pytest.approx(found.objective, rel=1 / steps**2)


@given(st.integers(0, 999), st.sampled_from([0, 0.1, 1]))
def test_the_mean_field_is_a_fixed_point_and_near_the_marginals(seed, strength):
    random = np.random.default_rng(seed)
    root, p, h = random.normal(size=(4, 4)) / 2, random.uniform(size=4), random.normal(size=4)
    J, sets = 2 * np.eye(4) + strength * root @ root.T, lattice(4, 1)
    energies = sets @ h - np.einsum("mj,jk,mk->m", sets - p, J, sets - p) / 2
    log_odds = mean_field(J, p[None], h[None])[0]
    for label in range(4):
        chances = np.where(sets, expit(log_odds), expit(-log_odds))
        others = np.delete(chances, label, axis=1).prod(axis=1)
        assert log_odds[label] == pytest.approx(
            (others * (2 * sets[:, label] - 1)) @ energies, abs=5e-3
        )
    np.testing.assert_allclose(
        expit(log_odds), softmax(energies) @ sets, atol=1e-9 + 0.1 * strength
    )


def test_decoding_nearly_always_finds_the_likeliest_label_set():
    X, Y = random_problem(200, 6, 4)
    model, sets = MaxMargin().fit(X, Y), lattice(4, 1)
    predicted, codes = model.regressor_.decision_function(X), model.codes_
    np.testing.assert_allclose(codes @ codes.T @ model.metric_, model.metric_, atol=1e-5)
    variances = np.mean(((predicted - Y) @ codes) ** 2, axis=0)
    energies = (((sets - predicted[:, None]) @ codes) ** 2 / (2 * variances)).sum(axis=2)
    energies -= model.classifier_.decision_function(X) @ sets.T
    assert np.mean((model.predict(X) == sets[energies.argmin(axis=1)]).all(axis=1)) > 0.9


def test_runs_of_labels_sweep_as_single_labels_do():
    random = np.random.default_rng(0)
    root, (p, h) = random.normal(size=(70, 70)) / 12, random.uniform(size=(2, 5, 70))
    J = root @ root.T
    log_odds = mean_field(J, p, h)
    means = expit(log_odds)
    np.testing.assert_allclose(
        log_odds, h + (p - means) @ J + J.diagonal() * (means - 0.5), atol=5e-3
    )
