"""LIFT: each label is learnt from the distances to its own cluster centres."""

from typing import ClassVar, NamedTuple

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
from mlbench.methods.narrowing import columns_to_keep, narrowed, with_columns
from mlbench.solvers.lift import LogisticFit, distances, solve_logistic
from mlbench.solvers.losses import log_odds
from mlbench.solvers.neighbours import k_means
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.threads import blocks, for_each

MAX_CENTRE_ENTRIES = 150_000_000
MAX_LABEL_DISTANCES = 150_000_000
# A search keeps a fold's distances for all its candidates, if there are at most so many.
_KEPT_DISTANCES = 2**24
# Labels are taken together until they have so many centres, which then share passes over the rows.
_GROUP_CENTRES = 128
# k-means stops once a pass moves no more than this share of the rows.
_SETTLED_SHARE = 0.02
# Squared distances are differences of squared lengths, so those must not be many times greater.
_SINGLE_PRECISION_LENGTH = 100
_MAX_ITER = 500
_BLOCK_ROWS = 8192


class _Group(NamedTuple):
    """A run of `centres`, and the place among them of each of their labels' own."""

    centres: slice
    spans: dict[int, slice]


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
    columns_ : ndarray or None
        The features that the centres have, if sparse ones were too many for the size limit.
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

    revision = 2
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
    # The models of release 0.2.0 lack these.
    columns_: Array | None = None
    _precision = "float64"

    def __init__(self, C: float = 100.0, *, ratio: float = 0.1, random_state: Seed = 0) -> None:
        self.C = C
        self.ratio = ratio
        self.random_state = random_state

    def check_size(self, rows: TrainingRows) -> None:
        counts = 2 * _centres_per_side(rows.labels, self.ratio)
        entries = counts.sum() * _n_columns(rows, counts)
        self.check_limit(entries, MAX_CENTRE_ENTRIES, "Centres × features")
        n_distances = counts.max() * len(rows.labels)
        self.check_limit(n_distances, MAX_LABEL_DISTANCES, "One label's centres × rows")

    def train(self, rows: TrainingRows, draft: bool) -> None:
        self.n_centres_ = 2 * _centres_per_side(rows.labels, self.ratio)
        rows, self.columns_ = narrowed(rows, _n_columns(rows, self.n_centres_))
        clustering = self.ratio, self.draw_seed()
        self.centres_ = rows.cached(_centres, *clustering)
        self.coef_ = np.zeros(len(self.centres_))
        self.intercept_ = log_odds(rows.Y.mean(axis=0))
        self._precision = rows.cached(_features)[0].dtype.name

        keeps_distances = draft and len(self.centres_) * len(rows.labels) <= _KEPT_DISTANCES
        kept = rows.cached(_all_distances, *clustering) if keeps_distances else None
        starts = (rows.get_warm_start(LIFT, clustering) if draft else None) or {}
        fits: dict[int, LogisticFit] = {}
        tol = 1e-4 if draft else 1e-7

        def fit_group(group: _Group) -> None:
            if kept is None:
                features, means = _centred_distances(rows, self.centres_[group.centres])
            else:
                features, means = (values[group.centres] for values in kept)
            for label, span in group.spans.items():
                y = rows.Y[:, label]
                fit = solve_logistic(features[span], y, self.C, starts.get(label), tol, _MAX_ITER)
                self.coef_[group.centres][span] = fit.M[:-1]
                self.intercept_[label] = fit.M[-1] - means[span] @ fit.M[:-1]
                fits[label] = fit

        for_each(fit_group, _groups(self.n_centres_))
        if draft:
            rows.set_warm_start(LIFT, clustering, fits)
        record_convergence(self, Solution.of_all([fits[label] for label in sorted(fits)]))

    def compute_scores(self, X: Matrix) -> Array:
        X = with_columns(X, self.columns_).astype(self._precision)
        scores = np.tile(self.intercept_, (X.shape[0], 1))
        groups = _groups(self.n_centres_)
        for rows in blocks(X.shape[0], _BLOCK_ROWS):
            self._add_log_odds(X[rows], groups, scores[rows])
        return expit(scores)

    def _add_log_odds(self, X: Matrix, groups: list[_Group], scores: Array) -> None:
        squared_lengths = row_norms(X, squared=True)

        def add(group: _Group) -> None:
            features = distances(X, squared_lengths, self.centres_[group.centres])
            for label, span in group.spans.items():
                # The terms nearly cancel, so they are summed in double precision.
                coef = self.coef_[group.centres][span]
                scores[:, label] += np.einsum("k,kn->n", coef, features[span])

        for_each(add, groups)


def _n_columns(rows: TrainingRows, n_centres: Array) -> int:
    return columns_to_keep(rows, int(n_centres.sum()) * rows.X.shape[1] > MAX_CENTRE_ENTRIES)


def _groups(n_centres: Array) -> list[_Group]:
    """Divide up the labels that have centres."""
    groups, spans = [], {}
    first = size = 0
    labels = np.flatnonzero(n_centres).tolist()
    for label in labels:
        spans[label] = slice(size, size + int(n_centres[label]))
        size = spans[label].stop
        if size >= _GROUP_CENTRES or label == labels[-1]:
            groups.append(_Group(slice(first, first + size), spans))
            first, size, spans = first + size, 0, {}
    return groups


def _centres_per_side(labels: Labels, ratio: float) -> Array:
    positives = labels.present.getnnz(axis=0)
    smaller_class = np.minimum(positives, len(labels) - positives)
    # Without the rounding, 0.07 × 100 would come to 8.
    return np.ceil(np.round(ratio * smaller_class, 9)).astype(int)


def _features(rows: TrainingRows) -> tuple[Matrix, Array]:
    """Return the rows in the precision that their distances need, and their squared lengths."""
    mean_square = mean_square_length(rows)
    variance = mean_square - np.square(rows.X.mean(axis=0)).sum()
    is_near_origin = mean_square < _SINGLE_PRECISION_LENGTH * variance
    X = rows.X.astype(problems.precision(rows, problems.DEFAULT_TOL) if is_near_origin else float)
    return X, row_norms(X, squared=True)


def _centres(rows: TrainingRows, ratio: float, seed: int) -> Array:
    dtype = np.float32 if problems.allows_single_precision(rows, None) else np.float64
    X = rows.X.astype(dtype)
    counts = _centres_per_side(rows.labels, ratio)
    firsts = 2 * (np.cumsum(counts) - counts)
    centres = np.empty((2 * counts.sum(), X.shape[1]), dtype)

    def cluster(label: int) -> None:
        y, k, first = rows.Y[:, label], counts[label], firsts[label]
        random = np.random.RandomState([seed, label])
        for side, start in ((y, first), (~y, first + k)):
            centres[start : start + k] = k_means(X, np.flatnonzero(side), k, random, _SETTLED_SHARE)

    for_each(cluster, np.flatnonzero(counts).tolist())
    return centres


def _centred_distances(rows: TrainingRows, centres: Array) -> tuple[Array, Array]:
    """Return the distances (centres × rows) less each centre's mean one, and those means."""
    features = distances(*rows.cached(_features), centres)
    means = features.mean(axis=1)
    features -= means[:, None]
    return features, means


def _all_distances(rows: TrainingRows, ratio: float, seed: int) -> tuple[Array, Array]:
    return _centred_distances(rows, rows.cached(_centres, ratio, seed))
