"""Features and labels that the caller holds as arrays, sparse matrices, lists or DataFrames."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mlbench._utils.arrays import Matrix, has_infinite
from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted
from mlbench.data.contents import Contents, assemble
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import first_repeated
from mlbench.data.readers.tables.datasets import features_of_tables
from mlbench.data.readers.tables.label_cells import LabelCells, cells_of_matrix, label_matrices
from mlbench.data.readers.tables.label_columns import cells_of_table
from mlbench.data.readers.tables.table import in_order_of, is_sparse_dtype, table_of_frame
from mlbench.data.schema import FeatureTable


def read_in_memory(
    X: Any,
    Y: Any,
    X_test: Any,
    Y_test: Any,
    feature_names: Sequence[str] | None,
    label_names: Sequence[str] | None,
    reading: Reading,
) -> Contents:
    """Check and copy the arguments of `Dataset.from_arrays`, which documents them."""
    if (X_test is None) != (Y_test is None):
        raise InputError("Give both X_test and Y_test, or neither.")
    # Everything is kept under its argument's name, by which messages call it.
    features, labels = {"X": X}, {"Y": Y}
    if X_test is not None:
        features["X_test"], labels["Y_test"] = in_order_of(X, X_test), in_order_of(Y, Y_test)

    given, schema = dict(features), None
    if all(isinstance(values, pd.DataFrame) for values in features.values()):
        tables = _features_of_frames(features, reading)
        schema = tables[0].schema
        given = {key: table.values for key, table in zip(features, tables, strict=True)}
    matrices = {key: as_numbers(values, key) for key, values in given.items()}
    cells = {key: _label_cells(values, key, label_names, reading) for key, values in labels.items()}
    matrices |= {key: part.meanings for key, part in cells.items()}

    for X_key, Y_key in zip(features, labels, strict=True):
        _require_same_size(matrices, X_key, Y_key, axis=0)
        _require_same_order(features[X_key], labels[Y_key], f"{X_key} and {Y_key}")
    if X_test is not None:
        _require_same_size(matrices, "X", "X_test", axis=1)
        _require_same_size(matrices, "Y", "Y_test", axis=1)
    copies = [matrices[key].copy() for key in features]
    halves = list(zip(copies, label_matrices(list(cells.values()), reading), strict=True))

    # A column of vectors has become several features, which only the schema names.
    named = None if schema and schema.vectors else X
    names = _names(feature_names, named, matrices["X"].shape[1], "feature_names")
    columns = replace(schema, names=tuple(names)) if schema and names else schema or names
    return assemble([], halves, cells["Y"].names, columns, is_table=schema is not None)


def _features_of_frames(frames: Mapping[str, pd.DataFrame], reading: Reading) -> list[FeatureTable]:
    """Take every column of some DataFrames as a feature. Messages call each by its key."""
    tables = [replace(table_of_frame(frame, key), options=()) for key, frame in frames.items()]
    return features_of_tables(tables, reading)


def _label_cells(values: Any, what: str, given_names: Any, reading: Reading) -> LabelCells:
    """Take a DataFrame's cells as those of any table, and anything else as a matrix."""
    if reading.label_value and isinstance(values, np.ndarray | list):
        array = np.asarray(values, object if isinstance(values, list) else None)
        if array.ndim == 2 and array.dtype.kind in "OU":  # it may hold words
            values = pd.DataFrame(array)
    if isinstance(values, pd.DataFrame) and not values.empty:
        names = _names(given_names if what == "Y" else None, values, values.shape[1], "label_names")
        table = table_of_frame(values.set_axis(names, axis=1), what)
        cells = cells_of_table(table, range(len(table.names)), reading)
        return replace(cells, names=names or (), may_be_tags=False)
    matrix = as_numbers(values, what)
    names = _names(given_names if what == "Y" else None, values, matrix.shape[1], "label_names")
    return cells_of_matrix(matrix, reading, lambda row, at: f"{what}[{row}, {at}]", names)


def as_numbers(values: Any, what: str) -> Matrix:
    """Check a matrix of numbers, which may hold NaN. A sparse one stays sparse, as CSR."""
    try:
        matrix = _converted(values)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{what} must be a matrix of numbers, with rows of one length ({error})."
        ) from None
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(
            f"{what} must be a matrix with a row for each example and at least one column, but "
            f"its shape is {matrix.shape}."
        )
    if has_infinite(matrix):
        rows, columns, _ = sparse.find(abs(matrix) == np.inf)
        raise InputError(
            f"{what}[{rows[0]}, {columns[0]}] is infinite. Give a number, or NaN if it is missing."
        )
    return matrix


def _converted(values: Any) -> Matrix:
    """Return an array or a CSR matrix of numbers, or raise a TypeError or a ValueError."""
    if isinstance(values, pd.DataFrame):
        if any(dtype.kind in "cmM" for dtype in values.dtypes) or values.empty:
            values = values.to_numpy()  # it is refused below, where floats would hide the type
        elif all(map(is_sparse_dtype, values.dtypes)):
            values = values.sparse.to_coo()
        else:
            values = values.to_numpy(float, na_value=np.nan)
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    matrix = values.tocsr() if sparse.issparse(values) else np.asarray(values)
    if matrix.dtype.kind == "O":
        matrix = np.where(pd.isna(matrix), np.nan, matrix).astype(float)
    if matrix.dtype.kind not in "biuf":
        kind = "text" if matrix.dtype.kind in "US" else f"values of type {matrix.dtype}"
        raise TypeError(f"it holds {kind}")
    return matrix


def _require_same_size(matrices: dict[str, Matrix], first: str, second: str, axis: int) -> None:
    sizes = matrices[first].shape[axis], matrices[second].shape[axis]
    if sizes[0] != sizes[1]:
        noun = "column" if axis else "row"
        raise InputError(
            f"{first} has {counted(sizes[0], noun)}, but {second} has {sizes[1]}. Give both the "
            f"same {noun}s."
        )


def _require_same_order(X: Any, Y: Any, what: str) -> None:
    """Rows are paired by position, which is surely wrong if only one side was shuffled."""
    both_frames = isinstance(X, pd.DataFrame) and isinstance(Y, pd.DataFrame)
    if both_frames and not X.index.equals(Y.index) and set(X.index) == set(Y.index):
        raise InputError(
            f"{what} have the same index in different orders. Align them with .loc, or pair them "
            "by position with .reset_index(drop=True)."
        )


def _names(given: Any, values: Any, count: int, keyword: str) -> list[str] | None:
    """Check the names that were `given` for the columns, or else a DataFrame's own."""
    if given is None and not isinstance(values, pd.DataFrame):
        return None
    listed = values.columns if given is None else given
    if isinstance(listed, str) or not np.iterable(listed):
        raise InputError(f"{keyword} must be a list of names, but it is {listed!r}.")
    names = list(map(str, listed))
    if len(names) != count:
        raise InputError(
            f"{keyword} has {counted(len(names), 'name')} for {counted(count, 'column')}. Give "
            "one for each."
        )
    repeated = first_repeated(names)
    if repeated:
        raise InputError(f"Two columns are named '{repeated}'. Give distinct {keyword}.")
    return names
