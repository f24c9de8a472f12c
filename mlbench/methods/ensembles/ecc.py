"""An ensemble of classifier chains."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from mlbench._utils.arrays import Array, Matrix
from mlbench.estimator.base import ProbabilityClassifier, shape_state
from mlbench.estimator.constraints import COUNT, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.methods.baselines.bases import Transformation
from mlbench.methods.baselines.binary_relevance import ClassifierChain
from mlbench.methods.trees.forest import FEWEST_FOR_OUT_OF_BAG

MAX_CHAIN_WEIGHTS = 200_000_000
# A draft stops adding chains once they have this many pairs of a label and a row, or a feature.
_DRAFT_PAIRS = 4_000_000
_FEWEST_LINEAR_FOR_OUT_OF_BAG = 10
# Drafts share their samples, and so their warm starts, if those hold no more feature values.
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
    n_features_in_, n_labels_ : int
        The numbers of features and of labels.
    classes_ : ndarray
        The labels' positions, or else the two classes of a vector y.

    Examples
    --------
    >>> from mlbench import ECC
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> ECC(C=10.0).fit(X, Y).predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 1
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
        return [ClassifierChain(**self.base_params())]

    def check_size(self, rows: TrainingRows) -> None:
        d, L = rows.X.shape[1], rows.Y.shape[1]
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
        pairs = max(rows.X.shape) * rows.Y.shape[1]
        enough = max(2, math.ceil(_DRAFT_PAIRS / pairs)) if draft else self.n_estimators
        samples = self._grow(rows, min(enough, self.n_estimators), draft)
        sums, votes = np.zeros(rows.Y.shape), np.zeros(len(rows.Y))
        for chain, drawn in zip(self.chains_, samples, strict=True):
            if (unseen := np.setdiff1d(np.arange(len(votes)), drawn)).size:
                sums[unseen] += expit(chain.compute_scores(rows.X[unseen]))
                votes[unseen] += 1
        positions = np.flatnonzero(votes)
        return positions, sums[positions] / votes[positions, None]

    def compute_scores(self, X: Matrix) -> Array:
        total = sum(expit(chain.compute_scores(X)) for chain in self.chains_)
        return np.divide(total, len(self.chains_))

    def _grow(self, rows: TrainingRows, count: int, draft: bool) -> list[Array]:
        """Fit the chains, and return the rows that each drew."""
        seed, self.chains_, samples = self.draw_seed(), [], []
        keeps = draft and count * rows.X.size <= _KEPT_VALUES
        bags = rows.cached(_kept_bags, count, seed) if keeps else _bags(rows, count, seed)
        for at, (drawn, bag, order) in enumerate(bags):
            chain = ClassifierChain(**self.base_params(), random_state=seed + at)
            chain.train_in_order(bag, order, draft, loose=True)
            chain.set_state(shape_state(rows.X.shape[1], len(order)))
            self.chains_.append(chain)
            samples.append(drawn)
        return samples


def _bags(rows: TrainingRows, count: int, seed: int) -> Iterator[tuple[Array, TrainingRows, Array]]:
    """Yield each chain's draws, their rows and its order of the labels."""
    (n, L), random = rows.Y.shape, np.random.RandomState(seed)
    for _ in range(count):
        drawn = np.sort(random.randint(n, size=n))
        yield drawn, rows.take(drawn), random.permutation(L)


def _kept_bags(
    rows: TrainingRows, count: int, seed: int
) -> list[tuple[Array, TrainingRows, Array]]:
    return list(_bags(rows, count, seed))
