import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from mlbench.reports.tables.runs import repeating_command
from mlbench.runs.options.experiment import read_parts
from mlbench.runs.records.store import load_records
from tests.helpers import random_problem

EXPERIMENT = """
format_version: 1
datasets:
  - digits-few
  - dataset: data/mine.csv
    labels: last:2
    seeds: [7]
    folds: 2
methods:
  - prior
  - method: ml-fro
    name: ridge
    settings: {tol: 1e-3}
    grid: {C: [0.5, 1e-3]}
    sweep: {ridge: [0, 0.1]}
protocol: [tuned, paper]
seeds: [0, 1]
metrics: [auc, top-2]
out: runs
"""


@pytest.fixture
def experiment():
    Path("lab/data").mkdir(parents=True)
    np.savetxt("lab/data/mine.csv", np.hstack(random_problem(40, 3, 2)), delimiter=",")
    Path("lab/e.yaml").write_text(EXPERIMENT)
    return "run", "lab/e.yaml", "--in-process"


@pytest.mark.slow
def test_a_file_runs_its_whole_grid_and_a_dry_run_says_what_is_left(mlbench, experiment):
    assert "0 done, 24 to run" in mlbench(*experiment, "--dry-run").stdout
    mlbench(*experiment, "-d", "mine", "-m", "prior")
    assert "4 done, 20 to run" in mlbench(*experiment, "--dry-run").stdout
    printed = mlbench(*experiment).stdout
    assert printed.split()[:4] == ["dataset", "method", "auc", "top-2"]
    assert "ridge ridge=0.1 [paper]" in printed
    runs = load_records([Path("lab/runs")])[0]
    assert {(run.dataset, run.seed, run.fold) for run in runs} == {
        *(("digits-few", seed, None) for seed in (0, 1)),
        *(("mine", 7, fold) for fold in (0, 1)),
    }
    ridges = [run for run in runs if run.method == "ridge ridge=0.1"]
    assert {(run.search["candidates"], run.parameters["ridge"]) for run in ridges} == {(2, 0.1)}
    assert {run.parameters["C"] for run in ridges} <= {0.5, 0.001}


@pytest.mark.parametrize(
    ("entry", "name", "cause"),
    [
        ("corel5k:dinov2-small", "corel5k:dinov2-small", "mlbench features"),
        ("gone.csv", "gone", "no such file"),
        ("{dataset: here.csv, test: gone.csv}", "here", "no such file"),
    ],
)
def test_only_the_chosen_datasets_must_be_there(mlbench, entry, name, cause):
    Path("here.csv").touch()
    Path("e.yaml").write_text(f"methods: prior\ndatasets:\n  - digits-few\n  - {entry}\n")
    command = "run", "e.yaml", "--in-process"
    mlbench(*command, "-d", "digits-few")
    for choice in ([], ["-d", name]):
        message = mlbench(*command, *choice, status=2).stderr
        assert "e.yaml, line 4" in message
        assert cause in message


def test_the_command_in_a_report_repeats_the_run(mlbench, experiment, monkeypatch):
    mlbench(*experiment, "-d", "mine", "-m", "ridge ridge=0.1")
    run = load_records([Path("lab/runs")])[0][0]
    monkeypatch.chdir("lab/data")
    again = json.loads(mlbench(*shlex.split(repeating_command(run))[1:], "--format=json").stdout)
    assert (again[run.fold]["id"], again[run.fold]["metrics"]) == (run.id, run.metrics)


def test_a_dry_run_downloads_nothing(mlbench):
    assert "will be fetched" in mlbench("run", "-m", "prior", "-d", "yeast", "--dry-run").stdout


def test_every_mistake_is_reported_with_its_line_before_anything_runs(mlbench):
    lines = {
        "datasets:": "",
        "  - digits-few": "",
        "  - bibtx": "Did you mean 'bibtex'",
        "  - gone.csv": "no such file",
        "  - {dataset: yeast, labels: 3}": "yeast is no file",
        "methods:": "",
        "  - lrlm": "Did you mean 'lrml'",
        "  - {method: lrml, grid: {C: [1, -1]}}": "C must be a number, 0 or more",
        "  - {method: lrml, settings: {C: [1, 2]}}": "a list goes under grid or sweep",
        "  - {method: lrml, sweep: {thetta: [1]}}": "Did you mean 'theta'",
        "  - method: lrml": "",
        "    settings:": "",
        "      C: -1": "C must be",
        "      loss: sqared": "Did you mean 'squared'",
        "seeds: [0]": "",
        "folds: 1": "folds: there must be 2 folds or more",
        "protocol: tunde": "Did you mean 'tuned'",
        "hide_labels: []": "the list is empty",
        "seeds: [1]": "given twice",
        "treshold: 0.5": "Did you mean 'threshold'",
    }
    Path("e.yaml").write_text("\n".join(lines))
    printed = mlbench("run", "e.yaml", status=2).stderr.removeprefix("Error: ").splitlines()
    expected = [(at, cause) for at, cause in enumerate(lines.values(), start=1) if cause]
    for message, (at, cause) in zip(printed, expected, strict=True):
        assert message.startswith(f"e.yaml, line {at}: ")
        assert cause in message
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("", [], "it is empty"),
        ("seeds: 3", [], "could be a seed or a count"),
        (
            "methods: prior\ndatasets: {dataset: digits-few, folds: 999}",
            [],
            "e.yaml, line 2: digits",
        ),
        ("datasets: [digits-few]", [], "'methods' is missing"),
        ("datasets: [a\nmethods: b", [], "line 2: this is not valid YAML"),
        ("datasets: &a [*a]\nmethods: prior", [], "line 1: datasets: expected some text"),
        ("datasets: digits-few\nmethods: prior", ["--seed=1"], "Set it in e.yaml"),
        ("datasets: digits-few\nmethods: prior", ["-m", "lrml"], "Unknown method 'lrml'"),
    ],
)
def test_a_bad_file_gets_a_message(mlbench, text, flags, message):
    Path("e.yaml").write_text(text)
    assert message in mlbench("run", "e.yaml", *flags, status=2).stderr


def test_yamls_own_words_and_merges_mean_what_they_do_in_yaml():
    Path("e.yaml").write_text("""
        datasets: digits-few
        out: ~
        methods:
          - &base
            method: sklearn.linear_model:Ridge
            settings: {fit_intercept: off, max_iter: null}
          - {<<: *base, sweep: {alpha: [2]}}
    """)
    (experiment,) = read_parts(Path("e.yaml"))
    assert experiment.options.out is None
    assert experiment.methods[1].fixed == {"alpha": 2, "fit_intercept": False, "max_iter": None}
