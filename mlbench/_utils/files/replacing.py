"""Deciding whether an output may replace the file that is in its place.

It may not if the command has read that file, or if the file is of another kind. Files are compared
by their identity on disk, so links and other spellings of a path make no difference.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mlbench._utils.errors import InputError
from mlbench._utils.files.events import listening
from mlbench._utils.files.kinds import Kind

# What each command that is under way has read. Every reader opens its file in Python, and hands
# the stream to any library, so the audit hook misses none.
_inputs: list[set[Path]] = []


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Let no output within the block replace a file that the block has read."""
    paths: set[Path] = set()

    def note(path: Path, is_written: bool) -> None:
        if not is_written:
            paths.add(path)

    with listening(note):
        _inputs.append(paths)
        try:
            yield
        finally:
            _inputs.pop()


def passed_over(path: Path) -> None:
    """Say that a file was only looked at, and is no input of the command."""
    for paths in _inputs:
        paths.discard(path.absolute())


def real_path(path: Path) -> Path:
    """Follow links and `..`, also through folders that have yet to be made."""
    return Path(os.path.realpath(path))


def require_replaceable(path: Path, kind: Kind) -> None:
    """Raise InputError unless an output of this kind can go to `path` with nothing lost.

    `write_atomically` asks this itself. A long command asks first, to refuse before it works.
    """
    target = real_path(path)
    if not path.exists() and not target.exists():
        return
    if not target.is_file():
        raise InputError(f"{path}: it is a folder or a device. Give the name of a file.")
    if _was_read(target):
        raise InputError(
            f"{path}: writing there would overwrite an input of this command. Give another name."
        )
    # An empty file holds nothing to lose. Scripts make them with mktemp.
    is_ours = target.stat().st_size == 0 or kind.describes(target)
    passed_over(target)
    if not is_ours:
        raise InputError(
            f"{path}: writing there would overwrite a file that is not {kind.name}. Give another "
            "name, or move that file away."
        )


def _was_read(target: Path) -> bool:
    identity = target.stat()
    for paths in _inputs:
        for path in list(paths):
            # The hook also sees attempts to open what is not there.
            with suppress(OSError, ValueError):
                if os.path.samestat(path.stat(), identity):
                    return True
    return False
