"""A probabilistic label tree."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, mostly_nonzero, to_dense
from mlbench._utils.top_scores import KEPT_SCORES, best_of, has_many_labels
from mlbench.estimator.base import ProbabilityClassifier
from mlbench.estimator.constraints import COUNT, POSITIVE, Constraint, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange, geometric, mean_square_length
from mlbench.methods.baselines.bases import INVERSE_PENALTIES
from mlbench.methods.baselines.liblinear import fit_in_primal
from mlbench.methods.descent import WarmStarts, stop_for
from mlbench.solvers.joint_descent import Stop
from mlbench.solvers.label_tree.clustering import Branch, cluster_labels
from mlbench.solvers.label_tree.training import Settings, train_tree
from mlbench.solvers.label_tree.tree import Tree
from mlbench.solvers.lane_count import LANES

# Dense features give every node a weight for each of them.
MAX_DENSE_WEIGHTS = 250_000_000
# With more features × labels than this, a tree on sparse features drops its small weights.
_MOST_WEIGHTS_KEPT = 10_000_000
_LEAST_WEIGHT = 0.34  # for rows of unit length
# On dense rows the primal solver is quick, so it takes over soon.
_PASSES_ON_DENSE_ROWS = 40
_FOR_MANY_LABELS = Stop(gap=1e-3, gain=0.0, patience=0, max_passes=7)


def _inverse_penalties(estimator: Any, rows: TrainingRows) -> Sequence[float]:
    """With many labels a fit is costly, and the best C varies little."""
    if has_many_labels(*rows.labels.shape):
        return geometric(5 / mean_square_length(rows), 4, 3)
    return INVERSE_PENALTIES.values(estimator, rows)


class LabelTree(ProbabilityClassifier):
    """A probabilistic label tree, for up to millions of labels.

    The labels are split into up to 32 clusters, by k-means on the means of their rows, until few
    are left. Each node has a logistic regression for whether a row has a label below it, which
    learns from the rows that have one below its parent. A label's score is the product along its
    path. A label without a training row is left out, and scores 0.

    On data with many labels, the loss of log-odds z is the squared hinge max(0, 1 − z/3.5)², which
    takes fewer passes. A large tree on sparse features drops its small weights.

    `top_k` follows only the 10 best nodes of each level, or more if k labels need them, so it can
    miss a label that `decision_function` ranks higher. A tree that misses a label adds nothing to
    its mean score there.

    Parameters
    ----------
    C : float, default=10.0
        The inverse of the penalty's weight, as in LIBLINEAR.
    max_leaves : int, default=100
        A node with no more labels than this is not split, and has a child for each.
    n_estimators : int, default=1
        The number of trees, whose scores are averaged.
    random_state : int, RandomState or None, default=0
        Seeds k-means.

    Attributes
    ----------
    coef_ : sparse matrix of shape (n_nodes, n_features)
        The weights of the nodes of all the trees, on the scale of log-odds.
    intercept_ : ndarray of shape (n_nodes,)
        Their intercepts.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import LabelTree
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> LabelTree(max_leaves=2).fit(X, Y).predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 3
    param_constraints: ClassVar = {
        "C": POSITIVE,
        "max_leaves": Constraint.integer(2),
        "n_estimators": COUNT,
    }
    search_space: ClassVar = {
        "C": replace(
            INVERSE_PENALTIES,
            description=f"{INVERSE_PENALTIES.description}; 5, 10 and 20 for many labels",
            values=_inverse_penalties,
        )
    }
    optional_search_space: ClassVar = {"max_leaves": SearchRange.of(100, 30, 10, 2, ordered=False)}

    def __init__(
        self,
        C: float = 10.0,
        *,
        max_leaves: int = 100,
        n_estimators: int = 1,
        random_state: Seed = 0,
    ) -> None:
        self.C = C
        self.max_leaves = max_leaves
        self.n_estimators = n_estimators
        self.random_state = random_state

    @property
    def coef_(self) -> sparse.csr_matrix:
        """The weights of the nodes of all the trees."""
        return sparse.vstack([tree.node_weights() for tree in self._trees], "csr")

    @property
    def intercept_(self) -> Array:
        """The intercepts of the nodes of all the trees."""
        return np.concatenate([tree.intercepts for tree in self._trees])

    def check_size(self, rows: TrainingRows) -> None:
        if not sparse.issparse(rows.X):
            weights = self.n_estimators * rows.X.shape[1] * rows.labels.shape[1]
            self.check_limit(weights, MAX_DENSE_WEIGHTS, "Trees × dense features × labels")

    def train(self, rows: TrainingRows, draft: bool) -> None:
        X, rows_of_labels = _as_csr(rows.X), rows.cached(_rows_of_labels)
        shapes = rows.cached(_tree_shapes, self.max_leaves, self.n_estimators, self.draw_seed())
        settings = self._settings(rows, draft)
        self._trees = [train_tree(X, rows_of_labels, branches, settings) for branches in shapes]

    def _settings(self, rows: TrainingRows, draft: bool) -> Settings:
        """Spend less on large data, where a few passes and the largest weights rank as well."""
        least_weight = 0.0
        if sparse.issparse(rows.X) and rows.X.shape[1] * rows.labels.shape[1] > _MOST_WEIGHTS_KEPT:
            least_weight = _LEAST_WEIGHT / mean_square_length(rows) ** 0.5
        is_many = has_many_labels(*rows.labels.shape)
        shape = self.max_leaves, self.n_estimators, self.draw_seed()
        # A branch of few children still fills a block.
        n_duals = self.n_estimators * rows.labels.n_cells * math.ceil(LANES / self.max_leaves)
        descend = WarmStarts(rows, shape, n_duals, draft and not is_many).fit
        if is_many:
            return Settings("squared-hinge", self.C, _FOR_MANY_LABELS, least_weight, descend)
        stop = stop_for(rows, draft, loose=True)
        if not sparse.issparse(rows.X):
            stop = stop._replace(max_passes=_PASSES_ON_DENSE_ROWS)
        return Settings("logistic", self.C, stop, least_weight, descend, self._fit_in_primal)

    def _fit_in_primal(self, X: sparse.csr_matrix, Y: Array) -> tuple[Array, Array]:
        """Fit the nodes for which the dual is badly conditioned, as with unscaled features."""
        rows = TrainingRows(to_dense(X) if mostly_nonzero(X) else X, Y)
        fit = fit_in_primal(rows, "logistic", self.C, None, draft=False, loose=True)
        return fit.weights.T, fit.intercepts

    def compute_scores(self, X: Matrix) -> Array:
        X, scores = _as_csr(X), np.zeros((X.shape[0], self.n_labels_))
        for tree in self._trees:
            tree.add_all_scores(X, scores)
        scores /= len(self._trees)
        return scores

    def compute_top_k(self, X: Matrix, k: int) -> sparse.csr_matrix:
        X, (first, *others) = _as_csr(X), self._trees
        if not others:
            return first.best_scores(X, k, self.n_labels_)
        # A label among the best k on average may be further down in some of the trees.
        depth = max(2 * k, KEPT_SCORES)
        total = first.best_scores(X, depth, self.n_labels_)
        for tree in others:
            total += tree.best_scores(X, depth, self.n_labels_)
        total.data /= len(self._trees)
        return best_of(total, k)

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"_trees": [tree.to_arrays() for tree in self._trees]}

    def set_state(self, state: Mapping[str, Any]) -> None:
        shape = state["n_features_in_"], state["n_labels_"]
        trees = [Tree.from_arrays(arrays, *shape) for arrays in state["_trees"]]
        super().set_state({**state, "_trees": trees})


def _as_csr(X: Matrix) -> sparse.csr_matrix:
    return X if sparse.issparse(X) else sparse.csr_matrix(X)


def _rows_of_labels(rows: TrainingRows) -> sparse.csr_matrix:
    # In the type of the labels' means, both share one compiled kernel.
    return rows.labels.present.T.tocsr().astype(np.float32)


def _tree_shapes(rows: TrainingRows, max_leaves: int, count: int, seed: int) -> list[list[Branch]]:
    seeds = [seed + number for number in range(count)]
    return cluster_labels(_as_csr(rows.X), rows.cached(_rows_of_labels), max_leaves, seeds)
