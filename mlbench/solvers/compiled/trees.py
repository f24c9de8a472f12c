"""Growing and applying trees whose cost follows the positive labels.

A feature's value comes as a code: an int32 that sorts as the float32 does, and is 0 for zero. A
key packs a code above a row's number, so that one sort orders the rows.

Many loops write an entry and then count it only if a test holds. That avoids a branch, which the
processor could not predict.
"""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel

_ROW = 2**32 - 1
# Finding a row in a sparse column costs about as much as passing over this many entries.
_SEARCH_COST = 12


@kernel
def _gather(
    columns: tuple, feature: int, rows: Array, node_of: Array, node: int, keys: Array
) -> int:
    """Write the keys of the node's rows in which the feature is not zero, and count them."""
    starts, owners, codes = columns
    start, end, count = starts[feature], starts[feature + 1], 0
    if end - start == len(node_of):  # the column holds every row
        for row in rows:
            keys[count] = np.int64(codes[start + row]) << 32 | row
            count += codes[start + row] != 0
    elif end - start < _SEARCH_COST * len(rows):  # pass over the column
        for at in range(start, end):
            keys[count] = np.int64(codes[at]) << 32 | owners[at]
            count += node_of[owners[at]] == node
    else:  # find each of the node's rows in it, by bisection
        for row in rows:
            at, span = start, end - start
            while span > 1:
                half = span // 2
                at += half * (owners[at + half] <= row)
                span -= half
            keys[count] = np.int64(codes[at]) << 32 | row
            count += owners[at] == row
    return count


@kernel
def _sort(keys: Array, count: int, spare: Array) -> None:
    """Sort the first keys: short runs by insertion, which are then merged without branches."""
    width = 8
    for first in range(0, count, width):
        for at in range(first + 1, min(first + width, count)):
            key, place = keys[at], at
            while place > first and keys[place - 1] > key:
                keys[place] = keys[place - 1]
                place -= 1
            keys[place] = key
    while width < count:
        for at in range(count):
            spare[at] = keys[at]
        for first in range(0, count - width, 2 * width):
            middle, end = first + width, min(first + 2 * width, count)
            left, right, place = first, middle, first
            while left < middle and right < end:
                takes_right = spare[right] < spare[left]
                keys[place] = min(spare[left], spare[right])
                left, right, place = left + 1 - takes_right, right + takes_right, place + 1
            for rest in range(left, middle):
                keys[place + rest - left] = spare[rest]
        width *= 2


@kernel
def _best_cut(
    keys: Array,
    count: int,
    sizes: tuple,
    labels: tuple,
    weights: Array,
    overlaps: Array,
    moved: Array,
) -> tuple[float, int, int]:
    """Return the greatest Σₗ cₗ²/w over both children, and the codes on either side of that cut.

    cₗ is a child's weighted count of label l, and w its weight. The negative rows move out of the
    node from below, then the positive ones from above, so that zeros never move. `overlaps` holds
    each row's sum of the node's counts over its own labels. `moved` is zero before and after.
    """
    size, weight, squares, min_leaf = sizes
    starts, members = labels
    best, low, high = -1.0, 0, 0
    for sign in (-1, 1):
        first = 0 if sign < 0 else count - 1
        # Of the rows that have moved: their number, their weight, Σₗ cₗ², and Σₗ cₗ·(the node's).
        at, taken, moved_weight, moved_squares, shared = first, 0, 0, 0, 0
        while 0 <= at < count and (keys[at] >> 32) * sign > 0 and size - taken > min_leaf:
            code, row = keys[at] >> 32, keys[at] & _ROW
            w = weights[row]
            for entry in range(starts[row], starts[row + 1]):
                label = np.uint32(members[entry])
                moved_squares += w * (2 * moved[label] + w)
                moved[label] += w
            shared += w * overlaps[row]
            moved_weight += w
            taken += 1
            at -= sign
            # The next code, which is zero's if the node has zeros between the two signs.
            beyond = keys[at] >> 32 if 0 <= at < count else 0
            if beyond * sign < 0 and count < size:
                beyond = 0
            if beyond != code and taken >= min_leaf:
                rest_squares = squares - 2 * shared + moved_squares
                gain = moved_squares / moved_weight + rest_squares / (weight - moved_weight)
                if gain > best:
                    best, low, high = gain, min(code, beyond), max(code, beyond)
        # Clear `moved`, by whichever way is quicker.
        if 32 * taken > len(moved):
            moved[:] = 0
        else:
            for step in range(taken):
                row = keys[first - sign * step] & _ROW
                for entry in range(starts[row], starts[row + 1]):
                    moved[members[entry]] = 0
    return best, low, high


@kernel
def _draw_cut(keys: Array, count: int, size: int, bits: Array) -> tuple[bool, int, int]:
    """Draw a cut uniformly between the node's least and greatest value. `bits` is two int32s.

    Only the keys that it parts from zero are kept, all with one code, so that `_best_cut` sees no
    other cut. Returns whether the feature varies, the cut's code, and the number of those keys.
    """
    low = high = keys[0] >> 32 if count == size else 0
    for at in range(count):
        low, high = min(low, keys[at] >> 32), max(high, keys[at] >> 32)
    if low == high:
        return False, 0, 0
    values = bits.view(np.float32)
    bits[0], bits[1] = _flip_negative(low), _flip_negative(high)
    share = np.random.random()  # noqa: NPY002
    values[0] = (1 - share) * values[0] + share * values[1]
    cut = min(max(_flip_negative(np.int64(bits[0])), low), high - 1)
    # The code below zero's is that of −0, which would compare as equal to zero.
    cut -= cut == -1
    sign, kept = 1 if cut >= 0 else -1, 0
    for at in range(count):
        is_beyond = (keys[at] >> 32 > cut) == (cut >= 0)
        keys[kept] = np.int64(sign) << 32 | keys[at] & _ROW
        kept += is_beyond
    return True, cut, kept


@kernel
def _flip_negative(code: int) -> int:
    """Turn a float32's bits into its code, or back."""
    return code ^ 0x7FFFFFFF if code < 0 else code


@kernel
def _count_labels(
    rows: Array, labels: tuple, weights: Array, scratch: tuple, leaves: tuple, first: int
) -> tuple[int, int, int, bool]:
    """Write a node's labels and their frequencies into `leaves`, from the entry `first` on.

    It also sets the rows' `overlaps`. Returns where those entries end, the node's weight, its
    Σₗ cₗ², and whether its rows all have the same labels. `totals` is zero before and after.
    """
    starts, members = labels
    totals, overlaps = scratch
    shares, present = leaves
    weight, end = 0, first
    for row in rows:
        weight += weights[row]
        for entry in range(starts[row], starts[row + 1]):
            present[end] = members[entry]
            end += totals[members[entry]] == 0
            totals[members[entry]] += weights[row]
    for row in rows:
        overlaps[row] = 0
        for entry in range(starts[row], starts[row + 1]):
            overlaps[row] += totals[members[entry]]

    squares, is_pure = 0, True
    for entry in range(first, end):
        total = totals[present[entry]]
        totals[present[entry]] = 0
        shares[entry] = total / weight
        squares += total * total
        is_pure &= total == weight
    return end, weight, squares, is_pure


@kernel
def _partition(rows: Array, keys: Array, count: int, cut: int, codes: Array) -> int:
    """Move the rows whose code is at most `cut` to the front, and count them."""
    for row in rows:
        codes[row] = 0
    for at in range(count):
        codes[keys[at] & _ROW] = keys[at] >> 32
    n_left = 0
    for at in range(len(rows)):
        if codes[rows[at]] <= cut:
            rows[at], rows[n_left] = rows[n_left], rows[at]
            n_left += 1
    return n_left


@kernel
def grow_tree(
    columns: tuple, labels: tuple, L: int, weights: Array, settings: tuple, seed: int
) -> tuple:
    """Grow one tree, depth first, on the rows whose integer weights are not zero.

    `columns` is X's codes as CSC, with sorted rows, and `labels` is Y's pattern as CSR. A split
    looks at `tries` random features, and at more until one is not constant, as scikit-learn's does.
    Returns the nodes' children, features and cuts, and their label frequencies as CSR.
    """
    np.random.seed(seed)  # noqa: NPY002 - Numba keeps this generator for each thread
    min_leaf, tries, random_cuts = settings
    n, d, n_positives = len(weights), len(columns[0]) - 1, len(labels[1])
    # Each node's rows are a run of `rows`.
    rows, node_of, n_used = np.empty(n, np.int64), np.empty(n, np.int32), 0
    for row in range(n):
        rows[n_used], node_of[row] = row, -1
        n_used += weights[row] > 0

    # The tree, with room for the most nodes that it could have.
    children, cuts = np.full((2 * n_used, 2), -1, np.int32), np.zeros((2 * n_used, 2), np.int32)
    chosen, ends = np.full(2 * n_used, -2, np.int32), np.zeros(2 * n_used + 1, np.int64)
    present, shares = np.empty(n_positives + 1, np.int32), np.empty(n_positives + 1)
    # Scratch space, which all the nodes share.
    keys, spare, overlaps = np.empty(n + 1, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    totals, moved, bits = np.zeros(L, np.int64), np.zeros(L, np.int64), np.zeros(2, np.int32)
    features = np.arange(d)

    pending, n_nodes = [(0, n_used, 0, 0)], 0
    while pending:
        start, end, parent, side = pending.pop()
        node, node_rows, size = n_nodes, rows[start:end], end - start
        n_nodes += 1
        if node:
            children[parent, side] = node
        for row in node_rows:
            node_of[row] = node
        leaf_end, weight, squares, is_pure = _count_labels(
            node_rows, labels, weights, (totals, overlaps), (shares, present), ends[node]
        )

        best, drawn, any_varies = -1.0, 0, False
        may_split = not is_pure and size >= 2 * min_leaf
        while may_split and drawn < d and (drawn < tries or not any_varies):
            # A partial shuffle draws the features without replacement.
            pick = drawn + int(np.random.random() * (d - drawn))  # noqa: NPY002
            feature, features[pick] = features[pick], features[drawn]
            features[drawn] = feature
            drawn += 1
            count = _gather(columns, feature, node_rows, node_of, node, keys)
            if not count:
                continue
            if random_cuts:
                varies, cut, count = _draw_cut(keys, count, size, bits)
            else:
                _sort(keys, count, spare)
                varies, cut = count < size or keys[0] >> 32 != keys[count - 1] >> 32, 0
            any_varies |= varies
            sizes = size, weight, squares, min_leaf
            gain, low, high = _best_cut(keys, count, sizes, labels, weights, overlaps, moved)
            if gain > best:
                best, chosen[node] = gain, feature
                cuts[node, 0], cuts[node, 1] = (cut, cut) if random_cuts else (low, high)

        # Only a leaf keeps its frequencies.
        ends[node + 1] = leaf_end if best < 0 else ends[node]
        if best >= 0:
            count = _gather(columns, np.int64(chosen[node]), node_rows, node_of, node, keys)
            middle = start + _partition(node_rows, keys, count, cuts[node, 0], spare)
            pending.append((middle, end, node, 1))
            pending.append((start, middle, node, 0))
    leaves = shares[: ends[n_nodes]], present[: ends[n_nodes]], ends[: n_nodes + 1]
    return children[:n_nodes], chosen[:n_nodes], cuts[:n_nodes], leaves


@kernel
def add_leaves(
    X: Array, splits: tuple, leaves: tuple, roots: Array, counted: Array, scores: Array
) -> None:
    """Add to each row's scores the frequencies of its leaf in each tree that `counted` marks.

    X is n × d, `scores` is n × L, and `counted` is trees × n, or empty to count them all.
    """
    children, features, thresholds = splits
    shares, present, ends = leaves
    # Numba tests a signed index for being negative at every use.
    walking, nodes = np.empty(len(X), np.uint32), np.empty(len(X), np.uint64)
    for tree in range(len(roots)):
        root, count = roots[tree], 0
        for row in range(len(X)):
            walking[count], nodes[row] = row, root
            count += (not len(counted) or counted[tree, row]) and children[root, 0] >= 0
        # All the rows go down a level together, so that none waits for its own last step.
        while count:
            still_walking = 0
            for at in range(count):
                walker = walking[at]
                node = nodes[walker]
                goes_right = X[walker, np.uint32(features[node])] > thresholds[node]
                node = np.uint64(root + children[node, np.uint32(goes_right)])
                nodes[walker], walking[np.uint32(still_walking)] = node, walker
                still_walking += children[node, 0] >= 0
            count = still_walking
        for row in range(len(X)):
            if not len(counted) or counted[tree, row]:
                leaf = np.int64(nodes[row])
                for at in range(ends[leaf], ends[leaf + 1]):
                    scores[row, present[at]] += shares[at]
