"""ML-kNN: Bayes' rule on the labels of a row's nearest neighbours."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.top_scores import has_many_labels
from mlbench.estimator.base import ProbabilityClassifier
from mlbench.estimator.constraints import COUNT, POSITIVE
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange
from mlbench.solvers.inverted_index import InvertedIndex
from mlbench.solvers.neighbour_counts import (
    PosteriorRanking,
    all_posteriors,
    bayes_posteriors,
    count_labels,
    pooled_posteriors,
)
from mlbench.solvers.neighbours import nearest_rows
from mlbench.solvers.threads import blocks, for_each

# Dense rows have no index, so the time grows as the square of their number.
MAX_DENSE_ROWS_WITH_MANY_LABELS = 200_000
_RANKED_ROWS = 2048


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

    revision = 2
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
