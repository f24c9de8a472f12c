"""Putting another tool's scores and predictions in the truth's order, or saying why not."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Matrix, dense_scores, require_dense_room, to_dense
from mlbench._utils.errors import InputError
from mlbench._utils.top_scores import best_of
from mlbench._utils.wording import dialect, first_few, listed, option
from mlbench.data.labels import display_names, nonzero_cells
from mlbench.data.predictions.matrix import LabelMatrix, sorted_entries, take_columns
from mlbench.data.readers.tables.columns import first_repeated, name_finder
from mlbench.data.readers.tables.label_cells import declaring
from mlbench.data.readers.tables.pairing import (
    Keys,
    Names,
    Positions,
    RowOrder,
    RowsInDoubt,
    as_count,
    find_columns,
    is_shuffled_count,
    only_counts,
    pair_rows,
)
from mlbench.metrics.scores import are_top_scores
from mlbench.metrics.truth import Truth
from mlbench.notes import pairing as notes
from mlbench.notes.note import Note

# A label that a model never saw is rare. Past this share of the true tags, a name is misspelt.
_MOST_TAGS_WITHOUT_COLUMN = 0.1
# What programs print for a row that has no tags.
_WORDS_FOR_NOTHING = ("none", "null", "nan", "nil")


class _Paired(Enum):
    """How a matrix's rows or columns were paired with the truth's."""

    IN_ORDER = "in order, with nothing to confirm it"
    CONFIRMED = "by name, in the order that they had"
    MOVED = "by name, in another order"


@dataclass
class Aligner:
    """Puts matrices in the truth's order of rows and labels.

    Parameters
    ----------
    truth : Truth
        What to follow. If it came as tags, `pair` may replace it by one with more labels.
    by_order : collection of {"rows", "columns", "sorted"}
        What to take in the order that it has, whatever its names. With "sorted", the columns are
        the labels in the order that Python's `sorted` gives them.
    notes : list of Note, default=[]
        `pair` adds whatever it had to assume.
    """

    truth: Truth
    by_order: Collection[str]
    notes: list[Note] = field(default_factory=list)
    _pairings: dict[str, set[_Paired]] = field(default_factory=lambda: defaultdict(set))

    def pair(
        self, scores: LabelMatrix | None, predictions: LabelMatrix | None
    ) -> tuple[Matrix | None, Matrix | None]:
        """Return the values of both in the truth's order. With many labels, they may be CSR."""
        scores, predictions = (
            matrix and self._without_display_names(matrix) for matrix in (scores, predictions)
        )
        given = [matrix for matrix in (scores, predictions) if matrix]
        aligners = [self._aligner_for(matrix) for matrix in given]
        # Either may bring labels that no row has, and the other must then have them too.
        places = [own._label_places(matrix) for own, matrix in zip(aligners, given, strict=True)]
        if any(own is not self for own in aligners):
            self._add_labels_of(self._without_vocabulary.truth)

        aligned_scores = aligned_predictions = None
        if scores is not None:
            values = aligners[0]._align(scores, self._scores(scores), places[0], absent=-np.inf)
            aligned_scores = self._widened(scores, values, aligners[0].truth, absent=-np.inf)
        if predictions is not None:
            as_marks = nonzero_cells if self.truth.has_many_labels else to_dense
            own = aligners[-1]
            values = own._align(predictions, as_marks(predictions.values), places[-1], absent=False)
            aligned_predictions = self._widened(predictions, values, own.truth, absent=False)
        if scores is not None and predictions is not None:
            self._require_alike(scores, predictions)
        return aligned_scores, aligned_predictions

    def _scores(self, scores: LabelMatrix) -> Matrix:
        values = scores.values
        if not sparse.issparse(values):
            if scores.names is None and "columns" not in self.by_order:
                _refuse_rankings(scores)
        elif not scores.as_tags and values.min() < 0:
            self.notes.append(notes.absent_scores_rank_last(scores.source.name))
        # Where all the rows list the same few labels, their matrix is full, but the truth's is not.
        is_listed = scores.as_tags and sparse.issparse(values)
        lists_few = is_listed and values.shape[1] < len(self._label_names)
        has_many_labels = self.truth.has_many_labels
        if (lists_few and has_many_labels) or are_top_scores(values, has_many_labels):
            return sorted_entries(values).astype(float)
        # They are sorted by row, and turned and sorted by label.
        require_dense_room(values, "Ranking scores of", copies=4)
        # A label that a row does not list has no score, not a score of 0.
        return dense_scores(values, absent_are_zero=not scores.as_tags)

    def _align(
        self, matrix: LabelMatrix, values: Matrix, columns: dict[str, int] | None, absent: float
    ) -> Matrix:
        """Return the values with the truth's rows and labels. Without `columns`, in their order."""
        values = self._with_checked_shape(matrix, values, has_names=columns is not None)
        values = self._align_rows(matrix, values)
        if columns is None:
            self._pairings["columns"].add(_Paired.IN_ORDER)
            return values
        places = [columns.get(name, -1) for name in self._label_names]
        if not matrix.as_tags:  # those have no order of their own
            is_moved = places != list(range(len(places)))
            self._pairings["columns"].add(_Paired.MOVED if is_moved else _Paired.CONFIRMED)
        return take_columns(values, places, absent)

    def _with_checked_shape(self, matrix: LabelMatrix, values: Matrix, has_names: bool) -> Matrix:
        """Turn a matrix that may be either way round, and refuse any other wrong shape."""
        n_rows, n_labels = self.truth.test_labels.shape
        # The matrix may or may not have the rows that the truth leaves out.
        n_in_file = n_rows if self.truth.scored is None else len(self.truth.scored)
        heights = {n_rows, n_in_file, n_in_file + len(self.truth.empty_rows)}
        if matrix.may_be_turned and values.shape[0] not in heights:
            values = values.T.tocsr() if sparse.issparse(values) else values.T
        if values.shape[0] in heights and (has_names or values.shape[1] == n_labels):
            return values
        if values.shape[0] not in heights and has_names:
            raise InputError(
                f"{matrix.source}: it has {values.shape[0]} rows, but the truth has {n_in_file}. "
                "Give a row for each test row, even if it has no tags."
            )
        turned = " It seems to be transposed." if values.shape == (n_labels, n_rows) else ""
        drop = "" if dialect() == "python" else f"; {option('drop')} leaves out any other"
        raise InputError(
            f"{matrix.source}: it is {values.shape[0]} × {values.shape[1]}, but the truth has "
            f"{n_in_file} rows and {n_labels} labels.{turned} Give a row for each test row "
            f"and a column for each label{drop}."
        )

    # Rows

    def _align_rows(self, matrix: LabelMatrix, values: Matrix) -> Matrix:
        """Put the rows in the truth's order, and leave out any that it does not score."""
        truth, ours, theirs = self.truth, self.truth.keys, matrix.keys
        n_in_file = len(truth.test_labels if truth.scored is None else truth.scored)
        if values.shape[0] > n_in_file:
            rows = np.delete(np.arange(values.shape[0]), list(truth.empty_rows))
            theirs = [key.of_rows(rows) for key in theirs if not key.counts_in_order]
            values = values[rows]
        has_unscored_rows = values.shape[0] > len(truth.test_labels)
        if truth.scored is not None and not has_unscored_rows:
            ours = [key.of_rows(np.flatnonzero(truth.scored)) for key in ours]
        if "rows" not in self.by_order:
            order = self._row_order(matrix, ours, theirs, values)
            values = values if order.is_unchanged else values[order.places]
        return values[truth.scored] if has_unscored_rows else values

    def _row_order(self, matrix: LabelMatrix, ours: Keys, theirs: Keys, values: Matrix) -> RowOrder:
        try:
            order = pair_rows(ours, theirs, values.shape[0])
        except RowsInDoubt as doubt:
            raise InputError(
                f"{matrix.source}: {doubt.cause}. {doubt.remedy}, or {_or_by_order('rows')}"
            ) from None
        file = matrix.source.name
        if not order.by:
            self._pairings["rows"].add(_Paired.IN_ORDER)
            naming = [key for key in theirs if key.is_identifier and not key.gives_positions]
            if not all(key.counts_in_order or len(key.values) == 1 for key in naming):
                self.notes.append(notes.truth_names_no_rows(file))
            elif naming and any(key.is_identifier for key in ours):
                self.notes.append(notes.rows_only_numbered(file))
        elif order.is_unchanged:
            self._pairings["rows"].add(_Paired.CONFIRMED)
        else:
            self._pairings["rows"].add(_Paired.MOVED)
            by = listed([str(key) for key in order.by])
            if order.twins is not None:
                _require_twins_alike(matrix, values, order, by)
            if not order.by[0].is_chosen:
                self.notes.append(notes.rows_reordered(file, by))
        return order

    # Labels

    @property
    def _label_names(self) -> Names:
        return self.truth.test_labels.names

    def _label_places(self, matrix: LabelMatrix) -> dict[str, int] | None:
        """Return the matrix's column for each label that it has, or None to take them in order."""
        matrix = self._with_declared_names(matrix)
        if matrix.as_tags:
            return self._places_of_tags(matrix)
        ours, theirs, file = self._label_names, matrix.names, matrix.source.name
        if "sorted" in self.by_order and self._width(matrix) == len(ours):
            return {name: column for column, name in enumerate(sorted(ours))}
        if "columns" in self.by_order or "sorted" in self.by_order:
            return None
        if not ours:
            self._check_unpaired_headings(matrix)
            return None
        if theirs is not None:
            numbers = as_count(theirs) if self._are_class_numbers() else None
            if numbers and not set(ours) <= set(theirs):  # score_0, score_1, … or R's V1, V2, …
                return self._places_by_number(matrix, np.argsort(numbers).tolist())
            places, as_compared = find_columns(ours, theirs)
            is_counted = only_counts(ours, theirs) or only_counts(theirs, ours)
            if None not in places or not is_counted or set(ours) & set(theirs):
                return self._places_by_name(matrix, places, as_compared)
        if self._are_class_numbers():
            return self._places_by_number(matrix, range(self._width(matrix)))
        if self.truth.as_tags and self._width(matrix) == len(ours):
            _require_one_likely_order(matrix, ours)
        if self.truth.as_tags or theirs is not None:
            self.notes.append(notes.columns_paired_in_order(file, list(ours)))
        return None

    def _without_display_names(self, matrix: LabelMatrix) -> LabelMatrix:
        """Name the labels as the truth does, if the matrix has the vocabulary's words for them."""
        labels = self.truth.test_labels
        if not (labels.texts and matrix.names):
            return matrix
        by_label = list(map(name_finder(labels.names), matrix.names))
        if None not in by_label:
            return matrix
        by_words = list(map(name_finder(display_names(labels.names, labels.texts)), matrix.names))
        if by_words.count(None) >= by_label.count(None):
            return matrix
        pairs = zip(matrix.names, by_words, strict=True)
        names = tuple(name if label is None else labels.names[label] for name, label in pairs)
        return replace(matrix, names=names) if first_repeated(names) is None else matrix

    def _with_declared_names(self, matrix: LabelMatrix) -> LabelMatrix:
        """Name the classes that a matrix only numbers, if the truth's file has names for them."""
        classes = self.truth.file.classes if self.truth.file else ()
        names = matrix.names or ()
        if not classes or not set(names).isdisjoint(classes):
            return matrix
        if matrix.as_tags:
            name_of = {str(number): name for number, name in enumerate(classes)}
            return replace(matrix, names=tuple(name_of.get(tag, tag) for tag in names))
        numbers = as_count(names) if names else list(range(self._width(matrix)))
        if len(numbers) != len(classes) or not {"columns", "sorted"}.isdisjoint(self.by_order):
            return matrix
        first = min(numbers)
        declared = [classes[number - first] for number in numbers]
        self.notes.append(notes.columns_paired_in_order(matrix.source.name, declared))
        return replace(matrix, names=tuple(declared))

    def _check_unpaired_headings(self, matrix: LabelMatrix) -> None:
        """The truth names no labels, so the columns are in order unless their numbers deny it."""
        if matrix.names and is_shuffled_count(matrix.names):
            raise _numbered_out_of_order(matrix)
        if matrix.names and not only_counts(matrix.names):
            self.notes.append(notes.truth_names_no_labels(matrix.source.name, list(matrix.names)))

    def _width(self, matrix: LabelMatrix) -> int:
        n_rows, n_columns = matrix.values.shape
        is_turned = matrix.may_be_turned and n_rows != len(self.truth.test_labels)
        return int(n_rows if is_turned else n_columns)

    def _are_class_numbers(self) -> bool:
        return self.truth.as_tags and all(map(_is_plain_integer, self._label_names))

    def _places_by_number(self, matrix: LabelMatrix, columns: Sequence[int]) -> dict[str, int]:
        """Pair tags that are numbers with the `columns`, which stand in rising order."""
        ours = self._label_names
        numbers, width = list(map(int, ours)), len(columns)
        firsts = [
            first for first in (0, 1) if first <= min(numbers) <= max(numbers) < first + width
        ]
        if not firsts and len(ours) == width:  # codes, which do not count the columns
            _require_one_likely_order(matrix, ours)
            names = list(ours)
        elif len(firsts) == 1:
            names = [str(firsts[0] + at) for at in range(width)]
        else:
            cause = "count from 0 or from 1" if firsts else "be the tags in any order"
            raise InputError(
                f"{matrix.source}: the truth has {len(ours)} tags, from {min(numbers)} to "
                f"{max(numbers)}, and these {width} columns could {cause}. Give a table that has "
                "each column's tag as its heading."
            )
        known = set(ours)
        self._add_labels(matrix, names, [name for name in names if name not in known])
        self.notes.append(notes.columns_paired_in_order(matrix.source.name, names))
        return dict(zip(names, columns, strict=True))

    def _places_by_name(
        self, matrix: LabelMatrix, places: Positions, as_compared: Names
    ) -> dict[str, int]:
        ours, file = self._label_names, matrix.source.name
        lacking = [label for label, place in enumerate(places) if place is None]
        if lacking:
            counts = self.truth.test_labels.present.getnnz(axis=0)
            are_rare = counts[lacking].sum() <= _MOST_TAGS_WITHOUT_COLUMN * counts.sum()
            if not (self.truth.as_tags and are_rare):
                raise _no_column(matrix, ours[max(lacking, key=counts.__getitem__)], len(ours))
            self.notes.append(notes.labels_without_column(file, [ours[at] for at in lacking]))
        if matrix.names and as_compared is not matrix.names:
            note = notes.columns_paired_without_affix(file, matrix.names[0], as_compared[0])
            self.notes.append(note)
        return self._with_other_labels(matrix, places, as_compared)

    def _places_of_tags(self, matrix: LabelMatrix) -> dict[str, int]:
        """Find the labels that the rows list, some of which the truth may lack, and the reverse."""
        tags = matrix.names or ()
        if not self._label_names:  # its columns are then the classes 0, 1, …
            counted = self.truth.names_or_numbers
            self.truth = replace(
                self.truth, test_labels=replace(self.truth.test_labels, names=counted)
            )
        places, as_compared = find_columns(self._label_names, tags)
        unknown = sorted(set(range(len(tags))) - set(places))
        if unknown and (len(unknown) == len(tags) or not self.truth.as_tags):
            tag = tags[unknown[0]]
            leave_out = f", or leave it out with {option('drop-label', tag, quote=True)}"
            raise InputError(
                f"{matrix.source}: it has the tag '{tag}', which is no label of the truth. Those "
                f"are {first_few(self._label_names)}. Spell it alike in both"
                f"{leave_out if dialect() == 'flags' and len(unknown) < len(tags) else ''}."
            )
        for tag in (tags[at] for at in unknown):
            _refuse_word_for_nothing(matrix, tag)
        if unknown and self._are_class_numbers() and "columns" not in self.by_order:
            _refuse_another_first_class(matrix, self._label_names)
        return self._with_other_labels(matrix, places, as_compared)

    def _with_other_labels(
        self, matrix: LabelMatrix, places: Positions, names: Names
    ) -> dict[str, int]:
        """Give a truth of tags the labels that only the matrix has, as true of no row."""
        ours = self._label_names
        columns = {name: at for name, at in zip(ours, places, strict=True) if at is not None}
        if self.truth.as_tags:
            others = {names[at]: at for at in set(range(len(names))) - set(places)}
            if not matrix.as_tags:
                matrix.refuse_identifiers(list(others.values()))
            added = sorted(others.keys() - set(ours))
            self._add_labels(matrix, [*ours, *added], added)
            columns |= {name: others[name] for name in added}
        return columns

    def _add_labels(self, matrix: LabelMatrix, names: Names, added: list[str]) -> None:
        if added:
            self.notes.append(notes.labels_added_to_truth(matrix.source.name, added))
            self.truth = self.truth.with_labels(names)

    # A vocabulary, which adds labels that the other tool may know nothing of

    @cached_property
    def _without_vocabulary(self) -> "Aligner":
        assert self.truth.without_vocabulary is not None
        return Aligner(self.truth.without_vocabulary(), self.by_order, self.notes, self._pairings)

    def _aligner_for(self, matrix: LabelMatrix) -> "Aligner":
        """Pair columns with the truth's own labels, if none is for a label that was added."""
        has_too_few = not matrix.as_tags and self._width(matrix) < len(self._label_names)
        if self.truth.without_vocabulary is None or not has_too_few:
            return self
        added = set(self._label_names) - set(self._without_vocabulary.truth.names_or_numbers)
        return self._without_vocabulary if added.isdisjoint(matrix.names or ()) else self

    def _add_labels_of(self, other: Truth) -> None:
        names = tuple(dict.fromkeys([*self._label_names, *other.names_or_numbers]))
        if names != self._label_names:
            self.truth = self.truth.with_labels(names)

    def _widened(self, matrix: LabelMatrix, values: Matrix, own: Truth, absent: float) -> Matrix:
        """Give values that follow the `own` truth a column for each of the vocabulary's labels."""
        if own is self.truth:
            return values
        columns = own.columns_of(self._label_names)
        is_missed = np.equal(columns, -1) & (self.truth.test_labels.present.getnnz(axis=0) > 0)
        if missed := [self._label_names[label] for label in np.flatnonzero(is_missed).tolist()]:
            self.notes.append(notes.labels_without_column(matrix.source.name, missed))
        if self.truth.has_many_labels and not sparse.issparse(values):
            values = best_of(values.astype(float), values.shape[1])
        return take_columns(values, columns, absent)

    # Scores and predictions together

    def _require_alike(self, first: LabelMatrix, second: LabelMatrix) -> None:
        """Refuse a matrix that was taken in order, if the other shows that order to be in doubt."""
        for axis, disagree in (("rows", _rows_disagree), ("columns", _columns_disagree)):
            pairings = self._pairings[axis]
            if axis in self.by_order or _Paired.IN_ORDER not in pairings:
                continue
            are_both_in_order = pairings == {_Paired.IN_ORDER}
            if _Paired.MOVED in pairings or (are_both_in_order and disagree(first, second)):
                raise InputError(
                    f"{second.source}: its {axis} are not named as those of {first.source.name} "
                    "are, in the same order, and the truth cannot settle both. Save both in the "
                    f"truth's order, or {_or_by_order(axis)}"
                )


def _rows_disagree(first: LabelMatrix, second: LabelMatrix) -> bool:
    n_rows = first.values.shape[0]
    if second.values.shape[0] != n_rows:
        return False
    try:
        return not pair_rows(first.keys, second.keys, n_rows).is_unchanged
    except RowsInDoubt:
        return True


def _columns_disagree(first: LabelMatrix, second: LabelMatrix) -> bool:
    if not first.names or not second.names or first.as_tags or second.as_tags:
        return False
    places, _ = find_columns(first.names, second.names)
    is_counted = only_counts(first.names, second.names) or only_counts(second.names, first.names)
    return not is_counted and places != list(range(len(places)))


def _is_plain_integer(name: str) -> bool:
    return name.isascii() and name.isdecimal() and len(name) < 10 and str(int(name)) == name


def _require_twins_alike(matrix: LabelMatrix, values: Matrix, order: RowOrder, by: str) -> None:
    """Refuse rows that nothing tells apart, unless it makes no difference which is which."""
    in_order = values[order.places]
    differing = np.flatnonzero((in_order != in_order[order.twins]).sum(axis=1))
    if differing.size:
        cell = order.by[0].cells[differing[0]][:40]
        raise InputError(
            f"{matrix.source}: its rows are in another order than the truth's, and by {by}, "
            f"{cell!r} names several rows. Add a column that names each row to both files, or "
            f"{_or_by_order('rows')}"
        )


def _require_one_likely_order(matrix: LabelMatrix, tags: Names) -> None:
    """Tags have no order of their own. Python's `sorted`, and so scikit-learn, may give another."""
    as_sorted = sorted(tags)
    if list(tags) == as_sorted:
        return
    at = next(at for at, tag in enumerate(tags) if tag != as_sorted[at])
    raise InputError(
        f"{matrix.source}: its columns have no names, and two orders of the tags are likely. "
        f"If column {at + 1} is '{as_sorted[at]}', as scikit-learn's MultiLabelBinarizer has it, "
        f"give {option('by-order', 'sorted')}. If it is '{tags[at]}', as mlbench has it, give "
        f"{option('by-order', 'columns')}."
    )


def _refuse_rankings(scores: LabelMatrix) -> None:
    """Refuse rows that each have every class's number once, as `argsort` gives them."""
    values = scores.values
    first, width = values[0].min(), values.shape[1]
    in_order = first + np.arange(width)
    if width < 3 or first not in (0, 1) or not np.array_equal(np.sort(values[0]), in_order):
        return
    if (np.sort(values, axis=1) == in_order).all():
        raise InputError(
            f"{scores.source}: each row has the numbers {first:g} to {in_order[-1]:g} once, so "
            "they could be classes in order of rank. Give the scores themselves or, if these are "
            f"scores with a column for each label, {option('by-order', 'columns')}."
        )


def _refuse_word_for_nothing(matrix: LabelMatrix, tag: str) -> None:
    if tag.casefold() in _WORDS_FOR_NOTHING:
        raise InputError(
            f"{matrix.source}: it has the tag '{tag}', which no row of the truth has. If that "
            f"stands for no tags, give {declaring(tag, 'no')}. Otherwise rename it."
        )


def _refuse_another_first_class(matrix: LabelMatrix, classes: Names) -> None:
    """Refuse class numbers that seem to count from 1 on one side, and from 0 on the other."""
    if not all(map(_is_plain_integer, matrix.names or ())):
        return
    ours, theirs = list(map(int, classes)), list(map(int, matrix.names or ()))
    shift = min(theirs) - min(ours)
    if {min(ours), min(theirs)} == {0, 1} and max(theirs) - max(ours) == shift:
        raise InputError(
            f"{matrix.source}: its classes run from {min(theirs)} to {max(theirs)}, and the "
            f"truth's from {min(ours)} to {max(ours)}. Number them alike, or give "
            f"{option('by-order', 'columns')} if they are right as they are."
        )


def _numbered_out_of_order(matrix: LabelMatrix) -> InputError:
    names = first_few(matrix.names or ())
    return InputError(
        f"{matrix.source}: its columns are numbered out of order, as {names}, and the truth names "
        f"no labels. Put them in the order of their numbers, or {_or_by_order('columns')}"
    )


def _no_column(matrix: LabelMatrix, label: str, n_labels: int) -> InputError:
    names = matrix.names or ()
    remedy = f", or {_or_by_order('columns')}" if len(names) == n_labels else "."
    if len(names) < n_labels and dialect() == "flags":
        remedy = f", or leave the label out with {option('drop-label', label, quote=True)}."
    return InputError(
        f"{matrix.source}: no column is named '{label}', as a label of the truth is. It has "
        f"{first_few(names)}. Spell it alike in both{remedy}"
    )


def _or_by_order(axis: str) -> str:
    return f"give {option('by-order', axis)} if the order is right as it is."
