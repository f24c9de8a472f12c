from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from mlbench import Dataset, compare, run
from mlbench.analysis.selection import shared_label_notes
from mlbench.runs.label_hashes import hash_labels
from tests.helpers import make_record, random_problem

WARNING = "a and b have the same test labels, so they are not independent"


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2)), st.data())
def test_the_hash_ignores_the_order_of_labels_and_sees_any_other_change(Y, data):
    order = data.draw(st.permutations(range(Y.shape[1])))
    assert hash_labels(Y[:, order].astype(int)) == hash_labels(Y)
    assert hash_labels(np.c_[Y, np.zeros(len(Y))]) == hash_labels(Y)
    assert hash_labels(Y, Y) == hash_labels(np.r_[Y, Y]) != hash_labels(Y)
    changed = Y.copy()
    changed.flat[data.draw(st.integers(0, Y.size - 1))] ^= True
    assert hash_labels(changed) != hash_labels(Y)


@pytest.mark.parametrize("split", [True, False])
def test_other_features_of_the_same_examples_get_a_warning(split):
    X, Y = random_problem(30, 4, 3)
    made = {"a": (X, Y), "b": (X[:, :2], Y[:, ::-1]), "c": random_problem(30, 4, 3, seed=1)}
    datasets = [
        Dataset.from_arrays(*((X[:20], Y[:20], X[20:], Y[20:]) if split else (X, Y)), name=name)
        for name, (X, Y) in made.items()
    ]
    results = run("prior", datasets, in_process=True)
    (note,) = (note for note in compare(results, "auc").notes if "same test labels" in note)
    assert note.startswith(WARNING)
    assert "same test labels" not in str(compare(results, "auc", datasets=["a", "c"]).notes)


def test_predictions_from_elsewhere_get_it_too_and_so_does_the_report(mlbench):
    Y = random_problem(20, 4, 3)[1]
    np.save("a.npy", Y), np.save("b.npy", Y[:, [2, 0, 1]])
    for name in ("a.npy", "b.npy"):
        mlbench("evaluate", "--truth", name, "--predictions", name, "--method=m")
    assert mlbench("compare", "--format=json").stderr.count(WARNING) == 1
    mlbench("report", "--metric=micro-f1")
    assert WARNING in Path("report.html").read_text(encoding="utf-8")


def test_old_records_and_one_family_get_no_warning():
    assert shared_label_notes([make_record("a"), make_record("b")]) == []
    names = "corel5k", "corel5k-mulan", "corel5k:gist", "mine"
    records = [make_record(name, test_labels_hash="0") for name in names]
    assert shared_label_notes(records[:3]) == []
    (note,) = shared_label_notes(records)
    assert note.startswith("corel5k and mine have the same test labels")
