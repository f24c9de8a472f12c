"""The option `vocabulary`: a table that gives labels their texts and their parents."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.limits import MAX_DENSE_VALUES, MAX_LABELS, require_within
from mlbench._utils.wording import first_few
from mlbench.data.files.sources import Source
from mlbench.data.labels import Labels, nonzero_cells
from mlbench.data.readers.links import Link, hierarchy_of
from mlbench.data.readers.options import Reading, VocabularyFrame, vocabulary_file
from mlbench.data.readers.recognition import read_table, recognise
from mlbench.data.readers.tables.columns import bare, clean_name, name_finder
from mlbench.data.readers.tables.table import Table, table_of_frame
from mlbench.data.readers.tables.tag_cells import TagCell, quoted_tags, unwrapped
from mlbench.data.readers.tables.values import MISSING
from mlbench.notes.data import labels_outside_vocabulary, vocabulary_columns_unused
from mlbench.notes.note import Note
from mlbench.notes.tables import tags_merged_by_case

_COLUMNS = ("label", "text", "parent")
_NO_PARENT = {*MISSING, "none"}
# The top labels leave gaps among the parents, so pandas writes a parent 12 as 12.0.
_WHOLE_NUMBER = re.compile(r"-?\d+\.0")

# It gives the position of the label that has a name, if any has.
Finder = Callable[[str], int | None]


def with_vocabulary(
    halves: Sequence[Labels], vocabulary: str | VocabularyFrame
) -> tuple[tuple[Labels, ...], list[Note]]:
    """Give each half of a dataset the vocabulary's labels, texts and parents. Also return notes.

    Its texts replace those that the labels have, and its parents join theirs. The rows gain the
    ancestors of their labels.
    """
    table = _table_of(vocabulary)
    cells = _read_columns(table)
    own = halves[0]
    row_names = _spelt_as_in_data(table, _listed_labels(table, cells["label"]), own.names)
    in_vocabulary = dict.fromkeys(row_names)
    outside = [name for name in own.names if name not in in_vocabulary]

    # If new labels simply came last, a label's position would tell that some test row has it.
    has_new_labels = not set(own.names).issuperset(in_vocabulary)
    names = (*in_vocabulary, *outside) if has_new_labels else own.names
    require_within(table.source.label, "the number of labels", len(names), MAX_LABELS)
    position_of = {name: position for position, name in enumerate(names)}
    label_of_row = [position_of[name] for name in row_names]
    moved_to = np.array([position_of[name] for name in own.names])

    links = _own_links(own, moved_to, table.source)
    if "parent" in cells:
        links += _read_links(table, cells["parent"], label_of_row, name_finder(names))
    texts = _read_texts(cells.get("text"), label_of_row, len(names))
    for position, text in zip(moved_to, own.texts, strict=False):
        texts[position] = texts[position] or text
    described = Labels(
        present=sparse.csr_matrix((0, len(names)), dtype=bool),
        names=names,
        texts=tuple(texts) if any(texts) else (),
        hierarchy=hierarchy_of(names, links),
    )

    notes = list(table.source.notes)
    if outside:
        notes.append(labels_outside_vocabulary(table.source.file_name, len(outside), outside[:3]))
    return tuple(_moved(half, moved_to, described, table.source) for half in halves), notes


# Reading the table


def _table_of(vocabulary: str | VocabularyFrame) -> Table:
    if isinstance(vocabulary, VocabularyFrame):
        frame = vocabulary.frame
        if frame.index.name == "label" and "label" not in frame.columns:
            frame = frame.reset_index()
        return table_of_frame(frame, "vocabulary")
    source = Source.of_file(vocabulary_file(vocabulary))
    if recognise(source) == "archive":
        raise InputError(f"{source}: a vocabulary is one table, not an archive. Unpack it first.")
    return read_table(source, Reading(header=True))


def _read_columns(table: Table) -> dict[str, list[TagCell]]:
    """Return the cells of those of the three columns that the table has."""
    find = name_finder(table.names)
    positions = {column: position for column in _COLUMNS if (position := find(column)) is not None}
    if "label" not in positions:
        found = first_few([repr(name[:40]) for name in table.names])
        raise InputError(
            f"{table.source}, {table.source.line(table.first_line)}: no column is named 'label'. "
            f"It has {found}. Head a vocabulary's columns label, text and parent; the last two "
            "are optional."
        )
    unused = [name for at, name in enumerate(table.names) if name and at not in positions.values()]
    if unused:
        table.source.notes.append(vocabulary_columns_unused(table.source.file_name, unused))
    return {column: table.tag_cells(position) for column, position in positions.items()}


def _listed_labels(table: Table, cells: Sequence[TagCell]) -> list[str]:
    """Return the label that each row is about."""
    labels = []
    for row, cell in enumerate(cells):
        if not isinstance(cell, str) or not cell:
            cause = "a list" if cell else "empty"
            raise InputError(f"{table.place(row)}: the label is {cause}. Give one label a row.")
        labels.append(cell)
    return labels


def _spelt_as_in_data(table: Table, listed: Sequence[str], names: Sequence[str]) -> list[str]:
    """Give labels that differ only in case one spelling: the data's, or else their first.

    A vocabulary that has none of the data's labels is refused.
    """
    in_data = set(names)
    by_bare_name = {bare(name): name for name in names}
    spelt, first_spellings, merged = [], dict[str, str](), None
    for label in listed:
        name = label if label in in_data else by_bare_name.setdefault(bare(label), label)
        if first_spellings.setdefault(name, label) != label:
            merged = merged or label
        spelt.append(name)
    if in_data.isdisjoint(spelt):
        raise InputError(
            f"{table.place(0)}: none of its labels, such as {listed[0][:40]!r}, is among the "
            f"data's, such as {first_few([repr(name[:40]) for name in names[:3]])}. Spell them "
            "alike in both."
        )
    if merged:
        table.source.notes.append(tags_merged_by_case(table.source.file_name, merged))
    return spelt


def _read_texts(
    cells: Sequence[TagCell] | None, label_of_row: Sequence[int], n_labels: int
) -> list[str]:
    """Return each label's different texts, a line each, in the order that they come."""
    lines_of: dict[int, dict[str, None]] = {}
    for label, cell in zip(label_of_row, cells or (), strict=False):
        for item in _texts_in(cell):
            if line := " ".join(item.split()):
                lines_of.setdefault(label, {})[line] = None
    return ["\n".join(lines_of.get(label, ())) for label in range(n_labels)]


def _texts_in(cell: TagCell) -> Sequence[str]:
    """List the texts in a cell, which may be a list as a program printed it."""
    if not isinstance(cell, str):
        return cell
    return [] if cell == "[]" else quoted_tags(cell) or [cell]


def _read_links(
    table: Table, cells: Sequence[TagCell], label_of_row: Sequence[int], find: Finder
) -> list[Link]:
    links = []
    for row, (child, cell) in enumerate(zip(label_of_row, cells, strict=True)):
        for name in _parents_in(cell, find):
            parent = find(name)
            if parent is None and _WHOLE_NUMBER.fullmatch(name):
                parent = find(name.removesuffix(".0"))
            if parent is not None:
                links.append(Link(child, parent, table.place(row)))
            elif name.lower() not in _NO_PARENT:
                raise InputError(
                    f"{table.place(row)}: the parent {name[:40]!r} is unknown, since it is no "
                    "label. Give it a row of its own, or leave the cell empty for a top label."
                )
    return links


def _parents_in(cell: TagCell, find: Finder) -> Sequence[str]:
    """List the parents in a cell. Text is split only if it is no label's name as a whole."""
    if not isinstance(cell, str):
        return [name.strip() for name in cell]
    if not cell or find(cell) is not None:
        return [cell]
    # A name is likelier to have a comma than either of the others.
    separator = "[;|]" if re.search("[;|]", cell) else ","
    return quoted_tags(cell) or list(map(clean_name, re.split(separator, unwrapped(cell))))


# Laying it over a dataset's labels


def _own_links(labels: Labels, moved_to: Array, source: Source) -> list[Link]:
    """List the parents that the labels had without the vocabulary, at their new positions."""
    if labels.hierarchy is None:
        return []
    children, parents = labels.hierarchy.parents.nonzero()
    pairs = zip(moved_to[children].tolist(), moved_to[parents].tolist(), strict=True)
    return [Link(child, parent, source.label) for child, parent in pairs]


def _moved(half: Labels, moved_to: Array, described: Labels, source: Source) -> Labels:
    """Return a half's rows with the `described` labels, among which its own are at `moved_to`."""
    shape = (len(half), described.shape[1])

    def move(cells: sparse.csr_matrix) -> sparse.csr_matrix:
        moved = sparse.csr_matrix((cells.data, moved_to[cells.indices], cells.indptr), shape)
        return nonzero_cells(moved)

    labels = replace(described, present=move(half.present))
    if half.n_unknown:
        unknown = move(half.unknown_cells)
        is_new = np.ones(shape[1], bool)
        is_new[moved_to] = False
        # The data says nothing of a new label, so it is unknown where a label below it is, and
        # where all of a row's labels are.
        is_blank = half.unknown_cells.getnnz(axis=1) == half.shape[1]
        n_blank = int(is_blank.sum()) * shape[1]
        require_within(source.label, "the number of unknown labels", n_blank, MAX_DENSE_VALUES)
        new_labels = nonzero_cells(is_new[np.newaxis])
        of_new = nonzero_cells(is_blank[:, np.newaxis]) @ new_labels
        if labels.hierarchy is not None:
            of_new += labels.hierarchy.closed(unknown).multiply(new_labels)
        labels = replace(labels, unknown=nonzero_cells(unknown + of_new))
    return labels.closed()
