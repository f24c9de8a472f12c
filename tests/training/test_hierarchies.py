"""No method gives a child without its parent, or a higher score or probability."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mlbench import Dataset, MultiLabelClassifier, load_model, run, train
from mlbench._utils.arrays import dense_scores
from mlbench.metrics.registry import TUNED_METRICS
from mlbench.runs.records.predictions import load_output
from tests.generated import topics

N_LEAVES = 12
# Each leaf has one of four parents, and every third has a second. Those four share one top label.
EDGES = [(leaf, N_LEAVES + leaf % 4) for leaf in range(N_LEAVES)]
EDGES += [(leaf, N_LEAVES + (leaf + 1) % 4) for leaf in range(0, N_LEAVES, 3)]
EDGES += [(N_LEAVES + parent, N_LEAVES + 4) for parent in range(3)]
CHILDREN, PARENTS = np.array(EDGES).T


class Rebel(MultiLabelClassifier):
    """It learns the leaves, and puts every parent last."""

    def train(self, rows, draft):
        leaves = rows.Y[:, :N_LEAVES]
        self.weights_ = rows.X.T @ (leaves - leaves.mean(axis=0))

    def compute_scores(self, X):
        scores = np.full((X.shape[0], self.n_labels_), -1000.0)
        scores[:, :N_LEAVES] = X @ self.weights_
        return scores


def dataset(n_labels=N_LEAVES + 5):
    X, leaves = topics(400, 60, N_LEAVES)
    Y = sparse.hstack([leaves, sparse.csr_matrix((400, n_labels - N_LEAVES))], "csr")
    vocabulary = pd.DataFrame({"label": CHILDREN, "parent": PARENTS}).astype(str)
    tops = pd.DataFrame({"label": [str(N_LEAVES + 3), str(N_LEAVES + 4)], "parent": ""})
    vocabulary = pd.concat([vocabulary, tops], ignore_index=True)
    vocabulary["text"] = "Topic " + vocabulary["label"].replace("1", "0")
    return Dataset.from_arrays(X[100:], Y[100:], X[:100], Y[:100], vocabulary=vocabulary)


def is_consistent(matrix):
    values = dense_scores(matrix, absent_are_zero=False)
    return bool((values[:, CHILDREN] <= values[:, PARENTS]).all())


@pytest.mark.parametrize("n_labels", [N_LEAVES + 5, 6000])
@pytest.mark.parametrize("threshold", ["auto", "per-label", "native"])
def test_a_runs_scores_probabilities_and_tags_follow_the_hierarchy(n_labels, threshold):
    data = dataset(n_labels)
    options = {"save_predictions": True, "save_models": True, "in_process": True}
    (record,) = run(Rebel, data, out="runs", threshold=threshold, **options).records
    assert record.status == "ok", record.error
    for metric in ("top-1", *TUNED_METRICS):
        assert is_consistent(load_output(record, metric).scores)
    assert record.metrics["hierarchical-f1"] == record.metrics["micro-f1"] > 0.6
    assert record.labels["depths"][N_LEAVES - 1 : N_LEAVES + 5] == [2, 2, 2, 2, 1, 1]

    model = load_model("runs", trusted=Rebel)
    for use in (model.predict, model.predict_proba, model.decision_function):
        assert is_consistent(use(data.X_test))
    for k in (1, 2, 3):
        assert is_consistent(model.top_k(data.X_test, k))
    tags = load_output(record, "micro-f1").scores
    assert (sparse.csr_matrix(model.predict(data.X_test)) != sparse.csr_matrix(tags)).nnz == 0


def test_a_least_precision_holds_with_the_ancestors():
    model = train("binary-relevance:C=10", dataset(), min_precision=0.9)
    assert model.scores["micro-precision"] >= 0.9
    assert is_consistent(model.predict(dataset().X_test))


def test_data_without_a_hierarchy_has_no_hierarchical_f1():
    (record,) = run("prior", "digits-few", in_process=True).records
    assert not [name for name in record.metrics if name.startswith("hierarchical")]


def test_predict_gives_names_and_ranks_a_parent_before_its_child(mlbench):
    data = dataset()
    model = train("ml-fro", data)
    model.save("tree.model")
    np.savez("rows.npz", X=data.X_test.toarray())
    assert model.display_names[:3] == ("Topic 0 (0)", "Topic 0 (1)", "Topic 2")
    written = mlbench("predict", "tree.model", "rows.npz", "--names", "--format=json").stdout
    named = model.predict_tags(data.X_test, names=True)
    assert [row["tags"] for row in json.loads(written)] == named
    assert all(tag.startswith("Topic") for tags in named for tag in tags)

    for values in ([], ["--probabilities"]):
        best = mlbench("predict", "tree.model", "rows.npz", "--top-k=17", "--format=json", *values)
        for row in json.loads(best.stdout):
            order = list(map(int, row["top"]))
            assert all(order.index(parent) < order.index(child) for child, parent in EDGES)
