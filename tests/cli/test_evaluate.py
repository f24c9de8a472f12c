import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import f1_score, label_ranking_average_precision_score

from mlbench import compare, load_dataset

RANDOM = np.random.default_rng(0)
TRUTH = (
    pd.DataFrame(
        (RANDOM.random((30, 3)) < 0.3) | np.eye(3, dtype=bool)[np.arange(30) % 3],
        columns=list("abc"),
    )
    * 1
)
SCORES = pd.DataFrame(RANDOM.random((30, 3)), columns=list("abc"))
WAYS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "with row names, reordered": lambda frame, path: frame[list("cab")][::-1].to_csv(path),
    "no header": lambda frame, path: np.savetxt(path, frame),
    "decimal commas": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "npy": lambda frame, path: np.save(path.open("wb", 0), frame),
    "npz": lambda frame, path: np.savez(path.open("wb", 0), frame),
    "sparse": lambda frame, path: sparse.save_npz(path.open("wb", 0), sparse.csc_matrix(frame)),
}


def evaluate(mlbench, *arguments):
    return json.loads(mlbench("evaluate", *arguments, "--format=json").stdout)["metrics"]


@pytest.mark.parametrize("way", WAYS)
def test_the_metrics_are_scikit_learns_however_the_matrices_were_saved(mlbench, way):
    (pd.DataFrame.to_csv if "reordered" in way else WAYS[way])(TRUTH, Path("truth"))
    WAYS[way](SCORES, Path("scores"))
    found = evaluate(mlbench, "--truth=truth", "--scores=scores")
    assert found["micro-f1"] == pytest.approx(f1_score(TRUTH, SCORES > 0.5, average="micro"))
    assert found["average-precision"] == pytest.approx(
        label_ranking_average_precision_score(TRUTH, SCORES)
    )
    assert not Path("results").exists()


def test_scores_that_are_no_probabilities_are_not_cut_unasked(mlbench):
    TRUTH.to_csv("truth.csv"), (SCORES - 0.5).to_csv("scores.csv")
    given = "--truth=truth.csv", "--scores=scores.csv"
    assert "micro-f1" not in evaluate(mlbench, *given)
    found = evaluate(mlbench, *given, "--threshold=0", "--metric=macro-f1,top-2")
    assert list(found) == ["macro-f1", "top-2"]
    assert found["macro-f1"] == pytest.approx(f1_score(TRUTH, SCORES > 0.5, average="macro"))


@pytest.mark.parametrize(
    ("truth", "scores", "message"),
    [
        (TRUTH, SCORES[:29], "it has 29 rows, but the truth has 30"),
        (TRUTH, pd.DataFrame(SCORES.values[:, :2]), "it is 30 × 2, but .* 30 rows and 3 labels"),
        (TRUTH, SCORES.rename(columns={"b": "x"}), "no column is named 'b'"),
        (TRUTH, SCORES.replace(SCORES.b[4], np.nan), "line 6, column 'b': the value is missing"),
        (SCORES, TRUTH, "line 2: the label 'a' is 0.*not binary"),
    ],
)
def test_matrices_that_do_not_fit_get_a_message(mlbench, truth, scores, message):
    truth.to_csv("truth.csv"), scores.to_csv("scores.csv")
    printed = mlbench("evaluate", "--truth=truth.csv", "--scores=scores.csv", status=2).stderr
    assert pd.Series(printed).str.contains(message).all()


def test_a_stored_evaluation_stands_beside_runs_and_is_paired_with_them(mlbench):
    Y = load_dataset("digits-few").Y_test
    np.save("perfect.npy", Y), np.save("truth.npy", Y), np.save("other.npy", Y[::-1])
    mlbench("run", "-m", "ml-fro", "-d", "digits-few", "--save-predictions", "--in-process")
    named = "--scores=perfect.npy", "--dataset=digits-few", "--method=oracle"
    assert (
        "not the test labels" in mlbench("evaluate", "--truth=other.npy", *named, status=2).stderr
    )
    mlbench("evaluate", "--truth=truth.npy", *named)
    result = mlbench(
        "compare", "--metric=auc,macro-f1,hamming-loss", "--resamples=200", "--format=json"
    )
    notes = {note.code: note.fields for note in compare("results/runs", "auc").notes}
    assert list(notes["runs-from-elsewhere"].values()) == [["oracle"]]
    for found in json.loads(result.stdout)["metrics"].values():
        (pair,), scores = found["bootstrap"], found["scores"]["digits-few"]
        assert pair["difference"] == pytest.approx(scores["ml-fro"] - scores["oracle"])
        assert (pair["low"] < pair["difference"] < pair["high"], pair["verdict"]) == (True, "worse")


def test_the_bootstrap_pools_folds_and_needs_predictions(mlbench):
    run = "run", "-m", "ml-fro,prior", "-d", "digits-few", "--folds=2", "--in-process"
    bootstrap = (
        "compare",
        "--test=bootstrap",
        "--metric=micro-f1",
        "--resamples=100",
        "--format=json",
    )
    mlbench(*run)
    assert "--save-predictions" in mlbench(*bootstrap, status=2).stderr
    mlbench(*run, "--save-predictions")
    (pair,) = json.loads(mlbench(*bootstrap).stdout)["metrics"]["micro-f1"]["bootstrap"]
    assert (pair["rows"], pair["verdict"]) == (750, "better")


@pytest.mark.parametrize("labels", [["New York", "old"], ["a;b", "c"]])
@pytest.mark.parametrize("named", [False, True])
def test_the_tags_that_predict_wrote_are_read_back(mlbench, labels, named):
    both = [labels[:1], labels[1:], labels] if ";" in labels[0] else [labels[:1], labels[1:]]
    tags = both * 6
    frame = pd.DataFrame({"id": np.arange(len(tags))[::-1] + 1, "topics": tags})
    for at, label in enumerate(labels):
        frame[f"x{at}"] = [float(label in row) for row in tags]
    frame.to_json("d.json", orient="records")
    # Rows that have names are paired by them, and rows that are only counted are taken in order.
    (frame.sample(frac=1, random_state=0) if named else frame).to_json("new.json", orient="records")
    data = "-d", "d.json", "--test=d.json", "--labels=tags:topics", "--drop=id"
    mlbench("run", "-m", "ml-none", *data, "--independent", "--save-models", "--in-process")
    mlbench("predict", "results", "new.json", "--out=tags.csv", *["--id=id"] * named)
    scored = mlbench("evaluate", *data, "--predictions=tags.csv", "--format=json")
    assert json.loads(scored.stdout)["metrics"]["micro-f1"] == 1


@pytest.mark.parametrize(
    "flag", ["--threshold=x", "--seconds=-1", "--seconds=nan", "--seed=-1", "--by-order=both"]
)
def test_a_bad_value_is_refused_by_its_flag(mlbench, flag):
    printed = mlbench("evaluate", "--truth=t.csv", "--scores=s.csv", flag, status=2).stderr
    assert flag.partition("=")[0] in printed


def test_propensities_come_from_the_training_rows_or_are_refused(mlbench):
    Path("train.csv").write_text("x,a,b\n" + "".join(f"{n}.5,1,{int(n < 2)}\n" for n in range(20)))
    Path("test.csv").write_text("x,a,b\n0.1,1,0\n0.2,0,1\n")
    Path("scores.csv").write_text("a,b\n0.9,0.1\n0.8,0.2\n")
    command = "evaluate", "--scores=scores.csv", "--labels=a,b", "--metric=psp-1", "--format=json"
    assert "as --test" in mlbench(*command, "--truth=test.csv", status=2).stderr
    printed = mlbench(*command, "--truth=train.csv", "--test=test.csv").stdout
    common, rare = 1 + (np.log(20) - 1) * (2.5 / (np.array([20, 2]) + 1.5)) ** 0.55
    assert json.loads(printed)["metrics"]["psp-1"] == pytest.approx(common / (common + rare))
