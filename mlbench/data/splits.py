"""Folds that spread every label evenly, keep each group's rows together, or follow time.

They draw from RandomState, whose stream is frozen, so a seed gives the same folds with any NumPy.
"""

import math
from collections.abc import Callable
from functools import cache
from heapq import heapify, heappop, heappush
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted, option

# The positions of a fold's training rows, and of its test rows.
Split = tuple[Array, Array]
# With fewer shares × folds, Python places the groups in less time than Numba takes to compile.
_FEWEST_TO_COMPILE = 5_000_000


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
    luck = random.uniform(size=(n_rows, n_folds))
    return _place_rows(by_row, luck)[np.argsort(order)]


def _place_rows(by_row: Matrix, luck: Array) -> Array:
    """Do the work of `stratified_folds`. `luck` is rows × folds, and the least of it wins a tie."""
    (n_rows, n_labels), n_folds = by_row.shape, luck.shape[1]
    rows_of, labels_of = _entries_of(by_row.tocsc()), _entries_of(by_row)
    draws = luck.ravel().data
    room = np.bincount(np.arange(n_rows) % n_folds).tolist()  # the rows that each fold can take
    left = by_row.getnnz(axis=0).tolist()  # each label's rows that have no fold yet
    fold_of = [-1] * n_rows

    def place(row: int, held: list[int]) -> None:
        """Choose the fold that holds the fewest of a label, then the most room, then by chance."""
        start = row * n_folds
        options = [(held[k], -room[k], draws[start + k], k) for k in range(n_folds) if room[k]]
        fold_of[row] = fold = min(options)[-1]
        room[fold] -= 1

    # A heap of labels by their rows left. One number holds both, which is quicker than a pair. A
    # label is entered again whenever its count falls, and its older entries are passed over.
    queue = [count * n_labels + label for label, count in enumerate(left) if count]
    heapify(queue)
    n_waiting = len(queue)
    while n_waiting:
        rarest = heappop(queue) % n_labels
        if not left[rarest]:
            continue
        held, unplaced = [0] * n_folds, []
        for row in rows_of(rarest):
            if fold_of[row] < 0:
                unplaced.append(row)
            else:
                held[fold_of[row]] += 1
        changed = set()
        for row in unplaced:
            place(row, held)
            held[fold_of[row]] += 1
            for label in labels_of(row):
                left[label] -= 1
                changed.add(label)
        for label in changed:
            if left[label]:
                heappush(queue, left[label] * n_labels + label)
            else:
                n_waiting -= 1

    for row in range(n_rows):
        if fold_of[row] < 0:  # it has no label
            place(row, [0] * n_folds)
    return np.array(fold_of)


def _entries_of(matrix: Matrix) -> Callable[[int], memoryview]:
    """Return what lists a CSR row's columns, or a CSC column's rows, as Python's own integers."""
    starts, indices = memoryview(matrix.indptr), memoryview(matrix.indices)
    return lambda at: indices[starts[at] : starts[at + 1]]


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
    order = np.argsort(-weights * luck, kind="stable")
    fold_of, placed = np.zeros(n_groups, np.int64), np.zeros(n_folds * shares.shape[1])
    arrays: list[Any] = [order, shares.indptr, shares.indices, shares.data, placed, fold_of]
    place: Callable[..., None] = _place_groups
    if shares.nnz * n_folds < _FEWEST_TO_COMPILE:
        # Python reads single numbers far more quickly through a memoryview.
        arrays = [array.data for array in arrays]
    else:
        place = _compiled_place_groups()
    place(*arrays, n_folds)
    return fold_of[group_of]


def _place_groups(
    order: Any, starts: Any, marks: Any, shares: Any, placed: Any, fold_of: Any, n_folds: int
) -> None:
    """Fill in each group's fold, in this order, and add its shares to `placed` (marks × folds).

    All are flat arrays. `starts`, `marks` and `shares` are those of a CSR matrix of groups × marks.
    """
    for group in order:
        entries = range(starts[group], starts[group + 1])
        total = 0.0
        for at in entries:
            total += shares[at]
        best, least = 0, math.inf
        for fold in range(n_folds):
            overlap = 0.0
            for at in entries:
                overlap += placed[marks[at] * n_folds + fold] * shares[at]
            # Rounded, so that no machine's last digit breaks a tie.
            cost = round(overlap / total * 1e12)
            if cost < least:
                best, least = fold, cost
        fold_of[group] = best
        for at in entries:
            placed[marks[at] * n_folds + best] += shares[at]


@cache
def _compiled_place_groups() -> Callable[..., None]:
    from numba import njit  # slow to import

    return njit(_place_groups)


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
