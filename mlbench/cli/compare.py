"""mlbench compare"""

from dataclasses import replace
from pathlib import Path

import click

from mlbench._utils.errors import InputError
from mlbench.cli.comparing import (
    FOR_PROGRAMS,
    TESTS,
    Printout,
    Request,
    comparing_arguments,
    of_comparisons,
    of_curves,
    resamples_option,
)
from mlbench.cli.drawing import Figures, figure_options
from mlbench.cli.options import DEFAULT_RUNS, Choice, format_option

# Under this key, the context tells an experiment file which files `--out` got.
WRITTEN = "mlbench.written"


@click.command()
@comparing_arguments
@click.option(
    "--test",
    type=Choice([*TESTS, "bootstrap"]),
    help="The test of which methods differ.  [default: bonferroni-dunn]",
)
@resamples_option
@click.option(
    "--table",
    "table_kinds",
    type=Choice(["scores", "pairs", "ranks", "intervals", "journal", "totals"]),
    multiple=True,
    help="Which tables to print. Repeats.  [default: scores and pairs; on one dataset, intervals; "
    "in CSV, scores]",
)
@click.option("--methods-down", is_flag=True, help="Print the scores with a row for each method.")
@click.option("--digits", type=click.IntRange(0, 12), metavar="N", help="Decimals of the scores.")
@click.option(
    "--curve",
    "curves",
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
@figure_options("[default: 3.5, which is one column; 7 for several panels]")
@click.option("--caption/--no-caption", default=True, help="Whether figures explain themselves.")
@click.option(
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    help="Write each table to a file in this folder, and draw there too.",
)
@format_option
def compare(
    request: Request,
    test: str | None,
    resamples: int,
    table_kinds: tuple[str, ...],
    methods_down: bool,
    digits: int | None,
    curves: tuple[str, ...],
    figures: Figures,
    caption: bool,
    out: Path | None,
    output_format: str,
    **figure_kinds: bool,
) -> None:
    """Rank methods and test their differences.

    Reads folders of run records, and CSV, TSV or JSON score tables; the default is results/runs.
    On one dataset it gives each method's interval, its difference from the best, and its time.
    The word `reference` stands for the runs that mlbench publishes.
    """
    if output_format == "csv" and len(set(table_kinds)) > 1:
        raise InputError("A CSV file holds one table. Give one --table.")
    kinds = [kind for kind, wanted in figure_kinds.items() if wanted]
    is_csv, width = output_format == "csv", figures.figure_width
    printout: Printout
    if curves:
        if len(",".join(curves).split(",")) == 2 and "heat_map" in kinds:
            kinds.remove("heat_map")
        if test or table_kinds or kinds or methods_down:
            raise InputError(
                "--curve has its own table and figure, and makes no test. For the others, choose "
                "one level with --condition, in a command of its own."
            )
        printout = of_curves(request, curves, digits, output_format, width, caption)
    else:
        comparisons = request.compare(test, resamples, output_format in FOR_PROGRAMS)
        if figures.are_wanted and not kinds and not (out and table_kinds):
            kinds = ["interval_plot" if comparisons.standings else "cd_diagram"]
        printout = of_comparisons(comparisons, table_kinds, digits, is_csv, methods_down)
        if kinds:
            from mlbench.reports.figures.gallery import drawings

            printout.drawings = drawings(comparisons, kinds, width, caption)
    figures = replace(figures, figures=figures.figures or out)
    drawn = figures.save(printout.drawings, (request.paths or [DEFAULT_RUNS])[0])
    if out is None:
        printout.show(drawn, output_format)
    else:
        click.get_current_context().meta[WRITTEN] = printout.save(out, drawn, output_format)
