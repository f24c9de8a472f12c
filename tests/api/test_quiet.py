"""A command's notes come once, after its answer."""

import warnings

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from mlbench import Dataset, run
from mlbench.api.messages import notes_at_the_end, tell, tell_notes
from mlbench.methods.registry import METHODS
from mlbench.notes.runs import files_left_out, models_not_saved, record_damaged
from tests.helpers import random_problem

QUICK = {"folds": 3, "in_process": True, "progress": False}


def datasets(count):
    problems = (random_problem(40, 3, 2, seed=seed) for seed in range(count))
    return [Dataset.from_arrays(*problem, name=f"d{at}") for at, problem in enumerate(problems)]


class Remarks(Ridge):
    def fit(self, X, Y):
        warnings.warn(record_damaged(f"{np.sum(X[0]):.9f}"), stacklevel=1)
        return super().fit(X, Y)


class Grumbles(Ridge):
    def fit(self, X, Y):
        warnings.warn("An option is going away.", FutureWarning, stacklevel=1)
        return super().fit(X, Y)


@pytest.mark.slow
def test_a_kind_of_note_is_told_for_one_run_and_the_others_are_named(capsys):
    results = run(Remarks, datasets(6), **QUICK)
    assert all(record.warnings for record in results.records)
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) <= 2
    assert lines[0].startswith(f"Note: Remarks on d0, fold 0: {results.records[0].warnings[0]}")
    others = ", ".join(f"Remarks on d{at}, fold 0" for at in (1, 2, 3))
    assert lines[-1].endswith(f"(Likewise {others} and 2 more.)")


def test_a_note_names_the_condition_and_the_fold_of_its_run(capsys):
    run(Remarks, datasets(1), hide_labels=0.5, **QUICK)
    assert capsys.readouterr().err.startswith("Note: Remarks on d0 with hide-labels=0.5, fold 0: ")


def test_a_warning_from_the_users_own_method_is_told(capsys):
    (note,) = run(Grumbles, datasets(1), **QUICK).records[0].warnings
    assert note.code == "own-method-warning"
    assert note.fields == {"category": "FutureWarning", "message": "An option is going away."}
    assert note in capsys.readouterr().err


def test_a_warning_from_a_librarys_estimator_is_not_told(capsys):
    X, Y = random_problem(40, 3, 1)
    results = run(LogisticRegression(), Dataset.from_arrays(X, Y), **QUICK)
    assert {note.code for note in results.records[0].warnings} == {"library-warning"}
    assert capsys.readouterr().err == ""


def test_a_librarys_warning_in_one_of_our_methods_is_stored_and_not_told(capsys, monkeypatch):
    prior = METHODS["prior"].estimator
    train = prior.train

    def grumble(*arguments):
        warnings.warn("An option is going away.", FutureWarning, stacklevel=1)
        return train(*arguments)

    monkeypatch.setattr(prior, "train", grumble)
    results = run("prior", datasets(1), **QUICK)
    assert [note.code for note in results.records[0].warnings] == ["library-warning"]
    assert capsys.readouterr().err == ""


def test_notes_wait_for_the_answer_and_equal_ones_share_a_line(capsys):
    same, other = models_not_saved(["mine"]), files_left_out(["a.json"])
    with notes_at_the_end():
        for subject in "abcde":
            with notes_at_the_end():
                tell_notes([same], about=subject)
        tell_notes([other, same, other])
        tell("The answer.")
    assert capsys.readouterr().err.splitlines() == [
        "The answer.",
        f"Note: a, b, c and 2 more: {same}",
        f"Note: {other}",
    ]


def test_a_commands_notes_follow_its_table_on_standard_error(mlbench):
    flags = "-m", "sklearn.linear_model:Ridge", "-d", "digits-few", "--in-process", "--save-models"
    result = mlbench("run", *flags)
    note = f"Note: {models_not_saved(['sklearn.linear_model:Ridge'])}"
    assert result.stderr.splitlines().count(note) == 1
    assert result.output.index(note) > result.output.index("micro-f1")
    assert "Note:" not in result.stdout
