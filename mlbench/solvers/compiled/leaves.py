"""Finding the leaves that rows reach, and adding up their values.

Indices are unsigned, since Numba tests a signed one for being negative at every use.
"""

import numpy as np
from numpy import uint32, uint64

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel


@kernel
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


@kernel
def find_leaves(values: Array, index: Array, splits: tuple, roots: Array, reached: Array) -> None:
    """Write each row's leaf in each tree into `reached` (n × trees), except where it is negative.

    `values` has n dense rows end to end, if `index` is empty. Otherwise it has the entries that
    `index_entries` indexed, and then a zero. `splits` is the children, features and thresholds.
    """
    children, features, thresholds = splits
    n, zero = len(reached), len(values) - 1
    d = uint64(len(values) // n)
    walking, nodes = np.empty(n, uint32), np.empty(n, uint64)
    for tree in range(len(roots)):
        root, count = roots[tree], 0
        for row in range(n):
            walking[uint32(count)], nodes[row] = row, root
            count += (reached[row, tree] >= 0) & (children[root, 0] >= 0)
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
            if reached[row, tree] >= 0:
                reached[row, tree] = nodes[row]


@kernel
def add_leaves(reached: Array, leaves: tuple, scores: Array) -> None:
    """Add to each row's scores (n × L) the values of its leaves, which are CSR, nodes × L."""
    values, labels, starts = leaves
    for row in range(len(reached)):
        for tree in range(reached.shape[1]):
            leaf = reached[row, tree]
            if leaf >= 0:
                for at in range(uint64(starts[leaf]), uint64(starts[leaf + 1])):
                    scores[row, uint32(labels[at])] += values[at]
