"""Naming an option in the words of whoever called: Python's, the command line's or a YAML file's.

Records are shared, and are the same whoever made them, so their text uses none of these.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

Dialect = Literal["python", "flags", "yaml"]
_DIALECT: ContextVar[Dialect] = ContextVar("dialect", default="python")


def dialect() -> Dialect:
    """Return the words that messages use now."""
    return _DIALECT.get()


@contextmanager
def speaking(words: Dialect) -> Iterator[None]:
    """Word the messages that are made within the block for this kind of caller."""
    token = _DIALECT.set(words)
    try:
        yield
    finally:
        _DIALECT.reset(token)


def option(flag: str, value: object = None, *, keyword: str = "", quote: bool = False) -> str:
    """Spell an option, with any value: `--decimal point`, `decimal="point"` or `decimal: point`.

    `keyword` is its name in Python and YAML, if that is not the flag's. `quote` puts a flag's
    value in quotes.
    """
    keyword = keyword or flag.replace("-", "_")
    if dialect() == "python":
        spelt = f'"{value}"' if isinstance(value, str) else value
        return f"{keyword}=" if value is None else f"{keyword}={spelt}"
    if dialect() == "yaml":
        spelt = str(value).lower() if isinstance(value, bool) else value
        return f"`{keyword}`" if value is None else f"`{keyword}: {spelt}`"
    if value is None or isinstance(value, bool):
        return f"--no-{flag}" if value is False else f"--{flag}"
    return f"--{flag} '{value}'" if quote else f"--{flag} {value}"


def listed(names: Sequence[str]) -> str:
    """Write 'a, b and c'."""
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def first_few(names: Sequence[str], most: int = 5) -> str:
    """List the first names for a message, and count the rest: 'a, b and 12 more'."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    """Write '1 row' or '2 rows'."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
