"""A fixed test set for a catalogue's dataset that was published without one."""

from mlbench.data.contents import split_rows
from mlbench.data.dataset import Dataset
from mlbench.data.splits import label_splits


def with_third_held_out(data: Dataset) -> Dataset:
    """Set a stratified third of the rows aside for testing, and keep the order of each half.

    Copies stay together. Users' scores rest on these very rows, so tests hold each such dataset to
    its content hash.
    """
    halves = split_rows(data, *label_splits(data.labels[0].present, data.copies, 3, seed=0)[0])
    return Dataset(
        name=data.name,
        tables=halves.tables,
        labels=halves.labels,
        scale=data.scale,
        notes=data.notes,
    )
