import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from mlbench import Dataset, InputError, load_dataset
from mlbench._utils.arrays import to_dense

ROWS = 6
NUMBERS = st.sampled_from([0, 1, -2.5, 1 / 3, 1e-300, 1.234, None])
WORDS = st.sampled_from(["red", "Red", " blue ", "a,b", "é", "NA", None])
COLUMNS = [
    (NUMBERS, float),
    (NUMBERS, "Float64"),
    (NUMBERS, object),
    (st.integers(-1, 9), "int8"),
    (st.sampled_from([0, 0, 0, 2.5]), pd.SparseDtype(float, 0)),
    (st.none() | st.integers(-1, 9), "Int64"),
    (st.booleans(), bool),
    (st.none() | st.booleans(), "boolean"),
    (st.sampled_from(["yes", "no", None]), "category"),
    (st.sampled_from(["1", "2.5", ""]), object),
    *((WORDS, dtype) for dtype in (object, "string[python]", "string[pyarrow]")),
]
ARROW_LISTS = pd.array([[1], [2], [2]], pd.ArrowDtype(pa.list_(pa.int64())))
FRAME = pd.DataFrame(
    {"size": [1.5, 0, 3], "colour": ["red", "blue", "red"], "a": [1, 0, 1], "b": [0, 1, 1]},
    index=[10, 20, 30],
)


def load(source, **options):
    with warnings.catch_warnings(action="ignore"):
        return load_dataset(source, **options)


def described(data):
    return data.content_hash, data.schema, data.label_names, type(data.X_train)


@st.composite
def frames(draw):
    columns = {}
    for at, (cells, dtype) in enumerate(draw(st.lists(st.sampled_from(COLUMNS), min_size=1))):
        columns[f"c{at}"] = pd.Series(draw(st.tuples(*[cells] * ROWS)), dtype=dtype)
    labels = pd.Series(draw(st.tuples(*[st.booleans()] * ROWS)))
    dtype = draw(st.sampled_from([bool, int, float, "Int64", "boolean", "category"]))
    return pd.DataFrame(columns).assign(y=labels.astype(dtype))


@pytest.mark.slow
@given(frames())
def test_a_frame_gives_the_dataset_that_its_csv_file_does(frame):
    frame.to_csv("t.csv", index=False)
    expected = described(load("t.csv", labels="y", header=True))
    assert described(load(frame, labels="y")) == expected
    assert described(Dataset.from_arrays(frame.drop(columns="y"), frame[["y"]])) == expected


def test_columns_keep_their_types_and_the_matrix_is_encoded():
    with pytest.warns() as caught:
        data = load_dataset(FRAME, labels=["a", "b"], name="toy")
    assert [warning.message.args[0] for warning in caught] == list(data.notes)
    assert [(note.code, note.fields["columns"]) for note in data.notes] == [
        ("one-hot-encoded", ["colour"])
    ]
    assert (data.name, data.n_attributes, data.schema.names) == ("toy", 2, ("size", "colour"))
    assert data.schema.categories == {1: ("blue", "red")}
    assert to_dense(data.tables[0].values).tolist() == [[1.5, 1], [0, 0], [3, 1]]
    assert data.feature_names == ("size", "colour=blue", "colour=red")
    assert to_dense(data.X_train).tolist() == [[1.5, 0, 1], [0, 1, 0], [3, 0, 1]]


def test_a_test_frame_is_matched_by_name_and_typed_as_the_training_frame():
    test = FRAME.assign(colour=["pink", None, "BLUE"]).iloc[:, ::-1]
    data = load(FRAME, test=test, labels="last:2")
    expected = [[1.5, 0, 0], [0, np.nan, np.nan], [3, 1, 0]]
    np.testing.assert_array_equal(to_dense(data.X_test), expected)
    assert (data.Y_test == data.Y_train).all()


def test_a_declared_category_is_one_though_its_values_are_numbers_or_many():
    frame = pd.DataFrame({"zip": pd.Categorical(np.arange(300) % 150), "y": np.arange(300) % 2})
    assert len(load(frame, labels="y").schema.categories[0]) == 150


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "values",
    [
        ["01.1", "1.1", "1.10"],
        [2**60, 2**60 + 1, 2**60 + 2],
        ["", "-", "NA"],
        [" m", "M", "m"],
        ["Yes", "no", "yes"],
        ["1,250", "1.250", "inf"],
        [-1, 0, 1],
    ],
    ids=str,
)
def test_a_declared_category_is_taken_as_it_is(values):
    X = pd.DataFrame({"c": pd.Categorical.from_codes([0, 1, 2, -1], values)})
    frame, Y = X.assign(y=[0, 1, 0, 1]), [[0], [1], [0], [1]]
    assert load_dataset(frame[:3], labels="y").notes == ()
    for data in (load(frame, test=frame, labels="y"), Dataset.from_arrays(X, Y, X, Y)):
        assert data.schema.categories == {0: tuple(map(str, values))}
        for half in (data.X_train, data.X_test):
            np.testing.assert_array_equal(to_dense(half), [*np.eye(3), [np.nan] * 3])


@pytest.mark.parametrize("cells", [[1, 2, None], [[1.0], np.array([2, np.nan]), []]])
def test_whole_numbers_are_tags_with_no_point(cells):
    data = load(pd.DataFrame({"x": [1, 2, 3], "t": cells}), labels="tags:t")
    assert (data.label_names, data.Y_train.tolist()) == (("1", "2"), [[1, 0], [0, 1], [0, 0]])


@pytest.mark.parametrize(
    "cells",
    [
        ["sky; big sea", "sky", None],
        [["sky", "big sea"], ("sky",), []],
        [np.array(["sky", "big sea"]), {"sky"}, np.nan],
        ["['sky', 'big sea']", ["sky", None], pd.NA],
    ],
)
def test_tags_may_be_text_or_lists(cells):
    data = load(pd.DataFrame({"x": [1, 2, 3], "t": cells}), labels="tags:t")
    assert data.label_names == ("big sea", "sky")
    assert data.Y_train.tolist() == [[1, 1], [0, 1], [0, 0]]


def test_a_tag_in_a_list_is_never_split():
    frame = pd.DataFrame({"x": [1, 2], "t": [["a, b"], ["c;d", 7]]})
    assert load(frame, labels="tags:t").label_names == ("7", "a, b", "c;d")


def test_names_need_not_be_text():
    frame = FRAME.set_axis(range(4), axis=1)
    data = load(frame, labels=frame.columns[2:], drop=1)
    assert (data.feature_names, data.label_names) == (("0",), ("2", "3"))


def test_a_sparse_frame_is_never_made_dense(monkeypatch):
    values = np.c_[np.eye(50), np.arange(50) % 2]
    frame = pd.DataFrame(values).astype(pd.SparseDtype(float, 0))
    monkeypatch.delattr(pd.arrays.SparseArray, "__array__")
    data = load(frame, labels="last:1")
    assert sparse.issparse(data.X_train)
    assert (data.X_train.toarray() == np.eye(50)).all()


def test_a_number_among_objects_is_taken_as_it_is_whatever_the_decimal_mark():
    frame = pd.DataFrame({"x": [1.125, "0,5", 3], "y": [0, 1, 1]})
    for decimal in (None, "comma"):
        assert load(frame, labels="y", decimal=decimal).X_train.tolist() == [[1.125], [0.5], [3]]


def test_name_renames():
    data = load_dataset("digits-few")
    assert (data.name, load_dataset("digits-few", name="mine").name) == ("digits-few", "mine")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (FRAME, {"labels": None}, 'The last 2 look binary: labels="last:2"'),
        (FRAME, {"labels": "size"}, "row 10: the label 'size' is 1.5"),
        (FRAME, {"drop": "colur"}, "no column is named 'colur'. It has 'colour'"),
        (FRAME, {"header": True}, "header= does not apply to a DataFrame"),
        (FRAME, {"test": "test.csv"}, "both be paths, or both DataFrames"),
        (FRAME, {"test": FRAME.drop(columns="size")}, "has the column 'size'"),
        (FRAME, {"name": 3}, "name is some text"),
        (FRAME[:0], {}, "it is empty"),
        (FRAME.assign(b=[0, None, 1]), {}, "row 20: the label 'b' is missing"),
        (FRAME.assign(size=[0, 1, np.inf]), {}, "row 30: .*'size' is infinite.*with NaN"),
        (FRAME.assign(size=pd.Categorical([1, "1", 2])), {}, "two categories .* written 1"),
        (FRAME.assign(a=[[], {"p": 1, "q": 0}, []]), {"labels": "tags:a"}, "row 20: .*dictionary"),
        (FRAME[["colour"]], {"labels": "tags:colour"}, "left as a feature. Add one"),
        (FRAME.assign(size=[0, 1, "big"]), {}, "row 30: 'big'.*drop=\"size\""),
        (FRAME.assign(size=pd.to_timedelta([1, 2, 2], "D")), {}, "'size' has the type timedelta"),
        (FRAME.assign(size=[1j, 2, 2]), {}, "'size' has the type complex"),
        (FRAME.assign(size=[[1], [2], [2]]), {}, "row 10: .*only whole numbers"),
        (FRAME.assign(size=ARROW_LISTS), {}, "row 10: .*only whole numbers"),
        (FRAME.set_axis(["a", "c", "a", "b"], axis=1), {}, "two columns are named 'a'"),
        (FRAME.to_numpy(), {}, "Dataset.from_arrays"),
        (None, {}, "a name, a path or a DataFrame"),
    ],
)
def test_a_bad_frame_is_refused_in_pythons_words(source, options, message):
    with pytest.raises(InputError, match=message) as caught:
        load(source, **{"labels": "last:2"} | options)
    assert "--" not in str(caught.value)


def test_from_arrays_suggests_no_keyword_that_it_lacks():
    for cells in ([1, 2, "big"], ["1,250", "2", "3"]):
        with pytest.raises(InputError, match="X, row") as caught:
            Dataset.from_arrays(pd.DataFrame({"size": cells}), [[0], [1], [1]])
        assert "=" not in str(caught.value)
