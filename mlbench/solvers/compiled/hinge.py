"""Dual coordinate descent for one label's squared hinge, on CSR rows."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel

_ANY_ORDER = {"reassoc", "contract"}
# All the rows are checked again after this many passes over the active ones.
_PASSES = 4


@kernel(fastmath=_ANY_ORDER, inline="always")
def _dot(rows: tuple, row: int, w: Array) -> float:
    starts, columns, values = rows
    total = 0.0
    for at in range(starts[row], starts[row + 1]):
        total += values[at] * w[columns[at]]
    return total


@kernel(inline="always")
def _add(rows: tuple, row: int, step: float, w: Array) -> None:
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
    n, diagonal, stiffness = len(signs), 0.5 / cost, 0.1 * lengths.mean() + 0.01 / cost
    active, count, balance, passes = np.arange(n), n, 0.0, 0
    for row in range(n):
        if duals[row]:
            _add(rows, row, duals[row] * signs[row], w)
            balance += duals[row] * signs[row]
    while True:
        for _ in range(_PASSES):
            kept = 0
            for at in range(count):
                pick = at + int(np.random.random() * (count - at))  # noqa: NPY002
                row, active[pick] = active[pick], active[at]
                slope = signs[row] * (_dot(rows, row, w) + b) - 1 + diagonal * duals[row]
                step = max(-slope / (lengths[row] + stiffness + diagonal), -duals[row])
                if step:
                    duals[row] += step
                    _add(rows, row, step * signs[row], w)
                    balance += step * signs[row]
                    b += stiffness * step * signs[row]
                # A row that is well beyond the margin rests until the next check.
                if duals[row] or slope < 0.2:
                    active[kept], kept = row, kept + 1
            count, passes = kept, passes + 1
            b += 0.5 * stiffness * balance
        objective, gap, count = 0.5 * np.sum(w * w), stiffness * balance**2, 0
        for row in range(n):
            shortfall = 1 - signs[row] * (_dot(rows, row, w) + b)
            loss = cost * max(shortfall, 0.0) ** 2
            objective += loss
            gap += loss + duals[row] * (diagonal * duals[row] / 2 - shortfall)
            if duals[row] or shortfall > -0.1:
                active[count], count = row, count + 1
        if gap <= tol * objective or passes >= max_passes:
            return b, objective, passes, gap <= tol * objective
