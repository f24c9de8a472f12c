"""Which of a table's columns hold the true labels, or another tool's scores or predictions.

The other columns need no description. They are keys, which may show which row is which.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import permutations
from typing import Any, NamedTuple

import pandas as pd
from pandas.api.types import is_list_like
from scipy import sparse

from mlbench._utils.errors import InputError
from mlbench._utils.wording import first_few, option
from mlbench.data.predictions.score_pairs import are_parallel, pairs_in
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.attributes import Attribute, AttributeTable
from mlbench.data.readers.tables.columns import (
    bare,
    find_column,
    without_shared_ends,
)
from mlbench.data.readers.tables.datasets import unnamed_columns
from mlbench.data.readers.tables.keys import keys_of, names_the_rows
from mlbench.data.readers.tables.label_cells import Meaning, meaning_of
from mlbench.data.readers.tables.lists import kind_of_lists
from mlbench.data.readers.tables.pairing import Key, Names, loosely
from mlbench.data.readers.tables.roles import choose_labels
from mlbench.data.readers.tables.table import Table, as_text
from mlbench.data.readers.tables.values import MISSING, is_number

# A column is judged by so many of its first cells, or by fewer if the table is very wide.
_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 200_000
# A prefix or a suffix of a heading has at most so many words and marks.
_LONGEST_AFFIX = 4
_MOST_LIST_COLUMNS = 12
_WORD_EDGE = re.compile(r"(?<=[\W_])|(?=[\W_])")
_AROUND_TAGS = re.compile(r"""np\.\w+\(|[][(){}<>"',;|]""")


class Holds(IntEnum):
    """What most of a column's cells are. Each kind of number could pass for the later ones."""

    YES_OR_NO = 0
    PROBABILITIES = 1
    REAL_NUMBERS = 2
    WHOLE_NUMBERS = 3
    OTHER = 4


class Found(NamedTuple):
    """Some columns, each of which is one of the `labels`; or with none, one that lists labels.

    `spelling` chooses them, as the option `labels` would. They are `partial` if a row need not
    have a value in each.
    """

    positions: list[int]
    labels: Names | None
    spelling: str = ""
    is_partial: bool = False


@dataclass(frozen=True)
class Expected:
    """What the truth says of the scores and predictions that go with it.

    Parameters
    ----------
    labels : sequence of str
        Its labels' names, if it has any.
    shape : tuple of int
        Its numbers of rows and of labels.
    as_tags : bool, default=False
        Whether it has only the labels that some row has.
    headings : collection of str, default=()
        The bare headings of its other columns.
    own_columns : collection of str, default=()
        The headings of its labels' columns, if the file to be read is the truth's own.
    may_start_with_header : bool, default=False
        Whether its first row is `0,1`, which is also how pandas heads two columns.
    """

    labels: Names
    shape: tuple[int, int]
    as_tags: bool = False
    headings: Collection[str] = ()
    own_columns: Collection[str] = ()
    may_start_with_header: bool = False

    @cached_property
    def _known_words(self) -> set[str]:
        return set(_words([*self.labels, *without_shared_ends(self.labels)]))

    def are_labels(self, cells: Sequence[Any]) -> bool:
        """Tell whether at least half of the words in some cells are those of the labels."""
        words = list(_words(cells))
        return bool(words) and 2 * sum(word in self._known_words for word in words) >= len(words)


@dataclass(frozen=True)
class Columns:
    """A table, with what the user's options and its first cells say of its columns."""

    table: Table
    reading: Reading
    _kinds: dict[int, Holds] = field(default_factory=dict)

    @cached_property
    def undescribed(self) -> list[int]:
        """The columns that have a name or a value, and to which no option gives another role."""
        reading = self.reading
        roles = (*reading.drop, *reading.text, reading.group, reading.time, reading.id)
        described = {bare(name) for name in roles if name is not None}
        unnamed = set(unnamed_columns([self.table], {}))
        names = enumerate(self.table.names)
        return [at for at, name in names if bare(name) not in described and at not in unnamed]

    @cached_property
    def _first_rows(self) -> Any:
        n_rows = max(5, min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(self.table.names)))
        return self.table.frame.iloc[:n_rows].to_numpy(object)

    def sample(self, position: int) -> list[Any]:
        """Return a column's first cells that hold something, as lists or as text."""
        cells = []
        for cell in self._first_rows[:, position]:
            if not isinstance(cell, str) and is_list_like(cell):
                cells += [cell] if len(cell) else []
            elif not pd.isna(cell) and as_text(cell).strip().lower() not in MISSING:
                cells.append(as_text(cell).strip())
        return cells

    def holds(self, position: int) -> Holds:
        if position not in self._kinds:
            self._kinds[position] = _kind_of(self.sample(position), self.reading)
        return self._kinds[position]

    @cached_property
    def parallel_lists(self) -> list[int]:
        """A column of lists of labels and one of their scores, in that order, if it has both."""
        others = [at for at in self.undescribed if self.holds(at) == Holds.OTHER]
        for labels_at, scores_at in permutations(others[:_MOST_LIST_COLUMNS], 2):
            if are_parallel(self.sample(labels_at), self.sample(scores_at)):
                return [labels_at, scores_at]
        return []

    def is_identifier(self, position: int) -> bool:
        return names_the_rows(self.table.names[position], self.reading)

    def named_by(self, labels: str | Sequence[str]) -> Found:
        """Return the columns that a value of the option `labels` names."""
        table = self.table
        tag_column = self.reading.changed(labels=labels).tag_column
        if tag_column is not None:
            return Found([find_column(table.source, table.names, tag_column)], None)
        # Only a bare count depends on the cells, and no other column should have to be typed.
        is_count = isinstance(labels, str) and labels.strip().isdecimal()
        if is_count and str(labels).strip() == str(len(self.undescribed)):
            return self.as_labels(self.undescribed)
        attributes = []
        for position in self.undescribed:
            is_binary = is_count and self.holds(position) == Holds.YES_OR_NO
            attributes.append(Attribute(table.names[position], ("0", "1" if is_binary else "2")))
        no_cells = sparse.csc_matrix((len(table), len(attributes)))
        outline = AttributeTable(table.source, tuple(attributes), no_cells, table.lines)
        return self.as_labels([self.undescribed[at] for at in choose_labels(outline, labels)])

    def as_labels(self, positions: Sequence[int]) -> Found:
        """Take each of these columns for the label that its heading names."""
        return Found(list(positions), [self.table.names[position] for position in positions])

    def keys(self, used: Collection[int]) -> list[Key]:
        """Return all the columns but those that are `used`, and any index."""
        positions = sorted(set(range(len(self.table.names))) - set(used))
        return keys_of(self.table, positions, self.reading)


def _kind_of(cells: Sequence[Any], reading: Reading) -> Holds:
    texts = [cell for cell in cells if isinstance(cell, str)]
    different = set(texts)
    others = {text for text in different if meaning_of(text, reading) == Meaning.OTHER}
    numerals = {text for text in others if is_number(text) or text.lstrip("+-") == "inf"}
    # A slip must not hide a column, whose reader will name it.
    n_words = (
        len(cells) - len(texts) + sum(text not in numerals for text in texts if text in others)
    )
    if 2 * n_words > len(cells):
        return Holds.OTHER
    numbers = [float(text.replace(",", ".")) for text in numerals]
    if all(number.is_integer() for number in numbers):
        n_others = sum(text in others for text in texts)
        return Holds.YES_OR_NO if 10 * n_others <= len(cells) else Holds.WHOLE_NUMBERS
    return Holds.PROBABILITIES if all(0 <= x <= 1.001 for x in numbers) else Holds.REAL_NUMBERS


# The truth


def find_truth(columns: Columns) -> Found:
    """Return the columns that the option `labels` names, or else those of yes and no."""
    if columns.reading.labels is not None:
        return columns.named_by(columns.reading.labels)
    table = columns.table
    binary = [at for at in columns.undescribed if _could_be_label(columns, at)]
    if binary:
        return columns.as_labels(binary)
    others = [at for at in columns.undescribed if not columns.is_identifier(at)]
    if not others:
        raise InputError(f"{table.source}: no column is left. Check the separator.")
    listing = [at for at in others if columns.holds(at) == Holds.OTHER]
    if not listing:
        return columns.as_labels(others)  # its reader will name a cell that is no label
    briefest = min(listing, key=lambda at: len(set(_words(columns.sample(at)))))
    as_tags = option("labels", f"tags:{table.names[briefest]}", quote=True)
    raise InputError(
        f"{table.source}: no column holds labels of 0 and 1. If '{table.names[briefest]}' holds "
        f"tags, give {as_tags}."
    )


def _could_be_label(columns: Columns, position: int) -> bool:
    """Tell a column that is mostly yes and no. Its reader will name any 2 or 0.5 among them."""
    if columns.holds(position) in (Holds.YES_OR_NO, Holds.OTHER):
        return columns.holds(position) == Holds.YES_OR_NO
    cells = [cell for cell in columns.sample(position) if isinstance(cell, str)]
    n_others = sum(meaning_of(cell, columns.reading) == Meaning.OTHER for cell in cells)
    return 2 * n_others < len(cells) and not columns.is_identifier(position)


def _words(cells: Sequence[Any]) -> Iterator[str]:
    for cell in cells:
        yield from loosely(_AROUND_TAGS.sub(" ", str(cell))).split()


# Scores and predictions


def find_output(columns: Columns, expected: Expected, are_scores: bool, flag: str) -> Found:
    """Return the one set of columns that can be the scores, or the predictions, of these labels.

    A file often has a copy of the truth beside them, so nothing is guessed if there are two sets.
    The user then chooses with the option `flag`.
    """
    sets = _sets_of_label_columns(columns, expected)
    taken = {position for found in sets for position in found.positions}
    for position in columns.undescribed:
        if position not in taken and _lists_labels(columns, position, expected, are_scores):
            sets.append(Found([position], None, f"tags:{columns.table.names[position]}"))

    names = columns.table.names
    others = [found for found in sets if names[found.positions[0]] not in expected.own_columns]
    sets = others or sets
    sets = [found for found in sets if _has_scores(columns, found) == are_scores] or sets
    if len(sets) > 1:
        headings = [f"'{names[found.positions[0]]}'" for found in sets[:2]]
        choices = [option(flag, found.spelling, quote=True) for found in sets]
        raise InputError(
            f"{columns.table.source}: both {headings[0]} and {headings[1]} could hold the "
            f"{'scores' if are_scores else 'predictions'}. Choose with {' or '.join(choices)}."
        )
    return sets[0] if sets else _by_elimination(columns, expected)


def _has_scores(columns: Columns, found: Found) -> bool:
    if found.labels is None:
        (position,) = found.positions
        has_own = holds_pairs(columns, position) or position in columns.parallel_lists
        return has_own or bool(score_column(columns, found))
    return any(columns.holds(position) != Holds.YES_OR_NO for position in found.positions[:20])


def _sets_of_label_columns(columns: Columns, expected: Expected) -> list[Found]:
    """List the sets of columns that are named after the labels, each with one prefix and suffix."""
    table, sets = columns.table, dict[int, Found]()
    if not table.has_header:
        return []
    for labels in (expected.labels, without_shared_ends(expected.labels)):
        for (prefix, suffix), positions in _by_affix(columns, labels).items():
            # The fields of a record, as JSON has them. A row need not have each.
            is_record = not (table.separator or suffix) and prefix.find(".") == len(prefix) - 1 > 0
            least = len(labels) // 2 + 1 if expected.as_tags else len(labels)
            if len(positions) < (1 if is_record else least):
                continue
            members = _with_other_labels(columns, positions, prefix, suffix, expected)
            cut = slice(len(prefix), -len(suffix) or None)
            headings = [table.names[position] for position in members]
            is_prefixed = prefix and not suffix
            spelling = f"prefix:{prefix}" if is_prefixed else ",".join(headings)
            found = Found(members, [heading[cut] for heading in headings], spelling, is_record)
            sets.setdefault(positions[0], found)
    return list(sets.values())


def _by_affix(columns: Columns, labels: Names) -> dict[tuple[str, str], list[int]]:
    """Sort the columns that have a label in their heading by what stands around it."""
    wanted, groups = set(map(loosely, labels)), defaultdict(list)
    for position in columns.undescribed:
        name = columns.table.names[position]
        if loosely(name) in wanted:
            groups["", ""].append(position)
            continue
        edges = [found.start() for found in _WORD_EDGE.finditer(name)]
        for start in {0, *edges[: 2 * _LONGEST_AFFIX]}:
            for end in {len(name), *edges[-2 * _LONGEST_AFFIX :]}:
                core = name[start:end]
                if core and core == core.strip(" '\"") and loosely(core) in wanted:
                    groups[name[:start], name[end:]].append(position)
    return groups


def _with_other_labels(
    columns: Columns, positions: list[int], prefix: str, suffix: str, expected: Expected
) -> list[int]:
    """Add the columns like these, which are labels that no row of a truth of tags has."""
    if not expected.as_tags:
        return positions
    like = max(columns.holds(position) for position in positions[:20])
    members = set(positions)
    for position in columns.undescribed:
        name = columns.table.names[position]
        if position in members or not (name.startswith(prefix) and name.endswith(suffix)):
            continue
        is_key = columns.is_identifier(position) or bare(name) in expected.headings
        if prefix or suffix or (not is_key and columns.holds(position) <= like):
            members.add(position)
    return sorted(members)


def _lists_labels(columns: Columns, position: int, expected: Expected, are_scores: bool) -> bool:
    """Tell a column of tags, or of pairs, by its heading or by the labels in its cells."""
    name, tag_column = columns.table.names[position], columns.reading.tag_column
    is_named = tag_column is not None and bare(name) == bare(tag_column)
    if bare(name) == "label" and score_column(columns, Found([position], None)):
        return True  # its labels may be numbers, which no look at the cells would tell
    if not is_named and (columns.holds(position) != Holds.OTHER or columns.is_identifier(position)):
        return False
    cells = columns.sample(position)
    if holds_pairs(columns, position):
        cells = [(pairs_in(cell) or ([], []))[0] for cell in cells]
    elif are_scores and not _has_scores(columns, Found([position], None)):
        return False
    return is_named or expected.are_labels(cells)


def holds_pairs(columns: Columns, position: int) -> bool:
    """Tell whether most of a column's cells are labels with their scores."""
    cells = columns.sample(position)
    return 2 * sum(pairs_in(cell) is not None for cell in cells) > len(cells)


def score_column(columns: Columns, found: Found) -> list[int]:
    """List the column that has a score for the one label in each line, if there is just one."""
    names = columns.table.names
    real = (Holds.PROBABILITIES, Holds.REAL_NUMBERS)
    others = [position for position in columns.undescribed if position not in found.positions]
    named = [position for position in others if bare(names[position]) in ("score", "probability")]
    scores = named or [position for position in others[:20] if columns.holds(position) in real]
    return scores if len(scores) == 1 else []


def _by_elimination(columns: Columns, expected: Expected) -> Found:
    """Return what is left without the keys, where no heading and no cell names a label."""
    table, labels = columns.table, columns.reading.labels
    left = []
    for position in columns.undescribed:
        is_shared = table.has_header and bare(table.names[position]) in expected.headings
        if not (is_shared or columns.is_identifier(position)):
            left.append(position)
    is_by_place = isinstance(labels, str) and re.match(r"(?i)first:|last:", labels)
    if labels and is_by_place and len(left) > expected.shape[1]:
        return columns.named_by(labels)
    numeric = [position for position in left if columns.holds(position) != Holds.OTHER]
    is_one_list = len(left) == 1 and expected.shape[1] > 1
    if is_one_list and columns.holds(left[0]) not in (Holds.PROBABILITIES, Holds.REAL_NUMBERS):
        return Found(left, None)
    if not left:
        raise InputError(
            f"{table.source}: it has no column of scores or predictions, but only "
            f"{first_few([repr(name) for name in table.names])}. Is it the right file?"
        )
    others = [position for position in left if columns.holds(position) == Holds.OTHER]
    # Beside any other list, which may name the labels, a vector's order is in doubt.
    lists = [(at, kind) for at in others if (kind := kind_of_lists(table.column(at)))]
    if [kind for _, kind in lists] == ["numbers"] and len(numeric) < expected.shape[1]:
        return Found([lists[0][0]], None)
    return columns.as_labels(numeric or left)
