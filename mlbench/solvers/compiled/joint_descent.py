"""Dual coordinate descent for several problems at once, one in each vector lane.

`solvers/joint_descent.py` describes the objectives and the arrays. A row's dual variable is kept
with its sign, so that W = Σᵢ dualᵢ·xᵢ for every loss.
"""

from typing import Any

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel, subkernel
from mlbench.solvers.compiled.lanes import lanes_beyond, lowest_bit, prefetch
from mlbench.solvers.compiled.vectors import (
    exp,
    filled,
    lane_sum,
    larger,
    load,
    log1p,
    smaller,
    store,
)
from mlbench.solvers.lane_count import LANES

Vector = Any
# It stays unsigned, which saves a test at every index, only if the numbers beside it are too.
Unsigned = Any

LOSS_NUMBERS = {"squared-hinge": 0, "logistic": 1, "softmax": 2}
_HINGE, _LOGISTIC, _SOFTMAX = LOSS_NUMBERS.values()

_ONE = np.uint64(1)
_LINE = 16  # numbers in a cache line
# The processor foresees the rest of a row by itself, once it has read so many entries.
_PREFETCHED_ENTRIES = 64
# After a pass, the rows that gained so many times the mean are visited again.
_BUSY = 2
# A step is not worth taking if it gains less than this share of the last pass's mean.
_IDLE = 0.02
# Far from the optimum the duals may crawl at an even pace, so that pass t gains about 1/t of their
# size. A gain must be within this share of that, to show that they have settled.
_CRAWL = 0.3
# A probability is never taken to be below the exponential of this, since subnormals are slow.
_LEAST_EXPONENT = -30
# Single precision could not tell a probability from 1 if its log-odds were higher.
_MOST_LOG_ODDS = 15

# These allocate nothing, so they need not count references, which would take longer than a step.
_inner = subkernel(_nrt=False)
_inlined = subkernel(_nrt=False, forceinline=True)


@kernel
def gather_rows(
    starts: Array, columns: Array, values: Array, picked: Array, width: int
) -> tuple[Array, Array, Array, Array, Array]:
    """Copy some rows of a CSR matrix in single precision, without the columns that they lack.

    Returns the copy's three arrays, the first matrix's numbers of its columns, which rise, and the
    rows' square lengths.
    """
    new_starts = np.zeros(len(picked) + 1, np.int64)
    for place, row in enumerate(picked):
        new_starts[place + 1] = new_starts[place] + starts[row + 1] - starts[row]
    new_columns = np.empty(new_starts[-1], np.uint32)
    new_values = np.empty(new_starts[-1], np.float32)
    square_lengths = np.empty(len(picked), np.float32)

    # A bit for each column is quick to clear and to read in order, however few are used.
    is_used = np.zeros(width // 64 + 1, np.uint64)
    entry = np.uint64(0)
    for place, row in enumerate(picked):
        ahead = picked[min(place + 4, len(picked) - 1)]
        _prefetch_run(columns, starts[ahead], starts[ahead + 1])
        _prefetch_run(values, starts[ahead], starts[ahead + 1])
        square_length = 0.0
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column = np.uint32(columns[at])
            new_columns[entry], new_values[entry] = column, values[at]
            is_used[column >> 6] |= _ONE << np.uint64(column & 63)
            square_length += values[at] * values[at]
            entry += _ONE
        square_lengths[place] = square_length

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
    return new_starts, new_columns, new_values, used[:n_used], square_lengths


@_inlined
def _prefetch_run(array: Array, start: int, end: int) -> None:
    for at in range(start, min(end, start + _PREFETCHED_ENTRIES) + _LINE - 1, _LINE):
        prefetch(array, at)


@_inlined
def _product(rows: Any, row: int, W: Array, plane: int) -> Vector:
    """Return xᵀW[plane] for a row x. Two sums take turns, so that neither waits for itself."""
    first = plane * W.shape[1]
    even, odd = filled(0), filled(0)
    at, end = np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])
    while at + _ONE < end:
        even += rows.values[at] * load(W, first + rows.columns[at])
        odd += rows.values[at + _ONE] * load(W, first + rows.columns[at + _ONE])
        at += _ONE + _ONE
    if at < end:
        even += rows.values[at] * load(W, first + rows.columns[at])
    return even + odd


@_inlined
def _score(rows: Any, links: Any, block: Any, row: int) -> None:
    """Put a row's scores in `block.scores`: those of classes 1 to P, and then that of class 0."""
    n_planes = len(block.W)
    of_first_class = filled(0)
    for plane in range(n_planes):
        product = _product(rows, row, block.W, plane)
        if len(links.used):
            product += _product(links, row, block.link_weights, plane)
        of_first_class = of_first_class - product
        store(block.scores, plane, product + load(block.intercepts, plane))
    store(block.scores, n_planes, of_first_class)


@_inlined
def _add_row(rows: Any, links: Any, block: Any, row: int, plane: int, step: Vector) -> None:
    """Change the weights as a step in a row's dual variables does."""
    W, first = block.W, plane * block.W.shape[1]
    for at in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
        place = first + rows.columns[at]
        store(W, place, load(W, place) + rows.values[at] * step)
    if len(links.used):
        for at in range(np.uint64(links.starts[row]), np.uint64(links.starts[row + 1])):
            link = links.columns[at]
            change = load(block.sees_link, link) * step
            store(block.link_weights, link, load(block.link_weights, link) + change)
    store(block.dual_sums, plane, load(block.dual_sums, plane) + step)


# Each kind of step returns a row's part of the duality gap, and twice what its step would gain.
# The step itself goes in `block.steps`.


@_inlined
def _binary_step(
    block: Any, row: int, loss: int, C: float, square_length: Vector
) -> tuple[Vector, Vector]:
    """Take the squared hinge's exact step, or one towards the logistic loss's C·σ(−margin).

    That is Newton's, with the least curvature that the dual has on the way, so that it gains.
    """
    sign = 2 * load(block.classes, row) - 1
    margin, dual = sign * load(block.scores, 0), sign * load(block.duals, row)
    curvature = square_length + load(block.stiffness, 0)
    if loss == _HINGE:
        diagonal = 0.5 / C  # what the squared loss adds to the dual's Hessian
        shortfall = 1 - margin
        slope = shortfall - diagonal * dual
        step = larger(slope * (1 / (curvature + diagonal)), 0 - dual)
        error = larger(shortfall, 0) - diagonal * dual
        gap = C * error * error - dual * smaller(shortfall, 0)
    else:
        share = dual * (1 / C)
        target = 1 / (1 + exp(smaller(larger(margin, -_MOST_LOG_ODDS), -_LEAST_EXPONENT)))
        nearest_to_half = smaller(larger(smaller(share, target), 0.5), larger(share, target))
        variance = nearest_to_half * (1 - nearest_to_half)
        error = target - share
        slope = error / variance
        step = C * error / (1 + C * curvature * variance)
        gap = 0.5 * C * error * slope
    store(block.steps, 0, sign * step)
    return gap, step * slope


@_inlined
def _exponentiate(scores: Array) -> tuple[Vector, Vector]:
    """Replace the classes' scores z by exp(z − highest). Return the highest, and their sum."""
    highest, total = load(scores, 0), filled(0)
    for k in range(len(scores)):
        highest = larger(highest, load(scores, k))
    for k in range(len(scores)):
        power = exp(larger(load(scores, k) - highest, _LEAST_EXPONENT))
        store(scores, k, power)
        total += power
    return highest, total


@_inlined
def _softmax_step(block: Any, row: int, C: float, square_length: Vector) -> tuple[Vector, Vector]:
    """Take Newton's step in all of a row's classes, with the least curvature on the way.

    The duals stand for shares of the classes, y − dual/C. At the optimum those are the predicted
    probabilities. A multiplier keeps their sum at 1.
    """
    n_planes, classes = len(block.W), load(block.classes, row)
    inverse_total = 1 / _exponentiate(block.scores)[1]
    dual_sum, step_sum, give_sum = filled(0), filled(0), filled(0)
    gap, gain = filled(0), filled(0)
    for k in range(n_planes + 1):
        if k < n_planes:
            dual = load(block.duals, row * n_planes + k)
            dual_sum += dual
            share = (classes == k + 1) - dual * (1 / C)
        else:
            share = (classes == 0) + dual_sum * (1 / C)
        target = load(block.scores, k) * inverse_total
        variance = larger(larger(share, 0 - share), target)
        error = share - target
        rate = C / (1 + C * (square_length + load(block.stiffness, k)) * variance)
        step, give, slope = rate * error, rate * variance, error / variance
        store(block.steps, k, step)
        store(block.scores, k, give)  # how much of the step a unit of the multiplier takes
        step_sum += step
        give_sum += give
        gap += error * slope
        gain += step * slope
    multiplier = step_sum / give_sum
    for k in range(n_planes):
        store(block.steps, k, load(block.steps, k) - multiplier * load(block.scores, k))
    return 0.5 * C * gap, gain - multiplier * step_sum


@_inner
def _sweep(
    rows: Any, links: Any, block: Any, loss: int, C: float, count: int, weights: Vector, idle: float
) -> tuple[Vector, Vector]:
    """Visit the first rows of `block.order`. Return the duality gap, and the sum of |dual|.

    `block.gains` gets each row's gain, summed over the lanes with these weights. A row that gains
    no more than `idle` is left as it is.
    """
    order, n_planes = block.order, len(block.W)
    gaps, sizes = filled(0), filled(0)
    for place in range(count):
        # The processor cannot foresee a random order. Each stage needs what the last fetched.
        row, near, far = (
            order[place],
            order[min(place + 4, count - 1)],
            order[min(place + 8, count - 1)],
        )
        prefetch(rows.starts, far)
        prefetch(rows.square_lengths, far)
        prefetch(block.counts, far)
        prefetch(block.classes, far * LANES)
        for line in range(far * n_planes * LANES, (far + 1) * n_planes * LANES, _LINE):
            prefetch(block.duals, line)
        _prefetch_run(rows.columns, rows.starts[near], rows.starts[near + 1])
        _prefetch_run(rows.values, rows.starts[near], rows.starts[near + 1])

        _score(rows, links, block, row)
        square_length = filled(rows.square_lengths[row])
        if len(links.used):
            prefetch(links.starts, far)
            _prefetch_run(links.columns, links.starts[near], links.starts[near + 1])
            _prefetch_run(links.values, links.starts[near], links.starts[near + 1])
            square_length += _product(links, row, block.sees_link, np.int64(0))
        if loss == _SOFTMAX:
            gap, gain = _softmax_step(block, row, C * block.counts[row], square_length)
        else:
            gap, gain = _binary_step(block, row, loss, C * block.counts[row], square_length)
        gaps += gap
        block.gains[row] = lane_sum(gain * weights)

        is_busy = block.gains[row] > idle
        for plane in range(n_planes):
            dual = load(block.duals, row * n_planes + plane)
            if is_busy:
                step = load(block.steps, plane) * load(block.is_used, plane)
                dual += step
                store(block.duals, row * n_planes + plane, dual)
                shift = load(block.stiffness, plane) * step
                store(block.intercepts, plane, load(block.intercepts, plane) + shift)
                _add_row(rows, links, block, row, plane, step)
            sizes += larger(dual, 0 - dual)
    return gaps, sizes


@_inner
def _resume(rows: Any, links: Any, block: Any) -> Vector:
    """Build the weights from the duals, and return the sum of |dual|."""
    sizes, n_planes = filled(0), len(block.W)
    for plane in range(n_planes):
        for place in range(len(block.order)):
            row = block.order[place]
            dual = load(block.duals, row * n_planes + plane)
            sizes += larger(dual, 0 - dual)
            if lanes_beyond(block.duals, row * n_planes + plane, 0, LANES):
                _add_row(rows, links, block, row, plane, dual)
    return sizes


@kernel(_nrt=False)
def descend(
    rows: Any, links: Any, block: Any, loss: int, C: float, penalty: float, stop: Any, is_warm: bool
) -> tuple[int, bool]:
    """Fit a block, whose weights are zero at first. Return the passes, and whether it converged.

    `penalty` is the weight of ½b², 1 or 0. At the optimum, penalty·b is the sum of the duals. The
    method of multipliers meets that: a step moves b by a stiffness times itself, and between
    passes b moves by the stiffness times what is still missing.

    A pass over all the rows is followed by up to as many visits to those that gained the most.
    They count as part of a pass.
    """
    n, is_lane = len(block.order), load(block.is_used, 0)
    # The sum of |dual| is about the size of the objective, so it makes gaps and gains relative.
    lane_share = is_lane / lane_sum(is_lane)
    weights = lane_share / (_resume(rows, links, block) + 1e-30) if is_warm else lane_share
    is_relative, idle, visits, random = is_warm, 0.0, 0, np.uint64(1)
    while True:
        random = _shuffle(block.order, n, random)
        gaps, sizes = _sweep(rows, links, block, loss, C, n, weights, idle)
        visits += n
        gain = 0.0
        for place in range(n):
            gain += block.gains[block.order[place]]
        for plane in range(len(block.W)):
            missing = load(block.dual_sums, plane) - penalty * load(block.intercepts, plane)
            gaps += load(block.stiffness, plane) * missing * missing
        weights = lane_share / (sizes + 1e-30)

        is_small = gain <= min(stop.gain, _CRAWL * n / visits)
        has_slowed = is_relative and visits >= stop.patience * n and is_small
        has_converged = lane_sum(gaps * weights) <= stop.gap or has_slowed
        spare_visits = (stop.max_passes - 1) * n - visits
        if has_converged or spare_visits < 0:
            return (visits + n - 1) // n, has_converged

        if is_relative:
            idle, count, last_visit = _IDLE * gain / n, n, visits + min(n, spare_visits)
            while visits < last_visit and count > 1:
                count = min(_busy_first(block, count, _BUSY * gain / n), last_visit - visits)
                random = _shuffle(block.order, count, random)
                _sweep(rows, links, block, loss, C, count, weights, idle)
                visits += count
        is_relative = True
        for plane in range(len(block.W)):
            intercept = load(block.intercepts, plane)
            missing = load(block.dual_sums, plane) - penalty * intercept
            store(block.intercepts, plane, intercept + load(block.stiffness, plane) * missing)


@_inner
def _busy_first(block: Any, count: int, least_gain: float) -> int:
    """Of the first rows in the order, move those that gained enough to the front. Count them."""
    order, n_busy = block.order, 0
    for place in range(count):
        if block.gains[order[place]] > least_gain:
            order[place], order[n_busy] = order[n_busy], order[place]
            n_busy += 1
    return n_busy


@_inner
def _shuffle(order: Array, count: int, random: Unsigned) -> Unsigned:
    """Shuffle the first entries by a linear congruential generator, and return its next state."""
    for place in range(count - 1):
        random = random * np.uint64(6364136223846793005) + _ONE
        pick = place + np.int64((random >> np.uint64(32)) * np.uint64(count - place) >> 32)
        order[place], order[pick] = order[pick], order[place]
    return random


@kernel(_nrt=False)
def total_loss(rows: Any, links: Any, block: Any, loss: int) -> float:
    """Sum the loss over the rows, each as often as it counts, and over the lanes that are used."""
    total, n_planes = 0.0, len(block.W)
    for row in range(len(block.counts)):
        _score(rows, links, block, row)
        classes = load(block.classes, row)
        if loss == _SOFTMAX:
            true_score = (classes == 0) * load(block.scores, n_planes)
            for plane in range(n_planes):
                true_score += (classes == plane + 1) * load(block.scores, plane)
            highest, power_sum = _exponentiate(block.scores)
            losses = highest - true_score + log1p(power_sum - 1)
        else:
            error = (1 - 2 * classes) * load(block.scores, 0)
            if loss == _HINGE:
                losses = larger(1 + error, 0) * larger(1 + error, 0)
            else:
                exponent = larger(smaller(error, 0 - error), _LEAST_EXPONENT)
                losses = larger(error, 0) + log1p(exp(exponent))
        total += block.counts[row] * lane_sum(losses * load(block.is_used, 0))
    return total


@kernel(_nrt=False)
def copy_lanes(W: Array, features: Array, columns: Array, out: Array) -> None:
    """Set `out[features[j], columns[lane]]` to `W[j, lane]`."""
    for at in range(len(features)):
        for lane in range(len(columns)):
            out[np.uint64(features[at]), np.uint64(columns[lane])] = W[at, lane]


@kernel(_nrt=False)
def large_weights(W: Array, features: Array, least: float, places: Array, weights: Array) -> int:
    """List the places and values of the weights whose size exceeds `least`, and count them.

    W (d × LANES) has the weights of these features. A place is feature × LANES + W's column.
    """
    count = 0
    for row in range(len(W)):
        bits = lanes_beyond(W, row, least, LANES)
        while bits:
            lane = lowest_bit(bits)
            places[count], weights[count] = features[row] * LANES + lane, W[row, lane]
            count += 1
            bits &= bits - _ONE
    return count
