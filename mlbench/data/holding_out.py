"""A fixed test set for a catalogue's dataset that was published without one."""

from mlbench.data.dataset import Dataset, copies_of, of_tables
from mlbench.data.splits import label_splits


def with_third_held_out(data: Dataset) -> Dataset:
    """Set a stratified third of the rows aside for testing, and keep the order of each half.

    Copies stay together. Users' scores rest on these very rows, so tests hold each such dataset to
    its content hash.
    """
    halves = label_splits(data.Y_train, copies_of(data), 3, seed=0)[0]
    return of_tables(
        [data.tables[0].take(rows) for rows in halves],
        [data.Y_train[rows] for rows in halves],
        name=data.name,
        label_names=data.label_names,
        scale=data.scale,
        notes=data.notes,
        unknown=tuple(cells[rows] for cells in data.unknown for rows in halves),
    )
