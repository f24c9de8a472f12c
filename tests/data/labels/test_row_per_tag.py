"""Files with a row for each example and tag, and those that only look so."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlbench import InputError, load_dataset, load_model
from tests.data.labels.following import advised_flags, cardinality_by_advice

TAGS = ["billing", "login", "refund", "speed"]
OPTIONS = {"labels": "tags:tag", "text": "text"}
FLAGS = ["--labels", "tags:tag", "--text", "text"]


def documents(n_rows=40, most_tags=3, names=TAGS):
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{at}" for at in random.integers(500, size=8)) for _ in range(n_rows)]
    tags = [list(random.choice(names, 1 + row % most_tags, replace=False)) for row in range(n_rows)]
    return pd.DataFrame({"doc_id": 100 + random.permutation(n_rows), "text": texts, "tag": tags})


def saved(frame):
    frame.to_csv("t.csv", index=False)
    return "t.csv"


WIDE = documents()
LONG = WIDE.explode("tag")
CARDINALITY = len(LONG) / len(WIDE)


def test_rows_with_one_id_are_one_example():
    expected = load_dataset(WIDE, id="doc_id", **OPTIONS)
    LONG.to_parquet("t.parquet")
    LONG.to_csv("indexed.csv")
    for source in (LONG, saved(LONG), "t.parquet", "indexed.csv", LONG.set_index("doc_id")):
        data = load_dataset(source, id="doc_id", **OPTIONS)
        assert data.content_hash == expected.content_hash
        assert data.tables[0].ids.tolist() == expected.tables[0].ids.tolist()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.permutations(range(len(LONG))))
def test_an_examples_rows_may_lie_anywhere(order):
    data = load_dataset(LONG.iloc[order], id="doc_id", **OPTIONS)
    found = {}
    for name, row in zip(data.tables[0].ids, data.Y_train, strict=True):
        found[int(name)] = {TAGS[at] for at in np.flatnonzero(row)}
    assert found == dict(zip(WIDE["doc_id"], map(set, WIDE["tag"]), strict=True))


def test_a_test_file_is_joined_by_itself():
    data = load_dataset(LONG, test=documents(10).explode("tag"), id="doc_id", **OPTIONS)
    assert [len(half) for half in data.tables] == [40, 10]


@pytest.mark.parametrize("flags", [[], ["--drop", "doc_id"]])
def test_without_id_it_is_refused_and_the_advice_works(mlbench, flags):
    assert cardinality_by_advice(mlbench, [saved(LONG), *FLAGS, *flags]) == CARDINALITY
    assert cardinality_by_advice(mlbench, [saved(LONG), *FLAGS, *flags], choice=-1) == 1


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (LONG, {"group": "doc_id"}),
        (LONG.drop(columns="doc_id"), {}),
        (LONG.assign(row=range(len(LONG))), {"id": "row"}),
        (LONG.assign(confidence=np.sin(range(len(LONG)))), {"drop": "doc_id"}),
        (documents(names=["late parcel", "lost parcel", "wrong size"]).explode("tag"), {}),
        (pd.get_dummies(LONG, columns=["tag"]), {"labels": "prefix:tag_"}),
        (pd.concat([documents(200, 1).explode("tag"), LONG.iloc[3:6].assign(doc_id=7)]), {}),
    ],
)
def test_it_is_never_one_label_a_row_in_silence(frame, options):
    with pytest.raises(InputError, match="a row for each tag"):
        load_dataset(frame, **OPTIONS | options)


def test_an_identifier_shows_it_where_the_features_are_few():
    frame = LONG.assign(size=LONG["doc_id"] % 2).drop(columns="text")
    with pytest.raises(InputError, match="a row for each tag"):
        load_dataset(frame, labels="tags:tag", drop="doc_id")


def test_fasttexts_line_for_each_label_is_refused():
    lines = "__label__" + LONG["tag"] + " " + LONG["text"] + "\n"
    Path("t.txt").write_text("".join(lines))
    with pytest.raises(InputError, match="a row for each tag"):
        load_dataset("t.txt")


def test_arff_is_refused_and_is_not_advised_an_id(mlbench):
    header = "@relation r\n@attribute doc_id real\n@attribute text string\n@attribute tag string\n"
    rows = LONG.to_csv(index=False, header=False, quoting=csv.QUOTE_NONNUMERIC)
    Path("t.arff").write_text(f"{header}@data\n{rows}")
    refusal = mlbench("datasets", "t.arff", *FLAGS, status=2).output
    assert advised_flags(refusal) == [["--independent"]]
    with pytest.raises(InputError, match="is also that of line 7"):
        load_dataset("t.arff", id="doc_id", **OPTIONS)


@pytest.mark.slow
def test_a_model_learns_from_joined_rows_without_a_dropped_label(mlbench):
    flags = *FLAGS, "--id", "doc_id", "--drop-label", "speed", "--label-value", "login=no"
    mlbench("train", "-m", "ml-fro", "-d", saved(LONG), *flags, "--out", "t.model")
    assert list(load_model("t.model").label_names) == ["billing", "refund"]


def test_single_label_data_is_read_as_it_is():
    single = documents(200, 1).explode("tag").drop(columns="doc_id")
    random = np.random.default_rng(0)
    few_values = single.assign(size=random.integers(3, size=200), text=["so", "on"] * 100)
    customers = single.assign(customer_id=np.arange(200) // 2)
    with_copies = pd.concat([single, single[:60], single[:5].assign(tag="other")])
    for frame in (single, few_values, customers, with_copies):
        data = load_dataset(frame, **OPTIONS)
        assert data.Y_train.sum(axis=1).tolist() == [1] * len(frame)
        assert "copies-with-other-labels" not in [note.code for note in data.notes]

    with_slips = pd.concat([single, single[:3].assign(tag="other")])
    (note,) = load_dataset(with_slips, **OPTIONS).notes
    assert (note.code, note.fields) == ("copies-with-other-labels", {"count": 3})


def test_a_column_that_differs_within_an_id_is_named(mlbench):
    path = saved(LONG.assign(annotator=np.arange(len(LONG)) % 3))
    command = [path, *FLAGS, "--id", "doc_id"]
    assert "line 4: it has the 'doc_id' of line 3" in mlbench("datasets", *command, status=2).output
    assert cardinality_by_advice(mlbench, command) == CARDINALITY


def test_a_tag_of_several_words_is_not_split_in_silence(mlbench):
    path = saved(documents(names=["late parcel", "lost parcel", "wrong size"]).explode("tag"))
    assert cardinality_by_advice(mlbench, [path, *FLAGS, "--id", "doc_id"]) == CARDINALITY


def test_an_unknown_tag_makes_its_example_unknown():
    frame = pd.DataFrame({"id": [1, 1, 2, 2, 3], "x": [0.5, 0.5, 2, 2, 7]})
    frame["tag"] = ["a", "?", "a", "b", "no tags"]
    data = load_dataset(frame, labels="tags:tag", id="id", keep_unknown=True, drop_label="no tags")
    assert data.labels[0].mask.all(axis=1).tolist() == [False, True, True]
    assert data.Y_train.tolist() == [[0, 0], [1, 1], [0, 0]]


@pytest.mark.parametrize("labels", ["tags:tag", "a,b"])
def test_an_id_that_repeats_otherwise_is_refused(mlbench, labels):
    frame = pd.DataFrame({"who": list("pqp"), "x": [0.5, 2, 7], "tag": ["a;b", "a", "b"]})
    if labels == "a,b":
        frame = frame.drop(columns="tag").assign(a=[1, 1, 0], b=[1, 0, 1])
    command = ["datasets", saved(frame), "--labels", labels]
    refusal = mlbench(*command, "--id", "who", status=2).output
    assert "line 4: the id 'p' is also that of line 2" in refusal
    assert "1.333" in mlbench(*command, *advised_flags(refusal)[0]).output


def test_a_missing_id_is_refused():
    frame = WIDE.assign(doc_id=WIDE["doc_id"].where(WIDE.index != 5))
    with pytest.raises(InputError, match="row 5: the id, 'doc_id', is missing"):
        load_dataset(frame, id="doc_id", **OPTIONS)
