"""New rows score alike in whichever format they come."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mlbench import load_dataset, load_model, run
from tests.helpers import random_problem
from tests.writers import FOLDERS, FORMATS, matrix_file, workbook_of, write

TEXTS = ["my invoice, again", "", "password: 12:30", "invoice and password"]


def trained(frame, **options):
    run(
        "ml-fro:C=1",
        load_dataset(frame, test=frame, independent=True, **options),
        out="results",
        save_models=True,
        in_process=True,
    )
    return load_model("results")


def scored(mlbench, name, content, *flags):
    result = mlbench(
        "predict", "results", write(Path(name), content), "--scores", "--format=json", *flags
    )
    return pd.DataFrame({row["row"]: row["scores"] for row in json.loads(result.stdout)}).T


def text_model():
    words = {"invoice": ["billing"], "password": ["login"], "again": []}
    frame = pd.DataFrame({"body": [f"my {word}" for word in words], "tags": list(words.values())})
    return trained(pd.concat([frame] * 6), labels="tags:tags", text="body")


@pytest.mark.slow
def test_numbers_in_every_format(mlbench):
    X, Y = random_problem(30, 4, 3)
    frame = pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(Y).add_prefix("y"))
    expected = trained(frame, labels="prefix:y").decision_function(X)
    files = {kind: writer(X, Y) for kind, writer in (FORMATS | FOLDERS).items()}
    files |= {"npy": matrix_file(X), "csc": matrix_file(sparse.csc_matrix(X))}
    for kind, content in files.items():
        np.testing.assert_allclose(scored(mlbench, f"in-{kind}", content), expected, err_msg=kind)


def test_text_in_every_format(mlbench):
    expected = text_model().decision_function(TEXTS)
    frame = pd.DataFrame({"n": list("abcd"), "Body": TEXTS})
    arff = "@relation r\n@attribute body string\n@data\n" + "\n".join(map(repr, TEXTS))
    tables = {
        "d.csv": frame.to_csv(),
        "table.txt": frame.to_csv(sep="\t"),
        "d.jsonl": frame.to_json(orient="records", lines=True),
        "d.parquet": frame.to_parquet(),
        "d.xlsx": workbook_of(a=[list(frame), *frame.to_numpy().tolist()]),
    }
    others = {
        "d.arff": arff,
        "lines.txt": "\r\n".join(TEXTS) + "\r\n\r\n",
        "d.ft": "\n".join(f"__label__other {text}" for text in TEXTS),
        "gap.xlsx": workbook_of(a=[["body"], *([text or None] for text in TEXTS)]),
    }
    for name, content in (tables | others).items():
        np.testing.assert_allclose(
            scored(mlbench, name, content), expected, atol=1e-6, err_msg=name
        )
    for name, content in tables.items():
        assert list(scored(mlbench, name, content, "--id=n").index) == list("abcd")


def test_a_table_that_lacks_the_text_is_not_taken_for_lines(mlbench):
    model, lines = text_model(), ["id,message", "1,invoice"]
    for name in ("d.csv", "d.txt"):
        write(Path(name), "\n".join(lines))
        assert "'body'" in mlbench("predict", "results", name, status=2).stderr
    found = scored(mlbench, "d.txt", "\n".join(lines), "--no-header")
    np.testing.assert_allclose(found, model.decision_function(lines), atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*holds dates")
def test_arff_dates_are_a_models_dates(mlbench):
    frame = pd.DataFrame({"at": pd.date_range("1970-01-01", periods=12), "y": [0] * 6 + [1] * 6})
    expected = trained(frame, labels="y").decision_function(frame[9:10])
    arff = "@relation r\n@attribute at date yyyyMMdd\n@data\n19700110"
    np.testing.assert_allclose(scored(mlbench, "d.arff", arff), expected)
    write(Path("d.arff"), arff.replace("date yyyyMMdd", "numeric"))
    assert "knows 'at' as a date" in mlbench("predict", "results", "d.arff", status=2).stderr
