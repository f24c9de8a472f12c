"""Finding the features that only restate the labels."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from mlbench.arrays import Array, Matrix, sample_rows, to_dense
from mlbench.datasets.leaks.columns import Column, words_in
from mlbench.datasets.schema import FeatureTable

# A copy may have a few slips: this is the least Jaccard index of its rows and the label's.
_ALIKE = 0.97
_UNLIKELY = 1e-6
# Among more columns than this, such as words or motifs, one may fairly be a label's sure sign.
_NARROW = 100
_NEARLY_ALL = 0.9
_ROWS_READ = 500
# They rule out most numeric columns at little cost.
_FIRST_ROWS = 3


def flags_that_copy_labels(table: FeatureTable, Y: Matrix, label_names: Sequence[str]) -> list[int]:
    """Return the positions of the 0/1 columns that equal a label, or its opposite.

    Y is CSR, rows × labels.
    """
    first_rows = np.nan_to_num(to_dense(table.values[:_FIRST_ROWS]))
    may_be_flag = np.isin(first_rows, (0, 1)).all(axis=0) & (table.schema.n_categories == 0)
    candidates = np.flatnonzero(may_be_flag)
    values = sparse.csc_matrix(table.values[:, candidates], copy=True)
    values.data = np.nan_to_num(values.data)
    values.eliminate_zeros()
    is_binary = (values == 1).getnnz(axis=0) == values.getnnz(axis=0)
    flags = candidates[is_binary]
    marked, true = _rarer_sides(values[:, is_binary]), _rarer_sides(Y)
    n_marked, n_true = marked.getnnz(axis=0), true.getnnz(axis=0)
    both = (marked.T @ true).tocoo()
    columns, labels = flags[both.row], both.col
    is_copy = both.data >= _ALIKE * (n_marked[both.row] + n_true[labels] - both.data)
    # One of all the pairs of a column and a label could agree by luck, if the label is rare.
    log_luck = np.log(max(len(flags) * Y.shape[1], 1)) - _log_choices(len(table), n_true)
    is_testable = log_luck < np.log(_UNLIKELY)
    is_copy &= is_testable[labels]
    pairs = list(zip(columns[is_copy].tolist(), labels[is_copy].tolist(), strict=True))

    copies_nearly_all = len({label for _, label in pairs}) >= _NEARLY_ALL * is_testable.sum()
    if len(table.schema.names) > _NARROW and not copies_nearly_all:
        names = table.schema.names
        pairs = [(at, label) for at, label in pairs if _names(names[at], label_names[label])]
    return sorted({at for at, _ in pairs})


def restates_labels(column: Column, Y: Matrix, label_names: Sequence[str]) -> bool:
    """Tell a column that counts each row's labels, or names one of them, as a main tag does."""
    counts = Y.getnnz(axis=1)
    if column.words is None:
        return len(np.unique(counts)) > 2 and np.array_equal(column.values, counts)
    rows = np.flatnonzero((counts > 0) & ~np.isnan(column.values))
    if len(column.words) < 3 or not rows.size:
        return False
    rows = rows[sample_rows(len(rows), min(len(rows), _ROWS_READ), seed=0)]
    n_naming = 0
    for row in rows:
        cell = column.words[int(column.values[row])]
        own_labels = Y.indices[Y.indptr[row] : Y.indptr[row + 1]]
        n_naming += any(_names(cell, label_names[label]) for label in own_labels)
    return n_naming >= _NEARLY_ALL * len(rows)


def _rarer_sides(marks: Matrix) -> Matrix:
    """Invert the 0/1 columns that are mostly 1, so that a column and its opposite become equal."""
    marks = sparse.csc_matrix(marks, dtype=float)
    n_rows, n_marked = marks.shape[0], marks.getnnz(axis=0)
    is_inverted = 2 * n_marked > n_rows
    # Of two equal sides, the one without the first row counts.
    is_inverted |= (2 * n_marked == n_rows) & (marks[0].toarray().ravel() > 0)
    ones = sparse.csc_matrix(np.ones((n_rows, 1))) @ sparse.csc_matrix(is_inverted, dtype=float)
    return abs(marks - ones)


def _names(text: str, label: str) -> bool:
    """Tell whether a text has all the words of a label's name. A label's number is no name."""
    words = words_in(label)
    return not all(map(str.isdigit, words)) and words <= words_in(text)


def _log_choices(n: int, k: Array) -> Array:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
