"""Growing a boosted tree from histograms of the logistic loss's gradient and curvature.

A histogram is slots × 2, with a slot for each stump. It holds the gradient and the curvature of a
leaf's rows for which that stump fires. Slots are ordered by the stump's depth, and then alike at
every depth, so that all the work on a histogram runs in vector lanes.

Indices are unsigned where it matters, since Numba tests a signed one for being negative.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel, subkernel
from mlbench.solvers.compiled.lanes import spread

_LAST_SLOT = 2**32 - 1
# A leaf needs this much curvature, as in LightGBM.
_LEAST_CURVATURE = 1e-3
# Odds stay within this factor of 1, so that no product of two overflows.
_WIDEST_ODDS = 1e100

# A step allocates nothing, so it need not count its arrays' references.
_step = subkernel(_nrt=False)


class Slots(NamedTuple):
    """Binned rows. The first three fields are a CSR matrix of ones, rows × slots.

    `ones` is only as long as its longest row. The slots of one depth start at `depth_starts`. A
    slot's stump fires for the rows `fired[spans[slot, 0] : spans[slot, 1]]`.
    """

    starts: Array
    members: Array
    ones: Array
    depth_starts: Array
    spans: Array
    fired: Array


@_step
def _fill(histogram: Array, slots: Slots, rows: Array, derivatives: Array) -> None:
    """Make the histogram of some rows, whose `derivatives` are n × 2."""
    cells = histogram.reshape(-1)
    for at in range(len(cells)):
        cells[at] = 0
    for row in rows:
        members = slots.members[slots.starts[row] : slots.starts[row + 1]]
        spread(histogram, members, slots.ones, 0, len(members), derivatives[row], 2)
    # So far a slot has its own bin alone.
    edges = slots.depth_starts
    for depth in range(1, len(edges) - 1):
        outer, inner = cells[2 * edges[depth - 1] :], cells[2 * edges[depth] : 2 * edges[depth + 1]]
        for at in range(len(inner)):
            inner[at] += outer[at]


@_step
def _subtract(histogram: Array, part: Array) -> None:
    cells, taken = histogram.reshape(-1), part.reshape(-1)
    for at in range(len(cells)):
        cells[at] -= taken[at]


@_step
def _best_split(
    histogram: Array, totals: Array, is_allowed: Array, min_leaf: int, ridge: float
) -> int:
    """Find the greatest rise in Σ G²/(H + ridge) over the leaves, for gradients G, curvatures H.

    `totals` has the leaf's gradient, curvature and number of rows. Returns the rise's float32 bits
    above those of its slot, inverted, so that the greatest is the first of the best. Or returns 0.
    """
    gradient, curvature, size = totals[0], totals[1], totals[2]
    if size < 2 * min_leaf:
        return 0
    # A side's rows are estimated from its share of the curvature.
    least = max(_LEAST_CURVATURE, (min_leaf - 0.5) * curvature / size)
    unsplit, best, cells = gradient * gradient / (curvature + ridge), 0, histogram.reshape(-1)
    for slot in range(len(histogram)):
        fired_g, fired_h = cells[uint64(2 * slot)], cells[uint64(2 * slot + 1)]
        off_g, off_h = gradient - fired_g, curvature - fired_h
        above = fired_g * fired_g * (off_h + ridge) + off_g * off_g * (fired_h + ridge)
        gain = np.float32(above / ((fired_h + ridge) * (off_h + ridge)) - unsplit)
        is_valid = (fired_h >= least) & (off_h >= least) & (gain > 0) & is_allowed[slot]
        key = int(np.int64(np.float32(gain).view(np.int32))) << 32 | _LAST_SLOT - slot
        best = max(best, key if is_valid else 0)
    return best


@_step
def _part(
    fired: Array, leaf_of: Array, leaves: tuple[int, int], n_learnt: int, size: float, moved: Array
) -> tuple[int, bool]:
    """Move the smaller side of a leaf to a new one, and list its learnt rows in `moved`.

    The leaf has `size` of those. Returns the number listed, and whether they are the fired ones.
    """
    leaf, new = leaves
    count = 0
    for row in fired:
        is_inside = leaf_of[row] == leaf
        leaf_of[row] += is_inside * (new - leaf)
        moved[uint64(count)] = row
        count += is_inside & (row < n_learnt)
    if 2 * count <= size:
        return count, True
    for at in range(len(leaf_of)):
        own = leaf_of[at]
        leaf_of[at] = leaf if own == new else new if own == leaf else own
    count = 0
    for at in range(n_learnt):
        moved[uint64(count)] = at
        count += leaf_of[at] == new
    return count, False


@subkernel(fastmath={"reassoc"})
def _differentiate(y: Array, wrong_odds: Array, derivatives: Array, totals: Array) -> None:
    """Write the first rows' gradients and curvatures, and their totals with their number."""
    cells, gradient, curvature = derivatives.reshape(-1), 0.0, 0.0
    for row in range(len(derivatives)):
        right = 1 / (1 + wrong_odds[row])
        wrong = wrong_odds[row] * right
        g, h = -wrong if y[row] else wrong, wrong * right
        cells[uint64(2 * row)], cells[uint64(2 * row + 1)] = g, h
        gradient += g
        curvature += h
    totals[0], totals[1], totals[2] = gradient, curvature, len(derivatives)


@subkernel
def _take_steps(steps: Array, leaf_of: Array, y: Array, wrong_odds: Array) -> None:
    """Add its leaf's step to each row's log-odds."""
    factors = np.empty(2 * len(steps))
    for leaf in range(len(steps)):
        factors[2 * leaf], factors[2 * leaf + 1] = np.exp(steps[leaf]), np.exp(-steps[leaf])
    for row in range(len(y)):
        odds = wrong_odds[row] * factors[uint64(2 * leaf_of[row] + y[row])]
        wrong_odds[row] = min(max(odds, 1 / _WIDEST_ODDS), _WIDEST_ODDS)


@kernel
def add_tree(
    slots: Slots, y: Array, wrong_odds: Array, is_allowed: Array, settings: tuple, scratch: tuple
) -> tuple[Array, Array, Array]:
    """Grow a tree, best leaf first, and update every row's odds of the class that it is not in.

    It learns from the first rows, as many as the scratch has derivatives for, and has at most a
    leaf for each of the scratch's histograms. Returns each node's children (off, and fired), slot
    and value.
    """
    min_leaf, ridge, rate = settings
    histograms, derivatives, leaf_of, moved = scratch
    most, n_learnt = len(histograms), len(derivatives)
    children = np.full((2 * most - 1, 2), -1, np.int32)
    chosen, values = np.full(2 * most - 1, -1, np.int32), np.zeros(2 * most - 1)
    totals, keys, node_of = np.empty((most, 3)), np.empty(most, np.int64), np.empty(most, np.int64)

    _differentiate(y, wrong_odds, derivatives, totals[0])
    for row in range(len(y)):
        leaf_of[row], moved[row] = 0, row
    _fill(histograms[0], slots, moved[:n_learnt], derivatives)
    keys[0], node_of[0] = _best_split(histograms[0], totals[0], is_allowed, min_leaf, ridge), 0

    n_leaves = 1
    for new in range(1, most):
        leaf = 0
        for other in range(new):
            leaf = other if keys[other] > keys[leaf] else leaf
        if not keys[leaf]:
            break
        slot, node = _LAST_SLOT - (keys[leaf] & _LAST_SLOT), node_of[leaf]
        fired = slots.fired[slots.spans[slot, 0] : slots.spans[slot, 1]]
        count, are_fired = _part(fired, leaf_of, (leaf, new), n_learnt, totals[leaf, 2], moved)
        chosen[node], children[node, 0], children[node, 1] = slot, 2 * new - 1, 2 * new
        node_of[new], node_of[leaf] = 2 * new - 1 + are_fired, 2 * new - are_fired
        n_leaves += 1

        for at in range(2):
            if_fired = histograms[leaf, slot, at]
            totals[new, at] = if_fired if are_fired else totals[leaf, at] - if_fired
            totals[leaf, at] -= totals[new, at]
        totals[new, 2], totals[leaf, 2] = count, totals[leaf, 2] - count
        if n_leaves < most:
            _fill(histograms[new], slots, moved[:count], derivatives)
            _subtract(histograms[leaf], histograms[new])
            for side in (leaf, new):
                keys[side] = _best_split(
                    histograms[side], totals[side], is_allowed, min_leaf, ridge
                )

    steps = np.zeros(n_leaves)
    for leaf in range(n_leaves if n_leaves > 1 else 0):
        values[node_of[leaf]] = steps[leaf] = -rate * totals[leaf, 0] / (totals[leaf, 1] + ridge)
    _take_steps(steps, leaf_of, y, wrong_odds)
    n_nodes = 2 * n_leaves - 1
    return children[:n_nodes], chosen[:n_nodes], values[:n_nodes]
