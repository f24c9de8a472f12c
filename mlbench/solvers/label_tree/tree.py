"""A trained label tree, and the scores that it gives."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench.solvers.lane_count import LANES
from mlbench.solvers.threads import blocks, for_each, thread_count

# The inner nodes that a row follows on each level. It doubles for a row that meets too few labels.
BEAM_WIDTH = 10
# A thread holds about so many scores at a time.
_BLOCK_SCORES = 2**23


class _Arrays(NamedTuple):
    """A tree as the kernels take it. Each `starts` array cuts a sequence into runs."""

    labels: Array
    intercepts: Array
    block_starts: Array  # each node's blocks of children
    node_starts: Array  # each block's nodes
    weight_starts: Array  # each block's places and weights
    places: Array
    weights: Array


class Tree:
    """A tree with a label at each leaf, and a linear model at each node but the root.

    A node's score for a row x is its parent's times σ(wᵀx + b), and the root's is 1. The nodes are
    numbered level after level, so siblings are neighbours. They are cut into blocks of `LANES`.

    Parameters
    ----------
    n_children : ndarray of shape (n_nodes,)
        The number of each node's children.
    labels : ndarray of shape (n_nodes,)
        Each leaf's label, and −1 for the inner nodes.
    intercepts : ndarray of shape (n_nodes,)
        Each node's b.
    weights : CSR matrix of shape (n_blocks, n_features × LANES)
        A row for each block, with the weight of a feature for a node in the column feature ×
        LANES + the node's place in the block.
    """

    def __init__(
        self, n_children: Array, labels: Array, intercepts: Array, weights: sparse.csr_matrix
    ) -> None:
        self.n_children = n_children
        self.labels = labels
        self.intercepts = intercepts
        self.weights = weights
        self.n_features = weights.shape[1] // LANES

        child_starts = 1 + _starts(n_children)
        n_blocks = _block_counts(n_children)
        block_starts = _starts(n_blocks)
        parents = np.repeat(np.arange(len(labels)), n_blocks)
        among_siblings = np.arange(len(parents)) - block_starts[parents]
        node_starts = np.r_[child_starts[parents] + LANES * among_siblings, len(labels)]
        packed = weights.indptr, weights.indices, weights.data
        self._arrays = _Arrays(labels, intercepts, block_starts, node_starts, *packed)
        self._n_leaves = int(np.count_nonzero(labels >= 0))

    def to_arrays(self) -> dict[str, Any]:
        """Return the arguments that make this tree again."""
        names = "n_children", "labels", "intercepts", "weights"
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any], n_features: int, n_labels: int) -> "Tree":
        """Make a stored tree. Damage raises ValueError here, since the kernels check nothing."""
        n_children, labels, weights = arrays["n_children"], arrays["labels"], arrays["weights"]
        weights.check_format(full_check=True)
        n_nodes = len(labels)
        is_sound = (
            n_children.shape == labels.shape == arrays["intercepts"].shape == (n_nodes,)
            and n_children.dtype.kind == labels.dtype.kind == "i"
            and 0 <= n_children.min() <= n_children.max() <= n_children.sum() == n_nodes - 1
            and (_starts(n_children)[:-1] >= np.arange(n_nodes)).all()  # parents come first
            and labels.max() < n_labels
            and weights.shape == (_block_counts(n_children).sum(), n_features * LANES)
            and weights.has_canonical_format
        )
        if not is_sound:
            raise ValueError("its label tree's arrays do not fit together")
        return cls(**arrays)

    def node_weights(self) -> sparse.csr_matrix:
        """Return each node's w, as nodes × features. The root's is zero."""
        entries = self.weights.tocoo()
        features, lanes = np.divmod(entries.col, LANES)
        nodes = self._arrays.node_starts[entries.row] + lanes
        shape = len(self.labels), self.n_features
        return sparse.csr_matrix((entries.data, (nodes, features)), shape)

    def add_all_scores(self, X: sparse.csr_matrix, out: Array) -> None:
        """Score every node for the rows X (n × d), and add the labels' scores to `out` (n × L)."""
        from mlbench.solvers.compiled.beam import add_all_scores

        def score(rows: slice) -> None:
            add_all_scores(*self._arguments(X, np.arange(rows.start, rows.stop)), out[rows])

        for_each(score, _row_blocks(X.shape[0], len(self.labels)))

    def best_scores(self, X: sparse.csr_matrix, k: int, n_labels: int) -> sparse.csr_matrix:
        """Return the k best scores that a beam search finds for each of the rows X (n × d)."""
        n, k = X.shape[0], min(k, self._n_leaves)
        if not k:
            return sparse.csr_matrix((n, n_labels))
        labels, scores = self._search(X, np.arange(n), k, BEAM_WIDTH)
        best = sparse.csr_matrix(
            (scores.ravel(), labels.ravel(), np.arange(0, n * k + 1, k)), (n, n_labels)
        )
        best.sort_indices()
        return best

    def _search(self, X: sparse.csr_matrix, rows: Array, k: int, width: int) -> tuple[Array, Array]:
        """Return k labels and their scores for each row, by a beam of at least this width."""
        from mlbench.solvers.compiled.beam import beam_search

        labels, scores = np.empty((len(rows), k), np.int32), np.empty((len(rows), k))

        def search(part: slice) -> None:
            beam_search(*self._arguments(X, rows[part]), width, labels[part], scores[part])

        for_each(search, _row_blocks(len(rows), k + 4 * width))
        short = np.flatnonzero(labels[:, 0] < 0)
        if len(short) and width < len(self.labels) - self._n_leaves:
            labels[short], scores[short] = self._search(X, rows[short], k, 2 * width)
        elif len(short):  # scores that are NaN took no place, and the caller must see them
            labels[short], scores[short] = np.arange(k), np.nan
        return labels, scores

    def _arguments(self, X: sparse.csr_matrix, rows: Array) -> tuple:
        """Return what both kernels take first: the rows, the tree, and room to look up features."""
        slots = np.zeros(self.n_features, np.uint32)
        return (X.indptr, X.indices, X.data), rows, self._arrays, slots


def _starts(counts: Array) -> Array:
    return np.r_[0, np.cumsum(counts, dtype=np.int64)]


def _block_counts(n_children: Array) -> Array:
    return (n_children + LANES - 1) // LANES


def _row_blocks(n_rows: int, scores_of_a_row: int) -> list[slice]:
    """Cut the rows into blocks that fit in memory, and that keep every thread busy."""
    if n_rows == 1:
        return [slice(0, 1)]
    n_threads = thread_count() if n_rows >= 256 else 1
    rounds = math.ceil(n_rows * scores_of_a_row / (_BLOCK_SCORES * n_threads))
    return blocks(n_rows, math.ceil(n_rows / max(rounds * n_threads, 1)))
