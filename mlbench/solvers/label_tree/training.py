"""Training a label tree's nodes."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench.solvers.joint_descent import Fit, GatheredRows, Objective, Stop, large_weights
from mlbench.solvers.label_tree.clustering import Branch
from mlbench.solvers.label_tree.tree import Tree
from mlbench.solvers.lane_count import LANES
from mlbench.solvers.threads import blocks, for_each

# The squared hinge's margin times this stands for log-odds z. Near zero, its loss in z then falls
# about as steeply as the logistic loss, so that one C suits both.
_LOG_ODDS_PER_MARGIN = {"logistic": 1.0, "squared-hinge": 3.5}
# An inner node that says no loses every label below it, and the hinge's margins are lower for new
# positive rows than for those that it learnt. So its log-odds are raised by this.
_BENEFIT_OF_DOUBT = {"logistic": 0.0, "squared-hinge": 0.6}
# The lower branches are handed to the threads in about so many runs.
_RUNS = 48

Descent = Callable[[Hashable, GatheredRows, Array, Objective, Stop], Fit]
Solver = Callable[[sparse.csr_matrix, Array], tuple[Array, Array]]


class Settings(NamedTuple):
    """How the nodes are fitted, and the size up to which a weight is dropped.

    C and `least_weight` are on the scale of log-odds, whatever the loss. `descend` takes a key for
    a block of nodes, and then does as `fit_jointly` does. If it does not converge, any `fallback`
    gets the rows (n × d) and their labels (n × m), and returns the weights (d × m) and intercepts.
    """

    loss: str
    C: float
    stop: Stop
    least_weight: float
    descend: Descent
    fallback: Solver | None = None


class Block(NamedTuple):
    """The models of up to `LANES` nodes. A weight's place is feature × LANES + its node's lane."""

    places: Array
    weights: Array
    intercepts: Array


def train_tree(
    X: sparse.csr_matrix,
    rows_of_labels: sparse.csr_matrix,
    branches: list[Branch],
    settings: Settings,
) -> Tree:
    """Fit each node to tell whether a row has a label below it. X is n × d, `rows_of_labels` L × n.

    The root's children learn from all the rows, and other nodes from those with a label below their
    parent. No branch waits for another, so the threads take them in turn, from the root down.
    """

    if not len(branches[0].labels):  # no row has a label
        no_weights = sparse.csr_matrix((0, X.shape[1] * LANES), dtype=np.float32)
        return Tree(np.array([0]), np.array([-1]), np.zeros(1), no_weights)

    def train(run: slice) -> list[Block]:
        trained = []
        for branch in branches[run]:
            trained += _train_branch(X, rows_of_labels, branch, branch is branches[0], settings)
        return trained

    # The first branches have the most rows, so each of them is a run of its own.
    n_first = min(len(branches), 1 + LANES)
    later = blocks(len(branches) - n_first, len(branches) // _RUNS)
    runs = for_each(
        train,
        [*blocks(n_first, 1), *(slice(n_first + run.start, n_first + run.stop) for run in later)],
    )
    trained = [block for run in runs for block in run]

    # The nodes are the root, and then each branch's children.
    labels, sizes = map(np.concatenate, zip(*branches, strict=True))
    node_labels = np.r_[-1, np.where(sizes == 1, labels[np.cumsum(sizes) - 1], -1)]
    n_children = np.zeros(len(node_labels), np.int64)
    n_children[node_labels < 0] = [len(branch.sizes) for branch in branches]

    intercepts = np.concatenate([[0.0], *(block.intercepts for block in trained)])
    scale = _LOG_ODDS_PER_MARGIN[settings.loss]
    intercepts *= scale
    intercepts[1:][sizes > 1] += _BENEFIT_OF_DOUBT[settings.loss]
    places, weights = for_each(
        np.concatenate, [[block.places for block in trained], [block.weights for block in trained]]
    )
    weights *= scale
    starts = np.cumsum([0, *(len(block.places) for block in trained)])
    packed = sparse.csr_matrix((weights, places, starts), (len(trained), X.shape[1] * LANES))
    return Tree(n_children, node_labels, intercepts, packed)


def _train_branch(
    X: sparse.csr_matrix,
    rows_of_labels: sparse.csr_matrix,
    branch: Branch,
    is_root: bool,
    settings: Settings,
) -> list[Block]:
    positives = GatheredRows.of(rows_of_labels, branch.labels)
    positions, reached = positives.columns, positives.used
    if is_root:
        positions, reached = reached[positions].astype(positions.dtype), np.arange(X.shape[0])
    rows = GatheredRows.of(X, reached)
    # The positive rows of a child are `positions[child_starts[child]:child_starts[child + 1]]`.
    child_starts = positives.starts[np.concatenate([[0], branch.sizes.cumsum()])]

    scale = _LOG_ODDS_PER_MARGIN[settings.loss]
    objective = Objective(settings.loss, settings.C / scale**2)
    trained = []
    for first in range(0, len(branch.sizes), LANES):
        starts = child_starts[first : first + LANES + 1]
        m = len(starts) - 1
        is_positive = np.zeros((len(reached), m), bool)
        is_positive[positions[starts[0] : starts[-1]], np.arange(m).repeat(np.diff(starts))] = True

        key = branch.labels.tobytes(), branch.sizes.tobytes(), first
        fit = settings.descend(key, rows, is_positive, objective, settings.stop)
        W, intercepts = fit.W[0], fit.intercepts[0, :m]
        if settings.fallback and not fit.has_converged and len(rows.used):
            W[:, m:] = 0
            W[:, :m], intercepts = settings.fallback(rows.to_csr(), is_positive)
        trained.append(Block(*large_weights(W, rows, settings.least_weight / scale), intercepts))
    return trained
