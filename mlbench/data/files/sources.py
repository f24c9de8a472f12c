"""A file's bytes, whether it lies on disk or in an archive, packed or not."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any, ClassVar
from zipfile import BadZipFile

from mlbench._utils import limits
from mlbench._utils.errors import InputError
from mlbench._utils.memory import has_room, require_room
from mlbench._utils.text import decode, whole_characters, with_line_feeds
from mlbench.notes.note import Note
from mlbench.notes.tables import not_unicode

_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_PACKED_SUFFIX = re.compile(r"(\.tar)?\.(gz|bz2|xz|zip|tgz|tbz2?|tar)$", re.IGNORECASE)
_CHUNK_BYTES = 2**20
_HEAD_BYTES = 2**18
# The built-in ones come from damaged headers, passwords and unknown methods.
_DAMAGE = (
    *(zlib.error, lzma.LZMAError, BadZipFile, tarfile.TarError),
    *(EOFError, OSError, OverflowError, RuntimeError, ValueError),
)


class NoRowsError(InputError):
    """A file holds no rows, which is no fault in one shard of several."""


class HiddenLabelsError(InputError):
    """The test rows' labels are hidden, which is no fault if nobody asked for those rows."""


@dataclass
class Source:
    """A file to read. `label` names it in messages, and `notes` are what a reader assumed."""

    label: str
    name: str
    packed_size: int
    open_packed: Callable[[], IO[bytes]]
    notes: list[Note] = field(default_factory=list)
    # What parts its cells, if it is CSV and the other shards of its table have shown that.
    separator: str = ""
    # How a missing value is written, for a message.
    missing_mark: ClassVar[str] = "?"

    @classmethod
    def of_file(cls, path: Path) -> "Source":
        """Return the source of a file on disk."""
        return cls(str(path), path.name, path.stat().st_size, lambda: path.open("rb"))

    @classmethod
    def of_bytes(cls, label: str, name: str, content: bytes) -> "Source":
        """Return the source of some content in memory."""
        return cls(label, name, len(content), lambda: io.BytesIO(content))

    def __str__(self) -> str:
        return self.label

    @property
    def file_name(self) -> str:
        """The name without its folders, by which a note refers to the file."""
        return PurePosixPath(self.name).name

    def line(self, number: int) -> str:
        """Name a line of the content, for a message."""
        return f"line {number}"

    @contextmanager
    def open(self, limit: int) -> Iterator["Capped"]:
        """Yield the unpacked stream, which refuses to give more than `limit` bytes."""
        with explaining_damage(self.label), self.open_packed() as packed:
            yield Capped(self.label, _unpacking(packed), packing_limit(self.packed_size, limit))

    @cached_property
    def head(self) -> bytes:
        """The first bytes, by which a format is recognised."""
        with self.open(limits.MAX_FILE_BYTES) as stream:
            return stream.read(_HEAD_BYTES)

    @cached_property
    def head_text(self) -> str:
        """The `head` as text, whatever its encoding, and without any byte-order mark."""
        is_cut = len(self.head) == _HEAD_BYTES
        text, _ = decode(whole_characters(self.head) if is_cut else self.head)
        return text

    def read(self, copies: int = 1) -> bytes:
        """Return the whole content, unpacked, if there is room for so many copies of it."""
        limits.require_within(self.label, "its size", self.packed_size, limits.MAX_FILE_BYTES)
        # It grows in place, where joining the chunks would hold the file twice.
        content, size = io.BytesIO(), 0
        with self.open(limits.MAX_FILE_BYTES) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                size += len(chunk)
                if has_room(copies * size):  # else it is only measured, for the message
                    content.write(chunk)
        require_room(f"{self}: reading it", copies * size)
        return content.getvalue()

    def text(self, keep_returns: bool = False) -> str:
        """Decode it, with every line ending as a line feed unless it is to `keep_returns`."""
        text, encoding = decode(self.read(copies=2))
        self.note_encoding(encoding)
        return text.removesuffix("\x1a") if keep_returns else with_line_feeds(text)

    def note_encoding(self, encoding: str) -> None:
        """Leave a note if the text is not Unicode, since its encoding was then assumed."""
        if not encoding.startswith("utf"):
            self.notes.append(not_unicode(self.file_name, encoding))


class Capped:
    """A stream that refuses to give more than a limit of bytes."""

    def __init__(self, label: str, stream: IO[bytes], limit: int) -> None:
        self._label, self._stream, self._limit, self._given = label, stream, limit, 0

    def read(self, size: int) -> bytes:
        """Return up to `size` bytes."""
        chunk = self._stream.read(size)
        self._given += len(chunk)
        limits.require_within(self._label, "its unpacked size", self._given, self._limit)
        return chunk


def _unpacking(packed: IO[bytes]) -> IO[bytes]:
    """Undo any compression, which is told by the first bytes and not by the file's name."""
    start = packed.read(6)
    packed.seek(0)
    for magic, unpack in _UNPACKERS.items():
        if start.startswith(magic):
            return unpack(packed)
    return packed


def packing_limit(packed_size: int, limit: int) -> int:
    """Return the most bytes that a file of this size may unpack to."""
    return min(limit, max(limits.MAX_PACKING * packed_size, limits.FREELY_PACKED_BYTES))


def plain_name(name: str) -> str:
    """Return a file's name without its folders, or the suffix of its packing."""
    return _PACKED_SUFFIX.sub("", PurePosixPath(name).name)


@contextmanager
def explaining_damage(label: str) -> Iterator[None]:
    """Turn a failure to unpack, within the block, into an InputError."""
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.filename:  # the system's fault, not the content's
            raise
        raise InputError(
            f"{label}: cannot unpack it ({str(error) or 'it ends early'}). "
            "If it is damaged or cut short, get it again; else unpack it yourself."
        ) from None
