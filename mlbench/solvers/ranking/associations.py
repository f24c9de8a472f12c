"""Candidates from single terms: the labels that come with a term, and the pieces of their texts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlbench._utils.top_scores import best_of, only_entries, rows_of_entries, with_values
from mlbench.solvers.inverted_index import largest_products
from mlbench.solvers.ranking.evidence import Description, Finding
from mlbench.solvers.ranking.label_texts import Lines
from mlbench.solvers.ranking.pairs import CSR, ones_at, power_sums, unit_length, values_at

_PROPOSED = 20
_LABELS_OF_A_TERM = 10
# A term counts as having so many more rows, which have no label.
_PRIOR_ROWS = 3

_GRAMS_OF_A_TERM = 16
# A label stands for its rarest n-grams alone, so that a long description costs no more.
_GRAMS_OF_A_LABEL = 40
_PRIOR_ROWS_OF_A_GRAM = 10
_FEWEST_ROWS = 3
_LEAST_COSINE = 0.06


@dataclass(frozen=True)
class TermLabels:
    """The votes of a row's terms for their likeliest labels.

    Attributes
    ----------
    shares : CSR matrix of shape (d, L)
        The share of the rows with a term that have a label, smoothed, for its likeliest labels.
    """

    shares: CSR

    @classmethod
    def fit(cls, X: CSR, Y: CSR) -> "TermLabels":
        """Count the labels (n × L) of the rows (n × d) in which each feature is positive."""
        rows_of_terms = _terms(X).T.tocsr()
        shares = largest_products(rows_of_terms, Y.T, _LABELS_OF_A_TERM, budget=None)
        shares.data /= _PRIOR_ROWS + rows_of_terms.getnnz(axis=1)[rows_of_entries(shares)]
        return cls(shares)

    def find(self, X: CSR) -> Finding:
        """Propose labels for rows of unit length (m × d)."""
        terms = _terms(X)
        votes = X.multiply(terms).tocsr() @ self.shares
        votes.sort_indices()

        def describe(candidates: CSR, leaders: CSR) -> Description:
            norms = [values_at(power_sums(terms, self.shares, p), candidates) for p in (2, 8)]
            return Description(values_at(votes, candidates), norms)

        return Finding(best_of(votes, _PROPOSED), describe)


@dataclass(frozen=True)
class Translations:
    """A row's terms, translated into n-grams of the labels' texts, and matched with those texts.

    A term is translated into the n-grams that are in its rows' labels. So "heat" and "pump" find
    "Wärmepumpe", though no training row may have had both with that label.

    Attributes
    ----------
    cosines : CSR matrix of shape (d, n_grams)
        The cosine of a term's rows with those whose labels have an n-gram, for the highest ones.
    shares, owned : CSR matrices
        The n-grams of the labels' texts, as `Lines` has them.
    """

    cosines: CSR
    shares: CSR
    owned: CSR

    @classmethod
    def fit(cls, X: CSR, Y: CSR, lines: Lines) -> "Translations":
        """Learn from rows (n × d), their labels (n × L), and the n-grams of the labels' texts."""
        rows_of_terms = _terms(X).T.tocsr()
        is_common = rows_of_terms.getnnz(axis=1) >= _FEWEST_ROWS
        rows_of_terms = only_entries(rows_of_terms, is_common[rows_of_entries(rows_of_terms)])

        of_labels = best_of(lines.owned @ lines.shares, _GRAMS_OF_A_LABEL)
        rows_of_grams = (Y @ of_labels).T.tocsr()
        sizes = _PRIOR_ROWS_OF_A_GRAM + rows_of_grams.getnnz(axis=1).astype(np.float32)
        rows_of_grams = with_values(rows_of_grams, (sizes**-0.5)[rows_of_entries(rows_of_grams)])

        queries = unit_length(rows_of_terms)
        cosines = largest_products(queries, rows_of_grams, _GRAMS_OF_A_TERM, budget=None)
        return cls(only_entries(cosines, cosines.data > _LEAST_COSINE), lines.shares, lines.owned)

    @cached_property
    def _lines(self) -> Lines:
        return Lines(self.shares, self.owned)

    def find(self, X: CSR) -> Finding:
        """Propose labels for rows of unit length (m × d)."""
        lines, terms = self._lines, _terms(X)
        query = lines.query(X.multiply(terms).tocsr() @ self.cosines)

        def describe(candidates: CSR, leaders: CSR) -> Description:
            strengths = power_sums(terms, self.cosines, 4)
            learnt = [lines.covered(grams, candidates) for grams in (strengths, ones_at(strengths))]
            return Description(lines.cosines(query, candidates), learnt)

        return Finding(lines.nearest(query, _PROPOSED), describe)


def _terms(X: CSR) -> CSR:
    """Put 1 where a feature is positive."""
    return ones_at(only_entries(X, X.data > 0))
