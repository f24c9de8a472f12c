"""Candidates from the training rows that are most like a row, and from the labels' mean rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mlbench._utils.top_scores import best_of, only_entries, rows_of_entries, with_values
from mlbench.solvers.inverted_index import InvertedIndex, largest_products
from mlbench.solvers.label_tree.clustering import label_means
from mlbench.solvers.ranking.evidence import Description, Finding
from mlbench.solvers.ranking.pairs import CSR, ones_at, products_at, single_precision, values_at

_NEIGHBOURS = 40
_PROPOSED_BY_NEIGHBOURS = 40
_PROPOSED_BY_MEANS = 25
# A label keeps so many of the labels that most often come with it.
_COMPANIONS = 100
# A search of the labels reads so many postings, which is fewer than one of the rows needs.
_POSTINGS_READ = 5_000


@dataclass(frozen=True)
class Neighbours:
    """The labels of the training rows with the largest cosines to a row, each weighted by its cube.

    Attributes
    ----------
    rows : CSR matrix of shape (n, d)
        The training rows, with unit length.
    labels : CSR matrix of shape (n, L)
        Their labels.
    companions : CSR matrix of shape (L, L)
        The share of a label's rows that have another label too, smoothed, for the likeliest ones.
    """

    rows: CSR
    labels: CSR
    companions: CSR

    @classmethod
    def fit(cls, X: CSR, Y: CSR) -> "Neighbours":
        """Keep rows of unit length (n × d), and their labels (n × L)."""
        Y = single_precision(Y)
        rows_of_labels = Y.T.tocsr()
        together = largest_products(rows_of_labels, rows_of_labels, _COMPANIONS, _POSTINGS_READ)
        together = only_entries(together, rows_of_entries(together) != together.indices)
        together.data /= 1 + rows_of_labels.getnnz(axis=1)[rows_of_entries(together)]
        return cls(X, Y, together)

    @cached_property
    def _index(self) -> InvertedIndex:
        return InvertedIndex(self.rows)

    def find(self, X: CSR) -> Finding:
        """Propose labels for rows of unit length (m × d)."""
        cosines = self._index.largest_products(X, _NEIGHBOURS)
        cosines = only_entries(cosines, cosines.data > 0)
        votes = self._votes(cosines, 3)

        def describe(candidates: CSR, leaders: CSR) -> Description:
            rows = rows_of_entries(candidates)
            weighted = values_at(votes, candidates)
            total = np.asarray(cosines.power(3).sum(axis=1)).ravel()[rows]
            # So high a power leaves little but the nearest row that has the label.
            nearest = values_at(self._votes(cosines, 16), candidates) ** (1 / 16)
            n_voters = values_at(ones_at(cosines) @ self.labels, candidates)
            companionship = values_at(leaders @ self.companions, candidates)
            highest = cosines.max(axis=1).toarray().ravel()[rows].clip(1e-9)
            learnt = weighted, nearest, nearest / highest, n_voters, companionship
            return Description(weighted / (total + 0.01), learnt)

        return Finding(best_of(votes, _PROPOSED_BY_NEIGHBOURS), describe)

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
