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
            np.concatenate([each.children for each in forests]),
            np.concatenate([each.features for each in forests]),
            np.concatenate([each.thresholds for each in forests]),
            sparse.vstack([each.frequencies for each in forests], "csr"),
            np.concatenate([each.nodes for each in forests]),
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
        total, parts = self.nodes.sum(), (self.children, self.features, self.thresholds)
        shapes = [each.shape for each in parts], self.frequencies.shape[0]
        are_whole = all(each.dtype.kind == "i" for each in (*parts[:2], self.nodes))
        if shapes != ([(total, 2), (total,), (total,)], total) or not are_whole:
            raise ValueError("the trees' arrays do not match")
        inner = self.children[:, 0] >= 0
        places = np.arange(total) - np.repeat(np.cumsum(self.nodes) - self.nodes, self.nodes)
        children, features = self.children[inner], self.features[inner]
        if (children <= places[inner, None]).any():
            raise ValueError("a tree has a loop")
        beyond = (children >= np.repeat(self.nodes, self.nodes)[inner, None]).any()
        if beyond or self.nodes.min() < 1 or ((features < 0) | (features >= n_features)).any():
            raise ValueError("a tree names a node or a feature that does not exist")

    def sums(self, X: Matrix, counted: Array | None = None) -> Array:
        """Sum the frequencies (n × L) of each row's leaves, in the trees that `counted` marks."""
        from mlbench.solvers.compiled.trees import add_leaves

        (n, d), stored = X.shape, self.frequencies
        scores, roots = np.zeros((n, stored.shape[1])), np.cumsum(self.nodes) - self.nodes
        splits = self.children, self.features, self.thresholds
        leaves = stored.data, stored.indices, stored.indptr

        def add(rows: slice) -> None:
            dense = np.ascontiguousarray(to_dense(X[rows].astype(np.float32)))
            marks = np.ones((0, 0), bool) if counted is None else counted[:, rows].copy()
            add_leaves(dense, splits, leaves, roots, marks, scores[rows])

        for_each(add, blocks(n, min(_BLOCK_ENTRIES // d, _BLOCK_ROWS)))
        return scores


def bootstrap(n: int, draws: int, seed: int) -> Array:
    """Count how often each of n rows comes up in so many draws."""
    return np.bincount(np.random.RandomState(seed).randint(n, size=draws), minlength=n)


def grow_forest(
    X: Matrix,
    Y: Array,
    seeds: Array,
    draws: int | None,
    min_leaf: int,
    tries: int,
    random_cuts: bool = False,
) -> Forest:
    """Grow a tree on the bootstrap sample of each seed. X is n × d, and Y is n × L and boolean.

    Each split takes the greatest fall in the summed Gini index among `tries` random features, and
    leaves at least `min_leaf` different rows on each side. Features are read in single precision.
    With no `draws`, a tree has all the rows. With `random_cuts`, a feature offers only one cut,
    drawn uniformly between its least and greatest value in the node.
    """
    from mlbench.solvers.compiled.trees import grow_tree

    (n, L), columns, positives = Y.shape, _coded_columns(X), sparse.csr_matrix(Y)
    labels = positives.indptr.astype(np.int64), positives.indices

    def grow(seed: int) -> Forest:
        weights = np.ones(n, np.intp) if draws is None else bootstrap(n, draws, seed)
        children, features, cuts, leaves = grow_tree(
            columns, labels, L, weights, (min_leaf, tries, random_cuts), seed + 1
        )
        thresholds = _flip_negatives(cuts).view(np.float32).mean(axis=1, dtype=np.float64)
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
