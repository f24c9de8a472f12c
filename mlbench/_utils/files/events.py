"""Being told of each file that this process is about to read or write, by an audit hook."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

# It is given the file's absolute path, and whether the file is being written rather than read.
Listener = Callable[[Path, bool], None]

_WRITING = os.O_WRONLY | os.O_TRUNC | os.O_EXCL | os.O_APPEND
# Threads share the listeners, since a method may start threads of its own.
_listeners: list[Listener] = []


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
