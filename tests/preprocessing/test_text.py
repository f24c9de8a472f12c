import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from mlbench.preprocessing.text import LeanTextVectoriser, TextVectoriser

TEXTS = st.lists(st.text("abcAB1 ,\n", max_size=25), min_size=1, max_size=8)


def cells(*columns):
    return np.array(columns, dtype=object).T


def without_copies(train):
    return [*{" ".join(text.lower().split()): text for text in train}.values(), "a dog", "dog a"]


@given(TEXTS, TEXTS)
def test_it_equals_scikit_learns_two_vectorisers(train, test):
    train = without_copies(train)
    peers = [
        TfidfVectorizer(sublinear_tf=True, min_df=2, token_pattern=r"\w+", ngram_range=(1, 2)),
        TfidfVectorizer(sublinear_tf=True, min_df=2, analyzer="char_wb", ngram_range=(2, 4)),
    ]
    step = TextVectoriser()
    ours = step.fit_transform(cells(train)), step.transform(cells(test))
    for found, texts in zip(ours, (train, test), strict=True):
        expected = sparse.hstack([peer.fit(train).transform(texts) for peer in peers]) / 2**0.5
        np.testing.assert_allclose(found.toarray(), expected.toarray())


def test_only_the_most_frequent_terms_are_kept():
    step = TextVectoriser(max_terms=2).fit(cells(["b c c", "c d", "b a"]))
    assert step.terms_[0] == ["b", "c"]
    assert step.terms_[1] == [" c", " c "]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("हिन्दी भाषा", {"हिन्दी", "भाषा"}),
        ("退款失败", {"退", "款", "退 款"}),
        ("ΟΔΟΣ Straße", {"οδοσ", "strasse"}),
        ("مرحبا بالعالم", {"مرحبا", "بالعالم"}),
        ("환불 요청", {"환불", "요청"}),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert words <= set(TextVectoriser().fit(cells([text, f"{text} 2"])).terms_[0])


def test_the_way_an_accent_is_stored_makes_no_difference():
    spellings = [unicodedata.normalize(form, "café déjà") for form in ("NFC", "NFD")]
    X = (
        TextVectoriser()
        .fit(cells(["café déjà", "déjà café"]))
        .transform(cells(spellings))
        .toarray()
    )
    assert X.any()
    np.testing.assert_array_equal(X[0], X[1])


def test_each_column_has_its_own_terms_and_an_equal_share_of_the_length():
    step = TextVectoriser()
    X = step.fit_transform(cells(["red", "red one", "", ""], ["sky above", "", "", "sky above us"]))
    assert step.terms_[0::2] == [["red"], ["above", "sky", "sky above"]]
    assert pytest.approx([1, 0.5, 0, 0.5]) == X.power(2).sum(axis=1).A1


def test_a_text_of_no_words_still_has_characters():
    step = TextVectoriser().fit(cells(["🙂🙂", "🙂 !!"]))
    assert step.terms_[0] == []
    assert step.transform(cells(["🙂🙂 new"])).nnz


def messages(n):
    random = np.random.default_rng(0)
    words = ["please", "help", "my", "order", "is", "late", "refund", "now"]
    return [" ".join(random.choice(words, 6)) for _ in range(n)]


@given(st.text("qwz47", min_size=4, max_size=12), st.integers(1, 30))
def test_no_term_is_of_one_row_however_often_it_is_copied(secret, n_copies):
    spellings = [f"my code is {secret} {secret}", f"My  code is {secret.upper()} {secret} "]
    step = TextVectoriser().fit(cells([*messages(40), *np.resize(spellings, n_copies)]))
    assert not set("qz47") & set("".join(term for terms in step.terms_ for term in terms))
    assert {"my", "is", "please"} <= set(step.terms_[0])


def test_a_short_text_that_recurs_by_chance_is_kept_unless_its_rows_are_copies():
    texts = cells(["thanks", "refund"] * 20)
    step = TextVectoriser().fit(texts)
    assert step.terms_[0] == ["refund", "thanks"]
    step.fit_transform(texts, copies=np.where(texts[:, 0] == "thanks", 0, np.arange(40)))
    assert step.terms_[0] == ["refund"]


@given(TEXTS, TEXTS)
def test_the_lean_features_equal_scikit_learns_of_the_title_and_of_the_whole(train, test):
    train = without_copies(train)
    peers = [
        TfidfVectorizer(sublinear_tf=True, min_df=2, token_pattern=r"\w+", ngram_range=(1, 2)),
        TfidfVectorizer(sublinear_tf=True, min_df=2, analyzer="char_wb", ngram_range=(5, 5)),
        TfidfVectorizer(sublinear_tf=True, min_df=2, token_pattern=r"\w+"),
    ]

    def table_and_readings(titles):
        bodies = [f"{at} {title[::-1]} " + "so-on " * 20 for at, title in enumerate(titles)]
        wholes = list(map(" ".join, zip(titles, bodies, strict=True)))
        return cells(titles, bodies), [titles, titles, wholes]

    step = LeanTextVectoriser()
    table, readings = table_and_readings(train)
    new_table, new_readings = table_and_readings(test)
    ours = step.fit_transform(table), step.transform(new_table)
    for found, texts in zip(ours, (readings, new_readings), strict=True):
        parts = zip(peers, readings, texts, strict=True)
        expected = sparse.hstack([peer.fit(seen).transform(new) for peer, seen, new in parts])
        np.testing.assert_allclose(found.toarray(), expected.toarray() / 3**0.5)


@pytest.mark.parametrize("kind", [TextVectoriser, LeanTextVectoriser])
def test_public_words_are_kept_without_telling_whether_a_row_had_them(kind):
    step = kind()
    step.fit_transform(cells(["red fox", "red secret", "red"]), public_words={"fox", "owl"})
    weights = dict(zip(step.terms_[0], step.weights_[0], strict=True))
    assert set(weights) == {"red", "fox", "owl"}
    assert weights["fox"] == weights["owl"]
    (spellings,) = step.spellings()
    assert [spellings[at] for at in step.transform(cells(["Owl"])).indices] == [" owl "]
