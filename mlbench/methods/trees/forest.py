"""scikit-learn's multi-output random forest, kept in little memory."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.utils import check_random_state

from mlbench.arrays import Array, Matrix, to_dense
from mlbench.methods.base import ProbabilityClassifier
from mlbench.methods.rows import TrainingRows
from mlbench.methods.settings import Seed
from mlbench.methods.space import Grid, listed
from mlbench.solvers.threads import blocks, thread_count

# While it grows, a tree holds a value for each node and label: some 20 bytes a row and label.
MAX_TREE_ENTRIES = 40_000_000
_BLOCK_ENTRIES = 2**24
_SPLITS = ("children", "features", "thresholds")


@dataclass(frozen=True)
class _Tree:
    """A tree's splits, and its leaves' label frequencies as a sparse nodes × labels matrix."""

    children: Array
    features: Array
    thresholds: Array
    frequencies: Matrix

    @classmethod
    def of(cls, tree: Any) -> "_Tree":
        leaves = np.flatnonzero(tree.children_left < 0)
        found = sparse.coo_matrix(tree.value[leaves, :, 0])
        shape = tree.node_count, tree.n_outputs
        frequencies = sparse.csr_matrix((found.data, (leaves[found.row], found.col)), shape)
        children = np.c_[tree.children_left, tree.children_right].astype(np.int32)
        return cls(children, tree.feature.astype(np.int32), tree.threshold.copy(), frequencies)

    def predict(self, X: Array) -> Matrix:
        nodes, moving = np.zeros(len(X), dtype=np.int32), np.arange(len(X))
        while len(moving := moving[self.children[nodes[moving], 0] >= 0]):
            at = nodes[moving]
            right = X[moving, self.features[at]] > self.thresholds[at]
            nodes[moving] = self.children[at, right.view(np.int8)]
        return self.frequencies[nodes]


class RandomForest(ProbabilityClassifier):
    """One forest for all the labels. A score is the label's mean frequency in the row's leaves.

    The trees are `RandomForestRegressor`'s on labels of 0 and 1, for which its criterion is the
    Gini index. They are grown a few at a time and stored sparsely: on a thousand labels,
    scikit-learn's own would fill tens of gigabytes. The parameters are scikit-learn's.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        min_samples_leaf: int = 1,
        max_features: float | str = "sqrt",
        random_state: Seed = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.random_state = random_state

    def _grids(self, protocol: str) -> dict[str, Grid]:
        return {"min_samples_leaf": listed(27, 9, 3, 1, open_ends=(0,))}

    def _optional_grids(self) -> dict[str, Grid]:
        return {"max_features": listed("sqrt", 0.1, 0.3, ordered=False)}

    def _check_size(self, rows: TrainingRows) -> None:
        self._limit(rows.Y.size, MAX_TREE_ENTRIES, "Rows × labels")

    def _train(self, rows: TrainingRows) -> None:
        # The forests draw their seeds from one stream, so together they are one forest.
        settings = self.get_params() | {"random_state": check_random_state(self.random_state)}
        Y = rows.Y.astype(np.float64, order="C")
        X = rows.X.astype(np.float32)
        if sparse.issparse(X):
            X = sparse.csc_matrix(X)
            X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        self._trees: list[_Tree] = []
        for batch in blocks(self.n_estimators, max(2 * MAX_TREE_ENTRIES // Y.size, 1)):
            forest = RandomForestRegressor(**settings, n_jobs=thread_count() if Y.size > 1e4 else 1)
            forest.set_params(n_estimators=batch.stop - batch.start)
            forest.fit(X, Y if Y.shape[1] > 1 else Y[:, 0])
            self._trees += [_Tree.of(each.tree_) for each in forest.estimators_]

    def _export(self) -> dict[str, Any]:
        joined = {
            name: np.concatenate([getattr(tree, name) for tree in self._trees]) for name in _SPLITS
        }
        return joined | {
            "frequencies": sparse.vstack([tree.frequencies for tree in self._trees], "csr"),
            "nodes": np.array([len(tree.features) for tree in self._trees]),
        }

    def _restore(self, stored: dict[str, Any]) -> None:
        ends = np.cumsum([0, *stored["nodes"]])
        self._trees = [
            _Tree(*(stored[name][start:end] for name in (*_SPLITS, "frequencies")))
            for start, end in pairwise(ends)
        ]
        for tree in self._trees:
            inner = np.flatnonzero(tree.children[:, 0] >= 0)
            if (tree.children[inner] <= inner[:, None]).any():
                raise ValueError("a tree has a loop")

    def _scores(self, X: Matrix) -> Array:
        scores = np.zeros((X.shape[0], self._trees[0].frequencies.shape[1]))
        for rows in blocks(X.shape[0], _BLOCK_ENTRIES // X.shape[1]):
            dense = to_dense(X[rows].astype(np.float32))
            for tree in self._trees:
                found = tree.predict(dense).tocoo()
                scores[rows][found.row, found.col] += found.data
        return scores / len(self._trees)
