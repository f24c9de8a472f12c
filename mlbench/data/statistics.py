"""The figures by which papers describe a dataset."""

from typing import Any

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.data.copies import row_keys
from mlbench.data.dataset import Dataset
from mlbench.data.schema import FeatureTable
from mlbench.notes.data import labels_without_rows, repeated_test_rows
from mlbench.notes.note import Note


def describe(data: Dataset) -> dict[str, Any]:
    """Count rows, features and labels; label statistics are over both halves together."""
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


def count_repeated_rows(training: FeatureTable, test: FeatureTable) -> int:
    """Count the test rows whose features equal those of some training row."""
    return int(np.isin(row_keys(test), row_keys(training)).sum())


def concerns(data: Dataset, n_repeated: int | None) -> list[Note]:
    """Say what in the data will distort scores. `n_repeated` is from `count_repeated_rows`."""
    notes = list(data.objections)
    absent = data.labels[0].present.getnnz(axis=0) == 0
    if absent.any():
        notes.append(lack_of_labels(data, absent, "the training rows"))
    if n_repeated and data.copies is not None:
        notes.append(repeated_test_rows(n_repeated, data.published))
    return notes


def lack_of_labels(data: Dataset, absent: Array, rows: str) -> Note:
    """Name the labels that the mask `absent` marks, which the `rows` so described do not have."""
    names = [data.label_names[label] for label in np.flatnonzero(absent)]
    has_unknown = any(labels.n_unknown for labels in data.labels)
    return labels_without_rows(names, rows, has_unknown)
