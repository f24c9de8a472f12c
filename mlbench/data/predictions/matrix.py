"""A matrix of true labels, scores or predictions, as one file or one argument has it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import (
    Array,
    Matrix,
    count_missing,
    sparse_labels,
    split_unknown,
    to_dense,
)
from mlbench._utils.errors import InputError
from mlbench._utils.limits import require_shape
from mlbench._utils.wording import option
from mlbench.data.files.sources import Source
from mlbench.data.hierarchy import Hierarchy
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare
from mlbench.data.readers.tables.label_cells import (
    LabelCells,
    Meaning,
    cells_of_matrix,
    is_dropped,
    label_matrices,
)
from mlbench.data.readers.tables.pairing import Keys, Names
from mlbench.data.readers.tables.tags import (
    RowTags,
    TagColumn,
    read_tags_together,
    tag_matrices,
)
from mlbench.notes.tables import stacked_probabilities, unlabelled_rows

# Rounding can take a probability this far past 0 or 1.
_ROUNDING = 1e-3


@dataclass(frozen=True)
class LabelMatrix:
    """Rows × labels, in the order that they came in.

    Parameters
    ----------
    source : Source
        Where it came from.
    values : ndarray or sparse matrix of shape (n_samples, n_labels)
        Real scores, or else booleans.
    names : tuple of str, default=None
        The labels' names, if it has any.
    lines : sequence of int, default=None
        Each row's line, if the file is a table.
    keys : Keys, default=()
        Its other columns, which may show which row is which.
    as_tags : bool, default=False
        Whether each row listed its own labels, so that it has only those that some row listed.
    may_be_turned : bool, default=False
        Whether it may be labels × rows, as a stacked `predict_proba` or MATLAB's matrices may.
    unknown : sparse matrix of bool, default=None
        The true labels that are not known, and are a no among the `values`.
    scored : ndarray of bool, default=None
        Which rows of the true labels count, if some are marked as unlabelled.
    training : matrix of bool, default=None
        The true labels of any training rows that came with them.
    empty_rows : sequence of int, default=()
        Where a table of true labels had rows with no values, which were left out.
    headings : tuple of str, default=()
        The columns of a table that the values came from.
    hierarchy : Hierarchy, default=None
        The parents of the true labels, if their file declares any.
    tags : TagColumn, default=None
        Its cells, if that was one column of tags.
    declared : sequence of str, default=()
        The values in that column to which the option `label_value` may have given a meaning.
    classes : sequence of str, default=()
        The names that its file declares for the tags 0, 1, 2…, as a `ClassLabel` does.
    guessed_columns : str, default=""
        How an option would name those columns, if they are a tool's output and none named them.
    """

    source: Source
    values: Matrix
    names: tuple[str, ...] | None = None
    lines: Sequence[int] | None = None
    keys: Keys = ()
    as_tags: bool = False
    may_be_turned: bool = False
    unknown: Matrix | None = None
    scored: Array | None = None
    training: Matrix | None = None
    empty_rows: Sequence[int] = ()
    headings: tuple[str, ...] = ()
    hierarchy: Hierarchy | None = None
    tags: TagColumn | None = None
    declared: Sequence[str] = ()
    classes: Sequence[str] = ()
    guessed_columns: str = ""

    def place(self, row: int, column: int) -> str:
        """Name the file, the row and the column of a value, for a message."""
        down = f"row {row + 1}" if self.lines is None else self.source.line(self.lines[row])
        across = column + 1 if self.names is None else f"'{self.names[column]}'"
        return f"{self.source}, {down}, column {across}"

    def first_improbable(self) -> str | None:
        """Describe the first value that is no probability, even allowing for rounding."""
        if 0 in self.values.shape:
            return None
        if self.values.min() >= -_ROUNDING and self.values.max() <= 1 + _ROUNDING:
            return None
        row, column, score = self._first(lambda x: (x < -_ROUNDING) | (x > 1 + _ROUNDING))
        return f"{self.place(row, column)}: the score {score:g} lies outside 0 to 1"

    def _first(self, is_sought: Callable[[Array], Array]) -> tuple[int, int, float]:
        """Return the row, the column and the value of the first such cell. It is not a zero."""
        if not sparse.issparse(self.values):
            row, column = np.argwhere(is_sought(self.values))[0]
            return row, column, self.values[row, column]
        stored = sorted_entries(self.values).tocoo()
        first = is_sought(stored.data).argmax()
        return stored.row[first], stored.col[first], stored.data[first]

    def refuse_identifiers(self, columns: Sequence[int]) -> None:
        """Refuse a named column of whole numbers that all differ, which is no label's."""
        if sparse.issparse(self.values):  # only one row can have a 0
            n_stored = self.values.getnnz(axis=0)
            columns = [at for at in columns if n_stored[at] >= self.values.shape[0] - 1]
        for column in columns:
            self._refuse_identifier(column)

    def _refuse_identifier(self, column: int) -> None:
        cells = to_dense(self.values[:, [column]])
        if not self.names or len(np.unique(cells)) < max(len(cells), 3):
            return
        if (cells == cells.round()).all():
            name = self.names[column]
            raise InputError(
                f"{self.source}: '{name}' is no tag of the truth, and looks like an identifier. "
                f"Leave it out with {option('drop', name, quote=True)}."
            )

    def has_tags_cut_apart(self, other_names: Names) -> bool:
        """Tell whether its tags were split at a space within what another file has as one label."""
        spaced = {bare(name) for name in other_names if " " in name}
        spaced -= set(map(bare, self.names or ()))
        if self.tags is None or not spaced:
            return False
        texts = {cell for cell in self.tags.cells if isinstance(cell, str)}
        return any(bare(text) in spaced for text in texts)

    def without_dropped(self, reading: Reading) -> "LabelMatrix":
        """Leave out the labels that the option `drop_label` names."""
        if self.names is None or not reading.drop_label:
            return self
        kept = [at for at, name in enumerate(self.names) if not is_dropped(name, reading)]
        return replace(
            self,
            values=self.values[:, kept],
            names=tuple(self.names[column] for column in kept),
            unknown=None if self.unknown is None else self.unknown[:, kept],
            training=None if self.training is None else self.training[:, kept],
        )

    def with_labels(self, labels: Matrix) -> "LabelMatrix":
        """Take a reader's labels for the values. NaN among them is a label that is unknown."""
        present, unknown = split_unknown(labels)
        return replace(self, values=present != 0, unknown=unknown)

    def as_predictions(self) -> "LabelMatrix":
        """Refuse the unknown labels, which only the truth may have."""
        if self.unknown is None or not self.unknown.sum():
            return self
        rows, columns = self.unknown.nonzero()
        raise InputError(
            f"{self.place(rows[0], columns[0])}: the prediction is unknown, as only a true label "
            "may be. Write a yes or a no."
        )

    def as_scores(self) -> "LabelMatrix":
        """Refuse a missing score."""
        if count_missing(self.values):
            row, column, _ = self._first(np.isnan)
            raise InputError(
                f"{self.place(row, column)}: the value is missing or NaN. Every row needs one for "
                "every label."
            )
        return self


def sorted_entries(matrix: Matrix) -> sparse.csr_matrix:
    """Copy any sparse matrix as CSR, with each cell once and in order. Stored zeros stay."""
    stored = sparse.csr_matrix(matrix, copy=True)
    stored.sum_duplicates()
    return stored


def take_columns(values: Matrix, columns: Sequence[int], absent: float) -> Matrix:
    """Return these columns. A −1 gives a new one, which is all `absent`, or is not stored."""
    n_rows, width = values.shape
    if sparse.issparse(values):
        widened = sorted_entries(values)
        widened.resize(n_rows, width + 1)
        return widened[:, columns].sorted_indices()
    if -1 in columns:
        values = np.column_stack([values, np.full(n_rows, absent)])
    return values[:, columns]


# Labels of yes and no


def of_numbers(matrix: LabelMatrix, reading: Reading, is_truth: bool) -> LabelMatrix:
    """Read a matrix's numbers as labels."""

    def place(row: int, column: int) -> str:
        return f"{matrix.place(row, column)}: the label"

    cells = cells_of_matrix(matrix.values, reading, place, matrix.names)
    return of_cells(matrix, cells, reading, is_truth)


def of_cells(
    matrix: LabelMatrix, cells: LabelCells, reading: Reading, is_truth: bool
) -> LabelMatrix:
    """Settle what the cells say. Among a truth's 0 and 1, a row that is all -1 is unlabelled."""
    is_unlabelled = (cells.meanings == Meaning.MINUS_ONE).getnnz(axis=1) == len(cells.names)
    has_zeros = np.count_nonzero(cells.meanings.data) < np.prod(cells.meanings.shape)
    if is_truth and has_zeros and is_unlabelled.any():
        n_left_out = int(is_unlabelled.sum())
        matrix.source.notes.append(unlabelled_rows(matrix.source.file_name, n_left_out))
        matrix = replace(matrix, scored=~is_unlabelled)
        cells = replace(cells, meanings=cells.meanings.multiply(~is_unlabelled[:, None]).tocsr())
    return matrix.with_labels(label_matrices([cells], reading)[0])


# Labels that each row lists


def of_tags(column: TagColumn, reading: Reading, known: Names = ()) -> LabelMatrix:
    """Make a column for each tag that some cell has.

    The `known` labels of the other file show whether a space in a cell parts two tags.
    """
    known_tags = [TagColumn(column.source, None, [known], [0])] if known else []
    tags, *_ = read_tags_together([column, *known_tags], reading)
    (labels,), names = tag_matrices(column.source, [tags])
    return of_tag_matrix(column, labels, names, [tags])


def of_tag_matrix(
    column: TagColumn, labels: Matrix, names: Names, parts: Sequence[RowTags]
) -> LabelMatrix:
    """Take the matrix that was made of the last of these parts. Vectors name no labels."""
    unread = LabelMatrix(column.source, labels, lines=column.lines)
    if not parts[-1].vector_width:
        declared = [value for part in parts for value in part.values]
        unread = replace(unread, names=tuple(names), as_tags=True, tags=column, declared=declared)
    return unread.with_labels(labels)


def without_gaps(scores: LabelMatrix) -> LabelMatrix:
    """Store only the scores that are not NaN, as if each row had listed them."""
    rows, columns = np.nonzero(~np.isnan(scores.values))
    listed = sparse.csr_matrix((scores.values[rows, columns], (rows, columns)), scores.values.shape)
    return replace(scores, values=listed, as_tags=True)


def of_listed(
    source: Source,
    labels: Sequence[Names],
    lines: Sequence[int],
    values: Sequence[Sequence[float]] | None = None,
) -> LabelMatrix:
    """Make a sparse matrix of the labels that each row lists, exactly as they are spelt."""
    names = tuple(dict.fromkeys(chain.from_iterable(labels)))
    require_shape(source.label, len(labels), 0, len(names))
    position_of = {name: position for position, name in enumerate(names)}
    listed = sparse_labels(labels, len(names), position_of)
    n_listed = listed.nnz
    if values is not None:
        listed.data = np.fromiter(chain.from_iterable(values), float, n_listed)
    listed.sum_duplicates()
    if values is not None and listed.nnz < n_listed:
        row = next(row for row, own in enumerate(labels) if len(set(own)) < len(own))
        raise InputError(
            f"{source}, {source.line(lines[row])}: this row has two scores for one label. Keep one."
        )
    return LabelMatrix(source, listed, names, lines, as_tags=True)


def as_predicted(listed: LabelMatrix) -> LabelMatrix:
    """Take the labels that each row lists with a score for its predictions, unless it lists all."""
    scores = listed.values
    is_complete = scores.nnz == np.prod(scores.shape)
    if is_complete and not np.isin(scores.data, (0, 1)).all():
        raise scores_are_no_predictions(listed.source)
    return replace(listed, values=scores != 0)


def scores_are_no_predictions(source: Source) -> InputError:
    return InputError(
        f"{source}: it has a score for every label, and so no predictions. Give it as "
        f"{option('scores')}."
    )


# Arrays


def of_array(source: Source, values: Matrix) -> LabelMatrix:
    """Check a matrix of numbers, or take one from a stacked `predict_proba`."""
    if values is None:
        raise InputError(f"{source}: it holds Python objects, which are never unpickled.")
    if values.dtype.kind not in "biuf":
        raise InputError(f"{source}: it is not a matrix of real numbers, with rows and labels.")
    shape = " × ".join(map(str, values.shape)) or "that of one number"
    is_stacked = _is_stacked(values)
    if is_stacked:
        source.notes.append(stacked_probabilities(source.file_name, shape))
        values = values[:, :, 1].T
    if values.ndim != 2 or 0 in values.shape:
        remedy = "Save a matrix of rows × labels"
        if values.ndim == 3:
            remedy += ": of a stacked predict_proba, that is array[:, :, 1].T"
        raise InputError(f"{source}: its shape is {shape}. {remedy}.")
    require_shape(source.label, values.shape[0], 0, values.shape[1])
    return LabelMatrix(source, values, may_be_turned=is_stacked)


def _is_stacked(values: Matrix) -> bool:
    """Tell pairs of probabilities, unless the labels could not be told from the rows."""
    if values.ndim != 3 or values.shape[2] != 2 or values.shape[0] == values.shape[1]:
        return False
    return bool((values >= 0).all() and np.allclose(values.sum(axis=2), 1, atol=0.01))
