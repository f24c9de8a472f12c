import numpy as np
import pytest

from mlbench import load_dataset
from mlbench.data.builtin import BUILTIN, digit_sources, low_rank


@pytest.mark.parametrize("name", BUILTIN)
def test_builtin_data_is_marked_and_has_every_label_in_both_halves(name):
    data = load_dataset(name)
    assert data.generated
    assert BUILTIN[name].description.startswith("generated")
    assert data.Y_train.any(axis=0).all()
    assert data.Y_test.any(axis=0).all()


@pytest.mark.parametrize(
    ("name", "digest"),
    [("digits-noisy", "dd6539afb0715d76"), ("rank10-sparse", "c0b8ed7ea6ccdeae")],
)
def test_content_is_the_same_everywhere(name, digest):
    assert load_dataset(name).content_hash.startswith(digest)


@pytest.mark.parametrize("name", [name for name in BUILTIN if name.startswith("digits")])
def test_no_source_image_is_in_both_halves(name):
    recipe = BUILTIN[name].make.keywords
    train, test = digit_sources(recipe["rows"], recipe["most"], recipe["seed"])
    assert not set(train.ravel()) & set(test.ravel())


def test_the_generator_has_the_rank_it_states():
    (X, Y), _ = low_rank(rows=20_000, features=10, labels=12, rank=3, noise=0.3, seed=0)
    spectrum = np.linalg.svd(X.T @ (Y - Y.mean(axis=0)), compute_uv=False)
    assert spectrum[2] > 10 * spectrum[3]
