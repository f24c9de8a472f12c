"""The ways in which programs write a list of tags into one cell."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_ITEM = rf"(?:u?{_QUOTED}|np\.str_\({_QUOTED}\))"
_ITEMS = re.compile(rf"\s*{_ITEM}(?:[,\s]+{_ITEM})*[,\s]*")
# Python's lists, sets and tuples, JSON's and PostgreSQL's arrays, and R's vectors.
_LIST = re.compile(
    r"\[(.*)\]|\{(.*)\}|c?\((u?['\"].*)\)|(?:set\(\)|\(\)|character\(0\))()", re.DOTALL
)
_ONE_KEY = re.compile(rf"\{{\s*{_QUOTED}\s*:\s*(\[[^\[\]]*\])\s*\}}")
_KEY = re.compile(rf"\[?\s*\{{\s*(?:u?{_QUOTED}\s*:|\d+: )")
_BRACKETED = [
    re.compile(rf"\{left}([^\{left}\{right}]+)\{right}") for left, right in ("<>", "[]", "()", "{}")
]
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)|np\.(True|False)_")
_SHARE = r"(?:[01]\.\d*|\d(?:\.\d*)?e-\d+)"
_SHARES = re.compile(rf"\[\s*{_SHARE}(?:[,\s]+{_SHARE})+\s*\]")
_CUT_SHORT = re.compile(r"\[[\d\s.,-]+\s\.\.\.[\d\s.,-]+\]")
_VALUES = {"0": 0, "1": 1, "-1": -1, "false": 0, "true": 1}


def unwrapped(cell: str) -> str:
    """Return what lies inside a list's brackets. The list may be the one value of an object."""
    if found := _ONE_KEY.fullmatch(cell):
        cell = found[1]
    found = _LIST.fullmatch(cell)
    return found[found.lastindex or 0] if found else cell


def quoted_tags(cell: str) -> list[str]:
    """Return the tags of a list such as `["a", "b"]`, or none if the cell is no such list."""
    inner = unwrapped(cell)
    if inner == cell or not _ITEMS.fullmatch(inner):
        return []
    return [tag for item in re.findall(_QUOTED, inner) if (tag := _unescaped(item).strip())]


def bracketed_tags(cell: str) -> list[str]:
    """Return the tags of a cell such as `<a><b>`, or none if it is not written so."""
    for pattern in _BRACKETED:
        if not pattern.sub("", cell):
            return [tag for each in pattern.findall(cell) if (tag := each.strip())]
    return []


def is_dictionary(cell: str) -> bool:
    """Return whether a cell is an object, or a list of them, that holds more than one list."""
    return _KEY.match(cell) is not None and not _ONE_KEY.fullmatch(cell)


def is_cut_badly(tag: str, cell: str) -> bool:
    """Return whether a tag has half of a pair of its cell's brackets, or a list's quotes."""
    if unwrapped(cell) != cell and re.search(r"[\[(]['\"]|['\"][\])]", tag):
        return True
    return any(
        tag.count(left) != tag.count(right) and cell.count(left) == cell.count(right)
        for left, right in ("()", "[]", "{}")
        if re.search(rf"\{left}\w|\w\{right}", tag)
    )


def as_vector(cell: str | Sequence[str]) -> list[int] | None:
    """Return the 1s, 0s and -1s of a cell such as `[1, 0, 1]`, or None if it holds more."""
    if isinstance(cell, str):
        cell = re.findall(r"[^\s,;|]+", _NUMPY_SCALAR.sub(r"\1\2", cell).strip("[](){}"))
    values = [_VALUES.get(part.lower().removesuffix(".0").rstrip(".")) for part in cell]
    return None if None in values else [value or 0 for value in values]


def are_bits(cells: Sequence[str], width: int | None) -> bool:
    """Return whether all are vectors such as `011`, of this width if it is known.

    Where it is not, only a leading zero tells them from codes.
    """
    widths = {len(cell) if re.fullmatch(r"[01]{2,}", cell) else -1 for cell in cells}
    if width is not None:
        return widths == {width}
    return len(widths) == 1 and -1 not in widths and min(cells)[0] == "0"


def fault_of(cell: str) -> str | None:
    """Say what a cell holds in place of tags, if it is another thing that programs write."""
    if is_dictionary(cell):
        return "JSON with more in it than tags"
    if _CUT_SHORT.fullmatch(cell):
        return "vectors that were cut short in writing"
    is_scores = _SHARES.fullmatch(_NUMPY_SCALAR.sub(r"\1\2", cell)) and not as_vector(cell)
    return "scores" if is_scores else None


def _unescaped(item: str) -> str:
    inner = item[1:-1].replace("\\'", "'") if item[0] == "'" else item[1:-1]
    with suppress(ValueError):
        return str(json.loads(f'"{inner}"')).encode(errors="replace").decode()
    return inner
