"""Splitting rows into training and test parts, for a run's folds and for its search alike."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from mlbench.arrays import Array
from mlbench.datasets.dataset import Dataset, all_rows
from mlbench.datasets.schema import FeatureTable
from mlbench.datasets.stratification import stratified_folds
from mlbench.errors import InputError, unknown_name


@dataclass(frozen=True, eq=False)
class Part:
    """Some rows of a dataset, with all that is known of them.

    Parameters
    ----------
    features : FeatureTable
        The typed columns, before any preprocessing.
    Y : ndarray of shape (n_samples, n_labels)
        The labels, 0 or 1.
    scale : str, default="auto"
        The scaling that the dataset fixes, if it does.
    """

    features: FeatureTable
    Y: Array
    scale: str = "auto"

    def __len__(self) -> int:
        return len(self.Y)

    def take(self, rows: Array) -> "Part":
        """Return the rows at these positions."""
        return replace(self, features=self.features.take(rows), Y=self.Y[rows])


# The positions of a fold's training rows, and of its test rows.
Split = tuple[Array, Array]
# It takes the rows, the number of folds and a seed, and gives a split for each fold.
Splitter = Callable[[Part, int, int], Iterable[Split]]


def stratify_by_labels(rows: Part, n_folds: int, seed: int) -> list[Split]:
    """Split so that every label is spread evenly over the folds."""
    fold_of = stratified_folds(rows.Y, n_folds, seed)
    return [(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in range(n_folds)]


SPLITTERS: dict[str, Splitter] = {
    "labels": stratify_by_labels,
}


def outer_split(
    data: Dataset,
    folds: int | None = None,
    fold: int | None = None,
    seed: int = 0,
    splitter: str = "labels",
) -> tuple[Part, Part]:
    """Return the training and test parts of one fold, or with no `folds` the published ones."""
    if folds is None:
        if data.Y_test is None:
            raise InputError(f"{data.name} has no published split. Give a number of folds.")
        return training_part(data), Part(data.tables[1], data.Y_test, data.scale)
    rows = Part(*all_rows(data), data.scale)
    train, test = split_rows(rows, folds, seed, splitter)[fold or 0]
    return rows.take(train), rows.take(test)


def training_part(data: Dataset) -> Part:
    """Return the published training rows, or every row if there is no published split."""
    return Part(data.tables[0], data.Y_train, data.scale)


def split_rows(rows: Part, n_folds: int, seed: int, splitter: str) -> list[Split]:
    """Call the splitter of this name, and check that no test row is among its training rows."""
    if splitter not in SPLITTERS:
        raise unknown_name("way of splitting", splitter, SPLITTERS)
    positions = np.arange(len(rows))
    splits = [
        (positions[train], positions[test])
        for train, test in SPLITTERS[splitter](rows, n_folds, seed)
    ]
    if len(splits) != n_folds:
        raise InputError(f"The splitter '{splitter}' gave {len(splits)} folds, not {n_folds}.")
    for train, test in splits:
        if not train.size or not test.size or np.isin(test, train).any():
            raise InputError(
                f"The splitter '{splitter}' must give each fold some training rows and some test "
                "rows, with none in both."
            )
    return splits
