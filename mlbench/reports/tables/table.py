"""Tables, and their spelling as terminal text, CSV, Markdown and LaTeX."""

import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import click
from rich.cells import cell_len

# `compare` reads this word back as a failure.
_FAILED = "failed"
# The control's significant outcomes, with the signs that journals give them.
MARKS = {"win": "•", "loss": "◦"}
# A mark is the control's outcome, but a CSV file's column speaks of the rival.
_VERDICTS = {"win": "worse", "tie": "undecided", "loss": "better"}


@dataclass(frozen=True)
class Number:
    """A number with its display precision; NaN and None are shown as a dash.

    If `scientific`, one too small for that precision is shown with an exponent. A `rank` follows
    it in brackets, and then the sign of a `mark` that is in MARKS. One that is missing because its
    method `failed` says so, since a reader would take a dash for a score that is merely absent.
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
            return _FAILED if self.failed else "-"
        if self.scientific and 0 < abs(self.value or 0) < 10**-self.decimals:
            return f"{self.value:.1e}"
        spread = "" if math.isnan(self.deviation) else f" ± {self.deviation:.{self.decimals}f}"
        rank = "" if math.isnan(self.rank) else f" ({self.rank:g})"
        mark = f" {MARKS[self.mark]}" if self.mark in MARKS else ""
        return f"{self.value:z.{self.decimals}f}{spread}{rank}{mark}"


Cell = str | Number


def decimals_to_suit(largest: float) -> int:
    """Choose the decimals of scores up to this size."""
    if 0 < largest < 0.01:
        return min(2 - math.floor(math.log10(largest)), 12)
    return 2 if largest >= 10 else 4


def with_direction(title: str, higher_is_better: bool) -> str:
    """End a table's title with the way in which its scores are better."""
    return f"{title} ({'higher' if higher_is_better else 'lower'} is better)"


def with_best(cells: Sequence[Number], higher_is_better: bool) -> list[Number]:
    """Mark every number that prints as the best one does, unless it has no rival."""
    sign = 1 if higher_is_better else -1
    shown = [
        -math.inf if cell.missing else sign * float(f"{cell.value:.{cell.decimals}f}")
        for cell in cells
    ]
    contestants = sum(cell.failed or not cell.missing for cell in cells)
    top = max(shown) if contestants > 1 else math.inf
    return [replace(c, best=not c.missing and s == top) for c, s in zip(cells, shown, strict=True)]


@dataclass(frozen=True)
class Table:
    """`footer` rows go under a rule; `notes` follow the table, and an empty one is a gap.

    `name` is the stem of its file.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str = ""
    footer: Sequence[Sequence[Cell]] = ()
    notes: Sequence[str] = ()
    key_columns: int = 1
    name: str = "table"

    @cached_property
    def numeric(self) -> list[bool]:
        """Which columns are set to the right. Ranks and marks would push the numbers about."""
        numbers = [
            [c for c in column if isinstance(c, Number)] for column in zip(*self.rows, strict=True)
        ]
        is_ragged = any(c.mark or not math.isnan(c.rank) for column in numbers for c in column)
        return [bool(column) and not is_ragged for column in numbers] or [False] * len(self.header)


def printable(text: str) -> str:
    """Blank out control characters, so that a name cannot break a line or drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", text)


def shortened(text: str, width: int) -> str:
    """Make text printable, and cut it to so many characters."""
    text = printable(text)
    return text if len(text) <= width else f"{text[: width - 1]}…"


_STAND_INS = {
    "…": "...",
    "─": "-",
    "±": "+/-",
    "×": "x",
    "−": "-",
    "≤": "<=",
    "↓": "v",
    "θ": "theta",
    "•": "(w)",
    "◦": "(l)",
}


def encodable(text: str, encoding: str) -> str:
    """Make text printable, with stand-ins or escapes for the characters that an encoding lacks."""
    for symbol, stand_in in _STAND_INS.items():
        if symbol in text and not symbol.encode(encoding, "ignore"):
            text = text.replace(symbol, stand_in)
    return printable(text).encode(encoding, "backslashreplace").decode(encoding)


def transposed(table: Table, corner: str) -> Table:
    """Swap the rows and columns, and head the first column with `corner`."""
    header, *rows = zip(table.header, *table.rows, *table.footer, strict=True)
    return Table(
        [corner, *map(str, header[1:])], rows, table.title, notes=table.notes, name=table.name
    )


def in_blocks(table: Table, width: int) -> list[Table]:
    """Split the columns into tables that fit the width, each repeating the key columns."""
    columns = zip(table.header, *table.rows, *table.footer, strict=True)
    # Three more, for the gap and the star.
    widths = [3 + max(cell_len(str(cell)) for cell in column) for column in columns]
    keys = list(range(table.key_columns))
    blocks = [keys]
    for column in range(table.key_columns, len(widths)):
        if blocks[-1] != keys and sum(widths[at] for at in [*blocks[-1], column]) > width:
            blocks.append(keys)
        blocks[-1] = [*blocks[-1], column]
    return [
        Table(
            header=[table.header[at] for at in block],
            rows=[[row[at] for at in block] for row in table.rows],
            footer=[[row[at] for at in block] for row in table.footer],
        )
        for block in blocks
    ]


def to_text(table: Table, encoding: str = "utf-8") -> str:
    """Align the header and rows. The best is starred as well as bold, which a log loses."""
    body = [*table.rows, *table.footer]
    marked = any(isinstance(cell, Number) and cell.best for row in body for cell in row)

    def spelt(cell: Cell) -> str:
        if isinstance(cell, str):
            return cell
        if cell.best:
            return f"*{cell}"
        return f" {cell}" if marked else str(cell)

    texts = [[encodable(spelt(cell), encoding) for cell in row] for row in (table.header, *body)]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    lines = []
    for row, cells in zip(texts, (table.header, *body), strict=True):
        padded = []
        for text, cell, width, numeric in zip(row, cells, widths, table.numeric, strict=True):
            gap = " " * (width - cell_len(text))
            shown = click.style(text, bold=True) if isinstance(cell, Number) and cell.best else text
            padded.append(gap + shown if numeric else shown + gap)
        lines.append("  ".join(padded).rstrip())
    rule = encodable("─", encoding) * (sum(widths) + 2 * len(widths) - 2)
    return "\n".join([lines[0], rule, *lines[1:]])


def to_csv(table: Table) -> str:
    """Write the header and rows, with numbers in full. What stands beside them gets columns."""
    body = [*table.rows, *table.footer]

    def beside(cell: Cell) -> dict[str, Cell]:
        number = cell if isinstance(cell, Number) else Number(None)
        found: dict[str, Cell] = {}
        if not math.isnan(number.deviation):
            found["std"] = Number(number.deviation)
        if not math.isnan(number.rank):
            found["rank"] = Number(number.rank)
        if number.mark:
            found["verdict"] = _VERDICTS[number.mark]
        if number.failed:
            found["status"] = _FAILED
        return found

    extras = [list(map(beside, row)) for row in body]
    added = [
        (at, key)
        for key in ("std", "rank", "verdict", "status")
        for at in range(len(table.header))
        if any(key in row[at] for row in extras)
    ]
    rows: list[Sequence[Cell]] = [[*table.header, *(f"{table.header[at]} {k}" for at, k in added)]]
    for row, extra in zip(body, extras, strict=True):
        rows.append([*row, *(extra[at].get(key, "") for at, key in added)])
    return csv_lines(rows)


def csv_lines(rows: Iterable[Sequence[Cell | float]]) -> str:
    """Write rows as CSV that is safe to open in a spreadsheet."""

    def plain(cell: Cell | float) -> str:
        if isinstance(cell, Number):
            return "" if cell.missing else str(cell.value)
        if not isinstance(cell, str):
            return str(cell)
        # A spreadsheet would run such text as a formula.
        name = printable(cell)
        return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(plain, row) for row in rows)
    return text.getvalue()


def joined_tags(labels: Iterable[str]) -> Callable[[Sequence[str]], str]:
    """Return what writes some of these labels in one cell: with semicolons, or else as JSON."""
    if any(";" in label for label in labels):
        return lambda tags: json.dumps(list(tags), ensure_ascii=False)
    return ";".join


def table_json(table: Table) -> dict[str, object]:
    """Return the title, the columns and the rows as plain values."""

    def plain(cell: Cell) -> object:
        return cell if isinstance(cell, str) else cell.value

    rows = [list(map(plain, row)) for row in (*table.rows, *table.footer)]
    return {"title": table.title, "columns": list(table.header), "rows": rows}


def escape_markdown(text: str) -> str:
    """Keep Markdown from reading anything in the text as markup."""
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", printable(text))


def to_markdown(table: Table) -> str:
    """Write the title, the table and the notes as Markdown."""

    def line(cells: Sequence[Cell]) -> str:
        texts = (
            escape_markdown(cell) if isinstance(cell, str) else f"**{cell}**" if cell.best else cell
            for cell in cells
        )
        return f"| {' | '.join(map(str, texts))} |"

    rule = "|" + "".join("---:|" if numeric else "---|" for numeric in table.numeric)
    body = "\n".join([line(table.header), rule, *map(line, [*table.rows, *table.footer])])
    parts = [f"### {escape_markdown(table.title)}"] if table.title else []
    if table.rows:
        parts.append(body)
    parts += [escape_markdown(note) for note in table.notes if note]
    return "\n\n".join(parts) + "\n"


_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "•": r"$\bullet$",
        "◦": r"$\circ$",
        # At the start of a row, these would be read as arguments of the line break before.
        "[": "{[}",
        "*": "{*}",
    }
    # pdfLaTeX knows no Greek letters in text.
    | {
        letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    }
)


def to_latex(table: Table) -> str:
    """Write a booktabs tabular. The title and notes become comments."""

    def spelt(cell: Cell) -> str:
        if isinstance(cell, str):
            # TeX would join two hyphens into a dash.
            return re.sub(r"-(?=-)", "-{}", printable(cell).translate(_LATEX))
        if cell.missing:
            return _FAILED if cell.failed else "--"
        number = str(cell).translate(_LATEX).replace("-", "$-$")
        return rf"\textbf{{{number}}}" if cell.best else number

    def lines(rows: Sequence[Sequence[Cell]]) -> list[str]:
        return [" & ".join(map(spelt, row)) + r" \\" for row in rows]

    alignment = "".join("r" if numeric else "l" for numeric in table.numeric)
    text = [
        *([f"% {printable(table.title)}"] if table.title else []),
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *lines([table.header]),
        r"\midrule",
        *lines(table.rows),
        *([r"\midrule", *lines(table.footer)] if table.footer else []),
        r"\bottomrule",
        r"\end{tabular}",
        *(f"% {printable(note)}" for note in table.notes if note),
    ]
    if any(max(line) > "\u017f" for line in text if not line.startswith("%")):
        text.append("% Some names need XeLaTeX or LuaLaTeX, and a font that has their letters.")
    return "\n".join(text) + "\n"


SPELLINGS = {"csv": to_csv, "markdown": to_markdown, "latex": to_latex}
