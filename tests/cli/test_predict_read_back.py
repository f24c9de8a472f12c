"""Whatever `predict` writes has the format that its name says, and `evaluate` reads it back."""

import gzip
import json
from functools import cache
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score

import mlbench as package

N = 60
# Each could be misread: as two tags, a formula, a gap, a list, a heading or a record's field.
AWKWARD = ("New York", "=cat", "NA", "[a], b", "row", "node.js")
OUTPUTS = {
    "tags": (),
    "scores": ("--scores",),
    "probabilities": ("--probabilities",),
    "top": ("--top-k=2",),
}
READERS = {
    "csv": pd.read_csv,
    "tsv": lambda path: pd.read_csv(path, sep="\t"),
    "tsv.gz": lambda path: pd.read_csv(path, sep="\t", compression="gzip"),
    "json": pd.read_json,
    "jsonl": lambda path: pd.read_json(path, lines=True),
    "parquet": pd.read_parquet,
    "arrow": pd.read_feather,
    "xlsx": pd.read_excel,
}


@cache
def trained(labels):
    random = np.random.default_rng(0)
    X = random.normal(size=(2 * N, len(labels))).round(3)
    Y = X + random.normal(size=X.shape) > 0.5
    frame = pd.DataFrame(X).add_prefix("x")
    frame["tags"] = [[labels[at] for at in np.flatnonzero(row)] for row in Y]
    data = package.load_dataset(frame[:N], labels="tags:tags", test=frame[N:])
    model = package.train("ml-fro:C=1", data, progress=False)
    # The ids are the numbers that count the rows, in another order.
    return model, frame[N:].assign(id=random.permutation(N) + 1), data.Y_test


@pytest.fixture
def read_back(mlbench):
    def run(labels, out, output, *flags, by_id=False):
        model, rows, Y = trained(labels)
        model.save("m.model")
        rows.to_json("t.jsonl", orient="records", lines=True)
        (rows.sort_values("id") if by_id else rows).to_json(
            "new.jsonl", orient="records", lines=True
        )
        predict = "predict", "m.model", "new.jsonl", f"--out={out}", *OUTPUTS[output]
        for _ in range(2):  # an earlier output may be replaced
            mlbench(*predict, *["--id=id"] * by_id)
        given = f"--{'predictions' if output == 'tags' else 'scores'}={out}"
        command = "evaluate", "--truth=t.jsonl", "--labels=tags:tags", given, "--format=json"
        found = json.loads(mlbench(*command, *flags).stdout)["metrics"]
        if output == "tags":
            assert found["micro-f1"] == pytest.approx(
                f1_score(Y, model.predict(rows), average="micro")
            )
            return
        scores = (model.predict_proba if output == "probabilities" else model.decision_function)(
            rows
        )
        if output == "top":
            scores = np.where(scores >= np.sort(scores)[:, [-2]], scores, -99)
        assert found["macro-auc"] == pytest.approx(roc_auc_score(Y, scores))

    return run


@pytest.mark.slow
@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("by_id", [False, True])
def test_every_output_in_every_format(read_back, suffix, output, by_id):
    read_back(AWKWARD, f"out.{suffix}", output, by_id=by_id)
    assert len(READERS[suffix](f"out.{suffix}")) in (N, 2 * N)


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("labels", [("a;b", "c", "d"), ("0", "1", "10"), ("a", "b", "c")])
@pytest.mark.parametrize(("by_id", "flag"), [(False, "--id=id"), (True, "--drop=id")])
def test_row_numbers_and_ids_are_never_taken_for_each_other(read_back, labels, output, by_id, flag):
    read_back(labels, "out.csv", output, flag, by_id=by_id)


def test_the_empty_rows_that_predict_tags_are_passed_over(mlbench):
    model, rows, Y = trained(("a", "b", "c"))
    model.save("m.model")
    lines = rows.assign(tags=rows.tags.str.join(" ")).to_csv(index=False).split("\n")
    Path("t.csv").write_text("\n".join([*lines[:5], ",,,,", ",,,,", *lines[5:]]))
    mlbench("predict", "m.model", "t.csv", "--out=p.csv")
    assert len(pd.read_csv("p.csv")) == N + 2
    command = "evaluate", "--truth=t.csv", "--labels=tags:tags", "--predictions=p.csv"
    found = json.loads(mlbench(*command, "--format=json").stdout)["metrics"]
    assert found["micro-f1"] == pytest.approx(f1_score(Y, model.predict(rows), average="micro"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out=p.npy"], "does not write .npy"),
        (["--out=p.parquet.gz"], "does not write .parquet.gz"),
        (["--out=p.csv", "--format=json"], "its name says csv"),
    ],
)
def test_a_name_that_would_mislead_is_refused(mlbench, flags, message):
    assert message in mlbench("predict", "m.model", "new.csv", *flags, status=2).stderr


def test_a_name_that_says_nothing_takes_the_format_asked_for(read_back, mlbench):
    read_back(AWKWARD, "out.txt", "tags")
    mlbench("predict", "m.model", "new.jsonl", "--out=out.gz", "--format=jsonl")
    assert json.loads(gzip.decompress(Path("out.gz").read_bytes()).splitlines()[0])["row"] == 1


def test_a_workbook_holds_no_formula(read_back):
    read_back(AWKWARD, "out.xlsx", "top")
    cells = [cell for row in openpyxl.load_workbook("out.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=cat"} == {"s"}


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "xlsx", "csv.gz"])
def test_a_file_that_another_program_saved_is_not_replaced(read_back, mlbench, suffix):
    read_back(AWKWARD, "out.csv", "tags")
    frame, name = pd.read_csv("out.csv").assign(checked="yes"), f"mine.{suffix}"
    method = {"arrow": "feather", "xlsx": "excel", "csv.gz": "csv"}.get(suffix, suffix)
    getattr(frame, f"to_{method}")(name)
    assert (
        "overwrite" in mlbench("predict", "m.model", "new.jsonl", f"--out={name}", status=2).stderr
    )
