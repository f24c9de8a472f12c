"""The steps of training a network, which compute only what dropout and the rectifiers let through.

A *strip* is LANES of the h hidden units, and there are S strips. The arguments are:

- `A`, S × d × LANES, and `B`, h × L: the layers' weights. Their intercepts are `a` and `b`.
- `batch`, n × d: some rows' features, as the three arrays of a CSR matrix.
- `is_kept`, n × S: the strips that dropout leaves to each row.
- `hidden`, n·S × LANES: a value for each row and unit, of which only the kept strips' are read.
- `fired`, n × h: the outputs of the units that are above zero and not dropped, as CSR arrays too.
- `draws` and `bar`: a random integer for each candidate in turn. Those below the bar are dropped.

Positions are unsigned, which spares Numba its check for a negative index.
"""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel
from mlbench.solvers.compiled.lanes import combine, lanes_beyond, lowest_bit, spread
from mlbench.solvers.lane_count import LANES

# Where each row starts, and the entries' columns and values.
Entries = tuple[Array, Array, Array]

_ZERO, _HALF = np.float32(0), np.float32(0.5)


@kernel
def take_rows(X: Entries, rows: Array, draws: Array, bar: int, batch: Entries) -> None:
    """Copy some rows of X to `batch`, without the entries that are dropped."""
    all_starts, all_columns, all_values = X
    starts, columns, values = batch
    drawn = count = np.uint64(0)
    starts[0] = 0
    for place in range(len(rows)):
        for at in range(all_starts[rows[place]], all_starts[rows[place] + 1]):
            # A dropped entry is overwritten by the next, so no branch has to be guessed.
            columns[count], values[count] = all_columns[at], all_values[at]
            count += np.uint64(draws[drawn] >= bar)
            drawn += np.uint64(1)
        starts[place + 1] = count


@kernel
def first_layer(A: Array, a: Array, batch: Entries, is_kept: Array, hidden: Array) -> None:
    """Set the kept strips of `hidden` to max(0, XA + a), for the batch's rows X."""
    starts, columns, values = batch
    n, n_strips = is_kept.shape
    # Strip by strip, so that the common features' weights stay in the cache.
    for strip in range(n_strips):
        weights, intercepts = A[strip], a[strip * LANES :]
        for row in range(n):
            if is_kept[row, strip]:
                place = row * n_strips + strip
                combine(hidden, place, weights, columns, values, starts[row], starts[row + 1])
                for lane in range(len(hidden[place])):
                    hidden[place, lane] = max(hidden[place, lane] + intercepts[lane], _ZERO)


@kernel
def list_fired(
    hidden: Array, is_kept: Array, draws: Array, bar: int, scale: float, fired: Entries
) -> None:
    """List in `fired` the units of the kept strips that are above zero and not dropped, scaled."""
    starts, units, outputs = fired
    n, n_strips = is_kept.shape
    drawn = count = np.uint64(0)
    starts[0] = 0
    for row in range(n):
        for strip in range(n_strips):
            if is_kept[row, strip]:
                place = row * n_strips + strip
                positive_lanes = lanes_beyond(hidden, place, _ZERO, LANES)
                while positive_lanes:
                    lane = lowest_bit(positive_lanes)
                    positive_lanes &= positive_lanes - np.uint64(1)
                    units[count], outputs[count] = strip * LANES + lane, scale * hidden[place, lane]
                    count += np.uint64(draws[drawn] >= bar)
                    drawn += np.uint64(1)
        starts[row + 1] = count


@kernel
def second_layer(B: Array, b: Array, fired: Entries, half_scores: Array) -> None:
    """Set `half_scores` (n × L) to (HB + b)/2, for the outputs H of the units that fired."""
    starts, units, outputs = fired
    for row in range(len(half_scores)):
        combine(half_scores, row, B, units, outputs, starts[row], starts[row + 1])
        for label in range(len(b)):
            half_scores[row, label] = _HALF * (half_scores[row, label] + b[label])


@kernel
def to_errors(tanhs: Array, Y: Array, in_b: Array) -> None:
    """Turn tanh(s/2) into σ(s) − y in place, and add its rows to `in_b`. Y may lack padding."""
    for row in range(len(Y)):
        for label in range(Y.shape[1]):
            error = _HALF * tanhs[row, label] + _HALF - np.float32(Y[row, label])
            tanhs[row, label] = error
            in_b[label] += error


@kernel(fastmath=True)
def back_propagate(
    B: Array, fired: Entries, errors: Array, scale: float, out: tuple[Array, Array, Array, Array]
) -> None:
    """Pass the gradient in the scores, `errors` (n × L), back through the second layer.

    `out` gets the gradient in the hidden units' inputs (n × h, from zeros), each of its rows'
    squared length (from zeros), and the gradients in a and in B.
    """
    starts, units, outputs = fired
    in_hidden, squared_lengths, in_a, in_B = out
    n, h = in_hidden.shape

    # Sorted by unit, the entries read each row of B once. Every unit has room for n of them.
    ends = np.empty(h, np.uint64)
    for unit in range(h):
        ends[unit] = unit * n
    sorted_rows, sorted_outputs = np.empty(h * n, np.uint32), np.empty(h * n, np.float32)
    for row in range(n):
        for at in range(starts[row], starts[row + 1]):
            slot = ends[units[at]]
            sorted_rows[slot], sorted_outputs[slot] = row, outputs[at]
            ends[units[at]] = slot + np.uint64(1)

    for unit in range(h):
        start, end = np.uint64(unit * n), ends[unit]
        combine(in_B, unit, errors, sorted_rows, sorted_outputs, start, end)
        total = _ZERO
        for at in range(start, end):
            row, slope = sorted_rows[at], _ZERO
            for label in range(B.shape[1]):
                slope += B[unit, label] * errors[row, label]
            slope *= scale
            in_hidden[row, unit] = slope
            squared_lengths[row] += slope * slope
            total += slope
        in_a[unit] = total


@kernel(fastmath=True)
def scale_by_adagrad(
    batch: Entries, factors: Array, mean_squares: Array, sums: Array, floor: float
) -> None:
    """Add each xᵢⱼ²·mean_squaresᵢ to sumsⱼ, and then multiply xᵢⱼ by factorsᵢ/√(sumsⱼ + floor).

    A row whose factor is zero is left out of both.
    """
    starts, columns, values = batch
    for row in range(len(factors)):
        if factors[row]:
            mean_square = mean_squares[row]
            for at in range(starts[row], starts[row + 1]):
                sums[columns[at]] += values[at] * values[at] * mean_square
    for row in range(len(factors)):
        if factors[row]:
            factor = factors[row]
            for at in range(starts[row], starts[row + 1]):
                values[at] *= factor / np.sqrt(sums[columns[at]] + floor)


@kernel
def add_to_first_layer(A: Array, batch: Entries, is_kept: Array, hidden: Array) -> None:
    """Add XᵀH to A, for the batch's rows X and the kept strips H of `hidden`."""
    starts, columns, values = batch
    n, n_strips = is_kept.shape
    # The last strips were read last, so they are the likeliest to be in the cache.
    for strip in range(n_strips - 1, -1, -1):
        weights = A[strip]
        for row in range(n):
            if is_kept[row, strip]:
                steps = hidden[row * n_strips + strip]
                spread(weights, columns, values, starts[row], starts[row + 1], steps, LANES)


@kernel
def swap_lanes(first: Array, second: Array, is_swapped: Array) -> None:
    """Exchange some columns between two strips' weights, each d × LANES."""
    for row in range(len(first)):
        for lane in range(len(is_swapped)):
            one, other = first[row, lane], second[row, lane]
            first[row, lane] = other if is_swapped[lane] else one
            second[row, lane] = one if is_swapped[lane] else other
