"""Reading back the CSV and JSON that `compare` prints. Nothing in them is guessed at."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench.analysis.imported.headings import MetricName
from mlbench.analysis.imported.tidy import Observation, ScoreTable
from mlbench.analysis.scores import AVERAGE_RANK, FAILED  # forward
from mlbench.data.readers.tables.delimited import Row


def with_failures_in_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Move the word `failed` from each column `NAME status` into the cells of the column `NAME`.

    Our CSV keeps it apart, so that its columns of scores hold only numbers.
    """
    for name in table.columns if table.columns.is_unique else ():
        status = f"{name} status"
        if {name, status} <= {*table} and set(table[status].dropna()) <= {"", FAILED}:
            has_failed = table[status].isin([FAILED])
            table = table.drop(columns=status)
            table[name] = table[name].astype(object).mask(has_failed, FAILED)
    return table


def rows_with_failures_in_cells(rows: Sequence[Row]) -> list[Row]:
    """Do the same for the rows of a file, the first of which is its header."""
    if not _is_a_rectangle(rows):
        return list(rows)
    lines, (header, *body) = [line for line, _ in rows], [cells for _, cells in rows]
    table = with_failures_in_cells(pd.DataFrame(body, columns=header))
    return list(zip(lines, [list(table.columns), *table.to_numpy().tolist()], strict=True))


def _is_a_rectangle(rows: Sequence[Row]) -> bool:
    return len(rows) > 1 and all(len(cells) == len(rows[0][1]) for _, cells in rows)


def from_our_csv(source: str, rows: Sequence[Row]) -> ScoreTable | None:
    """Read the scores that `compare` printed as CSV, or return None if the rows are not that."""
    if not _is_a_rectangle(rows):
        return None
    header, body = rows[0][1], rows[1:]
    if header[:2] == ["metric", "method"] and AVERAGE_RANK in header:
        end = max(at for at, name in enumerate(header) if name == AVERAGE_RANK)
    elif header[:2] == ["metric", "dataset"]:
        blocks = group_by(body, lambda row: row[1][0]).values()
        footers = [block[-1][1] for block in blocks]
        if any(footer[1] != AVERAGE_RANK for footer in footers):
            return None
        body = [row for block in blocks for row in block[:-1]]
        end = len(header)
        # The deviations come last, and unlike a method that is named so, they have no rank.
        while _is_deviation(header, end - 1) and not any(footer[end - 1] for footer in footers):
            end -= 1
    else:
        return None
    spreads = {header[at]: at for at in range(end, len(header))}
    observations = []
    for line, cells in body:
        metric = MetricName.read(cells[0])
        for at in range(2, end):
            dataset, method = cells[1], header[at]
            if header[1] == "method":
                dataset, method = method, dataset
            spread = spreads.get(f"{header[at]} std")
            deviation = "" if spread is None else cells[spread]
            observations.append(
                Observation(f"{source}, line {line}", dataset, method, metric, cells[at], deviation)
            )
    return ScoreTable(source, observations, [])


def _is_deviation(header: Sequence[str], at: int) -> bool:
    return any(header[at] == f"{name} std" for name in header[2:at])


def from_our_json(source: str, stored: Any) -> ScoreTable | None:
    """Read what `compare` printed as JSON, or return None if the value is not that."""
    metrics = stored.get("metrics") if isinstance(stored, dict) else None
    if not isinstance(metrics, dict) or not metrics:
        return None
    if not all(isinstance(each, dict) and "scores" in each for each in metrics.values()):
        return None
    observations = []
    for name, each in metrics.items():
        higher = each.get("higher_is_better")
        metric = MetricName(name, higher_is_better=higher if isinstance(higher, bool) else None)
        place = f"{source}, under '{name}'"
        spreads = dict(_by_cell(place, each.get("deviations") or {}))
        failed = dict(_by_cell(place, each.get("failed") or {}))
        for cell, value in _by_cell(place, each["scores"]):
            written = FAILED if cell in failed else value
            observations.append(Observation(place, *cell, metric, written, spreads.get(cell, "")))
    return ScoreTable(source, observations, [])


def _by_cell(place: str, stored: Any) -> Iterator[tuple[tuple[str, str], float | str]]:
    if not isinstance(stored, dict) or not all(isinstance(row, dict) for row in stored.values()):
        raise InputError(f"{place}: it is not nested as {{DATASET: {{METHOD: score}}}}. Mend it.")
    for dataset, row in stored.items():
        for method, value in row.items():
            if not isinstance(value, float):
                value = "" if value is None else str(value)
            yield (dataset, method), value
