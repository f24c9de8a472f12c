"""The last step for ARFF and for every other table: from columns with roles to a dataset.

A column is a feature unless it is a label, or an option gives it a role: `drop`, `text`, `group`,
`time`, or `labels` for a column of tags.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.wording import option
from mlbench.data.contents import Contents, UnusedColumn, assemble
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.attributes import AttributeTable, typed_features
from mlbench.data.readers.tables.columns import find_column
from mlbench.data.readers.tables.label_columns import encode_labels
from mlbench.data.readers.tables.tags import RowTags, TagCell, split_tags, tag_matrices
from mlbench.data.readers.tables.values import MISSING
from mlbench.data.schema import FeatureTable, Schema

MAX_ID_LENGTH = 200
_ID_HEADING = re.compile(r"(?i:(.*[ _.-])?(id|uuid|guid|key))|.*[a-z]I[dD]")
# Prose and measurements differ from row to row too, and name no rows.
_NOT_AN_ID = re.compile(r"\s|^[+-]?\d*[.,](?!0+$)\d+([eE][+-]?\d+)?$")

# Each part's rows × labels matrix, and the labels' names.
LabelMatrices = tuple[Sequence[Matrix], Sequence[str] | None]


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
    claims = [("drop", name) for name in reading.drop] + [("text", name) for name in reading.text]
    single = {"group": reading.group, "time": reading.time, "labels": reading.tag_column}
    claims += [(role, name) for role, name in single.items() if name is not None]
    # Labels that are listed by name have no role here, but may not be given one either.
    taken = {name for role, name in claims if role != "drop"}
    claims += [("labels", name) for name in _listed_labels(reading) if name in taken]
    roles: dict[int, str] = {}
    for role, name in claims:
        position = find_column(source, names, name)
        earlier = roles.setdefault(position, role)
        if earlier != role and {earlier, role} != {"drop", "labels"}:
            raise InputError(
                f"{source}: both {option(earlier)} and {option(role)} name the column "
                f"'{names[position]}'. Give it one role."
            )
    return dict(sorted(roles.items()))


def _listed_labels(reading: Reading) -> Sequence[str]:
    if reading.labels is None or reading.tag_column is not None:
        return ()
    if isinstance(reading.labels, str):
        return () if reading.labels.isdecimal() else reading.labels.split(",")
    return reading.labels


def set_aside(
    files: Sequence[WrittenColumns],
    roles: Mapping[int, str],
    read_times: Callable[[int], list[Array]],
) -> SetAside:
    """Read the texts, groups and times of each part. `read_times` takes the column's position."""
    aside = SetAside()
    for position, role in roles.items():
        if role == "text":
            aside.texts[files[0].names[position]] = [file.written(position) for file in files]
        elif role == "group":
            aside.groups = [_read_groups(file, position) for file in files]
        elif role == "time":
            aside.times = read_times(position)
    return aside


def _read_groups(file: WrittenColumns, position: int) -> list[str]:
    groups = [cell.strip() for cell in file.written(position)]
    # A declared category has its own mark for a gap, so one of its groups may be called NA.
    missing = {""} if file.is_categorical(position) else MISSING
    require_filled(file, position, "group", [group.lower() in missing for group in groups])
    return groups


def require_filled(file: WrittenColumns, position: int, role: str, is_missing: Any) -> None:
    """Refuse a row that has no group or no time. `is_missing` has a flag for each row."""
    if np.any(is_missing):
        raise InputError(
            f"{file.place(int(np.argmax(is_missing)))}: the {role}, '{file.names[position]}', is "
            f"missing, and {option(role)} needs one for every row. Fill it in or remove the row."
        )


def labels_of_tags(files: Sequence[WrittenColumns], reading: Reading) -> LabelMatrices:
    """Read the column of tags. The later files' are taken to be written as the first's are."""
    parts: list[RowTags] = []
    for file in files:
        position = find_column(file.source, file.names, reading.tag_column or "")
        tags = split_tags(
            file.source,
            file.tag_cells(position),
            file.lines,
            reading.tag_separator,
            name=reading.tag_column,
            training=parts[0] if parts else None,
            keep_unknown=reading.keep_unknown,
        )
        parts.append(tags)
    return tag_matrices(files[0].source, parts)


def labels_of_columns(
    tables: Sequence[AttributeTable], positions: Sequence[int], reading: Reading
) -> LabelMatrices:
    """Read labels that have a column each."""
    matrices = [encode_labels(table, positions, reading.keep_unknown) for table in tables]
    return matrices, [tables[0].names[position] for position in positions]


def contents_of_attributes(
    tables: Sequence[AttributeTable],
    features: Sequence[int],
    labels: LabelMatrices,
    aside: SetAside,
) -> Contents:
    """Make a dataset's contents of the training part, any validation part and any test part."""
    if features or not aside.texts:
        parts = [typed_features(table, features) for table in tables]
    else:
        parts = [FeatureTable(Schema(()), np.zeros((len(table), 0))) for table in tables]
    matrices, label_names = labels
    return assemble(
        [table.source for table in tables],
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
        if not heading or _ID_HEADING.fullmatch(heading) or _are_ids(files[0].written(position)):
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
    for heading in sorted(columns, key=lambda heading: not _ID_HEADING.fullmatch(heading)):
        parts = [[cell.strip() for cell in part] for part in columns[heading]()]
        if all(map(_tell_rows_apart, parts)):
            return parts
    return None


def _tell_rows_apart(cells: Sequence[str]) -> bool:
    are_short = all(0 < len(cell) <= MAX_ID_LENGTH for cell in cells)
    return are_short and len(set(cells)) == len(cells)
