"""A multi-label dataset in memory."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench._utils.errors import InputError
from mlbench.data.copies import find_copies
from mlbench.data.readers.options import Reading
from mlbench.data.schema import FeatureTable, Schema, stacked

# Wide enough for Y.T @ Y to count co-occurrences without overflow.
LABEL_DTYPE = np.int32


class _DenseOnDemand:
    """A field that holds sparse labels until it is read. Planning a run never reads it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, data: "Dataset | None", owner: type) -> Any:
        if data is None:
            raise AttributeError(self._name)  # which tells the dataclass that there is no default
        held = vars(data)
        if sparse.issparse(held[self._name]):
            held[self._name] = to_dense(held[self._name])
        return held[self._name]

    def __set__(self, data: "Dataset", labels: Matrix) -> None:
        vars(data)[self._name] = labels


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset:
    """Typed feature columns and binary labels, with the published split if there is one.

    Make one with `load_dataset` or `Dataset.from_arrays`, which check their input. The
    constructor takes its arguments as they are.

    Parameters
    ----------
    name : str
        The name under which its runs are recorded.
    X_train : ndarray or CSR matrix of shape (n_samples, n_features)
        The training rows as numbers, with categories one-hot encoded and NaN for a missing
        value. A dataset with no published split has all its rows here. Columns of free text
        are not in it, since each fold learns its own vocabulary.
    Y_train : ndarray of shape (n_samples, n_labels)
        The training labels, 0 or 1. Labels take their memory only when they are first read.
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
    generated : bool, default=False
        Whether the data is synthetic.
    scale : str, default="auto"
        The scaling that a run's `scale="auto"` stands for, if the dataset fixes one.
    notes : tuple of str, default=()
        What its reader had to assume.
    tables : tuple of FeatureTable, default=()
        The typed columns of the training rows, then of any test rows. Runs start from these.
        Unless `X_train` and `X_test` are their matrices, every feature is a numeric column.
    unknown : tuple of CSR matrices, default=()
        If some labels are not known, a boolean matrix for each half that marks them. They are 0
        in `Y_train` and `Y_test`.
    independent : bool, default=False
        Whether every row is an example of its own, so that splits may part rows that are equal.
    published : bool, default=False
        Whether the split is a published one. Its training rows then all stay, though some may be
        copies of test rows.
    safeguards : tuple of str, default=()
        What was done to its columns to prevent a leak, and what the user overruled.
    objections : tuple of str, default=()
        The leaks that only the user can settle. No method is run on it while it has any.

    Attributes
    ----------
    schema : Schema
        The columns' `names`, the declared values of those that are `categories`, and the names of
        any `texts`.
    content_hash : str
        The SHA-256 of the values and the split, and of any text, groups, times and unknown labels.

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
    X_train: Matrix
    Y_train: Array = _DenseOnDemand()  # type: ignore[assignment]
    X_test: Matrix | None
    Y_test: Array | None = _DenseOnDemand()  # type: ignore[assignment]
    label_names: tuple[str, ...]
    feature_names: tuple[str, ...]
    n_attributes: int
    generated: bool = False
    scale: str = "auto"
    notes: tuple[str, ...] = ()
    tables: tuple[FeatureTable, ...] = ()
    unknown: tuple[Matrix, ...] = ()
    independent: bool = False
    published: bool = False
    safeguards: tuple[str, ...] = ()
    objections: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.unknown and [m.shape for m in self.unknown] != [Y.shape for _, Y in parts(self)]:
            raise InputError(f"{self.name}: its unknown labels do not fit the new rows or labels.")
        # `dataclasses.replace` passes on the old tables beside a new matrix, which must win.
        matrices = [X for X, _ in parts(self)]
        if [id(table.matrix) for table in self.tables] != list(
            map(id, matrices)
        ) or self.schema.feature_names != self.feature_names:
            object.__setattr__(self, "tables", self._tables_of(matrices))

    def _tables_of(self, matrices: Sequence[Matrix]) -> tuple[FeatureTable, ...]:
        """Make every column numeric, but keep any text, groups and times."""
        schema = Schema(tuple(self.feature_names))
        if not any(table.beside for table in self.tables):
            return tuple(FeatureTable(schema, X) for X in matrices)
        if list(map(len, self.tables)) != [X.shape[0] for X in matrices]:
            raise InputError(
                f"{self.name}: its text, groups or times do not fit the new rows. Choose the rows "
                "in the table, and load that."
            )
        schema = replace(schema, texts=self.schema.texts)
        pairs = zip(self.tables, matrices, strict=True)
        return tuple(replace(table, schema=schema, values=X) for table, X in pairs)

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
    ) -> "Dataset":
        """Check features and labels that are in memory, and make a dataset of them.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_columns)
            The features, with NaN for a missing value. Only a DataFrame can hold categories.
        Y : array-like, sparse matrix or DataFrame of shape (n_samples, n_labels)
            The labels, 0 or 1.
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
        from mlbench.data.readers.in_memory import read_in_memory  # it imports this module

        names = name, feature_names, label_names
        reading = Reading.of(keep_unknown=keep_unknown, keep=keep, independent=independent)
        return read_in_memory(X, Y, X_test, Y_test, *names, reading)

    def __repr__(self) -> str:
        rows = " + ".join(str(Y.shape[0]) for _, Y in parts(self))
        return (
            f"<{'generated ' if self.generated else ''}Dataset {self.name!r}: {rows} rows, "
            f"{self.n_attributes} features, {len(self.label_names)} labels>"
        )

    @property
    def schema(self) -> Schema:
        """The names and types of the feature columns, before any encoding."""
        return self.tables[0].schema

    @cached_property
    def content_hash(self) -> str:
        """The SHA-256 of the values and the split. Names and storage do not enter it."""
        digest = hashlib.sha256()
        for half, (X, Y) in enumerate(parts(self)):
            for matrix in (X, Y, *self.unknown[half : half + 1]):
                stored = sparse.csr_matrix(matrix)
                for integers in (stored.shape, stored.indptr, stored.indices):
                    digest.update(np.asarray(integers, dtype="<i8").tobytes())
                digest.update(stored.data.astype("<f8").tobytes())
        for table in self.tables:
            for name, cells in table.beside.items():
                digest.update(json.dumps([name, cells.tolist()]).encode())
        if self.independent and self._copies is not None:  # its splits are then other ones
            digest.update(b"independent")
        return digest.hexdigest()

    @cached_property
    def _copies(self) -> Array | None:
        return find_copies(stacked(self.tables))


def checked_name(name: object) -> str:
    """Return a name that the user gave a dataset, or refuse what cannot be one."""
    if not isinstance(name, str) or not name.strip():
        raise InputError(f'A dataset\'s name is some text, as in name="mine", and not {name!r}.')
    return name


def of_tables(tables: Sequence[FeatureTable], labels: Sequence[Matrix], **fields: Any) -> Dataset:
    """Make a dataset of the training half's table and labels, and then any test half's."""
    has_test = len(tables) > 1
    return Dataset(
        X_train=tables[0].matrix,
        Y_train=labels[0],
        X_test=tables[1].matrix if has_test else None,
        Y_test=labels[1] if has_test else None,
        feature_names=tables[0].schema.feature_names,
        n_attributes=len(tables[0].schema.names) + len(tables[0].schema.texts),
        tables=tuple(tables),
        **fields,
    )


def changed(data: Dataset, **fields: Any) -> Dataset:
    """Do as `dataclasses.replace` does, which would make the labels dense."""
    return replace(data, **{name: vars(data)[name] for name in ("Y_train", "Y_test")} | fields)


def parts(data: Dataset) -> Iterator[tuple[Matrix, Matrix]]:
    """Yield the features and labels of each half, the labels dense or CSR as they are held."""
    yield data.X_train, vars(data)["Y_train"]
    if vars(data)["Y_test"] is not None:
        yield data.X_test, vars(data)["Y_test"]


def label_halves(data: Dataset) -> list[Matrix]:
    """Return the training labels as a CSR matrix, then any test labels. Do not change them."""
    return [sparse.csr_matrix(Y) for _, Y in parts(data)]


def mask_of(data: Dataset, halves: slice = slice(None)) -> Array | None:
    """Mark the known labels of these halves, stacked, or return None if all are known."""
    chosen = data.unknown[halves]
    return ~to_dense(sparse.vstack(chosen)) if any(each.nnz for each in chosen) else None


def copies_of(data: Dataset) -> Array | None:
    """Number the training rows and then the test rows as `find_copies` does, if any has a copy."""
    return None if data.independent else data._copies


def all_rows(data: Dataset) -> tuple[FeatureTable, Array]:
    """Stack the training rows on the test rows."""
    return stacked(data.tables), to_dense(sparse.vstack(label_halves(data), "csr"))
