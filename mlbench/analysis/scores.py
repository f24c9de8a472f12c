"""From run records to scores: one for each dataset, method and metric."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import pandas as pd

from mlbench.grouping import group_by
from mlbench.methods.registry import METHODS
from mlbench.metrics.registry import ALIASES
from mlbench.runs.record import Record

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
    """Average each cell's folds and seeds. A cell that is not whole is NaN."""
    return [Score(*cell, metric, *summarise(runs, metric)) for cell, runs in cells(records).items()]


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
    """Return one cell's mean and deviation. A fold with no value has none for any method."""
    if why_incomplete(runs) or any(metric not in run.metrics for run in runs):
        return math.nan, math.nan
    return mean_and_deviation([run.metrics[metric] for run in runs if has_score(run, metric)])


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
