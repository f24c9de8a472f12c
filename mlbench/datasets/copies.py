"""Finding the rows that are copies of one example, and not just alike by chance."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from mlbench.arrays import Array, Matrix
from mlbench.datasets.schema import FeatureTable

# Equal rows are copies if chance alone would be expected to give one of them fewer twins than this.
_MOST_CHANCE_TWINS = 0.1
# A table of so few different rows, each so common, is in effect a single category.
_FEW_ROWS = 100
_COMMON = 10
_FIRST_BLOCK_WIDTH = 64
_SAMPLED_COLUMNS = 8


def row_keys(table: FeatureTable) -> Array:
    """Hash each row's features to 64 bits. A text's case and spacing do not enter its hash.

    Models store these hashes, so the way that they are computed must never change.
    """
    stored = sparse.csr_matrix(table.matrix, dtype=float, copy=True)
    stored.sum_duplicates()
    stored.eliminate_zeros()
    columns = stored.indices.astype("<i8")
    values = np.where(np.isnan(stored.data), np.inf, stored.data).astype("<f8")
    texts = [()] * len(table) if table.texts is None else table.texts.tolist()
    digests = []
    for (start, end), cells in zip(pairwise(stored.indptr.tolist()), texts, strict=True):
        digest = hashlib.blake2b(columns[start:end].tobytes(), digest_size=8)
        digest.update(values[start:end].tobytes())
        for text in cells:
            digest.update(" ".join(_words(text)).encode(errors="replace") + b"\n")
        digests.append(digest.digest())
    return np.frombuffer(b"".join(digests), "<u8")


def find_copies(table: FeatureTable) -> Array | None:
    """Give each row the position of its first copy, which may be itself, or None if none has one.

    Copies have the same features, whatever their labels. Rows that agree by chance are separate
    examples: new rows will agree with them just as often, so a model may fairly learn them.
    """
    _, first, kind, sizes = np.unique(
        _kinds_of_rows(table), return_index=True, return_inverse=True, return_counts=True
    )
    repeated = np.flatnonzero(sizes > 1)
    if not repeated.size or _has_few_possible_rows(table, first):
        return None
    is_copied = np.zeros(len(sizes), bool)
    is_copied[repeated] = are_distinctive(table, first[repeated])
    if not is_copied.any():
        return None
    return np.where(is_copied[kind], first[kind], np.arange(len(table)))


def have_copies(copies: Array) -> Array:
    """Mark the rows that share their number in `copies` with another of these rows."""
    _, kind, sizes = np.unique(copies, return_inverse=True, return_counts=True)
    return sizes[kind] > 1


def are_distinctive(table: FeatureTable, rows: Array) -> Array:
    """Mark those of these rows that chance would seldom repeat in a table of this size.

    A row's chance is the product of its values' and its words' frequencies in the other rows.
    """
    log_twins = np.full(len(rows), np.log(max(len(table) - 1, 1)))
    bar = np.log(_MOST_CHANCE_TWINS)
    is_empty = sparse.csr_matrix(table.matrix[rows]).getnnz(axis=1) == 0
    for texts in () if table.texts is None else table.texts.T:
        words = [_words(text) for text in texts]
        log_twins += _log_chance_of_texts(words, rows)
        is_empty &= np.array([not words[row] for row in rows], bool)
    # Each column only lowers the chance, so the first few of a wide table usually settle it.
    start, width = 0, _FIRST_BLOCK_WIDTH
    while start < table.values.shape[1] and (log_twins[~is_empty] >= bar).any():
        log_twins += _log_chance_of_values(table.values[:, start : start + width], rows)
        start, width = start + width, 2 * width
    return (log_twins < bar) & ~is_empty


def _kinds_of_rows(table: FeatureTable) -> Array:
    """Give equal rows one key. A few columns tell most dense rows apart, which spares the rest."""
    width = table.values.shape[1]
    if sparse.issparse(table.values) or width <= _FIRST_BLOCK_WIDTH:
        return row_keys(table)
    some = list(range(0, width, width // _SAMPLED_COLUMNS))
    keys = row_keys(FeatureTable(table.schema.take(some), table.values[:, some])).copy()
    alike = np.flatnonzero(have_copies(keys))
    keys[alike] = row_keys(table.take(alike))
    return keys


def _has_few_possible_rows(table: FeatureTable, different_rows: Array) -> bool:
    """Catch what a product of frequencies misses: categories that imply each other."""
    if table.texts is not None or len(different_rows) > min(_FEW_ROWS, len(table) / _COMMON):
        return False
    values = np.nan_to_num(sparse.csr_matrix(table.values)[different_rows].data)
    return bool((values == values.round()).all())


def _words(text: str) -> list[str]:
    return unicodedata.normalize("NFKC", text).casefold().split()


def _log_share_of_others(count: Array | int, total: int) -> Array:
    """Return the log of a value's frequency among the others, as if at least one of them had it."""
    return np.log(np.maximum(count - 1, 1) / max(total - 1, 1))


def _log_chance_of_texts(words: Sequence[list[str]], rows: Array) -> Array:
    """Return the log of the chance of drawing each of these rows' length, and then its words."""
    lengths = Counter(map(len, words))
    counts = Counter(word for text in words for word in text)
    n_words = counts.total()
    chances = np.zeros(len(rows))
    for at, row in enumerate(rows):
        own_counts = np.array([counts[word] for word in words[row]], int)
        chances[at] = _log_share_of_others(lengths[len(words[row])], len(words))
        chances[at] += _log_share_of_others(own_counts, n_words).sum()
    return chances


def _log_chance_of_values(values: Matrix, rows: Array) -> Array:
    """Return the log of the chance of drawing each of these rows, column by column."""
    stored = sparse.csr_matrix(values, dtype=float, copy=True)
    stored.eliminate_zeros()
    n_rows = stored.shape[0]
    # One complex number holds a cell's column and value, so that one sort counts both.
    cells = stored.indices + 1j * np.nan_to_num(stored.data, nan=np.finfo(float).max)
    _, kind, counts = np.unique(cells, return_inverse=True, return_counts=True)
    of_zero = _log_share_of_others(n_rows - stored.getnnz(axis=0), n_rows)
    # Start from a row of zeros, and exchange each stored cell's chance for its zero's.
    stored.data = _log_share_of_others(counts[kind], n_rows) - of_zero[stored.indices]
    return of_zero.sum() + np.asarray(stored[rows].sum(axis=1)).ravel()
