"""The labels of a table that has a column for each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mlbench._utils.arrays import Matrix
from mlbench.data.readers.options import BLANK, Reading
from mlbench.data.readers.tables.attributes import (
    Attribute,
    AttributeTable,
    sparse_columns,
    with_columns,
)
from mlbench.data.readers.tables.cells import Cells
from mlbench.data.readers.tables.column_types import typed_tables
from mlbench.data.readers.tables.label_cells import LabelCells, cells_of_attributes, label_matrices
from mlbench.data.readers.tables.roles import LabelMatrices
from mlbench.data.readers.tables.table import Table


def labels_of_table(table: Table, positions: Sequence[int], reading: Reading) -> Matrix:
    """Return the columns at these positions as `label_matrices` does."""
    return label_matrices([cells_of_table(table, positions, reading)], reading)[0]


def cells_of_table(table: Table, positions: Sequence[int], reading: Reading) -> LabelCells:
    """Return what the cells of the columns at these positions say."""
    (typed,) = typed_tables([table], positions, reading)
    return _label_cells(table, typed, dict(enumerate(positions)), reading)


def labels_of_tables(
    tables: Sequence[Table],
    typed: Sequence[AttributeTable],
    position_of: Mapping[int, int],
    reading: Reading,
) -> LabelMatrices:
    """Return the labels of each part of a dataset, whose columns are `typed` already.

    `position_of` maps each label's column among the typed ones to its position in the tables.
    """
    parts = []
    for table, typed_table in zip(tables, typed, strict=True):
        parts.append(_label_cells(table, typed_table, position_of, reading))
    return label_matrices(parts, reading), parts[0].names


def _label_cells(
    table: Table, typed: AttributeTable, position_of: Mapping[int, int], reading: Reading
) -> LabelCells:
    """Take the typed columns, but read again those of which typing lost some spelling.

    It makes NaN of both a blank and a ?, and 1 of both 1 and yes, which the user may tell apart.
    """
    numbers = typed.cells[:, list(position_of)]
    attributes, as_written = [typed.attributes[column] for column in position_of], {}
    # A blank and a ? are alike if both are unknown, and there is no -1 that they bear on.
    gaps_are_alike = reading.keep_unknown and not (numbers.data == -1).any()
    for label, position in enumerate(position_of.values()):
        attribute = attributes[label]
        is_numeric = attribute.values is None and not (attribute.problem or attribute.is_date)
        if is_numeric and table.dtypes[position].kind in "iuf":
            continue
        start, end = numbers.indptr[label : label + 2]
        gaps_matter = not gaps_are_alike and np.isnan(numbers.data[start:end]).any()
        if is_numeric and not (reading.label_value or gaps_matter):
            continue
        cells = Cells.of(table.column(position), reading.decimal)
        # The commonest cell comes first, as a category's first value is not stored.
        order = np.argsort(-cells.counts, kind="stable")
        values = [cells.texts[at] for at in order]
        if is_numeric:  # then a comma is a decimal mark
            values = [value.replace(",", ".") for value in values]
        attributes[label] = Attribute(attribute.name, tuple(values))
        as_written[label] = sparse_columns(np.argsort(order).astype(float)[cells.codes])
    labels = replace(typed, attributes=tuple(attributes), cells=with_columns(numbers, as_written))
    return cells_of_attributes(labels, range(len(attributes)), reading, BLANK)
