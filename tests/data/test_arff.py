import arff as liac
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from mlbench import InputError, load_dataset
from mlbench._utils.arrays import to_dense
from tests.helpers import write_mulan
from tests.writers import write

HEADER = "@relation toy\n@attribute x numeric\n@attribute a {0,1}\n@attribute b {0,1}\n@data\n"
CLEAN = HEADER + "0.5,1,0\n2,0,1\n0,0,0\n"


def noted(data, code):
    """List the fields of the notes that have this code."""
    return [note.fields for note in data.notes if note.code == code]


def load(tmp_path, arff, **options):
    return load_dataset(write_mulan(tmp_path / "toy", arff, **options))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", " % it's a comment\n\n"),
        CLEAN.replace("@attribute", "@ATTRIBUTE").replace("numeric", "INTEGER"),
        CLEAN.replace("{0,1}", "{1,0}"),
        CLEAN.replace("{0,1}", "numeric"),
        CLEAN.replace(" {", "{").rstrip(),
        HEADER + "{0 0.5,1 1}\n{2 1, 0 2}\n{}\n",
        HEADER + "{0 0.5,1 1}\n2,0,1\n{ }\n",
        HEADER + "0.5,1,0,\n2,0,1,,\n,0,0,0\n,,,,\n",
        HEADER + "0.5 1 0\n2\t0\t1\n'0', \"0\" 0\n",
        HEADER + "{0 0.5 1 1,}\n{0,2\t2,1}\n{}\n",
        CLEAN.replace("{0,1}", "{0 1}").replace("@data\n", "@data "),
        CLEAN.replace(",", ",\xa0").replace("}", "}}"),
        CLEAN.replace("numeric", "integer [0,9]"),
        CLEAN.replace("numeric", "REAL(-inf, 2.5]"),
    ],
)
def test_spellings_of_one_file_read_alike(tmp_path, text):
    data = load(tmp_path, text)
    assert data.X_train.tolist() == [[0.5], [2], [0]]
    assert data.Y_train.tolist() == [[1, 0], [0, 1], [0, 0]]
    assert data.X_test is None


def test_an_omitted_nominal_is_its_first_value(tmp_path):
    header = "@relation r\n@attribute x {YES,NO}\n@attribute a {1,0}\n@attribute b {0,1}\n@data\n"
    data = load(tmp_path, header + "{}\n{0 NO,1 0,2 1}\n")
    assert to_dense(data.X_train).tolist() == [[1], [0]]
    assert data.Y_train.tolist() == [[1, 0], [0, 1]]


def test_other_nominals_are_one_hot_and_count_once(tmp_path):
    data = load(tmp_path, HEADER.replace("numeric", "{7,'p, q','5%'}") + "'5%',0,0\n'p, q',0,0\n")
    assert data.feature_names == ("x=7", "x=p, q", "x=5%")
    assert to_dense(data.X_train).tolist() == [[0, 0, 1], [0, 1, 0]]
    assert data.n_attributes == 1


def test_labels_are_matched_by_name_however_it_is_escaped(tmp_path):
    text = (
        "@relation r\n@attribute 'Swainson\\'s Thrush' {0,1}\n@attribute x numeric\n"
        "@attribute m\\'usica {0,1}\n@data\n1,5,0\n"
    )
    data = load(tmp_path, text, labels=["m\\'usica", "Swainson's Thrush"])
    assert data.label_names == ("Swainson's Thrush", "m'usica")
    assert data.Y_train.tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "1,1", r"toy.arff, line 9: the row has 2 of 3 values"),
        (HEADER + "0,5,1,0", r"line 6: the row has 4 of 3 values"),
        (HEADER + "{0 1,1 1", r"line 6: .*no closing brace"),
        (HEADER + "{3 1}", r"line 6: index 3 is past the last"),
        (HEADER + "{0 1,0 2}", r"line 6: index 0 appears twice"),
        (HEADER + "{0 1,0 2}\n1,0,0", r"line 6: index 0 appears twice"),
        (HEADER + "{0:1}", r"line 6: '0:1' is not an index and a value"),
        (HEADER + "one,1,0", r"line 6: 'x' is numeric, but its value is 'one'"),
        (HEADER + "1,2,0", r"line 6: '2' is not a declared value of 'a'"),
        (CLEAN + "1,?,0", r"line 9: the label 'a' is missing"),
        (CLEAN + "inf,1,0", r"line 9: .* infinite"),
        (HEADER, "no rows"),
        ("", "empty"),
        ("@relation r", "no @data"),
        ("<html>Not found</html>", "line 1: this is HTML"),
        (CLEAN.replace("numeric", "string"), "line 2: 'x' has the type 'string'"),
        (CLEAN.replace(" x ", " a "), "line 3: 'a' is declared twice"),
        (CLEAN.replace("a {0,1}", "a {0,1,2}"), "'a' is not binary"),
        (HEADER.replace("a {0,1}", "a real") + "1,3,0", "line 6: the label 'a' is 3"),
        (CLEAN.replace(" b ", " c "), "toy.xml, line 1: the label 'b' is not an attr"),
    ],
)
def test_a_bad_file_gets_its_cause_and_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_halves_must_share_a_header(tmp_path):
    assert load(tmp_path, CLEAN, test=HEADER + "3,1,1").Y_test.tolist() == [[1, 1]]
    with pytest.raises(InputError, match=r"line 6: .*column 1: 'z' numeric in place of 'x'"):
        load(tmp_path, CLEAN, test=CLEAN.replace(" x ", " z "))


def test_a_broken_or_absent_xml_is_named(tmp_path):
    folder = write_mulan(tmp_path / "toy", CLEAN)
    (folder / "toy.xml").write_text("<labels>\n<label name=a>")
    with pytest.raises(InputError, match=r"toy.xml: .*line 2"):
        load_dataset(folder)
    (folder / "toy.xml").unlink()
    with pytest.raises(InputError, match="found 0 XML files"):
        load_dataset(folder / "toy.arff")


@given(arrays(float, (5, 3), elements=st.sampled_from([0, 0, 0, 1, -2.5, 1e-300])))
def test_dense_and_sparse_files_give_one_dataset(tmp_path, X):
    header = HEADER.replace("x numeric", "x real\n@attribute y real\n@attribute z real")
    dense = [",".join(map(str, [*row, 1, 0])) for row in X]
    listed = [[f"{at} {value}" for at, value in enumerate([*row, 1]) if value] for row in X]
    first = load(tmp_path, header + "\n".join(dense))
    second = load(tmp_path, header + "\n".join("{" + ",".join(row) + "}" for row in listed))
    np.testing.assert_array_equal(to_dense(second.X_train), X)
    assert sparse.issparse(first.X_train) == sparse.issparse(second.X_train)
    assert first.content_hash == second.content_hash


@pytest.mark.parametrize("relation", ["'t: -C 2'", "t:-c 2", '"a-C 1: -R -C 2"'])
def test_meka_takes_its_labels_from_the_relation(tmp_path, relation):
    header = (
        f"@relation {relation}\n@attribute a {{0,1}}\n@attribute b {{0,1}}\n@attribute x real\n"
    )
    data = load_dataset(write(tmp_path / "t.arff", header + "@data\n{0 1,2 0.5}\n{1 1}\n{}\n"))
    assert data.Y_train.tolist() == [[1, 0], [0, 1], [0, 0]]


@pytest.mark.parametrize("split", ["-split-number 2", "-split-percentage 60"])
def test_meka_counts_from_the_end_and_splits(tmp_path, split):
    data = load_dataset(write(tmp_path / "t", CLEAN.replace("toy", f"'toy: -C -2 {split}'")))
    assert (data.label_names, data.Y_test.tolist()) == (("a", "b"), [[0, 0]])
    with pytest.raises(InputError, match="leaves one half empty"):
        load_dataset(write(tmp_path / "t", CLEAN.replace("toy", "'toy: -C -2 -split-number 9'")))


def test_a_string_attribute_can_be_dropped(tmp_path):
    text = HEADER.replace("toy", "toy\n@attribute id string") + "'a, b',0.5,1,0\n{0 c,1 2}"
    data = load_dataset(write(tmp_path / "t.arff", text), labels=["a", "b"], drop="ID")
    assert data.X_train.tolist() == [[0.5], [2]]


def test_missing_features_are_nan_with_a_notice(tmp_path):
    with pytest.warns() as caught:
        data = load(tmp_path, HEADER.replace("numeric", "{p,q}") + "?,1,0\nq,0,0")
    assert [warning.message.args[0] for warning in caught] == list(data.notes)
    assert noted(data, "missing-features") == [{"count": 2}]
    np.testing.assert_array_equal(data.X_train, [[np.nan, np.nan], [0, 1]])


def test_windows_1252_names_match_the_xml(tmp_path):
    with pytest.warns() as caught:
        data = load(tmp_path, CLEAN.replace(" a ", " Café ").encode("cp1252"), labels=["café"])
    assert [warning.message.args[0] for warning in caught] == list(data.notes)
    assert data.label_names == ("Café",)
    assert [fields["encoding"] for fields in noted(data, "not-unicode")] == ["windows-1252"]


def test_the_xml_wins_over_options_left_in_the_relation(tmp_path):
    data = load(tmp_path, CLEAN.replace("toy", "'toy: -C 2 -split-number 1'"))
    assert (data.label_names, data.X_test) == (("a", "b"), None)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (HEADER + "0.5,1,0\n2,0,1,{0.5}\n0,0,0 {2}", 7),
        (HEADER + "{0 0.5,1 1}, {3}\n{0 2,2 1}\n{},{1}", 6),
        (CLEAN.replace("numeric", "numeric {0.5}"), 2),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_weights_get_a_note(tmp_path, text, line):
    data = load(tmp_path, text)
    assert noted(data, "arff-weights") == [{"file": "toy.arff", "line": line}]
    assert data.content_hash == load(tmp_path, CLEAN).content_hash


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("row", ["{},0,0", "{{0 {}}}"])
def test_a_quoted_nominal_value_can_be_anything(tmp_path, row):
    values = ["'{x}'", "'?'", "''", r"'a\tb\''", '"%"']
    header = HEADER.replace("numeric", f"{{{','.join(values)}}}")
    data = load(tmp_path, header + "\n".join(map(row.format, [*values, "?"])))
    assert data.schema.categories == {0: ("{x}", "?", "", "a\tb'", "%")}
    np.testing.assert_array_equal(to_dense(data.X_train), [*np.eye(5), [np.nan] * 5])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_words_after_the_data_keyword_get_a_note(tmp_path):
    data = load(tmp_path, CLEAN.replace("@data", "@data starts here"))
    assert len(data.Y_train) == 3
    assert noted(data, "arff-text-after-data") == [{"file": "toy.arff", "line": 5}]


TICKETS = """@relation 't: -C -2'
@attribute body string
@attribute who {ann,NA}
@attribute sent date "dd/MM/yyyy HH:mm"
@attribute a {0,1}
@attribute b {0,1}
@data
'late, 100%\\nlate',NA,"02/01/1970 12:00",1,0
?,ann,"01/02/1970 00:00",0,1
{0 ünï,1 NA,2 '01/01/1970 06:00'}
"""


@pytest.mark.filterwarnings("ignore:.*holds dates")
def test_strings_are_text_and_dates_are_days(tmp_path):
    data = load_dataset(write(tmp_path / "t", TICKETS), text="body", group="who")
    assert data.tables[0].texts.tolist() == [["late, 100%\nlate"], [""], ["ünï"]]
    assert (data.X_train.tolist(), data.schema.dates) == ([[1.5], [31], [0.25]], {0: "day-first"})
    assert data.tables[0].groups.tolist() == [0, 1, 0]


def test_text_and_times_follow_mekas_split(tmp_path):
    path = write(tmp_path / "t", TICKETS.replace("-C -2", "-C -2 -split-number 2"))
    train, test = load_dataset(path, text="body", time="sent", drop="who").tables
    assert (train.times.tolist(), test.times.tolist()) == ([1.5, 31], [0.25])
    assert (test.texts.tolist(), test.values.shape) == ([["ünï"]], (1, 0))


@pytest.mark.parametrize(
    ("pattern", "written", "days"),
    [
        ("", "1970-01-03T12:00:00", 2.5),
        ("yyyyMMdd", "19710101", 365),
        ("\"MMM d, yy 'at' h a\"", "'Jan 2, 70 at 6 PM'", 1.75),
        ("'yyyy-MM-dd HH:mm:ss.SSS Z'", "'1970-01-02 06:00:00.000 +0600'", 1),
        ("'yyyy-MM-dd HH:mm Z'", "'1970-01-02 06:00 UTC'", 1.25),
        ("'yyyy-MM-dd HH:mm z'", "'1970-01-02 06:00 GMT-06:00'", 1.5),
    ],
)
def test_dates_follow_javas_patterns(tmp_path, pattern, written, days):
    with pytest.warns() as caught:
        data = load(tmp_path, HEADER.replace("numeric", f"date {pattern}") + f"{written},1,0")
    assert [warning.message.args[0] for warning in caught] == list(data.notes)
    assert data.X_train.tolist() == [[days]]
    assert len(noted(data, "dates-as-feature")) == 1


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("01/02/1970", "31/02/1970", {}, "line 9: '31/02/1970 00:00', in 'sent', is no date"),
        ("01/02/1970", "31/02/1970", {"time": "sent"}, "line 9: .* is no date"),
        ('"01/02/1970 00:00"', "?", {"time": "sent"}, "line 9: the time, 'sent', is missing"),
        ("?,ann", "?,?", {"group": "who"}, "line 9: the group, 'who', is missing"),
        ("dd/MM", "ww/MM", {}, "date format .* cannot be followed"),
        ("body string", "body relational", {}, "line 2: 'body' is a relational attribute"),
        ("late',", "late,", {}, "line 8: a quote is never closed"),
        ("", "", {"time": "who"}, "line 8: the time, 'who', is missing"),
        ("", "", {"group": "a"}, "'a' is a label, so it cannot be group="),
        ("", "", {"tag_separator": "#"}, "needs a column of tags"),
        ("", "", {"text": (), "labels": "tags:body"}, "line 9: the tags are missing"),
    ],
)
def test_bad_strings_dates_and_roles_get_a_message(tmp_path, old, new, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write(tmp_path / "t", TICKETS.replace(old, new)), **{"text": "body"} | options)


@pytest.mark.parametrize(
    ("kind", "cells", "times"),
    [("string", ("02/01/1970", "01/02/1970"), [1, 31]), ("real", ("1.125", "-3"), [1.125, -3])],
)
def test_times_may_be_strings_or_numbers(tmp_path, kind, cells, times):
    header = HEADER.replace("@data", f"@attribute t {kind}\n@data")
    path = write(tmp_path / "t", header + "1,1,0,{}\n2,0,1,{}".format(*cells))
    data = load_dataset(path, labels="a,b", time="t", dates="day-first")
    assert data.tables[0].times.tolist() == times


def test_a_string_attribute_can_hold_the_tags(tmp_path):
    text = "@relation r\n@attribute x real\n@attribute t string\n@data\n1,'b,a'\n2,''\n3,b"
    data = load_dataset(write(tmp_path / "t", text), labels="tags:t")
    assert (data.label_names, data.Y_train.tolist()) == (("a", "b"), [[1, 1], [0, 0], [0, 1]])


@given(st.lists(st.text(st.characters(codec="utf-8"), min_size=1), min_size=1, max_size=4))
def test_any_text_that_liac_arff_writes_comes_back(tmp_path, texts):
    # It leaves a question mark, and a brace, without the quotes that they need.
    texts = [f"{text} " for text in texts]
    attributes = [("body", "STRING"), ("a", ["0", "1"])]
    text = liac.dumps({"relation": "r", "attributes": attributes, "data": [[t, 1] for t in texts]})
    data = load_dataset(write(tmp_path / "t", text), labels="a", text="body")
    assert data.tables[0].texts[:, 0].tolist() == texts


def test_the_test_half_may_have_its_attributes_in_another_order(tmp_path):
    test = "@relation r\n@attribute b {0,1}\n@attribute X real\n@attribute a {0,1}\n@data\n0,7,1"
    data = load(tmp_path, CLEAN, test=test)
    assert (data.X_test.tolist(), data.Y_test.tolist()) == ([[7]], [[1, 0]])
