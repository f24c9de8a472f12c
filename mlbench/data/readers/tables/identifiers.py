"""Which of the columns that a user left out gives the rows their names."""

import re
from collections.abc import Callable, Mapping, Sequence

MAX_ID_LENGTH = 200
_HEADING = re.compile(r"(?i:(.*[ _.-])?(id|uuid|guid|key))|.*[a-z]I[dD]")
# Prose and measurements differ from row to row too.
_NO_NAME = re.compile(r"\s|^[+-]?\d*[.,]\d+([eE][+-]?\d+)?$")


def may_name_rows(heading: str, cells: Callable[[], Sequence[str]]) -> bool:
    """Tell a column that is headed like `id`, or whose cells are all different words or counts."""
    if _HEADING.fullmatch(heading) or not heading:
        return True
    return len(set(found := cells())) == len(found) and not any(map(_NO_NAME.search, found))


def choose_ids(
    columns: Mapping[str, Callable[[], Sequence[Sequence[str]]]],
) -> list[list[str]] | None:
    """Return the first column that tells all the rows apart, trying those like `id` first.

    Each function gives a column's cells, for each half of the dataset.
    """
    for name in sorted(columns, key=lambda name: not _HEADING.fullmatch(name)):
        halves = [[cell.strip() for cell in half] for half in columns[name]()]
        cells = [cell for half in halves for cell in half]
        is_short = all(0 < len(cell) <= MAX_ID_LENGTH for cell in cells)
        if is_short and all(len(set(half)) == len(half) for half in halves):
            return halves
    return None
