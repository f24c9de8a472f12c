"""Results go to standard output; progress and notes go to standard error."""

import io
import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from mlbench.api.messages import tell, tell_notes
from mlbench.notes.note import Note
from mlbench.reports.tables.base import Table
from mlbench.reports.tables.formats import FILE_FORMATS, to_terminal
from mlbench.runs.records.record import finite_or_null

_UNLIMITED = 100_000


def show(
    tables: Sequence[Table], as_json: Any, output_format: str, notes: Iterable[Note] = ()
) -> None:
    """Print the tables, or the JSON that stands for them. Their notes, and any others, follow."""
    if output_format == "json":
        click.echo(json.dumps(finite_or_null(as_json), indent=2))
    elif output_format == "table":
        _show_in_terminal(tables)
    else:
        _show_as_file(tables, output_format)
    # Markdown and LaTeX have a table's notes under it.
    if output_format not in ("markdown", "latex"):
        tell_notes(note for table in tables for note in table.notes)
    tell_notes(notes)


def _show_in_terminal(tables: Sequence[Table]) -> None:
    # In a pipe or a log, a row stays one line however long it is.
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _UNLIMITED
    texts = [to_terminal(table, width, sys.stdout.encoding or "utf-8") for table in tables]
    if any(texts):
        click.echo("\n\n".join(filter(None, texts)))


def _show_as_file(tables: Sequence[Table], output_format: str) -> None:
    # A file must hold every name exactly, whatever the terminal can show.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    click.echo("\n".join(map(FILE_FORMATS[output_format], tables)), nl=False)
    if output_format == "csv":  # it has no room for sentences
        for table in tables:
            for paragraph in table.text:
                tell(paragraph)
