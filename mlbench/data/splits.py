"""Folds that spread every label evenly, keep each group's rows together, or follow time.

They draw from RandomState, whose stream is frozen, so a seed gives the same folds with any NumPy.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted, option

# The positions of a fold's training rows, and of its test rows.
Split = tuple[Array, Array]


def splits_of(fold_of: Array, n_folds: int) -> list[Split]:
    """Hold out each fold in turn, given each row's fold."""
    return [(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in range(n_folds)]


def label_splits(Y: Matrix, groups: Array | None, n_folds: int, seed: int) -> list[Split]:
    """Spread every label evenly over the folds, and keep together the rows of any groups."""
    if groups is None:
        return splits_of(stratified_folds(Y, n_folds, seed), n_folds)
    return splits_of(group_folds(Y != 0, groups, n_folds, seed), n_folds)


def held_out_third(Y: Matrix, copies: Array | None) -> Split:
    """Choose the test rows of a dataset of the catalogue that has no published split."""
    return label_splits(Y, copies, 3, seed=0)[0]


def stratified_folds(Y: Matrix, n_folds: int, seed: int) -> Array:
    """Give each row of Y (rows × labels) a fold, spreading every label evenly over the folds.

    This is iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011). The label with the
    fewest rows left goes first. Each of its rows joins the fold that has the fewest of that
    label; ties go to the smaller fold, and then to chance. Fold sizes differ by one row at most.
    """
    n_rows = Y.shape[0]
    if n_rows < n_folds:
        raise InputError(f"{counted(n_rows, 'row')} cannot be split into {n_folds} folds.")

    random = np.random.RandomState(seed)
    order = random.permutation(n_rows)
    by_row = sparse.csr_matrix(Y != 0)[order]
    by_label = by_row.tocsc()
    luck = random.uniform(size=(n_rows, n_folds))
    room = np.bincount(np.arange(n_rows) % n_folds).tolist()  # the rows that each fold can take
    placed = np.zeros((n_folds, Y.shape[1]), dtype=int)  # each fold's rows with each label
    left = by_row.getnnz(axis=0)  # each label's rows that have no fold yet
    fold_of = np.full(n_rows, -1)

    def place(rows: Array, label: int | None) -> None:
        """Give a fold to each of these rows that lacks one, so as to spread this label."""
        for row in rows[fold_of[rows] < 0].tolist():
            held = [0] * n_folds if label is None else placed[:, label].tolist()
            options = zip(held, room, luck[row].tolist(), range(n_folds), strict=True)
            # The fewest rows with the label come first, then the most room, then chance.
            *_, fold = min((has, -free, draw, k) for has, free, draw, k in options if free)
            labels = by_row.indices[by_row.indptr[row] : by_row.indptr[row + 1]]
            fold_of[row] = fold
            room[fold] -= 1
            placed[fold][labels] += 1
            left[labels] -= 1

    while left.any():
        rarest = int(np.argmin(np.where(left > 0, left, n_rows + 1)))
        place(by_label.indices[by_label.indptr[rarest] : by_label.indptr[rarest + 1]], rarest)
    place(np.arange(n_rows), None)  # the rows that have no label
    return fold_of[np.argsort(order)]


def group_folds(marks: Matrix, groups: Array, n_folds: int, seed: int) -> Array:
    """Give each row a fold, which its whole group shares, spreading every mark evenly.

    `marks` is rows × labels, or pairs of labels, and 0 or 1. With s[k, l] the share of mark l
    that lies in fold k, the aim is the least Σ s[k, l]². The rows count as one more mark, which
    weighs as much as all the others. Groups are placed one by one, each where it adds least, and
    roughly the heaviest first: the seed disturbs the order.
    """
    _, group_of = np.unique(groups, return_inverse=True)
    n_rows, n_groups = len(groups), group_of.max() + 1
    if n_groups < n_folds:
        raise InputError(
            f"{counted(n_groups, 'group')} cannot be split into {n_folds} folds. Give more "
            f"groups, or change {option('folds')}."
        )

    # Each group's share of each mark, and last its share of the rows.
    members = sparse.csr_matrix((np.ones(n_rows), (group_of, np.arange(n_rows))))
    counts = members @ sparse.csr_matrix(marks, dtype=float)
    totals = np.asarray(counts.sum(axis=0)).ravel()
    sizes = np.bincount(group_of) / n_rows * np.sqrt(np.count_nonzero(totals) or 1)
    shares = sparse.hstack([counts.multiply(1 / totals.clip(1)), sizes[:, None]], "csr")

    luck = np.random.RandomState(seed).uniform(0.5, 1.5, n_groups)
    weights = np.asarray(shares.power(2).sum(axis=1)).ravel()
    placed = np.zeros((n_folds, shares.shape[1]))
    fold_of = np.zeros(n_groups, int)
    for group in np.argsort(-weights * luck, kind="stable").tolist():
        span = slice(shares.indptr[group], shares.indptr[group + 1])
        held, share = shares.indices[span], shares.data[span]
        cost_by_fold = placed[:, held] @ share / share.sum()
        # Rounded, so that no machine's last digit breaks a tie.
        fold = np.argmin(cost_by_fold.round(12))
        fold_of[group] = fold
        placed[fold, held] += share
    return fold_of[group_of]


def time_splits(times: Array, n_folds: int, least_past: int = 1) -> list[Split]:
    """Cut the rows into n_folds + 1 periods, and test on each but the first, after all before it.

    The periods are as even as they can be, with rows of one time never parted, and at least
    `least_past` different times in the first.
    """
    _, moment, sizes = np.unique(times, return_inverse=True, return_counts=True)
    if len(sizes) < n_folds + least_past:
        raise InputError(
            f"{n_folds} folds in order of time need {n_folds + least_past} different times, and "
            f"there are {len(sizes)}. Give finer times, or change {option('folds')}."
        )

    # Each cut is the first moment of a tested period. It aims to share the later rows evenly.
    rows_before = np.concatenate([[0], np.cumsum(sizes)])
    cuts = []
    earliest, rows_used = least_past, 0
    for folds_left in range(n_folds, 0, -1):
        target = rows_used + (len(times) - rows_used) / (folds_left + 1)
        nearest = np.abs(rows_before - target).argmin()
        cut = int(np.clip(nearest, earliest, len(sizes) - folds_left))
        cuts.append(cut)
        earliest, rows_used = cut + 1, rows_before[cut]

    splits = []
    for start, end in pairwise([*cuts, len(sizes)]):
        is_tested = (start <= moment) & (moment < end)
        splits.append((np.flatnonzero(moment < start), np.flatnonzero(is_tested)))
    return splits


def with_copies_apart(split: Split, copies: Array | None) -> Split:
    """Drop the training rows that are copies of a test row."""
    train, test = split
    return split if copies is None else (train[~np.isin(copies[train], copies[test])], test)


def with_groups_apart(split: Split, groups: Array, seed: int) -> Split:
    """Give each group that lies on both sides to one of them, and drop its rows on the other.

    A third of those groups go to the test side, as chance decides.
    """
    train, test = split
    shared = np.random.RandomState(seed).permutation(np.intersect1d(groups[train], groups[test]))
    n_tested = round(len(shared) / 3)
    if not n_tested and np.isin(groups[test], shared).all():  # or the test side would be empty
        n_tested = 1
    return (
        train[~np.isin(groups[train], shared[:n_tested])],
        test[~np.isin(groups[test], shared[n_tested:])],
    )
