"""A score table's cells as text, from a delimited file or a DataFrame."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from mlbench.analysis.tables.headings import deviation_owner, role_of, words
from mlbench.analysis.tables.values import is_missing, split_score
from mlbench.errors import InputError
from mlbench.io.delimited import (
    Row,
    clean_name,
    of_one_width,
    parse_rows,
    usual_width,
)
from mlbench.io.limits import require_within
from mlbench.io.sources import Source, encoding_of

MAX_TABLE_BYTES = 50_000_000


@dataclass
class TextGrid:
    """Each row comes with its place, such as `line 3`. `title` may name the metric."""

    source: str
    header: list[str]
    rows: list[tuple[str, list[str]]]
    title: str = ""
    notes: list[str] = field(default_factory=list)
    datasets_down: bool = False

    @classmethod
    def numbered(cls, source: str, header: Sequence[Any], rows: Any, **known: Any) -> "TextGrid":
        placed = [(f"row {at}", list(map(as_text, row))) for at, row in enumerate(rows, start=1)]
        return cls(source, list(map(as_text, header)), placed, **known)

    def column(self, at: int) -> list[str]:
        return [row[at] for _, row in self.rows]

    def note(self, text: str) -> None:
        self.notes.append(f"{Path(self.source).name}: {text}")


def as_text(value: Any) -> str:
    return "" if value is None else str(value).strip()


def delimited_grid(source: Source) -> TextGrid:
    """The header is the last row of names above the first row of scores."""
    require_within(source.label, "its size", source.packed_size, MAX_TABLE_BYTES)
    if "\0" in source.head.decode(encoding_of(source.head), "replace"):
        raise InputError(f"{source}: it is not text. Export the table as CSV.")
    rows = [(line, list(map(_bare, cells))) for line, cells in parse_rows(source)[1]]
    rows = [row for row in rows if not all(re.fullmatch(r"[-: ]*", cell) for cell in row[1])]
    scored = [at for at, (_, cells) in enumerate(rows) if _has_scores(cells)]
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
    return TextGrid(source.label, header, placed, title, source.notes)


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
    return named[-1], [""] * (len(cells) < width and not role_of(cells[0])) + cells


def _is_footnote(cells: list[str], width: int) -> bool:
    is_sentence = len(cells[0].split()) > 2 or cells[0].startswith(("*", "†"))
    return is_sentence and not _has_scores(cells) and (len(cells) != width or not any(cells[1:]))


def _bare(cell: str) -> str:
    """Drop quotes, bold marks, and the apostrophe that keeps a spreadsheet from running a name."""
    return re.sub(r"^'(?=\s*[=+@-])", "", re.sub(r"^\*\*(.+)\*\*$", r"\1", clean_name(cell)))


def frame_grid(frame: pd.DataFrame, source: str = "scores") -> TextGrid:
    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError(
            f"{source} has several levels of columns. Choose one metric, or stack them."
        )
    if frame.empty:
        raise InputError(f"{source} is empty.")
    if (
        frame.index.name
        or not pd.api.types.is_integer_dtype(frame.index)
        or not _names_its_rows(frame)
    ):
        frame = frame.reset_index(
            names=[name or "" for name in frame.index.names], allow_duplicates=True
        )
    return TextGrid.numbered(
        source, frame.columns, frame.to_numpy(object).tolist(), datasets_down=True
    )


def _names_its_rows(frame: pd.DataFrame) -> bool:
    """Whether the names are in a column, so that the index only counts."""
    first = list(map(as_text, frame.iloc[:, 0]))
    is_text = not any(map(split_score, first)) and not all(map(is_missing, first))
    return is_text or any(words(str(name)) == "dataset" for name in frame.columns)
