"""A score table's cells, from the shapes that JSON gives it."""

import json
import re
from collections.abc import Iterator
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source, plain_name
from mlbench._utils.limits import require_within
from mlbench._utils.wording import option
from mlbench.analysis.imported.grid import MAX_TABLE_BYTES, TextGrid, as_text
from mlbench.analysis.imported.headings import MetricName, leaning_to_methods
from mlbench.metrics.names import is_known


def is_json(source: Source) -> bool:
    """Tell whether a file is JSON, from its name or its first bytes."""
    start = source.head_text
    named = plain_name(source.name).lower().endswith((".json", ".jsonl"))
    return named or re.match(r'\s*(\[\s*[\[{\]]|\{\s*["}])', start) is not None


def parse_json(source: Source) -> Any:
    """Several values in a row, as in JSON Lines, make a list."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise InputError(f"{source}: the key '{key}' is a duplicate. Keep one.")
            found[key] = value
        return found

    require_within(source.label, "its size", source.packed_size, MAX_TABLE_BYTES)
    text, decoder = source.text(), json.JSONDecoder(object_pairs_hook=without_repeats)
    values, at, content = [], 0, re.compile(r"\S")
    try:
        while start := content.search(text, at):
            value, at = decoder.raw_decode(text, start.start())
            values.append(value)
        return values[0] if len(values) == 1 else values
    except json.JSONDecodeError as error:
        cause = f", line {error.lineno}: it is not valid JSON ({error.msg})"
    except InputError:
        raise
    except (ValueError, RecursionError):
        cause = ": its numbers are too long, or it is nested too deeply"
    raise InputError(f"{source}{cause}. Mend it, or save it again.")


def json_grid(source: str, stored: Any, transpose: bool) -> TextGrid:
    """Read a list of rows, one of pandas's layouts, or nested objects."""
    if isinstance(stored, dict):
        if {"columns", "data"} <= stored.keys():
            return _of_split_layout(source, stored)
        stored = stored["data"] if {"schema", "data"} <= stored.keys() else stored
    if _holds_only(stored, dict, list):
        rows = [
            {**row, **row["metrics"], "metrics": None}
            if _holds_only(row.get("metrics"), object)
            else row
            for row in stored
        ]
        header = list(
            dict.fromkeys(key for row in rows for key in row if key != "metrics" or row[key])
        )
        return TextGrid.numbered(
            source, header, ([_score(row.get(key)) for key in header] for row in rows)
        )
    if _holds_only(stored, list, list) and len(set(map(len, stored))) == 1:
        return TextGrid.numbered(source, stored[0], stored[1:])
    if _holds_only(stored, list) and len(set(map(len, stored.values()))) == 1:
        return TextGrid.numbered(source, list(stored), zip(*stored.values(), strict=True))
    if _holds_only(stored, dict):
        return _nested(source, stored, transpose)
    raise InputError(
        f"{source}: it is neither a run record nor a score table. Give a list of "
        '{"dataset", "method", "metric", "value"} objects, or {DATASET: {METHOD: score}}.'
    )


def _of_split_layout(source: str, stored: dict[str, Any]) -> TextGrid:
    try:
        frame = pd.DataFrame(stored["data"], stored.get("index"), stored["columns"], dtype=object)
    except (ValueError, TypeError):
        raise InputError(f"{source}: its columns and data do not make a table.") from None
    rows = ([name, *values] for name, *values in frame.itertuples())
    return TextGrid.numbered(source, ["", *frame.columns], rows)


def _nested(source: str, stored: dict[str, dict[str, Any]], transpose: bool) -> TextGrid:
    if any(isinstance(_score(each), dict) for row in stored.values() for each in row.values()):
        leaves = list(_leaves(source, stored, 3))
        levels = [{leaf[at] for leaf in leaves} for at in range(3)]
        named = (
            at for at in (2, 0, 1) if any(is_known(MetricName.read(n).name) for n in levels[at])
        )
        metric = next(named, 2)
        outer, inner = (level for at, level in enumerate(levels) if at != metric)
        turned = transpose or leaning_to_methods(outer) > leaning_to_methods(inner)
        keys = ["dataset", "method"][:: -1 if turned else 1]
        keys.insert(metric, "metric")
        grid = TextGrid.numbered(source, [*keys, "value"], leaves)
        order = ", then ".join(keys)
        grid.notes.append(f"its keys were read as {order} ({option('transpose', True)}).")
        return grid
    names = list(dict.fromkeys(key for row in stored.values() for key in row))
    if all(map(str.isdecimal, names)):  # pandas's default layout, of a frame with no index
        return TextGrid.numbered(
            source, list(stored), ([each.get(key) for each in stored.values()] for key in names)
        )
    rows = [
        (f"under '{name}'", [name, *(as_text(_score(row.get(key))) for key in names)])
        for name, row in stored.items()
    ]
    return TextGrid(source, ["", *names], rows)


def _score(value: Any) -> Any:
    """Spell a list of folds' scores, or {mean, std}, as a cell would."""
    if isinstance(value, dict) and "mean" in value:
        return value["mean"] if value.get("std") is None else f"{value['mean']} ± {value['std']}"
    if _holds_only(value, int | float, list) and all(abs(each) < 1e100 for each in value):
        return f"{fmean(value)} ± {stdev(value)}" if len(value) > 1 else value[0]
    return value


def _leaves(
    source: str, node: Any, depth: int, path: tuple[str, ...] = ()
) -> Iterator[tuple[str, ...]]:
    if len(path) == depth:
        yield *path, as_text(_score(node))
    elif isinstance(node, dict):
        for key, child in node.items():
            yield from _leaves(source, child, depth, (*path, key))
    else:
        raise InputError(f"{source}: under '{' / '.join(path)}', it is not nested as elsewhere.")


def _holds_only(value: Any, kind: Any, container: type = dict) -> bool:
    if not isinstance(value, container) or not value:
        return False
    items: Any = value.values() if isinstance(value, dict) else value
    return all(isinstance(item, kind) for item in items)
