"""Finding the features that only restate the labels."""

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from mlbench._utils.arrays import Array, Matrix, sample_rows, to_dense
from mlbench._utils.limits import MAX_CATEGORIES
from mlbench.data.copies import has_few_possible_rows
from mlbench.data.leaks.association import LabelStatistics
from mlbench.data.leaks.columns import NARROW, Column, words_in
from mlbench.data.schema import FeatureTable

# A copy may be wrong in this share of the rows that have the label, or lack it if those are fewer.
_SLIPS = 0.03
# An agreement with the labels counts only if luck would give it more seldom than this.
_UNLIKELY = 1e-6
_NEARLY_ALL = 0.9
_FEWEST_SERIALS = 20
# These only bound the work: the flags compared in one product, the rows whose words are read, and
# the rows by which most numeric columns are ruled out as flags.
_FLAGS_AT_ONCE = 2048
_ROWS_READ = 500
_FIRST_ROWS = 3


def copies_labels(
    column: Column, labels: LabelStatistics, table: FeatureTable, may_be_code: bool
) -> bool:
    """Return whether a column of a narrow table marks one label, or is a code for the labels."""
    is_code = may_be_code and _encodes_labels(column, labels)
    if not (is_code or _marks_a_label(column, labels)):
        return False
    # Where a few kinds of row make up the table, a label may fairly follow from one column.
    is_flag = column.words is None and np.isin(column.known, (0, 1)).all()
    return bool(is_flag or not has_few_possible_rows(table))


def texts_and_flags_that_copy_labels(table: FeatureTable, labels: LabelStatistics) -> list[str]:
    """Name the flags of a wide table that restate the labels, and the free texts that do."""
    schema = table.schema
    names = []
    if len(schema.names) > NARROW:
        names += [schema.names[position] for position in _flags_that_copy_labels(table, labels)]
    for name, texts in table.text_columns.items():
        if _lists_labels(texts, labels):
            names.append(name)
    return names


def _flags_that_copy_labels(table: FeatureTable, labels: LabelStatistics) -> list[int]:
    """Return the positions of a wide table's 0/1 columns that equal a label, or its opposite.

    Among many words or motifs, one may fairly be a label's sure sign. So a column counts only if
    it has the label's name, or if nearly every label has such a column.
    """
    names = table.schema.names
    first_rows = np.nan_to_num(to_dense(table.values[:_FIRST_ROWS]))
    may_be_flag = np.isin(first_rows, (0, 1)).all(axis=0) & (table.schema.n_categories == 0)
    candidates = np.flatnonzero(may_be_flag)
    values = sparse.csc_matrix(table.values[:, candidates], copy=True)
    values.data = np.nan_to_num(values.data)
    values.eliminate_zeros()
    is_binary = (values == 1).getnnz(axis=0) == values.getnnz(axis=0)
    flags, copied = _equal_pairs(values[:, is_binary], labels)
    columns = candidates[is_binary][flags].tolist()
    n_testable = _are_testable(labels, int(is_binary.sum())).sum()
    if len(set(copied)) >= _NEARLY_ALL * n_testable:
        return sorted(set(columns))
    namesakes = set()
    for position, label in zip(columns, copied, strict=True):
        if _has_name(names[position], labels.names[label]):
            namesakes.add(position)
    return sorted(namesakes)


def _marks_a_label(column: Column, labels: LabelStatistics) -> bool:
    """Return whether one value, or a gap, is in just the rows with a label or without it.

    The flag may be spelt in any way, or be an amount that is filled in only where the label is.
    One of a category's several values may fairly decide a label, as a department does.
    """
    different, sizes = column.tally
    if column.words is None and sizes.size:  # of numbers, only the commonest can be a mark
        different = different[[sizes.argmax()]]
    elif len(different) > 2:  # of a category, only its gaps can
        different = different[:0]
    rows = np.flatnonzero(np.isin(column.values, different) | np.isnan(column.values))
    flags = different.searchsorted(column.values[rows])  # NaN comes after them all
    shape = len(column.values), len(different) + 1
    marks = sparse.csc_matrix((np.ones(len(rows)), (rows, flags)), shape)
    return bool(_equal_pairs(marks, labels)[0])


def sorts_labels(column: Column, labels: LabelStatistics) -> bool:
    """Return whether a column has serial numbers in whose order some label's rows come together.

    They were handed out in a file that was sorted by label. A price may decide a label too, so
    unless the numbers rise through the file, they must sort all the labels.
    """
    different = column.tally[0]
    if column.words is not None or column.holds_dates or len(different) < _FEWEST_SERIALS:
        return False
    if not column.is_whole:
        return False
    if (column.known[1:] >= column.known[:-1]).all():
        return _keeps_a_label_together(column, labels)
    is_many = len(different) > min(MAX_CATEGORIES, _NEARLY_ALL * len(column.known))
    if not (is_many and _keeps_a_label_together(column, labels)):
        return False
    sets = labels.sets[~np.isnan(column.values)][np.argsort(column.known)]
    n_sets = len(np.unique(sets))
    n_stretches = np.count_nonzero(np.diff(sets)) + 1
    return bool(n_sets > 2 and n_stretches <= n_sets + _SLIPS * len(sets))


def _keeps_a_label_together(column: Column, labels: LabelStatistics) -> bool:
    """Return whether some label's rows are all the rows in one range of the column's numbers."""
    different = column.tally[0]
    by_label = labels.by_label
    used = np.flatnonzero(labels.n_true)
    # The column's values in each label's rows, one label after another.
    own_values, starts = column.values[by_label.indices], by_label.indptr[used]
    lowest, highest = np.fmin.reduceat(own_values, starts), np.fmax.reduceat(own_values, starts)

    ordered = np.sort(column.known)
    n_spanned = ordered.searchsorted(highest, "right") - ordered.searchsorted(lowest, "left")
    n_with_value = np.add.reduceat(~np.isnan(own_values), starts, dtype=int)
    is_together = n_spanned <= (1 + _SLIPS) * n_with_value

    # Rows come together by luck too, if they are few or share their values.
    n_values = different.searchsorted(highest, "right") - different.searchsorted(lowest, "left")
    log_luck = np.log(len(different) * len(labels.names)) - _log_choices(len(different), n_values)
    return bool((is_together & (log_luck < np.log(_UNLIKELY))).any())


def _encodes_labels(column: Column, labels: LabelStatistics) -> bool:
    """Return whether a column can be computed from the labels, as a code for the main one can.

    A column of just two values may fairly be so: all the birds have feathers.
    """
    sizes, n_sets = column.tally[1], labels.sets.max() + 1
    if not 2 < len(sizes) <= n_sets:
        return False
    sets = labels.sets[~np.isnan(column.values)]
    value_of_set = np.full(n_sets, np.nan)
    value_of_set[sets] = column.known
    if not np.array_equal(value_of_set[sets], column.known):
        return False
    # By luck, a row has its set's value at most as often as the commonest value occurs.
    n_repeats = len(sets) - len(np.unique(sets))
    return bool(n_repeats * np.log(sizes.max() / len(sets)) < np.log(_UNLIKELY))


def summarises_labels(column: Column, labels: LabelStatistics) -> bool:
    """Return whether a column counts each row's labels, or names one, as a main tag does."""
    if column.words is None:
        counts = np.diff(labels.present.indptr)
        return np.array_equal(column.values, counts) and len(column.tally[0]) > 2
    rows = _some_labelled_rows(labels, ~np.isnan(column.values))
    if len(column.words) < 3 or not rows:
        return False
    n_naming = 0
    for row in rows:
        cell = column.words[int(column.values[row])]
        n_naming += any(_has_name(cell, name) for name in _names_in_row(labels, row))
    return n_naming >= _NEARLY_ALL * len(rows)


def _lists_labels(texts: Array, labels: LabelStatistics) -> bool:
    """Return whether free text is the names of each row's labels, and nothing else."""
    rows = _some_labelled_rows(labels, np.ones(len(texts), bool))
    n_listing = 0
    for row in rows:
        n_listing += words_in(texts[row]) == words_in(" ".join(_names_in_row(labels, row)))
    return bool(rows) and n_listing >= _NEARLY_ALL * len(rows)


def _some_labelled_rows(labels: LabelStatistics, is_usable: Array) -> list[int]:
    rows = np.flatnonzero(is_usable & (np.diff(labels.present.indptr) > 0))
    return rows[sample_rows(len(rows), min(len(rows), _ROWS_READ), seed=0)].tolist()


def _names_in_row(labels: LabelStatistics, row: int) -> list[str]:
    start, end = labels.present.indptr[row : row + 2]
    return [labels.names[label] for label in labels.present.indices[start:end]]


def _equal_pairs(marks: Matrix, labels: LabelStatistics) -> tuple[list[int], list[int]]:
    """Pair the 0/1 columns of `marks` with the labels that they equal, or are the opposite of.

    The result is the columns' positions, and the labels' positions that go with them.
    """
    marks, unknown = sparse.csc_matrix(marks), labels.unknown_cells
    n_rows, n_marked = marks.shape[0], marks.getnnz(axis=0)
    is_testable = _are_testable(labels, marks.shape[1])
    # Only a flag and a label of like frequency can agree, which spares most pairs of a wide table.
    flag_sizes = np.minimum(n_marked, n_rows - n_marked)
    label_sizes = np.minimum(labels.n_true, labels.n_known - labels.n_true)
    leeway = _SLIPS * label_sizes + n_rows - labels.n_known
    # A label's copy is in nearly all its rows, and its opposite in nearly all the others.
    least_shared = labels.n_true - _SLIPS * label_sizes
    least_opposite = labels.n_known - labels.n_true - _SLIPS * label_sizes
    by_size = np.argsort(flag_sizes)
    flags, copied = [], []
    for start in range(0, len(by_size), _FLAGS_AT_ONCE):
        batch = by_size[start : start + _FLAGS_AT_ONCE]
        smallest, largest = flag_sizes[batch[0]], flag_sizes[batch[-1]]
        is_near = np.abs(label_sizes - label_sizes.clip(smallest, largest)) <= leeway
        is_near &= is_testable
        if not is_near.any():
            continue
        block = marks[:, batch].T
        overlaps = block @ labels.present
        # Few labels are left for the dense arrays below, however many there are.
        may_agree = n_marked[batch].max() >= least_opposite
        may_agree[overlaps.indices[overlaps.data >= least_shared[overlaps.indices]]] = True
        near = np.flatnonzero(is_near & may_agree)
        n_both = overlaps[:, near].toarray()
        # A row whose label is unknown says nothing either way.
        n_flagged = n_marked[batch, None] - (block @ unknown)[:, near].toarray()
        n_differing = n_flagged + labels.n_true[near] - 2 * n_both
        n_slips = np.minimum(n_differing, labels.n_known[near] - n_differing)
        flag, label = np.nonzero(n_slips <= _SLIPS * label_sizes[near])
        flags += batch[flag].tolist()
        copied += near[label].tolist()
    return flags, copied


def _are_testable(labels: LabelStatistics, n_flags: int) -> Array:
    """Mark the labels that have too many rows for any of so many flags to equal them by luck."""
    n_pairs = max(n_flags, 1) * len(labels.names)
    return np.log(n_pairs) - _log_choices(labels.n_known, labels.n_true) < np.log(_UNLIKELY)


def _has_name(text: str, label: str) -> bool:
    """Return whether a text has all the words of a label's name. A label's number is no name."""
    words = words_in(label)
    return not all(map(str.isdigit, words)) and words <= words_in(text)


def _log_choices(n: Array | int, k: Array) -> Array:
    """Return the log of the number of ways to choose k of n."""
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
