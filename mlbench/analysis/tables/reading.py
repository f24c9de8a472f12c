"""From a score table's cells to scores, as fractions wherever they are said to be percentages."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mlbench.analysis.scores import Score, mean_and_deviation
from mlbench.analysis.tables.grid import TextGrid
from mlbench.analysis.tables.headings import MetricName, is_time
from mlbench.analysis.tables.layout import Cell, cells_of
from mlbench.analysis.tables.values import decimal_mark, is_missing, split_score, to_number
from mlbench.errors import InputError
from mlbench.grouping import group_by
from mlbench.metrics.names import higher_is_better, is_fraction, is_known

UNNAMED = "score"
_LIKE_A_FRACTION = re.compile(r"score$|acc|f1|auc|precision|recall|map$", re.IGNORECASE)


@dataclass(frozen=True)
class TableOptions:
    """`metric` names the scores of a table that does not. `percent` lists files of percentages."""

    metric: str = UNNAMED
    decimal: str | None = None
    transpose: bool = False
    percent: tuple[Path, ...] = ()


@dataclass(frozen=True)
class ScoreTable:
    """`directions` says, of the metrics that have an arrow, whether higher is better."""

    scores: list[Score]
    directions: dict[str, bool]


def read_scores(grid: TextGrid, options: TableOptions) -> ScoreTable:
    # The user's word for a metric that we do not know beats our guess from a title.
    cells = cells_of(grid, options.transpose, options.metric == UNNAMED or is_known(options.metric))
    written = {cell: split_score(cell.text) for cell in cells if not is_missing(cell.text)}
    if not written:
        raise InputError(f"{grid.source}: found no scores in it. Is it complete?")
    numerals = (
        (cell.place, text)
        for cell, each in written.items()
        if each
        for text in (each.mean, each.deviation)
        if text
    )
    decimal = options.decimal or decimal_mark(numerals)
    all_percent = Path(grid.source).resolve() in map(Path.resolve, options.percent)

    def name_of(cell: Cell) -> str:
        return cell.metric.name or options.metric

    def number(cell: Cell, text: str | None) -> float:
        if text is None or (value := to_number(text, decimal)) is None:
            raise InputError(
                f"{cell.place}: {cell.text[:40]!r}, for {cell.method} on {cell.dataset}, is not a "
                "score. Write a number, or a dash if there is none."
            )
        return value

    numbers, converted = {}, set()
    for cell, each in written.items():
        mean = number(cell, each.mean if each else None)
        assert each is not None
        spread = each.deviation or (None if is_missing(cell.deviation) else cell.deviation)
        deviation = number(cell, spread.strip("% ")) if spread else math.nan
        declared = all_percent and is_fraction(name_of(cell)) and not is_time(name_of(cell))
        if each.percent or cell.metric.percent or declared:
            mean, deviation = mean / 100, deviation / 100
            converted.add(cell)
        numbers[cell] = mean, deviation
    for group in group_by(written, name_of).values():
        if converted & set(group) and (bare := [cell for cell in group if cell not in converted]):
            raise InputError(
                f"{bare[0].place}: {bare[0].text} has no percent sign, but other scores have, so "
                "percentages may be mixed with fractions. Write them all in one way."
            )
    if converted:
        grid.note("its percentages were divided by 100.")
    if any(each and each.bracketed for each in written.values()):
        grid.note("its numbers in brackets were not used. Write a deviation as 0.81 ± 0.02.")

    scores = []
    by_dataset = group_by(cells, lambda cell: cell.dataset)
    folds = {dataset: {cell.fold for cell in own} for dataset, own in by_dataset.items()}
    for key, group in group_by(cells, lambda c: (c.dataset, c.method, name_of(c))).items():
        repeats = group_by(group, lambda cell: (cell.fold, cell.seed)).values() if group[1:] else ()
        for first, *again in repeats:
            if again:
                raise duplicate(*key, first.place, again[0].place)
        means = [numbers.get(cell, (math.nan,))[0] for cell in group]
        if {cell.fold for cell in group} != folds[key[0]]:
            grid.note(f"{key[1]} lacks some of the folds of {key[0]}, so it has no score there.")
            means = []
        mean, deviation = mean_and_deviation(means)
        if len(means) == 1 and group[0] in numbers:
            deviation = numbers[group[0]][1]
        scores.append(Score(*key, mean, deviation, group[0].place, grid.source))
    return ScoreTable(scores, _directions(grid, {cell.metric for cell in cells}, options.metric))


def _directions(grid: TextGrid, metrics: set[MetricName], unnamed: str) -> dict[str, bool]:
    said = {
        m.name or unnamed: m.higher_is_better for m in metrics if m.higher_is_better is not None
    }
    for name, higher in said.items():
        if is_known(name) and higher != higher_is_better(name):
            raise InputError(
                f"{grid.source}: it says that {'higher' if higher else 'lower'} is better, which "
                f"is not so for {name}. Mend that, or give the metric another name."
            )
    return said


def duplicate(dataset: str, method: str, metric: str, first: str, second: str) -> InputError:
    return InputError(
        f"{second}: duplicate {metric} for {method} on {dataset}; the other is in {first}. Remove "
        "one, add a column 'fold' or 'seed' to tell repeats apart, or --rename FILE:METHOD=NEW."
    )


def check_units(scores: Sequence[Score]) -> list[str]:
    """Refuse one metric's scores if they mix percentages and fractions, or warn that they may."""
    metric = scores[0].metric
    if is_time(metric) or not is_fraction(metric):
        return []
    for score in scores if is_known(metric) else ():
        if score.mean < 0 or score.mean > 100:
            raise InputError(
                f"{score.place}: {metric} cannot be {score.mean:g}, as it is for {score.method} on "
                f"{score.dataset}. Mend it, or write a dash if there is no score."
            )
    # Of any other metric, only one dataset's scores are sure to be of one size.
    bounded = is_known(metric) or _LIKE_A_FRACTION.search(metric)
    for group in [scores] if bounded else group_by(scores, lambda score: score.dataset).values():
        small = max((s for s in group if 0 < s.mean < 1), key=lambda s: s.mean, default=None)
        large = min((s for s in group if 1 < s.mean <= 100), key=lambda s: s.mean, default=None)
        if (
            small is None
            or large is None
            or (large.mean < 20 * small.mean and not is_known(metric))
        ):
            continue
        message = (
            f"{large.place}: {metric} is {large.mean:g} for {large.method} on {large.dataset}, but "
            f"{small.mean:g} for {small.method} on {small.dataset}. Percentages seem to be mixed "
            f"with fractions. Mend them, or give --percent {Path(large.source).name} if all of "
            "that file's scores are percentages."
        )
        if bounded:
            raise InputError(message)
        return [message]
    return []
