"""mlbench report"""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from mlbench.cli.compare import comparing_options
from mlbench.cli.options import PATH, given_flags


@click.command()
@comparing_options
@click.option("--title", help="The page's heading.  [default: Comparison of methods]")
@click.option(
    "--out", type=PATH, metavar="FILE.html", help="Where to write the page.  [default: report.html]"
)
def report(paths: tuple[Path, ...], **flags: Any) -> None:
    """Write a comparison as one HTML page that needs no network.

    It reads what `mlbench compare` does.
    """
    from mlbench.api.printout import ReportOptions, write_report

    options = ReportOptions.from_flags(flags)
    write_report(paths, options, _command_line(paths, given_flags(flags)))
    click.echo(f"Wrote {options.out}")


def _command_line(paths: Sequence[Path], given: dict[str, Any]) -> str:
    """Spell the call again, without absolute paths, which would name the page's owner."""
    words = ["mlbench", "report", *map(_shareable_path, paths)]
    for parameter in report.params:
        if parameter.name not in given:
            continue
        flag, values = max(parameter.opts, key=len), given[parameter.name]
        for value in values if parameter.multiple else [values]:
            words += [flag] if value is True else [flag, _shareable(value, paths)]
    return shlex.join(words)


def _shareable(value: str | Path, paths: Sequence[Path]) -> str:
    if isinstance(value, Path):
        return _shareable_path(value)
    for path in paths:
        if value.startswith(f"{path}:"):  # as in --rename FILE:OLD=NEW
            return _shareable_path(path) + value.removeprefix(str(path))
    return value


def _shareable_path(path: Path) -> str:
    if not path.is_absolute():
        return str(path)
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else path.name
