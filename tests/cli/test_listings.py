import json
from pathlib import Path

import numpy as np
import pytest

from mlbench.analysis.options import TESTS
from mlbench.cli import main
from mlbench.data.builtin import BUILTIN
from mlbench.data.catalogue.download import local_path
from mlbench.data.catalogue.registry import registry
from mlbench.methods.registry import METHODS
from mlbench.notes.scores import datasets_generated
from mlbench.training.options import PROTOCOLS, SCALES
from tests.helpers import write_problem


def test_the_list_of_datasets_downloads_nothing(mlbench, tmp_path):
    rows = {row["name"]: row for row in json.loads(mlbench("datasets", "--format=json").stdout)}
    assert len({frozenset(row) for row in rows.values()}) == 1
    assert (rows["bibtex"]["rows"], rows["bibtex"]["status"]) == (7395, "not fetched")
    assert (rows["cal500"]["train"], rows["cal500"]["test"]) == (None, None)
    assert rows["digits-pairs"]["status"] == "generated"
    assert not (tmp_path / "data").exists()


def test_statistics_of_a_file(mlbench):
    write_problem(Path("mine"), np.eye(4, 3), np.array([[1, 1], [1, 0], [1, 0], [0, 0]]))
    (row,) = json.loads(mlbench("datasets", "mine/toy.arff", "--format=json").stdout)
    expected = {"name": "toy", "rows": 4, "train": None, "features": 3, "labels": 2}
    expected |= {"cardinality": 1, "density": 0.5, "distinct": 3}
    assert {key: row[key] for key in expected} == expected


@pytest.mark.slow
def test_methods_are_listed_with_their_search_spaces(mlbench):
    listed = {item["name"]: item for item in json.loads(mlbench("methods", "--format=json").stdout)}
    assert list(listed["lrml"]["search"]["tuned"]) == ["theta", "C"]
    assert list(listed) == [*METHODS, "kernel-ridge"]
    assert (len(listed), listed["ecc"]["family"]) == (28, "transformations")
    assert "other" not in {item["family"] for item in listed.values()}
    assert "Suite classic: binary-relevance," in mlbench("methods").stdout
    assert all(name in mlbench("methods").stdout for name in listed)
    assert "C_max" in mlbench("methods", "lrml").stdout
    assert "ridge=tune searches" in mlbench("methods", "leml").stdout
    assert "mean squared distance" in mlbench("methods", "ml-fro:kernel=rbf").stdout


def test_a_misspelt_command_gets_the_nearest(mlbench):
    assert "Did you mean 'compare'" in mlbench("compar", status=2).stderr


@pytest.mark.slow
def test_the_demo_finds_a_difference_and_draws_it(mlbench):
    printed = mlbench("demo").output
    assert "significantly better than ml-none" in printed
    assert datasets_generated(sorted(BUILTIN)) in printed
    assert Path("mlbench-demo/figures/cd-auc.svg").stat().st_size > 1000
    assert not Path("results").exists()


def test_the_list_marks_a_damaged_dataset(mlbench):
    entry = registry()["flags"]
    for path in (local_path(entry, file) for file in entry.files.values()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("damaged")
    (row,) = (line for line in mlbench("datasets").stdout.splitlines() if line.startswith("flags"))
    assert row.endswith("damaged")


@pytest.mark.parametrize(
    ("command", "flag", "known"),
    [
        ("run", "protocol", PROTOCOLS),
        ("run", "scale", SCALES),
        ("report", "test", [*TESTS, "bootstrap"]),
        ("train", "scale", SCALES),
    ],
)
def test_a_flags_choices_are_the_librarys(command, flag, known):
    """The command line has its own copies, so that its help needs no heavy import."""
    (option,) = (item for item in main.commands[command].params if f"--{flag}" in item.opts)
    assert set(option.metavar.strip("[]").split("|")) == set(known)
