"""Whether a table's column holds numbers, a category or dates, as told from its values."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.limits import MAX_CATEGORIES
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.advice import is_prose, other_role, remedy
from mlbench.data.readers.tables.attributes import Attribute, AttributeTable, sparse_columns
from mlbench.data.readers.tables.cells import Cells, in_groups, plain_columns
from mlbench.data.readers.tables.columns import bare, first_repeated
from mlbench.data.readers.tables.dates import are_dates, days_of, holds_timestamps, read_dates
from mlbench.data.readers.tables.lists import are_categories, is_blank, kind_of_lists
from mlbench.data.readers.tables.table import Table, as_text, is_sparse_dtype, is_text_dtype
from mlbench.data.readers.tables.values import MISSING, TRUTH, parse_number
from mlbench.notes.tables import dates_as_category, dates_as_feature, prose_as_category

# A price, a share, a date or a time of day, which one-hot encoding would ruin.
_QUANTITY = re.compile(r"[(+-]?[$€£¥]?\s?[+-]?\d[\d.,\s]*[%$€£¥)]?|\d+([-/.:]\d+){2}.*")
_PLAIN_NUMBER = "Write a plain number"

# A column's type, and its value in each row: a number, a category's position, or NaN.
_Typed = tuple[Attribute, Array]


def typed_tables(
    tables: Sequence[Table], positions: Sequence[int], reading: Reading
) -> list[AttributeTable]:
    """Type these columns by the training table's values, and read the other tables' alike.

    Of three tables, the second holds validation rows, whose categories count as the first's do.
    """
    train = _typed(tables[0], dict.fromkeys(positions), reading)
    known = dict(zip(positions, train.attributes, strict=True))
    if len(tables) == 3:
        known = {at: _with_values_of(tables[1], at, attribute) for at, attribute in known.items()}
        if tuple(known.values()) != train.attributes:
            train = replace(_typed(tables[0], known, reading), attributes=tuple(known.values()))
    return [train, *(_typed(table, known, reading) for table in tables[1:])]


def typed_as(table: Table, known: Mapping[int, Attribute], reading: Reading) -> AttributeTable:
    """Read the columns at these positions as having these types, or say why one cannot be."""
    typed = _typed(table, known, reading)
    for attribute in typed.attributes:
        if attribute.problem:
            raise InputError(attribute.problem)
    return typed


def unusable_dtype(column: pd.Series) -> str | None:
    """Say why a DataFrame's column can be neither numbers, a category nor dates, if so."""
    if column.dtype.kind in "cm":
        return f"has the type {column.dtype}"
    if isinstance(column.dtype, pd.CategoricalDtype):
        repeated = first_repeated([as_text(value) for value in column.dtype.categories])
        return f"has two categories that are both written {repeated}" if repeated else None
    return None


def has_lists(column: pd.Series) -> bool:
    """Return whether any cell is a list, an array or the like, and no mere text of one."""
    may_hold_lists = column.dtype.kind == "O" and not is_text_dtype(column.dtype)
    return may_hold_lists and any(map(is_list_like, column))


def _typed(table: Table, known: Mapping[int, Attribute | None], reading: Reading) -> AttributeTable:
    """Give the columns at these positions the types that are known, or else their own."""
    # The columns are gathered in any order, as CSC blocks.
    blocks = [sparse.csc_matrix((len(table), 0))]
    attributes: dict[int, Attribute] = {}
    candidates = [at for at, attribute in known.items() if _may_be_numeric(attribute)]
    for group, block in _numeric_blocks(table, candidates, reading.decimal):
        blocks.append(block)
        attributes |= {position: Attribute(table.names[position]) for position in group}
    others = {at: attribute for at, attribute in known.items() if at not in attributes}
    for position, (attribute, values) in _typed_one_by_one(table, others, reading):
        blocks.append(sparse_columns(values))
        attributes[position] = attribute

    cells = sparse.hstack(blocks, "csc")
    blocks.clear()
    if list(attributes) != list(known):
        column_of = {position: column for column, position in enumerate(attributes)}
        cells = cells[:, [column_of[position] for position in known]]
    return AttributeTable(table.source, tuple(attributes[at] for at in known), cells, table.lines)


def _numeric_blocks(
    table: Table, positions: Sequence[int], decimal: str | None
) -> Iterator[tuple[list[int], Matrix]]:
    """Yield the columns that are plainly numbers, some at a time: their positions, and as CSC."""
    numeric = [at for at in positions if table.dtypes[at].kind in "biuf"]
    sparse_ones = [at for at in numeric if is_sparse_dtype(table.dtypes[at])]
    dense_ones = [at for at in numeric if not is_sparse_dtype(table.dtypes[at])]
    if sparse_ones:
        block = sparse.csc_matrix(table.frame.iloc[:, sparse_ones].sparse.to_coo(), dtype=float)
        block.eliminate_zeros()
        yield sparse_ones, block
    for group in in_groups(table, dense_ones):
        numbers = table.frame.iloc[:, group].to_numpy(float, na_value=np.nan)
        yield group, sparse_columns(numbers.T)
    for group, numbers in plain_columns(table, positions, decimal):
        yield group, sparse_columns(numbers)


def _typed_one_by_one(
    table: Table, known: Mapping[int, Attribute | None], reading: Reading
) -> Iterator[tuple[int, _Typed]]:
    # These columns wait until all of them have shown which the decimal mark is.
    waiting: dict[int, Cells] = {}
    for position, attribute in known.items():
        typed = _as_declared(table, position, attribute, reading)
        if typed is not None:
            yield position, typed
        else:
            waiting[position] = Cells.of(table.column(position), reading.decimal)
            waiting[position].show_decimal_mark(table)
    decimal = reading.decimal or _decimal_mark(table, reading)
    for position, cells in waiting.items():
        must_be_numeric = known[position] is not None
        yield position, _by_values(table, position, cells, decimal, must_be_numeric, reading)


def _may_be_numeric(known: Attribute | None) -> bool:
    return known is None or (known.values is None and not (known.is_date or known.is_vector))


def _as_declared(
    table: Table, position: int, known: Attribute | None, reading: Reading
) -> _Typed | None:
    """Read a column whose dtype or known type says that it holds no numbers."""
    name, column = table.names[position], table.column(position)
    cause = unusable_dtype(column)
    if cause:
        advice = remedy(table, position, "Convert it to numbers", reading)
        problem = f"{table.source}: '{name}' {cause}. {advice}"
        return Attribute(name, problem=problem), np.full(len(table), np.nan)
    if known is not None and known.is_vector:
        return known, np.full(len(table), np.nan)
    kind = kind_of_lists(column) if known is None else None
    if (kind and not are_categories(column)) or has_lists(column):
        return _of_lists(table, position, kind, reading), np.full(len(table), np.nan)
    values = _declared_values(column) if known is None else known.values
    if values is not None:
        cells = Cells.of(column, reading.decimal)
        positions = _category_positions(cells, values, table.is_categorical(position))
        return known or Attribute(name, values), positions
    if known is not None and known.is_date:
        return _as_dates(table, position, reading.dates or known.date_order)
    if known is None and holds_timestamps(column) and column.notna().any():
        _note_dates(table, name, reading)
        return _as_dates(table, position, None)
    return None


def _decimal_mark(table: Table, reading: Reading) -> str:
    """Tell the mark from the numbers seen so far or, in doubt, from a point in any other column."""
    has_semicolons = table.separator == ";"
    if table.decimals.is_doubtful(has_semicolons):
        no_numbers = {
            bare(name) for name in (*reading.text, reading.group, reading.tag_column) if name
        }
        for position, name in enumerate(table.names):
            if bare(name) not in no_numbers and not table.decimals.point:
                Cells.of(table.column(position)).show_decimal_mark(table, only_points=True)
    return table.decimals.mark(has_semicolons, can_be_named="decimal" in table.options)


def _by_values(
    table: Table, position: int, cells: Cells, decimal: str, must_be_numeric: bool, reading: Reading
) -> _Typed:
    """Read a column as numbers, unless it has more words than numerals."""
    numbers, is_word = _numbers_and_words(cells, decimal)
    if not is_word.any():
        return Attribute(table.names[position]), numbers[cells.codes]
    is_numeral = ~np.isnan(numbers) & ~_are_yes_or_no(cells)
    if must_be_numeric or cells.counts[is_word].sum() <= cells.counts[is_numeral].sum():
        advice = remedy(table, position, _PLAIN_NUMBER, reading)
        attribute = _unusable(table, position, cells, is_word, "is not a number", advice)
        return attribute, numbers[cells.codes]
    return _as_words(table, position, cells, is_word, reading)


def _numbers_and_words(cells: Cells, decimal: str) -> tuple[Array, Array]:
    """Return the different cells as numbers, and mark those that are neither numbers nor gaps."""
    numbers, is_word = cells.numbers.copy(), np.zeros(len(cells.numbers), bool)
    for position, word in cells.words.items():
        number = parse_number(word, decimal)
        if number is None:
            number = TRUTH.get(word.lower())
        if number is not None:
            numbers[position] = number
        elif word.lower() not in MISSING:
            is_word[position] = True
    # Among numbers other than 0, 1 and -1, a T or a "no" is a slip and no truth value.
    if not np.isin(numbers[~np.isnan(numbers)], (0, 1, -1)).all():
        is_word |= _are_yes_or_no(cells)
    return numbers, is_word


def _are_yes_or_no(cells: Cells) -> Array:
    marks = np.zeros(len(cells.numbers), bool)
    for position, word in cells.words.items():
        marks[position] = word.isalpha() and word.lower() in TRUTH
    return marks


def _as_words(
    table: Table, position: int, cells: Cells, is_word: Array, reading: Reading
) -> _Typed:
    """Read a column that is mostly words as a category or, failing that, as dates."""
    name, counts = table.names[position], _value_counts(cells)
    values = tuple(sorted(counts))
    is_quantity = all(map(_QUANTITY.fullmatch, values))
    if not (is_quantity or len(values) > MAX_CATEGORIES or _name_single_rows(counts, len(table))):
        if are_dates(values):
            table.source.notes.append(dates_as_category(table.source.file_name, name))
        elif "text" in table.options and is_prose(values, min_words=5):
            table.source.notes.append(prose_as_category(table.source.file_name, name))
        positions = _category_positions(cells, values, table.is_categorical(position))
        return Attribute(name, values), positions
    if are_dates(values):
        _note_dates(table, name, reading)
        return _as_dates(table, position, reading.dates, cells)
    if is_quantity:
        cause, mend = "has a unit, or is not one number", None
    else:
        cause = f"is one of {len(values)} different texts, too many to one-hot encode"
        mend = other_role(table, name, counts, reading)
    advice = remedy(table, position, mend or _PLAIN_NUMBER, reading)
    return _unusable(table, position, cells, is_word, cause, advice), np.full(len(table), np.nan)


def _as_dates(table: Table, position: int, order: str | None, cells: Cells | None = None) -> _Typed:
    column, name = table.column(position), table.names[position]
    if holds_timestamps(column):
        return Attribute(name, is_date=True), days_of(column)
    days, order = read_dates(table, name, cells or Cells.of(column), order)
    return Attribute(name, is_date=True, date_order=order), days


def _note_dates(table: Table, name: str, reading: Reading) -> None:
    could_be_time = reading.time is None and "time" in table.options
    table.source.notes.append(dates_as_feature(table.source.file_name, name, could_be_time))


# Categories


def _value_counts(cells: Cells) -> Counter[str]:
    """Count the rows that have each value, whatever its case, and pass over the gaps."""
    counts: Counter[str] = Counter()
    for text, count in zip(cells.texts, cells.counts.tolist(), strict=True):
        value = bare(text)
        if value not in MISSING:
            counts[value] += count
    return counts


def _declared_values(column: pd.Series) -> tuple[str, ...] | None:
    """Return the values that occur in a declared category, unless they are just a yes and a no."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return None
    values = sorted({as_text(value) for value in column.dropna().unique()})
    meanings = {TRUTH.get(value.lower()) for value in values}
    is_flag = None not in meanings and len(meanings) == len(values)
    return None if is_flag else tuple(values)


def _with_values_of(table: Table, position: int, attribute: Attribute) -> Attribute:
    """Add the values that only this table has to a category."""
    if attribute.values is None:
        return attribute
    column = table.column(position)
    own = _declared_values(column) or _value_counts(Cells.of(column))
    return replace(attribute, values=tuple(sorted({*attribute.values, *own})))


def _name_single_rows(counts: Counter[str], n_rows: int) -> bool:
    """Tell names or addresses, which a model would disclose, from categories that rows share."""
    n_single = sum(count == 1 for count in counts.values())
    return n_single == n_rows > 3 or (n_single >= 20 and 2 * n_single > counts.total())


def _category_positions(cells: Cells, values: Sequence[str], is_declared: bool) -> Array:
    """Return each row's position among the values. Any other value gets the one past the last.

    A cell is matched as it is written, or else whatever its case. Where the column `is_declared`
    a category, no spelling means a gap, and 7.0 is not 7.
    """
    exact = {value: position for position, value in enumerate(values)}
    n_alike = Counter(map(bare, values))
    loose = {bare(value): exact[value] for value in values if n_alike[bare(value)] == 1}

    def position_of(written: str | None, text: str) -> float:
        if written is None:
            return np.nan
        if written in exact:
            return exact[written]
        if is_declared:
            return loose.get(bare(written), len(values))
        for spelling in (written.strip(), text):
            if spelling in exact:
                return exact[spelling]
        return loose.get(bare(text), np.nan if bare(text) in MISSING else len(values))

    return np.array(list(map(position_of, cells.spellings, cells.texts)), float)[cells.codes]


# Columns that cannot be used


def _unusable(
    table: Table, position: int, cells: Cells, is_word: Array, cause: str, advice: str
) -> Attribute:
    """Describe a column by the first of its words."""
    name, row = table.names[position], int(is_word[cells.codes].argmax())
    cell = cells.texts[cells.codes[row]][:40]
    problem = f"{table.place(row)}: {cell!r}, in the column '{name}', {cause}. {advice}"
    return Attribute(name, problem=problem)


def _of_lists(table: Table, position: int, kind: str | None, reading: Reading) -> Attribute:
    """Describe a column that has lists, of the `kind` that `kind_of_lists` found."""
    name, column = table.names[position], table.column(position)
    if kind == "numbers":
        cause, mend = "holds lists of numbers", "Give each number a column"
    elif kind == "other":
        cause = "holds lists, and not of numbers"
        mend = "Give each row a flat list of numbers or a single text"
    else:
        cause, mend = "holds lists among other values", "Write a plain value"
    is_shown = (not is_blank(cell) if kind else is_list_like(cell) for cell in column)
    row = next(row for row, shown in enumerate(is_shown) if shown)
    problem = f"{table.place(row)}: '{name}' {cause}. {remedy(table, position, mend, reading)}"
    return Attribute(name, problem=problem, is_vector=kind == "numbers")
