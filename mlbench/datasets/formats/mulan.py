"""ARFF datasets: Mulan's, whose XML file names the labels, and MEKA's, whose relation does."""

import math
import re
from collections.abc import Sequence
from xml.etree import ElementTree

from mlbench.datasets.dataset import Dataset
from mlbench.datasets.formats.arff import read_arff, unescape
from mlbench.datasets.formats.assembly import assemble
from mlbench.datasets.formats.columns import (
    choose_features,
    choose_labels,
    find_columns,
    name_finder,
    require_same_columns,
)
from mlbench.datasets.formats.encoding import AttributeTable, encode_labels, typed_features
from mlbench.datasets.formats.options import Reading
from mlbench.errors import InputError
from mlbench.io.sources import Source, plain_name
from mlbench.wording import option


def read_arff_dataset(
    sources: Sequence[Source], xml: Sequence[Source], reading: Reading
) -> Dataset:
    """Labels come from `reading`, else the XML, else MEKA's -C. They keep the ARFF's order."""
    relations, tables = zip(*map(read_arff, sources), strict=True)
    train, options = tables[0], relations[0].partition(":")[2]
    for test in tables[1:]:
        _require_same_attributes(train, test)
    count = re.search(r"(?:^|\s)-[Cc]\s*(-?)(\d+)", options)
    dropped = find_columns(train, reading.drop)
    if reading.labels is not None:
        labels = choose_labels(train, reading.labels, dropped)
    elif count and not _describes(xml, train):
        labels = choose_labels(train, f"{'last' if count[1] else 'first'}:{count[2]}")
    else:
        # Some of Mulan's files keep MEKA's options from before their columns were moved.
        labels, options = _named_in_xml(train, xml), ""
    features = choose_features(train, {*labels, *dropped})
    all_labels = [encode_labels(table, labels) for table in tables]
    typed = [typed_features(table, features) for table in tables]
    halves = [(half.values, Y) for half, Y in zip(typed, all_labels, strict=True)]
    if len(halves) == 1 and (split := _split(train, options)):
        X, Y = halves[0][0].tocsr(), halves[0][1]
        halves = [(X[:split], Y[:split]), (X[split:], Y[split:])]
    label_names = [train.attributes[at].name for at in labels]
    return assemble(sources, halves, label_names, typed[0].schema)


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


def _require_same_attributes(train: AttributeTable, test: AttributeTable) -> None:
    def declared(table: AttributeTable) -> list[str]:
        return [
            f"'{each.name}' "
            + ("numeric" if each.values is None else f"{{{','.join(each.values)}}}")
            for each in table.attributes
        ]

    line = test.line_numbers[0]
    require_same_columns(train.source, test.source, line, declared(train), declared(test))
