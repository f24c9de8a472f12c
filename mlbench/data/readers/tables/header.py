"""Whether the first row of a CSV file or a worksheet names its columns."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.wording import option
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare, clean_name, first_repeated
from mlbench.data.readers.tables.values import MISSING, TRUTH, is_number

# A table's layout is told from this many of its first rows.
SAMPLE_ROWS = 60


class Row(NamedTuple):
    """The line on which a row starts, and its cells."""

    line: int
    cells: list[str]


def header_names(source: Source, sample: Sequence[Row], reading: Reading) -> tuple[list[str], bool]:
    """Return the columns' names, which are 1, 2, … with no header, and whether there is one."""
    first = sample[0]
    has_header = _told_by_options(first.cells, reading)
    if has_header is None:
        has_header = _told_by_cells(source, sample)
    if not has_header:
        return [str(position + 1) for position in range(len(first.cells))], False
    names = [clean_name(cell) for cell in first.cells]
    repeated = first_repeated(names)
    if repeated:
        raise InputError(
            f"{source}, {source.line(first.line)}: two columns are named '{repeated}'. Rename one, "
            f"or give {option('header', False)} if this line is data."
        )
    return names, True


def _told_by_options(first: Sequence[str], reading: Reading) -> bool | None:
    """Tell a header by the names that the user gave, since any row of prose looks like one."""
    if reading.header is not None:
        return reading.header
    if not all(name.isdecimal() for name in reading.text):
        return True
    if not set(reading.text) <= set(first):
        return False
    named = {bare(name) for name in (*reading.drop, reading.group, reading.time) if name}
    if any(bare(cell) in named and not is_number(cell) for cell in first):
        return True
    return None


def _told_by_cells(source: Source, sample: Sequence[Row]) -> bool:
    """Tell a header by its words above columns of values, or by its counting the columns."""
    first, *below = sample
    above_values = []
    values = set(filter(_is_value, set().union(*(row.cells for row in below))))
    for cell, *column in zip(*(row.cells for row in sample), strict=True):
        if 2 * sum(map(values.__contains__, column)) > len(below):
            above_values.append(cell.strip())
    numbers = [cell for cell in above_values if is_number(cell)]
    words = [cell for cell in above_values if not _is_value(cell) and cell.lower() not in MISSING]
    if not numbers:
        # A lone y, n, t or f above values is likelier a column's name than a yes or a no.
        return bool(words) or not above_values or any(len(cell) == 1 for cell in above_values)
    # pandas names an array's columns 0, 1, 2…, and leaves the cell above its index empty.
    has_index = not first.cells[0] and [row.cells[0] for row in below[:3]] == ["0", "1", "2"]
    is_from_pandas = has_index and numbers[0] == "0"
    if _are_consecutive(numbers) and (words or len(numbers) > 3 or is_from_pandas):
        return True
    if not words:
        return False
    raise InputError(
        f"{source}, {source.line(first.line)}: it has both '{words[0]}' and {numbers[0]} above "
        f"columns of numbers. If it names the columns, give {option('header', True)}; else mend "
        "the value."
    )


def _is_value(cell: str) -> bool:
    return is_number(cell) or cell.strip().lower() in TRUTH


def _are_consecutive(numbers: Sequence[str]) -> bool:
    if not all(number.isdecimal() and len(number) < 9 for number in numbers):
        return False
    return {int(later) - int(earlier) for earlier, later in pairwise(numbers)} == {1}
