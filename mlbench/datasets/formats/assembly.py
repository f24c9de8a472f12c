"""The last step of every reader: from matrices to a Dataset."""

from collections.abc import Sequence

import numpy as np

from mlbench.arrays import Array, Matrix, canonical, count_missing
from mlbench.datasets.dataset import LABEL_DTYPE, Dataset, of_tables
from mlbench.datasets.schema import FeatureTable, Schema
from mlbench.errors import InputError, counted
from mlbench.io.sources import Source


def assemble(
    sources: Sequence[Source],
    halves: Sequence[tuple[Matrix, Array]],
    label_names: Sequence[str] | None = None,
    columns: Schema | Sequence[str] | None = None,
) -> Dataset:
    """Make a dataset, as yet unnamed, of the training features and labels and any test ones.

    `columns` is the features' schema, or just their names if all are numeric.
    """
    for X, Y in halves:
        for kind, count in (("rows", len(Y)), ("features", X.shape[1]), ("labels", Y.shape[1])):
            if not count:
                raise InputError(f"{sources[0]}: it has no {kind}. Is the file complete?")
    if not isinstance(columns, Schema):
        columns = Schema(tuple(columns or (f"x{at}" for at in range(halves[0][0].shape[1]))))
    tables = [FeatureTable(columns, canonical(X)) for X, _ in halves]
    labels = [np.ascontiguousarray(Y, LABEL_DTYPE) for _, Y in halves]
    notes = [note for source in sources for note in source.notes]
    if missing := sum(count_missing(table.matrix) for table in tables):
        notes.append(
            f"Features lack {counted(missing, 'value')}, held as NaN. A run fills each with its "
            "column's mean over the training rows."
        )
    return of_tables(
        tables,
        labels,
        name="",
        label_names=tuple(label_names or map(str, range(labels[0].shape[1]))),
        notes=tuple(dict.fromkeys(notes)),
    )
