"""The one form of every table: a DataFrame, with where it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_list_like

from mlbench._utils.errors import InputError
from mlbench._utils.limits import MAX_DENSE_VALUES, require_shape, require_within
from mlbench.data.files.shards import ClassNames
from mlbench.data.files.sources import NoRowsError, Source
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare, clean_name, first_repeated
from mlbench.data.readers.tables.frames import frame_of_records, numpy_backed
from mlbench.data.readers.tables.tags import TagCell
from mlbench.data.readers.tables.values import DecimalEvidence

# The dtype of a text file's cells, which takes far less memory than Python's strings.
TEXT = pd.ArrowDtype(pa.string())


@dataclass(frozen=True, eq=False)
class Table:
    """The cells of a file or of a user's DataFrame, before its columns are given types.

    Parameters
    ----------
    source : Source
        The file, which names places in messages and gathers the notes.
    frame : DataFrame
        The cells, as the file has them: text or single digits if it is CSV, and typed if it is
        Parquet. The columns are the names, which are 1, 2, … with no header. The index is the
        rows' line numbers.
    first_line : int
        The line of the header, or of the first row if there is none.
    has_header : bool, default=True
        Whether the names came from the file.
    separator : str, default=""
        What parts the cells of a CSV file.
    empty_lines : sequence of int, default=()
        The lines among the rows that had separators but no values, and were left out.
    row_names : sequence, default=()
        The rows' names, where a DataFrame's index keeps them apart from its columns.
    options : tuple of str
        The options that the caller takes, and so that a message may suggest.
    decimals : DecimalEvidence
        What has been seen of the decimal mark. The batches of one file share it.
    class_names : mapping of str to sequence of str
        The names that the file declares for the numbers in some of its columns.
    hidden : frozenset of str
        The bare names of those columns in which every row's class is hidden.
    """

    source: Source
    frame: pd.DataFrame
    first_line: int
    has_header: bool = True
    separator: str = ""
    empty_lines: Sequence[int] = ()
    row_names: Sequence[Any] = ()
    options: tuple[str, ...] = ("drop", "decimal", "dates", "text", "time")
    decimals: DecimalEvidence = field(default_factory=DecimalEvidence)
    class_names: ClassNames = field(default_factory=dict)
    hidden: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def names(self) -> list[str]:
        """The columns' names. Only blank ones repeat."""
        return list(self.frame.columns.tolist())

    @cached_property
    def lines(self) -> list[int]:
        """Each row's line number."""
        return list(self.frame.index.tolist())

    @property
    def gaps(self) -> list[int]:
        """The `empty_lines` that lie among the rows, and not before the header or at the end."""
        return [line for line in self.empty_lines if self.first_line < line < self.lines[-1]]

    @cached_property
    def dtypes(self) -> list[Any]:
        """Each column's dtype."""
        return list(self.frame.dtypes)

    def place(self, row: int) -> str:
        """Name the file and the line of a row, for a message."""
        return f"{self.source}, {self.source.line(self.lines[row])}"

    def column(self, position: int) -> pd.Series:
        """Return the column at a position."""
        return self.frame.iloc[:, position]

    def is_categorical(self, position: int) -> bool:
        """Return whether a column is declared to be a category."""
        return isinstance(self.dtypes[position], pd.CategoricalDtype)

    def written(self, position: int) -> list[str]:
        """Return a column's cells as they were written. A missing one is empty."""
        column = self.column(position)
        if is_text_dtype(column.dtype):
            return list(column.to_numpy(object, na_value="").tolist())
        texts = []
        for row, (cell, is_missing) in enumerate(zip(column, column.isna(), strict=True)):
            if not isinstance(cell, str) and is_list_like(cell):
                raise InputError(
                    f"{self.place(row)}: '{self.names[position]}' holds a list, where one text is "
                    "needed. Join it into one text."
                )
            texts.append("" if is_missing else as_text(cell))
        return texts

    def tag_cells(self, position: int) -> list[TagCell]:
        """Return a column of tags: each cell's text, or its tags if it is a list already."""
        column = self.column(position)
        if is_text_dtype(column.dtype):
            return [cell.strip() for cell in self.written(position)]
        cells: list[TagCell] = []
        for row, cell in enumerate(map(without_wrapper, column)):
            if isinstance(cell, np.ndarray) and cell.dtype.kind in "iuO":
                cell = cell.tolist()
            if isinstance(cell, list) and set(map(type, cell)) <= {str, int}:
                # The usual list has no gap and nothing nested, and asking each tag is slow.
                cells.append(list(map(str, cell)))
                continue
            if not is_list_like(cell):
                cells.append("" if pd.isna(cell) else as_text(cell).strip())
                continue
            is_mapping = isinstance(cell, Mapping)
            if is_mapping or any(map(is_list_like, cell)):
                kind = "a dictionary" if is_mapping else "a list of lists or dictionaries"
                raise InputError(
                    f"{self.place(row)}: the tags are {kind}. Give a list of just the tags that "
                    "the row has, or a 0/1 column for each label."
                )
            cells.append([as_text(tag) for tag in cell if pd.isna(tag) is not True])
        return cells

    def as_cells(self) -> pd.DataFrame:
        """Return every cell as text, under a row 0 that has the names."""
        columns = [[name, *self.written(position)] for position, name in enumerate(self.names)]
        return pd.DataFrame(dict(enumerate(columns)), [0, *self.lines], dtype=object)

    def take(self, positions: Sequence[int]) -> "Table":
        """Return a table of these columns, in this order."""
        if list(positions) == list(range(len(self.names))):
            return self
        return replace(self, frame=self.frame.iloc[:, list(positions)])

    def renamed(self, names: Sequence[str]) -> "Table":
        """Return the same table, with other names for its columns."""
        return replace(self, frame=_with_axes(self.frame, self.frame.index, names))


def as_text(cell: Any) -> str:
    """Spell a value. A whole number has no point, since pandas makes it a float beside a NaN."""
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bytes):  # Impala and older Spark do not mark their text as text.
        return cell.decode(errors="replace")
    return str(cell)


def without_wrapper(cell: Any) -> Any:
    """Take the list out of an object that has nothing else, such as {"choices": ["a", "b"]}."""
    if isinstance(cell, Mapping) and len(cell) == 1:
        (only,) = cell.values()
        if only is None or (is_list_like(only) and not isinstance(only, Mapping)):
            return only
    return cell


def is_text_dtype(dtype: Any) -> bool:
    """Return whether a column can hold nothing but text and gaps."""
    return dtype is TEXT or isinstance(dtype, pd.StringDtype) or dtype.kind == "U"


def is_sparse_dtype(dtype: Any) -> bool:
    """Return whether a column stores only the numbers that are not zero."""
    return isinstance(dtype, pd.SparseDtype) and dtype.kind in "biuf" and dtype.fill_value == 0


def require_cells(source: Source, rows: int, columns: int) -> None:
    """Refuse a table that is too large to hold as a DataFrame."""
    require_shape(source.label, rows, columns, 0)
    require_within(source.label, "rows × columns", rows * columns, MAX_DENSE_VALUES)


def column_names(frame: pd.DataFrame, where: object) -> list[str]:
    """Return a DataFrame's column names as text, and refuse a repeated one."""
    names = [clean_name(str(name)) for name in frame.columns]
    repeated = first_repeated(names)
    if repeated:
        raise InputError(f"{where}: two columns are named '{repeated}'. Rename one.")
    return names


def _with_axes(frame: pd.DataFrame, index: pd.Index, names: Sequence[str]) -> pd.DataFrame:
    """Relabel a frame without copying its cells, as `set_axis` would before pandas 3."""
    relabelled = frame.copy(deep=False)
    relabelled.index = index
    relabelled.columns = pd.Index(names, dtype=object)
    return relabelled


# A user's DataFrame


@dataclass
class FrameSource(Source):
    """A DataFrame in a file's place. Its "lines" are the positions of its rows."""

    index: Any = None
    missing_mark: ClassVar[str] = "NaN"

    def line(self, number: int) -> str:
        """Name a row by its label in the index."""
        return f"row {self.index[number]}" if number >= 0 else "header"


def table_of_frame(frame: pd.DataFrame, label: str) -> Table:
    """Make a table of a user's DataFrame, which messages call by the `label`."""
    names = column_names(frame, label)
    if frame.empty:
        raise InputError(f"{label}: it is empty, with the shape {frame.shape}. Give some rows.")
    require_shape(label, len(frame), len(names), 0)
    source = FrameSource(label, label, 0, open_packed=_no_bytes, index=frame.index)
    cells = numpy_backed(_with_axes(frame, pd.RangeIndex(len(frame)), names))
    return Table(source, cells, first_line=-1, row_names=frame.index)


def _no_bytes() -> Any:
    raise TypeError("A DataFrame has no bytes to read.")


def in_order_of(train: Any, test: Any) -> Any:
    """Put a test DataFrame's columns in the order of the training DataFrame's."""
    if not (isinstance(train, pd.DataFrame) and isinstance(test, pd.DataFrame)):
        return test
    if train.columns.equals(test.columns):
        return test
    differing = set(train.columns) ^ set(test.columns)
    if differing:
        raise InputError(
            "Only one of the training and test DataFrames has the column "
            f"{min(differing, key=str)!r}. Give both the same columns."
        )
    return test[train.columns]


# A file that a library has read as a DataFrame


@dataclass
class RowSource(Source):
    """A file whose rows are not lines of text."""

    @classmethod
    def of(cls, source: Source, label: str | None = None) -> "RowSource":
        """Return the same file, perhaps under another label. The two share their notes."""
        label = label or source.label
        return cls(label, source.name, source.packed_size, source.open_packed, source.notes)

    def line(self, number: int) -> str:
        """Name a row. They count from 1."""
        return f"row {number}" if number else "header"


def table_of_file(
    source: Source, frame: pd.DataFrame, reading: Reading, lines: Sequence[int] | None = None
) -> Table:
    """Make a table of the DataFrame that a library read from a file.

    `lines` are the rows' numbers in the file. Without them, messages count the rows from 1. Each
    field of a nested record becomes a column, such as `user.age`.
    """
    if frame.empty:
        raise NoRowsError(f"{source}: it has no rows, or no columns. Is the file complete?")
    if lines is None:
        source, lines = RowSource.of(source), range(1, len(frame) + 1)
    frame = _flattened(source, frame, reading)
    require_shape(source.label, len(frame), frame.shape[1], 0)
    cells = _with_axes(frame, pd.Index(lines), column_names(frame, source))
    return Table(source, cells, first_line=0 if isinstance(source, RowSource) else lines[0])


def _flattened(source: Source, frame: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Give each field of a nested record a column, unless the record is dropped or is the tags."""
    objects = [at for at, dtype in enumerate(frame.dtypes) if dtype.name == "object"]
    if not any(_holds_records(frame.iloc[:, at]) for at in objects):
        return frame
    kept_whole = records_kept_whole(reading)
    flat: list[pd.Series] = []
    # A stack, whose last column is the next to be looked at.
    waiting = [column for _, column in frame.items()][::-1]
    while waiting:
        column = waiting.pop()
        if bare(str(column.name)) in kept_whole or not _holds_records(column):
            flat.append(column)
            continue
        records = [cell if isinstance(cell, dict) else {} for cell in column]
        n_fields = len(set().union(*records))
        require_cells(source, len(frame), len(flat) + len(waiting) + n_fields)
        fields = frame_of_records(records).set_axis(frame.index)
        waiting += [fields[key].rename(f"{column.name}.{key}") for key in reversed(fields.columns)]
    return pd.concat(flat, axis=1)


def records_kept_whole(reading: Reading) -> set[str]:
    """Return the bare names of the columns whose nested records are not to become columns."""
    return {bare(name) for name in (*reading.drop, reading.tag_column) if name}


def _holds_records(column: pd.Series) -> bool:
    cells = column.dropna() if column.dtype.name == "object" else ()
    return all(isinstance(cell, dict) for cell in cells) and any(cells)
