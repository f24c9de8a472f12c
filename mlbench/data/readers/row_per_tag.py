"""Telling a file with a row for each example and tag from one whose examples have one label each.

Both may repeat an example. The first never gives it the same label twice, and the second mostly
does.
"""

from collections.abc import Callable, Iterator

import numpy as np

from mlbench._utils.arrays import Array, to_dense
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.contents import Contents
from mlbench.data.copies import row_keys
from mlbench.data.labels import Labels
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.roles import ID_HEADING
from mlbench.data.schema import stacked
from mlbench.notes.data import copies_with_other_labels
from mlbench.notes.note import Note

# Below this share of the rows, copies with other labels may well be slips in labelling.
_LEAST_SHARE = 0.05


def check_for_a_row_per_tag(
    contents: Contents, reading: Reading, find_copies: Callable[[], Array | None]
) -> list[Note]:
    """Refuse such a file, or note one that may be such. `find_copies` gives `Dataset.copies`."""
    if reading.independent or not contents.is_table:
        return []
    label_of = _only_labels(contents)
    if label_of is None:
        return []
    # A test row that repeats a training row is another matter.
    half_of = np.repeat(range(len(contents.labels)), list(map(len, contents.labels)))
    equal_rows = None
    for name, ids in _repeating_identifiers(contents, reading):
        if equal_rows is None:
            equal_rows = row_keys(stacked(contents.tables))
        if _n_further_labels(_numbered(half_of, ids, equal_rows), label_of) >= 2:
            raise _refusal(contents, reading, name)
    copies = find_copies()
    n_further = 0 if copies is None else _n_further_labels(_numbered(half_of, copies), label_of)
    if n_further >= max(2, _LEAST_SHARE * len(label_of)):
        names = (name for name, _ in _repeating_identifiers(contents, reading))
        raise _refusal(contents, reading, next(names, None))
    return [copies_with_other_labels(n_further)] if n_further else []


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
            columns[column.name] = np.array(column.cells, object).astype(str)
    for position, name in enumerate(tables[0].schema.names):
        if ID_HEADING.fullmatch(name):
            parts = [to_dense(table.values[:, [position]]).ravel() for table in tables]
            columns[name] = np.concatenate(parts)
    for name, cells in columns.items():
        if len(np.unique(cells)) < len(cells):
            yield name, cells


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
