"""What a label's cell means: yes, no or unknown. Every format goes by these rules.

A reader first makes `LabelCells` of each part of a dataset, which settles the cells whose meaning
is plain or was given by the option `label_value`. `label_matrices` then settles the gaps and the
-1s from all the parts together, or refuses them.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench._utils.errors import InputError
from mlbench._utils.limits import require_dense_shape, require_shape
from mlbench._utils.wording import option
from mlbench.data.labels import nonzero_cells
from mlbench.data.readers.options import BLANK, Reading, label_key
from mlbench.data.readers.tables.attributes import AttributeTable, sparse_columns, with_columns
from mlbench.data.readers.tables.columns import bare
from mlbench.data.readers.tables.values import MISSING, TRUTH, is_plain_number
from mlbench.notes.data import declaring

# It takes a cell's row and column.
AboutCell = Callable[[int, int], str]


class Meaning(IntEnum):
    """What one cell says by itself. A no is zero, so that sparse labels stay sparse."""

    NO = 0
    YES = 1
    UNKNOWN = 2
    # The user has not said what these mean.
    MINUS_ONE = 3
    BLANK = 4
    GAP = 5  # a mark that can only mean unknown, such as ? or NA
    OTHER = 6


_IS_UNKNOWN = np.isin(list(Meaning), (Meaning.UNKNOWN, Meaning.BLANK, Meaning.GAP))


@dataclass(frozen=True)
class LabelCells:
    """One file's labels, before the gaps and the -1s are settled.

    Parameters
    ----------
    meanings : CSR matrix of shape (n_samples, n_labels)
        Each cell's `Meaning`.
    names : sequence of str
        The labels' names.
    place : callable
        It names a cell for a message, as in "a.csv, line 3: the label 'sea'".
    spelling : callable
        It gives a cell as `label_value` would name it.
    may_be_tags : bool, default=False
        Whether the file could have a column of tags.
    unstored : Meaning, default=Meaning.NO
        What the cells that are not stored say.
    words : collection of str, default=()
        The ways in which its cells are written, but for numbers.
    """

    meanings: sparse.csr_matrix
    names: Sequence[str]
    place: AboutCell
    spelling: AboutCell
    may_be_tags: bool = False
    unstored: Meaning = Meaning.NO
    words: Collection[str] = ()

    def first(self, *meanings: Meaning) -> tuple[int, int] | None:
        """Return the row and the column of the first cell that has one of these meanings."""
        if self.unstored in meanings:
            cells = np.argwhere(to_dense(self.meanings) == 0)
            return (int(cells[0, 0]), int(cells[0, 1])) if len(cells) else None
        entries = np.flatnonzero(np.isin(self.meanings.data, meanings))
        if not entries.size:
            return None
        row = np.searchsorted(self.meanings.indptr, entries[0], side="right") - 1
        return int(row), int(self.meanings.indices[entries[0]])


def meaning_of(cell: str, reading: Reading) -> Meaning:
    """Return what a cell says by itself."""
    key = label_key(cell)
    declared = reading.label_meanings.get(key)
    if declared is not None:
        return Meaning[declared.upper()]
    if key == "-1":
        return Meaning.MINUS_ONE
    if key in TRUTH:
        return Meaning.YES if TRUTH[key] else Meaning.NO
    if key == BLANK:
        return Meaning.BLANK
    return Meaning.GAP if key in MISSING else Meaning.OTHER


def meanings_of_numbers(numbers: Array, reading: Reading, gap: str) -> Array:
    """Return each number's `Meaning`. NaN stands for a cell that is written as `gap`."""
    meanings = np.full(numbers.shape, Meaning.OTHER, np.int8)
    for key in ("0", "1", "-1", *reading.label_meanings):
        if is_plain_number(key, "point"):
            meanings[numbers == float(key)] = meaning_of(key, reading)
    meanings[np.isnan(numbers)] = meaning_of(gap, reading)
    return meanings


def cells_of_matrix(
    values: Matrix, reading: Reading, place: AboutCell, names: Sequence[str] | None = None
) -> LabelCells:
    """Take a dense or sparse matrix of numbers. Its labels are 0, 1, … unless they have `names`."""
    # A matrix has no empty cells, so the user may call its NaN by either name.
    gap = BLANK if BLANK in reading.label_meanings else "nan"
    unstored = Meaning.NO
    if not (reading.label_value or reading.drop_label) and _is_minus_one_or_one(values):
        meanings, unstored = nonzero_cells(values == 1).astype(np.int8), Meaning.MINUS_ONE
    elif meaning_of("0", reading) != Meaning.NO:
        values = to_dense(values)
        meanings = sparse.csr_matrix(meanings_of_numbers(values, reading, gap))
    else:
        if sparse.issparse(values):
            values = sparse.csr_matrix(values, copy=True)
            values.sum_duplicates()
            stored, numbers = values, values.data
        else:
            is_stored = values != 0
            stored, numbers = nonzero_cells(is_stored), values[is_stored]
        said = meanings_of_numbers(numbers, reading, gap)
        meanings = sparse.csr_matrix((said, stored.indices, stored.indptr), values.shape)
    if names is None:
        names = [str(column) for column in range(values.shape[1])]

    def spelling(row: int, column: int) -> str:
        return f"{values[row, column]:.15g}"

    return LabelCells(meanings, names, place, spelling, unstored=unstored, words=[gap])


def _is_minus_one_or_one(values: Matrix) -> bool:
    """Tell a dense matrix whose many -1s need not be looked at one by one."""
    if sparse.issparse(values) or values.dtype.kind not in "if" or not values[:1].all():
        return False
    return bool(np.count_nonzero(values == 1) + np.count_nonzero(values == -1) == values.size)


def cells_of_attributes(
    table: AttributeTable, positions: Sequence[int], reading: Reading, gap: str
) -> LabelCells:
    """Take some columns of numbers or of categories. Their NaN is a cell written as `gap`."""
    require_shape(table.source.label, len(table), 0, len(positions))
    attributes = [table.attributes[position] for position in positions]
    cells = table.cells[:, list(positions)]
    meanings = meanings_of_numbers(cells.data, reading, gap)
    known_values: dict[tuple[str, ...] | None, Array] = {}
    filled: dict[int, Array] = {}
    for column, attribute in enumerate(attributes):
        if attribute.problem and not is_dropped(attribute.name, reading):
            raise InputError(attribute.problem)
        if attribute.values not in known_values:
            words = [*(attribute.values or ["0"]), gap]
            known_values[attribute.values] = np.array([meaning_of(w, reading) for w in words])
        of_value = known_values[attribute.values]
        entries = slice(*cells.indptr[column : column + 2])
        # The positions of the values 0 and 1 are those numbers, which have been read already.
        if attribute.values not in (None, ("0", "1")):
            meanings[entries] = of_value[np.nan_to_num(cells.data[entries], nan=-1).astype(int)]
        # The cells that are not stored are zeros, or a category's first value.
        if of_value[0] != Meaning.NO:
            require_dense_shape(table.source.label, len(table), len(filled) + 1)
            whole = np.full(len(table), of_value[0], np.int8)
            whole[cells.indices[entries]] = meanings[entries]
            filled[column] = sparse_columns(whole)
    stored = sparse.csc_matrix((meanings, cells.indices, cells.indptr), cells.shape)

    def place(row: int, column: int) -> str:
        return f"{table.place(row)}: the label '{attributes[column].name}'"

    def spelling(row: int, column: int) -> str:
        number, values = cells[row, column], attributes[column].values
        if np.isnan(number):
            return gap
        return f"{number:.15g}" if values is None else values[int(number)].strip() or BLANK

    names = [attribute.name for attribute in attributes]
    words = [gap, *(value for values in known_values for value in values or ())]
    return LabelCells(
        with_columns(stored, filled).tocsr(), names, place, spelling, may_be_tags=True, words=words
    )


def is_dropped(name: str, reading: Reading) -> bool:
    """Return whether `drop_label` names this label, whatever its case."""
    return any(bare(name) == bare(dropped) for dropped in reading.drop_label)


def unmatched_value(reading: Reading, cells: Iterable[str]) -> str | None:
    """Return a word to which `label_value` gives a meaning, though it is none of the cells.

    A number or `blank` is no misspelling, and may be meant for another dataset.
    """
    words = [key for key in reading.label_meanings if key != BLANK]
    words = [word for word in words if not is_plain_number(word, "point")]
    found = set(map(label_key, cells)) if words else ()
    return next((word for word in words if word not in found), None)


def label_matrices(parts: Sequence[LabelCells], reading: Reading) -> list[Matrix]:
    """Return each part's labels as CSR: of booleans, or of 1 and NaN if some are unknown.

    A label that `drop_label` names is not checked. Only its yeses stay, for its ancestors' sake.
    """
    is_kept = np.array([not is_dropped(name, reading) for name in parts[0].names], bool)
    parts = [_only_of(part, is_kept) for part in parts]
    counts = np.zeros(len(Meaning), int)
    for part in parts:
        counts += np.bincount(part.meanings.data, minlength=len(Meaning))
        n_stored = np.count_nonzero(is_kept[part.meanings.indices])
        counts[part.unstored] += part.meanings.shape[0] * is_kept.sum() - n_stored

    if counts[Meaning.OTHER]:
        raise _not_binary(*_first_cell(parts, Meaning.OTHER))
    if (counts[Meaning.BLANK] or counts[Meaning.GAP]) and not reading.keep_unknown:
        has_negatives = bool(counts[Meaning.NO] or counts[Meaning.MINUS_ONE])
        raise _missing(*_first_cell(parts, Meaning.BLANK, Meaning.GAP), has_negatives)
    if counts[Meaning.BLANK] or counts[Meaning.GAP]:  # A misspelt value may be meant for these.
        part, row, column = _first_cell(parts, Meaning.BLANK, Meaning.GAP)
        unmatched = unmatched_value(reading, (word for each in parts for word in each.words))
        if unmatched is not None:
            raise _misspelt(part, row, column, unmatched, reading)
    # A -1 is a no only where no other cell could be one.
    if counts[Meaning.MINUS_ONE] and (counts[Meaning.NO] or counts[Meaning.BLANK]):
        raise _ambiguous_minus(*_first_cell(parts, Meaning.MINUS_ONE), bool(counts[Meaning.NO]))

    matrices = []
    for part in parts:
        labels = part.meanings
        is_unknown = _IS_UNKNOWN[labels.data]
        is_yes = labels.data == Meaning.YES
        labels.data = np.where(is_unknown, np.nan, is_yes) if is_unknown.any() else is_yes
        labels.eliminate_zeros()
        matrices.append(labels)
    return matrices


def _only_of(part: LabelCells, is_kept: Array) -> LabelCells:
    """Copy the cells, without any no. Of a label that is not kept, only the yeses stay."""
    meanings = part.meanings.copy()
    if not is_kept.all():
        meanings.data[~is_kept[meanings.indices] & (meanings.data != Meaning.YES)] = Meaning.NO
    meanings.eliminate_zeros()
    return replace(part, meanings=meanings)


def _first_cell(parts: Sequence[LabelCells], *meanings: Meaning) -> tuple[LabelCells, int, int]:
    found = ((part, part.first(*meanings)) for part in parts)
    return next((part, *cell) for part, cell in found if cell is not None)


# Refusals


def _not_binary(part: LabelCells, row: int, column: int) -> InputError:
    value = part.spelling(row, column)
    advice = "Labels must be 0/1, -1/1, true/false or yes/no."
    if len(value) <= 40:
        advice += (
            f" If it means yes, give {declaring(value, 'yes')}, and likewise for no or unknown."
        )
    if part.may_be_tags:
        as_tags = option("labels", f"tags:{part.names[column]}", quote=True)
        advice += f" For a column of tags, give {as_tags}."
    return InputError(f"{part.place(row, column)} is {value[:40]}, which is not binary. {advice}")


def _missing(part: LabelCells, row: int, column: int, has_negatives: bool) -> InputError:
    value = part.spelling(row, column)
    as_no = f"If such a cell means no, give {declaring(value, 'no')}."
    if not has_negatives:  # were the gaps unknown, a yes for every row would score perfectly
        return InputError(f"{part.place(row, column)} is missing, and no cell says no. {as_no}")
    return InputError(
        f"{part.place(row, column)} is missing. {as_no} If it is unknown, give "
        f"{option('keep-unknown', True)} to leave such labels out of training and scoring."
    )


def _misspelt(part: LabelCells, row: int, column: int, word: str, reading: Reading) -> InputError:
    meant = declaring(part.spelling(row, column), reading.label_meanings[word])
    return InputError(
        f"{part.place(row, column)} is missing, and no label is written {word[:40]!r}. If that "
        f"stands for such a cell, give {meant} in its place. Otherwise leave it out."
    )


def _ambiguous_minus(part: LabelCells, row: int, column: int, has_zeros: bool) -> InputError:
    others, as_unknown = "say no", declaring("-1", "unknown")
    if not has_zeros:
        others, as_unknown = "are blank", f"{as_unknown} with {declaring(BLANK, 'no')}"
    return InputError(
        f"{part.place(row, column)} is -1, and other labels {others}, so -1 could mean no or "
        f"unknown. Give {declaring('-1', 'no')}, or {as_unknown}."
    )
