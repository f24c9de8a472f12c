"""Arrow's two formats: the file, which is also called Feather, and the stream."""

import io
from collections.abc import Iterable, Iterator
from typing import IO

import pyarrow as pa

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

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def read_table(source: Source, reading: Reading) -> Table:
    """Read the whole file."""
    with explaining_faults(source, "Arrow"):
        schema, batches = _open(io.BytesIO(source.read()))
        # The file does not state its size beforehand.
        held, n_rows, n_bytes = [], 0, 0
        for batch in batches:
            n_rows += batch.num_rows
            n_bytes += batch.get_total_buffer_size()
            held.append(batch)
            require_cells(source, n_rows, len(schema))
            require_within(source.label, "its unpacked size", n_bytes, MAX_ARCHIVE_BYTES)
        return whole_table(source, pa.Table.from_batches(held, schema), reading)


def read_batches(source: Source, reading: Reading) -> Iterator[Table]:
    """Read a file of any length, some rows at a time."""
    with explaining_faults(source, "Arrow"), opened(source) as stream:
        schema, batches = _open(stream)
        yield from batch_tables(source, schema, _of_even_size(batches), reading)


def _open(stream: IO[bytes]) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
    if stream.read(6) == b"ARROW1":
        file = pa.ipc.open_file(stream)
        return file.schema, map(file.get_batch, range(file.num_record_batches))
    # The library would take a stream that was cut between two batches for a whole one.
    stream.seek(-len(_END_OF_STREAM), io.SEEK_END)
    if stream.read() != _END_OF_STREAM:
        raise ValueError("it lacks the mark of its end")
    stream.seek(0)
    reader = pa.ipc.open_stream(stream)
    return reader.schema, reader


def _of_even_size(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Gather small batches and cut large ones, since their writer chose their size."""
    for part in streams.in_parts(batches, lambda batch: batch.get_total_buffer_size()):
        rows = pa.Table.from_batches(part)
        for start in range(0, rows.num_rows, MOST_ROWS_A_BATCH):
            yield rows.slice(start, MOST_ROWS_A_BATCH)
