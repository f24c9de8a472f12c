"""ML-kNN's probabilities: from the number of a row's neighbours that have a label, to the label.

`counts` is a CSR matrix of those numbers, rows × labels. `posteriors` is labels × (k + 1), and has
each label's probability at each count from 0 to k. Nothing here is dense in rows × labels.
"""

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.top_scores import best_of, only_entries, with_values

# In `pooled_posteriors`, the rate of all the labels weighs as so many of a label's own rows.
_POOLED_ROWS = 100


def count_labels(neighbours: Array, labels: sparse.csr_matrix) -> sparse.csr_matrix:
    """Count how many of each row's neighbours (m × k) have each label. −1 is no neighbour."""
    is_found = neighbours >= 0
    row_starts = np.r_[0, np.cumsum(is_found.sum(axis=1))]
    entries = np.ones(row_starts[-1], np.int32), neighbours[is_found], row_starts
    return sparse.csr_matrix(entries, (len(neighbours), labels.shape[0])) @ labels


def bayes_posteriors(
    counts: sparse.csr_matrix, labels: sparse.csr_matrix, k: int, smoothing: float
) -> Array:
    """Apply Bayes' rule as Zhang and Zhou do, with `smoothing` added to every frequency."""
    n, n_labels = labels.shape
    starts = (k + 1) * np.arange(n_labels + 1)
    positives, all_rows = _tallies(counts, labels, starts)

    def joint_probabilities(tally: Array) -> Array:
        """Return P(class)·P(count | class), for the positives or for the negatives."""
        tally = tally.reshape(n_labels, k + 1)
        table = smoothing + tally
        prior = (smoothing + tally.sum(axis=1)) / (2 * smoothing + n)
        return prior[:, None] * table / table.sum(axis=1, keepdims=True)

    if_present = joint_probabilities(positives)
    return if_present / (if_present + joint_probabilities(all_rows - positives))


def pooled_posteriors(
    counts: sparse.csr_matrix, labels: sparse.csr_matrix, k: int, smoothing: float
) -> sparse.csr_matrix:
    """Estimate each posterior as (h + w·p) / (m + w), which suits labels with few rows.

    Here m rows have that count of the label, h of them have the label, p is h / m over all the
    labels at that count, and w = 100·smoothing. A label with f rows is never counted more than f
    times, so only its first f + 1 posteriors are stored: no more than the labels and their entries.
    """
    n_labels = labels.shape[1]
    widths = np.minimum(labels.getnnz(axis=0), k) + 1
    starts = np.r_[0, np.cumsum(widths)]
    count_of_cell = np.arange(starts[-1]) - np.repeat(starts[:-1], widths)
    positives, all_rows = _tallies(counts, labels, starts)

    pooled_positives = np.bincount(count_of_cell, positives)
    pooled_rates = (pooled_positives + 1) / (np.bincount(count_of_cell, all_rows) + 2)
    weight = _POOLED_ROWS * smoothing
    posteriors = (positives + weight * pooled_rates[count_of_cell]) / (all_rows + weight)
    return sparse.csr_matrix((posteriors, count_of_cell, starts), (n_labels, k + 1))


def _tallies(
    counts: sparse.csr_matrix, labels: sparse.csr_matrix, starts: Array
) -> tuple[Array, Array]:
    """For each label and count, tally the rows that have the label, and all the rows.

    Both tables are flat, and a label's count c is at `starts[label] + c`.
    """

    def tally(counts: sparse.csr_matrix, totals: Array | int) -> Array:
        table = np.bincount(starts[counts.indices] + counts.data, minlength=starts[-1])
        table[starts[:-1]] = totals - counts.getnnz(axis=0)  # the counts of 0 are not stored
        return table

    return tally(counts.multiply(labels), labels.getnnz(axis=0)), tally(counts, labels.shape[0])


def all_posteriors(posteriors: Matrix, counts: sparse.csr_matrix) -> Array:
    """Look up every label's posterior for each row, as an array of rows × labels."""
    table, starts = _flat(posteriors)
    return table[starts + counts.toarray()]


class PosteriorRanking:
    """Finds each row's highest posteriors, without looking at every label."""

    def __init__(self, posteriors: Matrix) -> None:
        self._table, self._starts = _flat(posteriors)
        # A label that no neighbour has still has a posterior, which is the same in every row.
        self._at_zero = self._table[self._starts]
        self._likeliest_at_zero = np.argsort(-self._at_zero, kind="stable")

    def best(self, counts: sparse.csr_matrix, k: int) -> sparse.csr_matrix:
        """Return `best_of(all_posteriors(posteriors, counts), k)`."""
        n_rows, n_labels = counts.shape
        # Of the labels that no neighbour has, only the likeliest k can be among the best. One more
        # is needed for each label that the neighbours make less likely.
        is_lowered = self._look_up(counts) < self._at_zero[counts.indices]
        n_needed = np.minimum(k + only_entries(counts, is_lowered).getnnz(axis=1), n_labels)
        row_starts = np.r_[0, np.cumsum(n_needed)]
        ranks = np.arange(row_starts[-1]) - np.repeat(row_starts[:-1], n_needed)
        entries = np.ones(len(ranks), np.int32), self._likeliest_at_zero[ranks], row_starts
        is_likely = sparse.csr_matrix(entries, (n_rows, n_labels))

        # The sum has both kinds of candidate, and twice a count stays clear of the added 1.
        candidates = (2 * counts + is_likely).sorted_indices()
        candidates.data //= 2
        return best_of(with_values(candidates, self._look_up(candidates)), k)

    def _look_up(self, counts: sparse.csr_matrix) -> Array:
        return self._table[self._starts[counts.indices] + counts.data]


def _flat(posteriors: Matrix) -> tuple[Array, Array]:
    """Return all the posteriors in one vector, and the place of each label's first."""
    if sparse.issparse(posteriors):
        return posteriors.data, posteriors.indptr[:-1]
    n_labels, width = posteriors.shape
    return posteriors.ravel(), width * np.arange(n_labels)
