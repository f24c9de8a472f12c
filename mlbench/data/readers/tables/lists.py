"""Columns that have a list in each cell, as an object or as a program printed it."""

import re
from collections.abc import Iterator, Mapping, Set, Sized
from decimal import Decimal
from itertools import islice
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from mlbench._utils.limits import MAX_CATEGORIES
from mlbench.data.readers.tables.tag_cells import without_numpy_types
from mlbench.data.readers.tables.values import MISSING, is_plain_number

# [1, 2], array([1, 2], dtype=int8), (1, 2) and {1,2}. Accounts write a loss as (1,200).
_PRINTED = re.compile(
    r"(?:\w+\()?\[(.*)\](?:,[^\]]*\)|\))?|\((?=.*, )(.*)\)|\{(.*)\}",
    re.DOTALL,
)
# 'a' 'b', but not the "key": "value" of an object.
_QUOTED_ITEMS = re.compile(r"""(?!(['"])[^'"]*\1\s*:)['"].*['"]""", re.DOTALL)
# What Python and JSON print for a missing number, and what NumPy prints for those it leaves out.
GAPS = ("None", "null")
ELLIPSIS = "..."

_SAMPLE_SIZE = 200
# A column is no column of lists if so many of its first cells are none.
_FIRST_CELLS = 3


def is_blank(cell: Any) -> bool:
    """Return whether a cell is missing, or is an empty list."""
    if isinstance(cell, str):
        return len(cell) < 10 and cell.strip().lower() in (*MISSING, "none", "[]")
    if is_list_like(cell):
        return isinstance(cell, Sized) and len(cell) == 0
    return bool(pd.isna(cell))


def first_cells(column: pd.Series, count: int = _SAMPLE_SIZE) -> list[Any]:
    """Return a column's first cells that are not blank."""
    cells: list[Any] = []
    for start in range(0, len(column), _SAMPLE_SIZE):
        part = column.iloc[start : start + _SAMPLE_SIZE].to_numpy(object)
        for cell in part:
            if not is_blank(cell):
                cells.append(cell)
            if len(cells) == count:
                return cells
    return cells


def printed_items(cell: str) -> str | None:
    """Return a printed list's items with only white space between them, or None if it is none."""
    found = _PRINTED.fullmatch(cell.strip())
    if found is None:
        return None
    inside = found[found.lastindex or 0]
    if "np." in inside:
        inside = without_numpy_types(inside)
    return inside.replace(",", " ").strip()


def kind_of_lists(column: pd.Series) -> Literal["numbers", "other"] | None:
    """Say what the lists in a column hold, as its first cells show, or None if it has no lists."""
    if column.dtype.kind not in "OU" or isinstance(column.dtype, pd.CategoricalDtype):
        return None
    if not any(map(_kind_of_list, first_cells(column, _FIRST_CELLS))):
        return None
    cells = first_cells(column)
    kinds = [_kind_of_list(cell) for cell in cells]
    if 2 * kinds.count(None) > len(kinds) or _are_intervals(cells, column):
        return None
    return "numbers" if kinds.count("numbers") > kinds.count("other") else "other"


def are_categories(column: pd.Series) -> bool:
    """Return whether printed lists such as ['US', 'GB'] repeat, as a category's values do.

    Lists of numbers that have one length are vectors, however often they repeat.
    """
    cells = first_cells(column)
    if not all(isinstance(cell, str) for cell in cells) or not _repeat(cells, column):
        return False
    lists = [numbers_in(cell) for cell in set(cells)]
    return None in lists or len({len(numbers or ()) for numbers in lists}) > 1


def numbers_in(cell: Any) -> list[float] | None:
    """Return the first numbers of a list, without its gaps, or None if it holds anything else."""
    if isinstance(cell, str):
        inside = printed_items(cell)
        if inside is None:
            return None
        words = []
        for word in inside.split(maxsplit=_SAMPLE_SIZE)[:_SAMPLE_SIZE]:
            if word not in (*GAPS, ELLIPSIS, "nan", "NaN"):
                words.append(word)
        are_numbers = all(is_plain_number(word, "point") for word in words)
        return list(map(float, words)) if are_numbers else None
    if not is_list_like(cell) or isinstance(cell, Iterator | Mapping | Set):
        return None
    items = [item for item in islice(cell, _SAMPLE_SIZE) if item is not None and item is not pd.NA]
    return items if all(isinstance(item, Real | Decimal | np.bool_) for item in items) else None


def _kind_of_list(cell: Any) -> str | None:
    if numbers_in(cell) is not None:
        return "numbers"
    if not isinstance(cell, str):
        return "other" if is_list_like(cell) else None
    # Brackets alone make no list of a text such as [deleted].
    inside = printed_items(cell) or ""
    is_nested = numbers_in(inside.partition("]")[0] + "]") is not None
    return "other" if is_nested or _QUOTED_ITEMS.fullmatch(inside) else None


def _are_intervals(cells: list[Any], column: pd.Series) -> bool:
    """Return whether texts such as [0, 10] or [1] repeat, as a category's values do."""
    for cell in cells:
        numbers = numbers_in(cell) if isinstance(cell, str) else None
        if numbers is None or len(numbers) > 2:
            return False
    return _repeat(cells, column)


def _repeat(cells: list[str], column: pd.Series) -> bool:
    return 2 * len(set(cells)) <= len(cells) and column.astype(str).nunique() <= MAX_CATEGORIES
