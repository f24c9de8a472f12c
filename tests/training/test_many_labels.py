"""Runs and models that keep only each row's best scores."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.metrics import f1_score

import mlbench
from mlbench import Dataset, InputError, MultiLabelClassifier, Prior
from mlbench._utils import top_scores
from mlbench._utils.top_scores import best_of, rows_of_entries, with_values
from mlbench.data.labels import Labels
from mlbench.estimator import many_labels
from mlbench.methods.registry import METHODS
from mlbench.metrics.registry import TUNED_METRICS
from mlbench.runs.records.predictions import load_output
from mlbench.solvers.calibration import fit_calibration
from mlbench.training import protocol
from mlbench.training.outputs import Output
from mlbench.training.thresholds import Sweep, choose_rules
from tests.generated import topics


class Centroids(MultiLabelClassifier):
    """It gives only every score, so its best ones come from blocks."""

    def train(self, rows, draft):
        self.weights_ = sparse.csr_matrix(rows.X.T @ rows.labels.present) / len(rows.labels)

    def compute_scores(self, X):
        return (X @ self.weights_).toarray()


class SparseCentroids(Centroids):
    def compute_top_k(self, X, k):
        return X @ self.weights_


class Outsider(BaseEstimator):
    """It is outside the contract, but has a `top_k`."""

    def fit(self, X, Y):
        assert sparse.issparse(Y)
        self.weights_ = sparse.csr_matrix(X.T @ Y) / Y.shape[0]
        return self

    def top_k(self, X, k):
        return sparse.csr_matrix(X) @ self.weights_

    def predict(self, X):
        return self.top_k(X, 1).toarray() > 0.05


def dataset(n_rows=900, n_labels=6000, n_test=200):
    X, Y = topics(n_rows, 400, n_labels, n_used=60)
    return Dataset.from_arrays(X[n_test:], Y[n_test:], X[:n_test], Y[:n_test], name="wide")


def stored(scores):
    return [dict(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in scores]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 9), st.booleans())
def test_the_best_scores_are_those_of_a_plain_sort(seed, k, is_sparse):
    scores = np.random.default_rng(seed).integers(-2, 3, (5, 7)).astype(float)
    expected = [dict(sorted(enumerate(row), key=lambda pair: -pair[1])[:k]) for row in scores]
    assert stored(best_of(best_of(scores, 7) if is_sparse else scores, k)) == expected


@pytest.mark.parametrize("name", ["ml-fro", "ml-knn", "label-tree", "prior", "label-powerset"])
def test_a_methods_top_k_are_the_best_of_its_scores(name):
    X, Y = topics(120, 30, 12)
    model = METHODS[name].build({}).fit(X, Y)
    scores, best = model.decision_function(X), model.top_k(X, 3)
    assert best.data == pytest.approx(scores[rows_of_entries(best), best.indices])
    assert np.sort(best.data.reshape(-1, 3)) == pytest.approx(np.sort(scores)[:, -3:])
    with pytest.raises(InputError, match="k must be"):
        model.top_k(X, 0)


def test_a_subclass_with_other_scores_does_not_inherit_the_best_ones():
    class Contrary(SparseCentroids):
        def compute_scores(self, X):
            return -super().compute_scores(X)

    X, Y = topics(60, 30, 12)
    model = Contrary().fit(X, Y)
    assert not model.scales_to_many_labels
    assert stored(model.top_k(X, 2)) == stored(best_of(model.decision_function(X), 2))


def test_the_message_names_just_the_methods_that_scale():
    scaling = {name for name in METHODS if METHODS[name].build({}).scales_to_many_labels}
    assert scaling == set(many_labels.THOSE_THAT_SCALE.replace(",", "").split()) & set(METHODS)


def test_the_stacks_revision_rises_with_that_of_its_member_for_many_labels():
    """A run's identity names only the members for small data, so nothing else would notice."""
    stacks_revision_by_trees = {2: 2, 3: 3}
    assert mlbench.Stack.revision >= stacks_revision_by_trees[mlbench.LabelTree.revision]


def noisy_output(seed, hidden):
    random = np.random.default_rng(seed)
    truth = random.random((90, 12)) < np.geomspace(0.4, 0.01, 12)
    mask = random.random(truth.shape) >= hidden
    scores = (truth + random.normal(size=truth.shape)).round(1)
    return Output(Labels.of(truth & mask, mask), scores, scores > 0.5)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.2]))
def test_rules_from_stored_entries_are_those_from_an_array_of_them(seed, hidden):
    dense = noisy_output(seed, hidden)
    entries = Output(dense.labels, best_of(dense.scores, 12), sparse.csr_matrix(dense.native))
    expected = choose_rules("auto", dense.parts(3, 0))
    for metric, rule in choose_rules("auto", entries.parts(3, 0)).items():
        assert rule.to_json() == expected[metric].to_json()
        assert (rule.predict(entries).toarray() == rule.predict(dense)).all()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from(list(TUNED_METRICS)))
def test_no_candidate_beats_the_global_threshold_for_the_best_few_scores(seed, name):
    dense = noisy_output(seed, hidden=0.1)
    best = best_of(dense.scores, 4)
    sweep = Sweep(Output(dense.labels, best, best > 9).parts(2, 0))
    filled = np.full(best.shape, -np.inf)
    filled[rows_of_entries(best), best.indices] = best.data
    metric = TUNED_METRICS[name]

    def merit(threshold):
        value = metric(dense.labels, filled > np.maximum(threshold, sweep.lowest))
        return value if metric.higher_is_better else -value

    found = merit(sweep.fit("global", name).threshold)
    assert found == pytest.approx(max(map(merit, sweep.candidates)))


def test_stored_scores_are_calibrated_for_common_and_for_rare_labels():
    random = np.random.default_rng(0)
    n_rows, n_labels = 6000, 50_000
    columns = np.c_[np.tile([0, 1], (n_rows, 1)), random.integers(2, n_labels, n_rows)]
    values = random.normal(size=columns.shape)
    chances = 1 / (1 + np.exp(-2 * values - [1, -1, 0]))
    scores = sparse.csr_matrix((values.ravel(), columns.ravel(), 3 * np.arange(n_rows + 1)))
    Y = with_values(scores, random.random(scores.nnz) < chances.ravel())
    found = fit_calibration(Y, scores).probabilities(scores).data.reshape(-1, 3)
    assert (abs(found - chances).mean(axis=0) < 0.02).all()


def test_a_run_keeps_the_best_scores_and_lacks_the_metrics_that_need_the_others():
    data = dataset()
    methods = {"blocks": Centroids, "own": SparseCentroids, "outsider": Outsider, "prior": Prior}
    options = {"out": "runs", "save_predictions": True, "metrics": ["auc"], "scale": "none"}
    runs = mlbench.run(methods, data, **options, in_process=True).records
    assert [(run.status, run.top_k) for run in runs] == [("ok", 100)] * 4
    blocks, own, outsider, prior = runs
    assert not {"auc", "average-precision", "brier", "coverage"} & blocks.metrics.keys()
    assert blocks.search["metric"] == "ndcg-5"
    assert blocks.metrics["top-1"] == pytest.approx(own.metrics["top-1"])
    assert own.metrics["top-1"] == pytest.approx(outsider.metrics["top-1"])
    assert own.metrics["top-1"] > prior.metrics["top-1"] + 0.3

    tags = load_output(own, "micro-f1").scores
    assert own.metrics["micro-f1"] == pytest.approx(f1_score(data.Y_test, tags, average="micro"))
    assert own.metrics["micro-f1"] > 0.3
    # An absent metric is no reason to run again.
    again = mlbench.run(methods, data, **options, in_process=True).records
    assert [run.seconds for run in again] == [run.seconds for run in runs]


def test_the_best_scores_give_the_ranking_metrics_of_all_the_scores(monkeypatch):
    data = dataset(n_labels=150)
    (whole,) = mlbench.run("ml-fro:C=1", data, in_process=True).records
    monkeypatch.setattr(top_scores, "MOST_LABELS_SCORED", 120)
    (best,) = mlbench.run("ml-fro:C=1", data, in_process=True).records
    assert (whole.top_k, best.top_k) == (None, 100)
    assert whole.id != best.id
    for name in ("top-1", "top-5", "ndcg-5", "recall-3", "psp-5", "one-error", "annotation-f1"):
        assert best.metrics[name] == pytest.approx(whole.metrics[name])
    assert best.metrics["micro-f1"] == pytest.approx(whole.metrics["micro-f1"], abs=0.02)


def test_a_run_takes_much_less_than_a_byte_for_each_row_and_label():
    data = dataset(n_rows=6000, n_labels=100_000)
    tracemalloc.start()
    try:
        (run,) = mlbench.run(SparseCentroids, data, in_process=True).records
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert run.status == "ok", run.error
    assert run.search["trials"][0]["folds"] == 1
    assert peak < data.labels[0].n_cells / 4


def test_a_method_that_cannot_scale_is_refused_with_those_that_can():
    data = dataset(n_labels=100_001)
    (run,) = mlbench.run("binary-relevance", data, in_process=True).records
    assert run.status == "skipped"
    assert run.error.count(many_labels.THOSE_THAT_SCALE) == 1
    with pytest.raises(InputError, match="label-tree"):
        Centroids().fit(data.X_train, data.labels[0].present)


def test_a_search_cannot_select_by_a_metric_that_is_absent():
    with pytest.raises(InputError, match=r"wide: .*every.*Leave out select="):
        mlbench.run("prior", dataset(), select="auc")


def test_only_positives_can_be_hidden_among_many_labels():
    data = dataset(n_rows=5400, n_labels=100_000)
    (hidden,) = mlbench.run("prior", data, hide_positives=0.5, in_process=True).records
    assert hidden.status == "ok"
    (flipped,) = mlbench.run("prior", data, flip_labels=0.1, in_process=True).records
    assert (flipped.status, "hide" in flipped.error) == ("skipped", True)


@pytest.mark.parametrize("choices", [{}, {"min_precision": 0.6}, {"threshold": "native"}])
def test_a_saved_model_gives_the_tags_and_scores_of_its_run(choices):
    data = dataset()
    mlbench.train(SparseCentroids, data, **choices).save("wide.model")
    model = mlbench.load_model("wide.model", trusted=SparseCentroids)
    tags, best = model.predict(data.X_test), model.top_k(data.X_test, 5)
    assert model.scores["micro-f1"] == pytest.approx(f1_score(data.Y_test, tags, average="micro"))
    assert model.scores["micro-precision"] >= choices.get("min_precision", 0)
    assert stored(best) == stored(best_of(model.decision_function(data.X_test), 5))
    names = np.array(model.label_names)
    assert model.predict_tags(data.X_test) == [names[row.indices].tolist() for row in tags]
    probabilities = model.predict_proba(data.X_test)
    assert probabilities.sum() == pytest.approx(data.Y_test.sum(), rel=0.15)
    assert "ndcg-5" in repr(model)


def test_predict_writes_the_best_labels_and_refuses_to_write_them_all(mlbench):
    import mlbench as library

    data = dataset()
    model = library.train("prior", data)
    model.save("wide.model")
    np.savez("rows.npz", X=data.X_test[:3].toarray())
    for values in ([], ["--probabilities"]):
        written = mlbench(
            "predict", "wide.model", "rows.npz", "--top-k=4", "--format=json", *values
        )
        for row in json.loads(written.stdout):
            assert list(row["top"].values()) == sorted(row["top"].values(), reverse=True)
            assert len(row["top"]) == 4
    for flag in ("--scores", "--probabilities"):
        assert "Give --top-k" in mlbench("predict", "wide.model", "rows.npz", flag, status=2).stderr
    assert (
        "--vocabulary" in mlbench("predict", "wide.model", "rows.npz", "--names", status=2).stderr
    )


def test_by_time_a_least_precision_comes_from_the_fold_with_the_longest_past(monkeypatch):
    sizes = []

    class Counting(Prior):
        def train(self, rows, draft):
            sizes.append(len(rows.labels))
            super().train(rows, draft)

    monkeypatch.setattr(protocol, "MOST_JUDGED_ROWS", 1)
    x = np.random.default_rng(0).normal(size=150)
    rows = pd.DataFrame({"x": x, "day": range(150), "tags": ["a", "b", "a;b"] * 50})
    vocabulary = pd.DataFrame({"label": ["a", "b", *map(str, range(6000))]})
    reading = {"labels": "tags:tags", "time": "day", "vocabulary": vocabulary}
    data = mlbench.load_dataset(rows[:110], test=rows[110:], **reading)
    mlbench.run(Counting, data, min_precision=0.3, in_process=True)
    assert sizes[-2:] == [100, 110]


def test_a_file_with_many_labels_is_advised_only_methods_that_scale(mlbench):
    Path("wide.txt").write_text("3 2 6000\n0,7 0:1\n7 1:2\n5999 0:3 1:1\n")
    advised = mlbench("datasets", "wide.txt").stdout.split("--method ")[1].split()[0]
    for name in advised.split(","):
        assert METHODS[name].build({}).scales_to_many_labels
