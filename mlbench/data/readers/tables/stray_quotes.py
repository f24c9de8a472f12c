"""Telling a quoted text of several lines from rows that lie between two stray quotes.

Both are valid CSV. So such a cell is cut up as it would be if its quotes were plain characters,
and is refused if that gives rows like the table's own.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from mlbench.data.readers.tables.values import MISSING, is_number

# What is usual in a file is told from this many of its first lines.
_SURVEYED_LINES = 2000
# In a file of one column, line breaks are usual if one in so many rows has them.
_RARE = 20
_DIGITS = re.compile(r"\d+")

# Some of the cells of a line that may be a row, by their columns.
_Cells = dict[int, str]


class QuoteCheck:
    """It examines the rows of one file. `parse` cuts lines into rows, whatever their quotes.

    The `lines` are passed over only if a row is in doubt, and then only the first of them.
    """

    def __init__(
        self,
        lines: Iterable[str],
        separator: str,
        parse: Callable[[Iterable[str]], Iterator[list[str]]],
    ) -> None:
        self._lines, self._separator, self._parse = lines, separator, parse

    def hides_rows(self, row: Sequence[str]) -> bool:
        """Return whether some cell of a row that has several lines seems to hold other rows."""
        if len(row) == 1:
            return self._hides_lines(row[0])
        for column, cell in enumerate(row):
            # Most texts are cleared at once, by a last line that could start no row.
            if "\n" not in cell or cell.count(self._separator, cell.rfind("\n")) != column:
                continue
            would_be_rows = self._cut_up(row, column)
            if not would_be_rows:
                continue
            evidence = [self._evidence(cells, column) for cells in would_be_rows]
            if _most(map(self._are_familiar, evidence)):
                return True
            # Without values to go by, the lines must fit exactly, and the cell must be unusual.
            is_exact = cell.partition("\n")[0].count(self._separator) == len(row) - 1 - column
            is_exact = is_exact and not cell.endswith("\n")
            are_alike = _most(_are_typed_alike(cells, row) for cells in evidence)
            if is_exact and are_alike and not self._has_texts_of_several_lines:
                return True
        return False

    def _cut_up(self, row: Sequence[str], column: int) -> list[_Cells] | None:
        """Return the cells that each line has within the quotes, or None if they make no rows.

        The first line must end a row, and the last must start one. A line between them that has
        another width has no cells.
        """
        separator, n_after = self._separator, len(row) - 1 - column
        first, _, rest = row[column].partition("\n")
        between, _, last = rest.rpartition("\n")
        if last.count(separator) != column or first.count(separator) < n_after:
            return None
        would_be_rows = []
        if n_after:
            would_be_rows.append(dict(enumerate(first.rsplit(separator, n_after), start=column)))
        for line in filter(str.strip, between.split("\n")):
            cells = line.split(separator)
            would_be_rows.append(dict(enumerate(cells)) if len(cells) == len(row) else {})
        if column:
            would_be_rows.append(dict(enumerate(last.split(separator))))
        return would_be_rows if _most(map(bool, would_be_rows)) else None

    def _evidence(self, cells: _Cells, column: int) -> _Cells:
        """Return what a line has in the other columns, or nothing if it reads as prose.

        Prose and code have a space after a comma, or an indent, where the table has none.
        """
        if any(cell.startswith(" ") for cell in cells.values()) and not self._is_padded:
            return {}
        return {at: cell for at, cell in cells.items() if at != column and cell.strip()}

    def _are_familiar(self, cells: _Cells) -> bool:
        """Return whether the table has such values in these columns."""
        return bool(cells) and all((at, _form(cell)) in self._values for at, cell in cells.items())

    def _hides_lines(self, cell: str) -> bool:
        """Examine the cell of a lone column, in which any line could be a row.

        It is in doubt only if it has no paragraphs, and the file hardly uses quotes otherwise.
        """
        return "\n\n" not in cell and '"' not in cell and self._seldom_quotes

    # What is usual in the file

    @cached_property
    def _first_lines(self) -> list[str]:
        return list(islice(self._lines, _SURVEYED_LINES))

    @cached_property
    def _first_rows(self) -> list[list[str]]:
        return list(filter(None, self._parse(self._first_lines)))

    @cached_property
    def _rows_of_several_lines(self) -> list[list[str]]:
        return [row for row in self._first_rows if any("\n" in cell for cell in row)]

    @cached_property
    def _values(self) -> set[tuple[int, str]]:
        values = set[tuple[int, str]]()
        for row in self._first_rows:
            values.update((at, _form(cell)) for at, cell in enumerate(row))
        return values

    @cached_property
    def _is_padded(self) -> bool:
        lines = filter(str.strip, self._first_lines)
        return _most(
            line.count(f"{self._separator} ") == line.count(self._separator) > 0 for line in lines
        )

    @cached_property
    def _has_texts_of_several_lines(self) -> bool:
        """Whether half the rows have such a text, or some row has one that cannot be rows."""
        rows = self._rows_of_several_lines
        if 2 * len(rows) >= len(self._first_rows):
            return True
        if len(self._first_lines) == _SURVEYED_LINES:
            rows = [row for row in rows if row is not self._first_rows[-1]]  # it may be cut short
        for row in rows:
            for column, cell in enumerate(row):
                if "\n" in cell and not self._cut_up(row, column):
                    return True
        return False

    @cached_property
    def _seldom_quotes(self) -> bool:
        n_quoted = sum(line.startswith('"') for line in self._first_lines)
        n_broken = len(self._rows_of_several_lines)
        return n_quoted <= n_broken and _RARE * n_broken < len(self._first_rows)


def _form(cell: str) -> str:
    """Make values that differ only in their digits alike, as identifiers and dates do."""
    return _DIGITS.sub("0", cell.strip())


def _are_typed_alike(cells: _Cells, row: Sequence[str]) -> bool:
    """Return whether there are cells, which are numbers just where those of the row are."""
    for at, cell in cells.items():
        has_gap = cell.strip().lower() in MISSING or row[at].strip().lower() in MISSING
        if not has_gap and is_number(cell) != is_number(row[at]):
            return False
    return bool(cells)


def _most(answers: Iterable[bool]) -> bool:
    counted = list(answers)
    return 2 * sum(counted) > len(counted)
