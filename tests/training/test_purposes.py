"""A model's probabilities, its one rule, and the scores that it says it has."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import betabinom
from sklearn.linear_model import Ridge
from sklearn.metrics import (
    brier_score_loss,
    f1_score,
    precision_recall_curve,
    precision_score,
    recall_score,
)

import mlbench as package
from mlbench import Dataset, InputError, load_model
from mlbench.data.labels import Labels
from mlbench.notes.catching import catching_notes
from mlbench.runs.records.predictions import load_output
from mlbench.solvers.calibration import Calibration, fit_calibration
from mlbench.training.outputs import Output
from mlbench.training.precision import (
    HeldOut,
    design_effect,
    lower_bound,
    rule_for_precision,
)
from tests.helpers import random_problem
from tests.stored_samples import STORED

QUIET = {"in_process": True, "progress": False}


@pytest.fixture(scope="module")
def data():
    X, Y = random_problem(2400, 6, 5)
    Y[np.arange(2400) % 8 > 0, 0] = 0
    return Dataset.from_arrays(X[:600], Y[:600], X[600:], Y[600:])


def saved(data, method="ml-fro", **options):
    (record,) = package.run(
        method, data, out="runs", save_models=True, save_predictions=True, **QUIET, **options
    ).records
    return record, load_model(record.path)


@pytest.mark.parametrize(
    "purpose", [{}, {"rule_for": "macro-f1"}, {"min_precision": 0.9}, {"threshold": 0.4}]
)
def test_a_models_scores_are_those_of_its_predictions(data, purpose):
    record, model = saved(data, **purpose)
    Y, tags, p = data.Y_test, model.predict(data.X_test), model.predict_proba(data.X_test)
    expected = {
        "micro-precision": precision_score(Y, tags, average="micro"),
        "micro-recall": recall_score(Y, tags, average="micro"),
        "macro-f1": f1_score(Y, tags, average="macro"),
        "hamming-loss": (tags != Y).mean(),
        "brier": brier_score_loss(Y.ravel(), p.ravel()),
    }
    assert {name: model.scores[name] for name in expected} == pytest.approx(expected)
    assert record.metrics["macro-f1:model"] == pytest.approx(expected["macro-f1"])
    assert (load_output(record, "macro-f1:model").scores == tags).all()
    assert load_output(record, "brier").scores == pytest.approx(p)
    assert f"macro-f1 {expected['macro-f1']:.3f}" in repr(model)


def test_a_purpose_changes_only_the_models_own_scores(data):
    plain, for_macro, precise = (
        saved(data, **purpose)[0].metrics
        for purpose in ({}, {"rule_for": "macro-f1"}, {"min_precision": 0.9})
    )
    assert plain["macro-f1:model"] < plain["macro-f1"] == for_macro["macro-f1:model"]
    assert plain["micro-precision"] < 0.9 <= precise["micro-precision"]
    assert 0 < precise["micro-recall"] < plain["micro-recall"]
    for name in ("micro-f1", "macro-f1", "auc", "brier"):
        assert plain[name] == for_macro[name] == precise[name]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ml-fro:C=0.1", "kernel-ridge", "random-forest", "ml-knn"])
def test_asking_for_probabilities_changes_no_score(data, method):
    plain, asked = (
        package.run(method, data, threshold="native", metrics=metrics, **QUIET).records[0].metrics
        for metrics in ((), "brier")
    )
    assert asked.keys() - plain.keys() == {"brier", "log-loss", "log-loss:meka"}
    assert plain.items() <= asked.items()


def test_test_labels_have_no_part_in_the_calibration_or_the_rule(data):
    other = Dataset.from_arrays(data.X_train, data.Y_train, data.X_test, 1 - data.Y_test, "other")
    one, two = (saved(each, min_precision=0.85)[1] for each in (data, other))
    assert (one.predict_proba(data.X_test) == two.predict_proba(data.X_test)).all()
    assert one.rule.threshold == two.rule.threshold


def test_settings_can_be_chosen_by_a_metric_of_probabilities(data):
    (record,) = package.run("ml-fro", data, select="brier", **QUIET).records
    assert record.search["score"] == pytest.approx(record.metrics["brier"], rel=0.15)


@pytest.mark.parametrize(("hits", "tagged"), [(360, 400), (1600, 2000), (198, 200)])
def test_the_bound_is_the_beta_binomials_for_a_quarter_as_many_new_tags(hits, tagged):
    new_tags = tagged // 4
    expected = betabinom.ppf(0.05, new_tags, hits + 1, tagged - hits + 1) / new_tags
    assert lower_bound(np.array(hits), np.array(tagged)) == pytest.approx(
        expected, abs=1 / new_tags
    )


def test_tags_that_err_together_count_as_one():
    truth, tagged = np.tile(np.arange(40)[:, None] % 4 > 0, 3), np.ones((40, 3), bool)
    assert design_effect(truth, tagged, None) == pytest.approx(3)
    assert design_effect(truth, tagged, np.arange(40) % 20) == pytest.approx(6)


def test_the_threshold_is_the_lowest_that_keeps_the_precision():
    random = np.random.default_rng(0)
    scores = random.random((2000, 1)).round(2)
    truth = random.random(scores.shape) < scores
    calibration = fit_calibration(truth, scores)
    rule = rule_for_precision(0.75, HeldOut(Output(Labels.of(truth), scores, truth)), calibration)
    cuts = [scores >= cut for cut in np.unique(scores)]
    kept = next(cut for cut in cuts if lower_bound((truth & cut).sum(), cut.sum()) >= 0.75)
    assert ((calibration.probabilities(scores) > rule.threshold) == kept).all()


def held_out_rows(random, rows, share=1.0, boldness=0.0):
    """Scores that are true probabilities, plus what a model of more rows adds to them."""
    chances = random.random((rows, 2)).round(2)
    truth = random.random(chances.shape) < chances
    return HeldOut(Output(Labels.of(truth), chances + boldness, truth), share)


def test_the_precision_holds_on_a_test_fold_of_a_bolder_final_model():
    random, reached = np.random.default_rng(0), []
    for _ in range(200):
        smaller, larger, new = (
            held_out_rows(random, rows, share, 0.5 * np.log(share))
            for rows, share in ((2000, 2 / 3), (2000, 0.9), (500, 1.0))
        )
        calibration = Calibration(np.array([[-1.0, 2], [-6, 6]]), np.ones(2), np.zeros(2))
        rules = (rule_for_precision(0.8, larger, calibration, each) for each in (smaller, None))
        reached.append([new.output.labels.dense[rule.predict(new.output)].mean() for rule in rules])
    following_the_trend, without = np.transpose(reached)
    assert np.mean(without >= 0.8) < 0.9 < 0.93 < np.mean(following_the_trend >= 0.8)
    assert np.median(following_the_trend) < 0.85


@pytest.mark.parametrize("role", ["group", "time"])
@pytest.mark.parametrize("owners", [4, 40])
def test_a_precision_is_kept_with_few_groups_or_times(role, owners):
    X, Y = random_problem(1600, 6, 3)
    frame = pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(Y).add_prefix("y"))
    frame["owner"] = np.arange(1600) * 2 * owners // 1600
    data = package.load_dataset(frame[:800], test=frame[800:], labels="prefix:y", **{role: "owner"})
    record, model = saved(data, min_precision=0.85)
    precisions, recalls, _ = precision_recall_curve(
        data.Y_test.ravel(), model.predict_proba(frame[800:]).ravel()
    )
    assert record.metrics["micro-precision"] >= 0.85
    assert record.metrics["micro-recall"] > recalls[precisions >= 0.85].max() / 2


def test_a_precision_out_of_reach_warns_in_a_run_and_stops_training(data):
    record, model = saved(data, "prior", min_precision=0.9)
    assert record.warnings[0].code == "precision-out-of-reach"
    assert ("micro-precision" in model.scores, model.scores["micro-recall"]) == (False, 0)
    assert not model.predict(data.X_test).any()
    with pytest.raises(InputError, match=r"vouch for is 0\.3\d?\. Lower min_precision="):
        package.train("prior", data, min_precision=0.9)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--min-precision=90", "above 0 and below 1"),
        ("--min-precision=nan", "above 0 and below 1"),
        ("--rule-for=precision", "give --min-precision 0.9"),
        ("--rule-for=auc", "Unknown metric of label sets"),
        ("--rule-for=macro-f1 --min-precision=0.9", "both choose"),
        ("--threshold=0.5 --min-precision=0.9", "both choose"),
        ("--rule-for=macro-f1 --threshold=native", "--threshold fixes"),
        ("--select=macro-f1:model", "cannot be chosen by"),
        ("-m lrml", "one method, but that is 2 methods"),
        ("--out=m.json", "ends in .model"),
    ],
)
def test_what_cannot_be_trained_is_refused_at_once(mlbench, flags, message):
    command = "train", "-m", "prior", "-d", "digits-few", "--out=m.model", *flags.split()
    assert message in mlbench(*command, status=2).stderr
    assert list(Path().glob("m.*")) == []


@pytest.mark.slow
def test_train_fits_every_row_and_reports_the_folds_of_run(data):
    model = package.train("ml-none", data, folds=3, fit_test=True, progress=False)
    X, Y = np.vstack([data.X_train, data.X_test]), np.vstack([data.Y_train, data.Y_test])
    unscaled = package.train("ml-none", data, folds=2, fit_test=True, scale="none", progress=False)
    expected = Ridge(0).fit(X, Y).predict(X + 1)
    assert unscaled.decision_function(X + 1) == pytest.approx(expected, abs=1e-6)
    folds = package.run("ml-none", data, folds=3, **QUIET).to_frame()
    assert model.scores["macro-f1"] == pytest.approx(folds["macro-f1:model"].mean())
    assert model.scores["auc"] == pytest.approx(folds["auc"].mean())


@pytest.mark.slow
def test_the_command_writes_one_file_and_says_what_it_delivers(mlbench):
    train = "train", "-m", "ml-fro", "-d", "digits-few", "--folds=2", "--min-precision=0.8"
    said = json.loads(mlbench(*train, "--fit-test", "--out=a/m.model", "--format=json").stdout)
    assert [path.name for path in Path().rglob("*") if path.is_file()] == ["m.model"]
    scores = load_model("a/m.model").scores
    assert (said["rows"], said["folds"]) == (750, 2)
    assert scores.items() <= said["scores"].items()
    told = f"leaves a recall of {scores['micro-recall']:.3f}"
    assert told in mlbench("inspect", "a/m.model").stdout
    assert told in mlbench("run", *train[1:], "--in-process", "--out=runs").stdout
    again = mlbench(*train, "--fit-test", "--out=m.model", "--runs=runs")
    assert (told in again.stdout, "Skipping 2 finished runs" in again.stderr) == (True, True)


def test_a_run_that_saves_models_shows_their_own_scores_beside_any_format(mlbench):
    run = "run", "-m", "ml-fro", "-d", "digits-few", "--in-process"
    assert "own scores" not in mlbench(*run).output
    assert "own scores" in mlbench(*run, "--save-models").stdout
    as_csv = mlbench(*run, "--save-models", "--format=csv")
    assert (len(as_csv.stdout.splitlines()), "own scores" in as_csv.stderr) == (2, True)


def test_any_estimator_is_trained_in_python_but_only_the_contract_can_be_saved(mlbench, data):
    model = package.train(Ridge(), data, folds=2, fit_test=True, progress=False)
    with catching_notes() as notes:
        probabilities = model.predict_proba(data.X_test)
    assert [note.code for note in notes] == ["rows-were-learnt"]
    assert probabilities.mean() == pytest.approx(data.Y_test.mean(), abs=0.01)
    with pytest.raises(InputError, match="pickle"):
        model.save("m.model")
    command = "train", "-m", "sklearn.linear_model:Ridge", "-d", "digits-few", "--out=m.model"
    assert "without pickle" in mlbench(*command, status=2).stderr


def test_predict_writes_probabilities(mlbench, data):
    record, model = saved(data)
    np.save("new.npy", data.X_test[:20])
    expected, predict = model.predict_proba(data.X_test[:20]), ("predict", record.path, "new.npy")
    mlbench(*predict, "--probabilities", "--out=p.csv")
    assert pd.read_csv("p.csv", index_col=0).to_numpy() == pytest.approx(expected)
    mlbench(*predict, "--probabilities", "--top-k=1", "--out=top.csv")
    assert pd.read_csv("top.csv")["probability"].tolist() == pytest.approx(expected.max(axis=1))
    old = next((STORED / "1").rglob("prior*.model"))
    refused = mlbench("predict", old, STORED / "1/test.csv", "--probabilities", status=2)
    assert (refused.stdout, "Train it again" in refused.stderr) == ("", True)
