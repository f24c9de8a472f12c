"""Labels are held sparse, and look dense to whoever reads them."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from mlbench import Dataset, InputError
from mlbench.data.dataset import describe

LABELS = arrays(
    np.int8, st.tuples(st.integers(1, 6), st.integers(1, 6)), elements=st.integers(0, 1)
)


def untidy(Y):
    """Store every cell, zeros too, with each row's columns in reverse."""
    n, width = Y.shape
    stored = Y[:, ::-1].ravel(), np.tile(np.arange(width)[::-1], n), np.arange(n + 1) * width
    return sparse.csr_matrix(stored, Y.shape)


@given(LABELS, st.sampled_from([np.asarray, sparse.csc_array, sparse.coo_matrix, untidy]))
def test_storage_changes_nothing(Y, store):
    X = np.ones((len(Y), 1))
    data = Dataset.from_arrays(X, store(Y))
    description, content_hash = describe(data), data.content_hash
    assert description["cardinality"] == pytest.approx(Y.sum(axis=1).mean())
    assert description["distinct"] == len(np.unique(Y, axis=0))
    assert content_hash == Dataset.from_arrays(X, Y).content_hash
    for copy in (pickle.loads(pickle.dumps(data)), data):
        assert type(copy.Y_train) is np.ndarray
        assert (copy.Y_train.dtype, copy.Y_train.tolist()) == (np.int32, Y.tolist())
        assert copy.Y_test is None


def test_a_change_in_place_is_refused_since_runs_would_miss_it():
    data = Dataset.from_arrays([[1], [2]], sparse.eye(2))
    with pytest.raises(ValueError, match="read-only"):
        data.Y_train[0, 1] = 1


@pytest.mark.parametrize(
    ("values", "columns", "message"),
    [([1, 1], [2, 2], r"Y\[1, 2\] is 2,"), ([-1, 0.5], [2, 1], r"Y\[1, 1\] is 0\.5")],
)
def test_the_first_wrong_cell_of_a_sparse_matrix_is_named(values, columns, message):
    with pytest.raises(InputError, match=message):
        Dataset.from_arrays([[1], [2]], sparse.csr_matrix((values, columns, [0, 0, 2]), (2, 3)))
