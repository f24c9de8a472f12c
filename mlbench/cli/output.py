"""Results go to standard output; progress and notes go to standard error."""

import json
import shutil
import sys
import textwrap
from collections.abc import Sequence
from typing import Any

import click

from mlbench.api.progress import tell
from mlbench.reports.table import SPELLINGS, Table, in_blocks, printable, to_text
from mlbench.runs.record import finite_or_null

_UNLIMITED = 100_000


def show(tables: Sequence[Table], as_json: Any, output_format: str) -> None:
    """Print the tables, or the JSON that stands for them."""
    if output_format == "json":
        click.echo(json.dumps(finite_or_null(as_json), indent=2))
        return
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


def _show_in_terminal(table: Table) -> None:
    # In a pipe or a log, a row stays one line however long it is.
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _UNLIMITED
    if table.title:
        click.secho(printable(table.title), bold=True)
    if table.rows:
        blocks = (to_text(block) for block in in_blocks(table, width))
        click.echo("\n\n".join(blocks))
    if table.notes:
        notes = (textwrap.fill(printable(n), width, break_on_hyphens=False) for n in table.notes)
        click.echo("\n" + "\n".join(notes))
