"""How much memory there is, so that work which cannot fit is refused before it starts."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path, PurePosixPath

from mlbench._utils.errors import InputError

_OUR_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller: version 2 of control groups names none, and version 1 has a folder for each.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
USERS_LIMIT: ContextVar[int | None] = ContextVar("users_limit", default=None)


@cache
def machine_memory() -> int:
    """Return the bytes that all our processes have: the machine's, or its container's or job's."""
    import psutil

    return min([psutil.virtual_memory().total, *_group_limits()])


def _group_limits() -> list[int]:
    """List the limits of our Linux control group and its parents, as Docker and Slurm set them."""
    if not _OUR_GROUPS.exists():
        return []
    limits = []
    for line in _OUR_GROUPS.read_text().splitlines():
        _, controller, name = line.split(":", 2)
        if controller not in _LIMIT_FILES:
            continue
        ours = PurePosixPath(name.lstrip("/"))
        for group in (ours, *ours.parents):
            file = _GROUPS / controller / group / _LIMIT_FILES[controller]
            with suppress(OSError, ValueError):  # there is no such file, or it says "max"
                limits.append(int(file.read_text()))
    return limits


def _address_space() -> int:
    """Return the bytes that `ulimit -v` allows a process."""
    if sys.platform != "win32":
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            return limit
    return sys.maxsize


def shortfall(what: str, need: int, limit: int | None = None) -> str | None:
    """Say why `what` cannot have `need` bytes, if it cannot. `limit` is the user's own."""
    room, bound, remedy = min(
        (machine_memory(), "this machine has", "Use a larger one"),
        (_address_space(), "ulimit allows", "Raise that"),
        (limit or sys.maxsize, "its limit is", "Raise that"),
    )
    if need <= room:
        return None
    return (
        f"{what} would need at least {in_units(need)} of memory, and {bound} {in_units(room)}. "
        f"{remedy}, or keep fewer rows or labels."
    )


@contextmanager
def limited_to(limit: int | None) -> Iterator[None]:
    """Have `require_room` heed the user's limit too."""
    token = USERS_LIMIT.set(limit)
    try:
        yield
    finally:
        USERS_LIMIT.reset(token)


def has_room(need: int) -> bool:
    """Return whether `require_room` would allow this many bytes."""
    return shortfall("", need, USERS_LIMIT.get()) is None


def require_room(what: str, need: int) -> None:
    """Refuse work that needs more bytes than a process can have."""
    if cause := shortfall(what, need, USERS_LIMIT.get()):
        raise InputError(cause)


def exhausted(error: MemoryError) -> str:
    """Explain a lack of memory that was not foreseen. NumPy's error names the array."""
    detail = f" {str(error).rstrip('.')}." if str(error) else ""
    return f"It ran out of memory.{detail} Give it more, or keep fewer rows, features or labels."


def in_units(size: int) -> str:
    """Write bytes as '400 MiB' or '1.5 GiB'."""
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.0f} MiB"
