"""What `train` learns from and reports, and what `predict` and `check` then know of its data."""

import json
import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score

import mlbench as package
from mlbench import Dataset, load_model
from mlbench._utils.wording import speaking
from mlbench.data.schema import FeatureTable, Schema
from mlbench.notes.gate import data_absent
from mlbench.notes.runs import folds_unused
from mlbench.notes.training import rows_were_learnt
from mlbench.training.learnt_rows import LearntRows
from tests.helpers import random_problem

TRAIN = "train", "-m", "ml-none", "--labels=last:3", "--out=m.model"
CHECK = "check", "m.model", "--baseline=baseline"
X, Y = random_problem(160, 5, 3)


def write_table(path, rows, labels=Y):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    frame = pd.DataFrame(X[rows], columns=list("abcde"))
    frame[["p", "q", "r"]] = labels[rows]
    frame.to_csv(path, index=False)


@pytest.fixture
def halves():
    write_table("train.csv", slice(100))
    write_table("test.csv", slice(100, None))
    return "-d", "train.csv", "--test=test.csv"


@pytest.mark.parametrize(("fit_test", "learnt"), [(False, 100), (True, 160)])
def test_test_rows_are_learnt_only_on_request(fit_test, learnt):
    data = Dataset.from_arrays(X[:100], Y[:100], X[100:], Y[100:])
    model = package.train("ml-none", data, scale="none", fit_test=fit_test, folds=2, progress=False)
    new = X + 1
    expected = Ridge(0).fit(X[:learnt], Y[:learnt]).predict(new)
    assert model.decision_function(new) == pytest.approx(expected, abs=1e-6)
    assert [run["folds"] for run in model.runs] == ([2, 2] if fit_test else [None])


def test_the_test_labels_have_no_say_in_the_model():
    def trained(Y_test):
        data = Dataset.from_arrays(X[:100], Y[:100], X[100:], Y_test)
        return package.train("ml-fro", data, progress=False)

    first, second = trained(Y[100:]), trained(1 - Y[100:])
    assert (first.predict_proba(X + 1) == second.predict_proba(X + 1)).all()
    assert (first.predict(X + 1) == second.predict(X + 1)).all()


def test_the_reported_scores_are_the_models_on_the_test_rows_and_run_reuses_them(mlbench, halves):
    said = json.loads(mlbench(*TRAIN, *halves, "--runs=runs", "--format=json").stdout)
    tags = load_model("m.model").predict(X[100:])
    assert (said["rows"], said["test_rows"], said["folds"]) == (100, 60, None)
    for average in ("micro", "macro"):
        expected = f1_score(Y[100:], tags, average=average)
        assert said["scores"][f"{average}-f1"] == pytest.approx(expected)
    assert "Skipping 1 finished" in mlbench("run", *TRAIN[1:4], *halves, "--out=runs").stderr


def test_copies_of_test_rows_are_not_learnt_and_the_output_says_so(mlbench, halves):
    write_table("train.csv", slice(110))
    printed = mlbench(*TRAIN, *halves, "--folds=3")
    assert "fitted on 100 training rows" in printed.stdout
    assert "left out 10 rows" in printed.output
    with speaking("flags"):
        assert folds_unused("train") in printed.stderr


@pytest.mark.parametrize("flags", [[], ["--batch-size=7", "--probabilities"]])
def test_predict_counts_the_rows_that_the_model_learnt_from(mlbench, halves, flags):
    mlbench(*TRAIN, *halves)
    assert mlbench("predict", "m.model", "test.csv", *flags).stderr == ""
    write_table("mixed.csv", slice(97, 150))
    assert rows_were_learnt(3, 53) in mlbench("predict", "m.model", "mixed.csv", *flags).stderr
    replace(load_model("m.model"), learnt_rows=None).save("older.model")
    assert mlbench("predict", "older.model", "mixed.csv", *flags).stderr == ""


def test_python_warns_of_learnt_rows_in_any_form():
    frame = pd.DataFrame(X, columns=list("abcde")).assign(kind=pd.Categorical(["m", "n"] * 80))
    data = Dataset.from_arrays(frame[:100], Y[:100], frame[100:], Y[100:])
    model = package.train("ml-none", data, progress=False)
    for rows in (frame[:5], data.X_train[:5]):
        with pytest.warns() as caught:
            model.predict(rows)
        assert caught[0].message.args[0].fields == {"n_learnt": 5, "n_rows": 5}
        assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict_proba(frame[100:])


@pytest.mark.parametrize("width", [3, 8, 11, 12, 14, 17, 22])
def test_rows_that_agree_by_chance_raise_no_notice(width):
    for seed in range(5):
        values = np.random.default_rng(seed).integers(0, 2, (5200, width)).astype(float)
        table = FeatureTable(Schema(tuple(map(str, range(width)))), values)
        training, new = table.take(slice(200)), table.take(slice(200, None))
        learnt = LearntRows.of(training)
        assert learnt.notice(learnt.count_in(new), len(new)) is None
        if width >= 14:
            assert learnt.notice(learnt.count_in(training), len(training))


@pytest.fixture
def accepted(mlbench, tmp_path, monkeypatch):
    """A project with its data, a model and a baseline. It is the working folder."""
    write_table("project/tables/t.csv", slice(None))
    monkeypatch.chdir("project")
    mlbench(*TRAIN, "-d", Path("tables/t.csv").absolute(), "--folds=2")
    mlbench(*CHECK, "--update")
    assert data_absent(["t"]) not in mlbench(*CHECK).output


@pytest.mark.slow
@pytest.mark.parametrize("way", ["in place", "from elsewhere", "in a copy", "moved away"])
def test_a_model_whose_data_has_changed_is_stale(mlbench, accepted, tmp_path, monkeypatch, way):
    if way == "in a copy":
        monkeypatch.chdir(shutil.copytree(".", tmp_path / "copy"))
    write_table("tables/t.csv", slice(None), Y[::-1])
    model, baseline = Path("m.model").absolute(), Path("baseline").absolute()
    if way == "moved away":
        model = model.rename(tmp_path / "m.model")
    if way in ("from elsewhere", "moved away"):
        monkeypatch.chdir(tmp_path)
    assert (
        "Failed: 0 scores checked; 1 stale"
        in mlbench("check", model, "--baseline", baseline, status=1).stdout
    )
    assert (
        "train it again"
        in mlbench("check", model, "--baseline", baseline, "--update", status=2).stderr
    )
    assert "1 stale" in package.check(load_model(model), baseline).summary


def test_data_that_is_absent_has_not_changed(mlbench, accepted):
    shutil.rmtree("tables")
    assert data_absent(["t"]) in mlbench(*CHECK).stderr


def test_a_model_names_neither_its_owner_nor_an_absolute_path(mlbench, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "alice")
    write_table("alice/t.csv", slice(None))
    mlbench(*TRAIN, "-d", tmp_path / "alice/t.csv", "--folds=2")
    mlbench(*CHECK, "--update")
    shared = [np.load("m.model")["header"].tobytes().decode()]
    shared += [path.read_text() for path in Path("baseline").rglob("*.json")]
    assert not any(word in text for text in shared for word in ("alice", tmp_path.name))
    write_table("alice/t.csv", slice(None), Y[::-1])
    mlbench(*CHECK, status=1)


def test_a_model_of_data_in_memory_is_not_taken_for_the_dataset_of_its_name():
    data = Dataset.from_arrays(X, Y, name="digits-few")
    model = package.train("ml-none", data, folds=2, progress=False)
    package.check(model, "baseline", update=True)
    assert package.check(model, "baseline").passed
