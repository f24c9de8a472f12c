"""scikit-learn's multi-output random forest, kept in little memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.utils import check_random_state

from mlbench.arrays import Array, Matrix, to_dense
from mlbench.methods.base import ProbabilityClassifier
from mlbench.methods.constraints import COUNT, SHARE, Constraint, Seed
from mlbench.methods.rows import TrainingRows
from mlbench.methods.space import SearchRange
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
    scikit-learn's own would fill tens of gigabytes.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float below 1 is that share of the rows.
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
        How many features each split chooses among. A float up to 1.0 is that share of them, and
        None is all of them.
    random_state : int, RandomState or None, default=0
        Seeds the samples of rows and of features.

    Attributes
    ----------
    n_features_in_, n_labels_ : int
        The numbers of features and of labels.
    classes_ : ndarray
        The labels' positions, or else the two classes of a vector y.

    Examples
    --------
    >>> from mlbench import RandomForest
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = RandomForest(n_estimators=20, max_features=1.0).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 1
    param_constraints: ClassVar = {
        "n_estimators": COUNT,
        "min_samples_leaf": COUNT | SHARE,
        "max_features": COUNT
        | Constraint.number(above=0, at_most=1)
        | Constraint.one_of("sqrt", "log2", None),
    }
    search_space: ClassVar = {"min_samples_leaf": SearchRange.of(27, 9, 3, 1, open_ends=(0,))}
    optional_search_space: ClassVar = {
        "max_features": SearchRange.of("sqrt", 0.1, 0.3, ordered=False)
    }
    unsaved_attributes = ("_trees",)

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        min_samples_leaf: float = 1,
        max_features: float | str | None = "sqrt",
        random_state: Seed = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.random_state = random_state

    def check_size(self, rows: TrainingRows) -> None:
        self.check_limit(rows.Y.size, MAX_TREE_ENTRIES, "Rows × labels")

    def train(self, rows: TrainingRows, draft: bool) -> None:
        # The forests draw their seeds from one stream, so together they are one forest.
        random = check_random_state(self.random_state)
        Y = rows.Y.astype(np.float64, order="C")
        X = rows.X.astype(np.float32)
        if sparse.issparse(X):
            X = sparse.csc_matrix(X)
            X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        self._trees: list[_Tree] = []
        for batch in blocks(self.n_estimators, max(2 * MAX_TREE_ENTRIES // Y.size, 1)):
            forest = RandomForestRegressor(
                n_estimators=batch.stop - batch.start,
                min_samples_leaf=self.min_samples_leaf,
                max_features=self.max_features,
                random_state=random,
                n_jobs=thread_count() if Y.size > 1e4 else 1,
            )
            forest.fit(X, Y if Y.shape[1] > 1 else Y[:, 0])
            self._trees += [_Tree.of(each.tree_) for each in forest.estimators_]

    def get_state(self) -> dict[str, Any]:
        # A few long arrays make a smaller file than hundreds of short ones.
        trees = self._trees
        joined = {name: np.concatenate([getattr(tree, name) for tree in trees]) for name in _SPLITS}
        joined["frequencies"] = sparse.vstack([tree.frequencies for tree in trees], "csr")
        joined["nodes"] = np.array([len(tree.features) for tree in trees])
        return super().get_state() | {"trees": joined}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state({name: value for name, value in state.items() if name != "trees"})
        stored = state["trees"]
        ends = np.cumsum([0, *stored["nodes"]])
        self._trees = [
            _Tree(*(stored[name][start:end] for name in (*_SPLITS, "frequencies")))
            for start, end in pairwise(ends)
        ]
        for tree in self._trees:
            inner = np.flatnonzero(tree.children[:, 0] >= 0)
            if (tree.children[inner] <= inner[:, None]).any():
                raise ValueError("a tree has a loop")

    def compute_scores(self, X: Matrix) -> Array:
        scores = np.zeros((X.shape[0], self._trees[0].frequencies.shape[1]))
        for rows in blocks(X.shape[0], _BLOCK_ENTRIES // X.shape[1]):
            dense = to_dense(X[rows].astype(np.float32))
            for tree in self._trees:
                found = tree.predict(dense).tocoo()
                scores[rows][found.row, found.col] += found.data
        return scores / len(self._trees)
