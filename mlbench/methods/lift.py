"""LIFT: each label is learnt from the distances to its own cluster centres."""

from typing import ClassVar

import numpy as np
from scipy.special import expit
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix
from mlbench.data.labels import Labels
from mlbench.estimator.base import ProbabilityClassifier, record_convergence
from mlbench.estimator.constraints import POSITIVE, Constraint, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange, geometric, mean_square_length
from mlbench.methods import problems
from mlbench.solvers.linear.features import Centred, Features
from mlbench.solvers.linear.frobenius import solve_frobenius
from mlbench.solvers.linear.risk import Risk
from mlbench.solvers.losses import LOSSES, log_odds
from mlbench.solvers.neighbours import distances, k_means
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.threads import blocks, for_each

MAX_CENTRE_ENTRIES = 150_000_000
MAX_LABEL_DISTANCES = 60_000_000
_MAX_ITER = 2000
_BLOCK_ROWS = 4096


class LIFT(ProbabilityClassifier):
    """Multi-label learning with label-specific features (Zhang and Wu, 2015).

    For each label, k-means finds as many centres among its positive rows as among its negative
    ones. Its classifier is a logistic regression on a row's distances to those centres, where
    the paper has a linear SVM. The scores are probabilities.

    Parameters
    ----------
    C : float, default=100.0
        The inverse of the penalty's weight, as in scikit-learn's `LogisticRegression`.
    ratio : float, default=0.1
        The number of centres on each side, as a share of the rows of the label's smaller class.
    random_state : int, RandomState or None, default=0
        Seeds k-means.

    Attributes
    ----------
    centres_ : ndarray of shape (n_centres, n_features)
        Each label's centres in turn, the positive ones first.
    n_centres_ : ndarray of shape (n_labels,)
        Each label's number of them, which is zero if it never varies.
    coef_ : ndarray of shape (n_centres,)
        The weight of each distance in its label's log-odds.
    intercept_ : ndarray of shape (n_labels,)
        The intercepts, which are not penalised.
    objective_, n_iter_, converged_ : float, int, bool
        How far the solver got.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import LIFT
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> LIFT(ratio=0.5).fit(X, Y).predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 1
    param_constraints: ClassVar = {"C": POSITIVE, "ratio": Constraint.number(above=0, at_most=1)}
    search_space: ClassVar = {
        "C": SearchRange(
            "11 values, 0.1 to 1e4 over a row's squared length",
            lambda _, rows: geometric(0.1 / mean_square_length(rows), 1e5, 11),
            open_ends=(0, -1),
            start=4,
        )
    }
    optional_search_space: ClassVar = {"ratio": SearchRange.of(0.02, 0.05, 0.1, 0.2, 0.4, start=2)}

    def __init__(self, C: float = 100.0, *, ratio: float = 0.1, random_state: Seed = 0) -> None:
        self.C = C
        self.ratio = ratio
        self.random_state = random_state

    def check_size(self, rows: TrainingRows) -> None:
        n, d = rows.X.shape
        counts = 2 * _centres_per_side(rows.labels, self.ratio)
        self.check_limit(counts.sum() * d, MAX_CENTRE_ENTRIES, "Centres × features")
        self.check_limit(counts.max() * n, MAX_LABEL_DISTANCES, "One label's centres × rows")

    def train(self, rows: TrainingRows, draft: bool) -> None:
        clustering = self.ratio, self.draw_seed()
        self.centres_ = rows.cached(_centres, *clustering)
        self.n_centres_ = 2 * _centres_per_side(rows.labels, self.ratio)
        self.coef_ = np.zeros(len(self.centres_))
        self.intercept_ = log_odds(rows.Y.mean(axis=0))

        spans = self._spans()
        squared_lengths = row_norms(rows.X, squared=True)
        weight = 1 / (2 * len(rows.labels) * self.C)  # the penalty's, beside the mean loss
        tol = 1e-4 if draft else 1e-7
        starts = rows.get_warm_start(LIFT, clustering) if draft else None

        def fit(label: int) -> Solution:
            y, span = rows.Y[:, [label]], spans[label]
            data = Centred(distances(rows.X, squared_lengths, self.centres_[span]), y)
            risk = Risk(Features(data, np.float64, rotate=True), y, LOSSES["logistic"])
            del data  # the features hold their own copy
            start = starts[label] if starts else risk.constant
            solution = solve_frobenius(risk, weight, start, tol, _MAX_ITER)
            W, b = risk.features.weights(solution.M)
            self.coef_[span], self.intercept_[label] = W[:, 0], b[0]
            return solution

        solutions = for_each(fit, list(spans))
        points = {label: solution.M for label, solution in zip(spans, solutions, strict=True)}
        rows.set_warm_start(LIFT, clustering, points)
        record_convergence(self, Solution.of_all(solutions))

    def compute_scores(self, X: Matrix) -> Array:
        scores = np.tile(self.intercept_, (X.shape[0], 1))
        spans = self._spans()

        def add(rows: slice) -> None:
            block = X[rows]
            squared_lengths = row_norms(block, squared=True)
            for label, span in spans.items():
                to_centres = distances(block, squared_lengths, self.centres_[span])
                scores[rows, label] += to_centres @ self.coef_[span]

        for_each(add, blocks(X.shape[0], _BLOCK_ROWS))
        return expit(scores)

    def _spans(self) -> dict[int, slice]:
        """Locate the centres of each label that has some."""
        ends = np.cumsum(self.n_centres_)
        labels = np.flatnonzero(self.n_centres_).tolist()
        return {label: slice(ends[label] - self.n_centres_[label], ends[label]) for label in labels}


def _centres_per_side(labels: Labels, ratio: float) -> Array:
    positives = labels.present.getnnz(axis=0)
    smaller_class = np.minimum(positives, len(labels) - positives)
    # Without the rounding, 0.07 × 100 would come to 8.
    return np.ceil(np.round(ratio * smaller_class, 9)).astype(int)


def _centres(rows: TrainingRows, ratio: float, seed: int) -> Array:
    dtype = np.float32 if problems.allows_single_precision(rows, None) else np.float64
    X = rows.X.astype(dtype)
    counts = _centres_per_side(rows.labels, ratio)

    def cluster(label: int) -> Array:
        y = rows.Y[:, label]
        random = np.random.RandomState([seed, label])
        of_positives = k_means(X, np.flatnonzero(y), counts[label], random)
        of_negatives = k_means(X, np.flatnonzero(~y), counts[label], random)
        return np.vstack([of_positives, of_negatives])

    by_label = for_each(cluster, np.flatnonzero(counts).tolist())
    return np.vstack([np.zeros((0, X.shape[1]), dtype), *by_label])
