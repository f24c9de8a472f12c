"""Forests of multi-label trees, with the Gini index summed over the labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench.solvers.threads import blocks, for_each

# A block of rows has at most so many bits of features, rows, and leaves that wait to be added.
_BLOCK_BITS = 2**26
_BLOCK_ROWS = 2048
_BLOCK_LEAVES = 2**16
# A matrix is held dense if more than this share of its values are not zero.
_DENSE_SHARE = 0.25


@dataclass(frozen=True)
class Forest:
    """Trees one after another, with the number of `nodes` in each.

    A row goes to the second of a node's `children` if its feature is above the threshold. Children
    are numbered from their tree's root, and a leaf's are −1. `frequencies` is CSR, nodes × labels.
    Boosted trees keep their leaves' log-odds there.
    """

    children: Array
    features: Array
    thresholds: Array
    frequencies: Matrix
    nodes: Array

    @classmethod
    def joined(cls, forests: Sequence["Forest"]) -> "Forest":
        """Put the trees of several forests one after another."""
        return cls(
            np.concatenate([forest.children for forest in forests]),
            np.concatenate([forest.features for forest in forests]),
            np.concatenate([forest.thresholds for forest in forests]),
            sparse.vstack([forest.frequencies for forest in forests], "csr"),
            np.concatenate([forest.nodes for forest in forests]),
        )

    @classmethod
    def leaf(cls, values: Array) -> "Forest":
        """Make a tree that gives every row these values, one for each label."""
        children, features = np.full((1, 2), -1, np.int32), np.zeros(1, np.int32)
        return cls(children, features, np.zeros(1), sparse.csr_matrix(values), np.ones(1, int))

    @classmethod
    def of_one_column(
        cls, splits: tuple, values: Array, nodes: Array, column: int, n_columns: int
    ) -> "Forest":
        """Make trees from their children, features and thresholds, and a value for each leaf."""
        children, features, thresholds = splits
        is_leaf = children[:, 0] < 0
        entries = values, np.full(len(values), column), np.r_[0, np.cumsum(is_leaf)]
        leaves = sparse.csr_matrix(entries, (len(is_leaf), n_columns))
        return cls(children, features, thresholds, leaves, nodes)

    @classmethod
    def restored(cls, arrays: Mapping[str, Any], n_features: int) -> "Forest":
        """Rebuild a forest from its `vars`, which a file gave, and check it."""
        forest = cls(*(arrays[name] for name in cls.__dataclass_fields__))
        forest.require_sound(n_features)
        return forest

    def require_sound(self, n_features: int) -> None:
        """Raise ValueError if a walk could loop or leave its arrays, which no kernel checks."""
        self.frequencies.check_format()
        total = self.nodes.sum()
        shapes_match = (
            self.children.shape == (total, 2)
            and self.features.shape == self.thresholds.shape == (total,)
            and self.frequencies.shape[0] == total
        )
        kinds = {self.children.dtype.kind, self.features.dtype.kind, self.nodes.dtype.kind}
        if not shapes_match or kinds != {"i"}:
            raise ValueError("the trees' arrays do not match")

        is_split = self.children[:, 0] >= 0
        children, features = self.children[is_split], self.features[is_split]
        if (children <= places_in_trees(self.nodes)[is_split, None]).any():
            raise ValueError("a tree has a loop")
        leaves_tree = (children >= np.repeat(self.nodes, self.nodes)[is_split, None]).any()
        lacks_feature = ((features < 0) | (features >= n_features)).any()
        if leaves_tree or lacks_feature or self.nodes.min() < 1:
            raise ValueError("a tree names a node or a feature that does not exist")

    def sums(self, X: Matrix, counted: Array | None = None) -> Array:
        """Sum the frequencies of each row's leaves (n × L).

        If `counted` (trees × n) is given, a row has only the trees that it marks.
        """
        from mlbench.solvers.compiled.leaves import add_leaves, find_leaves

        n, d = X.shape
        scores = np.zeros((n, self.frequencies.shape[1]))
        roots = np.cumsum(self.nodes) - self.nodes
        splits = self.children, self.features, self.thresholds
        leaves = self.frequencies.data, self.frequencies.indices, self.frequencies.indptr
        is_sparse = sparse.issparse(X) and X.nnz <= _DENSE_SHARE * n * d

        def add(rows: slice) -> None:
            values, index = _indexed(X[rows]) if is_sparse else _flattened(X[rows])
            n_rows = rows.stop - rows.start
            for trees in blocks(len(roots), _BLOCK_LEAVES // n_rows):
                reached = np.zeros((trees.stop - trees.start, n_rows), np.int64)
                if counted is not None:
                    reached -= ~counted[trees, rows]
                find_leaves(values, index, splits, roots[trees], reached)
                add_leaves(reached, leaves, scores[rows])

        bits_per_row = 2 * d if is_sparse else 32 * d
        for_each(add, blocks(n, min(_BLOCK_BITS // bits_per_row, _BLOCK_ROWS)))
        return scores


def _flattened(X: Matrix) -> tuple[Array, Array]:
    """Return dense rows as `find_leaves` takes them."""
    return to_dense(X.astype(np.float32)).ravel(), np.zeros((0, 0), np.int64)


def _indexed(X: Matrix) -> tuple[Array, Array]:
    """Return sparse rows as `find_leaves` takes them."""
    from mlbench.solvers.compiled.leaves import index_entries

    X = _single_precision(X).tocsc()
    index = np.zeros((X.shape[1], (X.shape[0] + 31) // 32), np.int64)
    index_entries(X.indptr, X.indices, index)
    return np.append(X.data, np.float32(0)), index


def places_in_trees(nodes: Array) -> Array:
    """Number each node from its own tree's root, given how many nodes each tree has."""
    return np.arange(nodes.sum()) - np.repeat(np.cumsum(nodes) - nodes, nodes)


def bootstrap(n: int, draws: int, seed: int) -> Array:
    """Count how often each of n rows comes up in so many draws."""
    return np.bincount(np.random.RandomState(seed).randint(n, size=draws), minlength=n)


def grow_forest(
    X: Matrix,
    Y: Matrix,
    seeds: Array,
    draws: int | None,
    min_leaf: int,
    tries: int,
    random_cuts: bool = False,
) -> Forest:
    """Grow a tree on the bootstrap sample of each seed. X is n × d, and Y n × L; either may be CSR.

    Each split takes the greatest fall in the summed Gini index among `tries` random features, and
    leaves at least `min_leaf` different rows on each side. Features are read in single precision.
    With no `draws`, a tree has all the rows. With `random_cuts`, a feature offers only one cut,
    drawn uniformly between its least and greatest value in the node.
    """
    from mlbench.solvers.compiled.trees import grow_tree

    n, L = Y.shape
    coded, table = _coded(X, is_sorted=not random_cuts)
    positives = sparse.csr_matrix(Y)
    labels = positives.indptr.astype(np.uint64), positives.indices.astype(np.uint32), L
    settings = X.shape[1], min_leaf, tries, random_cuts

    def grow(seed: int) -> Forest:
        weights = np.ones(n) if draws is None else bootstrap(n, draws, seed)
        children, features, cuts, leaves = grow_tree(
            coded, table, labels, weights.astype(np.int32), settings, seed
        )
        # A cut is the codes of the values on either side of it, and its threshold their midpoint.
        thresholds = _flip_negatives(cuts).view(np.float32).mean(axis=1, dtype=np.float64)
        # The kernel's arrays are views of much larger ones, so they are copied.
        frequencies = sparse.csr_matrix(leaves, (len(features), L), copy=True)
        return Forest(children.copy(), features.copy(), thresholds, frequencies, np.r_[len(cuts)])

    return Forest.joined(for_each(grow, seeds.tolist()))


def _coded(X: Matrix, is_sorted: bool) -> tuple[Any, Any]:
    """Return X's `Features`, and the `Table` of all its rows.

    Its share of zeros decides whether it is held dense, so that its storage changes no tree.
    """
    from mlbench.solvers.compiled.trees import Features, Table, sort_columns

    n, d = X.shape
    X = _single_precision(X)
    if (X.nnz if sparse.issparse(X) else np.count_nonzero(X)) > _DENSE_SHARE * n * d:
        # Adding zero turns −0 into 0.
        values = np.ascontiguousarray(to_dense(X).T) + np.float32(0)
        dense, by_row = _flip_negatives(values.view(np.int32)), sparse.csr_matrix((n, d))
    else:
        dense, by_row = np.zeros((0, 0), np.int32), sparse.csr_matrix(X)
    codes = _flip_negatives(by_row.data.view(np.int32))
    by_column = sparse.csr_matrix((codes, by_row.indices, by_row.indptr), (n, d)).tocsc()

    starts = by_column.indptr.astype(np.int64)
    keys = by_column.data.astype(np.int64) << 32 | by_column.indices
    if is_sorted:
        sort_columns(starts, keys)
    rows = by_row.indptr.astype(np.uint64), by_row.indices.astype(np.uint32), codes
    return Features(dense, *rows), Table(starts, keys, np.arange(d, dtype=np.uint32), n)


def _single_precision(X: Matrix) -> Matrix:
    """Round X to float32. A sparse one becomes CSR, with no zeros or repeats among its entries."""
    if not sparse.issparse(X):
        return X.astype(np.float32)
    X = sparse.csr_matrix(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    arrays = X.data.astype(np.float32), X.indices.copy(), X.indptr.copy()
    rounded = sparse.csr_matrix(arrays, X.shape)
    rounded.eliminate_zeros()
    return rounded


def _flip_negatives(bits: Array) -> Array:
    """Turn the bits of float32 values into integers that sort as they do, or back."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)
