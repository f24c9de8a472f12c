"""Score tables beside runs: the names of their metrics, and the conventions behind them."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product

from mlbench._utils.wording import first_few, listed, option
from mlbench.analysis.scores import Score, cells, summarise
from mlbench.metrics.conventions import TOOLS
from mlbench.metrics.names import further_spelling, is_fraction
from mlbench.metrics.registry import CONVENTIONS
from mlbench.runs.records.record import Record

# A smaller gap does not show in the three decimals that papers print, or hardly.
_NOTICEABLE = 0.002


def in_the_runs_words(
    scores: Sequence[Score], asked: Collection[str], stored: Collection[str], notes: list[str]
) -> list[Score]:
    """Rename a table's metrics to those of the runs, and to a convention that is asked for."""
    tabled = dict.fromkeys(score.metric for score in scores)
    renamed = {}
    for name in (name for name in tabled if name not in asked):
        ours = further_spelling(name)
        variants = [each for each in asked if each.rpartition(":")[::2] in product([ours], TOOLS)]
        if len(variants) == 1 and variants[0] not in tabled and ours not in asked:
            renamed[name] = variants[0]
            notes.append(f"The tables' {name} was taken to be {variants[0]}.")
        elif ours not in tabled and (ours in stored or ours in asked):
            renamed[name] = ours
    return [replace(s, metric=renamed[s.metric]) if s.metric in renamed else s for s in scores]


def convention_notes(metric: str, records: Sequence[Record], tabled: Sequence[Score]) -> list[str]:
    """Warn where another tool would have given our runs another score than a table's rival has."""
    datasets = {score.dataset for score in tabled if score.metric == metric}
    by_cell = cells(run for run in records if run.dataset in datasets)
    variants = {tool: name for tool in TOOLS if (name := f"{metric}:{tool}") in CONVENTIONS}
    affected: dict[str, None] = {}
    tools: dict[str, None] = {}
    widest, example = 0.0, ""
    for (dataset, method), runs in by_cell.items():
        ours = summarise(runs, metric)[0]
        for tool, variant in variants.items():
            gap = abs((theirs := summarise(runs, variant)[0]) - ours)
            gap /= 1 if is_fraction(metric) else max(ours, 1)
            if gap >= _NOTICEABLE or (math.isnan(gap) and _is_degenerate(runs[0], variant)):
                affected[dataset] = tools[tool] = None
            if gap >= max(widest, _NOTICEABLE):
                widest = gap
                example = (
                    f": on {dataset}, {method} has {ours:.3f} here and {theirs:.3f} in "
                    f"{TOOLS[tool]}"
                )
    if not affected:
        return []
    remedies = " or ".join(option("metric", variants[tool]) for tool in tools)
    runs = [run for cell in by_cell.values() for run in cell if run.status == "ok"]
    if any(variants[tool] not in run.metrics for tool in tools for run in runs):
        remedies += ", first to a new run of the methods, since not all these runs have it"
    return [
        f"Warning: on {first_few(list(affected))}, {metric} depends on conventions, and those of "
        f"{listed([TOOLS[tool] for tool in tools])} are not ours{example}. If the table follows "
        f"them, give {remedies}."
    ]


def _is_degenerate(run: Record, variant: str) -> bool:
    """Tell from its counts whether a convention matters to a run that has no score by it."""
    if variant.startswith("macro-"):
        return bool(run.counts.get("labels_never_true"))
    if variant.startswith(("micro-", "log-loss")):
        return run.status == "ok" and variant.endswith(":meka")
    return bool(run.counts.get("rows_without_labels"))
