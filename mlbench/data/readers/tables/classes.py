"""Columns that hold the numbers of classes whose names are declared, as a `ClassLabel` does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.files.shards import ClassNames
from mlbench.data.files.sources import HiddenLabelsError
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare
from mlbench.data.readers.tables.table import Table, without_wrapper
from mlbench.data.readers.tables.values import TRUTH

# The number of a class that is kept secret, and the cell of tags that says the same.
_HIDDEN = -1
_UNKNOWN_TAGS = "?"


def with_class_names(table: Table, class_names: ClassNames, reading: Reading) -> Table:
    """Put names in place of the numbers: a list of them for tags, and else a category."""
    tags = bare(reading.tag_column or "")
    for name, names in list(class_names.items()):
        record = name.rpartition(".")[0]
        if record and bare(record) == tags:  # the tags may be a record's only field
            class_names = {**class_names, record: names}
    dropped = {bare(name) for name in reading.drop} - {tags}
    declared = [name for name in class_names if name in table.names and bare(name) not in dropped]
    if not declared:
        return table
    frame, hidden = table.frame.copy(deep=False), set()
    for name in declared:
        named, is_hidden = _named(table, name, class_names[name], reading)
        frame[name] = named
        if is_hidden:
            hidden.add(bare(name))
    class_names = {**table.class_names, **class_names}
    return replace(table, frame=frame, hidden=table.hidden | hidden, class_names=class_names)


def with_shared_class_names(tables: Sequence[Table], reading: Reading) -> list[Table]:
    """Let the names that one file of a dataset declares hold for those that declare none."""
    declared: dict[str, Sequence[str]] = {}
    for table in reversed(tables):
        declared |= table.class_names
    named = []
    for table in tables:
        lacking = {name: declared[name] for name in declared if name not in table.class_names}
        named.append(with_class_names(table, lacking, reading))
    return named


def refuse_hidden_labels(tables: Sequence[Table], reading: Reading) -> None:
    """Refuse test rows in which a label is hidden throughout."""
    hidden = tables[-1].hidden - tables[0].hidden
    if hidden and (reading.tag_column is None or bare(reading.tag_column) in hidden):
        raise HiddenLabelsError(
            f"{tables[-1].source}: the labels of these test rows are hidden (-1), so they can only "
            f"be tagged. Leave out {option('test')}."
        )


def _named(table: Table, name: str, names: Sequence[str], reading: Reading) -> tuple[Any, bool]:
    """Return the new column, and whether every row's class is hidden."""
    column = table.frame[name]
    rows, numbers, has_lists = _numbers_by_row(column, is_text_file=bool(table.separator))
    if numbers is None:  # the file has the names already
        return column, False
    if has_lists and _are_indicators(rows, numbers, len(table), len(names)):
        rows, numbers = rows[numbers == 1], np.flatnonzero(numbers) % len(names)
    wrong = np.flatnonzero(~np.isin(numbers, np.arange(_HIDDEN, len(names))))
    if wrong.size:
        raise InputError(
            f"{table.place(rows[wrong[0]])}: '{name}' has the class {numbers[wrong[0]]:g}, but "
            f"only {len(names)} names are declared for it. Mend the row, or declare them all."
        )

    is_hidden = np.zeros(len(table), bool)
    is_hidden[rows[numbers == _HIDDEN]] = True
    is_known = ~is_hidden[rows]
    rows, numbers = rows[is_known], numbers[is_known].astype(int)
    spelt = np.array(names, object)[numbers]
    if has_lists or bare(name) == bare(reading.tag_column or ""):
        # As a list, even a lone name is never split at its spaces or commas.
        cells = _as_tags(rows, spelt, is_hidden)
    elif len(names) == 2 and not all(each.lower() in TRUTH for each in names):
        # Two classes are a no and a yes, as a label must be and a feature may as well be.
        cells = pd.Series(numbers, rows).reindex(range(len(table)))
    else:
        cells = pd.Series(spelt, rows, "category").reindex(range(len(table)))
    return cells.set_axis(column.index), bool(is_hidden.all())


def _numbers_by_row(column: pd.Series, is_text_file: bool) -> tuple[Array, Array | None, bool]:
    """Return each number's row, the numbers or None if there is more, and if they were in lists."""
    items = pd.Series(list(map(without_wrapper, column.tolist())), dtype=object)
    has_lists = any(isinstance(item, list | np.ndarray) for item in items)
    if has_lists:
        items = items.explode().dropna()
    rows = items.index.to_numpy()
    if not is_text_file and any(isinstance(item, str) for item in items):
        return rows, None, has_lists
    try:
        is_missing = items.isna() | items.isin([""])
        return rows, np.where(is_missing, _HIDDEN, items).astype(float), has_lists
    except (TypeError, ValueError, OverflowError):
        return rows, None, has_lists


def _are_indicators(rows: Array, numbers: Array, n_rows: int, n_classes: int) -> bool:
    """Tell lists with a 0 or a 1 for each class. As numbers of classes, they would repeat one."""
    are_full = (np.bincount(rows, minlength=n_rows) == n_classes).all()
    return bool(n_classes > 2 and are_full and np.isin(numbers, (0, 1)).all())


def _as_tags(rows: Array, names: Array, is_hidden: Array) -> pd.Series:
    cells: list[Any] = [_UNKNOWN_TAGS if hidden else [] for hidden in is_hidden.tolist()]
    for row, name in zip(rows.tolist(), names.tolist(), strict=True):
        cells[row].append(name)
    return pd.Series(cells, dtype=object)
