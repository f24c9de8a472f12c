"""A workbook's sheets: their cells, and which of them are read."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from importlib.util import find_spec
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.wording import first_few, option
from mlbench.data.files.sources import Source
from mlbench.data.readers.tables.columns import bare, name_finder
from mlbench.data.readers.tables.csv_layout import SAMPLE_ROWS
from mlbench.data.readers.tables.table import RowSource
from mlbench.data.readers.tables.workbook_parts import (
    RECALCULATE,
    Position,
    WorkbookXml,
    cell_name,
    doubtful_in_xls,
    is_open_document,
)
from mlbench.notes.tables import worksheets_skipped

_UNCALCULATED = "=…"
_MOST_SHEETS_LISTED = 12


@dataclass(eq=False)
class Sheet:
    """One worksheet.

    Parameters
    ----------
    name : str
        The name on its tab.
    source : Source
        The file, under a label that names the sheet if there are several.
    is_hidden : bool
        Whether its tab is hidden.
    grid : ndarray of object
        Its cells from A1 on. An empty one is "".
    faults : list of (row, column)
        The error cells and the formulas with no value, in order. The grid has a text for each.
    merged : list of (first, last)
        The corners of each range of cells that are merged over several rows.
    """

    name: str
    source: Source
    is_hidden: bool
    grid: Array
    faults: list[Position]
    merged: list[tuple[Position, Position]]

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The rows that hold something, by their numbers. The columns count from 0."""
        rows = np.flatnonzero((self.grid != "").any(axis=1))
        return pd.DataFrame(self.grid[rows], index=rows + 1, dtype=object, copy=False)

    @cached_property
    def n_titles(self) -> int:
        """How many of the first `cells` start with text, and fill few of the table's columns."""
        sample = self.cells.to_numpy()[:SAMPLE_ROWS]
        filled = [[cell for cell in row if cell != ""] for row in sample]
        width = max(map(len, filled), default=0)
        for count, cells in enumerate(filled):
            is_short = len(cells) == 1 < width or 2 * len(cells) < width
            if not is_short or not isinstance(cells[0], str):
                return count
        return 0

    @cached_property
    def table(self) -> Array:
        """The cells below any title, without the empty columns."""
        return without_empty_columns(self.cells.iloc[self.n_titles :]).to_numpy()

    @cached_property
    def first_row(self) -> list[str]:
        """The `table`'s first row, which may be a header."""
        return [str(cell).strip() for cell in self.table[0]]

    @property
    def has_rows(self) -> bool:
        """Whether it has more than a header."""
        return len(self.table) > 1 or not all(isinstance(cell, str) for cell in self.table.flat)

    def as_text(self) -> pd.DataFrame:
        """Return the rows and columns that hold something, with every cell as text."""
        if self.faults:
            raise self.refusal(self.faults[0])
        cells = without_empty_columns(self.cells)
        return pd.DataFrame(cells.map(str).to_numpy(), cells.index, dtype=object)

    def refusal(self, fault: Position, way_out: str = "") -> InputError:
        """Describe one of the `faults`. `way_out` is another remedy than mending it."""
        cause, remedy = f"it holds the error {self.grid[fault]}", "Mend or clear the cell"
        if self.grid[fault] == _UNCALCULATED:
            cause, remedy = "its formula has no calculated value", RECALCULATE
        file = self.source.label.removesuffix(f" ({self.name})")
        return InputError(
            f"{file} ({self.name}), cell {cell_name(fault)}: {cause}. {remedy}{way_out}."
        )


def without_empty_columns(cells: pd.DataFrame) -> pd.DataFrame:
    """Keep the columns that hold something."""
    return cells.loc[:, (cells.to_numpy() != "").any(axis=0)]


def choose_sheets(
    source: Source, asked: Sequence[str], fits: Callable[[Sheet], bool]
) -> list[Sheet]:
    """Read the sheets that were asked for, or else the only one that could hold the rows.

    Each of `asked` is a name, or `FILE:NAME` if it is meant for that file alone.
    """
    book = _Workbook(source)
    names = _asked_names(source, list(book.is_hidden), asked)
    if names:
        return [book.read(name) for name in names]

    sheets = [sheet for sheet in map(book.read, book.is_hidden) if len(sheet.cells)]
    if not sheets:
        raise InputError(f"{source}: no worksheet has any cells. Is the file complete?")
    candidates = _candidates(sheets, fits)
    if len(candidates) > 1 or candidates[0].is_hidden:
        raise _must_choose(source, candidates)
    others = [sheet.name for sheet in sheets if sheet not in candidates]
    if others:
        source.notes.append(worksheets_skipped(source.file_name, candidates[0].name, others))
    return candidates


def _asked_names(source: Source, names: Sequence[str], asked: Sequence[str]) -> list[str]:
    find, chosen = name_finder(names), []
    for text in asked:
        # No sheet's name may hold a colon.
        file, _, name = text.rpartition(":")
        if file and PurePath(file).name != source.file_name:
            continue
        position = find(name)
        if position is None:
            listed = first_few([f"'{own}'" for own in names], _MOST_SHEETS_LISTED)
            raise InputError(
                f"{source}: no sheet is named '{name}'. It has {listed}. For a sheet of another "
                f"file alone, give {option('sheet', f'FILE:{name}', quote=True)}."
            )
        chosen.append(names[position])
    return list(dict.fromkeys(chosen))


def _candidates(sheets: Sequence[Sheet], fits: Callable[[Sheet], bool]) -> list[Sheet]:
    """Return the sheets that fit, with any that go on from them; or else the likeliest."""
    sheets = [sheet for sheet in sheets if sheet.has_rows] or sheets
    fitting = list(filter(fits, sheets))
    if not fitting:
        visible = [sheet for sheet in sheets if not sheet.is_hidden] or sheets
        fitting = [sheet for sheet in visible if len(sheet.first_row) > 1] or list(visible)
    return [sheet for sheet in sheets if sheet in fitting or _resembles(sheet, fitting[0])]


def _resembles(sheet: Sheet, other: Sheet) -> bool:
    """Tell whether a sheet has rows like another's, though its header is misspelt or absent."""
    names, other_names = set(map(bare, sheet.first_row)), set(map(bare, other.first_row))
    if 2 * len(names & other_names) > max(len(names), len(other_names)):
        return True
    if len(sheet.first_row) != len(other.first_row):
        return False
    for cell, column in zip(sheet.table[0], other.table[1:].T, strict=True):
        if not isinstance(cell, str) or (cell and cell in column):
            return True
    return False


def _must_choose(source: Source, sheets: Sequence[Sheet]) -> InputError:
    names = [f"'{sheet.name}'{' (hidden)' if sheet.is_hidden else ''}" for sheet in sheets]
    choice = option("sheet", sheets[0].name, quote=True)
    if len(sheets) == 1:
        return InputError(f"{source}: only the sheet {names[0]} fits. To read it, give {choice}.")
    return InputError(
        f"{source}: {len(sheets)} sheets could hold the rows: "
        f"{first_few(names, _MOST_SHEETS_LISTED)}. Choose with {choice}, and name several to put "
        "their rows together."
    )


class _Workbook:
    """An open workbook. `is_hidden` has the name of each worksheet, in order."""

    def __init__(self, source: Source) -> None:
        if find_spec("python_calamine") is None:
            raise InputError(
                f"{source}: this is a workbook, which needs python-calamine. Install mlbench with "
                "its tables extra: in its folder, run pip install '.[tables]'."
            )
        from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        self._source, content = source, source.read()
        self._doubtful = doubtful_in_xls(content)
        self.is_hidden: dict[str, bool] = {}
        with _explaining_damage(source):
            self._xml = WorkbookXml(source)
            self._book = CalamineWorkbook.from_filelike(io.BytesIO(content))
            for sheet in self._book.sheets_metadata:
                if sheet.typ == SheetTypeEnum.WorkSheet:
                    self.is_hidden[sheet.name] = sheet.visible != SheetVisibleEnum.Visible

    def read(self, name: str) -> Sheet:
        """Read the worksheet of this name."""
        knows_merges = not is_open_document(self._source)
        with _explaining_damage(self._source):
            uncalculated = self._xml.inspect(name)
            stored = self._book.get_sheet_by_name(name, load_merged_cells=knows_merges)
            rows = stored.to_python(skip_empty_area=False, preserve_errors=True)
            if self._doubtful:
                uncalculated = [cell for cell in _empty_texts(stored) if cell in self._doubtful]
            merges = stored.merged_cell_ranges if knows_merges else []
        grid, faults = _grid_and_faults(rows, uncalculated)
        over_rows = [(first, last) for first, last in merges if first[0] != last[0]]
        label = f"{self._source} ({name})" if len(self.is_hidden) > 1 else None
        source = RowSource.of(self._source, label)
        return Sheet(name, source, self.is_hidden[name], grid, faults, over_rows)


@contextmanager
def _explaining_damage(source: Source) -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # The library's panics are not Exceptions.
        raise InputError(
            f"{source}: cannot read it as a workbook ({str(error)[:120]}). Is it complete, and "
            "free of a password? Save it again as .xlsx, or export it as CSV."
        ) from None


def _empty_texts(stored: Any) -> Iterator[Position]:
    """Yield the cells of the library's sheet that hold an empty text, and not nothing."""
    for row, cells in enumerate(stored.to_python(skip_empty_area=False, empty_as_none=True)):
        yield from ((row, column) for column, cell in enumerate(cells) if cell == "")


def _grid_and_faults(
    rows: list[list[Any]], uncalculated: Sequence[Position]
) -> tuple[Array, list[Position]]:
    """Put the library's cells in an array, which also reaches each formula that it left out."""
    from python_calamine import CellError

    height = max([len(rows), *(row + 1 for row, _ in uncalculated)])
    width = max([len(rows[0]) if rows else 0, *(column + 1 for _, column in uncalculated)])
    grid, errors = np.full((height, width), "", dtype=object), []
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            kind = type(cell)
            if kind is float and cell.is_integer():  # Excel keeps every number as a float.
                cells[column] = int(cell)
            elif kind is date:
                cells[column] = datetime(cell.year, cell.month, cell.day)
            elif kind is CellError:
                cells[column] = cell.value
                errors.append((row, column))
        grid[row, : len(cells)] = cells
    for position in uncalculated:
        grid[position] = _UNCALCULATED
    return grid, sorted([*errors, *uncalculated])
