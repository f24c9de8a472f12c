"""A score as people write it: `0,81`, `81.2 %`, `**0.81 ± 0.02**`, or a dash."""

import math
import re
from typing import NamedTuple

from mlbench._utils.wording import FAILED
from mlbench.data.readers.tables.values import MISSING

# A cell's value: a number, or text that is still to be read.
Value = float | str

_FAILURES = {FAILED, "dnf", "oom", "oot", "timeout"}
_NO_SCORE = MISSING | _FAILURES | {"none", "n.a.", "#div/0!", "#value!", "x", "/", "."}
# Digits with either decimal mark, and perhaps marks of thousands and an exponent.
_NUMERAL = r"[+-]?(?:[0-9]|[.,][0-9])(?:[0-9.,]|[ '](?=[0-9]{3}))*+(?:[eE][+-]?[0-9]+)?"
_SCORE = re.compile(
    rf"(?P<mean>{_NUMERAL}) ?(?P<percent>%?) ?"
    rf"(?:\(?(?:±|\+/-|\+-|\\pm) ?(?P<deviation>{_NUMERAL}) ?(?P<late_percent>%?)\)?)? ?"
    rf"(?P<bracketed>[(\[]{_NUMERAL}%?[)\]])?"
    r"(?: ?[a-d])?"  # a footnote's letter
)
# LaTeX's and Markdown's emphasis, and marks of significance.
_DECORATION = re.compile(r"\\(?:textbf|textit|emph|mathbf|underline|bf)|\\(?=%)|[*_${}†‡•●○↑↓]")
_DASH = re.compile("[‐‑‒–—―−]")


class Written(NamedTuple):
    """`is_bracketed` says that a number followed in brackets, as a rank or a deviation may."""

    mean: str
    deviation: str | None = None
    is_percent: bool = False
    is_bracketed: bool = False


def split_score(text: str) -> Written | None:
    """Split a cell into its numerals, or return None if it is no score."""
    if _is_simple(text):
        return Written(text)
    found = _SCORE.fullmatch(_undecorated(text))
    if found is None:
        return None
    is_percent = bool(found["percent"] or found["late_percent"])
    return Written(found["mean"], found["deviation"], is_percent, bool(found["bracketed"]))


def is_score(value: Value) -> bool:
    return isinstance(value, float) or split_score(value) is not None


def is_measured(value: Value) -> bool:
    """Tell whether it is a score that is not a whole number, and so could not be an identifier."""
    if isinstance(value, float):
        return not value.is_integer()
    return is_score(value) and not re.fullmatch(r"\d+([.,]0)?", value)


def is_missing(value: Value) -> bool:
    """Tell whether a cell is NaN, empty, a dash, or a word such as `n/a` or `DNF`."""
    if isinstance(value, float):
        return math.isnan(value)
    return not _is_simple(value) and _as_word(value) in _NO_SCORE


def is_failure(value: Value) -> bool:
    """Tell whether a cell says that the method gave no result, as `DNF` and `OOM` do."""
    return isinstance(value, str) and _as_word(value) in _FAILURES


def _is_simple(text: str) -> bool:
    """Most cells are like `0.81`, and this spares them the patterns."""
    return text.isascii() and text.replace(".", "", 1).isdecimal()


def _undecorated(text: str) -> str:
    return " ".join(_DASH.sub("-", _DECORATION.sub("", text)).split())


def _as_word(text: str) -> str:
    return _undecorated(text).strip("-").casefold()
