"""What `compare`, `report` and `demo` share: their arguments and tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlbench._utils.errors import InputError
from mlbench.cli.options import (
    DEFAULT_RUNS,
    Choice,
    choosing_options,
    condition_option,
    decimal_option,
    passed_as,
    protocol_option,
)

if TYPE_CHECKING:
    from mlbench.analysis.gathering.sources import ScoreSet
    from mlbench.analysis.verdicts.comparisons import ComparisonSet
    from mlbench.reports.figures.gallery import Drawing
    from mlbench.reports.tables.table import Table

TESTS = ["bonferroni-dunn", "holm", "nemenyi", "wilcoxon-holm", "bayesian"]
FOR_PROGRAMS = ("csv", "json")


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
    missing: str = "auto"
    protocol: str | None = None
    pool: tuple[str, ...] = ()
    percent: tuple[Path, ...] = ()
    transpose: bool = False
    decimal: str | None = None
    condition: str | None = None
    titles: tuple[str, ...] = ()

    def scores(self, curves: tuple[str, ...] = (), for_programs: bool = False) -> "ScoreSet":
        from mlbench.analysis.gathering.sources import ScoreQuery, load_scores

        known: dict[str, Any] = vars(self) | {"curves": curves, "for_programs": for_programs}
        given = {each.name: known[each.name] for each in fields(ScoreQuery)}
        return load_scores(self.paths or (DEFAULT_RUNS,), ScoreQuery(**given))

    def compare(
        self, test: str | None = TESTS[0], resamples: int = 2000, for_programs: bool = False
    ) -> "ComparisonSet":
        """Read the scores and test them. With no `test`, the one that suits them is chosen."""
        from mlbench.analysis.stats.comparison import StatsOptions
        from mlbench.analysis.verdicts.comparisons import compare_metrics
        from mlbench.analysis.verdicts.standings import BOOTSTRAP

        if self.rope is not None and test != "bayesian":
            raise InputError("--rope belongs to --test bayesian.")
        score_set = self.scores(for_programs=for_programs)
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
        help="A metric to compare on, or seconds. Repeats.  "
        "[default: the tables', or seven usual ones]",
    ),
    choosing_options,
    condition_option,
    click.option(
        "--metric-title",
        "titles",
        metavar="METRIC=TITLE",
        multiple=True,
        help="What figures and a journal's tables call a metric. Repeats.",
    ),
    click.option(
        "--rename",
        "renames",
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
        type=Choice(["auto", "rank-last", "drop-dataset", "drop-method"]),
        default="auto",
        show_default=True,
        help="auto ranks a failed run last, and leaves out a dataset on which a score is absent. "
        "rank-last takes a table's empty cell for a failure.",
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


@dataclass
class Printout:
    """What a comparison prints, in any format, and what it draws."""

    tables: "list[Table]"
    as_json: dict[str, Any]
    notes: list[str]
    drawings: "Iterable[Drawing]" = ()

    def show(self, drawn: Sequence[Path], output_format: str) -> None:
        """Print the tables or the JSON, with the notes and the figures' paths."""
        from mlbench.api.progress import tell
        from mlbench.cli.output import show

        *others, last = self.tables
        last = replace(last, notes=[*last.notes, "", *self.as_json["notes"]])
        show([*others, last], self.as_json | {"figures": list(map(str, drawn))}, output_format)
        for note in self.notes if output_format == "json" else ():
            tell(note)
        for path in drawn:
            click.echo(f"Wrote {path}", err=output_format != "table")

    def save(self, folder: Path, drawn: Sequence[Path], output_format: str) -> list[Path]:
        """Write each table to a file of its own, with all the notes that bear on it."""
        from mlbench.api.progress import tell
        from mlbench.cli.output import save

        tables = [replace(t, notes=[*t.notes, *self.as_json["notes"]]) for t in self.tables]
        as_json = self.as_json | {"figures": list(map(str, drawn))}
        written = save(tables, as_json, output_format, folder)
        for line in (*self.notes, *(f"Wrote {path}" for path in (*written, *drawn))):
            tell(line)
        return [*written, *drawn]


def of_comparisons(
    comparisons: "ComparisonSet",
    kinds: Sequence[str] = (),
    digits: int | None = None,
    is_csv: bool = False,
    methods_down: bool = False,
) -> Printout:
    """Make the tables of these kinds, and the JSON."""
    from mlbench.reports.tables.comparison import all_notes, all_tables, metric_json

    score_set, results, paired = comparisons.score_set, comparisons.results, comparisons.paired
    metrics = {
        each.metric: metric_json(
            each, paired.get(each.metric, ()), comparisons.standings.get(each.metric, ())
        )
        for each in results
    }
    for metric, tally in comparisons.tallies.items() if {"journal", "totals"} & {*kinds} else ():
        metrics[metric]["outcomes"] = {"of": tally.control, "datasets": tally.outcomes}
    tables = all_tables(comparisons, kinds, digits, is_csv, methods_down)
    as_json = {"metrics": metrics, "notes": score_set.notes}
    return Printout(tables, as_json, all_notes(score_set, results))


def of_curves(
    request: Request,
    texts: Sequence[str],
    digits: int | None,
    output_format: str,
    width: float | None,
    caption: bool,
) -> Printout:
    """Make each metric's table and figure over the conditions or settings that the texts name."""
    from mlbench._utils.files.writing import distinct_file_names
    from mlbench.analysis.gathering.naming import split_list
    from mlbench.analysis.verdicts.curves import curves_of
    from mlbench.reports.curves import curves_json, curves_table, draw_curves, file_stem
    from mlbench.reports.figures.gallery import Drawing
    from mlbench.reports.tables.comparison import stacked

    over, is_csv = tuple(split_list(texts)), output_format == "csv"
    score_set = request.scores(over, output_format in FOR_PROGRAMS)
    found = {metric: curves_of(score_set, metric, over) for metric in score_set.directions}
    tables = {metric: curves_table(each, digits) for metric, each in found.items()}
    curves = {metric: curves_json(each) for metric, each in found.items()}
    stems = distinct_file_names(map(file_stem, found.values()))
    return Printout(
        [stacked(tables, "-".join(["curve", *over]))] if is_csv else list(tables.values()),
        {"curves": curves, "notes": score_set.notes},
        [*next(iter(found.values())).notes, *score_set.notes],
        [
            Drawing(
                "curve",
                stem,
                each.metric,
                partial(draw_curves, each, score_set.generated, width, caption),
            )
            for stem, each in zip(stems, found.values(), strict=True)
        ],
    )
