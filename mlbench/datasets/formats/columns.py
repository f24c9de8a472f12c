"""Which columns of a table are labels, and which are features."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from difflib import get_close_matches
from itertools import takewhile, zip_longest

from mlbench.datasets.formats.encoding import Table, looks_binary
from mlbench.errors import InputError
from mlbench.io.sources import Source

_COUNT = re.compile(r"(first:|last:|-)?\s*([0-9]{1,9})")
_IDENTIFIER = re.compile(r"(.*[ _.-])?(id|index|idx|key|nr)", re.IGNORECASE)


def find_column(source: Source, names: Sequence[str], wanted: str) -> int:
    """Match a name as it is, or else whatever its case and the spaces and quotes around it."""
    if wanted in names:
        return names.index(wanted)
    found = [at for at, name in enumerate(names) if bare(name) == bare(wanted)]
    if len(found) == 1:
        return found[0]
    nearest = get_close_matches(wanted, names, n=1) or names[:4]
    raise InputError(
        f"{source}: no column is named '{wanted}'. It has {', '.join(map(repr, nearest))}."
    )


def name_finder(names: Sequence[str]) -> Callable[[str], int | None]:
    """Return a function that gives a name's place: as it is spelt, or else as its `bare` form."""
    places = {spelt: at for spell in (bare, str) for at, spelt in enumerate(map(spell, names))}
    return lambda name: places[name] if name in places else places.get(bare(name))


def bare(name: str) -> str:
    """One spelling for a name, whatever its case, its quotes and its form in Unicode."""
    return unicodedata.normalize("NFKC", name).strip().strip("'\"").casefold()


def find_columns(table: Table, wanted: Collection[str]) -> set[int]:
    names = [attribute.name for attribute in table.attributes]
    return {find_column(table.source, names, name) for name in wanted}


def choose_labels(
    table: Table, labels: str | Sequence[str] | None, dropped: Collection[int] = ()
) -> list[int]:
    """Read the text of --labels, or a list of names. Dropped columns do not count."""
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


def choose_features(table: Table, taken: Collection[int]) -> list[int]:
    names = [attribute.name for attribute in table.attributes]
    features = [at for at in range(len(names)) if at not in taken]
    for at in features:
        if _IDENTIFIER.fullmatch(names[at]) and _all_differ(table, at):
            table.source.note(
                f"'{names[at]}' looks like an identifier, but is used as a feature. "
                f"--drop '{names[at]}' leaves it out."
            )
    return features


def require_same_columns(
    train: Source, test: Source, line: int, in_train: Sequence[str], in_test: Sequence[str]
) -> None:
    for at, (first, second) in enumerate(zip_longest(in_train, in_test), start=1):
        if first is None or second is None or bare(first) != bare(second):
            raise InputError(
                f"{test}, line {line}: its columns differ from those of {train.name}, first at "
                f"column {at}: {second or 'nothing'} in place of {first or 'nothing'}. "
                "Give both files the same header."
            )


def _all_differ(table: Table, index: int) -> bool:
    cells = table.cells[:, index].toarray().ravel()
    return len(set(cells.tolist())) == len(cells) > 2


def _by_count(table: Table, end: str | None, count: int, dropped: Collection[int]) -> list[int]:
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
            f"Say --labels first:{count} or --labels last:{count}."
        )
    return fitting[0]


def _advice(table: Table) -> str:
    columns = range(len(table.attributes))
    advice = "--labels takes first:N, last:N, names with commas, prefix:TEXT or tags:COLUMN."
    for end, order in (("last", columns[::-1]), ("first", columns)):
        count = len(list(takewhile(lambda at: looks_binary(table, at), order)))
        if 0 < count < len(columns):
            return f"{advice} The {end} {count} look binary: --labels {end}:{count}."
    return advice
