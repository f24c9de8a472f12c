"""Parquet files."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import MAX_ARCHIVE_BYTES, require_within
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.frame_files import (
    RowSource,
    require_cells,
    require_extra,
    sheet_of_file,
    sheets_of_file,
)
from mlbench.data.readers.tables.sheet import Sheet
from mlbench.data.readers.tables.streams import PART_SIZE

_MAGIC = b"PAR1"
# Text that repeats is stored once, so a file's size does not bound that of its rows.
_MOST_ROWS = 8192


def read_sheet(source: Source, reading: Reading) -> Sheet:
    """Read the columns, after any that pandas stored as a named index."""
    with _explaining(source):
        from pyarrow import parquet

        file = parquet.ParquetFile(io.BytesIO(source.read()))
        require_cells(source, file.metadata.num_rows, file.metadata.num_columns)
        require_within(source.label, "its unpacked size", _size(file), MAX_ARCHIVE_BYTES)
        frame = _frame(file.read(use_threads=False))
    sheet = sheet_of_file(RowSource.of(source), frame.set_axis(range(1, len(frame) + 1)), reading)
    sheet.row_names = frame.index
    return sheet


def read_sheets(source: Source, reading: Reading, wanted: Sequence[str]) -> Iterator[Sheet]:
    """Read a file of any length, a sheet of some rows at a time."""
    return sheets_of_file(
        lambda: zip(repeat(RowSource.of(source)), _frames(source)), reading, wanted
    )


def _frames(source: Source) -> Iterator[pd.DataFrame]:
    with _explaining(source), source.open_packed() as stream:
        from pyarrow import Table, parquet

        # A file that is packed again cannot be read from its end.
        content = stream if stream.read(4) == _MAGIC else io.BytesIO(source.read())
        file = parquet.ParquetFile(content, buffer_size=2**16, pre_buffer=False)
        rows, passed = file.metadata.num_rows, 0
        width = max(_size(file) // max(rows, 1), 4 * file.metadata.num_columns, 1)
        for batch in file.iter_batches(min(PART_SIZE // width + 1, _MOST_ROWS), use_threads=False):
            frame = _frame(Table.from_batches([batch]))
            # pandas stores an index that counts by its start and step, which no part can use.
            for index in (file.schema_arrow.pandas_metadata or {}).get("index_columns", ()):
                if isinstance(index, dict) and index["name"] not in (None, *frame.columns):
                    counts = np.arange(passed, passed + len(frame))
                    frame.insert(0, index["name"], index["start"] + index["step"] * counts)
            yield frame.set_axis(range(passed + 1, passed + len(frame) + 1))
            passed += len(frame)
    if not passed:
        yield pd.DataFrame()


@contextmanager
def _explaining(source: Source) -> Iterator[None]:
    require_extra(source, "Parquet", "pyarrow")
    import pyarrow as pa

    try:
        yield
    except InputError:
        raise
    # The built-in ones come from damage to pandas' description of the frame.
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, OverflowError) as error:
        cause = str(error).strip().partition("\n")[0][:120]
        raise InputError(
            f"{source}: cannot read it as Parquet ({cause}). If it is damaged or cut short, get it "
            "again; else export it as CSV."
        ) from None


def _size(file: Any) -> int:
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    return sum(group.total_byte_size for group in groups)


def _frame(table: Any) -> pd.DataFrame:
    table.validate(full=True)
    frame = table.to_pandas(use_threads=False)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    for at, dtype in enumerate(frame.dtypes):
        if dtype.name == "object" and pd.api.types.infer_dtype(frame.iloc[:, at]) == "bytes":
            # Impala and older Spark do not mark their text as text.
            frame.isetitem(at, frame.iloc[:, at].str.decode("utf-8", "replace"))
    return frame
