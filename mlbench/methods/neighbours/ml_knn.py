"""ML-kNN: Bayes' rule on how many of a row's neighbours have each label."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import row_norms

from mlbench.arrays import Array, Matrix, to_dense
from mlbench.methods.base import ProbabilityClassifier
from mlbench.methods.rows import TrainingRows
from mlbench.methods.space import Grid

# Up to this width, BLAS finds neighbours sooner than sparse products do.
_DENSE_FEATURES = 2048
_DENSE_ENTRIES = 50_000_000
# Squared distances that agree to this share of a row's squared length may count as tied.
_TIE_BREAK = 1e-8

_MOST_SEARCHED = 160
_NEIGHBOURS = Grid(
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
    n_neighbors : k; at most the other training rows are used
    smoothing : the count s that is added to every frequency

    Attributes
    ----------
    posteriors_ : labels × (k + 1), a label's probability when that many neighbours have it
    """

    _learnt = ("posteriors_", "_rows", "_labels")

    def __init__(self, n_neighbors: int = 10, smoothing: float = 1.0) -> None:
        self.n_neighbors = n_neighbors
        self.smoothing = smoothing

    def _grids(self, protocol: str) -> dict[str, Grid]:
        return {"n_neighbors": _NEIGHBOURS}

    def _train(self, rows: TrainingRows) -> None:
        (n, d), L, s = rows.X.shape, rows.Y.shape[1], self.smoothing
        k = min(self.n_neighbors, n - 1)
        self._dense = not sparse.issparse(rows.X) or (
            d <= _DENSE_FEATURES and n * d <= _DENSE_ENTRIES
        )
        self._rows = rows.shared("stored", None, lambda: self._stored(rows.X))
        self._build_index(k)
        self._labels = sparse.csr_matrix(rows.Y, dtype=np.int32)
        # One pass, which takes as long whatever k is, serves every candidate of a search.
        most = min(max(k, _MOST_SEARCHED), n - 1) if rows.searching else k
        near = rows.shared("neighbours", most, lambda: self._nearest_others(most))
        cells = self._counts(near[:, :k]) + (k + 1) * np.arange(L)
        likelihoods = []
        for members in (rows.Y, ~rows.Y):
            tally = s + np.bincount(cells[members], minlength=L * (k + 1)).reshape(L, k + 1)
            prior = (s + members.sum(axis=0)) / (2 * s + n)
            likelihoods.append(prior[:, None] * tally / tally.sum(axis=1, keepdims=True))
        self.posteriors_ = likelihoods[0] / (likelihoods[0] + likelihoods[1])

    def _build_index(self, k: int) -> None:
        """An extra coordinate breaks ties by the rows' order. Else rounding would, by BLAS."""
        n, scale = self._rows.shape[0], row_norms(self._rows, squared=True).mean() or 1
        offsets = np.sqrt(_TIE_BREAK * scale * np.arange(n) / n)
        self._k, self._index = (
            k,
            NearestNeighbors(algorithm="brute").fit(_extended(self._rows, offsets)),
        )

    def _restore(self, stored: dict[str, Any]) -> None:
        super()._restore(stored)
        self._dense, self._labels = not sparse.issparse(self._rows), self._labels.astype(np.int32)
        self._build_index(self.posteriors_.shape[1] - 1)

    def _scores(self, X: Matrix) -> Array:
        counts = self._counts(self._nearest(self._stored(X), self._k))
        return self.posteriors_[np.arange(counts.shape[1]), counts]

    def _stored(self, X: Matrix) -> Matrix:
        return to_dense(X) if self._dense else sparse.csr_matrix(X)

    def _nearest(self, X: Matrix, k: int) -> Array:
        """The positions of each row's k neighbours, nearest first."""
        if not k:
            return np.zeros((X.shape[0], 0), dtype=int)
        return self._index.kneighbors(_extended(X, np.zeros(X.shape[0])), k, False)

    def _nearest_others(self, k: int) -> Array:
        near = self._nearest(self._rows, k + 1)
        others = near != np.arange(len(near))[:, None]
        others[others.all(axis=1), -1] = False  # its earlier copies crowded the row itself out
        return near[others].reshape(len(near), k)

    def _counts(self, near: Array) -> Array:
        """How many of each row's neighbours have each label."""
        n, k = near.shape
        stored = np.ones(n * k, np.int32), near.ravel(), np.arange(n + 1) * k
        return (sparse.csr_matrix(stored, (n, self._labels.shape[0])) @ self._labels).toarray()


def _extended(X: Matrix, column: Array) -> Matrix:
    return sparse.hstack([X, column[:, None]], "csr") if sparse.issparse(X) else np.c_[X, column]
