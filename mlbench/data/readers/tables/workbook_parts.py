"""What a workbook's bytes show and its library does not: formulas that were never calculated.

A program that writes a formula cannot calculate it. It leaves the value out, or writes 0 and asks
for a calculation when the workbook is opened. Only Excel writes .xlsb, so that needs no check.
"""

import io
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree

from mlbench._utils.errors import InputError
from mlbench._utils.limits import MAX_WORKBOOK_CELLS
from mlbench.data.files.archives import is_zip, walk
from mlbench.data.files.sources import Source

# A cell's row and column, which count from 0.
Position = tuple[int, int]

# On merely opening the file, LibreOffice keeps the zeros that stand in for values.
RECALCULATE = (
    "Open the workbook in Excel or LibreOffice, recalculate it all (Ctrl+Alt+F9 in Excel, "
    "Ctrl+Shift+F9 in LibreOffice) and save it"
)

# In the XML of an .xlsx file:
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>')
_ANY_FORMULA = re.compile(rb"f>|f [^<>]*/>")
_FORMULA_CELL = re.compile(
    rb"<(?:\w+:)?c(?P<attributes>\s[^<>]*+|)>\s*+"
    rb"<(?:\w+:)?f(?:\s[^<>]*/>|/>|(?:\s[^<>]*)?>[^<]*+</(?:\w+:)?f>)\s*+"
    rb"(?:<(?:\w+:)?(?P<element>v|is)\b[^<>]*+>(?P<value>[^<]*+))?"
)
_REFERENCE = re.compile(rb"""\sr=["']([A-Z]{1,3})([1-9]\d{0,8})["']""")
_TYPE = re.compile(rb"""\st=["'](\w+)""")
_AWAITS_CALCULATION = re.compile(
    rb"""fullCalcOnLoad=["'](1|true)|calcId="124519"[^<>]*calcOnSave="0\""""
)

# In that of an .ods file, where a calculated formula has a value, or at least an empty paragraph:
_EMPTY_FORMULA = re.compile(rb"""table:formula=[^<]*(/>|></table:table-cell>)""")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"

# In an .xls file, the record of a formula whose value is an empty text, with its row and column:
_FORMULA_RECORD = re.compile(rb"\x06\0..(..)(.\0)..\x03\0{5}\xff\xff", re.DOTALL)
_SUMMARY_STREAM = "SummaryInformation".encode("utf-16-le")


def cell_name(position: Position) -> str:
    """Name a cell as a spreadsheet does, such as B4."""
    row, column = position
    letters, remaining = "", column + 1
    while remaining:
        remaining, letter = divmod(remaining - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row + 1}"


def _column_number(letters: bytes) -> int:
    """Return 1 for A, and 27 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def is_open_document(source: Source) -> bool:
    """Return whether a workbook is an .ods file."""
    return is_zip(source) and b"opendocument" in source.head[:200]


class WorkbookXml:
    """The XML of an .xlsx or .ods file. A workbook in another format has none."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._part_of_sheet: dict[str, str] = {}
        self._awaits_calculation = False
        self._in_open_document: dict[str, list[Position]] = {}
        if is_open_document(source):
            self._in_open_document = _uncalculated_in_ods(source, self._read("content.xml"))
        elif is_zip(source) and (index := self._read("workbook.xml")):
            self._part_of_sheet = _parts_of_sheets(index, self._read("workbook.xml.rels"))
            self._awaits_calculation = _AWAITS_CALCULATION.search(index) is not None

    def inspect(self, sheet: str) -> list[Position]:
        """Refuse a sheet that is too large, and return its formulas that have no value."""
        if sheet not in self._part_of_sheet:
            return self._in_open_document.get(sheet, [])
        where, xml = f"{self._source} ({sheet})", self._read(self._part_of_sheet[sheet])
        _require_compact(where, xml)
        # Looking for the end of a formula first is far quicker than the whole pattern.
        if not _ANY_FORMULA.search(xml):
            return []
        return _uncalculated_in_xlsx(where, xml, self._awaits_calculation)

    def _read(self, ending: str) -> bytes:
        """Return the outermost part whose path ends so, in any case, or else no bytes."""
        wanted = f"/{ending.lower()}"
        names = [member.name for member in walk(self._source)]
        name = min((n for n in names if f"/{n.lower()}".endswith(wanted)), key=len, default=None)
        for member in walk(self._source):
            if member.name == name:
                return member.read()
        return b""


# .xlsx


def _parts_of_sheets(index: bytes, relationships: bytes) -> dict[str, str]:
    """Return how the path of each sheet's XML ends, by the sheet's name."""
    targets = {}
    for relationship in ElementTree.fromstring(relationships):
        target = PurePosixPath(relationship.get("Target", "").replace("\\", "/"))
        targets[relationship.get("Id")] = "/".join(target.parts[-2:]).lstrip("/")
    parts = {}
    for sheet in ElementTree.fromstring(index).iterfind(".//{*}sheet"):
        # The namespace of `id` differs between the strict and the usual standard.
        for attribute, value in sheet.items():
            if attribute.endswith("}id") and value in targets:
                parts[sheet.get("name", "")] = targets[value]
    return parts


def _require_compact(where: str, xml: bytes) -> None:
    """Refuse a stray cell far away, for which the library would exhaust memory and abort."""
    columns, rows = set(), set()
    for cell in _FILLED_CELL.finditer(xml):
        columns.add(cell[1])
        rows.add(cell[2])
    last_column = max(columns, key=_column_number, default=b"")
    last_row = max(map(int, rows), default=0)
    if _column_number(last_column) * last_row > MAX_WORKBOOK_CELLS:
        raise InputError(
            f"{where}: the sheet reaches column {last_column.decode()} and row {last_row:,}, "
            f"which is past the limit of {MAX_WORKBOOK_CELLS:,} cells. Clear any stray "
            "cell, or export the table as CSV."
        )


def _uncalculated_in_xlsx(where: str, xml: bytes, awaits_calculation: bool) -> list[Position]:
    """Find the formulas with no value, and those whose 0 only stands in for one.

    A program may also be given the values. Their zeros are told by another number in the column.
    """
    uncalculated, zeros, columns_with_numbers = [], [], set()
    for attributes, element, value in _FORMULA_CELL.findall(xml):
        if element == b"is" or (value.strip() and not awaits_calculation):
            continue
        written_type = _TYPE.search(attributes)
        kind = written_type[1] if written_type else b"n"
        if not element or (kind != b"str" and not value.strip()):
            uncalculated.append(_position(where, attributes))
        elif kind == b"n" and value == b"0":
            zeros.append(_position(where, attributes))
        elif kind == b"n" and _REFERENCE.search(attributes):
            columns_with_numbers.add(_position(where, attributes)[1])
    uncalculated += [cell for cell in zeros if cell[1] not in columns_with_numbers]
    return uncalculated


def _position(where: str, attributes: bytes) -> Position:
    reference = _REFERENCE.search(attributes)
    if reference is None:  # The standard lets a program leave it out.
        raise InputError(f"{where}: a formula has no calculated value. {RECALCULATE}.")
    position = int(reference[2]) - 1, _column_number(reference[1]) - 1
    return _within_limit(where, position)


def _within_limit(where: object, position: Position) -> Position:
    if (position[0] + 1) * (position[1] + 1) > MAX_WORKBOOK_CELLS:
        raise InputError(
            f"{where}: the cell {cell_name(position)} is past the limit of "
            f"{MAX_WORKBOOK_CELLS:,} cells. Clear it, or export the table as CSV."
        )
    return position


# .ods


def _uncalculated_in_ods(source: Source, xml: bytes) -> dict[str, list[Position]]:
    """Find each sheet's formulas that have no value."""
    if not _EMPTY_FORMULA.search(xml):
        return {}
    by_sheet, cells, row = {}, [], 0
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag == f"{_TABLE}table-row":
            cells += [_within_limit(source, (row, at)) for at in _uncalculated_columns(element)]
            row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
            element.clear()  # so that the whole tree is never held
        elif element.tag == f"{_TABLE}table":
            by_sheet[element.get(f"{_TABLE}name", "")] = cells
            cells, row = [], 0
    return by_sheet


def _uncalculated_columns(row: ElementTree.Element) -> Iterator[int]:
    column = 0
    for cell in row:
        if cell.get(f"{_TABLE}formula") and not cell.get(_VALUE_TYPE) and len(cell) == 0:
            yield column
        column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))


# .xls


def doubtful_in_xls(content: bytes) -> set[Position]:
    """Find where some sheet has a formula of an empty text, which programs write for no value.

    It is a true value if Excel or LibreOffice saved the file, and they always add a summary.
    """
    if not content.startswith(b"\xd0\xcf\x11\xe0") or _SUMMARY_STREAM in content:
        return set()
    records = _FORMULA_RECORD.findall(content)
    return {(int.from_bytes(row, "little"), column[0]) for row, column in records}
