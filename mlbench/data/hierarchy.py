"""Labels that lie below other labels, in a tree or in a graph without cycles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.top_scores import rows_of_entries


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Which labels are the parents of which.

    Parameters
    ----------
    parents : CSR matrix of bool, of shape (n_labels, n_labels)
        A label's row marks its parents. It has no cycle.
    """

    parents: sparse.csr_matrix

    @cached_property
    def depths(self) -> Array:
        """Each label's longest way down from a top label, counted in labels: a top label has 1."""
        depths = np.zeros(self.parents.shape[0], int)
        is_as_deep = np.ones(len(depths), bool)
        while is_as_deep.any():
            depths += is_as_deep
            if depths.max() > len(depths):
                raise ValueError("the labels' parents form a cycle")
            is_as_deep = self.parents @ is_as_deep
        return depths

    @cached_property
    def ancestors(self) -> sparse.csr_matrix:
        """A CSR matrix of booleans, in which a label's row marks itself and all above it."""
        reached = self.parents + sparse.identity(self.parents.shape[0], bool, "csr")
        while (further := reached @ reached).nnz > reached.nnz:
            reached = further
        return reached.sorted_indices()

    def closed(self, marks: Matrix) -> Matrix:
        """Mark the ancestors of every marked label too. `marks` is boolean, rows × labels."""
        if not sparse.issparse(marks):
            return self.consistent(marks)
        return sparse.csr_matrix(marks @ self.ancestors).sorted_indices()

    def consistent(self, scores: Matrix) -> Matrix:
        """Raise each label's score to the highest below it, so that no child outranks a parent.

        `scores` is rows × labels. A CSR matrix gains its labels' absent ancestors.
        """
        if sparse.issparse(scores):
            return self._consistent_entries(scores)
        by_label = np.array(scores.T, order="C")
        for child, parent in self._edges_from_below:
            np.maximum(by_label[parent], by_label[child], out=by_label[parent])
        return np.ascontiguousarray(by_label.T)

    @cached_property
    def _edges_from_below(self) -> list[list[int]]:
        """Every child with each of its parents, deepest first, so that a child is settled."""
        edges = np.column_stack(self.parents.nonzero())
        return edges[np.argsort(-self.depths[edges[:, 0]], kind="stable")].tolist()

    def _consistent_entries(self, scores: sparse.csr_matrix) -> sparse.csr_matrix:
        if not scores.nnz:
            return scores
        # Every entry offers its score to its own cell, and to each of its ancestors' cells.
        offers = self.ancestors[scores.indices]
        entry_of_offer = rows_of_entries(offers)
        cells = rows_of_entries(scores)[entry_of_offer] * scores.shape[1] + offers.indices
        order = np.argsort(cells, kind="stable")
        cells = cells[order]
        starts = np.flatnonzero(np.diff(cells, prepend=-1))
        highest = np.maximum.reduceat(scores.data[entry_of_offer[order]], starts)
        return sparse.csr_matrix((highest, np.divmod(cells[starts], scores.shape[1])), scores.shape)
