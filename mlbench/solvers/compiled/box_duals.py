"""Minimising ½bᵀHb − rᵀb, where each bᵢ lies between 0 and its bound, which may be negative.

The gradient is g = Hb − r. A row's share of the duality gap is the most that gᵢbᵢ could fall within
its bounds, and the primal value is the gap less the value here.
"""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel
from mlbench.solvers.lane_count import LANES

_FINITE = {"reassoc", "contract", "nnan", "nsz"}
# So many rows are transposed at a time, which then stay in the nearest cache.
_TILE = 128


@kernel(fastmath=_FINITE)
def descend(
    H: Array,
    orders: Array,
    targets: Array,
    bounds: Array,
    b: Array,
    fits: Array,
    tol: float,
    max_passes: int,
) -> None:
    """Update b (n) and its `fits` Hb by coordinate descent, with the rows in each of `orders`."""
    n = len(b)
    zero = b.dtype.type(0)
    for count in range(max_passes):
        gap = value = 0.0
        for i in range(n):
            gradient = fits[i] - targets[i]
            gap += gradient * b[i] - min(gradient * bounds[i], zero)
            value += b[i] * (gradient - targets[i])
        allowed_gap = tol * (gap - value / 2)
        if gap <= allowed_gap:
            return
        # An update costs a whole row of H, so it is spared where the gap is small enough already.
        negligible = allowed_gap / n
        for i in orders[count % len(orders)]:
            gradient, bound = fits[i] - targets[i], bounds[i]
            if gradient * b[i] - min(gradient * bound, zero) <= negligible:
                continue
            old = b[i]
            unbounded = old - gradient / max(H[i, i], 1e-30)
            b[i] = min(max(unbounded, min(bound, zero)), max(bound, zero))
            step = b[i] - old
            for j in range(n):
                fits[j] += step * H[i, j]


@kernel
def into_lanes(rows: Array, lanes: Array) -> None:
    """Copy each of m rows (m × n) into its lane (n × LANES), several times as fast as NumPy."""
    m, n = rows.shape
    for first in range(0, n, _TILE):
        for lane in range(m):
            for i in range(np.uint64(first), np.uint64(min(first + _TILE, n))):
                lanes[i, lane] = rows[lane, i]


@kernel
def out_of_lanes(lanes: Array, rows: Array) -> None:
    """Undo `into_lanes`."""
    m, n = rows.shape
    for first in range(0, n, _TILE):
        for lane in range(m):
            for i in range(np.uint64(first), np.uint64(min(first + _TILE, n))):
                rows[lane, i] = lanes[i, lane]


@kernel(fastmath=_FINITE)
def advance(state: Array, gradient_changes: Array, shares: Array, step_sizes: Array) -> Array:
    """Take a share of each lane's step, and then propose the next by projected gradient.

    `state` holds b, g, the bounds and the steps, each n × LANES. `gradient_changes` is H times the
    steps. Returns each lane's duality gap, with −gᵀs and sᵀs for its new step s.
    """
    zero = state.dtype.type(0)
    b, gradients, bounds, steps = state[0], state[1], state[2], state[3]
    sums = np.zeros((3, LANES), state.dtype)
    for i in range(len(b)):
        for lane in range(LANES):
            point = b[i, lane] + shares[lane] * steps[i, lane]
            gradient = gradients[i, lane] + shares[lane] * gradient_changes[i, lane]
            bound = bounds[i, lane]
            unbounded = point - step_sizes[lane] * gradient
            step = min(max(unbounded, min(bound, zero)), max(bound, zero)) - point
            b[i, lane], gradients[i, lane], steps[i, lane] = point, gradient, step
            sums[0, lane] += gradient * point - min(gradient * bound, zero)
            sums[1, lane] -= gradient * step
            sums[2, lane] += step * step
    return sums
