"""ML-Fro's squared loss in the dual: with the RBF kernel, or on wide data with few enough rows."""

from dataclasses import dataclass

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


def suits_the_dual(rows: TrainingRows, C: float, is_rbf: bool) -> bool:
    """Tell whether `fit_dual` can solve the squared loss here, and is the quickest way to."""
    if rows.mask is not None:
        return False
    n, d = rows.X.shape
    is_wide = not problems.gram_fits(rows) and n <= min(d, EXACT_ROWS)
    return (is_rbf or is_wide) and _relative_C(rows, C, is_rbf) >= _LEAST_C[np.float64]


def fit_dual(
    rows: TrainingRows,
    C: float,
    gamma: float | None,
    landmarks: int | None,
    tol: float | None,
    seed: int,
    *,
    leave_one_out: bool,
    sample: bool,
) -> DualFit:
    """Minimise the mean squared loss plus C‖W‖²_F, in single precision where that is enough.

    The kernel is the RBF's of this `gamma`, or linear if that is None. A fit to a `sample` of the
    rows keeps the whole set's penalty nC, since the best nC changes little with n.
    """
    n = len(rows.labels)
    positions, used = rows.cached(_sample, seed) if sample else (np.arange(n), rows)
    n_landmarks = landmarks or (n if len(positions) <= EXACT_ROWS else MAX_GRAM_SIZE)

    def fit(dtype: type) -> DualFit:
        X, origin = (used.X, np.zeros(0)) if gamma else used.cached(_shifted)
        if n_landmarks < len(positions):
            expansion = used.cached(_nystroem, n_landmarks, seed, gamma, dtype)
            scored = sample_rows(len(positions), EXACT_ROWS, seed + 1)
            solution = expansion.solve(n * C, scored if leave_one_out else None)
            return DualFit(solution, expansion.landmarks, positions[scored], gamma, origin)
        # A sample's kernel is small enough to keep for the next penalty.
        K = used.cached(_kernel, gamma, dtype).copy() if sample else _kernel(used, gamma, dtype)
        solution = solve_dual(K, used.Y, n * C, leave_one_out)
        # A sample is a copy already. The caller's own rows could change after the fit.
        return DualFit(solution, X if sample else X.copy(), positions, gamma, origin)

    relative_C = _relative_C(rows, C, gamma is not None) * n / len(positions)
    outweighs_rounding = relative_C >= _LEAST_C[np.float32]
    if outweighs_rounding and problems.allows_single_precision_kernel(rows, tol, gamma or 0):
        try:
            return fit(np.float32)
        except LinAlgError:  # rounding outweighed the penalty after all
            pass
    return fit(np.float64)


def _relative_C(rows: TrainingRows, C: float, is_rbf: bool) -> float:
    """Return C as a share of the kernel's mean diagonal, which is 1 for the RBF."""
    return C if is_rbf else C / rows.cached(_mean_linear_diagonal)


def _mean_linear_diagonal(rows: TrainingRows) -> float:
    X, _ = rows.cached(_shifted)
    return float(row_norms(X, squared=True).mean()) or 1


def _sample(rows: TrainingRows, seed: int) -> tuple[Array, TrainingRows]:
    n = len(rows.labels)
    positions = sample_rows(n, int(np.clip(n // 3, *_SAMPLE_ROWS)), seed)
    return positions, rows.take(positions)


def _shifted(rows: TrainingRows) -> tuple[Matrix, Array]:
    """Return the rows about an origin near their mean, which keeps them sparse, and that origin."""
    data = problems.centred(rows)
    return data.X, data.feature_means - data.offset


def _kernel(rows: TrainingRows, gamma: float | None, dtype: type) -> Array:
    if gamma:
        return rbf(rows.X, rows.X, gamma, dtype)
    X, _ = rows.cached(_shifted)
    X = X.astype(dtype)
    return inner_products(X, X)


def _nystroem(rows: TrainingRows, count: int, seed: int, gamma: float, dtype: type) -> Nystroem:
    landmarks = rows.X[sample_rows(len(rows.labels), count, seed)]
    return Nystroem(rows.X, rows.Y, landmarks, gamma, dtype)
