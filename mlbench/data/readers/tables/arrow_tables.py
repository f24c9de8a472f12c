"""From Arrow's tables, which Parquet and Arrow files hold, to ours."""

import io
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from mlbench._utils.errors import InputError
from mlbench.data.files.sources import Source
from mlbench.data.readers.cards import embedded_class_names
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare
from mlbench.data.readers.tables.frames import frame_of_arrow
from mlbench.data.readers.tables.table import RowSource, Table, records_kept_whole, table_of_file

# Text that repeats is stored once, so a file's size does not bound that of a batch's rows.
MOST_ROWS_A_BATCH = 8192


def whole_table(source: Source, rows: pa.Table, reading: Reading) -> Table:
    """Make a table of a file's columns, after any that pandas stored as a named index."""
    frame = _as_frame(rows, reading)
    class_names = embedded_class_names(rows.schema.metadata)
    table = table_of_file(source, frame, reading)
    return replace(table, row_names=frame.index, class_names=class_names)


def batch_tables(
    source: Source, schema: pa.Schema, batches: Iterable[pa.Table], reading: Reading
) -> Iterator[Table]:
    """Make a table of each of a file's batches, with the rows numbered through."""
    class_names = embedded_class_names(schema.metadata)
    indexes = (schema.pandas_metadata or {}).get("index_columns", ())
    n_before = 0
    for batch in batches:
        frame = _as_frame(batch, reading)
        counts = np.arange(n_before, n_before + len(frame))
        # pandas stores an index that counts as its start and step, which no batch can use.
        for index in indexes:
            if isinstance(index, dict) and index["name"] not in (None, *frame.columns):
                frame.insert(0, index["name"], index["start"] + index["step"] * counts)
        table = table_of_file(RowSource.of(source), frame, reading, (counts + 1).tolist())
        yield replace(table, class_names=class_names)
        n_before += len(frame)


@contextmanager
def opened(source: Source) -> Iterator[IO[bytes]]:
    """Open a file so that it can be read from its end. One that is packed is unpacked whole."""
    with source.open_packed() as stream:
        is_plain = stream.read(8) == source.head[:8]
        stream.seek(0)
        yield stream if is_plain else io.BytesIO(source.read())


@contextmanager
def explaining_faults(source: Source, format_name: str) -> Iterator[None]:
    """Turn a failure to read the file, within the block, into an InputError."""
    try:
        yield
    except InputError:
        raise
    # The built-in ones come from damage to pandas' description of the frame.
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, OverflowError) as error:
        cause = str(error).strip().partition("\n")[0][:120]
        raise InputError(
            f"{source}: cannot read it as {format_name} ({cause}). If it is damaged or cut short, "
            "get it again; else export it as CSV."
        ) from None


def _as_frame(rows: pa.Table, reading: Reading) -> pd.DataFrame:
    rows.validate(full=True)
    frame = frame_of_arrow(_flattened(_without_arrow_dtypes(rows), records_kept_whole(reading)))
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def _without_arrow_dtypes(rows: pa.Table) -> pa.Table:
    """Forget that the frame which was saved had Arrow's dtypes, which pandas cannot all restore."""
    described = rows.schema.pandas_metadata
    if described is None:
        return rows
    for column in described["columns"]:
        if str(column["numpy_type"]).endswith("[pyarrow]"):
            column["numpy_type"] = "object"
    described["column_indexes"] = []  # the names are wanted as text
    return rows.replace_schema_metadata({"pandas": json.dumps(described)})


def _flattened(rows: pa.Table, kept_whole: Collection[str]) -> pa.Table:
    """Give each field of a struct a column, so that even a shard of nulls has them all."""
    if not any(map(pa.types.is_struct, rows.schema.types)):
        return rows
    names, columns = [], []
    # A stack, whose last column is the next to be looked at.
    waiting = list(zip(rows.column_names, rows.columns, strict=True))[::-1]
    while waiting:
        name, column = waiting.pop()
        # pandas' intervals are stored as structs too, but under a type of their own.
        if pa.types.is_struct(column.type) and bare(name) not in kept_whole:
            fields = [f"{name}.{field.name}" for field in column.type]
            waiting += list(zip(fields, column.flatten(), strict=True))[::-1]
        else:
            names.append(name)
            columns.append(column)
    return pa.table(columns, names, metadata=rows.schema.metadata)
