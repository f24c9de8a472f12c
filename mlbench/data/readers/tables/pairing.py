"""Pairing the rows of two files by what both say of them, and their labels by name."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.wording import option
from mlbench.data.readers.tables.columns import (
    bare,
    first_repeated,
    name_finder,
    without_shared_ends,
)

# A column that has this heading and counts from 1 gives positions, and names nothing.
ROW_HEADING = "row"

Names = Sequence[str]
# For each wanted name, its position among the others, or None if it is not there.
Positions = list[int | None]

# A wide file is compared by this many of its columns, which soon tell its rows apart.
_MOST_KEYS = 12
_MANY_ROWS = 10
_NUMBERED = re.compile(r"(?P<prefix>\D*)(?P<number>\d{1,9})(?P<suffix>\D*)")
_NUMERAL = re.compile(r"[+-]?\d+(\.\d*)?", re.ASCII)
_BETWEEN_WORDS = re.compile(r"[\s_.-]+")
_NOT_IN_WORDS = re.compile(r"[\W_]+")
# So many cells show whether one column is a cut or lengthened copy of another.
_CELLS_SOUGHT = 8
# A shorter text stands within others by chance.
_SHORTEST_PART = 4


@dataclass(frozen=True, eq=False)
class Key:
    """A column that holds no labels, and so may show which row is which.

    Parameters
    ----------
    heading : str
        It is empty for an index, and where a file has no header.
    read : callable
        It gives each row's cell, and is called only if they are needed.
    is_identifier : bool, default=True
        Whether the column is there to name the rows, as a text or a feature is not.
    is_chosen : bool, default=False
        Whether the user said that it names them.
    """

    heading: str
    read: Callable[[], Names]
    is_identifier: bool = True
    is_chosen: bool = False

    def __str__(self) -> str:
        return f"'{self.heading}'" if self.heading else "the unnamed column"

    @cached_property
    def cells(self) -> Names:
        return self.read()

    @cached_property
    def plain_cells(self) -> list[str]:
        """The cells, in one spelling for all that programs turn them into."""
        plain = {cell: _plain_id(cell) for cell in set(self.cells)}
        return [plain[cell] for cell in self.cells]

    @cached_property
    def values(self) -> set[str]:
        return set(self.plain_cells)

    @cached_property
    def count(self) -> list[int]:
        """The cells' numbers if they are a count in any order, and else none."""
        return as_count(self.cells)

    @property
    def counts_in_order(self) -> bool:
        return bool(self.count) and self.count == sorted(self.count)

    @property
    def gives_positions(self) -> bool:
        is_so_headed = bare(self.heading).rstrip("_") == ROW_HEADING and not self.is_chosen
        return is_so_headed and self.counts_in_order and self.cells[0] == "1"

    def of_rows(self, rows: Sequence[int] | Array) -> "Key":
        """Return the same column with only the rows at these positions."""

        def read() -> Names:
            return [self.cells[row] for row in rows]

        return Key(self.heading, read, self.is_identifier, self.is_chosen)


Keys = Sequence[Key]
_Pair = tuple[Key, Key]


class RowsInDoubt(Exception):
    """Two files' rows cannot be paired safely. `remedy` is what the user could do to them."""

    def __init__(self, cause: str, remedy: str = "Name the rows alike in both") -> None:
        self.cause, self.remedy = cause, remedy


@dataclass(frozen=True)
class RowOrder:
    """For each of our rows, the position of theirs that goes with it.

    Parameters
    ----------
    places : ndarray of int of shape (n_samples,)
        The positions.
    by : tuple of Key, default=()
        The columns of ours that settled them. With none, the rows were taken in order.
    twins : ndarray of int of shape (n_samples,), default=None
        For each of our rows, the first that those columns do not tell from it, if they fail to.
    """

    places: Array
    by: tuple[Key, ...] = ()
    twins: Array | None = None

    @property
    def is_unchanged(self) -> bool:
        return bool((self.places == np.arange(len(self.places))).all())


def pair_rows(ours: Keys, theirs: Keys, n_rows: int) -> RowOrder:
    """Pair two files' rows by the columns that they share, or raise RowsInDoubt.

    A column that the user chose decides alone. Otherwise all the shared columns must agree, and
    the rows are taken in order only if nothing speaks against that.
    """
    theirs = [key for key in theirs if not _gives_only_positions(key, ours)]
    shared = _pairs_by_heading(ours, theirs)
    for our_key, their_key in shared:
        if our_key.is_chosen:
            if not _have_the_same_cells(our_key, their_key):
                raise _names_differ(our_key, their_key)
            return _order_by([(our_key, their_key)])

    alike = [pair for pair in shared if _have_the_same_cells(*pair)]
    crossed = _pairs_by_content(ours, theirs, shared)
    # Programs add a count unasked, so one under another heading is the weakest evidence.
    counted = [pair for pair in crossed if pair[0].counts_in_order or pair[1].counts_in_order]
    alike += [pair for pair in crossed if pair not in counted]
    order = _order_by(alike) if alike else RowOrder(np.arange(n_rows))
    if not order.by or order.twins is not None:
        if counted:
            order = _order_by([*alike, *map(_unless_renumbered, counted)])
        else:
            _refuse_unpaired_names(ours, theirs, [*shared, *crossed])
            _refuse_altered_copies(ours, theirs, [*shared, *crossed], order)
    for pair in shared:
        if pair not in alike:
            _require_no_contradiction(*pair, order)
    return order


def _gives_only_positions(key: Key, ours: Keys) -> bool:
    """Tell `predict`'s count of the rows, unless a column of ours could pass for it."""
    if not key.gives_positions:
        return False
    for our_key in ours:
        is_namesake = bare(our_key.heading) == ROW_HEADING and not our_key.counts_in_order
        if is_namesake and our_key.values == key.values:
            raise RowsInDoubt(
                f"its {key} may only count the rows, and the other file's has those numbers in "
                "another order",
                f"If they name the rows, give {option('id', key.heading, quote=True)}",
            )
    return True


def _pairs_by_heading(ours: Keys, theirs: Keys) -> list[_Pair]:
    """List the columns that both have, identifiers first, but for those that never vary."""
    by_heading = {bare(key.heading): key for key in theirs if key.heading}
    pairs = []
    for key in _identifiers_first(ours):
        other = by_heading.get(bare(key.heading))
        if other is not None and (key.is_chosen or max(len(key.values), len(other.values)) > 1):
            pairs.append((key, other))
        if len(pairs) == _MOST_KEYS:
            break
    return pairs


def _pairs_by_content(ours: Keys, theirs: Keys, shared: Sequence[_Pair]) -> list[_Pair]:
    """List the columns that have other headings but the same cells, no two of which are equal."""
    taken = {key for pair in shared for key in pair}
    our_keys = _identifiers_first([key for key in ours if key not in taken])[:_MOST_KEYS]
    pairs = []
    for their_key in _identifiers_first([key for key in theirs if key not in taken])[:_MOST_KEYS]:
        # Texts may repeat, but a few values, such as yes and no, could match by chance.
        if len(their_key.values) <= max(1, len(their_key.cells) / 2):
            continue
        for our_key in our_keys:
            if _have_the_same_cells(our_key, their_key):
                pairs.append((our_key, their_key))
                break
    return pairs


def _identifiers_first(keys: Keys) -> list[Key]:
    return sorted(keys, key=lambda key: (not key.is_chosen, not key.is_identifier, not key.heading))


def _have_the_same_cells(ours: Key, theirs: Key) -> bool:
    return ours.values == theirs.values and Counter(ours.plain_cells) == Counter(theirs.plain_cells)


def _unless_renumbered(pair: _Pair) -> _Pair:
    """Refuse a count that may have been added afresh to rows whose own numbers are shuffled."""
    ours, theirs = pair
    if theirs.counts_in_order and not ours.counts_in_order:
        heading = repr(ours.heading or "id")
        raise RowsInDoubt(
            f"{theirs} may only count its rows, and {ours} of the other file has those numbers in "
            "another order",
            f"If they name the rows, head the column {heading} in both files",
        )
    return pair


def _order_by(pairs: Sequence[_Pair]) -> RowOrder:
    """Pair the rows that agree in all these columns. Rows that are alike keep their order."""
    n_rows = len(pairs[0][0].cells)
    # Our rows and then theirs, each with a number that only rows which are alike share.
    kinds = np.zeros(2 * n_rows, np.int64)
    for ours, theirs in pairs:
        cells = [*ours.plain_cells, *theirs.plain_cells]
        if ours.cells != theirs.cells and set(ours.cells) == set(theirs.cells):
            cells = [*ours.cells, *theirs.cells]  # `a7` and `A7` may well be two rows
        numbers = {cell: number for number, cell in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(numbers.__getitem__, cells), np.int64, len(cells))
        _, first_rows, kinds = np.unique(kinds * len(numbers) + codes, True, True)
        if not np.array_equal(np.sort(kinds[:n_rows]), np.sort(kinds[n_rows:])):
            raise _columns_conflict(pairs[0][0], ours)
    places = np.empty(n_rows, int)
    places[np.argsort(kinds[:n_rows], kind="stable")] = np.argsort(kinds[n_rows:], kind="stable")
    twins = first_rows[kinds[:n_rows]] if len(first_rows) < n_rows else None
    return RowOrder(places, tuple(ours for ours, _ in pairs), twins)


def _refuse_unpaired_names(ours: Keys, theirs: Keys, paired: Sequence[_Pair]) -> None:
    """Refuse identifiers that have no match in the other file, and speak against its order."""
    taken = {key for pair in paired for key in pair}
    our_names = []
    for key in _identifiers_first(ours):
        is_only_a_count = not key.heading and key.counts_in_order
        if key.is_identifier and key not in taken and not is_only_a_count and _is_unique(key):
            our_names.append(key)
    for rank, key in enumerate(_identifiers_first(theirs)):
        # Whatever its heading, no column has each of many rows' numbers by chance.
        may_number = rank < _MOST_KEYS and len(key.cells) >= _MANY_ROWS
        if key in taken or not (key.is_identifier or (may_number and key.count)):
            continue
        if key.counts_in_order or len(key.values) == 1:
            continue
        if key.count:
            raise RowsInDoubt(
                f"{key} numbers its rows out of order, from {key.cells[0]}, and the other file "
                "has no such numbers",
                "If they are the rows' positions there, sort the rows by them",
            )
        if our_names and not _is_measurement(key):
            raise _names_differ(our_names[0], key)


def _is_measurement(key: Key) -> bool:
    """Tell fractions, or 0 and 1, which were dropped as being no label and not as names."""
    cells = key.plain_cells[:_CELLS_SOUGHT]
    has_fractions = any(_NUMERAL.fullmatch(cell) and "." in cell for cell in cells)
    return has_fractions or len(key.values) <= 2 < len(key.cells)


def _refuse_altered_copies(
    ours: Keys, theirs: Keys, paired: Sequence[_Pair], order: RowOrder
) -> None:
    """Refuse an order that parts `7.jpg` from `images/7.jpg`, or a text from its first words."""
    taken = {key for pair in paired for key in pair}
    for their_key in _of_texts(theirs, taken):
        for our_key in _of_texts(ours, taken):
            if _belong_to_other_rows(our_key, their_key, order):
                raise RowsInDoubt(
                    f"{their_key} is much like {our_key} of the other file, but in another order"
                )


def _of_texts(keys: Keys, taken: Collection[Key]) -> Iterator[Key]:
    """Yield the other columns whose cells mostly differ. Numbers stand within texts by chance."""
    for key in _identifiers_first(keys)[:_MOST_KEYS]:
        if key in taken or any(map(_NUMERAL.fullmatch, key.cells[:_CELLS_SOUGHT])):
            continue
        if 2 * len(key.values) > len(key.cells):
            yield key


def _belong_to_other_rows(ours: Key, theirs: Key, order: RowOrder) -> bool:
    """Tell whether most of a few cells overlap one of ours, but not the one in their own row."""
    rows = range(0, len(order.places), len(order.places) // _CELLS_SOUGHT + 1)
    n_astray = 0
    for row in rows:
        cell = theirs.plain_cells[order.places[row]]
        if not _overlap(cell, ours.plain_cells[row]):
            n_astray += any(_overlap(cell, other) for other in ours.values)
    return 2 * n_astray > len(rows)


def _overlap(first: str, second: str) -> bool:
    return (first in second or second in first) and min(len(first), len(second)) >= _SHORTEST_PART


def _is_altered(ours: str, theirs: str) -> bool:
    """Tell one number from itself rounded, and one text from itself cleaned or cut short."""
    if _NUMERAL.fullmatch(ours) and _NUMERAL.fullmatch(theirs):
        n_decimals = min(len(cell.partition(".")[2]) for cell in (ours, theirs))
        are_close = math.isclose(float(ours), float(theirs), rel_tol=1e-6, abs_tol=0.1**n_decimals)
        return are_close and "." in ours + theirs
    return _overlap(_NOT_IN_WORDS.sub("", ours), _NOT_IN_WORDS.sub("", theirs))


def _is_unique(key: Key) -> bool:
    return 1 < len(key.values) == len(key.cells)


def _require_no_contradiction(ours: Key, theirs: Key, order: RowOrder) -> None:
    """Judge an order by a column whose cells differ, as a text's do if one file has it cleaned."""
    if not ours.is_identifier and len(ours.values) <= 2:
        return  # a label that is not scored, which the other file predicts
    in_order = [theirs.plain_cells[place] for place in order.places]
    n_common = n_agreeing = 0
    for our_cell, their_cell in zip(ours.plain_cells, in_order, strict=True):
        is_common = our_cell in theirs.values
        is_altered = not (is_common or ours.is_identifier) and _is_altered(our_cell, their_cell)
        n_common += is_common or is_altered
        n_agreeing += our_cell == their_cell or is_altered
    if order.by and order.twins is None:
        if 2 * n_agreeing < n_common and len(ours.values) > len(in_order) / 2:
            raise _columns_conflict(order.by[0], ours)
    elif ours.is_identifier or n_agreeing < n_common or 2 * n_agreeing < len(in_order):
        raise _names_differ(ours, theirs)


def _columns_conflict(first: Key, second: Key) -> RowsInDoubt:
    named = [option("id", key.heading, quote=True) for key in (first, second) if key.heading]
    return RowsInDoubt(
        f"{first} pairs its rows with the other file's in one way, and {second} in another",
        f"Say which is right with {' or '.join(named) or option('id')}",
    )


def _names_differ(ours: Key, theirs: Key) -> RowsInDoubt:
    for cell, plain in zip(ours.cells, ours.plain_cells, strict=True):
        if plain not in theirs.values:
            repeated = first_repeated(theirs.cells) if theirs.is_identifier else None
            if repeated:
                return RowsInDoubt(f"by {theirs}, {repeated[:40]!r} names several rows")
            return RowsInDoubt(
                f"by {theirs}, no row is named {cell[:40]!r}, as the other file has it"
            )
    return RowsInDoubt(f"{theirs} does not have the same cells as in the other file")


def _plain_id(cell: str) -> str:
    """Spell `007` and `7.0` as `7`. A long identifier keeps every digit, as no float would."""
    if cell.isascii() and cell.isdecimal():
        return cell.lstrip("0") or "0"
    name = " ".join(bare(cell).split()).removesuffix(" 00:00:00")  # Parquet's dates have a time
    if not _NUMERAL.fullmatch(name):
        return name
    text = f"{Decimal(name):f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


# Labels


def find_columns(wanted: Names, names: Names) -> tuple[Positions, Names]:
    """Return each wanted name's position, and the names as they were compared.

    Either side may have a prefix or a suffix throughout, as in `prob_cat` and `prob_dog`.
    """
    attempts, shortened = [], without_shared_ends(names)
    for ours in (wanted, without_shared_ends(wanted)):
        for theirs in (names, shortened):
            positions = _one_to_one(list(map(name_finder(theirs), ours)))
            attempts.append((_with_loose_matches(positions, ours, theirs), theirs))
    return min(attempts, key=lambda attempt: attempt[0].count(None))


def loosely(name: str) -> str:
    """Spell `late parcel` alike with R's `late.parcel` and with fastText's `late_parcel`."""
    return _BETWEEN_WORDS.sub(" ", bare(name))


def _with_loose_matches(positions: Positions, ours: Names, theirs: Names) -> Positions:
    """Pair the names that are left over, where only one on each side has a loose spelling."""
    if None not in positions:
        return positions
    our_spellings, their_spellings = list(map(loosely, ours)), list(map(loosely, theirs))
    n_with = Counter(our_spellings + their_spellings)
    position_of = {spelling: at for at, spelling in enumerate(their_spellings)}
    matched = []
    for position, spelling in zip(positions, our_spellings, strict=True):
        is_left_over = position is None and n_with[spelling] == 2
        matched.append(position_of.get(spelling) if is_left_over else position)
    return matched


def only_counts(names: Names, others: Names = ()) -> bool:
    """Tell whether names such as 0, 1, 2 or V1, V2, V3 say nothing that the others contradict."""
    numbers, other_numbers = as_count(names), as_count(others)
    return bool(numbers) and numbers == sorted(numbers) and other_numbers == sorted(other_numbers)


def is_shuffled_count(names: Names) -> bool:
    """Tell names such as V1, V10, V2, whose numbers give another order than they stand in."""
    numbers = as_count(names)
    return numbers != sorted(numbers)


def as_count(names: Names) -> list[int]:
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
    start = min(min(numbers), 1)
    return numbers if sorted(numbers) == list(range(start, start + len(names))) else []


def _one_to_one(positions: Positions) -> Positions:
    """Give no position to two names, as could happen if they differ only in case."""
    last_with = {position: index for index, position in enumerate(positions)}
    return [at if last_with[at] == index else None for index, at in enumerate(positions)]
