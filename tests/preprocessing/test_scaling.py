import numpy as np
import pytest
from scipy import sparse

from mlbench.arrays import to_dense
from mlbench.datasets.schema import Schema
from mlbench.preprocessing.pipeline import build_pipeline
from mlbench.preprocessing.scaling import choose_scaling
from tests.helpers import random_problem

NUMERIC = Schema(())


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("density", "name"), [(1, "columns+rows"), (0.4, "rows")])
def test_the_training_values_decide_and_not_their_storage(storage, density, name):
    train, test = np.split(random_problem(60, 30, 2, density=density)[0], 2)
    scaling = choose_scaling("auto", storage(train))
    scaler = build_pipeline(NUMERIC, scaling).fit(storage(train))
    expected = (test - train.mean(axis=0)) / train.std(axis=0) if density == 1 else test
    expected = expected / np.linalg.norm(expected, axis=1, keepdims=True)
    scaled = scaler.transform(storage(test))
    assert scaling.name == name
    assert sparse.issparse(scaled) == (density < 1)
    np.testing.assert_allclose(to_dense(scaled), expected)


def test_standardising_keeps_sparse_data_sparse_and_empty_rows_empty():
    X = sparse.csr_matrix([[2.0, 0, 0], [0, 0, 0], [4, 1, 0]])
    scaled = build_pipeline(NUMERIC, choose_scaling("columns+rows", X)).fit_transform(X)
    assert scaled.nnz == X.nnz
    assert np.linalg.norm(scaled.toarray(), axis=1) == pytest.approx([1, 0, 1])
    assert X.sum() == 7


def test_a_column_that_dominates_mostly_zero_rows_warns():
    with pytest.warns(UserWarning, match="Column 6 makes up 100%.*scale to columns"):
        choose_scaling("auto", np.c_[np.eye(6), 1000 + np.arange(6)])
