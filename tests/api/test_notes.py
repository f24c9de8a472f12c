import numpy as np
import pandas as pd
import pytest

import mlbench
from mlbench import Dataset
from mlbench.notes.data import labels_without_rows
from tests.helpers import random_problem

RANDOM = np.random.default_rng(0)
TAGS = pd.DataFrame(
    {
        "x": RANDOM.normal(size=30),
        "client": list(range(15)) * 2,
        "tags": RANDOM.permutation(["a", "b", "a;b"] * 10),
    }
)
RUN = ("run", "-m", "prior", "-d", "train.csv", "--labels", "tags:tags", "--in-process")


def test_labels_that_only_the_test_rows_have_are_named_with_their_effect(mlbench):
    TAGS.to_csv("train.csv", index=False)
    TAGS.replace("a;b", "new;newer").assign(x=-TAGS["x"]).to_csv("test.csv", index=False)
    told = mlbench(*RUN, "--test", "test.csv").stderr
    note = labels_without_rows(["new", "newer"], "the training rows", has_unknown=False)
    assert told.count(note) == 1
    assert " lack " not in mlbench(*RUN).stderr


@pytest.mark.parametrize(("rows", "flags"), [([0], ()), ([0, 15], ("--group", "client"))])
def test_a_label_of_one_row_or_one_group_is_named_for_cross_validation(mlbench, rows, flags):
    frame = TAGS.copy()
    frame.loc[rows, "tags"] = "rare"
    frame.to_csv("train.csv", index=False)
    note = labels_without_rows(["rare"], "some fold's training rows", has_unknown=False)
    assert note in mlbench(*RUN, *flags).stderr


def test_a_warning_is_shown_once_and_kept_in_every_record(capsys):
    X, Y = random_problem(60, 4, 3)
    datasets = [Dataset.from_arrays(X + at, Y, name=name) for at, name in enumerate("de")]
    methods = [f"lrml:C=0.1,theta=1,ridge=0.001,max_iter={n},tol=0,name=m{n}" for n in (1, 2)]
    options = {"folds": 2, "threshold": "native", "in_process": True, "progress": False}
    results = mlbench.run(methods, datasets, **options)
    first = results.records[0].warnings[0]
    (line,) = capsys.readouterr().err.splitlines()
    assert first in line
    assert all(run.warnings[0].code == "did-not-converge" for run in results.records)


def test_warnings_that_differ_in_their_numbers_are_one(capsys):
    methods = [f"lrml:C=0.1,theta=1,ridge=0.001,max_iter={n},tol=0" for n in (1, 2)]
    results = mlbench.run(
        methods, "digits-few", threshold="native", in_process=True, progress=False
    )
    (line,) = capsys.readouterr().err.splitlines()
    one, other = (run.warnings[0] for run in results.records)
    assert one.code == other.code
    assert (one in line, other in line) == (True, False)
