"""A table and its cells, whatever format they are later written in."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from mlbench._utils.wording import FAILED
from mlbench.notes.note import Note, in_brief

# The signs that journals give to the control's significant wins and losses.
MARKS = {"win": "•", "loss": "◦"}


@dataclass(frozen=True)
class Number:
    """A number and how to show it. NaN and None are shown as a dash.

    If `scientific`, a number too small for its decimals gets an exponent. After the number come
    its `deviation`, its `rank` in brackets, and the sign of a `mark` that is in MARKS. A number
    that is missing because its method `failed` says so, since a dash means only that it is absent.
    """

    value: float | None
    decimals: int = 0
    best: bool = False
    deviation: float = math.nan
    scientific: bool = False
    rank: float = math.nan
    mark: str | None = None
    failed: bool = False

    @property
    def missing(self) -> bool:
        return self.value is None or math.isnan(self.value)

    def __str__(self) -> str:
        if self.missing:
            return FAILED if self.failed else "-"
        if self.scientific and 0 < abs(self.value or 0) < 10**-self.decimals:
            return f"{self.value:.1e}"
        spread = "" if math.isnan(self.deviation) else f" ± {self.deviation:.{self.decimals}f}"
        rank = "" if math.isnan(self.rank) else f" ({self.rank:g})"
        mark = f" {MARKS[self.mark]}" if self.mark in MARKS else ""
        return f"{self.value:z.{self.decimals}f}{spread}{rank}{mark}"


Cell = str | Number


@dataclass(frozen=True)
class Table:
    """A table, with the sentences that belong to it.

    Attributes
    ----------
    footer
        Rows that go under a rule, such as averages.
    text
        The legend and the conclusions, a paragraph apiece. They always follow the table.
    notes
        Caveats. A file has them all under the table. A terminal shows `brief_notes` once, after
        the last table.
    key_columns
        How many columns name a row. They are repeated when a wide table is split.
    name
        The stem of the table's file.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str = ""
    footer: Sequence[Sequence[Cell]] = ()
    text: Sequence[str] = field(default=(), kw_only=True)
    notes: Sequence[Note] = ()
    key_columns: int = 1
    name: str = "table"

    @property
    def body(self) -> list[Sequence[Cell]]:
        """Every row below the header."""
        return [*self.rows, *self.footer]

    @property
    def paragraphs(self) -> list[str]:
        """The text and then every note, as a file has them."""
        return [*self.text, *self.notes]

    @cached_property
    def right_aligned(self) -> list[bool]:
        """For each column, whether it is set to the right, as numbers are."""
        aligned = [False] * len(self.header)
        for row in self.rows:
            for column, cell in enumerate(row):
                if not isinstance(cell, Number):
                    continue
                if cell.mark or not math.isnan(cell.rank):
                    # Ranks and marks vary in width, and would push the digits out of line.
                    return [False] * len(self.header)
                aligned[column] = True
        return aligned

    def with_columns(self, columns: Sequence[int]) -> "Table":
        """Keep the columns at these positions, in this order."""
        return replace(
            self,
            header=[self.header[column] for column in columns],
            rows=[[row[column] for column in columns] for row in self.rows],
            footer=[[row[column] for column in columns] for row in self.footer],
        )

    def transposed(self, corner: str) -> "Table":
        """Swap the rows and columns, and head the first column with `corner`."""
        names, *rows = zip(self.header, *self.body, strict=True)
        header = [corner, *map(str, names[1:])]
        return replace(self, header=header, rows=rows, footer=(), key_columns=1)


def brief_notes(tables: Iterable[Table]) -> list[str]:
    """Choose the notes that a terminal shows after all these tables."""
    return in_brief(note for table in tables for note in table.notes)


def with_direction(title: str, higher_is_better: bool) -> str:
    """End a table's title with the way in which its scores are better."""
    return f"{title} ({'higher' if higher_is_better else 'lower'} is better)"


def with_best(cells: Sequence[Number], higher_is_better: bool) -> list[Number]:
    """Mark the best number, and any that prints the same. A number with no rival is not marked."""
    printed = {
        position: float(f"{cell.value:.{cell.decimals}f}")
        for position, cell in enumerate(cells)
        if not cell.missing
    }
    contestants = sum(cell.failed or not cell.missing for cell in cells)
    if contestants < 2 or not printed:
        return list(cells)
    best = max(printed.values()) if higher_is_better else min(printed.values())
    return [replace(cell, best=printed.get(at) == best) for at, cell in enumerate(cells)]
