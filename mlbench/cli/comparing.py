"""What `compare`, `report` and `demo` share: their arguments and tables."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlbench.cli.options import (
    DEFAULT_RUNS,
    Choice,
    choosing_options,
    decimal_option,
    passed_as,
    protocol_option,
)
from mlbench.errors import InputError

if TYPE_CHECKING:
    from mlbench.analysis.comparisons import ComparisonSet

TESTS = ["bonferroni-dunn", "holm", "nemenyi", "wilcoxon-holm", "bayesian"]


@dataclass(frozen=True)
class Request:
    """The scores that the user named, and how they are to be tested."""

    paths: tuple[Path, ...] = ()
    metrics: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()
    renames: tuple[str, ...] = ()
    lower_is_better: bool = False
    better: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    control: str | None = None
    alpha: float = 0.05
    rope: float | None = None
    missing: str = "drop-method"
    protocol: str | None = None
    pool: tuple[str, ...] = ()
    percent: tuple[Path, ...] = ()
    transpose: bool = False
    decimal: str | None = None

    def compare(self, test: str | None = TESTS[0], resamples: int = 2000) -> "ComparisonSet":
        """Read the scores and test them. With no `test`, the one that suits them is chosen."""
        from mlbench.analysis.comparisons import compare_metrics
        from mlbench.analysis.sources import ScoreQuery, load_scores
        from mlbench.analysis.standings import BOOTSTRAP
        from mlbench.analysis.stats.comparison import StatsOptions

        if self.rope is not None and test != "bayesian":
            raise InputError("--rope belongs to --test bayesian.")
        query = ScoreQuery(**{each.name: getattr(self, each.name) for each in fields(ScoreQuery)})
        score_set = load_scores(self.paths or (DEFAULT_RUNS,), query)
        options = StatsOptions(
            test=test if test in TESTS else TESTS[0],
            control=self.control,
            alpha=self.alpha,
            missing=self.missing,
            rope=StatsOptions.rope if self.rope is None else self.rope,
        )
        bootstrap = None if test is None else test == BOOTSTRAP
        return compare_metrics(score_set, options, bootstrap, resamples)


_ARGUMENTS = [
    click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[DIR|FILE]..."),
    click.option(
        "--metric",
        "metrics",
        metavar="METRIC",
        multiple=True,
        help="A metric to compare on. Repeats.  [default: the tables', or seven usual ones]",
    ),
    choosing_options,
    click.option(
        "--rename",
        "renames",
        metavar="[FILE:]OLD=NEW",
        multiple=True,
        help="Rename a method or a dataset, everywhere or in one table. Repeats.",
    ),
    click.option("--lower-is-better", is_flag=True, help="For metrics that mlbench does not know."),
    click.option(
        "--better",
        metavar="METRIC=higher|lower",
        multiple=True,
        help="The direction of one such metric. Repeats.",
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
        help="What to test against.  [default: lrml; on one dataset, the best]",
    ),
    click.option(
        "--alpha", type=float, default=0.05, show_default=True, help="The level of significance."
    ),
    click.option(
        "--rope",
        type=float,
        help="The Bayesian test takes differences up to this for equivalent.  [default: 0.01]",
    ),
    click.option(
        "--missing",
        type=Choice(["drop-method", "drop-dataset", "rank-last"]),
        default="drop-method",
        show_default=True,
        help="What the test does about a failed or missing run.",
    ),
    protocol_option,
    click.option(
        "--pool",
        type=Choice(["generated", "protocols", "content"]),
        multiple=True,
        help="Mix generated with real data, several protocols, or versions of a dataset. Repeats.",
    ),
    click.option(
        "--percent",
        metavar="FILE",
        type=click.Path(path_type=Path),
        multiple=True,
        help="A table whose scores are percentages, without saying so. Repeats.",
    ),
    click.option("--transpose", is_flag=True, help="Wide tables have methods down, not datasets."),
    decimal_option,
]


resamples_option = click.option(
    "--resamples",
    type=click.IntRange(100, 1_000_000),
    default=2000,
    show_default=True,
    metavar="N",
    help="Of the bootstrap.",
)
comparing_arguments = passed_as("request", Request, _ARGUMENTS)


def print_comparisons(
    comparisons: "ComparisonSet",
    drawn: Sequence[Path],
    output_format: str,
    kinds: Sequence[str] = (),
    digits: int | None = None,
    methods_down: bool = False,
) -> None:
    """Print the tables of these kinds or the JSON, with the notes and the figures' paths."""
    from mlbench.api.progress import tell
    from mlbench.cli.output import show
    from mlbench.reports.comparison import all_notes, all_tables, metric_json

    score_set, results, paired = comparisons.score_set, comparisons.results, comparisons.paired
    tables = all_tables(comparisons, kinds, digits, output_format == "csv", methods_down)
    tables[-1] = replace(tables[-1], notes=[*tables[-1].notes, "", *score_set.notes])
    metrics = {
        each.metric: metric_json(
            each, paired.get(each.metric, ()), comparisons.standings.get(each.metric, ())
        )
        for each in results
    }
    as_json = {"metrics": metrics, "notes": score_set.notes, "figures": list(map(str, drawn))}
    show(tables, as_json, output_format)
    if output_format == "json":
        for note in all_notes(score_set, results):
            tell(note)
    for path in drawn:
        click.echo(f"Wrote {path}", err=output_format != "table")
