"""The search of an inverted index, against dense products."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.preprocessing import normalize

from mlbench.solvers import threads
from mlbench.solvers.inverted_index import InvertedIndex, largest_products


def plain_search(queries, known, k):
    best = np.zeros((len(queries), len(known)))
    for row, products in enumerate(queries @ known.T):
        ranked = sorted(np.flatnonzero(products), key=lambda column: (-products[column], column))
        best[row, ranked[:k]] = products[ranked[:k]]
    return best


def whole_numbers(random, n, d):
    """Their products are exact, often tie, and may cancel."""
    return random.randint(-2, 4, (n, d)) * (random.rand(n, d) < 0.4)


def texts(n, seed):
    """Rows of unit length, from 20 topics, whose rare terms weigh most."""
    random = np.random.RandomState(seed)
    terms = random.zipf(1.3, (n, 40)) % 2000
    terms[:, :20] = (terms[:, :20] + 100 * random.randint(20, size=(n, 1))) % 2000
    counts = sparse.csr_matrix((np.ones(terms.size), terms.ravel(), 40 * np.arange(n + 1)))
    counts.sum_duplicates()
    counts.data = np.log(n / counts.getnnz(axis=0)[counts.indices]) + 0.1
    return normalize(counts)


@given(st.integers(0, 999), st.integers(0, 200), st.integers(1, 8), st.integers(0, 12))
def test_without_a_budget_the_search_is_exact_and_earlier_rows_win_ties(seed, n, d, k):
    random = np.random.RandomState(seed)
    queries, known = whole_numbers(random, 7, d), whole_numbers(random, n, d)
    found = largest_products(sparse.csr_matrix(queries), sparse.csr_matrix(known), k, budget=None)
    assert found.has_canonical_format
    assert found.data.all()
    np.testing.assert_array_equal(found.toarray(), plain_search(queries, known, k))


@given(st.integers(0, 999), st.integers(1, 300))
def test_a_budget_never_gives_a_partial_product(seed, budget):
    random = np.random.RandomState(seed)
    queries, known = whole_numbers(random, 5, 8), whole_numbers(random, 300, 8)
    found = largest_products(queries, known, 6, budget).tocoo()
    np.testing.assert_array_equal(found.data, (queries @ known.T)[found.row, found.col])


def test_a_small_budget_finds_most_of_the_best_rows():
    X = texts(3100, seed=0)
    queries, known = X[:100], X[100:]
    assert (queries.sign() @ known.getnnz(axis=0)).min() > 5000
    found = largest_products(queries, known, 10, budget=1000).toarray()
    exact = plain_search(queries.toarray(), known.toarray(), 10)
    assert np.count_nonzero(found * exact) > 0.9 * np.count_nonzero(exact)


def test_the_heaviest_postings_are_read_first():
    weights = np.random.RandomState(0).permutation(5000) + 1.0
    positions, products = InvertedIndex(weights[:, None]).search(np.ones((1, 1)), 5, budget=1)
    assert products.tolist() == [[5000, 4999, 4998, 4997, 4996]]
    np.testing.assert_array_equal(weights[positions], products)


def test_a_result_depends_neither_on_the_threads_nor_on_the_other_queries(monkeypatch):
    X = texts(1200, seed=1)
    index = InvertedIndex(X)
    alone = index.largest_products(X[700], 5, budget=200)
    monkeypatch.setattr(threads, "thread_count", lambda: 3)
    assert (index.largest_products(X, 5, budget=200)[700] != alone).nnz == 0


def test_repeated_entries_add_up_and_the_input_stays_as_it_was():
    X = sparse.csr_matrix((np.float32([1, 2, 3]), [1, 0, 1], [0, 3]))
    assert largest_products(X, X, 1).toarray().tolist() == [[20]]
    assert (X.indices.tolist(), X.data.tolist()) == ([1, 0, 1], [1, 2, 3])


def test_queries_of_another_width_are_refused():
    with pytest.raises(ValueError, match="different numbers of columns"):
        largest_products(np.ones((1, 3)), np.ones((2, 2)), 1)
