"""Signs that a column has a role which the user has not given it: prose, or an identifier."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from mlbench._utils.wording import option
from mlbench.data.readers.tables.dates import are_dates
from mlbench.data.readers.tables.encoding import MISSING
from mlbench.data.readers.tables.sheet import Sheet

# These scripts put no spaces between words: Thai, Lao, Burmese, Khmer, Japanese and Chinese.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_WORD = re.compile(r"[^\W\d_]\S*")


def is_prose(values: Collection[str], min_words: int) -> bool:
    """Return whether most of a column's different values have at least so many words."""
    starts = (value[:200] for value in values)
    counts = (len(_WORD.findall(each)) + len(_UNSPACED.findall(each)) // 3 for each in starts)
    return 2 * sum(count >= min_words for count in counts) > len(values)


def other_role(sheet: Sheet, index: int) -> str | None:
    """Suggest what to do with a column that has too many texts to be a category."""
    if "text" not in sheet.options:
        return None
    name, cells = sheet.names[index], sheet.strings(index)
    if is_prose(set(cells), min_words=2):
        return f"It looks like prose: read it with {option('text', name, quote=True)}"
    if _repeats(cells):
        return f"If it says which rows belong together, give {option('group', name, quote=True)}"
    return f"If it is free text, give {option('text', name, quote=True)}"


def note_category(sheet: Sheet, name: str, values: Collection[str]) -> None:
    """Warn of a category whose values are dates or sentences."""
    if are_dates(values):
        sheet.source.note(
            f"'{name}' looks like dates, but has few enough to be used as a category. Written as "
            "2025-01-31, they would be a number of days."
        )
    elif "text" in sheet.options and is_prose(values, min_words=5):
        sheet.source.note(
            f"'{name}' looks like prose, but is used as a category. "
            f"{option('text', name, quote=True)} reads its words."
        )


def _repeats(cells: Sequence[str]) -> bool:
    """Tell it from a flag, or the count of a word, which has few values or a dominant one."""
    counts = Counter(cell for cell in cells if cell.lower() not in MISSING)
    return 5 <= len(counts) < counts.total() and 2 * max(counts.values()) < counts.total()
