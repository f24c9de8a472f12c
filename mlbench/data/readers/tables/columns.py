"""Which columns of a table are labels, and which are features."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import takewhile, zip_longest

from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.wording import first_few, option
from mlbench.data.readers.tables.encoding import AttributeTable, looks_binary

_COUNT = re.compile(r"(first:|last:|-)?\s*([0-9]{1,9})")


def find_column(source: Source, names: Sequence[str], wanted: str) -> int:
    """Match a name as it is, or else whatever its case and the spaces and quotes around it."""
    if wanted in names:
        return names.index(wanted)
    found = [at for at, name in enumerate(names) if bare(name) == bare(wanted)]
    if len(found) == 1:
        return found[0]
    nearest = get_close_matches(wanted, names, n=1) or names
    listed = first_few([repr(name) for name in nearest[:6]])
    raise InputError(f"{source}: no column is named '{wanted}'. It has {listed}.")


def name_finder(names: Sequence[str]) -> Callable[[str], int | None]:
    """Return a function that gives a name's place: as it is spelt, or else as its `bare` form."""
    places = {spelt: at for spell in (bare, str) for at, spelt in enumerate(map(spell, names))}
    return lambda name: places[name] if name in places else places.get(bare(name))


def bare(name: str) -> str:
    """Return one spelling for a name, whatever its case, its quotes and its form in Unicode."""
    return unicodedata.normalize("NFKC", name).strip().strip("'\"").casefold()


def clean_name(cell: str) -> str:
    """Return a cell without the spaces and the quotes around it."""
    name = cell.strip()
    return name[1:-1].strip() if len(name) > 1 and name[0] == name[-1] in "'\"" else name


def first_repeated(names: Sequence[str]) -> str | None:
    """Return the first name that occurs twice, if any does. Blank names do not count."""
    return next((name for name, times in Counter(names).items() if name and times > 1), None)


def find_columns(table: AttributeTable, wanted: Collection[str]) -> set[int]:
    """Return the positions of the columns that have these names."""
    names = [attribute.name for attribute in table.attributes]
    return {find_column(table.source, names, name) for name in wanted}


def choose_labels(
    table: AttributeTable, labels: str | Sequence[str] | None, dropped: Collection[int] = ()
) -> list[int]:
    """Read the text of the `labels` option, or a list of names. Dropped columns do not count."""
    source, names = table.source, [attribute.name for attribute in table.attributes]
    if labels is None:
        raise InputError(f"{source}: say which columns are the labels. {_advice(table)}")
    if isinstance(labels, str):
        if counted := _COUNT.fullmatch(labels.strip().lower()):
            return _by_count(table, counted[1], int(counted[2]), dropped)
        if labels.lower().startswith("prefix:"):
            prefix = labels[len("prefix:") :].casefold()
            found = [at for at, name in enumerate(names) if bare(name).startswith(prefix)]
            if found := [at for at in found if at not in dropped]:
                return found
            raise InputError(f"{source}: no column's name starts with '{prefix}'. {_advice(table)}")
        labels = [labels] if labels in names else labels.split(",")
    return sorted(find_columns(table, labels))


def matching_order(in_train: Sequence[str], in_test: Sequence[str]) -> list[int]:
    """Return where a test file has each training column, if it has just those, in any order.

    Otherwise its columns stay as they are, for `require_same_columns` to name the difference.
    """
    find, unchanged = name_finder(in_test), list(range(len(in_test)))
    blanks = (at for at, name in enumerate(in_test) if not name)
    found = [find(name) if name else next(blanks, None) for name in in_train]
    order = [at for at in found if at is not None]
    return order if len(order) == len(in_train) and sorted(order) == unchanged else unchanged


def in_training_order(train: AttributeTable, test: AttributeTable) -> AttributeTable:
    """Return a test table with its columns in the order of the training table's."""
    order = matching_order(*([each.name for each in table.attributes] for table in (train, test)))
    attributes = tuple(test.attributes[at] for at in order)
    return replace(test, attributes=attributes, cells=test.cells[:, order])


def require_same_columns(
    train: Source, test: Source, line: int, in_train: Sequence[str], in_test: Sequence[str]
) -> None:
    """Refuse a test file whose columns are not the training file's, in the same order."""
    for at, (first, second) in enumerate(zip_longest(in_train, in_test), start=1):
        if first is None or second is None or bare(first) != bare(second):
            raise InputError(
                f"{test}, {test.line(line)}: its columns differ from those of {train.name}, "
                f"first at column {at}: {second or 'nothing'} in place of {first or 'nothing'}. "
                "Give both files the same columns."
            )


def _by_count(
    table: AttributeTable, end: str | None, count: int, dropped: Collection[int]
) -> list[int]:
    columns = [at for at in range(len(table.attributes)) if at not in dropped]
    width = len(columns)
    if not 0 < count <= width:
        raise InputError(
            f"{table.source}: it has {width} columns, so {count} of them cannot be the labels."
        )
    first, last = columns[:count], columns[-count:]
    if end is not None:
        return first if end == "first:" else last
    fitting = [each for each in (first, last) if all(looks_binary(table, at) for at in each)]
    if len(fitting) != 1:
        raise InputError(
            f"{table.source}: of its first {count} and its last {count} columns, "
            f"{'both' if fitting else 'neither'} look binary. "
            f"Say {option('labels', f'first:{count}')} or {option('labels', f'last:{count}')}."
        )
    return fitting[0]


def _advice(table: AttributeTable) -> str:
    columns = range(len(table.attributes))
    advice = (
        f"{option('labels')} takes first:N, last:N, names with commas, prefix:TEXT or tags:COLUMN."
    )
    for end, order in (("last", columns[::-1]), ("first", columns)):
        count = len(list(takewhile(lambda at: looks_binary(table, at), order)))
        if 0 < count < len(columns):
            return f"{advice} The {end} {count} look binary: {option('labels', f'{end}:{count}')}."
    return advice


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
