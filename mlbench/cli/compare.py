"""mlbench compare"""

from pathlib import Path

import click

from mlbench.cli.comparing import TESTS, Request, comparing_arguments, draw, print_comparisons
from mlbench.cli.options import DEFAULT_RUNS, Choice, format_option
from mlbench.errors import InputError


@click.command()
@comparing_arguments
@click.option(
    "--test",
    type=Choice([*TESTS, "bootstrap"]),
    help="The test of which methods differ.  [default: bonferroni-dunn]",
)
@click.option(
    "--resamples",
    type=click.IntRange(100, 1_000_000),
    default=2000,
    show_default=True,
    metavar="N",
    help="Of the bootstrap.",
)
@click.option(
    "--table",
    "table_kinds",
    type=Choice(["scores", "pairs", "ranks"]),
    multiple=True,
    help="Which tables to print. Repeats.  [default: scores and pairs; in CSV, scores]",
)
@click.option("--methods-down", is_flag=True, help="Print the scores with a row for each method.")
@click.option("--digits", type=click.IntRange(0, 12), metavar="N", help="Decimals of the scores.")
@click.option(
    "--cd-diagram", is_flag=True, help="Draw a critical-difference diagram for each metric."
)
@click.option("--panel", is_flag=True, help="Draw those diagrams together, in one figure.")
@click.option("--heat-map", is_flag=True, help="Draw each method's rank on each dataset.")
@click.option("--time-plot", is_flag=True, help="Draw score against training time.")
@click.option(
    "--figures",
    type=click.Path(path_type=Path, file_okay=False),
    help="Draw in this folder.  [default: figures/ in the first folder, or beside the first file]",
)
@click.option(
    "--figure-format",
    "figure_formats",
    type=Choice(["svg", "pdf", "png"]),
    multiple=True,
    help="The figures' file type. Repeats.  [default: svg]",
)
@click.option(
    "--figure-width",
    type=click.FloatRange(2.5, 30),
    metavar="INCHES",
    help="[default: 3.5, which is one column; 7 for the panel]",
)
@format_option
def compare(
    request: Request,
    test: str | None,
    resamples: int,
    table_kinds: tuple[str, ...],
    methods_down: bool,
    digits: int | None,
    figures: Path | None,
    figure_formats: tuple[str, ...],
    figure_width: float | None,
    output_format: str,
    **figure_kinds: bool,
) -> None:
    """Rank methods and test their differences.

    Reads folders of run records, and CSV, TSV or JSON score tables; the default is results/runs.
    The word `reference` stands for the runs that mlbench publishes.
    """
    if output_format == "csv" and len(set(table_kinds)) > 1:
        raise InputError("A CSV file holds one table. Give one --table.")
    comparisons = request.compare(test, resamples)
    drawn = []
    kinds = [kind for kind, wanted in figure_kinds.items() if wanted]
    if kinds or figures or figure_formats or figure_width:
        folder = figures or _beside((request.paths or [DEFAULT_RUNS])[0]) / "figures"
        drawn = draw(comparisons, kinds or ["cd_diagram"], folder, figure_formats, figure_width)
    print_comparisons(comparisons, drawn, output_format, table_kinds, digits, methods_down)


def _beside(path: Path) -> Path:
    return path if path.is_dir() else path.parent
