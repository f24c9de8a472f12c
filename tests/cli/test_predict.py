import io
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from mlbench import load_model
from mlbench.notes.runs import models_not_saved
from mlbench.notes.tables import unseen_categories
from tests.helpers import MATRIX_METHODS, QUICKER, random_problem

SAMPLES = Path(os.environ.get("MLBENCH_SAMPLES", "")).resolve()
FIXED = {"adml": ",C=1,epsilon=1", "max-margin": "balance=1,logistic_ridge=0.01"}
SAVING = ("--save-models", "--save-predictions", "--in-process")
RUN_ON_ITSELF = "run", "-m", "ml-none", "-d", "d.csv", "--test=d.csv", "--independent"


def saved(suffix):
    (path,) = Path("results/runs").rglob(f"*.{suffix}")
    return path


def tags(result, labels):
    rows = json.loads(result.stdout)
    return np.array([[label in row["tags"] for label in labels] for row in rows])


def scores(result):
    return pd.read_csv(io.StringIO(result.stdout), index_col=0).to_numpy()


@pytest.mark.slow
@pytest.mark.parametrize("density", [1, 0.3])
@pytest.mark.parametrize("method", [*MATRIX_METHODS, "ml-fro:kernel=rbf,gamma=1"])
def test_a_saved_model_repeats_its_runs_predictions(mlbench, method, density):
    X, Y = random_problem(90, 6, 3, density=density)
    X[::7, 2] = np.nan
    np.savez("d.npz", X_train=X[:60], Y_train=Y[:60], X_test=X[60:], Y_test=Y[60:])
    mlbench(
        "run",
        "-m",
        method if ":" in method else f"{method}:{QUICKER.get(method, '')}{FIXED.get(method, '')}",
        "-d",
        "d.npz",
        "--scale=columns+rows",
        *SAVING,
    )
    predict = "predict", saved("model"), "d.npz", "--batch-size=7"
    with np.load(saved("npz")) as run:
        assert scores(mlbench(*predict, "--scores")) == pytest.approx(run["scores"], abs=1e-9)
        assert (tags(mlbench(*predict, "--format=json"), "012") == run["predictions"]).all()
        assert (
            load_model(saved("json")).predict(sparse.csr_array(X[60:])) == run["predictions"]
        ).all()


@pytest.fixture
def table(mlbench):
    """Train on a table with a category and a yes-or-no column, and return the test rows."""
    X, Y = random_problem(90, 2, 2)
    frame = pd.DataFrame({"size": X[:, 0], "a=b": X[:, 1], "=cat": Y[:, 0], "dog": Y[:, 1]})
    frame.insert(1, "colour", np.where(Y[:, 0], "red", np.resize(["green", "blue"], 90)))
    frame.insert(0, "tame", np.where(X[:, 1] > X[:, 1].mean(), "yes", "no"))
    frame[:60].to_csv("train.csv", index=False), frame[60:].to_csv("test.csv", index=False)
    mlbench("run", "-m", "ml-fro", "-d", "train.csv", "--test=test.csv", "--labels=last:2", *SAVING)
    return frame[60:].reset_index(drop=True)


def test_columns_are_matched_by_name(mlbench, table):
    with np.load(saved("npz")) as run:
        expected = run["scores"]
    new = table[["a=b", "colour", "size", "tame"]].rename(columns=str.upper)
    new.assign(id=[f"{at:03}" for at in new.index], note="x y", dog="?").to_csv(
        "new.csv", sep=";", decimal=","
    )
    assert scores(mlbench("predict", saved("model"), "new.csv", "--scores")) == pytest.approx(
        expected
    )
    new[4:5].to_csv("one.csv", index=False)
    assert scores(mlbench("predict", saved("model"), "one.csv", "--scores")) == pytest.approx(
        expected[4:5]
    )

    header = "@relation r\n@attribute dog {0,1}\n@attribute a=b real\n@attribute colour {COLOUR}\n"
    header += "@attribute size real\n@attribute tame {yes,no}\n@data\n?,"
    Path("new.arff").write_text(
        header.replace("COLOUR", f"pink,{new.COLOUR[4]}")
        + new[4:5].to_csv(header=False, index=False)
    )
    assert scores(mlbench("predict", saved("model"), "new.arff", "--scores")) == pytest.approx(
        expected[4:5]
    )

    mlbench("predict", saved("model"), "new.csv", "--top-k=5", "--id=id", "--out=top.csv")
    top = pd.read_csv("top.csv", dtype={"row": str})
    assert (top.row[2], set(top.label)) == ("001", {"'=cat", "dog"})
    assert top.score.tolist() == pytest.approx(-np.sort(-expected).ravel())


def test_what_cannot_be_matched_is_said(mlbench, table):
    predict = "predict", saved("model"), "new.csv"
    table.assign(colour="pink").to_csv("new.csv")
    assert unseen_categories("new.csv", ["colour"]) in mlbench(*predict).stderr
    table.assign(colour=1).to_csv("new.csv")
    assert "'colour' holds numbers" in mlbench(*predict, status=2).stderr
    table.drop(columns=["size", "colour"]).to_csv("new.csv")
    assert (
        "lacks 2 columns that the model needs: 'size', 'colour'"
        in mlbench(*predict, status=2).stderr
    )
    table.assign(size="big").to_csv("new.csv")
    assert "line 2: 'big'" in mlbench(*predict, status=2).stderr
    assert "would overwrite" in mlbench(*predict, "--out=new.csv", status=2).stderr


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_rows_keep_the_index_base_of_the_training_file(mlbench, zero_based):
    X, Y = random_problem(60, 4, 2)
    Y[:, 0] |= 1 - Y[:, 1]
    X[40:, [0, 3]] = 0
    for name, rows in (("train", slice(40)), ("test", slice(40, None))):
        dump_svmlight_file(X[rows], Y[rows], name, multilabel=True, zero_based=zero_based)
    mlbench("run", "-m", "ml-fro", "-d", "./train", "--test=test", *SAVING)
    with np.load(saved("npz")) as run:
        assert scores(mlbench("predict", saved("model"), "test", "--scores")) == pytest.approx(
            run["scores"]
        )


def test_a_damaged_or_foreign_model_gets_a_message(mlbench, table):
    whole = saved("model").read_bytes()
    for content in (
        b"",
        whole[:-40],
        whole[:300] + b"\0" * 50 + whole[350:],
        saved("npz").read_bytes(),
        b"\x80\x04N.",
    ):
        Path("m.model").write_bytes(content)
        assert "m.model" in mlbench("predict", "m.model", "test.csv", status=2).stderr


def test_the_users_own_method_runs_but_is_not_saved(mlbench):
    result = mlbench("run", "-m", "sklearn.linear_model:Ridge", "-d", "digits-few", *SAVING)
    assert models_not_saved(["sklearn.linear_model:Ridge"]) in result.stderr
    assert list(Path("results").rglob("*.model")) == []


@pytest.mark.samples
def test_mekas_file_with_missing_labels_can_be_tagged(mlbench):
    if "MLBENCH_SAMPLES" not in os.environ:
        pytest.skip("needs MLBENCH_SAMPLES")
    folder = SAMPLES / "formats/meka"
    mlbench("run", "-m", "ml-fro", "-d", folder / "Music.arff", "--folds=2", *SAVING)
    model = next(Path("results").rglob("*.model"))
    whole, gapped = (
        scores(mlbench("predict", model, folder / name, "--scores"))
        for name in ("Music.arff", "Music_missing_classes.arff.gz")
    )
    assert np.sort(gapped, axis=0) == pytest.approx(np.sort(whole, axis=0), abs=1e-4)


def test_rows_and_columns_never_shift(mlbench):
    X, Y = random_problem(60, 3, 2)
    np.savetxt("d.csv", np.c_[X, Y], delimiter=",")
    mlbench(*RUN_ON_ITSELF, "--labels=last:2", *SAVING)
    model, predict = load_model(saved("model")), ("predict", saved("model"), "new", "--scores")
    Path("new").write_text("1.5,2,3\n,,\n3,2,1.5\n")
    expected = model.decision_function(np.array([[1.5, 2, 3], [np.nan] * 3, [3, 2, 1.5]]))
    assert scores(mlbench(*predict)) == pytest.approx(expected)
    Path("new").write_text("0 1:1.5 2:2 3:3\n")
    assert scores(mlbench(*predict)) == pytest.approx(expected[:1])
    Path("new").write_text("7,1.5,2,3\n8,3,2,1.5\n")
    assert "no header and 4 columns" in mlbench(*predict, status=2).stderr


def test_a_category_is_not_mistaken_for_a_flag_nor_one_column_for_two(mlbench):
    X, Y = random_problem(60, 2, 2)
    frame = pd.DataFrame(
        {"T": X[:, 0], "t": X[:, 1], "c": np.resize(["no", "yes", "maybe"], 60), "y": Y[:, 0]}
    )
    frame.to_csv("d.csv", index=False)
    mlbench(*RUN_ON_ITSELF, "--labels=y", *SAVING)
    predict = "predict", saved("model"), "new", "--scores"
    header = "@relation r\n@attribute T real\n@attribute t real\n@attribute c {no,yes}\n@data\n"
    Path("new").write_text(header + frame.iloc[:2, :3].to_csv(header=False, index=False))
    with np.load(saved("npz")) as run:
        assert scores(mlbench(*predict)) == pytest.approx(run["scores"][:2])
    frame.drop(columns="T").to_csv("new")
    assert "differ only in case" in mlbench(*predict, status=2).stderr


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        (("real", "real"), "'colour' is not nominal, but the model knows it as a category"),
        (("{1,2}", "{1,2}"), "'size' is nominal, but the model knows it as a number"),
        (("string", "{1,2}"), "needs 'size', which is a string or a date"),
    ],
)
def test_an_arff_attribute_of_another_type_is_refused(mlbench, table, declared, message):
    types = zip(("size", "colour", "tame", "a=b"), (*declared, "real", "real"), strict=True)
    header = "".join(f"@attribute {name} {kind}\n" for name, kind in types)
    Path("new.arff").write_text(f"@relation r\n{header}@data\n1,1,1,1\n")
    assert message in mlbench("predict", saved("model"), "new.arff", status=2).stderr
