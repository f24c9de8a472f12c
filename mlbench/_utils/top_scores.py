"""Each row's best scores, as a sparse matrix.

Scores are rows × labels, and come in two forms. An array has every score. A CSR matrix has each
row's best few, with its columns in rising order. Its absent labels rank below all the stored ones,
and are never tags. A stored score may be zero or negative, so never let SciPy drop or compare the
zeros: work on `scores.data`, and put the result back by `with_values` or `where_stored`.
"""

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix

# On data with many labels, a run keeps so many scores of each row.
KEPT_SCORES = 100
# Data has many labels if it has more than so many, or more than so many rows × labels.
MOST_LABELS_SCORED = 5_000
MOST_CELLS_SCORED = 100_000_000


def has_many_labels(n_rows: int, n_labels: int) -> bool:
    """Tell whether data of this shape is too large for every score of every row to be kept."""
    has_many_cells = n_labels > KEPT_SCORES and n_rows * n_labels > MOST_CELLS_SCORED
    return n_labels > MOST_LABELS_SCORED or has_many_cells


def rows_of_entries(matrix: sparse.csr_matrix) -> Array:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def stored_values(scores: Matrix) -> Array:
    """Return an array as it is, and a CSR matrix's stored entries."""
    return scores.data if sparse.issparse(scores) else scores


def with_values(matrix: sparse.csr_matrix, values: Array) -> sparse.csr_matrix:
    """Return a matrix with the same stored entries, and these values in them."""
    return sparse.csr_matrix((values, matrix.indices, matrix.indptr), matrix.shape)


def only_entries(matrix: sparse.csr_matrix, is_kept: Array) -> sparse.csr_matrix:
    """Keep the stored entries that are marked, zeros too."""
    row_starts = np.r_[0, np.cumsum(is_kept)][matrix.indptr]
    kept = matrix.data[is_kept], matrix.indices[is_kept], row_starts
    return sparse.csr_matrix(kept, matrix.shape)


def where_stored(matrix: sparse.csr_matrix, is_marked: Array) -> sparse.csr_matrix:
    """Return a CSR matrix of booleans that holds just the marked ones of the stored entries."""
    return only_entries(with_values(matrix, is_marked), is_marked)


def marks_at(marks: sparse.csr_matrix, scores: sparse.csr_matrix) -> Array:
    """Tell, for each stored entry of `scores`, whether `marks` is true in that cell."""
    if not scores.nnz:
        return np.zeros(0, bool)
    return np.asarray(marks[rows_of_entries(scores), scores.indices], bool).ravel()


def above(scores: Matrix, threshold: float | Array) -> Matrix:
    """Mark the scores that exceed a threshold, or their label's. Sparse scores give CSR marks."""
    if not sparse.issparse(scores):
        return scores > threshold
    by_label = np.broadcast_to(threshold, scores.shape[1])
    return where_stored(scores, scores.data > by_label[scores.indices])


def best_of(scores: Matrix, k: int, precedence: Array | None = None) -> sparse.csr_matrix:
    """Keep each row's k highest scores, of an array or of a CSR matrix's stored entries.

    Of labels that tie for the last places, those with the lowest `precedence` stay, and then those
    that come first.
    """
    if not sparse.issparse(scores):
        scores = _contenders(scores, k)
    if np.diff(scores.indptr).max(initial=0) <= k:
        return scores
    rows = rows_of_entries(scores)
    keys = [-scores.data, rows]
    if precedence is not None:
        keys.insert(0, precedence[scores.indices])
    is_kept = np.empty(scores.nnz, bool)
    is_kept[np.lexsort(keys)] = np.arange(scores.nnz) - scores.indptr[rows] < k
    return only_entries(scores, is_kept)


def _contenders(scores: Array, k: int) -> sparse.csr_matrix:
    """Keep the scores that are at least as high as their row's k-th best."""
    place = max(scores.shape[1] - k, 0)
    is_contender = scores >= np.partition(scores, place, axis=1)[:, place, None]
    row_starts = np.r_[0, np.cumsum(is_contender.sum(axis=1))]
    columns = np.flatnonzero(is_contender) % scores.shape[1]
    return sparse.csr_matrix((scores[is_contender], columns, row_starts), scores.shape)
