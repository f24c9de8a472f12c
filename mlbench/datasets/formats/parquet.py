"""Parquet files."""

import io

import pandas as pd

from mlbench.datasets.formats.frame_files import (
    RowSource,
    require_cells,
    require_extra,
    sheet_of_file,
)
from mlbench.datasets.formats.options import Reading
from mlbench.datasets.formats.sheet import Sheet
from mlbench.errors import InputError
from mlbench.io.limits import MAX_ARCHIVE_BYTES, require_within
from mlbench.io.sources import Source


def read_sheet(source: Source, reading: Reading) -> Sheet:
    """Read the columns, after any that pandas stored as a named index."""
    require_extra(source, "Parquet", "pyarrow")
    import pyarrow as pa

    try:
        frame = _frame(source)
    except InputError:
        raise
    # The built-in ones come from damage to pandas' description of the frame.
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, OverflowError) as error:
        cause = str(error).strip().partition("\n")[0][:120]
        raise InputError(
            f"{source}: cannot read it as Parquet ({cause}). If it is damaged or cut short, get it "
            "again; else export it as CSV."
        ) from None
    sheet = sheet_of_file(RowSource.of(source), frame.set_axis(range(1, len(frame) + 1)), reading)
    sheet.row_names = frame.index
    return sheet


def _frame(source: Source) -> pd.DataFrame:
    from pyarrow import parquet

    content = io.BytesIO(source.read())
    stored = parquet.read_metadata(content)
    require_cells(source, stored.num_rows, stored.num_columns)
    size = sum(stored.row_group(at).total_byte_size for at in range(stored.num_row_groups))
    require_within(source.label, "its unpacked size", size, MAX_ARCHIVE_BYTES)
    table = parquet.ParquetFile(content).read(use_threads=False)
    table.validate(full=True)
    frame = table.to_pandas(use_threads=False)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    for at, dtype in enumerate(frame.dtypes):
        if dtype.name == "object" and pd.api.types.infer_dtype(frame.iloc[:, at]) == "bytes":
            # Impala and older Spark do not mark their text as text.
            frame.isetitem(at, frame.iloc[:, at].str.decode("utf-8", "replace"))
    return frame
