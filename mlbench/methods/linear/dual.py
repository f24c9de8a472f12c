"""ML-Fro's squared loss in the dual: with the RBF kernel, or on wide data with few enough rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import LinAlgError
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix, sample_rows
from mlbench.estimator.rows import TrainingRows
from mlbench.methods import problems
from mlbench.solvers.kernel.rbf import rbf
from mlbench.solvers.kernel.ridge import DualSolution, Nystroem, solve_dual
from mlbench.solvers.linear.centred import MAX_GRAM_SIZE
from mlbench.solvers.products import inner_products

if TYPE_CHECKING:
    from mlbench.methods.linear.ml_fro import MLFro

# The kernel of this many rows takes 1 GB in single precision.
EXACT_ROWS = 16_000
# A search learns from a third of the rows, within these bounds.
_SAMPLE_ROWS = 2500, 5000
# The least C, as a share of the kernel's mean diagonal, that outweighs each precision's rounding.
_LEAST_C = {np.float32: 2e-6, np.float64: 1e-11}


@dataclass(frozen=True)
class DualFit:
    """A solution, the rows that it is expanded on, and the positions of its held-out scores.

    With no `gamma` the kernel is linear, and the landmarks are rows less the `origin`.
    """

    solution: DualSolution
    landmarks: Matrix
    positions: Array
    gamma: float | None
    origin: Array


def suits_the_dual(model: "MLFro", rows: TrainingRows) -> bool:
    """Tell whether `fit_dual` can fit this model, and is the quickest way to."""
    (n, d), is_wide = rows.X.shape, not problems.gram_fits(rows)
    if model.loss != "squared" or rows.mask is not None:
        return False
    if model.kernel == "linear" and not (is_wide and n <= min(d, EXACT_ROWS)):
        return False
    return _relative_C(model, rows) >= _LEAST_C[np.float64]


def fit_dual(model: "MLFro", rows: TrainingRows, leave_one_out: bool, sample: bool) -> DualFit:
    """Fit in single precision where that is enough. A `sample` keeps the whole set's penalty nC."""
    n, seed = len(rows.Y), model.draw_seed()
    penalty, gamma = n * (model.C + model.ridge), None
    if model.kernel == "rbf":
        gamma = problems.kernel_width(rows, model.gamma)
    single = problems.allows_single_precision_kernel(rows, model.tol, gamma or 0)
    positions, part = rows.cached(_sample, seed) if sample else (np.arange(n), rows)
    single &= _relative_C(model, rows) * n / len(positions) >= _LEAST_C[np.float32]
    count = model.landmarks or (n if len(positions) <= EXACT_ROWS else MAX_GRAM_SIZE)

    def fit(dtype: type) -> DualFit:
        X, origin = (part.X, np.zeros(0)) if gamma else part.cached(_shifted)
        if count >= len(positions):
            # A sample's kernel is small enough to keep for the next penalty.
            K = part.cached(_kernel, gamma, dtype).copy() if sample else _kernel(part, gamma, dtype)
            solution = solve_dual(K, part.Y, penalty, leave_one_out)
            return DualFit(solution, X if sample else X.copy(), positions, gamma, origin)
        expansion = part.cached(_nystroem, count, seed, gamma, dtype)
        scored = sample_rows(len(positions), EXACT_ROWS, seed + 1)
        solution = expansion.solve(penalty, scored if leave_one_out else None)
        return DualFit(solution, expansion.landmarks, positions[scored], gamma, origin)

    if single:
        try:
            return fit(np.float32)
        except LinAlgError:
            pass
    return fit(np.float64)


def _relative_C(model: "MLFro", rows: TrainingRows) -> float:
    return (model.C + model.ridge) / (1 if model.kernel == "rbf" else rows.cached(_mean_diagonal))


def _mean_diagonal(rows: TrainingRows) -> float:
    return float(row_norms(rows.cached(_shifted)[0], squared=True).mean()) or 1


def _sample(rows: TrainingRows, seed: int) -> tuple[Array, TrainingRows]:
    positions = sample_rows(len(rows.Y), int(np.clip(len(rows.Y) // 3, *_SAMPLE_ROWS)), seed)
    return positions, TrainingRows(rows.X[positions], rows.Y[positions])


def _shifted(rows: TrainingRows) -> tuple[Matrix, Array]:
    """Return the rows about an origin near their mean, which keeps them sparse, and that origin."""
    data = problems.centred(rows)
    return data.X, data.feature_means - data.offset


def _kernel(rows: TrainingRows, gamma: float | None, dtype: type) -> Array:
    if gamma:
        return rbf(rows.X, rows.X, gamma, dtype)
    X = rows.cached(_shifted)[0].astype(dtype)
    return inner_products(X, X)


def _nystroem(rows: TrainingRows, count: int, seed: int, gamma: float, dtype: type) -> Nystroem:
    return Nystroem(rows.X, rows.Y, rows.X[sample_rows(len(rows.Y), count, seed)], gamma, dtype)
