"""Free text as TF-IDF of its words and characters."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from mlbench._utils.arrays import Array, Matrix
from mlbench.data.copies import find_copies
from mlbench.data.schema import FeatureTable, Schema
from mlbench.preprocessing.steps import Step

MAX_TERMS = 30_000
# A model is shared, and a term of a single row may be somebody's name or password.
LEAST_ROWS = 2
# Kana and Han are written without spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"


class TextVectoriser(Step):
    """Turn each column of text into two blocks of TF-IDF, with rows of unit length in all.

    One block has word 1–2-grams, and the other character 2–4-grams within words. A term that
    occurs c > 0 times in a row has the weight (1 + ln c)(1 + ln((1 + n)/(1 + d))), where d of the
    n training rows have it. Every block's row has the same length, unless it has no known term.

    A term is kept only if two or more training rows have it. Copies of a row, or of its text, count
    as one row.

    Parameters
    ----------
    max_terms : int, default=30000
        Each block keeps this many of the training rows' most frequent terms. Of equally frequent
        ones, those that sort first are kept, so that every machine keeps the same.

    Attributes
    ----------
    terms_ : list of list of str
        The terms of each block: the first column's words, its characters, and so on.
    weights_ : list of ndarray
        The inverse document frequencies of each block's terms.

    Examples
    --------
    >>> step = TextVectoriser(max_terms=2).fit(np.array([["Red sky"], ["red sea"]], dtype=object))
    >>> step.terms_
    [['red'], [' r', ' re']]
    """

    def __init__(self, max_terms: int = MAX_TERMS) -> None:
        self.max_terms = max_terms

    def fit(self, X: Array, y: None = None) -> Self:
        """Learn the terms of the training rows' texts, rows × columns, and return the step."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Array, y: None = None, copies: Array | None = None) -> Matrix:
        """Learn the terms of the training rows' texts, and return those rows as CSR.

        `copies` is as in a FeatureTable: rows that share a number in it count as one.
        """
        blocks = []
        self.terms_: list[list[str]] = []
        self.weights_: list[Array] = []
        for column in _plain_columns(X):
            is_original = _original_rows(column, copies)
            for count in _COUNTERS:
                counts, terms = count(column, None)
                kept = _terms_to_keep(counts, is_original, self.max_terms)
                block = counts[:, kept]
                blocks.append(block)
                self.terms_.append([terms[position] for position in kept])
                self.weights_.append(1 + np.log((1 + len(X)) / (1 + block.getnnz(axis=0))))
        self.__dict__.pop("_vocabularies", None)  # those of any earlier fit
        return self._weighted(blocks)

    def transform(self, X: Array) -> Matrix:
        """Return the texts, rows × columns, as CSR. Terms that training did not keep are lost."""
        vocabularies = iter(self._vocabularies)
        blocks = []
        for column in _plain_columns(X):
            for count in _COUNTERS:
                counts, _ = count(column, next(vocabularies))
                blocks.append(counts)
        return self._weighted(blocks)

    @cached_property
    def _vocabularies(self) -> list["_Vocabulary"]:
        return [_Vocabulary(terms) for terms in self.terms_]

    def _weighted(self, blocks: Sequence[Matrix]) -> Matrix:
        for block, weights in zip(blocks, self.weights_, strict=True):
            block.sort_indices()
            block.data = (1 + np.log(block.data)) * weights[block.indices]
            if block.nnz:
                normalize(block, copy=False)
            block.data /= len(blocks) ** 0.5
        return sparse.hstack(blocks, "csr")


# A matrix of counts, rows × terms, and its terms.
Counted = tuple[Matrix, list[str]]


@dataclass
class _Vocabulary:
    """Known terms, and their counter, which takes longer to make than a few rows take to count."""

    terms: list[str]
    counter: CountVectorizer | None = None


def _count_words(texts: Sequence[str], known: _Vocabulary | None) -> Counted:
    return _count(texts, known, token_pattern=_word_pattern(), ngram_range=(1, 2))


def _count_characters(texts: Sequence[str], known: _Vocabulary | None) -> Counted:
    """No n-gram spans a space, so each distinct word is cut up once, however often it occurs."""
    occurrences, words = _count(texts, None, analyzer=str.split)
    in_words, terms = _count(words, known, analyzer="char_wb", ngram_range=(2, 4))
    return occurrences @ in_words, terms


_COUNTERS = (_count_words, _count_characters)


def _count(texts: Sequence[str], known: _Vocabulary | None, **analysis: Any) -> Counted:
    """Return rows × terms counts, of the known terms or else of all, which are then sorted."""
    options = {"lowercase": False, "dtype": float, **analysis}
    # scikit-learn refuses to count no terms, but a fold's texts can all be empty.
    if known is not None:
        if not known.terms or not texts:
            return sparse.csr_matrix((len(texts), len(known.terms))), known.terms
        if known.counter is None:
            known.counter = CountVectorizer(vocabulary=known.terms, **options).fit([""])
        return sparse.csr_matrix(known.counter.transform(texts)), known.terms

    counter = CountVectorizer(**options)
    if not any(map(counter.build_analyzer(), texts)):
        return sparse.csr_matrix((len(texts), 0)), []
    counts = sparse.csr_matrix(counter.fit_transform(texts))
    return counts, counter.get_feature_names_out().tolist()


def _original_rows(texts: Sequence[str], copies: Array | None) -> Array:
    """Mark the rows that repeat neither an earlier row nor, beyond chance, an earlier text.

    A message that was sent twice is one text, even if its other columns differ. A short text such
    as "thank you" recurs by chance, and each of its rows counts.
    """
    cells = np.array(texts, dtype=object)[:, None]
    text_alone = FeatureTable(Schema((), texts=("text",)), np.empty((len(texts), 0)), cells)
    is_original = np.ones(len(texts), bool)
    for numbers in (copies, find_copies(text_alone)):
        if numbers is not None:
            _, first_rows = np.unique(numbers, return_index=True)
            is_original &= np.isin(np.arange(len(texts)), first_rows)
    return is_original


def _terms_to_keep(counts: Matrix, is_original: Array, most: int) -> Array:
    """Return the positions of the most frequent of the terms that several rows share."""
    shared = np.flatnonzero(counts[is_original].getnnz(axis=0) >= LEAST_ROWS)
    totals = np.asarray(counts.sum(axis=0)).ravel()[shared]
    return np.sort(shared[np.argsort(-totals, kind="stable")[:most]])


def _plain_columns(texts: Array) -> list[list[str]]:
    """List each column's texts, in one case and one Unicode form."""
    columns = []
    for column in texts.T:
        columns.append([unicodedata.normalize("NFKC", text).casefold() for text in column])
    return columns


@cache
def _word_pattern() -> str:
    r"""`\w` leaves out combining marks, and so would cut up the words of Hindi, Thai and others."""
    characters = map(chr, range(0x10000))
    marks = "".join(char for char in characters if unicodedata.category(char).startswith("M"))
    letter = rf"[^\W{_UNSPACED}]"
    return rf"{letter}+(?:[{re.escape(marks)}]+{letter}*)*|[{_UNSPACED}]"
