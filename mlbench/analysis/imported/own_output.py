"""Reading back the CSV and JSON that `compare` prints. Nothing in them is guessed at."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.wording import FAILED
from mlbench.analysis.imported.table import Column, RawTable, with_failures_in_cells
from mlbench.analysis.scores import AVERAGE_RANK, Cell

_ARROWS = {True: " ↑", False: " ↓"}


def from_our_csv(source: str, frame: pd.DataFrame) -> RawTable | None:
    """Read the scores that `compare` printed as CSV, or return None if the frame is not that."""
    if frame.empty or list(frame.columns[:2]) not in (["metric", "dataset"], ["metric", "method"]):
        return None
    frame = with_failures_in_cells(frame)
    header = list(frame.columns)
    has_methods_down = header[1] == "method"
    # A method or a dataset may have any name, so columns are found by their positions.
    frame = frame.set_axis(range(len(header)), axis="columns")
    if has_methods_down:
        if AVERAGE_RANK not in header:
            return None
        end = max(position for position, name in enumerate(header) if name == AVERAGE_RANK)
    else:
        is_footer = ~frame[0].duplicated(keep="last")
        footers, frame = frame[is_footer], frame[~is_footer]
        if any(footers[1] != AVERAGE_RANK):
            return None
        # The deviations come last, and unlike a method that is named so, they have no rank.
        end = len(header)
        while _is_deviation(header, end - 1) and not any(footers[end - 1]):
            end -= 1

    spreads = {header[position]: position for position in range(end, len(header))}
    rows = []
    for place, *cells in frame.itertuples():
        for position in range(2, end):
            cell = (
                (header[position], cells[1]) if has_methods_down else (cells[1], header[position])
            )
            spread = spreads.get(f"{header[position]} std")
            deviation = None if spread is None else cells[spread]
            rows.append((place, *cell, cells[0], cells[position], deviation))
    return _long_table(source, rows)


def _is_deviation(header: Sequence[str], position: int) -> bool:
    return any(header[position] == f"{name} std" for name in header[2:position])


def from_our_json(source: str, stored: Any) -> RawTable | None:
    """Read what `compare` printed as JSON, or return None if the value is not that."""
    results = stored.get("metrics") if isinstance(stored, dict) else None
    if not isinstance(results, dict) or not results:
        return None
    if not all(isinstance(result, dict) and "scores" in result for result in results.values()):
        return None
    rows = []
    for name, result in results.items():
        is_higher = result.get("higher_is_better")
        metric = name + (_ARROWS[is_higher] if isinstance(is_higher, bool) else "")
        place = f"under '{name}'"
        scores, spreads, failed = (
            _by_cell(f"{source}, {place}", result.get(key) or {})
            for key in ("scores", "deviations", "failed")
        )
        for cell, value in scores.items():
            rows.append(
                (place, *cell, metric, FAILED if cell in failed else value, spreads.get(cell))
            )
    return _long_table(source, rows)


def _by_cell(place: str, stored: Any) -> dict[Cell, Any]:
    if not isinstance(stored, dict) or not all(isinstance(row, dict) for row in stored.values()):
        raise InputError(f"{place}: it is not nested as {{DATASET: {{METHOD: score}}}}. Mend it.")
    values = {}
    for dataset, row in stored.items():
        for method, value in row.items():
            values[dataset, method] = value
    return values


def _long_table(source: str, rows: Sequence[tuple[Any, ...]]) -> RawTable:
    """Each row has its place, dataset, method, metric, score and deviation."""
    if not rows:
        raise InputError(f"{source}: found no scores in it. Is it complete?")
    places, datasets, methods, metrics, values, spreads = map(list, zip(*rows, strict=True))
    columns = [
        Column("dataset", datasets, in_index=True),
        Column("method", methods, in_index=True),
        Column("metric", metrics, in_index=True),
        Column("value", values),
    ]
    if any(spread is not None for spread in spreads):
        columns.append(Column("std", spreads))
    return RawTable(source, columns, places, is_file=True, has_margins=False)
