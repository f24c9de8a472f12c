"""A column of vectors is that many numeric features."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pyarrow import parquet

from mlbench import Dataset, InputError, load_dataset, load_model, run
from mlbench._utils.arrays import to_dense
from mlbench.data.files import streams
from tests.data.advice import advised

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N = 90
RANDOM = np.random.default_rng(0)
# Sixty-fourths have the same digits in every type and spelling.
X = RANDOM.integers(-99, 99, (N, 30)) / 64
Y = (X[:, :3] > 0).astype(int)
TAGS = [";".join(np.array(["a", "b", "c"])[row == 1]) for row in Y]


def frame_of(cells, **others):
    return pd.DataFrame({"v": list(cells), **others, "tags": TAGS[: len(cells)]})


def spread(matrix):
    return pd.DataFrame(matrix, columns=[f"v[{place}]" for place in range(matrix.shape[1])])


def load(source, **options):
    return load_dataset(source, labels="tags:tags", **options)


def refusal(source, **options):
    with pytest.raises(InputError) as caught:
        load(source, **options)
    return str(caught.value)


def as_csv(frame, spell=str, name="d.csv", **layout):
    cells = frame["v"].map(spell, na_action="ignore")
    frame.assign(v=cells).to_csv(name, index=False, **layout)
    return name


def as_json(frame, name="d.jsonl"):
    lines = [json.dumps(row, default=np.ndarray.tolist) for row in frame.to_dict("records")]
    Path(name).write_text("\n".join(lines))
    return name


def as_parquet(frame, kind=None, name="d.parquet"):
    table = pa.Table.from_pandas(frame)
    if kind is not None:
        table = table.set_column(0, "v", table["v"].cast(kind)).replace_schema_metadata()
    parquet.write_table(table, name)
    return name


def as_list(cell):
    return np.asarray(cell).tolist()


FORMS = {
    "arrays": lambda frame: frame,
    "lists": lambda frame: frame.assign(v=frame["v"].map(as_list, na_action="ignore")),
    "tuples": lambda frame: frame.assign(v=frame["v"].map(tuple, na_action="ignore")),
    "Arrow-backed": lambda frame: pd.read_parquet(as_parquet(frame), dtype_backend="pyarrow"),
    "parquet": as_parquet,
    "float16": lambda frame: as_parquet(frame, pa.list_(pa.float16())),
    "float32": lambda frame: as_parquet(frame, pa.large_list(pa.float32())),
    "json": as_json,
    "csv of JSON": lambda frame: as_csv(frame, lambda v: json.dumps(as_list(v), separators=",:")),
    "csv of Python": lambda frame: as_csv(frame, lambda v: str(as_list(v))),
    "csv of tuples": lambda frame: as_csv(frame, lambda v: str(tuple(as_list(v)))),
    "csv of scalars": lambda frame: as_csv(frame, lambda v: str(list(v))),
    "csv of NumPy": as_csv,
    "csv of reprs": lambda frame: as_csv(frame, lambda v: repr(v.astype("f4"))),
    "csv with semicolons": lambda frame: as_csv(frame, lambda v: str(as_list(v)), sep=";"),
    "tsv of NumPy": lambda frame: as_csv(frame, name="d.tsv", sep="\t"),
}
FILES = [as_csv, as_json, as_parquet]


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_dataset_of_plain_columns(form):
    data, plain = load(FORMS[form](frame_of(X))), load(spread(X).assign(tags=TAGS))
    assert np.array_equal(data.X_train, X)
    assert (data.schema, data.content_hash) == (plain.schema, plain.content_hash)
    assert [note.code for note in data.notes] == ["read-as-vectors"]


@pytest.mark.parametrize("form", FORMS)
def test_a_missing_vector_or_number_is_missing_features(form):
    expected = X.copy()
    expected[5, 2] = np.nan
    cells = list(expected.copy())
    cells[0] = cells[7] = None
    expected[[0, 7]] = np.nan
    assert np.array_equal(load(FORMS[form](frame_of(cells))).X_train, expected, equal_nan=True)


def test_other_spellings_of_a_gap():
    cells = ["[0.5, null]", "[]", "NA", "[None, 1.5]", "{2.5,3.5}", [4.5, None], []]
    gap = np.nan
    expected = [[0.5, gap], [gap] * 2, [gap] * 2, [gap, 1.5], [2.5, 3.5], [4.5, gap], [gap] * 2]
    assert np.array_equal(load(frame_of(cells)).X_train, expected, equal_nan=True)


def test_lists_of_decimals():
    cells = [list(map(Decimal, row)) for row in X.tolist()]
    assert np.array_equal(load(as_parquet(frame_of(cells))).X_train, X)


def test_lists_of_a_fixed_size():
    assert np.array_equal(load(as_parquet(frame_of(X), pa.list_(pa.float32(), 30))).X_train, X)


@pytest.mark.slow
@settings(max_examples=25, derandomize=True, suppress_health_check=list(HealthCheck), deadline=None)
@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, min_side=3, max_side=12),
        elements=st.floats(-1e15, 1e15),
    ),
    st.sampled_from(["lists", "parquet", "json", "csv of JSON", "csv of Python", "csv of scalars"]),
)
def test_no_digit_is_lost(matrix, form):
    data = load(FORMS[form](frame_of(matrix).assign(tags="a;b")), keep="v")
    assert np.array_equal(to_dense(data.X_train), matrix)


@pytest.mark.parametrize("write", FILES)
def test_vectors_stand_where_their_column_did(write):
    frame = frame_of(X[:, :2], hours=X[:, 2], w=X[:, 3:5].tolist(), colour=["red", "blue"] * 45)
    data = load(write(frame))
    assert data.schema.names == ("v[0]", "v[1]", "hours", "w[0]", "w[1]", "colour")
    assert np.array_equal(to_dense(data.X_train)[:, :5], X[:, :5])
    assert load(write(frame), drop="v").schema.names == ("hours", "w[0]", "w[1]", "colour")


@pytest.mark.parametrize("width", [1, 3, 30])
def test_two_vectors_among_other_columns_equal_plain_columns(width):
    vectors = X[:, :width].copy()
    vectors[3, 0] = -0.0
    days = pd.date_range("2024-01-01", periods=7)[np.arange(N) % 7]
    before = pd.DataFrame({"kind": pd.Categorical(["x", "y", "z"] * 30), "hours": X[:, 29]})
    between = pd.DataFrame({"colour": pd.Categorical(["red", "blue", "grey"] * 30), "day": days})
    last = X[:, 28:29] + 0.25
    whole = [before, frame_of(vectors), between, pd.DataFrame({"w": list(last)})]
    plain = [before, spread(vectors).assign(tags=TAGS), between, pd.DataFrame({"w[0]": last[:, 0]})]
    data, expected = (load(pd.concat(parts, axis=1), keep="day") for parts in (whole, plain))
    assert data.schema.categories.keys() == {0, width + 2}
    assert (data.schema, data.content_hash) == (expected.schema, expected.content_hash)


def test_a_vector_is_one_column_when_the_labels_are_counted():
    frame = pd.DataFrame({"v": list(X), "a": Y[:, 0], "b": Y[:, 1], "w": list(X[:, :3])})
    data = load_dataset(frame[["v", "a", "b"]], labels=2)
    assert (data.label_names, data.n_attributes) == (("a", "b"), 30)
    with pytest.raises(InputError, match="row 0: 'w' holds lists"):
        load_dataset(frame, labels="last:3")


@pytest.mark.parametrize("write", FILES)
def test_test_rows_have_vectors_of_the_same_length(write):
    train, test = frame_of(X)[:60], frame_of(X)[60:].reset_index(drop=True)
    training = write(train, name="train")
    assert np.array_equal(load(training, test=write(test, name="test")).X_test, X[60:])
    assert np.isnan(load(training, test=write(test.assign(v=None), name="test")).X_test).all()
    shorter = write(test.assign(v=list(X[60:, :20])), name="test")
    assert "a list of 20, where vectors of 30" in refusal(training, test=shorter)


def test_a_frame_of_features_may_have_vectors():
    data = Dataset.from_arrays(pd.DataFrame({"v": list(X)}), Y)
    assert np.array_equal(data.X_train, X)
    assert data.feature_names == tuple(spread(X))


def records(*vectors):
    """Return vectors as Spark stores them, each of a kind, a size, indices and values."""
    return [dict(zip(("type", "size", "indices", "values"), v, strict=True)) for v in vectors]


def test_a_record_that_holds_a_vector_is_just_that_vector():
    data = load(as_parquet(frame_of(records(*((1, None, None, row) for row in X.tolist())))))
    assert np.array_equal(data.X_train, X)


def test_sparse_vectors_are_not_taken_for_their_values():
    cells = records(*((0, 99, [row, row + 1], X[row, :2].tolist()) for row in range(N)))
    file = as_parquet(frame_of(cells, hours=X[:, 0]))
    message = refusal(file)
    assert "row 1: 'v' has a sparse vector" in message
    assert load(file, **dict(advised(message))).feature_names == ("hours",)


# What is no vector


@pytest.mark.parametrize(
    ("write", "place"), [(as_csv, "line 6"), (as_json, "line 5"), (as_parquet, "row 5")]
)
@pytest.mark.parametrize(
    ("cell", "cause"),
    [([0.5, 1.5], "a list of 2, where vectors of 3"), ([0.5, np.inf, 1], "'v[1]' is infinite")],
)
def test_a_bad_vector_is_refused_by_its_line(write, place, cell, cause):
    cells = X[:, :3].tolist()
    cells[4] = cell
    message = refusal(write(frame_of(cells)))
    assert f"{place}: " in message
    assert cause in message


@pytest.mark.parametrize("item", ["high", [0.5], {"a": 0.5}, 10**400])
def test_a_long_vector_in_json_is_refused_for_one_bad_item(item):
    cells = X.tolist()
    cells[4][20] = item
    message = refusal(as_json(frame_of(cells)))
    assert "line 5: " in message
    assert "in its list, which is not a number" in message


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ([0.5, "high", 1], "'high' in its list"),
        ("[0.5, high, 1]", "'high' in its list"),
        ("[0.5, 1.5, 2.", "no whole list"),
        (0.5, "no whole list"),
        ({0.5, 1.5, 2.5}, "in no order"),
        ([[0.5], [1.5], [2.5]], "'[0.5]' in its list"),
    ],
)
def test_a_bad_cell_is_named_and_its_column_can_be_left_out(cell, cause):
    cells = X[:, :3].tolist()
    cells[4] = cell
    frame = frame_of(cells, hours=X[:, 0])
    message = refusal(frame)
    assert "row 4: " in message
    assert cause in message
    assert load(frame, **dict(advised(message))).feature_names == ("hours",)


@pytest.mark.parametrize("spell", [str, repr])
def test_vectors_that_numpy_cut_short(spell):
    long = RANDOM.normal(size=(10, 1536))
    message = refusal(as_csv(frame_of(long), spell))
    assert "line 2: the column 'v' has a vector that was cut short" in message
    assert "tolist()" in message
    assert np.array_equal(load(as_csv(frame_of(long), np.ndarray.tolist)).X_train, long)


@pytest.mark.parametrize("write", FILES)
@pytest.mark.parametrize(
    "cells", [[["red", f"wine{at}"] for at in range(N)], [[row] for row in X[:, :3].tolist()]]
)
def test_lists_of_anything_else_are_refused(write, cells):
    file = write(frame_of(cells, hours=X[:, 0]))
    message = refusal(file)
    assert "'v' holds lists, and not of numbers" in message
    assert load(file, **dict(advised(message))).feature_names == ("hours",)


def test_real_lists_are_no_category_though_they_repeat():
    assert "'v' holds lists" in refusal(frame_of([["red", "wine"], ["tea"]] * 45, hours=X[:, 0]))


@pytest.mark.parametrize("write", FILES)
@pytest.mark.parametrize("kind", [int, float])
def test_whole_numbers_are_features_only_if_the_user_says_so(write, kind):
    tokens = RANDOM.integers(1, 30_000, (N, 8)).astype(kind)
    file = write(frame_of(tokens, hours=X[:, 0]))
    keep, drop = advised(refusal(file))
    assert np.array_equal(load(file, **dict([keep])).X_train[:, :8], tokens)
    assert load(file, **dict([drop])).feature_names == ("hours",)


@pytest.mark.parametrize(
    "cells",
    [
        ["[0, 10]", "[11, 20]"],
        ["[deleted]", "[new]"],
        ["(5)", "(a)"],
        ["[1]", "[2]"],
        ["[[a]]", "[[b]]"],
        ["['us']", "['us', 'gb']"],
        ["[1]", "[1, 2, 3]"],
        ['{"a": "x"}', '{"a": "y"}'],
    ],
)
def test_brackets_alone_leave_a_category_one(cells):
    assert load(as_csv(frame_of(cells * 45))).schema.categories == {0: tuple(sorted(cells))}


def test_a_place_may_not_have_a_columns_name():
    assert "Rename one" in refusal(frame_of(X, **{"v[3]": X[:, 0]}))


# Leaks

EMBEDDING = RANDOM.normal(size=(N, 384))


def objections(data):
    return [note.code for note in data.objections]


@pytest.mark.parametrize("width", [30, 384, 1536])
def test_an_embedding_raises_no_alarm(width):
    data = load(frame_of([None, *RANDOM.normal(size=(N - 1, width))]))
    assert (data.safeguards, data.objections) == ((), ())
    assert [note.code for note in data.notes] == ["read-as-vectors", "missing-features"]


@pytest.mark.parametrize("no_and_yes", [(0, 1), (-1, 1), (0.05, 0.95)])
@pytest.mark.parametrize("n_labels", [3, 150])
def test_a_vector_that_is_the_labels_again_is_objected_to_by_its_name(n_labels, no_and_yes):
    labels = RANDOM.random((N, n_labels)) < 0.4
    again = list(np.where(labels, *no_and_yes[::-1]))
    tags = [np.flatnonzero(row) for row in labels]
    frame = pd.DataFrame({"v": list(EMBEDDING), "again": again, "tags": tags})
    (objection,) = load(frame).objections
    assert objection.fields["columns"] == ["again"]
    drop, keep = advised(objection)
    assert (load(frame, **dict([drop])).n_attributes, drop[0]) == (384, "drop")
    assert objections(load(frame, **dict([keep]))) == []


def test_columns_that_are_spread_already_are_dropped_or_kept_as_one():
    frame = spread(Y).assign(hours=X[:, 9], tags=TAGS)
    drop, keep = advised(*load(frame).objections)
    assert load(frame, **dict([drop])).feature_names == ("hours",)
    assert objections(load(frame, **dict([keep]))) == []


def test_an_embedding_hides_no_leak_beside_it():
    data = load(frame_of(EMBEDDING, refunded=Y[:, 0] * 9.5, number=range(N)))
    assert [note.fields["columns"] for note in data.objections] == [["refunded"]]
    assert "number" not in data.feature_names


def test_a_row_number_stays_in_its_vector_and_is_objected_to_if_it_leaks():
    frame = frame_of(np.c_[X[:, 10:13], range(N)])
    assert (load(frame).n_attributes, objections(load(frame))) == (4, [])
    frame["tags"] = sorted(TAGS)
    (objection,) = load(frame).objections
    assert objection.code == "places-leak"
    assert objections(load(frame, **dict(advised(objection)))) == []


def test_a_dropped_vector_that_repeats_with_the_labels_is_the_group():
    frame = frame_of(X).loc[np.repeat(range(N), 3)].assign(hours=RANDOM.normal(size=3 * N))
    groups = load(frame, drop="v").tables[0].groups
    assert groups.tolist() == np.repeat(range(N), 3).tolist()


# Models


@pytest.fixture
def model():
    data = load(frame_of(X), test=frame_of(X[::-1] + 1))
    run("ml-fro:C=1", data, out="runs", save_models=True, in_process=True)
    return load_model("runs")


def test_a_model_takes_its_vectors_in_any_form(model):
    expected = model.decision_function(X)
    frames = [FORMS[form](frame_of(X)) for form in ("arrays", "lists", "Arrow-backed")]
    frames += [pd.read_csv(as_csv(frame_of(X))), spread(X).iloc[:, ::-1], frame_of(X)["v"]]
    for rows in frames:
        assert np.allclose(model.decision_function(rows), expected)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (frame_of(np.c_[X, X]), "row 0: .* a list of 60, where vectors of 30"),
        (frame_of(X[:, :5]), "row 0: .* a list of 5, where vectors of 30"),
        (frame_of(X).rename(columns={"v": "w"}), "lacks 1 column that the model needs: 'v'\\."),
        (spread(X).drop(columns="v[3]"), "lacks 1 column that the model needs: 'v\\[3\\]'"),
    ],
)
def test_a_model_refuses_other_vectors(model, rows, message):
    with pytest.raises(InputError, match=message):
        model.predict(rows)


@pytest.mark.parametrize("write", FILES)
def test_predict_streams_vectors(mlbench, model, monkeypatch, write):
    monkeypatch.setattr(streams, "PART_SIZE", 600)
    rows, cells = X.copy(), list(X)
    rows[20:70], cells[20:70] = np.nan, [None] * 50
    names = [f"r{row}" for row in range(N)]
    file = Path(write(frame_of(cells, name=names)))
    if write is as_json:
        file.write_text(file.read_text().replace('"v": null, ', ""))
    tagged = json.loads(
        mlbench("predict", "runs", file, "--scores", "--format=json", "--id=name").stdout
    )
    scores = [list(row["scores"].values()) for row in tagged]
    assert np.allclose(scores, model.decision_function(rows), atol=1e-4)


@pytest.mark.slow
def test_train_predict_and_inspect(mlbench):
    file = as_parquet(frame_of(X[:, :5], name=[f"r{row}" for row in range(N)]))
    flags = ["-m", "ml-fro", "-d", file, "--labels", "tags:tags", "--id", "name"]
    mlbench("train", *flags, "--out", "tagger.model")
    assert (load_model("tagger.model").predict(pd.read_parquet(file)) == Y).mean() > 0.9
    assert "v[0]" in mlbench("inspect", "tagger.model", "--table=features", "--label", "a").stdout
