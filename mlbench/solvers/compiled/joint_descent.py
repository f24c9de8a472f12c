"""Dual coordinate descent for several labels at once, one in each vector lane."""

from typing import Any

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel
from mlbench.solvers.compiled.lanes import combine, lanes_beyond, lowest_bit, prefetch, spread
from mlbench.solvers.lane_count import LANES

# These stay in single precision, and unsigned, only if every constant beside them is cast too.
Single = Any
Unsigned = Any

_ONE = np.uint64(1)
_LINE = 16  # numbers in a cache line
# The weights of so many features stay in the nearer caches by themselves.
_CACHED_FEATURES = 16384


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
    for place, row in enumerate(picked):
        ahead = picked[min(place + 4, len(picked) - 1)]
        _prefetch_run(columns, starts[ahead], starts[ahead + 1])
        _prefetch_run(values, starts[ahead], starts[ahead + 1])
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


@kernel(inline="always")
def _sigmoid(z: Single) -> Single:
    """Return 1/(1 + e⁻ᶻ) to five digits. A loop that called `exp` could not be vectorised."""
    one = np.float32(1)
    x = min(max(z, np.float32(-24)), np.float32(24)) * np.float32(-1 / 32)
    power = one + x * np.float32(1 / 7)  # Taylor's series, and then five squarings
    for order in range(6, 0, -1):
        power = one + power * x * np.float32(1 / order)
    for _ in range(5):
        power *= power
    return one / (one + power)


@kernel(inline="always")
def _hinge_step(
    margin: Single, dual: Single, square_length: Single, C: Single
) -> tuple[Single, Single]:
    """Return the best change in a row's dual variable, and the slope that it removes."""
    diagonal = np.float32(0.5) / C  # what the squared loss adds to the dual's Hessian
    curvature = square_length + diagonal
    step = max((np.float32(1) - margin - diagonal * dual) * (np.float32(1) / curvature), -dual)
    return step, step * curvature


@kernel(inline="always")
def _logistic_step(
    margin: Single, dual: Single, square_length: Single, C: Single
) -> tuple[Single, Single]:
    """Return a change in a row's dual variable, and how far that is from its target, over C.

    At the optimum the variable is C·σ(−margin). This is Newton's step towards that, with the least
    curvature that the dual has on the way, so that it always gains.
    """
    share, target = dual * (np.float32(1) / C), _sigmoid(-margin)
    nearest_to_half = min(max(np.float32(0.5), min(share, target)), max(share, target))
    variance = nearest_to_half * (np.float32(1) - nearest_to_half)
    return C * (target - share) / (np.float32(1) + C * square_length * variance), target - share


@kernel
def descend_together(
    rows: tuple,
    is_positive: Array,
    is_logistic: bool,
    C: float,
    tol: float,
    max_passes: int,
    W: Array,
) -> tuple[Array, bool]:
    """Fit W (d × LANES, zero at first) as `fit_jointly` describes.

    Returns the intercepts, and whether `tol` was met.
    `is_positive` has a column for each label, and at most LANES.
    """
    starts, columns, values = rows
    n, n_labels = is_positive.shape
    signs = np.full((n, LANES), -1, np.int8)
    for row in range(n):
        for lane in range(n_labels):
            signs[row, lane] += 2 * is_positive[row, lane]
    square_lengths = _square_lengths(starts, values) + np.float32(1)  # with the intercept's 1
    duals = np.zeros((n, LANES), np.float32)
    intercepts = np.zeros(LANES, np.float32)
    products = np.empty((1, LANES), np.float32)
    steps, residuals = np.empty_like(products), np.empty_like(products)
    is_label = (np.arange(LANES) < n_labels).astype(np.float32)
    order: Array = np.arange(n)
    random = _ONE

    for _ in range(max_passes):
        random = _shuffle(order, random)
        has_converged = True
        for place, row in enumerate(order):
            # The processor cannot foresee a random order. Each stage needs what the last fetched.
            far, near = order[min(place + 8, n - 1)], order[min(place + 4, n - 1)]
            prefetch(starts, far)
            prefetch(square_lengths, far)
            prefetch(signs, far * LANES)
            _prefetch_run(duals, far * LANES, (far + 1) * LANES)
            _prefetch_run(columns, starts[near], starts[near + 1])
            _prefetch_run(values, starts[near], starts[near + 1])
            if len(W) > _CACHED_FEATURES:
                following = order[min(place + 1, n - 1)]
                for at in range(np.uint64(starts[following]), np.uint64(starts[following + 1])):
                    prefetch(W, columns[at] * LANES)
                    prefetch(W, columns[at] * LANES + _LINE)

            combine(products, 0, W, columns, values, starts[row], starts[row + 1])
            square_length = square_lengths[row]
            for lane in range(LANES):
                sign = np.float32(signs[row, lane])
                margin, dual = sign * (products[0, lane] + intercepts[lane]), duals[row, lane]
                if is_logistic:
                    step, residual = _logistic_step(margin, dual, square_length, C)
                else:
                    step, residual = _hinge_step(margin, dual, square_length, C)
                step *= is_label[lane]
                duals[row, lane] = dual + step
                intercepts[lane] += sign * step
                steps[0, lane], residuals[0, lane] = sign * step, residual * is_label[lane]
            if lanes_beyond(steps, 0, 0, LANES):
                spread(W, columns, values, starts[row], starts[row + 1], steps, LANES)
            if lanes_beyond(residuals, 0, tol, LANES):
                has_converged = False
        if has_converged:
            return intercepts[:n_labels], True
    return intercepts[:n_labels], False


@kernel(inline="always")
def _prefetch_run(array: Array, start: int, end: int) -> None:
    for at in range(start, end + _LINE, _LINE):
        prefetch(array, at)


@kernel
def _shuffle(order: Array, random: Unsigned) -> Unsigned:
    """Shuffle by a linear congruential generator, and return its next state."""
    for place in range(len(order) - 1):
        random = random * np.uint64(6364136223846793005) + _ONE
        pick = place + np.int64((random >> np.uint64(32)) * np.uint64(len(order) - place) >> 32)
        order[place], order[pick] = order[pick], order[place]
    return random


@kernel
def mark_positives(starts: Array, positions: Array, n_rows: int) -> Array:
    """Return rows × labels, where label j marks the rows `positions[starts[j]:starts[j + 1]]`."""
    is_positive = np.zeros((n_rows, len(starts) - 1), np.bool_)
    for label in range(len(starts) - 1):
        for at in range(starts[label], starts[label + 1]):
            is_positive[positions[at], label] = True
    return is_positive


@kernel
def large_weights(W: Array, features: Array, least: float) -> tuple[Array, Array]:
    """Return the places and the values of the weights whose size exceeds `least`, row after row.

    W (d × LANES) has the weights of these features. A place is feature × LANES + W's column.
    """
    places, weights = np.empty(W.size, features.dtype), np.empty(W.size, W.dtype)
    count = 0
    for row in range(len(W)):
        bits = lanes_beyond(W, row, least, LANES)
        while bits:
            lane = lowest_bit(bits)
            places[count], weights[count] = features[row] * LANES + lane, W[row, lane]
            count += 1
            bits &= bits - _ONE
    return places[:count].copy(), weights[:count].copy()


@kernel
def fit_blocks(
    rows: tuple, features: Array, positives: tuple, descent: tuple, least: float, W: Array
) -> list[tuple]:
    """Fit each block of labels in W. It is one call, since threads take turns between calls."""
    starts, positions = positives
    is_logistic, C, tol, max_passes = descent
    blocks = []
    for first in range(0, len(starts) - 1, LANES):
        if first:
            W.reshape(-1)[:] = 0
        is_positive = mark_positives(starts[first : first + LANES + 1], positions, len(rows[0]) - 1)
        b, has_converged = descend_together(rows, is_positive, is_logistic, C, tol, max_passes, W)
        places, weights = large_weights(W, features, least)
        blocks.append((places, weights, b, has_converged))
    return blocks
