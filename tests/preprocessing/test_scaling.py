import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import zscore

import mlbench
from mlbench import Dataset
from mlbench._utils.arrays import to_dense
from mlbench.preprocessing.pipeline import Preprocessing
from mlbench.preprocessing.scaling import REVISION, choose_scaling
from mlbench.training.splits import training_part
from tests.helpers import part_of, random_problem


def rows_of(X):
    return part_of(X, np.eye(2)[np.arange(X.shape[0]) % 2])


def fitted(rows, scale="auto"):
    scaling = choose_scaling(scale, rows.features)
    return scaling.name, *Preprocessing.fitted(rows.features, scaling)


def word_counts(n=200, d=80):
    return np.random.default_rng(0).poisson(0.2, (n, d)).astype(float)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("density", "name"), [(1, "columns+rows"), (0.3, "rows")])
def test_the_training_values_decide_and_not_their_storage(storage, density, name):
    train, test = np.split(random_problem(120, 40, 2, density=density)[0], 2)
    chosen, preprocessing, _ = fitted(rows_of(storage(train)))
    expected = (test - train.mean(axis=0)) / train.std(axis=0) if density == 1 else test
    expected = expected / np.linalg.norm(expected, axis=1, keepdims=True)
    scaled = preprocessing.transform(rows_of(storage(test)).features)
    assert chosen == name
    assert sparse.issparse(scaled) == (density < 1)
    np.testing.assert_allclose(to_dense(scaled), expected)


def test_standardising_keeps_sparse_data_sparse_and_empty_rows_empty():
    X = sparse.csr_matrix([[2.0, 0, 0], [0, 0, 0], [4, 1, 0]])
    scaled = fitted(rows_of(X), "columns+rows")[2]
    assert scaled.nnz == X.nnz
    assert np.linalg.norm(scaled.toarray(), axis=1) == pytest.approx([1, 0, 1])
    assert X.sum() == 7


def test_few_measurements_are_standardised_and_share_one_divisor():
    X = np.random.default_rng(0).uniform(1, 2, (100, 4)) * [1, 10, 1e3, 1e6]
    name, _, scaled = fitted(rows_of(X))
    assert name == "by-type"
    np.testing.assert_allclose(scaled, zscore(X) / 2)


@given(st.lists(st.integers(1, 10**9), min_size=3, max_size=40, unique=True))
def test_a_single_feature_keeps_its_order_outliers_too(values):
    scaled = fitted(rows_of(np.array(values, float)[:, None]))[2].ravel()
    assert (np.diff(scaled[np.argsort(values)]) > 0).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_large_category_leaves_the_measurements_standardised():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"spend": random.uniform(1e4, 1e5, 400), "age": random.uniform(20, 70, 400)}
    )
    frame["town"] = [f"town {at % 40}" for at in range(400)]
    frame["y"] = np.arange(400) % 2
    scaled = fitted(training_part(mlbench.load_dataset(frame, labels=["y"], keep="town")))[2]
    assert sparse.issparse(scaled)
    np.testing.assert_allclose(scaled[:, :2].toarray(), zscore(frame[["spend", "age"]]) / 3**0.5)
    np.testing.assert_allclose(scaled[:, 2:].data, 1 / 3**0.5)


def test_a_column_in_large_units_does_not_drown_the_counts_beside_it():
    counts, area = word_counts(), np.linspace(1e5, 1e6, 200)
    name, _, scaled = fitted(rows_of(sparse.csr_matrix(np.c_[counts, area])))
    expected = np.c_[counts / np.linalg.norm(counts, axis=1)[:, None], zscore(area) / 10**0.5]
    assert name == "by-type"
    np.testing.assert_allclose(scaled.toarray(), expected)


def test_counts_with_a_few_common_words_are_only_given_unit_length():
    counts = word_counts()
    counts[:, :3] += np.random.default_rng(1).poisson(3, (200, 3))
    assert fitted(rows_of(counts))[0] == "rows"


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize("X", [*(random_problem(50, d, 2)[0] for d in (3, 40)), word_counts()])
def test_the_size_of_the_unit_makes_no_difference(X, unit):
    X = X * 2
    scaled, expected = (to_dense(fitted(rows_of(each))[2]) for each in (X * unit, X))
    np.testing.assert_allclose(scaled, expected, atol=1e-12)


@pytest.mark.parametrize(("unit", "cause"), [(1e-200, "too small"), (1e200, "too large")])
def test_extreme_values_that_are_left_unscaled_are_refused(unit, cause):
    with pytest.raises(mlbench.InputError, match=cause):
        fitted(rows_of(word_counts() * unit), "none")


def test_a_forest_finds_two_thresholds_of_one_feature_and_the_record_has_the_revision():
    age = np.random.default_rng(0).uniform(1, 90, (300, 1))
    data = Dataset.from_arrays(age, np.c_[age > 65, age < 16])
    forest = "random-forest:n_estimators=10,min_samples_leaf=1"
    results = mlbench.run(forest, data, folds=2, in_process=True)
    assert results.to_frame()["micro-f1"].min() > 0.95
    assert {(each.scale, each.revisions["scaling"]) for each in results.records} == {
        ("by-type", REVISION)
    }


def test_an_encoded_category_leaves_the_measurements_standardised():
    random = np.random.default_rng(0)
    measured = np.c_[random.integers(1, 6, 300), random.uniform(0.3, 0.7, 300)]
    name, _, scaled = fitted(rows_of(np.c_[measured, np.eye(40)[random.integers(40, size=300)]]))
    assert name == "by-type"
    assert to_dense(scaled)[:, :2] * np.sqrt(10) == pytest.approx(zscore(measured))
