"""The arguments that `compare` and `report` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlbench.cli.options import DEFAULT_RUNS, Choice, decimal_option, passed_as, protocol_choice

if TYPE_CHECKING:
    from mlbench.results.sources import Gathered
    from mlbench.stats.comparison import Comparison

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
    control: str | None = None
    alpha: float = 0.05
    rope: float | None = None
    missing: str = "drop-method"
    protocol: str | None = None
    pool: tuple[str, ...] = ()
    percent: tuple[Path, ...] = ()
    transpose: bool = False
    decimal: str | None = None

    def carry_out(self, test: str) -> tuple["Gathered", list["Comparison"]]:
        from mlbench.errors import InputError
        from mlbench.results.sources import Choosing, gather
        from mlbench.results.tables.reading import TableOptions
        from mlbench.stats.comparison import Testing

        if self.rope is not None and test != "bayesian":
            raise InputError("--rope belongs to --test bayesian.")
        choosing = Choosing(
            metrics=self.metrics,
            methods=self.methods,
            datasets=self.datasets,
            renames=self.renames,
            protocol=self.protocol,
            pool=self.pool,
            lower_is_better=self.lower_is_better,
            tables=TableOptions(
                decimal=self.decimal, transpose=self.transpose, percent=self.percent
            ),
        )
        gathered = gather(self.paths or (DEFAULT_RUNS,), choosing)
        testing = Testing(
            test=test,
            control=gathered.control(self.control),
            alpha=self.alpha,
            missing=self.missing,
            rope=Testing.rope if self.rope is None else self.rope,
        )
        return gathered, [gathered.comparison(metric, testing) for metric in gathered.directions]


_ARGUMENTS = [
    click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[DIR|FILE]..."),
    click.option(
        "--metric",
        "metrics",
        metavar="METRIC",
        multiple=True,
        help="A metric to compare on. Repeats.  [default: the tables', or seven usual ones]",
    ),
    click.option(
        "--method", "-m", "methods", metavar="NAME", multiple=True, help="Only these. Repeats."
    ),
    click.option(
        "--dataset", "-d", "datasets", metavar="NAME", multiple=True, help="Only these. Repeats."
    ),
    click.option(
        "--rename",
        "renames",
        metavar="[FILE:]OLD=NEW",
        multiple=True,
        help="Rename a method or a dataset, everywhere or in one table. Repeats.",
    ),
    click.option("--lower-is-better", is_flag=True, help="For metrics that mlbench does not know."),
    click.option("--control", metavar="METHOD", help="What to test against.  [default: lrml]"),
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
    click.option(
        "--protocol",
        type=protocol_choice,
        help="Which runs.  [default: the protocol with the most]",
    ),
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


comparing_arguments = passed_as("request", Request, _ARGUMENTS)
