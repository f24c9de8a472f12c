"""A score table's cells as text, as a file has them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import require_within
from mlbench.analysis.imported.headings import deviation_owner, role_of, words
from mlbench.analysis.imported.values import is_missing, split_score
from mlbench.data.readers.tables.delimited import (
    Row,
    clean_name,
    of_one_width,
    parse_rows,
    usual_width,
)

MAX_TABLE_BYTES = 50_000_000


@dataclass
class TextGrid:
    """Each row comes with its place, such as `line 3`. `title` may name the metric.

    `notes` say what was assumed, without naming the file.
    """

    source: str
    header: list[str]
    rows: list[tuple[str, list[str]]]
    title: str = ""
    notes: list[str] = field(default_factory=list)

    @classmethod
    def numbered(cls, source: str, header: Sequence[Any], rows: Any) -> "TextGrid":
        placed = [(f"row {at}", list(map(as_text, row))) for at, row in enumerate(rows, start=1)]
        return cls(source, list(map(as_text, header)), placed)

    def column(self, at: int) -> list[str]:
        return [row[at] for _, row in self.rows]


def as_text(value: Any) -> str:
    """Spell a JSON value as a cell of text."""
    return "" if value is None else str(value).strip()


def delimited_rows(source: Source) -> list[Row]:
    """Read the cells of a CSV, TSV or Markdown file, without their quotes and bold marks."""
    require_within(source.label, "its size", source.packed_size, MAX_TABLE_BYTES)
    if "\0" in source.head_text:
        raise InputError(f"{source}: it is not text. Export the table as CSV.")
    return [(line, list(map(_bare, cells))) for line, cells in parse_rows(source)[1]]


def delimited_grid(source: Source, rows: list[Row]) -> TextGrid:
    """Find the table. Its header is the last row of names above the first row of scores."""
    rows = [row for row in rows if not all(re.fullmatch(r"[-: ]*", cell) for cell in row[1])]
    scored = [at for at, (_, cells) in enumerate(rows) if _has_scores(cells)]
    long = next((at for at, (_, cells) in enumerate(rows) if _key_columns(cells)), len(rows))
    if long < min(scored, default=len(rows)):
        # Under such a header, a row that has both names is data, whatever else it holds.
        keys = _key_columns(rows[long][1])
        filled = (
            at
            for at, (_, cells) in enumerate(rows)
            if at > long and len(cells) == len(rows[long][1]) and all(cells[key] for key in keys)
        )
        scored = sorted({*scored, *filled})
    if not scored:
        raise InputError(f"{source}: it has no rows of scores. Is it complete?")
    width = usual_width([rows[at][1] for at in scored])[0]
    first = next(at for at in scored if len(rows[at][1]) >= width)
    named = [at for at in range(first) if _names_columns(rows[at][1], width)] or [first]
    start, header = _header(rows, named, width)
    end = len(rows)
    while end > named[-1] + 1 and _is_footnote(rows[end - 1][1], width):
        end -= 1
    for skipped, where in ((rows[:start], "above"), (rows[end:], "below")):
        if skipped:
            source.note(f"the text {where} the table, from line {skipped[0][0]}, was passed over.")
    body = of_one_width(
        source, iter([(rows[named[-1]][0], header), *rows[named[-1] + 1 : end]]), width
    )
    title = " ".join(cell for _, cells in rows[:start] for cell in cells).strip()
    (_, header), *placed = ((f"line {line}", cells) for line, cells in body)
    return TextGrid(source.label, header, placed, title)


def _key_columns(cells: list[str]) -> list[int]:
    """Return the places of the dataset and the method, if this is a long table's header."""
    roles = list(map(role_of, cells))
    keys = [roles.index(role) for role in ("dataset", "method") if role in roles]
    return keys if len(keys) == 2 else []


def _has_scores(cells: list[str]) -> bool:
    return not any(map(role_of, cells[:2])) and any(map(split_score, cells[1:]))


def _names_columns(cells: list[str], width: int) -> bool:
    """R writes no corner, so its header is a cell short."""
    names = cells[1:] if len(cells) >= width else cells
    return len(cells) >= width - 1 and (bool(role_of(cells[0])) or not all(map(is_missing, names)))


def _header(rows: Sequence[Row], named: Sequence[int], width: int) -> tuple[int, list[str]]:
    """Return the header's start and names. A row of `mean` and `std` joins the one above."""
    for at in named[-2:]:
        parts = list(filter(None, map(words, rows[at][1][1:])))
        if (
            at - 1 in named
            and "mean" in parts
            and all(p == "mean" or deviation_owner(p) == "" for p in parts)
        ):
            spanning: list[str] = []
            for cell in rows[at - 1][1]:
                spanning.append(cell or "".join(spanning[-1:]))
            lower = [cells for _, cells in rows[at : named[-1] + 1]]
            return at - 1, [
                " ".join(filter(None, each)) for each in zip(spanning, *lower, strict=False)
            ]
    cells = rows[named[-1]][1]
    if len(cells) < width and not role_of(cells[0]):
        return named[-1], ["", *cells]
    return named[-1], cells


def _is_footnote(cells: list[str], width: int) -> bool:
    is_sentence = len(cells[0].split()) > 2 or cells[0].startswith(("*", "†"))
    return is_sentence and not _has_scores(cells) and (len(cells) != width or not any(cells[1:]))


def _bare(cell: str) -> str:
    """Drop quotes, bold marks, and the apostrophe that keeps a spreadsheet from running a name."""
    return re.sub(r"^'(?=\s*[=+@-])", "", re.sub(r"^\*\*(.+)\*\*$", r"\1", clean_name(cell)))
