"""How people write a value: a gap, a yes or a no, or a number with either decimal mark."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option

# These are compared in lower case.
MISSING = frozenset({"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "<na>"})
TRUE_BY_FALSE = {
    "0": "1",
    "0.0": "1.0",
    "-1": "1",
    "no": "yes",
    "false": "true",
    "n": "y",
    "f": "t",
}
TRUTH = dict.fromkeys(TRUE_BY_FALSE, 0.0) | dict.fromkeys(TRUE_BY_FALSE.values(), 1.0)

_EXPONENT = r"([eE][+-]?[0-9]+)?"
_SPACES = " '\xa0\u202f"
# For each decimal mark, the spellings that Python's `float` reads rightly, and then the others.
_PLAIN = {
    "point": re.compile(rf"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT}|(?ai:inf(inity)?))"),
    "comma": re.compile(rf"[+-]?([0-9]+{_EXPONENT}|(?ai:inf(inity)?))"),
}
_LOCAL = {
    "point": re.compile(rf"[+-]?[1-9][0-9]{{0,2}}([,{_SPACES}][0-9]{{3}})+(\.[0-9]*)?"),
    "comma": re.compile(
        rf"[+-]?([0-9]*,[0-9]+{_EXPONENT}|[1-9][0-9]{{0,2}}([.{_SPACES}][0-9]{{3}})+(,[0-9]*)?)"
    ),
}
_WITH_EITHER_MARK = re.compile(r"\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*")
_COULD_GROUP_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def is_number(cell: str) -> bool:
    """Return whether a cell is a number with either decimal mark, and no mark of thousands."""
    return _WITH_EITHER_MARK.fullmatch(cell) is not None


def is_plain_number(text: str, decimal: str) -> bool:
    """Return whether `float` reads the text rightly, in a table that has this decimal mark."""
    return _PLAIN[decimal].fullmatch(text) is not None


def parse_number(text: str, decimal: str) -> float | None:
    """Read a number whose decimal mark is a "point" or a "comma", or return None if it is none."""
    if _PLAIN[decimal].fullmatch(text):
        return float(text)
    if not _LOCAL[decimal].fullmatch(text):
        return None
    mark = "." if decimal == "point" else ","
    without_thousands = re.sub(rf"[^0-9eE+{mark}-]", "", text)
    return float(without_thousands.replace(",", "."))


class _Example(NamedTuple):
    place: str
    text: str


@dataclass
class DecimalEvidence:
    """What the numbers seen so far show of their decimal mark, with the first example of each.

    A mark is doubtful in a number such as 1.250 or 1,250, where it could group thousands.
    """

    point: _Example | None = None
    comma: _Example | None = None
    doubtful_point: _Example | None = None
    doubtful_comma: _Example | None = None

    def is_new(self, text: str) -> bool:
        """Return whether a cell would be the first example of its kind."""
        kind = self._kind(text)
        return kind is not None and getattr(self, kind) is None

    def add(self, place: str, text: str) -> None:
        """Take account of a cell, which need not be a number."""
        kind = self._kind(text)
        if kind is not None and getattr(self, kind) is None:
            setattr(self, kind, _Example(place, text))

    def is_doubtful(self, has_semicolons: bool = False) -> bool:
        """Return whether the mark matters, and no number has settled it.

        A doubtful point is a decimal point, except in a table that `has_semicolons` between its
        cells, as those written with a decimal comma usually have.
        """
        if self.point or self.comma:
            return False
        return bool(self.doubtful_comma or (self.doubtful_point and has_semicolons))

    def mark(self, has_semicolons: bool = False, can_be_named: bool = True) -> str:
        """Return "point" or "comma", or raise an error that says why it cannot be told.

        `can_be_named` says whether the caller takes the option `decimal`.
        """
        point = self.point or self.doubtful_point
        doubtful = self.doubtful_comma or self.doubtful_point
        if self.comma and point:
            line = self.comma.place.rpartition(", ")[2]
            comma = f"{self.comma.text} ({line})"
            cause = f"{point.place}: {point.text} has a point, but {comma} has a comma."
        elif doubtful and self.is_doubtful(has_semicolons):
            mark = "comma" if "," in doubtful.text else "point"
            cause = f"{doubtful.place}: the {mark} in {doubtful.text} could mark thousands."
        else:
            return "comma" if self.comma else "point"
        if not can_be_named:
            raise InputError(f"{cause} Convert the column to numbers.")
        marks = f"{option('decimal', 'point')} or {option('decimal', 'comma')}"
        raise InputError(f"{cause} Say which is the decimal mark, with {marks}.")

    def _kind(self, text: str) -> str | None:
        """Name the field of which a cell is an example, unless it can change nothing."""
        has_point, has_comma = "." in text, "," in text
        if not ((has_point and not self.point) or (has_comma and not self.comma)):
            return None
        if _COULD_GROUP_THOUSANDS.fullmatch(text):
            return "doubtful_comma" if has_comma else "doubtful_point"
        if parse_number(text, "point") is not None:
            return "point"
        return "comma" if has_comma and parse_number(text, "comma") is not None else None


def decimal_mark(numerals: Iterable[tuple[str, str]]) -> str:
    """Tell the decimal mark from pairs of a place and a cell, or say why it cannot be told."""
    evidence = DecimalEvidence()
    for place, text in numerals:
        evidence.add(place, text)
    return evidence.mark()
