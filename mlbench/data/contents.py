"""What a reader finds in a dataset's files, and `assemble`, with which every reader ends."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlbench._utils.arrays import Array, Matrix, canonical, count_missing, split_unknown
from mlbench._utils.errors import InputError
from mlbench.data.files.sources import Source
from mlbench.data.hierarchy import Hierarchy
from mlbench.data.labels import Labels, nonzero_cells
from mlbench.data.schema import FeatureTable, Schema, stacked, text_cells
from mlbench.notes.data import missing_features
from mlbench.notes.note import Note


@dataclass(frozen=True)
class UnusedColumn:
    """A column of a table that is no feature, but may still tell which rows belong together.

    Parameters
    ----------
    name : str
        Its heading.
    cells : ndarray of float, or sequence of str
        Its cells in the training rows, and then in any others. NaN is a missing number.
    problem : str, default=None
        Why it cannot be a feature, if the user did not leave it out. The table is refused with
        this message unless the column turns out to be the group, as a customer's name may.
    """

    name: str
    cells: Array | Sequence[str]
    problem: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Contents:
    """Features and labels as they were read, before they are named and become a dataset.

    Parameters
    ----------
    tables : tuple of FeatureTable
        The features of the training rows, then of any test rows.
    labels : tuple of Labels
        The labels of the same halves.
    where : str, default="Y"
        What a message calls the dataset.
    notes : tuple of Note, default=()
        What the reader had to assume.
    unused : tuple of UnusedColumn, default=()
        The columns that are neither features nor labels.
    is_table : bool, default=True
        False for a matrix, whose columns are known by their places, so that none may be removed.
    joins_by_id : bool, default=False
        Whether its reader would join the rows that the option `id` gives one name.
    published : bool, default=False
        Whether the format is that of a published benchmark, which is used just as it is.
    scale : str, default="auto"
        The scaling that the format fixes, if it does.
    safeguards, objections : tuple of Note, default=()
        What screening did about leaks, and those that only the user can settle.
    """

    tables: tuple[FeatureTable, ...]
    labels: tuple[Labels, ...]
    where: str = "Y"
    notes: tuple[Note, ...] = ()
    unused: tuple[UnusedColumn, ...] = ()
    is_table: bool = True
    joins_by_id: bool = False
    published: bool = False
    scale: str = "auto"
    safeguards: tuple[Note, ...] = ()
    objections: tuple[Note, ...] = ()

    @property
    def label_names(self) -> tuple[str, ...]:
        return self.labels[0].names

    def with_hierarchy(self, hierarchy: Hierarchy | None) -> "Contents":
        """Give the labels their parents. `dataset_of` then adds each row's ancestors."""
        labels = tuple(replace(half, hierarchy=hierarchy) for half in self.labels)
        return replace(self, labels=labels)


def assemble(
    sources: Sequence[Source],
    halves: Sequence[tuple[Matrix, Matrix]],
    label_names: Sequence[str] | None = None,
    columns: Schema | Sequence[str] | None = None,
    *,
    texts: Mapping[str, Sequence[Sequence[str]]] | None = None,
    groups: Sequence[Sequence[str]] | None = None,
    times: Sequence[Array] | None = None,
    ids: Sequence[Sequence[str]] | None = None,
    unused: Sequence[UnusedColumn] = (),
    is_table: bool = True,
) -> Contents:
    """Put a reader's matrices into the one form in which they are hashed and trained on.

    Parameters
    ----------
    sources : sequence of Source
        The files that were read, whose notes are passed on.
    halves : sequence of (X, Y)
        The features and labels of the training rows, then of any test rows. Of three, the second
        is for validation, and joins the training rows. Either matrix may be dense or sparse. X has
        no columns if all the features are text. In Y, NaN is an unknown label.
    label_names : sequence of str, default=None
        The name of each label. The default is 0, 1, ...
    columns : Schema or sequence of str, default=None
        The features' schema, or just their names if all are numeric. The default is x0, x1, ...
    texts : mapping of str to sequence, default=None
        For each column of free text, its cells in each half.
    groups, times, ids : sequence, default=None
        Each half's groups, times and names of rows.
    unused, is_table
        As in `Contents`.
    """
    texts = texts or {}
    where = sources[0].label if sources else "Y"
    for X, Y in halves:
        sizes = {"rows": Y.shape[0], "features": X.shape[1] + len(texts), "labels": Y.shape[1]}
        for kind, size in sizes.items():
            if size == 0:
                raise InputError(f"{where}: it has no {kind}. Is the file complete?")

    first_X, first_Y = halves[0]
    if not isinstance(columns, Schema):
        columns = Schema(tuple(columns or (f"x{at}" for at in range(first_X.shape[1]))))
    schema = replace(columns, texts=tuple(texts))
    group_numbers = _number_groups(groups) if groups else None
    tables = []
    for half, (X, _) in enumerate(halves):
        table = FeatureTable(
            schema,
            canonical(X),
            texts=text_cells([cells[half] for cells in texts.values()]),
            groups=group_numbers[half] if group_numbers else None,
            times=np.asarray(times[half], float) if times else None,
            ids=np.array(ids[half], object) if ids else None,
        )
        tables.append(table)

    names = label_names or [str(at) for at in range(first_Y.shape[1])]
    labels = []
    for _, Y in halves:
        filled, gaps = split_unknown(Y)
        unknown = None if gaps is None else nonzero_cells(gaps)
        labels.append(Labels(nonzero_cells(filled), unknown, tuple(names)))
    contents = Contents(
        tables=tuple(tables),
        labels=tuple(labels),
        where=where,
        unused=tuple(unused),
        is_table=is_table,
    )
    if len(halves) == 3:
        contents = join_validation_rows(contents)

    notes = [note for source in sources for note in source.notes]
    n_missing = sum(count_missing(table.matrix) for table in contents.tables)
    if n_missing:
        notes.append(missing_features(n_missing))
    return replace(contents, notes=tuple(dict.fromkeys(notes)))


def join_validation_rows(contents: Contents) -> Contents:
    """Add the second part to the training rows, within which a run does its own validation."""
    table = stacked(contents.tables[:2])
    table = replace(table, values=canonical(table.values))
    labels = Labels.stacked(contents.labels[:2])
    return replace(
        contents, tables=(table, *contents.tables[2:]), labels=(labels, *contents.labels[2:])
    )


def split_rows(contents: Contents, training: Array | slice, test: Array | slice) -> Contents:
    """Make a training half and a test half of contents that have no split."""
    tables, labels = [], []
    for rows in (training, test):
        table = contents.tables[0].take(rows)
        tables.append(replace(table, values=canonical(table.values)))
        taken = contents.labels[0].take(rows)
        labels.append(taken if taken.n_unknown else replace(taken, unknown=None))
    return replace(contents, tables=tuple(tables), labels=tuple(labels))


def _number_groups(groups: Sequence[Sequence[str]]) -> list[Array]:
    """Number the groups in the order that they come, so that renaming them changes no split."""
    numbers: dict[str, int] = {}
    halves = []
    for cells in groups:
        halves.append(np.array([numbers.setdefault(group, len(numbers)) for group in cells]))
    return halves
