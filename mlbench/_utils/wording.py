"""Wording for messages: lists, counts, and options as whoever called would spell them.

The three dialects are Python's keywords, the command line's flags and a YAML file's keys.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

Dialect = Literal["python", "flags", "yaml"]
_DIALECT: ContextVar[Dialect] = ContextVar("dialect", default="python")
# What a table says in the cell of a method that failed. `compare` reads it back.
FAILED = "failed"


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
        return _as_keyword(keyword, value)
    if dialect() == "yaml":
        return _as_key(keyword, value)
    return _as_flag(flag, value, quote)


def _as_keyword(keyword: str, value: object) -> str:
    if value is None:
        return f"{keyword}="
    return f'{keyword}="{value}"' if isinstance(value, str) else f"{keyword}={value}"


def _as_key(key: str, value: object) -> str:
    if value is None:
        return f"`{key}`"
    return f"`{key}: {str(value).lower() if isinstance(value, bool) else value}`"


def _as_flag(flag: str, value: object, quote: bool) -> str:
    if value is None or value is True:
        return f"--{flag}"
    if value is False:
        return f"--no-{flag}"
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


def spell_seconds(seconds: float) -> str:
    """Write an estimate of time, with no more digits than it deserves."""
    if seconds < 1:
        return "under a second"
    if seconds < 100:
        return f"about {counted(round(seconds if seconds < 20 else round(seconds, -1)), 'second')}"
    if seconds < 6000:
        return f"about {round(seconds / 60)} minutes"
    return f"about {seconds / 3600:.1f} hours"
