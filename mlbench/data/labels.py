"""The labels of some rows, held sparsely."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench.data.hierarchy import Hierarchy

# Of `Y_train` and of predictions. It is wide enough for Y.T @ Y to count co-occurrences.
LABEL_DTYPE = np.int32


@dataclass(frozen=True, eq=False)
class Labels:
    """Which labels each row has, and which of its cells are not known.

    Make one with `Labels.of`. Nothing may write to its matrices, which are shared.

    Parameters
    ----------
    present : CSR matrix of bool, of shape (n_samples, n_labels)
        The labels that each row is known to have.
    unknown : CSR matrix of bool, of the same shape, or None
        The cells that are not known, or None if no cell is marked so.
    names : tuple of str
        The name of each label. It is empty where names do not matter, as inside a fit.
    texts : tuple of str
        Each label's own words, or "" if it has none. The first line is its name, and any others
        are synonyms or descriptions. It is empty if no label has any.
    hierarchy : Hierarchy or None
        The labels' parents, if some have any. A row then has every ancestor of each of its labels.
    """

    present: sparse.csr_matrix
    unknown: sparse.csr_matrix | None = None
    names: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    hierarchy: Hierarchy | None = None

    @classmethod
    def of(cls, Y: Matrix, mask: Array | None = None, names: Sequence[str] = ()) -> "Labels":
        """Take a dense or sparse matrix of 0 and 1, and any dense mask of the known cells."""
        unknown = None if mask is None else nonzero_cells(np.logical_not(mask))
        return cls(nonzero_cells(Y), unknown, tuple(names))

    @classmethod
    def stacked(cls, parts: Sequence["Labels"]) -> "Labels":
        """Put the rows of each part below those of the one before."""
        present = sparse.vstack([part.present for part in parts], "csr")
        if all(part.unknown is None for part in parts):
            return replace(parts[0], present=present)
        unknown = sparse.vstack([part.unknown_cells for part in parts], "csr")
        return replace(parts[0], present=present, unknown=unknown)

    @property
    def shape(self) -> tuple[int, int]:
        return self.present.shape

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def n_cells(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def n_unknown(self) -> int:
        return 0 if self.unknown is None else self.unknown.nnz

    @property
    def unknown_cells(self) -> sparse.csr_matrix:
        """`unknown`, or an empty matrix in place of None."""
        return sparse.csr_matrix(self.shape, dtype=bool) if self.unknown is None else self.unknown

    def take(self, rows: Array | slice) -> "Labels":
        """Return the rows at these positions, which may repeat."""
        unknown = None if self.unknown is None else self.unknown[rows]
        return replace(self, present=self.present[rows], unknown=unknown)

    def take_labels(self, columns: Sequence[int]) -> "Labels":
        """Return the labels at these positions, which are in rising order.

        The children of a label that is left out become children of its parents.
        """
        unknown = nonzero_cells(self.unknown_cells[:, columns])
        texts = tuple(self.texts[column] for column in columns) if self.texts else ()
        return Labels(
            present=nonzero_cells(self.present[:, columns]),
            unknown=unknown if unknown.nnz else None,
            names=tuple(self.names[column] for column in columns),
            texts=texts if any(texts) else (),
            hierarchy=None if self.hierarchy is None else self.hierarchy.take(columns),
        )

    def closed(self) -> "Labels":
        """Give each row the ancestors of its labels, even those that were marked as unknown."""
        if self.hierarchy is None:
            return self
        present = self.hierarchy.closed(self.present)
        unknown = nonzero_cells(self.unknown_cells > present)
        return replace(self, present=present, unknown=unknown if unknown.nnz else None)

    def texts_and_parents(self) -> bytes:
        """Return what the texts and the hierarchy add to a hash. Without them it is nothing."""
        spelt = json.dumps(["label texts", self.texts]).encode() if self.texts else b""
        if self.hierarchy is not None:
            links = np.array(self.hierarchy.parents.sorted_indices().nonzero(), dtype="<i8")
            spelt += b"parents" + links.tobytes()
        return spelt

    @cached_property
    def dense(self) -> Array:
        """The labels as a boolean array, made on first use."""
        return to_dense(self.present)

    @cached_property
    def mask(self) -> Array | None:
        """A boolean array that marks the known cells, made on first use; or None if all are."""
        return None if self.unknown is None else ~to_dense(self.unknown)


def nonzero_cells(matrix: Matrix) -> sparse.csr_matrix:
    """Mark the cells that are not zero, in the one CSR form on which hashes rest."""
    if sparse.issparse(matrix):
        marks = sparse.csr_matrix(matrix, dtype=bool, copy=True)
        marks.sum_duplicates()
        marks.eliminate_zeros()
        return marks
    # SciPy's own conversion goes through COO, which takes several times as long.
    n_rows, n_columns = np.shape(matrix)
    cells = np.flatnonzero(np.asarray(matrix, dtype=bool))
    row_starts = np.searchsorted(cells, np.arange(n_rows + 1) * n_columns)
    is_marked = np.ones(len(cells), bool)
    return sparse.csr_matrix((is_marked, cells % n_columns, row_starts), (n_rows, n_columns))


def display_names(names: Sequence[str], texts: Sequence[str]) -> tuple[str, ...]:
    """Name each label by the first line of any text. Where two would read alike, add the names."""
    if not texts:
        return tuple(names)
    pairs = [
        (text.partition("\n")[0] or name, name) for text, name in zip(texts, names, strict=True)
    ]
    uses = Counter(words for words, _ in pairs)
    return tuple(words if uses[words] == 1 else f"{words} ({name})" for words, name in pairs)
