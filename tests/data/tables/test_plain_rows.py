"""What pandas parses is what the csv module and `float` give, row by row."""

import csv
import io
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlbench import InputError
from mlbench._utils.files.sources import Source
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables import sheet as sheets

ODD = [
    *("", "NA", "nan", "inf", "-Infinity", "1e400", "1e-320", "1e", "1d5", "0x10", "1_0", "+1"),
    *("-0", "- 1", " 3 ", "007", "1.", ".5", "1,5", "1.250", "True", "false", "9007199254740993"),
    *("18446744073709551615", "9" * 23, "\N{MINUS SIGN}2", "\u0661", "\t1", "1\x0b", "1\xa0"),
    *('a"b', "x\ny", "#c", "1\x002", "\ufeff1", "'q'", "a b", "0.1000000000000000055511"),
]


def outcome(text, /, **options):
    try:
        sheet = sheets.read_sheet(Source.of_bytes("t", "t", text.encode()), Reading(**options))
    except InputError as error:
        return str(error)
    cells = (matrix.toarray().tolist() for matrix in (sheet.numbers, sheet.texts))
    lines = sheet.line_numbers, sheet.empty_lines, sheet.first_point, sheet.sure_of_point
    return sheet.names, *cells, sheet.vocabulary, sheet.tags, *lines


def assert_same_as_row_by_row(text, /, **options):
    parsed = outcome(text, **options)
    with mock.patch.object(sheets, "plain_lines", return_value=None):
        assert parsed == outcome(text, **options)


def written(rows, separator=",", quoting=csv.QUOTE_MINIMAL):
    """Put the rows below the first ones, which decide the layout and the decimal mark."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerows([["a", "b", "t"], *[["0.5", "1", "x"]] * 60, *rows])
    return text.getvalue()


@pytest.mark.parametrize("cell", ODD)
def test_an_odd_cell_reads_alike(cell):
    assert_same_as_row_by_row(written([[cell, cell, cell], ["2.5", cell, "1"]]), labels="tags:t")


@pytest.mark.parametrize("separator", ",;\t| ")
@pytest.mark.parametrize(
    "line", ["", " ", ",,", '"",""', "1,2", "1,,2", "1,2,3,", "1,2,3,4", '1,"2,3', '1, "2,3"']
)
def test_an_odd_line_reads_alike(line, separator):
    assert_same_as_row_by_row(written([], separator) + f"{line}\n4,5,6".replace(",", separator))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.lists(st.sampled_from(ODD) | st.floats().map(repr), min_size=3, max_size=3)),
    st.sampled_from(",;\t| "),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([{}, {"decimal": "comma"}, {"text": ("t",), "labels": "tags:t"}]),
)
def test_any_table_reads_alike(rows, separator, quoting, options):
    assert_same_as_row_by_row(written(rows, separator, quoting), **options)


def test_pandas_reads_a_plain_tables_numbers_exactly(monkeypatch):
    monkeypatch.setattr(sheets, "_BLOCK_CELLS", 150)
    monkeypatch.delattr(sheets, "_blocks")
    values = np.random.default_rng(0).normal(size=(200, 3)) * [1e-200, 1, 1e200]
    assert outcome(written(values.tolist()))[1][60:] == values.tolist()
