"""From run records to scores: one for each dataset, method and metric."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from mlbench._utils.grouping import group_by
from mlbench._utils.wording import first_few
from mlbench.methods.registry import METHODS
from mlbench.metrics.pooling import can_pool, fold_values, pooling_of
from mlbench.metrics.registry import ALIASES
from mlbench.runs.records.record import Record

_PLACES = {name: at for at, name in enumerate(METHODS)}
# The times of a run that can be compared as metrics, with their keys in its record.
TIMES = {
    name: name.replace("-", "_")
    for name in ("seconds", "cpu-seconds", "search-seconds", "fit-seconds", "predict-seconds")
}


@dataclass(frozen=True)
class Score:
    """NaN stands for a missing mean or deviation. The fields after those are for messages."""

    dataset: str
    method: str
    metric: str
    mean: float
    deviation: float
    place: str = "the runs"
    source: str = "the runs"
    from_file: bool = False


def scores_of(records: Sequence[Record], metric: str) -> list[Score]:
    """Turn each cell's folds and seeds into a score. A cell that is not whole is NaN."""
    by_cell = cells(records)
    summaries: dict[tuple[str, str], tuple[float, float]] = {}
    for rivals in group_by(by_cell, lambda cell: cell[0]).values():
        found = summarise_alike([by_cell[cell] for cell in rivals], metric)
        summaries.update(zip(rivals, found, strict=True))
    return [Score(*cell, metric, *summaries[cell]) for cell in by_cell]


def with_metrics(records: Sequence[Record], names: Iterable[str]) -> list[Record]:
    """Copy among each run's metrics those that it holds under another name, or as a time."""
    derived = [name for name in names if name in TIMES or name in ALIASES]

    def values(run: Record) -> dict[str, object]:
        held = run.metrics | {name: getattr(run, key) for name, key in TIMES.items()}
        found = {name: held.get(ALIASES.get(name, name)) for name in derived}
        return {name: value for name, value in found.items() if value is not None}

    return [replace(run, metrics=run.metrics | values(run)) if derived else run for run in records]


def as_frame(
    scores: Iterable[Score], part: str, datasets: Sequence[str], methods: Sequence[str]
) -> pd.DataFrame:
    """Lay out the `mean` or the `deviation` with datasets down and methods across."""
    values = {(score.dataset, score.method): getattr(score, part) for score in scores}
    rows = [[values.get((dataset, method), math.nan) for method in methods] for dataset in datasets]
    return pd.DataFrame(np.array(rows, float), index=datasets, columns=methods)


def in_table_order(records: Iterable[Record]) -> list[Record]:
    """Sort by dataset, and then our methods as `mlbench methods` lists them, before any others."""

    def place(run: Record) -> tuple[object, ...]:
        known = _PLACES.get(run.method, len(_PLACES))
        return run.dataset, known, run.method, run.seed, run.fold or 0

    return sorted(records, key=place)


def method_order(records: Iterable[Record]) -> list[str]:
    """List the runs' methods as `mlbench methods` does, and then any others by name."""
    names = {run.method for run in records}
    return sorted(names, key=lambda name: (_PLACES.get(name, len(_PLACES)), name))


def cells(records: Iterable[Record]) -> dict[tuple[str, str], list[Record]]:
    """Group the runs by dataset and method."""
    return group_by(records, lambda record: (record.dataset, record.method))


def whole_cells(records: Sequence[Record]) -> dict[tuple[str, str], list[Record]]:
    """Group the runs by dataset and method, without the groups that lack a run."""
    return {cell: runs for cell, runs in cells(records).items() if not why_incomplete(runs)}


def of_lowest_seed(runs: Sequence[Record]) -> list[Record]:
    """Keep one seed's runs, in which each row is tested at most once."""
    seed = min(run.seed for run in runs)
    return [run for run in runs if run.seed == seed]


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
        # A fold with no value has none for any method.
        summaries.append(mean_and_deviation([value for value in values if math.isfinite(value)]))
    return summaries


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
    metrics = {id(run): dict(run.metrics) for run in records}
    names = dict.fromkeys(name for run in records for name in run.metrics)
    for on_dataset in group_by(records, lambda run: run.dataset).values():
        rivals = list(cells(on_dataset).values())
        for name in filter(lambda name: are_pooled(rivals, name), names):
            for runs in filter(lambda runs: _is_folded(runs, name), rivals):
                for run, value in zip(runs, split_values(runs, name, True), strict=True):
                    metrics[id(run)][name] = value if math.isfinite(value) else None
    return [replace(run, metrics=metrics[id(run)]) for run in records]


def pooling_notes(records: Sequence[Record], metrics: Iterable[str]) -> list[str]:
    """Say where a mean over labels has to average the folds' own scores."""
    datasets: dict[str, None] = {}
    unpooled: dict[str, None] = {}
    by_dataset = group_by(records, lambda run: run.dataset)
    for metric in filter(pooling_of, metrics):
        for dataset, runs in by_dataset.items():
            if not are_pooled(cells(runs).values(), metric):
                datasets[dataset] = unpooled[metric] = None
    if not datasets:
        return []
    return [
        f"On {first_few(list(datasets))}, some runs are of an earlier release, and lack the counts "
        f"that pool {first_few(list(unpooled))} over the folds. So that all are scored alike, "
        "every method there has the mean of its folds' own scores, which depends on their number."
    ]


def _is_scored(runs: Sequence[Record], metric: str) -> bool:
    return not why_incomplete(runs) and all(metric in run.metrics for run in runs)


def _is_folded(runs: Sequence[Record], metric: str) -> bool:
    """Tell whether a cell is a whole cross-validation that has the metric."""
    return bool(runs) and all(run.folds for run in runs) and _is_scored(runs, metric)


def _as_dicts(runs: Sequence[Record]) -> list[dict[str, Any]]:
    return [vars(run) for run in runs]


def has_score(run: Record, metric: str) -> bool:
    """Tell whether a run has a finite value of the metric."""
    value = run.metrics.get(metric)
    return value is not None and math.isfinite(value)


def mean_and_deviation(values: Sequence[float]) -> tuple[float, float]:
    """Return the mean and the sample's standard deviation, which is NaN for one value."""
    mean = fmean(values) if values else math.nan
    squares = math.fsum((value - mean) ** 2 for value in values)
    return mean, math.sqrt(squares / (len(values) - 1)) if len(values) > 1 else math.nan


def why_incomplete(runs: Sequence[Record]) -> str | None:
    """Say which run or fold one method's runs on a dataset lack, or return None."""
    for run in runs:
        if run.status != "ok":
            fate = "was skipped" if run.status == "skipped" else run.status
            return f"{run.label} {fate}: {run.error}"
    for seed, folds in group_by(runs, lambda run: run.seed).items():
        first = folds[0]
        if len(folds) < (first.folds or 1):
            return (
                f"{first.method} on {first.dataset} has only {len(folds)} of its {first.folds} "
                f"folds for seed {seed}. Run it again."
            )
    return None
