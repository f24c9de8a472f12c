"""The shapes that a score table takes in JSON, each as a DataFrame whose index gives the places."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source, plain_name
from mlbench.analysis.imported.headings import leaning_to_methods
from mlbench.analysis.imported.metric_names import MetricName
from mlbench.metrics.names import is_known
from mlbench.notes.note import Note
from mlbench.notes.scores import table_keys_assumed

_JSON_START = re.compile(r'\s*(\[\s*[\[{\]]|\{\s*["}])')
# The squares of larger numbers overflow.
_LARGEST_SCORE = 1e100


def is_json(source: Source) -> bool:
    """Tell whether a file is JSON, from its name or its start."""
    is_named_so = plain_name(source.name).lower().endswith((".json", ".jsonl"))
    return is_named_so or _JSON_START.match(source.head_text) is not None


def json_frame(source: str, stored: Any, transpose: bool, notes: list[Note]) -> pd.DataFrame:
    """Read a list of rows, one of pandas's layouts, or nested objects."""
    if isinstance(stored, dict) and {"columns", "data"} <= stored.keys():
        return _of_split_layout(source, stored)
    if isinstance(stored, dict) and {"schema", "data"} <= stored.keys():
        stored = stored["data"]
    if _is_list_of(stored, dict):
        records = [_with_metrics_inlined(record) for record in stored]
        header = _keys_in(records)
        return _numbered(header, ([record.get(key) for key in header] for record in records))
    if _is_list_of(stored, list) and len(set(map(len, stored))) == 1:
        return _numbered(stored[0], stored[1:])

    children = list(stored.values()) if isinstance(stored, dict) else []
    if _is_list_of(children, list) and len(set(map(len, children))) == 1:
        return _numbered(list(stored), zip(*children, strict=True))
    if _is_list_of(children, dict):
        leaves = (leaf for child in children for leaf in child.values())
        if any(isinstance(_as_cell(leaf), dict) for leaf in leaves):
            return _of_three_levels(source, stored, transpose, notes)
        return _of_two_levels(stored)
    raise InputError(
        f"{source}: it is neither a run record nor a score table. Give a list of "
        '{"dataset", "method", "metric", "value"} objects, or {DATASET: {METHOD: score}}.'
    )


def _numbered(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> pd.DataFrame:
    cells = [[_as_cell(value) for value in row] for row in rows]
    places = [f"row {number}" for number in range(1, len(cells) + 1)]
    names = ["" if name is None else str(name) for name in header]
    return pd.DataFrame(cells, places, names, dtype=object)


def _of_split_layout(source: str, stored: dict[str, Any]) -> pd.DataFrame:
    try:
        frame = pd.DataFrame(stored["data"], stored.get("index"), stored["columns"], dtype=object)
    except (ValueError, TypeError):
        raise InputError(f"{source}: its columns and data do not make a table.") from None
    return _numbered(["", *frame.columns], frame.itertuples())


def _of_two_levels(stored: dict[str, dict[str, Any]]) -> pd.DataFrame:
    inner_keys = _keys_in(stored.values())
    if all(map(str.isdecimal, inner_keys)):  # pandas's default layout, of a frame with no index
        rows = ([column.get(key) for column in stored.values()] for key in inner_keys)
        return _numbered(list(stored), rows)
    rows = ([name, *map(row.get, inner_keys)] for name, row in stored.items())
    return _numbered(["", *inner_keys], rows).set_axis([f"under '{name}'" for name in stored])


def _of_three_levels(
    source: str, stored: dict[str, Any], transpose: bool, notes: list[Note]
) -> pd.DataFrame:
    """Tell the levels of datasets, methods and metrics apart by the names that mlbench knows."""
    rows = list(_leaves(source, stored))
    levels = [{row[depth] for row in rows} for depth in range(3)]
    metric_depth = 2
    for depth in (2, 0, 1):
        if any(is_known(MetricName.read(name).name) for name in levels[depth]):
            metric_depth = depth
            break
    outer, inner = (names for depth, names in enumerate(levels) if depth != metric_depth)
    keys = ["dataset", "method"]
    if transpose or leaning_to_methods(outer) > leaning_to_methods(inner):
        keys.reverse()
    keys.insert(metric_depth, "metric")
    notes.append(table_keys_assumed(Path(source).name, keys))
    return _numbered([*keys, "value"], rows)


def _leaves(source: str, node: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[Any, ...]]:
    """Yield each score after its three keys."""
    if len(path) == 3:
        yield *path, node
    elif isinstance(node, dict):
        for key, child in node.items():
            yield from _leaves(source, child, (*path, key))
    else:
        raise InputError(f"{source}: under '{' / '.join(path)}', it is not nested as elsewhere.")


def _as_cell(value: Any) -> Any:
    """Spell `{mean, std}`, or a list of the folds' scores, as a cell would."""
    if isinstance(value, dict) and "mean" in value:
        return value["mean"] if value.get("std") is None else f"{value['mean']} ± {value['std']}"
    if _is_list_of(value, int | float) and all(abs(score) < _LARGEST_SCORE for score in value):
        return f"{fmean(value)} ± {stdev(value)}" if len(value) > 1 else value[0]
    return value


def _with_metrics_inlined(record: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(record.get("metrics"), dict):
        return record
    others = {key: value for key, value in record.items() if key != "metrics"}
    return others | record["metrics"]


def _keys_in(objects: Iterable[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for stored in objects for key in stored))


def _is_list_of(value: Any, kind: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)
