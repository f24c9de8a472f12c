"""Choosing and running the solver that suits a linear method's loss, penalty and data."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array
from mlbench.estimator.rows import TrainingRows
from mlbench.methods import problems
from mlbench.notes.methods import rank_above_labels, separable_without_penalty
from mlbench.solvers.kernel.rbf import (
    EXACT_ROWS,
    KernelMap,
    PrincipalMap,
    principal_map,
    rbf_map,
)
from mlbench.solvers.linear.factored import solve_factored
from mlbench.solvers.linear.frobenius import solve_frobenius, solve_hinge
from mlbench.solvers.linear.least_squares import label_directions, solve_ridge
from mlbench.solvers.linear.tail_norm import TailNorm, solve_tail_norm
from mlbench.solvers.optimisation import Solution

if TYPE_CHECKING:
    from mlbench.methods.linear.base import LinearClassifier

# At this many times `tol`, a duality gap leaves about the error that the other solvers do.
_GAP_PER_TOL = 30
_MOST_PASSES = 600
# Coordinate descent pays while LIBLINEAR's C, times a row's squared length, lies between these.
_HINGE_COSTS = 0.1, 20

# A solution, and the map from its coordinates to W (d × L) and b (L).
Solved = tuple[Solution, Callable[[Array], tuple[Array, Array]]]


def map_rows(
    model: "LinearClassifier", rows: TrainingRows
) -> tuple[TrainingRows, KernelMap | PrincipalMap | None]:
    """Return the rows as the solver sees them, and the kernel that mapped them, if one did."""
    if model.kernel == "linear":
        return rows, None
    symmetric, n = not model.rotation_invariant, len(rows.Y)
    gamma = problems.kernel_width(rows, model.gamma)
    may_rotate = not symmetric and n <= (model.landmarks or EXACT_ROWS)
    if may_rotate and problems.allows_single_precision_kernel(rows, model.tol, gamma):
        return rows.cached(_principal_rows, gamma)
    return rows.cached(_kernel_rows, gamma, model.landmarks, model.draw_seed(), symmetric)


def is_direct(model: "LinearClassifier", rows: TrainingRows) -> bool:
    """Tell whether one decomposition serves every setting. If not, a solver multiplies by X."""
    whole_squared_loss = model.loss == "squared" and rows.mask is None
    return whole_squared_loss and model.rotation_invariant and problems.gram_fits(rows)


def tolerance(tol: float | None, draft: bool, direct: bool = False) -> float:
    """Return the tolerance to solve to. A draft needs only enough to rank the candidates."""
    final, enough_to_rank = (1e-9, 1e-6) if direct else (1e-6, 1e-4)
    tol = final if tol is None else tol
    return max(tol, enough_to_rank) if draft else tol


def max_rank(model: "LinearClassifier", rows: TrainingRows) -> int:
    """Return min(rank X, L). A kernel's X, or one too large to tell, is taken to have full rank."""
    if model.kernel == "linear" and problems.gram_fits(rows):
        return problems.spectral(rows).max_rank
    return min(len(rows.Y) - 1, rows.X.shape[1], rows.Y.shape[1])


def resolve_rank(model: "LinearClassifier", name: str, rows: TrainingRows) -> int:
    """Read a parameter that is a count of directions, or a share of the most there can be.

    A share is rounded half up, to at least 1. None stands for all the directions.
    """
    value, L = getattr(model, name), rows.Y.shape[1]
    is_count = isinstance(value, Integral)
    if is_direct(model, rows):
        most = problems.spectral(rows).max_rank
    else:
        most = min(*rows.X.shape, L) if is_count else max_rank(model, rows)
    if not is_count:
        share = 1 if value is None else value
        return max(1, math.floor(share * most + 0.5))
    if value > L:
        warnings.warn(rank_above_labels(name, int(value), L), stacklevel=6)
    return min(int(value), most)


def solve_low_rank(
    model: "LinearClassifier", rows: TrainingRows, penalty: TailNorm, draft: bool
) -> Solved:
    """Minimise the model's loss plus a penalty on the singular values.

    A draft starts from the last solution, if only the penalty's weight has changed since.
    """
    direct = is_direct(model, rows)
    tol = tolerance(model.tol, draft, direct)
    dtype = None if direct else problems.precision(rows, tol)
    unchanged = model.loss, dtype, model.ridge, penalty.theta, penalty.rank
    start = rows.get_warm_start(solve_low_rank, unchanged) if draft else None
    if direct:
        problem = problems.spectral(rows)
        if model.ridge:
            problem = replace(problem, eigenvalues=problem.eigenvalues + model.ridge)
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
    rows.set_warm_start(solve_low_rank, unchanged, solution.M)
    return solution, to_weights


def solve_each_label(
    rows: TrainingRows, loss: str, C: float, tol: float | None, max_iter: int, draft: bool
) -> Solved:
    """Minimise the loss plus C‖W‖²_F iteratively. A draft starts from the last solution."""
    tol = tolerance(tol, draft)
    risk = problems.risk(rows, loss, tol, rotate=True if C == 0 and loss == "squared" else None)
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
    least, most = rows.cached(_penalties_for_descent)
    if problems.rotates(rows, None) or not least < C < most:
        return None
    start = rows.get_warm_start(solve_hinge, loss) if draft else None
    gap, passes = _GAP_PER_TOL * tolerance(tol, draft), min(max_iter, _MOST_PASSES)
    solution, duals = solve_hinge(rows.X, rows.Y, C, start, gap, passes)
    rows.set_warm_start(solve_hinge, loss, duals)
    return (solution, lambda M: (M[:-1], M[-1].copy())) if solution.converged else None


def _penalties_for_descent(rows: TrainingRows) -> tuple[float, float]:
    """Return the range of C. Below it the dual is badly conditioned; above it, no row can rest."""
    lengths = row_norms(rows.X, squared=True) / (2 * len(rows.Y))
    return float(lengths.max()) / _HINGE_COSTS[1], float(lengths.mean()) / _HINGE_COSTS[0]


def _kernel_rows(
    rows: TrainingRows, gamma: float, landmarks: int | None, seed: int, symmetric: bool
) -> tuple[TrainingRows, KernelMap]:
    kernel = rbf_map(rows.X, gamma, landmarks, seed, symmetric)
    return TrainingRows(kernel.features, rows.Y, rows.mask), kernel


def _principal_rows(rows: TrainingRows, gamma: float) -> tuple[TrainingRows, PrincipalMap]:
    kernel = principal_map(rows.X, gamma)
    return problems.PrincipalRows(kernel.features, rows.Y, rows.mask), kernel
