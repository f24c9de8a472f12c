"""Labels that have a column each: which columns they are, and which rows have each."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile

import numpy as np

from mlbench._utils.arrays import Array, Matrix, missing_cells, sparse_labels, with_unknown
from mlbench._utils.errors import InputError
from mlbench._utils.limits import require_shape
from mlbench._utils.wording import option
from mlbench.data.readers.options import about_unknown
from mlbench.data.readers.tables.attributes import AttributeTable
from mlbench.data.readers.tables.columns import bare, find_column

_COUNT = re.compile(r"(first:|last:|-)?\s*([0-9]{1,9})")
_ALLOWED = "Labels must be 0/1, -1/1, true/false or yes/no."


def choose_labels(
    table: AttributeTable, labels: str | Sequence[str] | None, dropped: Collection[int] = ()
) -> list[int]:
    """Return the positions that the `labels` option names. Dropped columns are not counted."""
    if labels is None:
        raise InputError(f"{table.source}: say which columns are the labels. {_advice(table)}")
    if isinstance(labels, str):
        candidates = [at for at in range(len(table.names)) if at not in dropped]
        count = _COUNT.fullmatch(labels.strip().lower())
        if count:
            return _by_count(table, candidates, count[1], int(count[2]))
        if labels.lower().startswith("prefix:"):
            return _by_prefix(table, candidates, labels[len("prefix:") :].casefold())
        labels = [labels] if labels in table.names else labels.split(",")
    return sorted({find_column(table.source, table.names, name) for name in labels})


def encode_labels(table: AttributeTable, positions: Sequence[int], keep_unknown: bool) -> Matrix:
    """Return these columns as a rows × labels CSR matrix, with NaN for a label that is unknown."""
    require_shape(table.source.label, len(table), 0, len(positions))
    rows_by_label = [_positive_rows(table, position, keep_unknown) for position in positions]
    unknown = missing_cells(table.cells[:, list(positions)]) if keep_unknown else None
    return with_unknown(sparse_labels(rows_by_label, len(table)).T.tocsr(), unknown)


def _by_count(
    table: AttributeTable, candidates: list[int], end: str | None, count: int
) -> list[int]:
    """Take so many from one end or, if no end is named, from the end that looks binary."""
    if not 0 < count <= len(candidates):
        raise InputError(
            f"{table.source}: it has {len(candidates)} columns, so {count} of them cannot be the "
            "labels."
        )
    first, last = candidates[:count], candidates[-count:]
    if end is not None:
        return first if end == "first:" else last
    first_fit = all(_looks_binary(table, position) for position in first)
    last_fit = all(_looks_binary(table, position) for position in last)
    if first_fit == last_fit:
        raise InputError(
            f"{table.source}: of its first {count} and its last {count} columns, "
            f"{'both' if first_fit else 'neither'} look binary. "
            f"Say {option('labels', f'first:{count}')} or {option('labels', f'last:{count}')}."
        )
    return first if first_fit else last


def _by_prefix(table: AttributeTable, candidates: list[int], prefix: str) -> list[int]:
    found = [position for position in candidates if bare(table.names[position]).startswith(prefix)]
    if not found:
        raise InputError(
            f"{table.source}: no column's name starts with '{prefix}'. {_advice(table)}"
        )
    return found


def _advice(table: AttributeTable) -> str:
    """Say what `labels` takes, and suggest any run of binary columns at either end."""
    advice = (
        f"{option('labels')} takes first:N, last:N, names with commas, prefix:TEXT or tags:COLUMN."
    )
    positions = range(len(table.attributes))
    for end, inwards in (("last", positions[::-1]), ("first", positions)):
        count = len(list(takewhile(lambda position: _looks_binary(table, position), inwards)))
        if 0 < count < len(positions):
            return f"{advice} The {end} {count} look binary: {option('labels', f'{end}:{count}')}."
    return advice


def _looks_binary(table: AttributeTable, position: int) -> bool:
    """Return whether 99% of a column could be labels, so that a slip does not hide it."""
    attribute = table.attributes[position]
    if attribute.values is not None:
        return attribute.yes is not None
    start, end = table.cells.indptr[position : position + 2]
    n_other = np.count_nonzero(np.abs(table.cells.data[start:end]) != 1)
    return bool(n_other <= max(1, len(table) // 100))


def _positive_rows(table: AttributeTable, position: int, keep_unknown: bool) -> Array:
    attribute = table.attributes[position]
    label = f"the label '{attribute.name}'"
    rows, cells = table.nonzero_cells(position)
    missing = rows[np.isnan(cells)]
    if missing.size and not keep_unknown:
        raise InputError(f"{table.place(missing[0])}: {label} is missing. {about_unknown()}")
    if attribute.values is None:
        _require_binary_numbers(table, label, rows, cells)
        return rows[cells == 1]
    if attribute.yes is not None:
        return table.rows_with(position, attribute.yes)
    if attribute.values in (("0",), ("1",)):
        # In a test file, the value that the training file lacks comes after the one that it has.
        return table.rows_with(position, 0 if attribute.values == ("1",) else 1)
    with_third_value = rows[cells > 1]
    raise InputError(
        f"{table.place(with_third_value[0] if with_third_value.size else 0)}: {label} is not "
        f"binary: its values are {', '.join(attribute.values[:6])}. {_ALLOWED} For a column of "
        f"tags, give {option('labels', 'tags:COLUMN')}."
    )


def _require_binary_numbers(table: AttributeTable, label: str, rows: Array, cells: Array) -> None:
    """Refuse a label's non-zero cells unless the column is all 0/1 or all -1/1."""
    wrong = np.flatnonzero((np.abs(cells) != 1) & ~np.isnan(cells))
    if wrong.size:
        raise InputError(
            f"{table.place(rows[wrong[0]])}: {label} is {cells[wrong[0]]:g}, which is not binary. "
            f"{_ALLOWED}"
        )
    has_zeros = len(rows) < len(table)
    if has_zeros and (cells < 0).any():
        raise InputError(
            f"{table.place(rows[cells < 0][0])}: {label} is -1 here and 0 elsewhere, so one of "
            "them may mean unknown. Write no in one way, and unknown as ?."
        )
