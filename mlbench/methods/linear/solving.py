"""Running the solver that suits a linear method's loss, penalty and data.

The squared loss on all the cells has a direct solver if a Gram matrix fits in memory: one
decomposition then serves every setting. Any other case has an iterative one, which only multiplies
by X. A draft starts from the last solution, but a final fit starts afresh, so that it repeats.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array
from mlbench.estimator.rows import TrainingRows
from mlbench.methods import problems
from mlbench.notes.methods import separable_without_penalty
from mlbench.solvers.linear.factored import solve_factored
from mlbench.solvers.linear.frobenius import solve_frobenius, solve_hinge
from mlbench.solvers.linear.least_squares import label_directions, solve_ridge
from mlbench.solvers.linear.tail_norm import TailNorm, solve_tail_norm
from mlbench.solvers.optimisation import Solution

# At this many times `tol`, a duality gap leaves about the error that the other solvers do.
_GAP_PER_TOL = 30
_MOST_PASSES = 600
# Coordinate descent pays while LIBLINEAR's C, times a row's squared length, lies between these.
_LEAST_HINGE_COST = 0.1
_MOST_HINGE_COST = 20

# A solution, and the map from its coordinates to W (d × L) and b (L).
Solved = tuple[Solution, Callable[[Array], tuple[Array, Array]]]


def has_direct_solver(rows: TrainingRows, loss: str) -> bool:
    """Tell whether the loss can be solved on the principal axes, with a penalty that allows it."""
    return loss == "squared" and rows.mask is None and problems.gram_fits(rows)


def tolerance(tol: float | None, draft: bool, direct: bool = False) -> float:
    """Return the tolerance to solve to. A draft needs only enough to rank the candidates."""
    default, enough_to_rank = (1e-9, 1e-6) if direct else (problems.DEFAULT_TOL, 1e-4)
    tol = default if tol is None else tol
    return max(tol, enough_to_rank) if draft else tol


def solve_low_rank(
    rows: TrainingRows,
    loss: str,
    penalty: TailNorm,
    ridge: float,
    tol: float | None,
    max_iter: int,
    draft: bool,
    direct: bool,
) -> Solved:
    """Minimise the loss, plus a penalty on the singular values, plus ridge·‖W‖²_F."""
    tol = tolerance(tol, draft, direct)
    dtype = None if direct else problems.precision(rows, tol)
    # The last solution is a good start if only the penalty's weight has changed since.
    unchanged = loss, dtype, ridge, penalty.theta, penalty.rank
    start = rows.get_warm_start(solve_low_rank, unchanged) if draft else None
    if direct:
        problem = problems.spectral(rows)
        if ridge:
            problem = replace(problem, eigenvalues=problem.eigenvalues + ridge)
        if start is None and penalty.theta:  # the least squares of rank θ, which costs no penalty
            start = solve_ridge(problem, 0, label_directions(problem, 0)[:, : penalty.theta]).M
        elif start is None:
            start = np.zeros_like(problem.G)
        solution = solve_tail_norm(problem, penalty, start, tol, max_iter)
        to_weights = problem.weights
    else:
        risk = problems.risk(rows, loss, tol)
        start = risk.constant if start is None else start
        solution = solve_factored(risk, penalty, ridge, start, tol, max_iter)
        to_weights = risk.features.weights
    rows.set_warm_start(solve_low_rank, unchanged, solution.M)
    return solution, to_weights


def solve_each_label(
    rows: TrainingRows, loss: str, C: float, tol: float | None, max_iter: int, draft: bool
) -> Solved:
    """Minimise the loss plus C‖W‖²_F, by L-BFGS."""
    tol = tolerance(tol, draft)
    # The principal axes leave out the directions that no row has, so least squares has least norm.
    rotate = True if C == 0 and loss == "squared" else None
    risk = problems.risk(rows, loss, tol, rotate)
    start = rows.get_warm_start(solve_frobenius, risk) if draft else None
    solution = solve_frobenius(risk, C, risk.constant if start is None else start, tol, max_iter)
    rows.set_warm_start(solve_frobenius, risk, solution.M)
    if solution.separable:
        note = separable_without_penalty(solution.separable, loss)
        warnings.warn(note, ConvergenceWarning, stacklevel=6)
    return solution, risk.features.weights


def solve_sparse_hinge(
    rows: TrainingRows, loss: str, C: float, tol: float | None, max_iter: int, draft: bool
) -> Solved | None:
    """Do as `solve_each_label` does by coordinate descent, or return None where that is slow."""
    if loss != "squared-hinge" or rows.mask is not None or not sparse.issparse(rows.X):
        return None
    least_C, most_C = rows.cached(_penalties_for_descent)
    if problems.rotates(rows) or not least_C < C < most_C:
        return None
    start = rows.get_warm_start(solve_hinge, loss) if draft else None
    gap = _GAP_PER_TOL * tolerance(tol, draft)
    solution, duals = solve_hinge(rows.X, rows.Y, C, start, gap, min(max_iter, _MOST_PASSES))
    rows.set_warm_start(solve_hinge, loss, duals)
    if not solution.converged:
        return None
    return solution, lambda M: (M[:-1], M[-1].copy())


def _penalties_for_descent(rows: TrainingRows) -> tuple[float, float]:
    """Return the range of C. Below it the dual is badly conditioned; above it, no row can rest."""
    costs = row_norms(rows.X, squared=True) / (2 * len(rows.labels))  # at C = 1
    return float(costs.max()) / _MOST_HINGE_COST, float(costs.mean()) / _LEAST_HINGE_COST
