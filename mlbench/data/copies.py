"""Finding the rows that are copies of one example, and not just alike by chance."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench._utils.words import plain
from mlbench.data.schema import FeatureTable

# Equal rows are copies if chance alone would be expected to give one of them fewer twins than this.
_MOST_CHANCE_TWINS = 0.1
# A table of so few different rows, each so common, is in effect a single category.
_FEW_ROWS = 100
_COMMON = 10
# Whole numbers that differ in this share of the rows may be serial numbers, or times. They are
# looked for only in a table of at most so many columns.
_SERIAL = 0.9
_WIDEST_WITH_SERIALS = 64
# A count of repeats must stand out by so many standard deviations.
_DEVIATIONS = 2.5
# These only save work: the columns whose chances are taken first, the columns and the words that
# tell most rows apart, and the multiplier that mixes those columns' bits.
_FIRST_BLOCK_WIDTH = 64
_SAMPLED_COLUMNS = 8
_FIRST_WORDS = 12
_ODD_NUMBER = np.uint64(0x9E3779B97F4A7C15)
# Hashing copies the values three times over, so it takes only so many rows at a time.
_ROWS_AT_ONCE = 10_000
_TEXTS_AT_ONCE = 32


def row_keys(table: FeatureTable) -> Array:
    """Hash each row's features to 64 bits. A text's case and spacing do not enter its hash.

    Models store these hashes, so the way that they are computed must never change.
    """
    matrix = table.matrix.tocsr() if sparse.issparse(table.matrix) else table.matrix
    digests = []
    for start in range(0, len(table), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        digests.append(_digests(matrix[rows], None if table.texts is None else table.texts[rows]))
    return np.frombuffer(b"".join(digests), "<u8")


def _digests(matrix: Matrix, text_cells: Array | None) -> bytes:
    stored = sparse.csr_matrix(matrix, dtype=float, copy=True)
    stored.sum_duplicates()
    stored.eliminate_zeros()
    # A column's number and a value have eight bytes each.
    columns = stored.indices.astype("<i8").tobytes()
    values = np.where(np.isnan(stored.data), np.inf, stored.data).astype("<f8").tobytes()
    spans = pairwise((8 * stored.indptr.astype(np.int64)).tolist())
    texts = [()] * matrix.shape[0] if text_cells is None else text_cells.tolist()
    digests = []
    for (start, end), cells in zip(spans, texts, strict=True):
        digest = hashlib.blake2b(columns[start:end] + values[start:end], digest_size=8)
        for text in cells:
            digest.update(_spelling(_words(text)) + b"\n")
        digests.append(digest.digest())
    return b"".join(digests)


def count_repeated_rows(training: FeatureTable, test: FeatureTable) -> int:
    """Count the test rows whose features equal those of some training row."""
    if training.texts is not None and test.texts is not None:
        # Only the rows that begin as some row of the other table does are hashed whole.
        at = _shortest_column(training.texts)
        of_training = _keys_of_beginnings(training.texts[:, at])
        of_test = _keys_of_beginnings(test.texts[:, at])
        training = training.take(np.flatnonzero(np.isin(of_training, of_test)))
        test = test.take(np.flatnonzero(np.isin(of_test, of_training)))
    return int(np.isin(row_keys(test), row_keys(training)).sum())


def find_copies(table: FeatureTable, keys: Array | None = None) -> Array | None:
    """Give each row the position of its first copy, which may be itself, or None if none has one.

    Copies have the same features, or differ only in dates and serial numbers, or have the same
    texts. Their labels play no part. Rows that agree by chance are separate examples: new rows
    will agree with them just as often, so a model may fairly learn them.

    `keys` spare some work: they are these rows' `quick_row_keys`, here or in a larger table.
    """
    parts = list(_parts_that_copies_share(table))
    # Every part has all the texts, so their beginnings are hashed once.
    beginnings = _beginnings(table) if parts else None
    if keys is None:
        keys = quick_row_keys(table, beginnings)
    found = [_equal_rows(table, keys, is_part=False)]
    for part in parts:
        found.append(_equal_rows(part, quick_row_keys(part, beginnings), is_part=True))
    numberings = [numbers for numbers in found if numbers is not None]
    return first_of_linked(numberings) if numberings else None


def first_of_linked(numberings: Sequence[Array]) -> Array:
    """Join the rows that share a number in any numbering. Give each the first that it joins."""
    from scipy.sparse.csgraph import connected_components  # slow to import, and seldom needed

    n_rows = len(numberings[0])
    links = sparse.csr_matrix((n_rows, n_rows))
    for numbers in numberings:
        _, first, kind = np.unique(numbers, return_index=True, return_inverse=True)
        links += sparse.csr_matrix((np.ones(n_rows), (np.arange(n_rows), first[kind])), links.shape)
    components = connected_components(links, directed=False)[1]
    return np.unique(components, return_index=True)[1][components]


def have_copies(copies: Array) -> Array:
    """Mark the rows that share their number in `copies` with another of these rows."""
    _, kind, sizes = np.unique(copies, return_inverse=True, return_counts=True)
    return sizes[kind] > 1


def has_few_possible_rows(table: FeatureTable) -> bool:
    """Return whether a table of whole numbers and categories is in effect a single category."""
    n_different = len(np.unique(quick_row_keys(table)))
    return _are_few(n_different, len(table)) and _holds_only_whole_numbers(table)


def _are_few(n_different: int, n_rows: int) -> bool:
    return n_different <= min(_FEW_ROWS, n_rows / _COMMON)


def are_distinctive(table: FeatureTable, rows: Array) -> Array:
    """Mark those of these rows that chance would seldom repeat in a table of this size.

    A row's chance is the product of its values' and its words' frequencies in the other rows.
    """
    # The log of each row's expected number of twins: the other rows, times its chance.
    log_twins = np.full(len(rows), np.log(max(len(table) - 1, 1)))
    log_most = np.log(_MOST_CHANCE_TWINS)
    is_empty = _are_empty(table, rows)
    # Counting a column's words is slow, and a long text is rare whatever their counts are.
    columns = list(table.text_columns.values())
    at_most = [np.array(list(map(_most_log_chance, texts[rows]))) for texts in columns]
    for at, texts in enumerate(columns):
        log_twins[log_twins + sum(at_most[at:]) < log_most] = -np.inf
        unsettled = np.isfinite(log_twins) & ~is_empty
        if unsettled.any():
            log_twins[unsettled] += _log_chance_of_texts(texts, rows[unsettled])
    # Each column only lowers the chance, so the first few of a wide table usually settle it.
    start, width = 0, _FIRST_BLOCK_WIDTH
    while start < table.values.shape[1] and (log_twins[~is_empty] >= log_most).any():
        log_twins += _log_chance_of_values(table.values[:, start : start + width], rows)
        start, width = start + width, 2 * width
    return (log_twins < log_most) & ~is_empty


def _parts_that_copies_share(table: FeatureTable) -> Iterator[FeatureTable]:
    """Yield the texts alone, and the table without what each copy gets anew: a date or a number."""
    schema, width = table.schema, table.values.shape[1]
    if table.texts is not None and width:
        yield FeatureTable(schema.take([]), np.zeros((len(table), 0)), table.texts)
    stamps = set(schema.dates)
    if width <= _WIDEST_WITH_SERIALS:
        stamps.update(at for at in range(width) if _may_be_serial(table.values[:, [at]]))
    if 0 < len(stamps) < width:
        others = [at for at in range(width) if at not in stamps]
        yield FeatureTable(schema.take(others), table.values[:, others], table.texts)


def _may_be_serial(column: Matrix) -> bool:
    cells = to_dense(column).ravel()
    is_whole = bool((cells == cells.round()).all())
    return is_whole and len(np.unique(cells)) >= _SERIAL * len(cells)


def _equal_rows(table: FeatureTable, keys: Array, is_part: bool) -> Array | None:
    """Number the rows so that only those which are equal beyond chance share a number.

    Equal rows have equal `keys`. `is_part` says that the table lacks some of the dataset's columns.
    """
    # Equal rows are of one kind. These are each kind's first row, each row's kind, and their sizes.
    _, first, kind, sizes = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    repeated = np.flatnonzero(sizes > 1)
    if not repeated.size:
        return None
    # A product of frequencies misses categories that imply each other, as a town and its state do.
    is_few = _are_few(len(sizes), len(table))
    if is_few and (is_part or _holds_only_whole_numbers(table.take(first))):
        return None

    is_copied = np.zeros(len(sizes), bool)
    is_copied[repeated] = are_distinctive(table, first[repeated])
    # Two examples that agree by chance, and were both copied, give twice the number of rows.
    largest_size = 2 * _times_copied(sizes[~is_copied])
    by_count = np.flatnonzero((sizes > 1) & (sizes <= largest_size))
    is_copied[by_count] |= ~_are_empty(table, first[by_count])
    if not is_copied.any():
        return None
    return np.where(is_copied[kind], first[kind], np.arange(len(table)))


def _times_copied(sizes: Array) -> int:
    """Return the largest number of repeats that is far too common for chance, or else 0.

    `sizes` counts the rows of each kind. Let N(k) kinds have k rows. If rows are drawn
    independently, whatever their chances, the expected counts obey
    N(k)² ≤ N(k - 1) N(k + 1) (k + 1) / k. A table that holds its rows twice has a peak at 2.
    """
    n_kinds = np.bincount(sizes, minlength=sizes.max(initial=1) + 2)
    # A count's square root has a standard deviation of a half.
    at_least = np.maximum(np.sqrt(n_kinds) - _DEVIATIONS / 2, 0) ** 2
    at_most = (np.sqrt(n_kinds) + _DEVIATIONS / 2) ** 2
    k = np.arange(2, len(n_kinds) - 1)
    is_peak = at_least[k] ** 2 > at_most[k - 1] * at_most[k + 1] * (k + 1) / k
    return int(k[is_peak].max(initial=0))


def quick_row_keys(table: FeatureTable, beginnings: Array | None = None) -> Array:
    """Give equal rows one key, which holds only among this table's rows.

    The first words of a text, or a few dense columns, tell most rows apart already. `beginnings`
    are the hashes of those words, if they are known.
    """
    keys = np.zeros(len(table), np.uint64)
    if beginnings is None:
        beginnings = _beginnings(table)
    if beginnings is not None:
        keys = beginnings.copy()
    elif sparse.issparse(table.values):
        return row_keys(table)
    else:
        width = table.values.shape[1]
        for at in range(0, width, max(width // _SAMPLED_COLUMNS, 1)):
            cells = np.nan_to_num(table.values[:, at].astype(float)) + 0.0  # which turns -0 into 0
            keys = (keys ^ keys >> np.uint64(29) ^ cells.view(np.uint64)) * _ODD_NUMBER
    # Only the rows that those columns do not tell apart are hashed whole.
    alike = np.flatnonzero(have_copies(keys))
    keys[alike] = row_keys(table.take(alike))
    return keys


def _beginnings(table: FeatureTable) -> Array | None:
    """Hash the first words of the shortest column of text, if there is any text."""
    if table.texts is None:
        return None
    return _keys_of_beginnings(table.texts[:, _shortest_column(table.texts)])


def _shortest_column(texts: Array) -> int:
    if texts.shape[1] == 1:
        return 0
    return int(np.argmin([sum(map(len, column)) for column in texts.T]))


def _keys_of_beginnings(texts: Array) -> Array:
    """Hash each text's first words. Python's own hash is quick, but differs between processes."""
    keys = []
    for text in texts:
        first_words = plain(text).split(maxsplit=_FIRST_WORDS)[:_FIRST_WORDS]
        keys.append(hash(_spelling(first_words)))
    return np.array(keys, np.int64).view(np.uint64)


def _holds_only_whole_numbers(table: FeatureTable) -> bool:
    values = np.nan_to_num(sparse.csr_matrix(table.values).data)
    return table.texts is None and bool((values == values.round()).all())


def _are_empty(table: FeatureTable, rows: Array) -> Array:
    """Mark those of these rows that have nothing but zeros and blank texts."""
    is_empty = sparse.csr_matrix(table.matrix[rows]).getnnz(axis=1) == 0
    for texts in table.text_columns.values():
        is_empty &= np.array([not _words(text) for text in texts[rows]], bool)
    return is_empty


def _words(text: str) -> list[str]:
    return plain(text).split()


def _spelling(words: list[str]) -> bytes:
    return " ".join(words).encode(errors="replace")


def _log_share_of_others(count: Array | int, total: int) -> Array:
    """Return the log of a value's frequency among the others, as if at least one of them had it."""
    return np.log(np.maximum(count - 1, 1) / max(total - 1, 1))


def _most_log_chance(text: str) -> float:
    """Bound `_log_chance_of_texts` from above, without looking at any other text.

    The frequencies of k different words sum to k / (k - 1) at most, so their product is at most
    (k - 1)^-k. Every other factor is 1 at most.
    """
    n_different = len(set(_words(text)))
    return -n_different * math.log(max(n_different - 1, 1))


def _log_chance_of_texts(texts: Array, rows: Array) -> Array:
    """Return the log of the chance of drawing each of these rows' length, and then its words."""
    own_words = list(map(_words, texts[rows]))
    is_wanted = set(chain.from_iterable(own_words)).__contains__
    lengths: Counter[int] = Counter()
    counts: Counter[str] = Counter()
    # A few texts at a time, since a list of all the words would take ten times the texts' memory.
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        words_by_text = list(map(str.split, map(plain, texts[start : start + _TEXTS_AT_ONCE])))
        lengths.update(map(len, words_by_text))
        counts.update(filter(is_wanted, chain.from_iterable(words_by_text)))
    n_words = sum(length * n_texts for length, n_texts in lengths.items())
    chances = np.zeros(len(rows))
    for at, words in enumerate(own_words):
        own_counts = np.array([counts[word] for word in words], int)
        chances[at] = _log_share_of_others(lengths[len(words)], len(texts))
        chances[at] += _log_share_of_others(own_counts, n_words).sum()
    return chances


def _log_chance_of_values(values: Matrix, rows: Array) -> Array:
    """Return the log of the chance of drawing each of these rows, column by column."""
    stored = sparse.csr_matrix(values, dtype=float, copy=True)
    stored.eliminate_zeros()
    n_rows = stored.shape[0]
    of_zero = _log_share_of_others(n_rows - stored.getnnz(axis=0), n_rows)
    # Only the values that these rows have are counted, which in a large table are few.
    own = stored[rows]
    different, kind = np.unique(_cells_as_numbers(own), return_inverse=True)
    counts = np.zeros(len(different), int)
    for start in range(0, n_rows if own.nnz else 0, _ROWS_AT_ONCE):
        cells = _cells_as_numbers(stored[start : start + _ROWS_AT_ONCE])
        nearest = different.searchsorted(cells).clip(max=len(different) - 1)
        np.add.at(counts, nearest[different[nearest] == cells], 1)
    # Start from a row of zeros, and exchange each stored cell's chance for its zero's.
    own.data = _log_share_of_others(counts[kind], n_rows) - of_zero[own.indices]
    return of_zero.sum() + np.asarray(own.sum(axis=1)).ravel()


def _cells_as_numbers(stored: Matrix) -> Array:
    """Hold each stored cell's column and value in one complex number, so that both sort as one."""
    return stored.indices + 1j * np.nan_to_num(stored.data, nan=np.finfo(float).max)
