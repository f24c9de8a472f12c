"""The squared loss with a Frobenius penalty or a bound on the rank: closed forms."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.linear.spectral import SpectralProblem
from mlbench.solvers.solution import Solution


def solve_ridge(problem: SpectralProblem, C: float, directions: Array | None = None) -> Solution:
    """Minimise loss(M) + C‖M‖²_F over M (r × m). At C = 0 this is minimum-norm least squares.

    With orthonormal `directions` (m × k), M's rows are kept in their span. The first k of
    `label_directions` give the minimum over all M of rank at most k.
    """
    M = problem.G / (problem.eigenvalues + C)[:, None]
    if directions is not None:
        M = M @ directions @ directions.T
    return Solution(M, max(problem.label_variance - float(np.vdot(problem.G, M)), 0.0))


def label_directions(problem: SpectralProblem, C: float) -> Array:
    """Return the eigenvectors (m × m, leading first) of Gᵀ(Λ + C)⁻¹G.

    That matrix is YᵀHY/n, with H the ridge hat matrix: it orders the directions of label
    space by how much of their variance the features explain.
    """
    return np.linalg.eigh(problem.G.T @ solve_ridge(problem, C).M)[1][:, ::-1].copy()
