"""Datasets in CSV files, TSV files or DataFrames, whose columns' types come from their values."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from mlbench.arrays import Array
from mlbench.datasets.dataset import Dataset
from mlbench.datasets.formats.assembly import assemble
from mlbench.datasets.formats.columns import (
    bare,
    choose_features,
    choose_labels,
    require_same_columns,
)
from mlbench.datasets.formats.encoding import (
    Attribute,
    AttributeTable,
    encode_labels,
    sparse_column,
    typed_features,
    with_columns,
)
from mlbench.datasets.formats.numerals import decimal_mark, parse_numeral
from mlbench.datasets.formats.options import Reading
from mlbench.datasets.formats.roles import find_roles, read_groups, read_times
from mlbench.datasets.formats.sheet import MISSING, TRUTH, Sheet, read_sheet
from mlbench.datasets.formats.tags import split_tags, tag_matrices
from mlbench.datasets.schema import FeatureTable, Schema
from mlbench.errors import InputError
from mlbench.io.sources import Source
from mlbench.wording import option

MAX_CATEGORIES = 100

# A price, a share, a date or a time, which one-hot encoding would ruin.
_QUANTITY = re.compile(r"[(+-]?[$€£¥]?\s?[+-]?\d[\d.,\s]*[%$€£¥)]?|\d+([-/.:]\d+){2}.*")


def read_spreadsheets(sources: Sequence[Source], reading: Reading) -> Dataset:
    """Read a CSV or TSV file, and perhaps another of test rows."""
    return dataset_of_sheets([read_sheet(source, reading) for source in sources], reading)


def dataset_of_sheets(sheets: Sequence[Sheet], reading: Reading) -> Dataset:
    """Choose the labels and the features of a training sheet and any test sheet."""
    train, source = sheets[0], sheets[0].source
    for test in sheets[1:]:
        names = ([f"'{name}'" for name in sheet.names] for sheet in (train, test))
        require_same_columns(source, test.source, test.first_line, *names)
    if reading.tag_separator is not None and reading.tag_column is None:
        raise InputError(
            f"{source}: {option('tag-separator')} needs a column of tags. Name it with "
            f"{option('labels', 'tags:COLUMN')}."
        )
    roles = find_roles(train, reading)
    unused = {*roles, *_unnamed(sheets, roles)}
    kept = [at for at in range(len(train.names)) if at not in unused]
    if not kept and not reading.text:
        remedy = "Check the separator" if train.delimiter else "Add one, or drop fewer"
        raise InputError(f"{source}: no column is left as a feature. {remedy}.")

    tables = typed_tables(sheets, kept, reading)
    if reading.tag_column is None:
        labels = choose_labels(tables[0], reading.labels)
        all_labels = [encode_labels(table, labels) for table in tables]
        label_names = [tables[0].attributes[at].name for at in labels]
    else:
        tags = [split_tags(s.source, s.tags, s.line_numbers, reading.tag_separator) for s in sheets]
        labels, (all_labels, label_names) = [], tag_matrices(source, tags)
    features = choose_features(tables[0], set(labels))
    if features or not reading.text:
        typed = [typed_features(table, features) for table in tables]
    else:
        typed = [FeatureTable(Schema(()), np.zeros((len(Y), 0))) for Y in all_labels]
    encoded = [
        each.name
        for at, each in zip(kept, tables[0].attributes, strict=True)
        if each.values is not None and at not in train.categorical
    ]
    if encoded:
        source.note(f"these text columns were one-hot encoded: {', '.join(encoded)}.")
    halves = [(half.values, Y) for half, Y in zip(typed, all_labels, strict=True)]
    column = {role: at for at, role in roles.items()}
    return assemble(
        [sheet.source for sheet in sheets],
        halves,
        label_names,
        typed[0].schema,
        texts={
            train.names[at]: [sheet.written(at) for sheet in sheets]
            for at, role in roles.items()
            if role == "text"
        },
        groups=[read_groups(s, column["group"]) for s in sheets] if "group" in column else None,
        times=[read_times(s, column["time"]) for s in sheets] if "time" in column else None,
    )


def typed_tables(
    sheets: Sequence[Sheet], columns: Sequence[int], reading: Reading
) -> list[AttributeTable]:
    """Type these columns by the training sheet's values, and read any test sheet's alike."""
    tables: list[AttributeTable] = []
    for sheet in sheets:
        known = tables[0].attributes if tables else [None] * len(columns)
        tables.append(_typed(sheet, columns, reading, known))
    return tables


def numeric_table(sheet: Sheet, reading: Reading) -> AttributeTable:
    """Read every column as numbers, but for row names and whichever of the dropped it has."""
    unused = {at for at, name in enumerate(sheet.names) if bare(name) in map(bare, reading.drop)}
    unused.update(_unnamed([sheet], {}))
    kept = {at: Attribute(name) for at, name in enumerate(sheet.names) if at not in unused}
    if not kept:
        raise InputError(f"{sheet.source}: no column is left. Check the separator.")
    return typed_as(sheet, kept, reading)


def typed_as(sheet: Sheet, columns: Mapping[int, Attribute], reading: Reading) -> AttributeTable:
    """Read these columns, whose types are known."""
    table = _typed(sheet, list(columns), reading, list(columns.values()))
    for attribute in table.attributes:
        if attribute.problem:
            raise InputError(attribute.problem)
    return table


def _unnamed(sheets: Sequence[Sheet], roles: Mapping[int, str]) -> list[int]:
    """Find the row names that pandas and R write first, and the gap after a last separator."""
    names, unused = sheets[0].names, []
    if names[0] in ("", "Unnamed: 0") and roles.get(0, "drop") == "drop":
        sheets[0].source.note("its first column has no name, and was taken for row names.")
        unused.append(0)
    for at in reversed(range(len(names))):
        if names[at] not in ("", str(at + 1)) or any(any(each.strings(at)) for each in sheets):
            break
        unused.append(at)
    return unused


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
        elif has_text[index]:
            cells, texts = sheet.column(index)
            cells, words = np.where(texts > 0, values[texts], cells), is_word[texts]
            is_numeral = ~np.isnan(cells) & ~is_truth[texts]
            past_binary = (is_numeral & (cells != 0) & (np.abs(cells) != 1)).any()
            if past_binary:
                words = words | is_truth[texts]
            if in_training is None and words.sum() > is_numeral.sum():
                attribute, cells = _as_category(sheet, index, int(words.argmax()))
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


def _as_category(sheet: Sheet, index: int, first_word: int) -> tuple[Attribute, Array]:
    strings = sheet.strings(index)
    values = tuple(sorted(set(map(bare, set(strings))) - MISSING))
    if all(map(_QUANTITY.fullmatch, values)):
        cause = "has a unit or is a date"
    elif len(values) > MAX_CATEGORIES or len(values) == len(strings) > 3:
        cause = f"is one of {len(values)} different texts, too many to one-hot encode"
    else:
        return Attribute(sheet.names[index], values), _places(sheet, index, values)
    return _unusable(sheet, index, first_word, cause), np.full(len(strings), np.nan)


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


def _unusable(sheet: Sheet, index: int, row: int, cause: str) -> Attribute:
    name, line = sheet.names[index], sheet.source.line(sheet.line_numbers[row])
    cell, remedy = sheet.strings(index)[row][:40], _remedy(sheet, name, "Write a plain number")
    problem = f"{sheet.source}, {line}: {cell!r}, in the column '{name}', {cause}. {remedy}"
    return Attribute(name, None, problem)


def _remedy(sheet: Sheet, name: str, mend: str) -> str:
    if "drop" not in sheet.options:
        return f"{mend}."
    return f"{mend}, or leave the column out with {option('drop', name, quote=True)}."
