"""Whole runs with rare labels: every table and interval gives the pooled macro-F1."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score

import mlbench
from mlbench.runs.records.predictions import load_output
from mlbench.runs.records.store import load_records

QUIET = {"in_process": True, "progress": False}
METHODS = ["ml-fro:C=0.01", "ml-knn:n_neighbors=5"]


@pytest.fixture
def results():
    random = np.random.default_rng(0)
    Y = random.permuted(np.arange(150)[:, None] < [3, 3, 4, 8, 30, 60], axis=0)
    data = mlbench.Dataset.from_arrays(Y + random.normal(0, 0.25, Y.shape), Y, name="rare")
    return mlbench.run(METHODS, data, folds=5, out="runs", save_predictions=True, **QUIET)


def macro_f1_of_all_folds(method):
    runs = [run for run in load_records([Path("runs")])[0] if run.method == method]
    outputs = [load_output(run, "macro-f1") for run in runs]
    truth = np.vstack([output.truth for output in outputs])
    return f1_score(truth, np.vstack([output.scores for output in outputs]), average="macro")


def test_runs_frames_and_the_bootstrap_agree_with_scikit_learn(results):
    expected = {method: macro_f1_of_all_folds(method) for method in METHODS}
    by_folds = mlbench.compare("runs", "macro-f1").intervals
    by_rows = mlbench.compare("runs", "macro-f1", test="bootstrap", resamples=100).intervals
    for intervals in (by_folds, by_rows):
        standings = intervals.reset_index().set_index("method")
        assert standings["score"].to_dict() == pytest.approx(expected)
        gap = standings["difference"].dropna().item()
        assert gap == pytest.approx(min(expected.values()) - max(expected.values()))
        assert (standings["low"] < standings["score"]).all()
    of_frame = mlbench.compare(results.to_frame(), "macro-f1").scores
    assert of_frame.loc["rare"].to_dict() == pytest.approx(expected)


def test_an_earlier_record_opens_without_its_faulty_meka_value(results):
    path = next(Path("runs").rglob("*.json"))
    assert "average-precision:meka" in load_records([path])[0][0].metrics
    stored = json.loads(path.read_text())
    stored["revisions"]["protocol"] = 1
    path.write_text(json.dumps(stored))
    (record,), _ = load_records([path])
    assert stored["metrics"].keys() - record.metrics.keys() == {"average-precision:meka"}
