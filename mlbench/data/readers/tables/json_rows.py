"""JSON objects, one for each row: on a line each, or in an array."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.frame_files import (
    RowSource,
    require_cells,
    sheet_of_file,
    sheets_of_file,
)
from mlbench.data.readers.tables.sheet import Sheet
from mlbench.data.readers.tables.streams import TextStream, in_parts, read_text

_SPACE = re.compile(r"[\s\ufeff]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_BLOCK_ROWS = 2000
_AS_RECORDS = "Give an object for each row, as pandas' to_json(orient='records') does."
# Past this, text that is not yet a whole value is taken for a fault, and no more is read.
_LONGEST_ROW = 2**26


class _Row(NamedTuple):
    """An object, the line where it starts, and the length of its text."""

    record: Any
    line: int
    size: int


def read_sheet(source: Source, reading: Reading) -> Sheet:
    """Give each key a column, in which the rows that lack it are missing."""
    rows, blocks = _objects(source, [read_text(source)]), []
    lines: list[int] = []
    keys: set[str] = set()
    # As dictionaries the rows take many times the memory, so few are held at once.
    while block := list(islice(rows, _BLOCK_ROWS)):
        lines += [row.line for row in block]
        keys.update(*(row.record for row in block))
        require_cells(source, len(lines), len(keys))
        blocks.append(_frame(source, block))
    frame = pd.concat(blocks) if blocks else pd.DataFrame()
    return sheet_of_file(*_numbered(source, frame, lines, 0), reading)


def read_sheets(source: Source, reading: Reading, wanted: Sequence[str]) -> Iterator[Sheet]:
    """Read a file of any length, a sheet of some rows at a time."""

    def frames() -> Iterator[tuple[Source, pd.DataFrame]]:
        passed = 0
        for part in in_parts(_objects(source, TextStream(source).chunks()), lambda row: row.size):
            require_cells(source, len(part), len(set().union(*(row.record for row in part))))
            yield _numbered(source, _frame(source, part), [row.line for row in part], passed)
            passed += len(part)
        if not passed:
            yield source, pd.DataFrame()

    return sheets_of_file(frames, reading, wanted)


def read_json(source: Source) -> Any:
    """Return a file's one value, or a list if several follow one another, as in JSON Lines."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise InputError(f"{source}: the key '{key}' is a duplicate. Keep one.")
            found[key] = value
        return found

    text = _Cursor([read_text(source)], without_repeats)
    values = []
    with _explaining(source, text):
        while text.peek():
            values.append(text.take_value().record)
    return values[0] if len(values) == 1 else values


def _frame(source: Source, rows: Sequence[_Row]) -> pd.DataFrame:
    try:
        return pd.DataFrame([row.record for row in rows])
    except OverflowError:
        raise InputError(
            f"{source}: it has a whole number that is too large. Put quotes around it."
        ) from None


def _numbered(
    source: Source, frame: pd.DataFrame, lines: list[int], passed: int
) -> tuple[Source, pd.DataFrame]:
    """Index the rows by their lines or, if some share a line, by their places."""
    if len(set(lines)) < len(lines):
        source, lines = RowSource.of(source), list(range(passed + 1, passed + len(lines) + 1))
    return source, frame.set_axis(lines)


def _wraps_rows(record: dict[str, Any]) -> bool:
    """Tell an object of columns, or one with a list of the rows in it, from a lone row."""
    nested = [value for value in record.values() if isinstance(value, list | dict)]
    if len(nested) == len(record):
        return True
    return any(isinstance(each, list) and each[1:] and isinstance(each[0], dict) for each in nested)


def _objects(source: Source, chunks: Iterable[str]) -> Iterator[_Row]:
    """Yield the objects that follow one another, or the items of the one array."""
    text = _Cursor(chunks)
    is_array, is_first = text.skip("["), True
    with _explaining(source, text):
        while text.peek() != ("]" if is_array else ""):
            row = text.take_value()
            if not isinstance(row.record, dict):
                raise InputError(f"{source}, line {row.line}: this row is no object. {_AS_RECORDS}")
            text.skip(",")
            if is_first and not is_array and not text.peek() and _wraps_rows(row.record):
                raise InputError(f"{source}: it is one JSON object, and not rows. {_AS_RECORDS}")
            is_first = False
            yield row
        if text.skip("]") and text.peek():
            raise json.JSONDecodeError("more follows the array", text.held, text.at)


@contextmanager
def _explaining(source: Source, text: "_Cursor") -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        line, column = text.place(error.pos)
        raise InputError(
            f"{source}, line {line}, column {column}: this is not valid JSON "
            f"({error.msg.removesuffix(' at')}). Is the file complete?"
        ) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError(
            f"{source}: the row at line {text.place(text.at)[0]} is nested too deeply, or has a "
            "number that is too long. Remove it."
        ) from None


class _Cursor:
    """A position `at` in the text that is `held`. It reads on, and forgets what is past."""

    def __init__(self, chunks: Iterable[str], make_object: Any = None) -> None:
        self._chunks, self._decode = (
            iter(chunks),
            json.JSONDecoder(strict=False, object_pairs_hook=make_object).raw_decode,
        )
        self.held, self.at = "", 0
        # The line at the position `_counted`, and the position at which that line starts.
        self._line, self._counted, self._start = 1, 0, 0

    def peek(self) -> str:
        """Pass over white space, and return the next character, or nothing at the end."""
        while True:
            space = _SPACE.match(self.held, self.at)
            self.at = space.end() if space else self.at
            if self.at < len(self.held) or not self._read_on():
                return self.held[self.at : self.at + 1]

    def skip(self, mark: str) -> bool:
        """Pass over this character, if it is the next."""
        is_next = self.peek() == mark
        self.at += is_next
        return is_next

    def take_value(self) -> _Row:
        while True:
            try:
                value, end = self._decode(self.held, self.at)
                break
            except json.JSONDecodeError:
                if len(self.held) - self.at > _LONGEST_ROW or not self._read_on():
                    raise
        if _SURROGATE.search(self.held, self.at, end):
            # Text that was cut within an emoji has half of a pair, which is no character.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        row, self.at = _Row(value, self.place(self.at)[0], end - self.at), end
        return row

    def place(self, position: int) -> tuple[int, int]:
        """Return the line and the column of a position, which is no earlier than the last."""
        self._line += self.held.count("\n", self._counted, position)
        self._start = self.held.rfind("\n", self._counted, position) + 1 or self._start
        self._counted = position
        return self._line, position - self._start + 1

    def _read_on(self) -> bool:
        """Read at least as much again as is left, so that a long value is not parsed too often."""
        more, lacking = [], len(self.held) - self.at
        while lacking >= 0 and (chunk := next(self._chunks, None)) is not None:
            more.append(chunk)
            lacking -= len(chunk)
        if not any(more):
            return False
        self.place(self.at)
        self.held, self._start = "".join([self.held[self.at :], *more]), self._start - self.at
        self.at = self._counted = 0
        return True
