"""Tables with a row for each example and tag, which the option `id` puts together."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.cells import Cells
from mlbench.data.readers.tables.columns import UNNAMED, bare, find_column
from mlbench.data.readers.tables.label_cells import is_dropped
from mlbench.data.readers.tables.roles import read_ids, tag_column
from mlbench.data.readers.tables.table import Table
from mlbench.data.readers.tables.tags import TagCell, read_tags


def one_row_for_each_id(table: Table, reading: Reading) -> Table:
    """Join the rows that have the same `id` and one tag each, in the place of the first of them.

    They must agree in every column that is not dropped. Any other table is returned as it is.
    """
    if reading.id is None or reading.tag_column is None:
        return table
    id_position = find_column(table.source, table.names, reading.id)
    examples, _ = pd.factorize(np.array(read_ids(table, id_position), object))
    _, first_rows = np.unique(examples, return_index=True)
    if len(first_rows) == len(table):
        return table

    tags_position = find_column(table.source, table.names, reading.tag_column)
    joined = _joined_tags(table, examples, len(first_rows), reading)
    if joined is None:
        return table
    dropped = set(map(bare, reading.drop))
    for position, name in enumerate(table.names):
        is_unused = bare(name) in dropped or (position == 0 and name in UNNAMED)
        if position not in (id_position, tags_position) and not is_unused:
            _require_agreement(table, position, first_rows[examples], table.names[id_position])

    frame = table.frame.iloc[first_rows].copy()
    frame.isetitem(tags_position, pd.Series(joined, frame.index, dtype=object))
    row_names = np.asarray(table.row_names, object)[first_rows] if len(table.row_names) else ()
    return replace(table, frame=frame, row_names=list(row_names))


def _joined_tags(
    table: Table, examples: Array, n_examples: int, reading: Reading
) -> list[TagCell] | None:
    """Return each example's tags as one cell, or None if some row has several already."""
    column = tag_column(table, reading.tag_column or "")
    rows = read_tags(column, reading)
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


def _require_agreement(table: Table, position: int, first_rows: Array, id_name: str) -> None:
    """Refuse a column in which some row differs from the first that has its identifier."""
    codes = Cells.of(table.column(position)).codes
    differing = np.flatnonzero(codes != codes[first_rows])
    if differing.size:
        row, name = int(differing[0]), table.names[position]
        first = table.source.line(table.lines[first_rows[row]])
        raise InputError(
            f"{table.place(row)}: it has the '{id_name}' of {first}, but another '{name}'. If "
            f"that column describes the tag and not the example, give "
            f"{option('drop', name, quote=True)}. If these are different examples, give "
            f"{option('group', id_name, quote=True)} in place of {option('id')}."
        )
