"""The workbooks of Excel and LibreOffice."""

import io
import math
import re

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.files.archives import is_zip, walk
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import MAX_WORKBOOK_CELLS
from mlbench._utils.wording import first_few
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare
from mlbench.data.readers.tables.frame_files import RowSource, require_extra, sheet_of_file
from mlbench.data.readers.tables.sheet import Sheet, header_names

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>')
_ERROR_CELL = re.compile(rb'<(?:\w+:)?c r="(\w+)"[^>]* t="e"')
_MERGED_ROWS = re.compile(rb'mergeCell ref="([A-Z]+(\d+):[A-Z]+(?!\2")\d+)"')
_TOTAL = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)
_SAMPLE_ROWS = 60
_BEST_FIT = 3


def read_sheet(source: Source, reading: Reading) -> Sheet:
    """Read the first visible worksheet that could be the table."""
    require_extra(source, "a workbook", "python_calamine")
    if is_zip(source):
        for member in walk(source):
            if member.name.startswith("xl/worksheets/") and member.name.endswith(".xml"):
                _require_compact(source, content := member.read())
                _note_hidden_gaps(source, content)
    cells, name, others = _worksheet(source, reading)
    if others:
        source.note(f"the worksheet '{name}' was read, and not {first_few(others)}.")
    source = RowSource.of(source, f"{source} ({name})" if others else None)
    cells.index += 1
    filled = cells.to_numpy() != ""
    in_row = filled.sum(axis=1)
    rows = np.flatnonzero(in_row)
    if titles := _count_titles(cells.iloc[rows[:_SAMPLE_ROWS]].to_numpy().tolist()):
        rows = rows[titles:]
        source.note(f"the text above row {rows[0] + 1} was taken for a title.")
    if _ends_with_totals(cells.to_numpy()[rows]):
        source.note(f"row {rows[-1] + 1} was taken for totals, and left out.")
        rows = rows[:-1]
    empty_rows = cells.index[in_row == 0].tolist()
    cells = cells.iloc[rows, np.flatnonzero(filled[rows].any(axis=0))]
    start = cells[:_SAMPLE_ROWS]
    sample = [(line, list(map(str, row))) for line, *row in start.itertuples(name=None)]
    names, has_header = header_names(source, sample, reading)
    values = cells.to_numpy()[int(has_header) :]
    frame = pd.DataFrame(np.where(values == "", np.nan, values), cells.index[int(has_header) :])
    sheet = sheet_of_file(source, frame.infer_objects().set_axis(names, axis=1), reading)
    sheet.first_line, sheet.has_header, sheet.empty_lines = sample[0][0], has_header, empty_rows
    return sheet


def _require_compact(source: Source, worksheet: bytes) -> None:
    """The library holds every cell up to the farthest, and stops the process if it cannot."""
    letters, last_row = set(), 0
    for cell in _FILLED_CELL.finditer(worksheet):
        letters.add(cell[1])
        last_row = max(last_row, int(cell[2]))
    last = max(letters, key=lambda each: (len(each), each), default=b"")
    width = sum(26**at * (letter - 64) for at, letter in enumerate(reversed(last)))
    if width * last_row > MAX_WORKBOOK_CELLS:
        raise InputError(
            f"{source}: a worksheet reaches column {last.decode()} and row {last_row:,}, "
            f"which is past the limit of {MAX_WORKBOOK_CELLS:,} cells. Clear any stray "
            "cell, or export the table as CSV."
        )


def _note_hidden_gaps(source: Source, worksheet: bytes) -> None:
    """The library gives these cells as empty, though they do not look so."""
    for mark, pattern, what in (
        (b' t="e"', _ERROR_CELL, "errors, as in {}, which were"),
        (b"mergeCell", _MERGED_ROWS, "merged cells, as in {}, whose later rows were"),
    ):
        if mark in worksheet and (found := pattern.search(worksheet)):
            source.note(
                f"a worksheet has {what.format(found[1].decode())} read as empty: as a missing "
                "value, or as no tags."
            )


def _worksheet(source: Source, reading: Reading) -> tuple[pd.DataFrame, str, list[str]]:
    """Return its cells, with "" for an empty one, its name, and those of the other worksheets."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    content = io.BytesIO(source.read())
    try:
        with pd.ExcelFile(content, engine="calamine") as book:
            names = [
                each.name
                for each in book.book.sheets_metadata
                if (each.typ, each.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            ]
            found, best = None, 0
            for name in names:
                cells = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
                if (fit := _fit(cells, reading)) > best:
                    found, best = (cells, name, [other for other in names if other != name]), fit
                if best == _BEST_FIT:
                    break
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # The library's panics are not Exceptions.
        raise InputError(
            f"{source}: cannot read it as a workbook ({str(error)[:120]}). Is it complete, and "
            "free of a password? Save it again as .xlsx, or export it as CSV."
        ) from None
    if found is None:
        raise InputError(f"{source}: no visible worksheet has any cells.")
    return found


def _fit(cells: pd.DataFrame, reading: Reading) -> int:
    """Rank the columns that the options name above any two columns, and those above one."""
    listed = reading.labels if isinstance(reading.labels, tuple) else [reading.tag_column]
    names = (*listed, *reading.text, reading.group, reading.time)
    wanted = {bare(name) for name in names if name and not name.isdecimal()}
    width = int((cells.to_numpy() != "").any(axis=0).sum())
    has_wanted = wanted <= {bare(str(cell)) for cell in cells[:_SAMPLE_ROWS].to_numpy().flat}
    return _BEST_FIT if has_wanted and (wanted or width > 1) else min(width, 2)


def _ends_with_totals(cells: Array) -> bool:
    """Tell a last row that is called a total, and has the sum of a column."""
    if not any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in cells[-1]):
        return False
    return any(
        isinstance(last, int | float)
        and math.isclose(last, sum(cell for cell in above if isinstance(cell, int | float)))
        and last != 0
        for *above, last in cells.T
    )


def _count_titles(rows: list[list[object]]) -> int:
    """Count the first rows that have only text, and in few of the table's columns."""
    filled = [[cell for cell in row if cell != ""] for row in rows]
    width = max(map(len, filled))
    for at, cells in enumerate(filled):
        is_short = len(cells) == 1 < width or 2 * len(cells) < width
        if not is_short or not isinstance(cells[0], str):
            return at
    return 0
