"""The sources of candidates, against plain computations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.special import logsumexp
from scipy.stats import rankdata
from sklearn.metrics.pairwise import cosine_similarity

from mlbench.solvers.ranking.embedding import Embedding, softmax_gradients
from mlbench.solvers.ranking.evidence import Evidence, Finding
from mlbench.solvers.ranking.label_texts import LabelTexts
from mlbench.solvers.ranking.neighbours import Neighbours
from mlbench.solvers.ranking.pairs import over_row, products_at, ranks_in_row, unit_length

SEEDS = st.integers(0, 10**6)


def signed(random, *shape):
    return sparse.csr_matrix(random.normal(size=shape) * (random.random(shape) < 0.5))


@given(SEEDS)
def test_a_pair_gets_the_largest_product_with_its_labels_rows(seed):
    random = np.random.default_rng(seed)
    queries, known, owned, pairs = (signed(random, *s) for s in [(4, 6), (5, 6), (3, 5), (4, 3)])
    products = (queries @ known.T).toarray()
    expected = [
        max(products[row, owned[label].indices], default=0)
        for row, label in zip(*pairs.nonzero(), strict=True)
    ]
    np.testing.assert_allclose(products_at(queries, known, pairs, owned), expected, atol=1e-5)
    with pytest.raises(ValueError, match="shapes"):
        products_at(queries, known[:, :5], pairs, owned)


@given(SEEDS)
def test_ranks_and_maxima_stay_within_their_rows(seed):
    pairs = signed(np.random.default_rng(seed), 6, 3)
    rows = [row.data for row in pairs]
    ranks = np.concatenate([rankdata(-row, "ordinal") - 1 for row in rows])
    np.testing.assert_array_equal(ranks_in_row(pairs.data, pairs), ranks)
    maxima = [row.max() for row in rows for _ in row]
    np.testing.assert_array_equal(over_row(np.maximum, pairs.data, pairs), maxima)


@given(SEEDS)
def test_the_softmax_gradients_are_those_of_the_loss(seed):
    random = np.random.default_rng(seed)
    logits, truth = random.normal(size=(4, 5)), random.random((4, 5)) < 0.4

    def loss(flat):
        total = 0.0
        for z, is_true in zip(flat.reshape(4, 5), truth, strict=True):
            for own in z[is_true]:
                total += (logsumexp([own, *z[~is_true]]) - own) / is_true.sum() ** 0.5
        return total

    expected = approx_fprime(logits.ravel(), loss)
    found = softmax_gradients(logits.copy(), truth.nonzero())
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-5)


def test_the_embedding_learns_each_labels_term():
    marks = sparse.csr_matrix(np.eye(30, dtype=bool).repeat(3, axis=0))
    X = unit_length(marks)
    proposed = Embedding.fit(X, marks, None, seed=0).find(X).proposed
    np.testing.assert_array_equal(proposed.toarray().argmax(axis=1), marks.indices)
    np.testing.assert_allclose(proposed.sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("starts", "searched"), [([0, 5], [slice(5)]), ([0, 2, 5], [slice(5), slice(2), slice(2, 5)])]
)
@given(seed=SEEDS)
def test_neighbours_vote_by_their_cosines_cubed_in_all_and_by_field(seed, starts, searched):
    random = np.random.default_rng(seed)
    X, Y, new = unit_length(signed(random, 9, 5)), signed(random, 9, 4) != 0, signed(random, 3, 5)
    votes = Neighbours.fit(X, Y, np.array(starts)).find(unit_length(new)).proposed
    expected = 0
    for columns in searched:
        cosines = cosine_similarity(new[:, columns], X[:, columns])
        expected += cosines.clip(0) ** 3 @ Y.toarray()
    np.testing.assert_allclose(votes.toarray(), expected, atol=1e-5)


def test_a_mention_needs_every_word_of_one_line_in_one_field():
    texts = ["Red fox\nVulpes", "Bank (river)", "", "Red"]
    spellings = [[" red ", " fox ", " vulpes ", " bank "], [" fox ", " red", " red fox "]]
    X = [
        [1, 1, 0, 0, 0, 0, 0],
        [1, 0, 0, 0, 1, 0, 0],  # the words are in different fields
        [0, 0, 1, 1, 0, 1, 0],  # " red" may be the start of another word
        [0, 0, 0, 0, 0, 0, 1],
    ]
    Y = sparse.csr_matrix([[1, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0], [1, 0, 0, 0]], dtype=bool)
    fitted = LabelTexts.spell(texts, spellings).fit(unit_length(np.array(X)), Y)
    assert fitted.hits.tolist() == [[1, 1, 0, 0], [1, 0, 0, 0]]
    assert fitted.misses.tolist() == [[1, 0, 0, 2], [0, 0, 0, 1]]


def test_a_forgotten_label_looks_like_one_that_had_no_row():
    X = unit_length(np.eye(3))
    texts = LabelTexts.spell(["oak", "elm", "ash"], [[" oak ", " elm ", " ash "]])
    member = Finding.of_scores(sparse.csr_matrix(np.full((3, 3), 0.5)), 3)
    findings = [member, texts.find(X)]
    forgotten = Evidence.gather(findings, np.array([2, 2, 2])).forgetting(np.arange(3) == 1)
    unseen = Evidence.gather(findings, np.array([2, 0, 2]))
    np.testing.assert_array_equal(forgotten.table, unseen.table)
    assert unseen.candidates.indices.tolist() == [0, 2, 0, 1, 2, 0, 2]
    assert unseen.scores[0].tolist() == [0.5, 0.5, 0.5, 0, 0.5, 0.5, 0.5]
