"""Finding which dataset, method and metric each cell of a score table belongs to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import normalize

from mlbench.analysis.tables import headings
from mlbench.analysis.tables.grid import TextGrid
from mlbench.analysis.tables.headings import MetricName, words
from mlbench.analysis.tables.values import is_missing, split_score
from mlbench.datasets.formats.columns import bare
from mlbench.errors import InputError
from mlbench.metrics.names import is_known

_VALUE = re.compile(r"|value|score|mean|result")
_NOT_TEST = re.compile(r"train(ing)?|val(id(ation)?)?|dev")


@dataclass(eq=False)
class Cell:
    place: str
    dataset: str
    method: str
    metric: MetricName
    fold: str
    seed: str
    text: str
    deviation: str


@dataclass(frozen=True)
class _Columns:
    """`keys` are by role. `down` names the rows, and `deviations` are by the column of scores."""

    keys: dict[str, int]
    down: int
    values: list[int]
    deviations: dict[int, int]

    @property
    def is_long(self) -> bool:
        return {"dataset", "method"} <= self.keys.keys()


def cells_of(grid: TextGrid, transpose: bool, may_guess_metric: bool) -> list[Cell]:
    columns = _sort_columns(grid, _used_columns(grid))
    keys, down = columns.keys, columns.down
    across = {at: headings.without_mean(grid.header[at]) for at in columns.values}
    if not columns.is_long and any(
        is_known(MetricName.read(name).name) for name in across.values()
    ):
        raise InputError(
            f"{grid.source}: its columns are metrics, so it needs one headed 'dataset' and one "
            "headed 'method'. Add what it lacks."
        )
    methods_down = not columns.is_long and _methods_go_down(grid, columns, transpose)
    stated = _stated_metric(
        grid, "" if down in keys.values() else grid.header[down], may_guess_metric
    )
    metrics: dict[tuple[str, int], MetricName] = {}
    spelt: dict[str, str] = {}

    cells = []
    for place, row in _data_rows(grid, columns):
        where = f"{grid.source}, {place}"
        fold, seed, named = (
            row[keys[role]] if role in keys else "" for role in ("fold", "seed", "metric")
        )
        for at in (down, keys["method"]) if columns.is_long else (down,):
            if not row[at]:
                raise InputError(f"{where}: the name in column {at + 1} is missing. Fill it in.")
        for at, heading in across.items():
            if columns.is_long:
                dataset, method = row[down], row[keys["method"]]
            else:
                dataset, method = (heading, row[down]) if methods_down else (row[down], heading)
            dataset, method = spelt.setdefault(bare(dataset), dataset), normalize("NFC", method)
            if (named, at) not in metrics:
                metrics[named, at] = _metric(named, heading * columns.is_long, stated)
            deviation = row[columns.deviations[at]] if at in columns.deviations else ""
            cells.append(
                Cell(where, dataset, method, metrics[named, at], fold, seed, row[at], deviation)
            )
    return cells


def _metric(in_row: str, heading: str, stated: MetricName) -> MetricName:
    of_column = MetricName.read(heading)
    if _VALUE.fullmatch(words(of_column.name)):
        found = MetricName.read(in_row) if in_row else stated
        return replace(found, percent=found.percent or of_column.percent or stated.percent)
    return MetricName.read(f"{in_row} {heading}".strip())


def _used_columns(grid: TextGrid) -> list[int]:
    """Leave out empty columns, and those that only count the rows."""
    grid.rows = [
        (place, row)
        for place, row in grid.rows
        if row != grid.header and not all(re.fullmatch(r"[-: ]*", cell) for cell in row)
    ]
    if not grid.rows:
        raise InputError(f"{grid.source}: it has no rows under its header. Is it complete?")
    grid.header = [re.sub(r"^Unnamed: \d+$", "", name) for name in grid.header]
    columns = [at for at, name in enumerate(grid.header) if name or any(grid.column(at))]
    counts_rows = all(map(str.isdecimal, filter(None, grid.column(columns[0]))))
    if len(columns) > 2 and counts_rows and not headings.role_of(grid.header[columns[0]]):
        second = columns[1]
        if headings.role_of(grid.header[second]) or not any(map(split_score, grid.column(second))):
            del columns[0]
    return columns


def _sort_columns(grid: TextGrid, columns: Sequence[int]) -> _Columns:
    keys: dict[str, int] = {}
    unused = []
    # The plain word wins: beside `dataset`, a column `task` is something else.
    for at in sorted(
        columns, key=lambda at: words(grid.header[at]) != headings.role_of(grid.header[at])
    ):
        role = headings.role_of(grid.header[at])
        filled = [cell for cell in grid.column(at) if not is_missing(cell)]
        is_scores = (
            at != columns[0] and all(map(split_score, filled)) and any(map(_is_measured, filled))
        )
        if role and not is_scores and keys.setdefault(role, at) != at:
            unused.append(at)
    others = [at for at in columns if at not in (*keys.values(), *unused)]
    down = keys.get("dataset", keys.get("method"))
    if down is None:
        down = others.pop(0) if others else columns[0]
    is_long = {"dataset", "method"} <= keys.keys()
    deviations = _deviation_columns(grid, others, is_long)

    values = []
    for at in (at for at in others if at not in deviations.values()):
        name, filled = grid.header[at], [cell for cell in grid.column(at) if not is_missing(cell)]
        is_text = bool(filled) and not any(map(split_score, filled))
        # In a wide table, a column that starts with digits is a method's, and must be understood.
        is_text &= is_long or not any(cell[0].isdigit() for cell in filled)
        is_margin = not is_long and headings.is_summary(name)
        is_margin |= headings.describes_datasets(name) or (
            is_long and headings.deviation_owner(name) is not None
        )
        if is_text or is_margin:
            unused.append(at)
        elif not name:
            raise InputError(f"{grid.source}: column {at + 1} has no name. Give it one.")
        else:
            values.append(at)
    if not values:
        raise InputError(
            f"{grid.source}: found no scores. Give a row for each dataset and a column for each "
            "method, or the columns dataset, method, metric and value."
        )
    if not (keys or grid.datasets_down) and all(_is_measured(grid.header[at]) for at in values):
        raise InputError(
            f"{grid.source}: its first row holds scores. Add a header: 'dataset', then the methods."
        )
    if not (keys or grid.datasets_down) and all(map(_is_measured, grid.column(down))):
        raise InputError(
            f"{grid.source}: its first column holds scores. Add one of names, headed 'dataset'."
        )
    if unused:
        names = (grid.header[at] or f"column {at + 1}" for at in sorted(unused))
        grid.note(f"these columns were not used: {', '.join(names)}.")
    return _Columns(keys, down, values, deviations)


def _is_measured(cell: str) -> bool:
    """Whether it is a number that could not be an identifier."""
    return split_score(cell) is not None and not re.fullmatch(r"\d+([.,]0)?", cell)


def _deviation_columns(grid: TextGrid, columns: Sequence[int], is_long: bool) -> dict[int, int]:
    owners = {at: headings.deviation_owner(grid.header[at]) for at in columns}
    scores = {
        words(headings.without_mean(grid.header[at])): at for at in columns if owners[at] is None
    }
    plain = [at for name, at in scores.items() if _VALUE.fullmatch(name)]
    found = {}
    for at, owner in owners.items():
        if owner and owner in scores:
            found[scores[owner]] = at
        elif owner == "" and is_long and (plain or at - 1 in scores.values()):
            found[plain[0] if plain else at - 1] = at
    if found:
        grid.note(
            "these columns were taken for deviations: "
            f"{', '.join(grid.header[at] for at in found.values())}."
        )
    return found


def _methods_go_down(grid: TextGrid, columns: _Columns, transpose: bool) -> bool:
    if columns.down in columns.keys.values():
        if transpose and "dataset" in columns.keys:
            grid.note("it was not transposed, since its header says that the rows are datasets.")
        return "method" in columns.keys
    if transpose or grid.datasets_down:
        return transpose
    rows, across = grid.column(columns.down), [grid.header[at] for at in columns.values]
    evidence = headings.leaning_to_methods(rows) - headings.leaning_to_methods(across)
    if evidence > 0:
        grid.note("its rows were taken for methods, and its columns for datasets.")
    elif evidence == 0:
        grid.note(
            f"'{rows[0]}' was taken for a dataset, and '{across[0]}' for a method (--transpose)."
        )
    return evidence > 0


def _stated_metric(grid: TextGrid, corner: str, may_guess: bool) -> MetricName:
    """Read what the corner, the title or the file's name says of the scores."""
    marks = [MetricName.read(text) for text in (corner, grid.title)]
    direction = next((m.higher_is_better for m in marks if m.higher_is_better is not None), None)
    stem = Path(grid.source).stem
    file = MetricName.read(re.sub(r"(?i)[\W_]*(results?|table)[\W_]*", "", stem)).name
    guesses = {text: headings.mentioned_metric(text) for text in (corner, grid.title)}
    guesses[stem] = (
        file
        if is_known(file) and len(words(stem)) > 2 and not re.search(r"\bp\d", words(stem))
        else None
    )
    text, name = next(
        ((text, name) for text, name in guesses.items() if name and may_guess), ("", "")
    )
    if name:
        grid.note(f"its scores were taken for {name}, from '{text.strip()}'.")
    return MetricName(name, any(mark.percent for mark in marks), direction)


def _data_rows(grid: TextGrid, columns: _Columns) -> list[tuple[str, list[str]]]:
    repeats = [columns.keys[role] for role in ("fold", "seed") if role in columns.keys]
    rows, left_out, above = [], set(), ""
    for place, row in grid.rows:
        if columns.is_long:  # a spreadsheet saves merged cells as one name and blanks below it
            above = row[columns.down] = row[columns.down] or above
        margins = [row[at] for at in (columns.down, *repeats) if headings.is_summary(row[at])]
        margins += [row[at] for at in repeats if _NOT_TEST.fullmatch(words(row[at]))]
        left_out.update(margins)
        if not margins:
            rows.append((place, row))
    if left_out:
        grid.note(
            "these rows were left out, as no test scores of a dataset: "
            f"{', '.join(sorted(left_out))}."
        )
    if repeats:
        grid.note(
            f"its scores were averaged over {' and '.join(grid.header[at] for at in repeats)}."
        )
    return rows
