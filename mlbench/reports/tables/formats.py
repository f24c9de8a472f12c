"""Writing a table as terminal text, HTML, CSV, JSON, Markdown or LaTeX."""

import csv
import html
import io
import json
import math
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import click
from rich.cells import cell_len

from mlbench._utils.wording import FAILED
from mlbench.reports.tables.base import Cell, Number, Table, brief_notes
from mlbench.reports.text import printable

# For terminals whose encoding lacks these characters.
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
# A mark is the control's outcome, but a CSV file's column speaks of the rival.
_RIVALS_VERDICT = {"win": "worse", "tie": "undecided", "loss": "better"}
_LATEX_ESCAPES = str.maketrans(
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
    # pdfLaTeX knows no Greek letters in text. Unicode spells λ "lamda".
    | {
        letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    }
)
_LAST_LETTER_OF_PDFLATEX = "\u017f"


def _is_best(cell: Cell) -> bool:
    return isinstance(cell, Number) and cell.best


def encodable(text: str, encoding: str) -> str:
    """Make text printable, with stand-ins or escapes for the characters that an encoding lacks."""
    for symbol, stand_in in _STAND_INS.items():
        if symbol in text and not symbol.encode(encoding, "ignore"):
            text = text.replace(symbol, stand_in)
    return printable(text).encode(encoding, "backslashreplace").decode(encoding)


def to_terminal(table: Table, width: int, encoding: str = "utf-8") -> str:
    """Write the title, the table and its text to fit a terminal. `brief_notes` has its notes."""
    lines = []
    if table.title:
        lines.append(click.style(encodable(table.title, encoding), bold=True))
    if table.rows:
        lines.append("\n\n".join(to_text(block, encoding) for block in in_blocks(table, width)))
    if lines and table.text:
        lines.append("")
    for paragraph in table.text:
        lines.append(textwrap.fill(encodable(paragraph, encoding), width, break_on_hyphens=False))
    return "\n".join(lines)


def in_blocks(table: Table, width: int) -> list[Table]:
    """Split the columns into tables that fit the width, each repeating the key columns."""
    columns = zip(table.header, *table.body, strict=True)
    # Three more, for the gap and the star.
    widths = [3 + max(cell_len(str(cell)) for cell in column) for column in columns]
    keys = list(range(table.key_columns))
    blocks = [list(keys)]
    for column in range(table.key_columns, len(widths)):
        used = sum(widths[at] for at in blocks[-1])
        if blocks[-1] != keys and used + widths[column] > width:
            blocks.append(list(keys))
        blocks[-1].append(column)
    return [table.with_columns(block) for block in blocks]


def to_text(table: Table, encoding: str = "utf-8") -> str:
    """Align the header and rows. The best is starred as well as bold, since a log loses bold."""
    rows = [table.header, *table.body]
    has_stars = any(_is_best(cell) for row in table.body for cell in row)

    def starred(cell: Cell) -> str:
        if isinstance(cell, str) or not has_stars:
            return str(cell)
        return f"*{cell}" if cell.best else f" {cell}"

    texts = [[encodable(starred(cell), encoding) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    lines = []
    for row, row_texts in zip(rows, texts, strict=True):
        padded = []
        for column, text in enumerate(row_texts):
            gap = " " * (widths[column] - cell_len(text))
            shown = click.style(text, bold=True) if _is_best(row[column]) else text
            padded.append(gap + shown if table.right_aligned[column] else shown + gap)
        lines.append("  ".join(padded).rstrip())
    rule = encodable("─", encoding) * (sum(widths) + 2 * len(widths) - 2)
    return "\n".join([lines[0], rule, *lines[1:]])


def _plain_text(table: Table, paragraphs: Iterable[str]) -> str:
    body = click.unstyle(to_text(table)) if table.rows else ""
    parts = [printable(table.title), body, "\n".join(map(printable, paragraphs))]
    return "\n\n".join(filter(None, parts))


def to_text_file(table: Table) -> str:
    """Write the title, the table, its text and all its notes as plain text."""
    return _plain_text(table, table.paragraphs) + "\n"


def as_text(tables: Sequence[Table]) -> str:
    """Display tables at Python's prompt, with their notes in brief at the end."""
    parts = [_plain_text(table, table.text) for table in tables]
    parts.append("\n".join(map(printable, brief_notes(tables))))
    return "\n\n".join(filter(None, parts))


def as_html(tables: Sequence[Table]) -> str:
    """Display tables in a notebook, with their notes in brief at the end."""
    parts = []
    for table in tables:
        if table.title:
            parts.append(f"<p><strong>{html.escape(table.title)}</strong></p>")
        if table.rows:
            head = _html_row(table, table.header, "th")
            body = "".join(_html_row(table, row, "td") for row in table.body)
            parts.append(f"<table><thead>{head}</thead><tbody>{body}</tbody></table>")
        parts += [f"<p>{html.escape(paragraph)}</p>" for paragraph in table.text]
    parts += [f"<p>{html.escape(note)}</p>" for note in brief_notes(tables)]
    # These classes keep MathJax from reading the dollar signs in a name as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_row(table: Table, cells: Sequence[Cell], tag: str) -> str:
    elements = []
    for cell, is_right in zip(cells, table.right_aligned, strict=True):
        text = html.escape(str(cell))
        if _is_best(cell):
            text = f"<strong>{text}</strong>"
        side = "right" if is_right else "left"
        elements.append(f'<{tag} style="text-align: {side}">{text}</{tag}>')
    return f"<tr>{''.join(elements)}</tr>"


def to_csv(table: Table) -> str:
    """Write the header and rows, with numbers in full.

    A number's deviation, rank, mark and failure get columns of their own, on the right.
    """
    header = list(table.header)
    rows = [list(row) for row in table.body]
    annotations = [[_annotations(cell) for cell in row] for row in table.body]
    for suffix in ("std", "rank", "verdict", "status"):
        for column, heading in enumerate(table.header):
            if not any(suffix in of_row[column] for of_row in annotations):
                continue
            header.append(f"{heading} {suffix}")
            for row, of_row in zip(rows, annotations, strict=True):
                row.append(of_row[column].get(suffix, ""))
    return csv_lines([header, *rows])


def _annotations(cell: Cell) -> dict[str, Cell]:
    """Return what a cell shows beside its number, by the suffix of its column in a CSV file."""
    found: dict[str, Cell] = {}
    if isinstance(cell, str):
        return found
    if not math.isnan(cell.deviation):
        found["std"] = Number(cell.deviation)
    if not math.isnan(cell.rank):
        found["rank"] = Number(cell.rank)
    if cell.mark:
        found["verdict"] = _RIVALS_VERDICT[cell.mark]
    if cell.failed:
        found["status"] = FAILED
    return found


def csv_lines(rows: Iterable[Sequence[Cell | float]], separator: str = ",") -> str:
    """Write rows as CSV that is safe to open in a spreadsheet."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue()


def _csv_cell(cell: Cell | float) -> str:
    if isinstance(cell, Number):
        return "" if cell.missing else str(cell.value)
    if not isinstance(cell, str):
        return str(cell)
    text = printable(cell)
    looks_like_a_formula = text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if looks_like_a_formula else text


def joined_tags(labels: Iterable[str]) -> Callable[[Sequence[str]], str]:
    """Return a function that writes several of these labels in one cell.

    It joins them with semicolons, or writes a JSON list if any label holds a semicolon.
    """
    if any(";" in label for label in labels):
        return lambda tags: json.dumps(list(tags), ensure_ascii=False)
    return ";".join


def table_json(table: Table) -> dict[str, object]:
    """Return the title, the columns and the rows as plain values."""
    rows = [[cell if isinstance(cell, str) else cell.value for cell in row] for row in table.body]
    return {"title": table.title, "columns": list(table.header), "rows": rows}


def escape_markdown(text: str) -> str:
    """Keep Markdown from reading anything in the text as markup."""
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", printable(text))


def to_markdown(table: Table) -> str:
    """Write the title, the table, its text and its notes as Markdown."""
    parts = [f"### {escape_markdown(table.title)}"] if table.title else []
    if table.rows:
        rule = "|" + "".join("---:|" if is_right else "---|" for is_right in table.right_aligned)
        lines = [_markdown_row(table.header), rule, *map(_markdown_row, table.body)]
        parts.append("\n".join(lines))
    parts += map(escape_markdown, table.paragraphs)
    return "\n\n".join(parts) + "\n"


def _markdown_row(cells: Sequence[Cell]) -> str:
    texts = []
    for cell in cells:
        if isinstance(cell, str):
            texts.append(escape_markdown(cell))
        else:
            texts.append(f"**{cell}**" if cell.best else str(cell))
    return f"| {' | '.join(texts)} |"


def to_latex(table: Table) -> str:
    """Write a booktabs tabular. The title, the text and the notes become comments."""
    alignment = "".join("r" if is_right else "l" for is_right in table.right_aligned)
    tabular = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", _latex_row(table.header)]
    tabular += [r"\midrule", *map(_latex_row, table.rows)]
    if table.footer:
        tabular += [r"\midrule", *map(_latex_row, table.footer)]
    tabular += [r"\bottomrule", r"\end{tabular}"]

    title = [f"% {printable(table.title)}"] if table.title else []
    comments = [f"% {printable(paragraph)}" for paragraph in table.paragraphs]
    if max("".join(tabular)) > _LAST_LETTER_OF_PDFLATEX:
        comments.append("% Some names need XeLaTeX or LuaLaTeX, and a font that has their letters.")
    return "\n".join([*title, *tabular, *comments]) + "\n"


def _latex_row(cells: Sequence[Cell]) -> str:
    return " & ".join(map(_latex_cell, cells)) + r" \\"


def _latex_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        # TeX would join two hyphens into a dash.
        return re.sub(r"-(?=-)", "-{}", printable(cell).translate(_LATEX_ESCAPES))
    if cell.missing:
        return FAILED if cell.failed else "--"
    number = str(cell).translate(_LATEX_ESCAPES).replace("-", "$-$")
    return rf"\textbf{{{number}}}" if cell.best else number


FILE_FORMATS = {"csv": to_csv, "markdown": to_markdown, "latex": to_latex}
