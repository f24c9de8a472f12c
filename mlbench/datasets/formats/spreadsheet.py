"""Datasets in CSV or TSV files, whose columns' types come from their values."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from mlbench.arrays import Array
from mlbench.datasets.dataset import Dataset
from mlbench.datasets.formats.assembly import assemble
from mlbench.datasets.formats.columns import (
    bare,
    choose_features,
    choose_labels,
    find_column,
    require_same_columns,
)
from mlbench.datasets.formats.encoding import Attribute, Table, encode_features, encode_labels
from mlbench.datasets.formats.numerals import decimal_mark, parse_numeral
from mlbench.datasets.formats.options import Reading
from mlbench.datasets.formats.sheet import MISSING, TRUTH, Sheet, read_sheet
from mlbench.datasets.formats.tags import split_tags, tag_matrices
from mlbench.errors import InputError
from mlbench.io.sources import Source

MAX_CATEGORIES = 100

# A price, a share, a date or a time, which one-hot encoding would ruin.
_QUANTITY = re.compile(r"[(+-]?[$€£¥]?\s?[+-]?\d[\d.,\s]*[%$€£¥)]?|\d+([-/.:]\d+){2}.*")


def read_spreadsheets(sources: Sequence[Source], reading: Reading) -> Dataset:
    sheets = [read_sheet(source, reading) for source in sources]
    train, source = sheets[0], sources[0]
    for test in sheets[1:]:
        names = ([f"'{name}'" for name in sheet.names] for sheet in (train, test))
        require_same_columns(source, test.source, test.first_line, *names)
    unused = {find_column(source, train.names, name) for name in reading.drop}
    unused.update(_unnamed(sheets))
    if reading.tag_column is not None:
        unused.add(find_column(source, train.names, reading.tag_column))
    kept = [at for at in range(len(train.names)) if at not in unused]
    if not kept:
        raise InputError(f"{source}: no column is left as a feature. Check the separator.")

    tables: list[Table] = []
    for sheet in sheets:
        known = tables[0].attributes if tables else [None] * len(kept)
        tables.append(_typed(sheet, kept, reading.decimal or decimal_mark(sheet, kept), known))
    if reading.tag_column is None:
        labels = choose_labels(tables[0], reading.labels)
        all_labels = [encode_labels(table, labels) for table in tables]
        label_names = [tables[0].attributes[at].name for at in labels]
    else:
        tags = [split_tags(s.source, s.tags, s.line_numbers) for s in sheets]
        labels, (all_labels, label_names) = [], tag_matrices(source, tags)
    features = choose_features(tables[0], set(labels))
    matrices, headings = zip(*(encode_features(table, features) for table in tables), strict=True)
    if encoded := [each.name for each in tables[0].attributes if each.values is not None]:
        source.note(f"these text columns were one-hot encoded: {', '.join(encoded)}.")
    halves = list(zip(matrices, all_labels, strict=True))
    return assemble(sources, halves, label_names, headings[0], len(features))


def numeric_table(sheet: Sheet, reading: Reading) -> Table:
    """Read every column as numbers, but for row names and whichever of the dropped it has."""
    unused = {at for at, name in enumerate(sheet.names) if bare(name) in map(bare, reading.drop)}
    unused.update(_unnamed([sheet]))
    kept = {at: Attribute(name) for at, name in enumerate(sheet.names) if at not in unused}
    if not kept:
        raise InputError(f"{sheet.source}: no column is left. Check the separator.")
    return typed_as(sheet, kept, reading)


def typed_as(sheet: Sheet, columns: Mapping[int, Attribute], reading: Reading) -> Table:
    """Read these columns, whose types are known."""
    decimal = reading.decimal or decimal_mark(sheet, columns)
    table = _typed(sheet, list(columns), decimal, list(columns.values()))
    for attribute in table.attributes:
        if attribute.problem:
            raise InputError(attribute.problem)
    return table


def _unnamed(sheets: Sequence[Sheet]) -> list[int]:
    """Find the row names that pandas and R write first, and the gap after a last separator."""
    names, unused = sheets[0].names, []
    if names[0] in ("", "Unnamed: 0"):
        sheets[0].source.note("its first column has no name, and was taken for row names.")
        unused.append(0)
    for at in reversed(range(len(names))):
        if names[at] not in ("", str(at + 1)) or any(any(each.strings(at)) for each in sheets):
            break
        unused.append(at)
    return unused


def _typed(
    sheet: Sheet, columns: Sequence[int], decimal: str, known: Sequence[Attribute | None]
) -> Table:
    """Give the columns types: those that are `known` from the training file, or their own."""
    lowered = [text.lower() for text in sheet.vocabulary]
    numerals = [parse_numeral(text, decimal) for text in sheet.vocabulary]
    values = np.array(
        [TRUTH.get(t) if n is None else n for t, n in zip(lowered, numerals, strict=True)], float
    )
    is_word = np.isnan(values) & [text not in MISSING for text in lowered]
    is_word[0] = False
    is_truth = np.array([text in TRUTH and text.isalpha() for text in lowered])

    attributes, stored = [], []
    for index, in_training in zip(columns, known, strict=True):
        cells, texts = sheet.column(index)
        attribute, words = Attribute(sheet.names[index]), is_word[texts]
        cells = np.where(texts > 0, values[texts], cells)
        is_numeral = ~np.isnan(cells) & ~is_truth[texts]
        if (is_numeral & (cells != 0) & (np.abs(cells) != 1)).any():
            words = words | is_truth[texts]
        if in_training is not None and in_training.values is not None:
            attribute, cells = in_training, _places(sheet, index, in_training.values)
        elif words.any():
            mostly_words = words.sum() > (is_numeral.sum() if is_numeral.any() else 0)
            if in_training is None and mostly_words:
                attribute, cells = _as_category(sheet, index, int(words.argmax()))
            else:
                attribute = _unusable(sheet, index, int(words.argmax()), "is not a number")
        attributes.append(attribute)
        stored.append((rows := np.flatnonzero(cells), cells[rows]))
    row_lists, value_lists = zip(*stored, strict=True)
    matrix = sparse.csc_matrix(
        (
            np.concatenate(value_lists),
            np.concatenate(row_lists),
            np.cumsum([0, *map(len, row_lists)]),
        ),
        shape=(len(sheet.line_numbers), len(columns)),
    )
    return Table(sheet.source, tuple(attributes), matrix, sheet.line_numbers)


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
    """A value that the training rows lack gets a place past the last, and so no column."""
    place = dict.fromkeys(MISSING, np.nan) | {value: at for at, value in enumerate(values)}
    return np.array([place.get(bare(text), len(values)) for text in sheet.strings(index)], float)


def _unusable(sheet: Sheet, index: int, row: int, cause: str) -> Attribute:
    name = sheet.names[index]
    problem = (
        f"{sheet.source}, line {sheet.line_numbers[row]}: {sheet.strings(index)[row][:40]!r}, in "
        f"the column '{name}', {cause}. Write a plain number, or leave the column out with "
        f"--drop '{name}'."
    )
    return Attribute(name, None, problem)
