"""Scores along the levels of a condition, or along the values of a setting that was swept."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import dialect, option
from mlbench.analysis.gathering.score_set import ScoreSet
from mlbench.analysis.gathering.selection import condition_named
from mlbench.analysis.scores import summarise_alike
from mlbench.notes.note import Note
from mlbench.notes.reports import no_curve
from mlbench.runs.records.record import Record
from mlbench.training.options import CONDITIONS

Level = float | str


@dataclass(frozen=True)
class Point:
    """The mean and deviation over so many runs. `at` has a level for each of `Curves.over`."""

    dataset: str
    method: str
    at: tuple[Level, ...]
    mean: float
    deviation: float
    runs: int


@dataclass(frozen=True)
class Curves:
    """One metric `over` one or two conditions or settings, which the methods' names leave out.

    `heading` names the metric in a table, and `title` in a figure.
    """

    metric: str
    heading: str
    title: str
    higher_is_better: bool
    over: tuple[str, ...]
    points: list[Point]
    notes: list[Note]

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(point.method for point in self.points))

    def levels(self, axis: int = 0) -> list[Level]:
        return sorted({point.at[axis] for point in self.points}, key=_numbers_first)


class _Place(NamedTuple):
    """Where a point lies."""

    dataset: str
    method: str
    at: tuple[Level, ...]


def spell_level(level: Level) -> str:
    return level if isinstance(level, str) else f"{level:.15g}"


def curves_of(score_set: ScoreSet, metric: str, over: Sequence[str]) -> Curves:
    """Score the folds and seeds at each point. A method with only one point has no curve."""
    over = _checked_names(over)
    settings = [name for name in over if not condition_named(name)]
    method_order = {name: place for place, name in enumerate(score_set.methods)}
    records = sorted(score_set.records, key=lambda run: method_order[run.method])

    runs_at: dict[_Place, list[Record]] = {}
    drawn_methods: set[str] = set()
    with_levels = [run for run in records if _levels(run, over)]
    for key, line in group_by(with_levels, lambda run: _line_key(run, settings)).items():
        if all(_varies(name, line) for name in over):
            runs_at |= _runs_at_each_place(_line_name(key, line, settings), line, over)
            drawn_methods.update(run.method for run in line)
    if not runs_at:
        raise _why_no_curve(over, records)

    points = _points(runs_at, metric)
    dataset_order = {name: place for place, name in enumerate(score_set.datasets)}
    points.sort(key=lambda point: (dataset_order[point.dataset], *map(_numbers_first, point.at)))
    undrawn = [name for name in score_set.methods if name not in drawn_methods]
    return Curves(
        metric=metric,
        heading=score_set.heading(metric),
        title=score_set.title(metric),
        higher_is_better=score_set.directions[metric],
        over=over,
        points=points,
        notes=[no_curve(undrawn, list(over))] if undrawn else [],
    )


def _checked_names(over: Sequence[str]) -> tuple[str, ...]:
    """Spell conditions as their flags do, and refuse names that make no curve or heat map."""
    names = tuple((condition_named(name) or "").replace("_", "-") or name for name in over)
    conditions = [name for name in names if condition_named(name)]
    are_distinct = all(names) and len(set(names)) == len(names)
    if len(names) not in (1, 2) or not are_distinct or len(conditions) > 1:
        raise InputError("A curve is over one name, and a heat map over two settings.")
    return names


def _runs_at_each_place(
    method: str, line: Sequence[Record], over: Sequence[str]
) -> dict[_Place, list[Record]]:
    runs_at = group_by(line, lambda run: _Place(run.dataset, method, _levels(run, over)))
    for place, runs in runs_at.items():
        # One method run under two names is no further evidence, so each split counts once.
        runs_at[place] = list({(run.seed, run.fold): run for run in runs}.values())
    return runs_at


def _points(runs_at: Mapping[_Place, Sequence[Record]], metric: str) -> list[Point]:
    points = []
    for places in group_by(runs_at, lambda place: place.dataset).values():
        summaries = summarise_alike([runs_at[place] for place in places], metric)
        for place, (mean, deviation) in zip(places, summaries, strict=True):
            points.append(Point(*place, mean, deviation, runs=len(runs_at[place])))
    return points


def _numbers_first(level: Level) -> tuple[bool, Level]:
    return isinstance(level, str), level


def _varies(name: str, runs: Sequence[Record]) -> bool:
    return len({_level(run, name) for run in runs}) > 1


def _levels(run: Record, over: Sequence[str]) -> tuple[Level, ...]:
    """Return a run's level of each name, or nothing if it lacks one of them."""
    levels = []
    for name in over:
        level = _level(run, name)
        if level is None:
            return ()
        levels.append(level)
    return tuple(levels)


def _level(run: Record, name: str) -> Level | None:
    """Return a run's level of a condition, or its value of a setting unless that was tuned."""
    condition = condition_named(name)
    if condition:
        return float(run.overrides.get(condition, CONDITIONS[condition]))

    assignment = _assignment(name).search(run.specification)
    if assignment:
        text = assignment[1]
    elif name in run.parameters and name not in run.searched:
        text = str(run.parameters[name])
    else:
        return None
    if text == "tune" or "|" in text:
        return None
    try:
        return float(text) if math.isfinite(float(text)) else text
    except ValueError:
        return text


def _assignment(setting: str) -> re.Pattern[str]:
    """Match `setting=VALUE` in a method's specification or name."""
    return re.compile(rf"(?<=[:, ]){re.escape(setting)}=([^, ]*),?")


def _without(name: str, settings: Sequence[str]) -> str:
    """Take these settings out of a method's name, and any colon or comma that is left over."""
    for setting in settings:
        name = " ".join(_assignment(setting).sub("", name).split())
    return re.sub(r"[:,]+( \[|$)", r"\1", name)


def _line_key(run: Record, settings: Sequence[str]) -> str:
    """Tell which line a run lies on: along a setting, that of the runs with its other settings."""
    if not settings:
        return run.method
    protocol_mark = re.search(r" \[.*\]$", run.method)  # there is one if protocols were pooled
    return _without(run.specification, settings) + (protocol_mark[0] if protocol_mark else "")


def _line_name(key: str, line: Sequence[Record], settings: Sequence[str]) -> str:
    """Use the name that a line's methods share, such as the user's own, or else its key."""
    names = Counter(_without(method, settings) for method in {run.method for run in line})
    commonest, count = names.most_common(1)[0]
    return commonest if count > 1 or len(names) == 1 else key


def _why_no_curve(over: Sequence[str], records: Sequence[Record]) -> InputError:
    if not records:
        return InputError("A score table has no levels or settings. Give a folder of runs.")
    conditions = [key.replace("_", "-") for key in CONDITIONS]
    known = [*conditions, *sorted({key for run in records for key in run.parameters})]
    fixed = sorted({key for run in records for key in re.findall(r"(\w+)=", run.specification)})
    for name in over:
        if name not in known and name not in fixed:
            return unknown_name("condition or setting", name, known)
    for name in over:
        if name in conditions and (len(over) == 1 or not _varies(name, records)):
            example = f"{option(name, 0.2)} {option(name, 0.6)}"
            if dialect() == "python":
                example = option(name, [0.2, 0.6])
            return InputError(
                f"No method has runs at several levels of {name}. Run several, as with {example}."
            )
    message = (
        f"No method has runs at several values of {' and of '.join(over)}. An experiment file's "
        "`sweep` makes them."
    )
    return InputError(f"{message} These runs fix {', '.join(fixed)}." if fixed else message)
