"""mlbench compare"""

import click

from mlbench.cli.comparing import (
    TESTS,
    Request,
    comparing_arguments,
    print_comparisons,
    resamples_option,
)
from mlbench.cli.drawing import Figures, figure_options
from mlbench.cli.options import DEFAULT_RUNS, Choice, format_option
from mlbench.errors import InputError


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
    type=Choice(["scores", "pairs", "ranks", "intervals"]),
    multiple=True,
    help="Which tables to print. Repeats.  [default: scores and pairs; on one dataset, intervals; "
    "in CSV, scores]",
)
@click.option("--methods-down", is_flag=True, help="Print the scores with a row for each method.")
@click.option("--digits", type=click.IntRange(0, 12), metavar="N", help="Decimals of the scores.")
@click.option(
    "--cd-diagram", is_flag=True, help="Draw a critical-difference diagram for each metric."
)
@click.option("--panel", is_flag=True, help="Draw those diagrams together, in one figure.")
@click.option("--heat-map", is_flag=True, help="Draw each method's rank on each dataset.")
@click.option("--interval-plot", is_flag=True, help="Draw the scores and intervals on one dataset.")
@click.option("--time-plot", is_flag=True, help="Draw score against training time.")
@figure_options("[default: 3.5, which is one column; 7 for the panel]")
@format_option
def compare(
    request: Request,
    test: str | None,
    resamples: int,
    table_kinds: tuple[str, ...],
    methods_down: bool,
    digits: int | None,
    figures: Figures,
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
    comparisons = request.compare(test, resamples)
    kinds = [kind for kind, wanted in figure_kinds.items() if wanted]
    if figures.are_wanted and not kinds:
        kinds = ["interval_plot" if comparisons.standings else "cd_diagram"]
    drawn = []
    if kinds:
        from mlbench.reports.gallery import drawings

        wanted = drawings(comparisons, kinds, figures.figure_width)
        drawn = figures.save(wanted, (request.paths or [DEFAULT_RUNS])[0])
    print_comparisons(comparisons, drawn, output_format, table_kinds, digits, methods_down)
