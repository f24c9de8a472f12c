"""Watching which files a command opens, and so whether an output may replace the one in its place.

It may not if the command has read that file, or if the file is of another kind. Files are compared
by their identity on disk, so links and other spellings of a path make no difference.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.files.kinds import Kind

# It is given the file's absolute path, and whether the file is being written rather than read.
Listener = Callable[[Path, bool], None]

_WRITING = os.O_WRONLY | os.O_TRUNC | os.O_EXCL | os.O_APPEND
# Threads share the listeners, since a method may start threads of its own.
_listeners: list[Listener] = []

# What each command that is under way has read. Every reader opens its file in Python, and hands
# the stream to any library, so the audit hook misses none.
_inputs: list[set[Path]] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call the listener before each attempt to open a file within the block, or to move one."""
    _install_hook()
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@cache
def _install_hook() -> None:
    """An audit hook cannot be removed, so there is only ever one."""
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _listeners:
        return
    if event == "open":
        file, is_written = arguments[0], bool(arguments[2] & _WRITING)
    elif event == "os.rename":
        file, is_written = arguments[1], True
    else:
        return
    if isinstance(file, int):  # a descriptor, whose file was reported when it was opened
        return
    path = Path(os.fsdecode(file)).absolute()
    for listener in list(_listeners):
        listener(path, is_written)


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
