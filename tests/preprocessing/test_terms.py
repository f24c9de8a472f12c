"""Terms are counted once, and each fold still gets what its own rows alone would give."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from mlbench._utils.words import find_words, word_pattern
from mlbench.preprocessing.terms import CountedTexts, count_terms
from mlbench.preprocessing.text import LeanTextVectoriser, TextVectoriser

# With a combining mark, Han, an emoji, a lone surrogate, and characters that sort before a space.
TEXT = st.text(st.sampled_from([*"aabbA_1,'  \n\x00\x1f\xa0ß\u0301退款🙂", "\ud800"]), max_size=20)
# Some texts recur, and some are long, so that folds differ in their copies and their long columns.
CELL = TEXT | st.sampled_from(["", "a b", "the same old text, sent twice", "ab ba b " * 30])
KINDS = st.sampled_from([TextVectoriser, LeanTextVectoriser])


def assert_counts_equal_scikit_learns(counts, texts, **options):
    analyse = CountVectorizer(lowercase=False, **options).build_analyzer()
    expected = [Counter(analyse(text)) for text in texts]
    terms = counts.spell(np.arange(counts.matrix.shape[1]))
    assert terms == sorted(set().union(*expected))
    for row, wanted in zip(counts.matrix, expected, strict=True):
        found = [(terms[at], count) for at, count in zip(row.indices, row.data, strict=True)]
        assert found == sorted(wanted.items())


def assert_all_counts_equal_scikit_learns(texts, has_pairs, lengths):
    words, pieces = count_terms(texts, has_pairs, lengths)
    assert_counts_equal_scikit_learns(
        words, texts, token_pattern=word_pattern().pattern, ngram_range=(1, 1 + has_pairs)
    )
    assert_counts_equal_scikit_learns(
        pieces, texts, analyzer="char_wb", ngram_range=(lengths[0], lengths[-1])
    )


@given(st.lists(CELL, max_size=6), st.booleans(), st.sampled_from([(2, 3, 4), (5,)]))
def test_terms_and_their_order_and_counts_are_scikit_learns(texts, has_pairs, lengths):
    assert_all_counts_equal_scikit_learns(texts, has_pairs, lengths)


@pytest.mark.parametrize("n_characters", [3_000, 9_000])
def test_a_large_alphabet_does_not_overflow(n_characters):
    codes = 0x4E00 + np.random.default_rng(0).permutation(n_characters)
    texts = ["".join(map(chr, part)) for part in np.array_split(codes, 5)]
    assert_all_counts_equal_scikit_learns(texts, True, (5,))


@pytest.mark.parametrize("count", [255, 256, 70_000])
def test_a_large_count_does_not_overflow(count):
    assert_all_counts_equal_scikit_learns(["a " * count, "b"], True, (2, 3, 4))


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_has_the_words_that_the_full_pattern_finds(text):
    assert find_words(text) == word_pattern().findall(text)


def assert_identical(one, other):
    assert one.shape == other.shape
    for part in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(one, part), getattr(other, part), strict=True)


@given(KINDS, st.lists(st.tuples(CELL, CELL), min_size=2, max_size=10), st.data())
def test_a_fold_of_counted_rows_is_as_if_there_were_no_other_rows(kind, rows, data):
    cells = np.array(rows, dtype=object)
    order = np.array(data.draw(st.permutations(range(len(rows)))))
    fitted, held_out = np.split(order, [data.draw(st.integers(1, len(rows)))])
    max_terms = data.draw(st.sampled_from([3, 1000]))
    public = data.draw(st.sets(st.sampled_from(["a", "ab", "same", "退", "owl"])))

    counted = CountedTexts(cells)
    kind().fit_transform(counted)
    shared, alone = kind(max_terms), kind(max_terms)
    assert_identical(
        shared.fit_transform(counted.take(fitted), public_words=public),
        alone.fit_transform(cells[fitted], public_words=public),
    )
    assert shared.terms_ == alone.terms_
    np.testing.assert_equal(shared.weights_, alone.weights_)
    assert_identical(shared.transform(counted.take(held_out)), alone.transform(cells[held_out]))


@given(KINDS, st.lists(CELL, min_size=1, max_size=6))
def test_a_row_is_transformed_alike_in_training_and_on_its_own(kind, texts):
    cells, step = np.array(texts, dtype=object)[:, None], kind()
    X = step.fit_transform(cells, public_words={"a", "owl"})
    for at in range(len(texts)):
        assert_identical(step.transform(cells[[at]]), X[[at]])
