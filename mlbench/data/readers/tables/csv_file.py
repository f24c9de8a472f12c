"""CSV and TSV files, whose cells keep their spelling until their columns are given types.

No library reads such a file safely alone: pandas pads a short row, pyarrow lets an open quote
swallow the rows that follow, and neither gives line numbers. So pyarrow parses each batch of
lines in which every line is one regular row, and the csv module parses any other, row by row.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from mlbench._utils.arrays import Array
from mlbench._utils.limits import require_shape
from mlbench.data.files.sources import NoRowsError, Source
from mlbench.data.files.streams import TextStream, in_parts
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.csv_layout import (
    SAMPLE_ROWS,
    Dialect,
    Layout,
    RowReader,
    all_rows,
    find_layout,
    of_one_width,
)
from mlbench.data.readers.tables.table import TEXT, Table
from mlbench.data.readers.tables.totals import ends_with_totals, may_end_with_totals
from mlbench.notes.tables import totals_skipped

# pandas and pyarrow have a fixed cost for each column. So a batch grows by a part for every so
# many columns, and a wide file with fewer lines than this is held as Python's strings instead.
_COLUMNS_A_PART = 256
_FEW_LINES = 300
_DIGITS = "0123456789"


class _Batch(NamedTuple):
    """Some rows, with their line numbers and those of the empty rows that were left out."""

    cells: pa.Table | Array
    lines: Sequence[int]
    empty_lines: list[int]


def read_table(source: Source, reading: Reading) -> Table:
    """Read a whole file, without its blank lines and any title."""
    lines = source.text().split("\n")
    layout = find_layout(source, lines, reading)
    if layout.is_of_tags:
        return _read_tags(source, lines, layout)
    if _is_short_and_wide(lines, layout):
        return _without_totals(_read_as_strings(source, lines, layout))
    parts, numbers, empty_lines = [], list[int](), list[int]()
    for batch in _batches(source, lines, layout):
        parts.append(_with_digits_as_numbers(batch.cells))
        numbers += batch.lines
        empty_lines += batch.empty_lines
        require_shape(source.label, len(numbers), len(layout.names), 0)
    del lines  # so that a large file is not held a third time
    return _without_totals(_table(source, layout, _Batch(_joined(parts), numbers, empty_lines)))


def read_batches(source: Source, reading: Reading) -> Iterable[Table]:
    """Read a file of any length, some rows at a time."""
    lines = TextStream(source)
    layout = find_layout(source, lines, reading)
    if _is_short_and_wide(lines, layout):
        return [_without_totals(_read_as_strings(source, lines, layout))]
    return _tables_without_totals(source, lines, layout)


def read_cells(source: Source) -> pd.DataFrame:
    """Read every row that holds something. A short one is padded with None."""
    rows = list(all_rows(source, source.text().split("\n")))
    width = max((len(row.cells) for row in rows), default=0)
    padded = [[*row.cells, *[None] * (width - len(row.cells))] for row in rows]
    return pd.DataFrame(padded, [row.line for row in rows], dtype=object)


def _without_totals(table: Table, earlier: Iterable[Table] = ()) -> Table:
    """Leave out a last row of totals. `earlier` are any batches above this one."""
    if not ends_with_totals(table.frame, (batch.frame for batch in earlier)):
        return table
    table.source.notes.append(totals_skipped(table.source.file_name, table.lines[-1]))
    return replace(table, frame=table.frame.iloc[:-1])


def _tables_without_totals(source: Source, lines: Iterable[str], layout: Layout) -> Iterator[Table]:
    """Yield the batches. The file is read a second time only if its last row is called a total."""

    def read() -> Iterator[Table]:
        return (_table(source, layout, batch) for batch in _batches(source, lines, layout))

    held = None  # until it is known whether more rows follow
    n_earlier = -1
    for table in read():
        n_earlier += 1
        if held is not None:
            yield held
        held = table if may_end_with_totals(table.frame) else None
        if held is None:
            yield table
    if held is not None and len(last := _without_totals(held, islice(read(), n_earlier))):
        yield last


def _table(source: Source, layout: Layout, batch: _Batch) -> Table:
    if isinstance(batch.cells, pa.Table):
        frame = batch.cells.to_pandas(types_mapper={pa.string(): TEXT}.get, use_threads=False)
    else:
        frame = pd.DataFrame(batch.cells, dtype=object, copy=False)
    frame.index = pd.Index(np.array(batch.lines))
    frame.columns = pd.Index(layout.names, dtype=object)
    separator = layout.dialect.separator
    return Table(source, frame, layout.first_line, layout.has_header, separator, batch.empty_lines)


def _is_short_and_wide(lines: Iterable[str], layout: Layout) -> bool:
    width = len(layout.names)
    return width > _FEW_LINES and next(islice(lines, _FEW_LINES, None), None) is None


def _read_as_strings(source: Source, lines: Iterable[str], layout: Layout) -> Table:
    quotes = layout.dialect.quote_check(lines)
    reader = RowReader(source, layout.dialect, quotes, layout.first_data_line)
    parsed = reader.rows(islice(lines, layout.first_data_line - 1, None))
    numbers, rows = zip(*of_one_width(source, parsed, len(layout.names)), strict=True)
    require_shape(source.label, len(rows), len(layout.names), 0)
    empty_lines = [line for line in layout.empty_lines + reader.empty_lines if line < numbers[-1]]
    return _table(source, layout, _Batch(np.array(rows, object), numbers, empty_lines))


def _read_tags(source: Source, lines: list[str], layout: Layout) -> Table:
    """Read a lone column of tags, in which an empty line above the last row is a row too."""
    quotes = layout.dialect.quote_check(lines)
    reader = RowReader(source, layout.dialect, quotes, layout.first_data_line)
    cells = dict.fromkeys(range(layout.first_data_line, len(lines) + 1), "")
    filled = []
    for row in of_one_width(source, reader.rows(islice(lines, layout.first_line, None)), 1):
        cells[row.line] = row.cells[0]
        filled.append(row.line)
        for later_line in range(row.line + 1, reader.next_line):
            del cells[later_line]
    filled = sorted([*filled, *reader.empty_lines])
    if not filled:
        raise NoRowsError(f"{source}: it has no rows under its header. Is it complete?")
    # On Windows, the csv module may put an empty line after every row.
    is_double_spaced = filled == list(range(layout.first_line + 2, filled[-1] + 1, 2))
    numbers = filled if is_double_spaced else [line for line in cells if line <= filled[-1]]
    require_shape(source.label, len(numbers), 1, 0)
    column = pa.array([cells[line] for line in numbers], pa.string())
    return _table(source, layout, _Batch(pa.table([column], ["0"]), numbers, []))


def _batches(source: Source, lines: Iterable[str], layout: Layout) -> Iterator[_Batch]:
    """Yield the rows below the header. An empty row goes with the next that has values."""
    width, next_line = len(layout.names), layout.first_data_line
    empty_lines = list(layout.empty_lines)
    unread = islice(lines, next_line - 1, None)
    quotes = layout.dialect.quote_check(lines)
    for part in in_parts(unread, len, scale=1 + width // _COLUMNS_A_PART):
        cells = _parse_regular_rows(list(filter(None, part)), layout.dialect, width)
        if cells is not None:
            numbers = [number for number, line in enumerate(part, next_line) if line]
            next_line += len(part)
        else:
            reader = RowReader(source, layout.dialect, quotes, next_line)
            parsed = reader.rows(chain(part, unread), last_line=next_line + len(part) - 1)
            rows = list(of_one_width(source, parsed, width))
            cells = _as_columns([row.cells for row in rows], width)
            numbers = [row.line for row in rows]
            next_line = reader.next_line
            empty_lines += reader.empty_lines
        if numbers:
            n_among = bisect(empty_lines, numbers[-1])
            yield _Batch(cells, numbers, empty_lines[:n_among])
            del empty_lines[:n_among]


def _with_digits_as_numbers(cells: pa.Table) -> pa.Table:
    """Hold each column of single digits in a fifth of the memory. No spelling is lost."""
    columns, digits = cells.columns, pa.array(list(_DIGITS))
    for position, column in enumerate(columns):
        if len(column[0].as_py()) == 1:
            numbers = compute.index_in(column, digits)
            if not numbers.null_count:
                columns[position] = numbers.cast(pa.int8())
    return pa.table(columns, cells.column_names)


def _joined(parts: list[pa.Table]) -> pa.Table:
    """Join batches. A column that is text in any of them is text in all."""
    if any(part.schema != parts[0].schema for part in parts):
        fields = []
        for alike in zip(*(part.schema for part in parts), strict=True):
            fields.append(next((field for field in alike if field.type == pa.string()), alike[0]))
        parts = [part.cast(pa.schema(fields)) for part in parts]
    return pa.concat_tables(parts)


def _parse_regular_rows(lines: list[str], dialect: Dialect, width: int) -> pa.Table | None:
    """Parse lines with pyarrow, or return None unless each is a row that it reads rightly."""
    # A text of several lines leaves a quote open, which the first few usually show.
    if dialect.has_quoting and any(line.count('"') % 2 for line in lines[:SAMPLE_ROWS]):
        return None
    separator, text = dialect.separator, "\n".join(lines)
    is_empty = re.compile(rf'[\s"{re.escape(separator)}]*').fullmatch
    if not lines or any(map(is_empty, lines)) or text.startswith("\N{BYTE ORDER MARK}"):
        return None
    # Where no quote can hide a separator, the spaces before a cell are trimmed after parsing.
    has_quotes = '"' in text
    if (has_quotes or separator == " ") and not _are_regular(lines, dialect):
        return None
    content, names = text.encode(), _positions(width)
    try:
        cells = arrow_csv.read_csv(
            pa.py_buffer(content),
            arrow_csv.ReadOptions(
                column_names=names, block_size=len(content) + 1, use_threads=False
            ),
            arrow_csv.ParseOptions(delimiter=separator, quote_char=dialect.has_quoting and '"'),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except (ValueError, OverflowError):  # such as a row of another width
        return None
    if dialect.skips_spaces and not has_quotes and " " in text:
        return pa.table([compute.ascii_ltrim(column, " ") for column in cells.columns], names)
    return cells


def _are_regular(lines: list[str], dialect: Dialect) -> bool:
    """Return whether all quotes enclose whole cells, and no cell starts with a space to skip."""
    separator = rf"\x{{{ord(dialect.separator):x}}}"
    special = separator + ('"' if dialect.has_quoting else "")
    cell = f"[^{special}{' ' if dialect.skips_spaces else ''}][^{special}]*"
    if dialect.has_quoting:
        cell += '|"(?:[^"]|"")*"'
    if dialect.separator != " ":  # several spaces are one separator, with no empty cell between
        cell += "|"
    pattern = f"^(?:{cell})(?:{separator}(?:{cell}))*$"
    matches = compute.match_substring_regex(pa.array(lines, pa.large_string()), pattern)
    return bool(compute.all(matches).as_py())


def _as_columns(rows: list[list[str]], width: int) -> pa.Table:
    """Turn rows into columns in one step, since a wide table has too many to make one by one."""
    by_row = pa.array(list(chain.from_iterable(rows)), pa.string())
    by_column = by_row.take(np.arange(len(by_row)).reshape(len(rows), width).T.ravel())
    columns = [by_column.slice(position * len(rows), len(rows)) for position in range(width)]
    return pa.table(columns, _positions(width))


def _positions(width: int) -> list[str]:
    return [str(position) for position in range(width)]
