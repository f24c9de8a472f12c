"""Dual coordinate descent for several labels at once, one in each vector lane."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel
from mlbench.solvers.compiled.lanes import combine, lanes_beyond, lowest_bit, spread
from mlbench.solvers.joint_hinge import LANES

_ONE = np.uint64(1)


@kernel
def gather_rows(
    starts: Array, columns: Array, values: Array, picked: Array, width: int
) -> tuple[Array, Array, Array, Array]:
    """Copy some rows of a CSR matrix in single precision, without the columns that they lack.

    Returns the copy's three arrays, and the first matrix's numbers of its columns, which rise.
    """
    new_starts = np.zeros(len(picked) + 1, np.int64)
    for place, row in enumerate(picked):
        new_starts[place + 1] = new_starts[place] + starts[row + 1] - starts[row]
    new_columns = np.empty(new_starts[-1], np.uint32)
    new_values = np.empty(new_starts[-1], np.float32)

    # A bit for each column is quick to clear and to read in order, however few are used.
    is_used = np.zeros(width // 64 + 1, np.uint64)
    entry = np.uint64(0)
    for row in picked:
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column = np.uint32(columns[at])
            new_columns[entry], new_values[entry] = column, values[at]
            is_used[column >> 6] |= _ONE << np.uint64(column & 63)
            entry += _ONE

    used = np.empty(min(width, len(new_columns)), np.int64)
    renumbered = np.empty(width, np.uint32)
    n_used = 0
    for word, bits in enumerate(is_used):
        while bits:
            used[n_used] = 64 * word + lowest_bit(bits)
            renumbered[used[n_used]] = n_used
            n_used += 1
            bits &= bits - _ONE
    for at in range(len(new_columns)):
        new_columns[at] = renumbered[new_columns[at]]
    return new_starts, new_columns, new_values, used[:n_used]


@kernel(fastmath={"reassoc"})
def _square_lengths(starts: Array, values: Array) -> Array:
    lengths = np.empty(len(starts) - 1, np.float32)
    for row in range(len(lengths)):
        total = np.float32(0)
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += values[at] * values[at]
        lengths[row] = total
    return lengths


@kernel
def descend_together(
    rows: tuple,
    is_positive: Array,
    n_labels: int,
    C: float,
    tol: float,
    max_passes: int,
    W: Array,
) -> Array:
    """Fit W (d × LANES, zero at first) as `fit_joint_hinge` describes, and return the intercepts.

    `is_positive` is n × LANES, and only its first `n_labels` columns count.
    """
    starts, columns, values = rows
    n = len(is_positive)
    diagonal = np.float32(0.5 / C)  # what the squared loss adds to the dual's Hessian
    rates = np.float32(1) / (_square_lengths(starts, values) + np.float32(1) + diagonal)
    duals = np.zeros((n, LANES), np.float32)
    intercepts, steps = np.zeros(LANES, np.float32), np.zeros((1, LANES), np.float32)
    margins = np.empty((1, LANES), np.float32)
    is_label = (np.arange(LANES) < n_labels).astype(np.float32)
    order = np.arange(n)
    random = np.uint64(1)

    for _ in range(max_passes):
        for place in range(n - 1):
            random = random * np.uint64(6364136223846793005) + _ONE
            pick = place + np.int64((random >> np.uint64(32)) * np.uint64(n - place) >> 32)
            order[place], order[pick] = order[pick], order[place]

        has_converged = True
        for row in order:
            combine(margins, 0, W, columns, values, starts[row], starts[row + 1])
            for lane in range(LANES):
                sign = np.float32(1) if is_positive[row, lane] else np.float32(-1)
                dual = duals[row, lane]
                shortfall = np.float32(1) - sign * (margins[0, lane] + intercepts[lane])
                step = max((shortfall - diagonal * dual) * rates[row], -dual) * is_label[lane]
                duals[row, lane] = dual + step
                steps[0, lane] = sign * step
                intercepts[lane] += sign * step
            if lanes_beyond(steps, 0, 0, LANES):
                spread(W, columns, values, starts[row], starts[row + 1], steps, LANES)
                if lanes_beyond(steps, 0, tol * rates[row], LANES):
                    has_converged = False
        if has_converged:
            break
    return intercepts


@kernel
def large_weights(W: Array, features: Array, least: float, places: Array) -> Array:
    """Return the weights of W (d × LANES) whose size exceeds `least`, row after row.

    `places` is filled from its start with their feature × LANES + lane.
    """
    weights = np.empty(W.size, W.dtype)
    count = 0
    for row in range(len(W)):
        bits = lanes_beyond(W, row, least, LANES)
        while bits:
            lane = lowest_bit(bits)
            places[count], weights[count] = features[row] * LANES + lane, W[row, lane]
            count += 1
            bits &= bits - _ONE
    return weights[:count].copy()
