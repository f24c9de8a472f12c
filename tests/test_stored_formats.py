"""Files as each format version wrote them. They are never rewritten, and must always open."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlbench import evaluate, load_dataset, load_model
from mlbench.methods.registry import METHODS
from mlbench.runs.options.experiment import read_parts
from mlbench.runs.records.predictions import load_output
from mlbench.runs.records.store import load_records
from tests.encoders import require_text_extra
from tests.stored_samples import STORED, sample_dataset

FIRST = STORED / "1"


@pytest.mark.parametrize("path", sorted(STORED.glob("*/runs/*/*.json")), ids=lambda path: path.stem)
def test_a_record_its_predictions_and_its_model_open_whole(path):
    (record,), _ = load_records([path])
    stored = json.loads(path.read_text())
    assert {key: record.to_json()[key] for key in stored} | {"format_version": 0} == stored | {
        "format_version": 0
    }
    tested, predictions = load_output(record, "auc"), load_output(record, "micro-f1").scores
    truth, scores = tested.truth, tested.scores
    found = evaluate(truth, scores, predictions, metrics=["auc", "micro-f1"])
    assert found == pytest.approx({name: record.metrics[name] for name in found})
    data = sample_dataset()
    model = load_model(path)
    assert (model.feature_names, model.label_names) == (data.feature_names, data.label_names)
    assert model.decision_function(data.X_test) == pytest.approx(scores, abs=1e-9)
    assert (model.predict(data.X_test) == predictions).all()


def test_a_model_of_text_dates_and_mixed_columns_opens_whole(mlbench):
    (record,), _ = load_records([STORED / "2/mixed/runs"])
    assert [name for name, _ in load_model(record.path).preprocessing.columns.steps] == [
        "categories",
        "imputation",
        "by-type",
    ]
    rows = mlbench("predict", record.path, STORED / "2/mixed/test.csv", "--scores", "--format=json")
    scores = [list(row["scores"].values()) for row in json.loads(rows.stdout)]
    assert np.array(scores) == pytest.approx(load_output(record, "auc").scores, abs=1e-9)


def test_a_trained_model_keeps_its_probabilities_rule_and_scores(mlbench):
    folder = STORED / "2/trained"
    predict = "predict", folder / "tagger.model", FIRST / "test.csv"
    assert mlbench(*predict).stdout == (folder / "tags.csv").read_text()
    found = pd.read_csv(io.StringIO(mlbench(*predict, "--probabilities").stdout))
    # Release 0.2.0 gave the row numbers no heading.
    stored = pd.read_csv(folder / "probabilities.csv").rename(columns={"Unnamed: 0": "row"})
    pd.testing.assert_frame_equal(found, stored)
    assert (
        "Passed"
        in mlbench(
            "check", folder / "tagger.model", "--baseline", folder / "runs", "--label=all"
        ).stdout
    )
    assert "the worst rows" in mlbench("inspect", folder / "runs").stdout


def test_a_model_of_many_labels_with_texts_and_parents_opens_whole(mlbench):
    folder = STORED / "3/subjects"
    predict = "predict", folder / "subjects.model", folder / "new.csv", "--names"
    assert mlbench(*predict).stdout == (folder / "tags.csv").read_text()
    found = pd.read_csv(io.StringIO(mlbench(*predict, "--top-k=3", "--probabilities").stdout))
    pd.testing.assert_frame_equal(found, pd.read_csv(folder / "best.csv"), rtol=1e-4)
    model = load_model(folder / "subjects.model")
    assert (model.n_kept, model.hierarchy.depths.max()) == (100, 2)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["frozen", "fine-tuned", "stack"])
def test_a_model_with_an_encoder_opens_whole(name, monkeypatch):
    require_text_extra()
    monkeypatch.setattr("mlbench.solvers.pretrained.devices.has_quick_bfloat16", lambda _: False)
    folder = STORED / "3/encoders"
    encoder = None if name == "fine-tuned" else folder / "tiny"
    model = load_model(folder / f"{name}.model", encoder=encoder)
    expected = pd.read_csv(folder / f"{name}.csv").to_numpy()
    assert model.predict_proba(pd.read_csv(folder / "new.csv")) == pytest.approx(expected, abs=5e-3)


def test_every_method_has_a_sample():
    headers = (json.loads(np.load(path)["header"].tobytes()) for path in STORED.rglob("*.model"))
    estimators = [header["estimator"] for header in headers]
    sampled = {each if isinstance(each, str) else each["kind"] for each in estimators}
    assert sampled == set(METHODS), "Add one with: python -m tests.stored_samples METHOD"


def test_the_experiment_file_plans_the_stored_runs_and_they_serve_as_a_baseline(mlbench):
    names = {spec.name for spec in read_parts(FIRST / "experiment.yaml")[0].methods}
    assert names == {record.method for record in load_records([FIRST / "runs"])[0]}
    mlbench("run", FIRST / "experiment.yaml", "-m", "ml-fro", "--out=now", "--in-process")
    assert "Passed" in mlbench("check", "now", "--baseline", FIRST / "runs", "-m", "ml-fro").stdout


def test_stored_features_and_a_registry_open(mlbench, monkeypatch):
    assert load_dataset(FIRST / "features.npz").X_train.tolist() == [[0, 1], [2, 3], [4, 5]]
    monkeypatch.setenv("MLBENCH_DATASETS", str(FIRST / "datasets.yaml"))
    assert json.loads(mlbench("datasets", "samples", "--format=json").stdout)[0]["test"] == 10


def test_a_registry_of_the_second_version_opens(mlbench, monkeypatch):
    monkeypatch.setenv("MLBENCH_DATASETS", str(STORED / "2/datasets.yaml"))
    rows = {row["name"]: row for row in json.loads(mlbench("datasets", "--format=json").stdout)}
    assert (rows["sample"]["test"], rows["sample"]["terms"]) == (10, "Free to use.")
    assert (rows["remote"]["status"], rows["remote"]["note"]) == ("not fetched", "It is made up.")


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        ("runs/*/prior*.json", "compare runs"),
        ("runs/*/prior*.json", "check now --baseline runs"),
        ("runs/*/prior*.json", "run experiment.yaml"),
        ("runs/*/prior*.npz", "compare runs -m prior,lrml"),
        ("runs/*/prior*.model", "predict FILE test.csv"),
        ("experiment.yaml", "run FILE"),
        ("datasets.yaml", "datasets"),
        ("features.npz", "datasets FILE"),
    ],
)
def test_a_file_from_a_newer_version_asks_for_an_upgrade(mlbench, pattern, command):
    shutil.copytree(FIRST, ".", dirs_exist_ok=True)
    (path,) = Path().glob(pattern)
    if path.suffix in (".json", ".yaml"):
        path.write_text(
            path.read_text()
            .replace('format_version": 1', 'format_version": 99')
            .replace("format_version: 1", "novel: 0\nformat_version: 99")
        )
    else:
        with np.load(path) as stored:
            arrays = dict(stored) | {"format_version": 99}
        with path.open("wb") as stream:
            np.savez(stream, **arrays)
    message = mlbench(*command.replace("FILE", str(path)).split(), status=2).stderr
    assert path.name in message
    newest = 2 if pattern.endswith(("*.npz", "datasets.yaml")) else 1
    newest = 3 if pattern.endswith("*.model") else newest
    assert f"format version 99, but this mlbench reads up to {newest}. Upgrade mlbench." in message
