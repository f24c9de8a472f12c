"""Products of chosen pairs of sparse rows.

A sparse matrix is passed as a tuple of its `indptr`, its `indices` and, if they matter, its `data`.
"""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel


@kernel
def best_products(
    queries: tuple, known: tuple, owned: tuple, pairs: tuple, n_terms: int, out: Array
) -> None:
    """Give each pair (query, owner) the query's largest product with a known row of that owner."""
    query_starts, query_terms, query_weights = queries
    known_starts, known_terms, known_weights = known
    owner_starts, owned_rows = owned
    pair_starts, owners = pairs
    dense_query = np.zeros(n_terms, np.float32)
    for query in range(len(pair_starts) - 1):
        for at in range(query_starts[query], query_starts[query + 1]):
            dense_query[query_terms[at]] += query_weights[at]
        for pair in range(pair_starts[query], pair_starts[query + 1]):
            owner = owners[pair]
            for place in range(owner_starts[owner], owner_starts[owner + 1]):
                row, product = owned_rows[place], np.float32(0)
                # An unsigned index needs no check for a negative one.
                for at in range(np.uint64(known_starts[row]), np.uint64(known_starts[row + 1])):
                    product += known_weights[at] * dense_query[np.uint32(known_terms[at])]
                if place == owner_starts[owner] or product > out[pair]:
                    out[pair] = product
        for at in range(query_starts[query], query_starts[query + 1]):
            dense_query[query_terms[at]] = 0
