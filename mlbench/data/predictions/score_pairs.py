"""Scores that each row lists beside their labels, as in `refund:0.9 login:0.2`."""

import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from pandas.api.types import is_list_like

from mlbench._utils.errors import InputError
from mlbench.data.files.sources import Source
from mlbench.data.predictions.matrix import LabelMatrix, of_listed
from mlbench.data.readers.tables.columns import clean_name
from mlbench.data.readers.tables.lists import printed_items
from mlbench.data.readers.tables.table import as_text

# A row's labels, and their scores.
Pairs = tuple[list[str], list[float]]

_NUMBER = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|inf|Infinity)"
_ONE_NUMBER = re.compile(_NUMBER)
_QUOTED = re.compile(r"""(['"])(.*?)\1""")
# A pair ends with its number and a separator, so a label may hold colons and spaces.
_PAIR = re.compile(rf"(.+?):\s*({_NUMBER})(?:\s*[,;|]\s*|\s+|$)")


def pairs_in(cell: Any) -> Pairs | None:
    """Return the pairs of a text, a record or a list, or None if it holds anything else."""
    if isinstance(cell, str):
        return _pairs_in_text(cell)
    if isinstance(cell, Mapping):
        cell = [item for item in cell.items() if item[1] is not None]
    if not hasattr(cell, "__iter__"):
        return None
    labels, scores = [], []
    for item in cell:
        pair = _as_pair(item)
        if pair is None:
            return None
        labels.append(pair[0])
        scores.append(pair[1])
    return labels, scores


def of_pairs(source: Source, cells: Sequence[Any], lines: Sequence[int]) -> LabelMatrix:
    """Make a sparse matrix of each row's pairs."""
    labels, scores = [], []
    for cell, line in zip(cells, lines, strict=True):
        pairs = pairs_in(cell)
        if pairs is None:
            raise InputError(
                f"{source}, {source.line(line)}: {str(cell)[:40]!r} is not labels with their "
                "scores. Write them as a:0.9 b:0.2."
            )
        labels.append(pairs[0])
        scores.append(pairs[1])
    return of_listed(source, labels, lines, scores)


def are_parallel(labels: Sequence[Any], scores: Sequence[Any]) -> bool:
    """Tell whether each cell of one column lists labels, and that of another their scores."""
    if not labels or len(labels) != len(scores):
        return False
    return all(zipped(*cells) is not None for cells in zip(labels, scores, strict=True))


def zipped(labels: Any, scores: Any) -> list[tuple[str, float]] | None:
    """Pair a list of texts with as many numbers, either of which may be printed.

    Return None if they are anything else.
    """
    if isinstance(labels, str):
        labels = [found[2] for found in _QUOTED.finditer(labels)] if labels[:1] == "[" else None
    if isinstance(scores, str):
        words = (printed_items(scores) or "").split()
        scores = list(map(float, words)) if all(map(_ONE_NUMBER.fullmatch, words)) else None
    if not (is_list_like(labels) and is_list_like(scores)) or len(labels) != len(scores):
        return None
    pairs = list(zip(labels, scores, strict=True))
    is_sound = all(isinstance(label, str) and isinstance(score, Real) for label, score in pairs)
    return pairs if pairs and is_sound else None


def _pairs_in_text(text: str) -> Pairs | None:
    text = text.strip()
    if text[:1] + text[-1:] in ("{}", "[]"):
        text = text[1:-1].strip()
    labels, scores, start = [], [], 0
    while start < len(text):
        found = _PAIR.match(text, start)
        if found is None:
            return None
        labels.append(clean_name(found[1]))
        scores.append(float(found[2]))
        start = found.end()
    return labels, scores


def _as_pair(item: Any) -> tuple[str, float] | None:
    """Read "a:0.9", ("a", 0.9) or {"label": "a", "score": 0.9}."""
    if isinstance(item, str):
        found = _PAIR.fullmatch(item)
        return (found[1], float(found[2])) if found else None
    if isinstance(item, Mapping):
        item = sorted(item.values(), key=lambda value: isinstance(value, float))
    if not hasattr(item, "__len__") or len(item) != 2 or not isinstance(item[1], Real):
        return None
    return as_text(item[0]), float(item[1])
