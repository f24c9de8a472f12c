"""A multi-label dataset in memory."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench._utils.errors import InputError
from mlbench.data.contents import Contents
from mlbench.data.copies import count_repeated_rows, find_copies
from mlbench.data.labels import LABEL_DTYPE, Labels
from mlbench.data.leaks.screening import screen
from mlbench.data.readers.options import Reading
from mlbench.data.readers.row_per_tag import check_for_a_row_per_tag
from mlbench.data.readers.usable_labels import with_usable_labels, without_dropped
from mlbench.data.schema import FeatureTable, Schema, stacked
from mlbench.notes.note import Note

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset:
    """Typed feature columns and binary labels, with the published split if there is one.

    Make one with `load_dataset` or `Dataset.from_arrays`, which check their input. The
    constructor takes its arguments as they are.

    Parameters
    ----------
    name : str
        The name under which its runs are recorded.
    tables : tuple of FeatureTable
        The typed columns of the training rows, then of any test rows. Runs start from these. A
        dataset with no published split has all its rows in the first.
    labels : tuple of Labels
        The labels of the same halves, held sparsely, with any cells that are not known, and the
        labels' own `texts` and `hierarchy` if they have any.
    generated : bool, default=False
        Whether the data is synthetic.
    scale : str, default="auto"
        The scaling that a run's `scale="auto"` stands for, if the dataset fixes one.
    notes : tuple of str, default=()
        What its reader had to assume.
    independent : bool, default=False
        Whether every row is an example of its own, so that splits may part rows that are equal.
    published : bool, default=False
        Whether the split is a published one. Its training rows then all stay, though some may be
        copies of test rows.
    safeguards : tuple of str, default=()
        What was done to its columns to prevent a leak, and what the user overruled.
    objections : tuple of str, default=()
        The leaks, and the labels that no row is known to lack, which only the user can settle. No
        method is run on it while it has any.

    Attributes
    ----------
    X_train : ndarray or CSR matrix of shape (n_samples, n_features)
        The training rows as numbers, with categories one-hot encoded and NaN for a missing
        value. Columns of free text are not in it, since each fold learns its own vocabulary.
    Y_train : ndarray of shape (n_samples, n_labels)
        The training labels, 0 or 1, with 0 for an unknown one. It is made when it is first read,
        and is read-only.
    X_test : ndarray, CSR matrix or None
        The test rows, or None if there is no published split.
    Y_test : ndarray or None
        The test labels, or None if there is no published split.
    label_names : tuple of str
        The name of each label.
    feature_names : tuple of str
        The name of each column of `X_train`, such as `size` or `colour=red`.
    n_attributes : int
        The number of feature columns before any encoding, those of text included.
    schema : Schema
        The columns' `names`, the declared values of those that are `categories`, and the names of
        any `texts`.
    content_hash : str
        The SHA-256 of the values and the split, and of any text, groups, times, unknown labels,
        texts of labels and hierarchy.

    Examples
    --------
    >>> import mlbench
    >>> data = mlbench.load_dataset("digits-few")
    >>> data
    <generated Dataset 'digits-few': 150 + 600 rows, 64 features, 10 labels>
    >>> data.X_train.shape, data.Y_train.shape
    ((150, 64), (150, 10))
    """

    name: str
    tables: tuple[FeatureTable, ...]
    labels: tuple[Labels, ...]
    generated: bool = False
    scale: str = "auto"
    notes: tuple[Note, ...] = ()
    independent: bool = False
    published: bool = False
    safeguards: tuple[Note, ...] = ()
    objections: tuple[Note, ...] = ()

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        Y: Any,
        X_test: Any = None,
        Y_test: Any = None,
        name: str = "data",
        *,
        feature_names: Sequence[str] | None = None,
        label_names: Sequence[str] | None = None,
        keep_unknown: bool = False,
        keep: str | Sequence[str] = (),
        independent: bool = False,
        label_value: str | Sequence[str] | Mapping[object, str] = (),
        drop_label: str | Sequence[str] = (),
        vocabulary: "str | os.PathLike[str] | pd.DataFrame | None" = None,
    ) -> "Dataset":
        """Check features and labels that are in memory, and make a dataset of them.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_columns)
            The features, with NaN for a missing value. Only a DataFrame can hold categories.
        Y : array-like, sparse matrix or DataFrame of shape (n_samples, n_labels)
            The labels: 0 and 1, or else -1 and 1.
        X_test : array-like, sparse matrix or DataFrame, default=None
            The features of a fixed test set. Without one, runs cross-validate. If this and `X`
            are DataFrames, their columns are matched by name.
        Y_test : array-like, sparse matrix or DataFrame, default=None
            The labels of the test set.
        name : str, default="data"
            The name under which its runs are recorded.
        feature_names : sequence of str, default=None
            The name of each column of `X`. The default is a DataFrame's own, or x0, x1, ...
        label_names : sequence of str, default=None
            The name of each label. The default is a DataFrame's own, or 0, 1, ...
        keep_unknown : bool, default=False
            Take a label that is NaN for unknown. Training and the metrics then leave it out.
        keep : str or sequence of str, default=()
            The columns to use as features, though they look like identifiers, times or labels.
        independent : bool, default=False
            Let splits part rows that are equal, or that share an identifier.
        label_value : str, sequence of str or mapping, default=()
            What a label's value means, as "-1=unknown" or {2: "yes"}. A meaning is "yes", "no" or
            "unknown", and "blank" stands for NaN.
        drop_label : str or sequence of str, default=()
            The labels to leave out, by name.
        vocabulary : str, path or DataFrame, default=None
            A table of the labels' texts and parents, as for `load_dataset`.

        Returns
        -------
        Dataset
            It has its own copy of the values.

        Raises
        ------
        InputError
            If the shapes disagree, a feature is infinite or no number, or a label is not binary.

        Examples
        --------
        >>> from mlbench import Dataset
        >>> Dataset.from_arrays([[0.5, 1], [2, 0], [1, 3]], [[1, 0], [0, 1], [1, 1]], name="mine")
        <Dataset 'mine': 3 rows, 2 features, 2 labels>
        """
        from mlbench.data.readers.in_memory import read_in_memory  # pandas is slow to import

        reading = Reading.of(
            keep_unknown=keep_unknown,
            keep=keep,
            independent=independent,
            label_value=label_value,
            drop_label=drop_label,
            vocabulary=vocabulary,
        )
        contents = read_in_memory(X, Y, X_test, Y_test, feature_names, label_names, reading)
        return dataset_of(contents, checked_name(name), reading)

    def __repr__(self) -> str:
        rows = " + ".join(str(len(table)) for table in self.tables)
        return (
            f"<{'generated ' if self.generated else ''}Dataset {self.name!r}: {rows} rows, "
            f"{self.n_attributes} features, {len(self.label_names)} labels>"
        )

    @property
    def has_test(self) -> bool:
        """Whether it comes with test rows. If not, runs cross-validate."""
        return len(self.tables) > 1

    @property
    def X_train(self) -> Matrix:
        return self.tables[0].matrix

    @property
    def X_test(self) -> Matrix | None:
        return self.tables[1].matrix if self.has_test else None

    @cached_property
    def Y_train(self) -> Array:
        return _dense_view(self.labels[0])

    @cached_property
    def Y_test(self) -> Array | None:
        return _dense_view(self.labels[1]) if self.has_test else None

    @property
    def label_names(self) -> tuple[str, ...]:
        return self.labels[0].names

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.schema.feature_names

    @property
    def n_attributes(self) -> int:
        return len(self.schema.names) + len(self.schema.texts)

    @property
    def schema(self) -> Schema:
        """The names and types of the feature columns, before any encoding."""
        return self.tables[0].schema

    @property
    def all_features(self) -> FeatureTable:
        """The training rows, with any test rows below them."""
        return stacked(self.tables)

    @property
    def all_labels(self) -> Labels:
        """The labels of `all_features`."""
        return Labels.stacked(self.labels)

    @property
    def copies(self) -> Array | None:
        """For each row of `all_features`, the position of its first copy, which may be itself.

        It is None if no row has a copy, or if the rows were declared independent.
        """
        return None if self.independent else self._equal_rows

    @cached_property
    def content_hash(self) -> str:
        """The SHA-256 of the values and the split. Names and storage do not enter it.

        Stored runs and baselines are found by it, so the way that it is computed must not change.
        """
        digest = hashlib.sha256()
        has_unknown = any(labels.n_unknown for labels in self.labels)
        for table, labels in zip(self.tables, self.labels, strict=True):
            matrices = [table.matrix, labels.present]
            if has_unknown:
                matrices.append(labels.unknown_cells)
            for matrix in matrices:
                stored = sparse.csr_matrix(matrix)
                for integers in (stored.shape, stored.indptr, stored.indices):
                    digest.update(np.asarray(integers, dtype="<i8").tobytes())
                digest.update(stored.data.astype("<f8").tobytes())
        for table in self.tables:
            for name, cells in table.beside.items():
                digest.update(json.dumps([name, cells.tolist()]).encode())
        digest.update(self.labels[0].texts_and_parents())
        # Independence changes the splits only if some rows are equal.
        if self.independent and self._equal_rows is not None:
            digest.update(b"independent")
        return digest.hexdigest()

    @cached_property
    def _equal_rows(self) -> Array | None:
        return find_copies(self.all_features)


def _dense_view(labels: Labels) -> Array:
    Y = to_dense(labels.present.astype(LABEL_DTYPE))
    # Runs read the sparse labels, and so would silently miss a change to this array.
    Y.flags.writeable = False
    return Y


def checked_name(name: object) -> str:
    """Return a name that the user gave a dataset, or refuse what cannot be one."""
    if not isinstance(name, str) or not name.strip():
        raise InputError(f'A dataset\'s name is some text, as in name="mine", and not {name!r}.')
    return name


Labelled = TypeVar("Labelled", Contents, Dataset)


def with_any_vocabulary(data: Labelled, reading: Reading) -> Labelled:
    """Give the labels their texts and parents, if the options name a vocabulary."""
    if reading.vocabulary is None:
        return data
    from mlbench.data.readers.vocabulary import with_vocabulary  # pandas is slow to import

    notes: list[Note]
    labels, notes = with_vocabulary(data.labels, reading.vocabulary)
    return replace(data, labels=labels, notes=(*data.notes, *notes))


def dataset_of(contents: Contents, name: str, reading: Reading | None = None) -> Dataset:
    """Make a dataset. What was read by a user's options is first screened for leaks."""
    listed = contents.labels
    contents = with_any_vocabulary(contents, reading or Reading())
    contents = with_usable_labels(contents, reading or Reading())
    if reading is None or contents.published:
        return _as_dataset(contents, name, reading)
    screened = screen(contents, reading)
    objections = (*contents.objections, *screened.objections)
    data = _as_dataset(replace(screened, objections=objections), name, reading)
    if reading.vocabulary is not None:  # ancestors would hide that each row lists just one label
        contents = replace(contents, labels=without_dropped(listed, reading))
    notes = check_for_a_row_per_tag(contents, reading, lambda: data.copies)
    return replace(data, notes=(*data.notes, *notes)) if notes else data


def _as_dataset(contents: Contents, name: str, reading: Reading | None) -> Dataset:
    return Dataset(
        name=name,
        tables=contents.tables,
        labels=contents.labels,
        scale=contents.scale,
        notes=contents.notes,
        independent=reading is not None and reading.independent,
        published=contents.published,
        safeguards=contents.safeguards,
        objections=contents.objections,
    )


def describe(data: Dataset) -> dict[str, Any]:
    """Return the figures by which papers describe a dataset. Those of labels cover both halves."""
    labels = data.all_labels.present
    rows, n_labels = labels.shape
    cardinality = int(labels.nnz) / rows
    label_sets = {row.tobytes() for row in np.split(labels.indices, labels.indptr[1:-1])}
    description = {
        "name": data.name,
        "rows": rows,
        "train": None,
        "test": None,
        "features": data.n_attributes,
        "labels": n_labels,
        "cardinality": cardinality,
        "density": cardinality / n_labels,
        "distinct": len(label_sets),
        "repeated_test_rows": None,
        "generated": data.generated,
    }
    if data.has_test:
        description["train"], description["test"] = map(len, data.tables)
        description["repeated_test_rows"] = count_repeated_rows(*data.tables)
    return description
