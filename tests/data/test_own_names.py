"""A name that the catalogue gains must not take the place of a user's dataset."""

import json
from pathlib import Path

import numpy as np
import pytest

from mlbench import InputError, load_dataset, run
from mlbench.data.catalogue.registry import suites
from tests.helpers import random_problem
from tests.writers import libsvm, write

X, Y = random_problem(40, 4, 3)
HALVES = {"train.svm": libsvm(X[:30], Y[:30]), "test.svm": libsvm(X[30:], Y[30:])}
# A dataset, a suite's member, and suites.
NAMES = ["yelp", "yahoo-arts", "text", "full"]


def shapes(mlbench, *names):
    rows = json.loads(mlbench("datasets", *names, "--format=json").stdout)
    return [(row["name"], row["rows"], row["source"]) for row in rows]


@pytest.mark.parametrize("name", NAMES)
def test_a_users_folder_wins(mlbench, name):
    write(Path(name), HALVES)
    assert load_dataset(name).Y_test.tolist() == Y[30:].tolist()
    assert shapes(mlbench, name) == [(name, 40, None)]
    assert list(run("prior", name).to_frame()["dataset"]) == [name]


@pytest.mark.parametrize("name", NAMES)
def test_a_users_entry_wins(mlbench, name):
    write(Path(), {"mine": HALVES, "datasets.yaml": f"datasets:\n  {name}: {{path: mine}}"})
    assert shapes(mlbench, name) == [(name, 40, None)]
    assert [suite for suite, members in suites().items() if name in members] == []


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("entry", ["{path: mine, suite: %s}", "{path: mine}\nsuites: {%s: [a]}"])
def test_a_users_suite_wins(mlbench, name, entry):
    write(Path(), {"mine": HALVES, "datasets.yaml": f"datasets:\n  a: {entry % name}"})
    assert shapes(mlbench, name) == [("a", 40, None)]


def test_a_users_dataset_cannot_join_a_reserved_suite():
    write(Path("datasets.yaml"), "datasets:\n  a: {path: mine, suite: mulan}")
    with pytest.raises(InputError, match="the name 'mulan' is taken"):
        suites()


def test_a_folder_beside_an_experiment_wins_and_its_runs_are_the_users(mlbench):
    write(Path("lab"), {"text": HALVES, "grid.yaml": "methods: [prior, ml-fro]\ndatasets: [text]"})
    mlbench("run", "lab/grid.yaml", "--out", "runs")
    assert "text" in mlbench("compare", "runs", "--dataset", "text").stdout


def test_a_model_predicts_for_a_users_folder(mlbench):
    write(Path("yelp"), HALVES)
    mlbench("run", "-m", "prior", "-d", "yelp", "--save-models", "--out", "runs")
    (model,) = Path("runs").rglob("*.model")
    assert len(json.loads(mlbench("predict", model, "yelp", "--format=json").stdout)) == 10


@pytest.mark.parametrize("name", NAMES)
def test_scores_from_elsewhere_may_have_the_name(mlbench, name):
    np.save("truth.npy", Y)
    np.save("scores.npy", Y * 0.5)
    flags = "--truth", "truth.npy", "--scores", "scores.npy", "--method", "mine", "--dataset", name
    printed = mlbench("evaluate", *flags, "--out=runs", "--format=json").stdout
    assert json.loads(Path(json.loads(printed)["record"]).read_text())["dataset"] == name


def test_a_folder_without_data_hides_nothing_and_fetch_ignores_folders(mlbench):
    write(Path("yelp"), {"README.md": "Notes", "run.py": ""})
    write(Path("imdb"), HALVES)
    assert "yelp: could not get" in mlbench("datasets", "yelp", status=1).stderr
    assert "imdb: could not get" in mlbench("fetch", "imdb", status=1).stderr


def test_a_folder_that_cannot_be_read_says_what_it_hides():
    write(Path("yelp"), {"notes.txt": "Remember the milk."})
    with pytest.raises(InputError, match="If you meant mlbench's 'yelp'"):
        load_dataset("yelp")


def test_a_reserved_name_stays_ours(mlbench):
    write(Path("yeast"), HALVES)
    assert "yeast: could not get" in mlbench("datasets", "yeast", status=1).stderr
