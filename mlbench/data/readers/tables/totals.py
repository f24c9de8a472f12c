"""Telling the row of totals with which a spreadsheet, or its CSV file, may end."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import pandas as pd

from mlbench.data.readers.tables.values import parse_number

_TOTAL = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)
# The word is looked for in so many of the first columns, and so many numbers are checked.
_MOST_COLUMNS = 30


@dataclass
class _Tally:
    """The last row's number in one column, and what the cells above it come to."""

    column: int
    decimal: str
    claimed: float
    n_decimals: int
    total: float = 0.0
    n_terms: int = 0
    n_words: int = 0

    def add(self, cells: Iterable[object]) -> None:
        for text in map(_text, cells):
            number = parse_number(text, self.decimal)
            if number is None:
                self.n_words += bool(text)
            elif number:
                self.total += number
                self.n_terms += 1

    def agrees(self) -> bool:
        """Return whether the number is the sum of several others, or the count of some texts."""
        if self.n_terms < 2:
            # The column's heading may be among the words.
            is_count = self.claimed in (self.n_words, self.n_words - 1)
            return self.n_terms == 0 and self.claimed > 1 and is_count
        # A CSV file has the numbers as they were shown, each rounded by itself.
        rounding = math.sqrt(self.n_terms) * 0.1**self.n_decimals if self.n_decimals else 0
        return math.isclose(self.claimed, self.total, abs_tol=rounding)


def may_end_with_totals(cells: pd.DataFrame) -> bool:
    """Return whether the last row is called a total. This is quick."""
    return _column_of_the_word(cells) is not None


def ends_with_totals(last_cells: pd.DataFrame, earlier: Iterable[pd.DataFrame] = ()) -> bool:
    """Return whether the last row alone is called a total, and has the total of some column.

    `earlier` are the rows above the `last_cells`, which are read only if need be.
    """
    named = _column_of_the_word(last_cells)
    if named is None:
        return False
    tallies = _tallies(last_cells.iloc[-1])
    for cells in chain(earlier, [last_cells.iloc[:-1]]):
        # A word that other rows have too is just a value, such as a tag.
        if any(_TOTAL.fullmatch(_text(cell)) for cell in cells.iloc[:, named].unique()):
            return False
        for tally in tallies:
            tally.add(cells.iloc[:, tally.column].tolist())
    return any(tally.agrees() for tally in tallies)


def _column_of_the_word(cells: pd.DataFrame) -> int | None:
    for column in range(min(cells.shape[1], _MOST_COLUMNS)):
        if _TOTAL.fullmatch(_text(cells.iat[-1, column])):
            return column
    return None


def _tallies(last_row: Iterable[object]) -> list[_Tally]:
    """Start a tally for each number, with each decimal mark that it could have."""
    tallies = []
    for column, text in enumerate(map(_text, last_row)):
        for decimal, mark in (("point", "."), ("comma", ",")):
            number = parse_number(text, decimal)
            if number:
                tallies.append(_Tally(column, decimal, number, len(text.partition(mark)[2])))
    return tallies[: 2 * _MOST_COLUMNS]


def _text(cell: object) -> str:
    return str(cell).strip()
