"""Scores along the levels of a condition, or the values of a setting that was swept."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import dialect, first_few, option
from mlbench.analysis.gathering.conditions import condition_named
from mlbench.analysis.gathering.sources import ScoreSet
from mlbench.analysis.scores import summarise_alike
from mlbench.runs.records.record import Record
from mlbench.training.options import CONDITIONS

Level = float | str
# A point's dataset, method and levels.
_Place = tuple[str, str, tuple[Level, ...]]


@dataclass(frozen=True)
class Point:
    """The mean and deviation over so many runs. `at` has a level for each name of the curves."""

    dataset: str
    method: str
    at: tuple[Level, ...]
    mean: float
    deviation: float
    runs: int


@dataclass(frozen=True)
class Curves:
    """One metric `over` one or two conditions or settings. A method's name has none of them."""

    metric: str
    title: str
    higher_is_better: bool
    over: tuple[str, ...]
    points: list[Point]
    notes: list[str]

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(point.method for point in self.points))

    def levels(self, axis: int = 0) -> list[Level]:
        return sorted({point.at[axis] for point in self.points}, key=_in_order)


def curves_of(score_set: ScoreSet, metric: str, over: Sequence[str]) -> Curves:
    """Score the folds and seeds at each point. A method with only one point has no curve."""
    over = tuple((condition_named(name) or "").replace("_", "-") or name for name in over)
    if (
        not 0 < len(over) == len(set(over) - {""}) <= 2
        or sum(map(bool, map(condition_named, over))) > 1
    ):
        raise InputError("A curve is over one name, and a heat map over two settings.")
    settings = [name for name in over if not condition_named(name)]
    places = {name: at for at, name in enumerate(score_set.methods)}
    records = sorted(score_set.records, key=lambda run: places[run.method])
    placed = [(run, at) for run in records if (at := _place(run, over))]
    runs_at: dict[_Place, list[Record]] = {}
    used = set()
    for key, line in group_by(placed, lambda pair: _line_of(pair[0], settings)).items():
        if all(len({at[axis] for _, at in line}) > 1 for axis in range(len(over))):
            names = Counter(_without(name, settings) for name in {run.method for run, _ in line})
            name, count = names.most_common(1)[0]
            runs_at |= _runs_at_each_point(name if count > 1 or len(names) == 1 else key, line)
            used |= {run.method for run, _ in line}
    points = _points(runs_at, metric)
    if not points:
        raise InputError(_nothing_along(over, records))
    order = {name: at for at, name in enumerate(score_set.datasets)}
    points.sort(key=lambda point: (order[point.dataset], *map(_in_order, point.at)))
    notes = []
    if flat := [name for name in score_set.methods if name not in used]:
        fixed = " or ".join(over)
        notes.append(f"Left out the runs named {first_few(flat)}, for which {fixed} does not vary.")
    title, higher = score_set.title(metric), score_set.directions[metric]
    return Curves(metric, title, higher, over, points, notes)


def _runs_at_each_point(
    name: str, line: Sequence[tuple[Record, tuple[Level, ...]]]
) -> dict[_Place, list[Record]]:
    runs_at = {}
    for (dataset, at), pairs in group_by(line, lambda pair: (pair[0].dataset, pair[1])).items():
        # Two names for one method are no further evidence.
        runs_at[dataset, name, at] = list({(run.seed, run.fold): run for run, _ in pairs}.values())
    return runs_at


def _points(runs_at: Mapping[_Place, Sequence[Record]], metric: str) -> list[Point]:
    points = []
    for places in group_by(runs_at, lambda place: place[0]).values():
        summaries = summarise_alike([runs_at[place] for place in places], metric)
        for place, summary in zip(places, summaries, strict=True):
            points.append(Point(*place, *summary, len(runs_at[place])))
    return points


def _in_order(level: Level) -> tuple[bool, Level]:
    return isinstance(level, str), level


def _place(run: Record, over: Sequence[str]) -> tuple[Level, ...]:
    """Return a run's level of each name, or nothing if it has none of one."""
    levels = [_level(run, name) for name in over]
    return () if None in levels else tuple(level for level in levels if level is not None)


def _level(run: Record, name: str) -> Level | None:
    if key := condition_named(name):
        return float(run.overrides.get(key, CONDITIONS[key]))
    if found := _assignment(name).search(run.specification):
        text = found[1]
    elif name in run.parameters and name not in (run.search or {}).get("settings", ()):
        text = str(run.parameters[name])
    else:
        return None
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    return None if text == "tune" or "|" in text else text


def _assignment(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<=[:, ]){re.escape(name)}=([^, ]*),?")


def _without(text: str, settings: Sequence[str]) -> str:
    for name in settings:
        text = " ".join(_assignment(name).sub("", text).split())
    return re.sub(r"[:,]+( \[|$)", r"\1", text)


def _line_of(run: Record, settings: Sequence[str]) -> str:
    """Along a condition a method keeps its name. Along a setting, only its other settings."""
    if not settings:
        return run.method
    mark = re.search(r" \[.*\]$", run.method)  # of pooled protocols
    return _without(run.specification, settings) + (mark[0] if mark else "")


def _nothing_along(over: Sequence[str], records: Sequence[Record]) -> str:
    if not records:
        return "A score table has no levels or settings. Give a folder of runs."
    conditions = [key.replace("_", "-") for key in CONDITIONS]
    known = [*conditions, *sorted({key for run in records for key in run.parameters})]
    swept = sorted({key for run in records for key in re.findall(r"(\w+)=", run.specification)})
    for name in (name for name in over if name not in (*known, *swept)):
        return str(unknown_name("condition or setting", name, known))
    name = next((each for each in over if each in conditions), "")
    if name and (len(over) == 1 or len({_level(run, name) for run in records}) < 2):
        levels = f"{option(name, 0.2)} {option(name, 0.6)}"
        levels = option(name, [0.2, 0.6]) if dialect() == "python" else levels
        return f"No method has runs at several levels of {name}. Run several, as with {levels}."
    return (
        f"No method has runs at several values of {' and of '.join(over)}. An experiment file's "
        "`sweep` makes them." + (f" These runs fix {', '.join(swept)}." if swept else "")
    )
