"""Linear classifiers that are fitted to many labels in each pass over the rows.

A solver for one label reads every row again for the next, and gathers its weights one by one. Here
a feature's weights for all the labels lie side by side, so that one vector operation serves them.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench.solvers.lane_count import LANES
from mlbench.solvers.products import aligned_zeros


class GatheredRows(NamedTuple):
    """Some rows of a CSR matrix in single precision. Its column j is the matrix's `used[j]`."""

    starts: Array
    columns: Array
    values: Array
    used: Array

    @classmethod
    def of(cls, matrix: sparse.csr_matrix, picked: Array) -> "GatheredRows":
        """Copy the picked rows, without the columns in which they have no entry."""
        from mlbench.solvers.compiled.joint_descent import gather_rows

        arrays = matrix.indptr, matrix.indices, matrix.data
        return cls(*gather_rows(*arrays, picked.astype(np.int64, copy=False), matrix.shape[1]))

    def to_csr(self) -> sparse.csr_matrix:
        """Return the rows as a matrix in double precision."""
        entries = self.values.astype(np.float64), self.columns, self.starts
        return sparse.csr_matrix(entries, (len(self.starts) - 1, len(self.used)))


def fit_jointly(
    rows: GatheredRows, is_positive: Array, loss: str, C: float, tol: float, max_passes: int
) -> tuple[Array, Array, bool]:
    """Minimise ½‖w‖² + ½b² + C·Σᵢ loss(yᵢ(wᵀxᵢ + b)) for each of up to `LANES` labels.

    This is LIBLINEAR's objective, and its dual coordinate descent (Hsieh et al., 2008) without the
    shrinking. A label's result does not depend on the others, but for when the descent stops.

    Parameters
    ----------
    rows : GatheredRows
        The n rows, which use d features.
    is_positive : ndarray of shape (n, m)
        True where yᵢ is 1, and False where it is −1.
    loss : {"squared-hinge", "logistic"}
        The loss of a margin z: max(0, 1 − z)², or log(1 + e⁻ᶻ).
    C : float
        The inverse of the penalty's weight.
    tol : float
        The descent stops after a pass in which no row was further than this from its optimum: as a
        margin for the squared hinge, and as a probability for the logistic loss.
    max_passes : int
        It stops after so many passes in any case.

    Returns
    -------
    W : ndarray of shape (d, LANES)
        The weights of the features `rows.used`, in single precision. Columns past m are zero.
    b : ndarray of shape (m,)
        The intercepts.
    has_converged : bool
        Whether `tol` was met. The descent is slow if C times a row's square length is large.
    """
    from mlbench.solvers.compiled.joint_descent import descend_together

    if is_positive.shape[0] != len(rows.starts) - 1 or is_positive.shape[1] > LANES:
        raise ValueError(f"is_positive must be rows × at most {LANES} labels")
    W = aligned_zeros(len(rows.used), LANES, np.dtype(np.float32))
    settings = loss == "logistic", np.float32(C), float(tol), int(max_passes)
    intercepts, has_converged = descend_together(rows[:3], is_positive, *settings, W)
    return W, intercepts, has_converged
