"""Pairing the rows and the columns of two matrices by their names."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import product

from mlbench.data.readers.tables.affixes import without_shared_ends
from mlbench.data.readers.tables.columns import bare, name_finder

Names = Sequence[str]
# The columns that may identify the rows, by heading. The unnamed first column's is empty.
Keys = Mapping[str, Names]

_NUMBERED = re.compile(r"(\D*)(\d{1,9})(\D*)")
_NUMERAL = re.compile(r"[+-]?\d+(\.\d*)?", re.ASCII)


def find_columns(wanted: Names, names: Names) -> tuple[list[int | None], Names]:
    """Return each wanted name's place, and the names as they were compared.

    Either side may have a prefix or a suffix throughout, as in `prob_cat` and `prob_dog`.
    """
    spellings = product((wanted, without_shared_ends(wanted)), (names, without_shared_ends(names)))
    found = [(_once(list(map(name_finder(theirs), ours))), theirs) for ours, theirs in spellings]
    return min(found, key=lambda each: each[0].count(None))


def _once(places: list[int | None]) -> list[int | None]:
    """Give no column to two names, as could happen if they differ only in case."""
    last = {place: at for at, place in enumerate(places)}
    return [place if last[place] == at else None for at, place in enumerate(places)]


def only_counts(names: Names, others: Names) -> bool:
    """Tell whether names such as 0, 1, 2 or V1, V2, V3 say nothing that the others contradict."""
    numbers, other_numbers = _count(names), _count(others)
    return bool(numbers) and numbers == sorted(numbers) and other_numbers == sorted(other_numbers)


def _count(names: Names) -> list[int]:
    """Return the names' numbers if they are a count from 0 or 1, in any order, and else none."""
    parts = [found for name in names if (found := _NUMBERED.fullmatch(name))]
    numbers = [int(found[2]) for found in parts]
    if len(parts) < len(names) or len({found.group(1, 3) for found in parts}) != 1:
        return []
    start = min(*numbers, 1)
    return numbers if sorted(numbers) == list(range(start, start + len(names))) else []


def key_pairs(ours: Keys, theirs: Keys) -> list[tuple[Names, Names]]:
    """List the pairs of columns, one of each side, that could name the same rows."""
    if shared := [name for name in ours if name and name in theirs]:
        # No one column need tell the rows apart, if they do so together.
        chosen = [name for name in shared if len(set(ours[name])) == len(ours[name])][:1] or shared
        return [(_joined(ours, chosen), _joined(theirs, chosen))]
    pairs = product(sorted(ours, key=lambda name: not name), sorted(theirs, key=lambda n: not n))
    both_named = any(ours) and any(theirs)
    return [(ours[a], theirs[b]) for a, b in pairs if a or b or not both_named]


def _joined(keys: Keys, names: Names) -> list[str]:
    return [", ".join(cells) for cells in zip(*(keys[name] for name in names), strict=True)]


def find_rows(wanted: Names, names: Names) -> list[int | None]:
    """Return each wanted name's place. Names that repeat are found only in the same order."""
    found: list[list[int | None]] = []
    for spell in (str, _plain):
        ours, theirs = list(map(spell, wanted)), list(map(spell, names))
        if ours == theirs:
            return list(range(len(ours)))
        places = {name: at for at, name in enumerate(theirs)}
        found.append(_once(list(map(places.get, ours))))
        if None not in found[-1]:
            break
    return found[-1]


def _plain(name: str) -> str:
    """Spell `007` and `7.0` as `7`. A long identifier keeps every digit, as no float would."""
    if not _NUMERAL.fullmatch(name):
        return bare(name)
    text = f"{Decimal(name):f}"
    return text.rstrip("0").rstrip(".") if "." in text else text
