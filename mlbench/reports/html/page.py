"""One HTML page that needs no network: conclusions, tables, diagrams and the runs behind them."""

import base64
import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from matplotlib.figure import Figure

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.version import __version__
from mlbench._utils.wording import counted
from mlbench.analysis.gathering.caveats import published_and_given
from mlbench.analysis.inspection.labels import MEASURES, label_scores, reliability_by_method
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.verdicts.comparisons import ComparisonSet
from mlbench.reports.figures.gallery import DESCRIPTIONS, drawings
from mlbench.reports.figures.inspection import draw_f1_by_support, draw_reliability
from mlbench.reports.figures.style import figure_bytes
from mlbench.reports.html.explorer import explorer
from mlbench.reports.sentences import basis, conclusion, counted_datasets, leader
from mlbench.reports.tables.base import Number, Table
from mlbench.reports.tables.comparison import all_notes
from mlbench.reports.tables.inspection import label_tables
from mlbench.reports.tables.runs import repeating_command
from mlbench.reports.tables.scores import (
    bootstrap_table,
    pairs_table,
    ranks_table,
    scores_table,
    standings_table,
    unrepeated_table,
)
from mlbench.reports.tables.shipped import shipped_tables
from mlbench.reports.text import confidence, printable

_ASSETS = Path(__file__).with_name("assets")
# With more methods, the table of labels has only F1, and the figures only the best.
_MOST_IN_FULL = 4
# With more, a table of every score is wider than the page, so its section starts closed.
_MOST_ACROSS = 8


@dataclass(frozen=True)
class _Picture:
    description: str
    address: str


def render_report(comparisons: ComparisonSet, title: str, command: str) -> str:
    """Write the page. `command` is shown as the one that made it.

    Runs on one dataset get their intervals and labels. Several datasets get the explorer.
    """
    score_set, results = comparisons.score_set, comparisons.results
    is_one_dataset = bool(comparisons.standings)
    assets = ["report"] if is_one_dataset else ["report", "explorer"]
    script = "".join((_ASSETS / f"{name}.js").read_text(encoding="utf-8") for name in assets)
    style = "".join((_ASSETS / f"{name}.css").read_text(encoding="utf-8") for name in assets)

    datasets = counted_datasets(score_set.datasets, score_set.generated)
    ranked = len(results[0].datasets)
    if 1 < ranked < len(score_set.datasets):
        datasets += f", of which {ranked} are ranked"
    return _template().render(
        title=title,
        scope=f"{counted(len(score_set.methods), 'method')} on {datasets}",
        sections=[_section(comparisons, result) for result in results],
        by_label=_by_label(comparisons) if is_one_dataset else None,
        explorer=None if is_one_dataset else explorer(comparisons),
        level=confidence(results[0].alpha),
        mixes_machines=all(published_and_given(score_set.records)),
        is_small=len(score_set.methods) <= _MOST_ACROSS,
        ranks=ranks_table(results),
        notes=all_notes(score_set, results),
        runs=group_by(score_set.records, lambda run: run.dataset),
        tables=sorted({Path(score.source).name for score in score_set.imported}),
        repeating_command=repeating_command,
        command=command,
        version=__version__,
        style=style,
        script=script,
        # The page's security policy lets only the script with this hash run.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["a_number"] = lambda cell: isinstance(cell, Number)
    environment.filters |= {"printable": printable, "settings": _spell_settings}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html")


def _section(comparisons: ComparisonSet, result: MetricComparison) -> dict[str, object]:
    """Gather what the page shows of one metric."""
    pairs = comparisons.paired.get(result.metric, [])
    standings = comparisons.standings.get(result.metric, [])
    found = conclusion(result, pairs, standings)
    tables: list[Table | None]
    if standings:
        tables = [standings_table(result, standings)]
    else:
        found = f"{leader(result)} {found}"
        tables = [scores_table(result), unrepeated_table(result)]
        if pairs:
            tables.append(bootstrap_table(result, pairs))
        elif result.pairs:
            tables.append(pairs_table(result))

    if comparisons.standings:
        kinds = ["interval_plot", "time_plot"]
    elif len(result.ranks) <= _MOST_ACROSS:
        kinds = ["cd_diagram", "heat_map", "time_plot"]
    else:
        kinds = ["cd_diagram"]
    figures = {
        f"{DESCRIPTIONS[drawing.kind]} for {result.metric}": drawing.draw
        for drawing in drawings(replace(comparisons, results=[result]), kinds)
    }
    return {
        "metric": result.metric,
        "heading": result.heading,
        "conclusion": found,
        "statistics": basis(result, pairs, standings),
        "tables": [table for table in tables if table is not None],
        "pictures": _pictures(figures),
    }


def _by_label(comparisons: ComparisonSet) -> dict[str, object]:
    """Gather what the models deliver on one dataset, in all and label by label."""
    score_set = comparisons.score_set
    (dataset,) = score_set.datasets
    first_metric, standings = next(iter(comparisons.standings.items()))
    best = [standing.method for standing in standings[:_MOST_IN_FULL]]
    caption = ""
    if len(best) < len(standings):
        caption = f"These are the best {len(best)} methods on {first_metric}."

    labels = label_scores(score_set.records)
    labels_of_best = labels[labels["method"].isin(best)]
    bins = reliability_by_method([run for run in score_set.records if run.method in best])
    figures: dict[str, Callable[[], Figure]] = {
        "Each label's F1 against its support": lambda: draw_f1_by_support(labels_of_best),
        "Reliability diagram": lambda: draw_reliability(dataset, bins),
    }
    measures = MEASURES if len(score_set.methods) <= _MOST_IN_FULL else ["f1"]
    return {
        "shipped": shipped_tables(score_set.records),
        "tables": label_tables(labels, score_set.methods, measures=measures),
        "pictures": _pictures(figures),
        "caption": caption,
    }


def _pictures(by_description: Mapping[str, Callable[[], Figure]]) -> list[_Picture]:
    pictures = []
    for description, draw in by_description.items():
        with suppress(InputError):  # the scores lack what this figure shows
            content = base64.b64encode(figure_bytes(draw(), "svg")).decode()
            pictures.append(_Picture(description, f"data:image/svg+xml;base64,{content}"))
    return pictures


def _spell_settings(settings: Mapping[str, object]) -> str:
    assignments = []
    for name, value in settings.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        assignments.append(f"{name}={text}")
    return ", ".join(assignments)
