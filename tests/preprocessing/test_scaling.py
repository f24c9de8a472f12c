import numpy as np
import pytest
from scipy import sparse

from mlbench.arrays import to_dense
from mlbench.preprocessing.scaling import Scaler, choose_scaling
from tests.helpers import random_problem


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("density", "name"), [(1, "columns+rows"), (0.4, "rows")])
def test_the_training_values_decide_and_not_their_storage(storage, density, name):
    train, test = np.split(random_problem(60, 30, 2, density=density)[0], 2)
    scaler = Scaler.fit(choose_scaling("auto", storage(train)), storage(train))
    expected = (test - train.mean(axis=0)) / train.std(axis=0) if density == 1 else test
    expected = expected / np.linalg.norm(expected, axis=1, keepdims=True)
    scaled = scaler.transform(storage(test))
    assert scaler.scaling.name == name
    assert sparse.issparse(scaled) == (density < 1)
    np.testing.assert_allclose(to_dense(scaled), expected)


def test_standardising_keeps_sparse_data_sparse_and_empty_rows_empty():
    X = sparse.csr_matrix([[2.0, 0, 0], [0, 0, 0], [4, 1, 0]])
    scaled = Scaler.fit(choose_scaling("columns+rows", X), X).transform(X)
    assert scaled.nnz == X.nnz
    assert np.linalg.norm(scaled.toarray(), axis=1) == pytest.approx([1, 0, 1])
    assert X.sum() == 7


def test_a_column_that_dominates_mostly_zero_rows_warns():
    with pytest.warns(UserWarning, match="Column 6 makes up 100%.*--scale columns"):
        choose_scaling("auto", np.c_[np.eye(6), 1000 + np.arange(6)])
