"""Melting a score table into a row for each score."""

from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import normalize

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench.analysis.imported.headings import is_no_test, is_summary
from mlbench.analysis.imported.layout import Layout, find_layout
from mlbench.analysis.imported.metric_names import (
    UNNAMED,
    MetricName,
    marks_in,
    metric_in_file_name,
    metric_in_title,
    metric_of,
)
from mlbench.analysis.imported.table import RawTable, TableOptions, fill_merged
from mlbench.data.readers.tables.columns import bare
from mlbench.metrics.names import is_known
from mlbench.notes import scores as say

_KEYS = ("dataset", "method", "metric", "fold", "seed", "status")
_REPEATS = ("fold", "seed")


@dataclass(frozen=True)
class TidyTable:
    """A `frame` with a row for each score in the `raw` table, in the order of reading.

    Its index is the raw row's position, and its columns are:

    - `dataset`, `method`, `fold`, `seed` and `status`, which are text, and may be empty;
    - `metric`, a `MetricName`;
    - `value` and `deviation`, which are numbers, or text that is still to be read.
    """

    raw: RawTable
    frame: pd.DataFrame

    def place(self, row: int) -> str:
        return f"{self.raw.source}, {self.raw.places[row]}"


def tidy_table(table: RawTable, options: TableOptions) -> TidyTable:
    """Find a table's layout, leave out its margins, and say whose each score is."""
    layout = find_layout(table, options)
    blank = [""] * len(table.places)
    labels = {key: layout.keys[key].labels if key in layout.keys else blank for key in _KEYS}
    rows = pd.DataFrame(labels, dtype=object)
    if table.has_margins:
        rows = _without_summaries(rows, table, layout, options)
    rows = _without_other_than_tests(rows, table, layout)
    for key in ("dataset", "method"):
        nameless = rows.index[rows[key] == ""]
        if key in layout.keys and len(nameless):
            place = f"{table.source}, {table.places[nameless[0]]}"
            raise InputError(f"{place}: the {key}'s name is missing. Fill it in.")

    frame = _melt(rows, layout)
    if table.has_margins:
        _unify_spellings(frame)
    elif not table.is_file and "status" not in layout.keys:
        _note_likely_summaries(frame, table, layout)
    frame["metric"] = _metric_names(frame, layout, _metric_of_table(table, layout, options))
    return TidyTable(table, frame)


def _without_summaries(
    rows: pd.DataFrame, table: RawTable, layout: Layout, options: TableOptions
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
    summaries = sorted(name for name in _summaries(names) if name not in options.named)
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


def _metric_of_table(table: RawTable, layout: Layout, options: TableOptions) -> MetricName:
    """Read what a table's corner or title, or else its file's name, says of its metric."""
    titles = [layout.corner, table.title]
    marks = marks_in(titles)
    # A name that the user gave beats a guess, unless it only chooses among our metrics.
    if layout.metric_is_given or not (options.metric == UNNAMED or is_known(options.metric)):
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
