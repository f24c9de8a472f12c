"""A table of typed attributes, and how they become feature columns and binary labels."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, missing_cells, sparse_labels, with_unknown
from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import (
    MAX_DENSE_VALUES,
    MAX_FEATURES,
    require_shape,
    require_within,
)
from mlbench._utils.wording import option
from mlbench.data.readers.options import about_unknown
from mlbench.data.schema import FeatureTable, Schema

MISSING = frozenset({"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "<na>"})
TRUE_BY_FALSE = {
    **{"0": "1", "0.0": "1.0", "-1": "1"},
    **{"no": "yes", "false": "true", "n": "y", "f": "t"},
}


@dataclass(frozen=True)
class Attribute:
    """A column; `values` lists a nominal's values, and is None for a number.

    `problem` is the message to give if the column is used. A date is a number of days since
    1970, and `date_order` is as in `Schema.dates`.
    """

    name: str
    values: tuple[str, ...] | None = None
    problem: str | None = None
    is_date: bool = False
    date_order: str | None = None


@dataclass(frozen=True)
class AttributeTable:
    """Rows × attributes cells, as CSC: a number, the index of a nominal's value, or NaN.

    Zero therefore stands for a nominal's first value, as an omitted sparse entry does.
    """

    source: Source
    attributes: tuple[Attribute, ...]
    cells: Matrix
    line_numbers: Sequence[int]

    def place(self, row: int) -> str:
        """Name the file and the line of a row, for a message."""
        return f"{self.source}, {self.source.line(self.line_numbers[row])}"


def typed_features(
    table: AttributeTable, indices: Sequence[int], categorical: Container[int] = ()
) -> FeatureTable:
    """Take these columns as features, with their values as CSC.

    A nominal of yes and no becomes a number, 1 or 0, unless it is listed in `categorical`.
    """
    if not indices:
        raise InputError(f"{table.source}: no column is left as a feature. Check the labels.")
    width = sum(len(table.attributes[index].values or " ") for index in indices)
    require_within(table.source.label, "the number of features", width, 2 * MAX_FEATURES)
    categories, flags = {}, {}
    for position, index in enumerate(indices):
        attribute = table.attributes[index]
        rows, cells = stored_cells(table, index)
        if attribute.values is None:
            continue
        missing = rows[np.isnan(cells)]
        filled = len(missing) * len(attribute.values)
        require_within(table.place(0), f"the gaps in '{attribute.name}'", filled, MAX_DENSE_VALUES)
        true = None if index in categorical else _true_value(attribute)
        if true is None:
            categories[position] = attribute.values
        elif true == 0 or (cells > 1).any():
            flag = np.zeros(table.cells.shape[0])
            flag[_rows_with(table, rows, cells, true)] = 1
            flag[missing] = np.nan
            flags[position] = sparse_column(flag)
    taken = [table.attributes[index] for index in indices]
    dates = {at: each.date_order for at, each in enumerate(taken) if each.is_date}
    values = with_columns(table.cells[:, list(indices)], flags)
    return FeatureTable(Schema(tuple(each.name for each in taken), categories, dates), values)


def with_columns(matrix: Matrix, columns: Mapping[int, Matrix]) -> Matrix:
    """Return a CSC matrix with some columns replaced, by position, with `sparse_column`s."""
    if not columns:
        return matrix
    width = matrix.shape[1]
    order = np.arange(width)
    order[list(columns)] = width + np.arange(len(columns))
    return sparse.hstack([matrix, *columns.values()], "csc")[:, order]


def sparse_column(values: Array) -> Matrix:
    """Return a vector as a CSC matrix of one column."""
    rows = np.flatnonzero(values)
    return sparse.csc_matrix((values[rows], rows, [0, len(rows)]), shape=(len(values), 1))


def encode_labels(table: AttributeTable, indices: Sequence[int], keep_unknown: bool) -> Matrix:
    """Return these columns as a rows × labels CSR matrix, with NaN for a label that is unknown."""
    require_shape(table.source.label, table.cells.shape[0], 0, len(indices))
    by_label = [_positive_rows(table, index, keep_unknown) for index in indices]
    unknown = missing_cells(table.cells[:, list(indices)]) if keep_unknown else None
    return with_unknown(sparse_labels(by_label, table.cells.shape[0]).T.tocsr(), unknown)


def looks_binary(table: AttributeTable, index: int) -> bool:
    """Return whether most of a column could be labels, so that one slip does not hide it."""
    attribute = table.attributes[index]
    if attribute.values is not None:
        return _true_value(attribute) is not None
    cells = table.cells.data[slice(*table.cells.indptr[index : index + 2])]
    return bool(np.count_nonzero(np.abs(cells) != 1) <= max(1, table.cells.shape[0] // 100))


def _positive_rows(table: AttributeTable, index: int, keep_unknown: bool) -> Array:
    attribute = table.attributes[index]
    rows, cells = stored_cells(table, index)
    label, true = f"the label '{attribute.name}'", _true_value(attribute)
    if (missing := rows[np.isnan(cells)]).size and not keep_unknown:
        raise InputError(f"{table.place(missing[0])}: {label} is missing. {about_unknown()}")
    if attribute.values is None:
        if (wrong := np.flatnonzero((np.abs(cells) != 1) & ~np.isnan(cells))).size:
            raise InputError(
                f"{table.place(rows[wrong[0]])}: {label} is {cells[wrong[0]]:g}, which is not "
                "binary. Labels must be 0/1, -1/1, true/false or yes/no."
            )
        if (cells < 0).any() and len(rows) < table.cells.shape[0]:
            raise InputError(
                f"{table.place(rows[cells < 0][0])}: {label} is -1 here and 0 elsewhere, so one "
                "of them may mean unknown. Write no in one way, and unknown as ?."
            )
        true = 1
    elif true is None:
        if attribute.values in (("0",), ("1",)):
            return _rows_with(table, rows, cells, 0 if attribute.values == ("1",) else 1)
        others = rows[cells > 1]
        raise InputError(
            f"{table.place(others[0] if others.size else 0)}: {label} is not binary: its values "
            f"are {', '.join(attribute.values[:6])}. Labels must be 0/1, -1/1, true/false or "
            f"yes/no. For a column of tags, give {option('labels', 'tags:COLUMN')}."
        )
    return _rows_with(table, rows, cells, true)


def stored_cells(table: AttributeTable, index: int) -> tuple[Array, Array]:
    """Return the rows and values of a column's non-zero cells."""
    attribute = table.attributes[index]
    if attribute.problem:
        raise InputError(attribute.problem)
    span = slice(*table.cells.indptr[index : index + 2])
    rows, cells = table.cells.indices[span], table.cells.data[span]
    if (wrong := rows[np.isinf(cells)]).size:
        raise InputError(
            f"{table.place(wrong[0])}: the value of '{attribute.name}' is infinite. "
            f"Give a number, or mark it as missing with {table.source.missing_mark}."
        )
    return rows, cells


def _rows_with(table: AttributeTable, rows: Array, cells: Array, value: int) -> Array:
    if value == 0:
        return np.setdiff1d(np.arange(table.cells.shape[0]), rows, assume_unique=True)
    return rows[cells == value]


def _true_value(attribute: Attribute) -> int | None:
    """Find which of a nominal's two values means yes, if it is such a nominal."""
    values = [value.lower().removeprefix("+") for value in attribute.values or ()]
    if len(values) == 2:
        for true in (0, 1):
            if TRUE_BY_FALSE.get(values[1 - true]) == values[true]:
                return true
    return None
