"""mlbench compare"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlbench.cli.comparing import TESTS, Request, comparing_arguments, draw, print_comparisons
from mlbench.cli.options import DEFAULT_RUNS, Choice, format_option
from mlbench.errors import InputError

if TYPE_CHECKING:
    from mlbench.analysis.paired import PairedDifference
    from mlbench.analysis.sources import ScoreSet
    from mlbench.analysis.stats.comparison import MetricComparison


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
    score_set, results = request.carry_out(test if test in TESTS else TESTS[0])
    paired = _bootstrap(score_set, results, request, test, resamples)
    drawn = []
    kinds = [kind for kind, wanted in figure_kinds.items() if wanted]
    if kinds or figures or figure_formats or figure_width:
        folder = figures or _beside((request.paths or [DEFAULT_RUNS])[0]) / "figures"
        drawn = draw(
            score_set, results, kinds or ["cd_diagram"], folder, figure_formats, figure_width
        )
    print_comparisons(
        score_set, results, drawn, output_format, table_kinds, digits, paired, methods_down
    )


def _beside(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _bootstrap(
    score_set: "ScoreSet",
    results: Sequence["MetricComparison"],
    request: Request,
    test: str | None,
    resamples: int,
) -> dict[str, list["PairedDifference"]]:
    """It is also the default for two methods on one dataset, if their predictions were kept."""
    from mlbench.analysis.conventions import usual_control
    from mlbench.analysis.paired import bootstrap_pairs, has_predictions

    one_pair = (len(score_set.datasets), len(score_set.methods)) == (
        1,
        2,
    ) and not score_set.imported
    if test != "bootstrap" and not (
        test is None and one_pair and has_predictions(score_set.records)
    ):
        return {}
    if tabled := sorted({score.method for score in score_set.imported}):
        score_set.notes.append(
            f"A table has no predictions, so there is no interval for {', '.join(tabled)}."
        )
    control = (
        score_set.control(request.control)
        or usual_control(score_set.methods)
        or score_set.methods[0]
    )
    return {
        result.metric: bootstrap_pairs(
            score_set.records, result.metric, control, result.alpha, resamples
        )
        for result in results
        if test or (result.scores.notna().all(axis=None) and not result.metric.startswith("train-"))
    }
