"""Free text as TF-IDF of its words and characters."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.words import find_words
from mlbench.preprocessing.steps import Step
from mlbench.preprocessing.terms import Analysis, CountedTexts, TermCounts

MAX_TERMS = 30_000
# A model is shared, and a term of a single row may be somebody's name or password.
LEAST_ROWS = 2
# Each of many labels has few rows, so it is told by rare terms.
MAX_TERMS_FOR_MANY_LABELS = 300_000
# A column whose texts have more words than this, on average, is long.
_MOST_WORDS_IF_SHORT = 30
# About so many counts are weighted at a time, so that the work stays in the processor's cache.
_ENTRIES_AT_ONCE = 2**14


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
        X: Array | CountedTexts,
        y: None = None,
        copies: Array | None = None,
        public_words: Collection[str] = (),
    ) -> Matrix:
        """Learn the terms of the training rows' texts, and return those rows as CSR.

        `copies` is as in a FeatureTable: rows that share a number in it count as one.
        `public_words`, such as the labels' names, are no secret: they are kept though no row has
        them.
        """
        texts = _counted(X)
        blocks = []
        self.terms_: list[list[str]] = []
        self.weights_: list[Array] = []
        self._measure(texts)
        for at in range(texts.n_columns):
            repeats = _repeated_rows(len(texts), [copies, texts.copies(at)])
            words, pieces = texts.counts(self._analysis(at))
            blocks.append(self._learn_block(words, repeats, public_words))
            blocks.append(self._learn_block(pieces, repeats, ()))
            del words, pieces
        self.__dict__.pop("_vocabularies", None)  # those of any earlier fit
        return self._weighted(blocks)

    def transform(self, X: Array | CountedTexts) -> Matrix:
        """Return the texts, rows × columns, as CSR. Terms that training did not keep are lost."""
        texts = _counted(X)
        vocabularies = iter(self._vocabularies)
        blocks = []
        for at in range(texts.n_columns):
            for counts in texts.counts(self._analysis(at)):
                blocks.append(_known_terms(counts, next(vocabularies)))
        return self._weighted(blocks)

    def spellings(self) -> list[list[str]]:
        """List each column's terms, in the features' order, with a space where a word ends."""
        pairs = zip(self.terms_[0::2], self.terms_[1::2], strict=True)
        return [[f" {term} " for term in words] + pieces for words, pieces in pairs]

    def _measure(self, texts: CountedTexts) -> None:
        """Learn whatever decides how the columns are read."""

    def _analysis(self, column: int) -> Analysis:
        return Analysis((column,), has_pairs=True, piece_lengths=(2, 3, 4))

    def _learn_block(self, counts: TermCounts, repeats: Array, public: Collection[str]) -> Matrix:
        """Choose a block's terms and their weights, and return the counts of those terms."""
        matrix = counts.matrix
        n_rows = matrix.shape[0]
        n_rows_with = _rows_with_each_term(matrix)
        n_repeats_with = _rows_with_each_term(matrix[repeats])
        kept = np.flatnonzero(n_rows_with - n_repeats_with >= LEAST_ROWS)
        if len(kept) > self.max_terms:
            totals = (np.ones(n_rows, int) @ matrix)[kept]
            kept = np.sort(kept[np.argsort(-totals, kind="stable")[: self.max_terms]])
        if public:
            kept = np.union1d(kept, np.flatnonzero(counts.look_up(dict.fromkeys(public, 0)) == 0))

        # The public words that no row has come last, with empty columns.
        terms = counts.spell(kept)
        absent = sorted(set(public).difference(terms)) if public else []
        self.terms_.append(terms + absent)
        frequencies = np.maximum(np.pad(n_rows_with[kept], (0, len(absent))), LEAST_ROWS)
        self.weights_.append(1 + np.log((1 + n_rows) / (1 + frequencies)))
        block = matrix[:, kept]
        block.resize(n_rows, len(frequencies))
        return block

    @property
    def _n_counted_blocks(self) -> int:
        return len(self.terms_)

    @cached_property
    def _vocabularies(self) -> list[dict[str, int]]:
        return [dict(zip(terms, count())) for terms in self.terms_]

    def _weighted(self, blocks: Sequence[Matrix]) -> Matrix:
        """Join blocks of counts, and turn them into TF-IDF."""
        sizes = np.column_stack([np.diff(block.indptr) for block in blocks])  # rows × blocks
        joined = sparse.hstack(blocks, "csr")
        joined.sort_indices()
        weights = np.concatenate(self.weights_)
        weighted = np.empty(joined.nnz)
        step = _ENTRIES_AT_ONCE * len(sizes) // (joined.nnz + 1) + 1
        for first in range(0, len(sizes), step):
            last = min(first + step, len(sizes))
            entries = slice(joined.indptr[first], joined.indptr[last])
            values = np.log(joined.data[entries], dtype=float, out=weighted[entries])
            values += 1
            values *= weights[joined.indices[entries]]
            _to_unit_length(values, sizes[first:last].ravel())
            values /= self._n_counted_blocks**0.5
        joined.data = weighted
        return joined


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

    def _measure(self, texts: CountedTexts) -> None:
        self.is_long_ = []
        for at in range(texts.n_columns):
            sample = texts.column(at)[:: len(texts) // 1000 + 1]
            n_words = sum(len(find_words(text)) for text in sample)
            self.is_long_.append(n_words > _MOST_WORDS_IF_SHORT * len(sample))

    def _analysis(self, column: int) -> Analysis:
        if not self.is_long_[column]:
            return Analysis((column,), has_pairs=True, piece_lengths=(5,))
        short = [at for at, is_long in enumerate(self.is_long_) if not is_long]
        return Analysis((column, *short), has_pairs=False, piece_lengths=())

    @property
    def _n_counted_blocks(self) -> int:
        return len(self.terms_) - sum(self.is_long_)


def _counted(texts: Array | CountedTexts) -> CountedTexts:
    return texts if isinstance(texts, CountedTexts) else CountedTexts(texts)


def _to_unit_length(values: Array, sizes: Array) -> None:
    """Scale each run of values to unit length, in place. `sizes` has each run's number of them."""
    run_of = np.repeat(np.arange(len(sizes)), sizes)
    values /= np.sqrt(np.bincount(run_of, values * values))[run_of]


def _repeated_rows(n_rows: int, numberings: Sequence[Array | None]) -> Array:
    """List the rows that share a number with an earlier row, in any of these numberings of copies.

    A message that was sent twice is one text, even if its other columns differ. A short text such
    as "thank you" recurs by chance, and each of its rows counts.
    """
    is_repeat = np.zeros(n_rows, bool)
    for numbers in numberings:
        if numbers is not None:
            _, first_rows = np.unique(numbers, return_index=True)
            is_repeat |= np.isin(np.arange(n_rows), first_rows, invert=True)
    return np.flatnonzero(is_repeat)


def _rows_with_each_term(counts: Matrix) -> Array:
    n_rows = np.zeros(counts.shape[1], int)
    np.add.at(n_rows, counts.indices, 1)  # `bincount` would copy the indices at twice their size
    return n_rows


def _known_terms(counts: TermCounts, vocabulary: dict[str, int]) -> Matrix:
    """Return the counts of a vocabulary's terms, in its columns."""
    columns = counts.look_up(vocabulary)
    known = np.flatnonzero(columns >= 0)
    block = counts.matrix[:, known]
    entries = block.data, columns[known][block.indices], block.indptr
    return sparse.csr_matrix(entries, (block.shape[0], len(vocabulary)))
