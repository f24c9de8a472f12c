"""A file that is read in many parts gives what it does in one."""

import gzip
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlbench import load_dataset, load_model, run
from mlbench.data.files import streams
from mlbench.notes.tables import tags_written_as_json
from tests.helpers import random_problem
from tests.writers import FORMATS, write

TEXTS = [
    "my invoice, again",
    'a "late"\npassword',
    "",
    "déjà vu; 名前",
    "invoice and password",
] * 30


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(streams, "PART_SIZE", 300)


def trained(frame, **options):
    data = load_dataset(frame, test=frame, independent=True, **options)
    run("ml-fro:C=0.01", data, out="runs", save_models=True, in_process=True)
    return load_model("runs")


@pytest.fixture
def text_model():
    tags = [["bill;ing"], ["bill", "ing"], [], ["bill"], ["bill;ing", "ing"]] * 30
    return trained(pd.DataFrame({"body": TEXTS, "tags": tags}), labels="tags:tags", text="body")


def scored(mlbench, name, content, *flags):
    result = mlbench(
        "predict", "runs", write(Path(name), content), "--scores", "--format=json", *flags
    )
    return pd.DataFrame({row["row"]: row["scores"] for row in json.loads(result.stdout)}).T


@pytest.mark.slow
def test_text_in_every_format(mlbench, text_model, small_parts):
    frame = pd.DataFrame({"n": [f"{at:03}" for at in range(len(TEXTS))], "body": TEXTS})
    sparse_keys = [{k: v for k, v in row.items() if v} for row in frame.to_dict("records")]
    tables = {
        "d.csv": frame.to_csv(index=False, lineterminator="\r\n").encode("utf-16"),
        "d.csv.gz": gzip.compress(f"Export\n\n{frame.to_csv(sep=';')}".encode()),
        "d.tsv": frame.to_csv(sep="\t"),
        "d.jsonl": "\n".join(map(json.dumps, sparse_keys)),
        "line.json": frame.to_json(orient="records"),
        "pretty.json": frame.to_json(orient="records", indent=2, force_ascii=False),
        "d.parquet": frame.to_parquet(row_group_size=40),
    }
    flat = [text.replace("\n", " ") for text in TEXTS]
    others = {
        "d.txt": "\n".join(flat) + "\n\n",
        "d.ft": "\n".join(f"__label__a {text}" for text in flat),
        "d.arff": "@relation r\n@attribute body string\n@data\n" + "\n".join(map(repr, flat)),
        "bare.tsv": "n\tbody\n" + "".join(f"0\t{text}\n" for text in flat),
    }
    expected = text_model.decision_function(TEXTS)
    for name, content in (tables | others).items():
        found = scored(mlbench, name, content)
        np.testing.assert_allclose(found, expected, atol=1e-9, err_msg=name)
        assert found.index.tolist() == list(range(1, len(TEXTS) + 1))
    for name, content in tables.items():
        assert scored(mlbench, name, content, "--id=n").index.tolist() == frame["n"].tolist()


def test_a_json_key_may_be_absent_from_whole_parts(mlbench, text_model, small_parts):
    rows = [{"n": at} | ({"Body": "invoice"} if at == 50 else {}) for at in range(101)]
    found = scored(mlbench, "d.jsonl", "\n".join(map(json.dumps, rows)))
    np.testing.assert_allclose(
        found, text_model.decision_function([*[""] * 50, "invoice", *[""] * 50])
    )
    write(Path("d.jsonl"), '{"n": 1}\n' * 99)
    assert "lacks 1 column" in mlbench("predict", "runs", "d.jsonl", status=2).stderr


def test_a_parquet_index_that_counts_names_the_rows(mlbench, text_model, small_parts):
    frame = pd.DataFrame({"body": TEXTS}, pd.RangeIndex(7, 7 + 2 * len(TEXTS), 2, name="n"))
    found = scored(mlbench, "d.parquet", frame.to_parquet(), "--id=n")
    assert found.index.tolist() == list(map(str, frame.index))


@pytest.mark.slow
def test_numbers_in_every_format(mlbench, small_parts):
    X, Y = random_problem(150, 4, 3)
    frame = pd.DataFrame(X).add_prefix("x")
    model = trained(frame.join(pd.DataFrame(Y).add_prefix("y")), labels="prefix:y")
    for kind, writer in FORMATS.items():
        found = scored(mlbench, f"in-{kind}", writer(X, Y))
        np.testing.assert_allclose(found, model.decision_function(X), err_msg=kind)

    # Only the first row shows that the comma is no mark of thousands, and a few rows are empty.
    frame = (frame.abs() + 1).round(3).map("{:.3f}".format)
    frame.iloc[0], frame.iloc[[5, 70, 71, 72, 130]] = "0.5", ""
    found = scored(mlbench, "d.csv", frame.to_csv(sep=";", index=False).replace(".", ","))
    np.testing.assert_allclose(
        found, model.decision_function(frame.replace("", np.nan).astype(float))
    )


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("d.csv", "n,body\n" + "1,fine\n" * 300 + "1,one,too many\n", "line 302:"),
        ("d.jsonl", '{"body": "fine"}\n' * 300 + '{"body": oops}\n', "line 301, column 10:"),
        ("d.json", "[" + '{"body": "fine"},' * 300 + "oops]", "line 1, column 5102:"),
    ],
)
def test_a_late_fault_is_placed_and_the_old_output_kept(
    mlbench, text_model, small_parts, name, content, place
):
    old = "row,tags\n1,\n"
    Path("tags.csv").write_text(old)
    result = mlbench("predict", "runs", write(Path(name), content), "--out=tags.csv", status=2)
    assert (place in result.stderr, Path("tags.csv").read_text()) == (True, old)


def test_labels_with_semicolons_can_be_told_apart_and_read_back(mlbench, text_model):
    frame = pd.DataFrame({"body": TEXTS})
    frame.to_csv("d.csv")
    assert tags_written_as_json() in mlbench("predict", "runs", "d.csv", "--out=tags.csv").stderr
    cells = pd.read_csv("tags.csv")["tags"].map(json.loads).tolist()
    assert cells[:2] == [["bill;ing"], ["bill", "ing"]]
    frame.assign(tags=list(map(json.dumps, cells))).to_csv("again.csv", index=False)
    again = load_dataset("again.csv", labels="tags:tags", text="body")
    assert (again.Y_train == text_model.predict(frame)).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["d.csv", "d.jsonl", "d.txt"])
def test_memory_does_not_grow_with_the_rows(mlbench, text_model, monkeypatch, name):
    monkeypatch.setattr(streams, "PART_SIZE", 2**17)
    peaks, text = [], "invoice" + " " * 2000
    line = json.dumps({"body": text}) if name == "d.jsonl" else text
    for rows in (1, 600, 6000):
        write(Path(name), "body\n" * (name == "d.csv") + f"{line}\n" * rows)
        tracemalloc.start()
        mlbench("predict", "runs", name, "--out=tags.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
