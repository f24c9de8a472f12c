"""Locks between processes, also on file systems that have none, as some network ones do."""

import errno
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, SoftFileLock, Timeout

from mlbench._utils.errors import InputError

# Lustre without its flock option answers ENOSYS, NFS without its lock daemon ENOLCK, and SMB or
# FUSE either of the last two, which differ on macOS.
_UNSUPPORTED = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP}
_POLL_SECONDS = 0.05
# A marker outlives a process that is killed, so nobody waits for one longer than this.
MARKER_WAIT_SECONDS = 10.0


class Lock(ExitStack):
    """Closing it releases the lock. `is_exclusive` is false if the file system has no locks."""

    def __init__(self, is_exclusive: bool) -> None:
        super().__init__()
        self.is_exclusive = is_exclusive


def try_lock(path: Path) -> Lock | None:
    """Lock this file, or return None if another process has. A process that dies loses its lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = Lock(is_exclusive=True)
    try:
        _probe(path.parent)
        lock.enter_context(FileLock(path, timeout=0))
    except Timeout:
        return None
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        return Lock(is_exclusive=False)
    return lock


def wait_for_lock(path: Path) -> Lock:
    """Do as `try_lock` does, but wait until no other process has the lock."""
    while (lock := try_lock(path)) is None:
        time.sleep(_POLL_SECONDS)
    return lock


@contextmanager
def alone(path: Path) -> Iterator[None]:
    """Keep other processes out of a short block, on any file system, and leave no file behind."""
    with wait_for_lock(path) as lock:
        lock.callback(remove_lock_file, path)
        if not lock.is_exclusive:
            marker = path.with_suffix(".busy")
            try:
                lock.enter_context(SoftFileLock(marker, timeout=MARKER_WAIT_SECONDS))
            except Timeout:
                raise InputError(
                    f"{path.parent}: another mlbench is changing this folder, or was killed while "
                    f"it did. If none is running, delete {marker} and try again."
                ) from None
        yield


def remove_lock_file(path: Path) -> None:
    """Remove the file of a lock that this process holds, if the system lets it."""
    with suppress(OSError):  # Windows keeps an open file
        path.unlink()


def _probe(folder: Path) -> None:
    """Raise the file system's own error if it has no locks.

    filelock cannot be asked. Some of its versions take that error for another process's lock, and
    others fall back on a marker that a killed process leaves behind. Either would wait for ever.
    """
    if sys.platform != "win32":
        import fcntl

        with tempfile.TemporaryFile(dir=folder) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
