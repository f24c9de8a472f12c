"""CPLST: regression in a reduced label space."""

from dataclasses import replace

import numpy as np

from mlbench.methods import problems
from mlbench.methods.linear.base import LinearClassifier, Solved
from mlbench.methods.linear.frobenius import solve_each_label
from mlbench.methods.linear.ranges import RANKS, RIDGE_PATH
from mlbench.methods.rows import TrainingRows
from mlbench.methods.settings import Seed
from mlbench.methods.space import PAPER_C, PAPER_SHARES, Grid
from mlbench.solvers.ridge import label_directions, solve_ridge


class CPLST(LinearClassifier):
    """Conditional principal label space transformation (Chen and Lin, 2012).

    Projects the centred labels Z on the leading eigenvectors of ZᵀHZ, where H is the ridge hat
    matrix, regresses the projections on X, and maps back. That minimises
    (1/n)‖Y − XW − 1bᵀ‖² + C‖W‖²_F over the W of rank at most `n_components`.

    Parameters
    ----------
    C : the weight of the ridge penalty
    n_components : the size of the reduced label space; or, as a float below 1, that share of
        min(rank X, L). The count is kept in `n_components_`.

    `LinearClassifier` describes the others.
    """

    loss = "squared"

    def __init__(
        self,
        C: float = 0.001,
        n_components: float = 0.5,
        *,
        ridge: float = 0.0,
        kernel: str = "linear",
        gamma: float | None = None,
        landmarks: int | None = None,
        tol: float | None = None,
        max_iter: int = 2000,
        random_state: Seed = 0,
    ) -> None:
        self._keep_settings(locals())

    def _penalty_grids(self, protocol: str) -> dict[str, Grid]:
        if protocol == "paper":
            return {"C": PAPER_C, "n_components": PAPER_SHARES}
        return {"C": RIDGE_PATH, "n_components": RANKS}

    def _solve(self, rows: TrainingRows) -> Solved:
        self.n_components_, C = self._count("n_components", rows), self.C + self.ridge
        if not self._is_direct(rows):
            return self._project_ridge(rows, C)
        problem = problems.spectral(rows)
        directions = rows.shared("directions", C, lambda: label_directions(problem, C))
        return solve_ridge(problem, C, directions[:, : self.n_components_]), problem.weights

    def _project_ridge(self, rows: TrainingRows, C: float) -> Solved:
        """Find the directions from an iterative ridge solution W, as ZᵀHZ = ZᵀXW."""
        key = C, rows.searching
        ridge, to_weights = rows.shared("ridge", key, lambda: solve_each_label(self, rows, C))
        data, M = problems.centred(rows), ridge.M.astype(np.float64)
        explained = data.cross_covariance().T @ to_weights(M)[0]
        values, vectors = np.linalg.eigh((explained + explained.T) / 2)
        dropped = len(values) - self.n_components_
        M[:-1] = M[:-1] @ vectors[:, dropped:] @ vectors[:, dropped:].T
        objective = ridge.objective + float(values[:dropped].sum())
        return replace(ridge, M=M, objective=objective), to_weights
