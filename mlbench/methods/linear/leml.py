"""LEML: a low-rank predictor that can learn from partly known labels."""

from typing import Self

import numpy as np

from mlbench.arrays import Matrix, as_labels, to_dense
from mlbench.errors import InputError
from mlbench.methods.linear.base import LinearClassifier, Solved
from mlbench.methods.linear.low_rank import solve_low_rank
from mlbench.methods.linear.ranges import RANKS, TRACE_PATH
from mlbench.methods.rows import TrainingRows
from mlbench.methods.settings import Seed
from mlbench.methods.space import PAPER_C, PAPER_SHARES, Grid
from mlbench.solvers.penalties import TailNorm


class LEML(LinearClassifier):
    """Low-rank empirical risk minimisation for multi-label learning (Yu et al., 2014).

    Minimises the mean loss plus (C/2)(‖A‖²_F + ‖B‖²_F) over W = ABᵀ with `n_components` columns.
    At the best factors of a W, that penalty is C times its trace norm.

    Parameters
    ----------
    C : the weight of the penalty
    n_components : the rank; or, as a float below 1, that share of min(rank X, L). The count is
        kept in `n_components_`.

    `LinearClassifier` describes the others.
    """

    def __init__(
        self,
        C: float = 0.01,
        n_components: float = 0.5,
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

    def fit(self, X: Matrix, y: Matrix, mask: Matrix | None = None) -> Self:
        """Fit to X (n × d) and y (n × L). The loss runs over the labels where `mask` is true.

        Elsewhere y may hold anything, such as NaN.
        """
        if mask is None:
            return super().fit(X, y)
        known, y = as_labels(mask, "mask"), to_dense(y)
        if known.shape != y.shape:
            raise InputError(f"mask must have y's shape, {y.shape}, but it has {known.shape}.")
        rows, _ = self._read(X, np.where(known, y, 0))
        rows.mask = known
        return self._fit(rows)

    def _penalty_grids(self, protocol: str) -> dict[str, Grid]:
        if protocol == "paper":
            return {"n_components": PAPER_SHARES, "C": PAPER_C}
        return {"n_components": RANKS, "C": TRACE_PATH}

    def _solve(self, rows: TrainingRows) -> Solved:
        self.n_components_ = self._count("n_components", rows)
        return solve_low_rank(self, rows, TailNorm(self.C, rank=self.n_components_))
