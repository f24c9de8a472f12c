"""Making and joining DataFrames without changing a value.

pandas turns a column of integers into floats as soon as it has a gap, which rounds the long ones,
so that different identifiers or tags become one. Such a column is kept as Python's objects.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

# A float holds every integer below this.
EXACT_IN_A_FLOAT = 2**53


def frame_of_records(records: Sequence[Mapping[Any, Any]]) -> pd.DataFrame:
    """Give each key a column, in which the records that lack it are missing."""
    frame = pd.DataFrame(records)
    floats = frame.select_dtypes(float)
    may_be_rounded = (np.abs(floats.to_numpy()) >= EXACT_IN_A_FLOAT).any(axis=0)
    for key in floats.columns[may_be_rounded]:
        frame[key] = pd.Series([record.get(key) for record in records], dtype=object)
    return frame


def concatenated(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Put frames' rows one after another. A column that a frame lacks is missing in its rows."""
    dtypes_by_name = defaultdict(list)
    for frame in frames:
        for name, dtype in frame.dtypes.items():
            dtypes_by_name[name].append(dtype)

    frames = [frame.copy(deep=False) for frame in frames]
    for name, dtypes in dtypes_by_name.items():
        gets_gaps = len(dtypes) < len(frames) and dtypes[0].kind in "iu"
        if gets_gaps or len(set(dtypes)) > 1:
            holders = [frame for frame in frames if name in frame.columns]
            columns = _of_one_type([frame[name] for frame in holders])
            for frame, column in zip(holders, columns, strict=True):
                frame[name] = column
    return pd.concat(frames, ignore_index=True)


def _of_one_type(columns: list[pd.Series]) -> list[pd.Series]:
    """Convert the pieces of a column, where pandas would lose their type or their digits."""
    filled = [column for column in columns if column.notna().any()]
    if not filled:
        return columns
    if any(map(_has_long_integers, filled)):
        return [column.astype(object) for column in columns]
    if all(isinstance(column.dtype, pd.CategoricalDtype) for column in filled):
        values = dict.fromkeys(value for column in filled for value in column.dtype.categories)
        return [column.astype(pd.CategoricalDtype(list(values))) for column in columns]
    for column in filled:
        if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "U":
            # A CSV file's text, of which another piece has only single digits.
            return [piece.astype(column.dtype) for piece in columns]

    # A piece with no values has whatever type its writer chose, so it takes that of the others.
    no_rows = filled[0].iloc[:0]
    return [piece if piece.notna().any() else no_rows.reindex(piece.index) for piece in columns]


def _has_long_integers(column: pd.Series) -> bool:
    if column.dtype.kind not in "iu":
        return False
    return max(int(column.max()), -int(column.min())) >= EXACT_IN_A_FLOAT


def frame_of_arrow(rows: pa.Table) -> pd.DataFrame:
    """Convert to NumPy's dtypes. Bytes are text, which Impala and older Spark do not mark so."""
    frame = rows.to_pandas(use_threads=False)
    indexes = (rows.schema.pandas_metadata or {}).get("index_columns", ())
    columns = [at for at, name in enumerate(rows.column_names) if name not in indexes]
    for at, data_type in enumerate(rows.schema.types):
        if pa.types.is_binary(data_type) or pa.types.is_large_binary(data_type):
            stored = rows.column(at).to_pylist()
            cells = [None if cell is None else cell.decode(errors="replace") for cell in stored]
        elif _may_be_long(data_type) and _would_be_rounded(rows.column(at)):
            cells = rows.column(at).to_pylist()
        else:
            continue
        if at in columns:
            frame.isetitem(columns.index(at), pd.Series(cells, frame.index, object))
        elif frame.index.nlevels == 1:
            frame.index = pd.Index(cells, object, name=frame.index.name)
    return frame


def _may_be_long(data_type: pa.DataType) -> bool:
    if isinstance(data_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return _may_be_long(data_type.value_type)
    return bool(pa.types.is_int64(data_type) or pa.types.is_uint64(data_type))


def _would_be_rounded(integers: pa.ChunkedArray) -> bool:
    """Return whether a column, or the lists in it, have long integers and a null."""
    while not pa.types.is_integer(integers.type):
        integers = compute.list_flatten(integers)
    if not integers.null_count:
        return False
    ends = compute.min_max(integers).as_py()
    return max(ends["max"] or 0, -(ends["min"] or 0)) >= EXACT_IN_A_FLOAT


def numpy_backed(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the twin of a frame that has Arrow's dtypes, so that both are read alike."""
    is_arrow = np.array([isinstance(dtype, pd.ArrowDtype) for dtype in frame.dtypes])
    if not is_arrow.any():
        return frame
    positions = np.flatnonzero(is_arrow)
    columns = [pa.array(frame.iloc[:, position]) for position in positions]
    twins = frame_of_arrow(pa.table(columns, list(map(str, positions)))).set_axis(frame.index)
    both = pd.concat([twins, frame.loc[:, ~is_arrow]], axis=1)
    order = np.argsort([*positions, *np.flatnonzero(~is_arrow)])
    return both.iloc[:, order].set_axis(frame.columns, axis=1)
