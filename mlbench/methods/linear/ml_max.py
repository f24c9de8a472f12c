"""ML-Max: a linear predictor of bounded max-norm."""

from mlbench.methods import problems
from mlbench.methods.linear.base import LinearClassifier, Solved
from mlbench.methods.linear.ranges import RADII
from mlbench.methods.rows import TrainingRows
from mlbench.methods.settings import Seed
from mlbench.methods.space import Grid, listed
from mlbench.solvers.max_norm import solve_max_norm

_PAPER_RADII = listed(0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, open_ends=(0, -1), exhaustive=True)


class MLMax(LinearClassifier):
    """Minimises the mean loss subject to ‖W‖_max ≤ radius.

    The max-norm is the least ‖A‖₂,∞‖B‖₂,∞ over W = ABᵀ: the product of the factors' longest rows.
    It is not the largest entry. `LinearClassifier` describes the other parameters.
    """

    _needs_its_axes = True

    def __init__(
        self,
        radius: float = 1.0,
        *,
        loss: str = "squared",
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
        return {"radius": _PAPER_RADII if protocol == "paper" else RADII}

    def _is_direct(self, rows: TrainingRows) -> bool:
        return False

    def _solve(self, rows: TrainingRows) -> Solved:
        tol = self._tolerance(rows)
        risk = problems.risk(rows, self.loss, tol, rotate=False)
        start = rows.warm_start(risk)
        solution, factors = solve_max_norm(risk, self.radius, self.ridge, start, tol, self.max_iter)
        rows.leave_start(risk, (factors, solution.M[-1]))
        return solution, risk.features.weights
