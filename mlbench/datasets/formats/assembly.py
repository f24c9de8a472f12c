"""The last step of every reader: from matrices to a Dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from mlbench.arrays import Array, Matrix, canonical, count_missing
from mlbench.datasets.dataset import LABEL_DTYPE, Dataset, of_tables
from mlbench.datasets.schema import FeatureTable, Schema, text_cells
from mlbench.errors import InputError, counted
from mlbench.io.sources import Source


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
) -> Dataset:
    """Make a dataset, as yet unnamed, of the training features and labels and any test ones.

    `columns` is the features' schema, or just their names if all are numeric. `groups`,
    `times`, `ids` and each named column of `texts` have the cells of each half. Where all the
    features are text, a half's matrix has no columns.
    """
    texts = texts or {}
    for X, Y in halves:
        width = X.shape[1] + len(texts)
        for kind, count in (("rows", Y.shape[0]), ("features", width), ("labels", Y.shape[1])):
            if not count:
                raise InputError(f"{sources[0]}: it has no {kind}. Is the file complete?")
    if not isinstance(columns, Schema):
        columns = Schema(tuple(columns or (f"x{at}" for at in range(halves[0][0].shape[1]))))
    columns = replace(columns, texts=tuple(texts))
    # Numbered as they come, so that renaming the groups changes no split.
    numbers: dict[str, int] = {}
    tables = [
        FeatureTable(
            columns,
            canonical(X),
            text_cells([cells[at] for cells in texts.values()]),
            np.array([numbers.setdefault(g, len(numbers)) for g in groups[at]]) if groups else None,
            np.asarray(times[at], float) if times else None,
            np.array(ids[at], object) if ids else None,
        )
        for at, (X, _) in enumerate(halves)
    ]
    labels = [_stored(Y) for _, Y in halves]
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


def _stored(Y: Matrix) -> Matrix:
    """Return labels as CSR in the one form that a dense matrix gives, on which hashes rest."""
    stored = sparse.csr_matrix(Y, dtype=bool, copy=True)
    stored.sum_duplicates()
    stored.eliminate_zeros()
    return stored.astype(LABEL_DTYPE)
