import json

import numpy as np
import pytest

from mlbench import InputError, load_dataset
from mlbench._utils.arrays import to_dense
from tests.helpers import random_problem
from tests.writers import table, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CLEAN = "size,mass,sky,sea\n0.5,20,1,0\n-2.25,3,0,1\n7,1500,1,1\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def load(tmp_path):
    def read(text, /, test=None, labels="last:2", **options):
        test = test and write(tmp_path / "test.csv", test)
        return load_dataset(write(tmp_path / "t.csv", text), test=test, labels=labels, **options)

    return read


def with_labels(no, yes):
    return f"size,mass,sky,sea\n0.5,20,{yes},{no}\n-2.25,3,{no},{yes}\n7,1500,{yes},{yes}\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        EUROPEAN,
        "sep=;\n" + EUROPEAN,
        EUROPEAN.replace("1500", "1 500,0"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n,,,\n \n"),
        CLEAN.replace("1500", '"1,500"').replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace("sky,sea", "\"sky\", 'sea'"),
        "My data\n\n" + CLEAN,
        "Survey, 2020\n" + CLEAN,
        "My data,,,\n# exported\n" + CLEAN,
        "Données;;;\n".encode("cp1252") + EUROPEAN.encode(),
        ",size,mass,sky,sea\n0,0.5,20,1,0\n1,-2.25,3,0,1\n2,7,1500,1,1\n",
        with_labels("-1", "+1"),
        with_labels("0.0", "1.0"),
        with_labels("False", "TRUE"),
        with_labels(" no", "Yes "),
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(load, text):
    data = load(text)
    assert data.X_train.tolist() == [[0.5, 20], [-2.25, 3], [7, 1500]]
    assert data.Y_train.tolist() == [[1, 0], [0, 1], [1, 1]]
    assert (data.feature_names, data.label_names) == (("size", "mass"), ("sky", "sea"))


@pytest.mark.parametrize("labels", [2, -2, "last:2", "SEA, sky", ["sky", "sea"]])
def test_labels_are_given_by_count_or_name(load, labels):
    assert load(CLEAN, labels=labels).label_names == ("sky", "sea")


@pytest.mark.parametrize("first_line", ["", "0,1,2,3\n", "0,1,sky,sea\n"])
def test_a_header_may_be_absent_or_count_the_columns(load, first_line):
    assert load(first_line + CLEAN.partition("\n")[2]).content_hash == load(CLEAN).content_hash


@pytest.mark.parametrize(
    "tags", ["Sky;sea", "sky | sea", '"sky, sea"', "sky sea", "\"['sky', 'sea']\""]
)
def test_labels_may_be_one_column_of_tags(load, tags):
    data = load(f"x,words\n1,{tags}\n2,\n3,sky\n4,sky\n", labels="tags:Words")
    assert data.label_names == ("sea", "sky")
    assert data.Y_train.tolist() == [[1, 1], [0, 0], [0, 1], [0, 1]]


def test_tags_that_look_like_numbers_stay_as_written(load):
    data = load("x,t\n1,250.00\n2,250.00;038.9\n3,038.9", labels="tags:t")
    assert data.label_names == ("038.9", "250.00")


def test_an_accent_is_one_letter_however_it_is_composed(load):
    data = load("x,t\ncaf\u00e9,n\u00e9\ncafe\u0301,ne\u0301", labels="tags:t")
    assert (len(data.feature_names), len(data.label_names)) == (1, 1)


def test_times_do_not_make_a_table_libsvm(load):
    row = "1/2/2020 12:30,1/2/2020 13:45,5,0,1\n"
    assert load("from,to,x,a,b\n" + 2 * row, drop=["from", "to"]).X_train.tolist() == [[5], [5]]


def test_text_is_one_hot_encoded_by_the_training_values(load):
    header = "id,colour,wet,a,b\n"
    data = load(
        header + "p,red,no,1,0\nq,Blue,yes,0,1\nr,RED ,no,0,0", header + "s,pink,Y,1,1", drop="id"
    )
    assert data.feature_names == ("colour=blue", "colour=red", "wet")
    assert to_dense(data.X_train).tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert to_dense(data.X_test).tolist() == [[0, 0, 1]]
    (note,) = data.notes
    assert (note.code, note.fields["columns"]) == ("one-hot-encoded", ["colour"])


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [("1,250", "comma", 1.25), ("1,250", "point", 1250), ("1.250", "comma", 1250)],
)
def test_a_mark_before_three_digits_must_be_named(load, text, decimal, expected):
    content = f"x;a;b\n3;1;0\n{text};0;1\n"
    with pytest.raises(InputError, match=f"line 3: .*{text} could mark thousands.*decimal="):
        load(content)
    assert load(content, decimal=decimal).X_train[1, 0] == expected


def test_a_point_in_any_column_but_free_text_settles_the_decimal_mark(load):
    content = "v\tx\ta\tb\n0.5\t1,250\t1\t0\nnew\t3\t0\t1\n"
    assert load(content, drop="v").X_train.tolist() == [[1250], [3]]
    with pytest.raises(InputError, match="line 2: the comma in 1,250 could mark thousands"):
        load(content, text="v")
    assert load(content.replace("1,250", "1,25"), drop="v").X_train.tolist() == [[1.25], [3]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN, {"labels": None}, 'The last 2 look binary: labels="last:2"'),
        (CLEAN, {"labels": "skye"}, "no column is named 'skye'. It has 'sky'"),
        (CLEAN, {"labels": "prefix:z"}, "no column's name starts with 'z'"),
        (CLEAN, {"labels": "last:4"}, "line 2: the label 'size' is 0.5, which is not binary"),
        (CLEAN, {"labels": 9}, "it has 4 columns"),
        (CLEAN, {"drop": ["size", "mass"]}, "no column is left"),
        ("a,b\n0,1\n1,0\n", {"labels": 1}, "both look binary"),
        (CLEAN + "1,2,0", {}, "line 5: the row has 3 values, and the others have 4"),
        (CLEAN + "1,2,0,1,1", {}, "line 5: the row has 5 values"),
        (CLEAN + '1,2,0,"1', {}, "line 5: .*quote is never closed"),
        (CLEAN + "inf,2,0,1", {}, "line 5: the value of 'size' is infinite"),
        (CLEAN + "1e999,2,0,1", {}, "line 5: the value of 'size' is infinite"),
        (CLEAN + "1O,2,0,1", {}, "line 5: '1O', in the column 'size', is not a number"),
        (CLEAN + "T,2,0,1", {}, "line 5: 'T', in the column 'size', is not a number"),
        (CLEAN + '1,"2,0,1\n3,4",1,0', {}, "line 5: .*takes in the next row"),
        ("x,t\n1,a\n2,NA", {"labels": "tags:t"}, "line 3: the tags are missing"),
        (CLEAN + "1,2,,1", {}, "line 5: the label 'sky' is missing"),
        (CLEAN + "1,2,-1,1", {}, "line 5: the label 'sky' is -1, and other labels say no"),
        (CLEAN + "1,2,maybe,1", {}, "line 5: the label 'sky' is maybe"),
        (EUROPEAN + "1.5;2;0;1", {}, "line 5: 1.5 has a point, but .* a comma"),
        ("x,a,b\n5%,0,1\n7%,1,0\n", {}, "line 2: '5%', in the column 'x', has a unit"),
        ("x,a,b\np,0,1\nq,1,0\nr,1,0\ns,1,0", {}, "'x', is one of 4 different texts.*drop=.x."),
        (CLEAN.replace("mass", "size"), {}, "line 1: two columns are named 'size'"),
        (CLEAN.replace("size,mass,sky,sea", "O.5,2,1,1"), {}, "line 1: .*header=True"),
        ("size,mass,sky,sea\n", {}, "no rows"),
        ("x\tt\n1\ta;b\n2\ta|b", {"labels": "tags:t"}, "line 3: tags are separated by '|'"),
        (CLEAN, {"test": CLEAN.replace("mass", "m")}, "line 1: .*column 2: 'm' in place of 'mass'"),
        (CLEAN, {"test": CLEAN.replace("20", "big")}, "line 2: 'big', in the column 'mass'"),
    ],
)
def test_a_bad_table_gets_its_cause_and_place(load, text, options, message):
    with pytest.raises(InputError, match=rf"t\.csv.*{message}"):
        load(text, **options)


@pytest.mark.slow
@pytest.mark.parametrize("density", [0.3, 1])
def test_a_run_fills_missing_values_with_training_means(tmp_path, mlbench, density):
    X, Y = random_problem(60, 5, 3, density=density)
    gaps, filled = X.copy(), X.copy()
    gaps[40:45, 0], filled[40:45, 0] = np.nan, np.r_[X[1:40, 0]].mean()
    gaps[0, 0], filled[0, 0] = np.nan, filled[40, 0]
    results, notes = [], []
    for features in (gaps, filled):
        write(
            tmp_path / "d",
            {"train": table(features[:40], Y[:40]), "test": table(features[40:], Y[40:])},
        )
        notes.append(load_dataset("d/train", test="d/test", labels=3).notes)
        command = "run -m ml-fro:C=0.01 -d d/train --test d/test --labels 3 --threshold 0.5"
        results.append(mlbench(*command.split(), "--format=json"))
    assert [[note.code for note in own] for own in notes] == [["missing-features"], []]
    assert list(notes[0][0].fields.values()) == [6]
    first, second = (json.loads(result.stdout)[0] for result in results)
    assert first["metrics"] == pytest.approx(second["metrics"])
    assert first["counts"]["imputed_values"] == 6
