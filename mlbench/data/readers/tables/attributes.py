"""Columns whose types are known, and how they become features.

ARFF declares such columns, and `column_types` makes them of any other table. Neither this module
nor those that finish a dataset from it import pandas, which is slow to import.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.limits import MAX_DENSE_VALUES, MAX_FEATURES, require_within
from mlbench.data.files.sources import Source
from mlbench.data.readers.tables.values import TRUE_BY_FALSE
from mlbench.data.schema import FeatureTable, Schema


@dataclass(frozen=True)
class Attribute:
    """A column's name and type.

    Parameters
    ----------
    name : str
        Its heading.
    values : tuple of str, default=None
        The values of a category, or None for a number or a date.
    problem : str, default=None
        If it can be no feature, the message to give should it be used as one.
    is_date : bool, default=False
        Whether its numbers are days since 1970.
    date_order : str, default=None
        The order of day and month in which its dates were read, as in `Schema.dates`.
    is_vector : bool, default=False
        Whether its cells are lists of numbers. It has a `problem` as one column, but can be read
        as many.
    """

    name: str
    values: tuple[str, ...] | None = None
    problem: str | None = None
    is_date: bool = False
    date_order: str | None = None
    is_vector: bool = False

    @property
    def yes(self) -> int | None:
        """The position of the value that means yes, if it is a category of just a yes and a no."""
        if self.values is None or len(self.values) != 2:
            return None
        first, second = (value.lower().removeprefix("+") for value in self.values)
        if TRUE_BY_FALSE.get(second) == first:
            return 0
        return 1 if TRUE_BY_FALSE.get(first) == second else None


@dataclass(frozen=True)
class AttributeTable:
    """Rows × attributes cells, as CSC: a number, the position of a category's value, or NaN.

    Zero therefore stands for a category's first value, as an entry that sparse ARFF omits does.
    """

    source: Source
    attributes: tuple[Attribute, ...]
    cells: Matrix
    line_numbers: Sequence[int]

    def __len__(self) -> int:
        return int(self.cells.shape[0])

    @cached_property
    def names(self) -> list[str]:
        """The attributes' names."""
        return [attribute.name for attribute in self.attributes]

    def place(self, row: int) -> str:
        """Name the file and the line of a row, for a message."""
        return f"{self.source}, {self.source.line(self.line_numbers[row])}"

    def nonzero_cells(self, position: int) -> tuple[Array, Array]:
        """Return the rows and values of a column's non-zero cells, or refuse an unusable one."""
        attribute = self.attributes[position]
        if attribute.problem:
            raise InputError(attribute.problem)
        start, end = self.cells.indptr[position : position + 2]
        rows, cells = self.cells.indices[start:end], self.cells.data[start:end]
        infinite = rows[np.isinf(cells)]
        if infinite.size:
            raise infinite_value(self.place(infinite[0]), attribute.name, self.source)
        return rows, cells

    def rows_with(self, position: int, value: int) -> Array:
        """Return the rows in which a column has this value."""
        rows, cells = self.nonzero_cells(position)
        if value == 0:
            return np.setdiff1d(np.arange(len(self)), rows, assume_unique=True)
        return rows[cells == value]


def infinite_value(place: str, name: str, source: Source) -> InputError:
    """Return the refusal of an infinite number in a column."""
    return InputError(
        f"{place}: the value of '{name}' is infinite. Give a number, or mark it as missing with "
        f"{source.missing_mark}."
    )


def typed_features(
    table: AttributeTable, positions: Sequence[int], categorical: Container[int] = ()
) -> FeatureTable:
    """Take these columns as features, with their values as CSC.

    A category of just a yes and a no becomes a number, 1 or 0, unless it is in `categorical`.
    """
    attributes = [table.attributes[position] for position in positions]
    n_encoded = sum(len(attribute.values or ()) or 1 for attribute in attributes)
    require_within(table.source.label, "the number of features", n_encoded, 2 * MAX_FEATURES)
    categories, dates, flags = {}, {}, {}
    for feature, (position, attribute) in enumerate(zip(positions, attributes, strict=True)):
        rows, cells = table.nonzero_cells(position)
        if attribute.is_date:
            dates[feature] = attribute.date_order
        if attribute.values is None:
            continue
        missing = rows[np.isnan(cells)]
        # A gap is NaN in every one of a category's one-hot columns.
        n_gaps = len(missing) * len(attribute.values)
        require_within(table.place(0), f"the gaps in '{attribute.name}'", n_gaps, MAX_DENSE_VALUES)
        yes = None if position in categorical else attribute.yes
        if yes is None:
            categories[feature] = attribute.values
        elif yes == 0 or (cells > 1).any():  # otherwise the positions are 1 and 0 already
            flag = np.zeros(len(table))
            flag[table.rows_with(position, yes)] = 1
            flag[missing] = np.nan
            flags[feature] = sparse_columns(flag)
    schema = Schema(tuple(attribute.name for attribute in attributes), categories, dates)
    return FeatureTable(schema, with_columns(table.cells[:, list(positions)], flags))


def with_columns(matrix: Matrix, columns: Mapping[int, Matrix]) -> Matrix:
    """Return a CSC matrix with some columns replaced, by position, with matrices of one column."""
    if not columns:
        return matrix
    width = matrix.shape[1]
    order = np.arange(width)
    order[list(columns)] = width + np.arange(len(columns))
    return sparse.hstack([matrix, *columns.values()], "csc")[:, order]


def sparse_columns(columns: Array) -> Matrix:
    """Return a vector, or each row of an array, as a column of a CSC matrix."""
    n_columns, n_rows = np.atleast_2d(columns).shape
    values = columns.ravel()
    entries = np.flatnonzero(values != 0)
    starts = np.searchsorted(entries, n_rows * np.arange(n_columns + 1))
    return sparse.csc_matrix((values[entries], entries % n_rows, starts), (n_rows, n_columns))
