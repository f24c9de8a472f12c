"""Dates in their usual spellings, as days since 1970.

pandas would guess in silence between day and month, and fill in whatever a date leaves out, even
with today's date. So each date is first spelt with its year first, and only whole ones reach it.
"""

import re
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.readers.options import DATE_ORDERS
from mlbench.data.readers.tables.cells import Cells
from mlbench.data.readers.tables.table import Table
from mlbench.data.readers.tables.values import MISSING

_MONTH = (
    "(?<![a-z])(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
# 31/01/2025 or 01-31-25, and perhaps a time.
_YEAR_LAST = re.compile(
    r"(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2(?P<year>\d{4}|\d\d)(?![^\s,T])(?P<time>.*)"
)
# 31-Jan-25, and perhaps a time.
_SHORT_YEAR = re.compile(rf"(?P<day>\d\d?-{_MONTH}-)(?P<year>\d\d)(?!\S)(?P<time>.*)", re.I)
# 2025-01-31, 2025-01, 2025Q1, 20250131T1430, or anything with a month's name and a full year.
_WHOLE = re.compile(
    r"\d{4}(([-/.])\d\d?\2\d\d?([\sT,].{,40})?|-\d\d|-?Q[1-4])|\d{8}T\d{4}.{,20}"
    rf"|(?=.*{_MONTH})(?=.*(?<![\d:+])\d{{4}}(?!\d)).{{,60}}",
    re.IGNORECASE,
)
_OFFSET = re.compile(r"[T\s].*[+-]\d")
_ZONE_BEFORE_OFFSET = re.compile("(GMT|UTC)(?=[+-])")
_LONGEST = 60
_NO_DATE = MISSING | {"nat"}


def are_dates(values: Collection[str]) -> bool:
    """Return whether most of a column's different values are spelt as dates."""
    n_dates = 0
    for n_seen, value in enumerate(values, 1):
        if len(value) <= _LONGEST:
            text = value.upper()
            if _WHOLE.fullmatch(text) or _YEAR_LAST.fullmatch(text) or _SHORT_YEAR.fullmatch(text):
                n_dates += 1
        if 2 * max(n_dates, n_seen - n_dates) > len(values):  # the rest cannot change the answer
            break
    return 2 * n_dates > len(values)


def holds_timestamps(column: pd.Series) -> bool:
    """Return whether a column has pandas' own type for moments, with or without a zone."""
    return column.dtype.kind == "M" and not isinstance(column.dtype, pd.ArrowDtype)


def days_of(moments: Any) -> Array:
    """Return pandas' timestamps as days since 1970. One with no zone is taken as UTC."""
    in_utc = pd.to_datetime(pd.Index(moments), utc=True).tz_localize(None)
    since = in_utc.to_numpy("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray(since / np.timedelta64(1, "D"))


def read_dates(
    table: Table, name: str, cells: Cells, order: str | None
) -> tuple[Array, str | None]:
    """Return a column's days, with NaN for a missing one, and its order of day and month.

    With no `order`, the dates must show it. It is None if their spelling needs none.
    """
    texts = ["" if text.lower() in _NO_DATE else text for text in cells.texts]

    def refusal(position: int, cause: str) -> InputError:
        place = table.place(cells.first_row(position))
        return InputError(f"{place}: {texts[position][:40]!r}, in the column '{name}', {cause}")

    year_last = [_YEAR_LAST.fullmatch(text) for text in texts]
    if not any(year_last):
        order = None
    elif order is None:
        order, doubtful = _shown_order(year_last)
        if doubtful is not None:
            raise refusal(doubtful, f"could be more than one date. {_how_to_settle(table)}")
    days = _parse([_year_first(text, order) for text in texts])
    for position in np.flatnonzero(np.isnan(days)).tolist():
        if texts[position]:
            kind = f"{order} date" if year_last[position] else "date"
            raise refusal(
                position, f"is not a {kind}. Write it as 2025-01-31, or 2025-01-31 14:30."
            )
    return days[cells.codes], order


def guess_days(cells: Sequence[str]) -> Array:
    """Read dates that are only to be examined: the day comes first if in doubt, and none fails."""
    order, _ = _shown_order([_YEAR_LAST.fullmatch(cell) for cell in cells])
    return _parse([_year_first(cell, order) for cell in cells])


def _how_to_settle(table: Table) -> str:
    if "dates" not in table.options:
        return "Write it as 2025-01-31."
    orders = " or ".join(option("dates", order) for order in DATE_ORDERS)
    return f"Give {orders}. If it is no date, leave it out with {option('drop')}."


def _shown_order(dates: Sequence[re.Match[str] | None]) -> tuple[str | None, int | None]:
    """Return the order that the first number past 12 shows, or else the first date in doubt."""
    found = {position: date for position, date in enumerate(dates) if date}
    for position, date in found.items():
        if len(date["year"]) == 2:  # 25/01/31 may as well begin with its year
            return None, position
    doubtful = None
    for position, date in found.items():
        first, second = int(date["first"]), int(date["second"])
        if max(first, second) > 12:
            return "day-first" if first > 12 else "month-first", None
        if doubtful is None and first != second:
            doubtful = position
    return None, doubtful


def _year_first(text: str, order: str | None) -> str:
    """Spell a date so that it has one reading, or return "" if it is none."""
    if date := _YEAR_LAST.fullmatch(text):
        day, month = date["first"], date["second"]
        if order == "month-first":
            day, month = month, day
        text = f"{_full_year(date['year'])}-{month:0>2}-{day:0>2}{date['time']}"
    elif date := _SHORT_YEAR.fullmatch(text):
        text = f"{date['day']}{_full_year(date['year'])}{date['time']}"
    if len(text) > _LONGEST or not _WHOLE.fullmatch(text):
        return ""
    # pandas would take GMT+1 as POSIX does, for an hour behind.
    return _ZONE_BEFORE_OFFSET.sub("", text)


def _full_year(year: str) -> str:
    """Take two digits for a year from 1969 to 2068, as POSIX does."""
    return year if len(year) == 4 else f"{19 if year >= '69' else 20}{year}"


def _parse(dates: Sequence[str]) -> Array:
    """Return the days of dates that have one reading, and NaN for any that is not valid."""
    days, texts = np.full(len(dates), np.nan), np.array(dates, object)
    has_offset = np.array([_OFFSET.search(date) is not None for date in dates], bool)
    # "mixed" is far slower, and reads the names of months and a clock of twelve hours.
    for spelling in ("ISO8601", "mixed"):
        # pandas 2 would give a time with no zone the offset of the one before it.
        for alike in (has_offset, ~has_offset):
            unread = np.isnan(days) & alike
            with warnings.catch_warnings(action="ignore"):
                moments = pd.to_datetime(texts[unread], format=spelling, errors="coerce", utc=True)
            days[unread] = days_of(moments)
    # pandas 2 knows only the years 1677 to 2262, and tables write 9999-12-31 for "never".
    for position in np.flatnonzero(np.isnan(days)).tolist():
        with suppress(ValueError):
            moment = datetime.fromisoformat(dates[position])
            days[position] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400
    return days
