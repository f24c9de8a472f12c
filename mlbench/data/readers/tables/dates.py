"""A column of dates in their usual spellings, as days since 1970."""

import re
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import product

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.readers.options import DATE_ORDERS
from mlbench.data.readers.tables.encoding import MISSING
from mlbench.data.readers.tables.sheet import Sheet

_MONTH = (
    "(?<![a-z])(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?![^\s,T])(.*)")
_SHORT_YEAR = re.compile(rf"(\d\d?-{_MONTH}-)(\d\d)(?!\S)(.*)", re.IGNORECASE)
# pandas would fill in whatever is left out, even with today's date, so it sees only these.
_WHOLE = re.compile(
    r"\d{4}(([-/.])\d\d?\2\d\d?([\sT,].{,40})?|-\d\d|-?Q[1-4])|\d{8}T\d{4}.{,20}"
    rf"|(?=.*{_MONTH})(?=.*(?<![\d:+])\d{{4}}(?!\d)).{{,60}}",
    re.IGNORECASE,
)
_OFFSET = re.compile(r"[T\s].*[+-]\d")
_LONGEST = 60
_NO_DATE = MISSING | {"nat"}


def are_dates(values: Collection[str]) -> bool:
    """Return whether most of a column's different values are spelt as dates."""
    forms = (_YEAR_LAST, _SHORT_YEAR, _WHOLE)
    texts = (value.upper() for value in values if len(value) <= _LONGEST)
    return 2 * sum(any(form.fullmatch(text) for form in forms) for text in texts) > len(values)


def read_dates(sheet: Sheet, index: int, order: str | None) -> tuple[Array, str | None]:
    """Return a column's days, with NaN for a missing one, and its order of day and month.

    With no `order`, the dates must show it. It is None if their spelling needs none.
    """
    codes, distinct = pd.factorize(np.array(sheet.strings(index), object))
    cells = ["" if cell.lower() in _NO_DATE else cell for cell in distinct]

    def refusal(at: int, cause: str) -> InputError:
        return InputError(
            f"{sheet.place(int(np.argmax(codes == at)))}: {cells[at][:40]!r}, in the column "
            f"'{sheet.names[index]}', {cause}"
        )

    year_last = [_YEAR_LAST.fullmatch(cell) for cell in cells]
    if not any(year_last):
        order = None
    elif order is None:
        order, doubtful = _shown_order(year_last)
        if doubtful is not None:
            remedy = "Write it as 2025-01-31."
            if "dates" in sheet.options:
                remedy = f"Give {' or '.join(option('dates', each) for each in DATE_ORDERS)}."
                remedy += f" If it is no date, leave it out with {option('drop')}."
            raise refusal(doubtful, f"could be more than one date. {remedy}")
    days = _days([_year_first(cell, order) for cell in cells])
    for at in np.flatnonzero(np.isnan(days)).tolist():
        if cells[at]:
            kind = f"{order} date" if year_last[at] else "date"
            raise refusal(at, f"is not a {kind}. Write it as 2025-01-31, or 2025-01-31 14:30.")
    return days[codes], order


def guess_days(cells: Sequence[str]) -> Array:
    """Read dates that are only to be examined: the day comes first if in doubt, and none fails."""
    order, _ = _shown_order([_YEAR_LAST.fullmatch(cell) for cell in cells])
    return _days([_year_first(cell, order) for cell in cells])


def _shown_order(dates: Sequence[re.Match[str] | None]) -> tuple[str | None, int | None]:
    """Return the order that the first number past 12 shows, or else the first date in doubt."""
    found = {at: date for at, date in enumerate(dates) if date}
    # 25/01/31 may as well begin with its year.
    if short := [at for at, date in found.items() if len(date[4]) == 2]:
        return None, short[0]
    for date in found.values():
        if max(int(date[1]), int(date[3])) > 12:
            return DATE_ORDERS[int(date[1]) <= 12], None
    return None, next((at for at, date in found.items() if int(date[1]) != int(date[3])), None)


def _year_first(cell: str, order: str | None) -> str:
    """Spell a date so that it has one reading, or return "" if it is none."""
    if date := _YEAR_LAST.fullmatch(cell):
        day, month = (date[3], date[1]) if order == "month-first" else (date[1], date[3])
        cell = f"{_full_year(date[4])}-{month:0>2}-{day:0>2}{date[5]}"
    elif date := _SHORT_YEAR.fullmatch(cell):
        cell = f"{date[1]}{_full_year(date[2])}{date[3]}"
    if len(cell) > _LONGEST or not _WHOLE.fullmatch(cell):
        return ""
    # pandas would take GMT+1 as POSIX does, for an hour behind.
    return re.sub("(GMT|UTC)(?=[+-])", "", cell)


def _full_year(year: str) -> str:
    return year if len(year) == 4 else f"{19 if year >= '69' else 20}{year}"


def _days(cells: Sequence[str]) -> Array:
    days, texts = np.full(len(cells), np.nan), np.array(cells, object)
    # pandas 2 would give a time with no zone the offset of the one before it.
    has_offset = np.array([_OFFSET.search(cell) is not None for cell in cells], bool)
    # The second is far slower, and reads the names of months and a clock of twelve hours.
    for spelling, alike in product(("ISO8601", "mixed"), (has_offset, ~has_offset)):
        left = np.isnan(days) & alike
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            dates = pd.to_datetime(texts[left], format=spelling, errors="coerce", utc=True)
        since = dates.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")
        days[left] = since / np.timedelta64(1, "D")
    # pandas 2 knows only the years 1677 to 2262, and tables write 9999-12-31 for "never".
    for at in np.flatnonzero(np.isnan(days)).tolist():
        with suppress(ValueError):
            date = datetime.fromisoformat(cells[at])
            days[at] = date.replace(tzinfo=date.tzinfo or UTC).timestamp() / 86400
    return days
