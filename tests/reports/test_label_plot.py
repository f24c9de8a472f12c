import json
from pathlib import Path

import numpy as np
from scipy import sparse

from mlbench import Dataset, load_dataset
from mlbench.notes.data import labels_without_rows, repeated_test_rows
from mlbench.reports.figures import label_plot
from mlbench.reports.figures.label_plot import draw_labels, singular_values
from tests.writers import npz_of, write


def test_the_panels_show_the_training_labels():
    Y = np.array([[0, 1, 1], [0, 1, 0], [0, 1, 1], [0, 1, 0]])
    data = Dataset.from_arrays(np.eye(4), Y, label_names=("a", "$b$", "c"))
    left, middle, right, _ = draw_labels(data).axes
    assert left.patches[0].get_data().values.tolist() == [4, 2, 0]
    assert [tick.get_text() for tick in middle.get_yticklabels()] == ["$b$", "c", "a"]
    assert middle.images[0].get_array().tolist() == [[None, 0.5, 0], [1, None, 0], [0, 0, None]]
    np.testing.assert_allclose(right.lines[0].get_ydata(), np.linalg.svd(Y)[1], atol=1e-7)


def test_a_logarithmic_axis_has_plain_numbers():
    Y = np.c_[np.ones(200), np.eye(200, 1)]
    figure = draw_labels(Dataset.from_arrays(np.arange(200.0)[:, None] % 7, Y))
    assert {"1", "10", "100"} <= {tick.get_text() for tick in figure.axes[0].get_yticklabels()}


def test_a_large_spectrum_is_cut_to_its_leading_values(monkeypatch):
    monkeypatch.setattr(label_plot, "_EXACT_SPECTRUM", 5)
    monkeypatch.setattr(label_plot, "_LEADING_VALUES", 3)
    Y = load_dataset("digits-few").Y_train.astype(float)
    np.testing.assert_allclose(singular_values(sparse.csr_matrix(Y)), np.linalg.svd(Y)[1][:3])


def test_the_command_draws_and_warns(mlbench):
    X, Y = np.random.default_rng(0).normal(size=(30, 8)), np.eye(3)[[0, 1] * 14 + [2, 2]]
    write(Path("d.npz"), npz_of(X_train=X[:20], Y_train=Y[:20], X_test=X[19:], Y_test=Y[19:]))
    result = mlbench("datasets", "d.npz", "--plot", "out/d.svg", "--format=json")
    assert labels_without_rows(["2"], "the training rows", has_unknown=False) in result.stderr
    assert repeated_test_rows(1, published=False) in result.stderr
    assert len(json.loads(result.stdout)[0]["warnings"]) == 2
    assert "<svg" in Path("out/d.svg").read_text()
    assert "exactly one" in mlbench("datasets", "builtin", "--plot", "d.svg", status=2).stderr
    assert "does not apply" in mlbench("datasets", "digits-few", "--labels=2", status=2).stderr
