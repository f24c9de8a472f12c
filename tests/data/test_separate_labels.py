"""The options of labels, and the advice of messages, where X and Y are separate files."""

import re
import shlex

import numpy as np
import pytest

from mlbench import InputError, load_dataset
from tests.writers import matrix_file, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X_FILES = {"X.csv": "a,b\n1,2\n3,4\n5,6\n", "X.npy": matrix_file(np.arange(6.0).reshape(3, 2))}
Y = np.array([[1, 0, 1], [-1, 1, 0], [0, 1, 1]])
Y_FILES = {"Y.csv": "1,0,1\n-1,1,0\n0,1,1\n", "Y.npy": matrix_file(Y)}


@pytest.mark.parametrize("features", X_FILES)
@pytest.mark.parametrize("labels", Y_FILES)
def test_cells_have_their_declared_meaning_once(tmp_path, features, labels):
    folder = write(tmp_path / "d", {features: X_FILES[features], labels: Y_FILES[labels]})
    with pytest.raises(InputError, match='label_value="-1=no"'):
        load_dataset(folder)
    data = load_dataset(folder, label_value=["-1=no", "0=yes", "1=no"], drop_label="2")
    assert (data.label_names, data.Y_train.tolist()) == (("0", "1"), (Y[:, :2] == 0).tolist())
    assert load_dataset(folder, label_value="-1=unknown").labels[0].n_unknown == 1


@pytest.mark.parametrize("features", [*X_FILES.items(), ("X.csv", "id,a\nq,2\nr,4\ns,6\n")])
def test_the_rows_names_are_no_label(tmp_path, features):
    files = dict([features]) | {"Y.csv": "id,p,z\nq,1,0\nr,1,1\ns,0,1\n"}
    with pytest.raises(InputError, match='give id="id"'):
        load_dataset(write(tmp_path / "d", files))
    assert load_dataset(tmp_path / "d", id="id").label_names == ("p", "z")


@pytest.mark.parametrize(
    ("labels", "flag", "n_labels"),
    [("tags\na;b\nb\na;c\n", "--labels '.*?'", 3), ("0,1\n1,0\n1,1\n0,1\n", "--header", 2)],
)
def test_the_advice_works(mlbench, tmp_path, labels, flag, n_labels):
    folder = write(tmp_path / "d", {"X.csv": X_FILES["X.csv"], "Y.csv": labels})
    message = mlbench("datasets", folder, status=2).stderr
    assert "--drop" not in message
    printed = mlbench(
        "datasets", folder, *shlex.split(re.search(flag, message)[0]), "--format=json"
    )
    assert f'"labels": {n_labels}' in printed.stdout


def test_a_header_that_the_options_name_is_never_called_data(tmp_path):
    with pytest.raises(InputError, match=r"two columns are named 'a'. Rename one\.$"):
        load_dataset(write(tmp_path / "t.csv", "a,a,t\nx,y,p\nx,y,q\n"), labels="tags:t")
