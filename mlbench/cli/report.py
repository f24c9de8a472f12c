"""mlbench report"""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from mlbench._utils.errors import InputError
from mlbench.cli.comparing import TESTS, Request, comparing_arguments, resamples_option
from mlbench.cli.options import Choice


@click.command()
@comparing_arguments
@click.option(
    "--test",
    type=Choice([*TESTS, "bootstrap"]),
    default=TESTS[0],
    show_default=True,
    help="The test of which methods differ.",
)
@resamples_option
@click.option("--title", default="Comparison of methods", help="The page's heading.")
@click.option(
    "--out",
    type=click.Path(path_type=Path, dir_okay=False),
    default="report.html",
    show_default=True,
    metavar="FILE.html",
    help="Where to write the page.",
)
def report(request: Request, test: str, resamples: int, title: str, out: Path) -> None:
    """Write a comparison as one HTML page that needs no network.

    It reads what `mlbench compare` does.
    """
    from mlbench._utils.files import kinds
    from mlbench._utils.files.replacing import require_replaceable
    from mlbench._utils.files.writing import write_file
    from mlbench.api.progress import tell
    from mlbench.reports.html.page import render_report
    from mlbench.reports.tables.comparison import all_notes

    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out}: the report is HTML, so give a name that ends in .html.")
    require_replaceable(out, kinds.HTML_REPORT)
    comparisons = request.compare(test, resamples)
    page = render_report(comparisons, title, _command(click.get_current_context()))
    write_file(out, page, kinds.HTML_REPORT)
    for note in all_notes(comparisons.score_set, comparisons.results):
        tell(note)
    click.echo(f"Wrote {out}")


def _command(context: click.Context) -> str:
    """Spell the call again, without absolute paths, which would name the page's owner."""
    words = ["mlbench", "report"]
    for parameter in context.command.params:
        value = context.params[str(parameter.name)]
        if (
            context.get_parameter_source(str(parameter.name))
            != click.core.ParameterSource.COMMANDLINE
        ):
            continue
        flag = [max(parameter.opts, key=len)] if isinstance(parameter, click.Option) else []
        for each in value if isinstance(value, tuple) else [value]:
            words += flag if each is True else [*flag, _shareable(each, context.params["paths"])]
    return shlex.join(words)


def _shareable(value: object, paths: Sequence[Path] = ()) -> str:
    for path in paths:  # as in --rename FILE:OLD=NEW
        if isinstance(value, str) and value.startswith(f"{path}:"):
            return _shareable(path) + value.removeprefix(str(path))
    if not isinstance(value, Path) or not value.is_absolute():
        return str(value)
    return os.path.relpath(value) if value.is_relative_to(Path.cwd()) else value.name
