"""`evaluate` on each row's best scores, and with a vocabulary."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mlbench.data.labels import Labels
from tests.cli import test_evaluate_files as shared
from tests.generated import topics

score, refusal = shared.score, shared.refusal
N_LABELS = 6000
# Of a row's three scores, the first and the third are of true labels. The class 0 occurs.
COLUMNS = np.r_[0, 1 + np.random.default_rng(0).permutation(N_LABELS - 1)].reshape(-1, 3)
N = len(COLUMNS)
VALUES = (0.9, 0.6, 0.0)
PAIRS = [list(zip(map(str, row), VALUES, strict=True)) for row in COLUMNS]
EXPECTED = {"top-1": 1, "top-3": 2 / 3, "recall-3": 1, "micro-f1": 1 / 2}


def matrix(columns, values):
    rows = np.repeat(np.arange(N), len(values))
    return sparse.csr_matrix((np.tile(values, N), (rows, columns.ravel())), (N, N_LABELS))


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def as_text(pairs):
    return " ".join(f"{label}:{value}" for label, value in pairs)


def shuffled_table(name):
    rows = [f"r{row},{as_text(pairs)}" for row, pairs in enumerate(PAIRS)]
    write(name, ["id,scores", *rows[::-1]])


WRITERS = {
    "s.npz": lambda name: sparse.save_npz(name, matrix(COLUMNS, VALUES).tocsc()),
    "s.txt": lambda name: write(name, map(as_text, PAIRS)),
    "lists.jsonl": lambda name: write(name, map(json.dumps, PAIRS)),
    "records.jsonl": lambda name: write(name, (json.dumps({"s": dict(row)}) for row in PAIRS)),
    "shuffled.csv": shuffled_table,
}


@pytest.fixture
def never_dense(monkeypatch):
    for view in ("dense", "mask"):
        monkeypatch.setattr(Labels, view, property(lambda _: pytest.fail("it was made dense")))


@pytest.mark.parametrize("name", WRITERS)
def test_the_best_scores_stay_sparse_in_any_form(mlbench, never_dense, name):
    # The truth is tags, so the scores bring it a third of its labels.
    write("t.csv", ["id,tags", *(f"r{at},{row[0]};{row[2]}" for at, row in enumerate(COLUMNS))])
    WRITERS[name](name)
    flags = "--truth=t.csv", shared.TAGS, f"--scores={name}", "--method=theirs", "--format=json"
    found = json.loads(mlbench("evaluate", *flags).stdout)
    record = json.loads(Path(found["record"]).read_text())
    assert {name: record["metrics"][name] for name in EXPECTED} == pytest.approx(EXPECTED)
    assert record["top_k"] == 3
    assert not {"auc", "top-5", "brier", "one-error:mulan"} & record["metrics"].keys()


def test_a_metric_that_needs_every_score_is_refused(refusal):
    sparse.save_npz("t.npz", matrix(COLUMNS[:, ::2], (1, 1)))
    WRITERS["s.npz"]("s.npz")
    assert "needs a score for every label" in refusal("t.npz", "--metric=auc", scores="s.npz")
    assert "best 5 scores" in refusal("t.npz", "--metric=top-5", scores="s.npz")


def test_a_bad_score_is_refused_with_its_place(refusal):
    sparse.save_npz("t.npz", matrix(COLUMNS[:, ::2], (1, 1)))
    sparse.save_npz("s.npz", matrix(COLUMNS, (0.9, np.nan, 0.1)))
    assert f"row 1, column {COLUMNS[0, 1] + 1}: the value is missing" in refusal(
        "t.npz", scores="s.npz"
    )


def test_what_predict_writes_scores_as_its_run_did(mlbench, score):
    X, Y = topics(400, 300, N_LABELS, n_used=20)
    Path("wide").mkdir()
    for half, rows in (("trn", slice(300)), ("tst", slice(300, None))):
        sparse.save_npz(f"wide/{half}_X_Xf.npz", X[rows])
        sparse.save_npz(f"wide/{half}_X_Y.npz", Y[rows].astype(float))
    mlbench(
        "run", "-m", "prior", "-d", "./wide", "--save-models", "--save-predictions", "--out=runs"
    )
    (record,) = (json.loads(path.read_text()) for path in Path("runs/wide").glob("prior*.json"))
    mlbench("predict", "runs", "wide/tst_X_Xf.npz", "--top-k=100", "--out=top.csv")
    found = score("./wide", "--method=theirs", "--out=runs", scores="top.csv")
    for name in ("top-1", "ndcg-5", "psp-5"):
        assert found[name] == pytest.approx(record["metrics"][name]), name
    assert "theirs" in mlbench("compare", "runs", "--metric=ndcg-5").stdout


def test_a_matrix_may_know_nothing_of_the_vocabulary(score):
    sparse.save_npz("t.npz", matrix(COLUMNS[:, ::2], (1, 1)))
    WRITERS["s.npz"]("s.npz")
    # The labels that a row scores have one parent, which only the vocabulary has.
    parents = [f"p{row}" for row in range(N)]
    children = {"label": COLUMNS.ravel(), "parent": np.repeat(parents, 3)}
    pd.concat([pd.DataFrame({"label": parents}), pd.DataFrame(children)]).to_csv(
        "v.csv", index=False
    )
    found = score("t.npz", "--vocabulary=v.csv", scores="s.npz")
    assert found["recall-3"] == pytest.approx(2 / 3)
    assert (found["micro-f1"], found["hierarchical-f1"]) == pytest.approx((2 / 5, 4 / 6))


def test_a_stored_run_and_a_dataset_of_sparse_parts_are_read(mlbench, score):
    parts = {}
    for name, values in (("X", matrix(COLUMNS, (1, 2, 3))), ("Y", matrix(COLUMNS[:, ::2], (1, 1)))):
        for part in ("data", "indices", "indptr", "shape"):
            parts[f"{name}_{part}"] = getattr(values, part)
    np.savez("wide.npz", **parts)
    WRITERS["s.npz"]("s.npz")
    found = score("wide.npz", "--method=theirs", "--out=runs", scores="s.npz")
    assert {name: found[name] for name in EXPECTED} == pytest.approx(EXPECTED)
    (stored,) = Path("runs").rglob("*.npz")
    assert score(stored, scores=stored, predictions=stored) == found


@pytest.mark.parametrize("out", ["out.csv", "out.jsonl"])
@pytest.mark.parametrize("form", ["", "--probabilities", "--top-k 2"])
def test_labels_may_go_by_the_names_that_predict_gives_them(mlbench, score, form, out):
    # One name is its label but for the case, two are alike, and some could pass for several tags.
    texts = {"jazz": "Jazz", "a": "=Soul, rhythm and blues", "b": "Dance music", "c": "Dance music"}
    pd.DataFrame({"label": texts.keys(), "text": texts.values()}).to_csv("words.csv", index=False)
    rows = [{"x": row % 4, "y": row % 7 / 100, "tags": [[*texts][row % 4]]} for row in range(28)]
    write("songs.jsonl", map(json.dumps, rows))
    described = "--labels=tags:tags", "--vocabulary=words.csv"
    mlbench(
        "train",
        "-m",
        "ml-knn:n_neighbors=3",
        "-d",
        "songs.jsonl",
        *described,
        "--keep=x",
        "--out=m.model",
    )

    kind = "scores" if form else "predictions"
    mlbench("predict", "m.model", "songs.jsonl", *form.split(), f"--out={out}")
    plain = score("songs.jsonl", *described, **{kind: out})
    mlbench("predict", "m.model", "songs.jsonl", *form.split(), "--names", f"--out=named-{out}")
    assert score("songs.jsonl", *described, **{kind: f"named-{out}"}) == plain
    assert plain["micro-f1"] > 1 / 4  # which chance would give


def test_rows_that_all_list_the_same_labels_stay_sparse(score, never_dense):
    sparse.save_npz("t.npz", matrix(COLUMNS[:, ::2], (1, 1)))
    write("s.txt", [as_text(PAIRS[0])] * N)
    found = score("t.npz", scores="s.txt")
    assert found["top-1"] == pytest.approx(1 / N)
    assert not {"auc", "top-5"} & found.keys()
