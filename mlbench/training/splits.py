"""Splitting rows into training and test parts, for a run's folds and for its search alike."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import counted, option
from mlbench.data.copies import find_copies
from mlbench.data.dataset import Dataset, all_rows, copies_of, mask_of
from mlbench.data.schema import FeatureTable
from mlbench.data.splits import (
    Split,
    group_folds,
    label_splits,
    splits_of,
    time_splits,
    with_copies_apart,
    with_groups_apart,
)
from mlbench.training.options import INNER_FOLDS

# scikit-multilearn's time follows the sum of each pair's count squared. This takes minutes.
MAX_PAIR_WORK = 10**10


@dataclass(frozen=True, eq=False)
class Part:
    """Some rows of a dataset, with all that is known of them.

    Parameters
    ----------
    features : FeatureTable
        The typed columns, before any preprocessing, with any `groups` and `times`.
    Y : ndarray of shape (n_samples, n_labels)
        The labels, 0 or 1. They are sparse while planning tries the splits of groups or times.
    scale : str, default="auto"
        The scaling that the dataset fixes, if it does.
    mask : ndarray of shape (n_samples, n_labels) or None, default=None
        Which labels are known, if not all are. The others are 0 in Y.
    """

    features: FeatureTable
    Y: Array
    scale: str = "auto"
    mask: Array | None = None

    def __len__(self) -> int:
        return self.Y.shape[0]

    def take(self, rows: Array) -> "Part":
        """Return the rows at these positions."""
        mask = None if self.mask is None else self.mask[rows]
        return Part(self.features.take(rows), self.Y[rows], self.scale, mask)


# It takes the rows, the number of folds and a seed, and gives a split for each fold.
Splitter = Callable[[Part, int, int], Iterable[Split]]


def stratify_by_labels(rows: Part, n_folds: int, seed: int) -> list[Split]:
    """Split so that every label is spread evenly over the folds."""
    return label_splits(rows.Y, rows.features.together, n_folds, seed)


def stratify_by_pairs(rows: Part, n_folds: int, seed: int) -> list[Split]:
    """Split so that every pair of labels is spread evenly (Szymański and Kajdanowicz, 2017)."""
    from skmultilearn.model_selection import IterativeStratification

    Y = sparse.csr_matrix(rows.Y != 0, dtype=float)
    require_few_pairs(Y)
    if rows.features.together is not None:
        return splits_of(group_folds(_pairs(Y), rows.features.together, n_folds, seed), n_folds)
    # The library takes rows in their order, and breaks ties with NumPy's global generator.
    order, fold_of = np.random.RandomState(seed).permutation(len(rows)), np.zeros(len(rows), int)
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        for fold, (_, test) in enumerate(IterativeStratification(n_folds, 2).split(Y, Y[order])):
            fold_of[order[test]] = fold
    finally:
        np.random.set_state(state)  # noqa: NPY002
    return splits_of(fold_of, n_folds)


def require_few_pairs(Y: Matrix) -> None:
    """Refuse sparse labels whose pairs would take too long to spread."""
    together = sparse.triu(Y.T @ Y)
    if (together.data**2).sum() + together.nnz * min(together.nnz, Y.shape[0]) > MAX_PAIR_WORK:
        raise InputError(
            f"{counted(int(together.sum()), 'pair')} of labels are too many to stratify. "
            f"Leave out {option('stratify', 'pairs')}."
        )


def _pairs(Y: Matrix) -> Matrix:
    """Return a column for each pair of labels that occurs, and for each label with itself."""
    together, by_label = sparse.triu(Y.T @ Y), Y.tocsc()
    return by_label[:, together.row].multiply(by_label[:, together.col])


SPLITTERS: dict[str, Splitter] = {
    "labels": stratify_by_labels,
    "pairs": stratify_by_pairs,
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
        require_sound_split(data)
        test_mask = mask_of(data, slice(1, None))
        return training_part(data), Part(data.tables[1], data.Y_test, data.scale, test_mask)
    rows = every_row(data)
    train, test = outer_splits(rows, folds, seed, splitter)[fold or 0]
    return rows.take(train), rows.take(test)


def every_row(data: Dataset) -> Part:
    """Return the training rows and any test rows together."""
    table, Y = all_rows(data)
    # Numbered now, so that a fold's rows keep their places in the whole.
    table = replace(table, ids=np.arange(1, len(table) + 1), copies=copies_of(data))
    return Part(table, Y, data.scale, mask_of(data))


def training_part(data: Dataset, Y: Matrix | None = None) -> Part:
    """Return the rows that may be learnt from: the training half, or all if there is no other.

    Copies of test rows are left out, unless the split is a published one. Planning gives the
    training labels as a sparse `Y`, to spare memory.
    """
    if Y is None:
        rows = Part(data.tables[0], data.Y_train, data.scale, mask_of(data, slice(1)))
    else:
        rows = Part(data.tables[0], Y)
    if data.independent:
        return rows
    if not data.published and (leaked := copies_of_test_rows(data)).any():
        if np.count_nonzero(~leaked) < INNER_FOLDS:
            raise _too_many_copies("Nearly all the training rows are copies of test rows")
        rows = rows.take(np.flatnonzero(~leaked))
    # With a test half they are found afresh, so that no test row has a say in the search's folds.
    copies = copies_of(data) if len(data.tables) == 1 else find_copies(rows.features)
    return replace(rows, features=replace(rows.features, copies=copies))


def copies_of_test_rows(data: Dataset) -> Array:
    """Mark the training rows that are copies of a test row."""
    copies, n_train = copies_of(data), len(data.tables[0])
    if copies is None:
        return np.zeros(n_train, bool)
    return np.isin(copies[:n_train], copies[n_train:])


def outer_splits(rows: Part, n_folds: int, seed: int, splitter: str) -> list[Split]:
    """Return a run's folds, each with enough of the past for a search."""
    return split_rows(rows, n_folds, seed, splitter, least_past=INNER_FOLDS + 1)


def inner_splits(training: Part, seed: int, splitter: str) -> list[Split]:
    """Return a search's folds. It drops candidates by the first, which has the longest past."""
    features = training.features
    for kind, cells, needed in (
        ("group", features.groups, INNER_FOLDS),
        ("different time", features.times, INNER_FOLDS + 1),
    ):
        if cells is not None and (found := len(np.unique(cells))) < needed:
            raise InputError(
                f"Tuning needs {counted(needed, kind)} among the training rows, and there are "
                f"just {found}. Give more."
            )
    splits = split_rows(training, INNER_FOLDS, seed, splitter)
    return splits if features.times is None else splits[::-1]


def split_rows(
    rows: Part, n_folds: int, seed: int, splitter: str, least_past: int = 1
) -> list[Split]:
    """Split by time, or else by the splitter of this name, so that nothing leaks."""
    if splitter not in SPLITTERS:
        raise unknown_name("way of splitting", splitter, SPLITTERS)
    copies = rows.features.copies
    if copies is not None and (n_examples := len(np.unique(copies))) < n_folds:
        raise _too_many_copies(f"The rows are copies of just {counted(n_examples, 'example')}")
    if rows.features.times is not None:
        splits = _split_by_time(rows.features, n_folds, seed, splitter, least_past)
    else:
        splits = _split_by_splitter(rows, n_folds, seed, splitter)
    # Where groups or times decide the folds, two copies can still fall on either side.
    splits = [with_copies_apart(split, copies) for split in splits]
    if not all(train.size for train, _ in splits):
        raise _too_many_copies("All the training rows of some fold are copies of its test rows")
    return splits


def _too_many_copies(cause: str) -> InputError:
    return InputError(
        f"{cause}, which leaves too few to learn from. Give more rows, or "
        f"{option('independent', True)} if equal rows are separate examples."
    )


def _split_by_splitter(rows: Part, n_folds: int, seed: int, splitter: str) -> list[Split]:
    positions = np.arange(len(rows))
    splits = [
        (positions[train], positions[test])
        for train, test in SPLITTERS[splitter](rows, n_folds, seed)
    ]
    if len(splits) != n_folds:
        raise InputError(f"The splitter '{splitter}' gave {len(splits)} folds, not {n_folds}.")
    groups = rows.features.groups
    unit, owners = ("none", positions) if groups is None else ("no group", groups)
    for train, test in splits:
        if not train.size or not test.size or np.isin(owners[test], owners[train]).any():
            raise InputError(
                f"The splitter '{splitter}' must give each fold some training rows and some test "
                f"rows, with {unit} in both."
            )
    return splits


def _split_by_time(
    table: FeatureTable, n_folds: int, seed: int, splitter: str, least_past: int
) -> list[Split]:
    if splitter != "labels":
        raise InputError(
            f"Folds that follow {option('time')} cannot be stratified. "
            f"Leave out {option('stratify', splitter)}."
        )
    splits = time_splits(table.beside["times"], n_folds, least_past)
    if table.groups is not None:
        splits = [with_groups_apart(split, table.groups, seed) for split in splits]
    if not all(train.size for train, _ in splits):
        raise InputError(
            "The earliest rows are all of one group, which the next ones share, so none is left "
            f"to train on. Give more groups, or leave out {option('group')} or {option('time')}."
        )
    return splits


def require_sound_split(data: Dataset) -> None:
    """Refuse a given test half that shares a group with the training half, or precedes its end."""
    train, test = (table.beside for table in data.tables)
    if "groups" in train and (shared := np.isin(test["groups"], train["groups"]).sum()):
        cause = f"A training row's group has {counted(int(shared), 'test row')} too"
    elif "times" in train and (early := (test["times"] < train["times"].max()).sum()):
        cause = f"The last training row is later than {counted(int(early), 'test row')}"
    else:
        return
    remedy = f"Move the rows, or split afresh with {option('folds', 5)}."
    if "groups" in train and data.safeguards:
        remedy += (
            f" If you named no group, and new rows will share it too, give "
            f"{option('independent', True)}."
        )
    raise InputError(f"{cause}. {remedy}")
