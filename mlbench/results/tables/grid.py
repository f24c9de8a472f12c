"""A score table's cells as text, whichever file or object held them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from mlbench.datasets.formats.delimited import clean_name, read_rows
from mlbench.datasets.formats.limits import require_within
from mlbench.datasets.formats.sources import Source, encoding_of, plain_name
from mlbench.errors import InputError
from mlbench.metrics.names import is_known, our_spelling

MAX_TABLE_BYTES = 50_000_000


@dataclass
class Grid:
    """Each row comes with its place, such as `line 3`. `title` may name the metric."""

    source: str
    header: list[str]
    rows: list[tuple[str, list[str]]]
    title: str = ""
    notes: list[str] = field(default_factory=list)
    datasets_down: bool = False

    def note(self, text: str) -> None:
        self.notes.append(f"{Path(self.source).name}: {text}")


def is_json(source: Source) -> bool:
    start = source.head.decode(encoding_of(source.head), "replace")
    named = plain_name(source.name).lower().endswith(".json")
    return named or re.match(r'\s*(\[\s*[\[{\]]|\{\s*["}])', start) is not None


def parse_json(source: Source) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise InputError(f"{source}: the key '{key}' is a duplicate. Keep one.")
            found[key] = value
        return found

    require_within(source.label, "its size", source.packed_size, MAX_TABLE_BYTES)
    try:
        return json.loads(source.text(), object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        cause = f", line {error.lineno}: it is not valid JSON ({error.msg})"
    except InputError:
        raise
    except (ValueError, RecursionError):
        cause = ": its numbers are too long, or it is nested too deeply"
    raise InputError(f"{source}{cause}. Mend it, or save it again.")


def delimited_grid(source: Source) -> Grid:
    require_within(source.label, "its size", source.packed_size, MAX_TABLE_BYTES)
    if "\0" in source.head.decode(encoding_of(source.head), "replace"):
        raise InputError(f"{source}: it is not text. Export the table as CSV.")
    found = read_rows(source)
    (_, header), *rows = ((f"line {line}", list(map(_bare, cells))) for line, cells in found.all)
    return Grid(source.label, header, rows, found.title, source.notes)


def _bare(cell: str) -> str:
    """Drop quotes, and the apostrophe that keeps a spreadsheet from running a name."""
    return re.sub(r"^'(?=\s*[=+@-])", "", clean_name(cell))


def frame_grid(frame: pd.DataFrame) -> Grid:
    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError("scores has several levels of columns. Choose one metric, or stack them.")
    if isinstance(frame.index, pd.MultiIndex) or frame.index.name or not _names_its_rows(frame):
        frame = frame.reset_index(
            names=[name or "" for name in frame.index.names], allow_duplicates=True
        )
    rows = [list(map(_text, row)) for row in frame.itertuples(index=False)]
    return replace(_numbered("scores", list(map(str, frame.columns)), rows), datasets_down=True)


def _names_its_rows(frame: pd.DataFrame) -> bool:
    """Whether the names are in a column, so that the index only counts."""
    types = pd.api.types
    return types.is_integer_dtype(frame.index) and not all(
        map(types.is_numeric_dtype, frame.dtypes)
    )


def json_grid(source: str, stored: Any) -> Grid:
    """Read a list of rows, pandas's `split` layout, `compare`'s own output or nested objects."""
    if isinstance(stored, dict) and _holds_only(stored.get("metrics"), dict):
        stored = {name: each.get("scores", each) for name, each in stored["metrics"].items()}
        return _numbered(
            source, ["metric", "dataset", "method", "value"], _leaves(source, stored, 3)
        )
    if isinstance(stored, dict) and {"columns", "data"} <= stored.keys():
        try:
            frame = pd.DataFrame(stored["data"], stored.get("index"), stored["columns"])
        except (ValueError, TypeError):
            raise InputError(f"{source}: its columns and data do not make a table.") from None
        grid = frame_grid(frame)
        return Grid(source, grid.header, grid.rows)
    if _holds_only(stored, dict, list):
        header = list(dict.fromkeys(key for row in stored for key in row))
        return _numbered(
            source, header, [[_text(row.get(key)) for key in header] for row in stored]
        )
    if _holds_only(stored, list, list) and len(set(map(len, stored))) == 1:
        header, *rows = (list(map(_text, row)) for row in stored)
        return _numbered(source, header, rows)
    if _holds_only(stored, list) and len(set(map(len, stored.values()))) == 1:
        columns = (map(_text, column) for column in stored.values())
        return _numbered(source, list(stored), list(map(list, zip(*columns, strict=True))))
    if _holds_only(stored, dict):
        return _nested(source, stored)
    raise InputError(
        f"{source}: it is neither a run record nor a score table. Give a list of "
        '{"dataset", "method", "metric", "value"} objects, or {DATASET: {METHOD: score}}.'
    )


def _nested(source: str, stored: dict[str, dict[str, Any]]) -> Grid:
    if any(_holds_only(each, dict) for each in stored.values()):
        keys = ["dataset", "method", "metric"]
        if any(is_known(our_spelling(name)) for name in stored):
            keys = ["metric", "dataset", "method"]
        grid = _numbered(source, [*keys, "value"], _leaves(source, stored, 3))
        grid.note(f"its keys were read as {', then '.join(keys)}.")
        return grid
    inner = list(dict.fromkeys(key for row in stored.values() for key in row))
    if all(map(str.isdecimal, inner)):  # pandas's default layout, of a frame with no index
        rows = [[_text(column.get(key)) for column in stored.values()] for key in inner]
        return _numbered(source, list(stored), rows)
    named = [
        (f"under '{name}'", [name, *(_text(row.get(key)) for key in inner)])
        for name, row in stored.items()
    ]
    return Grid(source, ["", *inner], named)


def _leaves(source: str, stored: Any, depth: int) -> list[list[str]]:
    def walk(node: Any, path: list[str]) -> Iterator[list[str]]:
        if len(path) == depth:
            yield [*path, _text(node)]
        elif isinstance(node, dict):
            for key, child in node.items():
                yield from walk(child, [*path, key])
        else:
            raise InputError(f"{source}: under {' / '.join(path)}, it is not nested as elsewhere.")

    return list(walk(stored, []))


def _holds_only(value: Any, kind: type, container: type = dict) -> bool:
    if not isinstance(value, container) or not value:
        return False
    items: Any = value.values() if isinstance(value, dict) else value
    return all(isinstance(item, kind) for item in items)


def _numbered(source: str, header: list[str], rows: list[list[str]]) -> Grid:
    return Grid(source, header, [(f"row {at}", row) for at, row in enumerate(rows, start=1)])


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()
