import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator

import mlbench
from mlbench._utils.memory import limited_to
from mlbench.estimator import adapter


class Means(BaseEstimator):
    def fit(self, X, Y):
        self.coef_ = np.linalg.lstsq(X / (X.var(axis=0) + 1), Y, rcond=None)[0]
        return self

    def predict(self, X):
        return X @ self.coef_


class SparseMeans(Means):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def test_sparse_rows_are_made_dense_past_the_usual_limit_if_there_is_room(monkeypatch):
    monkeypatch.setattr(adapter, "MAX_DENSE_ENTRIES", 10)
    X = sparse.random(90, 30, 0.2, format="csr", random_state=0)
    data = mlbench.Dataset.from_arrays(X, X[:, :2].toarray() > 0, keep=["x0", "x1"])
    records = mlbench.run(Means(), data, folds=2, in_process=True).records
    assert all(record.status == "ok" and record.metrics["macro-auc"] > 0.9 for record in records)


def test_without_room_the_message_says_what_to_do():
    X = sparse.csr_matrix((10_000, 60_000))
    with limited_to(2**30):
        adapter.require_room_if_dense(SparseMeans(), X)
        with pytest.raises(mlbench.InputError, match=r"17\.9 GiB.*input_tags\.sparse = True"):
            adapter.require_room_if_dense(Means(), X)
