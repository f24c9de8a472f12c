"""Columns of free text, groups and times."""

import csv

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlbench import InputError, load_dataset
from mlbench.data.new_rows import read_new_rows
from mlbench.data.readers.matching import match_frame
from mlbench.data.readers.options import Reading
from mlbench.data.schema import Schema
from tests.writers import write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PROSE = ['"Hi", she said', "one, two\nthree", " 请退款 🙂", "NA", "", "007", "long " * 40_000]


@pytest.fixture
def load(tmp_path):
    def read(content, test=None, labels="tags:tags", **options):
        test = test and write(tmp_path / "test.csv", test)
        return load_dataset(write(tmp_path / "t.csv", content), test=test, labels=labels, **options)

    return read


def texts(data):
    return data.tables[0].texts[:, 0].tolist()


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_text_stays_as_written(load, separator, quoting):
    frame = pd.DataFrame({"body": PROSE, "tags": "a"})
    data = load(frame.to_csv(index=False, sep=separator, quoting=quoting), text="body")
    assert texts(data) == PROSE
    assert (data.schema, data.X_train.shape) == (Schema((), texts=("body",)), (7, 0))
    assert data.content_hash == load_dataset(frame, labels="tags:tags", text="body").content_hash


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text("a1 ,;|\t\n\"'é", max_size=8), min_size=1), st.sampled_from(",;\t"))
def test_any_text_that_pandas_writes_is_read_back(tmp_path_factory, cells, separator):
    # A file's only text of several lines is refused if it could just as well be rows.
    if any("\n" in cell for cell in cells):
        cells = [*cells, "two\nlines"]
    text = pd.DataFrame({"body": cells, "tags": "z"}).to_csv(index=False, sep=separator)
    path = write(tmp_path_factory.getbasetemp() / "prose.csv", text)
    assert texts(load_dataset(path, labels="tags:tags", text="body")) == cells


@pytest.mark.parametrize(
    ("header", "names"), [("body\ttags\n", ("body", "tags")), ("", ("1", "2"))]
)
def test_a_tsv_file_may_have_bare_quotes(load, header, names):
    cells = ['"Well, no', 'a 5" disk, too', '"Yes," he said', 'so, it ends"']
    text = header + "".join(f"{cell}\ta,b\n" for cell in cells)
    assert texts(load(text, labels=f"tags:{names[1]}", text=names[0])) == cells


def test_text_beside_other_columns_under_a_title(load):
    data = load("Tickets, May\nsize,body,sky\n2,hello,1\n3,,0\n", labels="last:1", text="BODY")
    assert (data.X_train.tolist(), texts(data)) == ([[2], [3]], ["hello", ""])


def test_groups_are_compared_as_written_and_are_no_features(load):
    data = load("who,x,tags\n007,1,a\n7,2,b\n007,3,a\n", "who,x,tags\n7,1,a\nz,1,a\n", group="who")
    assert [table.groups.tolist() for table in data.tables] == [[0, 1, 0], [1, 2]]
    assert data.feature_names == ("x",)
    frame = pd.DataFrame({"who": pd.Series([7.0, "7", "007"]), "x": 1, "tags": "a"})
    data = load_dataset(frame, labels="tags:tags", group="who")
    assert data.tables[0].groups.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("cells", "times"), [(("3", "1.5"), [3, 1.5]), (("1970-01-03", "1970-01-01 12:00"), [2, 0.5])]
)
def test_times_are_numbers_or_dates(load, cells, times):
    data = load("at,x,tags\n{},1,a\n{},2,b\n".format(*cells), time="at")
    assert (data.tables[0].times.tolist(), data.feature_names) == (times, ("x",))


@pytest.mark.parametrize("role", ["group", "time"])
@pytest.mark.parametrize("cell", ["", "NA"])
def test_a_missing_group_or_time_is_refused(load, role, cell):
    with pytest.raises(InputError, match=f"line 3: the {role}, 'at', is missing"):
        load(f"at,x,tags\n1,1,a\n{cell},2,b\n", **{role: "at"})


@pytest.mark.parametrize(
    "options",
    [
        {"group": "x", "time": "X"},
        {"text": "x", "drop": "x"},
        {"text": "tags"},
        {"group": "x", "labels": "x,y"},
    ],
)
def test_a_column_has_one_role(load, options):
    with pytest.raises(InputError, match="Give it one role"):
        load("x,y,tags\n1,1,a\n0,1,b\n", **options)


def test_a_tag_separator_overrules_the_usual_ones(load):
    data = load('x,tags\n1,"a, b::c d"\n2,c d\n', tag_separator="::")
    assert data.label_names == ("a, b", "c d")


@pytest.mark.parametrize(
    "text", ['body\nhi, you\n""\n"a, b"\n', 'id,body\n1,"hi, you"\n,\n3,"a, b"\n']
)
def test_new_rows_of_text_keep_their_places(tmp_path, text):
    path = str(write(tmp_path / "new.csv", text))
    (rows,) = read_new_rows(path, Schema((), texts=("body",)), 2, Reading())
    assert rows.table.texts.tolist() == [["hi, you"], [""], ["a, b"]]


def test_a_frame_is_matched_to_a_model_with_text():
    schema = Schema(("x",), texts=("body",))
    table, _ = match_frame(pd.DataFrame({"body": ["hi", None], "x": [1, 2]}), schema)
    assert (table.texts.tolist(), table.values.toarray().tolist()) == ([["hi"], [""]], [[1], [2]])
    with pytest.raises(InputError, match="the model needs: 'body'"):
        match_frame(pd.DataFrame({"x": [1]}), schema)
