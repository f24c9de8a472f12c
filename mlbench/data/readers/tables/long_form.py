"""Tables with a row for each example and tag, which the option `id` puts together."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.readers.options import BLANK, Reading
from mlbench.data.readers.tables.cells import Cells
from mlbench.data.readers.tables.columns import UNNAMED, bare, find_column, name_finder
from mlbench.data.readers.tables.label_cells import is_dropped
from mlbench.data.readers.tables.roles import read_ids, tag_column
from mlbench.data.readers.tables.table import Table
from mlbench.data.readers.tables.tags import TagCell, read_tags
from mlbench.data.readers.tables.values import TRUTH


def one_row_for_each_id(table: Table, reading: Reading) -> Table:
    """Join the rows that have the same `id` and one tag each, in the place of the first of them.

    They must agree in every column that is not dropped. Any other table is returned as it is.
    """
    if reading.id is None or reading.tag_column is None:
        return table
    examples, first_rows = _examples(table, reading.id)
    if len(first_rows) == len(table):
        return table
    joined = _joined_tags(table, examples, len(first_rows), reading)
    if joined is None:
        return table
    table = first_row_of_each_id(table, reading)
    position = find_column(table.source, table.names, reading.tag_column)
    table.frame.isetitem(position, pd.Series(joined, table.frame.index, dtype=object))
    return table


def first_row_of_each_id(table: Table, reading: Reading) -> Table:
    """Keep one row of each example. Its rows may differ only in the tags and dropped columns."""
    id_name = reading.id or ""
    examples, first_rows = _examples(table, id_name)
    may_differ = {bare(name) for name in (*reading.drop, id_name, reading.tag_column) if name}
    for position, name in enumerate(table.names):
        if bare(name) not in may_differ and not (position == 0 and name in UNNAMED):
            _require_agreement(table, position, first_rows[examples], reading)
    return _of_rows(table, first_rows)


def joined_apart(X: Table, Y: Table, reading: Reading) -> tuple[Table, Table]:
    """Do as `one_row_for_each_id` does, where the tags are in a file of their own.

    Both files must have the `id`, by which the tags are then put in the order of X.
    """
    if reading.id is None or any(name_finder(each.names)(reading.id) is None for each in (X, Y)):
        return X, Y
    # Nothing else of Y is used, so nothing else need agree.
    joined = one_row_for_each_id(Y, reading.changed(drop=tuple(Y.names)))
    if joined is Y:
        return X, Y
    X = first_row_of_each_id(X, reading)
    in_x, in_y = _ids(X, reading.id), _ids(joined, reading.id)
    for table, own, other, others in ((X, in_x, joined, in_y), (joined, in_y, X, in_x)):
        lacking = np.flatnonzero(others.get_indexer(own) < 0)
        if lacking.size:
            raise InputError(
                f"{table.place(lacking[0])}: the id {own[lacking[0]][:40]!r} is not in "
                f"{other.source.name}. Give both files the same examples. One that has no tags "
                f"needs a row in {Y.source.name} whose tag is empty."
            )
    return X, _of_rows(joined, in_y.get_indexer(in_x))


def _ids(table: Table, name: str) -> pd.Index:
    return pd.Index(read_ids(table, find_column(table.source, table.names, name)), dtype=object)


def _examples(table: Table, id_name: str) -> tuple[Array, Array]:
    """Return the number of each row's example, and each example's first row."""
    examples, _ = pd.factorize(_ids(table, id_name))
    return examples, np.unique(examples, return_index=True)[1]


def _of_rows(table: Table, rows: Array) -> Table:
    row_names = np.asarray(table.row_names, object)[rows] if len(table.row_names) else ()
    return replace(table, frame=table.frame.iloc[rows].copy(), row_names=list(row_names))


def _joined_tags(
    table: Table, examples: Array, n_examples: int, reading: Reading
) -> list[TagCell] | None:
    """Return each example's tags as one cell, or None if some row has several already."""
    column = tag_column(table, reading.tag_column or "")
    # A word that means no stays a tag until the joined cells are read, so that it is seen there.
    meanings = []
    for key, meaning in reading.label_meanings.items():
        meanings.append(f"{key}={'yes' if meaning == 'no' and key != BLANK else meaning}")
    rows = read_tags(column, reading.changed(label_value=tuple(meanings)))
    for row, tags in enumerate(rows):
        if sum(not is_dropped(tag, reading) for tag in tags) > 1 or rows.vector_width:
            if not rows.separator and not rows.vector_width and isinstance(column.cells[row], str):
                raise InputError(
                    f"{table.place(row)}: '{reading.id}' repeats, as it does with a row for each "
                    f"tag, but {column.cells[row][:40]!r} could be several tags. If it is one, "
                    f"give {option('tag-separator', ';', quote=True)}."
                )
            return None
    lists: list[list[str]] = [[] for _ in range(n_examples)]
    for example, tags in zip(examples.tolist(), rows, strict=True):
        lists[example] += tags
    joined: list[TagCell] = list(lists)
    for row in rows.unknown_rows:  # one unknown tag could be any of those that are not listed
        joined[examples[row]] = column.cells[row]
    return joined


def _require_agreement(table: Table, position: int, first_rows: Array, reading: Reading) -> None:
    """Refuse a column in which some row differs from the first that has its identifier."""
    cells, name = Cells.of(table.column(position)), table.names[position]
    differing = np.flatnonzero(cells.codes != cells.codes[first_rows])
    if not differing.size:
        return
    drop = option("drop", name, quote=True)
    remedy = f"If that column describes the tag and not the example, give {drop}."
    if bare(name) in map(bare, reading.named_columns):
        remedy = "Make the two agree."
    elif all(text.lower() in TRUTH for text in cells.texts):
        # Dropping it alone would make a yes of every row.
        remedy = f"If it says whether the tag applies, remove the rows that say no. {remedy}"
    row = int(differing[0])
    first = table.source.line(table.lines[first_rows[row]])
    raise InputError(
        f"{table.place(row)}: it has the '{reading.id}' of {first}, but another '{name}'. {remedy} "
        f"If these are different examples, give {option('group', reading.id, quote=True)} in "
        f"place of {option('id')}."
    )
