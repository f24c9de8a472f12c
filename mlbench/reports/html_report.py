"""One HTML page that needs no network: conclusions, tables, diagrams and the runs behind them."""

import base64
import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from matplotlib.figure import Figure

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.version import __version__
from mlbench._utils.wording import counted
from mlbench.analysis.comparisons import ComparisonSet
from mlbench.analysis.gathering.caveats import published_and_given
from mlbench.analysis.gathering.score_set import ScoreSet
from mlbench.analysis.inspection import MEASURES, label_scores, label_texts, reliability_by_method
from mlbench.analysis.kinds import (
    OTHER,
    SIZES,
    domain_of,
    family_of,
    size_of,
    training_rows,
)
from mlbench.analysis.label_groups import scores_by_depth, scores_by_frequency
from mlbench.analysis.scores import cells, have_many_labels, why_incomplete
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.overview import Overview
from mlbench.methods.registry import FAMILIES
from mlbench.reports.figures.gallery import DESCRIPTIONS, drawings
from mlbench.reports.figures.inspection import draw_f1_by_support, draw_reliability
from mlbench.reports.figures.style import figure_bytes
from mlbench.reports.sentences import (
    basis,
    conclusion,
    counted_datasets,
    evidence,
    leader,
    left_out,
    recommendation,
)
from mlbench.reports.tables.base import Number
from mlbench.reports.tables.comparison import (
    MOST_ACROSS,
    OVER_DATASETS,
    TableOptions,
    all_notes,
    metric_tables,
)
from mlbench.reports.tables.inspection import depth_tables, frequency_tables, label_tables
from mlbench.reports.tables.runs import repeating_command
from mlbench.reports.tables.scores import (
    decimals_for,
    ranks_table,
)
from mlbench.reports.tables.shipped import shipped_tables
from mlbench.reports.text import confidence, printable
from mlbench.runs.records.record import finite_or_null

_ASSETS = Path(__file__).with_name("assets")
# With more methods, the table of labels has only F1, and the figures only the best.
_MOST_IN_FULL = 4


def render_report(comparisons: ComparisonSet, title: str, command: str) -> str:
    """Write the page. `command` is shown as the one that made it.

    Runs on one dataset get their intervals and labels. Several datasets get the explorer.
    """
    score_set, results = comparisons.score_set, comparisons.results
    is_one_dataset = score_set.is_one_dataset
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
        explorer=None if is_one_dataset else _explorer(comparisons),
        level=confidence(results[0].alpha),
        time_unit=score_set.time_unit,
        mixes_machines=all(published_and_given(score_set.records)),
        is_small=len(score_set.methods) <= MOST_ACROSS,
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
    found = conclusion(result) if result.standings else f"{leader(result)} {conclusion(result)}"
    table_kinds = ["intervals"] if result.standings else OVER_DATASETS

    if comparisons.score_set.is_one_dataset:
        kinds = ["interval_plot", "time_plot"]
    elif len(result.ranks) <= MOST_ACROSS:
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
        "statistics": basis(result),
        "tables": metric_tables(comparisons, result, table_kinds, TableOptions()),
        "pictures": _pictures(figures),
    }


def _by_label(comparisons: ComparisonSet) -> dict[str, object]:
    """Gather what the models deliver on one dataset, in all and label by label."""
    score_set = comparisons.score_set
    (dataset,) = score_set.datasets
    first_metric, standings = comparisons.results[0].metric, comparisons.results[0].standings
    best = [standing.method for standing in standings[:_MOST_IN_FULL]]
    caption = ""
    if len(best) < len(standings):
        caption = f"These are the best {len(best)} methods on {first_metric}."

    labels = label_scores(score_set.records)
    labels_of_best = labels[labels["method"].isin(best)]
    runs_of_best = [run for run in score_set.records if run.method in best]
    bins, are_many = reliability_by_method(runs_of_best), have_many_labels(runs_of_best)
    figures: dict[str, Callable[[], Figure]] = {
        "Each label's F1 against its support": lambda: draw_f1_by_support(labels_of_best),
        "Reliability diagram": lambda: draw_reliability(dataset, bins, of_best_scores=are_many),
    }
    measures = MEASURES if len(score_set.methods) <= _MOST_IN_FULL else ["f1"]
    groups = depth_tables(scores_by_depth(score_set.records))
    if are_many:
        groups += frequency_tables(scores_by_frequency(score_set.records))
    texts = {dataset: label_texts(score_set.records)}
    return {
        "shipped": shipped_tables(score_set.records),
        "tables": [*groups, *label_tables(labels, texts, score_set.methods, measures=measures)],
        "pictures": _pictures(figures),
        "caption": caption,
    }


def _pictures(by_description: Mapping[str, Callable[[], Figure]]) -> list[dict[str, str]]:
    pictures = []
    for description, draw in by_description.items():
        with suppress(InputError):  # the scores lack what this figure shows
            content = base64.b64encode(figure_bytes(draw(), "svg")).decode()
            address = f"data:image/svg+xml;base64,{content}"
            pictures.append({"description": description, "address": address})
    return pictures


def _spell_settings(settings: Mapping[str, object]) -> str:
    assignments = []
    for name, value in settings.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        assignments.append(f"{name}={text}")
    return ", ".join(assignments)


# What the page's script draws: an overview for each metric, domain and size


def _explorer(comparisons: ComparisonSet) -> dict[str, Any]:
    """Work out every view beforehand, so that the page and the commands share their statistics.

    Methods and datasets are referred to by their positions, and a matrix is datasets × methods.
    """
    score_set = comparisons.score_set
    rows, generated = training_rows(score_set.records), score_set.generated
    specifications = {run.method: run.specification for run in score_set.records}
    runs = cells(score_set.records)
    datasets = [
        {
            "name": printable(name),
            "domain": printable(domain_of(name, generated)),
            "size": size_of(rows.get(name)),
            "rows": rows.get(name),
        }
        for name in score_set.datasets
    ]
    methods = [
        {"name": printable(name), "family": family_of(specifications.get(name, name))}
        for name in score_set.methods
    ]
    causes = []
    for dataset in score_set.datasets:
        causes.append([why_incomplete(runs.get((dataset, name), ())) for name in score_set.methods])
    kinds = pd.DataFrame(datasets, index=score_set.datasets)
    families = {method["family"] for method in methods}
    found = {
        "datasets": datasets,
        "methods": methods,
        "filters": {
            "domain": sorted(set(kinds["domain"])),
            "size": [size for size in (*SIZES, OTHER) if size in set(kinds["size"])],
            "family": [family for family in (*FAMILIES, OTHER) if family in families],
        },
        "seconds": score_set.seconds.round(3).to_numpy().tolist(),
        "time_unit": score_set.time_unit.capitalize(),
        "causes": causes,
        "metrics": [_of_metric(result, score_set, kinds) for result in comparisons.results],
    }
    return finite_or_null(found)


def _of_metric(
    result: MetricComparison, score_set: ScoreSet, kinds: pd.DataFrame
) -> dict[str, Any]:
    """Gather a metric's matrices, and a view for each choice of domain and size in `kinds`."""
    about = {"name": result.metric, "unranked": _unranked(result)}
    if not result.ranks:
        return about | {"views": {}}
    whole, digits = Overview.of(result, score_set.seconds), decimals_for(result)

    def matrix(values: pd.DataFrame) -> list[list[float]]:
        return values.reindex_like(result.scores).round(digits + 2).to_numpy().tolist()

    @cache  # several choices often leave the same datasets
    def view(names: tuple[str, ...]) -> dict[str, Any]:
        overview = Overview.of(result, score_set.seconds, names, score_set.time_unit)
        table = overview.methods.round(digits + 2)
        table["at"] = result.scores.columns.get_indexer(table.index)
        table["outranked"] = table.index.isin(overview.outranked)
        return {
            "datasets": result.scores.index.get_indexer(list(names)).tolist(),
            "advice": printable(recommendation(overview)),
            "evidence": printable(evidence(overview)),
            "margin": round(overview.margin, 4),
            "methods": table.to_dict("list"),
        }

    # A view's key is `DOMAIN|SIZE`, where an empty choice stands for any.
    views: dict[str, list[str]] = {}
    for name in result.datasets:
        for key in product(("", kinds["domain"][name]), ("", kinds["size"][name])):
            views.setdefault("|".join(key), []).append(name)
    return about | {
        "digits": digits,
        "scores": matrix(result.scores),
        "ranks": matrix(whole.ranks),
        "gaps": matrix(whole.gaps),
        "views": {key: view(tuple(names)) for key, names in views.items()},
    }


def _unranked(result: MetricComparison) -> str:
    """Say what the ranks leave out, or why there are none."""
    return printable(
        " ".join(left_out(result)) if result.ranks else conclusion(replace(result, paired=()))
    )
