"""ARFF datasets: Mulan's, whose XML file names the labels, and MEKA's, whose relation does."""

import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any
from xml.etree import ElementTree

import numpy as np

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source, plain_name
from mlbench._utils.wording import option
from mlbench.data.contents import split_rows
from mlbench.data.dataset import Dataset, of_contents
from mlbench.data.leaks.columns import column_of_cells
from mlbench.data.leaks.screening import screened
from mlbench.data.readers.assembly import assemble
from mlbench.data.readers.formats.arff import Arff, read_arff
from mlbench.data.readers.formats.arff_syntax import unescape
from mlbench.data.readers.options import PERMISSIONS, Reading
from mlbench.data.readers.tables.columns import (
    choose_labels,
    find_columns,
    name_finder,
    require_same_columns,
)
from mlbench.data.readers.tables.encoding import (
    Attribute,
    AttributeTable,
    encode_labels,
    typed_features,
)
from mlbench.data.readers.tables.identifiers import choose_ids, may_name_rows
from mlbench.data.readers.tables.tags import tag_matrices
from mlbench.data.schema import Schema


def read_arff_dataset(
    sources: Sequence[Source], xml: Sequence[Source], reading: Reading
) -> Dataset:
    """Labels come from `reading`, else the XML, else MEKA's -C. They keep the ARFF's order."""
    first, *others = map(read_arff, sources)
    files = [first, *(test.in_order_of(first) for test in others)]
    for test in files[1:]:
        _require_same_attributes(first, test)
    tables, options = [file.table for file in files], first.relation.partition(":")[2]
    roles, beside = _roles(files, reading)
    train, count = tables[0], re.search(r"(?:^|\s)-[Cc]\s*(-?)(\d+)", options)
    if reading.tag_column is not None:
        labels = []
    elif reading.labels is not None:
        labels = choose_labels(train, reading.labels, roles)
    elif count and not _describes(xml, train):
        labels = choose_labels(train, f"{'last' if count[1] else 'first'}:{count[2]}")
    else:
        # Some of Mulan's files keep MEKA's options from before their columns were moved.
        labels, options = _named_in_xml(train, xml), ""
    if taken := [at for at in labels if roles.get(at, "drop") != "drop"]:
        raise InputError(
            f"{train.source}: '{first.names[taken[0]]}' is a label, so it cannot be "
            f"{option(roles[taken[0]])} too. Give it one role."
        )
    if reading.tag_column is None:
        all_labels = [encode_labels(table, labels, reading.keep_unknown) for table in tables]
        label_names = [train.attributes[at].name for at in labels]
    else:
        all_labels, label_names = tag_matrices(train.source, beside.pop("tags"))
    features = sorted(set(range(len(train.attributes))) - {*labels, *roles})
    schema, values = _features(files, features, reading)
    halves = list(zip(values, all_labels, strict=True))
    dropped = {
        first.names[at]: lambda at=at: [file.texts(at) for file in files]
        for at, role in roles.items()
        if role == "drop" and may_name_rows(first.names[at], partial(first.texts, at))
    }
    data = assemble(sources, halves, label_names, schema, ids=choose_ids(dropped), **beside)
    if not others and (split := _split(train, options)):
        data = of_contents(split_rows(data, slice(split), slice(split, None)))
    unused = (
        column_of_cells(first.names[at], [cell for file in files for cell in file.texts(at)])
        for at, role in roles.items()
        if role == "drop"
    )
    return screened(data, reading, unused)[0]


def _roles(files: Sequence[Arff], reading: Reading) -> tuple[dict[int, str], dict[str, Any]]:
    if reading.tag_column is None:
        allowed = "labels", "drop", "text", "group", "time", "dates", *PERMISSIONS
        reading.refuse_all_but(files[0].table.source, "labels that are not tags", *allowed)
        if reading.given().keys() <= {"labels", "drop", "independent", *PERMISSIONS}:
            return dict.fromkeys(find_columns(files[0].table, reading.drop), "drop"), {}
    from mlbench.data.readers.formats.arff_roles import read_roles  # it is slow to import

    return read_roles(files, reading)


def _features(
    files: Sequence[Arff], columns: Sequence[int], reading: Reading
) -> tuple[Schema, list[Matrix]]:
    if reading.text and not columns:
        return Schema(()), [np.zeros((file.table.cells.shape[0], 0)) for file in files]
    typed = [typed_features(file.table, columns) for file in files]
    schema = typed[0].schema
    for at in schema.dates:
        files[0].table.source.note(
            f"'{schema.names[at]}' holds dates, and is used as a feature, in days since 1970."
        )
    return schema, [half.values for half in typed]


def _split(table: AttributeTable, options: str) -> int | None:
    """Return the number of training rows, if MEKA's options give one."""
    found = re.search(r"-split-(number|percentage)\s+(\d{1,12}(?:\.\d*)?)", options)
    if found is None:
        return None
    rows = table.cells.shape[0]
    split = math.floor(float(found[2]) * (1 if found[1] == "number" else rows / 100) + 0.5)
    if not 0 < split < rows:
        raise InputError(
            f"{table.source}: @relation says {found[0]}, but with {rows} rows that leaves one half "
            "empty. Is the file complete?"
        )
    return split


def _describes(xml: Sequence[Source], table: AttributeTable) -> bool:
    """Return whether the XML file is this table's, and not just in its folder."""
    if len(xml) != 1:
        return False
    if plain_name(table.source.name).startswith(plain_name(xml[0].name).rpartition(".")[0]):
        return True
    try:
        return bool(_named_in_xml(table, xml))
    except InputError:
        return False


def _named_in_xml(table: AttributeTable, xml: Sequence[Source]) -> list[int]:
    if len(xml) != 1:
        raise InputError(
            f"{table.source}: found {len(xml)} XML files beside it, and no -C in its @relation. "
            f'Add one that names each label as <label name="..."/>, or give {option("labels")}.'
        )
    try:
        root = ElementTree.fromstring(_without_declaration(xml[0]))
    except ElementTree.ParseError as error:
        raise InputError(f"{xml[0]}: this is not valid XML ({error}). Mend it there.") from None
    # Some published XML files keep the ARFF's backslashes, and others do not.
    wanted = {unescape(label.get("name", "")) for label in root.iterfind(".//{*}label")}
    if not wanted:
        raise InputError(f'{xml[0]}: no label is named. List each as <label name="..."/>.')
    find, places = name_finder([attribute.name for attribute in table.attributes]), set()
    for name in sorted(wanted):
        if (place := find(name)) is None:
            raise InputError(
                f"{xml[0]}: the label '{name}' is not an attribute of {table.source.name}. "
                "Spell it alike in both files."
            )
        places.add(place)
    return sorted(places)


def _without_declaration(xml: Source) -> str:
    """Drop the declared encoding, which an editor does not update when it changes the real one."""
    return re.sub(r"^\s*<\?xml[^>]*>", "", xml.text())


def _require_same_attributes(train: Arff, test: Arff) -> None:
    def kind(file: Arff, attribute: Attribute) -> str:
        if attribute.values:
            return f"{{{','.join(attribute.values)}}}"
        if attribute.name not in file.written:
            return "numeric"
        return "date" if attribute.is_date else "string"

    def declared(file: Arff) -> list[str]:
        return [f"'{each.name}' {kind(file, each)}" for each in file.table.attributes]

    sources, line = (train.table.source, test.table.source), test.table.line_numbers[0]
    require_same_columns(*sources, line, declared(train), declared(test))
