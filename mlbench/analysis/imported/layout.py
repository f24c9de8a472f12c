"""Finding which dataset, method and metric each cell of a score table belongs to."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unicodedata import normalize

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.analysis.imported import headings
from mlbench.analysis.imported.arranging import Column, arrange
from mlbench.analysis.imported.grid import TextGrid
from mlbench.analysis.imported.headings import MetricName, words
from mlbench.analysis.imported.roles import Roles, metrics_across, role_option
from mlbench.analysis.imported.tidy import Observation, ScoreTable, TableOptions
from mlbench.analysis.imported.values import are_measured, is_measured, is_missing, split_score
from mlbench.data.readers.tables.columns import bare
from mlbench.metrics.names import is_known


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


def from_grid(grid: TextGrid, options: TableOptions) -> ScoreTable:
    """Make a tidy table of a file's cells, without its margins and summaries."""
    _drop_fillers(grid)
    given = _arrange(grid, options.roles)
    columns = _sort_columns(grid, _used_columns(grid, given), options.named, given)
    keys, down = columns.keys, columns.down
    across = _headings_across(grid, columns)
    if not columns.is_long and any(
        is_known(MetricName.read(name).name) for name in across.values()
    ):
        raise metrics_across(grid.source, "dataset" in keys)
    methods_down = not columns.is_long and _methods_go_down(grid, columns, options.transpose)
    corner = "" if down in keys.values() else grid.header[down]
    may_guess = options.may_guess_metric and "metric" not in given.values()
    titles, stem = [corner, grid.title], Path(grid.source).stem
    stated = headings.stated_metric(titles, stem, may_guess, grid.notes)
    if not (columns.is_long or methods_down) and all(
        map(headings.numbers_a_repeat, across.values())
    ):
        grid.notes.append(
            "its numbered columns were taken for methods. If they are repeats of one method, give "
            f"{role_option(f'{Path(grid.source).name}:method=NAME')}."
        )
    metrics: dict[tuple[str, int], MetricName] = {}
    spelt: dict[str, str] = {}

    observations = []
    for place, row in _data_rows(grid, columns, options.named):
        where = f"{grid.source}, {place}"
        fold, seed, named, status = (
            row[keys[role]] if role in keys else "" for role in ("fold", "seed", "metric", "status")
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
                of_column = heading if columns.is_long else ""
                metrics[named, at] = headings.metric_of(named, of_column, stated)
            metric = metrics[named, at]
            deviation = row[columns.deviations[at]] if at in columns.deviations else ""
            observations.append(
                Observation(where, dataset, method, metric, row[at], deviation, fold, seed, status)
            )
    notes = [f"{Path(grid.source).name}: {note}" for note in grid.notes]
    return ScoreTable(grid.source, observations, notes, labels_at=partial(_labels_at, grid))


def _labels_at(grid: TextGrid, where: str) -> dict[str, str]:
    row = next(row for place, row in grid.rows if where == f"{grid.source}, {place}")
    return {
        name: row[at]
        for at, name in enumerate(grid.header)
        if not any(map(is_measured, grid.column(at)))
    }


def _arrange(grid: TextGrid, roles: Roles) -> dict[int, str]:
    """Follow what the user said of the table, and return the roles that it settles, by column."""
    if not (own := roles.of(grid.source, grid.header)):
        return {}
    columns = [Column(name, grid.column(at)) for at, name in enumerate(grid.header)]
    columns, rows = arrange(grid.source, columns, own, str, grid.notes)
    grid.header = [each.name for each in columns]
    grid.rows = [
        (grid.rows[row][0], [each.cells[at] for each in columns]) for at, row in enumerate(rows)
    ]
    return {at: each.role for at, each in enumerate(columns) if each.role}


def _headings_across(grid: TextGrid, columns: _Columns) -> dict[int, str]:
    """`A mean` beside `A std` or `B mean` is A, but a method called `Mean Teacher` stays so."""
    plain = {at: headings.without_mean(grid.header[at]) for at in columns.values}
    all_means = all(name != grid.header[at] for at, name in plain.items())
    return {
        at: name if columns.is_long or all_means or at in columns.deviations else grid.header[at]
        for at, name in plain.items()
    }


def _drop_fillers(grid: TextGrid) -> None:
    """Drop rules, repeats of the header, and the names that pandas gives unnamed columns."""
    grid.rows = [
        (place, row)
        for place, row in grid.rows
        if row != grid.header and not all(re.fullmatch(r"[-: ]*", cell) for cell in row)
    ]
    if not grid.rows:
        raise InputError(f"{grid.source}: it has no rows under its header. Is it complete?")
    grid.header = [re.sub(r"^Unnamed: \d+$", "", name) for name in grid.header]


def _used_columns(grid: TextGrid, given: Collection[int]) -> list[int]:
    """Leave out empty columns, and those that only count the rows."""
    columns = [at for at, name in enumerate(grid.header) if name or any(grid.column(at))]
    if given:
        return [at for at in columns if grid.header[at] or at in given or not _counts(grid, at)]
    counts_rows = _counts(grid, columns[0])
    if len(columns) > 2 and counts_rows and not headings.role_of(grid.header[columns[0]]):
        second = columns[1]
        if headings.role_of(grid.header[second]) or not any(map(split_score, grid.column(second))):
            del columns[0]
    return columns


def _counts(grid: TextGrid, column: int) -> bool:
    return all(map(str.isdecimal, filter(None, grid.column(column))))


def _sort_columns(
    grid: TextGrid, columns: Sequence[int], named: Collection[str], given: Mapping[int, str]
) -> _Columns:
    keys = {role: at for at, role in given.items() if role != "score"}
    named = {*named, *(grid.header[at] for at in given)}
    unused = []
    # The plain word wins: beside `dataset`, a column `task` is something else.
    for at in sorted(
        columns, key=lambda at: words(grid.header[at]) != headings.role_of(grid.header[at])
    ):
        role = headings.role_of(grid.header[at])
        is_scores = at != columns[0] and are_measured(grid.column(at))
        if role and at not in given and not is_scores and keys.setdefault(role, at) != at:
            unused.append(at)
    others = [at for at in columns if at not in (*keys.values(), *unused)]
    down = keys.get("dataset", keys.get("method"))
    if down is None:
        down = others.pop(0) if others else columns[0]
    is_long = {"dataset", "method"} <= keys.keys()
    for at in others:
        if is_long and headings.holds_statuses(grid.header[at], grid.column(at)):
            keys["status"] = at
    others = [at for at in others if at != keys.get("status")]
    header = {at: grid.header[at] for at in others}
    deviations = headings.deviation_columns(header, is_long, grid.notes)

    values, summaries = [], []
    for at in (at for at in others if at not in deviations.values()):
        name, filled = grid.header[at], [cell for cell in grid.column(at) if not is_missing(cell)]
        is_text = bool(filled) and not any(map(split_score, filled))
        # In a wide table, a column that starts with digits is a method's, and must be understood.
        is_text &= is_long or not any(cell[0].isdigit() for cell in filled)
        is_margin = headings.describes_datasets(name) or (
            is_long and headings.deviation_owner(name) is not None
        )
        if is_text or (is_margin and name not in named):
            unused.append(at)
        elif not is_long and headings.is_summary(name) and name not in named:
            summaries.append(name)
        elif not name:
            raise InputError(f"{grid.source}: column {at + 1} has no name. Give it one.")
        else:
            values.append(at)
    if not values:
        passed_over = f" {', '.join(summaries)} looked like summaries." if summaries else ""
        raise InputError(f"{grid.source}: {headings.NO_SCORES}{passed_over}")
    _note_summaries(grid, "columns", summaries)
    if not keys and all(is_measured(grid.header[at]) for at in values):
        raise InputError(
            f"{grid.source}: its first row holds scores. Add a header: 'dataset', then the methods."
        )
    if not keys and all(map(is_measured, grid.column(down))):
        raise InputError(
            f"{grid.source}: its first column holds scores. Add one of names, headed 'dataset'."
        )
    if unused:
        names = (grid.header[at] or f"column {at + 1}" for at in sorted(unused))
        grid.notes.append(f"these columns were not used: {', '.join(names)}.")
    return _Columns(keys, down, values, deviations)


def _methods_go_down(grid: TextGrid, columns: _Columns, transpose: bool) -> bool:
    if columns.down in columns.keys.values():
        if transpose and "dataset" in columns.keys:
            grid.notes.append(
                "it was not transposed, since its header says that the rows are datasets."
            )
        return "method" in columns.keys
    if transpose:
        return True
    rows, across = grid.column(columns.down), [grid.header[at] for at in columns.values]
    evidence = headings.leaning_to_methods(rows) - headings.leaning_to_methods(across)
    if evidence > 0:
        grid.notes.append("its rows were taken for methods, and its columns for datasets.")
    elif evidence == 0:
        grid.notes.append(
            f"'{rows[0]}' was taken for a dataset, and '{across[0]}' for a method "
            f"({option('transpose', True)})."
        )
    return evidence > 0


def _data_rows(
    grid: TextGrid, columns: _Columns, named: Collection[str]
) -> list[tuple[str, list[str]]]:
    repeats = [columns.keys[role] for role in ("fold", "seed") if role in columns.keys]
    # Our own lists of runs have no summaries, whatever their datasets are called.
    lists_runs = "status" in columns.keys or (columns.is_long and "chosen" in grid.header)
    rows, left_out, summaries, above = [], set(), set(), ""
    methods = Counter(grid.column(columns.keys["method"]) if columns.is_long else ())
    for place, row in grid.rows:
        name = row[columns.down]
        if columns.is_long:  # a spreadsheet saves merged cells as one name and blanks below it
            above = row[columns.down] = name or above
            method = row[columns.keys["method"]]
            is_margin = not name and methods[method] == 1 and headings.is_summary(method)
            name = method if is_margin else above
        if headings.is_summary(name) and name not in named and not lists_runs:
            summaries.add(name)
        elif others := [row[at] for at in repeats if headings.is_no_test(row[at])]:
            left_out.update(others)
        else:
            rows.append((place, row))
    _note_summaries(grid, "rows", summaries)
    if left_out:
        grid.notes.append(f"{headings.LEFT_OUT_ROWS}: {', '.join(sorted(left_out))}.")
    if repeats:
        grid.notes.append(
            f"its scores were averaged over {' and '.join(grid.header[at] for at in repeats)}."
        )
    return rows


def _note_summaries(grid: TextGrid, kind: str, names: Collection[str]) -> None:
    if names:
        grid.notes.append(
            f"these {kind} were left out, as summaries: {', '.join(sorted(names))}. To keep one, "
            f"name it with {option('method', keyword='methods')} or "
            f"{option('dataset', keyword='datasets')}."
        )
