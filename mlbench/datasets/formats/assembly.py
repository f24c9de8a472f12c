"""The last step of every reader: from matrices to a Dataset."""

from collections.abc import Sequence

import numpy as np

from mlbench.arrays import Array, Matrix, canonical, count_missing
from mlbench.datasets.dataset import LABEL_DTYPE, Dataset
from mlbench.errors import InputError, counted
from mlbench.io.sources import Source


def assemble(
    sources: Sequence[Source],
    halves: Sequence[tuple[Matrix, Array]],
    label_names: Sequence[str] | None = None,
    feature_names: Sequence[str] | None = None,
    n_attributes: int | None = None,
) -> Dataset:
    """`halves` holds the training features and labels, then any test ones. It has no name yet."""
    for X, Y in halves:
        for kind, count in (("rows", len(Y)), ("features", X.shape[1]), ("labels", Y.shape[1])):
            if not count:
                raise InputError(f"{sources[0]}: it has no {kind}. Is the file complete?")
    stored = [(canonical(X), np.ascontiguousarray(Y, LABEL_DTYPE)) for X, Y in halves]
    (X, Y), (X_test, Y_test) = stored[0], stored[1] if len(stored) > 1 else (None, None)
    notes = [note for source in sources for note in source.notes]
    if missing := sum(count_missing(X) for X, _ in stored):
        notes.append(
            f"Features lack {counted(missing, 'value')}, held as NaN. A run fills each with its "
            "column's mean over the training rows."
        )
    return Dataset(
        name="",
        X_train=X,
        Y_train=Y,
        X_test=X_test,
        Y_test=Y_test,
        label_names=tuple(label_names or map(str, range(Y.shape[1]))),
        feature_names=tuple(feature_names or (f"x{at}" for at in range(X.shape[1]))),
        n_attributes=n_attributes or X.shape[1],
        notes=tuple(dict.fromkeys(notes)),
    )
