from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from mlbench import Dataset, compare, run
from mlbench.analysis.gathering.score_set import families_of_runs
from mlbench.notes.reports import same_examples
from mlbench.runs.records.identity import hash_labels
from tests.helpers import make_record, random_problem

NOTE = same_examples(["a", "b"], kept="a")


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
def test_other_features_of_the_same_examples_count_once(split):
    X, Y = random_problem(30, 4, 3)
    made = {"a": (X, Y), "b": (X[:, :2], Y[:, ::-1]), "c": random_problem(30, 4, 3, seed=1)}
    datasets = [
        Dataset.from_arrays(*((X[:20], Y[:20], X[20:], Y[20:]) if split else (X, Y)), name=name)
        for name, (X, Y) in made.items()
    ]
    results = run("prior", datasets, in_process=True)
    result = compare(results, "auc")
    assert (result.datasets, NOTE in result.notes) == (["a", "c"], True)
    assert compare(results, "auc", datasets=["b", "c"]).datasets == ["b", "c"]


def test_predictions_from_elsewhere_count_once_too(mlbench):
    Y = random_problem(20, 4, 3)[1]
    np.save("a.npy", Y), np.save("b.npy", Y[:, [2, 0, 1]])
    for name in ("a.npy", "b.npy"):
        mlbench("evaluate", "--truth", name, "--predictions", name, "--method=m")
    assert mlbench("compare", "--format=json").stderr.count(NOTE) == 1
    mlbench("report", "--metric=micro-f1")
    assert NOTE in Path("report.html").read_text(encoding="utf-8")


def test_datasets_are_joined_by_their_labels_and_then_by_their_families():
    assert families_of_runs("ab", [make_record("a"), make_record("b")]) == {"a": "a", "b": "b"}
    records = [make_record(name, test_labels_hash="0") for name in ("corel5k", "mine")]
    families = families_of_runs(["corel5k", "corel5k-mulan", "mine", "other"], records)
    assert families["mine"] == families["corel5k-mulan"] != families["other"]
