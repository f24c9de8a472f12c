"""The time by which the present work should end, under a budget.

Code that has a choice of work plans by `time_left`, which is infinite without a budget. Work that
can be done without runs in an `abandoned_after` block, and long loops call `check` to end it.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Both are readings of the wall clock. A user waits for compilation too, so it is not left out.
_PLANNED_END: ContextVar[float] = ContextVar("planned_end", default=math.inf)
_FORCED_END: ContextVar[float] = ContextVar("forced_end", default=math.inf)


class OutOfTime(Exception):
    """Work was abandoned, or was not begun, since the budget has no time for it."""


def now() -> float:
    """Read the clock that deadlines are set by."""
    return time.perf_counter()


def time_left() -> float:
    """Return the seconds until the nearest deadline. They are negative once it has passed."""
    return _PLANNED_END.get() - now()


def has_deadline() -> bool:
    return _PLANNED_END.get() < math.inf


def check() -> None:
    """Raise OutOfTime if this is inside an `abandoned_after` block whose time is up."""
    if now() > _FORCED_END.get():
        raise OutOfTime


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """Have a block plan to end in this time, or by any earlier deadline. It is not stopped."""
    with _brought_forward(_PLANNED_END, seconds):
        yield


@contextmanager
def abandoned_after(seconds: float) -> Iterator[None]:
    """Do as `within` does, and also stop the block at its first `check` after that time."""
    with within(seconds), _brought_forward(_FORCED_END, seconds):
        yield


@contextmanager
def _brought_forward(end: ContextVar[float], seconds: float) -> Iterator[None]:
    token = end.set(min(end.get(), now() + seconds))
    try:
        yield
    finally:
        end.reset(token)
