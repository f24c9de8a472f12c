"""The tables, figures and report of a comparison, for the commands and for experiment files.

Matplotlib is imported only when something is drawn, since it is slow to import.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlbench._utils.files import kinds
from mlbench._utils.files.replacing import require_replaceable
from mlbench._utils.files.writing import distinct_file_names, write_file
from mlbench.analysis.comparisons import ComparisonSet, compare_metrics
from mlbench.analysis.curves import curves_of
from mlbench.analysis.gathering.score_set import ScoreSet
from mlbench.analysis.gathering.sources import ScoreSource, load_scores
from mlbench.analysis.stats.standings import BOOTSTRAP
from mlbench.api.compare_options import ComparisonOptions, PrintoutOptions, ReportOptions
from mlbench.api.messages import tell_notes
from mlbench.api.saving import save_figures, save_tables
from mlbench.notes.note import Note
from mlbench.reports.tables.base import Table
from mlbench.reports.tables.comparison import all_notes, all_tables, metric_json, stacked
from mlbench.runs.options import DEFAULT_RUNS

if TYPE_CHECKING:
    from mlbench.reports.figures.gallery import Drawing


@dataclass(frozen=True)
class Printout:
    """What a comparison prints, as tables or as JSON, and the files that were written for it."""

    tables: list[Table]
    as_json: dict[str, Any]
    notes: list[Note]
    files: list[Path] = field(default_factory=list)


def make_printout(sources: Sequence[ScoreSource], options: PrintoutOptions) -> Printout:
    """Compare the scores and save the figures. With `out`, save the tables too."""
    options.refuse_conflicts()
    sources = sources or [DEFAULT_RUNS]
    for_programs = options.format in ("csv", "json")
    score_set = load_scores(sources, options.query(options.curve, for_programs))
    make = _curves if options.curve else _rankings
    printout, drawings = make(score_set, options)

    figures = []
    if drawings is not None:
        first_path = sources[0] if isinstance(sources[0], Path) else DEFAULT_RUNS
        folder = options.figures or options.out or options.figure_folder(first_path)
        figures = save_figures(drawings, folder, options.figure_format)
    as_json = printout.as_json | {"notes": score_set.notes, "figures": list(map(str, figures))}

    # The notes on the scores as a whole are printed once, but every file needs its own.
    tables = [replace(table, notes=[*table.notes, *score_set.notes]) for table in printout.tables]
    if options.out is None:
        tables[:-1] = printout.tables[:-1]
        files = figures
    else:
        files = [*save_tables(tables, as_json, options.format, options.out), *figures]
    return Printout(tables, as_json, printout.notes, files)


def write_report(sources: Sequence[ScoreSource], options: ReportOptions, command: str) -> None:
    """Write a comparison as one HTML page, which quotes the `command` that made it."""
    from mlbench.reports.html_report import render_report

    options.refuse_conflicts()
    require_replaceable(options.out, kinds.HTML_REPORT)
    comparisons = rank_and_test(load_scores(sources or [DEFAULT_RUNS], options.query()), options)
    write_file(options.out, render_report(comparisons, options.title, command), kinds.HTML_REPORT)
    tell_notes(all_notes(comparisons.score_set, comparisons.results))


def rank_and_test(score_set: ScoreSet, options: ComparisonOptions) -> ComparisonSet:
    """Compare the methods on each metric of the scores."""
    bootstrap = None if options.test is None else options.test == BOOTSTRAP
    return compare_metrics(score_set, options.stats, bootstrap, options.resamples)


def _rankings(
    score_set: ScoreSet, options: PrintoutOptions
) -> tuple[Printout, "Iterable[Drawing] | None"]:
    """Make the tables of the methods' ranks and tests, and prepare any figures."""
    comparisons = rank_and_test(score_set, options)
    is_csv = options.format == "csv"
    is_for_terminal = options.format == "table" and options.out is None
    tables = all_tables(
        comparisons,
        options.tables,
        options.digits,
        is_csv,
        options.methods_down,
        brief=is_for_terminal,
    )

    metrics = {}
    for result in comparisons.results:
        name = result.metric
        pairs, standings = comparisons.paired.get(name, ()), comparisons.standings.get(name, ())
        metrics[name] = metric_json(result, pairs, standings)
    if "journal" in options.tables or "totals" in options.tables:
        for name, tally in comparisons.tallies.items():
            metrics[name]["outcomes"] = {"of": tally.control, "datasets": tally.outcomes}
    printout = Printout(tables, {"metrics": metrics}, all_notes(score_set, comparisons.results))

    figure_kinds = options.figure_kinds
    # Beside tables that are saved, a figure's format may be meant for an experiment's other parts.
    if options.wants_figures and not figure_kinds and not (options.out and options.tables):
        figure_kinds = ["interval_plot" if comparisons.standings else "cd_diagram"]
    if not figure_kinds:
        return printout, None
    from mlbench.reports.figures.gallery import drawings

    return printout, drawings(comparisons, figure_kinds, options.figure_width, options.caption)


def _curves(
    score_set: ScoreSet, options: PrintoutOptions
) -> tuple[Printout, "Iterable[Drawing] | None"]:
    """Make each metric's table along the conditions or settings, and prepare its figure."""
    from mlbench.reports.figures.curves import draw_curves
    from mlbench.reports.figures.gallery import Drawing
    from mlbench.reports.tables.scores import curves_json, curves_stem, curves_table

    over = options.query(options.curve).curves
    found = [curves_of(score_set, metric, over) for metric in score_set.directions]
    by_metric = {curves.metric: curves_table(curves, options.digits) for curves in found}
    tables = list(by_metric.values())
    if options.format == "csv":
        tables = [stacked(by_metric, "-".join(["curve", *over]))]
    as_json = {"curves": {curves.metric: curves_json(curves) for curves in found}}

    drawings = []
    for curves, stem in zip(found, distinct_file_names(map(curves_stem, found)), strict=True):
        draw = partial(
            draw_curves, curves, score_set.generated, options.figure_width, options.caption
        )
        drawings.append(Drawing("curve", stem, curves.metric, draw))
    return Printout(tables, as_json, [*found[0].notes, *score_set.notes]), drawings
