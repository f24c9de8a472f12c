"""The words of an ARFF file, as Weka's tokenizer and Java's date patterns have them."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from mlbench._utils.arrays import Array

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# As tokens, these are not values. A quote is one only if it is never closed.
PUNCTUATION = frozenset("{}'\"")
ISO_PATTERN = "yyyy-MM-dd'T'HH:mm:ss"

_BEFORE_COMMENT = re.compile(rf"(?:\\.|{QUOTED}|[^%])*+")
_TOKEN = re.compile(rf"""{QUOTED}|[^\s,{{}}'"]+|[{{}}]|(['"]).*""")
_TOKEN_OR_GAP = re.compile(rf"{_TOKEN.pattern}|(?<![^,])(?=\s*+(?:,|$))")
_ESCAPE = re.compile(r"\\(?:([0-3][0-7]{2}|[0-7]{1,2})|u([0-9a-fA-F]{4})|(.))")
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_DATE_FIELDS = {
    **{"yy": "%y", "y+": "%Y", "MM?": "%m", "MMM": "%b", "M+": "%B", "d+": "%d", "D+": "%j"},
    **{"E{1,3}": "%a", "E+": "%A", "H+": "%H", "h+": "%I", "a+": "%p", "m+": "%M", "s+": "%S"},
    **{"S+": "%f", "Z+|X+|z+": "%z"},
}


def content_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield each line's number and text, without comments and blank lines."""
    for number, text in enumerate(lines, start=1):
        if "%" in text and (before := _BEFORE_COMMENT.match(text)):
            text = before.group()
        if content := text.strip():
            yield number, content


def tokens_of(text: str) -> list[str]:
    """Split at commas and white space. A brace is a token, and a quoted one keeps its quotes."""
    if "'" not in text and '"' not in text:
        return text.replace("{", " { ").replace("}", " } ").replace(",", " ").split()
    return [token[1] or token[0] for token in _TOKEN.finditer(text)]


def tokens_and_gaps(text: str) -> list[str]:
    """Also give ? where nothing stands between two commas, which is how some tools write it."""
    return [token[1] or token[0] or "?" for token in _TOKEN_OR_GAP.finditer(text)]


def unquoted(token: str) -> str:
    """Return the value that a token stands for. Escapes count only within quotes."""

    def character(escape: re.Match[str]) -> str:
        octal, code, other = escape.groups()
        if other:
            return _CONTROLS.get(other, other)
        return chr(int(octal, 8) if octal else int(code, 16))

    if token[0] not in "'\"":
        return token
    # Java escapes a rarer character as the two halves that UTF-16 has for it.
    halves = _ESCAPE.sub(character, token[1:-1]).encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "replace")


def unescape(name: str) -> str:
    """Remove the backslashes that ARFF puts before quotes and percent signs."""
    return re.sub(r"""\\(['"\\%])""", r"\1", name)


def days_since_1970(texts: Sequence[str], pattern: str) -> Array:
    """Read dates by a SimpleDateFormat, with NaN for any that does not fit it.

    A pattern that cannot be followed is a ValueError.
    """
    import pandas as pd  # slow to import, and few files have dates

    def directive(part: re.Match[str]) -> str:
        if not part[2]:
            return (part[0] if part[1] is None else part[1] or "'").replace("%", "%%")
        for letters, meaning in _DATE_FIELDS.items():
            if re.fullmatch(letters, part[0]):
                return meaning
        raise ValueError(part[0])

    layout = re.sub(r"'([^']*)'|([A-Za-z])\2*|%", directive, pattern)
    if "%" not in layout:
        raise ValueError(pattern)
    days = np.full(len(texts), np.nan)
    cells = pd.Series([re.sub("GMT(?=[+-])", "", text) for text in texts], dtype=object)
    # Java takes a zone's offset or its name, whichever letter the pattern has.
    for each in dict.fromkeys([layout, layout.replace("%z", "%Z")]):
        try:
            dates = pd.to_datetime(cells, format=each, errors="coerce", utc=True)
        except re.error:
            raise ValueError(pattern) from None
        since = dates.dt.tz_localize(None).to_numpy("M8[ms]") - np.datetime64(0, "ms")
        days = np.fmax(days, since / np.timedelta64(1, "D"))
    return days
