"""Finding the leaves that rows reach, and adding up their values.

Indices are unsigned, since Numba tests a signed one for being negative at every use.
"""

import numpy as np
from numpy import uint32, uint64

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel, subkernel
from mlbench.solvers.compiled.lanes import lowest_bit

# So many rows' scores stay in the nearest caches while the trees add to them.
_TILE = 8


@subkernel
def _count_bits(word: int) -> int:
    """Count the ones among 32 bits: in pairs, in fours, in bytes, and then in all."""
    word -= word >> 1 & 0x55555555
    word = (word & 0x33333333) + (word >> 2 & 0x33333333)
    word = (word + (word >> 4)) & 0x0F0F0F0F
    return word * 0x01010101 >> 24 & 0xFF


@kernel
def index_entries(starts: Array, rows: Array, index: Array) -> None:
    """Index a CSC matrix with sorted rows, so that a cell is found without a search.

    `index` is d × ⌈n/32⌉, and starts as zeros. For each feature and 32 rows, it gets the position
    of their first entry, above a bit for each row that has an entry.
    """
    for feature in range(len(index)):
        for at in range(starts[feature + 1] - 1, starts[feature] - 1, -1):
            word, bit = uint32(rows[at] >> 5), 1 << (rows[at] & 31)
            index[feature, word] = at << 32 | index[feature, word] & 0xFFFFFFFF | bit


@subkernel
def _skip_zeros(index: Array, splits: tuple, root: int, nodes: Array) -> None:
    """Take each row down the path of zeros, to the first node whose feature it has, or its leaf.

    That is most of a sparse row's way, and here 32 rows share each step of it.
    """
    children, features, thresholds = splits
    node = root
    while children[node, 0] >= 0:
        node = root + children[node, uint32(thresholds[node] < 0)]
    for row in range(len(nodes)):
        nodes[row] = node
    on_path, node = np.full(index.shape[1], 0xFFFFFFFF), root
    while children[node, 0] >= 0:
        for word in range(len(on_path)):
            stopped = index[uint32(features[node]), word] & on_path[word]
            on_path[word] ^= stopped
            while stopped:
                nodes[uint64(32 * word + lowest_bit(uint64(stopped)))] = node
                stopped &= stopped - 1
        node = root + children[node, uint32(thresholds[node] < 0)]


@kernel
def find_leaves(values: Array, index: Array, splits: tuple, roots: Array, reached: Array) -> None:
    """Write each row's leaf in each tree into `reached` (trees × n), except where it is negative.

    `values` has n dense rows end to end, if `index` is empty. Otherwise it has the entries that
    `index_entries` indexed, and then a zero. `splits` is the children, features and thresholds.
    """
    children, features, thresholds = splits
    n, zero = reached.shape[1], len(values) - 1
    d = uint64(len(values) // n)
    walking, nodes = np.empty(n, uint32), np.empty(n, uint64)
    for tree in range(len(roots)):
        root, count = roots[tree], 0
        if len(index):
            _skip_zeros(index, splits, root, nodes)
        else:
            nodes[:] = root
        for row in range(n):
            walking[uint32(count)] = row
            count += (reached[tree, row] >= 0) & (children[nodes[row], 0] >= 0)
        # All the rows go down a level together, so that none waits for its own last step.
        while count:
            still_walking = 0
            for at in range(count):
                walker = walking[at]
                node = nodes[walker]
                feature = uint32(features[node])
                if len(index):
                    word, place = index[feature, walker >> uint32(5)], np.int64(walker) & 31
                    entry = (word >> 32) + _count_bits(word & ((1 << place) - 1))
                    cell = uint64(zero + (word >> place & 1) * (entry - zero))
                else:
                    cell = walker * d + feature
                node = uint64(root + children[node, uint32(values[cell] > thresholds[node])])
                nodes[walker], walking[uint32(still_walking)] = node, walker
                still_walking += children[node, 0] >= 0
            count = still_walking
        for row in range(n):
            reached[tree, row] = np.int64(nodes[row]) if reached[tree, row] >= 0 else -1


@kernel
def add_leaves(reached: Array, leaves: tuple, scores: Array) -> None:
    """Add to each row's scores (n × L) the values of its leaves, which are CSR, nodes × L."""
    values, labels, starts = leaves
    for first in range(0, len(scores), _TILE):
        for tree in range(len(reached)):
            for row in range(uint64(first), uint64(min(first + _TILE, len(scores)))):
                leaf = reached[tree, row]
                if leaf < 0:
                    continue
                start, end = uint64(starts[uint64(leaf)]), uint64(starts[uint64(leaf + 1)])
                if end - start == 1:  # as in every boosted tree, and a loop would be slower
                    scores[row, uint32(labels[start])] += values[start]
                    continue
                for at in range(start, end):
                    scores[row, uint32(labels[at])] += values[at]
