"""A stray quote never takes in rows, and a quoted text may have any number of lines."""

import re
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlbench import InputError, load_dataset
from mlbench.data.files import streams
from mlbench.data.files.sources import Source
from mlbench.data.readers.options import Reading
from mlbench.data.readers.recognition import read_table
from mlbench.data.readers.tables.csv_file import read_batches
from tests.writers import write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LAYOUTS = ["id body tags", "body tags", "tags body", "id tags body", "key body", "body size tags"]
TEXTS = [
    "Hi John,\nThanks",
    "Hi John,\n\nthe invoice is late, again.\nPlease help,\nBob",
    "Hello\nThanks, Bob",
    "It costs 1,000\nor more",
    "def f(a,b):\n    return g(a,b)",
    "my export:\nname,age,city\nbob,3,paris\nann,4,rome\nthanks",
    "1,2,3\n4,5,6\n7,8,9",
    "a\tb\n1\t2\n3\t4",
    'he wrote\n"a,b"\nand left',
    str(np.linspace(0, 1, 40)),
    repr(np.linspace(0, 1, 40)),
]


def frame_of(layout, n_rows=100):
    random = np.random.default_rng(0)
    columns = {
        "id": [f"T{at:04}" for at in range(n_rows)],
        "key": [str(UUID(bytes=random.bytes(16))) for _ in range(n_rows)],
        "body": [f"some words {at}" for at in range(n_rows)],
        "size": random.normal(size=n_rows).astype(str),
        "tags": random.choice(["late", "billing;late", "login"], n_rows),
    }
    return pd.DataFrame(columns)[layout.split()]


def with_stray_quotes(frame, first, last, separator=","):
    frame = frame.copy()
    frame.loc[first, "body"] = '"' + frame.loc[first, "body"]
    frame.loc[last, "body"] += ' 24"'
    return "".join(f"{separator.join(row)}\n" for row in [frame.columns, *frame.to_numpy()])


def bodies(text, is_streamed=False, text_column=("body",)):
    source, reading = Source.of_bytes("t", "t", text.encode()), Reading(text=text_column)
    tables = read_batches(source, reading) if is_streamed else [read_table(source, reading)]
    return [cell for table in tables for cell in table.written(table.names.index("body"))]


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from(LAYOUTS),
    st.sampled_from(",\t|"),
    st.lists(st.integers(0, 99), min_size=2, max_size=2, unique=True).map(sorted),
    st.booleans(),
    st.sampled_from([("body",), ()]),
)
def test_every_row_is_read_or_the_file_is_refused(layout, separator, rows, is_streamed, text):
    content = with_stray_quotes(frame_of(layout), *rows, separator)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "PART_SIZE", 700)
        if separator == "\t" and text:  # Such a file's quotes are plain characters.
            assert len(bodies(content, is_streamed, text)) == 100
            return
        with pytest.raises(InputError, match=f"line {rows[0] + 2}: .*on line {rows[1] + 2}"):
            bodies(content, is_streamed, text)


def test_stray_quotes_are_found_beside_honest_texts_and_in_a_lone_column():
    frame = frame_of("id body tags")
    frame.loc[90, "body"] = '"Hi,\nthere\nBob"'
    for columns in (frame, frame_of("body")):
        with pytest.raises(InputError, match="line 11: a quote here takes in the next 50 rows"):
            bodies(with_stray_quotes(columns, 9, 59))


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("separator", ",\t")
def test_an_honest_text_of_several_lines_is_read(text, separator):
    for layout in LAYOUTS:
        for rows in ([7], slice(None)):
            frame = frame_of(layout, 12)
            frame.loc[rows, "body"] = text
            assert bodies(frame.to_csv(index=False, sep=separator)) == frame["body"].tolist()


def test_each_way_out_gives_the_rows(tmp_path):
    def texts(content):
        data = load_dataset(write(tmp_path / "d", content), text="body", labels="tags:tags")
        return data.tables[0].texts[:, 0].tolist()

    frame = frame_of("body tags")
    content = with_stray_quotes(frame, 9, 59)
    with pytest.raises(InputError, match=r"Remove a stray quote, or double it.*as JSON or Parquet"):
        texts(content)
    assert len(texts(content.replace('"', "", 1))) == 100
    doubled = re.sub(r'(?m)^([^,\n]*)"([^,\n]*)', r'"\1""\2"', content)
    assert texts(doubled)[9:60:50] == ['"some words 9', 'some words 59 24"']

    frame.loc[9, "body"] = "see,late\nthese,login\nrows"
    with pytest.raises(InputError, match="takes in the next 2 rows"):
        texts(frame.to_csv(index=False))
    assert texts(frame.to_json(orient="records")) == frame["body"].tolist()
    assert texts(frame.to_parquet()) == frame["body"].tolist()


def test_a_quote_after_a_backslash_is_refused_with_its_remedy():
    content = 'id,body\n1,"a \\"big\\" screen"\n2,b\n'
    with pytest.raises(InputError, match=r'line 2: .*write a quote as "" and not as \\"'):
        bodies(content)
    assert bodies(content.replace('\\"', '""')) == ['a "big" screen', "b"]


# One column of tags


@pytest.mark.parametrize("labels", ["tags:tags", "tags:other", None])
@pytest.mark.parametrize(
    "cells",
    [
        ["a;b;c", "a;b", "b;c", "a", "c;a"],
        ["a;b", "b;c", "a;c"],
        ["a,b", "c", "b,c", "a,c"],
        ["1|5", "2", "3|4|5", "1|2", "2|3", "7"],
        ["a b", "a c", "b c"],
        ["", "a;b", "", "b", "a;b", "a;c"],
        ["a", "", "b"],
    ],
)
def test_one_name_above_tags_is_one_column(cells, labels):
    source = Source.of_bytes("t", "t", "".join(f"{cell}\n" for cell in ["tags", *cells]).encode())
    table = read_table(source, Reading(labels=labels))
    assert (table.names, table.written(0)) == (["tags"], cells)


def test_a_column_of_tags_may_have_a_title():
    source = Source.of_bytes("t", "t", b"Exported, in May\n\ntags\na;b\nb\n")
    assert read_table(source, Reading(labels="tags:tags")).written(0) == ["a;b", "b"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r\r\n"])
def test_a_column_of_tags_that_pandas_wrote_keeps_its_empty_rows(line_end):
    cells = ["a,b", "", "c", ""]
    content = pd.DataFrame({"tags": cells}).to_csv(index=False, lineterminator=line_end)
    table = read_table(Source.of_bytes("t", "t", content.encode()), Reading(labels="tags:tags"))
    assert table.written(0) == cells


@pytest.mark.parametrize("labels", ["tags:tags", None])
def test_a_title_of_one_word_is_still_a_title(labels):
    source = Source.of_bytes("t", "t", b"Tags\nx;tags\n1;a\n2;b\n")
    assert read_table(source, Reading(labels=labels)).names == ["x", "tags"]


@pytest.mark.parametrize("index", [[0, 1, 2], [7, 3, 5]])
def test_words_beside_the_blank_above_an_index_are_a_header(index):
    content = pd.DataFrame({"body": list("abc"), "tags": "late"}, index).to_csv()
    table = read_table(Source.of_bytes("t", "t", content.encode()), Reading())
    assert (table.names, len(table)) == (["", "body", "tags"], 3)
