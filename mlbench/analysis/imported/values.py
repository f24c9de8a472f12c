"""A score as people write it: `0,81`, `81.2 %`, `**0.81 ± 0.02**`, or a dash."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.analysis.scores import FAILED
from mlbench.data.readers.tables.encoding import MISSING
from mlbench.data.readers.tables.numerals import parse_numeral
from mlbench.data.readers.tables.sheet import could_group_thousands

_FAILURES = {FAILED, "dnf", "oom", "oot", "timeout"}
_NO_SCORE = MISSING | _FAILURES | {"none", "n.a.", "#div/0!", "#value!", "x", "/", "."}
_NUMERAL = r"[+-]?(?:[0-9]|[.,][0-9])(?:[0-9.,]|[ '](?=[0-9]{3}))*+(?:[eE][+-]?[0-9]+)?"
_SCORE = re.compile(
    rf"({_NUMERAL}) ?(%?) ?(?:\(?(?:±|\+/-|\+-|\\pm) ?({_NUMERAL}) ?(%?)\)?)?"
    rf" ?([(\[]{_NUMERAL}%?[)\]])?(?: ?[a-d])?"
)
_EMPHASIS = re.compile(r"\\(?:textbf|textit|emph|mathbf|underline|bf)|\\(?=%)|[*_${}†‡•●○↑↓]")


class Written(NamedTuple):
    """`bracketed` says that a number in brackets followed, which may be a rank or a deviation."""

    mean: str
    deviation: str | None
    percent: bool
    bracketed: bool


def _is_simple(cell: str) -> bool:
    return cell.isascii() and cell.replace(".", "", 1).isdecimal()


def _plain(cell: str) -> str:
    return " ".join(re.sub("[‐‑‒–—―−]", "-", _EMPHASIS.sub("", cell)).split())


def is_missing(cell: float | str) -> bool:
    """Tell whether a cell is NaN, empty, a dash, or a word such as `n/a`."""
    if not isinstance(cell, str):
        return math.isnan(cell)
    return not _is_simple(cell) and _plain(cell).strip("-").casefold() in _NO_SCORE


def is_failure(cell: float | str) -> bool:
    """Tell whether a cell says that the method gave no result, as `DNF` and `OOM` do."""
    return isinstance(cell, str) and _plain(cell).strip("-").casefold() in _FAILURES


def split_score(cell: str) -> Written | None:
    """Split a cell into its numerals, or return None if it is no score."""
    if _is_simple(cell):
        return Written(cell, None, False, False)
    found = _SCORE.fullmatch(_plain(cell))
    if found is None:
        return None
    return Written(found[1], found[3], bool(found[2] or found[4]), found[5] is not None)


def is_measured(cell: str) -> bool:
    """Tell whether it is a number that could not be an identifier."""
    return split_score(cell) is not None and not re.fullmatch(r"\d+([.,]0)?", cell)


def are_measured(cells: Iterable[str]) -> bool:
    """Tell whether a column holds only scores, of which some could not be identifiers."""
    filled = [cell for cell in cells if not is_missing(cell)]
    return all(map(split_score, filled)) and any(map(is_measured, filled))


def decimal_mark(numerals: Iterable[tuple[str, str]]) -> str:
    """Tell the mark from numerals and their places, or say why it cannot be told."""
    sure: dict[str, tuple[str, str]] = {}
    doubtful = None
    for place, text in numerals:
        if "point" in sure and "," not in text:
            continue
        readings = [mark for mark in ("point", "comma") if to_number(text, mark) is not None]
        if len(readings) == 1:
            sure.setdefault(readings[0], (place, text))
        elif "," in text and could_group_thousands(text):
            doubtful = doubtful or (place, text)
    if len(sure) == 2:
        place, text = sure["comma"]
        raise InputError(
            f"{place}: {text} has a decimal comma, but {sure['point'][1]} has a point. Use one."
        )
    if doubtful and not sure:
        raise InputError(
            f"{doubtful[0]}: the comma in {doubtful[1]} could mark thousands. Say which is the "
            f"decimal mark, with {option('decimal', 'point')} or {option('decimal', 'comma')}."
        )
    return next(iter(sure), "point")


def to_number(text: str, decimal: str) -> float | None:
    """Read a numeral with this decimal mark, or return None if it is no finite number."""
    number = None if decimal == "point" and _is_simple(text) else parse_numeral(text, decimal)
    if number is None and not (decimal == "comma" and "." in text):
        try:
            number = float(text)
        except ValueError:
            return None
    return number if number is not None and math.isfinite(number) else None
