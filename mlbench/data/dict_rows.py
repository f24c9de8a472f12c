"""New rows as dictionaries, the way that a web service has them.

The usual values are read here, in microseconds. The table reader, which takes milliseconds and is
slow to import, gets only the rows that have others, such as a number that is written as text.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted, first_few
from mlbench.data.readers.tables.columns import bare, name_finder
from mlbench.data.readers.tables.values import MISSING
from mlbench.data.schema import FeatureTable, Schema, place_names
from mlbench.notes.note import Note

_NUMBERS = (float, int, np.bool_, Decimal, Real)
_LISTS = (list, tuple, np.ndarray)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?")
_SECONDS_IN_A_DAY = 86_400


def are_dicts(rows: object) -> bool:
    """Tell whether this is a dictionary, or a list of rows that starts with one."""
    if isinstance(rows, list | tuple) and rows:
        rows = rows[0]
    # One of SciPy's sparse matrices is a dictionary too.
    return isinstance(rows, Mapping) and not hasattr(rows, "shape")


def match_dicts(given: Any, schema: Schema) -> tuple[FeatureTable, list[Note]]:
    """Return a model's columns of one dictionary or a list of them, and any notes on their values.

    Every row needs every field, so that a misspelt key cannot pass for a missing value.
    """
    is_one_row = isinstance(given, Mapping)
    rows = [given] if is_one_row else given
    schema = _as_encoded_in(rows[0], schema)
    cells = []
    for number, row in enumerate(rows):
        where = "The row" if is_one_row else f"Row {number} of the list"
        cells.append(_checked_cells(row, schema, where))

    n_typed = len(schema.names)
    values = _usual_values([row[:n_typed] for row in cells], schema)
    if values is None:
        return _read_as_table(cells, schema)
    texts = np.array([row[n_typed:] for row in cells], dtype=object) if schema.texts else None
    return FeatureTable(schema, values, texts), []


# Finding the fields


def _as_encoded_in(row: Mapping[Any, Any], schema: Schema) -> Schema:
    """Follow a row that has some categories already one-hot encoded, as `colour=red`."""
    encoded = set()
    for position in schema.categories:
        if all(name in row for name in schema.encoded_names(position)):
            encoded.add(position)
    return schema.with_encoded(encoded) if encoded else schema


def _checked_cells(row: object, schema: Schema, where: str) -> list[Any]:
    """List a row's values in the model's order, with the texts last."""
    if not isinstance(row, Mapping):
        raise InputError(f"{where} is {_described(row)}, but the first is a dict. Give only dicts.")
    needed = (*schema.names, *schema.texts)
    # Asking first, since a defaultdict would make up a value.
    if not all(map(row.__contains__, needed)):
        row = _by_needed_name(row, schema, where)

    cells = [row[name] for name in schema.names]
    if not set(map(type, cells)) <= {float, int, bool, str}:
        for name, cell in zip(schema.names, cells, strict=True):
            if not (_is_missing(cell) or isinstance(cell, (*_NUMBERS, str, date, np.datetime64))):
                raise _mistyped(where, name, cell, "a single value")
    for name in schema.texts:
        text = row[name]
        if not (isinstance(text, str) or _is_missing(text)):
            raise _mistyped(where, name, text, "a string")
        cells.append(text if isinstance(text, str) else "")
    return cells


def _by_needed_name(row: Mapping[Any, Any], schema: Schema, where: str) -> dict[str, Any]:
    """Look for the fields as a JSON file's reader would: in any case, nested, or in a vector."""
    fields = _flattened(row)
    keys, values = list(fields), list(fields.values())
    find = name_finder(keys)
    found: dict[str, Any] = {}
    for vector, places in schema.vectors.items():
        if (position := find(vector)) is not None:
            numbers = _vector(values[position], len(places), vector, where)
            found.update(zip(place_names(vector, len(places)), numbers, strict=True))

    needed = (*schema.names, *schema.texts)
    # A key that is exactly one field's name must not also stand for another in a different case.
    taken = fields.keys() & needed
    lacking = []
    for name in needed:
        if name in found:
            continue
        position = find(name)
        if position is not None and (keys[position] == name or keys[position] not in taken):
            found[name] = values[position]
        elif _is_in_null_record(name, fields):
            found[name] = None
        else:
            lacking.append(name)
    if lacking:
        lacking = schema.as_written(lacking)
        present = first_few(list(map(repr, keys))) if keys else "no keys"
        raise InputError(
            f"{where} lacks {counted(len(lacking), 'field')} that the model needs: "
            f"{first_few(list(map(repr, lacking)))}. It has {present}. Give None for a value that "
            "is missing."
        )
    return found


def _flattened(record: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Also list each field of a nested record, under a name such as `user.age`."""
    fields = {}
    for key, value in record.items():
        fields[f"{prefix}{key}"] = value
        if isinstance(value, Mapping):
            fields |= _flattened(value, f"{prefix}{key}.")
    return fields


def _is_in_null_record(name: str, fields: Mapping[str, Any]) -> bool:
    return any(value is None and name.startswith(f"{key}.") for key, value in fields.items())


def _vector(value: Any, width: int, name: str, where: str) -> Sequence[Any]:
    if _is_missing(value):
        return [None] * width
    numbers = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(numbers, _LISTS) or len(numbers) != width:
        raise InputError(
            f"{where}: '{name}' is {_described(value)}, but the model needs a list of "
            f"{counted(width, 'number')}."
        )
    return list(numbers)


def _is_missing(cell: object) -> bool:
    is_nan = isinstance(cell, float | np.floating) and math.isnan(cell)
    return is_nan or cell is None or cell is pd.NA or cell is pd.NaT


def _mistyped(where: str, name: str, cell: object, needed: str) -> InputError:
    message = f"{where}: '{name}' is {_described(cell)}, but the model needs {needed}."
    if isinstance(cell, _LISTS):
        message += " A dict is one row, so give several rows as a list of dicts."
    return InputError(message)


def _described(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"a list of {counted(len(value), 'value')}"
    return "None" if value is None else f"of type {type(value).__name__}"


# Reading the values. Each of these functions gives None for what it leaves to the table reader.


def _usual_values(cells: list[list[Any]], schema: Schema) -> np.ndarray | None:
    """Return the rows as a `FeatureTable` holds them. This overwrites the cells."""
    for row in cells:
        for position, cell in enumerate(row):
            number: float | None
            if position in schema.categories:
                number = _category(cell, schema.categories[position])
            elif position in schema.dates:
                number = _days(cell)
            elif type(cell) is float:
                continue
            else:
                number = _number(cell)
            if number is None:
                return None
            row[position] = number
    values = np.array(cells, dtype=float)
    return None if np.isinf(values).any() else values


def _number(cell: Any) -> float | None:
    if _is_missing(cell):
        return math.nan
    try:
        return float(cell) if isinstance(cell, _NUMBERS) else None
    except (OverflowError, ValueError):
        return None


def _category(cell: Any, values: Sequence[str]) -> float | None:
    if _is_missing(cell):
        return math.nan
    written = str(cell) if type(cell) is int else cell
    if not isinstance(written, str):
        return None
    if written in values:
        return values.index(written)
    # Training puts a category's words in lower case. Other spellings may be numbers or gaps.
    word = bare(written)
    is_plain_word = written[:1].isalpha() and word not in MISSING and not word.startswith("inf")
    if is_plain_word and word in values and list(map(bare, values)).count(word) == 1:
        return values.index(word)
    return None


def _days(cell: Any) -> float | None:
    """Count the days since 1970. A time with no zone is taken as UTC."""
    if _is_missing(cell):
        return math.nan
    written = cell.isoformat() if isinstance(cell, date) else cell
    if not (isinstance(written, str) and _ISO_DATE.fullmatch(written)):
        return None
    try:
        moment = datetime.fromisoformat(written)
    except ValueError:
        return None
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    return since / since.resolution / (_SECONDS_IN_A_DAY * 1e6)


def _read_as_table(cells: list[list[Any]], schema: Schema) -> tuple[FeatureTable, list[Note]]:
    from mlbench.data.readers.matching import match_table
    from mlbench.data.readers.options import Reading
    from mlbench.data.readers.tables.table import table_of_frame

    frame = pd.DataFrame(cells, columns=[*schema.names, *schema.texts], dtype=object)
    table = replace(table_of_frame(frame, "The input"), options=())
    return match_table(table, schema, Reading()), table.source.notes
