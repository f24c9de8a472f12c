"""Methods that go by distances: ML-kNN's to the training rows, and LIFT's to their centres."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.top_scores import has_many_labels
from mlbench.data.labels import Labels
from mlbench.estimator.base import ProbabilityClassifier, record_convergence
from mlbench.estimator.constraints import COUNT, POSITIVE, Constraint, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange, geometric, mean_square_length
from mlbench.methods import problems
from mlbench.solvers.inverted_index import InvertedIndex
from mlbench.solvers.linear.features import Centred, Features
from mlbench.solvers.linear.frobenius import solve_frobenius
from mlbench.solvers.linear.risk import Risk
from mlbench.solvers.losses import LOSSES, log_odds
from mlbench.solvers.neighbour_counts import (
    PosteriorRanking,
    all_posteriors,
    bayes_posteriors,
    count_labels,
    pooled_posteriors,
)
from mlbench.solvers.neighbours import distances, k_means, nearest_rows
from mlbench.solvers.optimisation import Solution
from mlbench.solvers.threads import blocks, for_each

# For ML-kNN. Dense rows have no index, so the time grows as the square of their number.
MAX_DENSE_ROWS_WITH_MANY_LABELS = 200_000
_RANKED_ROWS = 2048

# For LIFT.
MAX_CENTRE_ENTRIES = 150_000_000
MAX_LABEL_DISTANCES = 60_000_000
_MAX_ITER = 2000
_BLOCK_ROWS = 4096


def _most_searched(rows: TrainingRows) -> int:
    """Return the most neighbours that a search tries. An index takes longer to find more."""
    return 40 if has_many_labels(*rows.labels.shape) else 160


def _neighbours_to_try(estimator: Any, rows: TrainingRows) -> list[int]:
    most = min(_most_searched(rows), len(rows.labels) // 2)
    return [k for k in (160, 80, 40, 20, 10, 5, 3) if k <= most] + [1]


_NEIGHBOURS = SearchRange(
    "160, 80, ..., 5, 3, 1, up to half the rows", _neighbours_to_try, open_ends=(0,), start=3
)


class _Neighbourhood:
    """Rows to search: exactly by Euclidean distance, or if `indexed`, by product in an index."""

    def __init__(self, rows: Matrix, indexed: bool) -> None:
        self.rows = rows
        self._index = InvertedIndex(rows) if indexed else None

    def nearest(self, X: Matrix, k: int) -> Array:
        """Return the positions of each row's k neighbours, nearest first, or −1 for none."""
        if self._index is None:
            return nearest_rows(self.rows, X, k)
        positions, products = self._index.search(normalize(X), k)
        positions[products <= 0] = -1
        return positions


@dataclass
class _LastQuery:
    """The rows that a search's drafts last scored, and their k neighbours, which all can share."""

    k: int
    X: Matrix = None
    neighbours: Any = None


class MLKNN(ProbabilityClassifier):
    """Multi-label k nearest neighbours (Zhang and Zhou, 2007), by Euclidean distance.

    Of equally distant rows, the earlier is nearer.

    Data with many labels changes two things. Each posterior is drawn towards the mean of all the
    labels at that count, since most labels have too few rows for their own. And the neighbours of
    sparse rows are those with the largest positive cosines, which an inverted index finds in
    bounded time, at the price of missing some.

    Parameters
    ----------
    n_neighbors : int, default=10
        The number k of neighbours. At most the other training rows are used.
    smoothing : float, default=1.0
        The count that is added to every frequency. With many labels, the labels' mean weighs as
        100 times so many rows.

    Attributes
    ----------
    posteriors_ : ndarray or CSR matrix of shape (n_labels, k + 1)
        Each label's probability when that many neighbours have it. With many labels it is sparse,
        and lacks the counts that exceed a label's number of training rows.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import MLKNN
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = MLKNN(n_neighbors=3).fit(X, Y)
    >>> model.predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 1
    param_constraints: ClassVar = {"n_neighbors": COUNT, "smoothing": POSITIVE}
    search_space: ClassVar = {"n_neighbors": _NEIGHBOURS}
    unsaved_attributes = ("_last_query", "_neighbourhood", "_ranking")
    _last_query: _LastQuery | None = None

    def __init__(self, n_neighbors: int = 10, smoothing: float = 1.0) -> None:
        self.n_neighbors = n_neighbors
        self.smoothing = smoothing

    def check_size(self, rows: TrainingRows) -> None:
        if has_many_labels(*rows.labels.shape) and not sparse.issparse(rows.X):
            what = "With many labels, the number of dense rows"
            self.check_limit(len(rows.labels), MAX_DENSE_ROWS_WITH_MANY_LABELS, what)

    def train(self, rows: TrainingRows, draft: bool) -> None:
        n = len(rows.labels)
        k = min(self.n_neighbors, n - 1)
        self._neighbourhood = rows.cached(_neighbourhood_of)
        self._rows = self._neighbourhood.rows
        self._labels = rows.labels.present.astype(np.int32)
        # One pass serves every candidate of a search.
        k_searched = min(max(k, _most_searched(rows)), n - 1) if draft else k
        neighbours = rows.cached(_nearest_others, k_searched)
        self._last_query = rows.cached(_new_query, k_searched) if draft else None

        counts = count_labels(neighbours[:, :k], self._labels)
        estimate = pooled_posteriors if has_many_labels(*rows.labels.shape) else bayes_posteriors
        self.posteriors_ = estimate(counts, self._labels, k, self.smoothing)
        self._ranking = PosteriorRanking(self.posteriors_)

    def compute_scores(self, X: Matrix) -> Array:
        counts = count_labels(self._neighbours_of(X), self._labels)
        return all_posteriors(self.posteriors_, counts)

    def compute_top_k(self, X: Matrix, k: int) -> sparse.csr_matrix:
        neighbours = self._neighbours_of(X)

        def rank(rows: slice) -> sparse.csr_matrix:
            return self._ranking.best(count_labels(neighbours[rows], self._labels), k)

        return sparse.vstack(for_each(rank, blocks(X.shape[0], _RANKED_ROWS)), "csr")

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        indexed = sparse.issparse(self.posteriors_) and sparse.issparse(self._rows)
        self._neighbourhood = _Neighbourhood(self._rows, indexed)
        self._ranking = PosteriorRanking(self.posteriors_)

    def _neighbours_of(self, X: Matrix) -> Array:
        k = self.posteriors_.shape[1] - 1
        query = self._last_query
        if query is None:
            return self._neighbourhood.nearest(X, k)
        if query.X is not X:
            query.X, query.neighbours = X, self._neighbourhood.nearest(X, query.k)
        return query.neighbours[:, :k]


def _neighbourhood_of(rows: TrainingRows) -> _Neighbourhood:
    """Prepare to search a copy of the rows, since the caller may change them."""
    if has_many_labels(*rows.labels.shape) and sparse.issparse(rows.X):
        # Among rows of unit length, the largest products are the largest cosines.
        return _Neighbourhood(normalize(rows.X).astype(np.float32), indexed=True)
    return _Neighbourhood(rows.X.copy(), indexed=False)


def _new_query(rows: TrainingRows, k: int) -> _LastQuery:
    return _LastQuery(k)


def _nearest_others(rows: TrainingRows, k: int) -> Array:
    """Return each training row's k nearest neighbours, without itself."""
    neighbourhood = rows.cached(_neighbourhood_of)
    neighbours = neighbourhood.nearest(neighbourhood.rows, k + 1)
    is_other = neighbours != np.arange(len(neighbours))[:, None]
    is_other[is_other.all(axis=1), -1] = False  # its earlier copies crowded the row itself out
    return neighbours[is_other].reshape(len(neighbours), k)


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
