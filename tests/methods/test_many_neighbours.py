"""ML-kNN and the prior on many labels, and their best k scores on any data."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from mlbench import MLKNN, InputError, Prior, TrainingRows
from mlbench.methods import neighbours
from mlbench.solvers.neighbour_counts import PosteriorRanking

seeds = st.integers(0, 999)
MANY = 5001


def problem(seed, n_labels, n=40):
    """Rows of uneven length that may share no term, and labels of which most have no row."""
    random = np.random.RandomState(seed)
    X = random.rand(n + 10, 12) * (random.rand(n + 10, 12) < 0.25)
    X[:, :2] = (0.1 + random.rand(n + 10, 2)) * X.any(axis=1, keepdims=True) * (seed % 2)
    X[np.count_nonzero(X, axis=1) == 1] = 0  # their cosines would tie
    Y = np.zeros((n, n_labels), bool)
    used = random.permutation(n_labels)[:15]
    Y[:, used] = random.rand(n, len(used)) < random.rand(len(used)) ** 3
    return X[:n], Y, X[n:]


def plain_best(scores, k):
    """Each row's best labels and their scores. Of equal scores, the first label's stays."""
    best = []
    for row in scores:
        labels = np.sort(np.argsort(-row, kind="stable")[:k])
        best.append((labels.tolist(), row[labels].tolist()))
    return best


def entries(matrix):
    return [(row.indices.tolist(), row.data.tolist()) for row in matrix]


def plain_pooled_ml_knn(X, Y, new, k, smoothing, by_cosine):
    def counts(row, others):
        if by_cosine:
            others = [other for other in others if row @ X[other] > 0]
            others.sort(key=lambda other: -row @ X[other] / np.linalg.norm(X[other]))
        else:
            others.sort(key=lambda other: np.linalg.norm(row - X[other]))
        return Y[others[:k]].sum(axis=0)

    everyone = range(len(X))
    seen = np.array([counts(X[row], [i for i in everyone if i != row]) for row in everyone])
    by_count, weight = [], 100 * smoothing
    for count in range(k + 1):
        cells = seen == count
        pooled = (Y[cells].sum() + 1) / (cells.sum() + 2)
        by_count.append(((Y & cells).sum(axis=0) + weight * pooled) / (cells.sum(axis=0) + weight))
    return np.array([np.choose(counts(row, list(everyone)), by_count) for row in new])


@settings(max_examples=20)
@given(seeds, st.integers(1, 12), st.sampled_from([0.01, 1.0]), st.booleans())
def test_ml_knn_on_many_labels_equals_a_plain_implementation(seed, k, smoothing, is_sparse):
    X, Y, new = problem(seed, MANY)
    storage = sparse.csr_matrix if is_sparse else np.asarray
    model = MLKNN(k, smoothing).fit(storage(X), sparse.csr_matrix(Y))
    expected = plain_pooled_ml_knn(X, Y, new, k, smoothing, by_cosine=is_sparse)
    np.testing.assert_allclose(model.predict_proba(storage(new)), expected, rtol=1e-12)


@settings(max_examples=30)
@given(seeds, st.sampled_from([2, 20, MANY]), st.integers(1, 25), st.sampled_from([MLKNN, Prior]))
def test_the_top_k_are_the_best_of_all_the_scores(seed, n_labels, k, method):
    X, Y, new = problem(seed, n_labels)
    model = method().fit(sparse.csr_matrix(X), Y)
    assert entries(model.top_k(new, k)) == plain_best(model.decision_function(new), k)


@given(seeds, st.integers(1, 14))
def test_a_label_that_no_neighbour_has_can_outrank_those_that_some_have(seed, k):
    random = np.random.RandomState(seed)
    posteriors = random.randint(4, size=(12, 3)) / 4  # they tie, and often fall with the count
    counts = random.randint(3, size=(9, 12)) * (random.rand(9, 12) < 0.5)
    found = PosteriorRanking(posteriors).best(sparse.csr_matrix(counts), k)
    assert entries(found) == plain_best(posteriors[np.arange(12), counts], k)


def test_a_label_with_one_row_is_likely_where_such_labels_are():
    """Rows come in pairs that share a term and a label. A last row has a label to itself."""
    pairs = np.r_[np.arange(600) // 2, 300]
    X, Y = (sparse.identity(size, format="csr")[pairs] for size in (301, MANY))
    probabilities = MLKNN(1).fit(X, Y).predict_proba(X[-1])[0]
    assert probabilities[300] > 0.9
    assert np.delete(probabilities, 300).max() < 0.001


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_the_state_of_ml_knn_on_many_labels_gives_the_same_scores(storage):
    X, Y, new = problem(1, MANY)
    model, restored = MLKNN().fit(storage(X), Y), MLKNN()
    restored.set_state(model.get_state())
    assert entries(restored.top_k(new, 7)) == entries(model.top_k(new, 7))


@pytest.mark.parametrize("method", [MLKNN(40), Prior()], ids=str)
def test_memory_grows_neither_as_rows_by_labels_nor_as_labels_by_neighbours(method):
    n, n_labels = 1000, 300_000
    random = np.random.default_rng(0)
    X = sparse.random(n, 200, 0.05, "csr", random_state=random)
    Y = sparse.random(n, n_labels, 1e-5, "csr", random_state=random).astype(bool)
    method.fit(X[:50], Y[:50])  # loads the kernels
    tracemalloc.start()
    try:
        best = method.fit(X, Y).top_k(X, 10)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert best.nnz == 10 * n
    assert peak < 8 * n_labels * 20


def test_too_many_dense_rows_with_many_labels_are_refused(monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_DENSE_ROWS_WITH_MANY_LABELS", 39)
    X, Y, _ = problem(1, MANY)
    MLKNN().check_size(TrainingRows(sparse.csr_matrix(X), Y))
    MLKNN().check_size(TrainingRows(X, Y[:, :100]))
    with pytest.raises(InputError, match="the number of dense rows is 40"):
        MLKNN().fit(X, Y)
