"""A fixed test set for a catalogue's dataset that was published without one."""

import numpy as np

from mlbench.datasets.dataset import Dataset, copies_of, of_tables
from mlbench.datasets.stratification import stratified_folds


def with_third_held_out(data: Dataset) -> Dataset:
    """Set a stratified third of the rows aside for testing, and keep the order of each half.

    Users' scores rest on these very rows, so tests hold each such dataset to its content hash.
    """
    is_test = stratified_folds(data.Y_train, 3, seed=0) == 0
    if (copies := copies_of(data)) is not None:
        is_test = is_test[copies]  # a copy goes where the first of its kind went
    halves = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    return of_tables(
        [data.tables[0].take(rows) for rows in halves],
        [data.Y_train[rows] for rows in halves],
        name=data.name,
        label_names=data.label_names,
        scale=data.scale,
        notes=data.notes,
        unknown=tuple(cells[rows] for cells in data.unknown for rows in halves),
    )
