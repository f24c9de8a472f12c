"""Options that several commands share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from mlbench.errors import unknown_name

DEFAULT_RUNS = Path("results/runs")

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class Choice(click.Choice):
    """A choice whose error suggests the nearest valid one."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value not in self.choices:
            self.fail(str(unknown_name("value", value, self.choices)), param, ctx)
        return value


format_option = click.option(
    "--format",
    "output_format",
    type=Choice(["table", "json", "csv", "markdown", "latex"]),
    default="table",
    show_default=True,
    help="How to print the result.",
)
mirror_option = click.option(
    "--mirror",
    metavar="DIR|URL",
    help="Download from here, where files lie as DATASET/FILE.  [default: $MLBENCH_MIRROR]",
)
decimal_option = click.option(
    "--decimal", type=Choice(["point", "comma"]), help="A table's decimal mark."
)
header_option = click.option(
    "--header/--no-header", default=None, help="Whether a table's first row names its columns."
)
tag_separator_option = click.option(
    "--tag-separator", metavar="TEXT", help="What parts the tags in a cell."
)
dates_option = click.option(
    "--dates", type=Choice(["day-first", "month-first"]), help="How 01/02/2025 is read."
)
_drop_option = click.option(
    "--drop", metavar="COLUMN", multiple=True, help="A column to leave out. Repeats."
)
_READING_OPTIONS = [
    click.option(
        "--labels",
        metavar="COLUMNS",
        help="A table's labels: N, first:N, last:N, NAME,NAME, prefix:TEXT or tags:COLUMN.",
    ),
    tag_separator_option,
    click.option("--text", metavar="COLUMN", multiple=True, help="A column of free text. Repeats."),
    click.option(
        "--group", metavar="COLUMN", help="Keep rows with one value on one side of every split."
    ),
    click.option(
        "--time", metavar="COLUMN", help="In every split, train on the past and test on the rest."
    ),
    _drop_option,
    click.option("--test", metavar="FILE", help="The test file that goes with a training file."),
    header_option,
    decimal_option,
    dates_option,
]


def passed_as(name: str, kind: Any, options: Sequence[Decorator]) -> Decorator:
    """Add options, and pass their values on as one argument, a dataclass of that kind."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def gathered(**arguments: Any) -> None:
            own = {each.name: arguments.pop(each.name) for each in fields(kind)}
            command(**{name: kind(**own)}, **arguments)

        decorated: Callable[..., None] = gathered
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


@dataclass(frozen=True)
class Files:
    """The flags that say how the files among some datasets are read."""

    labels: str | None = None
    drop: tuple[str, ...] = ()
    test: str | None = None
    header: bool | None = None
    decimal: str | None = None
    text: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    tag_separator: str | None = None
    dates: str | None = None


reading_options = passed_as("files", Files, _READING_OPTIONS)
protocol_choice = Choice(["tuned", "paper"])
