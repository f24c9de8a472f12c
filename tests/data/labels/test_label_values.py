"""What a label's cell means, and leaving labels out, in every format."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from mlbench import Dataset, InputError, load_dataset
from tests.data.labels.following import advised_flags, cardinality_by_advice
from tests.helpers import random_problem
from tests.writers import FOLDERS, FORMATS, labels_for, npz_of, write

NAN = np.nan
X, Y = random_problem(30, 4, 3, density=0.7)
X = X.round(12)  # as a workbook does


def table(*rows, name="t.csv"):
    """Write a feature, and the labels a and b from rows such as `1,0`."""
    lines = [f"{0.5 + at * 7 % 5},{row}" for at, row in enumerate(rows)]
    Path(name).write_text("\n".join(["x,a,b", *lines, ""]))
    return name


def tag_table(*cells):
    pd.DataFrame({"x": np.arange(len(cells)) * 1.5, "tags": cells}).to_csv("t.csv", index=False)
    return "t.csv"


def cells_of(data):
    """The labels, with NaN where they are unknown."""
    labels = data.all_labels
    return np.where(labels.unknown_cells.toarray(), NAN, labels.present.toarray())


def assert_cells(data, expected):
    np.testing.assert_array_equal(cells_of(data), expected)


def tags_of(data):
    return [{data.label_names[at] for at in np.flatnonzero(row)} for row in data.Y_train]


# Columns of labels


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        (["1,-1", "-1,1"], {}, [[1, 0], [0, 1]]),
        (["1,", ",1"], {"label_value": "blank=no"}, [[1, 0], [0, 1]]),
        (["x,", ",X"], {"label_value": ["blank=no", "x=yes"]}, [[1, 0], [0, 1]]),
        (["2,1", "1,2.0"], {"label_value": {2: "yes", 1: "no"}}, [[1, 0], [0, 1]]),
        (["yes,1", "no,yes"], {"label_value": "1=no"}, [[1, 0], [0, 1]]),
        (["+,-", "-,+"], {"label_value": ["+=yes", "-=no"]}, [[1, 0], [0, 1]]),
        (["1,-1", "0,0"], {"label_value": "-1=unknown"}, [[1, NAN], [0, 0]]),
        (["1,-1.0", "0,0"], {"label_value": "-1=yes"}, [[1, 1], [0, 0]]),
        (["1,0", "-1,-1"], {"label_value": "0=unknown"}, [[1, NAN], [0, 0]]),
        (["1,?", "-1,-1"], {"keep_unknown": True}, [[1, NAN], [0, 0]]),
        (["1,?", ","], {"label_value": {None: "no", "?": "unknown"}}, [[1, NAN], [0, 0]]),
        (["1,NA", ","], {"label_value": "blank=no", "keep_unknown": True}, [[1, NAN], [0, 0]]),
        (["1,maybe", "0,no"], {"label_value": "Maybe=unknown"}, [[1, NAN], [0, 0]]),
    ],
)
def test_cells_mean_what_the_user_says(rows, options, expected):
    assert_cells(load_dataset(table(*rows), labels="last:2", **options), expected)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["1,1", "0,-1"], {}, "line 3: the label 'b' is -1"),
        (["yes,1", "no,-1"], {"keep_unknown": True}, "line 3: the label 'b' is -1"),
        (["1,", "-1,1"], {"keep_unknown": True}, "line 3: the label 'a' is -1"),
        (["1,", "-1,1"], {"label_value": "blank=no"}, "line 3: the label 'a' is -1"),
        (["1,", "0,-1"], {"label_value": "-1=unknown"}, "line 2: the label 'b' is missing"),
        (["1,", "?,1"], {"label_value": "blank=no"}, "line 3: the label 'a' is missing"),
        (["1,", "0,-1"], {"keep_unknown": True}, "line 3: the label 'b' is -1"),
        (["1,", ",1"], {"keep_unknown": True}, "every label of its rows is yes or unknown"),
        (["1,0", "0,1"], {"label_value": ["1=no", "1.0=yes"]}, "two meanings"),
        (["1,0", "0,1"], {"drop_label": ["a", "B"]}, "leaves no label"),
    ],
)
def test_nothing_is_taken_for_what_the_user_did_not_say(rows, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(table(*rows), labels="last:2", **options)


def test_a_test_file_is_judged_with_the_training_file():
    train, test = table("1,0", "0,1"), table("1,-1", "-1,1", name="u.csv")
    with pytest.raises(InputError, match=r"u\.csv, line 2"):
        load_dataset(train, test=test, labels="a,b")
    ticked = table("1,", ",1", name="u.csv")
    with pytest.raises(InputError, match="its test rows is yes or unknown"):
        load_dataset(train, test=ticked, labels="a,b", keep_unknown=True)


@pytest.mark.parametrize(
    ("rows", "flags", "choice", "cardinality"),
    [
        (["1,", ",1", "1,1", "1,"], [], 0, 1.25),
        (["1,", ",1", "1,1", "1,"], ["--keep-unknown"], 0, 1.25),
        (["x,", ",x", "x,x", "x,"], [], 0, 1.25),
        (["1,?", "0,1", "1,0", "0,0"], [], 0, 0.75),
        (["1,?", "0,1", "1,0", "0,0"], [], 1, 0.75),
        (["1,-1", "0,1", "1,0", "0,0"], [], 0, 0.75),
        (["1,-1", "0,1", "1,0", "0,0"], [], 1, 0.75),
        (["1,-1", ",1", "1,", ","], ["--keep-unknown", "--drop-label", "a"], 0, 0.25),
        (["1,not sure", "0,1", "1,0", "0,0"], [], 0, 1),
    ],
)
def test_the_advice_on_a_cell_works(mlbench, rows, flags, choice, cardinality):
    command = [table(*rows), "--labels", "a,b", *flags]
    assert cardinality_by_advice(mlbench, command, choice) == cardinality


def test_the_advice_on_a_column_of_tags_names_it(mlbench):
    refusal = mlbench("datasets", tag_table("a;b", "b"), "--labels", "tags", status=2).output
    assert advised_flags(refusal)[-1] == ["--labels", "tags:tags"]


def test_binary_columns_in_the_middle_are_suggested(mlbench):
    Path("t.csv").write_text("x,a,b,z\n0.5,1,0,3\n2.5,0,1,7\n4,1,1,2\n")
    assert cardinality_by_advice(mlbench, ["t.csv"], choice=-1) == pytest.approx(4 / 3)


def test_a_count_finds_the_end_that_has_the_users_values():
    path = table("x,", ",x", "x,x", "x,")
    data = load_dataset(path, labels=2, label_value=["x=yes", "blank=no"])
    assert (data.label_names, data.notes) == (("a", "b"), ())
    only_labels = load_dataset(path, labels=2, text="x", label_value=["x=yes", "blank=no"])
    assert only_labels.label_names == ("a", "b")


def test_a_label_that_no_row_is_known_to_lack_stops_a_run(mlbench):
    rows = [f"{at % 2},{'1' if at % 3 else '-1' if at % 2 else ''}" for at in range(30)]
    options = {"labels": "a,b", "keep_unknown": True, "label_value": "-1=unknown"}
    data = load_dataset(table(*rows), **options)
    assert data.all_labels.n_unknown == 10
    assert [note.code for note in data.objections] == ["labels-without-negatives"]

    run = ["run", "-m", "ml-fro", "-d", "t.csv", "--folds", 2, "--labels", "a,b", "--keep-unknown"]
    as_no, dropping = advised_flags(mlbench(*run, "--label-value=-1=unknown", status=2).output)
    assert as_no == ["--label-value", "blank=no"]
    mended = load_dataset("t.csv", **options | {"label_value": ["-1=unknown", as_no[1]]})
    assert (mended.all_labels.n_unknown, mended.objections) == (5, ())
    assert load_dataset("t.csv", **options, drop_label=dropping[1]).objections == ()


def test_a_label_that_is_known_to_be_on_every_row_is_read():
    data = load_dataset(table("1,0", "1,1", "1,?"), labels="a,b", keep_unknown=True)
    assert (data.Y_train[:, 0].all(), data.objections) == (True, ())


def test_a_dropped_column_is_not_looked_at_and_is_no_feature():
    data = load_dataset(table("1,maybe", "-1,0", "1,"), labels="a,b", drop_label="B")
    assert (data.label_names, data.feature_names) == (("a",), ("x",))
    assert_cells(data, [[1], [0], [1]])


def test_a_decimal_comma_is_read_beside_a_blank():
    Path("t.csv").write_text("x;a;b\n0,5;1,0;\n2,5;0,0;1,0\n")
    assert_cells(load_dataset("t.csv", labels="a,b", label_value="blank=no"), [[1, 0], [0, 1]])


def test_yaml_may_give_the_meanings_as_a_mapping():
    table("x,", "-1,x", ",")
    Path("datasets.yaml").write_text(
        "format_version: 2\ndatasets:\n  mine:\n    path: t.csv\n    labels: a,b\n"
        "    label_value: {x: yes, blank: no, -1: unknown}\n    drop_label: b\n"
    )
    assert_cells(load_dataset("mine"), [[1], [NAN], [0]])


# Every format


def written(kind, labels):
    return write(Path("d"), (FORMATS | FOLDERS)[kind](X, labels))


KINDS = [
    pytest.param(kind, marks=[pytest.mark.slow] if kind.startswith("mat") else [])
    for kind in (*FORMATS, *FOLDERS)
]


@pytest.mark.parametrize("kind", KINDS)
def test_a_label_can_be_dropped_from_any_format(kind):
    path, options = written(kind, Y), {"labels": labels_for(kind)}
    names = load_dataset(path, **options).label_names
    data = load_dataset(path, drop_label=names[1], **options)
    assert data.label_names == (names[0], names[2])
    assert data.content_hash == Dataset.from_arrays(X, Y[:, [0, 2]]).content_hash
    with pytest.raises(InputError, match="Unknown label 'nosuch'"):
        load_dataset(path, drop_label="nosuch", **options)


@pytest.mark.parametrize("kind", KINDS)
def test_meanings_apply_to_any_format_or_are_refused(kind):
    path = written(kind, Y)
    options = {"labels": labels_for(kind), "label_value": ["0=yes", "-1=yes", "1=no"]}
    if "libsvm" in kind or kind == "extreme":
        with pytest.raises(InputError, match="label_value= does not apply"):
            load_dataset(path, **options)
    else:
        assert_cells(load_dataset(path, **options), 1 - Y)


def test_meanings_are_refused_for_fasttext_and_for_named_datasets():
    Path("f.txt").write_text("__label__a some text\n__label__b other words\n")
    for source in ("f.txt", "digits-few"):
        with pytest.raises(InputError, match="label_value= does not apply"):
            load_dataset(source, label_value="blank=no")


def test_arffs_gap_is_a_question_mark(mlbench):
    header = "@relation 'r: -C 2'\n@attribute a {-1,0,1}\n@attribute b {1,0}\n@attribute x real\n"
    Path("t.arff").write_text(header + "@data\n1,?,0.5\n-1,0,2\n0,1,7\n{2 3}\n")
    data = load_dataset("t.arff", label_value=["?=no", "-1=unknown"])
    assert_cells(data, [[1, 0], [NAN, 0], [0, 1], [NAN, 1]])
    with pytest.raises(InputError, match="line 6: the label 'b' is missing"):
        load_dataset("t.arff", label_value=["blank=no", "-1=unknown"])
    assert cardinality_by_advice(mlbench, ["t.arff"]) == 0.75


def test_a_third_value_that_arff_declares_needs_a_meaning(mlbench):
    header = "@relation 'r: -C 1'\n@attribute a {0,1,2}\n@attribute x real\n"
    Path("t.arff").write_text(header + "@data\n1,0.5\n0,2\n")
    assert cardinality_by_advice(mlbench, ["t.arff"]) == 0.5


def test_the_advice_on_arffs_strings_works(mlbench):
    header = "@relation r\n@attribute name string\n@attribute tags string\n@attribute x real\n"
    Path("t.arff").write_text(header + "@data\nn1,'a;b',0.5\nn2,b,2\nn3,b,7\nn4,?,3\n")
    flags = advised_flags(mlbench("datasets", "t.arff", status=2).output)[-1]
    assert flags == ["--labels", "tags:tags"]
    flags += advised_flags(mlbench("datasets", "t.arff", *flags, status=2).output)[0]
    assert ["--id", "name"] in advised_flags(mlbench("datasets", "t.arff", *flags, status=2).output)
    data = load_dataset("t.arff", labels="tags:tags", id="name", label_value=flags[-1])
    assert data.tables[0].ids.tolist() == ["n1", "n2", "n3", "n4"]
    assert tags_of(data) == [{"a", "b"}, {"b"}, {"b"}, set()]


@pytest.mark.slow
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    arrays(int, (4, 2), elements=st.integers(0, 3)),
    st.lists(st.sampled_from(["yes", "no", "unknown"]), min_size=4, max_size=4),
)
def test_files_frames_and_arrays_agree_on_declared_values(codes, meanings):
    codes = np.vstack([codes, [4, 4]])  # so that some row is known to lack each label
    values = np.array([0, 1, -1, NAN, 2])[codes]
    said = dict(zip([0, 1, -1, "blank", 2], [*meanings, "no"], strict=True))
    number_of = {"yes": 1, "no": 0, "unknown": NAN}
    expected = np.array([number_of[meaning] for meaning in said.values()])[codes]

    features = X[:5]
    frame = pd.DataFrame(features).add_prefix("x").join(pd.DataFrame(values).add_prefix("y"))
    frame.to_csv("h.csv", index=False)
    write(Path("h.npz"), npz_of(X=features, Y=values))
    for labels in (values, sparse.csr_matrix(values), pd.DataFrame(values), values.tolist()):
        assert_cells(Dataset.from_arrays(features, labels, label_value=said), expected)
    for source in (frame, "h.csv"):
        assert_cells(load_dataset(source, labels="prefix:y", label_value=said), expected)
    assert_cells(load_dataset("h.npz", label_value=said), expected)


def test_minus_one_in_an_array_is_no_only_if_neither_half_has_a_zero():
    signs = 2 * Y.astype(int) - 1
    assert_cells(Dataset.from_arrays(X[:20], signs[:20], X[20:], signs[20:]), Y)
    row, column = np.argwhere(signs[20:] == -1)[0]
    with pytest.raises(InputError, match=rf"Y_test\[{row}, {column}\] is -1"):
        Dataset.from_arrays(X[:20], Y[:20], X[20:], signs[20:])


def test_from_arrays_takes_words_and_drops_by_name():
    words = [["x", "", "?"], ["", "x", "?"]]
    options = {"label_value": {"x": "yes", "": "no"}, "drop_label": "c"}
    for labels in (words, np.array(words), pd.DataFrame(words)):
        data = Dataset.from_arrays(X[:2], labels, label_names=list("abc"), **options)
        assert data.label_names == ("a", "b")
        assert_cells(data, [[1, 0], [0, 1]])


def test_from_arrays_drops_from_both_halves_before_it_checks():
    labels = np.column_stack([Y, np.full(len(Y), 7)])
    halves = X[:20], labels[:20], X[20:], labels[20:]
    assert_cells(Dataset.from_arrays(*halves, label_names=list("abcd"), drop_label="d"), Y)


# A column of tags


@pytest.mark.parametrize("phrase", ["(no topics listed)", "None, really", "[none]", "NA", "a|b c"])
@pytest.mark.parametrize(
    "form", ["bug;late parcel", '["bug", "late parcel"]', "<bug><late parcel>"]
)
def test_a_phrase_for_no_tags_is_dropped_whole(phrase, form):
    data = load_dataset(tag_table(form, phrase, "bug"), labels="tags:tags", drop_label=phrase)
    assert tags_of(data) == [{"bug", "late parcel"}, set(), {"bug"}]


@pytest.mark.parametrize(
    "cell", ["bug ui No, none", "No, none|bug|ui", "bug, no, NONE, ui", "['bug', 'No, none', 'ui']"]
)
def test_a_phrase_is_dropped_from_among_other_tags(cell):
    data = load_dataset(tag_table(cell, "bug"), labels="tags:tags", drop_label="No, none")
    assert (data.label_names, tags_of(data)) == (("bug", "ui"), [{"bug", "ui"}, {"bug"}])


def test_a_phrase_within_another_tag_stays():
    path = tag_table("late parcel fee|bug", "late parcel")
    data = load_dataset(path, labels="tags:tags", drop_label="late parcel")
    assert tags_of(data) == [{"late parcel fee", "bug"}, set()]


def test_a_misspelt_label_gets_the_nearest_name():
    path = tag_table("bug|ui", "(no topics listed)")
    with pytest.raises(InputError, match=re.escape("Did you mean '(no topics listed)'?")):
        load_dataset(path, labels="tags:tags", drop_label="(no topic listed)")


@pytest.mark.parametrize(
    ("cell", "said", "expected"),
    [
        ("", "blank=unknown", [NAN, NAN]),
        ("NA", "NA=no", [0, 0]),
        ("to do", "to do=unknown", [NAN, NAN]),
        ("-1", "-1=unknown", [NAN, NAN]),
        ("[-1]", "-1=unknown", [NAN, NAN]),
        ("a;none", "none=no", [1, 0]),
    ],
)
def test_a_cell_of_tags_may_mean_none_or_unknown(cell, said, expected):
    data = load_dataset(tag_table("a", "b", cell), labels="tags:tags", label_value=said)
    assert_cells(data, [[1, 0], [0, 1], expected])


def test_na_may_be_a_tag_and_a_blank_may_not():
    path = tag_table("EU;NA", "NA", "")
    data = load_dataset(path, labels="tags:tags", label_value="NA=yes")
    assert tags_of(data) == [{"EU", "NA"}, {"NA"}, set()]
    with pytest.raises(InputError, match="does not apply to a column of tags"):
        load_dataset(path, labels="tags:tags", label_value="blank=yes")


@pytest.mark.parametrize("choice", [0, 1])
def test_the_advice_on_missing_tags_works(mlbench, choice):
    command = [tag_table("a;b", "b", "?", "a"), "--labels", "tags:tags"]
    assert cardinality_by_advice(mlbench, command, choice) == 1


def test_vectors_go_by_the_rules_of_columns():
    path = tag_table("[1, -1, 0]", "[0, 0, 2]", "?", "[0, 1, 0]")
    options = {"labels": "tags:tags", "keep_unknown": True}
    data = load_dataset(path, label_value=["-1=unknown", "2=yes"], **options)
    assert_cells(data, [[1, NAN, 0], [0, 0, 1], [NAN] * 3, [0, 1, 0]])


@pytest.mark.parametrize("form", ["[{}]", "({},)", "{{{}}}"])
def test_numpys_scalars_are_their_values(form):
    cells = [form.format("np.int64(3), np.int64(11)"), form.format("np.int64(3)")]
    data = load_dataset(tag_table(*cells), labels="tags:tags")
    assert tags_of(data) == [{"3", "11"}, {"3"}]


@pytest.mark.parametrize("as_cell", [list, str])
def test_vectors_of_measurements_are_no_tags(as_cell):
    frame = pd.DataFrame({"x": X[:, 0], "tags": [as_cell(row) for row in X.tolist()]})
    with pytest.raises(InputError, match="are vectors or scores"):
        load_dataset(frame, labels="tags:tags")
    codes = frame.assign(tags=[as_cell([250.1, 401.9]), as_cell([250.1, 38.2])] * 15)
    assert load_dataset(codes, labels="tags:tags").label_names == ("250.1", "38.2", "401.9")


def test_an_object_of_one_list_is_read_as_in_a_csv_cell():
    topics = [{"choices": ["bug", "late parcel"]}, "late parcel", None]
    Path("t.json").write_text(json.dumps([{"x": 1.5, "topic": topic} for topic in topics]))
    data = load_dataset("t.json", labels="tags:topic", independent=True)
    assert tags_of(data) == [{"bug", "late parcel"}, {"late parcel"}, set()]
