"""The passes of a round of AdaBoost.MH.

Labels come in blocks, and `weights` is blocks × n × lanes. A block's lanes have the weights of its
positive pairs, and then those of its negative ones. Lanes that no label fills are zero.
"""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel
from mlbench.solvers.compiled.lanes import spread

# The weights of so many labels stay in the processor's cache while every stump is tried.
BLOCK_LABELS = 16
_LANES = 2 * BLOCK_LABELS
# A smaller weight is nothing beside the smoothing, and would soon be a slow subnormal.
_LEAST_WEIGHT = np.float32(1e-18)


@kernel(fastmath=True)
def stump_gains(sums: Array, totals: Array, depths: Array) -> Array:
    """Return how far each stump lowers Σ √(W₊W₋), summed over its two sides and the labels.

    `sums` has the weights of each bin (blocks × bins × lanes), and `totals` those of all the rows.
    A stump fires for its own bin, and for as many before it as its depth.
    """
    m, zero = sums.shape[2] // 2, np.float32(0)
    gains, unsplit = np.zeros(len(depths)), np.empty(m, np.float32)
    fired, total = np.zeros(2 * m, np.float32), np.empty(2 * m, np.float32)
    for block in range(len(sums)):
        for at in range(m):
            total[at], total[m + at] = totals[block, at], totals[block, m + at]
            unsplit[at] = np.sqrt(max(total[at] * total[m + at], zero))
        for stump in range(len(depths)):
            kept, gain = np.float32(depths[stump] > 0), zero
            for at in range(2 * m):
                fired[at] = kept * fired[at] + sums[block, stump, at]
            for at in range(m):
                positive, negative = max(fired[at], zero), max(fired[m + at], zero)
                others = max(total[at] - positive, zero) * max(total[m + at] - negative, zero)
                gain += unsplit[at] - np.sqrt(positive * negative) - np.sqrt(others)
            gains[stump] += gain
    return gains


@kernel
def sum_rows(weights: Array, rows: Array) -> Array:
    """Sum the weights of some rows, blocks × lanes, in double precision."""
    sums = np.zeros((len(weights), weights.shape[2]))
    for block in range(len(weights)):
        for row in rows:
            for at in range(weights.shape[2]):
                sums[block, at] += weights[block, row, at]
    return sums


@kernel
def rescale(block: Array, scales: Array, totals: Array) -> None:
    """Multiply one block's weights by a scale for each lane, and write their new totals."""
    for at in range(len(totals)):
        totals[at] = 0
    for row in range(len(block)):
        for at in range(len(totals)):
            weight = np.float32(block[row, at] * scales[at])
            weight = weight if weight > _LEAST_WEIGHT else np.float32(0)
            block[row, at] = weight
            totals[at] += weight


@kernel
def reweight(weights: Array, rows: Array, factors: Array, bins: tuple, sums: Array) -> None:
    """Multiply some rows' weights by `factors` (blocks × lanes), and update their bins' `sums`.

    `bins` is a CSR matrix of ones, rows × bins.
    """
    starts, members, ones = bins
    changes = np.empty(_LANES, np.float32)
    for block in range(len(weights)):
        block_sums = sums[block]
        for row in rows:
            for at in range(weights.shape[2]):
                weight = weights[block, row, at] * factors[block, at]
                weight = weight if weight > _LEAST_WEIGHT else np.float32(0)
                changes[at] = weight - weights[block, row, at]
                weights[block, row, at] = weight
            spread(block_sums, members, ones, starts[row], starts[row + 1], changes, _LANES)
