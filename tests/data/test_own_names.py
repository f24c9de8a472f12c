"""A name of ours that the user has too is refused, and `./name` settles it."""

import json
from pathlib import Path

import pytest

from mlbench import InputError, load_dataset, run
from tests.helpers import random_problem
from tests.writers import libsvm, write

X, Y = random_problem(40, 4, 3)
HALVES = {"train.svm": libsvm(X[:30], Y[:30]), "test.svm": libsvm(X[30:], Y[30:])}
# Datasets, a generated one, and suites.
NAMES = ["yeast", "yahoo-arts", "digits-few", "text", "full"]


def shapes(mlbench, *names):
    rows = json.loads(mlbench("datasets", *names, "--format=json").stdout)
    return [(row["name"], row["rows"], row["source"]) for row in rows]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_folder_of_the_same_name_is_refused_until_it_is_spelt_as_a_path(mlbench, name):
    write(Path(name), HALVES)
    assert f"Write ./{name} for yours" in mlbench("datasets", name, status=2).stderr
    for call in (lambda: load_dataset(name), lambda: run("prior", name)):
        with pytest.raises(InputError, match=f"Write ./{name} for yours"):
            call()
    assert load_dataset(f"./{name}").Y_test.tolist() == Y[30:].tolist()
    assert shapes(mlbench, f"./{name}") == [(name, 40, None)]
    assert list(run("prior", f"./{name}").to_frame()["dataset"]) == [name]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "text",
    [
        "datasets:\n  %s: {path: mine}",
        "datasets:\n  a: {path: mine, suite: %s}",
        "suites:\n  %s: [scene]",
    ],
)
def test_a_name_that_both_catalogues_give_is_refused_where_it_is_used(mlbench, name, text):
    write(Path("datasets.yaml"), text % name)
    message = f"datasets.yaml, line 2: '{name}' is one of mlbench's names too. Rename yours."
    with pytest.raises(InputError, match=message):
        load_dataset(name)
    for command in (["datasets", name], ["fetch", name], ["run", "-m", "prior", "-d", name]):
        assert message in mlbench(*command, status=2).stderr
    assert load_dataset("rank2-tall").name == "rank2-tall"


def test_a_clash_spares_the_catalogues_other_names_and_our_suites(mlbench):
    catalogue = """datasets:
  digits-few: {path: mine, suite: joined}
  other: {path: mine}
suites:
  both: [other, digits-few]
  one: [other]
"""
    write(Path(), {"mine": HALVES, "datasets.yaml": catalogue})
    assert shapes(mlbench, "one") == [("other", 40, None)]
    assert ("digits-few", 750) in [row[:2] for row in shapes(mlbench, "builtin")]
    # Such a suite must not silently get our dataset in place of the user's.
    for suite in ("joined", "both"):
        assert "line 2: 'digits-few' is one of" in mlbench("datasets", suite, status=2).stderr


def test_a_users_entry_may_have_the_name_of_its_folder(mlbench):
    write(Path(), {"mine": HALVES, "datasets.yaml": "datasets:\n  mine: {path: mine}"})
    assert shapes(mlbench, "mine") == [("mine", 40, None)]


def test_a_folder_beside_an_experiment_clashes_and_its_runs_are_the_users(mlbench):
    grid = "methods: [prior, ml-fro]\ndatasets: [%s]"
    write(Path("lab"), {"text": HALVES, "grid.yaml": grid % "text"})
    assert "Write ./text for yours" in mlbench("run", "lab/grid.yaml", status=2).stderr
    write(Path("lab/grid.yaml"), grid % "./text")
    mlbench("run", "lab/grid.yaml", "--out", "runs")
    assert "text" in mlbench("compare", "runs", "--dataset", "text").stdout


def test_a_model_predicts_for_a_users_folder(mlbench):
    write(Path("yelp"), HALVES)
    mlbench("run", "-m", "prior", "-d", "./yelp", "--save-models", "--out", "runs")
    (model,) = Path("runs").rglob("*.model")
    assert len(json.loads(mlbench("predict", model, "./yelp", "--format=json").stdout)) == 10
    assert "Write ./yelp for yours" in mlbench("predict", model, "yelp", status=2).stderr


def test_a_folder_without_data_is_no_clash_and_fetch_ignores_folders(mlbench):
    write(Path("yelp"), {"README.md": "Notes", "run.py": ""})
    write(Path("imdb"), HALVES)
    assert "yelp: could not get" in mlbench("datasets", "yelp", status=1).stderr
    assert "imdb: could not get" in mlbench("fetch", "imdb", status=1).stderr


@pytest.mark.parametrize("out", ["digits-few", "."])
def test_a_folder_of_results_is_no_clash(mlbench, out):
    for _ in range(2):
        mlbench("run", "-m", "prior", "-d", "digits-few", "--save-models", "--out", out)
    assert list(Path("digits-few").rglob("*.model"))
