"""A table's columns in one form, whether they are features or were left out."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, canonical, to_dense
from mlbench.data.readers.tables.values import MISSING
from mlbench.data.schema import FeatureTable

# More columns than this are words, pixels or the like, and not a table's own fields.
NARROW = 100
# From about 2000 to 2040: a spreadsheet's serial days, and Unix times from seconds to nanoseconds.
_TIMES_AS_NUMBERS = (
    (36_500, 51_200),
    *((9.4e8 * unit, 2.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)),
)
# As in C0417, a hash or an e-mail address, and in no ordinary word.
_CODE = re.compile(r"\S*@\S+|(\D*\d){3}.*")
_LONGEST_CODE = 80
_SMALLEST_CODE = 10_000
_FIRST_ROWS = 20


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

    @property
    def is_feature(self) -> bool:
        return self.position is not None

    @cached_property
    def known(self) -> Array:
        """The values that are not missing."""
        return self.values[~np.isnan(self.values)]

    @cached_property
    def tally(self) -> tuple[Array, Array]:
        """The different known values, in order, and the number of rows that have each."""
        return np.unique(self.known, return_counts=True)

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds words or whole numbers, as no measurement with decimals does."""
        return bool((self.known == self.known.round()).all())

    @cached_property
    def holds_dates(self) -> bool:
        """Whether it was read as dates, or its words or digits spell them."""
        if self.words is not None:
            from mlbench.data.readers.tables.dates import are_dates  # pandas is slow to import

            return are_dates(self.words)
        if self.is_declared_date or not self.known.size:
            return self.is_declared_date
        # Days such as 20250131, with or without a time such as 143000 after them.
        days = self.known if self.known[0] < 1e13 else self.known // 1_000_000
        if not 19_000_000 < days[0] < 21_010_000:
            return False
        months, day_of_month = days // 100, days % 100
        return _are_months(months) and bool(((day_of_month >= 1) & (day_of_month <= 31)).all())

    @property
    def may_hold_times(self) -> bool:
        """Whether its numbers all lie where times do. Identifiers can lie there too."""
        if self.words is not None or not self.known.size:
            return False
        first, last = self.known.min(), self.known.max()
        if any(start <= first and last <= end for start, end in _TIMES_AS_NUMBERS):
            return True
        return bool(first > 190_000) and _are_months(self.known)

    @property
    def holds_codes(self) -> bool:
        """Whether its values are spelt as serial numbers are, and as a category's seldom are."""
        if self.words is None:
            return self.is_whole and bool((self.known >= _SMALLEST_CODE).all())
        return all(len(word) <= _LONGEST_CODE and _CODE.fullmatch(word) for word in self.words)


def _are_months(numbers: Array) -> bool:
    """Return whether all the numbers are months such as 202501."""
    year, month = numbers // 100, numbers % 100
    return bool(((year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12)).all())


def column_of_cells(name: str, cells: Array | Sequence[str]) -> Column:
    """Read a column that is no feature from its numbers, or from its text."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "f":
        return Column(name, cells)

    places: dict[str, int] = {}
    codes = np.array([places.setdefault(cell.strip(), len(places)) for cell in cells])
    is_missing = np.array([word.lower() in MISSING for word in places])
    with suppress(ValueError):
        numbers = np.where(is_missing, "nan", np.array(list(places), object)).astype(float)
        # A float would round longer identifiers, and so merge them.
        if not (np.abs(numbers) >= 2**53).any():
            return Column(name, numbers[codes])

    from mlbench.data.readers.tables.dates import are_dates, guess_days  # pandas is slow to import

    words = [word for word in places if word.lower() not in MISSING]
    if are_dates(words):
        return Column(name, guess_days(list(places))[codes], is_declared_date=True)
    # The places of the words that are left, once the spellings of "missing" are gone.
    place = np.where(is_missing, np.nan, np.cumsum(~is_missing) - 1)
    return Column(name, place[codes], words)


def are_fields(table: FeatureTable) -> Array:
    """Mark the features that are a table's own fields, and not one of many words or the like.

    A vector counts as one column, so that an embedding does not hide the fields beside it.
    """
    schema = table.schema
    n_columns = len(schema.names) - sum(len(places) - 1 for places in schema.vectors.values())
    marks = np.full(len(schema.names), n_columns <= NARROW)
    for places in schema.vectors.values():
        if len(places) > NARROW:
            within = slice(places.start, places.stop)
            values = np.unique(to_dense(table.values[:_FIRST_ROWS, within]))
            # Flags that are not 0 and 1, such as smoothed labels, are found only one by one.
            marks[within] &= np.isfinite(values).sum() == 2 and not np.isin([0, 1], values).all()
    return marks


def feature_columns(table: FeatureTable) -> Iterator[Column]:
    """Yield the features that are no free text, one at a time.

    In a wide table, numbers that are mostly zero or plainly have decimals are passed over.
    """
    schema, values = table.schema, table.values
    is_wanted = are_fields(table)
    if sparse.issparse(values):
        values = values.tocsc()
    if not is_wanted.all():
        # The first rows may lack a vector, and then say nothing of its places.
        start = to_dense(table.values[: _FIRST_ROWS if schema.vectors else 1])
        first = np.nan_to_num(start[np.isnan(start).argmin(axis=0), np.arange(start.shape[1])])
        may_count = (first % 1 == 0) | (first >= _TIMES_AS_NUMBERS[0][0])
        is_wanted |= may_count & (2 * np.asarray((values != 0).sum(axis=0)).ravel() > len(table))
    is_wanted[[*schema.dates, *schema.categories]] = True
    for at in np.flatnonzero(is_wanted).tolist():
        cells = to_dense(values[:, [at]]).ravel()
        words = schema.categories.get(at)
        if words is not None:  # a test row may have a value that no training row has
            cells = np.where(cells < len(words), cells, np.nan)
        yield Column(schema.names[at], cells, words, at, at in schema.dates)


def codes_among_texts(table: FeatureTable) -> Iterator[Column]:
    """Yield the columns that were given as free text, but have only a code in each cell."""
    for name, cells in table.text_columns.items():
        if all(len(cell.split()) <= 1 for cell in cells):
            column = column_of_cells(name, cells)
            if column.holds_codes:
                yield column


def without_columns(table: FeatureTable, columns: Sequence[Column]) -> FeatureTable:
    """Return the table without these features."""
    gone = {column.position for column in columns}
    left = [at for at in range(len(table.schema.names)) if at not in gone]
    return replace(table, schema=table.schema.take(left), values=canonical(table.values[:, left]))


def words_in(text: str) -> set[str]:
    """Split a name or a cell at whatever is no letter or digit."""
    return set(re.findall(r"[^\W_]+", text.casefold()))
