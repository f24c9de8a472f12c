"""Finding the leaves that rows reach, and adding up their values.

`splits` is a forest's children, features and thresholds, and `roots` has some of its trees.
`reached` is rows × those trees. A row skips the trees for which it is negative, and for the others
it gets the number of the row's leaf.

Indices are unsigned, since Numba tests a signed one for being negative at every use.
"""

import numpy as np
from numpy import uint32, uint64

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel


@kernel
def walk_dense(X: Array, splits: tuple, roots: Array, reached: Array) -> None:
    """Find the leaves of dense rows (n × d)."""
    children, features, thresholds = splits
    walking, nodes = np.empty(len(X), uint32), np.empty(len(X), uint64)
    for tree in range(len(roots)):
        root, count = roots[tree], 0
        for row in range(len(X)):
            walking[count], nodes[row] = row, root
            count += (reached[row, tree] >= 0) & (children[root, 0] >= 0)
        # All the rows go down a level together, so that none waits for its own last step.
        while count:
            still_walking = 0
            for at in range(count):
                walker = walking[at]
                node = nodes[walker]
                goes_right = X[walker, uint32(features[node])] > thresholds[node]
                node = uint64(root + children[node, uint32(goes_right)])
                nodes[walker], walking[uint32(still_walking)] = node, walker
                still_walking += children[node, 0] >= 0
            count = still_walking
        for row in range(len(X)):
            if reached[row, tree] >= 0:
                reached[row, tree] = nodes[row]


@kernel
def mark_stored(starts: Array, columns: Array, is_stored: Array) -> None:
    """Set a bit of `is_stored` (d × ⌈n/8⌉ bytes) for each entry of a CSR matrix."""
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            is_stored[columns[at], row >> 3] |= 1 << (row & 7)


@kernel
def walk_sparse(X: tuple, splits: tuple, roots: Array, reached: Array) -> None:
    """Find the leaves of sparse rows. X is a CSR matrix with sorted columns, and its `is_stored`.

    Most steps meet a zero, which one bit shows. Only the others search the row for its value.
    """
    starts, columns, values, is_stored = X
    children, features, thresholds = splits
    for tree in range(len(roots)):
        root = roots[tree]
        for row in range(len(reached)):
            if reached[row, tree] < 0:
                continue
            node, byte, bit = uint64(root), uint64(row >> 3), 1 << (row & 7)
            while children[node, 0] >= 0:
                feature, child = features[node], children[node, 0]
                if is_stored[uint32(feature), byte] & bit:
                    at, span = starts[row], starts[row + 1] - starts[row]
                    while span > 1:
                        half = span >> 1
                        at += half * (columns[uint64(at + half)] <= feature)
                        span -= half
                    child = children[node, uint32(values[at] > thresholds[node])]
                elif thresholds[node] < 0:
                    child = children[node, 1]
                node = uint64(root + child)
            reached[row, tree] = node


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
