"""A text file of any length, read a part at a time."""

import codecs
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeVar

from mlbench._utils.files.sources import Source
from mlbench._utils.text import WINDOWS, damaged_line, encoding_of_stream

# About how many bytes, or characters, are held at once.
PART_SIZE = 2**20

T = TypeVar("T")


class TextStream:
    """Each pass over it reads the file again, and gives the lines of `source.text()`."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._encoding = encoding_of_stream(self._bytes())
        source.note_encoding(self._encoding)

    def __iter__(self) -> Iterator[str]:
        unended: list[str] = []
        for chunk in self.chunks():
            *lines, rest = chunk.split("\n")
            if lines:
                lines[0], unended = "".join([*unended, lines[0]]), []
            unended.append(rest)
            yield from lines
        yield "".join(unended)

    def chunks(self) -> Iterator[str]:
        """Yield the text in pieces, which may end anywhere."""
        # Five bytes mean nothing in Windows-1252.
        errors = "replace" if self._encoding == WINDOWS else "strict"
        characters = codecs.getincrementaldecoder(self._encoding)(errors)
        decoder = io.IncrementalNewlineDecoder(characters, translate=True)
        passed, mark = 0, ""
        for raw in chain(self._bytes(), [b""]):
            if self._encoding == WINDOWS and (line := damaged_line(raw)):
                raise self._source.damaged_text(passed + line)
            try:
                text = mark + decoder.decode(raw, final=not raw)
            except UnicodeDecodeError as error:
                before = error.object[: error.start].decode(error.encoding, "replace")
                raise self._source.damaged_text(passed + before.count("\n") + 1) from None
            passed += text.count("\n")
            # DOS's mark of a file's end is held back, in case the file does end there.
            mark = "\x1a" if text.endswith("\x1a") else ""
            yield text.removesuffix(mark)

    def _bytes(self) -> Iterator[bytes]:
        with self._source.open(sys.maxsize) as stream:
            while raw := stream.read(PART_SIZE):
                yield raw


def in_parts(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """Gather the items into lists of about `PART_SIZE` characters."""
    part: list[T] = []
    held = 0
    for item in items:
        part.append(item)
        held += size(item) + 32  # even an empty row takes memory
        if held >= PART_SIZE:
            yield part
            part, held = [], 0
    if part:
        yield part
