"""Candidates from the training rows that are most like a row, and from the labels' mean rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench._utils.top_scores import best_of, only_entries, rows_of_entries, with_values
from mlbench.solvers.inverted_index import InvertedIndex, largest_products
from mlbench.solvers.label_tree.clustering import label_means
from mlbench.solvers.ranking.evidence import Description, Finding
from mlbench.solvers.ranking.pairs import (
    CSR,
    by_field,
    ones_at,
    products_at,
    single_precision,
    unit_length,
    values_at,
)

_NEIGHBOURS = 40
_PROPOSED_BY_NEIGHBOURS = 30
# The same, for the neighbours by one field alone.
_NEIGHBOURS_BY_FIELD = 25
_PROPOSED_BY_FIELD = 10
_POSTINGS_BY_FIELD = 10_000
_PROPOSED_BY_MEANS = 25
# A label keeps so many of the labels that most often come with it.
_COMPANIONS = 100
# A search of the labels reads so many postings, which is fewer than one of the rows needs.
_POSTINGS_READ = 5_000


@dataclass(frozen=True)
class Neighbours:
    """The labels of the training rows with the largest cosines to a row, each weighted by its cube.

    If rows have several fields, each has its own neighbours too: a book may share its title with
    one row, and the description of its series with another.

    Attributes
    ----------
    rows : CSR matrix of shape (n, d)
        The training rows, with unit length.
    labels : CSR matrix of shape (n, L)
        Their labels.
    companions : CSR matrix of shape (L, L)
        The share of a label's rows that have another label too, smoothed, for the likeliest ones.
    field_starts : ndarray of int
        Where the features of each field start, and where the last end.
    """

    rows: CSR
    labels: CSR
    companions: CSR
    field_starts: Array

    @classmethod
    def fit(cls, X: CSR, Y: CSR, field_starts: Array) -> "Neighbours":
        """Keep rows of unit length (n × d), and their labels (n × L)."""
        Y = single_precision(Y)
        rows_of_labels = Y.T.tocsr()
        together = largest_products(rows_of_labels, rows_of_labels, _COMPANIONS, _POSTINGS_READ)
        together = only_entries(together, rows_of_entries(together) != together.indices)
        together.data /= 1 + rows_of_labels.getnnz(axis=1)[rows_of_entries(together)]
        return cls(X, Y, together, field_starts)

    @cached_property
    def _index(self) -> InvertedIndex:
        return InvertedIndex(self.rows)

    @cached_property
    def _indexes_of_fields(self) -> list[InvertedIndex]:
        return list(map(InvertedIndex, self._fields(self.rows)))

    def _fields(self, X: CSR) -> list[CSR]:
        has_several = len(self.field_starts) > 2
        return list(map(unit_length, by_field(X, self.field_starts))) if has_several else []

    def find(self, X: CSR) -> Finding:
        """Propose labels for rows of unit length (m × d)."""
        cosines = _positive(self._index.largest_products(X, _NEIGHBOURS))
        votes = self._votes(cosines, 3)
        proposals = [best_of(votes, _PROPOSED_BY_NEIGHBOURS)]
        searches = [(cosines, votes)]
        for index, field in zip(self._indexes_of_fields, self._fields(X), strict=True):
            near = _positive(
                index.largest_products(field, _NEIGHBOURS_BY_FIELD, _POSTINGS_BY_FIELD)
            )
            searches.append((near, self._votes(near, 3)))
            proposals.append(best_of(searches[-1][1], _PROPOSED_BY_FIELD))

        def describe(candidates: CSR, leaders: CSR) -> Description:
            rows, shares, learnt = rows_of_entries(candidates), [], []
            for near, votes in searches:
                weighted = values_at(votes, candidates)
                shares.append(weighted / (0.01 + near.power(3).sum(axis=1).A1[rows]))
                # So high a power leaves little but the nearest row that has the label.
                nearest = values_at(self._votes(near, 16), candidates) ** (1 / 16)
                highest = near.max(axis=1).toarray().ravel()[rows].clip(1e-9)
                learnt += [weighted, shares[-1], nearest, nearest / highest]
            learnt.append(values_at(ones_at(cosines) @ self.labels, candidates))
            learnt.append(values_at(leaders @ self.companions, candidates))
            return Description(np.mean(shares, axis=0), learnt)

        return Finding(sum(proposals[1:], proposals[0]), describe)

    def _votes(self, cosines: CSR, power: int) -> CSR:
        votes = with_values(cosines, cosines.data**power) @ self.labels
        votes.sort_indices()
        return votes


@dataclass(frozen=True)
class LabelMeans:
    """The cosine of a row with each label's mean row.

    Attributes
    ----------
    means : CSR matrix of shape (L, d)
        The means, cut to their largest entries, with unit length.
    """

    means: CSR

    @classmethod
    def fit(cls, X: CSR, Y: CSR) -> "LabelMeans":
        """Average rows of unit length (n × d) by their labels (n × L)."""
        return cls(label_means(X, sparse.csr_matrix(Y.T)))

    @cached_property
    def _index(self) -> InvertedIndex:
        return InvertedIndex(self.means)

    def find(self, X: CSR) -> Finding:
        """Propose labels for rows of unit length (m × d)."""

        def describe(candidates: CSR, leaders: CSR) -> Description:
            return Description(products_at(X, self.means, candidates))

        return Finding(
            self._index.largest_products(X, _PROPOSED_BY_MEANS, _POSTINGS_READ), describe
        )


def _positive(cosines: CSR) -> CSR:
    return only_entries(cosines, cosines.data > 0)
