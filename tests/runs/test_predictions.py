"""The file of a run's test labels, scores and predictions."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from mlbench import InputError, evaluate, inspect
from mlbench._utils.top_scores import above, best_of
from mlbench.data.hierarchy import Hierarchy
from mlbench.data.labels import Labels
from mlbench.runs.records.predictions import load_output, load_truth, pack_predictions
from mlbench.runs.records.store import load_records
from tests.stored_samples import STORED

PARENTS = sparse.csr_matrix(([True, True], ([1, 2], [0, 1])), (6, 6))
TEXTS = ("Öl", "", 'a, "b"', "c\nd", "e", "f")


def stored_run(folder, labels, scores, by_rule):
    record = load_records([STORED / "1/runs"])[0][0]
    rows = {"row_ids": np.arange(1, len(labels) + 1)}
    (folder / "run.npz").write_bytes(pack_predictions(labels, {"scores": scores}, by_rule, rows))
    return replace(record, path=folder / "run.json")


def random_rows(seed):
    rng = np.random.RandomState(seed)
    known = rng.rand(8, 6) < 0.8
    labels = Labels.of((rng.rand(8, 6) < 0.4) & known, known, list("abcdef"))
    return replace(labels, texts=TEXTS, hierarchy=Hierarchy(PARENTS)), rng.randint(
        -2, 2, (8, 6)
    ) / 2


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 1000))
def test_sparse_scores_come_back_with_their_zeros(tmp_path_factory, seed):
    labels, scores = random_rows(seed)
    best = best_of(scores, 3)
    by_rule = {
        "micro-f1": above(best, 0),
        "macro-f1": above(best, -0.75),
        "jaccard": above(best, 0),
    }
    folder = tmp_path_factory.mktemp("run")
    run = stored_run(folder, labels, best, by_rule)

    loaded = load_output(run, "top-1")
    for part in ("data", "indices", "indptr"):
        assert getattr(loaded.scores, part).tolist() == getattr(best, part).tolist()
    assert (loaded.labels.dense == labels.dense).all()
    assert (loaded.labels.mask == labels.mask).all()
    assert (load_output(run, "macro-f1").scores != by_rule["macro-f1"]).nnz == 0
    with np.load(folder / "run.npz") as stored:
        assert stored["format_version"] == 2
        assert stored["label_names"].tobytes() == b'["a", "b", "c", "d", "e", "f"]'
        assert not {"truth", "mask", "predictions.jaccard_data"} & set(stored)


@pytest.mark.parametrize(("k", "version"), [(None, 1), (3, 2)])
def test_texts_and_the_hierarchy_come_back(tmp_path, k, version):
    labels, scores = random_rows(0)
    run = stored_run(tmp_path, labels, best_of(scores, k) if k else scores, {})
    loaded = load_truth(run)
    assert loaded.texts == TEXTS
    assert loaded.hierarchy.depths.tolist() == [1, 2, 3, 1, 1, 1]
    with np.load(tmp_path / "run.npz") as stored:
        assert stored["format_version"] == version


@pytest.mark.parametrize("key", ["label_texts", "label_parents"])
def test_texts_or_parents_of_other_labels_are_refused(tmp_path, key):
    run = stored_run(tmp_path, *random_rows(0), {})
    with np.load(tmp_path / "run.npz") as stored:
        arrays = dict(stored) | {key: np.array([[1, 99]])}
    np.savez(tmp_path / "run.npz", **arrays)
    with pytest.raises(InputError, match="its arrays do not fit its labels"):
        load_truth(run)


def test_the_stored_sample_of_sparse_predictions_opens_whole():
    (record,), _ = load_records([STORED / "2/many-labels"])
    tested, tags = load_output(record, "top-1"), load_output(record, "micro-f1").scores
    found = evaluate(tested.labels.present, tested.scores, tags, metrics=["ndcg-5", "micro-f1"])
    assert found == pytest.approx({name: record.metrics[name] for name in found})
    assert tested.labels.hierarchy.depths.tolist() == record.labels["depths"]
    assert (tested.labels.texts[1], tested.labels.n_unknown) == ("Topic 1", 1)
    assert inspect(record.path).depths["labels"].tolist() == [4991, 10]
