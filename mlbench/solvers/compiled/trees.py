"""Growing trees at a cost that follows the stored features and the positive labels.

A feature's value comes as a code: an int32 that sorts as the float32 does, and is 0 for zero. A
key packs a code above a row's number, so that one sort orders the rows.

On sparse data a tree is deep and thin, since most splits peel off a few rows. So nothing here
passes over all of a node's rows: a split reads the drawn columns, and moves the smaller side.

Many loops write an entry and then count it only if a test holds. That avoids a branch, which the
processor could not predict. Indices are unsigned where it matters, since Numba tests a signed one
for being negative at every use.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint32, uint64

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel, subkernel
from mlbench.solvers.compiled.lanes import prefetch

_ROW = 2**32 - 1
# A node may get its own table once it has less than this share of its table's rows.
_TABLE_SHARE = 0.25
# The costs of visiting a column and of putting an entry into a table, where reading one costs 1.
_COLUMN_COST = 20
_BUILDING_COST = 8

# A step allocates nothing. Counting its arrays' references would take longer than its work.
_step = subkernel(_nrt=False, forceinline=True)


class Features(NamedTuple):
    """X's codes: either `dense` (d × n), or else row by row, as CSR. The other form is empty."""

    dense: Array
    starts: Array
    columns: Array
    codes: Array


class Table(NamedTuple):
    """The keys of some rows, column by column. `features` names the columns that they fill."""

    starts: Array
    keys: Array
    features: Array
    n_rows: int


class _Sample(NamedTuple):
    """A tree's rows. A node has a run of `rows`, and `places` says where each row is in that array.

    `label_starts` and `labels` are Y's pattern as CSR. `totals` has the weighted count of each
    label in the node that is being split. `moved` has those on one side of a cut, or else zeros.
    """

    rows: Array
    places: Array
    weights: Array
    label_starts: Array
    labels: Array
    totals: Array
    moved: Array


class _Node(NamedTuple):
    """A run of rows with its weight, and Σₗ cₗ and Σₗ cₗ² of its weighted label counts."""

    start: int
    end: int
    weight: int
    positives: int
    squares: int


@_step
def _random_bits(state: Array) -> int:
    """Draw 32 bits by SplitMix64, which is several times as quick as Numba's generator."""
    state[0] += uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ state[0] >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> uint64(27)) * uint64(0x94D049BB133111EB)
    return int(np.int64(bits >> uint64(32)))


@_step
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
def sort_columns(starts: Array, keys: Array) -> None:
    """Sort the keys of each of a table's columns."""
    spare = np.empty_like(keys)  # only as much as the longest column is ever touched
    for column in range(len(starts) - 1):
        _sort(keys[starts[column] :], starts[column + 1] - starts[column], spare)


@subkernel
def _make_table(X: Features, rows: Array, counts: Array, found: Array) -> Table:
    """Turn some rows into columns. `counts` (d) is zero before and after."""
    n_columns = 0
    for row in rows:
        for at in range(X.starts[row], X.starts[row + 1]):
            feature = X.columns[at]
            found[uint64(n_columns)] = feature
            n_columns += counts[feature] == 0
            counts[feature] += 1

    # From here on, `counts` has the place of each feature's next key.
    starts, features, total = np.empty(n_columns + 1, np.int64), np.empty(n_columns, uint32), 0
    for column in range(n_columns):
        feature = found[column]
        starts[column], features[column] = total, feature
        total += counts[feature]
        counts[feature] = starts[column]
    starts[n_columns] = total

    keys = np.empty(total, np.int64)
    for row in rows:
        for at in range(X.starts[row], X.starts[row + 1]):
            feature = X.columns[at]
            keys[uint64(counts[feature])] = np.int64(X.codes[at]) << 32 | row
            counts[feature] += 1
    for feature in features:
        counts[feature] = 0
    return Table(starts, keys, features, len(rows))


@_step
def _deserves_table(table: Table, size: int, min_leaf: int, share_drawn: float) -> bool:
    """Tell whether a table of a node's own would save its subtree more than it costs."""
    saved_by_split = share_drawn * (len(table.keys) + _COLUMN_COST * len(table.features))
    cost_by_row = _BUILDING_COST * len(table.keys) / table.n_rows
    # A subtree has about one split for every `min_leaf` rows.
    return size < _TABLE_SHARE * table.n_rows and saved_by_split > min_leaf * cost_by_row > 0


@_step
def _gather(
    dense: Array, table: Table, column: int, sample: _Sample, node: _Node, keys: Array
) -> int:
    """Write the keys of the node's rows in which a column is not zero, and count them."""
    count = 0
    if len(dense):
        for place in range(uint64(node.start), uint64(node.end)):
            row = sample.rows[place]
            keys[uint64(count)] = np.int64(dense[column, row]) << 32 | row
            count += dense[column, row] != 0
        return count
    size = uint32(node.end - node.start)
    for at in range(uint64(table.starts[column]), uint64(table.starts[column + 1])):
        key = table.keys[at]
        keys[uint64(count)] = key
        count += bool(uint32(sample.places[uint32(key)] - node.start) < size)
    return count


@_step
def _best_cut(
    keys: Array, count: int, sample: _Sample, node: _Node, min_leaf: int
) -> tuple[float, int, int]:
    """Return the greatest Σₗ cₗ²/w over both children, and the codes on either side of that cut.

    cₗ is a child's weighted count of label l, and w its weight. The negative rows move out of the
    node from below, then the positive ones from above, so that zeros never move.
    """
    size, starts, moved = node.end - node.start, sample.label_starts, sample.moved
    best, low, high = -1.0, 0, 0
    for sign in range(-1, 2, 2):
        first = 0 if sign < 0 else count - 1
        # Of the rows that have moved: their number, their weight, Σₗ cₗ², and Σₗ cₗ·(the node's).
        at, taken, moved_weight, moved_squares, shared = first, 0, 0, 0, 0
        while 0 <= at < count and (keys[at] >> 32) * sign > 0 and size - taken > min_leaf:
            code, row = keys[at] >> 32, uint32(keys[at])
            w, growth, overlap = sample.weights[row], 0, 0
            for entry in range(starts[row], starts[row + 1]):
                label = sample.labels[entry]
                growth += 2 * moved[label] + w
                overlap += sample.totals[label]
                moved[label] += w
            moved_squares += w * growth
            shared += w * overlap
            moved_weight += w
            taken += 1
            at -= sign
            # The next code, which is zero's if the node has zeros between the two signs.
            beyond = keys[at] >> 32 if 0 <= at < count else 0
            if beyond * sign < 0 and count < size:
                beyond = 0
            if beyond != code and taken >= min_leaf:
                rest_squares = node.squares - 2 * shared + moved_squares
                gain = moved_squares / moved_weight + rest_squares / (node.weight - moved_weight)
                if gain > best:
                    best, low, high = gain, min(code, beyond), max(code, beyond)
        # Clear `moved`, by whichever way is quicker.
        if 128 * taken > len(moved):
            for label in range(len(moved)):
                moved[label] = 0
        else:
            for step in range(taken):
                row = uint32(keys[first - sign * step])
                for entry in range(starts[row], starts[row + 1]):
                    moved[sample.labels[entry]] = 0
    return best, low, high


@_step
def _draw_cut(keys: Array, count: int, size: int, state: Array) -> tuple[bool, int]:
    """Draw a cut uniformly between the node's least and greatest value.

    Returns whether the feature varies, and the cut's code.
    """
    low = high = keys[0] >> 32 if count == size else 0
    for at in range(count):
        low, high = min(low, keys[at] >> 32), max(high, keys[at] >> 32)
    least = np.int32(_flip_negative(low)).view(np.float32)
    greatest = np.int32(_flip_negative(high)).view(np.float32)
    share = _random_bits(state) / 2**32
    bits = np.float32((1 - share) * least + share * greatest).view(np.int32)
    cut = min(max(_flip_negative(np.int64(bits)), low), high - 1)
    # The code below zero's is that of −0, which would compare as equal to zero.
    return low != high, cut - (cut == -1)


@_step
def _flip_negative(code: int) -> int:
    """Turn a float32's bits into its code, or back."""
    return code ^ 0x7FFFFFFF if code < 0 else code


@_step
def _keep_beyond(keys: Array, count: int, cut: int) -> int:
    """Keep the keys that a cut parts from zero, and count them.

    They all get one code, so that `_best_cut` sees no other cut.
    """
    sign, kept = 1 if cut >= 0 else -1, 0
    for at in range(count):
        is_beyond = (keys[at] >> 32 > cut) == (cut >= 0)
        keys[uint64(kept)] = np.int64(sign) << 32 | keys[at] & _ROW
        kept += is_beyond
    return kept


@_step
def _draw_columns(table: Table, d: int, tries: int, order: Array, state: Array) -> int:
    """Draw so many of the d features, and move those that the table has to the front of `order`.

    Returns their number. The others are zero throughout the node, so they need no name.
    """
    n_found = 0
    for drawn in range(min(tries, d)):
        pick = n_found + (_random_bits(state) * (d - drawn) >> 32)
        if pick < len(order):
            order[n_found], order[pick] = order[pick], order[n_found]
            prefetch(table.keys, table.starts[order[n_found]])
            n_found += 1
    return n_found


@subkernel(_nrt=False)
def _best_split(
    dense: Array, table: Table, sample: _Sample, node: _Node, settings: tuple, scratch: tuple
) -> tuple[int, int, int]:
    """Return the best of some random columns, or −1, and the codes on either side of its cut.

    It looks at `tries` features, and at more until one is not constant, as scikit-learn does.
    """
    d, min_leaf, tries, random_cuts = settings
    keys, spare, order, state = scratch
    size = node.end - node.start
    is_sorted = table.n_rows == len(sample.places) and not len(dense)
    n_drawn = _draw_columns(table, d, tries, order, state)
    best, best_split, any_varies = -1.0, (-1, 0, 0), False
    for at in range(len(order)):
        if at >= n_drawn:
            if any_varies:
                break
            pick = at + (_random_bits(state) * (len(order) - at) >> 32)
            order[at], order[pick] = order[pick], order[at]
        column = int(np.int64(order[at]))
        count = _gather(dense, table, column, sample, node, keys)
        if count < min_leaf:
            any_varies |= count > 0
            continue
        if random_cuts:
            varies, cut = _draw_cut(keys, count, size, state)
            count = _keep_beyond(keys, count, cut)
        else:
            if not is_sorted:
                _sort(keys, count, spare)
            varies, cut = count < size or keys[0] >> 32 != keys[count - 1] >> 32, 0
        any_varies |= varies
        if varies and count >= min_leaf:
            gain, low, high = _best_cut(keys, count, sample, node, min_leaf)
            if gain > best:
                best, best_split = gain, (column, cut, cut) if random_cuts else (column, low, high)
    return best_split


@_step
def _count_in(sample: _Sample, start: int, end: int, sign: int, node: _Node) -> _Node:
    """Add the run of rows that follows a node to it, or with a `sign` of −1 take its last away."""
    weight, positives, squares = node.weight, node.positives, node.squares
    for place in range(start, end):
        row = sample.rows[place]
        w = sign * sample.weights[row]
        weight += w
        for entry in range(sample.label_starts[row], sample.label_starts[row + 1]):
            label = sample.labels[entry]
            positives += w
            squares += w * (2 * sample.totals[label] + w)
            sample.totals[label] += w
    return _Node(node.start, end if sign > 0 else start, weight, positives, squares)


@_step
def _partition(sample: _Sample, node: _Node, keys: Array, count: int) -> int:
    """Part the rows of the first keys from the others. Return where the smaller side starts."""
    are_fewer = 2 * count <= node.end - node.start
    first = node.end - count if are_fewer else node.start
    for at in range(count):
        row, other = uint32(keys[at]), sample.rows[first + at]
        place = sample.places[row]
        sample.rows[place], sample.places[other] = other, place
        sample.rows[first + at], sample.places[row] = row, first + at
    return first if are_fewer else first + count


@_step
def _write_leaf(sample: _Sample, node: _Node, present: Array, shares: Array, end: int) -> int:
    """Write a node's labels and their frequencies from `end` on, and return the new end.

    It leaves `totals` zero for the next node.
    """
    for place in range(node.start, node.end):
        row = sample.rows[place]
        for entry in range(sample.label_starts[row], sample.label_starts[row + 1]):
            label = sample.labels[entry]
            present[end], shares[end] = label, sample.totals[label] / node.weight
            end += sample.totals[label] > 0
            sample.totals[label] = 0
    return end


@kernel
def grow_tree(
    X: Features, whole: Table, labels: tuple, weights: Array, settings: tuple, seed: int
) -> tuple:
    """Grow one tree, depth first, on the rows whose integer weights are not zero.

    `whole` has all the rows and features, and its columns are sorted unless cuts are random.
    `labels` is Y's pattern as CSR, and L. Returns the nodes' children, features and cuts, and their
    label frequencies as CSR.
    """
    d, min_leaf, tries, _ = settings
    label_starts, members, L = labels
    n, n_used = len(weights), 0
    rows, places = np.empty(n, uint32), np.empty(n, uint32)
    for row in range(n):
        rows[n_used], places[row] = row, n_used if weights[row] else _ROW
        n_used += weights[row] > 0
    totals, moved = np.zeros(L, np.int32), np.zeros(L, np.int32)
    sample = _Sample(rows, places, weights, label_starts, members, totals, moved)

    # The tree, with room for the most nodes that it could have.
    children, cuts = np.empty((2 * n_used, 2), np.int32), np.empty((2 * n_used, 2), np.int32)
    chosen, ends = np.empty(2 * n_used, np.int32), np.zeros(2 * n_used + 1, np.int64)
    present, shares = np.empty(len(members) + 1, np.int32), np.empty(len(members) + 1)
    # Scratch space, which all the nodes share.
    keys, spare, state = np.empty(n + 1, np.int64), np.empty(n, np.int64), np.empty(1, uint64)
    counts, found = np.zeros(d, np.int64), np.empty(d + 1, uint32)
    state[0] = seed

    # A split goes on with its larger side, whose label counts it gets by subtraction.
    pending, n_nodes = [(0, n_used, 0, 0, whole, _count_to(d))], 0
    while pending:
        start, end, parent, side, table, order = pending.pop()
        node = _count_in(sample, start, end, np.int64(1), _Node(start, start, 0, 0, 0))
        while True:
            number, size = n_nodes, node.end - node.start
            n_nodes += 1
            children[parent, side] = number
            children[number, 0] = children[number, 1] = -1
            chosen[number], cuts[number, 0], cuts[number, 1] = -2, 0, 0
            is_pure = node.squares == node.weight * node.positives
            if is_pure or size < 2 * min_leaf:
                break
            if _deserves_table(table, size, min_leaf, min(tries / d, 1.0)):
                table = _make_table(X, rows[node.start : node.end], counts, found)
                order = _count_to(len(table.features))
            scratch = keys, spare, order, state
            column, low, high = _best_split(X.dense, table, sample, node, settings, scratch)
            if column < 0:
                break
            chosen[number], cuts[number, 0], cuts[number, 1] = table.features[column], low, high
            ends[number + 1] = ends[number]

            count = _keep_beyond(keys, _gather(X.dense, table, column, sample, node, keys), low)
            middle = _partition(sample, node, keys, count)
            # The rows beyond a positive cut go to the second child.
            smaller_side = 1 if (2 * count <= size) == (low >= 0) else 0
            pending.append((middle, node.end, number, smaller_side, table, order))
            node = _count_in(sample, middle, node.end, np.int64(-1), node)
            parent, side = number, 1 - smaller_side
        ends[n_nodes] = _write_leaf(sample, node, present, shares, ends[n_nodes - 1])
    leaves = shares[: ends[n_nodes]], present[: ends[n_nodes]], ends[: n_nodes + 1]
    return children[:n_nodes], chosen[:n_nodes], cuts[:n_nodes], leaves


@subkernel
def _count_to(count: int) -> Array:
    numbers = np.empty(count, uint32)
    for at in range(count):
        numbers[at] = at
    return numbers
