import json
from pathlib import Path

import numpy as np
import pytest

from mlbench import LabelPowerset, MLFro, evaluate, load_dataset
from mlbench.methods.baselines import label_powerset
from mlbench.notes.scores import datasets_generated, run_skipped, runs_used_a_sample
from tests.helpers import random_problem, write_problem

QUICK = ("--method", "ml-fro", "--dataset", "digits-few", "--in-process")


def stored():
    return [json.loads(path.read_text()) for path in Path("results/runs").rglob("*.json")]


@pytest.mark.slow
def test_json_is_what_is_stored_and_holds_no_path(mlbench, tmp_path):
    folder = write_problem(tmp_path / "mine", *random_problem(40, 3, 3))
    result = mlbench("run", "-m", "ml-fro", "-d", folder, "--folds", 2, "--format", "json")
    records = json.loads(result.stdout)
    assert records == sorted(stored(), key=lambda record: record["fold"])
    assert {"dataset", "method", "status", "parameters", "metrics", "seconds"} <= set(records[0])
    assert str(tmp_path) not in result.stdout
    assert "[2/2] ml-fro on mine, fold 1" in result.stderr
    assert "\x1b" not in result.stderr


def test_the_table_shows_the_metrics_asked_for(mlbench):
    result = mlbench("run", *QUICK, "--metric", "top-2,auc")
    header, _, row, _, legend = result.stdout.splitlines()
    assert legend.startswith("seconds: the wall time")
    (record,) = stored()
    assert header.split() == ["dataset", "method", "top-2", "auc", "seconds", "chosen"]
    assert row.split()[2] == f"{record['metrics']['top-2']:.4f}"
    assert row.endswith(f"C={record['parameters']['C']}")
    assert datasets_generated(["digits-few"]) in result.stderr


@pytest.mark.slow
def test_with_nothing_fetched_the_builtin_suite_is_used(mlbench):
    assert "builtin" in mlbench("run", "--method", "ml-none").stderr
    assert len(stored()) == 8


def test_a_failed_run_is_recorded_and_the_others_go_on(mlbench, monkeypatch):
    monkeypatch.setattr(MLFro, "decision_function", lambda _, X: np.full((len(X), 10), np.nan))
    result = mlbench("run", *QUICK, "--method", "ml-none", status=1)
    statuses = {record["method"]: record["status"] for record in stored()}
    assert statuses == {"ml-fro": "failed", "ml-none": "ok"}
    (error,) = (record["error"] for record in stored() if record["status"] == "failed")
    assert "gave NaN" in error
    assert result.stderr.count(f"ml-fro on digits-few failed: {error}") == 1
    assert "1 of 2 runs failed" in result.stderr


def test_a_run_past_a_limit_is_skipped_with_its_reason(mlbench, monkeypatch):
    monkeypatch.setattr(label_powerset, "MAX_POWERSET_SCORES", 100)
    monkeypatch.setattr(LabelPowerset, "train", None)
    printed = mlbench("run", *QUICK, "--method", "label-powerset").stderr
    (record,) = (record for record in stored() if record["status"] != "ok")
    assert (record["method"], record["status"]) == ("label-powerset", "skipped")
    assert "label sets, rows × sets" in record["error"]
    for said in (printed, mlbench("compare").stderr):
        assert run_skipped("label-powerset on digits-few", record["error"]) in said


def test_learning_from_a_sample_shows_in_the_record_and_the_notes(mlbench):
    method = "max-margin:max_rows=50,balance=1,regression_ridge=0.01,logistic_ridge=0.01,name=mm"
    printed = mlbench("run", "-m", method, "-d", "digits-few").stderr
    assert stored()[0]["sampling"].startswith("its codes were learnt from 50 of the")
    for said in (printed, mlbench("compare").stderr):
        assert runs_used_a_sample({"mm on digits-few": stored()[0]["sampling"]}) in said


def test_an_interruption_keeps_the_finished_runs(mlbench, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLFro, "decision_function", interrupt)
    assert "Interrupted" in mlbench("run", "--method", "ml-none", *QUICK, status=130).stderr
    assert [record["method"] for record in stored()] == ["ml-none"]


def test_a_dataset_that_cannot_be_fetched_does_not_stop_the_others(mlbench):
    assert "Could not fetch yeast" in mlbench("run", *QUICK, "-d", "yeast", status=1).stderr
    assert len(stored()) == 1


def test_saved_predictions_give_the_recorded_scores(mlbench):
    mlbench("run", *QUICK, "--save-predictions")
    with np.load(next(Path("results/runs").rglob("*.npz"))) as saved:
        found = evaluate(load_dataset("digits-few").Y_test, saved["scores"], saved["predictions"])
    (record,) = stored()
    assert [found[name] for name in ("auc", "micro-f1")] == [
        record["metrics"][name] for name in ("auc", "micro-f1")
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "cplts"], "Did you mean 'cplst'"),
        (["--dataset", "bibtx"], "Did you mean 'bibtex'"),
        (["--dataset", "some/file.arff"], "no such file"),
        (["--dataset", "~nobody-here/x"], "no such file"),
        (["--metric", "mikro-f1"], "Did you mean 'micro-f1'"),
        (["--select", "auk"], "Did you mean 'auc'"),
        (["--select", "train-hamming-loss"], "held-out"),
        (["--protocol", "tunde"], "Did you mean 'tuned'"),
        (["--threshold", "globl"], "Did you mean 'global'"),
        (["--threshold", "nan"], "finite"),
        (["--folds", "1"], "--folds"),
        (["--seed", "-1"], "--seed"),
        (["--out", "taken/runs"], "cannot write there"),
    ],
)
def test_bad_input_stops_before_anything_runs(mlbench, arguments, message):
    Path("taken").touch()
    result = mlbench("run", *QUICK, *arguments, status=2)
    assert message in result.stderr
    assert (result.stdout, stored()) == ("", [])


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["squared", "squared-hinge", "logistic"])
def test_every_loss_gives_whole_records(mlbench, loss):
    methods = f"norms:loss={loss},leml:loss={loss}"
    write_problem(Path("small"), *random_problem(90, 3, 3))
    printed = mlbench("run", "-m", methods, "-d", "small", "--folds=2", "--format=json").stdout
    records = json.loads(printed)
    assert len(records) == 12
    assert all(type(record["converged"]) is bool for record in records)
    assert min(record["metrics"]["macro-auc"] for record in records) > 0.6


def test_both_protocols_can_be_asked_for_at_once(mlbench):
    flags = "--protocol=tuned", "--protocol=paper", "--dry-run", "--format=json"
    planned = json.loads(mlbench("run", "-m", "prior", "-d", "digits-few", *flags).stdout)
    assert [run["protocol"] for run in planned] == ["tuned", "paper"]


def test_a_class_named_with_dots_alone_is_shown_with_its_colon(mlbench):
    said = mlbench("run", "-m", "sklearn.linear_model.Ridge", status=2).stderr
    assert "sklearn.linear_model:Ridge" in said
