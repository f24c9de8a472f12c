"""Telling a file with a row for each example and tag from one whose examples have one label each.

Both may repeat an example. The first never gives it the same label twice, and the second mostly
does.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from mlbench._utils.arrays import Array, to_dense
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.contents import Contents
from mlbench.data.copies import row_keys
from mlbench.data.labels import Labels
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.roles import ID_HEADING
from mlbench.data.schema import FeatureTable, stacked
from mlbench.notes.data import copies_with_other_labels
from mlbench.notes.note import Note

# Below this share of the rows, copies with other labels may well be slips in labelling.
_LEAST_SHARE = 0.05


def check_for_a_row_per_tag(
    contents: Contents, reading: Reading, find_copies: Callable[[], Array | None]
) -> list[Note]:
    """Refuse such a file, or note one that may be such. `find_copies` gives `Dataset.copies`."""
    if reading.independent or not (contents.is_table or reading.tag_column):
        return []
    label_of = _only_labels(contents)
    if label_of is None:
        return []
    _refuse_continued_rows(contents, label_of)
    # A test row that repeats a training row is another matter.
    half_of = np.repeat(range(len(contents.labels)), list(map(len, contents.labels)))
    equal_rows = cache(lambda: _numbered(half_of, row_keys(stacked(contents.tables))))
    least = max(2, _LEAST_SHARE * len(label_of))
    identifiers = dict(_repeating_identifiers(contents, reading))
    for name, ids in identifiers.items():
        if _n_further_labels(_numbered(ids, equal_rows()), label_of) >= 2:
            raise _refusal(contents, reading, name)
    # An identifier may have any heading, if all the rows that share a value of it are equal.
    for column in contents.unused:
        examples = _numbered(half_of, _codes(column.cells))
        has_further = column.name and _n_further_labels(examples, label_of) >= least
        if has_further and _numbered(examples, equal_rows()).max() == examples.max():
            raise _refusal(contents, reading, column.name)
    copies = find_copies()
    n_further = 0 if copies is None else _n_further_labels(_numbered(half_of, copies), label_of)
    if n_further >= least:
        raise _refusal(contents, reading, next(iter(identifiers), None))
    return [copies_with_other_labels(n_further)] if n_further else []


def _refuse_continued_rows(contents: Contents, label_of: Array) -> None:
    """Refuse a file that leaves an example's features empty after its first row, as reports do."""
    is_empty = np.concatenate([_empty_rows(table) for table in contents.tables]) & (label_of >= 0)
    if is_empty[0] or is_empty.sum() < max(5, 2 * _LEAST_SHARE * len(label_of)):
        return
    # Were they examples that lack their features, some would repeat the label above them.
    if len(np.unique(_numbered(np.cumsum(~is_empty), label_of))) == len(label_of):
        raise InputError(
            f"{contents.where}: each row has one label, and {is_empty.sum():,} rows have no "
            "features, as if each added a tag to the row above it. Give each example one row, with "
            f"all its labels. If every row is an example of its own, give "
            f"{option('independent', True)}."
        )


def _empty_rows(table: FeatureTable) -> Array:
    is_empty = np.ones(len(table), bool)
    for position in range(len(table.schema.names)):
        is_empty &= np.isnan(to_dense(table.values[:, [position]])).ravel()
        if not is_empty.any():
            return is_empty
    if table.texts is not None:
        is_empty &= (table.texts == "").all(axis=1)
    return is_empty


def _only_labels(contents: Contents) -> Array | None:
    """Number each row's one label, with -1 for none. Return None if some row has several."""
    present = Labels.stacked(contents.labels).present
    sizes = np.diff(present.indptr)
    label_of = np.full(len(sizes), -1)
    if sizes.max() <= 1:
        label_of[sizes == 1] = present.indices
        return label_of
    if all(note.code != "tags-split-at-spaces" for note in contents.notes):
        return None
    # Each cell may be one tag of several words. Then there are fewer sets of words than words.
    numbers: dict[bytes, int] = {}
    for row in np.flatnonzero(sizes):
        words = present.indices[present.indptr[row] : present.indptr[row + 1]]
        label_of[row] = numbers.setdefault(words.tobytes(), len(numbers))
        if len(numbers) > present.shape[1]:
            return None
    return label_of


def _repeating_identifiers(contents: Contents, reading: Reading) -> Iterator[tuple[str, Array]]:
    """Yield the name and the cells of the group, and of each column headed like an identifier."""
    tables = contents.tables
    columns: dict[str, Array] = {}
    if reading.group is not None:
        columns[reading.group] = np.concatenate([np.asarray(table.groups) for table in tables])
    for column in contents.unused:
        if ID_HEADING.fullmatch(column.name):
            columns[column.name] = _codes(column.cells)
    for position, name in enumerate(tables[0].schema.names):
        if ID_HEADING.fullmatch(name):
            parts = [to_dense(table.values[:, [position]]).ravel() for table in tables]
            columns[name] = np.concatenate(parts)
    for name, cells in columns.items():
        if len(np.unique(cells)) < len(cells):
            yield name, cells


def _codes(cells: Array | Sequence[str]) -> Array:
    """Give equal cells one number. An array of long texts would pad each to the longest."""
    if isinstance(cells, np.ndarray):
        return np.unique(cells, return_inverse=True)[1]
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(cell, len(numbers)) for cell in cells])


def _numbered(*columns: Array) -> Array:
    """Give one number to the rows that agree in all these columns."""
    numbers = np.zeros(len(columns[0]), int)
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        numbers = np.unique(numbers * len(values) + codes, return_inverse=True)[1]
    return numbers


def _n_further_labels(examples: Array, label_of: Array) -> int:
    """Count the rows that give an example one more label, unless many examples repeat a label."""
    examples, label_of = examples[label_of >= 0], label_of[label_of >= 0]
    if not examples.size:
        return 0
    _, different = np.unique(_numbered(examples, label_of), return_index=True)
    n_rows, n_labels = np.bincount(examples), np.bincount(examples[different])
    if np.count_nonzero(n_labels > 1) <= 2 * np.count_nonzero(n_rows > n_labels):
        return 0
    return int(n_labels.sum() - np.count_nonzero(n_labels))


def _refusal(contents: Contents, reading: Reading, id_name: str | None) -> InputError:
    remedy = "Give each example one row, with all its labels."
    if id_name is not None and contents.joins_by_id:
        remedy = f"Give {option('id', id_name, quote=True)} to put each example's rows together"
        replaced = "group" if id_name == reading.group else "id" if reading.id else None
        remedy += f", in place of the {option(replaced)} that you gave." if replaced else "."
    return InputError(
        f"{contents.where}: each row has one label, and examples repeat with other labels, as in a "
        f"file with a row for each tag. {remedy} If every row is an example of its own, give "
        f"{option('independent', True)}."
    )
