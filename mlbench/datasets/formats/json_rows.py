"""JSON objects, one for each row: on a line each, or in an array."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd

from mlbench.datasets.formats.frame_files import RowSource, require_cells, sheet_of_file
from mlbench.datasets.formats.options import Reading
from mlbench.datasets.formats.sheet import Sheet
from mlbench.errors import InputError
from mlbench.io.sources import Source

_SPACE = re.compile(r"[\s\ufeff]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_BLOCK_ROWS = 2000
_AS_RECORDS = "Give an object for each row, as pandas' to_json(orient='records') does."

# The line where a value starts, and the value.
_Value = tuple[int, Any]


def read_sheet(source: Source, reading: Reading) -> Sheet:
    """Give each key a column, in which the rows that lack it are missing."""
    text = source.text()
    is_array = text.startswith("[", _skip(text, 0))
    rows, blocks = _objects(source, text, is_array), []
    lines: list[int] = []
    keys: set[str] = set()
    # As dictionaries the rows take many times the memory, so few are held at once.
    while block := list(islice(rows, _BLOCK_ROWS)):
        lines += [line for line, _ in block]
        records = [record for _, record in block]
        keys.update(*records)
        require_cells(source, len(lines), len(keys))
        if len(lines) == 1 and not is_array and _wraps_rows(records[0]):
            raise InputError(f"{source}: it is one JSON object, and not rows. {_AS_RECORDS}")
        try:
            blocks.append(pd.DataFrame(records))
        except OverflowError:
            raise InputError(
                f"{source}: it has a whole number that is too large. Put quotes around it."
            ) from None
    frame = pd.concat(blocks) if blocks else pd.DataFrame()
    if len(set(lines)) < len(lines):
        source, lines = RowSource.of(source), list(range(1, len(lines) + 1))
    return sheet_of_file(source, frame.set_axis(lines), reading)


def _wraps_rows(record: dict[str, Any]) -> bool:
    """Tell an object of columns, or one with a list of the rows in it, from a lone row."""
    nested = [value for value in record.values() if isinstance(value, list | dict)]
    if len(nested) == len(record):
        return True
    return any(isinstance(each, list) and each[1:] and isinstance(each[0], dict) for each in nested)


def _objects(source: Source, text: str, is_array: bool) -> Iterator[_Value]:
    line = 1
    try:
        for line, value in _values(text, is_array):
            if not isinstance(value, dict):
                raise InputError(f"{source}, line {line}: this row is no object. {_AS_RECORDS}")
            yield line, value
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source}, line {error.lineno}, column {error.colno}: this is not valid JSON "
            f"({error.msg.removesuffix(' at')}). Is the file complete?"
        ) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError(
            f"{source}: a row at or after line {line} is nested too deeply, or has a number that "
            "is too long. Remove it."
        ) from None


def _values(text: str, is_array: bool) -> Iterator[_Value]:
    """Yield the values that follow one another, or the items of the one array."""
    decode, line, counted = json.JSONDecoder(strict=False).raw_decode, 1, 0
    at = _skip(text, _skip(text, 0) + is_array)
    while not text.startswith("]", at) if is_array else at < len(text):
        line, counted = line + text.count("\n", counted, at), at
        value, end = decode(text, at)
        if _SURROGATE.search(text, at, end):
            # Text that was cut within an emoji has half of a pair, which is no character.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        yield line, value
        at = _skip(text, end)
        if text.startswith(",", at):
            at = _skip(text, at + 1)
    if is_array and (at := _skip(text, at + 1)) < len(text):
        raise json.JSONDecodeError("more follows the array", text, at)


def _skip(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at
