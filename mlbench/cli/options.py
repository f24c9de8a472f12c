"""Options that several commands share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import reduce, wraps
from pathlib import Path
from typing import Any

import click

from mlbench._utils.errors import unknown_name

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
    click.option(
        "--keep",
        metavar="COLUMN",
        multiple=True,
        help="Use it as a feature, though it looks like an identifier, a time or a label. Repeats.",
    ),
    click.option(
        "--independent",
        is_flag=True,
        help="Let splits part rows that are equal, or that share an identifier.",
    ),
    click.option(
        "--keep-unknown",
        is_flag=True,
        help="Take labels that are ? or empty for unknown, and leave them out of training and "
        "scoring.",
    ),
    click.option("--test", metavar="FILE", help="The test file that goes with a training file."),
    header_option,
    decimal_option,
    dates_option,
]


def together(*options: Decorator) -> Decorator:
    """Make one decorator of several options, in this order."""
    return lambda command: reduce(lambda done, option: option(done), reversed(options), command)


def passed_as(name: str, kind: Any, options: Sequence[Decorator]) -> Decorator:
    """Add options, and pass their values on as one argument, a dataclass of that kind."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def gathered(**arguments: Any) -> None:
            own = {each.name: arguments.pop(each.name) for each in fields(kind)}
            command(**{name: kind(**own)}, **arguments)

        return together(*options)(gathered)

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
    keep_unknown: bool = False
    keep: tuple[str, ...] = ()
    independent: bool = False


reading_options = passed_as("files", Files, _READING_OPTIONS)
protocol_choice = Choice(["tuned", "paper"])
protocol_option = click.option(
    "--protocol", type=protocol_choice, help="Which runs.  [default: the protocol with the most]"
)
choosing_options = together(
    click.option(
        "--method", "-m", "methods", metavar="NAME", multiple=True, help="Only these. Repeats."
    ),
    click.option(
        "--dataset", "-d", "datasets", metavar="NAME", multiple=True, help="Only these. Repeats."
    ),
)
condition_option = click.option(
    "--condition",
    metavar="NAME=LEVEL",
    help="Take the runs with, say, hide-labels=0.5.  [default: those with unaltered rows]",
)
trust_option = click.option(
    "--trust",
    "trusted",
    metavar="MODULE:CLASS",
    multiple=True,
    help="An estimator class of your own that the model may import. Repeats.",
)
training_options = together(
    click.option(
        "--stratify",
        metavar="NAME",
        help="The way of splitting rows into folds, the search's included. docs/splits.md "
        "lists the ways.  [default: labels]",
    ),
    click.option(
        "--scale",
        type=Choice(["auto", "by-type", "columns+rows", "columns", "rows", "none"]),
        default="auto",
        show_default=True,
        help="Scale each column by its type; or standardise columns, give rows unit length, do "
        "both or do neither.",
    ),
    click.option(
        "--select",
        metavar="METRIC",
        default="average-precision",
        show_default=True,
        help="The metric by which settings are chosen.",
    ),
    click.option(
        "--threshold",
        metavar="RULE",
        default="auto",
        help="One decision rule for all metrics: global, per-label, native or a number.",
    ),
    click.option(
        "--rule-for",
        metavar="METRIC",
        help="The metric that the model's one decision rule serves, such as macro-f1.  "
        "[default: micro-f1]",
    ),
    click.option(
        "--min-precision",
        metavar="P",
        help="In its place, tag as much as keeps micro-precision at P or more, such as 0.9.",
    ),
)
