"""Finding the tables among the headings and sentences of a Markdown file."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from mlbench.data.files.sources import Source

# The line under a table's header, such as `|---|--:|`.
_RULE = re.compile(r"^ *\|(?: *:?-+:? *\|)+\s*?$", re.MULTILINE)
# Only a bar that is not escaped ends a cell.
_CELL = re.compile(r"((?:\\.|[^\\|])*)(?:\||$)")
_ESCAPED = re.compile(r"\\([\\`*_\[\]<>|&$~#])")


class Row(NamedTuple):
    """A line's number, and its cells."""

    line: int
    cells: list[str]


@dataclass
class MarkdownTable:
    """A table's `rows`, of which the first is its header, and the text around them.

    `above` has the lines from its heading on, or all that come before a file's first table, and
    `below` the other lines up to the next table. Each is a row of one cell.
    """

    above: list[Row]
    rows: list[Row]
    below: list[Row]

    @property
    def heading(self) -> str:
        """The heading right above it, if there is one."""
        last = self.above[-1].cells[0] if self.above else ""
        return last.lstrip("# ") if last.startswith("#") else ""


def is_markdown(source: Source) -> bool:
    """Tell whether a file starts with text that has a Markdown table."""
    return "\0" not in source.head_text and _RULE.search(source.head_text) is not None


def markdown_tables(source: Source) -> list[MarkdownTable]:
    """Return a file's tables, in order."""
    lines = [line.strip() for line in source.text().split("\n")]
    tables: list[MarkdownTable] = []
    text: list[Row] = []
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        if not line or line.startswith("```") or _RULE.match(line):
            continue
        if _RULE.match(following):
            start = _start_of_title(text) if tables else 0
            if tables:
                tables[-1].below = text[:start]
            tables.append(MarkdownTable(text[start:], [Row(number, _cells(line))], []))
            text = []
        elif tables and line.startswith("|"):
            tables[-1].rows.append(Row(number, _cells(line)))
        else:
            text.append(Row(number, [_ESCAPED.sub(r"\1", line)]))
    if tables:
        tables[-1].below = text
    return tables


def _start_of_title(text: list[Row]) -> int:
    """Find the last heading in the text between two tables. With none, it is all a title."""
    return max((at for at, row in enumerate(text) if row.cells[0].startswith("#")), default=0)


def _cells(line: str) -> list[str]:
    cells = _CELL.findall(line.removeprefix("|"))[:-1]  # the last match is the line's empty end
    return [_ESCAPED.sub(r"\1", cell.strip()) for cell in cells]
