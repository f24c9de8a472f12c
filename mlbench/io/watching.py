"""Seeing which files this process opens for reading, whichever library opens them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

# One set for each block that is watching. Threads share them, since a method may start its own.
_watchers: dict[object, set[Path]] = {}


@contextmanager
def files_read() -> Iterator[set[Path]]:
    """Yield a set that gathers the absolute path of each file that the block tries to read."""
    _install_hook()
    token = object()
    _watchers[token] = set()
    try:
        yield _watchers[token]
    finally:
        del _watchers[token]


@cache
def _install_hook() -> None:
    """An audit hook cannot be removed, so there is only ever one."""
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _watchers:
        return
    file, _, flags = arguments
    is_emptied = flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
    if isinstance(file, int) or is_emptied:
        return
    path = Path(os.fsdecode(file)).absolute()
    for paths in list(_watchers.values()):
        paths.add(path)
