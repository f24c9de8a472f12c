"""ML-kNN: Bayes' rule on how many of a row's neighbours have each label."""

from collections.abc import Mapping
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
    lambda _, rows: [k for k in (160, 80, 40, 20, 10, 5, 3) if 2 * k <= len(rows.Y)] + [1],
    open_ends=(0,),
    start=3,
)


@dataclass
class _LastQuery:
    """The rows that a search's drafts last scored, and their k neighbours, which all can share."""

    k: int
    X: Matrix = None
    near: Any = None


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
    n_features_in_, n_labels_ : int
        The numbers of features and of labels.
    classes_ : ndarray
        The labels' positions, or else the two classes of a vector y.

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

    def __init__(self, n_neighbors: int = 10, smoothing: float = 1.0) -> None:
        self.n_neighbors = n_neighbors
        self.smoothing = smoothing

    def train(self, rows: TrainingRows, draft: bool) -> None:
        (n, L), s = rows.Y.shape, self.smoothing
        k = min(self.n_neighbors, n - 1)
        self._rows = rows.cached(_copy_of_rows)
        self._labels = sparse.csr_matrix(rows.Y, dtype=np.int32)
        # One pass, which takes as long whatever k is, serves every candidate of a search.
        most = min(max(k, _MOST_SEARCHED), n - 1) if draft else k
        near = rows.cached(_nearest_others, most)
        self._last_query = rows.cached(_new_query, most) if draft else None
        cells = self._counts(near[:, :k]) + (k + 1) * np.arange(L)
        likelihoods = []
        for members in (rows.Y, ~rows.Y):
            tally = s + np.bincount(cells[members], minlength=L * (k + 1)).reshape(L, k + 1)
            prior = (s + members.sum(axis=0)) / (2 * s + n)
            likelihoods.append(prior[:, None] * tally / tally.sum(axis=1, keepdims=True))
        self.posteriors_ = likelihoods[0] / (likelihoods[0] + likelihoods[1])

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._labels = self._labels.astype(np.int32)
        self._last_query = None

    def compute_scores(self, X: Matrix) -> Array:
        k, last = self.posteriors_.shape[1] - 1, self._last_query
        if last and last.X is not X:
            last.X, last.near = X, nearest_rows(self._rows, X, last.k)
        counts = self._counts(last.near[:, :k] if last else nearest_rows(self._rows, X, k))
        return self.posteriors_[np.arange(counts.shape[1]), counts]

    def _counts(self, near: Array) -> Array:
        """Count how many of each row's neighbours have each label."""
        n, k = near.shape
        stored = np.ones(n * k, np.int32), near.ravel(), np.arange(n + 1) * k
        return (sparse.csr_matrix(stored, (n, self._labels.shape[0])) @ self._labels).toarray()


def _copy_of_rows(rows: TrainingRows) -> Matrix:
    """Copy the rows, which the caller may change."""
    return rows.X.copy()


def _new_query(rows: TrainingRows, k: int) -> _LastQuery:
    return _LastQuery(k)


def _nearest_others(rows: TrainingRows, k: int) -> Array:
    X = rows.cached(_copy_of_rows)
    near = nearest_rows(X, X, k + 1)
    others = near != np.arange(len(near))[:, None]
    others[others.all(axis=1), -1] = False  # its earlier copies crowded the row itself out
    return near[others].reshape(len(near), k)
