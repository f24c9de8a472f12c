"""Gradient-boosted trees for each label."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from mlbench._utils.arrays import Array, Matrix, varied_labels
from mlbench.estimator.constraints import COUNT, NON_NEGATIVE, POSITIVE, Constraint, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange
from mlbench.methods.trees.forest import TreeEnsemble
from mlbench.solvers.losses import log_odds
from mlbench.solvers.threads import for_each, thread_count
from mlbench.solvers.trees.boosting import (
    as_forest,
    binned_parts,
    boost,
    boost_until_worse,
    most_correlated,
)
from mlbench.solvers.trees.forest import Forest

# A tree takes time for each row, and for each feature at each split.
MAX_BOOSTED_ENTRIES = 200_000_000
# One of so many folds is held out, until so many trees in a row have not lowered its loss.
_FOLDS = 5
_PATIENCE = 10
# On rows of one class the loss falls for ever, so they cannot say when to stop.
_UNSTOPPED_TREES = 50
# On raw text's 60,000 features, LightGBM takes seconds for each label before its first tree.
_WIDE = 10_000
_SCREENED = 1000


class GradientBoosting(TreeEnsemble):
    """LightGBM's boosted trees for each label, with the logistic loss (Ke et al., 2017).

    A fifth of the training rows is held out to find each label's number of trees. That many are
    then grown on all the rows. A label that is too rare to be on both sides gets 50 trees. The
    scores are probabilities.

    Parameters
    ----------
    num_leaves : int, default=16
        The most leaves in a tree.
    learning_rate : float, default=0.1
        The share of each tree's Newton step that is taken.
    n_estimators : int, default=500
        The most trees for a label. Boosting stops once ten in a row have not helped.
    min_samples_leaf : int, default=3
        Roughly the fewest rows in a leaf. LightGBM estimates a leaf's rows from its share of the
        loss's curvature, so a leaf can hold fewer, even a single row.
    max_features : float, default=1.0
        The share of the features that each tree may use.
    ridge : float, default=1.0
        The penalty on a leaf's squared value. Without it, a rare label's first steps overshoot.
    screening : int, "auto" or None, default="auto"
        Each label's trees see only this many features, those that correlate most with it outside
        any rows that stop it. None keeps all. "auto" keeps 1000 of over 10,000, and otherwise all.
    random_state : int, RandomState or None, default=0
        Seeds the held-out rows and the samples of features.

    Attributes
    ----------
    n_trees_ : ndarray of shape (n_labels,)
        Each label's number of trees, which is zero if it never varies.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import GradientBoosting
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 25
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 25
    >>> GradientBoosting().fit(X, Y).predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 1
    _needs_lightgbm = True
    param_constraints: ClassVar = {
        "num_leaves": Constraint.integer(2, 4096),
        "learning_rate": POSITIVE,
        "n_estimators": COUNT,
        "min_samples_leaf": Constraint.integer(1, 2**31 - 1),
        "max_features": Constraint.number(above=0, at_most=1),
        "ridge": NON_NEGATIVE,
        "screening": COUNT | Constraint.one_of("auto", None),
    }
    search_space: ClassVar = {
        "num_leaves": SearchRange(
            "4 and 16, and 64 if the mean label has 500 rows",
            lambda _, rows: [4, 16, 64] if rows.Y.sum(axis=0).mean() >= 500 else [4, 16],
        )
    }
    optional_search_space: ClassVar = {
        "learning_rate": SearchRange.of(0.2, 0.1, 0.05, 0.025, start=1),
        "min_samples_leaf": SearchRange.of(27, 9, 3, 1, start=2),
        "max_features": SearchRange.of(0.1, 0.25, 0.5, 1.0, start=3),
        "ridge": SearchRange.of(10.0, 3.0, 1.0, 0.3, 0.1, start=2),
    }

    def __init__(
        self,
        num_leaves: int = 16,
        *,
        learning_rate: float = 0.1,
        n_estimators: int = 500,
        min_samples_leaf: int = 3,
        max_features: float = 1.0,
        ridge: float = 1.0,
        screening: int | str | None = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.num_leaves = num_leaves
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.ridge = ridge
        self.screening = screening
        self.random_state = random_state

    def check_size(self, rows: TrainingRows) -> None:
        super().check_size(rows)
        entries = sum(rows.X.shape) * rows.labels.shape[1]
        self.check_limit(entries, MAX_BOOSTED_ENTRIES, "(Rows + features) × labels")

    def train(self, rows: TrainingRows, draft: bool) -> None:
        labels = np.flatnonzero(varied_labels(rows.Y))
        seed = self.draw_seed()
        splits = rows.split(_FOLDS, seed)
        split = splits[0] if splits else ()

        n_threads = min(thread_count(), len(labels))
        shares = [labels[first::n_threads] for first in range(n_threads)]
        by_label: dict[int, Forest] = {}
        for grown in for_each(lambda share: self._boost(rows, share, split, seed, draft), shares):
            by_label |= grown
        forests = [by_label[label] for label in labels.tolist()]

        self.n_trees_ = np.zeros(rows.labels.shape[1], int)
        self.n_trees_[labels] = [len(forest.nodes) for forest in forests]
        constants = np.where(self.n_trees_ > 0, 0, log_odds(rows.Y.mean(axis=0)))
        self._forest = Forest.joined([Forest.leaf(constants), *forests])

    def compute_scores(self, X: Matrix) -> Array:
        return expit(self._forest.sums(X))

    def _features_per_label(self, d: int) -> int:
        if self.screening == "auto":
            return _SCREENED if d > _WIDE else d
        return int(self.screening or d)

    def _lightgbm_params(self, seed: int) -> dict[str, Any]:
        return {
            "num_leaves": self.num_leaves,
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": self.min_samples_leaf,
            "feature_fraction": self.max_features,
            "lambda_l2": self.ridge,
            "seed": seed,
        }

    def _boost(
        self, rows: TrainingRows, labels: Array, split: Sequence[Array], seed: int, draft: bool
    ) -> dict[int, Forest]:
        """Boost some labels in one thread, which needs its own copy of the binned rows.

        `split` has the positions of the rows to learn from and of those that stop it, or nothing.
        """
        params = self._lightgbm_params(seed)
        d, L = rows.X.shape[1], rows.labels.shape[1]
        n_kept = self._features_per_label(d)
        screens = n_kept < d
        if not screens:  # the labels share one binning of all the features
            kept = np.arange(d)
            whole, *sides = binned_parts(rows.X, split)

        forests = {}
        for label in labels.tolist():
            y = rows.Y[:, label]
            y_sides = [y[positions] for positions in split]
            can_stop = bool(split) and all(side.any() and not side.all() for side in y_sides)
            if screens:  # features chosen on the held-out rows would flatter the trees there
                seen = split[0] if can_stop else slice(None)
                kept = most_correlated(rows.X[seen], y[seen], n_kept)
                whole, *sides = binned_parts(rows.X[:, kept], split)

            if can_stop:
                booster, rounds = boost_until_worse(
                    sides[0], y_sides[0], sides[1], y_sides[1], params, self.n_estimators, _PATIENCE
                )
            else:
                rounds = min(_UNSTOPPED_TREES, self.n_estimators)
            if not (can_stop and draft):  # a draft makes do with the trees that were stopped
                booster = boost(whole, y, params, rounds)
            forest = as_forest(booster, rounds, label, L)
            forests[label] = replace(forest, features=kept[forest.features].astype(np.int32))
        return forests
