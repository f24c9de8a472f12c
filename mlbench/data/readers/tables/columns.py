"""The names of a table's columns, and finding a column whatever its case, quotes or affixes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from itertools import zip_longest

from mlbench._utils.errors import InputError
from mlbench._utils.wording import first_few
from mlbench.data.files.sources import Source

# What pandas and R leave above the rows' names, and what pandas then calls that column.
UNNAMED = ("", "Unnamed: 0")


def bare(name: str) -> str:
    """Return one spelling for a name, whatever its case, its quotes and its form in Unicode."""
    return unicodedata.normalize("NFKC", name).strip().strip("'\"").casefold()


def clean_name(cell: str) -> str:
    """Return a cell without the spaces and the quotes around it."""
    name = cell.strip()
    is_quoted = len(name) > 1 and name[0] == name[-1] and name[0] in "'\""
    return name[1:-1].strip() if is_quoted else name


def first_repeated(names: Sequence[str]) -> str | None:
    """Return the first name that occurs twice, if any does. Blank names do not count."""
    for name, count in Counter(names).items():
        if name and count > 1:
            return name
    return None


def name_finder(names: Sequence[str]) -> Callable[[str], int | None]:
    """Return a function that gives a name's position: as it is spelt, or else by its bare form."""
    positions = {bare(name): position for position, name in enumerate(names)}
    positions |= {name: position for position, name in enumerate(names)}
    return lambda name: positions[name] if name in positions else positions.get(bare(name))


def find_column(source: Source, names: Sequence[str], wanted: str) -> int:
    """Return the position of the one column that has this name, or say which names there are."""
    if wanted in names:
        return names.index(wanted)
    found = [position for position, name in enumerate(names) if bare(name) == bare(wanted)]
    if len(found) == 1:
        return found[0]
    nearest = get_close_matches(wanted, names, n=1) or names
    listed = first_few([repr(name) for name in nearest])
    raise InputError(f"{source}: no column is named '{wanted}'. It has {listed}.")


def matching_order(in_train: Sequence[str], in_test: Sequence[str]) -> list[int]:
    """Return where a test file has each training column, if it has just those, in any order.

    Otherwise its columns stay as they are, for `require_same_columns` to name the difference.
    """
    find = name_finder(in_test)
    blanks = (position for position, name in enumerate(in_test) if not name)
    found = [find(name) if name else next(blanks, None) for name in in_train]
    order = [position for position in found if position is not None]
    unchanged = list(range(len(in_test)))
    return order if len(order) == len(in_train) and sorted(order) == unchanged else unchanged


def require_same_columns(
    train: Source, test: Source, line: int, in_train: Sequence[str], in_test: Sequence[str]
) -> None:
    """Refuse a test file whose columns, as described, are not the training file's in order."""
    for number, (expected, found) in enumerate(zip_longest(in_train, in_test), start=1):
        if expected is None or found is None or bare(expected) != bare(found):
            raise InputError(
                f"{test}, {test.line(line)}: its columns differ from those of {train.name}, "
                f"first at column {number}: {found or 'nothing'} in place of "
                f"{expected or 'nothing'}. Give both files the same columns."
            )


def training_order(
    train: Source, test: Source, line: int, in_train: Sequence[str], in_test: Sequence[str]
) -> list[int]:
    """Return the `matching_order` of two files' names, and refuse a file that has other names."""
    order = matching_order(in_train, in_test)
    expected, found = [f"'{name}'" for name in in_train], [f"'{in_test[at]}'" for at in order]
    require_same_columns(train, test, line, expected, found)
    return order


def shared_ends(names: Sequence[str]) -> tuple[str, str]:
    """Return the prefix and the suffix, in whole words, that all the names have."""
    prefix = _shared_start(names)
    backwards = [name[len(prefix) :][::-1] for name in names]
    return prefix, _shared_start(backwards)[::-1]


def without_shared_ends(names: Sequence[str]) -> list[str]:
    """Turn `prob_cat` and `prob_dog` into `cat` and `dog`."""
    prefix, suffix = shared_ends(names)
    return [name.removeprefix(prefix).removesuffix(suffix) for name in names]


def _shared_start(names: Sequence[str]) -> str:
    """Return what all the names start with, less any unfinished word."""
    shared = ""
    for letters in zip(*names, strict=False):
        if len(set(letters)) > 1:
            break
        shared += letters[0]
    return re.sub(r"[^\W_]*$", "", shared)
