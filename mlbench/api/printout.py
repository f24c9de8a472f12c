"""The tables, figures and report of a comparison, for the commands and for experiment files.

Matplotlib is imported only when something is drawn, since it is slow to import.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import field_validator

from mlbench._utils.errors import InputError
from mlbench._utils.files import kinds
from mlbench._utils.files.replacing import require_replaceable
from mlbench._utils.files.writing import distinct_file_names, require_writable, write_file
from mlbench._utils.options import FilePath, Name, Switch
from mlbench._utils.wording import option
from mlbench.analysis.comparisons import compare_metrics
from mlbench.analysis.curves import curves_of
from mlbench.analysis.gathering.score_set import ScoreSet
from mlbench.analysis.gathering.sources import ScoreSource, load_scores
from mlbench.analysis.options import DEFAULT_TEST, ComparisonOptions, CurveNames, Test
from mlbench.api.messages import tell_notes
from mlbench.api.saving import FigureOptions, save_figures
from mlbench.notes.note import Note
from mlbench.reports.tables.base import Table
from mlbench.reports.tables.comparison import (
    TableOptions,
    all_notes,
    all_tables,
    brief_tables,
    metric_json,
    stacked,
)
from mlbench.reports.tables.formats import FILE_FORMATS, to_text_file
from mlbench.reports.tables.scores import curves_json, curves_stem, curves_table
from mlbench.runs.options import DEFAULT_RUNS
from mlbench.runs.records.record import finite_or_null

if TYPE_CHECKING:
    from mlbench.reports.figures.gallery import Drawing


_FIGURE_KINDS = (
    "cd_diagram",
    "panel",
    "heat_map",
    "interval_plot",
    "time_plot",
    "objective_plot",
)
_SUFFIXES = {"table": "txt", "csv": "csv", "markdown": "md", "latex": "tex"}


class PrintoutOptions(ComparisonOptions, TableOptions, FigureOptions):
    """A comparison, with the tables and figures to make of it: the flags of `mlbench compare`."""

    curve: CurveNames = ()
    cd_diagram: Switch = False
    panel: Switch = False
    heat_map: Switch = False
    interval_plot: Switch = False
    time_plot: Switch = False
    objective_plot: Switch = False
    caption: Switch = True
    out: FilePath | None = None

    @property
    def figure_kinds(self) -> list[str]:
        """The figures that were asked for by name."""
        kinds = [kind for kind in _FIGURE_KINDS if getattr(self, kind)]
        if len(self.curve) == 2 and self.heat_map:
            kinds.remove("heat_map")  # a curve over two names is one already
        return kinds

    def refuse_conflicts(self) -> None:
        if self.format == "csv" and len(set(self.tables)) > 1:
            raise InputError(f"A CSV file holds one table. Give one {option('table')}.")
        if not self.curve:
            super().refuse_conflicts()
        elif self.test or self.tables or self.figure_kinds or self.methods_down:
            raise InputError(
                f"{option('curve')} has its own table and figure, and makes no test. For the "
                f"others, choose one level with {option('condition')}, in a comparison of its own."
            )


class ReportOptions(ComparisonOptions):
    """The flags of `mlbench report`."""

    test: Test = DEFAULT_TEST
    title: Name = "Comparison of methods"
    out: FilePath = Path("report.html")

    @field_validator("out")
    @classmethod
    def _check_suffix(cls, path: Path) -> Path:
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"the report is HTML, so give a name that ends in .html, not {path}.")
        return path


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
    score_set = load_scores(sources, options, options.curve, for_programs)
    make = _curves if options.curve else _rankings
    printout, drawings = make(score_set, options)

    figures = []
    if drawings:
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
        files = [*_save_tables(tables, as_json, options.format, options.out), *figures]
    return Printout(tables, as_json, printout.notes, files)


def write_report(sources: Sequence[ScoreSource], options: ReportOptions, command: str) -> None:
    """Write a comparison as one HTML page, which quotes the `command` that made it."""
    from mlbench.reports.html_report import render_report

    options.refuse_conflicts()
    require_replaceable(options.out, kinds.HTML_REPORT)
    comparisons = compare_metrics(load_scores(sources or [DEFAULT_RUNS], options), options)
    write_file(options.out, render_report(comparisons, options.title, command), kinds.HTML_REPORT)
    tell_notes(all_notes(comparisons.score_set, comparisons.results))


def _rankings(score_set: ScoreSet, options: PrintoutOptions) -> tuple[Printout, list["Drawing"]]:
    """Make the tables of the methods' ranks and tests, and prepare any figures."""
    comparisons = compare_metrics(score_set, options)
    is_for_terminal = options.format == "table" and options.out is None
    tables = (brief_tables if is_for_terminal else all_tables)(comparisons, options)

    metrics = {result.metric: metric_json(result) for result in comparisons.results}
    if "journal" in options.tables or "totals" in options.tables:
        for name, tally in comparisons.tallies.items():
            metrics[name]["outcomes"] = {"of": tally.control, "datasets": tally.outcomes}
    printout = Printout(tables, {"metrics": metrics}, all_notes(score_set, comparisons.results))

    figure_kinds = options.figure_kinds
    # Beside tables that are saved, a figure's format may be meant for an experiment's other parts.
    if options.wants_figures and not figure_kinds and not (options.out and options.tables):
        figure_kinds = ["interval_plot" if score_set.is_one_dataset else "cd_diagram"]
    if not figure_kinds:
        return printout, []
    from mlbench.reports.figures.gallery import drawings

    return printout, drawings(comparisons, figure_kinds, options.figure_width, options.caption)


def _curves(score_set: ScoreSet, options: PrintoutOptions) -> tuple[Printout, list["Drawing"]]:
    """Make each metric's table along the conditions or settings, and prepare its figure."""
    from mlbench.reports.figures.curves import draw_curves
    from mlbench.reports.figures.gallery import Drawing

    found = [curves_of(score_set, metric, options.curve) for metric in score_set.directions]
    by_metric = {curves.metric: curves_table(curves, options.digits) for curves in found}
    tables = list(by_metric.values())
    if options.format == "csv":
        tables = [stacked(by_metric, "-".join(["curve", *options.curve]))]
    as_json = {"curves": {curves.metric: curves_json(curves) for curves in found}}

    drawings = []
    for curves, stem in zip(found, distinct_file_names(map(curves_stem, found)), strict=True):
        draw = partial(
            draw_curves, curves, score_set.generated, options.figure_width, options.caption
        )
        drawings.append(Drawing("curve", stem, curves.metric, draw))
    return Printout(tables, as_json, [*found[0].notes, *score_set.notes]), drawings


def _save_tables(
    tables: Sequence[Table], as_json: Any, output_format: str, folder: Path
) -> list[Path]:
    """Write each table, or the JSON that stands for them all, and return the files."""
    files: dict[Path, tuple[str, kinds.Kind]] = {}
    if output_format == "json":
        text = json.dumps(finite_or_null(as_json), indent=2) + "\n"
        files[folder / "comparison.json"] = text, kinds.COMPARISON_JSON
    else:
        to_text = FILE_FORMATS.get(output_format, to_text_file)
        names = distinct_file_names(table.name for table in tables)
        for name, table in zip(names, tables, strict=True):
            path = folder / f"{name}.{_SUFFIXES[output_format]}"
            files[path] = to_text(table), _kind_of(table, output_format)

    # One refusal must not leave some tables new and the others old.
    for path, (_, kind) in files.items():
        require_replaceable(path, kind)
    require_writable(folder)
    for path, (text, kind) in files.items():
        write_file(path, text, kind)
    return list(files)


def _kind_of(table: Table, output_format: str) -> kinds.Kind:
    return {
        "table": kinds.text_table(table.title),
        "csv": kinds.csv_table(table.header),
        "markdown": kinds.MARKDOWN_TABLE,
        "latex": kinds.LATEX_TABLE,
    }[output_format]
