"""Tables as Python displays them: as HTML in a notebook, and as text at a prompt."""

from collections.abc import Iterable, Sequence
from html import escape

import click

from mlbench.reports.tables.table import Cell, Number, Table, printable, to_text


def as_text(tables: Iterable[Table]) -> str:
    parts = []
    for table in tables:
        body = click.unstyle(to_text(table)) if table.rows else ""
        parts += [printable(table.title), body, "\n".join(map(printable, table.notes)).strip()]
    return "\n\n".join(filter(None, parts))


def as_html(tables: Iterable[Table]) -> str:
    parts = []
    for table in tables:
        if table.title:
            parts.append(f"<p><strong>{escape(table.title)}</strong></p>")
        if table.rows:
            head = _row(table, table.header, "th")
            body = "".join(_row(table, row, "td") for row in (*table.rows, *table.footer))
            parts.append(f"<table><thead>{head}</thead><tbody>{body}</tbody></table>")
        parts += [f"<p>{escape(note)}</p>" for note in table.notes if note]
    # These classes keep MathJax from reading the dollar signs in a name as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _row(table: Table, cells: Sequence[Cell], tag: str) -> str:
    spelt = []
    for cell, numeric in zip(cells, table.numeric, strict=True):
        text = escape(str(cell))
        if isinstance(cell, Number) and cell.best:
            text = f"<strong>{text}</strong>"
        spelt.append(f'<{tag} style="text-align: {"right" if numeric else "left"}">{text}</{tag}>')
    return f"<tr>{''.join(spelt)}</tr>"
