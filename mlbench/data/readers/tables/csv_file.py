"""CSV and TSV files, whose cells all stay text until their columns are given types.

No library reads such a file safely alone: pandas pads a short row, pyarrow lets an open quote
swallow the rows that follow, and neither gives line numbers. So pyarrow parses each batch of
lines in which every line is one regular row, and the csv module parses any other, row by row.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import require_shape
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.csv_layout import (
    Dialect,
    RowReader,
    all_rows,
    find_layout,
    of_one_width,
)
from mlbench.data.readers.tables.header import header_names
from mlbench.data.readers.tables.streams import TextStream, in_parts, read_text
from mlbench.data.readers.tables.table import TEXT, Table

# Each column of a batch has a fixed cost, so a batch grows by a part for every so many columns.
_COLUMNS_A_PART = 128


class _Batch(NamedTuple):
    """Some rows, with their line numbers and those of the empty rows that were left out."""

    cells: pa.Table
    lines: Sequence[int]
    empty_lines: list[int]


def read_table(source: Source, reading: Reading) -> Table:
    """Read a whole file, without its blank lines and any title."""
    file = _File(source, read_text(source).split("\n"), reading)
    parts, lines, empty_lines = [], list[int](), list[int]()
    for batch in file.batches():
        parts.append(batch.cells)
        lines += batch.lines
        empty_lines += batch.empty_lines
        require_shape(source.label, len(lines), len(file.names), 0)
    return file.table(_Batch(pa.concat_tables(parts), lines, empty_lines))


def read_batches(source: Source, reading: Reading) -> Iterator[Table]:
    """Read a file of any length, some rows at a time."""
    file = _File(source, TextStream(source), reading)
    return map(file.table, file.batches())


def read_cells(source: Source) -> pd.DataFrame:
    """Read every row that holds something. A short one is padded with None."""
    rows = list(all_rows(source, read_text(source).split("\n")))
    width = max((len(row.cells) for row in rows), default=0)
    padded = [[*row.cells, *[None] * (width - len(row.cells))] for row in rows]
    return pd.DataFrame(padded, [row.line for row in rows], dtype=object)


class _File:
    """A file whose layout and header have been found."""

    def __init__(self, source: Source, lines: Iterable[str], reading: Reading) -> None:
        self._source, self._lines = source, lines
        self._layout = find_layout(source, lines, reading)
        self.names, self._has_header = header_names(source, self._layout.sample, reading)
        if self._has_header and len(self._layout.sample) == 1:
            raise InputError(f"{source}: it has no rows under its header. Is it complete?")

    def table(self, batch: _Batch) -> Table:
        """Make a table of some or all of the rows."""
        frame = batch.cells.to_pandas(types_mapper=lambda _: TEXT, use_threads=False)
        frame.index = pd.Index(np.array(batch.lines))
        frame.columns = pd.Index(self.names, dtype=object)
        first_line, separator = self._layout.sample[0].line, self._layout.dialect.separator
        return Table(
            self._source, frame, first_line, self._has_header, separator, batch.empty_lines
        )

    def batches(self) -> Iterator[_Batch]:
        """Yield the rows below the header. An empty row goes with the next that has values."""
        dialect, sample, width = self._layout.dialect, self._layout.sample, len(self.names)
        next_line = sample[int(self._has_header)].line
        empty_lines = [n for n in self._layout.empty_lines if sample[0].line < n < next_line]
        unread = islice(self._lines, next_line - 1, None)
        for lines in in_parts(unread, len, scale=1 + width // _COLUMNS_A_PART):
            cells = _parse_regular_rows(list(filter(None, lines)), dialect, width)
            if cells is not None:
                numbers = [number for number, line in enumerate(lines, next_line) if line]
                next_line += len(lines)
            else:
                reader = RowReader(self._source, dialect, next_line)
                parsed = reader.rows(chain(lines, unread), last_line=next_line + len(lines) - 1)
                rows = list(of_one_width(self._source, parsed, width))
                cells = _as_columns([row.cells for row in rows], width)
                numbers = [row.line for row in rows]
                next_line = reader.next_line
                empty_lines += reader.empty_lines
            if numbers:
                n_among = bisect(empty_lines, numbers[-1])
                yield _Batch(cells, numbers, empty_lines[:n_among])
                del empty_lines[:n_among]


def _parse_regular_rows(lines: list[str], dialect: Dialect, width: int) -> pa.Table | None:
    """Parse lines with pyarrow, or return None unless each is a row that it reads rightly."""
    separator, text = dialect.separator, "\n".join(lines)
    is_empty = re.compile(rf'[\s"{re.escape(separator)}]*').fullmatch
    if not lines or any(map(is_empty, lines)) or text.startswith("\N{BYTE ORDER MARK}"):
        return None
    if dialect.skips_spaces and separator != " " and '"' not in text and " " in text:
        text = text.replace(f"{separator} ", separator)
        lines = text.split("\n")
    if ('"' in text or " " in text) and not _are_regular(lines, dialect):
        return None
    content, names = text.encode(), _positions(width)
    try:
        return arrow_csv.read_csv(
            pa.py_buffer(content),
            arrow_csv.ReadOptions(
                column_names=names, block_size=len(content) + 1, use_threads=False
            ),
            arrow_csv.ParseOptions(delimiter=separator, quote_char=dialect.has_quoting and '"'),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except (ValueError, OverflowError):  # such as a row of another width
        return None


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
