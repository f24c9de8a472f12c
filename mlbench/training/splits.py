"""Splitting rows into training and test parts, for a run's folds and for its search alike."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted, option
from mlbench.data.copies import find_copies
from mlbench.data.dataset import Dataset
from mlbench.data.labels import Labels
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
from mlbench.notes.note import Note
from mlbench.notes.training import (
    copies_kept_together,
    copies_of_test_rows_left_out,
    declared_independent,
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
    labels : Labels
        The labels, with any cells that are not known.
    scale : str, default="auto"
        The scaling that the dataset fixes, if it does.
    """

    features: FeatureTable
    labels: Labels
    scale: str = "auto"

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Array) -> "Part":
        """Return the rows at these positions."""
        return Part(self.features.take(rows), self.labels.take(rows), self.scale)

    def with_columns(self, columns: Sequence[str]) -> "Part":
        """Return the same rows with only these feature columns. Naming none keeps all."""
        return replace(self, features=self.features.with_columns(columns))


# It takes the rows, the number of folds and a seed, and gives a split for each fold.
Splitter = Callable[[Part, int, int], Iterable[Split]]


def stratify_by_labels(rows: Part, n_folds: int, seed: int) -> list[Split]:
    """Split so that every label is spread evenly over the folds."""
    return label_splits(rows.labels.present, rows.features.together, n_folds, seed)


def stratify_by_pairs(rows: Part, n_folds: int, seed: int) -> list[Split]:
    """Split so that every pair of labels is spread evenly (Szymański and Kajdanowicz, 2017)."""
    from skmultilearn.model_selection import IterativeStratification

    Y = rows.labels.present.astype(float)
    _require_few_pairs(Y)
    if rows.features.together is not None:
        return splits_of(group_folds(_pairs(Y), rows.features.together, n_folds, seed), n_folds)

    # The library takes rows in their order, and breaks ties with NumPy's global generator.
    order = np.random.RandomState(seed).permutation(len(rows))
    fold_of = np.zeros(len(rows), int)
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        for fold, (_, test) in enumerate(IterativeStratification(n_folds, 2).split(Y, Y[order])):
            fold_of[order[test]] = fold
    finally:
        np.random.set_state(state)  # noqa: NPY002
    return splits_of(fold_of, n_folds)


def _require_few_pairs(Y: Matrix) -> None:
    """Refuse sparse labels, as floats, whose pairs would take too long to spread."""
    pair_counts = sparse.triu(Y.T @ Y)
    n_pairs = pair_counts.nnz
    work = (pair_counts.data**2).sum() + n_pairs * min(n_pairs, Y.shape[0])
    if work > MAX_PAIR_WORK:
        raise InputError(
            f"{counted(int(pair_counts.sum()), 'pair')} of labels are too many to stratify. "
            f"Leave out {option('stratify', 'pairs')}."
        )


def _pairs(Y: Matrix) -> Matrix:
    """Return a column for each pair of labels that occurs, and for each label with itself."""
    pairs = sparse.triu(Y.T @ Y)
    by_label = Y.tocsc()
    return by_label[:, pairs.row].multiply(by_label[:, pairs.col])


SPLITTERS: dict[str, Splitter] = {
    "labels": stratify_by_labels,
    "pairs": stratify_by_pairs,
}

# The folds that were last made of each dataset in memory, after what was asked for.
_LAST_FOLDS: WeakKeyDictionary[Dataset, tuple[object, list[Split]]] = WeakKeyDictionary()


def outer_split(
    data: Dataset,
    folds: int | None = None,
    fold: int | None = None,
    seed: int = 0,
    splitter: str = "labels",
) -> tuple[Part, Part]:
    """Return the training and test parts of one fold, or with no `folds` the published ones."""
    if folds is None:
        if not data.has_test:
            raise InputError(f"{data.name} has no published split. Give a number of folds.")
        _require_sound_split(data)
        return training_part(data), Part(data.tables[1], data.labels[1], data.scale)
    rows = every_row(data)
    # A worker does one dataset's runs in turn, and they all want the same folds.
    asked = folds, seed, SPLITTERS[splitter]
    last_asked, splits = _LAST_FOLDS.get(data, (None, []))
    if asked != last_asked:
        splits = outer_splits(rows, folds, seed, splitter)
        _LAST_FOLDS[data] = asked, splits
    train, test = splits[fold or 0]
    return rows.take(train), rows.take(test)


def every_row(data: Dataset) -> Part:
    """Return the training rows and any test rows together."""
    table = data.all_features
    # Numbered now, so that a fold's rows keep their places in the whole.
    table = replace(table, ids=np.arange(1, len(table) + 1), copies=data.copies)
    return Part(table, data.all_labels, data.scale)


def training_part(data: Dataset) -> Part:
    """Return the rows that may be learnt from: the training half, or all if there is no other.

    Copies of test rows are left out, unless the split is a published one.
    """
    rows = Part(data.tables[0], data.labels[0], data.scale)
    if data.independent:
        return rows
    is_left_out = _left_out_of_training(data)
    if is_left_out.any():
        if np.count_nonzero(~is_left_out) < INNER_FOLDS:
            raise _too_many_copies("Nearly all the training rows are copies of test rows")
        rows = rows.take(np.flatnonzero(~is_left_out))
    # With a test half they are found afresh, so that no test row has a say in the search's folds.
    copies = find_copies(rows.features) if data.has_test else data.copies
    return replace(rows, features=replace(rows.features, copies=copies))


def _left_out_of_training(data: Dataset) -> Array:
    """Mark the training rows that are copies of a test row. A published split keeps them all."""
    n_train = len(data.tables[0])
    if data.published or data.copies is None:
        return np.zeros(n_train, bool)
    return np.isin(data.copies[:n_train], data.copies[n_train:])


def safeguards_of(data: Dataset, folds: int | None) -> list[Note]:
    """Say what keeps the runs on this dataset from leaking. All its folds get the same notes.

    Runs are ranked together only if these notes agree in their codes and fields.
    """
    safeguards = list(data.safeguards)
    if data.independent:
        safeguards.append(declared_independent())
    copies = data.copies
    if copies is None:
        return safeguards
    if folds is None:
        is_left_out = _left_out_of_training(data)
        if is_left_out.any():
            safeguards.append(copies_of_test_rows_left_out(int(is_left_out.sum())))
        copies = copies[: len(is_left_out)][~is_left_out]
    n_repeats = len(copies) - len(np.unique(copies))
    if n_repeats:
        safeguards.append(copies_kept_together(n_repeats, search_only=folds is None))
    return safeguards


def try_splits(data: Dataset, folds: int | None, seeds: Sequence[int], splitter: str) -> Array:
    """Refuse, once and before any run, a dataset that cannot be split as asked.

    Returns a mark for each label that some run's training rows will lack.
    """
    try:
        if data.objections:
            raise InputError(" ".join(data.objections))
        return _untrained_labels(data, folds, seeds, splitter)
    except InputError as error:
        raise InputError(f"{data.name}: {error}") from None


def _untrained_labels(
    data: Dataset, folds: int | None, seeds: Sequence[int], splitter: str
) -> Array:
    labels = data.labels[0] if folds is None else data.all_labels
    if splitter == "pairs":
        _require_few_pairs(labels.present.astype(float))
    # Stratifying gives a label's second row to another fold than its first.
    untrained = labels.present.getnnz(axis=0) < (1 if folds is None else 2)
    # Only groups, times and copies can make a split fail, or keep a label in one fold.
    if data.tables[0].groups is None and data.tables[0].times is None and data.copies is None:
        return untrained

    if folds is None:
        _require_sound_split(data)
    rows = training_part(data) if folds is None else every_row(data)
    for seed in seeds:
        parts: Iterable[Part] = [rows]
        if folds is not None:
            parts = (rows.take(train) for train, _ in outer_splits(rows, folds, seed, splitter))
        for training in parts:
            inner_splits(training, seed, splitter)
            untrained |= training.labels.present.getnnz(axis=0) == 0
    return untrained


def outer_splits(rows: Part, n_folds: int, seed: int, splitter: str) -> list[Split]:
    """Return a run's folds, each with enough of the past for a search."""
    return split_rows(rows, n_folds, seed, splitter, least_past=INNER_FOLDS + 1)


def inner_splits(training: Part, seed: int, splitter: str) -> list[Split]:
    """Return a search's folds. It drops candidates by the first, which has the longest past."""
    table = training.features
    _require_distinct(table.groups, INNER_FOLDS, "group")
    _require_distinct(table.times, INNER_FOLDS + 1, "different time")
    splits = split_rows(training, INNER_FOLDS, seed, splitter)
    return splits if table.times is None else splits[::-1]


def _require_distinct(column: Array | None, needed: int, noun: str) -> None:
    if column is None:
        return
    found = len(np.unique(column))
    if found < needed:
        raise InputError(
            f"Tuning needs {counted(needed, noun)} among the training rows, and there are "
            f"just {found}. Give more."
        )


def split_rows(
    rows: Part, n_folds: int, seed: int, splitter: str, least_past: int = 1
) -> list[Split]:
    """Split by time, or else by the splitter of this name, so that nothing leaks."""
    copies = rows.features.copies
    if copies is not None:
        n_examples = len(np.unique(copies))
        if n_examples < n_folds:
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


def _require_sound_split(data: Dataset) -> None:
    """Refuse a given test half that shares a group with the training half, or precedes its end."""
    train, test = (table.beside for table in data.tables)
    n_shared = int(np.isin(test["groups"], train["groups"]).sum()) if "groups" in train else 0
    n_early = int((test["times"] < train["times"].max()).sum()) if "times" in train else 0
    if n_shared:
        cause = f"A training row's group has {counted(n_shared, 'test row')} too"
    elif n_early:
        cause = f"The last training row is later than {counted(n_early, 'test row')}"
    else:
        return
    remedy = f"Move the rows, or split afresh with {option('folds', 5)}."
    if "groups" in train and data.safeguards:
        remedy += (
            f" If you named no group, and new rows will share it too, give "
            f"{option('independent', True)}."
        )
    raise InputError(f"{cause}. {remedy}")
