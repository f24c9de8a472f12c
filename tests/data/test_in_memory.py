from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mlbench import Dataset, InputError, load_dataset
from mlbench._utils.arrays import to_dense
from tests.helpers import random_problem

X, Y = random_problem(30, 4, 3, density=0.3)


def sparse_frame(values):
    return pd.DataFrame(values).astype(pd.SparseDtype(float, 0))


@pytest.mark.parametrize(
    "held",
    [
        *(np.asarray, np.asfortranarray, np.ndarray.tolist),
        *(sparse.coo_array, sparse.csc_matrix, sparse.lil_matrix),
        *(pd.DataFrame, sparse_frame, lambda values: pd.DataFrame(values).convert_dtypes()),
    ],
)
def test_any_storage_gives_the_dataset_that_a_file_does(held):
    np.savez("d.npz", X_train=X[:20], Y_train=Y[:20], X_test=X[20:], Y_test=Y[20:])
    data = Dataset.from_arrays(*map(held, (X[:20], Y[:20], X[20:], Y[20:])), name="mine")
    assert (data.name, data.content_hash) == ("mine", load_dataset("d.npz").content_hash)
    assert sparse.issparse(data.X_train)


def test_the_callers_later_edits_do_not_reach_the_dataset():
    values, labels = X + 1, Y.astype(np.int32)
    data = Dataset.from_arrays(values, labels)
    values[:], labels[:] = 0, 0
    assert (data.X_train == X + 1).all()
    assert (data.Y_train == Y).all()


def test_frames_give_their_names_and_test_frames_are_matched_by_them():
    features, labels = pd.DataFrame(X, columns=list("abcd")), pd.DataFrame(Y, columns=list("xyz"))
    data = Dataset.from_arrays(features, labels, features.iloc[:, ::-1], labels.iloc[:, ::-1])
    assert (data.feature_names, data.label_names) == (tuple("abcd"), tuple("xyz"))
    assert (to_dense(data.X_test) == X).all()
    assert (data.Y_test == Y).all()
    assert Dataset.from_arrays(X, Y, label_names=np.array([7, 8, 9])).label_names == tuple("789")


def test_a_view_cannot_be_replaced_apart_from_the_table_that_runs_start_from():
    data = Dataset.from_arrays(X, Y)
    assert replace(data, name="other").tables is data.tables
    with pytest.raises(TypeError, match="X_train"):
        replace(data, X_train=X + 1)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"X": X[:5]}, "X has 5 rows, but Y has 30"),
        ({"X": X[:, 0]}, r"X must be a matrix .* \(30,\)"),
        ({"X": None}, "X must be a matrix"),
        ({"X": [[1, 2], [3]]}, "rows of one length"),
        ({"X": X.astype(str)}, "it holds text"),
        ({"X": X + 1j}, "complex"),
        ({"X": np.full((30, 2), np.inf)}, r"X\[0, 0\] is infinite"),
        ({"Y": 2 * Y}, r"Y\[1, 0\] is 2, which is not binary"),
        ({"Y": pd.DataFrame({"a": [None] * 30}, dtype="boolean")}, "Y, row 0: .*'a' is missing"),
        ({"X_test": X}, "both X_test and Y_test"),
        ({"X_test": X[:, :2], "Y_test": Y}, "X has 4 columns, but X_test has 2"),
        ({"X_test": X, "Y_test": Y[:, :1]}, "Y has 3 columns, but Y_test has 1"),
        ({"X": pd.DataFrame(X)[::-1], "Y": pd.DataFrame(Y)}, "same index in different orders"),
        ({"label_names": ["a"]}, "1 name for 3 columns"),
        ({"label_names": "abc"}, "must be a list"),
        ({"feature_names": list("abca")}, "Two columns are named 'a'"),
        ({"name": ""}, "name is some text"),
    ],
)
def test_bad_arrays_are_refused(changed, message):
    with pytest.raises(InputError, match=message):
        Dataset.from_arrays(**{"X": X, "Y": Y} | changed)


def test_wide_numeric_data_is_held_once_and_sparse():
    data = Dataset.from_arrays(sparse.eye(30, 200_000), Y)
    assert data.tables[0].values is data.X_train
    assert data.schema.names is data.feature_names
    assert data.X_train.nnz == 30
