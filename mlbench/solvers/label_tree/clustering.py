"""The shape of a label tree: labels with like rows share a branch."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench.solvers.joint_descent import GatheredRows
from mlbench.solvers.lane_count import LANES
from mlbench.solvers.products import aligned_zeros
from mlbench.solvers.threads import blocks, for_each

# A label's mean row is cut to so many of its largest entries.
_MEAN_ENTRIES = 200
_ROUNDS = 6
# A cluster may hold so many times its even share of the labels.
_SLACK = 1.3
_BLOCK_LABELS = 2048
# A thread takes so many of the clusters.
_GROUP = 16


class Branch(NamedTuple):
    """An inner node: the labels below it, child after child, and how many each child has.

    A child with one label is a leaf.
    """

    labels: Array
    sizes: Array


def cluster_labels(
    X: sparse.csr_matrix, rows_of_labels: sparse.csr_matrix, max_leaves: int, seeds: list[int]
) -> list[list[Branch]]:
    """Make a tree for each seed, over the labels that have a row.

    X is n × d, and `rows_of_labels` is L × n. A tree is a list of its branches, level after level
    from the root. A branch with more than `max_leaves` labels is split by spherical k-means.
    """
    labels = np.flatnonzero(np.diff(rows_of_labels.indptr))
    if len(labels) <= max_leaves:
        return [[_with_leaves(labels)] for _ in seeds]
    means = label_means(X, rows_of_labels)

    return [_tree_of(means, labels, max_leaves, seed) for seed in seeds]


def _tree_of(means: sparse.csr_matrix, labels: Array, max_leaves: int, seed: int) -> list[Branch]:
    branches: list[Branch] = []
    level = [labels]  # the labels below each inner node of a level

    def split(at: int) -> Branch:
        is_root = not branches  # which has no sibling to share the threads with
        return _with_clusters(means, level[at], max_leaves, [seed, len(branches) + at], is_root)

    while level:
        crowded = [at for at, group in enumerate(level) if len(group) > max_leaves]
        clustered = dict(zip(crowded, for_each(split, crowded), strict=True))
        branches += [clustered.get(at) or _with_leaves(group) for at, group in enumerate(level)]
        level = [group for branch in clustered.values() for group in _inner_children(branch)]
    return branches


def label_means(X: sparse.csr_matrix, rows_of_labels: sparse.csr_matrix) -> sparse.csr_matrix:
    """Return each label's mean row (L × d), cut to its largest entries, with unit length."""
    from mlbench.solvers.compiled import label_clusters

    d = X.shape[1]

    def of_block(labels: slice) -> tuple[Array, Array, Array]:
        rows = rows_of_labels.indptr[labels.start : labels.stop + 1], rows_of_labels.indices
        features = X.indptr, X.indices, X.data
        return label_clusters.label_means(features, d, *rows, min(d, _MEAN_ENTRIES))

    by_block = for_each(of_block, blocks(rows_of_labels.shape[0], _BLOCK_LABELS))
    values, columns, counts = for_each(np.concatenate, list(zip(*by_block, strict=True)))
    return sparse.csr_matrix((values, columns, np.r_[0, np.cumsum(counts)]), (len(counts), d))


def _with_leaves(labels: Array) -> Branch:
    return Branch(labels, np.ones(len(labels), np.int64))


def _with_clusters(
    means: sparse.csr_matrix, labels: Array, max_leaves: int, seed: list[int], threaded: bool
) -> Branch:
    m = len(labels)
    # A few leaves beyond whole blocks would cost as much as another whole block.
    leaves = max_leaves // LANES * LANES or max_leaves
    k = min(LANES, math.ceil(_SLACK * m / leaves))
    capacity = max(leaves, math.floor(_SLACK * m / k), math.ceil(m / k))
    clusters = spherical_k_means(GatheredRows.of(means, labels), k, capacity, seed, threaded)
    sizes = np.bincount(clusters)
    return Branch(labels[np.argsort(clusters, kind="stable")], sizes[sizes > 0])


def spherical_k_means(
    vectors: GatheredRows, k: int, capacity: int, seed: list[int], threaded: bool = False
) -> Array:
    """Part m unit vectors into k clusters, to raise the sum of their cosines with their means.

    No cluster gets more than `capacity` vectors, which must be at least m/k. Returns each one's.
    """
    from mlbench.solvers.compiled.label_clusters import assign, cosines_with_means

    m, groups = len(vectors.starts) - 1, range(math.ceil(k / _GROUP))
    clusters = np.full(m, -1)
    clusters[np.random.default_rng(seed).choice(m, k, replace=False)] = np.arange(k)
    sums = [aligned_zeros(len(vectors.used), _GROUP, np.dtype(np.float32)) for _ in groups]
    cosines = np.empty((len(groups), m, _GROUP), np.float32)
    nearest, best = np.empty((len(groups), m), np.uint8), np.empty((len(groups), m), np.float32)

    def compare(group: int) -> None:
        results = cosines[group], nearest[group], best[group]
        cosines_with_means(vectors[:3], clusters - group * _GROUP, sums[group], *results)

    for _ in range(_ROUNDS):
        for_each(compare, groups, threaded)
        # The vectors that are closest to a mean choose first. Small integers are quick to sort.
        distances = (2**15 * (1 - np.clip(best.max(axis=0), 0, 1))).astype(np.uint16)
        order = np.argsort(distances, kind="stable")
        clusters = assign(cosines, nearest, best, order, k, capacity)
    return clusters


def _inner_children(branch: Branch) -> list[Array]:
    """Return the labels below each child that is not a leaf."""
    ends = np.cumsum(branch.sizes)
    is_inner = branch.sizes > 1
    bounds = zip((ends - branch.sizes)[is_inner], ends[is_inner], strict=True)
    return [branch.labels[start:end] for start, end in bounds]
