"""The labels that a method got wrong on held-out rows, and the pairs of them that it confused."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench.data.labels import Labels, nonzero_cells
from mlbench.metrics.registry import PROBABILITY_METRICS


class Confusions(NamedTuple):
    """Pairs of labels, commonest first, as four arrays of integers.

    In so many `rows`, one label was `missed` and another wrongly `given`. `misses` counts all the
    rows in which the first was missed.
    """

    missed: Array
    given: Array
    rows: Array
    misses: Array

    def take(self, positions: Array) -> "Confusions":
        """Return the pairs at these positions."""
        return Confusions(*(column[positions] for column in self))


@dataclass(frozen=True, eq=False)
class Mistakes:
    """The labels that were `missed`, and the `extra` ones that were given; both rows × labels.

    `numbers` has each row's number, from 1, and `surprise` its log-loss, or 0 if that is not known.
    """

    numbers: Array
    missed: sparse.csr_matrix
    extra: sparse.csr_matrix
    surprise: Array

    @classmethod
    def of(
        cls, numbers: Array, labels: Labels, tags: Matrix, probabilities: Matrix | None
    ) -> "Mistakes":
        """Compare tags with the truth. A cell whose truth is unknown is no mistake."""
        given = nonzero_cells(tags) > labels.unknown_cells
        surprise = np.zeros(len(labels))
        if probabilities is not None:
            surprise = PROBABILITY_METRICS["log-loss"].by_row(labels, probabilities)
        return cls(numbers, labels.present > given, given > labels.present, surprise)

    @classmethod
    def joined(cls, folds: Sequence["Mistakes"]) -> "Mistakes":
        """Put the folds' rows one after another."""
        return cls(
            numbers=np.concatenate([fold.numbers for fold in folds]),
            missed=sparse.vstack([fold.missed for fold in folds], "csr"),
            extra=sparse.vstack([fold.extra for fold in folds], "csr"),
            surprise=np.concatenate([fold.surprise for fold in folds]),
        )

    def take(self, rows: Array) -> "Mistakes":
        """Return the rows at these positions."""
        return Mistakes(
            self.numbers[rows], self.missed[rows], self.extra[rows], self.surprise[rows]
        )

    def worst_first(self, labels: Sequence[int] = ()) -> Array:
        """Order the rows that have a mistake: most wrong labels first, then most surprising.

        With the positions of some `labels`, only mistakes in those count.
        """
        wrong = self.missed + self.extra
        counts = (wrong[:, labels] if labels else wrong).getnnz(axis=1)
        return np.lexsort((-self.surprise, -counts))[: np.count_nonzero(counts)]

    def confusions(self) -> Confusions:
        """Count the rows in which one label was missed and another wrongly given."""
        pairs = (self.missed.astype(np.int32).T @ self.extra.astype(np.int32)).tocoo()
        misses = self.missed.getnnz(axis=0)[pairs.row]
        # Of equally common pairs, the first is the greater share of its label's misses.
        order = np.lexsort((pairs.col, pairs.row, misses, -pairs.data))
        return Confusions(pairs.row, pairs.col, pairs.data, misses).take(order)
