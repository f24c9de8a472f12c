"""The figures by which papers describe a dataset."""

from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench._utils.wording import counted, first_few
from mlbench.data.copies import row_keys
from mlbench.data.dataset import Dataset, copies_of, label_halves
from mlbench.data.schema import FeatureTable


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
    return int(np.isin(row_keys(test), row_keys(training)).sum())


def concerns(data: Dataset, repeated_test_rows: int | None) -> list[str]:
    """Say what in the data will distort scores."""
    found = list(data.objections)
    if (absent := label_halves(data)[0].getnnz(axis=0) == 0).any():
        found.append(lack_of_labels(data, absent, "the training rows"))
    if repeated_test_rows and copies_of(data) is not None:
        remedy = "score the other test rows apart" if data.published else "train on no copy of them"
        found.append(
            f"the features of {counted(repeated_test_rows, 'test row')} are in the training half "
            f"too. Runs {remedy}."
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
