"""Trying a dataset's splits before any run, so that a fault is told once, and at once."""

from collections.abc import Sequence
from dataclasses import replace

from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench.data.dataset import Dataset, copies_of, label_halves
from mlbench.data.schema import stacked
from mlbench.training.splits import (
    Part,
    inner_splits,
    outer_splits,
    require_few_pairs,
    require_sound_split,
    training_part,
)


def try_splits(data: Dataset, folds: int | None, seeds: Sequence[int], splitter: str) -> Array:
    """Refuse what cannot be split as asked; mark the labels that some training part lacks."""
    try:
        if data.objections:
            raise InputError(" ".join(data.objections))
        return _untrained_labels(data, folds, seeds, splitter)
    except InputError as error:
        raise InputError(f"{data.name}: {error}") from None


def _untrained_labels(
    data: Dataset, folds: int | None, seeds: Sequence[int], splitter: str
) -> Array:
    labels = sparse.vstack(label_halves(data)[: 1 if folds is None else 2], "csr", float)
    if splitter == "pairs":
        require_few_pairs(labels)
    # Stratifying gives a label's second row to another fold than its first.
    untrained = labels.getnnz(axis=0) < (1 if folds is None else 2)
    if data.tables[0].groups is None and data.tables[0].times is None and copies_of(data) is None:
        return untrained
    if folds is None:
        require_sound_split(data)
        rows = training_part(data, labels)
    else:
        rows = Part(replace(stacked(data.tables), copies=copies_of(data)), labels)
    for seed in seeds:
        splits = [] if folds is None else outer_splits(rows, folds, seed, splitter)
        for training in (rows.take(train) for train, _ in splits) if splits else [rows]:
            inner_splits(training, seed, splitter)
            untrained |= sparse.csr_matrix(training.Y).getnnz(axis=0) == 0
    return untrained
