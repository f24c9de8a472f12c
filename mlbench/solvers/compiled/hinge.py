"""Dual coordinate descent for one label's squared hinge, on CSR rows."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel

_ANY_ORDER = {"reassoc", "contract"}
# All the rows are checked again after this many passes over the active ones.
_PASSES = 4
# A row with no dual rests once it is this far beyond the margin, and a check wakes it within this.
_RESTS_BEYOND = 0.2
_WAKES_WITHIN = 0.1


@kernel(fastmath=_ANY_ORDER, inline="always")
def _dot(rows: tuple, row: int, w: Array) -> float:
    """Return xᵀw for one row."""
    starts, columns, values = rows
    total = 0.0
    for at in range(starts[row], starts[row + 1]):
        total += values[at] * w[columns[at]]
    return total


@kernel(inline="always")
def _add(rows: tuple, row: int, step: float, w: Array) -> None:
    """Add step·x to w, for one row."""
    starts, columns, values = rows
    for at in range(starts[row], starts[row + 1]):
        w[columns[at]] += step * values[at]


@kernel(fastmath=_ANY_ORDER)
def descend(
    rows: tuple,
    lengths: Array,
    signs: Array,
    cost: float,
    duals: Array,
    b: float,
    w: Array,
    tol: float,
    max_passes: int,
) -> tuple[float, float, int, bool]:
    """Minimise ½‖w‖² + cost·Σᵢ max(0, 1 − yᵢ(wᵀxᵢ + b))² through its dual (Hsieh et al., 2008).

    `duals` (n) and `w` (d, zero at first) are changed in place; `lengths` holds each ‖xᵢ‖². A free
    b adds the constraint Σᵢ αᵢyᵢ = 0, which the method of multipliers meets, with b as multiplier.
    Returns b, the objective, the passes made, and whether the gap fell to `tol` of the objective.
    """
    np.random.seed(0)  # noqa: NPY002 - Numba keeps this generator for each thread
    n = len(signs)
    diagonal = 0.5 / cost  # what the squared loss adds to the dual's Hessian
    stiffness = 0.1 * lengths.mean() + 0.01 / cost  # the weight of the constraint's square
    imbalance = 0.0  # Σᵢ αᵢyᵢ
    for row in range(n):
        if duals[row]:
            _add(rows, row, duals[row] * signs[row], w)
            imbalance += duals[row] * signs[row]

    active = np.arange(n)
    n_active, passes = n, 0
    while True:
        for _ in range(_PASSES):
            n_kept = 0
            for place in range(n_active):
                # The active rows are shuffled as they are visited.
                pick = place + int(np.random.random() * (n_active - place))  # noqa: NPY002
                row, active[pick] = active[pick], active[place]
                slope = signs[row] * (_dot(rows, row, w) + b) - 1 + diagonal * duals[row]
                step = max(-slope / (lengths[row] + stiffness + diagonal), -duals[row])
                if step:
                    duals[row] += step
                    _add(rows, row, step * signs[row], w)
                    imbalance += step * signs[row]
                    b += stiffness * step * signs[row]
                if duals[row] or slope < _RESTS_BEYOND:
                    active[n_kept] = row
                    n_kept += 1
            n_active = n_kept
            passes += 1
            b += 0.5 * stiffness * imbalance

        # Check every row, for the duality gap and for those that must wake.
        objective = 0.5 * np.sum(w * w)
        gap = stiffness * imbalance**2
        n_active = 0
        for row in range(n):
            shortfall = 1 - signs[row] * (_dot(rows, row, w) + b)
            loss = cost * max(shortfall, 0.0) ** 2
            objective += loss
            gap += loss + duals[row] * (diagonal * duals[row] / 2 - shortfall)
            if duals[row] or shortfall > -_WAKES_WITHIN:
                active[n_active] = row
                n_active += 1
        if gap <= tol * objective or passes >= max_passes:
            return b, objective, passes, gap <= tol * objective
