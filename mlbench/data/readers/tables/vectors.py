"""A column of vectors, such as embeddings, as a numeric feature for each place in them.

The features of the column `v` are named `v[0]`, `v[1]` and so on, and a model knows them so.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_list_like
from pyarrow import compute

from mlbench._utils.arrays import Array, has_infinite
from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted, option
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.advice import remedy
from mlbench.data.readers.tables.attributes import AttributeTable, infinite_value, typed_features
from mlbench.data.readers.tables.columns import bare, name_finder
from mlbench.data.readers.tables.lists import ELLIPSIS, GAPS, first_cells, is_blank, printed_items
from mlbench.data.readers.tables.table import Table, require_cells
from mlbench.data.schema import FeatureTable, Schema, place_names, side_by_side
from mlbench.notes.vectors import read_as_vectors

_NUMBERS_AT_ONCE = 2**18


def features_with_vectors(
    tables: Sequence[Table],
    positions: Sequence[int],
    typed: Sequence[AttributeTable],
    features: Sequence[int],
    reading: Reading,
) -> list[FeatureTable]:
    """Return each table's features, with the places of a vector where its column stood.

    `typed` has the columns at these `positions` of the tables, and `features` counts among those.
    Vectors stay dense, since the sparse form of `typed` would take several times their memory.
    """
    attributes = typed[0].attributes
    columns = _without_descriptions(tables[0], positions, typed[0], features)
    if not any(attributes[column].is_vector for column in columns):
        return [typed_features(table, columns) for table in typed]
    blocks = []  # each has some neighbouring features of every table
    for are_vectors, run in groupby(columns, lambda column: attributes[column].is_vector):
        neighbours = list(run)
        if are_vectors:
            blocks += [_as_features(tables, positions[column], reading) for column in neighbours]
        else:
            blocks.append([typed_features(table, neighbours) for table in typed])
    return [side_by_side(own) for own in zip(*blocks, strict=True)]


def with_known_vectors(table: Table, schema: Schema) -> Table:
    """Add a column for each place in a model's vectors, where new rows have them whole."""
    if not schema.vectors:
        return table
    find, frames = name_finder(table.names), [table.frame]
    for name, places in schema.vectors.items():
        position, names = find(name), place_names(name, len(places))
        if position is not None and all(find(place) is None for place in names):
            vectors = read_vectors(table, position, len(places), Reading())
            columns = pd.Index(names, dtype=object)
            by_column = np.asfortranarray(vectors)
            frames.append(pd.DataFrame(by_column, table.frame.index, columns, copy=False))
    return replace(table, frame=pd.concat(frames, axis=1)) if len(frames) > 1 else table


def read_vectors(table: Table, position: int, width: int, reading: Reading) -> Array:
    """Return a column as rows × `width` numbers. All those of a missing vector are NaN."""
    require_cells(table.source, len(table), width)
    column = table.column(position)
    vectors = np.full((len(table), width), np.nan)
    step = max(_NUMBERS_AT_ONCE // width, 1)
    for start in range(0, len(table), step):
        cells = column.iloc[start : start + step].to_numpy(object)
        rows = [row for row, cell in enumerate(cells) if not is_blank(cell)]
        numbers = _as_matrix([cells[row] for row in rows], width)
        if numbers is not None:
            vectors[start:][rows] = numbers
            continue
        # Some cell is at fault, or else text and lists are mixed.
        for row in rows:
            numbers = _as_matrix([cells[row]], width)
            if numbers is None:
                cause, mend = _fault(cells[row], width)
                raise _refusal(table, position, start + row, cause, mend, reading)
            vectors[start + row] = numbers[0]
    return vectors


def _as_features(tables: Sequence[Table], position: int, reading: Reading) -> list[FeatureTable]:
    """Return one column of each table as a feature for each place."""
    parts = _vectors_of_all(tables, position, reading)
    schema = Schema(tuple(_new_names(tables[0], position, parts[0].shape[1])))
    for table, vectors in zip(tables, parts, strict=True):
        if has_infinite(vectors):
            row, place = np.argwhere(np.isinf(vectors))[0]
            raise infinite_value(table.place(row), schema.names[place], table.source)
        vectors += 0  # turns -0 into 0, as plain columns have it, so that the hashes agree
    return [FeatureTable(schema, vectors) for vectors in parts]


def _vectors_of_all(tables: Sequence[Table], position: int, reading: Reading) -> list[Array]:
    """Read each table's vectors, which must be as long as the training table's usually are."""
    train, name = tables[0], tables[0].names[position]
    for table in tables:
        _refuse_sparse(table, name)
    lengths = [vector_width(cell) for cell in first_cells(train.column(position))]
    width = max(filter(None, lengths), key=lengths.count, default=1)
    parts = [read_vectors(table, position, width, reading) for table in tables]
    if bare(name) not in map(bare, reading.keep) and _may_be_codes(parts[0]):
        row = int(np.isnan(parts[0]).all(axis=1).argmin())
        cause = "has only whole numbers, which may stand for tokens or tags"
        mend = f"If they are counts or measurements, give {option('keep', name, quote=True)}"
        raise _refusal(train, position, row, cause, mend, reading)
    train.source.notes.append(read_as_vectors(train.source.file_name, name, width))
    return parts


def _without_descriptions(
    table: Table, positions: Sequence[int], typed: AttributeTable, features: Sequence[int]
) -> list[int]:
    """Leave out the fields of a vector's record that never vary, such as its type or its size."""
    records = {_record_of(typed.names[at]) for at in features if typed.attributes[at].is_vector}
    records.discard("")
    left = []
    for column in features:
        is_beside = _record_of(typed.names[column]) in records
        is_beside &= not typed.attributes[column].is_vector
        if not is_beside or table.column(positions[column]).nunique(dropna=False) > 1:
            left.append(column)
    return left


def _record_of(name: str) -> str:
    return name.rpartition(".")[0]


def _refuse_sparse(table: Table, name: str) -> None:
    """Refuse a record of `indices` and `values`, whose numbers have other places in each row."""
    record = _record_of(name)
    fields = {f"{record}.indices", f"{record}.values"}
    if name not in fields or not fields <= set(table.names):
        return
    for row, cell in enumerate(table.column(table.names.index(f"{record}.indices"))):
        if not is_blank(cell):
            raise InputError(
                f"{table.place(row)}: '{record}' has a sparse vector, as indices and values. Write "
                "each vector as a list of all its numbers, or leave the column out with "
                f"{option('drop', record, quote=True)}."
            )


def _may_be_codes(vectors: Array) -> bool:
    """Return whether all the numbers are whole. A row of flags names no token, so it is no code."""
    largest = 0.0
    for part in np.array_split(vectors, 100):
        known = part[np.isfinite(part)]
        if (known % 1).any():
            return False
        largest = max(largest, np.abs(known).max(initial=0))
    # One or two flags may still be the numbers of the tags 0 and 1.
    return largest > 1 or vectors.shape[1] <= 2


def _new_names(table: Table, position: int, width: int) -> list[str]:
    names = place_names(table.names[position], width)
    taken = sorted(set(names) & set(table.names))
    if taken:
        raise InputError(
            f"{table.source}: '{taken[0]}' is the name of a column, and of a place in the vectors "
            f"of '{table.names[position]}'. Rename one of the two columns."
        )
    return names


def _as_matrix(cells: Sequence[Any], width: int) -> Array | None:
    """Return cells as rows of numbers, or None unless each has so many. All or none are text."""
    if not cells:
        return np.empty((0, width))
    is_text = [isinstance(cell, str) for cell in cells]
    with suppress(ValueError, TypeError, OverflowError):
        if all(is_text):
            return _parsed(cells, width)
        numbers = None if any(is_text) else np.array(cells)
        if numbers is not None and numbers.shape[1:] == (width,) and numbers.dtype.kind in "biufO":
            return np.where(pd.isna(numbers), np.nan, numbers).astype(float, copy=False)
    return None


def _parsed(cells: Sequence[str], width: int) -> Array | None:
    lists = compute.ascii_split_whitespace(pa.array(map(printed_items, cells), pa.large_string()))
    if lists.null_count or compute.list_value_length(lists).unique().to_pylist() != [width]:
        return None
    items = lists.flatten()
    if any(gap in cell for cell in cells for gap in GAPS):
        items = compute.if_else(compute.is_in(items, pa.array(GAPS, items.type)), None, items)
    return np.asarray(items.cast(pa.float64())).reshape(len(cells), width)


def vector_width(cell: Any) -> int:
    """Count the items in a list, real or printed. Any other cell has none."""
    return len(_items(cell) or ())


def _items(cell: Any) -> list[Any] | None:
    if not isinstance(cell, str):
        return list(cell) if is_list_like(cell) else None
    inside = printed_items(cell)
    return None if inside is None else inside.split()


def _fault(cell: Any, width: int) -> tuple[str, str]:
    """Say why a cell is no vector of this width, and how to mend it."""
    items, mend = _items(cell), f"Give each row {counted(width, 'number')} or none"
    if items is None:
        return f"has {str(cell)[:40]!r}, which is no whole list of numbers", mend
    if isinstance(cell, str) and ELLIPSIS in items:
        cause = f"has a vector that was cut short with '{ELLIPSIS}', as NumPy prints a long one"
        return cause, "Write the file again, with each array made a list by its tolist()"
    if len(items) != width:
        return f"has a list of {len(items)}, where vectors of {width} are expected", mend
    for item in items:
        alone = f"[{item}]" if isinstance(cell, str) else [item]
        if _as_matrix([alone], 1) is None:
            return f"has {str(item)[:40]!r} in its list, which is not a number", mend
    return "has numbers that are in no order", mend


def _refusal(
    table: Table, position: int, row: int, cause: str, mend: str, reading: Reading
) -> InputError:
    advice = remedy(table, position, mend, reading)
    return InputError(f"{table.place(row)}: the column '{table.names[position]}' {cause}. {advice}")
