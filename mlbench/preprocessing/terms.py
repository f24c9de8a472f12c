"""Counting the terms of texts: words, pairs of words, and pieces of words.

Counting learns nothing, since a row's counts depend on its own text alone. So rows are counted
once, and every fold takes its share of them.

Terms are handled as integers that sort as their spellings do, and are spelt only on request.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import repeat
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench._utils.words import find_words, number_items, plain
from mlbench.data.copies import find_copies, quick_row_keys
from mlbench.data.schema import FeatureTable, Schema

# A string takes far more memory than a count, so only so many terms are spelt at a time.
_TERMS_AT_ONCE = 100_000


@dataclass(frozen=True)
class TermCounts:
    """How often each row has each term.

    Attributes
    ----------
    matrix : CSR matrix of shape (n_rows, n_terms)
        The counts, with sorted indices. The terms are in the order of their spellings, and some may
        be in none of these rows.
    spell : callable
        It lists the spellings of the terms at some positions.
    """

    matrix: sparse.csr_matrix
    spell: Callable[[Array], list[str]]

    def look_up(self, numbers: Mapping[str, int]) -> Array:
        """Give each term its entry in `numbers`, or -1 if it has none or if no row has the term."""
        found = np.full(self.matrix.shape[1], -1, np.int32)
        is_present = np.zeros(len(found), bool)
        is_present[self.matrix.indices] = True
        present = np.flatnonzero(is_present)
        for start in range(0, len(present), _TERMS_AT_ONCE):
            positions = present[start : start + _TERMS_AT_ONCE]
            entries = map(numbers.get, self.spell(positions), repeat(-1))
            found[positions] = np.fromiter(entries, np.int32, len(positions))
        return found


class Analysis(NamedTuple):
    """How texts become two blocks of terms: one of words, and one of pieces of words.

    The texts of `columns` are read as one. Pairs of neighbouring words count too if `has_pairs`,
    and the pieces have any of the `piece_lengths`.
    """

    columns: tuple[int, ...]
    has_pairs: bool
    piece_lengths: tuple[int, ...]


class CountedTexts:
    """Rows × columns of text, which are counted when first asked for, and then never again.

    What `take` returns shares that work, but tells of its own rows alone.
    """

    def __init__(self, cells: Array) -> None:
        self._cells = np.asarray(np.frompyfunc(plain, 1, 1)(cells))
        self._rows: Array | None = None  # which stands for all
        self._counts: dict[Analysis, tuple[TermCounts, TermCounts]] = {}
        self._keys: dict[int, Array] = {}

    def __len__(self) -> int:
        return len(self._cells if self._rows is None else self._rows)

    @property
    def n_columns(self) -> int:
        return int(self._cells.shape[1])

    def take(self, rows: Array) -> "CountedTexts":
        """Return the rows at these positions."""
        taken = copy(self)
        taken._rows = rows if self._rows is None else self._rows[rows]
        return taken

    def column(self, at: int) -> Array:
        """Return a column's texts, in their plain form."""
        return self._own_rows(self._cells[:, at])

    def counts(self, analysis: Analysis) -> tuple[TermCounts, TermCounts]:
        """Return the counts of words, and those of pieces."""
        if analysis not in self._counts:
            columns = [self._cells[:, at] for at in analysis.columns]
            texts = map(" ".join, zip(*columns, strict=True))
            self._counts[analysis] = count_terms(texts, analysis.has_pairs, analysis.piece_lengths)
        words, pieces = self._counts[analysis]
        return (
            replace(words, matrix=self._own_rows(words.matrix)),
            replace(pieces, matrix=self._own_rows(pieces.matrix)),
        )

    def copies(self, at: int) -> Array | None:
        """Find the copies among these rows, as `find_copies` does, by one column's texts alone."""
        if at not in self._keys:
            self._keys[at] = quick_row_keys(_table_of(self._cells[:, at]))
        return find_copies(_table_of(self.column(at)), self._own_rows(self._keys[at]))

    def _own_rows(self, of_all: Array | sparse.csr_matrix) -> Array | sparse.csr_matrix:
        return of_all if self._rows is None else of_all[self._rows]


def _table_of(texts: Array) -> FeatureTable:
    return FeatureTable(Schema((), texts=("text",)), np.empty((len(texts), 0)), texts[:, None])


def count_terms(
    texts: Iterable[str], has_pairs: bool, piece_lengths: Sequence[int]
) -> tuple[TermCounts, TermCounts]:
    """Count the words of plain texts, with any pairs, and the pieces of the given lengths.

    A token is whatever lies between spaces, such as "it's" or "(red)". No word or piece spans two
    tokens, so each distinct token is cut up once, however common it is.
    """
    occurrences, tokens = number_items(map(str.split, texts), np.int32)
    words_in_tokens, words = _cut_into_words(tokens)
    if has_pairs:
        of_words = _count_words_and_pairs(occurrences, words_in_tokens, words)
    else:
        of_words = TermCounts(_totals(occurrences, words_in_tokens), lambda at: words[at].tolist())
    if not piece_lengths:
        nothing = sparse.csr_matrix((occurrences.shape[0], 0), dtype=np.uint8)
        return of_words, TermCounts(nothing, lambda at: [])
    pieces_in_tokens, spell = _cut_into_pieces(tokens, piece_lengths)
    return of_words, TermCounts(_totals(occurrences, pieces_in_tokens), spell)


def _totals(occurrences: sparse.csr_matrix, in_tokens: sparse.spmatrix) -> sparse.csr_matrix:
    """Multiply rows × tokens by tokens × terms."""
    # Converting a product by columns sorts each row's terms, far more quickly than a sort would.
    by_term = _summed_by_column(occurrences) @ _summed_by_column(in_tokens)
    return _compact(by_term).tocsr()


def _summed_by_column(matrix: sparse.spmatrix) -> sparse.csc_matrix:
    by_column = matrix.tocsc()
    by_column.sum_duplicates()
    return by_column


def _compact(counts: sparse.spmatrix) -> sparse.spmatrix:
    """Hold the counts in as few bytes as the greatest needs, in place."""
    counts.data = counts.data.astype(np.min_scalar_type(counts.data.max(initial=0)))
    return counts


def _cut_into_words(tokens: Sequence[str]) -> tuple[sparse.csr_matrix, Array]:
    """Return tokens × words, with each token's entries in their order, and the sorted words."""
    in_tokens, words = number_items(map(find_words, tokens), np.int32)
    order = np.array(sorted(range(len(words)), key=words.__getitem__), int)
    ranks = np.empty(len(words), in_tokens.indices.dtype)
    ranks[order] = np.arange(len(words))
    in_tokens.indices = ranks[in_tokens.indices]
    return in_tokens, np.array(words, object)[order]


def _count_words_and_pairs(
    occurrences: sparse.csr_matrix, words_in_tokens: sparse.csr_matrix, words: Array
) -> TermCounts:
    # All the rows' words, one after another, and the place at which each row starts.
    by_occurrence = words_in_tokens[occurrences.indices]
    sequence, row_starts = by_occurrence.indices, by_occurrence.indptr[occurrences.indptr]
    del by_occurrence

    # A term's key has two digits: its first word, and 1 + its second, or 0 if it has none. A space
    # sorts before any letter, so the keys sort as the spellings do.
    base = len(words) + 1
    starts_a_row = np.zeros(len(sequence) + 1, bool)
    starts_a_row[row_starts] = True
    ends_a_row = starts_a_row[1:]
    all_keys = np.concatenate([np.arange(len(words)), sequence], dtype=np.int64) * base
    all_keys[len(words) : -1] += np.where(ends_a_row[:-1], 0, sequence[1:] + 1)
    keys, terms = _distinct(all_keys)
    del all_keys

    # Each word gives two entries: itself, and the pair that it starts. A row's last starts none.
    entries = np.column_stack([terms[sequence], terms[len(words) :]])
    ones = np.ones(entries.shape, np.int32)
    ones[ends_a_row, 1] = 0
    shape = len(row_starts) - 1, len(keys)
    counts = sparse.csr_matrix((ones.ravel(), entries.ravel(), row_starts * np.int64(2)), shape)
    counts.sum_duplicates()
    endings = np.concatenate([np.array([""], object), " " + words])

    def spell(positions: Array) -> list[str]:
        first, second = np.divmod(keys[positions], base)
        return (words[first] + endings[second]).tolist()

    return TermCounts(_compact(counts), spell)


def _cut_into_pieces(
    tokens: Sequence[str], piece_lengths: Sequence[int]
) -> tuple[sparse.coo_matrix, Callable[[Array], list[str]]]:
    """Return tokens × pieces, and what spells the pieces.

    A token is cut with a space on either side. If it is too short for any piece, it is one itself.
    """
    text = f" {'  '.join(tokens)} " if tokens else ""
    sizes = np.fromiter(map(len, tokens), int, len(tokens)) + 2
    ends = np.cumsum(sizes)
    token_at = np.repeat(np.arange(len(tokens), dtype=np.int32), sizes)
    characters_left = ends[token_at] - np.arange(len(text))

    # Each occurrence of a piece is a start in that text, and a length.
    is_short = sizes < min(piece_lengths)
    all_starts, all_lengths = [(ends - sizes)[is_short]], [sizes[is_short].astype(np.int8)]
    for length in piece_lengths:
        all_starts.append(np.flatnonzero(characters_left >= length))
        all_lengths.append(np.full(len(all_starts[-1]), length, np.int8))
    starts, lengths = np.concatenate(all_starts), np.concatenate(all_lengths)
    del all_starts, characters_left

    keys, pieces = _distinct(_keys_of_pieces(text, starts, lengths))
    entries = np.ones(len(pieces), np.int32), (token_at[starts], pieces)
    # Any one of a piece's occurrences can spell it.
    example = np.empty(len(keys), int)
    example[pieces] = np.arange(len(pieces))
    starts, lengths = starts[example], lengths[example]

    def spell(positions: Array) -> list[str]:
        first = starts[positions]
        spans = zip(first.tolist(), (first + lengths[positions]).tolist(), strict=True)
        return [text[start:end] for start, end in spans]

    return sparse.coo_matrix(entries, (len(tokens), len(keys))), spell


def _keys_of_pieces(text: str, starts: Array, lengths: Array) -> Array:
    """Write pieces of a text as integers, with a digit for each character and 0 past the end."""
    alphabet, ranks = _distinct(np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4"))
    digits, base = ranks + 1, len(alphabet) + 1
    keys, n_possible = np.zeros(len(starts), np.int64), 1
    for offset in range(lengths.max(initial=0)):
        # Five digits overflow with an alphabet as large as Han, unless the first are renumbered.
        if n_possible * base > np.iinfo(np.int64).max:
            beginnings, renumbered = _distinct(keys)
            keys, n_possible = renumbered.astype(np.int64), len(beginnings)
        keys *= base
        keys += digits[offset:].take(starts, mode="clip") * (offset < lengths)
        n_possible *= base
    return keys


def _distinct(keys: Array) -> tuple[Array, Array]:
    """Return the sorted distinct keys, and each key's place among them.

    It is `np.unique` with `return_inverse`, in less time and memory.
    """
    n_bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + n_bits < 64:
        # Sorting keys that carry their positions in their low bits is quicker than `argsort`.
        ascending = keys.astype(np.int64) << n_bits
        ascending |= np.arange(len(keys))
        ascending.sort()
        order = ascending & (2**n_bits - 1)
        ascending >>= n_bits
    else:
        order = keys.argsort()
        ascending = keys[order]
    is_new = np.ones(len(keys), bool)
    np.not_equal(ascending[1:], ascending[:-1], out=is_new[1:])
    distinct = ascending[is_new]
    del ascending
    places = np.empty(len(keys), np.int32 if n_bits < 32 else np.int64)
    places[order] = np.cumsum(is_new, dtype=places.dtype) - 1
    return distinct, places
