"""Searching an inverted index for the rows with the largest products.

A sparse matrix is passed as a tuple of its `indptr`, `indices` and single-precision `data`.
"""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel

# A term's postings are read so many at a time, before the next term is chosen.
_CHUNK = 64
_LOW_BITS = 2**32 - 1
_NO_KEY = -(2**63)


@kernel(inline="always")
def _key(value: float, position: int) -> np.int64:
    """Pack both into an integer that rises with the value, and then falls with the position."""
    bits = np.int64(np.float32(value).view(np.int32))
    if bits < 0:
        bits ^= 2**31 - 1  # the bits of negative numbers run the other way
    return (bits << 32) | (_LOW_BITS - position)


@kernel(inline="always")
def _position(key: int) -> int:
    """Return the position that `_key` packed."""
    return _LOW_BITS - (key & _LOW_BITS)


@kernel
def _replace_least(heap: Array, key: int) -> None:
    """Put a key in place of the least one of a binary heap, whose least key comes first."""
    place, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap):
            child += heap[child + 1] < heap[child]
        if heap[child] >= key:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = key


@kernel
def _add_postings(
    postings: tuple, terms: Array, weights: Array, budget: int, sums: Array, reached: Array
) -> tuple[int, bool]:
    """Add to `sums` the largest contributions to one query's products, up to about `budget`.

    Returns the number of rows listed in `reached`, and whether every posting was read.
    """
    starts, rows, values = postings
    cursors = starts[terms]
    # The term whose next posting contributes most has the least key. A spent term has key 0.
    heap = np.full(len(terms) + 1, _NO_KEY)
    for slot in range(len(terms)):
        key = 0
        if cursors[slot] < starts[terms[slot] + 1]:
            key = -_key(abs(weights[slot] * values[cursors[slot]]), slot)
        _replace_least(heap, key)
    _replace_least(heap, 0)

    n_reached = 0
    while heap[0] and budget > 0:
        slot = _position(-heap[0])
        first, end = cursors[slot], starts[terms[slot] + 1]
        stop = min(first + _CHUNK, end)
        weight = weights[slot]
        for at in range(np.uint64(first), np.uint64(stop)):
            row = np.uint32(rows[at])  # an unsigned index needs no check for a negative one
            reached[np.uint64(n_reached)] = row
            n_reached += sums[row] == 0
            sums[row] += weight * values[at]
        budget -= stop - first
        cursors[slot] = stop
        _replace_least(heap, -_key(abs(weight * values[stop]), slot) if stop < end else 0)
    return n_reached, heap[0] == 0


@kernel
def _take_best(sums: Array, reached: Array, count: int) -> Array:
    """Return the keys of the `count` rows with the largest sums, and set the sums back to zero."""
    heap = np.full(count, _NO_KEY)
    for row in reached:
        key = _key(sums[row], row)
        if key > heap[0] and sums[row]:
            _replace_least(heap, key)
        sums[row] = 0
    return heap[heap != _NO_KEY]


@kernel(inline="always")
def _product(known: tuple, row: int, query: Array) -> np.float32:
    """Return the product of one known row with a dense query, rounded to single precision."""
    starts, terms, values = known
    total = 0.0
    for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
        total += values[at] * query[np.uint32(terms[at])]
    return np.float32(total)


@kernel
def search(
    known: tuple,
    postings: tuple,
    queries: tuple,
    budget: int,
    n_candidates: int,
    best_rows: Array,
    best_products: Array,
) -> None:
    """Fill `best_rows` and `best_products` (m × k, zero at first) for m queries, largest first.

    `known` is CSR and `postings` is the same matrix as CSC, each term's heaviest postings first.
    Where the budget cuts the search short, the best `n_candidates` rows are scored again in full.
    """
    starts, all_terms, all_weights = queries
    k = best_rows.shape[1]
    sums = np.zeros(len(known[0]) - 1, np.float32)
    reached = np.empty(budget + _CHUNK, np.uint32)
    dense_query = np.zeros(len(postings[0]) - 1, np.float32)
    products = np.empty(n_candidates, np.float32)
    for query in range(len(best_rows)):
        terms = all_terms[starts[query] : starts[query + 1]]
        weights = all_weights[starts[query] : starts[query + 1]]
        n_reached, is_complete = _add_postings(postings, terms, weights, budget, sums, reached)
        candidates = _take_best(sums, reached[:n_reached], k if is_complete else n_candidates)

        for slot in range(len(terms)):
            dense_query[terms[slot]] = weights[slot]
        for place in range(len(candidates)):
            row = _position(candidates[place])
            products[place] = _product(known, row, dense_query)
            candidates[place] = _key(products[place], row) if products[place] else _NO_KEY
        for term in terms:
            dense_query[term] = 0

        order = np.argsort(candidates)[::-1]
        for rank in range(min(k, len(order))):
            if candidates[order[rank]] != _NO_KEY:
                best_rows[query, rank] = _position(candidates[order[rank]])
                best_products[query, rank] = products[order[rank]]


@kernel
def sort_postings(starts: Array, rows: Array, values: Array) -> None:
    """Sort in place, by falling magnitude, the postings of terms. Equal ones keep their order."""
    for term in range(len(starts) - 1):
        first, end = starts[term], starts[term + 1]
        if end - first < 2:
            continue
        order = _by_falling_magnitude(values[first:end])
        old_rows, old_values = rows[first:end].copy(), values[first:end].copy()
        for place in range(end - first):
            rows[first + place] = old_rows[order[place]]
            values[first + place] = old_values[order[place]]


@kernel
def _by_falling_magnitude(values: Array) -> Array:
    """Return the stable order, by a radix sort of the bits: several times as quick as `argsort`."""
    keys = ~values.view(np.uint32) & np.uint32(2**31 - 1)
    order, next_order = np.arange(len(keys)), np.empty(len(keys), np.int64)
    for shift in range(0, 32, 8):
        places = np.zeros(257, np.int64)
        for key in keys:
            places[((key >> shift) & 255) + 1] += 1
        for digit in range(256):
            places[digit + 1] += places[digit]
        for at in order:
            digit = (keys[at] >> shift) & 255
            next_order[places[digit]] = at
            places[digit] += 1
        order, next_order = next_order, order
    return order
