"""The part of a download that has arrived, which a later try can add to."""

import os
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

CHUNK_BYTES = 1 << 16
# A position in a file, and the file's bytes from there on.
Reply = tuple[int, Iterator[bytes]]


class Failure(Exception):
    """A try at a download failed. If it is `spoilt`, the bytes so far are of no use."""

    def __init__(self, cause: str, *, retry: bool = True, spoilt: bool = False) -> None:
        super().__init__(cause)
        self.retry, self.spoilt = retry, spoilt


class PartialFile:
    """Hidden beside `target`. Only the holder of the folder's lock may use it.

    It outlives the process if its server offers ranges. A second file marks that, and holds the
    `validator`: the server's name for this version of the file.
    """

    def __init__(self, target: Path, has_checksum: bool) -> None:
        self.target, self.has_checksum = target, has_checksum
        self.path = target.with_name(f".{target.name}.partial")
        self._mark = target.with_name(f".{target.name}.resume")
        self.validator = self._mark.read_text("latin-1") if self._mark.exists() else ""

    def size(self) -> int:
        """Return the number of bytes that have arrived."""
        return self.path.stat().st_size if self.path.exists() else 0

    def resumes_at(self) -> int:
        """Return where to go on from: the start, if nothing would show that the file changed."""
        return self.size() if self.has_checksum or self.validator else 0

    def begin(self, validator: str, keep: bool) -> None:
        """Start again, on the version of the file that `validator` names."""
        self.discard()
        self.validator = validator if validator.isprintable() else ""
        if keep:
            self._mark.write_text(self.validator, "latin-1")

    def write(self, start: int, chunks: Iterable[bytes]) -> Generator[int, None, None]:
        """Write the chunks from `start` on, and yield the file's size after each."""
        with self.path.open("ab") as stream:
            stream.truncate(size := start)
            for chunk in chunks:
                stream.write(chunk)
                yield (size := size + len(chunk))
            stream.flush()
            os.fsync(stream.fileno())

    def discard(self) -> None:
        """Remove what has arrived."""
        self.path.unlink(missing_ok=True)
        self._mark.unlink(missing_ok=True)
        self.validator = ""

    def close(self) -> None:
        """Leave on disk only what a later process can go on from."""
        if not (self._mark.exists() and self.resumes_at()):
            self.discard()
