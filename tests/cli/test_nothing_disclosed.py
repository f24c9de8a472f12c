"""What is stored of a run holds nothing of a single row, and `inspect` reads that from the data."""

import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import mlbench as package
from mlbench.data.files.trees import json_array
from mlbench.notes.reports import rows_data_changed

SECRET = "my password is hunter2xyzzy"
READING = "--text=body", "--labels=tags:tags", "--drop=id"
RUN = "run", "-m", "ml-fro", *READING, "--in-process", "--save-predictions", "--save-models"
WRONG = 57


@pytest.fixture
def frame():
    """Tags follow their words, except in one row, which holds the secret."""
    random = np.random.default_rng(0)
    tags = random.choice(["billing", "login"], 90)
    filler = ["please", "help", "now", "my", "is", "today", "again", "thanks"]
    body = [" ".join([tag, *random.choice(filler, 5)]) for tag in tags]
    body[WRONG] += f" {SECRET}"
    tags[WRONG] = "login" if tags[WRONG] == "billing" else "billing"
    ids = [f"person{number}@example.org" for number in random.permutation(90)]
    made = pd.DataFrame({"id": ids, "body": body, "tags": tags})
    made.to_csv("private.csv", index=False)
    return made


def stored_text(folder):
    """Return all that the folder's files hold. NumPy pads each character with zeros."""
    content = b""
    for path in filter(Path.is_file, Path(folder).rglob("*")):
        if path.suffix in (".npz", ".model"):
            with ZipFile(path) as archive:
                content += b"".join(map(archive.read, archive.namelist()))
        else:
            content += path.read_bytes()
    return content.replace(b"\0", b"").decode("latin-1")


def worst(*arguments, **options):
    found = package.inspect(*arguments, **options)
    return (
        found.rows["row"][0],
        found.rows["text"][0],
        {note.code: note.fields for note in found.notes},
    )


@pytest.mark.slow
def test_no_stored_file_holds_a_rows_own_words_or_its_dropped_column(mlbench, frame):
    twice = pd.concat([frame, frame[WRONG : WRONG + 1].assign(id="again@example.org")])
    twice.to_csv("private.csv", index=False)
    mlbench(*RUN, "-d", "private.csv", "--folds=2", "--out=out")
    mlbench("train", "-m", "kernel-ridge", "-d", "private.csv", *READING, "--out=out/t.model")
    mlbench("predict", "out/t.model", "private.csv", "--scores", "--id=id", "--out=scores.csv")
    mlbench("evaluate", "--truth=private.csv", *READING, "--scores=scores.csv", "--out=out")
    held = stored_text("out")
    assert "please" in held
    assert [text for text in ("hunter", "xyzz", "assw", "@example.org") if text in held] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("split", "number"),
    [
        (["-d", "private.csv", "--folds=3"], WRONG + 1),
        (["-d", "first.csv", "--test=rest.csv"], WRONG - 49),
        (["-d", "first.csv", "--test=rest.csv", "--folds=3"], WRONG + 1),
    ],
)
def test_rows_are_read_from_the_data_only_while_it_is_the_runs(mlbench, frame, split, number):
    frame[:50].to_csv("first.csv", index=False)
    frame[50:].to_csv("rest.csv", index=False)
    mlbench(*RUN, *split)
    assert worst()[:2] == (frame.id[WRONG], frame.body[WRONG])
    assert not any(code.startswith("rows-data-") for code in worst()[2])

    frame[::-1].to_csv("private.csv", index=False)
    frame[50:][::-1].to_csv("rest.csv", index=False)
    assert worst()[:2] == (str(number), "")
    changed = rows_data_changed(**worst()[2]["rows-data-changed"])
    assert changed in mlbench("inspect", "--table=rows", "--format=csv").stderr
    assert changed not in mlbench("inspect", "--table=confusions").output
    Path(split[1]).unlink()
    assert "rows-data-not-found" in worst()[2]


def test_a_dataset_in_memory_names_its_rows(frame):
    data = package.load_dataset(frame, labels="tags:tags", text="body", drop="id")
    runs = package.run("ml-fro", data, folds=3, out="runs", save_predictions=True, in_process=True)
    named = frame.id[WRONG], frame.body[WRONG]
    assert worst(runs)[:2] == worst("runs", datasets=data)[:2] == named
    assert worst("runs")[:2] == (str(WRONG + 1), "")
    assert worst("runs")[2]["rows-data-not-found"]["can_be_given"]
    other = package.load_dataset(frame[::-1], labels="tags:tags", text="body", drop="id")
    assert worst("runs", datasets=other)[:2] == (str(WRONG + 1), "")


def test_an_evaluations_rows_are_read_from_its_truth_wherever_both_move(mlbench, frame):
    Path("work").mkdir()
    frame.to_csv("work/truth.csv", index=False)
    frame.assign(tags=frame.body.str.split().str[0])[["id", "tags"]].to_csv("p.csv", index=False)
    mlbench("evaluate", "--truth=work/truth.csv", *READING, "--predictions=p.csv", "--out=work/r")
    shutil.move("work", "moved")
    assert worst("moved/r")[:2] == (frame.id[WRONG], frame.body[WRONG])
    frame[::-1].to_csv("moved/truth.csv", index=False)
    assert worst("moved/r")[:2] == (str(WRONG + 1), "")
    Path("moved/truth.csv").unlink()
    assert "rows-data-not-found" in worst("moved/r")[2]


def rewrite_predictions(**arrays):
    (path,) = Path("results").rglob("*.npz")
    np.savez(path, **{**np.load(path), **arrays})


def test_predictions_of_release_0_2_keep_their_own_identifiers_and_texts(mlbench, frame):
    frame[:50].to_csv("first.csv", index=False)
    frame[50:].to_csv("rest.csv", index=False)
    mlbench(*RUN, "-d", "first.csv", "--test=rest.csv")
    rewrite_predictions(row_ids=np.arange(40, 0, -1))
    assert "rows-data-mismatch" in worst()[2]
    texts = json_array(frame.body[50:].tolist())
    rewrite_predictions(row_ids=np.array(frame.id[50:].tolist()), texts=texts)
    Path("rest.csv").unlink()
    assert worst()[:2] == (frame.id[WRONG], frame.body[WRONG])
