"""The two passes of a round of AdaBoost.MH.

`weights` is n × 2m for m labels: the weights of the positive pairs, then of the negative ones.
"""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel

# A smaller weight is nothing beside the smoothing, and would soon be a slow subnormal.
_LEAST_WEIGHT = np.float32(1e-18)


@kernel(fastmath=True)
def stump_costs(sums: Array, is_outermost: Array) -> Array:
    """Return each stump's Σ √(W₊W₋) over its two sides and the labels.

    A row of `sums` holds the weights of one bin, and the last those of all the rows. A stump fires
    for its own bin and those before it, back to the last that `is_outermost` marks.
    """
    m, zero = sums.shape[1] // 2, np.float32(0)
    costs, fired, total = np.empty(len(is_outermost)), np.zeros_like(sums[0]), sums[-1]
    for stump in range(len(costs)):
        kept, cost = np.float32(not is_outermost[stump]), zero
        for at in range(2 * m):
            fired[at] = kept * fired[at] + sums[stump, at]
        for at in range(m):
            positive, negative = fired[at], fired[m + at]
            others = max(total[at] - positive, zero) * max(total[m + at] - negative, zero)
            cost += np.sqrt(positive * negative) + np.sqrt(others)
        costs[stump] = cost
    return costs


@kernel
def side_sums(weights: Array, sides: Array) -> Array:
    """Sum the weights on each side (2 × 2m), given each row's side as 0 or 1."""
    sums = np.zeros((2, weights.shape[1]))
    for row in range(len(weights)):
        side = sides[row]
        for at in range(weights.shape[1]):
            sums[side, at] += weights[row, at]
    return sums


@kernel(fastmath=True)
def reweight(weights: Array, sides: Array, factors: Array) -> None:
    """Multiply each row's weights by its side's `factors` (2 × 2m)."""
    for row in range(len(weights)):
        side = sides[row]
        for at in range(weights.shape[1]):
            weight = weights[row, at] * factors[side, at]
            weights[row, at] = weight if weight > _LEAST_WEIGHT else np.float32(0)
