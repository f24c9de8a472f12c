"""Results go to standard output; progress and notes go to standard error."""

import io
import json
import shutil
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from mlbench._utils.files import kinds
from mlbench._utils.files.replacing import require_replaceable
from mlbench._utils.files.writing import distinct_file_names, require_writable, write_file
from mlbench.api.progress import tell
from mlbench.reports.tables.notebook import as_text
from mlbench.reports.tables.table import SPELLINGS, Table, encodable, in_blocks, to_text
from mlbench.runs.records.record import finite_or_null

_UNLIMITED = 100_000
_SUFFIXES = {"table": "txt", "csv": "csv", "markdown": "md", "latex": "tex"}


def show(tables: Sequence[Table], as_json: Any, output_format: str) -> None:
    """Print the tables, or the JSON that stands for them."""
    if output_format == "json":
        click.echo(json.dumps(finite_or_null(as_json), indent=2))
        return
    # These are file formats, which must hold every name exactly.
    if output_format in SPELLINGS and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    for index, table in enumerate(tables):
        if index:
            click.echo()
        if output_format == "table":
            _show_in_terminal(table)
            continue
        click.echo(SPELLINGS[output_format](table), nl=False)
        if output_format == "csv":
            for note in filter(None, table.notes):
                tell(note)


def save(tables: Sequence[Table], as_json: Any, output_format: str, folder: Path) -> list[Path]:
    """Write each table, or the JSON that stands for them all, and return the files."""
    files: dict[Path, tuple[str, kinds.Kind]] = {}
    if output_format == "json":
        text = json.dumps(finite_or_null(as_json), indent=2) + "\n"
        files[folder / "comparison.json"] = text, kinds.COMPARISON_JSON
    else:
        spell = SPELLINGS.get(output_format, lambda table: as_text([table]) + "\n")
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


def _show_in_terminal(table: Table) -> None:
    # In a pipe or a log, a row stays one line however long it is.
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _UNLIMITED
    encoding = sys.stdout.encoding or "utf-8"
    if table.title:
        click.secho(encodable(table.title, encoding), bold=True)
    if table.rows:
        blocks = (to_text(block, encoding) for block in in_blocks(table, width))
        click.echo("\n\n".join(blocks))
    if table.notes:
        notes = (encodable(note, encoding) for note in table.notes)
        click.echo("\n" + "\n".join(textwrap.fill(n, width, break_on_hyphens=False) for n in notes))
