import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mlbench.training.splits import stratified_folds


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
