"""The ways in which programs write a list, or a vector of labels, in one cell."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

# Text, which is to be split, or a list of tags, which is taken whole.
TagCell = str | Sequence[str]

_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_ITEM = rf"(?:u?{_QUOTED}|np\.str_\({_QUOTED}\))"
_ITEMS = re.compile(rf"\s*{_ITEM}(?:[,\s]+{_ITEM})*[,\s]*")
# Python's lists, sets and tuples, JSON's and PostgreSQL's arrays, and R's vectors.
_LIST = re.compile(
    r"\[(.*)\]|\{(.*)\}|c?\((u?['\"].*|\d+,[\d, ]*)\)|(?:set\(\)|\(\)|character\(0\))()", re.DOTALL
)
# As in {"choices": ["a", "b"]}.
_OBJECT_OF_ONE_LIST = re.compile(rf"\{{\s*{_QUOTED}\s*:\s*(\[[^\[\]]*\])\s*\}}")
_START_OF_OBJECT = re.compile(rf"\[?\s*\{{\s*(?:u?{_QUOTED}\s*:|\d+: )")
_BRACKETED = [
    re.compile(rf"\{left}([^\{left}\{right}]+)\{right}") for left, right in ("<>", "[]", "()", "{}")
]
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)|np\.(True|False)_")
_PROBABILITY = r"(?:[01]\.\d*|\d(?:\.\d*)?e-\d+)"
_PROBABILITIES = re.compile(rf"\[\s*{_PROBABILITY}(?:[,\s]+{_PROBABILITY})+\s*\]")
# NumPy prints a long vector as [0 1 ... 0 0].
_CUT_SHORT = re.compile(r"\[[\d\s.,-]+\s\.\.\.[\d\s.,-]+\]")
VECTOR_VALUES = {"0": 0.0, "1": 1.0, "-1": -1.0, "false": 0.0, "true": 1.0, "nan": np.nan}


def unwrapped(cell: str) -> str:
    """Return what lies inside a list's brackets. The list may be the one value of an object."""
    wrapped = _OBJECT_OF_ONE_LIST.fullmatch(cell)
    if wrapped:
        cell = wrapped[1]
    if "np." in cell:
        cell = without_numpy_types(cell)
    found = _LIST.fullmatch(cell)
    return found[found.lastindex or 0] if found else cell


def quoted_tags(cell: str) -> list[str]:
    """Return the tags of a list such as `["a", "b"]`, or none if the cell is no such list."""
    inner = unwrapped(cell)
    if inner == cell or not _ITEMS.fullmatch(inner):
        return []
    tags = [_unquoted(item).strip() for item in re.findall(_QUOTED, inner)]
    return list(filter(None, tags))


def bracketed_tags(cell: str) -> list[str]:
    """Return the tags of a cell such as `<a><b>`, or none if it is not written so."""
    for pattern in _BRACKETED:
        if not pattern.sub("", cell):
            return list(filter(None, map(str.strip, pattern.findall(cell))))
    return []


def is_cut_badly(tag: str, cell: str) -> bool:
    """Return whether a tag has half of a pair of its cell's brackets, or a list's quotes."""
    if unwrapped(cell) != cell and re.search(r"[\[(]['\"]|['\"][\])]", tag):
        return True
    for left, right in ("()", "[]", "{}"):
        touches_a_word = re.search(rf"\{left}\w|\w\{right}", tag)  # as a smiley's does not
        is_unpaired = tag.count(left) != tag.count(right)
        if touches_a_word and is_unpaired and cell.count(left) == cell.count(right):
            return True
    return False


def as_vector(cell: TagCell, values: Mapping[str, float] = VECTOR_VALUES) -> list[float] | None:
    """Return the numbers of a cell such as `[1, 0, 1]`, or None if it holds other `values`."""
    if isinstance(cell, str):
        cell = re.findall(r"[^\s,;|]+", without_numpy_types(cell).strip("[](){}"))
    vector = []
    for item in cell:
        value = values.get(item.lower().removesuffix(".0").rstrip("."))
        if value is None:
            return None
        vector.append(value)
    return vector


def are_bit_strings(cells: Sequence[str], width: int | None) -> bool:
    """Return whether all the cells are vectors such as `011`, of this width if it is known.

    Where it is not, only a leading zero tells them from codes.
    """
    if not cells or not all(re.fullmatch(r"[01]{2,}", cell) for cell in cells):
        return False
    widths = set(map(len, cells))
    if width is not None:
        return widths == {width}
    return len(widths) == 1 and any(cell.startswith("0") for cell in cells)


def in_place_of_tags(cell: str) -> str | None:
    """Say what a cell holds, if it is another thing that programs write where tags should be."""
    if _START_OF_OBJECT.match(cell) and not _OBJECT_OF_ONE_LIST.fullmatch(cell):
        return "JSON with more in it than tags"
    if _CUT_SHORT.fullmatch(cell):
        return "vectors that were cut short in writing"
    if _PROBABILITIES.fullmatch(without_numpy_types(cell)) and not as_vector(cell):
        return "scores"
    return None


def without_numpy_types(cell: str) -> str:
    """Turn `[np.int64(1), np.True_]` into `[1, True]`."""
    return _NUMPY_SCALAR.sub(r"\1\2", cell)


def _unquoted(item: str) -> str:
    inner = item[1:-1].replace("\\'", "'") if item[0] == "'" else item[1:-1]
    with suppress(ValueError):
        return str(json.loads(f'"{inner}"')).encode(errors="replace").decode()
    return inner
