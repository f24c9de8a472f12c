"""mlbench compare"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlbench.cli.options import (
    PATH,
    choosing_options,
    condition_option,
    decimal_option,
    figure_flags,
    format_option,
    protocol_option,
    sheet_option,
    together,
)

if TYPE_CHECKING:
    from mlbench.api.printout import Printout

# `report` takes these too.
comparing_options = together(
    click.argument("paths", nargs=-1, type=PATH, metavar="[DIR|FILE]..."),
    click.option(
        "--metric",
        "metrics",
        metavar="METRIC",
        multiple=True,
        help="A metric to compare on, or seconds. Repeats.  "
        "[default: the tables', or seven usual ones]",
    ),
    choosing_options,
    condition_option,
    click.option(
        "--metric-title",
        metavar="METRIC=TITLE",
        multiple=True,
        help="What figures and a journal's tables call a metric. Repeats.",
    ),
    click.option(
        "--rename",
        metavar="[FILE:]OLD=NEW",
        multiple=True,
        help="Rename a method or a dataset, everywhere or in one table or folder. Repeats.",
    ),
    click.option("--lower-is-better", is_flag=True, help="The same as --better lower."),
    click.option(
        "--better",
        metavar="[METRIC=]higher|lower",
        multiple=True,
        help="The direction of every metric that mlbench does not know, or of one. Repeats.",
    ),
    click.option(
        "--role",
        "roles",
        metavar="ROLE=COLUMN",
        multiple=True,
        help="A table's column of the dataset, method, metric, score or repeat. FILE:ROLE=NAME, or "
        "a name such as '{method}.csv', says what a whole file holds. Repeats.",
    ),
    click.option(
        "--control",
        metavar="METHOD",
        help="What to test against.  [default: yours beside reference; else lrml; on one "
        "dataset, the best]",
    ),
    click.option("--alpha", metavar="P", help="The level of significance.  [default: 0.05]"),
    click.option(
        "--rope",
        metavar="DIFFERENCE",
        help="The Bayesian test takes differences up to this for equivalent.  [default: 0.01]",
    ),
    click.option(
        "--missing",
        metavar="[auto|rank-last|drop-dataset|drop-method]",
        help="auto ranks a failed run last, and leaves out a dataset on which a score is absent. "
        "rank-last takes a table's empty cell for a failure.  [default: auto]",
    ),
    protocol_option,
    click.option(
        "--pool",
        metavar="[generated|protocols|content]",
        multiple=True,
        help="Mix generated with real data, several protocols, or versions of a dataset. Repeats.",
    ),
    click.option(
        "--percent",
        metavar="FILE",
        type=PATH,
        multiple=True,
        help="A table whose scores are percentages, without saying so. Repeats.",
    ),
    click.option("--transpose", is_flag=True, help="Wide tables have methods down, not datasets."),
    decimal_option,
    sheet_option,
    click.option(
        "--test",
        metavar="[bonferroni-dunn|holm|nemenyi|wilcoxon-holm|bayesian|bootstrap]",
        help="The test of which methods differ.  [default: bonferroni-dunn]",
    ),
    click.option("--resamples", metavar="N", help="Of the bootstrap.  [default: 2000]"),
)


@click.command()
@comparing_options
@click.option(
    "--table",
    "tables",
    metavar="[scores|pairs|ranks|intervals|journal|totals]",
    multiple=True,
    help="Which tables to print. Repeats.  [default: scores and pairs, or the best methods of a "
    "large comparison; on one dataset, intervals; in CSV, scores]",
)
@click.option("--methods-down", is_flag=True, help="Print the scores with a row for each method.")
@click.option("--digits", metavar="N", help="Decimals of the scores.")
@click.option(
    "--curve",
    metavar="CONDITION|SETTING",
    multiple=True,
    help="Tabulate and draw the scores against hide-labels, hide-positives, flip-labels, "
    "train-share or a swept setting. Two make a heat map.",
)
@click.option(
    "--cd-diagram", is_flag=True, help="Draw a critical-difference diagram for each metric."
)
@click.option("--panel", is_flag=True, help="Draw those diagrams together, in one figure.")
@click.option("--heat-map", is_flag=True, help="Draw each method's rank on each dataset.")
@click.option("--interval-plot", is_flag=True, help="Draw the scores and intervals on one dataset.")
@click.option("--time-plot", is_flag=True, help="Draw score against training time.")
@click.option("--objective-plot", is_flag=True, help="Draw the objective by iteration.")
@figure_flags("[default: 3.5, which is one column; 7 for several panels]")
@click.option("--caption/--no-caption", default=True, help="Whether figures explain themselves.")
@click.option(
    "--out",
    type=PATH,
    metavar="DIR",
    help="Write each table to a file in this folder, and draw there too.",
)
@format_option
def compare(paths: tuple[Path, ...], output_format: str, **flags: Any) -> None:
    """Rank methods and test their differences.

    Reads folders of run records, and CSV, TSV or JSON score tables; the default is results/runs.
    On one dataset it gives each method's interval, its difference from the best, and its time.
    The word `reference` stands for the runs that mlbench publishes.
    """
    from mlbench.api.messages import tell, tell_notes
    from mlbench.api.printout import PrintoutOptions, make_printout

    options = PrintoutOptions.from_flags(flags | {"format": output_format})
    printout = make_printout(paths, options)
    if options.out is None:
        show_printout(printout, output_format)
        return
    for path in printout.files:
        tell(f"Wrote {path}")
    tell_notes(printout.notes)


def show_printout(printout: "Printout", output_format: str) -> None:
    """Print the tables or the JSON, and name the figures."""
    from mlbench.cli.output import show

    notes = printout.notes if output_format == "json" else ()  # or else the tables have them
    show(printout.tables, printout.as_json, output_format, notes)
    for path in printout.files:
        click.echo(f"Wrote {path}", err=output_format != "table")
