"""What pyarrow parses is what the csv module and `float` give, row by row."""

import csv
import io
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlbench import InputError, load_dataset
from mlbench.data.files import streams
from mlbench.data.files.sources import Source
from mlbench.data.readers.options import Reading
from mlbench.data.readers.recognition import read_cells, read_table
from mlbench.data.readers.tables import column_types, csv_file
from mlbench.data.readers.tables.column_types import typed_tables
from tests.writers import workbook_of, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ODD = [
    *("", "NA", "nan", "inf", "-Infinity", "1e400", "1e-320", "1e", "1d5", "0x10", "1_0", "+1"),
    *("-0", "- 1", " 3 ", "007", "1.", ".5", "1,5", "1.250", "True", "false", "9007199254740993"),
    *("18446744073709551615", "9" * 23, "\N{MINUS SIGN}2", "\u0661", "\t1", "1\x0b", "1\xa0"),
    *('a"b', "x\ny", "#c", "1\x002", "\ufeff1", "'q'", "a b", "0.1000000000000000055511"),
]


def outcome(text, /, **options):
    """Return a file's cells and lines, and its columns once they are typed, or else the error."""
    reading = Reading(**options)
    try:
        table = read_table(Source.of_bytes("t", "t", text.encode()), reading)
        (typed,) = typed_tables([table], [0, 1], reading)
    except InputError as error:
        return str(error)
    cells = table.names, table.frame.to_numpy().tolist(), table.lines, table.empty_lines
    return *cells, typed.attributes, repr(typed.cells.toarray().tolist())


def assert_same_as_row_by_row(text, /, **options):
    parsed = outcome(text, **options)
    with (
        mock.patch.object(csv_file, "_parse_regular_rows", return_value=None),
        mock.patch.object(column_types, "plain_columns", return_value=()),
    ):
        assert parsed == outcome(text, **options)


def written(rows, separator=",", quoting=csv.QUOTE_MINIMAL):
    """Put the rows below the first ones, which decide the layout."""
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


@pytest.mark.parametrize("gap", ["0", "", " NA"])
def test_numbers_are_read_exactly(tmp_path, monkeypatch, gap):
    monkeypatch.setattr(streams, "PART_SIZE", 2000)
    values = np.random.default_rng(0).normal(size=(200, 2)) * [1e-200, 1e200]
    text = written([*([*row, "x"] for row in values.tolist()), [gap, gap, "x"]])
    data = load_dataset(write(tmp_path / "t.csv", text), labels="tags:t")
    assert data.X_train[60:-1].tolist() == values.tolist()


@pytest.mark.parametrize("size", [40, 75, 130])
def test_batches_may_end_within_a_quoted_cell_or_among_empty_rows(monkeypatch, size):
    text = "a,b,t\n" + '1,2,"x\ny\n\nz"\n,,\n\n3,4,x\n5,6,y\n,,\n' * 30
    whole = outcome(text)
    monkeypatch.setattr(streams, "PART_SIZE", size)
    assert outcome(text) == whole
    assert (whole[2][:4], whole[3][:2]) == ([2, 8, 9, 11], [6, 10])


@pytest.mark.parametrize("last", ["1", "07", "x", ""])
def test_a_column_of_digits_may_turn_out_to_hold_more(tmp_path, monkeypatch, last):
    monkeypatch.setattr(streams, "PART_SIZE", 200)
    text = "a,b,t\n" + "0,1,x\n1,0,y\n" * 40 + f"{last},1,x\n"
    table = read_table(Source.of_file(write(tmp_path / "t.csv", text)), Reading())
    assert table.written(0) == ["0", "1"] * 40 + [last]
    assert table.written(1) == ["1", "0"] * 40 + ["1"]


@pytest.mark.parametrize("cell", ["2.5", "", "NA", "red", "1,5"])
def test_a_short_and_wide_file_reads_as_a_long_one_does(monkeypatch, cell):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 400))).add_prefix("f")
    frame.insert(150, "odd", cell)
    frame["t"] = ["x", "y"] * 6
    text = frame.to_csv(index=False).replace("\n", "\n,,\n", 2)

    def read():
        reading = Reading(labels="tags:t")
        try:
            table = read_table(Source.of_bytes("t", "t", text.encode()), reading)
            (typed,) = typed_tables([table], range(401), reading)
        except InputError as error:
            return str(error)
        return table.lines, table.empty_lines, typed.attributes, typed.cells.toarray().tobytes()

    as_strings = read()
    monkeypatch.setattr(csv_file, "_FEW_LINES", 0)
    assert read() == as_strings


def test_true_and_one_are_different_categories():
    frame = pd.DataFrame({"c": [True, 1, "a", "b", "b"] * 4, "t": ["x", "y"] * 10})
    assert load_dataset(frame, labels="tags:t").feature_names == ("c=1", "c=a", "c=b", "c=true")


@pytest.mark.parametrize(
    ("content", "lines", "cells"),
    [
        ("Title\n\nm,f1\na,0.50\n", [1, 3, 4], [["Title", None], ["m", "f1"], ["a", "0.50"]]),
        (workbook_of(a=[[], ["m", "f1"], ["a", 0.5]]), [2, 3], [["m", "f1"], ["a", "0.5"]]),
        (pd.DataFrame({"m": ["a"], "f1": [0.5]}).to_parquet(), [0, 1], [["m", "f1"], ["a", "0.5"]]),
    ],
    ids=["csv", "workbook", "parquet"],
)
def test_any_table_gives_its_cells_with_no_header_taken(tmp_path, content, lines, cells):
    frame = read_cells(Source.of_file(write(tmp_path / "t", content)))
    assert (frame.index.tolist(), frame.to_numpy().tolist()) == (lines, cells)
