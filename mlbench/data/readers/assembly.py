"""The last step of every reader: from matrices to a Dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import (
    Array,
    Matrix,
    canonical,
    count_missing,
    missing_cells,
    split_unknown,
    stack_rows,
)
from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.wording import counted
from mlbench.data.dataset import LABEL_DTYPE, Dataset, changed, label_halves, of_tables
from mlbench.data.schema import FeatureTable, Schema, stacked, text_cells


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
    features are text, a half's matrix has no columns. A label that is NaN is unknown. Of
    three parts, the second is for validation, and joins the training rows.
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
    if len(halves) == 3:  # a run validates within its training rows, so these are just more of them
        joined = stacked(tables[:2])
        tables = [replace(joined, values=canonical(joined.values)), tables[2]]
        halves = [(joined.values, stack_rows([Y for _, Y in halves[:2]])), halves[2]]
    labels = [_stored(split_unknown(Y)[0]).astype(LABEL_DTYPE) for _, Y in halves]
    has_unknown = any(count_missing(Y) for _, Y in halves)
    unknown = [_stored(missing_cells(Y)) for _, Y in halves] if has_unknown else []
    notes = [note for source in sources for note in source.notes]
    if missing := sum(count_missing(table.matrix) for table in tables):
        notes.append(
            f"Features lack {counted(missing, 'value')}, held as NaN. A run fills each with its "
            "column's mean over the training rows."
        )
    if unknown:
        notes.append(_of_unknown(sources[0] if sources else "Y", unknown))
    return of_tables(
        tables,
        labels,
        name="",
        label_names=tuple(label_names or map(str, range(labels[0].shape[1]))),
        notes=tuple(dict.fromkeys(notes)),
        unknown=tuple(unknown),
    )


def without_split(data: Dataset) -> Dataset:
    """Join the second half to the first, where it holds validation rows and there is no test."""
    table = stacked(data.tables)
    table = replace(table, values=canonical(table.values))
    return changed(
        data,
        tables=(table,),
        X_train=table.matrix,
        Y_train=stack_rows(label_halves(data)),
        X_test=None,
        Y_test=None,
        unknown=(stack_rows(data.unknown),) if data.unknown else (),
    )


def _of_unknown(where: object, unknown: Sequence[Matrix]) -> str:
    """Say how many labels are unknown, and refuse a half that has no other."""
    sizes = [cells.shape[0] * cells.shape[1] for cells in unknown]
    for half, cells, size in zip(("training", "test"), unknown, sizes, strict=False):
        if cells.nnz == size:
            raise InputError(
                f"{where}: every label of the {half} rows is unknown. Such rows can only be tagged "
                "by a model."
            )
    return (
        f"{sum(cells.nnz for cells in unknown):,} of the {sum(sizes):,} labels are unknown. The "
        "metrics leave them out, and so does a method that takes a mask."
    )


def _stored(Y: Matrix) -> Matrix:
    """Return labels as CSR in the one form that a dense matrix gives, on which hashes rest."""
    stored = sparse.csr_matrix(Y, dtype=bool, copy=True)
    stored.sum_duplicates()
    stored.eliminate_zeros()
    return stored
