"""Labels that a file leaves unknown."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mlbench import Dataset, InputError, compare, load_dataset, run
from mlbench._utils.arrays import to_dense
from mlbench.notes.scores import unknown_training_labels
from mlbench.runs.records.predictions import load_output
from tests import writers
from tests.helpers import random_problem

pytestmark = pytest.mark.filterwarnings("ignore:.* labels are unknown")
X, Y = random_problem(90, 3, 4)
UNKNOWN = np.random.default_rng(0).random(Y.shape) < 0.2
UNKNOWN[5] = True
PARTLY = np.where(UNKNOWN, np.nan, Y)
FRAME = pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(PARTLY).add_prefix("y"))
FILES = {
    "empty": lambda: writers.table(X, PARTLY).replace(b"nan", b""),
    "asked": lambda: writers.table(X, PARTLY).replace(b"nan", b"?"),
    "signs": lambda: writers.table(X, 2 * PARTLY - 1).replace(b"nan", b"?"),
    "words": lambda: FRAME.replace({0: "no", 1: "yes"}).to_csv(index=False),
    "jsonl": lambda: FRAME.to_json(orient="records", lines=True),
    "parquet": FRAME.to_parquet,
    "dense-arff": lambda: writers.dense_arff(X, PARTLY).replace(b"nan", b"?"),
    "sparse-arff": lambda: writers.sparse_arff(X, PARTLY).replace(b"nan", b"?"),
    "npz": lambda: writers.npz(X, PARTLY),
    "mat": lambda: writers.mat_of(data=X, target=2 * PARTLY.T - 1),
    "arrays": lambda: writers.separate_arrays(X, PARTLY),
    "tables": lambda: writers.separate_tables(X, PARTLY),
}


def assert_is_partly_known(data):
    np.testing.assert_array_equal(data.Y_train, Y * ~UNKNOWN)
    np.testing.assert_array_equal(to_dense(data.labels[0].unknown), UNKNOWN)


@pytest.mark.slow
@pytest.mark.parametrize("kind", FILES)
def test_a_file_is_refused_unless_they_are_to_be_kept(kind):
    path = writers.write(Path("partly"), FILES[kind]())
    labels = "prefix:y" if kind in list(FILES)[:6] else None
    with pytest.raises(InputError, match="keep_unknown=True"):
        load_dataset(path, labels=labels)
    for _ in ("read", "cached"):
        assert_is_partly_known(load_dataset(path, labels=labels, keep_unknown=True))


def test_arrays_and_frames_keep_them_too_and_they_are_part_of_the_content():
    data = Dataset.from_arrays(X, PARTLY, keep_unknown=True)
    assert_is_partly_known(data)
    assert_is_partly_known(load_dataset(FRAME, labels="prefix:y", keep_unknown=True))
    assert data.content_hash != Dataset.from_arrays(X, Y * ~UNKNOWN).content_hash
    whole = [Dataset.from_arrays(X, Y, keep_unknown=keep).content_hash for keep in (True, False)]
    assert whole[0] == whole[1]
    with pytest.raises(InputError, match="every label of the test rows is unknown"):
        Dataset.from_arrays(X, Y, X, Y * np.nan, keep_unknown=True)


def test_a_question_mark_leaves_a_rows_tags_unknown_and_an_empty_cell_has_none():
    Path("t.csv").write_text("x,tags\n1,a;b\n2,?\n3,\n4,b\n")
    data = load_dataset("t.csv", labels="tags:tags", keep_unknown=True)
    assert data.label_names == ("a", "b")
    assert to_dense(data.labels[0].unknown).tolist() == [[0, 0], [1, 1], [0, 0], [0, 0]]


@pytest.mark.slow
def test_a_run_trains_on_the_known_labels_and_is_scored_on_them():
    data = Dataset.from_arrays(X[:60], PARTLY[:60], X[60:], PARTLY[60:], keep_unknown=True)
    results = run(["ml-fro", "ml-knn"], data, out="runs", save_predictions=True, progress=False)
    assert [each.masked for each in results.records] == [True, False]
    known = ~UNKNOWN[60:]
    for record in results.records:
        assert record.counts["training_rows"] == 59
        scores = load_output(record, "auc").scores
        expected = roc_auc_score(Y[60:][known], scores[known])
        assert record.metrics["micro-auc"] == pytest.approx(expected)
        tags = load_output(record, "hamming-loss").scores
        assert record.metrics["hamming-loss"] == pytest.approx((tags != Y[60:])[known].mean())


@pytest.mark.slow
def test_the_commands_take_them(mlbench):
    Path("partly.csv").write_bytes(FILES["asked"]())
    reading = "--labels=prefix:y", "--keep-unknown"
    mlbench("run", "-m", "ml-fro,prior", "-d", "partly.csv", *reading, "--save-predictions")
    notes = {note.code: note.fields for note in compare("results/runs", "auc").notes}
    assert notes["unknown-training-labels"] == {"masked": ["ml-fro"], "unmasked": ["prior"]}
    assert notes["unknown-test-labels"] == {"datasets": ["partly"]}
    assert "y3" in mlbench("inspect", "-m", "ml-fro").stdout
    trained = mlbench("train", "-d", "partly.csv", *reading, "-m", "prior", "--out=tagger.model")
    assert "all 89 rows that have a known label" in trained.stdout
    assert unknown_training_labels([], ["prior"]) in trained.output
    assert len(mlbench("predict", "tagger.model", "partly.csv").stdout.splitlines()) == 91

    np.save("truth.npy", PARTLY)
    np.save("scores.npy", scores := np.tile(X[:, :1], 4))
    command = "evaluate", "--truth=truth.npy", "--scores=scores.npy", "--format=json"
    assert "--keep-unknown" in mlbench(*command, status=2).stderr
    found = json.loads(mlbench(*command, "--keep-unknown").stdout)["metrics"]["micro-auc"]
    assert found == pytest.approx(roc_auc_score(Y[~UNKNOWN], scores[~UNKNOWN]))
    assert "psp-1 weighs" in mlbench(*command, "--keep-unknown", "--metric=psp-1", status=2).stderr


@pytest.mark.slow
def test_a_fold_with_no_known_label_is_not_counted(mlbench):
    late = FRAME.assign(day=range(90))
    late.loc[60:, "y0":"y3"] = np.nan
    late.to_csv("late.csv", index=False)
    reading = "--labels=prefix:y", "--keep-unknown", "--time=day"
    mlbench("run", "-m", "ml-fro,prior", "-d", "late.csv", *reading, "--folds=3")
    said = " ".join(mlbench("compare", "--metric=auc").stdout.split())
    assert "over the 2 folds that have a score" in said
    assert "fold-all-unknown" in [note.code for note in compare("results/runs", "auc").notes]
