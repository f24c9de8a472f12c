"""One table of the rows of several, whose messages still name the right file and line."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mlbench.data.files.sources import Source
from mlbench.data.readers.tables.columns import training_order
from mlbench.data.readers.tables.frames import concatenated
from mlbench.data.readers.tables.table import Table, require_cells


@dataclass
class JoinedSource(Source):
    """Pieces whose lines are numbered through. Line 0 of each has the number in `starts`."""

    pieces: Sequence[Source] = ()
    titles: Sequence[str] = ()
    starts: Sequence[int] = ()

    def line(self, number: int) -> str:
        """Name a line as its own piece does, and that piece."""
        at = bisect_right(self.starts, number) - 1
        return f"{self.pieces[at].line(number - self.starts[at])} of {self.titles[at]}"


def join_tables(
    source: Source, tables: Sequence[Table], titles: Sequence[str], by_key: bool = False
) -> Table:
    """Put the rows of several tables, such as files or worksheets, one after another.

    A message then names `source`, and a line "of" its table's title. The tables must have the same
    columns, in any order, unless they are joined `by_key`, as JSON's rows are.
    """
    if len(tables) == 1:
        return tables[0]
    first = tables[0]
    if by_key:
        frame = _without_null_records(concatenated([table.frame for table in tables]))
    else:
        # Blank names may repeat, so the columns are joined by their positions.
        positions = range(len(first.names))
        frames = [with_columns_of(first, table).frame for table in tables]
        frame = concatenated([frame.set_axis(positions, axis=1) for frame in frames])
        frame.columns = first.frame.columns
    require_cells(source, *frame.shape)

    starts, lines, empty_lines, start = [], [], [], 0
    for table in tables:
        starts.append(start)
        lines.append(table.frame.index.to_numpy() + start)
        empty_lines += [line + start for line in table.gaps]
        start += int(table.frame.index[-1]) + 1
    frame.index = pd.Index(np.concatenate(lines))

    joined = JoinedSource(source.label, source.name, 0, source.open_packed, source.notes)
    joined.pieces, joined.titles, joined.starts = [table.source for table in tables], titles, starts
    return replace(
        first,
        source=joined,
        frame=frame,
        empty_lines=empty_lines,
        row_names=_row_names(tables),
        hidden=first.hidden.intersection(*(table.hidden for table in tables)),
    )


def with_columns_of(first: Table, table: Table) -> Table:
    """Put a table's columns in the order of the first's, and refuse one that has others."""
    if table.names == first.names:
        return table
    order = training_order(first.source, table.source, table.first_line, first.names, table.names)
    return table.take(order)


def _without_null_records(frame: pd.DataFrame) -> pd.DataFrame:
    """Leave out `user` beside `user.age`, which a table gives if all its users are null."""
    records = set[str]()
    for name in frame.columns:
        records.update(name[:at] for at, mark in enumerate(name) if mark == ".")
    nulls = [name for name in records.intersection(frame.columns) if frame[name].isna().all()]
    return frame.drop(columns=nulls) if nulls else frame


def _row_names(tables: Sequence[Table]) -> Any:
    """Join the rows' names. Where each table only counts its own rows, the count goes on."""
    if not all(len(table.row_names) for table in tables):
        return ()
    indexes = [pd.Index(table.row_names) for table in tables]
    if all(index.equals(pd.RangeIndex(len(index))) for index in indexes):
        return pd.RangeIndex(sum(map(len, indexes)))
    return indexes[0].append(indexes[1:])
