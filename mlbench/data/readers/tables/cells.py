"""Sorting the cells of a table's column into plain numbers and words."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype
from pyarrow import compute

from mlbench._utils.arrays import Array
from mlbench.data.readers.tables.columns import clean_name
from mlbench.data.readers.tables.table import Table, as_text, is_text_dtype
from mlbench.data.readers.tables.values import is_plain_number

_USUAL_GAPS = ["", "?", "NA", "N/A", "null", "NULL"]
_CELLS_AT_ONCE = 2**18
_LONGEST_PRINTED = 20


@dataclass(frozen=True)
class Cells:
    """A column as its different cells, so that each is looked at only once.

    Parameters
    ----------
    codes : ndarray of int of shape (n_samples,)
        Each row's position among the different cells.
    stored : list
        The different cells as the table has them, with None for a missing one.
    numbers : ndarray of float
        For each, the plain number that it is, or NaN.
    words : dict of int to str
        By position, those that are no plain numbers, without spaces or quotes around them.
    """

    codes: Array
    stored: list[Any]
    numbers: Array
    words: dict[int, str]

    @classmethod
    def of(cls, column: pd.Series, decimal: str | None = None) -> "Cells":
        """Sort a column. A number with a point is plain unless `decimal` is "comma"."""
        if infer_dtype(column).startswith("mixed"):  # pandas would take True for 1
            spelt = [str(cell) if isinstance(cell, bool | np.bool_) else cell for cell in column]
            column = pd.Series(spelt, dtype=object)
        try:
            codes, different = pd.factorize(column)
        except (TypeError, pa.ArrowNotImplementedError):  # it holds lists
            codes, different = pd.factorize(column.astype(object).map(_spelt, na_action="ignore"))
        stored = different.tolist()
        if (codes < 0).any():
            codes = np.where(codes < 0, len(stored), codes)
            stored.append(None)
        numbers, words = np.full(len(stored), np.nan), {}
        for position, cell in enumerate(stored):
            if isinstance(cell, float):
                numbers[position] = cell
                continue
            text = "" if cell is None else _trimmed(str(cell))
            if is_plain_number(text, decimal or "point"):
                numbers[position] = float(text)
            else:
                words[position] = clean_name(text)
        return cls(codes.astype(np.int32), stored, numbers, words)

    @cached_property
    def texts(self) -> list[str]:
        """The different cells as text, in which 7, 7.0 and 007 are all "7"."""
        texts = []
        for position, number in enumerate(self.numbers.tolist()):
            word = self.words.get(position)
            texts.append(f"{number + 0.0:.15g}" if word is None else word)  # -0 + 0 is 0
        return texts

    @cached_property
    def spellings(self) -> list[str | None]:
        """The different cells exactly as they are written, with None for a missing one."""
        return [None if cell is None else as_text(cell) for cell in self.stored]

    @cached_property
    def counts(self) -> Array:
        """The number of rows that have each of the different cells."""
        return np.bincount(self.codes, minlength=len(self.stored))

    def first_row(self, position: int) -> int:
        """Return the first row that has one of the different cells."""
        return int(np.argmax(self.codes == position))

    def by_row(self) -> list[str]:
        """Return each row's text."""
        return list(np.array(self.texts, object)[self.codes].tolist())

    def show_decimal_mark(self, table: Table, only_points: bool = False) -> None:
        """Add what the cells show of the decimal mark to the table's evidence."""
        for position, cell in enumerate(self.stored):
            if isinstance(cell, str) and not (only_points and "," in cell):
                text = self.words.get(position) or _trimmed(cell)
                if table.decimals.is_new(text):
                    table.decimals.add(table.place(self.first_row(position)), text)


def _spelt(cell: Any) -> str:
    """Return a text that only equal cells share. NumPy is slow to print a vector, and cuts it."""
    if isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf" and cell.size > _LONGEST_PRINTED:
        return blake2b(cell.tobytes()).hexdigest()
    return str(cell)


def _trimmed(cell: str) -> str:
    return cell.strip().replace("\N{MINUS SIGN}", "-")


def plain_columns(
    table: Table, positions: Sequence[int], decimal: str | None
) -> Iterator[tuple[list[int], Array]]:
    """Yield the text columns that have only plain numbers and gaps, some at a time.

    Each item has their positions, and their numbers as columns × rows. This is far quicker than
    `Cells`. Unless `decimal` names the mark, any points are added to the table's evidence of it.
    """

    def parse_or_halve(group: list[int], texts: pa.Array) -> Iterator[tuple[list[int], Array]]:
        numbers = _parse(table, texts, decimal)
        if numbers is not None:
            yield group, numbers.reshape(len(group), len(table))
        elif len(group) > 1:
            half = len(group) // 2
            yield from parse_or_halve(group[:half], texts[: half * len(table)])
            yield from parse_or_halve(group[half:], texts[half * len(table) :])

    for _, of_one_dtype in groupby(positions, table.dtypes.__getitem__):
        for group in in_groups(table, list(of_one_dtype)):
            texts = _end_to_end(table, group)
            if texts is not None:
                yield from parse_or_halve(group, texts)


def in_groups(table: Table, positions: list[int]) -> list[list[int]]:
    """Cut a list of columns into groups that are small enough to be converted at once.

    Each call of pandas or pyarrow has a fixed cost, which a wide table must not pay by the column.
    """
    step = max(_CELLS_AT_ONCE // len(table), 1)
    return [positions[start : start + step] for start in range(0, len(positions), step)]


def _end_to_end(table: Table, group: list[int]) -> pa.Array | None:
    """Return some columns as one array of text, or None if they hold anything else."""
    dtype = table.dtypes[group[0]]
    if is_text_dtype(dtype) and dtype.storage != "python":
        chunks: list[pa.Array] = []
        for position in group:
            texts = pa.array(table.column(position).array)
            chunks += texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]
        return pa.concat_arrays(chunks)
    if dtype == np.dtype(object):
        cells = table.frame.iloc[:, group].to_numpy().ravel(order="F")
        if infer_dtype(cells) == "string":
            with suppress(pa.ArrowException, UnicodeEncodeError):
                return pa.array(cells, pa.large_string(), from_pandas=True)
    return None


def _parse(table: Table, texts: pa.Array, decimal: str | None) -> Array | None:
    """Parse columns laid end to end. pyarrow rounds as `float` does, unlike `pd.to_numeric`."""
    if decimal is None and not (table.decimals.point or table.decimals.comma):
        _show_marks(table, texts[:100], ",")
    if decimal == "comma" or (decimal is None and table.decimals.comma):
        if len(_containing(texts, ".")):
            return None
        texts, decimal = compute.replace_substring(texts, ",", "."), "comma"
    numbers = _as_floats(texts)
    if numbers is None:
        texts = compute.ascii_trim_whitespace(texts)
        is_gap = compute.is_in(texts, pa.array(_USUAL_GAPS, texts.type))
        numbers = _as_floats(compute.if_else(is_gap, None, texts))
    if numbers is not None and decimal is None:
        _show_marks(table, texts[:100], ".")  # the first few usually settle it
        _show_marks(table, texts, ".")
    return numbers


def _as_floats(texts: pa.Array) -> Array | None:
    try:
        # A failing cast goes on to the end, so a sample is tried first.
        texts.take(np.arange(0, len(texts), len(texts) // 500 + 1)).cast(pa.float64())
        return np.asarray(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _containing(texts: pa.Array, mark: str) -> pa.Array:
    return texts.filter(compute.match_substring(texts, mark))


def _show_marks(table: Table, texts: pa.Array, mark: str) -> None:
    """Add the cells that have this mark to the table's evidence, unless a point is sure."""
    if table.decimals.point:
        return
    for cell in _containing(texts, mark).unique().to_pylist():
        if table.decimals.is_new(cell):
            row = compute.index(texts, cell).as_py() % len(table)
            table.decimals.add(table.place(row), cell)
