"""Folders and archives whose features and labels are separate files."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mlbench import Dataset, InputError, load_dataset
from tests.helpers import random_problem
from tests.writers import mat_of, matrix_file, npz_of, tar_of, write, zip_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = random_problem(12, 4, 3, density=0.7)
SAVERS = {
    "npy": matrix_file,
    "npz": lambda matrix: matrix_file(sparse.csc_matrix(matrix)),
    "in.npz": lambda matrix: npz_of(arr_0=matrix),
    "csv": lambda matrix: pd.DataFrame(matrix).to_csv().encode(),
    "txt.gz": lambda m: gzip.compress(
        pd.DataFrame(m).to_csv(sep=" ", header=False, index=False).encode()
    ),
    "parquet": lambda matrix: pd.DataFrame(matrix).rename(columns=str).to_parquet(),
}


@pytest.mark.parametrize("features", SAVERS)
@pytest.mark.parametrize("labels", SAVERS)
def test_any_two_formats_give_the_matrices(tmp_path, features, labels):
    files = {"README.md": b"", "X_val.npy": b"unread"}
    for half, rows in (("train", slice(8)), ("test", slice(8, None))):
        files[f"X_{half}.{features.removeprefix('in.')}"] = SAVERS[features](X[rows])
        files[f"{half}-labels.{labels.removeprefix('in.')}"] = SAVERS[labels](Y[rows])
    data = load_dataset(write(tmp_path / "d", files))
    assert data.content_hash == Dataset.from_arrays(X[:8], Y[:8], X[8:], Y[8:]).content_hash


@pytest.mark.parametrize("pack", [zip_of, tar_of])
def test_an_archive_of_the_folder_reads_alike(tmp_path, pack):
    data = load_dataset(
        write(tmp_path / "d", pack({"d/X.npy": matrix_file(X), "d/y.npy": matrix_file(Y)}))
    )
    assert data.content_hash == Dataset.from_arrays(X, Y).content_hash


@pytest.mark.slow
def test_matlab_files_may_be_transposed(tmp_path):
    files = {"data.mat": mat_of(data=X), "target.mat": mat_of(target=Y.T)}
    data = load_dataset(write(tmp_path / "d", files))
    assert data.content_hash == Dataset.from_arrays(X, Y).content_hash


FEATURES = "id,body,plan,day\n7,late again,pro,2\n8,thanks,free,1\n"


@pytest.mark.parametrize(
    ("labels", "options"),
    [("id,a,b\n7,1,1\n8,0,1", {}), ("tags,id\na;b,07\nb,08", {"labels": "tags:tags"})],
)
def test_tables_keep_their_types_and_names(tmp_path, labels, options):
    folder = write(tmp_path / "d", {"X.csv": FEATURES, "Y.csv": labels})
    data = load_dataset(folder, text="body", time="day", drop="id", **options)
    assert (data.feature_names, data.label_names) == (("plan=free", "plan=pro"), ("a", "b"))
    assert (data.Y_train.tolist(), data.tables[0].times.tolist()) == ([[1, 1], [0, 1]], [2, 1])
    assert data.tables[0].texts.tolist() == [["late again"], ["thanks"]]


def test_the_test_labels_are_matched_by_name(tmp_path):
    files = {"X_train.csv": "x\n1", "Y_train.csv": "a,b\n1,0", "X_test.csv": "x\n2"}
    data = load_dataset(write(tmp_path / "d", files | {"Y_test.csv": "b,a\n0,1"}))
    assert data.Y_test.tolist() == [[1, 0]]
    with pytest.raises(InputError, match="'c' in place of 'b'"):
        load_dataset(write(tmp_path / "d", {"Y_test.csv": "a,c\n0,1"}))


def test_a_training_and_a_test_file_come_before_matrices(tmp_path):
    files = {"train.svm": "0 1:5", "test.svm": "0 1:6", "X.npy": b"", "Y.npy": b""}
    assert load_dataset(write(tmp_path / "d", files)).X_test.tolist() == [[6]]


TABLE, ARRAY = {"X.csv": "id,x\n7,1\n8,2"}, {"X.npy": matrix_file(X)}


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        (TABLE | {"Y.csv": "id,a\n8,1\n7,0"}, {"drop": "id"}, "line 2: this row is '8', but in X"),
        (TABLE | {"Y.csv": "id,a\n7,1\n8,0"}, {}, "'id' has another value in every row"),
        (TABLE | {"Y.csv": "a\n1"}, {}, "it has 1 rows of 1 labels, but X.csv needs 2"),
        (TABLE | {"Y.csv": "a\n1\n0"}, {"drop": "z"}, "no file has a column 'z'"),
        (TABLE | {"Y.csv": "a\n1\n0"}, {"labels": 1}, "its labels are the columns of Y.csv"),
        (ARRAY | {"Y.npy": matrix_file(Y[1:])}, {}, "X is 12 × 4, Y is 11 × 3"),
        (ARRAY | {"Y.npy": matrix_file(Y[:, 0])}, {}, "Y is not a matrix"),
        (ARRAY | {"Y.npy": matrix_file(np.array([{}]))}, {}, "never unpickled"),
        (ARRAY | {"Y.npy": matrix_file(Y)}, {"text": "x"}, "does not apply to a matrix"),
        (ARRAY | {"Y.mtx": "%%MatrixMarket matrix\n1 1 1\n1 1 1"}, {}, "no plain matrix"),
        (ARRAY | {"Y.npy": b"", "X_test.npy": b""}, {}, "an X and a Y for each half"),
        (ARRAY, {}, "a single NumPy array"),
    ],
)
def test_faults_are_named(tmp_path, files, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write(tmp_path / "d", files), **options)


def test_the_header_that_pandas_counts_is_no_row(tmp_path):
    files = {"X.csv": X[:, :2], "y.csv": Y[:, :2].astype(int)}
    saved = {name: pd.DataFrame(each).to_csv(index=False) for name, each in files.items()}
    assert load_dataset(write(tmp_path / "d", saved)).Y_train.tolist() == Y[:, :2].tolist()


def test_a_column_that_stands_beside_the_tags_too_must_agree(tmp_path):
    files = {"X.csv": "id,x\n7,1\n8,2\n9,3", "y.csv": "id,t\n7,a\n9,b\n8,a"}
    with pytest.raises(InputError, match=r"line 3: this row is '9', but in X\.csv it is '8'"):
        load_dataset(write(tmp_path / "d", files), labels="tags:t", group="id")


def test_a_separator_that_ends_every_line_adds_no_feature(tmp_path):
    files = {"X.csv": "p,q,\n1,5,\n7,2,\n", "Y.csv": "a,b,\n1,0,\n0,1,\n"}
    data = load_dataset(write(tmp_path / "d", files))
    assert (data.feature_names, data.label_names) == (("p", "q"), ("a", "b"))
