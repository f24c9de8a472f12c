"""Melting score tables into one score for each dataset, method and metric."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal
from unicodedata import normalize

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import option
from mlbench.analysis.imported.headings import (
    MetricName,
    is_no_test,
    is_summary,
    is_time,
    marks_in,
    metric_in_file_name,
    metric_in_title,
    metric_of,
    names_a_fraction,
    sounds_like_a_duration,
    sounds_like_a_metric,
)
from mlbench.analysis.imported.layout import Layout, find_layout
from mlbench.analysis.imported.roles import Roles, role_option
from mlbench.analysis.imported.table import (
    RawTable,
    Value,
    Written,
    fill_merged,
    is_failure,
    is_missing,
    split_score,
)
from mlbench.analysis.options import ScoreOptions
from mlbench.analysis.scores import UNNAMED, Score, cell_name, mean_and_deviation
from mlbench.data.readers.tables.columns import bare
from mlbench.data.readers.tables.values import decimal_mark, parse_number
from mlbench.metrics.names import higher_is_better, is_fraction, is_known
from mlbench.notes import scores as say
from mlbench.notes.note import Note

_KEYS = ("dataset", "method", "metric", "fold", "seed", "status")
_REPEATS = ("fold", "seed")
_BETTER = {True: "higher", False: "lower"}

# A row of the tidy frame, as `itertuples` gives it. `Index` is the raw row's position.
_Row = Any
# Of a metric with no known range, a score so many times another seems to be a percentage.
_PERCENT_RATIO = 20


def read_tables(
    tables: Sequence[RawTable], options: ScoreOptions
) -> tuple[list[Score], dict[str, bool]]:
    """Return the tables' scores, and whether higher is better for each metric of which they say so.

    What is assumed is added to each table's notes.
    """
    roles = Roles(options.roles)
    frames = [_tidy(table, find_layout(table, options, roles), options) for table in tables]
    roles.require_all_used()
    files = {Path(table.source).resolve() for table in tables if table.is_file}
    for path in options.percent:
        if path.resolve() not in files:
            flag = option("percent", str(path))
            raise InputError(f"{flag}: that is not one of the score tables given.")

    scores = []
    spellings: dict[str, str] = {}  # a metric keeps the case in which it first came
    directions: dict[str, bool] = {}
    for table, frame in zip(tables, frames, strict=True):
        for score in _read_scores(frame, table, options):
            usual = spellings.setdefault(score.metric.casefold(), score.metric)
            scores.append(score if usual == score.metric else replace(score, metric=usual))
        for name, is_higher in _stated_directions(frame, table).items():
            if directions.setdefault(spellings[name.casefold()], is_higher) != is_higher:
                raise InputError(
                    f"{table.source}: it says that {_BETTER[is_higher]} is better for {name}, and "
                    "another table says the opposite. Mend one of them."
                )
    return scores, directions


# A row for each score


def _tidy(table: RawTable, layout: Layout, options: ScoreOptions) -> pd.DataFrame:
    """Leave out a table's margins, and make a row for each score, in the order of reading.

    The index is the raw row's position, and the columns are:

    - `dataset`, `method`, `fold`, `seed` and `status`, which are text, and may be empty;
    - `metric`, the `MetricName` that the table gives, and `name`, which is never empty;
    - `value` and `deviation`, which are numbers, or text that is still to be read.
    """
    blank = [""] * len(table.places)
    labels = {key: layout.keys[key].labels if key in layout.keys else blank for key in _KEYS}
    rows = pd.DataFrame(labels, dtype=object)
    if table.has_margins:
        rows = _without_summaries(rows, table, layout, options)
    rows = _without_other_than_tests(rows, table, layout)
    for key in ("dataset", "method"):
        nameless = rows.index[rows[key] == ""]
        if key in layout.keys and len(nameless):
            raise InputError(
                f"{table.place(nameless[0])}: the {key}'s name is missing. Fill it in."
            )

    frame = _melt(rows, layout)
    if table.has_margins:
        _unify_spellings(frame)
    elif not table.is_file and "status" not in layout.keys:
        _note_likely_summaries(frame, table, layout)
    asked = options.table_metric
    metrics = _metric_names(frame, layout, _metric_of_table(table, layout, asked))
    return frame.assign(metric=metrics, name=[metric.name or asked for metric in metrics])


def _without_summaries(
    rows: pd.DataFrame, table: RawTable, layout: Layout, options: ScoreOptions
) -> pd.DataFrame:
    """Leave out the rows such as `mean` and `total`, and fill merged cells down."""
    names = rows["method" if layout.across == "dataset" else "dataset"]
    if not layout.is_wide:
        # A blank beside a method `Total`, which no other row has, is not a merged cell.
        methods = rows["method"]
        is_lone_summary = methods.isin(_summaries(methods)) & ~methods.duplicated(keep=False)
        is_total = is_lone_summary & (names == "")
        rows["dataset"] = fill_merged(names)
        names = methods.where(is_total, rows["dataset"])
    # Our own lists of runs have no summaries, whatever their datasets are called.
    has_chosen = any(column.heading == "chosen" for column in table.columns)
    if "status" in layout.keys or (has_chosen and not layout.is_wide):
        return rows
    summaries = sorted({*layout.summaries, *(set(_summaries(names)) - options.named)})
    if summaries:
        table.notes.append(say.table_summaries_left_out(table.name, summaries))
    return rows[~names.isin(summaries)]


def _summaries(names: pd.Series) -> list[str]:
    return [name for name in names.unique() if is_summary(name)]


def _without_other_than_tests(rows: pd.DataFrame, table: RawTable, layout: Layout) -> pd.DataFrame:
    """Leave out the rows whose fold or seed is `train`, `mean` or the like."""
    left_out, averaged = set(), []
    for key in _REPEATS:
        names = rows[key].unique()
        if others := [name for name in names if is_no_test(name)]:
            left_out.update(others)
            rows = rows[~rows[key].isin(others)]
        if len(names) - len(others) > 1:
            averaged.append(layout.keys[key].heading)
    if layout.across in _REPEATS:
        first, *_, last = layout.scores.values()
        averaged.append(f"the columns {first} to {last}")
    if left_out:
        table.notes.append(say.table_rows_not_tests(table.name, sorted(left_out)))
    if averaged:
        table.notes.append(say.table_repeats_averaged(table.name, averaged))
    return rows


def _melt(rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Give each row's keys to each of its scores, and add the name of its column, as `heading`."""
    values, spreads = {}, {}
    for position, column in enumerate(layout.scores):
        values[position] = column.values
        spread = layout.deviations.get(column)
        spreads[position] = spread.values if spread else [""] * len(column.cells)
    melted = pd.DataFrame(values, dtype=object).melt(var_name="column", ignore_index=False)
    melted["deviation"] = pd.DataFrame(spreads, dtype=object).melt()["value"].to_numpy()
    melted["heading"] = melted.pop("column").map(dict(enumerate(layout.scores.values())))
    frame = rows.join(melted.sort_index(kind="stable").astype(object))
    if layout.is_wide:
        frame[layout.across] = frame["heading"]
    elif layout.across in _REPEATS:
        frame[layout.across] += " " + frame["heading"]
    return frame


def _metric_of_table(table: RawTable, layout: Layout, asked: str) -> MetricName:
    """Read what a table's sheet, corner or title, or else its file's name, says of its metric."""
    titles = [layout.corner, table.title]
    marks = marks_in([*titles, table.sheet])
    # Sheets that each hold a metric must stay apart, whichever of them was asked for.
    if sounds_like_a_metric(table.sheet) and not layout.metric_is_given:
        return replace(marks, name=MetricName.read(table.sheet).name)
    # A name that the user gave beats a guess, unless it only chooses among our metrics.
    if layout.metric_is_given or not (asked == UNNAMED or is_known(asked)):
        return marks
    guesses = {title: metric_in_title(title) for title in titles}
    if table.has_margins:
        stem = Path(table.source).stem
        guesses.setdefault(stem, metric_in_file_name(stem))
    for clue, name in guesses.items():
        if name:
            table.notes.append(say.table_metric_guessed(table.name, name, clue.strip()))
            return replace(marks, name=name)
    return marks


def _metric_names(frame: pd.DataFrame, layout: Layout, of_table: MetricName) -> list[MetricName]:
    headings = frame["heading"] if layout.across == "metric" else [""] * len(frame)
    clues = list(zip(frame["metric"], headings, strict=True))
    names = {clue: metric_of(*clue, of_table) for clue in set(clues)}
    return [names[clue] for clue in clues]


def _unify_spellings(frame: pd.DataFrame) -> None:
    """Put the names in one form of Unicode, and spell a dataset as it first came, in any case."""
    for key in ("dataset", "method", "metric"):
        frame[key] = [normalize("NFC", name) for name in frame[key].tolist()]
    first_spellings: dict[str, str] = {}
    datasets = {}
    for name in frame["dataset"].unique():
        datasets[name] = first_spellings.setdefault(bare(name), name)
    frame["dataset"] = [datasets[name] for name in frame["dataset"]]


def _note_likely_summaries(frame: pd.DataFrame, table: RawTable, layout: Layout) -> None:
    names = _summaries(frame["dataset"])
    if layout.is_wide:
        names += _summaries(frame["method"])
    if names:
        table.notes.append(say.table_summaries_kept(table.name, list(dict.fromkeys(names))))


# One score for each dataset, method and metric


def _read_scores(frame: pd.DataFrame, table: RawTable, options: ScoreOptions) -> list[Score]:
    """Read the values that are text, turn percentages into fractions, and average the repeats."""
    if all(map(is_missing, frame["value"])):
        raise InputError(f"{table.source}: found no scores in it. Is it complete?")
    frame = _with_numbers(frame, table, options.decimal)
    frame = _as_fractions(frame, table, options.percent)
    _refuse_duplicates(frame, table)

    all_rows = list(frame.itertuples())
    folds: dict[str, set[str]] = {}
    for row in all_rows:
        folds.setdefault(row.dataset, set()).add(row.fold)
    scores = []
    incomplete: dict[str, None] = {}
    by_score = group_by(all_rows, lambda row: (row.dataset, row.method, row.name))
    for (dataset, method, metric), rows in by_score.items():
        origin = table.place(rows[0].Index), table.source, table.is_file
        rows = _of_finished_seeds(rows, folds[dataset])
        gap = _gap(rows)
        if gap == "failed":
            mean = deviation = math.nan
        elif {row.fold for row in rows} != folds[dataset]:
            incomplete[cell_name((dataset, method))] = None
            mean = deviation = math.nan
        else:
            mean, deviation = _average(rows)
        scores.append(Score(dataset, method, metric, mean, deviation, *origin, gap))
    if incomplete:
        table.notes.append(say.table_folds_missing(table.name, list(incomplete)))
    return scores


def _with_numbers(frame: pd.DataFrame, table: RawTable, decimal: str | None) -> pd.DataFrame:
    """Add the columns `number` and `spread`, and `is_percent` for whether the cell said so."""
    rows = list(frame.itertuples())
    written = [split_score(row.value) if isinstance(row.value, str) else None for row in rows]
    if decimal is None:
        numerals = []
        for row, parts in zip(rows, written, strict=True):
            for text in filter(None, (parts.mean, parts.deviation) if parts else ()):
                numerals.append((table.place(row.Index), text))
        decimal = decimal_mark(numerals)

    numbers, spreads = [], []
    for row, parts in zip(rows, written, strict=True):
        number, spread = _read_cell(row, parts, decimal)
        if math.isinf(number) or math.isinf(spread):
            raise InputError(
                f"{table.place(row.Index)}: {str(row.value)[:40]!r}, for {row.method} on "
                f"{row.dataset}, is not a score. Write a number, or a dash if there is none."
            )
        numbers.append(number)
        spreads.append(spread)
    if any(parts and parts.is_bracketed for parts in written):
        table.notes.append(say.table_brackets_unused(table.name))
    is_percent = [bool(parts and parts.is_percent) for parts in written]
    return frame.assign(number=numbers, spread=spreads, is_percent=is_percent)


def _read_cell(row: _Row, parts: Written | None, decimal: str) -> tuple[float, float]:
    """Return a score and its deviation. NaN is for none, and infinity for what is no number."""
    if is_missing(row.value):
        return math.nan, math.nan
    number = _to_number(parts.mean if parts else row.value, decimal)
    if parts and parts.deviation:
        return number, _to_number(parts.deviation, decimal)
    return number, math.nan if is_missing(row.deviation) else _to_number(row.deviation, decimal)


def _to_number(value: Value, decimal: str) -> float:
    number = value if isinstance(value, float) else parse_number(value.strip("% "), decimal)
    return math.inf if number is None else number


def _as_fractions(frame: pd.DataFrame, table: RawTable, declared: Sequence[Path]) -> pd.DataFrame:
    """Divide by 100 what its cell, its metric's heading or the user calls a percentage."""
    is_percent = frame["is_percent"].to_numpy() | [metric.is_percent for metric in frame["metric"]]
    if table.is_file and Path(table.source).resolve() in map(Path.resolve, declared):
        is_percent |= [is_fraction(name) and not is_time(name) for name in frame["name"]]
    is_present = frame["number"].notna().to_numpy()
    is_percent &= is_present
    if not is_percent.any():
        return frame

    has_percent_metric = frame["name"].isin(frame["name"][is_percent]).to_numpy()
    unmarked = frame["value"][is_present & has_percent_metric & ~is_percent]
    if len(unmarked):
        raise InputError(
            f"{table.place(unmarked.index[0])}: {unmarked.iloc[0]} has no percent sign, but other "
            "scores have, so percentages may be mixed with fractions. Write them all in one way."
        )
    table.notes.append(say.table_percentages_divided(table.name))
    divisors = [100 if is_marked else 1 for is_marked in is_percent]
    return frame.assign(number=frame["number"] / divisors, spread=frame["spread"] / divisors)


def _refuse_duplicates(frame: pd.DataFrame, table: RawTable) -> None:
    """Refuse two rows for one score, and advise by the columns in which they differ."""
    keys = ["dataset", "method", "name", "fold", "seed"]
    repeated = frame[frame.duplicated(keys, keep=False)]
    if repeated.empty:
        return
    (dataset, method, metric, *_), rows = next(iter(repeated.groupby(keys, sort=False)))
    first, second = rows.index[:2]
    differing = []
    for column in table.columns:
        may_name_rows = column.heading and not column.is_measured
        if may_name_rows and column.labels[first] != column.labels[second]:
            differing.append(column.heading)

    remedy = "add a column 'fold' or 'seed' to tell repeats apart"
    if differing:
        remedy = (
            f"give a role to what tells them apart ({', '.join(differing)}): "
            f"{role_option(f'repeat={differing[0]}')} averages them"
        )
    # A column that counts the repeats has itself been taken for a metric.
    what = "row" if metric in differing else metric
    raise duplicate(dataset, method, what, table.place(first), table.place(second), remedy)


def duplicate(
    dataset: str, method: str, metric: str, first: str, second: str, remedy: str
) -> InputError:
    """Describe two scores for one cell, at the places `first` and `second`."""
    return InputError(
        f"{second}: duplicate {metric} for {method} on {dataset}; the other is in {first}. Remove "
        f"one, or {remedy}."
    )


def _of_finished_seeds(rows: list[_Row], folds: set[str]) -> list[_Row]:
    """Treat a list of runs as records are treated: an interrupted seed does not void the others."""
    if not rows[0].status:
        return rows
    by_seed = group_by(rows, lambda row: row.seed)
    finished = {seed for seed, own in by_seed.items() if {row.fold for row in own} == folds}
    if not finished:
        return by_seed[rows[0].seed]
    return [row for row in rows if row.seed in finished or row.status != "ok"]


def _gap(rows: Sequence[_Row]) -> Literal["failed", "empty"] | None:
    missing = [row for row in rows if math.isnan(row.number)]
    has_failed_run = any(row.status not in ("", "ok") for row in rows)
    if has_failed_run or any(is_failure(row.value) for row in missing):
        return "failed"
    # A listed run that finished lacks a value only where the metric is undefined on its rows.
    return "empty" if missing and not rows[0].status else None


def _average(rows: Sequence[_Row]) -> tuple[float, float]:
    if len(rows) == 1:
        return rows[0].number, rows[0].spread
    defined = [row.number for row in rows if not (row.status and math.isnan(row.number))]
    return mean_and_deviation(defined)


def _stated_directions(frame: pd.DataFrame, table: RawTable) -> dict[str, bool]:
    directions = {}
    for metric, name in dict(zip(frame["metric"], frame["name"], strict=True)).items():
        is_higher = metric.higher_is_better
        if is_higher is None:
            continue
        if is_known(name) and is_higher != higher_is_better(name):
            raise InputError(
                f"{table.source}: it says that {_BETTER[is_higher]} is better, "
                f"which is not so for {name}. Mend that, or give the metric another name."
            )
        directions[name] = is_higher
    return directions


# Percentages among fractions, whatever their sources


def check_units(scores: Sequence[Score]) -> list[Note]:
    """Refuse one metric's scores if they mix percentages and fractions, or warn that they may."""
    metric = scores[0].metric
    if sounds_like_a_duration(metric) or not is_fraction(metric):
        return []
    impossible = [score for score in scores if score.mean < 0 or score.mean > 100]
    if impossible and is_known(metric):
        raise InputError(
            f"{impossible[0].place}: {metric} cannot be {_described(impossible[0])}. Mend it, or "
            "write a dash if there is no score."
        )
    if is_known(metric) or names_a_fraction(metric):
        if doubt := _mixed_units(scores):
            raise InputError(doubt)
        return []
    # Of any other metric, only one dataset's scores are sure to be of one size.
    for on_dataset in group_by(scores, lambda score: score.dataset).values():
        if doubt := _mixed_units(on_dataset):
            return [doubt]
    return []


def _mixed_units(scores: Sequence[Score]) -> Note | None:
    fractions = [score for score in scores if 0 < score.mean < 1]
    percentages = [score for score in scores if 1 < score.mean <= 100]
    if not fractions or not percentages:
        return None
    small = max(fractions, key=lambda score: score.mean)
    large = min(percentages, key=lambda score: score.mean)
    if large.mean < _PERCENT_RATIO * small.mean and not is_known(large.metric):
        return None
    file_name = Path(large.source).name if large.from_file else ""
    return say.percentages_seem_mixed(
        large.place, large.metric, _described(large), _described(small), file_name
    )


def _described(score: Score) -> str:
    return f"{score.mean:g} for {score.method} on {score.dataset}"
