"""Parquet files."""

import io
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
from pyarrow import parquet

from mlbench._utils.limits import MAX_ARCHIVE_BYTES, require_within
from mlbench.data.files import streams
from mlbench.data.files.sources import Source
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.arrow_tables import (
    MOST_ROWS_A_BATCH,
    batch_tables,
    explaining_faults,
    opened,
    whole_table,
)
from mlbench.data.readers.tables.table import Table, require_cells


def read_table(source: Source, reading: Reading) -> Table:
    """Read the whole file."""
    with explaining_faults(source, "Parquet"):
        file = _open(io.BytesIO(source.read()))
        require_cells(source, file.metadata.num_rows, file.metadata.num_columns)
        require_within(source.label, "its unpacked size", _unpacked_size(file), MAX_ARCHIVE_BYTES)
        return whole_table(source, file.read(use_threads=False), reading)


def read_batches(source: Source, reading: Reading) -> Iterator[Table]:
    """Read a file of any length, some rows at a time."""
    with explaining_faults(source, "Parquet"), opened(source) as stream:
        file = _open(stream, buffer_size=2**16, pre_buffer=False)
        n_rows, n_columns = file.metadata.num_rows, file.metadata.num_columns
        row_size = max(_unpacked_size(file) // max(n_rows, 1), 4 * n_columns, 1)
        batch_size = min(streams.PART_SIZE // row_size + 1, MOST_ROWS_A_BATCH)
        batches = file.iter_batches(batch_size, use_threads=False) if n_rows else ()
        tables = (pa.Table.from_batches([batch]) for batch in batches)
        yield from batch_tables(source, file.schema_arrow, tables, reading)


def _open(stream: IO[bytes], **options: Any) -> parquet.ParquetFile:
    # In nanoseconds, which is the default, Spark's times would wrap round after the year 2262.
    return parquet.ParquetFile(stream, coerce_int96_timestamp_unit="us", **options)


def _unpacked_size(file: parquet.ParquetFile) -> int:
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    return sum(group.total_byte_size for group in groups)
