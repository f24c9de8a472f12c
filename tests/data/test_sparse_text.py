"""The pairs of files that pyxclib writes."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from benchmarks.other_files import sparse_text
from mlbench import Dataset, InputError, load_dataset, load_model
from mlbench.data.files import streams
from mlbench.data.files.sources import Source
from mlbench.data.readers.formats.sparse_text import is_sparse_text, read_sparse_text
from tests.writers import write, zip_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(40, 9)) * (RANDOM.random((40, 9)) < 0.3)
X[[0, 29, 39]], X[:, 8] = 0, 0
Y = X[:, :4] > 0
TRAIN = {"trn_X_Xf.txt": sparse_text(X[:30]), "trn_X_Y.txt": sparse_text(Y[:30])}
TEST = {"tst_X_Xf.txt": sparse_text(X[30:]), "tst_X_Y.txt": sparse_text(Y[30:])}
OTHERS = {"Y.txt": "a\nb\nc\nd\n", "trn_X.txt": "some text\n" * 30, "tst_X.txt": "more\n" * 10}


@settings(derandomize=True, deadline=None, max_examples=40)
@given(arrays(float, st.tuples(st.integers(1, 6), st.integers(1, 4)), elements=st.integers(0, 1)))
def test_any_matrix_comes_back(values):
    source = Source.of_bytes("m", "m", sparse_text(values).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "PART_SIZE", 70)
        assert is_sparse_text(source)
        assert read_sparse_text(source).toarray().tolist() == values.tolist()


@pytest.mark.parametrize("way", ["folder", "archive", "trn_X_Xf.txt", "trn_X_Y.txt"])
def test_the_pairs_are_one_sparse_dataset(tmp_path, way):
    files = TRAIN | TEST | OTHERS
    path = write(tmp_path / "d", zip_of(files) if way == "archive" else files)
    if way in TRAIN:
        data = load_dataset(path / way, test=path / way.replace("trn", "tst"))
    else:
        data = load_dataset(path)
    assert sparse.issparse(data.X_train)
    assert (
        data.content_hash
        == Dataset.from_arrays(X[:30], Y[:30], X_test=X[30:], Y_test=Y[30:]).content_hash
    )


def test_validation_rows_join_the_training_rows(tmp_path):
    validation = {name.replace("tst", "val"): content for name, content in TEST.items()}
    data = load_dataset(write(tmp_path / "d", TRAIN | validation))
    assert data.X_train.toarray().tolist() == X.tolist()


def test_a_changed_partner_is_read_again(tmp_path):
    folder = write(tmp_path / "d", TRAIN | TEST)
    for labels in (Y[30:], ~Y[30:]):
        write(folder / "tst_X_Y.txt", sparse_text(labels))
        data = load_dataset(folder / "trn_X_Xf.txt", test=folder / "tst_X_Xf.txt")
        assert data.Y_test.tolist() == labels.tolist()


def test_a_lone_matrix_is_refused_with_the_names_that_work(tmp_path):
    with pytest.raises(InputError, match=r"as trn_X_Xf\.txt and trn_X_Y\.txt"):
        load_dataset(write(tmp_path / "features.txt", TRAIN["trn_X_Xf.txt"]))
    assert load_dataset(write(tmp_path / "d", TRAIN)).Y_train.tolist() == Y[:30].tolist()


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("3 2\n0:1\n1:1\n", "line 1: the header says 3 rows, but there are 2"),
        ("1 2\n0:1\n1:1\n", "line 3: the header says 1 rows, but there are more"),
        ("2 2\n0:1\n2:1\n", "line 3: the index 2 is past the last feature"),
        ("2 2\n0:1\n1:\n", "line 3: '1:' is not an index and a value"),
        ("3 2\n0:1\n1:1\n\n", "the shapes disagree"),
        ("99999999999 2\n0:1\n", "past the limit"),
    ],
)
def test_a_bad_file_gets_its_cause_and_place(tmp_path, features, message):
    files = {"trn_X_Xf.txt": features, "trn_X_Y.txt": "2 2\n0:1\n1:1\n"}
    with pytest.raises(InputError, match=message):
        load_dataset(write(tmp_path / "d", files))


@pytest.mark.slow
def test_predict_takes_the_features_with_or_without_their_labels(mlbench, tmp_path):
    folder = write(tmp_path / "d", TRAIN | TEST)
    mlbench("train", "-m", "ml-fro:C=1", "-d", folder, "--out=m.model")
    expected = load_model("m.model").decision_function(X[30:])
    alone = write(tmp_path / "new.txt", TEST["tst_X_Xf.txt"])
    for path in (folder, folder / "tst_X_Xf.txt", alone):
        printed = mlbench("predict", "m.model", path, "--scores").stdout
        np.testing.assert_allclose(pd.read_csv(io.StringIO(printed), index_col=0), expected, 1e-5)
    narrow = write(tmp_path / "narrow.txt", sparse_text(X[:, :8]))
    assert "the model has 9" in mlbench("predict", "m.model", narrow, status=2).stderr
