"""The attributes of an ARFF file that the user names as text, tags, groups or times."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.readers.formats.arff import Arff
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.encoding import stored_cells
from mlbench.data.readers.tables.roles import (
    find_roles,
    read_groups,
    read_tags,
    read_times,
    require_filled,
)
from mlbench.data.readers.tables.sheet import Sheet, fill_sheet


def read_roles(files: Sequence[Arff], reading: Reading) -> tuple[dict[int, str], dict[str, Any]]:
    """Return each attribute's role, and the `texts`, `groups`, `times` and `tags` of each half."""
    sheets = list(map(as_sheet, files))
    roles = find_roles(sheets[0], reading)
    cells: dict[str, Any] = {"texts": {}}
    for at, role in roles.items():
        if role == "text":
            cells["texts"][files[0].names[at]] = [file.texts(at) for file in files]
        elif role == "group":
            cells["groups"] = [read_groups(sheet, at) for sheet in sheets]
        elif role == "time":
            cells["times"] = _times(files, at, reading)
        elif role == "labels":
            cells["tags"] = read_tags([_with_tags(file, at, reading) for file in files], reading)
    return roles, cells


def as_sheet(file: Arff) -> Sheet:
    """Give the names, the lines and the cells as they are written, but no values."""
    lines = list(file.table.line_numbers)
    sheet = Sheet(file.table.source, "", file.names, lines[0], True, [], lines)
    # ARFF has a mark for a missing value, so a group may be called NA.
    sheet.categorical, sheet.written = set(range(len(sheet.names))), file.texts
    return sheet


def _times(files: Sequence[Arff], at: int, reading: Reading) -> list[Array]:
    sheets, attribute = list(map(as_sheet, files)), files[0].table.attributes[at]
    if attribute.is_date:
        for file, sheet in zip(files, sheets, strict=True):
            stored_cells(file.table, at)  # it refuses a date that cannot be read
            require_filled(sheet, at, "time", np.isnan(file.numbers(at)))
        return [file.numbers(at) for file in files]
    # With no pattern to follow, the cells are read as a table's are.
    for file, sheet in zip(files, sheets, strict=True):
        cells = ([cell] for cell in file.texts(at))
        sheet.names, sheet.line_numbers, sheet.categorical = [attribute.name], [], set()
        fill_sheet(sheet, zip(file.table.line_numbers, cells, strict=True), 1, "point")
    return read_times(sheets, 0, replace(reading, decimal="point"))


def _with_tags(file: Arff, at: int, reading: Reading) -> Sheet:
    cells = file.spellings(at)
    if None in cells and not reading.keep_unknown:
        raise InputError(
            f"{file.table.place(cells.index(None))}: the tags are missing. Write '' if there are "
            f"none, or else remove the row or give {option('keep-unknown', True)}."
        )
    return replace(as_sheet(file), tags=["?" if cell is None else cell for cell in cells])
