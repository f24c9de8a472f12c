"""Pairing the rows and the columns of two matrices by their names."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from mlbench.data.readers.tables.columns import bare, name_finder, without_shared_ends

Names = Sequence[str]
# The columns that may identify the rows, by heading. An unnamed first column's heading is empty.
Keys = Mapping[str, Names]
# For each wanted name, its position among the others, or None if it is not there.
Positions = list[int | None]

_NUMBERED = re.compile(r"(?P<prefix>\D*)(?P<number>\d{1,9})(?P<suffix>\D*)")
_NUMERAL = re.compile(r"[+-]?\d+(\.\d*)?", re.ASCII)


def find_columns(wanted: Names, names: Names) -> tuple[Positions, Names]:
    """Return each wanted name's position, and the names as they were compared.

    Either side may have a prefix or a suffix throughout, as in `prob_cat` and `prob_dog`.
    """
    attempts = []
    for ours in (wanted, without_shared_ends(wanted)):
        for theirs in (names, without_shared_ends(names)):
            positions = _one_to_one(list(map(name_finder(theirs), ours)))
            attempts.append((positions, theirs))
    return min(attempts, key=lambda attempt: attempt[0].count(None))


def find_rows(wanted: Names, names: Names) -> Positions:
    """Return each wanted name's position. Names that repeat are found only in the same order."""
    positions: Positions = []
    for spell in (str, _plain_id):
        ours, theirs = list(map(spell, wanted)), list(map(spell, names))
        if ours == theirs:
            return list(range(len(ours)))
        position_of = {name: position for position, name in enumerate(theirs)}
        positions = _one_to_one([position_of.get(name) for name in ours])
        if None not in positions:
            break
    return positions


def key_pairs(ours: Keys, theirs: Keys) -> list[tuple[Names, Names]]:
    """List the pairs of columns, one of each side, that could name the same rows, best first."""
    shared = [heading for heading in ours if heading and heading in theirs]
    if shared:
        # No one column need tell the rows apart, if they do so together.
        unique = [heading for heading in shared if len(set(ours[heading])) == len(ours[heading])]
        chosen = unique[:1] or shared
        return [(_joined(ours, chosen), _joined(theirs, chosen))]
    both_have_headings = any(ours) and any(theirs)
    pairs = []
    for our_heading in _unnamed_last(ours):
        for their_heading in _unnamed_last(theirs):
            if our_heading or their_heading or not both_have_headings:
                pairs.append((ours[our_heading], theirs[their_heading]))
    return pairs


def only_counts(names: Names, others: Names) -> bool:
    """Tell whether names such as 0, 1, 2 or V1, V2, V3 say nothing that the others contradict."""
    numbers, other_numbers = _as_count(names), _as_count(others)
    return bool(numbers) and numbers == sorted(numbers) and other_numbers == sorted(other_numbers)


def _as_count(names: Names) -> list[int]:
    """Return the names' numbers if they are a count from 0 or 1, in any order, and else none."""
    numbers, affixes = [], set()
    for name in names:
        found = _NUMBERED.fullmatch(name)
        if found is None:
            return []
        numbers.append(int(found["number"]))
        affixes.add((found["prefix"], found["suffix"]))
    if len(affixes) != 1:
        return []
    start = min(*numbers, 1)
    return numbers if sorted(numbers) == list(range(start, start + len(names))) else []


def _one_to_one(positions: Positions) -> Positions:
    """Give no position to two names, as could happen if they differ only in case."""
    last_with = {position: index for index, position in enumerate(positions)}
    return [at if last_with[at] == index else None for index, at in enumerate(positions)]


def _unnamed_last(keys: Keys) -> list[str]:
    return sorted(keys, key=lambda heading: not heading)


def _joined(keys: Keys, headings: Names) -> list[str]:
    columns = [keys[heading] for heading in headings]
    return [", ".join(cells) for cells in zip(*columns, strict=True)]


def _plain_id(name: str) -> str:
    """Spell `007` and `7.0` as `7`. A long identifier keeps every digit, as no float would."""
    if not _NUMERAL.fullmatch(name):
        return bare(name)
    text = f"{Decimal(name):f}"
    return text.rstrip("0").rstrip(".") if "." in text else text
