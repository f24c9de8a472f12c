"""The true labels of an evaluation."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench._utils.errors import InputError
from mlbench._utils.top_scores import MOST_CELLS_SCORED, has_many_labels
from mlbench.data.dataset import Dataset
from mlbench.data.hierarchy import Hierarchy
from mlbench.data.labels import Labels, nonzero_cells
from mlbench.data.predictions.columns import Expected
from mlbench.data.predictions.matrix import LabelMatrix, take_columns
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare
from mlbench.data.readers.tables.pairing import Key, Keys
from mlbench.data.readers.tables.roles import choose_ids
from mlbench.data.readers.usable_labels import without_dropped
from mlbench.data.readers.vocabulary import with_vocabulary
from mlbench.data.schema import FeatureTable, Schema
from mlbench.notes.note import Note


@dataclass(frozen=True)
class Truth:
    """The labels that another tool's output is scored against.

    Parameters
    ----------
    test_labels : Labels
        The true labels. Their `names` are empty if the file has none.
    name, content_hash : str
        The dataset under which their runs are stored.
    generated : bool, default=False
        Whether that dataset is a generated one.
    keys : Keys, default=()
        The columns that may show which row is which. They cover all the rows of the file.
    scored : ndarray of bool or None, default=None
        Which of the file's rows are in `test_labels`, if some are unlabelled and left out.
    empty_rows : sequence of int, default=()
        Where the file had rows with no values. They are none of its rows, but `predict` tags them.
    as_tags : bool, default=False
        Whether the labels came as lists of tags. They then have no order of their own, and only
        those that some row has are known.
    rows : FeatureTable or None, default=None
        A dataset's test rows, if the labels are theirs.
    Y_train : CSR matrix or None, default=None
        That dataset's training labels.
    file : LabelMatrix or None, default=None
        The labels as their file had them, unless it could only be read as a dataset.
    without_vocabulary : callable or None, default=None
        If a vocabulary was given, it reads the same truth without the labels that this added.
    dropped : sequence of str, default=()
        The labels that the option `drop_label` took from a file's truth and its vocabulary.
    """

    test_labels: Labels
    name: str
    content_hash: str
    generated: bool = False
    keys: Keys = ()
    scored: Array | None = None
    empty_rows: Sequence[int] = ()
    as_tags: bool = False
    rows: FeatureTable | None = None
    Y_train: Matrix | None = None
    file: LabelMatrix | None = None
    without_vocabulary: Callable[[], "Truth"] | None = None
    dropped: Sequence[str] = ()

    @classmethod
    def of_dataset(cls, data: Dataset) -> "Truth":
        """Take a dataset's test labels, or all its labels if it has no split."""
        *training, test = data.labels
        keys = []
        for name, texts in data.tables[-1].text_columns.items():
            keys.append(Key(name, texts.tolist, is_identifier=False))
        return cls(
            test,
            data.name,
            data.content_hash,
            generated=data.generated,
            keys=keys,
            rows=data.tables[-1],
            Y_train=training[0].present if training else None,
        )

    @classmethod
    def of_matrix(cls, matrix: LabelMatrix, name: str) -> "Truth":
        """Take a matrix of labels, without any rows that it marks as unlabelled."""
        if 0 in matrix.values.shape:
            raise InputError(f"{matrix.source}: no row has a tag. Is this the right column?")
        unknown = None if matrix.unknown is None else nonzero_cells(matrix.unknown)
        labels = Labels(nonzero_cells(matrix.values), unknown, tuple(matrix.names or ()))
        if matrix.scored is not None:
            labels = labels.take(matrix.scored)
        if labels.n_unknown == labels.n_cells:
            raise InputError(f"{matrix.source}: every label is unknown, so none can be scored.")
        return cls(
            labels,
            name,
            content_hash=_hash_of(labels),
            keys=matrix.keys,
            scored=matrix.scored,
            empty_rows=matrix.empty_rows,
            as_tags=matrix.as_tags,
            Y_train=None if matrix.training is None else nonzero_cells(matrix.training),
            file=matrix,
        )

    @property
    def has_many_labels(self) -> bool:
        """Whether sparse output stays sparse. Training rows count, as they do for a run."""
        n_rows, n_labels = self.test_labels.shape
        n_training = 0 if self.Y_train is None else self.Y_train.shape[0]
        return has_many_labels(n_rows + n_training, n_labels)

    @property
    def names_or_numbers(self) -> tuple[str, ...]:
        """The labels' names. Columns that have none are the classes 0, 1, …."""
        return self.test_labels.names or tuple(map(str, range(self.test_labels.shape[1])))

    def described(
        self, reading: Reading, hierarchy: Hierarchy | None = None
    ) -> tuple["Truth", list[Note]]:
        """Give a file's labels its own hierarchy and any vocabulary, as a dataset's get them.

        The rows gain their labels' ancestors before any label is dropped.
        """
        test = replace(self.test_labels, names=self.names_or_numbers, hierarchy=hierarchy)
        training = (
            [] if self.Y_train is None else [replace(test, present=self.Y_train, unknown=None)]
        )
        described = tuple(half.closed() for half in (test, *training))
        notes: list[Note] = []
        if reading.vocabulary is not None:
            described, notes = with_vocabulary(described, reading.vocabulary)
        test, *training = without_dropped(described, reading)
        truth = replace(
            self,
            test_labels=test,
            content_hash=_hash_of(test),
            Y_train=training[0].present if training else None,
            dropped=sorted(set(described[0].names) - set(test.names)),
        )
        return truth, notes

    def expected(self) -> Expected:
        """Say what to look for in another tool's file."""
        headings = {bare(key.heading) for key in self.keys if key.heading}
        labels = self.test_labels
        is_bare_table = self.file is not None and bool(self.file.headings) and not labels.names
        first_row = to_dense(labels.present[0])[0].tolist() if is_bare_table else None
        return Expected(
            labels.names,
            labels.shape,
            self.as_tags,
            headings,
            may_start_with_header=first_row == [False, True],
        )

    def has_the_labels_of(self, other: "Truth") -> bool:
        """Tell whether both have the same labels, and the same unknown cells, in the same order."""
        ours, theirs = self.test_labels, other.test_labels
        same_unknown = are_equal(ours.unknown_cells, theirs.unknown_cells)
        return same_unknown and are_equal(ours.present, theirs.present)

    def with_names_of(self, other: "Truth") -> "Truth":
        """Take the names of the rows, and of any labels, from the same truth in another file."""
        names = other.test_labels.names or self.test_labels.names
        return replace(
            self,
            test_labels=replace(self.test_labels, names=names),
            keys=other.keys,
            scored=other.scored,
            empty_rows=other.empty_rows,
            as_tags=other.as_tags,
            file=other.file,
            dropped=other.dropped,
        )

    def columns_of(self, names: Sequence[str]) -> list[int]:
        """Return the column of each of these labels, or −1 if there is none."""
        column_of = {name: column for column, name in enumerate(self.names_or_numbers)}
        return [column_of.get(name, -1) for name in names]

    def with_labels(self, names: Sequence[str]) -> "Truth":
        """Put labels that came as tags in the order of these names. No row has a new one."""
        labels, columns = self.test_labels, self.columns_of(names)

        def spread(marks: Matrix) -> sparse.csr_matrix:
            return take_columns(marks, columns, absent=False)

        unknown = hierarchy = None
        if labels.unknown is not None:  # tags are known, or not, for a whole row
            unknown = labels.unknown[:, [0] * len(names)].sorted_indices()
        if labels.hierarchy is not None:
            hierarchy = Hierarchy(spread(spread(labels.hierarchy.parents).T).T.tocsr())
        texts = labels.texts and tuple(labels.texts[at] if at >= 0 else "" for at in columns)
        return replace(
            self,
            test_labels=Labels(spread(labels.present), unknown, tuple(names), texts, hierarchy),
            Y_train=None if self.Y_train is None else spread(self.Y_train),
        )

    def table(self) -> FeatureTable:
        """Return what is known of the rows: any names, text and groups."""
        table = self.rows or FeatureTable(Schema(()), np.empty((len(self.test_labels), 0)))
        chosen = [key for key in self.keys if key.is_chosen]
        naming = chosen or [key for key in self.keys if key.is_identifier]
        ids = choose_ids({key.heading: lambda key=key: [key.cells] for key in naming[::-1]})
        if ids is None:
            return table
        return replace(table, ids=_only_scored(np.array(ids[0], object), self.scored))


def _only_scored(values: Array, scored: Array | None) -> Array:
    return values if scored is None else values[scored]


def are_equal(first: Matrix, second: Matrix) -> bool:
    """Tell whether two matrices, both dense or both sparse, have the same shape and values."""
    return first.shape == second.shape and not (first != second).sum()


def _hash_of(labels: Labels) -> str:
    """Hash the labels, any mask and any parents: as an array, if they are few and have none."""
    parents = [] if labels.hierarchy is None else [labels.hierarchy.parents]
    if parents or labels.n_cells > MOST_CELLS_SCORED:
        return digest(sparse.vstack([labels.present, labels.unknown_cells, *parents], "csr"))
    Y = to_dense(labels.present)
    return digest(Y if labels.unknown is None else np.c_[Y, labels.mask])


def digest(matrix: Matrix) -> str:
    """Hash the shape and the values of an array or a CSR matrix, alike on every machine."""
    hashed = hashlib.sha256(str(tuple(map(int, matrix.shape))).encode())
    if sparse.issparse(matrix):
        stored = matrix.sorted_indices()
        hashed.update(np.r_[stored.indptr, stored.indices].astype("<i8").tobytes())
        matrix = stored.data
    values = np.ascontiguousarray(matrix, dtype="<f8" if matrix.dtype != bool else bool)
    hashed.update(values.tobytes())
    return hashed.hexdigest()
