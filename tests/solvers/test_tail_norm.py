import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlbench import LRML, MLTrace
from mlbench.solvers.linear.least_squares import decompose
from mlbench.solvers.linear.tail_norm import TailNorm, solve_tail_norm
from tests.helpers import objective, random_problem

SHAPES = {"tall": (40, 6, 4), "wide": (12, 20, 4), "many labels": (30, 3, 8)}


def cvxpy_optimum(X, Y, C):
    # Solving for weights on unit-variance columns keeps the oracle itself well conditioned.
    deviations = X.std(axis=0)[:, None]
    weights = cp.Variable((X.shape[1], Y.shape[1]))
    residual = (X - X.mean(axis=0)) / deviations.T @ weights - (Y - Y.mean(axis=0))
    cost = cp.sum_squares(residual) / len(X) + C * cp.normNuc(cp.multiply(1 / deviations, weights))
    return cp.Problem(cp.Minimize(cost)).solve(solver=cp.CLARABEL)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("share", [0.003, 0.05, 0.6])
def test_the_trace_norm_agrees_with_cvxpy(shape, share):
    X, Y = random_problem(*SHAPES[shape])
    C = share * decompose(X, Y).c_max
    model = MLTrace(C).fit(X, Y)
    assert objective(X, Y, model, C, 0) == pytest.approx(cvxpy_optimum(X, Y, C), rel=1e-6)
    assert model.objective_ == pytest.approx(objective(X, Y, model, C, 0), rel=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_one_huge_feature_does_not_hide_the_others(shape):
    X, Y = random_problem(*SHAPES[shape])
    X[:, 0] *= 1e7
    model = MLTrace(0.05).fit(X, Y)
    assert objective(X, Y, model, 0.05, 0) == pytest.approx(cvxpy_optimum(X, Y, 0.05), rel=1e-5)


@given(
    shape=st.sampled_from(list(SHAPES.values())),
    seed=st.integers(0, 1000),
    theta=st.integers(1, 2),
    share=st.sampled_from([0.003, 0.03, 0.3]),
)
def test_lrml_is_stationary(shape, seed, theta, share):
    """The gradient vanishes on the head, is −C on the tail, and at most C where σ = 0."""
    X, Y = random_problem(*shape, seed)
    C = share * decompose(X, Y).c_max
    model = LRML(C, theta, tol=1e-14).fit(X, Y)
    residual = model.decision_function(X) - Y
    U, sigma, Vt = np.linalg.svd(model.coef_.T)
    pull = -U.T @ (2 * X.T @ residual / len(X)) @ Vt.T / C
    rank = np.count_nonzero(sigma > 1e-9)
    pull[np.arange(theta, rank), np.arange(theta, rank)] -= 1
    assert np.abs(residual.mean(axis=0)).max() < 1e-9
    assert max(np.abs(pull[:rank]).max(), np.abs(pull[:, :rank]).max()) < 2e-3
    assert np.linalg.svd(pull[rank:, rank:], compute_uv=False).max(initial=0) < 1 + 2e-3


def test_c_max_is_where_the_solution_vanishes():
    X, Y = random_problem(40, 6, 4)
    c_max = 2 * np.linalg.norm((X - X.mean(axis=0)).T @ Y / 40, 2)
    assert not MLTrace(1.001 * c_max).fit(X, Y).coef_.any()
    assert np.linalg.matrix_rank(MLTrace(0.999 * c_max).fit(X, Y).coef_) == 1


def test_a_large_weight_gives_reduced_rank_regression():
    X, Y = random_problem(40, 6, 4)
    centred = X - X.mean(axis=0)
    least_squares = np.linalg.lstsq(centred, Y - Y.mean(axis=0))[0]
    leading = np.linalg.svd(centred @ least_squares)[2][:2]
    expected = least_squares @ leading.T @ leading
    np.testing.assert_allclose(LRML(100, 2).fit(X, Y).coef_.T, expected, atol=1e-9)


@pytest.mark.parametrize("theta", [0, 3])
def test_more_iterations_never_raise_the_objective(theta):
    problem = decompose(*random_problem(60, 30, 12))
    start = np.zeros_like(problem.G)
    values = [
        solve_tail_norm(problem, TailNorm(0.05, theta), start, 0, iterations).objective
        for iterations in range(1, 25)
    ]
    assert values == sorted(values, reverse=True)
    assert values[-1] < values[3] < values[0]


def test_a_warm_start_reaches_the_same_optimum():
    problem = decompose(*random_problem(60, 30, 12))
    warm = zero = np.zeros_like(problem.G)
    for C in problem.c_max * np.array([0.5, 0.1, 0.001, 0.2]):
        solution = solve_tail_norm(problem, TailNorm(C), warm, 1e-10, 1000)
        cold = solve_tail_norm(problem, TailNorm(C), zero, 1e-10, 1000)
        assert solution.objective == pytest.approx(cold.objective, rel=1e-7)
        warm = solution.M
