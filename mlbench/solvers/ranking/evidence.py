"""What the sources of candidates say of some rows, gathered as a table of rows' labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench._utils.top_scores import best_of, only_entries, rows_of_entries, with_values
from mlbench.solvers.ranking.pairs import CSR, ones_at, over_row, union, values_at

# A candidate is also judged by how well it goes with so many of its row's leading candidates.
_LEADERS = 5


class Description(NamedTuple):
    """A source's numbers for each candidate.

    Those that are `learnt` from a label's training rows are 0 for a label that has none. Those
    that are `read` from its text need no such row. `score` is the source's own verdict.
    """

    score: Array
    learnt: Sequence[Array] = ()
    read: Sequence[Array] = ()


@dataclass(frozen=True)
class Finding:
    """The labels that a source proposes for some rows, with their scores (m × L).

    `describe` takes all the sources' candidates, and the leaders among them with their weights.
    `by_text` says that the source knows the labels by their texts.
    """

    proposed: CSR
    describe: Callable[[CSR, CSR], Description] = field(repr=False)
    by_text: bool = False

    @classmethod
    def of_scores(cls, scores: CSR, n_proposed: int) -> "Finding":
        """Propose a member's best labels. One that it did not score ranks below the rest."""

        def describe(candidates: CSR, leaders: CSR) -> Description:
            found = values_at(scores, candidates)
            floor = 2 * scores.min(axis=1).toarray().ravel().clip(max=0)
            is_scored = values_at(ones_at(scores), candidates) > 0
            return Description(np.where(is_scored, found, floor[rows_of_entries(candidates)]))

        return cls(best_of(scores, n_proposed), describe)


@dataclass(frozen=True)
class Evidence:
    """Some rows' candidates, and what is known of each.

    Attributes
    ----------
    candidates : CSR matrix of shape (m, L)
        An entry is true if the label's text proposed it.
    table : ndarray of shape (n_candidates, n_columns)
        The sources' scores, and then their other numbers.
    is_learnt : ndarray of shape (n_columns,)
        Marks the columns that come from a label's training rows. The last is their number.
    n_sources : int
        The number of sources.
    """

    candidates: CSR
    table: Array
    is_learnt: Array
    n_sources: int

    @classmethod
    def gather(cls, findings: Sequence[Finding], label_counts: Array) -> "Evidence":
        """Describe every source's candidates by all the sources, given each label's rows."""
        candidates = union([finding.proposed for finding in findings])
        leaders = _leaders(findings, candidates)
        descriptions = [finding.describe(candidates, leaders) for finding in findings]

        columns = [description.score for description in descriptions]
        is_learnt = [not finding.by_text for finding in findings]
        for description in descriptions:
            columns += [*description.read, *description.learnt]
            is_learnt += [False] * len(description.read) + [True] * len(description.learnt)
        table = np.stack([*columns, label_counts[candidates.indices]], axis=1, dtype=np.float32)

        by_text = np.zeros(candidates.nnz, bool)
        for finding in findings:
            if finding.by_text:
                by_text |= values_at(union([finding.proposed]), candidates) > 0
        marks = np.array([*is_learnt, True])
        found = cls(with_values(candidates, by_text), table, marks, len(findings))
        return found.forgetting(label_counts == 0)

    @classmethod
    def stacked(cls, parts: Sequence["Evidence"]) -> "Evidence":
        """Put the rows of each part below those of the one before."""
        candidates = sparse.vstack([part.candidates for part in parts], "csr")
        table = np.vstack([part.table for part in parts])
        return cls(candidates, table, parts[0].is_learnt, parts[0].n_sources)

    @property
    def scores(self) -> list[Array]:
        """Each source's score of every candidate."""
        return list(self.table[:, : self.n_sources].T)

    @property
    def is_unseen(self) -> Array:
        """Marks the candidates whose label has no training row."""
        return self.table[:, -1] == 0

    def take(self, rows: Array | slice) -> "Evidence":
        """Return the rows at these positions."""
        places = with_values(self.candidates, np.arange(self.candidates.nnz))[rows]
        candidates = with_values(places, self.candidates.data[places.data])
        return Evidence(candidates, self.table[places.data], self.is_learnt, self.n_sources)

    def forgetting(self, is_forgotten: Array) -> "Evidence":
        """Return what would be known if the marked labels (L) had no training rows."""
        is_affected = is_forgotten[self.candidates.indices]
        is_kept = self.candidates.data | ~is_affected
        table = self.table[is_kept]
        table[np.ix_(is_affected[is_kept], self.is_learnt)] = 0
        candidates = only_entries(self.candidates, is_kept)
        return Evidence(candidates, table, self.is_learnt, self.n_sources)


def _leaders(findings: Sequence[Finding], candidates: CSR) -> CSR:
    """Pick the candidates that most sources put near their best. The weights sum to 1 in a row."""
    votes = np.zeros(candidates.nnz, np.float32)
    for finding in findings:
        scores = values_at(finding.proposed, candidates).clip(0)
        votes += (scores / over_row(np.maximum, scores, candidates).clip(1e-30)) ** 3
    leaders = best_of(with_values(candidates, votes), _LEADERS)
    return with_values(leaders, leaders.data / over_row(np.add, leaders.data, leaders).clip(1e-30))
