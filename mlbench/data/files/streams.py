"""A file's text, a part at a time, so that the file may have any length."""

import codecs
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeVar

from mlbench._utils.errors import InputError
from mlbench._utils.text import decode, whole_characters
from mlbench.data.files.sources import Source

# About how many bytes, or characters, are held at once.
PART_SIZE = 2**20
# Even an empty row takes about this much memory.
_ROW_OVERHEAD = 32

Item = TypeVar("Item")


class TextStream:
    """The lines of `source.text(keep_returns)`. Each pass over them reads the file again."""

    def __init__(self, source: Source, keep_returns: bool = False) -> None:
        self._source, self._keep_returns = source, keep_returns
        _, self._encoding = decode(self._sample())
        source.note_encoding(self._encoding)

    def __iter__(self) -> Iterator[str]:
        unfinished: list[str] = []
        for chunk in self.chunks():
            *lines, rest = chunk.split("\n")
            if lines:
                lines[0] = "".join([*unfinished, lines[0]])
                unfinished = []
            unfinished.append(rest)
            yield from lines
        yield "".join(unfinished)

    def chunks(self) -> Iterator[str]:
        """Yield the text in pieces, which may end anywhere."""
        characters = codecs.getincrementaldecoder(self._encoding)()
        decoder = io.IncrementalNewlineDecoder(characters, translate=not self._keep_returns)
        line, held_back = 1, ""
        for number, raw in enumerate(chain(self._bytes(), [b""])):
            try:
                text = held_back + decoder.decode(raw, final=not raw)
            except UnicodeDecodeError as error:
                line += error.object[: error.start].decode(self._encoding, "replace").count("\n")
                raise InputError(
                    f"{self._source}, line {line}: the text is cut short, or mixes encodings. "
                    "Save it again as UTF-8."
                ) from None
            line += text.count("\n")
            if number == 0:
                text = text.removeprefix("\N{BYTE ORDER MARK}")
            # DOS's mark of a file's end is held back, in case the file does end there.
            held_back = "\x1a" if text.endswith("\x1a") else ""
            yield text.removesuffix(held_back)

    def _sample(self) -> bytes:
        """Return the first stretch that is not ASCII, which reads alike in every encoding."""
        parts = self._bytes()
        for part in parts:
            if not part.isascii():
                sample = part + next(parts, b"")
                return whole_characters(sample) if next(parts, None) else sample
        return b""

    def _bytes(self) -> Iterator[bytes]:
        with self._source.open(sys.maxsize) as stream:
            while raw := stream.read(PART_SIZE):
                yield raw


def in_parts(
    items: Iterable[Item], size: Callable[[Item], int], scale: int = 1
) -> Iterator[list[Item]]:
    """Gather the items into lists of about `scale * PART_SIZE` characters.

    No item is taken from `items` before the list that it belongs to is asked for.
    """
    part: list[Item] = []
    held, limit = 0, scale * PART_SIZE
    for item in items:
        part.append(item)
        held += size(item) + _ROW_OVERHEAD
        if held >= limit:
            yield part
            part, held = [], 0
    if part:
        yield part
