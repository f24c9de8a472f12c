"""The squared hinge on sparse rows, by coordinate descent, a label to a thread."""

import numpy as np
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix, varied_labels
from mlbench.solvers.losses import LOSSES
from mlbench.solvers.solution import Solution
from mlbench.solvers.threads import for_each

# The dual variables (L × n) and the intercepts (L).
Duals = tuple[Array, Array]


def solve_hinge(
    X: Matrix, Y: Array, C: float, start: Duals | None, tol: float, max_iter: int
) -> tuple[Solution, Duals]:
    """Minimise (1/n) Σᵢ Σₗ max(0, 1 − yᵢₗ(wₗᵀxᵢ + bₗ))² + C‖W‖²_F, for CSR X (n × d) and C > 0.

    Y is n × L and boolean, and the solution's M is [W; b], (d + 1) × L. A label stops at a relative
    duality gap of `tol`. The duals that are returned can `start` a fit with another C.
    """
    from mlbench.solvers.compiled.hinge import descend

    (n, d), L, cost = X.shape, Y.shape[1], 1 / (2 * len(Y) * C)
    # Numba tests a signed index for being negative at every use.
    rows = X.indptr.astype(np.uint64), X.indices.astype(np.uint32), X.data
    lengths, M = row_norms(X, squared=True), np.zeros((L, d + 1))
    constants = LOSSES["squared-hinge"].best_constant(Y.mean(axis=0))
    duals, M[:, d] = (np.zeros((L, n)), constants) if start is None else (start[0].copy(), start[1])
    varied = varied_labels(Y)

    def solve(label: int) -> tuple[float, int, bool]:
        if not varied[label]:
            return 0.0, 0, True
        signs, w = np.where(Y[:, label], 1.0, -1.0), M[label, :d]
        M[label, d], *outcome = descend(
            rows, lengths, signs, cost, duals[label], M[label, d], w, tol, max_iter
        )
        return tuple(outcome)

    objectives, passes, converged = zip(*for_each(solve, range(L)), strict=True)
    return Solution(M.T, 2 * C * sum(objectives), max(passes), all(converged)), (duals, M[:, d])
