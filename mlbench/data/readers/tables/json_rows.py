"""JSON: the one scanner, and tables that have an object for each row, in lines or in an array.

pyarrow's and pandas' readers are not used: neither gives a row's line or streams an array, and
both turn text that looks like a date or a number into one.
"""

import json
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlbench._utils.errors import InputError
from mlbench.data.files.sources import Source
from mlbench.data.files.streams import TextStream, in_parts
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.frames import concatenated, frame_of_records
from mlbench.data.readers.tables.table import RowSource, Table, require_cells, table_of_file

_SPACE = re.compile(r"[\s\ufeff]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# As dictionaries the rows take many times a DataFrame's memory, so only so many are held at once.
_BLOCK_ROWS = 2000
_SHORTEST_ARRAY = 16
_AS_RECORDS = "Give an object for each row, as pandas' to_json(orient='records') does."
# Past this, text that is not yet a whole value is taken for a fault, and no more is read.
_LONGEST_ROW = 2**26


class _Value(NamedTuple):
    """A JSON value, the line where it starts, and the length of its text."""

    content: Any
    line: int
    size: int


def read_table(source: Source, reading: Reading) -> Table:
    """Give each key a column, in which the rows that lack it are missing."""
    rows = _rows(source, [source.text()])
    frames, lines, keys = [], list[int](), set[str]()
    while block := list(islice(rows, _BLOCK_ROWS)):
        lines += [row.line for row in block]
        keys.update(*(row.content for row in block))
        require_cells(source, len(lines), len(keys))
        frames.append(_frame(source, block))
    frame = concatenated(frames) if frames else pd.DataFrame()
    return _table(source, frame, reading, lines, n_before=0)


def read_batches(source: Source, reading: Reading) -> Iterator[Table]:
    """Read a file of any length, some rows at a time."""
    n_before = 0
    for rows in in_parts(_rows(source, TextStream(source).chunks()), lambda row: row.size):
        keys = set().union(*(row.content for row in rows))
        require_cells(source, len(rows), len(keys))
        yield _table(source, _frame(source, rows), reading, [row.line for row in rows], n_before)
        n_before += len(rows)


def read_json(source: Source) -> Any:
    """Return a file's one value, or a list if several follow one another, as in JSON Lines."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise InputError(f"{source}: the key '{key}' is a duplicate. Keep one.")
            found[key] = value
        return found

    scanner = _Scanner([source.text()], without_repeats)
    values = []
    with scanner.explaining_faults(source):
        while scanner.peek():
            values.append(scanner.take_value().content)
    return values[0] if len(values) == 1 else values


def _make_arrays(record: dict[str, Any]) -> None:
    """Hold a vector as an array, as Parquet's are. Python's floats take four times the memory."""
    for key, value in record.items():
        if type(value) is list and len(value) >= _SHORTEST_ARRAY and float in map(type, value):
            # A list that holds anything but numbers stays, and the column's reader names its fault.
            with suppress(TypeError, OverflowError):
                record[key] = np.frombuffer(array("d", value))


def _frame(source: Source, rows: Sequence[_Value]) -> pd.DataFrame:
    try:
        return frame_of_records([row.content for row in rows])
    except OverflowError:
        raise InputError(
            f"{source}: it has a whole number that is too large. Put quotes around it."
        ) from None


def _table(
    source: Source, frame: pd.DataFrame, reading: Reading, lines: list[int], n_before: int
) -> Table:
    """Number the rows by their lines or, if some share a line, by counting them."""
    if len(set(lines)) == len(lines):
        return table_of_file(source, frame, reading, lines)
    numbers = range(n_before + 1, n_before + len(lines) + 1)
    return table_of_file(RowSource.of(source), frame, reading, numbers)


def _rows(source: Source, chunks: Iterable[str]) -> Iterator[_Value]:
    """Yield the objects that follow one another, or the items of the one array."""
    scanner = _Scanner(chunks)
    is_array, is_first = scanner.skip("["), True
    with scanner.explaining_faults(source):
        while scanner.peek() != ("]" if is_array else ""):
            row = scanner.take_value()
            if not isinstance(row.content, dict):
                raise InputError(f"{source}, line {row.line}: this row is no object. {_AS_RECORDS}")
            scanner.skip(",")
            is_alone = is_first and not is_array and not scanner.peek()
            if is_alone and _wraps_rows(row.content):
                raise InputError(f"{source}: it is one JSON object, and not rows. {_AS_RECORDS}")
            is_first = False
            _make_arrays(row.content)
            yield row
        if scanner.skip("]") and scanner.peek():
            raise scanner.fault("more follows the array")


def _wraps_rows(record: dict[str, Any]) -> bool:
    """Tell an object of columns, or one with a list of the rows in it, from a lone row."""
    if all(isinstance(value, list | dict) for value in record.values()):
        return True
    lists = [value for value in record.values() if isinstance(value, list)]
    return any(len(items) > 1 and isinstance(items[0], dict) for items in lists)


class _Scanner:
    """It takes one JSON value after another from pieces of text, and forgets what is past."""

    def __init__(
        self, chunks: Iterable[str], make_object: Callable[[Any], Any] | None = None
    ) -> None:
        self._chunks = iter(chunks)
        self._decoder = json.JSONDecoder(strict=False, object_pairs_hook=make_object)
        self._text, self._offset = "", 0
        # Lines are counted up to the offset `_counted`, whose line starts at `_line_start`.
        self._counted, self._line, self._line_start = 0, 1, 0

    def peek(self) -> str:
        """Pass over white space, and return the next character, or nothing at the end."""
        while True:
            space = _SPACE.match(self._text, self._offset)
            self._offset = space.end() if space else self._offset
            if self._offset < len(self._text) or not self._read_on():
                return self._text[self._offset : self._offset + 1]

    def skip(self, mark: str) -> bool:
        """Pass over this character, if it is the next."""
        is_next = self.peek() == mark
        self._offset += is_next
        return is_next

    def take_value(self) -> _Value:
        """Parse the next value, reading on until it is whole."""
        while True:
            try:
                content, end = self._decoder.raw_decode(self._text, self._offset)
                break
            except json.JSONDecodeError:
                if len(self._text) - self._offset > _LONGEST_ROW or not self._read_on():
                    raise
        if _SURROGATE.search(self._text, self._offset, end):
            # Text that was cut within an emoji has half of a pair, which is no character.
            content = json.loads(json.dumps(content, ensure_ascii=False).encode(errors="replace"))
        line, _ = self._place(self._offset)
        value = _Value(content, line, end - self._offset)
        self._offset = end
        return value

    def fault(self, cause: str) -> json.JSONDecodeError:
        """Describe a fault at the next character."""
        return json.JSONDecodeError(cause, self._text, self._offset)

    @contextmanager
    def explaining_faults(self, source: Source) -> Iterator[None]:
        """Turn a fault in the JSON, within the block, into an InputError that gives its place."""
        try:
            yield
        except json.JSONDecodeError as error:
            line, column = self._place(error.pos)
            raise InputError(
                f"{source}, line {line}, column {column}: this is not valid JSON "
                f"({error.msg.removesuffix(' at')}). Is the file complete?"
            ) from None
        except InputError:
            raise
        except (RecursionError, ValueError):
            line, _ = self._place(self._offset)
            raise InputError(
                f"{source}: the row at line {line} is nested too deeply, or has a number that is "
                "too long. Remove it."
            ) from None

    def _place(self, offset: int) -> tuple[int, int]:
        """Return the line and the column of an offset, which is no earlier than the last."""
        self._line += self._text.count("\n", self._counted, offset)
        self._line_start = self._text.rfind("\n", self._counted, offset) + 1 or self._line_start
        self._counted = offset
        return self._line, offset - self._line_start + 1

    def _read_on(self) -> bool:
        """Read at least as much again as is left, so that a long value is not parsed too often."""
        more, lacking = [], len(self._text) - self._offset
        for chunk in self._chunks:
            more.append(chunk)
            lacking -= len(chunk)
            if lacking < 0:
                break
        if not any(more):
            return False
        self._place(self._offset)
        self._text = "".join([self._text[self._offset :], *more])
        self._line_start -= self._offset
        self._offset = self._counted = 0
        return True
