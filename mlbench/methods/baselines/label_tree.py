"""A probabilistic label tree."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.preprocessing import normalize

from mlbench._utils.arrays import Array, Matrix
from mlbench.estimator.base import ProbabilityClassifier
from mlbench.estimator.constraints import COUNT, POSITIVE, Constraint, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange
from mlbench.methods.baselines.bases import INVERSE_PENALTIES
from mlbench.methods.baselines.liblinear import LinearFit, fit_linear
from mlbench.solvers.losses import CERTAIN
from mlbench.solvers.neighbours import halve
from mlbench.solvers.products import times
from mlbench.solvers.threads import blocks

MAX_TREE_WEIGHTS = 100_000_000
_BLOCK_ROWS = 1024


class _Node(NamedTuple):
    """A node's rows, with a column of labels for each child, and the labels below each child."""

    rows: TrainingRows
    children: list[Array]


class LabelTree(ProbabilityClassifier):
    """A probabilistic label tree, built as in Parabel (Prabhu et al., 2018).

    The labels are halved by balanced 2-means on the means of their rows, until few are left. Each
    node has a logistic regression for whether a row has a label below it, which learns from the
    rows that have one below its parent. A label's score is the product along its path.

    Parameters
    ----------
    C : float, default=10.0
        The inverse of the penalty's weight, as in LIBLINEAR.
    max_leaves : int, default=100
        A node with no more labels than this is not halved, and has a child for each.
    n_estimators : int, default=1
        The number of trees, whose scores are averaged. Parabel has 3.
    random_state : int, RandomState or None, default=0
        Seeds 2-means.

    Attributes
    ----------
    coef_ : ndarray of shape (n_nodes, n_features)
        The weights of the nodes of all the trees.
    intercept_ : ndarray of shape (n_nodes,)
        Their intercepts.
    paths_ : list of sparse matrix of shape (n_labels, n_nodes)
        For each tree, the nodes on each label's path.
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

    revision = 1
    param_constraints: ClassVar = {
        "C": POSITIVE,
        "max_leaves": Constraint.integer(2),
        "n_estimators": COUNT,
    }
    search_space: ClassVar = {"C": INVERSE_PENALTIES}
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

    def check_size(self, rows: TrainingRows) -> None:
        weights = self.n_estimators * rows.X.shape[1] * rows.labels.shape[1]
        self.check_limit(weights, MAX_TREE_WEIGHTS, "Trees × features × labels")

    def train(self, rows: TrainingRows, draft: bool) -> None:
        L = rows.labels.shape[1]
        shape = self.max_leaves, self.n_estimators, self.draw_seed()
        trees = rows.cached(_kept_trees, *shape) if draft else _trees(rows, *shape)
        weights, intercepts = [], []
        labels_below = []  # for each classifier, with each tree's labels numbered after the last's
        for number, tree in enumerate(trees):
            for node in tree:
                fit = self._fit_node(node, draft)
                weights.append(fit.weights)
                intercepts.append(fit.intercepts)
                labels_below += [number * L + labels for labels in node.children]
        self.coef_ = np.vstack(weights)
        self.intercept_ = np.concatenate(intercepts)

        starts = np.cumsum([0, *map(len, labels_below)])
        entries = np.ones(starts[-1]), np.concatenate(labels_below), starts
        paths = sparse.csc_matrix(entries).tocsr()
        self.paths_ = [paths[labels] for labels in blocks(paths.shape[0], L)]

    def _fit_node(self, node: _Node, draft: bool) -> LinearFit:
        """Fit a classifier for each of a node's children. If no row reaches it, they all say no."""
        if len(node.rows.labels):
            return fit_linear(node.rows, "logistic", self.C, None, draft, loose=True)
        count = len(node.children)
        return LinearFit(np.zeros((count, node.rows.X.shape[1])), np.full(count, -CERTAIN))

    def compute_scores(self, X: Matrix) -> Array:
        W = np.ascontiguousarray(self.coef_.T)
        scores = []
        for rows in blocks(X.shape[0], _BLOCK_ROWS):
            by_node = expit(times(X[rows], W) + self.intercept_)
            # The product along a path is a sum of logarithms, and so one sparse product.
            logs = np.log(np.maximum(by_node, 1e-300)).T.copy()
            by_tree = [np.exp(paths @ logs) for paths in self.paths_]
            scores.append(np.mean(by_tree, axis=0).T)
        return np.vstack(scores)


def _trees(rows: TrainingRows, max_leaves: int, count: int, seed: int) -> list[Iterator[_Node]]:
    """Return trees that make their nodes on request, so that they need not all be in memory."""
    n, L = rows.labels.shape
    Y = rows.labels.present.tocsc()
    label_vectors = normalize(Y.T.astype(float) @ rows.X)

    def nodes(random: np.random.RandomState) -> Iterator[_Node]:
        # The root has one child, which asks whether a row has any label.
        pending = [(np.arange(n), [np.arange(L)])]
        while pending:
            positions, children = pending.pop()
            reaches = np.column_stack([Y[:, labels].getnnz(axis=1) > 0 for labels in children])
            yield _Node(TrainingRows(rows.X[positions], reaches[positions]), children)
            for labels, reaches_child in zip(children, reaches.T, strict=True):
                if len(labels) > max_leaves:
                    halves = [labels[half] for half in halve(label_vectors[labels], random)]
                    pending.append((np.flatnonzero(reaches_child), halves))
                elif len(labels) > 1:
                    leaves = list(labels[:, None])
                    pending.append((np.flatnonzero(reaches_child), leaves))

    return [nodes(np.random.RandomState([seed, number])) for number in range(count)]


def _kept_trees(rows: TrainingRows, max_leaves: int, count: int, seed: int) -> list[list[_Node]]:
    """Make all the nodes, so that a search's drafts share them and their warm starts."""
    return [list(tree) for tree in _trees(rows, max_leaves, count, seed)]
