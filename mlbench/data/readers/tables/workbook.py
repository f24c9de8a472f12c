"""The workbooks of Excel and LibreOffice."""

import io
import math
import re
import warnings
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.limits import MAX_WORKBOOK_CELLS
from mlbench.data.files.archives import is_zip, walk
from mlbench.data.files.sources import Source
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare
from mlbench.data.readers.tables.csv_layout import SAMPLE_ROWS, Row, header_names
from mlbench.data.readers.tables.table import RowSource, Table, table_of_file
from mlbench.notes.tables import (
    title_skipped,
    totals_skipped,
    worksheet_errors,
    worksheet_merged_cells,
    worksheets_skipped,
)

# In the XML of an .xlsx worksheet:
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>')
_ERROR_CELL = re.compile(rb'<(?:\w+:)?c r="(\w+)"[^>]* t="e"')
_MERGED_ROWS = re.compile(rb'mergeCell ref="([A-Z]+(\d+):[A-Z]+(?!\2")\d+)"')

_TOTAL = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)
_BEST_FIT = 3


def read_table(source: Source, reading: Reading) -> Table:
    """Read the first visible worksheet that could be the table, without any title or totals."""
    source, cells = _read_worksheet(source, reading)
    is_empty = (cells.to_numpy() == "").all(axis=1)
    empty_rows = cells.index[is_empty].tolist()
    cells = cells[~is_empty]
    n_titles = _count_titles(cells.to_numpy()[:SAMPLE_ROWS].tolist())
    if n_titles:
        cells = cells.iloc[n_titles:]
        source.notes.append(title_skipped(source.file_name, f"row {cells.index[0]}"))
    if _ends_with_totals(cells.to_numpy()):
        source.notes.append(totals_skipped(source.file_name, int(cells.index[-1])))
        cells = cells.iloc[:-1]
    cells = _without_empty_columns(cells)

    sample = []
    for number, *row in cells.iloc[:SAMPLE_ROWS].itertuples(name=None):
        sample.append(Row(number, [str(cell) for cell in row]))
    names, has_header = header_names(source, sample, reading)
    body = cells.iloc[int(has_header) :]
    values = body.to_numpy()
    frame = pd.DataFrame(np.where(values == "", np.nan, values), columns=names).infer_objects()
    table = table_of_file(source, frame, reading, body.index.tolist())
    return replace(table, first_line=sample[0].line, has_header=has_header, empty_lines=empty_rows)


def read_cells(source: Source) -> pd.DataFrame:
    """Read the rows and columns that hold something, with every cell as text."""
    _, cells = _read_worksheet(source, Reading())
    cells = _without_empty_columns(cells[(cells.to_numpy() != "").any(axis=1)])
    return pd.DataFrame(cells.map(str).to_numpy(), cells.index, dtype=object)


def _without_empty_columns(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.loc[:, (cells.to_numpy() != "").any(axis=0)]


def _read_worksheet(source: Source, reading: Reading) -> tuple[Source, pd.DataFrame]:
    """Return a source that names the worksheet, and its cells by row number. A gap is ""."""
    if find_spec("python_calamine") is None:
        raise InputError(
            f"{source}: this is a workbook, which needs python-calamine. Install mlbench with its "
            "tables extra: in its folder, run pip install '.[tables]'."
        )
    if is_zip(source):
        for member in walk(source):
            if member.name.startswith("xl/worksheets/") and member.name.endswith(".xml"):
                xml = member.read()
                _require_compact(source, xml)
                _note_hidden_gaps(source, xml)
    name, cells, others = _best_worksheet(source, reading)
    cells.index += 1
    if not others:
        return RowSource.of(source), cells
    source.notes.append(worksheets_skipped(source.file_name, name, others))
    return RowSource.of(source, f"{source} ({name})"), cells


def _best_worksheet(source: Source, reading: Reading) -> tuple[str, pd.DataFrame, list[str]]:
    """Return its name, its cells, and the names of the other visible worksheets."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    content = io.BytesIO(source.read())
    best, best_fit = None, 0
    try:
        # The libraries' warnings are about each other, and no user can act on them.
        with warnings.catch_warnings(action="ignore"), pd.ExcelFile(content, "calamine") as book:
            names = []
            for sheet in book.book.sheets_metadata:
                is_visible = sheet.visible == SheetVisibleEnum.Visible
                if is_visible and sheet.typ == SheetTypeEnum.WorkSheet:
                    names.append(sheet.name)
            for name in names:
                cells = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
                fit = _fit(cells, reading)
                if fit > best_fit:
                    best, best_fit = (name, cells, [other for other in names if other != name]), fit
                if best_fit == _BEST_FIT:
                    break
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # The library's panics are not Exceptions.
        raise InputError(
            f"{source}: cannot read it as a workbook ({str(error)[:120]}). Is it complete, and "
            "free of a password? Save it again as .xlsx, or export it as CSV."
        ) from None
    if best is None:
        raise InputError(f"{source}: no visible worksheet has any cells.")
    return best


def _fit(cells: pd.DataFrame, reading: Reading) -> int:
    """Rate a worksheet: best if it has the columns that the options name, or else by its width."""
    labels = reading.labels if isinstance(reading.labels, tuple) else [reading.tag_column]
    named = (*labels, *reading.text, reading.group, reading.time)
    wanted = {bare(name) for name in named if name and not name.isdecimal()}
    values = cells.to_numpy()
    width = int((values != "").any(axis=0).sum())
    has_wanted = wanted <= {bare(str(cell)) for cell in values[:SAMPLE_ROWS].flat}
    return _BEST_FIT if has_wanted and (wanted or width > 1) else min(width, 2)


def _require_compact(source: Source, xml: bytes) -> None:
    """Refuse a stray cell far away, for which the library would exhaust memory and abort."""
    columns, last_row = set(), 0
    for cell in _FILLED_CELL.finditer(xml):
        columns.add(cell[1])
        last_row = max(last_row, int(cell[2]))
    last_column = max(columns, key=lambda letters: (len(letters), letters), default=b"")
    width = 0
    for letter in last_column:
        width = 26 * width + letter - ord("A") + 1
    if width * last_row > MAX_WORKBOOK_CELLS:
        raise InputError(
            f"{source}: a worksheet reaches column {last_column.decode()} and row {last_row:,}, "
            f"which is past the limit of {MAX_WORKBOOK_CELLS:,} cells. Clear any stray "
            "cell, or export the table as CSV."
        )


def _note_hidden_gaps(source: Source, xml: bytes) -> None:
    """Note the cells that the library gives as empty, though they do not look so."""
    # Looking for the plain text first is far quicker than the pattern.
    error = b' t="e"' in xml and _ERROR_CELL.search(xml)
    if error:
        source.notes.append(worksheet_errors(source.file_name, error[1].decode()))
    merged = b"mergeCell" in xml and _MERGED_ROWS.search(xml)
    if merged:
        source.notes.append(worksheet_merged_cells(source.file_name, merged[1].decode()))


def _count_titles(rows: list[list[object]]) -> int:
    """Count the first rows that start with text, and fill few of the table's columns."""
    filled = [[cell for cell in row if cell != ""] for row in rows]
    width = max(map(len, filled))
    for count, cells in enumerate(filled):
        is_short = len(cells) == 1 < width or 2 * len(cells) < width
        if not is_short or not isinstance(cells[0], str):
            return count
    return 0


def _ends_with_totals(cells: Array) -> bool:
    """Return whether the last row is called a total, and has the sum of some column."""
    if not any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in cells[-1]):
        return False
    for *above, last in cells.T:
        if isinstance(last, int | float) and last != 0:
            total = sum(cell for cell in above if isinstance(cell, int | float))
            if math.isclose(last, total):
                return True
    return False
