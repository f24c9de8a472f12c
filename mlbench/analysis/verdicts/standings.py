"""Methods on one dataset: each one's interval, its difference from the best, and its time."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array
from mlbench.analysis.scores import TIMES, are_pooled, of_lowest_seed, split_values, whole_cells
from mlbench.analysis.stats.bootstrap import Units, resample
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.margins import bootstrap_margin, corrected_margin
from mlbench.metrics.names import is_fraction, is_known
from mlbench.metrics.registry import TRAIN_HAMMING_LOSS
from mlbench.metrics.resampling import is_slow, of_folds
from mlbench.metrics.truth import digest
from mlbench.runs.records.predictions import has_predictions, load_output, load_rows
from mlbench.runs.records.record import Record

BOOTSTRAP, CORRECTED = "bootstrap", "nadeau-bengio"


@dataclass(frozen=True, kw_only=True)
class Standing:
    """One method. docs/commands.md describes each field, and NaN stands for what is unknown."""

    method: str
    score: float
    low: float = math.nan
    high: float = math.nan
    against: str
    difference: float = math.nan
    difference_low: float = math.nan
    difference_high: float = math.nan
    verdict: str | None = None
    test: str | None = None
    over: str | None = None
    train_seconds: float = math.nan
    predict_seconds: float = math.nan


@dataclass(frozen=True)
class _Evidence:
    """A score's values over some splits or draws. Those of one `key` pair up by their index.

    `margin` takes such values, or their differences, and alpha.
    """

    test: str
    over: str
    key: Hashable
    values: pd.Series
    margin: Callable[[Array, float], float]


def standings_of(
    result: MetricComparison,
    records: Sequence[Record],
    control: str | None,
    bootstrap: bool,
    resamples: int,
    adjusted: bool = True,
) -> list[Standing]:
    """Set each method against the control, or else the best, and list them best first.

    Folds give the intervals, unless there are none or `bootstrap` asks for the test rows. If
    `adjusted`, the differences share the level alpha.
    """
    scores = result.scores.iloc[0].dropna()
    scores = scores.sort_values(ascending=not result.higher_is_better, kind="stable")
    if scores.empty:
        return []
    by_method = {m: runs for (_, m), runs in whole_cells(records).items() if m in scores.index}
    evidence = _gather(by_method, result.metric, bootstrap, resamples)
    against = str(control if control in scores.index else scores.index[0])
    top = 1 if is_fraction(result.metric) and result.metric not in TIMES else math.inf
    standings = []
    for method, score in scores.items():
        times = _times(by_method.get(method, ()))
        standing = Standing(method=method, score=score, against=against, **times)
        if (own := evidence.get(method)) is not None:
            margin = own.margin(own.values.dropna().to_numpy(), result.alpha)
            low, high = np.clip([score - margin, score + margin], 0, top).tolist()
            standing = replace(standing, low=low, high=high, test=own.test, over=own.over)
        if method != against:
            standing = replace(standing, difference=score - scores[against])
            # Any of the others could have come out best, so alpha is shared among them.
            alpha = result.alpha / (len(scores) - 1 if adjusted else 1)
            standing = _judged(standing, own, evidence.get(against), alpha, result.higher_is_better)
        standings.append(standing)
    return standings


def _judged(
    standing: Standing, own: _Evidence | None, other: _Evidence | None, alpha: float, higher: bool
) -> Standing:
    if own is None or other is None or own.key != other.key:
        return standing
    gaps = (own.values - other.values).dropna().to_numpy()
    if math.isnan(margin := own.margin(gaps, alpha)):
        return standing
    # Only the splits that both have can be paired.
    centre = float(gaps.mean()) if own.test == CORRECTED else standing.difference
    verdict = "undecided"
    if abs(centre) > margin + 1e-12:
        verdict = "better" if (centre > 0) == higher else "worse"
    standing = replace(standing, difference_low=centre - margin, difference_high=centre + margin)
    return replace(standing, difference=centre, verdict=verdict)


def _gather(
    by_method: Mapping[str, Sequence[Record]], metric: str, bootstrap: bool, resamples: int
) -> dict[str, _Evidence]:
    if metric == TRAIN_HAMMING_LOSS or not (is_known(metric) or metric in TIMES):
        return {}
    found, groups = {}, dict[str, list[int] | None]()
    pooled = are_pooled(by_method.values(), metric)
    # Predictions from elsewhere know nothing of the groups, which a run of ours has.
    for method, runs in sorted(by_method.items(), key=lambda item: not item[1][0].split_by):
        has_rows = metric not in TIMES and all(map(has_predictions, runs))
        if runs[0].folds and not (bootstrap and has_rows):
            found[method] = _over_folds(runs, metric, pooled)
        elif has_rows:
            draws = max(resamples // 10, 100) if is_slow(metric) else resamples
            found[method] = _over_rows(runs, metric, pooled, draws, groups)
    return found


def _over_folds(runs: Sequence[Record], metric: str, pooled: bool) -> _Evidence:
    first, folds = runs[0], runs[0].folds or 0
    values = {}
    for run, value in zip(runs, split_values(runs, metric, pooled), strict=True):
        if math.isfinite(value):
            values[f"{run.seed} {run.fold}"] = value
    # By time, fold k trains on k periods and tests on one.
    ratio = 2 / (folds + 1) if "time" in first.split_by else 1 / (folds - 1)
    seeds = len({run.seed for run in runs})
    over = f"{folds} folds" + (f" and {seeds} seeds" if seeds > 1 else "")
    return _Evidence(
        CORRECTED,
        over if len(values) == len(runs) else f"the {len(values)} folds that have a score",
        (first.dataset_hash, folds, first.overrides.get("stratify")),
        pd.Series(values, dtype=float),
        lambda each, alpha: corrected_margin(each, ratio, alpha),
    )


def _over_rows(
    runs: Sequence[Record],
    metric: str,
    pooled: bool,
    resamples: int,
    groups: dict[str, list[int] | None],
) -> _Evidence:
    """Resample each fold. `groups` has those of the test sets so far, by their labels' digest."""
    if runs[0].folds:  # other seeds deal the same rows into other folds
        repeats = [sorted(of_lowest_seed(runs), key=lambda run: run.fold or 0)]
    else:
        repeats = [[run] for run in runs]
    scores = []
    for repeat in repeats:
        outputs = [load_output(run, metric) for run in repeat]
        scores.append(of_folds(metric, outputs, pooled))

    # Every repeat has the same test sets, so the last stands for all.
    folds, keys = [], []
    for run, output in zip(repeat, outputs, strict=True):
        keys.append(key := digest(output.truth))
        groups[key] = groups.get(key) or load_rows(run, "groups", len(output.truth))
        folds.append(Units(len(output.truth), groups[key]))

    def mean_of_repeats(draws: Sequence[Array]) -> float:
        return fmean(score(draws) for score in scores)

    # Each fold is drawn from by itself, which costs a degree of freedom.
    units = sum(fold.count for fold in folds)
    free = units - len(folds) + 1 if min(fold.count for fold in folds) > 1 else 0
    return _Evidence(
        BOOTSTRAP,
        f"{units:,} {'groups of test rows' if groups[key] else 'test rows'}",
        tuple(keys),
        pd.Series(resample(mean_of_repeats, folds, resamples)[1] if free else [], dtype=float),
        lambda each, alpha: bootstrap_margin(each, free, alpha),
    )


def _times(runs: Sequence[Record]) -> dict[str, Any]:
    """Average the seconds to tune and fit, and those to score a row."""
    training = [run.seconds if run.train_seconds is None else run.train_seconds for run in runs]
    scoring = [
        run.predict_seconds / run.labels["rows"]
        for run in runs
        if run.predict_seconds is not None and run.labels
    ]
    times = {"train_seconds": [s for s in training if s is not None], "predict_seconds": scoring}
    return {name: fmean(seconds) for name, seconds in times.items() if seconds}
