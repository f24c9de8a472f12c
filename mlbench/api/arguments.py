"""Checking the arguments that `run`, `compare` and `check` get from Python."""

import os
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.files.writing import expand_home


def wrong_type(keyword: str, wanted: str, value: object) -> InputError:
    """Describe an argument that is not of the kind that its keyword takes."""
    shown = repr(value) if isinstance(value, str | Real | None) else f"a {type(value).__name__}"
    return InputError(f"{keyword} must be {wanted}, but it is {shown}.")


def as_list(value: Any) -> list[Any]:
    """Return the items of a list or the like, or else the one value; for None, nothing."""
    if value is None:
        return []
    is_single = isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable)
    return [value] if is_single else list(value)


def as_name(keyword: str, value: object) -> str:
    """Return a name as text. A DataFrame's labels may be numbers."""
    if isinstance(value, bool) or not isinstance(value, str | Real):
        raise wrong_type(keyword, "a name", value)
    return str(value)


def as_names(keyword: str, value: object) -> tuple[str, ...]:
    """Return one name or several. An empty list is refused, since it would choose everything."""
    names = as_list(value)
    if value is not None and not names:
        raise InputError(f"{keyword} is empty. Name some, or leave it out to take them all.")
    return tuple(as_name(f"Each of {keyword}", name) for name in names)


def as_choice(keyword: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str):
        raise wrong_type(keyword, f"one of {', '.join(choices)}", value)
    if value not in choices:
        raise unknown_name(f"value of {keyword}", value, choices)
    return value


def as_number(keyword: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise wrong_type(keyword, "a number", value)
    return float(value)


def as_integer(keyword: str, value: Any, least: int, most: int) -> int:
    if not (least <= as_number(keyword, value) <= most and value == int(value)):
        raise wrong_type(keyword, f"a whole number from {least} to {most}", value)
    return int(value)


def as_inches(width: object, least: float = 1.5) -> float:
    inches = as_number("width", width)
    if not least <= inches <= 100:
        raise wrong_type("width", f"from {least} to 100 inches", width)
    return inches


def as_flag(keyword: str, value: Any) -> bool:
    if isinstance(value, Iterable) or value not in (True, False):
        raise wrong_type(keyword, "True or False", value)
    return bool(value)


def as_path(keyword: str, value: object, wanted: str = "a path") -> Path:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise wrong_type(keyword, wanted, value)
    return expand_home(os.fspath(value))
