"""Sorting the cells of a table's column into plain numbers and words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench.data.readers.tables.columns import clean_name
from mlbench.data.readers.tables.table import Table, as_text, is_sparse_dtype, is_text_dtype
from mlbench.data.readers.tables.values import is_plain_number

_USUAL_GAPS = ["", "?", "NA", "N/A", "null", "NULL"]
_CELLS_PARSED_AT_ONCE = 2**18
_BLOCK_CELLS = 2**21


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
        try:
            codes, different = pd.factorize(column)
        except (TypeError, pa.ArrowNotImplementedError):  # it holds lists
            codes, different = pd.factorize(column.astype(object).map(str, na_action="ignore"))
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


def _trimmed(cell: str) -> str:
    return cell.strip().replace("\N{MINUS SIGN}", "-")


def plain_columns(
    table: Table, positions: Sequence[int], decimal: str | None
) -> Iterator[tuple[int, Array]]:
    """Yield the position and numbers of each text column that has only plain numbers and gaps.

    This is far quicker than `Cells`. Unless `decimal` names the mark, any points are added to the
    table's evidence of it.
    """
    positions = [position for position in positions if _is_arrow_text(table.dtypes[position])]
    # Each call of pyarrow has a fixed cost, so short columns are first tried many at a time.
    step = max(_CELLS_PARSED_AT_ONCE // len(table), 1)
    for start in range(0, len(positions), step):
        group = positions[start : start + step]
        columns = [_as_arrow(table.column(position)) for position in group]
        can_join = len(group) > 1 and len({texts.type for texts in columns}) == 1
        together = _parse(table, pa.concat_arrays(columns), decimal) if can_join else None
        if together is not None:
            yield from zip(group, together.reshape(len(group), len(table)), strict=True)
            continue
        for position, texts in zip(group, columns, strict=True):
            numbers = _parse(table, texts, decimal)
            if numbers is not None:
                yield position, numbers


def _is_arrow_text(dtype: Any) -> bool:
    return is_text_dtype(dtype) and dtype.storage != "python"


def _as_arrow(column: pd.Series) -> pa.Array:
    texts = pa.array(column.array)
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()
    return texts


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


def is_numeric(dtype: Any) -> bool:
    """Return whether a column holds real numbers or booleans, and so needs no parsing."""
    return bool(dtype.kind in "biuf")


def numeric_matrix(table: Table, positions: Sequence[int]) -> tuple[list[Matrix], list[int]]:
    """Return numeric columns as CSC blocks, and the positions of those blocks' columns."""
    sparse_ones = [at for at in positions if is_sparse_dtype(table.dtypes[at])]
    dense_ones = [at for at in positions if not is_sparse_dtype(table.dtypes[at])]
    blocks = []
    if sparse_ones:
        block = sparse.csc_matrix(table.frame.iloc[:, sparse_ones].sparse.to_coo(), dtype=float)
        block.eliminate_zeros()
        blocks.append(block)
    # A few columns at a time, so that a frame of small integers is never whole as floats.
    step = max(_BLOCK_CELLS // len(table), 1)
    for start in range(0, len(dense_ones), step):
        some = table.frame.iloc[:, dense_ones[start : start + step]]
        blocks.append(sparse.csr_matrix(some.to_numpy(float, na_value=np.nan).T).T)
    return blocks, sparse_ones + dense_ones
