"""What Arrow's types and Hugging Face's metadata mean, in files and in frames."""

import io
import json
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from mlbench import InputError, load_dataset, load_model
from tests.writers import arrow, dense_arff, write, zip_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X = np.random.default_rng(0).normal(size=30).round(3).tolist()
TAGS = [["a", "b"], ["c"], []] * 10
NAMES = ["zebra", "New York", "a,b", "unused"]
NUMBERS = [[0, 1], [2], []] * 10
NAMED = [[NAMES[number] for number in row] for row in NUMBERS]
CLASS = {"names": NAMES, "_type": "ClassLabel"}
LONG = 1541815603606036481


def as_parquet(rows, **options):
    parquet.write_table(rows, stream := io.BytesIO(), **options)
    return stream.getvalue()


def as_json(rows):
    return "\n".join(map(json.dumps, rows.to_pylist()))


def declared(features, **columns):
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.table({"x": X, **columns}, metadata=metadata)


def load(content, **options):
    return load_dataset(write(Path("d"), content), **{"labels": "tags:tags", **options})


def assert_is(data, labels="tags:tags", **columns):
    twin = load_dataset(pd.DataFrame({"x": X, **columns}), labels=labels)
    assert (data.schema, data.label_names) == (twin.schema, twin.label_names)
    assert data.content_hash == twin.content_hash


# The names of classes


@pytest.mark.parametrize("writer", [as_parquet, arrow])
@pytest.mark.parametrize(
    "feature",
    [
        {"feature": CLASS, "_type": "List"},
        {"feature": CLASS, "_type": "LargeList"},
        {"feature": {"num_classes": 4, **CLASS, "id": None}, "length": -1, "_type": "Sequence"},
        [CLASS],
    ],
)
def test_a_list_of_classes_is_their_names(writer, feature):
    assert_is(load(writer(declared({"tags": feature}, tags=NUMBERS))), tags=NAMED)


@pytest.mark.parametrize("column", ["tags", "tags.choices"])
def test_a_sequence_of_records_is_a_record_of_lists(column):
    feature = {"feature": {"choices": CLASS}, "_type": "Sequence"}
    rows = declared({"tags": feature}, tags=[{"choices": row} for row in NUMBERS])
    assert_is(load(arrow(rows), labels=f"tags:{column}"), tags=NAMED)


def test_one_class_is_a_whole_tag_or_a_category():
    numbers = [0, 1, 2] * 10
    features = {"tags": CLASS, "name": CLASS, "user": {"list": CLASS}}
    users = [{"list": number} for number in numbers[::-1]]
    rows = declared(features, tags=numbers, name=[-1, None, *numbers[2:]], user=users)
    names = NAMES[:3] * 10
    categories = {"name": [None, None, *names[2:]], "user.list": names[::-1]}
    categories = {name: pd.Categorical(cells) for name, cells in categories.items()}
    assert_is(load(as_parquet(rows)), tags=[[name] for name in names], **categories)


def test_two_classes_are_no_and_yes_unless_their_names_say_otherwise():
    features = {"a": {**CLASS, "names": ["clean", "spam"]}, "b": {**CLASS, "names": ["yes", "no"]}}
    data = load(arrow(declared(features, a=[0, 1, 1] * 10, b=[0, 1, 1] * 10)), labels="last:2")
    assert_is(data, "last:2", a=[0, 1, 1] * 10, b=[1, 0, 0] * 10)


def test_lists_with_a_place_for_each_class_are_indicators():
    vectors = [[int(number in row) for number in range(4)] for row in NUMBERS]
    assert_is(load(arrow(declared({"tags": [CLASS]}, tags=vectors))), tags=NAMED)


README = """---
dataset_info:
  features:
  - name: tags
    {kind}:
      class_label:
        names: {names}
---
"""
DESCRIPTIONS = [
    {"README.md": README.format(kind="sequence", names=dict(enumerate(NAMES)))},
    {"README.md": README.format(kind="list", names=NAMES)},
    {"dataset_infos.json": json.dumps({"default": {"features": {"tags": [CLASS]}}})},
    {"dataset_info.json": json.dumps({"features": {"tags": [CLASS]}})},
]


@pytest.mark.parametrize("description", DESCRIPTIONS)
@pytest.mark.parametrize("pack", [dict, zip_of])
@pytest.mark.parametrize("tags", [NUMBERS, NAMED])
def test_the_names_may_be_declared_beside_the_files(description, pack, tags):
    files = {"data/rows.json": as_json(pa.table({"x": X, "tags": tags})), **description}
    assert_is(load(pack(files)), tags=NAMED)


def test_a_csv_file_has_numbers_too_and_an_edited_readme_is_read_again():
    rows = pd.DataFrame({"x": X, "tags": [0, 1, 2] * 10}).to_csv(index=False)
    for names in (NAMES, ["no", "off", "on"]):
        data = load({"rows.csv": rows, "README.md": README.format(kind="dtype", names=names)})
        assert_is(data, tags=[[name] for name in names[:3]] * 10)


def test_a_class_without_a_name_is_refused():
    numbers = [[0], [4], *NUMBERS[2:]]
    with pytest.raises(InputError, match="row 2: 'tags' has the class 4, but only 4 names"):
        load(arrow(declared({"tags": [CLASS]}, tags=numbers)))
    more = [{**CLASS, "names": [*NAMES, "fifth"]}]
    assert "fifth" in load(arrow(declared({"tags": more}, tags=numbers))).label_names


def test_a_hidden_class_is_an_unknown_label():
    content = arrow(declared({"tags": CLASS}, tags=[0, 1, -1, *[0, 1, 2] * 9]))
    with pytest.raises(InputError, match=r"row 3: .*keep_unknown"):
        load(content)
    assert load(content, keep_unknown=True).labels[0].n_unknown == 3


@pytest.mark.parametrize(
    ("labels", "feature", "known", "hidden"),
    [
        ("tags:tags", CLASS, [0, 1, 2], -1),
        ("tags:tags", [CLASS], NUMBERS[:3], [-1]),
        ("tags", {**CLASS, "names": ["clean", "spam"]}, [0, 1, 1], -1),
    ],
)
def test_test_rows_whose_labels_are_hidden_are_not_scored(labels, feature, known, hidden):
    splits = {"train": known * 10, "validation": known * 10, "test": [hidden] * 30}
    files = {f"{n}.arrow": arrow(declared({"tags": feature}, tags=t)) for n, t in splits.items()}
    data = load(files, labels=labels)
    assert list(map(len, data.tables)) == [60]
    assert "hidden-test-labels" in [note.code for note in data.notes]
    with pytest.raises(InputError, match=r"test.arrow: the labels .* are hidden .*Leave out test"):
        load_dataset("d/train.arrow", test="d/test.arrow", labels=labels)
    assert len(load_dataset("d/train.arrow", labels=labels).Y_train) == 30


@pytest.mark.slow
def test_a_model_learns_and_predicts_names(mlbench):
    features, kinds = {"tags": [CLASS], "kind": CLASS}, [0, 1, 2] * 10
    train, test = (declared(features, kind=kinds, tags=tags) for tags in (NUMBERS, [[-1]] * 30))
    write(Path("d"), {"train.parquet": as_parquet(train), "test.parquet": as_parquet(test)})
    flags = "--labels=tags:tags", "--keep=kind", "--out=m.model"
    mlbench("train", "-m", "ml-fro:C=0.01", "-d", "d", *flags)
    lines = mlbench("predict", "m.model", "d").stdout.splitlines()
    assert (len(lines), lines[1]) == (31, "1,New York;zebra")
    rows = pd.DataFrame({"x": X, "kind": NAMES[:3] * 10})
    np.testing.assert_array_equal(load_model("m.model").predict(rows)[:2], [[0, 1, 1], [1, 0, 0]])


# Arrow's types


def test_a_stream_that_ends_between_two_batches_is_refused():
    content = arrow(pa.table({"x": X, "tags": TAGS}))
    with pytest.raises(InputError, match=r"lacks the mark of its end.* cut short"):
        load(content[:-8])
    assert_is(load(content), tags=TAGS)


def test_times_stored_as_int96_may_be_in_any_year():
    times = [datetime(9999, 12, 31), datetime(1500, 1, 1), datetime(2024, 1, 2, 12)] * 10
    rows = pa.table({"x": X, "until": times, "tags": TAGS})
    data = load(as_parquet(rows, use_deprecated_int96_timestamps=True, store_schema=False))
    assert data.X_train[:3, 1].tolist() == [2932896, -171664, 19724.5]


@pytest.mark.parametrize("writer", [as_parquet, arrow])
def test_text_that_is_stored_as_bytes(writer):
    tags = [[tag.encode() for tag in row] for row in [["é", "b"], ["c"], []] * 10]
    rows = pa.table({"x": X, "user": [{"town": b"Oslo"}, {"town": b"Rome"}] * 15, "tags": tags})
    towns = {"user.town": ["Oslo", "Rome"] * 15}
    assert_is(load(writer(rows)), **towns, tags=[["é", "b"], ["c"], []] * 10)


COLUMNS = {
    "x": X,
    "count": [1, None, 3] * 10,
    "flag": [True, None, False] * 10,
    "colour": ["red", "blue", None] * 10,
    "grade": pa.array(["NA", "b", "b"] * 10).dictionary_encode(),
    "day": [date(2025, 1, 1 + at % 7) for at in range(30)],
    "moment": pa.array(
        [datetime(2025, 1, 1, at % 5) for at in range(30)], pa.timestamp("s", "UTC")
    ),
    "vector": [[x, x * x] for x in X[::-1]],
    "tags": TAGS,
}


@pytest.mark.parametrize("saved", [None, "to_parquet", "to_feather"])
@pytest.mark.parametrize("plain", [[], ["x", "colour"]])
def test_an_arrow_backed_frame_is_as_its_twin(saved, plain):
    twin = pa.table(COLUMNS).to_pandas()
    frame = pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype).assign(**twin[plain])
    dtypes = list(frame.dtypes)
    if saved:
        getattr(frame, saved)("d")
    data = load_dataset("d" if saved else frame, labels="tags:tags")
    assert_is(data, **twin)
    assert list(frame.dtypes) == dtypes


def test_lists_in_an_arrow_backed_frame_are_no_category():
    frame = pa.table({"x": X, "words": TAGS, "tags": TAGS}).to_pandas(types_mapper=pd.ArrowDtype)
    with pytest.raises(InputError, match="'words' holds lists"):
        load_dataset(frame, labels="tags:tags")
    assert_is(load_dataset(frame, labels="tags:tags", drop="words"), tags=TAGS)


# Long integers beside a null


def in_two_parts(writer):
    return lambda rows: {"part-0": writer(rows[:3]), "part-1": writer(rows[3:])}


WAYS = [as_parquet, arrow, as_json, in_two_parts(as_parquet), in_two_parts(as_json)]


@pytest.mark.slow
@pytest.mark.parametrize("writer", WAYS)
@pytest.mark.parametrize("in_lists", [False, True])
@settings(max_examples=10)
@given(tags=st.lists(st.none() | st.integers(LONG, LONG + 9) | st.just(7), min_size=3, max_size=3))
def test_long_tags_stay_apart(writer, in_lists, tags):
    tags = [*tags, LONG, LONG + 1, LONG + 2]
    data = load(writer(pa.table({"x": X[:6], "tags": [[t] for t in tags] if in_lists else tags})))
    found = [[data.label_names[at] for at in np.flatnonzero(row)] for row in data.Y_train]
    assert found == [[] if tag is None else [str(tag)] for tag in tags]


@pytest.mark.slow
@pytest.mark.parametrize("writer", WAYS)
@pytest.mark.parametrize("column", ["id", "user.id"])
def test_long_ids_are_written_as_they_are(mlbench, writer, column):
    write(Path("t"), as_json(pa.table({"x": X, "tags": TAGS})))
    mlbench("train", "-m", "prior", "-d", "t", "--labels=tags:tags", "--out=m.model")
    ids = [LONG, LONG + 1, LONG + 2, None, LONG + 3]
    write(Path("d"), writer(pa.table({"id": ids, "user": [{"id": at} for at in ids], "x": X[:5]})))
    _, *lines = mlbench("predict", "m.model", "d", f"--id={column}").stdout.splitlines()
    assert [line.split(",")[0] for line in lines] == [str(at or "") for at in ids]


@pytest.mark.slow
def test_the_rows_of_an_arff_file_may_have_ids(mlbench):
    features = np.column_stack([np.arange(100, 130), X])
    write(Path("d.arff"), dense_arff(features, np.eye(3, dtype=bool)[[0, 1, 2] * 10]))
    mlbench("train", "-m", "prior", "-d", "d.arff", "--id=x0", "--out=m.model")
    _, *lines = mlbench("predict", "m.model", "d.arff", "--id=x0").stdout.splitlines()
    assert [line.split(",")[0] for line in lines] == [str(at) for at in range(100, 130)]
