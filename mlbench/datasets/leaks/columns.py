"""A table's columns in one form, whether they are features or were left out."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from mlbench.arrays import Array, to_dense
from mlbench.datasets.formats.encoding import MISSING
from mlbench.datasets.schema import FeatureTable

# From about 2000 to 2040: a spreadsheet's serial days, and Unix times in seconds and milliseconds.
_TIMES_AS_NUMBERS = ((36_500, 51_200), (9.4e8, 2.2e9), (9.4e11, 2.2e12))


@dataclass(frozen=True)
class Column:
    """A column's `values`: numbers, or else positions among its `words`. NaN is missing.

    `position` is its place among the features, or None if it is not one.
    """

    name: str
    values: Array
    words: Sequence[str] | None = None
    position: int | None = None
    is_declared_date: bool = False

    def take(self, rows: Array) -> "Column":
        return replace(self, values=self.values[rows])

    @cached_property
    def known(self) -> Array:
        return self.values[~np.isnan(self.values)]

    @property
    def is_whole(self) -> bool:
        """Whether it holds words or whole numbers, as no measurement with decimals does."""
        return bool((self.known == self.known.round()).all())

    @property
    def holds_dates(self) -> bool:
        if self.words is not None:
            from mlbench.datasets.formats.dates import are_dates  # pandas is slow to import

            return are_dates(self.words)
        if self.is_declared_date or not self.known.size:
            return self.is_declared_date
        if not 19_000_000 < self.known[0] < 21_010_000:
            return False
        # Days such as 20250131.
        year, month, day = self.known // 10_000, self.known // 100 % 100, self.known % 100
        is_day = (year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12)
        return bool((is_day & (day >= 1) & (day <= 31)).all())

    @property
    def may_hold_times(self) -> bool:
        """Whether its numbers all lie where times do. Identifiers can lie there too."""
        if self.words is not None or not self.known.size:
            return False
        first, last = self.known.min(), self.known.max()
        return any(start <= first and last <= end for start, end in _TIMES_AS_NUMBERS)


def column_of_cells(name: str, cells: Sequence[str]) -> Column:
    """Read a column that is no feature from its text."""
    places: dict[str, int] = {}
    codes = np.array([places.setdefault(cell.strip(), len(places)) for cell in cells])
    is_missing = np.array([word.lower() in MISSING for word in places])
    with suppress(ValueError):
        numbers = np.where(is_missing, "nan", np.array(list(places), object)).astype(float)
        return Column(name, numbers[codes])
    # The places of the words that are left, once the spellings of "missing" are gone.
    place = np.where(is_missing, np.nan, np.cumsum(~is_missing) - 1)
    return Column(name, place[codes], [word for word in places if word.lower() not in MISSING])


def filled_features(table: FeatureTable) -> Iterator[Column]:
    """Yield the categories, and the numeric columns that are not mostly zero, one at a time.

    Those that plainly hold measurements with decimals are passed over.
    """
    schema, values = table.schema, table.values
    first_row = to_dense(values[:1]).ravel()
    is_measured = (first_row % 1 > 0) & (first_row < _TIMES_AS_NUMBERS[0][0])
    if sparse.issparse(values):
        values = values.tocsc()
        filled = values.getnnz(axis=0)
    else:
        filled = np.count_nonzero(values, axis=0)
    numeric = np.flatnonzero((2 * filled > len(table)) & ~is_measured).tolist()
    for at in sorted({*numeric, *schema.dates, *schema.categories}):
        cells = to_dense(values[:, [at]]).ravel()
        words = schema.categories.get(at)
        if words is not None:  # a test row may have a value that no training row has
            cells = np.where(cells < len(words), cells, np.nan)
        yield Column(schema.names[at], cells, words, at, at in schema.dates)


def words_in(text: str) -> set[str]:
    """Split a name or a cell at whatever is no letter or digit."""
    return set(re.findall(r"[^\W_]+", text.casefold()))
