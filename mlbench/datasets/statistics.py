"""The figures by which papers describe a dataset."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from mlbench.arrays import Array
from mlbench.datasets.dataset import Dataset, label_halves
from mlbench.datasets.formats.columns import first_few
from mlbench.datasets.schema import FeatureTable
from mlbench.errors import counted


def describe(data: Dataset) -> dict[str, Any]:
    """Count rows, features and labels; label statistics are over both halves together."""
    labels = sparse.vstack(label_halves(data), "csr")
    rows, n_labels = labels.shape
    cardinality = int(labels.nnz) / rows
    description = {
        "name": data.name,
        "rows": rows,
        "train": None,
        "test": None,
        "features": data.n_attributes,
        "labels": n_labels,
        "cardinality": cardinality,
        "density": cardinality / n_labels,
        "distinct": len({row.tobytes() for row in np.split(labels.indices, labels.indptr[1:-1])}),
        "repeated_test_rows": None,
        "generated": data.generated,
    }
    if len(data.tables) > 1:
        description["train"], description["test"] = map(len, data.tables)
        description["repeated_test_rows"] = count_repeated_rows(*data.tables)
    return description


def count_repeated_rows(training: FeatureTable, test: FeatureTable) -> int:
    """Count the test rows whose features equal those of some training row."""
    seen = set(_row_keys(training))
    return sum(key in seen for key in _row_keys(test))


def _row_keys(table: FeatureTable) -> list[tuple[bytes | str, ...]]:
    stored = sparse.csr_matrix(table.matrix)
    texts = [()] * len(table) if table.texts is None else table.texts.tolist()
    return [
        (stored.indices[start:end].tobytes() + stored.data[start:end].tobytes(), *cells)
        for (start, end), cells in zip(pairwise(stored.indptr), texts, strict=True)
    ]


def concerns(data: Dataset, repeated_test_rows: int | None) -> list[str]:
    """Say what in the data will distort scores."""
    found = []
    if (absent := label_halves(data)[0].getnnz(axis=0) == 0).any():
        found.append(lack_of_labels(data, absent, "the training rows"))
    if repeated_test_rows:
        found.append(
            f"the features of {counted(repeated_test_rows, 'test row')} are in the training half "
            "too, which flatters a method that memorises."
        )
    return found


def lack_of_labels(data: Dataset, absent: Array, rows: str) -> str:
    """Name the labels that the mask `absent` marks, and say what their absence does to scores."""
    names = [data.label_names[at] for at in np.flatnonzero(absent)]
    where = "Where it is known, such" if data.unknown else "Such"
    return (
        f"{rows} lack {counted(len(names), 'label')} ({first_few(names)}), which no method can "
        f"then learn. {where} a label lowers macro-f1, and flatters auc, ranking-loss and "
        "hamming-loss, since it is easily ranked last."
    )
