"""Products of rows' vectors with a table of vectors, a block at a time.

A table may be in half precision. No more than a block of it is ever converted.
"""

from functools import partial

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench._utils.top_scores import rows_of_entries
from mlbench.solvers.ranking.pairs import CSR, without_empty_columns
from mlbench.solvers.threads import blocks, for_each

# So many of a table's vectors are taken at a time, and multiplied by so many queries.
BLOCK_VECTORS = 8192
_BLOCK_QUERIES = 256
_BLOCK_PAIRS = 1024


def normalised(vectors: Array) -> tuple[Array, Array]:
    """Return the rows with unit length, and a column of their norms. A row of zeros stays so."""
    norms = np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[:, None]
    return vectors / norms, norms


def dense_products_at(queries: Array, table: Array, pairs: CSR) -> Array:
    """Return the entries of `queries @ table.T` (m × d, n × d) at the pairs (m × n)."""
    rows, products = rows_of_entries(pairs), np.empty(pairs.nnz, np.float32)
    for part in blocks(pairs.nnz, _BLOCK_PAIRS):
        products[part] = np.vecdot(queries[rows[part]], table[pairs.indices[part]])
    return products


def weighted_sums(weights: CSR, table: Array) -> Array:
    """Return `weights @ table` (m × n, n × d), in single precision."""
    weights, used = without_empty_columns(weights)
    by_column = weights.astype(np.float32).tocsc()
    sums = np.zeros((weights.shape[0], table.shape[1]), np.float32)
    for part in blocks(len(used), BLOCK_VECTORS):
        sums += by_column[:, part] @ table[used[part]].astype(np.float32)
    return sums


def largest_dense_products(queries: Array, table: Array, k: int) -> CSR:
    """Keep the k largest entries in each row of `queries @ table.T` (m × d, n × d), if positive."""
    columns = np.zeros((len(queries), 0), np.int32)
    products = np.zeros((len(queries), 0), np.float32)
    for part in blocks(len(table), BLOCK_VECTORS):
        search = partial(_search, queries, table[part].astype(np.float32), k)
        new_columns, new_products = zip(
            *for_each(search, blocks(len(queries), _BLOCK_QUERIES)), strict=True
        )
        columns = np.hstack([columns, part.start + np.vstack(new_columns)])
        products = np.hstack([products, np.vstack(new_products)])
        best = np.argsort(-products, axis=1, kind="stable")[:, :k]
        columns = np.take_along_axis(columns, best, axis=1)
        products = np.take_along_axis(products, best, axis=1)

    rows, places = np.nonzero(products > 0)
    entries = products[rows, places], (rows, columns[rows, places])
    return sparse.csr_matrix(entries, (len(queries), len(table)))


def _search(queries: Array, vectors: Array, k: int, rows: slice) -> tuple[Array, Array]:
    """Return the positions of the k vectors with the largest products, and those products."""
    from mlbench.solvers.compiled.selection import select_nearest

    products = queries[rows] @ vectors.T
    nearest = np.zeros((len(products), min(k, len(vectors))), np.int32)
    select_nearest(products, np.zeros(len(vectors)), nearest)
    return nearest, np.take_along_axis(products, nearest, axis=1)
