"""What the readers that make a DataFrame of a file share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import MAX_DENSE_VALUES, require_shape, require_within
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare, name_finder
from mlbench.data.readers.tables.delimited import clean_name
from mlbench.data.readers.tables.frames import sheet_of_frame
from mlbench.data.readers.tables.sheet import Sheet


@dataclass
class RowSource(Source):
    """A file whose rows are not lines of text."""

    @classmethod
    def of(cls, source: Source, label: str | None = None) -> "RowSource":
        """Return the same file, perhaps under another label. The two share their notes."""
        parts = source.name, source.packed_size, source.open_packed, source.notes
        return cls(label or source.label, *parts)

    def line(self, number: int) -> str:
        """Name a row. Those of data count from 1."""
        return f"row {number}" if number else "header"


def require_extra(source: Source, kind: str, module: str) -> None:
    """Refuse a file whose library is not installed."""
    if find_spec(module) is None:
        raise InputError(
            f"{source}: this is {kind}, which needs {module.replace('_', '-')}. Install mlbench "
            "with its tables extra: in its folder, run pip install '.[tables]'."
        )


def require_cells(source: Source, rows: int, columns: int) -> None:
    """Refuse a table that is too large to hold as a DataFrame."""
    require_shape(source.label, rows, columns, 0)
    require_within(source.label, "rows × columns", rows * columns, MAX_DENSE_VALUES)


def sheet_of_file(source: Source, frame: pd.DataFrame, reading: Reading) -> Sheet:
    """Make a sheet of a file's frame, whose index has the rows' numbers in the file."""
    if frame.empty:
        raise InputError(f"{source}: it has no rows, or no columns. Is the file complete?")
    frame = _flat(source, frame, reading)
    by_row = isinstance(source, RowSource)
    sheet = sheet_of_frame(frame, source.label, reading, unit="row" if by_row else "line")
    sheet.source, sheet.line_numbers = source, frame.index.tolist()
    sheet.first_line = 0 if by_row else sheet.line_numbers[0]
    return sheet


def sheets_of_file(
    parts: Callable[[], Iterable[tuple[Source, pd.DataFrame]]],
    reading: Reading,
    wanted: Sequence[str],
) -> Iterator[Sheet]:
    """Do so for each part of a file. A wanted column that only others have is empty in it."""

    def frames() -> Iterator[tuple[Source, pd.DataFrame, set[str]]]:
        for source, part in parts():
            frame = _flat(source, part, reading)
            find = name_finder([clean_name(str(name)) for name in frame.columns])
            yield source, frame, {name for name in wanted if find(name) is None}

    nowhere = None
    for source, frame, lacking in frames():
        if lacking and nowhere is None:
            nowhere, others = set(lacking), frames()
            while nowhere and (other := next(others, None)):
                nowhere &= other[2]
        if missing := sorted(lacking - (nowhere or set())):
            frame = pd.concat([frame, pd.DataFrame(index=frame.index, columns=missing)], axis=1)
        yield sheet_of_file(source, frame, reading)


def _flat(source: Source, frame: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    if not any(map(_holds_records, _object_columns(frame))):
        return frame
    whole = {bare(name) for name in (*reading.drop, reading.tag_column) if name}
    return pd.concat(_flattened(source, frame, whole), axis=1)


def _object_columns(frame: pd.DataFrame) -> Iterator[pd.Series]:
    return (frame.iloc[:, at] for at, each in enumerate(frame.dtypes) if each.name == "object")


def _holds_records(column: pd.Series) -> bool:
    cells = column.dropna() if column.dtype.name == "object" else ()
    return all(isinstance(cell, dict) for cell in cells) and any(cells)


def _flattened(source: Source, frame: pd.DataFrame, whole: set[str]) -> list[pd.Series]:
    """Give each field of a nested record a column, such as `user.age`."""
    flat, waiting = [], [frame.iloc[:, at] for at in reversed(range(frame.shape[1]))]
    while waiting:
        column = waiting.pop()
        if bare(str(column.name)) in whole or not _holds_records(column):
            flat.append(column)
            continue
        records = [cell if isinstance(cell, dict) else {} for cell in column]
        require_cells(source, len(frame), len(flat) + len(waiting) + len(set().union(*records)))
        fields = pd.DataFrame(records, index=frame.index)
        waiting += [fields[key].rename(f"{column.name}.{key}") for key in reversed(fields.columns)]
    return flat
