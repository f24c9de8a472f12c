"""The LRML paper's own optimiser."""

from copy import copy

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize

from mlbench import LRML
from mlbench.solvers.linear import stochastic
from mlbench.solvers.linear.features import Centred
from mlbench.solvers.linear.stochastic import ControlVariate
from mlbench.solvers.linear.tail_norm import TailNorm
from mlbench.solvers.losses import LOSSES
from tests.helpers import mean_loss, random_problem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = random_problem(300, 8, 5, density=0.45)


def problem_of(X, Y, penalty):
    return stochastic.StochasticProblem(Centred(X, Y == 1), LOSSES["squared"], penalty, 0, False)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_the_controlled_gradient_is_unbiased_and_varies_less(storage):
    problem, random = problem_of(storage(X), Y, TailNorm(0.1, 2)), np.random.RandomState(0)
    at, control = problem.start(random), ControlVariate(problem.data)
    centred = X - X.mean(axis=0)
    full = 2 * centred.T @ (centred @ (at.U * at.sigma @ at.V.T) + at.intercept - Y) / 300

    def estimate(batch, control):
        return problem.gradient(at, batch, problem.mean_loss(at, batch)[1], control)

    for _ in range(30):
        estimate(random.choice(300, 20), control)
    # Each row is the next batch with equal chance, so the mean over the rows is the expectation.
    rows = np.arange(300)[:, None]
    controlled = np.array([estimate(row, copy(control)) for row in rows])
    plain = np.array([estimate(row, None) for row in rows])
    for estimates in (controlled, plain):
        np.testing.assert_allclose(estimates.mean(axis=0), full, atol=1e-12)
    assert controlled.var(axis=0).sum() < 0.7 * plain.var(axis=0).sum()


def test_the_exact_thresholding_minimises_and_the_printed_one_does_not():
    sigma, penalty = np.array([3, 0.8, 0.6, 0.1]), TailNorm(2, theta=2)
    np.testing.assert_allclose(penalty.shrink(sigma, 0.25), [3, 0.8, 0.1, 0])
    exact, printed = (penalty.shrink(sigma, 0.5, as_printed) for as_printed in (False, True))
    assert (exact.tolist(), printed.tolist()) == ([3, 0.8, 0, 0], [3, 0, 0, 0])

    def cost(values):
        return np.sum((values - sigma) ** 2) / 2 + 0.5 * penalty.value(np.sort(abs(values))[::-1])

    assert cost(exact) <= minimize(cost, sigma, method="Nelder-Mead").fun < cost(printed)


@pytest.mark.parametrize(("C", "rank"), [(8.5, 2), (4.5, 6), (1.5, 9)])
def test_lanczos_finds_what_a_full_svd_does(C, rank, monkeypatch):
    random, asked = np.random.RandomState(0), []
    problem = problem_of(*random_problem(50, 150, 100), TailNorm(C, 1))
    U, V = (np.linalg.qr(random.normal(size=(size, 10)))[0] for size in (150, 100))
    target, at = U * np.arange(10, 0, -1) @ V.T, problem.start(random)
    svds = stochastic.svds
    monkeypatch.setattr(
        stochastic, "svds", lambda A, k, **rest: asked.append(k) or svds(A, k, **rest)
    )
    monkeypatch.setattr(stochastic, "thin_svd", None)
    new = problem.threshold(at, at.U * at.sigma @ at.V.T - target, 1, at.intercept)
    expected = np.r_[10, np.maximum(np.arange(9, 0, -1) - C, 0)]
    assert new.U.shape == (150, rank)
    assert max(asked) <= 14
    np.testing.assert_allclose(new.U * new.sigma @ new.V.T, U * expected @ V.T, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("loss", list(LOSSES))
@pytest.mark.parametrize("ridge", [0, 0.05])
def test_it_approaches_the_fast_solvers_objective(loss, ridge):
    fast, model = (
        LRML(0.05, 1, loss=loss, ridge=ridge, solver=each).fit(X, Y) for each in ("auto", "sgd")
    )
    sigma = np.linalg.svd(model.coef_, compute_uv=False)
    value = (
        mean_loss(loss, model.decision_function(X), Y)
        + 0.05 * sigma[1:].sum()
        + ridge * sigma @ sigma
    )
    assert model.history_[-1].tolist() == pytest.approx([model.n_iter_, value])
    assert value == pytest.approx(fast.objective_, rel=0.005)
    assert model.history_[0, 1] > 1.1 * value


def test_on_whole_batches_the_step_condition_makes_every_step_descend(monkeypatch):
    monkeypatch.setattr(stochastic, "HISTORY_EVERY", 1)
    model = LRML(0.05, 1, solver="sgd", batch_size=300).fit(100 * X, Y)
    assert np.diff(model.history_[:, 1]).max() <= 1e-9
    assert model.converged_
    assert model.n_iter_ < 2000


def test_the_switches_take_effect_and_the_seed_repeats_a_fit():
    def history(**settings):
        return LRML(1, 3, solver="sgd", max_iter=60, **settings).fit(X, Y).history_[:, 1].tolist()

    assert history() == history(variance_control=True)
    for changed in ({"variance_control": False}, {"thresholding": "printed"}, {"random_state": 1}):
        assert history(**changed) != history()
    gains = [
        history(random_state=seed, batch_size=10)[-1]
        - history(random_state=seed, batch_size=10, restarts=3)[-1]
        for seed in range(4)
    ]
    assert min(gains) >= 0 < max(gains)


def test_theorem_3s_bound():
    model = LRML(0.01, 2).fit(X, Y)
    tail = np.linalg.svd(model.coef_, compute_uv=False)[2:].sum()
    assert model.rademacher_bound(3) == pytest.approx(3 * np.sqrt(2 / 300) + tail / np.sqrt(300))
    own = np.linalg.norm(model.coef_.T @ model.coef_)
    assert model.rademacher_bound() == pytest.approx(model.rademacher_bound(own))
