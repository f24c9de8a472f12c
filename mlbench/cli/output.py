"""Results go to standard output; progress and notes go to standard error."""

import io
import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from mlbench._utils.files import kinds
from mlbench._utils.files.replacing import require_replaceable
from mlbench._utils.files.writing import distinct_file_names, require_writable, write_file
from mlbench.api.messages import tell, tell_notes
from mlbench.notes.note import Note
from mlbench.reports.tables.base import Table
from mlbench.reports.tables.formats import FILE_FORMATS, to_terminal, to_text_file
from mlbench.runs.records.record import finite_or_null

_UNLIMITED = 100_000
_SUFFIXES = {"table": "txt", "csv": "csv", "markdown": "md", "latex": "tex"}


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
        tell_notes(note for table in tables for note in table.notes if isinstance(note, Note))
    tell_notes(notes)


def _show_in_terminal(tables: Sequence[Table]) -> None:
    # In a pipe or a log, a row stays one line however long it is.
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _UNLIMITED
    tables = [replace(table, text=[*table.text, *_uncoded(table)]) for table in tables]
    texts = [to_terminal(table, width, sys.stdout.encoding or "utf-8") for table in tables]
    if any(texts):
        click.echo("\n\n".join(filter(None, texts)))


def _uncoded(table: Table) -> list[str]:  # TRANSITION
    return [note for note in table.notes if note and not isinstance(note, Note)]


def _show_as_file(tables: Sequence[Table], output_format: str) -> None:
    # A file must hold every name exactly, whatever the terminal can show.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    click.echo("\n".join(map(FILE_FORMATS[output_format], tables)), nl=False)
    if output_format == "csv":  # it has no room for sentences
        for table in tables:
            for paragraph in (*table.text, *_uncoded(table)):
                tell(paragraph)


def save(tables: Sequence[Table], as_json: Any, output_format: str, folder: Path) -> list[Path]:
    """Write each table, or the JSON that stands for them all, and return the files."""
    files: dict[Path, tuple[str, kinds.Kind]] = {}
    if output_format == "json":
        text = json.dumps(finite_or_null(as_json), indent=2) + "\n"
        files[folder / "comparison.json"] = text, kinds.COMPARISON_JSON
    else:
        spell = FILE_FORMATS.get(output_format, to_text_file)
        names = distinct_file_names(table.name for table in tables)
        for name, table in zip(names, tables, strict=True):
            path = folder / f"{name}.{_SUFFIXES[output_format]}"
            files[path] = spell(table), _kind_of(table, output_format)
    # One refusal must not leave some tables new and the others old.
    for path, (_, kind) in files.items():
        require_replaceable(path, kind)
    require_writable(folder)
    for path, (text, kind) in files.items():
        write_file(path, text, kind)
    return list(files)


def _kind_of(table: Table, output_format: str) -> kinds.Kind:
    return {
        "table": kinds.text_table(table.title),
        "csv": kinds.csv_table(table.header),
        "markdown": kinds.MARKDOWN_TABLE,
        "latex": kinds.LATEX_TABLE,
    }[output_format]
