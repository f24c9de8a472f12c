"""Candidates from the labels' own texts, which need no training row.

Texts and features meet through their *pieces*: whole words, and the character n-grams that join a
word to its compounds, inflections and cognates. A row has the pieces of its non-zero features.
Each field of a row, such as its title, is matched alone. So is each line of a label's text, which
is a name, a synonym or a description, and the label has its best line's match.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from mlbench._utils.arrays import Array
from mlbench._utils.top_scores import best_of, only_entries, with_values
from mlbench._utils.words import number_items, word_pattern, words_of
from mlbench.solvers.inverted_index import InvertedIndex
from mlbench.solvers.ranking.evidence import Description, Finding
from mlbench.solvers.ranking.pairs import (
    CSR,
    by_field,
    ones_at,
    products_at,
    single_precision,
    union,
    unit_length,
    values_at,
)
from mlbench.solvers.threads import blocks

# For each field, so many labels are proposed by their n-grams, and so many by being mentioned.
_PROPOSED_BY_GRAMS = 12
_PROPOSED_BY_MENTION = 15
_POSTINGS_READ = 5_000
_BLOCK_ROWS = 8192
# A thesaurus tells namesakes apart by a word in brackets, which a row seldom has.
_BRACKETS = re.compile(r"\([^()]*\)|<[^<>]*>|\[[^\[\]]*\]")


def _whole_words(spelling: str) -> list[str]:
    """List the words of a spelling that are known to start and to end in it."""
    return word_pattern().findall(" ".join(spelling.split(" ")[1:-1]))


def _grams(spelling: str, length: int) -> list[str]:
    return [spelling[at : at + length] for at in range(len(spelling) - length + 1)] or [spelling]


# The ways to cut a spelling into pieces. Mentions go by the first, and the search by the second.
_CUTS = (_whole_words, partial(_grams, length=4), partial(_grams, length=6))
_WORDS, _GRAMS = 0, 1


@dataclass(frozen=True)
class Lines:
    """The lines of the labels' texts, cut into one kind of pieces.

    Attributes
    ----------
    shares : CSR matrix of shape (n_lines, n_pieces)
        Each piece's share of a line. A piece that few lines have counts for more.
    owned : CSR matrix of shape (L, n_lines)
        Marks each label's lines.
    """

    shares: CSR
    owned: CSR

    def covered(self, pieces: CSR, pairs: CSR) -> Array:
        """Weigh the shares of each pair's best line by its row's pieces (m × n_pieces)."""
        return products_at(pieces, self.shares, pairs, self.owned)

    def query(self, pieces: CSR) -> CSR:
        """Prepare rows' pieces (m × n_pieces) for `cosines` and `nearest`."""
        return unit_length(with_values(pieces, pieces.data * self._rarities[pieces.indices]))

    def cosines(self, query: CSR, pairs: CSR) -> Array:
        """Return the cosine of each pair's row with its label's nearest line."""
        return products_at(query, self._unit_lines, pairs, self.owned)

    def nearest(self, query: CSR, k: int) -> CSR:
        """Score the labels (m × L) of each row's k nearest lines."""
        return best_of(self._index.largest_products(query, k, _POSTINGS_READ) @ self._owners, k)

    def mentioned(self, pieces: CSR) -> CSR:
        """Mark the labels (m × L) that have a line whose every piece is among a row's."""
        pieces = ones_at(pieces)
        possible = pieces @ self._by_rarest_piece
        is_whole = products_at(pieces, self.shares, possible) > 0.999
        return union([only_entries(possible, is_whole) @ self._owners])

    @cached_property
    def sizes(self) -> Array:
        """The mean number of pieces in each label's lines."""
        return self.owned @ self.shares.getnnz(axis=1) / self.owned.getnnz(axis=1).clip(1)

    @cached_property
    def _owners(self) -> CSR:
        return self.owned.T.tocsr()

    @cached_property
    def _by_rarest_piece(self) -> CSR:
        return ones_at(best_of(self.shares, 1)).T.tocsr()

    @cached_property
    def _rarities(self) -> Array:
        return _rarities(self.shares)

    @cached_property
    def _unit_lines(self) -> CSR:
        return unit_length(self.shares)

    @cached_property
    def _index(self) -> InvertedIndex:
        return InvertedIndex(self._unit_lines)


@dataclass(frozen=True)
class LabelTexts:
    """How well the labels' texts match a row, and how often such a match was right in training.

    Attributes
    ----------
    owned, of_lines
        The labels' lines, and for each cut their pieces' shares, as `Lines` has them.
    of_features : list of CSR matrices of shape (d, n_pieces)
        For each cut, marks each feature's pieces.
    field_starts : ndarray of shape (n_fields + 1,)
        Where the features of each field start, and where the last end.
    hits, misses : ndarray of shape (n_fields, L)
        The training rows whose field has every word of one of a label's lines, and which have the
        label or lack it.
    """

    owned: CSR
    of_lines: list[CSR]
    of_features: list[CSR]
    field_starts: Array
    hits: Array
    misses: Array

    @classmethod
    def spell(cls, texts: Sequence[str], spellings: Sequence[Sequence[str]]) -> "LabelTexts":
        """Relate the labels' texts to the features, given as in `TrainingRows.spellings`."""
        owned, lines = number_items(map(_lines, texts))
        terms, distinct = number_items([term] for term in chain.from_iterable(spellings))
        of_lines, of_features = [], []
        for cut in _CUTS:
            shares, pieces = _shares_of_pieces(lines, cut)
            of_lines.append(shares)
            of_features.append(ones_at(terms @ _known_pieces(distinct, cut, pieces)))
        field_starts = starts_of_fields(spellings)
        none = np.zeros((len(spellings), len(texts)), np.int32)
        return cls(single_precision(owned), of_lines, of_features, field_starts, none, none)

    def fit(self, X: CSR, Y: CSR) -> "LabelTexts":
        """Count the right and the wrong mentions of each label in these rows (n × d, n × L)."""
        hits, mentions = np.zeros_like(self.hits), np.zeros_like(self.hits)
        for rows in blocks(X.shape[0], _BLOCK_ROWS):
            for field, terms in enumerate(self._fields(X[rows])):
                mentioned = self.words.mentioned(terms @ self.of_features[_WORDS])
                mentions[field] += mentioned.getnnz(axis=0)
                hits[field] += mentioned.multiply(Y[rows]).getnnz(axis=0)
        return replace(self, hits=hits, misses=mentions - hits)

    @cached_property
    def _cuts(self) -> list[Lines]:
        return [Lines(shares, self.owned) for shares in self.of_lines]

    @property
    def words(self) -> Lines:
        """The labels' texts as whole words."""
        return self._cuts[_WORDS]

    @property
    def grams(self) -> Lines:
        """The labels' texts as short n-grams."""
        return self._cuts[_GRAMS]

    @cached_property
    def of_labels(self) -> CSR:
        """The words and n-grams that several labels share (L × n_pieces), with unit length."""
        pieces = self.owned @ sparse.hstack([self.words.shares, self.grams.shares], "csr")
        n_labels_with = pieces.getnnz(axis=0)
        is_shared = n_labels_with > 1
        rarities = np.log((1 + pieces.shape[0]) / n_labels_with[is_shared])
        return unit_length(ones_at(pieces[:, is_shared]).multiply(rarities))

    def find(self, X: CSR) -> Finding:
        """Propose labels for rows of unit length (m × d)."""
        # For each field and each cut, the weight of each piece in each row.
        fields = [[terms @ pieces for pieces in self.of_features] for terms in self._fields(X)]
        queries = [self.grams.query(cuts[_GRAMS].sqrt()) for cuts in fields]
        proposals = [self.grams.nearest(query, _PROPOSED_BY_GRAMS) for query in queries]
        for field, cuts in enumerate(fields):
            mentioned = self.words.mentioned(cuts[_WORDS])
            precisions = self._precisions(field, mentioned.indices)
            proposals.append(best_of(with_values(mentioned, precisions), _PROPOSED_BY_MENTION))
        proposed = union(proposals)

        def describe(candidates: CSR, leaders: CSR) -> Description:
            labels = candidates.indices
            read = [self.grams.cosines(query, candidates) for query in queries]
            score = np.mean(read, axis=0)
            learnt = [self.hits[:, labels].max(axis=0)]
            for field, cuts in enumerate(fields):
                both = zip(self._cuts, cuts, strict=True)
                coverages = [lines.covered(ones_at(pieces), candidates) for lines, pieces in both]
                prominence = self.words.covered(cuts[_WORDS], candidates)
                read += [*coverages, prominence, self.misses[field, labels]]
                precisions = self._precisions(field, labels)
                learnt += [precisions, precisions * coverages[_GRAMS] ** 4]
            # A text that is like the leaders' may be another such label, or a part of one's name.
            likeness = products_at(leaders @ self.of_labels, self.of_labels, candidates)
            read.append((likeness - values_at(leaders, candidates)).clip(0))
            read += [self.words.sizes[labels], self.grams.sizes[labels]]
            return Description(score, learnt, read)

        scores = np.mean([self.grams.cosines(query, proposed) for query in queries], axis=0)
        return Finding(with_values(proposed, scores), describe, by_text=True)

    def _fields(self, X: CSR) -> list[CSR]:
        """Part the positive entries by field. Each part keeps the width of X."""
        return by_field(only_entries(X, X.data > 0), self.field_starts)

    def _precisions(self, field: int, labels: Array) -> Array:
        """Estimate the chance that a mention of each label is right."""
        hits = self.hits[field, labels]
        return (hits + 0.3) / (hits + self.misses[field, labels] + 1)


def starts_of_fields(spellings: Sequence[Sequence[str]]) -> Array:
    """Return where the features of each field start, and where the last end."""
    return np.cumsum([0, *map(len, spellings)])


def _lines(text: str) -> list[str]:
    """Spell each line of a label's text as features are spelt, with and without its brackets."""
    lines = text.splitlines()
    words = map(words_of, [*lines, *(_BRACKETS.sub(" ", line) for line in lines)])
    return list(dict.fromkeys(f" {' '.join(line)} " for line in words if line))


def _rarities(marks: CSR) -> Array:
    return np.log(1 + marks.shape[0] / marks.getnnz(axis=0).clip(1))


def _shares_of_pieces(
    lines: Iterable[str], cut: Callable[[str], list[str]]
) -> tuple[CSR, list[str]]:
    """Return lines × pieces, whose rows sum to 1, and the pieces."""
    shares, pieces = number_items(map(cut, lines))
    shares.sum_duplicates()
    shares.data = _rarities(shares)[shares.indices]
    return single_precision(normalize(shares, "l1") if shares.nnz else shares), pieces


def _known_pieces(
    spellings: Sequence[str], cut: Callable[[str], list[str]], pieces: Sequence[str]
) -> CSR:
    """Count those of each spelling's pieces that are among the given ones."""
    known = frozenset(pieces).__contains__
    # The first list numbers the pieces in their order.
    counts, _ = number_items(chain([pieces], (filter(known, cut(term)) for term in spellings)))
    return counts[1:]
