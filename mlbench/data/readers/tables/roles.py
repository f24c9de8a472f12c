"""The columns that are not typed as features are: text, tags, groups, times and identifiers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.column_types import typed_as
from mlbench.data.readers.tables.columns import find_column
from mlbench.data.readers.tables.dates import are_dates
from mlbench.data.readers.tables.encoding import MISSING, Attribute
from mlbench.data.readers.tables.identifiers import choose_ids, may_name_rows
from mlbench.data.readers.tables.sheet import Sheet
from mlbench.data.readers.tables.tags import RowTags, split_tags

# 01.2025, 012025 and 31012025; and 2024.9, which precedes 2024.10.
_YEAR_LAST = re.compile(r"(?:[01]?\d[.,]?|[0-3]?\d[0-3]\d)(?:19|20)\d\d")
_YEAR_AND_PERIOD = re.compile(r"(?:19|20)\d\d[.,][1-5]?\d")


def find_roles(sheet: Sheet, reading: Reading) -> dict[int, str]:
    """Return the option that names each column, by position, and refuse two for one column."""
    named = [("drop", name) for name in reading.drop] + [("text", name) for name in reading.text]
    single = {"group": reading.group, "time": reading.time, "labels": reading.tag_column}
    named += [(role, name) for role, name in single.items() if name is not None]
    if reading.tag_column is None and reading.labels is not None:
        labels = reading.labels.split(",") if isinstance(reading.labels, str) else reading.labels
        # A lone number counts the labels.
        if not str(reading.labels).isdecimal():
            taken = {name for role, name in named if role != "drop"}
            named += [("labels", name) for name in labels if name in taken]
    roles: dict[int, str] = {}
    for role, name in named:
        at = find_column(sheet.source, sheet.names, name)
        if roles.setdefault(at, role) != role and {roles[at], role} != {"drop", "labels"}:
            raise InputError(
                f"{sheet.source}: both {option(roles[at])} and {option(role)} name the column "
                f"'{sheet.names[at]}'. Give it one role."
            )
    return dict(sorted(roles.items()))


def read_groups(sheet: Sheet, index: int) -> list[str]:
    """Return each row's group, as it was written."""
    groups = [cell.strip() for cell in sheet.written(index)]
    missing = {""} if index in sheet.categorical else MISSING
    require_filled(sheet, index, "group", np.array([each.lower() in missing for each in groups]))
    return groups


def read_ids(sheets: Sequence[Sheet], unused: Sequence[int]) -> list[list[str]] | None:
    """Return what each sheet's rows are called: by a column that is not used, or else an index."""
    columns = {
        sheets[0].names[at]: lambda at=at: [sheet.written(at) for sheet in sheets]
        for at in unused
        if at not in {*sheets[0].problems, *sheets[-1].problems}
        and may_name_rows(sheets[0].names[at], partial(sheets[0].strings, at))
    }
    if (ids := choose_ids(columns)) or not all(len(sheet.row_names) for sheet in sheets):
        return ids
    return choose_ids({"": lambda: [list(map(str, sheet.row_names)) for sheet in sheets]})


def read_tags(sheets: Sequence[Sheet], reading: Reading) -> list[RowTags]:
    """Return each sheet's tags. A test sheet's are taken to be written as the first's are."""
    halves: list[RowTags] = []
    for sheet in sheets:
        cells = sheet.source, sheet.tags, sheet.line_numbers, reading.tag_separator
        training = halves[0] if halves else None
        name, keep = reading.tag_column, reading.keep_unknown
        halves.append(split_tags(*cells, name=name, training=training, keep_unknown=keep))
    return halves


def read_times(sheets: Sequence[Sheet], index: int, reading: Reading) -> list[Array]:
    """Return each sheet's times, which are all numbers or all dates, as the first row's is."""
    first = sheets[0].strings(index)[0]
    is_date = are_dates([first]) or not re.fullmatch(r"[+-]?[\d.,' ]+([eE][+-]?\d+)?", first)
    kind, times = Attribute(sheets[0].names[index], is_date=is_date), []
    for sheet in sheets:
        is_missing = np.array([cell.lower() in MISSING for cell in sheet.strings(index)])
        require_filled(sheet, index, "time", is_missing)
        if not is_date:
            _refuse_disguised_dates(sheet, index)
        table = typed_as(replace(sheet, options=("decimal", "dates")), {index: kind}, reading)
        kind = table.attributes[0]
        times.append(table.cells.toarray().ravel())
        require_filled(sheet, index, "time", ~np.isfinite(times[-1]))
    return times


def _refuse_disguised_dates(sheet: Sheet, index: int) -> None:
    """Refuse dates that pass for numbers, and as those would be in another order."""
    cells = [cell.strip() for cell in sheet.written(index)]
    ends_with_year = all(map(_YEAR_LAST.fullmatch, cells)) and len({c[:-4] for c in cells}) > 1
    is_unpadded = all(map(_YEAR_AND_PERIOD.fullmatch, cells)) and len(set(map(len, cells))) > 1
    if ends_with_year or (is_unpadded and any(re.search(r"[1-5]0$", cell) for cell in cells)):
        raise InputError(
            f"{sheet.place(0)}: the time, '{sheet.names[index]}', has dates such as {cells[0]}, "
            "which as numbers are out of order. Write them as 2025-01-31, or as 2025-01."
        )


def require_filled(sheet: Sheet, index: int, role: str, is_missing: Array) -> None:
    """Refuse a row that has no group or no time."""
    if is_missing.any():
        raise InputError(
            f"{sheet.place(int(is_missing.argmax()))}: the {role}, '{sheet.names[index]}', is "
            f"missing, and {option(role)} needs one for every row. Fill it in or remove the row."
        )
