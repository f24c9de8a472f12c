"""ARFF datasets, whose labels are named by Mulan's XML file, MEKA's relation or Clus's type."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.contents import Contents, UnusedColumn, split_rows
from mlbench.data.files.sources import Source, plain_name
from mlbench.data.hierarchy import Hierarchy
from mlbench.data.readers.formats.arff import Arff, read_arff
from mlbench.data.readers.formats.clus import hierarchical_attribute, read_hierarchical_labels
from mlbench.data.readers.formats.label_xml import hierarchy_in_xml, labels_in_xml
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.attributes import Attribute, AttributeTable, typed_features
from mlbench.data.readers.tables.columns import (
    matching_order,
    name_finder,
    require_same_columns,
)
from mlbench.data.readers.tables.roles import (
    LabelMatrices,
    advice_on_labels,
    choose_labels,
    contents_of_features,
    find_ids,
    find_roles,
    labels_of_columns,
    labels_of_tags,
    require_filled,
    set_aside,
)
from mlbench.notes.tables import dates_as_feature

_MEKA_LABELS = re.compile(r"(?:^|\s)-[Cc]\s*(?P<minus>-?)(?P<count>\d+)")
_MEKA_SPLIT = re.compile(r"-split-(?P<unit>number|percentage)\s+(?P<size>\d{1,12}(?:\.\d*)?)")


def read_arff_dataset(
    sources: Sequence[Source], xml: Sequence[Source], reading: Reading
) -> Contents:
    """Read a training file and any others. The labels keep the order of the attributes."""
    first, *others = map(read_arff, sources)
    files = [first, *(_in_training_order(first, other) for other in others)]
    train, tables = first.table, [file.table for file in files]
    roles = find_roles(train.source, train.names, reading)
    aside = set_aside(files, roles, lambda position: _read_times(files, position, reading))
    dropped = [position for position, role in roles.items() if role in ("drop", "id")]
    aside.ids = aside.ids or find_ids(files, dropped)
    for position in dropped:
        cells = [cell for file in files for cell in file.written(position)]
        aside.unused.append(UnusedColumn(train.names[position], cells))

    labels: LabelMatrices
    hierarchical = hierarchical_attribute(first, reading)
    if hierarchical is not None:
        label_positions, meka_options = [hierarchical], ""
        matrices, names, hierarchy = read_hierarchical_labels(files, hierarchical, reading)
        labels = matrices, names
    else:
        label_positions, meka_options = _find_labels(first, xml, reading, roles)
        hierarchy = nested_labels(first, xml, reading)
        if reading.tag_column is None:
            labels = labels_of_columns(tables, label_positions, reading)
        else:
            labels = labels_of_tags(files, reading)
    features = sorted(set(range(len(train.names))) - {*label_positions, *roles})
    for position in features:
        if train.attributes[position].is_date:
            name = train.names[position]
            train.source.notes.append(dates_as_feature(train.source.file_name, name, False))
    parts = [typed_features(table, features) for table in tables]
    contents = contents_of_features([table.source for table in tables], parts, labels, aside)
    contents = contents.with_hierarchy(hierarchy)
    n_training = None if others else _meka_split(train, meka_options)
    if n_training is None:
        return contents
    return split_rows(contents, slice(n_training), slice(n_training, None))


def declared_labels(
    file: Arff, xml: Sequence[Source], reading: Reading
) -> tuple[list[int], int | None]:
    """Return the labels' positions, and the number of training rows, where anything gives them."""
    if reading.labels is None and not (_MEKA_LABELS.search(file.relation) or xml):
        return [], None
    find = name_finder(file.names)
    named = (*reading.drop, *reading.text, reading.group, reading.time, reading.id)
    unused = {find(name) for name in named if name is not None}
    roles = {position: "drop" for position in unused if position is not None}
    labels, meka_options = _find_labels(file, xml, reading, roles)
    return labels, _meka_split(file.table, meka_options)


def nested_labels(file: Arff, xml: Sequence[Source], reading: Reading) -> Hierarchy | None:
    """Return the hierarchy of the labels, if an XML file names them and nests some."""
    if reading.labels is not None or len(xml) != 1 or _follows_meka(file, xml):
        return None
    return hierarchy_in_xml(xml[0], file.table)


def _meka_count(file: Arff) -> re.Match[str] | None:
    return _MEKA_LABELS.search(file.relation.partition(":")[2])


def _follows_meka(file: Arff, xml: Sequence[Source]) -> bool:
    return _meka_count(file) is not None and not _describes(xml, file.table)


def _find_labels(
    file: Arff, xml: Sequence[Source], reading: Reading, roles: Mapping[int, str]
) -> tuple[list[int], str]:
    """Return the labels' positions, and whichever of MEKA's options in the relation still hold.

    The labels come from the user's options, or else the XML file, or else MEKA's -C.
    """
    table, meka_options = file.table, file.relation.partition(":")[2]
    count = _meka_count(file)
    if reading.tag_column is not None:
        labels = []
    elif reading.labels is not None:
        labels = choose_labels(table, reading.labels, roles, reading)
    elif count and _follows_meka(file, xml):
        labels = choose_labels(table, f"{'last' if count['minus'] else 'first'}:{count['count']}")
    else:
        # Some of Mulan's files keep MEKA's options from before their columns were moved.
        if len(xml) != 1:
            raise _no_labels_named(file, len(xml), roles)
        labels, meka_options = labels_in_xml(xml[0], table), ""
    for position in labels:
        if roles.get(position, "drop") != "drop":
            raise InputError(
                f"{table.source}: '{table.names[position]}' is a label, so it cannot be "
                f"{option(roles[position])} too. Give it one role."
            )
    return labels, meka_options


def _read_times(parts: Sequence[Arff], position: int, reading: Reading) -> list[Array]:
    """Read a date attribute by its pattern, and any other as a table's column of times is read."""
    if parts[0].table.attributes[position].is_date:
        for part in parts:
            part.table.nonzero_cells(position)  # it refuses a date that could not be read
            require_filled(part, position, "time", np.isnan(part.numbers(position)))
        return [part.numbers(position) for part in parts]

    import pandas as pd  # most ARFF files need none of these, which are slow to import

    from mlbench.data.readers.tables.datasets import read_times
    from mlbench.data.readers.tables.table import table_of_file

    tables = []
    for part in parts:
        frame = pd.DataFrame({part.names[position]: part.written(position)})
        tables.append(table_of_file(part.source, frame, reading, part.lines))
    return read_times(tables, 0, reading.changed(decimal="point"))


def _meka_split(table: AttributeTable, meka_options: str) -> int | None:
    """Return the number of training rows, if MEKA's options give one."""
    found = _MEKA_SPLIT.search(meka_options)
    if found is None:
        return None
    rows_a_unit = 1 if found["unit"] == "number" else len(table) / 100
    n_training = math.floor(float(found["size"]) * rows_a_unit + 0.5)
    if not 0 < n_training < len(table):
        raise InputError(
            f"{table.source}: @relation says {found[0]}, but with {len(table)} rows that leaves "
            "one half empty. Is the file complete?"
        )
    return n_training


def _describes(xml: Sequence[Source], table: AttributeTable) -> bool:
    """Return whether the XML file is this table's, and not just in its folder."""
    if len(xml) != 1:
        return False
    if plain_name(table.source.name).startswith(plain_name(xml[0].name).rpartition(".")[0]):
        return True
    try:
        return bool(labels_in_xml(xml[0], table))
    except InputError:
        return False


def _no_labels_named(file: Arff, n_xml: int, roles: Mapping[int, str]) -> InputError:
    candidates = [position for position in range(len(file.names)) if position not in roles]
    message = (
        f"{file.source}: found {n_xml} XML files beside it, and no -C in its @relation. Keep one "
        'that names each label as <label name="..."/>, or say which attributes are the labels. '
        f"{advice_on_labels(file.table, candidates)}"
    )
    # Tags recur from row to row, as texts and identifiers do not.
    strings = {}
    for position in candidates:
        attribute = file.table.attributes[position]
        if attribute.name in file.strings and not attribute.is_date:
            strings[attribute.name] = len(set(file.strings[attribute.name]))
    name = min(strings, key=strings.__getitem__, default=None)
    if name is not None and strings[name] < len(file.table):
        message += f" If '{name}' holds tags, give {option('labels', f'tags:{name}', quote=True)}."
    return InputError(message)


def _in_training_order(train: Arff, test: Arff) -> Arff:
    """Put a test file's attributes in the training file's order, and refuse any that differ."""
    order = matching_order(train.names, test.names)
    attributes = tuple(test.table.attributes[position] for position in order)
    in_train = [_declaration(train, attribute) for attribute in train.table.attributes]
    in_test = [_declaration(test, attribute) for attribute in attributes]
    require_same_columns(train.source, test.source, test.lines[0], in_train, in_test)
    table = replace(test.table, attributes=attributes, cells=test.table.cells[:, order])
    return replace(test, table=table)


def _declaration(file: Arff, attribute: Attribute) -> str:
    if attribute.values:
        kind = f"{{{','.join(attribute.values)}}}"
    elif attribute.name in file.hierarchies:
        kind = "hierarchical"
    elif attribute.name in file.strings:
        kind = "date" if attribute.is_date else "string"
    else:
        kind = "numeric"
    return f"'{attribute.name}' {kind}"
