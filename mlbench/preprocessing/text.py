"""Free text as TF-IDF of its words and characters."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.words import number_items, plain, word_pattern
from mlbench.data.copies import find_copies
from mlbench.data.schema import FeatureTable, Schema
from mlbench.preprocessing.steps import Step

MAX_TERMS = 30_000
# A model is shared, and a term of a single row may be somebody's name or password.
LEAST_ROWS = 2
# Each of many labels has few rows, so it is told by rare terms.
MAX_TERMS_FOR_MANY_LABELS = 300_000
# A column whose texts have more words than this, on average, is long.
_MOST_WORDS_IF_SHORT = 30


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

    def fit_transform(
        self,
        X: Array,
        y: None = None,
        copies: Array | None = None,
        public_words: Collection[str] = (),
    ) -> Matrix:
        """Learn the terms of the training rows' texts, and return those rows as CSR.

        `copies` is as in a FeatureTable: rows that share a number in it count as one.
        `public_words`, such as the labels' names, are no secret: they are kept though no row has
        them.
        """
        blocks = []
        self.terms_: list[list[str]] = []
        self.weights_: list[Array] = []
        columns = _plain_columns(X)
        self._measure(columns)
        for column, (texts, counters) in zip(columns, self._readings(columns), strict=True):
            is_original = _original_rows(column, copies)
            for count, public in zip(counters, (public_words, ()), strict=True):
                counts, terms = count(texts, None)
                kept = _terms_to_keep(counts, is_original, self.max_terms)
                if public:
                    kept = np.union1d(kept, _add_terms(counts, terms, public))
                block = counts[:, kept]
                blocks.append(block)
                self.terms_.append([terms[position] for position in kept])
                n_rows_with = np.maximum(block.getnnz(axis=0), LEAST_ROWS)
                self.weights_.append(1 + np.log((1 + len(X)) / (1 + n_rows_with)))
        self.__dict__.pop("_vocabularies", None)  # those of any earlier fit
        return self._weighted(blocks)

    def transform(self, X: Array) -> Matrix:
        """Return the texts, rows × columns, as CSR. Terms that training did not keep are lost."""
        vocabularies = iter(self._vocabularies)
        blocks = []
        for texts, counters in self._readings(_plain_columns(X)):
            for count in counters:
                counts, _ = count(texts, next(vocabularies))
                blocks.append(counts)
        return self._weighted(blocks)

    def spellings(self) -> list[list[str]]:
        """List each column's terms, in the features' order, with a space where a word ends."""
        pairs = zip(self.terms_[0::2], self.terms_[1::2], strict=True)
        return [[f" {term} " for term in words] + pieces for words, pieces in pairs]

    def _measure(self, columns: Sequence[list[str]]) -> None:
        """Learn whatever decides how the columns are read."""

    def _readings(self, columns: Sequence[list[str]]) -> Iterator["_Reading"]:
        """Yield each column's texts, with the counters of its words and of its characters."""
        for column in columns:
            yield column, (_count_words, partial(_count_characters, lengths=(2, 4)))

    @property
    def _n_counted_blocks(self) -> int:
        return len(self.terms_)

    @cached_property
    def _vocabularies(self) -> list["_Vocabulary"]:
        return [_Vocabulary(terms) for terms in self.terms_]

    def _weighted(self, blocks: Sequence[Matrix]) -> Matrix:
        for block, weights in zip(blocks, self.weights_, strict=True):
            block.sort_indices()
            block.data = (1 + np.log(block.data)) * weights[block.indices]
            if block.nnz:
                normalize(block, copy=False)
            block.data /= self._n_counted_blocks**0.5
        return sparse.hstack(blocks, "csr")


class LeanTextVectoriser(TextVectoriser):
    """Turn text into TF-IDF that suits many labels: far more terms, and fewer in each row.

    A short column, such as a title, has a block of word 1–2-grams and one of character 5-grams.
    A long one, such as an abstract, has single words alone, and its block of characters is empty.
    It also counts the short columns' words, so that one row's title can match another's abstract.
    Terms are chosen and weighted as by `TextVectoriser`.

    Parameters
    ----------
    max_terms : int, default=300000
        Each block keeps this many of the training rows' most frequent terms.

    Attributes
    ----------
    is_long_ : list of bool
        For each column, whether its training texts have more than 30 words on average.

    Examples
    --------
    >>> LeanTextVectoriser().fit(np.array([["Blue sky"], ["blue sea"]], dtype=object)).terms_
    [['blue'], [' blue', 'blue ']]
    """

    def __init__(self, max_terms: int = MAX_TERMS_FOR_MANY_LABELS) -> None:
        self.max_terms = max_terms

    def _measure(self, columns: Sequence[list[str]]) -> None:
        self.is_long_ = []
        for column in columns:
            sample = column[:: len(column) // 1000 + 1]
            n_words = sum(len(word_pattern().findall(text)) for text in sample)
            self.is_long_.append(n_words > _MOST_WORDS_IF_SHORT * len(sample))

    def _readings(self, columns: Sequence[list[str]]) -> Iterator["_Reading"]:
        short = list(compress(columns, np.logical_not(self.is_long_)))
        for column, is_long in zip(columns, self.is_long_, strict=True):
            if is_long:
                joined = list(map(" ".join, zip(column, *short, strict=True)))
                yield joined, (_count_single_words, _count_nothing)
            else:
                yield column, (_count_words, partial(_count_characters, lengths=(5, 5)))

    @property
    def _n_counted_blocks(self) -> int:
        return len(self.terms_) - sum(self.is_long_)


# A matrix of counts, rows × terms, and its terms.
Counted = tuple[Matrix, list[str]]


@dataclass
class _Vocabulary:
    """Known terms, and their counter, which takes longer to make than a few rows take to count."""

    terms: list[str]
    counter: CountVectorizer | None = None


_Counter = Callable[[Sequence[str], _Vocabulary | None], Counted]
_Reading = tuple[list[str], tuple[_Counter, _Counter]]


def _count_words(texts: Sequence[str], known: _Vocabulary | None) -> Counted:
    return _count(texts, known, token_pattern=word_pattern().pattern, ngram_range=(1, 2))


def _count_single_words(texts: Sequence[str], known: _Vocabulary | None) -> Counted:
    return _count_between_spaces(texts, known, analyzer=word_pattern().findall)


def _count_characters(
    texts: Sequence[str], known: _Vocabulary | None, lengths: tuple[int, int]
) -> Counted:
    return _count_between_spaces(texts, known, analyzer="char_wb", ngram_range=lengths)


def _count_nothing(texts: Sequence[str], known: _Vocabulary | None) -> Counted:
    return sparse.csr_matrix((len(texts), 0)), []


def _count_between_spaces(
    texts: Sequence[str], known: _Vocabulary | None, **analysis: Any
) -> Counted:
    """Count terms that span no space. Each distinct word is cut up once, however common it is."""
    occurrences, words = number_items(map(str.split, texts))
    in_words, terms = _count(words, known, **analysis)
    return occurrences @ in_words, terms


def _count(texts: Sequence[str], known: _Vocabulary | None, **analysis: Any) -> Counted:
    """Return rows × terms counts, of the known terms or else of all, which are then sorted."""
    options = {"lowercase": False, "dtype": float, "token_pattern": None, **analysis}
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


def _add_terms(counts: Matrix, terms: list[str], wanted: Collection[str]) -> Array:
    """Return the positions of the wanted terms. Those that are new get empty columns, in place."""
    terms += sorted(set(wanted).difference(terms))
    counts.resize(counts.shape[0], len(terms))
    return np.flatnonzero([term in wanted for term in terms])


def _plain_columns(texts: Array) -> list[list[str]]:
    return [list(map(plain, column)) for column in texts.T]
