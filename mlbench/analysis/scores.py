"""From run records to scores: one for each dataset, method and metric.

A cell is one method on one dataset. Its runs are its folds and seeds.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Literal

import numpy as np
import pandas as pd

from mlbench._utils.grouping import group_by
from mlbench.methods.registry import METHODS
from mlbench.metrics.pooling import can_pool, fold_values, pooling_of
from mlbench.metrics.registry import ALIASES, why_absent
from mlbench.notes.note import Note
from mlbench.notes.scores import folds_missing, folds_not_pooled, run_failed, run_skipped
from mlbench.runs.records.record import EXTERNAL, Record

# A dataset and a method.
Cell = tuple[str, str]

# The times of a run that can be compared as metrics, with what a heading adds to their names.
KINDS_OF_TIME = {
    "seconds": " (wall, whole run)",
    "cpu-seconds": " (processor, whole run)",
    "search-seconds": " (wall, search)",
    "fit-seconds": " (wall, final fit)",
    "predict-seconds": " (wall, all test rows)",
}
# Their keys in a record.
TIMES = {name: name.replace("-", "_") for name in KINDS_OF_TIME}
# After a metric's name, this asks for its score on the test rows that repeat no training row.
UNREPEATED = ":unrepeated"
# The name of the scores in a table that does not say which metric they are.
UNNAMED = "score"
# Words of our own tables, which `compare` also reads back.
OWN_RULE = " (own rule)"
AVERAGE_RANK = "average rank"

_METHOD_POSITIONS = {name: position for position, name in enumerate(METHODS)}
# Runs of an earlier revision of the protocol did not look for repeated rows.
_FIRST_REVISION_WITH_REPEATS = 2


@dataclass(frozen=True)
class Score:
    """One cell's score on one metric. NaN stands for a missing mean or deviation.

    For a table's score, `gap` tells a cell that says `failed` or `DNF` from one that is empty.
    `place`, `source` and `from_file` are for messages.
    """

    dataset: str
    method: str
    metric: str
    mean: float
    deviation: float
    place: str = "the runs"
    source: str = "the runs"
    from_file: bool = False
    gap: Literal["failed", "empty"] | None = None


def cells(records: Iterable[Record]) -> dict[Cell, list[Record]]:
    """Group the runs by dataset and method."""
    return group_by(records, lambda run: (run.dataset, run.method))


def whole_cells(records: Sequence[Record]) -> dict[Cell, list[Record]]:
    """Group the runs by dataset and method, without the groups that lack a run."""
    return {cell: runs for cell, runs in cells(records).items() if not why_incomplete(runs)}


def cell_name(cell: Cell) -> str:
    dataset, method = cell
    return f"{method} on {dataset}"


def why_incomplete(runs: Sequence[Record]) -> Note | None:
    """Say which run or fold a cell lacks, or return None if it is whole."""
    for run in runs:
        if run.status == "skipped":
            return run_skipped(run.label, str(run.error))
        if run.status != "ok":
            return run_failed(run.label, str(run.error))
    for seed, folds in group_by(runs, lambda run: run.seed).items():
        first = folds[0]
        if first.folds and len(folds) < first.folds:
            return folds_missing(first.method, first.dataset, seed, len(folds), first.folds)
    return None


def of_lowest_seed(runs: Sequence[Record]) -> list[Record]:
    """Keep one seed's runs, in which each row is tested at most once."""
    seed = min(run.seed for run in runs)
    return [run for run in runs if run.seed == seed]


def in_table_order(records: Iterable[Record]) -> list[Record]:
    """Sort the runs by dataset, method, seed and fold."""
    return sorted(
        records, key=lambda run: (run.dataset, _method_key(run.method), run.seed, run.fold or 0)
    )


def method_order(records: Iterable[Record]) -> list[str]:
    """List the runs' methods as `mlbench methods` does, and then any others by name."""
    return sorted({run.method for run in records}, key=_method_key)


def _method_key(name: str) -> tuple[int, str]:
    return _METHOD_POSITIONS.get(name, len(_METHOD_POSITIONS)), name


def scores_of(records: Sequence[Record], metric: str) -> list[Score]:
    """Turn each cell's folds and seeds into a score. That of a cell which is not whole is NaN."""
    by_cell = cells(records)
    summaries: dict[Cell, tuple[float, float]] = {}
    for on_dataset in group_by(by_cell, lambda cell: cell[0]).values():
        rivals = [by_cell[cell] for cell in on_dataset]
        summaries.update(zip(on_dataset, summarise_alike(rivals, metric), strict=True))
    return [Score(*cell, metric, *summaries[cell]) for cell in by_cell]


def as_frame(
    scores: Iterable[Score], part: str, datasets: Sequence[str], methods: Sequence[str]
) -> pd.DataFrame:
    """Lay out the `mean` or the `deviation` with datasets down and methods across."""
    values = {(score.dataset, score.method): getattr(score, part) for score in scores}
    rows = []
    for dataset in datasets:
        rows.append([values.get((dataset, method), math.nan) for method in methods])
    return pd.DataFrame(np.array(rows, float), index=datasets, columns=methods)


def summarise(runs: Sequence[Record], metric: str) -> tuple[float, float]:
    """Return one cell's score and deviation. To set cells side by side, use `summarise_alike`."""
    return summarise_alike([runs], metric)[0]


def summarise_alike(rivals: Sequence[Sequence[Record]], metric: str) -> list[tuple[float, float]]:
    """Return the score and deviation of each of some cells on one dataset.

    A mean over labels pools the folds of every cell, or else of none.
    """
    pooled = are_pooled(rivals, metric)
    summaries = []
    for runs in rivals:
        values = split_values(runs, metric, pooled) if _is_scored(runs, metric) else []
        # A fold with no value has none for any method, so leaving it out is fair.
        summaries.append(mean_and_deviation([value for value in values if math.isfinite(value)]))
    return summaries


def mean_and_deviation(values: Sequence[float]) -> tuple[float, float]:
    """Return the mean and the sample's standard deviation, which is NaN for one value."""
    mean = fmean(values) if values else math.nan
    if len(values) < 2:
        return mean, math.nan
    squares = math.fsum((value - mean) ** 2 for value in values)
    return mean, math.sqrt(squares / (len(values) - 1))


def has_score(run: Record, metric: str) -> bool:
    """Tell whether a run has a finite value of the metric."""
    value = run.metrics.get(metric)
    return value is not None and math.isfinite(value)


def have_many_labels(runs: Iterable[Record]) -> bool:
    """Tell whether any of these runs kept only each row's best scores."""
    return any(run.top_k for run in runs)


def has_hierarchy(run: Record) -> bool:
    return "depths" in run.labels


def why_runs_lack(runs: Iterable[Record], metric: str) -> str | None:
    """Say why none of the finished runs can have this metric, however often they are repeated."""
    cause = None
    for run in runs:
        if run.status != "ok":
            continue
        cause = why_absent(on_all_rows(metric), run.top_k, has_hierarchy(run))
        if cause is None or metric in run.metrics:
            return None
    return cause


def are_pooled(rivals: Iterable[Sequence[Record]], metric: str) -> bool:
    """Tell whether the metric is a mean over labels, which all these cells' folds can pool."""
    if pooling_of(metric) is None:
        return False
    return all(can_pool(_as_dicts(runs), metric) for runs in rivals if _is_folded(runs, metric))


def split_values(runs: Sequence[Record], metric: str, pooled: bool) -> list[float]:
    """Return a value for each of a cell's runs, or NaN, such that their mean is its score."""
    if pooled and _is_folded(runs, metric):
        return fold_values(_as_dicts(runs), metric)
    return [run.metrics[metric] if has_score(run, metric) else math.nan for run in runs]


def with_pooled_metrics(records: Sequence[Record]) -> list[Record]:
    """Give each fold the values of `split_values`, so that a plain mean of them is the score."""
    # A record holds dicts, so it cannot be a key itself.
    metrics = {id(run): dict(run.metrics) for run in records}
    names = dict.fromkeys(name for run in records for name in run.metrics)
    for on_dataset in group_by(records, lambda run: run.dataset).values():
        rivals = list(cells(on_dataset).values())
        for name in names:
            if not are_pooled(rivals, name):
                continue
            for runs in rivals:
                if not _is_folded(runs, name):
                    continue
                for run, value in zip(runs, fold_values(_as_dicts(runs), name), strict=True):
                    metrics[id(run)][name] = value if math.isfinite(value) else None
    return [replace(run, metrics=metrics[id(run)]) for run in records]


def pooling_notes(records: Sequence[Record], metrics: Iterable[str]) -> list[Note]:
    """Say where a mean over labels has to average the folds' own scores."""
    datasets: dict[str, None] = {}
    unpooled: dict[str, None] = {}
    by_dataset = group_by(records, lambda run: run.dataset)
    for metric in filter(pooling_of, metrics):
        for dataset, runs in by_dataset.items():
            if not are_pooled(cells(runs).values(), metric):
                datasets[dataset] = unpooled[metric] = None
    return [folds_not_pooled(list(datasets), list(unpooled))] if datasets else []


def _is_scored(runs: Sequence[Record], metric: str) -> bool:
    return not why_incomplete(runs) and all(metric in run.metrics for run in runs)


def _is_folded(runs: Sequence[Record], metric: str) -> bool:
    """Tell whether a cell is a whole cross-validation that has the metric."""
    return bool(runs) and all(run.folds for run in runs) and _is_scored(runs, metric)


def _as_dicts(runs: Sequence[Record]) -> list[dict[str, Any]]:
    return [vars(run) for run in runs]


def with_metrics(records: Sequence[Record], names: Iterable[str]) -> list[Record]:
    """Add to each run's metrics those of these that it holds under another name, or as a time."""
    derived = [name for name in names if name in TIMES or name in ALIASES]
    if not derived:
        return list(records)
    extended = []
    for run in records:
        metrics = dict(run.metrics)
        for name in derived:
            value = getattr(run, TIMES[name]) if name in TIMES else run.metrics.get(ALIASES[name])
            if value is not None:
                metrics[name] = value
        extended.append(replace(run, metrics=metrics))
    return extended


def on_all_rows(metric: str) -> str:
    """Return the metric that `METRIC:unrepeated` is made from. Any other name stays as it is."""
    return metric.removesuffix(UNREPEATED)


def with_unrepeated(records: Sequence[Record], metrics: Iterable[str]) -> list[Record]:
    """Add to each run's metrics those of these that are named `METRIC:unrepeated`.

    A run with no repeats has its plain score there. One that did not look for them has none.
    """
    names = [name for name in metrics if name.endswith(UNREPEATED)]
    if not names:
        return list(records)
    extended = []
    for run, pooled in zip(records, with_pooled_metrics(records), strict=True):
        scores = {}
        if run.unrepeated:
            scores = run.unrepeated.get("metrics", {})
        elif run.protocol != EXTERNAL and run.revision("protocol") >= _FIRST_REVISION_WITH_REPEATS:
            scores = pooled.metrics
        own_metrics = dict(run.metrics)
        for name in names:
            stored_name = ALIASES.get(on_all_rows(name), on_all_rows(name))
            if stored_name in scores:
                own_metrics[name] = scores[stored_name]
        extended.append(replace(run, metrics=own_metrics))
    return extended


def where_rows_repeat(records: Iterable[Record]) -> list[Record]:
    """Keep the runs that have scores on the unrepeated rows, with those as their metrics."""
    repeating = [run for run in records if run.unrepeated.get("metrics")]
    return [replace(run, metrics=run.unrepeated["metrics"]) for run in repeating]
