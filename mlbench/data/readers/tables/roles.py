"""The last step for ARFF and for every other table: from columns with roles to a dataset.

A column is a feature unless it is a label, or an option gives it a role: `drop`, `text`, `group`,
`time`, or `labels` for a column of tags.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any, Protocol

import numpy as np

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.contents import Contents, UnusedColumn, assemble
from mlbench.data.files.sources import Source
from mlbench.data.readers.options import BLANK, LABEL_COUNT, Reading
from mlbench.data.readers.tables.attributes import AttributeTable
from mlbench.data.readers.tables.columns import bare, find_column
from mlbench.data.readers.tables.label_cells import (
    Meaning,
    cells_of_attributes,
    is_dropped,
    label_matrices,
    meaning_of,
    meanings_of_numbers,
    unmatched_value,
)
from mlbench.data.readers.tables.tags import RowTags, TagCell, TagColumn, read_tags, tag_matrices
from mlbench.data.readers.tables.values import MISSING
from mlbench.data.schema import FeatureTable, Schema
from mlbench.notes.data import declaring

MAX_ID_LENGTH = 200
ID_HEADING = re.compile(r"(?i:(.*[ _.-])?(id|uuid|guid|key))|.*[a-z]I[dD]")
# Prose and measurements differ from row to row too, and name no rows.
_NOT_AN_ID = re.compile(r"\s|^[+-]?\d*[.,](?!0+$)\d+([eE][+-]?\d+)?$")

# Each part's rows × labels matrix, and the labels' names.
LabelMatrices = tuple[Sequence[Matrix], Sequence[str] | None]

_MOST_NAMES_SUGGESTED = 20


class WrittenColumns(Protocol):
    """A file's columns as they are written, which a `Table` and an ARFF file can both give."""

    @property
    def source(self) -> Source: ...

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def lines(self) -> Sequence[int]: ...

    def place(self, row: int) -> str: ...

    def is_categorical(self, position: int, /) -> bool: ...

    def written(self, position: int) -> list[str]: ...

    def tag_cells(self, position: int) -> Sequence[TagCell]: ...


@dataclass
class SetAside:
    """What `assemble` takes besides features and labels. Each list has an item for each part."""

    texts: dict[str, list[list[str]]] = field(default_factory=dict)
    groups: list[list[str]] | None = None
    times: list[Array] | None = None
    ids: list[list[str]] | None = None
    unused: list[UnusedColumn] = field(default_factory=list)


def find_roles(source: Source, names: Sequence[str], reading: Reading) -> dict[int, str]:
    """Return the option that names each column, by position, and refuse two for one column."""
    if reading.tag_separator is not None and reading.tag_column is None:
        raise InputError(
            f"{source}: {option('tag-separator')} needs a column of tags. Name it with "
            f"{option('labels', 'tags:COLUMN')}."
        )
    dropped = Schema(tuple(names)).with_places(reading.drop) if reading.drop else []
    claims = [("drop", name) for name in dropped] + [("text", name) for name in reading.text]
    single = {"group": reading.group, "time": reading.time, "labels": reading.tag_column}
    single["id"] = reading.id
    claims += [(role, name) for role, name in single.items() if name is not None]
    # Labels that are listed by name have no role here, but may not be given one either.
    taken = {name for role, name in claims if role != "drop"}
    claims += [("labels", name) for name in reading.label_columns if name in taken]
    roles: dict[int, str] = {}
    for role, name in claims:
        position = find_column(source, names, name)
        earlier = roles.setdefault(position, role)
        if (earlier, role) == ("drop", "id"):  # it is no feature either way
            roles[position] = role
        elif earlier != role and {earlier, role} != {"drop", "labels"}:
            raise InputError(
                f"{source}: both {option(earlier)} and {option(role)} name the column "
                f"'{names[position]}'. Give it one role."
            )
    return dict(sorted(roles.items()))


def set_aside(
    files: Sequence[WrittenColumns],
    roles: Mapping[int, str],
    read_times: Callable[[int], list[Array]],
) -> SetAside:
    """Read each part's texts, groups, times and ids. `read_times` takes a column's position."""
    aside = SetAside()
    for position, role in roles.items():
        if role == "text":
            aside.texts[files[0].names[position]] = [file.written(position) for file in files]
        elif role == "group":
            aside.groups = [_read_keys(file, position, role) for file in files]
        elif role == "id":
            aside.ids = [_read_unique_ids(file, position) for file in files]
        elif role == "time":
            aside.times = read_times(position)
    return aside


def read_ids(file: WrittenColumns, position: int) -> list[str]:
    """Return the column that the option `id` names, and refuse a row that it does not name."""
    return _read_keys(file, position, "id")


def _read_unique_ids(file: WrittenColumns, position: int) -> list[str]:
    ids, name = read_ids(file, position), file.names[position]
    first_rows: dict[str, int] = {}
    for row, key in enumerate(ids):
        first = first_rows.setdefault(key, row)
        if first != row:
            raise InputError(
                f"{file.place(row)}: the id {key[:40]!r} is also that of "
                f"{file.source.line(file.lines[first])}. Give each example one row or, if these "
                f"are different examples, give {option('group', name, quote=True)} in place of "
                f"{option('id')}."
            )
    return ids


def _read_keys(file: WrittenColumns, position: int, role: str) -> list[str]:
    keys = [cell.strip() for cell in file.written(position)]
    # A declared category has its own mark for a gap, so one of its values may be called NA.
    missing = {""} if file.is_categorical(position) else MISSING
    require_filled(file, position, role, [key.lower() in missing for key in keys])
    return keys


def require_filled(file: WrittenColumns, position: int, role: str, is_missing: Any) -> None:
    """Refuse a row that has no group, time or id. `is_missing` has a flag for each row."""
    if np.any(is_missing):
        raise InputError(
            f"{file.place(int(np.argmax(is_missing)))}: the {role}, '{file.names[position]}', is "
            f"missing, and {option(role)} needs one for every row. Fill it in or remove the row."
        )


def tag_column(file: WrittenColumns, name: str) -> TagColumn:
    """Return the column of this name, to be read as tags."""
    position = find_column(file.source, file.names, name)
    return TagColumn(file.source, name, file.tag_cells(position), file.lines)


def tags_of_parts(columns: Iterable[TagColumn], reading: Reading) -> list[RowTags]:
    """Read each part's tags. The later parts' are taken to be written as the first's are."""
    parts: list[RowTags] = []
    for column in columns:
        parts.append(read_tags(column, reading, training=parts[0] if parts else None))
    return parts


def labels_of_tags(files: Sequence[WrittenColumns], reading: Reading) -> LabelMatrices:
    """Read the column of tags, and refuse a `label_value` that is no tag in it."""
    parts = tags_of_parts((tag_column(file, reading.tag_column or "") for file in files), reading)
    word = unmatched_value(reading, (value for part in parts for value in part.values))
    if word is not None and not parts[0].vector_width:
        raise InputError(
            f"{files[0].source}: {option('label-value')} names {word[:40]!r}, which is no tag in "
            f"'{reading.tag_column}'. Write it as the file does, or leave it out. For an empty "
            f"cell or a null, write {BLANK}."
        )
    return tag_matrices(files[0].source, parts)


def contents_of_features(
    sources: Sequence[Source],
    parts: Sequence[FeatureTable],
    labels: LabelMatrices,
    aside: SetAside,
) -> Contents:
    """Make a dataset's contents of the training part, any validation part and any test part."""
    if not (parts[0].schema.names or aside.texts):
        raise InputError(f"{sources[0]}: no column is left as a feature. Check the labels.")
    matrices, label_names = labels
    return assemble(
        sources,
        [(part.values, Y) for part, Y in zip(parts, matrices, strict=True)],
        label_names,
        parts[0].schema,
        texts=aside.texts,
        groups=aside.groups,
        times=aside.times,
        ids=aside.ids,
        unused=aside.unused,
    )


def find_ids(files: Sequence[WrittenColumns], positions: Sequence[int]) -> list[list[str]] | None:
    """Return what each part's rows are called, if one of these unused columns names them."""

    def cells_of(position: int) -> list[list[str]]:
        return [file.written(position) for file in files]

    candidates = {}
    for position in positions:
        heading = files[0].names[position]
        if not heading or ID_HEADING.fullmatch(heading) or _are_ids(files[0].written(position)):
            candidates[heading] = partial(cells_of, position)
    return choose_ids(candidates)


def _are_ids(cells: Sequence[str]) -> bool:
    """Return whether the cells are all different words or whole numbers."""
    return len(set(cells)) == len(cells) and not any(_NOT_AN_ID.search(c.strip()) for c in cells)


def choose_ids(
    columns: Mapping[str, Callable[[], Sequence[Sequence[str]]]],
) -> list[list[str]] | None:
    """Return the first column that tells all the rows apart, trying those headed like `id` first.

    Each function gives a column's cells, for each part of the dataset.
    """
    for heading in sorted(columns, key=lambda heading: not ID_HEADING.fullmatch(heading)):
        parts = [[cell.strip() for cell in part] for part in columns[heading]()]
        if all(map(_tell_rows_apart, parts)):
            return parts
    return None


def _tell_rows_apart(cells: Sequence[str]) -> bool:
    are_short = all(0 < len(cell) <= MAX_ID_LENGTH for cell in cells)
    return are_short and len(set(cells)) == len(cells)


# Labels that have a column each


def choose_labels(
    table: AttributeTable,
    labels: str | Sequence[str] | None,
    dropped: Collection[int] = (),
    reading: Reading | None = None,
) -> list[int]:
    """Return the positions that the `labels` option names. Dropped columns are not counted.

    The `reading` says which other values a label may have.
    """
    candidates = [at for at in range(len(table.names)) if at not in dropped]
    if labels is None:
        advice = advice_on_labels(table, candidates)
        raise InputError(f"{table.source}: say which columns are the labels. {advice}")
    if isinstance(labels, str):
        count = LABEL_COUNT.fullmatch(labels.lower())
        if count:
            return _by_count(table, candidates, count[1], int(count[2]), reading or Reading())
        if labels.lower().startswith("prefix:"):
            return _by_prefix(table, candidates, labels[len("prefix:") :].casefold())
        labels = [labels] if labels in table.names else labels.split(",")
    return sorted({find_column(table.source, table.names, name) for name in labels})


def labels_of_columns(
    tables: Sequence[AttributeTable], positions: Sequence[int], reading: Reading
) -> LabelMatrices:
    """Return these attributes of each ARFF file as a CSR matrix, with NaN for an unknown label."""
    parts = [cells_of_attributes(table, positions, reading, gap="?") for table in tables]
    matrices = label_matrices(parts, reading)
    # A value that is declared counts, though no row may have it.
    label_with: dict[str, str] = {}
    for position in positions:
        attribute = tables[0].attributes[position]
        if attribute.values and not is_dropped(attribute.name, reading):
            label_with |= dict.fromkeys(attribute.values, attribute.name)
    for value, name in label_with.items():
        if meaning_of(value, reading) == Meaning.OTHER:
            raise InputError(
                f"{tables[0].source}: the label '{name}' is not binary, since it may be {value}. "
                f"Say what that means, as in {declaring(value, 'unknown')}."
            )
    return matrices, parts[0].names


def _by_count(
    table: AttributeTable, candidates: list[int], end: str | None, count: int, reading: Reading
) -> list[int]:
    """Take so many from one end or, if no end is named, from the end that looks binary."""
    if not 0 < count <= len(candidates):
        raise InputError(
            f"{table.source}: it has {len(candidates)} columns, so {count} of them cannot be the "
            "labels."
        )
    first, last = candidates[:count], candidates[-count:]
    if end is not None or first == last:
        return first if end == "first:" else last
    # Columns that are plainly binary come before those with gaps or with the user's own values.
    for allowing in (None, reading):
        first_fit = all(_looks_binary(table, position, allowing) for position in first)
        last_fit = all(_looks_binary(table, position, allowing) for position in last)
        if first_fit or last_fit:
            break
    if first_fit == last_fit:
        raise InputError(
            f"{table.source}: of its first {count} and its last {count} columns, "
            f"{'both' if first_fit else 'neither'} look binary. "
            f"Say {option('labels', f'first:{count}')} or {option('labels', f'last:{count}')}."
        )
    return first if first_fit else last


def _by_prefix(table: AttributeTable, candidates: list[int], prefix: str) -> list[int]:
    found = [position for position in candidates if bare(table.names[position]).startswith(prefix)]
    if not found:
        advice = advice_on_labels(table, candidates)
        raise InputError(f"{table.source}: no column's name starts with '{prefix}'. {advice}")
    return found


def advice_on_labels(table: AttributeTable, candidates: list[int]) -> str:
    """Say what `labels` takes, and suggest the binary columns: a run at either end, or else all."""
    advice = (
        f"{option('labels')} takes first:N, last:N, names with commas, prefix:TEXT or tags:COLUMN."
    )
    for end, inwards in (("last", candidates[::-1]), ("first", candidates)):
        count = len(list(takewhile(lambda position: _looks_binary(table, position), inwards)))
        if 0 < count < len(candidates):
            return f"{advice} The {end} {count} look binary: {option('labels', f'{end}:{count}')}."
    names = [table.names[at] for at in candidates if _looks_binary(table, at, Reading())]
    if 0 < len(names) <= _MOST_NAMES_SUGGESTED and not any("," in name for name in names):
        return f"{advice} These look binary: {option('labels', ','.join(names), quote=True)}."
    return advice


def _looks_binary(table: AttributeTable, position: int, reading: Reading | None = None) -> bool:
    """Return whether 99% of a column could be labels, so that a slip does not hide it.

    With a `reading`, so could its gaps and the values that `label_value` names.
    """
    attribute = table.attributes[position]
    start, end = table.cells.indptr[position : position + 2]
    cells = table.cells.data[start:end]
    if reading is None:
        if attribute.values is not None:
            return attribute.yes is not None
        n_other = np.count_nonzero(np.abs(cells) != 1)
    elif attribute.values is not None:
        return all(meaning_of(value, reading) != Meaning.OTHER for value in attribute.values)
    elif np.count_nonzero(np.isnan(cells)) == len(table):  # as a column of prose is
        return False
    else:
        n_other = np.count_nonzero(meanings_of_numbers(cells, reading, BLANK) == Meaning.OTHER)
    return bool(n_other <= max(1, len(table) // 100))
