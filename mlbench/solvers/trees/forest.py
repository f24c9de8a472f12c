"""Forests of multi-label trees, with the Gini index summed over the labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench.solvers.threads import blocks, for_each

_BLOCK_ENTRIES = 2**23
_BLOCK_ROWS = 2048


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
        from mlbench.solvers.compiled.trees import add_leaves

        n, d = X.shape
        scores = np.zeros((n, self.frequencies.shape[1]))
        roots = np.cumsum(self.nodes) - self.nodes
        splits = self.children, self.features, self.thresholds
        leaves = self.frequencies.data, self.frequencies.indices, self.frequencies.indptr

        def add(rows: slice) -> None:
            dense = np.ascontiguousarray(to_dense(X[rows].astype(np.float32)))
            marks = np.ones((0, 0), bool) if counted is None else counted[:, rows].copy()
            add_leaves(dense, splits, leaves, roots, marks, scores[rows])

        for_each(add, blocks(n, min(_BLOCK_ENTRIES // d, _BLOCK_ROWS)))
        return scores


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
    columns = _coded_columns(X)
    positives = sparse.csr_matrix(Y)
    labels = positives.indptr.astype(np.int64), positives.indices

    def grow(seed: int) -> Forest:
        weights = np.ones(n, np.intp) if draws is None else bootstrap(n, draws, seed)
        children, features, cuts, leaves = grow_tree(
            columns, labels, L, weights, (min_leaf, tries, random_cuts), seed + 1
        )
        # A cut is the codes of the values on either side of it, and its threshold their midpoint.
        thresholds = _flip_negatives(cuts).view(np.float32).mean(axis=1, dtype=np.float64)
        # The kernel's arrays are views of much larger ones, so they are copied.
        frequencies = sparse.csr_matrix(leaves, (len(features), L), copy=True)
        return Forest(children.copy(), features.copy(), thresholds, frequencies, np.r_[len(cuts)])

    return Forest.joined(for_each(grow, seeds.tolist()))


def _coded_columns(X: Matrix) -> tuple[Array, Array, Array]:
    """Return the starts, rows and codes of X's columns. Dense ones are whole, and list no rows."""
    if sparse.issparse(X):
        X = sparse.csc_matrix(X, copy=True)
        X.sum_duplicates()
        X = X.astype(np.float32)
        X.eliminate_zeros()
        starts, rows, values = X.indptr, X.indices, X.data
    else:
        # Adding zero turns −0 into 0.
        values = X.astype(np.float32).ravel("F") + np.float32(0)
        starts, rows = len(X) * np.arange(X.shape[1] + 1), np.zeros(0)
    return starts.astype(np.int64), rows.astype(np.int32), _flip_negatives(values.view(np.int32))


def _flip_negatives(bits: Array) -> Array:
    """Turn the bits of float32 values into integers that sort as they do, or back."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)
