"""Gradient-boosted trees for each label."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import expit

from mlbench._utils.arrays import Array, Matrix, varied_labels
from mlbench.estimator.constraints import COUNT, NON_NEGATIVE, POSITIVE, Constraint, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange
from mlbench.methods.trees.forest import TreeEnsemble
from mlbench.solvers.losses import log_odds
from mlbench.solvers.threads import for_each
from mlbench.solvers.trees.forest import Forest
from mlbench.solvers.trees.gradient import (
    Binned,
    TreeBooster,
    TreeSettings,
    boosting_stumps,
    most_correlated,
)
from mlbench.solvers.trees.stumps import Stumps

# A tree takes time for each row, and for each feature at each split.
MAX_BOOSTED_ENTRIES = 200_000_000
# One of so many folds is held out, until so many trees in a row have not lowered its loss.
_FOLDS = 5
_PATIENCE = 10
# On rows of one class the loss falls for ever, so they cannot say when to stop.
_UNSTOPPED_TREES = 50
# Of raw text's 60,000 features, few say anything about one label, yet all would take time.
_WIDE = 10_000
_SCREENED = 1000


class GradientBoosting(TreeEnsemble):
    """Boosted trees for each label, with the logistic loss, as in LightGBM (Ke et al., 2017).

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
        Roughly the fewest rows in a leaf. A leaf's rows are estimated from its share of the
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

    revision = 2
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
        labels = np.flatnonzero(varied_labels(rows.Y)).tolist()
        settings = TreeSettings(
            self.num_leaves,
            self.learning_rate,
            self.min_samples_leaf,
            self.max_features,
            self.ridge,
            self.draw_seed(),
        )
        prepared = rows.cached(_prepare, settings.seed, self._features_per_label(rows.X.shape[1]))
        forests = for_each(lambda label: self._boost(prepared, label, settings, draft), labels)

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

    def _boost(self, rows: "_Prepared", label: int, settings: TreeSettings, draft: bool) -> Forest:
        """Find a label's number of trees, and grow them."""
        data, y, can_stop = rows.binned(label), rows.Y[:, label], rows.can_stop[label]
        rounds = min(_UNSTOPPED_TREES, self.n_estimators)
        if can_stop:
            booster = TreeBooster(data, y, rows.held_out.start, settings)
            rounds = booster.add_until_worse(rows.held_out, self.n_estimators, _PATIENCE)
        if not (can_stop and draft):  # a draft makes do with the trees that were stopped
            booster = TreeBooster(data, y, len(y), settings)
            booster.add_trees(rounds)
        return booster.forest(rounds, label, rows.Y.shape[1])


@dataclass(frozen=True)
class _Prepared:
    """What all the labels and candidates share. The rows to learn from precede the `held_out`.

    A label `can_stop` if both of those have both classes. If features are screened, `kept` lists
    each label's. Otherwise all the labels have the `shared` bins.
    """

    Y: Array
    held_out: slice
    can_stop: Array
    stumps: Stumps
    kept: dict[int, Array]
    shared: Binned | None

    def binned(self, label: int) -> Binned:
        """Return the bins of the features that a label's trees see."""
        if self.shared:
            return self.shared
        return Binned.of(self.stumps.take(self.stumps.positions_of(self.kept[label])))


def _prepare(rows: TrainingRows, seed: int, n_kept: int) -> _Prepared:
    """Hold some rows out, screen the features for each label, and bin those that any keeps."""
    n, d = rows.X.shape
    splits = rows.split(_FOLDS, seed)
    learnt, held_out = splits[0] if splits else (np.arange(n), np.arange(0))
    order = np.r_[learnt, held_out]
    order = np.r_[order, np.setdiff1d(np.arange(n), order)]
    can_stop = np.zeros(rows.labels.shape[1], bool)
    if splits:
        can_stop = varied_labels(rows.Y[learnt]) & varied_labels(rows.Y[held_out])

    kept: dict[int, Array] = {}
    if n_kept >= d:
        stumps = boosting_stumps(rows.X[order])
        shared = Binned.of(stumps)
    else:
        # Features chosen on the held-out rows would flatter the trees there.
        for seen, are_labels in ((learnt, can_stop), (order, ~can_stop)):
            if are_labels.any():
                columns = most_correlated(rows.X[seen], rows.Y[seen][:, are_labels], n_kept)
                kept |= zip(np.flatnonzero(are_labels).tolist(), columns, strict=True)
        used = np.unique(np.concatenate(list(kept.values())))
        stumps, shared = boosting_stumps(rows.X[:, used][order]), None
        stumps = replace(stumps, features=used[stumps.features])
    stopping = slice(len(learnt), len(learnt) + len(held_out))
    return _Prepared(rows.Y[order], stopping, can_stop, stumps, kept, shared)
