"""The members of zip and tar archives. They are read in memory, and never written to disk."""

import io
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any
from zipfile import ZipFile

from mlbench._utils import limits
from mlbench.data.files.sources import Source, explaining_damage, packing_limit


@dataclass(frozen=True)
class Member:
    """A regular file. It can be read only until the walk moves on."""

    name: str
    size: int
    read: Callable[[], bytes]


def is_zip(source: Source) -> bool:
    """Return whether the source is a zip archive."""
    return source.head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_archive(source: Source) -> bool:
    """Return whether the source is a zip or tar archive."""
    return is_zip(source) or source.head[257:262] == b"ustar"


def is_hidden(name: str) -> bool:
    """Return whether a path has a part that is hidden, or that macOS added."""
    parts = PurePosixPath(name).parts
    return any(part == "__MACOSX" or (part[0] == "." and part != "..") for part in parts)


def walk(archive: Source) -> Iterator[Member]:
    """Yield the visible files in the order stored. Links and devices are passed over."""
    members = _walk_zip(archive) if is_zip(archive) else _walk_tar(archive)
    limit = packing_limit(archive.packed_size, limits.MAX_ARCHIVE_BYTES)
    total = 0
    for count, member in enumerate(members):
        total += member.size
        limits.require_within(archive.label, "its unpacked size", total, limit)
        limits.require_within(archive.label, "the number of files", count, limits.MAX_MEMBERS)
        if not is_hidden(member.name):
            yield Member(member.name, member.size, partial(_read, archive, member))


def _read(archive: Source, member: Member) -> bytes:
    where = f"{archive} ({member.name})"
    limits.require_within(where, "its unpacked size", member.size, limits.MAX_FILE_BYTES)
    with explaining_damage(where):
        return member.read()


def _walk_zip(archive: Source) -> Iterator[Member]:
    def read(entry: Any) -> bytes:
        with opened.open(entry) as stream:
            return stream.read(entry.file_size)  # no more than the size that was checked

    with explaining_damage(archive.label), _seekable(archive) as packed, ZipFile(packed) as opened:
        for entry in opened.infolist():
            if entry.filename and not entry.is_dir():
                name = entry.filename.replace("\\", "/")
                yield Member(name, entry.file_size, partial(read, entry))


@contextmanager
def _seekable(archive: Source) -> Iterator[Any]:
    """Open a zip archive. One that was compressed again is unpacked whole, since zip must seek."""
    with archive.open_packed() as packed:
        yield packed if packed.read(2) == b"PK" else io.BytesIO(archive.read())


def _walk_tar(archive: Source) -> Iterator[Member]:
    def read(entry: tarfile.TarInfo) -> bytes:
        content: Any = opened.extractfile(entry)
        return content.read()

    stream: Any
    with (
        archive.open(limits.MAX_ARCHIVE_BYTES) as stream,
        tarfile.open(fileobj=stream, mode="r|", bufsize=2**16) as opened,
    ):
        for entry in opened:
            if entry.isfile():
                yield Member(entry.name, entry.size, partial(read, entry))
        # The packing's checksum comes last.
        while stream.read(2**20):
            pass
