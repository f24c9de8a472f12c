"""ML-Fro and ML-None, which fit each label on its own."""

import warnings

from sklearn.exceptions import ConvergenceWarning

from mlbench.errors import counted
from mlbench.methods import problems
from mlbench.methods.linear.base import LinearClassifier, Solved
from mlbench.methods.linear.ranges import RIDGE_PATH
from mlbench.methods.rows import TrainingRows
from mlbench.methods.settings import Seed
from mlbench.methods.space import PAPER_C, Grid
from mlbench.solvers.frobenius import solve_frobenius
from mlbench.solvers.ridge import solve_ridge
from mlbench.solvers.ridge_path import RidgePath


class MLFro(LinearClassifier):
    """Minimises the mean loss plus C‖W‖²_F; with the squared loss, `Ridge(alpha=n*C)`.

    `LinearClassifier` describes the other parameters.
    """

    def __init__(
        self,
        C: float = 0.001,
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
        return {"C": PAPER_C if protocol == "paper" else RIDGE_PATH}

    def _solve(self, rows: TrainingRows) -> Solved:
        if not self._is_direct(rows):
            return solve_each_label(self, rows, self.C + self.ridge)
        path = rows.shared("ridge path", None, lambda: RidgePath(rows.X, rows.Y))
        solve = path.solve if rows.searching else path.solve_once
        return solve(self.C + self.ridge), path.weights


class MLNone(LinearClassifier):
    """Minimises the mean loss; with the squared loss, taking the W of least norm if several do.

    With another loss, a label whose classes are separable is stopped once they are separated,
    with a warning. `LinearClassifier` describes the parameters.
    """

    def __init__(
        self,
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

    def _solve(self, rows: TrainingRows) -> Solved:
        if not self._is_direct(rows):
            return solve_each_label(self, rows, self.ridge)
        problem = problems.spectral(rows)
        return solve_ridge(problem, self.ridge), problem.weights


def solve_each_label(model: LinearClassifier, rows: TrainingRows, C: float) -> Solved:
    """Minimise the model's loss plus C‖W‖²_F iteratively."""
    tol = model._tolerance(rows)
    risk = problems.risk(
        rows, model.loss, tol, rotate=True if C == 0 and model.loss == "squared" else None
    )
    start = rows.warm_start(risk)
    solution = solve_frobenius(
        risk, C, risk.constant if start is None else start, tol, model.max_iter
    )
    rows.leave_start(risk, solution.M)
    if solution.separable:
        warnings.warn(
            f"The training rows are separable for {counted(solution.separable, 'label')}. With no "
            f"penalty the {model.loss} loss has no single minimum there, so the fit stopped at "
            "the first weights that separate them. A penalty, as in ml-fro, avoids that.",
            ConvergenceWarning,
            stacklevel=6,
        )
    return solution, risk.features.weights
