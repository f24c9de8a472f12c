"""Whether a sheet's column holds numbers, categories or dates, as told from its values."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare
from mlbench.data.readers.tables.dates import are_dates, read_dates
from mlbench.data.readers.tables.encoding import (
    MISSING,
    Attribute,
    AttributeTable,
    sparse_column,
    with_columns,
)
from mlbench.data.readers.tables.hints import note_category, other_role
from mlbench.data.readers.tables.numerals import decimal_mark, parse_numeral
from mlbench.data.readers.tables.sheet import TRUTH, Sheet

MAX_CATEGORIES = 100

# A price, a share, a date or a time of day, which one-hot encoding would ruin.
_QUANTITY = re.compile(r"[(+-]?[$€£¥]?\s?[+-]?\d[\d.,\s]*[%$€£¥)]?|\d+([-/.:]\d+){2}.*")


def typed_tables(
    sheets: Sequence[Sheet], columns: Sequence[int], reading: Reading
) -> list[AttributeTable]:
    """Type these columns by the training sheet's values, and read the other sheets' alike.

    Of three sheets, the second holds validation rows, whose categories count as the first's do.
    """
    first = _typed(sheets[0], columns, reading, [None] * len(columns))
    known = first.attributes
    if len(sheets) == 3:
        pairs = zip(columns, known, strict=True)
        known = tuple(_with_values_of(sheets[1], index, attribute) for index, attribute in pairs)
        if known != first.attributes:
            retyped = _typed(sheets[0], columns, reading, known)
            first = replace(retyped, attributes=known)
    return [first, *(_typed(sheet, columns, reading, known) for sheet in sheets[1:])]


def _with_values_of(sheet: Sheet, index: int, attribute: Attribute) -> Attribute:
    """Add the values that only this sheet has to a category."""
    if attribute.values is None:
        return attribute
    own = _declared_values(sheet, index) or set(map(bare, sheet.strings(index))) - MISSING
    return replace(attribute, values=tuple(sorted({*attribute.values, *own})))


def typed_as(sheet: Sheet, columns: Mapping[int, Attribute], reading: Reading) -> AttributeTable:
    """Read these columns, whose types are known."""
    table = _typed(sheet, list(columns), reading, list(columns.values()))
    for attribute in table.attributes:
        if attribute.problem:
            raise InputError(attribute.problem)
    return table


def _typed(
    sheet: Sheet, columns: Sequence[int], reading: Reading, known: Sequence[Attribute | None]
) -> AttributeTable:
    """Give the columns types: those that are `known` from the training file, or their own."""
    categories = {
        index: _declared_values(sheet, index) if in_training is None else in_training.values
        for index, in_training in zip(columns, known, strict=True)
    }
    # A category that is taken as it is written says nothing of the decimal mark.
    parsed = [index for index in columns if not (sheet.spellings and categories[index])]
    decimal = reading.decimal or decimal_mark(sheet, parsed)
    lowered = [text.lower() for text in sheet.vocabulary]
    numerals = [parse_numeral(text, decimal) for text in sheet.vocabulary]
    values = np.array(
        [TRUTH.get(t) if n is None else n for t, n in zip(lowered, numerals, strict=True)], float
    )
    is_word = np.isnan(values) & [text not in MISSING for text in lowered]
    is_word[0] = False
    is_truth = np.array([text in TRUTH and text.isalpha() for text in lowered])

    has_text = np.diff(sheet.texts.indptr) > 0
    attributes, converted = [], {}
    for position, (index, in_training) in enumerate(zip(columns, known, strict=True)):
        attribute = Attribute(sheet.names[index])
        if index in sheet.problems:
            problem = f"{sheet.source}: '{attribute.name}' {sheet.problems[index]}."
            remedy = _remedy(sheet, attribute.name, "Convert it to numbers")
            attribute = Attribute(attribute.name, None, f"{problem} {remedy}")
        elif (allowed := categories[index]) is not None:
            attribute = in_training or Attribute(attribute.name, allowed)
            converted[position] = sparse_column(_places(sheet, index, allowed))
        elif in_training is not None and in_training.is_date:
            attribute, cells = _as_dates(sheet, index, reading.dates or in_training.date_order)
            converted[position] = sparse_column(cells)
        elif has_text[index]:
            cells, texts = sheet.column(index)
            cells, words = np.where(texts > 0, values[texts], cells), is_word[texts]
            is_numeral = ~np.isnan(cells) & ~is_truth[texts]
            past_binary = (is_numeral & (cells != 0) & (np.abs(cells) != 1)).any()
            if past_binary:
                words = words | is_truth[texts]
            if in_training is None and words.sum() > is_numeral.sum():
                attribute, cells = _as_words(sheet, index, int(words.argmax()), reading)
            elif words.any():
                attribute = _unusable(sheet, index, int(words.argmax()), "is not a number")
            converted[position] = sparse_column(cells)
        attributes.append(attribute)
    matrix = with_columns(sheet.numbers[:, list(columns)], converted)
    return AttributeTable(sheet.source, tuple(attributes), matrix, sheet.line_numbers)


def _declared_values(sheet: Sheet, index: int) -> tuple[str, ...] | None:
    """Return the values that occur in a declared category, unless they are just a yes and a no."""
    if sheet.spellings is None or index not in sheet.categorical:
        return None
    values = sorted(value for value in set(sheet.spellings(index)) if value is not None)
    meanings = {TRUTH.get(value.lower()) for value in values}
    is_flag = None not in meanings and len(meanings) == len(values)
    return None if is_flag else tuple(values)


def _as_words(
    sheet: Sheet, index: int, first_word: int, reading: Reading
) -> tuple[Attribute, Array]:
    """Read a column that is mostly not numbers as a category or, failing that, as dates."""
    name, strings = sheet.names[index], sheet.strings(index)
    values = tuple(sorted(set(map(bare, set(strings))) - MISSING))
    is_quantity = all(map(_QUANTITY.fullmatch, values))
    if not (is_quantity or len(values) > MAX_CATEGORIES or _name_single_rows(values, strings)):
        note_category(sheet, name, values)
        return Attribute(name, values), _places(sheet, index, values)
    if are_dates(values):
        sheet.source.note(_dates_note(sheet, name, reading))
        return _as_dates(sheet, index, reading.dates)
    if is_quantity:
        attribute = _unusable(sheet, index, first_word, "has a unit, or is not one number")
    else:
        cause = f"is one of {len(values)} different texts, too many to one-hot encode"
        attribute = _unusable(sheet, index, first_word, cause, other_role(sheet, index))
    return attribute, np.full(len(strings), np.nan)


def _name_single_rows(values: Sequence[str], strings: Sequence[str]) -> bool:
    """Tell names or addresses, which a model would disclose, from categories that rows share."""
    counts = Counter(map(bare, strings))
    n_single = sum(counts[value] == 1 for value in values)
    n_filled = sum(counts[value] for value in values)
    return n_single == len(strings) > 3 or (n_single >= 20 and 2 * n_single > n_filled)


def _as_dates(sheet: Sheet, index: int, order: str | None) -> tuple[Attribute, Array]:
    days, order = read_dates(sheet, index, order)
    return Attribute(sheet.names[index], is_date=True, date_order=order), days


def _dates_note(sheet: Sheet, name: str, reading: Reading) -> str:
    note = f"'{name}' holds dates, and is used as a feature, in days since 1970."
    if reading.time is not None or "time" not in sheet.options:
        return note
    return f"{note} {option('time', name, quote=True)} trains on the past and tests on the rest."


def _places(sheet: Sheet, index: int, values: Sequence[str]) -> Array:
    """Return each cell's place among the values. Any other value gets the place past the last."""
    exact = {value: at for at, value in enumerate(values)}
    alike = Counter(map(bare, values))
    loose = {bare(value): at for value, at in exact.items() if alike[bare(value)] == 1}

    def place(written: str | None, text: str) -> float:
        if written is None:
            return np.nan
        if written in exact:
            return exact[written]
        if index in sheet.categorical:
            return loose.get(bare(written), len(values))
        other = np.nan if bare(text) in MISSING else len(values)
        return exact.get(text, loose.get(bare(text), other))

    strings = sheet.strings(index)
    cells = list(zip(sheet.spellings(index) if sheet.spellings else strings, strings, strict=True))
    places = {cell: place(*cell) for cell in set(cells)}
    return np.array([places[cell] for cell in cells], float)


def _unusable(sheet: Sheet, index: int, row: int, cause: str, mend: str | None = None) -> Attribute:
    name, line = sheet.names[index], sheet.source.line(sheet.line_numbers[row])
    cell = sheet.strings(index)[row][:40]
    remedy = _remedy(sheet, name, mend or "Write a plain number")
    problem = f"{sheet.source}, {line}: {cell!r}, in the column '{name}', {cause}. {remedy}"
    return Attribute(name, None, problem)


def _remedy(sheet: Sheet, name: str, mend: str) -> str:
    if "drop" not in sheet.options:
        return f"{mend}."
    return f"{mend}, or leave the column out with {option('drop', name, quote=True)}."
