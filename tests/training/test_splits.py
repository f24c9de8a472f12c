import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.model_selection import TimeSeriesSplit

from mlbench import Dataset, InputError
from mlbench.data.splits import stratified_folds
from mlbench.methods.spec import parse_methods
from mlbench.training.options import ProtocolOptions
from mlbench.training.protocol import train
from mlbench.training.splits import SPLITTERS, outer_split


@given(arrays(bool, st.tuples(st.integers(5, 30), st.integers(1, 5))), st.integers(2, 5))
def test_fold_sizes_differ_by_one_at_most(Y, n_folds):
    assert np.ptp(np.bincount(stratified_folds(Y, n_folds, 0), minlength=n_folds)) <= 1


@given(st.integers(0, 10_000))
def test_rare_labels_reach_every_fold_beside_a_common_one(seed):
    Y = np.c_[np.ones(60), np.kron(np.eye(20), np.ones((3, 1)))[:, :12]]
    folds = stratified_folds(Y, 3, seed)
    assert all(Y[folds == fold].any(axis=0).all() for fold in range(3))


def test_the_seed_alone_fixes_the_folds():
    Y = np.arange(36).reshape(12, 3) % 5 < 2
    assert stratified_folds(Y, 3, 0).tolist() == [2, 0, 2, 2, 2, 0, 0, 0, 1, 1, 1, 1]
    assert stratified_folds(Y, 3, 1).tolist() != stratified_folds(Y, 3, 0).tolist()


def numbered(rows):
    return Dataset.from_arrays(np.arange(1.0, rows + 1)[:, None], np.eye(2)[np.arange(rows) % 2])


def test_a_registered_splitter_governs_the_outer_and_the_inner_splits(monkeypatch):
    seen = []

    def past_and_future(rows, n_folds, seed):
        seen.append(rows.features.values.ravel().tolist())
        return TimeSeriesSplit(n_folds).split(rows.labels.present)

    monkeypatch.setitem(SPLITTERS, "past", past_and_future)
    training, test = outer_split(numbered(60), 2, 0, 0, "past")
    assert test.features.values.ravel().tolist() == list(range(21, 41))
    train(
        parse_methods(["prior"])[0], training, ProtocolOptions(stratify="past", threshold="global")
    )
    assert seen == [list(range(1, 61)), list(range(1, 21))]


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        ([([0], [1])], "gave 1 folds, not 2"),
        ([([0], [1]), ([0, 1], [1])], "none in both"),
        ([([0], [1]), ([0], [])], "some test rows"),
    ],
)
def test_a_faulty_splitter_is_refused(monkeypatch, splits, message):
    monkeypatch.setitem(SPLITTERS, "faulty", lambda *_: splits)
    with pytest.raises(InputError, match=message):
        outer_split(numbered(6), 2, 0, 0, "faulty")
