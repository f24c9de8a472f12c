"""One HTML page that needs no network: conclusions, tables, diagrams and the runs behind them."""

import base64
import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from mlbench import __version__
from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import counted, listed
from mlbench.analysis.gathering.beside_reference import published_and_given
from mlbench.analysis.inspection.labels import MEASURES, label_scores, reliability_by_method
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.verdicts.comparisons import ComparisonSet
from mlbench.reports.figures.gallery import KINDS, drawings
from mlbench.reports.figures.inspection import draw_f1_by_support, draw_reliability
from mlbench.reports.figures.style import figure_bytes
from mlbench.reports.html.explorer import explorer
from mlbench.reports.sentences import counted_datasets
from mlbench.reports.standings import standings_table
from mlbench.reports.tables.comparison import (
    all_notes,
    bootstrap_table,
    decimals_for,
    findings,
    pairs_table,
    ranks_table,
    scores_table,
    unrepeated_tables,
)
from mlbench.reports.tables.inspection import label_tables
from mlbench.reports.tables.runs import repeating_command
from mlbench.reports.tables.shipped import shipped_scores, shipped_tables
from mlbench.reports.tables.table import Number, printable

_PAGE = Path(__file__).with_name("assets")
# With more methods, the table of labels has only F1, and the figures only the best.
_MOST_IN_FULL = 4
# With more, a table of every score is wider than the page, and a test's conclusion a list of names.
_MOST_ACROSS = 8


@dataclass(frozen=True)
class _Picture:
    description: str
    address: str


def render_report(comparisons: ComparisonSet, title: str, command: str) -> str:
    """Write the page. `command` is shown as the one that made it."""
    environment = Environment(
        loader=FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["a_number"] = lambda cell: isinstance(cell, Number)
    environment.filters |= {"printable": printable, "settings": _settings}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    parts = ["report"] if comparisons.standings else ["report", "explorer"]
    script, style = (
        "".join((_PAGE / f"{part}.{kind}").read_text(encoding="utf-8") for part in parts)
        for kind in ("js", "css")
    )
    score_set, results = comparisons.score_set, comparisons.results
    datasets = counted_datasets(score_set.datasets, score_set.generated)
    if 1 < (ranked := len(results[0].datasets)) < len(score_set.datasets):
        datasets += f", of which {ranked} are ranked"
    return environment.get_template("report.html").render(
        title=title,
        scope=f"{counted(len(score_set.methods), 'method')} on {datasets}",
        sections=[_section(comparisons, result) for result in results],
        by_label=_by_label(comparisons) if comparisons.standings else None,
        explorer=None if comparisons.standings else explorer(comparisons),
        level=f"{100 * (1 - results[0].alpha):g}%",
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
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _leader(result: MetricComparison) -> str:
    if len(result.ranks) < 2:
        return ""
    best = min(result.ranks.values())
    names = [method for method, rank in result.ranks.items() if rank == best]
    verb = "has" if len(names) == 1 else "share"
    return f"{listed(names)} {verb} the best average rank, {best:.2f}."


def _section(comparisons: ComparisonSet, result: MetricComparison) -> dict[str, object]:
    """Gather what the page shows of one metric."""
    pairs = comparisons.paired.get(result.metric, [])
    standings = comparisons.standings.get(result.metric, [])
    *statistics, conclusion = findings(result, pairs, standings)
    kinds = ["interval_plot", "time_plot"] if comparisons.standings else ["cd_diagram"]
    if not comparisons.standings and len(result.ranks) <= _MOST_ACROSS:
        kinds += ["heat_map", "time_plot"]
    drawn = drawings(replace(comparisons, results=[result]), kinds)
    pictures = {f"{KINDS[each.kind]} for {result.metric}": each.draw for each in drawn}
    if standings:
        tables = [standings_table(result, standings, decimals_for(result))]
    elif pairs:
        tables = [scores_table(result), bootstrap_table(result.metric, pairs, result.alpha)]
    else:
        tables = [scores_table(result), *([pairs_table(result)] if result.pairs else [])]
    if not standings:
        tables[1:1] = unrepeated_tables(result)
    return {
        "metric": result.metric,
        "heading": result.heading,
        "conclusion": conclusion if standings else f"{_leader(result)} {conclusion}",
        "statistics": statistics,
        "tables": tables,
        "pictures": _pictures(pictures),
    }


def _by_label(comparisons: ComparisonSet) -> dict[str, object]:
    """Gather what the models deliver on one dataset, in all and label by label."""
    score_set, (metric, standings) = (
        comparisons.score_set,
        next(iter(comparisons.standings.items())),
    )
    drawn = [each.method for each in standings[:_MOST_IN_FULL]]
    labels, (dataset,) = label_scores(score_set.records), score_set.datasets
    bins = reliability_by_method([run for run in score_set.records if run.method in drawn])
    measures = MEASURES if len(score_set.methods) <= _MOST_IN_FULL else ["f1"]
    pictures: dict[str, Callable[[], Figure]] = {
        "Each label's F1 against its support": lambda: draw_f1_by_support(
            labels[labels["method"].isin(drawn)]
        ),
        "Reliability diagram": lambda: draw_reliability(dataset, bins),
    }
    return {
        "shipped": shipped_tables(shipped_scores(score_set.records)),
        "tables": label_tables(labels, score_set.methods, measures=measures),
        "pictures": _pictures(pictures),
        "caption": f"These are the best {len(drawn)} methods on {metric}."
        if standings[len(drawn) :]
        else "",
    }


def _pictures(by_description: Mapping[str, Callable[[], Figure]]) -> list[_Picture]:
    pictures = []
    for description, draw in by_description.items():
        with suppress(InputError):  # the scores lack what this figure shows
            content = base64.b64encode(figure_bytes(draw(), "svg")).decode()
            pictures.append(_Picture(description, f"data:image/svg+xml;base64,{content}"))
    return pictures


def _settings(values: dict[str, object]) -> str:
    spelt = (
        v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values.values()
    )
    return ", ".join(f"{name}={value}" for name, value in zip(values, spelt, strict=True))
