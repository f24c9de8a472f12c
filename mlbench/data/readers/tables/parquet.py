"""Parquet files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from mlbench._utils.errors import InputError
from mlbench._utils.limits import MAX_ARCHIVE_BYTES, require_within
from mlbench.data.files import streams
from mlbench.data.files.sources import Source
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.table import RowSource, Table, require_cells, table_of_file

_MAGIC = b"PAR1"
# Text that repeats is stored once, so a file's size does not bound that of a batch's rows.
_MOST_ROWS_A_BATCH = 8192


def read_table(source: Source, reading: Reading) -> Table:
    """Read the columns, after any that pandas stored as a named index."""
    with _explaining_faults(source):
        file = parquet.ParquetFile(io.BytesIO(source.read()))
        require_cells(source, file.metadata.num_rows, file.metadata.num_columns)
        require_within(source.label, "its unpacked size", _unpacked_size(file), MAX_ARCHIVE_BYTES)
        frame = _as_frame(file.read(use_threads=False))
    return replace(table_of_file(source, frame, reading), row_names=frame.index)


def read_batches(source: Source, reading: Reading) -> Iterator[Table]:
    """Read a file of any length, some rows at a time."""
    n_before = 0
    for frame in _frames(source):
        numbers = range(n_before + 1, n_before + len(frame) + 1)
        yield table_of_file(RowSource.of(source), frame, reading, numbers)
        n_before += len(frame)


def _frames(source: Source) -> Iterator[pd.DataFrame]:
    with _explaining_faults(source), source.open_packed() as stream:
        # A file that is packed again cannot be read from its end.
        content = stream if stream.read(4) == _MAGIC else io.BytesIO(source.read())
        file = parquet.ParquetFile(content, buffer_size=2**16, pre_buffer=False)
        n_rows, n_columns = file.metadata.num_rows, file.metadata.num_columns
        row_size = max(_unpacked_size(file) // max(n_rows, 1), 4 * n_columns, 1)
        batch_size = min(streams.PART_SIZE // row_size + 1, _MOST_ROWS_A_BATCH)
        indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        n_before = 0
        for batch in file.iter_batches(batch_size, use_threads=False):
            frame = _as_frame(pa.Table.from_batches([batch]))
            # pandas stores an index that counts as its start and step, which no batch can use.
            for index in indexes:
                if isinstance(index, dict) and index["name"] not in (None, *frame.columns):
                    counts = np.arange(n_before, n_before + len(frame))
                    frame.insert(0, index["name"], index["start"] + index["step"] * counts)
            yield frame
            n_before += len(frame)


@contextmanager
def _explaining_faults(source: Source) -> Iterator[None]:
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


def _unpacked_size(file: parquet.ParquetFile) -> int:
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    return sum(group.total_byte_size for group in groups)


def _as_frame(table: pa.Table) -> pd.DataFrame:
    table.validate(full=True)
    frame = table.to_pandas(use_threads=False)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named:
        frame = frame.reset_index(named)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.name == "object" and pd.api.types.infer_dtype(frame.iloc[:, position]) == "bytes":
            # Impala and older Spark do not mark their text as text.
            frame.isetitem(position, frame.iloc[:, position].str.decode("utf-8", "replace"))
    return frame
