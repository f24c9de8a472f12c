"""An ensemble of classifier chains."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import expit

from mlbench._utils.arrays import Array, Matrix
from mlbench.estimator.base import ProbabilityClassifier, shape_state
from mlbench.estimator.constraints import COUNT, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.methods import descent
from mlbench.methods.baselines.bases import Transformation
from mlbench.methods.baselines.binary_relevance import ClassifierChain
from mlbench.methods.trees.forest import FEWEST_FOR_OUT_OF_BAG

MAX_CHAIN_WEIGHTS = 200_000_000
# A draft stops adding chains once they have this many pairs of a label and a row, or a feature.
_DRAFT_PAIRS = 4_000_000
_FEWEST_LINEAR_FOR_OUT_OF_BAG = 10
# Drafts share copies of their samples, and so their warm starts, up to so many feature values.
_KEPT_VALUES = 20_000_000


class ECC(Transformation, ProbabilityClassifier):
    """An ensemble of classifier chains (Read, Pfahringer, Holmes and Frank, 2011).

    Each chain has its own random order of the labels, and its own bootstrap sample of the rows.
    A label's score is the chains' mean probability; a margin is put through the logistic function.

    Parameters
    ----------
    C : float, default=1.0
        With a linear base learner, the inverse of the penalty's weight, as in scikit-learn.
    base : {"logistic", "linear-svm", "tree", "forest"} or classifier, default="logistic"
        The base learner. The SVM has the squared hinge, and the forest 100 trees. A classifier of
        your own is copied for each problem, and its `search_space` is tuned.
    min_samples_leaf : int or float, default=1
        With a tree or a forest, the fewest rows in a leaf, or their share.
    n_estimators : int, default=10
        The number of chains.
    random_state : int, RandomState or None, default=0
        Seeds the orders, the samples and the trees.

    Attributes
    ----------
    chains_ : list of ClassifierChain
        The fitted chains.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import ECC
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> ECC(C=10.0).fit(X, Y).predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 2
    param_constraints: ClassVar = {"n_estimators": COUNT}

    def __init__(
        self,
        C: float = 1.0,
        *,
        base: Any = "logistic",
        min_samples_leaf: float = 1,
        n_estimators: int = 10,
        random_state: Seed = 0,
    ) -> None:
        self.C = C
        self.base = base
        self.min_samples_leaf = min_samples_leaf
        self.n_estimators = n_estimators
        self.random_state = random_state

    def get_members(self) -> list[Any]:
        return [ClassifierChain(**self._base_params())]

    def check_size(self, rows: TrainingRows) -> None:
        d, L = rows.X.shape[1], rows.labels.shape[1]
        weights = self.n_estimators * L * (d + L)
        self.check_limit(weights, MAX_CHAIN_WEIGHTS, "Chains × labels × (features + labels)")
        self._check_trees(rows, self.n_estimators * L)
        super().check_size(rows)

    def train(self, rows: TrainingRows, draft: bool) -> None:
        self._grow(rows, self.n_estimators, draft)

    def get_out_of_fold_kind(self, rows: TrainingRows) -> str | None:
        # Linear chains differ little, so the few that missed a row score it much as all would.
        fewest = _FEWEST_LINEAR_FOR_OUT_OF_BAG if self.linear_loss else FEWEST_FOR_OUT_OF_BAG
        return "out-of-bag" if self.n_estimators >= fewest else None

    def train_out_of_fold(self, rows: TrainingRows, draft: bool) -> tuple[Array, Array]:
        n, L = rows.labels.shape
        n_chains = self.n_estimators
        if draft:
            pairs_in_a_chain = max(rows.X.shape) * L
            n_chains = min(n_chains, max(2, math.ceil(_DRAFT_PAIRS / pairs_in_a_chain)))
        samples = self._grow(rows, n_chains, draft)

        sums, votes = np.zeros((n, L)), np.zeros(n)
        for chain, drawn in zip(self.chains_, samples, strict=True):
            unseen = np.setdiff1d(np.arange(n), drawn)
            if unseen.size:
                sums[unseen] += expit(chain.compute_scores(rows.X[unseen]))
                votes[unseen] += 1
        positions = np.flatnonzero(votes)
        return positions, sums[positions] / votes[positions, None]

    def compute_scores(self, X: Matrix) -> Array:
        total = sum(expit(chain.compute_scores(X)) for chain in self.chains_)
        return np.divide(total, len(self.chains_))

    def _grow(self, rows: TrainingRows, count: int, draft: bool) -> list[Array]:
        """Fit the chains, and return the positions of the rows that each drew."""
        seed = self.draw_seed()
        bags = _bags(rows, count, seed)
        # The descent weighs the rows that were drawn, and so needs no copies of them.
        needs_copies = not (self.linear_loss and descent.suits(rows, self.C))
        keeps_copies = draft and needs_copies and count * rows.X.size <= _KEPT_VALUES
        self.chains_ = []
        for number, bag in enumerate(bags):
            chain = ClassifierChain(**self._base_params(), random_state=seed + number)
            if keeps_copies:
                copy = rows.cached(_copies_of_bags, count, seed)[number]
                chain.train_in_order(copy, bag.order, draft, loose=True)
            else:
                chain.train_in_order(rows, bag.order, draft, loose=True, sample=bag.positions)
            chain.set_state(shape_state(rows.X.shape[1], len(bag.order)))
            self.chains_.append(chain)
        return [bag.positions for bag in bags]


class _Bag(NamedTuple):
    """A chain's bootstrap sample, and its order of the labels."""

    positions: Array
    order: Array


def _bags(rows: TrainingRows, count: int, seed: int) -> list[_Bag]:
    n, L = rows.labels.shape
    random = np.random.RandomState(seed)
    return [_Bag(np.sort(random.randint(n, size=n)), random.permutation(L)) for _ in range(count)]


def _copies_of_bags(rows: TrainingRows, count: int, seed: int) -> list[TrainingRows]:
    return [rows.take(bag.positions) for bag in _bags(rows, count, seed)]
