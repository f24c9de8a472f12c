"""Labels that lie below other labels, in a tree or in a graph without cycles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.top_scores import rows_of_entries

MAX_DEPTH = 100
# Summed over the labels. An ancestor counts once for each parent through which it is reached.
MAX_ANCESTORS = 100_000_000


class HierarchyTooLarge(ValueError):
    """A hierarchy passes a limit at the label that has the position `label`."""

    def __init__(self, cause: str, label: int = 0) -> None:
        super().__init__(cause)
        self.label = label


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
        for _ in range(MAX_DEPTH):
            depths += is_as_deep
            is_as_deep = self.parents @ is_as_deep
            if not is_as_deep.any():
                return depths
        # The highest of those that are too deep has no parent among them.
        is_highest = is_as_deep & ~(self.parents @ is_as_deep)
        cause = f"the hierarchy passes the limit of {MAX_DEPTH} levels"
        raise HierarchyTooLarge(cause, int(is_highest.argmax()))

    @cached_property
    def ancestors(self) -> sparse.csr_matrix:
        """A CSR matrix of booleans, in which a label's row marks itself and all above it."""
        n_labels = len(self.depths)
        by_depth = np.argsort(self.depths, kind="stable")
        parents = self.parents[:, by_depth]
        selves = sparse.identity(n_labels, bool, "csr")
        # It has a row for each label so far, in the order of `by_depth`.
        reached = sparse.csr_matrix((0, n_labels), dtype=bool)
        for level in np.split(by_depth, np.flatnonzero(np.diff(self.depths[by_depth])) + 1):
            parents_of_level = parents[level][:, : reached.shape[0]]
            n_inherited = parents_of_level @ np.diff(reached.indptr).astype(np.int64)
            if reached.nnz + n_inherited.sum() > MAX_ANCESTORS:
                cause = f"the labels' ancestors pass the limit of {MAX_ANCESTORS:,} in all"
                raise HierarchyTooLarge(cause, int(level[n_inherited.argmax()]))
            reached = sparse.vstack([reached, parents_of_level @ reached + selves[level]], "csr")
        reached = reached[np.argsort(by_depth)]
        reached.sort_indices()
        return reached

    def take(self, labels: Sequence[int]) -> "Hierarchy | None":
        """Keep these labels, or return None if no parent is left among them.

        The children of a label that is left out become children of its parents.
        """
        left_out = np.setdiff1d(np.arange(self.parents.shape[0]), labels)
        above = self.parents[labels]
        parents = above[:, labels]
        while (above := above[:, left_out] @ self.parents[left_out]).nnz:
            parents = parents + above[:, labels]
        return Hierarchy(parents.sorted_indices()) if parents.nnz else None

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
