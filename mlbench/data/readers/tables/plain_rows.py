"""Parsing by pandas, for a table in which each line is a whole row.

pandas pads a short row in silence and reports no line numbers, so other tables go row by row.
"""

import csv
import io
import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array
from mlbench.data.readers.tables.delimited import DelimitedRows

# pandas has a cost for each column of each block, which a wider table's few rows do not repay.
MAX_WIDTH = 512
# Before 3.1, pandas rounds as Python does only when it is asked to.
_VERSION = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT = {"float_precision": "round_trip"} if _VERSION < (3, 1) else {}


def plain_lines(rows: DelimitedRows, first: int) -> list[int] | None:
    """Return the line of each row from the `first`, or None if pandas cannot read them all."""
    delimiter, width = rows.delimiter, len(rows.sample[0][1])
    if first >= len(rows.sample) or width > MAX_WIDTH or delimiter not in "\t;|, \x1f":
        return None
    mark, start = re.escape(delimiter), rows.sample[first][0]
    quoted = re.compile(rf'(?<![^{mark}])"[^"]*+(?:""[^"]*+)*+"(?![^{mark}])')
    is_empty = re.compile(rf'[\s"{mark}]*').fullmatch
    has_quoting = rows.dialect.get("quoting") != csv.QUOTE_NONE
    numbers = []
    for number, line in enumerate(rows.lines[start - 1 - rows.skipped :], start):
        if not line:
            continue
        if is_empty(line) or "\0" in line or line[0] == "\ufeff":
            return None
        if has_quoting and '"' in line and '"' in (line := quoted.sub("x", line)):
            return None
        if line.count(delimiter) != width - 1:
            return None
        if delimiter == " " and ("  " in line or line != line.strip()):
            return None
        numbers.append(number)
    return numbers


def parse_lines(
    rows: DelimitedRows, numbers: Sequence[int], as_text: Collection[int], kinds: str
) -> tuple[Array, list[int], Array]:
    """Return these lines' numbers, and the places and the cells of the columns that are not.

    A column is numbers if pandas gives it one of these `kinds` of dtype, and is 0 otherwise.
    """
    content = "\n".join(rows.lines[number - 1 - rows.skipped] for number in numbers).encode()

    def parse(columns: list[int], dtype: type | None) -> pd.DataFrame:
        if not columns:
            return pd.DataFrame(index=range(len(numbers)))
        return pd.read_csv(
            io.BytesIO(content),
            sep=rows.delimiter,
            header=None,
            usecols=columns,
            dtype=dtype,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=rows.dialect.get("skipinitialspace", True),
            quoting=rows.dialect.get("quoting", csv.QUOTE_MINIMAL),
            low_memory=False,
            **_EXACT,
        )

    values = np.zeros((len(numbers), len(rows.sample[0][1])))
    frame = parse([at for at in range(values.shape[1]) if at not in as_text], None)
    numeric = np.array([at for at, dtype in frame.dtypes.items() if dtype.kind in kinds], int)
    values[:, numeric] = frame[numeric].to_numpy(float)
    is_text = np.isnan(values).any(axis=0) | ~np.isin(np.arange(values.shape[1]), numeric)
    values[:, is_text] = 0
    others = np.flatnonzero(is_text).tolist()
    return values, others, parse(others, object).to_numpy(object, copy=True)
