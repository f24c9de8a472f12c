"""Numbers written with a decimal comma, or with marks between the thousands."""

import re
from collections.abc import Collection

import numpy as np

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.readers.tables.sheet import Sheet, could_group_thousands

_EXPONENT = r"([eE][+-]?[0-9]+)?"
_SPELLINGS = {
    "point": re.compile(r"[+-]?[1-9][0-9]{0,2}([, '\xa0\u202f][0-9]{3})+(\.[0-9]*)?"),
    "comma": re.compile(
        rf"[+-]?([0-9]*,[0-9]+{_EXPONENT}|[1-9][0-9]{{0,2}}([. '\xa0\u202f][0-9]{{3}})+(,[0-9]*)?)"
    ),
}


def parse_numeral(text: str, decimal: str) -> float | None:
    """Read a number that is written with this decimal mark, or return None if it is not one."""
    if not _SPELLINGS[decimal].fullmatch(text):
        return None
    mark = "." if decimal == "point" else ","
    return float(re.sub(rf"[^0-9eE+{mark}-]", "", text).replace(",", "."))


def decimal_mark(sheet: Sheet, columns: Collection[int]) -> str:
    """Tell the mark from the numbers in these columns, or say why it cannot be told."""
    stored = sheet.texts[:, list(columns)]
    commas = {
        place: text
        for place in np.unique(stored.data).tolist()
        if "," in (text := sheet.vocabulary[place])
        and any(each.fullmatch(text) for each in _SPELLINGS.values())
    }

    def ambiguous(line: int, cause: str) -> InputError:
        remedy = "Convert the column to numbers."
        if "decimal" in sheet.options:
            marks = " or ".join(option("decimal", mark) for mark in _SPELLINGS)
            remedy = f"Say which is the decimal mark, with {marks}."
        return InputError(f"{sheet.source}, {sheet.source.line(line)}: {cause}. {remedy}")

    def line_of(place: int) -> int:
        return sheet.line_numbers[stored.indices[stored.data == place].min()]

    sure = [place for place, text in commas.items() if not _SPELLINGS["point"].fullmatch(text)]
    if sure and sheet.first_comma is None:
        sheet.first_comma = line_of(sure[0]), commas[sure[0]]
    if sheet.first_comma and sheet.first_point:
        (line, number), (other, comma) = sheet.first_point, sheet.first_comma
        cause = f"{number} has a point, but {comma} on {sheet.source.line(other)} a comma"
        raise ambiguous(line, cause)
    if sheet.first_comma:
        return "comma"
    if sheet.sure_of_point or not all(map(could_group_thousands, commas.values())):
        sheet.sure_of_point = True
        return "point"
    if commas:
        place = next(iter(commas))
        raise ambiguous(line_of(place), f"the comma in {commas[place]} could mark thousands")
    if sheet.first_point and sheet.delimiter == ";":
        line, number = sheet.first_point
        raise ambiguous(line, f"the point in {number} could mark thousands")
    return "point"
