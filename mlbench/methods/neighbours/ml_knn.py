"""ML-kNN: Bayes' rule on how many of a row's neighbours have each label."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import row_norms

from mlbench.arrays import Array, Matrix, to_dense
from mlbench.methods.base import ProbabilityClassifier
from mlbench.methods.constraints import COUNT, POSITIVE
from mlbench.methods.rows import TrainingRows
from mlbench.methods.space import SearchRange

# Up to this width, BLAS finds neighbours sooner than sparse products do.
_DENSE_FEATURES = 2048
_DENSE_ENTRIES = 50_000_000
# Squared distances that agree to this share of a row's squared length may count as tied.
_TIE_BREAK = 1e-8

_MOST_SEARCHED = 160
_NEIGHBOURS = SearchRange(
    "160, 80, ..., 5, 3, 1, up to half the rows",
    lambda _, rows: [k for k in (160, 80, 40, 20, 10, 5, 3) if 2 * k <= len(rows.Y)] + [1],
    open_ends=(0,),
    start=3,
)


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
    unsaved_attributes = ("_index",)

    def __init__(self, n_neighbors: int = 10, smoothing: float = 1.0) -> None:
        self.n_neighbors = n_neighbors
        self.smoothing = smoothing

    def train(self, rows: TrainingRows, draft: bool) -> None:
        (n, L), s = rows.Y.shape, self.smoothing
        k = min(self.n_neighbors, n - 1)
        self._rows, self._index = rows.cached(_indexed_rows)
        self._labels = sparse.csr_matrix(rows.Y, dtype=np.int32)
        # One pass, which takes as long whatever k is, serves every candidate of a search.
        most = min(max(k, _MOST_SEARCHED), n - 1) if draft else k
        near = rows.cached(_nearest_others, most)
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
        self._index = _build_index(self._rows)

    def compute_scores(self, X: Matrix) -> Array:
        X = sparse.csr_matrix(X) if sparse.issparse(self._rows) else to_dense(X)
        counts = self._counts(_nearest(self._index, X, self.posteriors_.shape[1] - 1))
        return self.posteriors_[np.arange(counts.shape[1]), counts]

    def _counts(self, near: Array) -> Array:
        """Count how many of each row's neighbours have each label."""
        n, k = near.shape
        stored = np.ones(n * k, np.int32), near.ravel(), np.arange(n + 1) * k
        return (sparse.csr_matrix(stored, (n, self._labels.shape[0])) @ self._labels).toarray()


def _indexed_rows(rows: TrainingRows) -> tuple[Matrix, NearestNeighbors]:
    n, d = rows.X.shape
    dense = not sparse.issparse(rows.X) or (d <= _DENSE_FEATURES and n * d <= _DENSE_ENTRIES)
    X = to_dense(rows.X) if dense else sparse.csr_matrix(rows.X)
    return X, _build_index(X)


def _build_index(X: Matrix) -> NearestNeighbors:
    """Index the rows, with an extra coordinate that breaks ties by their order, and not by BLAS."""
    n, scale = X.shape[0], row_norms(X, squared=True).mean() or 1
    offsets = np.sqrt(_TIE_BREAK * scale * np.arange(n) / n)
    return NearestNeighbors(algorithm="brute").fit(_extended(X, offsets))


def _nearest(index: NearestNeighbors, X: Matrix, k: int) -> Array:
    """Return the positions of each row's k neighbours, nearest first."""
    if not k:
        return np.zeros((X.shape[0], 0), dtype=int)
    return index.kneighbors(_extended(X, np.zeros(X.shape[0])), k, False)


def _nearest_others(rows: TrainingRows, k: int) -> Array:
    X, index = rows.cached(_indexed_rows)
    near = _nearest(index, X, k + 1)
    others = near != np.arange(len(near))[:, None]
    others[others.all(axis=1), -1] = False  # its earlier copies crowded the row itself out
    return near[others].reshape(len(near), k)


def _extended(X: Matrix, column: Array) -> Matrix:
    return sparse.hstack([X, column[:, None]], "csr") if sparse.issparse(X) else np.c_[X, column]
