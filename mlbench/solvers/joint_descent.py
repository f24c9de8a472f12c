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

    @property
    def features(self) -> Array:
        """`used`, in the smallest type that a `Block`'s places fit in."""
        is_narrow = not len(self.used) or self.used[-1] < 2**31 // LANES
        return self.used.astype(np.int32) if is_narrow else self.used

    def to_csr(self) -> sparse.csr_matrix:
        """Return the rows as a matrix in double precision."""
        entries = self.values.astype(np.float64), self.columns, self.starts
        return sparse.csr_matrix(entries, (len(self.starts) - 1, len(self.used)))


class Block(NamedTuple):
    """The models of up to `LANES` labels. A weight's place is feature × LANES + its label's lane.

    The descent may not have converged if C times a row's square length is large.
    """

    places: Array
    weights: Array
    intercepts: Array
    has_converged: bool


def fit_jointly(
    rows: GatheredRows,
    positives: tuple[Array, Array],
    loss: str,
    C: float,
    tol: float,
    max_passes: int,
    least_weight: float = 0.0,
) -> list[Block]:
    """Minimise ½‖w‖² + ½b² + C·Σᵢ loss(yᵢ(wᵀxᵢ + b)) for each of m labels, `LANES` at a time.

    This is LIBLINEAR's objective, and its dual coordinate descent (Hsieh et al., 2008) without the
    shrinking. A label's result does not depend on the others, but for when the descent stops.

    Parameters
    ----------
    rows : GatheredRows
        The rows xᵢ.
    positives : (ndarray of shape (m + 1,), ndarray)
        Starts and positions: label j has yᵢ = 1 in the rows `positions[starts[j]:starts[j + 1]]`,
        and −1 in the others.
    loss : {"squared-hinge", "logistic"}
        The loss of a margin z: max(0, 1 − z)², or log(1 + e⁻ᶻ).
    C : float
        The inverse of the penalty's weight.
    tol : float
        The descent stops after a pass in which no row was further than this from its optimum: as a
        margin for the squared hinge, and as a probability for the logistic loss.
    max_passes : int
        It stops after so many passes in any case.
    least_weight : float, default=0.0
        Weights of up to this size are dropped.

    Returns
    -------
    list of Block
        The models, in single precision. Features have their numbers from before the gathering.
    """
    from mlbench.solvers.compiled.joint_descent import fit_blocks

    W = aligned_zeros(len(rows.used), LANES, np.dtype(np.float32))
    descent = loss == "logistic", np.float32(C), float(tol), int(max_passes)
    blocks = fit_blocks(rows[:3], rows.features, positives, descent, float(least_weight), W)
    return [Block(*block) for block in blocks]
