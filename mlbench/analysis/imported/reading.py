"""From a tidy table to one score for each dataset, method and metric."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import option
from mlbench.analysis.imported.abbreviations import names_a_fraction
from mlbench.analysis.imported.headings import is_time, sounds_like_a_duration
from mlbench.analysis.imported.roles import role_option
from mlbench.analysis.imported.tidy import Observation, ScoreTable, TableOptions
from mlbench.analysis.imported.values import (
    decimal_mark,
    is_failure,
    is_missing,
    split_score,
    to_number,
)
from mlbench.analysis.scores import Score, mean_and_deviation
from mlbench.metrics.names import higher_is_better, is_fraction, is_known

_LIKE_A_FRACTION = re.compile(r"score$|acc|f1|auc|precision|recall|map$", re.IGNORECASE)


@dataclass(frozen=True)
class TableScores:
    """`directions` says, of the metrics that have an arrow, whether higher is better."""

    scores: list[Score]
    directions: dict[str, bool]


def read_scores(table: ScoreTable, options: TableOptions) -> TableScores:
    """Read the values that are text, turn percentages into fractions, and average the repeats."""
    frame = table.frame.assign(name=[m.name or options.metric for m in table.frame["metric"]])
    if all(map(is_missing, frame["value"])):
        raise InputError(f"{table.source}: found no scores in it. Is it complete?")
    frame = _as_fractions(_as_numbers(frame, table, options.decimal), table, options.percent)
    return TableScores(_averaged(frame, table), _directions(table, options.metric))


def _as_numbers(frame: pd.DataFrame, table: ScoreTable, decimal: str | None) -> pd.DataFrame:
    """Add the columns `number` and `spread`, and `percent` for whether the value said so."""
    rows = list(frame.itertuples())
    written = [split_score(row.value) if isinstance(row.value, str) else None for row in rows]
    mark = decimal or decimal_mark(
        (row.place, text)
        for row, parts in zip(rows, written, strict=True)
        if parts
        for text in (parts.mean, parts.deviation)
        if text
    )

    def number(row: Observation, value: float | str | None) -> float:
        found = to_number(value.strip("% "), mark) if isinstance(value, str) else value
        if found is None or math.isinf(found):
            raise InputError(
                f"{row.place}: {str(row.value)[:40]!r}, for {row.method} on {row.dataset}, is not "
                "a score. Write a number, or a dash if there is none."
            )
        return found

    numbers = []
    for row, parts in zip(rows, written, strict=True):
        if is_missing(row.value):
            numbers.append((math.nan, math.nan, False))
            continue
        value, spread = row.value, math.nan if is_missing(row.deviation) else row.deviation
        if isinstance(value, str):
            value = parts.mean if parts else None
            spread = parts.deviation if parts and parts.deviation else spread
        numbers.append((number(row, value), number(row, spread), bool(parts and parts.percent)))
    if any(parts and parts.bracketed for parts in written):
        table.note("its numbers in brackets were not used. Write a deviation as 0.81 ± 0.02.")
    return frame.join(pd.DataFrame(numbers, columns=["number", "spread", "percent"]))


def _as_fractions(frame: pd.DataFrame, table: ScoreTable, declared: Sequence[Path]) -> pd.DataFrame:
    percent = frame["percent"] | frame["metric"].map(lambda metric: metric.percent)
    if table.is_file and Path(table.source).resolve() in map(Path.resolve, declared):
        percent |= frame["name"].map(lambda name: is_fraction(name) and not is_time(name))
    present = frame["number"].notna()
    percent &= present
    if not percent.any():
        return frame
    unmarked = frame[present & ~percent & frame["name"].isin(frame["name"][percent])]
    if not unmarked.empty:
        first = unmarked.iloc[0]
        raise InputError(
            f"{first['place']}: {first['value']} has no percent sign, but other scores have, so "
            "percentages may be mixed with fractions. Write them all in one way."
        )
    table.note("its percentages were divided by 100.")
    divisors = percent.map({True: 100, False: 1})
    return frame.assign(number=frame["number"] / divisors, spread=frame["spread"] / divisors)


def _averaged(frame: pd.DataFrame, table: ScoreTable) -> list[Score]:
    folds = frame.groupby("dataset")["fold"].agg(set).to_dict()
    scores = []
    by_cell = group_by(frame.itertuples(), lambda row: (row.dataset, row.method, row.name))
    for (dataset, method, metric), rows in by_cell.items():
        for first, *again in group_by(rows, lambda row: (row.fold, row.seed)).values():
            if again:
                raise _repeated(table, first, again[0].place, metric)
        place = rows[0].place
        if rows[0].status:
            rows = _of_finished_seeds(rows, folds[dataset])
        has_failed = any(row.status not in ("", "ok") or is_failure(row.value) for row in rows)
        if has_failed:
            mean = deviation = math.nan
        elif {row.fold for row in rows} != folds[dataset]:
            table.note(f"{method} lacks some of the folds of {dataset}, so it has no score there.")
            mean = deviation = math.nan
        elif len(rows) == 1:
            mean, deviation = rows[0].number, rows[0].spread
        else:
            # A finished run has no value only where the metric is undefined on its test rows.
            defined = [row.number for row in rows if not (row.status and math.isnan(row.number))]
            mean, deviation = mean_and_deviation(defined)
        gap: Any = "failed" if has_failed else None
        # In a list of runs, the status has said why a value is missing.
        if not has_failed and not rows[0].status and any(math.isnan(row.number) for row in rows):
            gap = "empty"
        scores.append(
            Score(dataset, method, metric, mean, deviation, place, table.source, table.is_file, gap)
        )
    return scores


def _repeated(table: ScoreTable, first: Observation, second: str, metric: str) -> InputError:
    """Describe two rows for one cell, and advise by the columns in which they differ."""
    one, other = table.labels_at(first.place), table.labels_at(second)
    names = [name for name in one if name and one[name] != other.get(name, one[name])]
    remedy = "add a column 'fold' or 'seed' to tell repeats apart"
    if names:
        remedy = (
            f"give a role to what tells them apart ({', '.join(names)}): "
            f"{role_option(f'repeat={names[0]}')} averages them"
        )
    what = "row" if metric in names else metric
    return duplicate(first.dataset, first.method, what, first.place, second, remedy)


def _of_finished_seeds(runs: list[Observation], folds: set[str]) -> list[Observation]:
    """Treat listed runs as records are treated: an interrupted seed does not void the others."""
    by_seed = group_by(runs, lambda run: run.seed)
    finished = {seed for seed, own in by_seed.items() if {run.fold for run in own} == folds}
    if not finished:
        return next(iter(by_seed.values()))
    return [run for run in runs if run.seed in finished or run.status != "ok"]


def _directions(table: ScoreTable, unnamed: str) -> dict[str, bool]:
    said = {
        metric.name or unnamed: metric.higher_is_better
        for metric in dict.fromkeys(table.frame["metric"])
        if metric.higher_is_better is not None
    }
    for name, higher in said.items():
        if is_known(name) and higher != higher_is_better(name):
            raise InputError(
                f"{table.source}: it says that {'higher' if higher else 'lower'} is better, which "
                f"is not so for {name}. Mend that, or give the metric another name."
            )
    return said


def duplicate(
    dataset: str, method: str, metric: str, first: str, second: str, remedy: str
) -> InputError:
    """Describe two scores for one cell, at the places `first` and `second`."""
    return InputError(
        f"{second}: duplicate {metric} for {method} on {dataset}; the other is in {first}. Remove "
        f"one, or {remedy}."
    )


def check_units(scores: Sequence[Score]) -> list[str]:
    """Refuse one metric's scores if they mix percentages and fractions, or warn that they may."""
    metric = scores[0].metric
    if sounds_like_a_duration(metric) or not is_fraction(metric):
        return []
    for score in scores if is_known(metric) else ():
        if score.mean < 0 or score.mean > 100:
            raise InputError(
                f"{score.place}: {metric} cannot be {score.mean:g}, as it is for {score.method} on "
                f"{score.dataset}. Mend it, or write a dash if there is no score."
            )
    # Of any other metric, only one dataset's scores are sure to be of one size.
    bounded = is_known(metric) or names_a_fraction(metric) or _LIKE_A_FRACTION.search(metric)
    for group in [scores] if bounded else group_by(scores, lambda score: score.dataset).values():
        small = max((s for s in group if 0 < s.mean < 1), key=lambda s: s.mean, default=None)
        large = min((s for s in group if 1 < s.mean <= 100), key=lambda s: s.mean, default=None)
        if (
            small is None
            or large is None
            or (large.mean < 20 * small.mean and not is_known(metric))
        ):
            continue
        remedy = "Mend them."
        if large.from_file:
            remedy = (
                f"Mend them, or give {option('percent', Path(large.source).name)} if all of that "
                "file's scores are percentages."
            )
        message = (
            f"{large.place}: {metric} is {large.mean:g} for {large.method} on {large.dataset}, but "
            f"{small.mean:g} for {small.method} on {small.dataset}. Percentages seem to be mixed "
            f"with fractions. {remedy}"
        )
        if bounded:
            raise InputError(message)
        return [message]
    return []
