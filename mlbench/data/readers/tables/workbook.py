"""The workbooks of Excel and LibreOffice, as tables."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.files.sources import Source
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare
from mlbench.data.readers.tables.csv_layout import SAMPLE_ROWS, Row, header_names
from mlbench.data.readers.tables.joining import join_tables
from mlbench.data.readers.tables.sheets import (
    Sheet,
    choose_sheets,
    without_empty_columns,
)
from mlbench.data.readers.tables.table import Table, table_of_file
from mlbench.data.readers.tables.totals import ends_with_totals
from mlbench.notes.tables import title_skipped, totals_skipped

# It takes a table's names, and returns the positions of the columns that the caller will use. It
# raises an InputError if one is lacking.
ColumnFinder = Callable[[Sequence[str]], Collection[int]]


def read_table(source: Source, reading: Reading, find_used: ColumnFinder | None = None) -> Table:
    """Read the chosen sheets, or the only one that fits, without any title or totals.

    Without `find_used`, every column is used unless it is dropped.
    """
    sheets = choose_sheets(source, reading.sheet, partial(_fits, reading, find_used))
    tables = [_table_of(sheet, reading, find_used) for sheet in sheets]
    return join_tables(source, tables, [f"the sheet '{sheet.name}'" for sheet in sheets])


def read_cells(source: Source) -> pd.DataFrame:
    """Read the rows and columns that hold something, with every cell as text."""
    (sheet,) = choose_sheets(source, (), partial(_fits, Reading(), None))
    return sheet.as_text()


def _fits(reading: Reading, find_used: ColumnFinder | None, sheet: Sheet) -> bool:
    """Return whether the sheet's header has the columns that are needed, if any are named."""
    if find_used is not None:
        return _used_columns(find_used, sheet.first_row) is not None
    header = set(map(bare, sheet.first_row))
    prefix = reading.label_prefix
    if prefix is not None and not any(name.startswith(bare(prefix)) for name in header):
        return False
    # A number may be a column's position, and so in no header.
    wanted = {name for name in _named_columns(reading) if not name.isdecimal()}
    return wanted <= header and bool(wanted or prefix)


def _used_columns(find_used: ColumnFinder, names: Sequence[str]) -> Collection[int] | None:
    try:
        return find_used(names)
    except InputError:
        return None


def _named_columns(reading: Reading) -> set[str]:
    return set(map(bare, reading.named_columns))


def _table_of(sheet: Sheet, reading: Reading, find_used: ColumnFinder | None) -> Table:
    source, cells = sheet.source, sheet.cells.iloc[sheet.n_titles :]
    if cells.empty:
        raise InputError(f"{source}: the sheet is empty. Choose another with {option('sheet')}.")
    if sheet.n_titles:
        source.notes.append(title_skipped(source.file_name, f"row {cells.index[0]}"))
    if ends_with_totals(without_empty_columns(cells)):
        source.notes.append(totals_skipped(source.file_name, int(cells.index[-1])))
        cells = cells.iloc[:-1]
    cells = without_empty_columns(cells)
    if cells.shape[1] == 1 and reading.tag_column:  # An empty row is then one with no tags.
        cells = cells.reindex(range(cells.index[0], cells.index[-1] + 1), fill_value="")

    # A fault in the first row hides a name, or a value by which a header is told.
    for fault in sheet.faults:
        if fault[0] + 1 == cells.index[0]:
            raise sheet.refusal(fault)
    sample = []
    for number, *row in cells.iloc[:SAMPLE_ROWS].itertuples(name=None):
        sample.append(Row(number, [str(cell) for cell in row]))
    names, has_header = header_names(source, sample, reading)
    values = _without_faults(sheet, cells, names, reading, find_used)[int(has_header) :]
    values = _with_merged_cells_filled(sheet, cells.iloc[int(has_header) :], values)

    frame = pd.DataFrame(np.where(values == "", np.nan, values), columns=names).infer_objects()
    table = table_of_file(source, frame, reading, cells.index[int(has_header) :].tolist())
    empty_rows = pd.RangeIndex(cells.index[0], cells.index[-1]).difference(cells.index).tolist()
    return replace(table, first_line=sample[0].line, has_header=has_header, empty_lines=empty_rows)


def _with_merged_cells_filled(sheet: Sheet, cells: pd.DataFrame, values: Array) -> Array:
    """Give each row the value of a cell that is merged over it. Only the first row stores that."""
    if not sheet.merged:
        return values
    values = values.copy()
    for (first_row, column), (last_row, _) in sheet.merged:
        if first_row + 1 in cells.index and column in cells.columns:
            start, end = cells.index.searchsorted([first_row + 1, last_row + 2])
            position = cells.columns.get_loc(column)
            values[start:end, position] = values[start, position]
    return values


def _without_faults(
    sheet: Sheet,
    cells: pd.DataFrame,
    names: Sequence[str],
    reading: Reading,
    find_used: ColumnFinder | None,
) -> Array:
    """Refuse a fault in a column that is used, and return the cells with any other cleared."""
    if not sheet.faults:
        return cells.to_numpy()
    named = _named_columns(reading)
    if find_used is None:
        unused = set(map(bare, reading.drop)) - named
        used = {at for at, name in enumerate(names) if bare(name) not in unused}
    else:
        used = set(_used_columns(find_used, names) or range(len(names)))
        used |= {at for at, name in enumerate(names) if bare(name) in named}

    values = cells.to_numpy(copy=True)
    rows = cells.index.get_indexer([row + 1 for row, _ in sheet.faults])
    columns = cells.columns.get_indexer([column for _, column in sheet.faults])
    for fault, row, column in zip(sheet.faults, rows, columns, strict=True):
        if row < 0:  # It is in a title, or among the totals.
            continue
        if column in used:
            may_drop = find_used is None and _is_feature(names[column], reading)
            drop = option("drop", names[column], quote=True)
            raise sheet.refusal(fault, f", or leave the column out with {drop}" if may_drop else "")
        values[row, column] = ""
    return values


def _is_feature(name: str, reading: Reading) -> bool:
    """Return whether the options show that a column is no label, and has no other use."""
    if not name or bare(name) in _named_columns(reading):
        return False
    if reading.label_prefix is None:
        return bool(reading.label_columns)
    return not bare(name).startswith(bare(reading.label_prefix))
