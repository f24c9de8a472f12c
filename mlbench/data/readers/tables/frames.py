"""A pandas DataFrame as a sheet, so that its columns are typed by the rules of a CSV file's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy import sparse

from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import require_shape
from mlbench.data.dataset import Dataset
from mlbench.data.readers.options import PERMISSIONS, TABLE_OPTIONS, Reading
from mlbench.data.readers.tables.columns import find_column, first_repeated
from mlbench.data.readers.tables.delimited import clean_name
from mlbench.data.readers.tables.sheet import Sheet, fill_sheet, written_columns
from mlbench.data.readers.tables.spreadsheet import dataset_of_sheets

_BLOCK_CELLS = 2**21


@dataclass
class FrameSource(Source):
    """A DataFrame in a file's place. Its lines are its rows, which its index names."""

    index: Any = None
    unit: str = "row"
    missing_mark: ClassVar[str] = "NaN"

    def line(self, number: int) -> str:
        """Name a row by its label in the index."""
        return f"{self.unit} {self.index[number]}" if number >= 0 else "header"


def read_frames(train: pd.DataFrame, test: pd.DataFrame | None, reading: Reading) -> Dataset:
    """Read a DataFrame of features and labels, and perhaps another of test rows."""
    reading.refuse_all_but("The DataFrame", "a DataFrame", *PERMISSIONS, *TABLE_OPTIONS)
    sheets = [sheet_of_frame(train, "The DataFrame", reading)]
    if test is not None:
        sheets.append(sheet_of_frame(in_order_of(train, test), "The test DataFrame", reading))
    for sheet, frame in zip(sheets, (train, test), strict=False):
        sheet.row_names = frame.index  # type: ignore[union-attr]
    return dataset_of_sheets(sheets, reading)


def sheet_of_frame(frame: pd.DataFrame, label: str, reading: Reading, unit: str = "row") -> Sheet:
    """Take numeric columns as they are, and sort the other cells as a file's would be."""
    names = column_names(frame, label)
    if frame.empty:
        raise InputError(f"{label}: it is empty, with the shape {frame.shape}. Give some rows.")
    require_shape(label, len(frame), len(names), 0)
    source = FrameSource(label, label, 0, open_packed=_no_bytes, index=frame.index, unit=unit)
    sheet = Sheet(source, "", names, first_line=-1, has_header=True, empty_lines=[])
    dtypes = list(frame.dtypes)
    sheet.categorical = {at for at, each in enumerate(dtypes) if each.name == "category"}
    sheet.spellings = lambda at: _spellings(frame.iloc[:, at])
    sheet.written = lambda at: _written(source, names[at], frame.iloc[:, at])
    groups: dict[str, list[int]] = {"text": [], "sparse": [], "dense": []}
    for at, dtype in enumerate(dtypes):
        groups[_storage(dtype)].append(at)

    for at in groups["text"]:
        if dtypes[at].kind in "cm":
            sheet.problems[at] = f"has the type {dtypes[at]}"
        elif dtypes[at].name == "object" and any(map(is_list_like, frame.iloc[:, at])):
            sheet.problems[at] = "holds lists, which only a column of tags may"
        elif at in sheet.categorical and (
            twice := first_repeated(list(map(_spelt, dtypes[at].categories)))
        ):
            sheet.problems[at] = f"has two categories that are both written {twice}"

    taken = written_columns(source, names, reading)
    spelt = [
        ["0"] * len(frame) if at in taken else _as_text(frame.iloc[:, at]) for at in groups["text"]
    ]
    if reading.tag_column is not None:
        at = find_column(source, names, reading.tag_column)
        sheet.tags = [_as_tags(source, *each) for each in enumerate(frame.iloc[:, at])]
    rows = ((row, [cells[row] for cells in spelt]) for row in range(len(frame)))
    fill_sheet(sheet, rows, len(spelt), reading.decimal)

    numbers = [sheet.numbers]
    if groups["sparse"]:
        numbers.append(frame.iloc[:, groups["sparse"]].sparse.to_coo())
    # A few columns at a time, so that a frame of small integers is never whole as floats.
    step = max(_BLOCK_CELLS // len(frame), 1)
    for start in range(0, len(groups["dense"]), step):
        block = frame.iloc[:, groups["dense"][start : start + step]]
        numbers.append(sparse.csr_matrix(block.to_numpy(float, na_value=np.nan).T).T)
    order = np.argsort([at for group in groups.values() for at in group])
    blocks = [sparse.csc_matrix(block, dtype=float) for block in numbers]
    sheet.numbers = sparse.hstack(blocks, "csc")[:, order]
    sheet.numbers.eliminate_zeros()
    sheet.texts.resize(frame.shape)
    sheet.texts = sheet.texts[:, order]
    return sheet


def column_names(frame: pd.DataFrame, label: str) -> list[str]:
    """Return a DataFrame's column names as text, and refuse a repeated one."""
    names = [clean_name(str(name)) for name in frame.columns]
    if repeated := first_repeated(names):
        raise InputError(f"{label}: two columns are named '{repeated}'. Rename one.")
    return names


def in_order_of(train: Any, test: Any) -> Any:
    """Put a test DataFrame's columns in the order of the training DataFrame's."""
    if not (isinstance(train, pd.DataFrame) and isinstance(test, pd.DataFrame)):
        return test
    if train.columns.equals(test.columns):
        return test
    if differing := set(train.columns) ^ set(test.columns):
        raise InputError(
            "Only one of the training and test DataFrames has the column "
            f"{min(differing, key=str)!r}. Give both the same columns."
        )
    return test[train.columns]


def is_sparse_dtype(dtype: Any) -> bool:
    """Return whether a DataFrame's column stores only the numbers that are not zero."""
    return isinstance(dtype, pd.SparseDtype) and dtype.kind in "biuf" and dtype.fill_value == 0


def _storage(dtype: Any) -> str:
    if is_sparse_dtype(dtype):
        return "sparse"
    # True and False are words, as in a file, since a category can have them among its values.
    return "dense" if dtype.kind in "iuf" else "text"


def _as_text(column: pd.Series) -> list[str]:
    cells = zip(column.astype(object), column.isna(), strict=True)
    return ["" if missing else str(value) for value, missing in cells]


def _spellings(column: pd.Series) -> list[str | None]:
    cells = zip(column.astype(object), column.isna(), strict=True)
    return [None if missing else _spelt(value) for value, missing in cells]


def _written(source: Source, name: str, column: pd.Series) -> list[str]:
    for row, cell in enumerate(column if column.dtype.kind == "O" else ()):
        if not isinstance(cell, str) and is_list_like(cell):
            raise InputError(
                f"{source}, {source.line(row)}: '{name}' holds a list, which only a column of "
                "tags may. Join it into one text."
            )
    return [cell or "" for cell in _spellings(column)]


def _spelt(value: Any) -> str:
    """Write a whole number with no point, since pandas makes floats of integers beside a NaN."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def _as_tags(source: Source, row: int, cell: Any) -> str | Sequence[str]:
    if isinstance(cell, Mapping) or (is_list_like(cell) and any(map(is_list_like, cell))):
        kind = "a dictionary" if isinstance(cell, Mapping) else "a list of lists or dictionaries"
        raise InputError(
            f"{source}, {source.line(row)}: the tags are {kind}. Give a list of just the "
            "tags that the row has, or a 0/1 column for each label."
        )
    if is_list_like(cell):
        return [_spelt(tag) for tag in cell if pd.isna(tag) is not True]
    return "" if pd.isna(cell) else _spelt(cell).strip()


def _no_bytes() -> Any:
    raise TypeError("A DataFrame has no bytes to read.")
