"""What to tell the user about a column that can be no feature, and which column holds the tags."""

import re
from collections import Counter
from collections.abc import Collection

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import name_finder
from mlbench.data.readers.tables.lists import first_cells, kind_of_lists, numbers_in
from mlbench.data.readers.tables.table import Table
from mlbench.data.readers.tables.values import is_number

# These scripts put no spaces between words: Thai, Lao, Burmese, Khmer, Japanese and Chinese.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_WORD = re.compile(r"[^\W\d_]\S*")
_TAGS_HEADING = re.compile(
    r"(.*[ _.-])?(tag|label|genre|topic|categor(y|ie)|class(es)?|target)s?([ _.-].*)?",
    re.IGNORECASE,
)
_BETWEEN_TAGS = re.compile(r"[,;|]|><")
_MOST_WORDS_IN_A_TAG = 4
# Of yes, no and unknown, in one label's column.
_MOST_SPELLINGS = 8


def remedy(table: Table, position: int, mend: str, reading: Reading) -> str:
    """Say how to `mend` a column or leave it out, unless it may be the labels that were meant."""
    name = table.names[position]
    if "drop" not in table.options:
        return f"{mend}."
    advice = f"{mend}, or leave the column out with {option('drop', name, quote=True)}."
    if reading.labels is None:  # they are in another file
        return advice
    chosen = name_finder(table.names)(reading.tag_column) if reading.tag_column else None
    to_beat = 0 if chosen is None else _signs_of_tags(table, chosen)
    if _signs_of_tags(table, position) > to_beat:
        return f"{_as_tags(name)} Otherwise, {advice[0].lower()}{advice[1:]}"
    return advice


def advice_on_tags(table: Table, positions: Collection[int]) -> str:
    """Suggest the one of these columns that is most like tags, if any is like them."""
    signs = {position: _signs_of_tags(table, position) for position in positions}
    best = max(signs, key=signs.__getitem__, default=None)
    return _as_tags(table.names[best]) if best is not None and signs[best] else ""


def refuse_tags_as_label(table: Table, position: int) -> None:
    """Refuse a column of tags that was given as one label's column."""
    name, column = table.names[position], table.column(position)
    n_values = len(set(map(str, first_cells(column))))
    could_be_label = n_values <= _MOST_SPELLINGS and kind_of_lists(column) is None
    if not could_be_label and _signs_of_tags(table, position):
        raise InputError(
            f"{table.source}: '{name}' is not binary, as one label's column is, but looks like "
            f"tags. {_as_tags(name)}"
        )


def other_role(table: Table, name: str, counts: Counter[str], reading: Reading) -> str | None:
    """Suggest what to do with a column that has too many texts to be a category."""
    if "text" not in table.options:
        return None
    if is_prose(counts, min_words=2):
        return f"It looks like prose: read it with {option('text', name, quote=True)}"
    if all(map(_is_bare_vector, counts)):
        return "If these are vectors, write each as [0.5, 1.25, 3], in brackets"
    if reading.id is None and len(counts) == len(table):
        return f"If it names the rows, give {option('id', name, quote=True)}"
    # A group's values repeat, but it has more than a few, and none is in most rows.
    may_be_group = 5 <= len(counts) < counts.total() and 2 * max(counts.values()) < counts.total()
    if reading.group is None and may_be_group:
        return f"If it says which rows belong together, give {option('group', name, quote=True)}"
    return f"If it is free text, give {option('text', name, quote=True)}"


def _is_bare_vector(cell: str) -> bool:
    items = re.split(r"[\s,;|]+", cell.strip("[] "), maxsplit=10)[:10]
    return len(items) > 2 and all(map(is_number, items))


def is_prose(values: Collection[str], min_words: int) -> bool:
    """Return whether most of a column's different values have at least so many words."""
    n_long = 0
    for value in values:
        start = value[:200]
        n_long += len(_WORD.findall(start)) + len(_UNSPACED.findall(start)) // 3 >= min_words
    return 2 * n_long > len(values)


def _as_tags(name: str) -> str:
    # A name with spaces needs quotes in a shell.
    labels = option("labels", f"tags:{name}", quote=not re.fullmatch(r"[\w.-]+", name))
    return f"If '{name}' holds the labels, give {labels}."


def _signs_of_tags(table: Table, position: int) -> int:
    """Weigh what speaks for a column of tags. This only words advice, and chooses nothing."""
    if table.dtypes[position].kind not in "OU":
        return 0
    column = table.column(position)
    has_heading = _TAGS_HEADING.fullmatch(table.names[position]) is not None
    kind = kind_of_lists(column)
    if kind == "numbers":
        numbers = [numbers_in(cell) or [] for cell in first_cells(column)]
        if any(number % 1 > 0 for row in numbers for number in row):
            return 0
        # Tags do not repeat within a row, as tokens do, unless they are a 0 or 1 for each label.
        is_like_tags = all(len(set(row)) == len(row) or set(row) <= {0, 1, -1} for row in numbers)
    else:
        is_like_tags = kind is not None or _are_joined_words(column)
    return 2 * has_heading + is_like_tags


def _are_joined_words(column: pd.Series) -> bool:
    """Return whether the cells are short pieces between separators, which recur in other rows."""
    cells = [cell for cell in first_cells(column) if isinstance(cell, str)]
    pieces = []
    for cell in cells:
        pieces += [piece.strip("[]{}<> ") for piece in _BETWEEN_TAGS.split(cell)]
    different = set(pieces)
    is_joined = len(pieces) > 1.1 * len(cells) and 2 * len(different) <= len(pieces)
    return is_joined and not is_prose(different, min_words=_MOST_WORDS_IN_A_TAG + 1)
