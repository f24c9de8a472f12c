"""AdaBoost.MH on decision stumps."""

from typing import ClassVar

import numpy as np

from mlbench._utils.arrays import Array, Matrix, to_dense, varied_labels
from mlbench.estimator.base import LogOddsClassifier
from mlbench.estimator.constraints import COUNT, Constraint
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange
from mlbench.solvers.losses import log_odds
from mlbench.solvers.threads import blocks
from mlbench.solvers.trees.adaboost import Booster
from mlbench.solvers.trees.stumps import Stumps

# Trying every stump visits each stored feature value once for each label.
MAX_ROUND_WORK = 2_000_000_000
MAX_STUMP_VALUES = 100_000_000
_BLOCK_ROWS = 4096


class AdaBoostMH(LogOddsClassifier):
    """Schapire and Singer's (1999) real AdaBoost.MH, on decision stumps, as in BoosTexter.

    It keeps a weight for each pair of a row and a label. Each round picks one stump for all the
    labels, and gives each label a value on either side of it. The scores are twice the sum of
    those values, which estimates the log-odds. With over 64 features, most rounds choose from a
    shortlist of those that gained most when all were last tried.

    Parameters
    ----------
    n_estimators : int, default=256
        The number of rounds.
    smoothing : float, default=1.0
        The ε that bounds a stump's values, as a multiple of a pair's mean weight. The paper has 1.
    learning_rate : float, default=1.0
        Multiplies each stump's values. The paper has 1.
    max_bins : int, default=32
        The number of quantiles of a feature at which cuts are tried, beside those next to zero.

    Attributes
    ----------
    features_, signs_, thresholds_ : ndarray of shape (n_stumps,)
        The different stumps that were picked. One fires where sign·x[feature] > threshold.
    coef_ : ndarray of shape (n_labels, n_stumps)
        What each adds to the scores when it fires.
    intercept_ : ndarray of shape (n_labels,)
        The scores when none fires.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import AdaBoostMH
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> AdaBoostMH(10).fit(X, Y).predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 2
    param_constraints: ClassVar = {
        "n_estimators": COUNT,
        "smoothing": Constraint.number(at_least=1e-9),
        "learning_rate": Constraint.number(above=0, at_most=1),
        "max_bins": Constraint.integer(1, 2**20),
    }
    search_space: ClassVar = {
        "smoothing": SearchRange.of(1000.0, 100.0, 10.0, 1.0, start=1),
        "n_estimators": SearchRange.of(*(2**power for power in range(2, 11)), open_ends=(-1,)),
    }
    optional_search_space: ClassVar = {"learning_rate": SearchRange.of(0.1, 0.3, 1.0, start=2)}

    def __init__(
        self,
        n_estimators: int = 256,
        *,
        smoothing: float = 1.0,
        learning_rate: float = 1.0,
        max_bins: int = 32,
    ) -> None:
        self.n_estimators = n_estimators
        self.smoothing = smoothing
        self.learning_rate = learning_rate
        self.max_bins = max_bins

    def check_size(self, rows: TrainingRows) -> None:
        L = rows.labels.shape[1]
        self.check_limit(rows.X.size * L, MAX_ROUND_WORK, "Stored feature values × labels")
        self.check_limit(self.n_estimators * L, MAX_STUMP_VALUES, "Rounds × labels")

    def train(self, rows: TrainingRows, draft: bool) -> None:
        stumps = rows.cached(_stumps, self.max_bins)
        varied = varied_labels(rows.Y)
        self.intercept_ = log_odds(rows.Y.mean(axis=0))
        self.coef_ = np.zeros((len(varied), 0))
        picked = np.zeros(0, int)
        if varied.any() and len(stumps.features):
            booster = rows.cached(_booster, self.max_bins, self.smoothing, self.learning_rate)
            stump_by_round, values = booster.first_rounds(self.n_estimators)
            if_off, if_fired = values[:, 0], values[:, 1]
            # The rounds that picked the same stump are added into one weight.
            picked, places = np.unique(stump_by_round, return_inverse=True)
            weights = np.zeros((len(picked), varied.sum()))
            np.add.at(weights, places, 2 * (if_fired - if_off))
            self.coef_ = np.zeros((len(varied), len(picked)))
            self.coef_[varied] = weights.T
            self.intercept_[varied] = 2 * if_off.sum(axis=0)
        self.features_ = stumps.features[picked]
        self.signs_ = stumps.signs[picked]
        self.thresholds_ = stumps.thresholds[picked]

    def compute_scores(self, X: Matrix) -> Array:
        scores = np.empty((X.shape[0], len(self.intercept_)))
        for rows in blocks(len(scores), _BLOCK_ROWS):
            fired = to_dense(X[rows][:, self.features_]) * self.signs_ > self.thresholds_
            scores[rows] = fired @ self.coef_.T + self.intercept_
        return scores


def _stumps(rows: TrainingRows, max_bins: int) -> Stumps:
    return Stumps.of(rows.X, max_bins, few=max_bins // 4)


def _booster(rows: TrainingRows, max_bins: int, smoothing: float, rate: float) -> Booster:
    """It remembers its rounds, so a search that asks for more of them repeats none."""
    Y = rows.Y[:, varied_labels(rows.Y)]
    return Booster(rows.cached(_stumps, max_bins), Y, smoothing, rate)
