"""Each query's largest products with the rows of a sparse matrix, in bounded time.

A column is a term, and its non-zeros are its postings. A query reads the postings that contribute
most to its products first, and stops at a budget: score-at-a-time ranking (Anh, de Kretser and
Moffat, 2001). The best rows so far are then scored in full. So the time is linear in the queries,
however many rows are searched, and no array of queries × rows is ever held.
"""

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.threads import blocks, for_each

# The postings that a query reads, unless the caller says otherwise.
POSTINGS_READ = 20_000
# For each row that is asked for, so many are scored in full.
_CANDIDATES_PER_RESULT = 5
_BLOCK_ROWS = 512


class InvertedIndex:
    """The rows of a matrix, ready to be searched several times. It works in single precision.

    Parameters
    ----------
    known : CSR matrix or ndarray of shape (n, d)
        The rows to search.
    """

    def __init__(self, known: Matrix) -> None:
        self._known = _single_precision_csr(known)
        self._postings = _heaviest_first(self._known.tocsc())

    def search(
        self, queries: Matrix, k: int, budget: int | None = POSTINGS_READ
    ) -> tuple[Array, Array]:
        """Return the positions (m × k) of each query's best rows, best first, and their products.

        The parameters are those of `largest_products`. Where fewer than k rows are found, the
        last places hold the product 0.
        """
        from mlbench.solvers.compiled.inverted_index import search

        if queries.shape[1] != self._known.shape[1]:
            raise ValueError("The queries and the known rows have different numbers of columns.")
        budget = self._known.nnz if budget is None else min(budget, self._known.nnz)
        known, postings = _arrays(self._known), _arrays(self._postings)
        n_candidates = _CANDIDATES_PER_RESULT * k
        positions = np.zeros((queries.shape[0], k), np.int32)
        products = np.zeros((queries.shape[0], k), np.float32)

        def fill(rows: slice) -> None:
            block = _arrays(_single_precision_csr(queries[rows]))
            search(known, postings, block, budget, n_candidates, positions[rows], products[rows])

        if k:
            for_each(fill, blocks(queries.shape[0], _BLOCK_ROWS))
        return positions, products

    def largest_products(
        self, queries: Matrix, k: int, budget: int | None = POSTINGS_READ
    ) -> sparse.csr_matrix:
        """Return what the function `largest_products` does, for the rows of this index."""
        positions, products = self.search(queries, k, budget)
        is_found = products != 0
        row_starts = np.r_[0, np.cumsum(is_found.sum(axis=1))]
        shape = queries.shape[0], self._known.shape[0]
        best = sparse.csr_matrix((products[is_found], positions[is_found], row_starts), shape)
        best.sort_indices()
        return best


def largest_products(
    queries: Matrix, known: Matrix, k: int, budget: int | None = POSTINGS_READ
) -> sparse.csr_matrix:
    """Keep the k largest non-zeros in each row of `queries @ known.T`, as a CSR matrix (m × n).

    Of equal products the earlier row's stays. A query's result depends neither on the other
    queries nor on the threads. The budget can make it miss a row, but its products are complete.

    Parameters
    ----------
    queries : CSR matrix or ndarray of shape (m, d)
        With rows of unit length here and in `known`, the products are cosines.
    known : CSR matrix or ndarray of shape (n, d)
        The rows to search.
    k : int
        The most products that a query keeps.
    budget : int or None, default=POSTINGS_READ
        About the most postings that a query reads. With None, the search is exact.
    """
    return InvertedIndex(known).largest_products(queries, k, budget)


def _single_precision_csr(X: Matrix) -> sparse.csr_matrix:
    X = sparse.csr_matrix(X)
    X = sparse.csr_matrix((X.data.astype(np.float32, copy=False), X.indices, X.indptr), X.shape)
    if not X.has_canonical_format:
        X = X.copy()  # the caller's arrays must stay as they are
        X.sum_duplicates()
    return X


def _heaviest_first(postings: sparse.csc_matrix) -> sparse.csc_matrix:
    """Sort each column in place by falling magnitude, and then by row."""
    from mlbench.solvers.compiled.inverted_index import sort_postings

    def sort(terms: slice) -> None:
        starts = postings.indptr[terms.start : terms.stop + 1]
        sort_postings(starts, postings.indices, postings.data)

    for_each(sort, blocks(postings.shape[1], 8 * _BLOCK_ROWS))
    return postings


def _arrays(matrix: Matrix) -> tuple[Array, Array, Array]:
    return matrix.indptr, matrix.indices, matrix.data
