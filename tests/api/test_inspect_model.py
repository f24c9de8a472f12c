"""A model from `train` shows its worst rows and confusions, as its runs' predictions would."""

import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import mlbench as package
from mlbench.analysis.inspection import MethodMistakes
from mlbench.data.labels import Labels
from mlbench.training import kept_mistakes
from mlbench.training.kept_mistakes import KeptMistakes
from mlbench.training.mistakes import Mistakes
from tests.helpers import random_problem

QUIET = {"folds": 3, "progress": False}
READING = "--text=body", "--labels=tags:tags", "--tag-separator=;", "--drop=ticket_id"


def codes(found):
    return [note.code for note in found.notes]


def assert_same_mistakes(found, expected):
    assert len(expected.rows)
    pd.testing.assert_frame_equal(found.rows, expected.rows)
    pd.testing.assert_frame_equal(found.confusions, expected.confusions)


@pytest.fixture
def data():
    X, Y = random_problem(400, 5, 6)
    noise = np.random.default_rng(0).random(Y.shape) < 0.2
    return package.Dataset.from_arrays(X, (Y != 0) ^ noise, label_names=list("abcdef"))


@pytest.fixture
def tickets():
    words = np.resize(["invoice", "password"], 60)
    frame = pd.DataFrame(
        {
            "ticket_id": [f"secret-{at}" for at in range(60)],
            "body": [f"{word} q{at}x" for at, word in enumerate(words)],
            "tags": np.where(words == "invoice", "billing", "login"),
        }
    )
    frame.loc[10, "tags"] = "login"
    frame.to_csv("tickets.csv", index=False)


@pytest.mark.parametrize("choice", [{}, {"top": 100}, {"labels": "c"}])
def test_a_model_has_the_tables_of_its_folds_predictions(data, choice):
    model = package.train("ml-none", data, **QUIET)
    model.save("m.model")
    runs = package.run("ml-none", data, out="runs", save_predictions=True, in_process=True, **QUIET)
    expected = package.inspect(runs, **choice)
    for given_model in (model, "m.model", package.load_model("m.model")):
        found = package.inspect(given_model, datasets=data, **choice)
        assert_same_mistakes(found, expected)
        assert "model-kept-few" not in codes(found)


def test_a_model_says_when_more_is_asked_than_it_kept(data):
    found = package.inspect(package.train("prior", data, **QUIET), datasets=data, top=400)
    assert 100 <= len(found.rows) < 400
    assert "model-kept-few" in codes(found)


def test_reused_folds_give_their_mistakes_and_are_repeated_only_if_those_are_lost(data):
    expected = package.inspect(package.train("ml-none", data, **QUIET), datasets=data)
    runs = package.run("ml-none", data, out="runs", in_process=True, **QUIET)
    min(Path("runs").rglob("*.mistakes")).write_text("damaged")
    model = package.train("ml-none", data, runs="runs", **QUIET)
    assert_same_mistakes(package.inspect(model, datasets=data), expected)
    dates = zip(runs.records, model.runs, strict=True)
    assert [old.created == new["created"] for old, new in dates] == [False, True, True]


def test_a_model_with_test_rows_numbers_them_as_a_run_does():
    model = package.train("ml-none", "digits-few", progress=False)
    options = {"save_predictions": True, "in_process": True, "progress": False}
    runs = package.run("ml-none", "digits-few", out="runs", **options)
    assert_same_mistakes(package.inspect(model), package.inspect(runs))


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_texts_and_identifiers_come_from_the_data_and_not_from_the_model(mlbench, tickets, jobs):
    train = "train", "-m", "ml-none", "-d", "tickets.csv", *READING, "--folds=3", "--out=m.model"
    mlbench(*train, f"--jobs={jobs}")
    printed = mlbench("inspect", "m.model").stdout
    assert "invoice q10x" in printed
    assert "most often confused" in printed
    worst = json.loads(mlbench("inspect", "m.model", "--table=rows", "--format=json").stdout)[0]
    assert (worst["row"], worst["missed"], worst["extra"]) == ("secret-10", ["login"], ["billing"])

    with zipfile.ZipFile("m.model") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"secret" not in content
    assert b"q10x" not in content
    Path("tickets.csv").unlink()
    found = package.inspect("m.model")
    assert found.rows.loc[0, ["row", "text"]].tolist() == ["11", ""]
    assert "rows-data-not-found" in codes(found)


def test_a_model_without_mistakes_or_with_damaged_ones_says_so(mlbench, data):
    model = package.train("prior", data, **QUIET)
    replace(model, mistakes=None).save("m.model")
    assert "--save-predictions" in mlbench("inspect", "m.model", "--table=rows").stderr
    replace(model, mistakes={**model.mistakes, "missed": [[1], [99]]}).save("m.model")
    assert "damaged" in mlbench("inspect", "m.model", status=2).stderr


def random_mistakes(seed, n_rows, n_labels, density):
    random = np.random.default_rng(seed)
    truth, tags = (sparse.random(n_rows, n_labels, density, "csr", rng=random) > 0 for _ in "ab")
    mistakes = Mistakes.of(np.arange(1, n_rows + 1), Labels.of(truth), tags, None)
    return replace(mistakes, surprise=random.integers(5, size=n_rows))


@settings(max_examples=40, derandomize=True)
@given(
    st.integers(0, 99),
    st.sampled_from([0, 0.02, 0.3]),
    st.sampled_from([0, 150, 10_000]),
    st.sampled_from([1, 3, 10, 30, 150]),
    st.sets(st.integers(0, 19), max_size=2),
)
def test_a_list_is_exact_unless_the_model_says_that_it_may_not_be(seed, density, room, top, labels):
    whole = MethodMistakes(np.arange(20), random_mistakes(seed, 300, 20, density), [])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kept_mistakes, "_SPARE_NUMBERS", room)
        stored = json.loads(json.dumps(KeptMistakes.of(whole.rows).to_json()))
    kept = KeptMistakes.from_json(stored, 20)
    cut = replace(whole, rows=kept.rows, kept=kept)

    def numbers(mistakes):
        return mistakes.rows.numbers[mistakes.worst_positions(top, labels)].tolist()

    assert cut.may_lack("rows", top, labels) or numbers(cut) == numbers(whole)
    if not cut.may_lack("confusions", top, labels):
        assert cut.confusions(top, labels).to_dict() == whole.confusions(top, labels).to_dict()
    if top <= 10 and len(labels) < 2 and (room == 10_000 or not labels):
        assert not cut.may_lack("rows", top, labels)
        assert not cut.may_lack("confusions", top, labels)


def test_what_is_kept_does_not_grow_with_the_rows():
    stored = KeptMistakes.of(random_mistakes(0, 20_000, 1000, 0.005)).to_json()
    assert len(json.dumps(stored)) < 150_000


@pytest.mark.slow
def test_matplotlib_waits_until_something_is_drawn(data):
    package.train("prior", data, **QUIET).save("m.model")
    script = (
        "import sys, mlbench; from mlbench.cli import main; mlbench.compare('m.model', 'auc');"
        "main(['inspect', 'm.model'], standalone_mode=False); sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
