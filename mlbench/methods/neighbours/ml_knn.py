"""ML-kNN: Bayes' rule on how many of a row's neighbours have each label."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench.estimator.base import ProbabilityClassifier
from mlbench.estimator.constraints import COUNT, POSITIVE
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange
from mlbench.solvers.neighbours import nearest_rows

_MOST_SEARCHED = 160
_NEIGHBOURS = SearchRange(
    "160, 80, ..., 5, 3, 1, up to half the rows",
    lambda _, rows: [k for k in (160, 80, 40, 20, 10, 5, 3) if 2 * k <= len(rows.labels)] + [1],
    open_ends=(0,),
    start=3,
)


@dataclass
class _LastQuery:
    """The rows that a search's drafts last scored, and their k neighbours, which all can share."""

    k: int
    X: Matrix = None
    neighbours: Any = None


class MLKNN(ProbabilityClassifier):
    """Multi-label k nearest neighbours (Zhang and Zhou, 2007), by Euclidean distance.

    Of equally distant rows, the earlier is nearer.

    Parameters
    ----------
    n_neighbors : int, default=10
        The number k of neighbours. At most the other training rows are used.
    smoothing : float, default=1.0
        The count that is added to every frequency.

    Attributes
    ----------
    posteriors_ : ndarray of shape (n_labels, k + 1)
        Each label's probability when that many neighbours have it.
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
    unsaved_attributes = ("_last_query",)
    _last_query: _LastQuery | None = None

    def __init__(self, n_neighbors: int = 10, smoothing: float = 1.0) -> None:
        self.n_neighbors = n_neighbors
        self.smoothing = smoothing

    def train(self, rows: TrainingRows, draft: bool) -> None:
        n, L = rows.labels.shape
        k = min(self.n_neighbors, n - 1)
        self._rows = rows.cached(_copy_of_rows)
        self._labels = sparse.csr_matrix(rows.Y, dtype=np.int32)
        # One pass, which takes as long whatever k is, serves every candidate of a search.
        k_searched = min(max(k, _MOST_SEARCHED), n - 1) if draft else k
        neighbours = rows.cached(_nearest_others, k_searched)
        self._last_query = rows.cached(_new_query, k_searched) if draft else None

        # Each cell's place in a table of labels × counts of neighbours, which is L × (k + 1).
        places = self._counts(neighbours[:, :k]) + (k + 1) * np.arange(L)

        def joint_probabilities(in_class: Array) -> Array:
            """Return P(class)·P(count | class), for the positives or for the negatives."""
            s = self.smoothing
            table = s + np.bincount(places[in_class], minlength=L * (k + 1)).reshape(L, k + 1)
            prior = (s + in_class.sum(axis=0)) / (2 * s + n)
            return prior[:, None] * table / table.sum(axis=1, keepdims=True)

        if_present = joint_probabilities(rows.Y)
        self.posteriors_ = if_present / (if_present + joint_probabilities(~rows.Y))

    def compute_scores(self, X: Matrix) -> Array:
        counts = self._counts(self._neighbours_of(X))
        return self.posteriors_[np.arange(counts.shape[1]), counts]

    def _neighbours_of(self, X: Matrix) -> Array:
        k = self.posteriors_.shape[1] - 1
        query = self._last_query
        if query is None:
            return nearest_rows(self._rows, X, k)
        if query.X is not X:
            query.X, query.neighbours = X, nearest_rows(self._rows, X, query.k)
        return query.neighbours[:, :k]

    def _counts(self, neighbours: Array) -> Array:
        """Count how many of each row's neighbours have each label."""
        n, k = neighbours.shape
        entries = np.ones(n * k, np.int32), neighbours.ravel(), np.arange(n + 1) * k
        is_neighbour = sparse.csr_matrix(entries, (n, self._labels.shape[0]))
        return (is_neighbour @ self._labels).toarray()


def _copy_of_rows(rows: TrainingRows) -> Matrix:
    """Copy the rows, which the caller may change."""
    return rows.X.copy()


def _new_query(rows: TrainingRows, k: int) -> _LastQuery:
    return _LastQuery(k)


def _nearest_others(rows: TrainingRows, k: int) -> Array:
    """Return each training row's k nearest neighbours, without itself."""
    X = rows.cached(_copy_of_rows)
    neighbours = nearest_rows(X, X, k + 1)
    is_other = neighbours != np.arange(len(neighbours))[:, None]
    is_other[is_other.all(axis=1), -1] = False  # its earlier copies crowded the row itself out
    return neighbours[is_other].reshape(len(neighbours), k)
