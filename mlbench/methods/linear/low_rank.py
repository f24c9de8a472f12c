"""Solving a penalty on the singular values, with whichever solver suits the loss and the shape."""

import numpy as np

from mlbench.methods import problems
from mlbench.methods.linear.base import LinearClassifier, Solved
from mlbench.methods.rows import TrainingRows
from mlbench.solvers.factored import solve_factored
from mlbench.solvers.penalties import TailNorm
from mlbench.solvers.ridge import label_directions, solve_ridge
from mlbench.solvers.tail_norm import solve_tail_norm


def solve_low_rank(model: LinearClassifier, rows: TrainingRows, penalty: TailNorm) -> Solved:
    """In a search, start from the last solution if only C has changed since."""
    direct = model._is_direct(rows)
    tol, key = (
        model._tolerance(rows, direct),
        (model.loss, model.ridge, penalty.theta, penalty.rank),
    )
    start = rows.warm_start(key)
    if direct:
        problem = model._spectral(rows)
        if start is None and penalty.theta:
            start = solve_ridge(problem, 0, label_directions(problem, 0)[:, : penalty.theta]).M
        elif start is None:
            start = np.zeros_like(problem.G)
        solution = solve_tail_norm(problem, penalty, start, tol, model.max_iter)
        to_weights = problem.weights
    else:
        risk = problems.risk(rows, model.loss, tol)
        start = risk.constant if start is None else start
        solution = solve_factored(risk, penalty, model.ridge, start, tol, model.max_iter)
        to_weights = risk.features.weights
    rows.leave_start(key, solution.M)
    return solution, to_weights
