"""From tables to a dataset: which columns are features and labels, and what the others hold."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench.data.contents import Contents, UnusedColumn
from mlbench.data.readers.options import PERMISSIONS, TABLE_OPTIONS, Reading
from mlbench.data.readers.tables.advice import advice_on_tags, refuse_tags_as_label
from mlbench.data.readers.tables.attributes import Attribute, AttributeTable
from mlbench.data.readers.tables.cells import Cells, plain_columns
from mlbench.data.readers.tables.column_types import (
    has_lists,
    typed_as,
    typed_tables,
    unusable_dtype,
)
from mlbench.data.readers.tables.columns import UNNAMED
from mlbench.data.readers.tables.dates import are_dates
from mlbench.data.readers.tables.frames import EXACT_IN_A_FLOAT
from mlbench.data.readers.tables.joining import with_columns_of
from mlbench.data.readers.tables.label_columns import labels_of_tables
from mlbench.data.readers.tables.long_form import one_row_for_each_id
from mlbench.data.readers.tables.roles import (
    LabelMatrices,
    choose_ids,
    choose_labels,
    contents_of_features,
    find_ids,
    find_roles,
    labels_of_tags,
    require_filled,
    set_aside,
)
from mlbench.data.readers.tables.table import Table, in_order_of, is_text_dtype, table_of_frame
from mlbench.data.readers.tables.values import MISSING
from mlbench.data.readers.tables.vectors import features_with_vectors
from mlbench.data.schema import FeatureTable
from mlbench.notes.tables import one_hot_encoded, row_names_column

# A cell's text keeps 15 digits of a number. Past those, long identifiers would merge.
_TOO_LONG_FOR_TEXT = 1e15

_NUMERAL = re.compile(r"[+-]?[\d.,' ]+([eE][+-]?\d+)?")
# 01.2025, 012025 and 31012025.
_YEAR_LAST = re.compile(r"(?:[01]?\d[.,]?|[0-3]?\d[0-3]\d)(?:19|20)\d\d")
# 2024.9, which precedes 2024.10.
_YEAR_AND_PERIOD = re.compile(r"(?:19|20)\d\d[.,][1-5]?\d")


def read_frames(train: pd.DataFrame, test: pd.DataFrame | None, reading: Reading) -> Contents:
    """Read a user's DataFrame of features and labels, and perhaps another of test rows."""
    reading.refuse_all_but("The DataFrame", "a DataFrame", *PERMISSIONS, *TABLE_OPTIONS)
    if reading.id is not None:
        train, test = _with_id_column(train, reading.id), _with_id_column(test, reading.id)
    tables = [table_of_frame(train, "The DataFrame")]
    if test is not None:
        tables.append(table_of_frame(in_order_of(train, test), "The test DataFrame"))
    return contents_of_tables(tables, reading)


def _with_id_column(frame: Any, name: str) -> Any:
    """Let `id` name a DataFrame's index, as it may in the file that pandas writes of it."""
    if frame is None or name not in frame.index.names or name in frame.columns:
        return frame
    return frame.reset_index(name)


def contents_of_tables(
    tables: Sequence[Table], reading: Reading, labels: LabelMatrices | None = None
) -> Contents:
    """Read the training table, and then any validation table and any test table alike.

    The labels are among their columns, unless they are given apart as `labels`.
    """
    for table in tables:
        _refuse_repeated_header(table)
    train, *others = (one_row_for_each_id(table, reading) for table in tables)
    tables = [train, *(with_columns_of(train, other) for other in others)]
    roles = find_roles(train.source, train.names, reading)
    unnamed = unnamed_columns(tables, roles)
    kept = sorted(set(range(len(train.names))) - {*roles, *unnamed})
    if not kept and not reading.text:
        remedy = "Check the separator" if train.separator else "Add one, or drop fewer"
        raise InputError(f"{train.source}: no column is left as a feature. {remedy}.")

    # From here on, a `column` counts among those that are kept, and a `position` among all.
    typed = typed_tables(tables, kept, reading)
    label_columns: list[int] = []
    if labels is None and reading.tag_column is None:
        label_columns = _label_columns(train, kept, typed[0], reading)
        position_of = {column: kept[column] for column in label_columns}
        labels = labels_of_tables(tables, typed, position_of, reading)
    elif labels is None:
        labels = labels_of_tags(tables, reading)
    features, unfit = _fit_and_unfit(typed[0], label_columns, has_text=bool(reading.text))
    _note_categories(train, kept, typed[0], features)

    aside = set_aside(tables, roles, lambda position: read_times(tables, position, reading))
    dropped = [position for position, role in roles.items() if role in ("drop", "id")]
    aside.ids = aside.ids or _row_ids(tables, [*dropped, 0] if 0 in unnamed else dropped)
    problems: dict[int, str | None] = dict.fromkeys([*dropped, *unnamed])
    for column in (*unfit, *_columns_of_long_numbers(typed[0])):
        problems[kept[column]] = unfit.get(column)
    for position, problem in problems.items():
        cells = _unused_cells(tables, position)
        aside.unused.append(UnusedColumn(train.names[position], cells, problem))
    parts = features_with_vectors(tables, kept, typed, features, reading)
    contents = contents_of_features([table.source for table in typed], parts, labels, aside)
    return replace(contents, joins_by_id=reading.tag_column is not None)


def _refuse_repeated_header(table: Table) -> None:
    """Refuse the header among the rows, where files were put end to end."""
    if not table.has_header or sum(map(bool, table.names)) < 2:
        return
    rows = np.arange(len(table))
    for position, name in enumerate(table.names):
        if not name:  # a gap may be written in several ways
            continue
        if table.dtypes[position].kind not in "OU":
            return
        cells = table.column(position).iloc[rows]
        if is_text_dtype(cells.dtype):
            rows = rows[(cells == name).to_numpy(bool, na_value=False)]
        else:
            rows = rows[[isinstance(cell, str) and cell == name for cell in cells]]
        if not rows.size:
            return
    raise InputError(
        f"{table.place(rows[0])}: this row repeats the header, as where files were joined. Remove "
        "each such row."
    )


def features_of_tables(tables: Sequence[Table], reading: Reading) -> list[FeatureTable]:
    """Take every column of the training table, and of any test table, as a feature."""
    positions = range(len(tables[0].names))
    typed = typed_tables(tables, positions, reading)
    return features_with_vectors(tables, positions, typed, positions, reading)


def unnamed_columns(tables: Sequence[Table], roles: Mapping[int, str]) -> list[int]:
    """Find the row names that pandas and R write first, and the gap after a last separator."""
    names, source = tables[0].names, tables[0].source
    unnamed = []
    if names[0] in UNNAMED and roles.get(0, "drop") == "drop":
        source.notes.append(row_names_column(source.file_name))
        unnamed.append(0)
    for position in reversed(range(len(names))):
        has_name = names[position] not in ("", str(position + 1))
        if has_name or any(any(Cells.of(table.column(position)).texts) for table in tables):
            break
        unnamed.append(position)
    return unnamed


def _label_columns(
    table: Table, kept: Sequence[int], typed: AttributeTable, reading: Reading
) -> list[int]:
    """Return the typed columns that are the labels, or else suggest any column of tags too."""
    try:
        columns = choose_labels(typed, reading.labels, reading=reading)
    except InputError as error:
        raise InputError(f"{error} {advice_on_tags(table, kept)}".rstrip()) from None
    for column in columns:
        attribute = typed.attributes[column]
        if attribute.problem or attribute.values:
            refuse_tags_as_label(table, kept[column])
        if attribute.is_vector:
            raise InputError(attribute.problem)
    return columns


def _fit_and_unfit(
    table: AttributeTable, labels: Sequence[int], has_text: bool
) -> tuple[list[int], dict[int, str]]:
    """Return the columns that can be features, and the problem of each that cannot.

    The latter are not refused yet: one may turn out to be the group, as a customer's name may.
    """
    features, unfit = [], {}
    for column in sorted(set(range(len(table.attributes))) - set(labels)):
        attribute = table.attributes[column]
        if attribute.problem and not attribute.is_vector:
            unfit[column] = attribute.problem
        else:
            features.append(column)
    if unfit and not (features or has_text):
        raise InputError(next(iter(unfit.values())))
    return features, unfit


def _note_categories(
    table: Table, kept: Sequence[int], typed: AttributeTable, features: Sequence[int]
) -> None:
    """Name the columns that were taken for categories, though nothing declared them so."""
    names = []
    for column in features:
        attribute = typed.attributes[column]
        if attribute.values is not None and not table.is_categorical(kept[column]):
            names.append(attribute.name)
    if names:
        table.source.notes.append(one_hot_encoded(table.source.file_name, names))


def _row_ids(tables: Sequence[Table], unused: Sequence[int]) -> list[list[str]] | None:
    """Return what each table's rows are called: by a column that is not used, or else an index."""
    usable = []
    for position in unused:
        columns = [table.column(position) for table in tables]
        if not any(unusable_dtype(column) or has_lists(column) for column in columns):
            usable.append(position)
    ids = find_ids(tables, usable)
    if ids is None and all(len(table.row_names) for table in tables):
        return choose_ids({"": lambda: [list(map(str, table.row_names)) for table in tables]})
    return ids


def _columns_of_long_numbers(table: AttributeTable) -> list[int]:
    """Find the features that have lost their last digits, and so must be screened as written."""
    entries = np.flatnonzero(np.abs(table.cells.data) >= EXACT_IN_A_FLOAT)
    return list(np.unique(np.searchsorted(table.cells.indptr, entries, side="right") - 1).tolist())


def _unused_cells(tables: Sequence[Table], position: int) -> Array | list[str]:
    """Return a column's cells in all the tables, as numbers if that loses nothing."""
    parts = [_numbers_or_none(table, position) for table in tables]
    numbers = [part for part in parts if part is not None]
    if len(numbers) == len(tables) and not any(
        (abs(n) >= _TOO_LONG_FOR_TEXT).any() for n in numbers
    ):
        return np.concatenate(numbers)
    texts: list[str] = []
    for table in tables:
        cells = Cells.of(table.column(position))
        is_long = (np.abs(cells.numbers) >= _TOO_LONG_FOR_TEXT).any()
        texts += table.written(position) if is_long else cells.by_row()
    return texts


def _numbers_or_none(table: Table, position: int) -> Array | None:
    column = table.column(position)
    if column.dtype.kind in "iuf":
        return np.asarray(column.to_numpy(float, na_value=np.nan))
    for _, numbers in plain_columns(table, [position], "point"):
        return numbers.ravel()
    return None


# The time


def read_times(tables: Sequence[Table], position: int, reading: Reading) -> list[Array]:
    """Return each table's times, which are all numbers or all dates, as the first row's is."""
    first = Cells.of(tables[0].column(position).iloc[:1]).texts[0]
    require_filled(tables[0], position, "time", [first.lower() in MISSING])
    is_date = are_dates([first]) or not _NUMERAL.fullmatch(first)
    attribute, times = Attribute(tables[0].names[position], is_date=is_date), []
    for table in tables:
        if not is_date:
            cells = [cell.strip() for cell in table.written(position)]
            require_filled(table, position, "time", [cell.lower() in MISSING for cell in cells])
            _refuse_disguised_dates(table, position, cells)
        typed = typed_as(
            replace(table, options=("decimal", "dates")), {position: attribute}, reading
        )
        attribute = typed.attributes[0]  # it has the order of day and month by now
        times.append(typed.cells.toarray().ravel())
        require_filled(table, position, "time", ~np.isfinite(times[-1]))
    return times


def _refuse_disguised_dates(table: Table, position: int, cells: Sequence[str]) -> None:
    """Refuse dates that pass for numbers, and as those would be in another order."""
    ends_with_year = all(map(_YEAR_LAST.fullmatch, cells)) and len({c[:-4] for c in cells}) > 1
    is_unpadded = all(map(_YEAR_AND_PERIOD.fullmatch, cells)) and len(set(map(len, cells))) > 1
    if ends_with_year or (is_unpadded and any(re.search(r"[1-5]0$", cell) for cell in cells)):
        raise InputError(
            f"{table.place(0)}: the time, '{table.names[position]}', has dates such as {cells[0]}, "
            "which as numbers are out of order. Write them as 2025-01-31, or as 2025-01."
        )
