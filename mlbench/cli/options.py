"""The flags that several commands share, and how the long ones are interrupted.

A flag has only its name and its help. Its default and its check belong to the field of that name
in a model of options, which the command imports when it runs.
"""

import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from mlbench._utils.errors import unknown_name

PATH = click.Path(path_type=Path)

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class Choice(click.Choice):
    """A choice whose error suggests the nearest valid one."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value not in self.choices:
            self.fail(str(unknown_name("value", value, self.choices)), param, ctx)
        return value


def together(*options: Decorator) -> Decorator:
    """Make one decorator of several options, in this order."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def given_flags(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the flags that are on the command line. A switch that is not there is not False."""
    source_of = click.get_current_context().get_parameter_source
    return {name: flags[name] for name in flags if source_of(name) == ParameterSource.COMMANDLINE}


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
decimal_option = click.option("--decimal", metavar="[point|comma]", help="A table's decimal mark.")
header_option = click.option(
    "--header/--no-header", default=None, help="Whether a table's first row names its columns."
)
tag_separator_option = click.option(
    "--tag-separator", metavar="TEXT", help="What parts the tags in a cell."
)
dates_option = click.option(
    "--dates", metavar="[day-first|month-first]", help="How 01/02/2025 is read."
)
id_option = click.option("--id", metavar="COLUMN", help="The column that names the rows.")
sheet_option = click.option(
    "--sheet", metavar="NAME", multiple=True, help="A workbook's sheet to read. Repeats."
)
# The fields of `Reading`, and `test`.
reading_flags = together(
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
    id_option,
    click.option("--drop", metavar="COLUMN", multiple=True, help="A column to leave out. Repeats."),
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
    click.option(
        "--label-value",
        metavar="VALUE=MEANING",
        multiple=True,
        help="What a label's cell means: yes, no or unknown, as in blank=no or -1=unknown. "
        "Repeats.",
    ),
    click.option(
        "--drop-label",
        metavar="NAME",
        multiple=True,
        help="A label to leave out, such as a phrase that stands for no tags. Repeats.",
    ),
    click.option(
        "--vocabulary",
        metavar="FILE",
        help="A table of the labels' own words and their hierarchy, with the columns label, text "
        "and parent.",
    ),
    sheet_option,
    click.option(
        "--test", metavar="PATH", help="The test rows that go with a training file or folder."
    ),
    header_option,
    decimal_option,
    dates_option,
)


protocol_option = click.option(
    "--protocol", metavar="[tuned|paper]", help="Which runs.  [default: the protocol with the most]"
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
        help="The way of splitting rows into folds, the search's included. docs/protocols.md "
        "lists the ways.  [default: labels]",
    ),
    click.option(
        "--scale",
        metavar="[auto|by-type|columns+rows|columns|rows|none]",
        help="Scale each column by its type; or standardise columns, give rows unit length, do "
        "both or do neither.  [default: auto]",
    ),
    click.option(
        "--select",
        metavar="METRIC",
        help="The metric by which settings are chosen.  [default: average-precision]",
    ),
    click.option(
        "--threshold",
        metavar="RULE",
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
    click.option(
        "--budget",
        metavar="TIME",
        help="End with the best model found in this time, such as 90 or 5m. Each method has it on "
        "each dataset, and folds share it.",
    ),
)


# The fields of `Execution`.
execution_flags = together(
    click.option(
        "--jobs", "-j", metavar="N", help="Do N runs at once; -1 is one a core.  [default: 1]"
    ),
    click.option(
        "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, which you must trust."
    ),
    click.option(
        "--timeout", metavar="TIME", help="Fail a run that takes longer, such as 90, 10m or 2h."
    ),
    click.option(
        "--max-memory", metavar="SIZE", help="Fail a run that takes more, such as 500M or 4G."
    ),
    click.option("--force", is_flag=True, help="Repeat the runs that are finished."),
    click.option(
        "--in-process", is_flag=True, help="Start no worker, so that a debugger sees the run."
    ),
)


def figure_flags(default_width: str) -> Decorator:
    """The fields of `FigureOptions`."""
    return together(
        click.option(
            "--figures",
            type=PATH,
            metavar="DIR",
            help="Draw in this folder.  [default: figures/ in the first folder, or beside the "
            "first file]",
        ),
        click.option(
            "--figure-format",
            metavar="[svg|pdf|png]",
            multiple=True,
            help="The figures' file type. Repeats.  [default: svg]",
        ),
        click.option("--figure-width", metavar="INCHES", help=default_width),
    )


@contextmanager
def interrupted_by_sigterm() -> Iterator[None]:
    """CI and Slurm cancel a job so, and its workers must stop as they do on Ctrl-C."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
