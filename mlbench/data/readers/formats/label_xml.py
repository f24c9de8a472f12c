"""Mulan's XML file, which names an ARFF file's labels. A label within another is its child."""

import re
from typing import NamedTuple
from xml.parsers import expat

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.files.sources import Source
from mlbench.data.hierarchy import Hierarchy
from mlbench.data.readers.formats.arff import unescape
from mlbench.data.readers.links import Link, hierarchy_of
from mlbench.data.readers.tables.attributes import AttributeTable
from mlbench.data.readers.tables.columns import name_finder


class _Element(NamedTuple):
    """A label's position among the attributes, that of the label around it, and its line."""

    position: int
    parent: int | None
    line: int


def labels_in_xml(xml: Source, table: AttributeTable) -> list[int]:
    """Return the positions of the attributes that the file names."""
    return sorted({element.position for element in _read_elements(xml, table)})


def hierarchy_in_xml(xml: Source, table: AttributeTable) -> Hierarchy | None:
    """Return the hierarchy of the `labels_in_xml`, or None if no label is within another."""
    elements = _read_elements(xml, table)
    positions = sorted({element.position for element in elements})
    column_of = {position: column for column, position in enumerate(positions)}
    links = []
    for position, parent, line in elements:
        if parent is not None:
            links.append(Link(column_of[position], column_of[parent], f"{xml}, line {line}"))
    hierarchy = hierarchy_of([table.names[position] for position in positions], links)
    if hierarchy is None:
        return None

    first_lines: dict[int, int] = {}
    for position, _, line in elements:
        if position in first_lines:
            raise InputError(
                f"{xml}, line {line}: the label '{table.names[position]}' is on line "
                f"{first_lines[position]} too. List it once. {option('vocabulary')} can give it "
                "further parents."
            )
        first_lines[position] = line
    return hierarchy


def _read_elements(xml: Source, table: AttributeTable) -> list[_Element]:
    find = name_finder(table.names)
    parser = expat.ParserCreate(namespace_separator="}")
    elements: list[_Element] = []
    # For each open element, the innermost label so far.
    around: list[int | None] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        parent = around[-1] if around else None
        if not around or tag.rpartition("}")[2] != "label":
            around.append(parent)
            return
        # Some published XML files keep the ARFF's backslashes, and others do not.
        name = unescape(attributes.get("name", ""))
        position = find(name)
        if position is None:
            raise InputError(
                f"{xml}, line {parser.CurrentLineNumber}: the label '{name}' is not an attribute "
                f"of {table.source.name}. Spell it alike in both files."
            )
        elements.append(_Element(position, parent, parser.CurrentLineNumber))
        around.append(position)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _tag: around.pop()
    # An editor does not update the declared encoding when it changes the real one.
    without_declaration = re.sub(r"^(\s*)<\?xml[^>]*>", r"\1", xml.text())
    try:
        parser.Parse(without_declaration, True)
    except expat.ExpatError as error:
        raise InputError(f"{xml}: this is not valid XML ({error}). Mend it there.") from None
    if not elements:
        raise InputError(f'{xml}: no label is named. List each as <label name="..."/>.')
    return elements
