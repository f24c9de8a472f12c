"""Folds that keep each group's rows together, or that follow time."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted, option
from mlbench.data.stratification import stratified_folds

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
    members = sparse.csr_matrix((np.ones(n_rows), (group_of, np.arange(n_rows))))
    counts = members @ sparse.csr_matrix(marks, dtype=float)
    totals = np.asarray(counts.sum(axis=0)).ravel()
    sizes = np.bincount(group_of) / n_rows * np.sqrt(np.count_nonzero(totals) or 1)
    shares = sparse.hstack([counts.multiply(1 / totals.clip(1)), sizes[:, None]], "csr")

    # RandomState's stream is frozen, so a seed gives the same folds with any NumPy.
    luck = np.random.RandomState(seed).uniform(0.5, 1.5, n_groups)
    weights = np.asarray(shares.power(2).sum(axis=1)).ravel()
    placed, fold_of = np.zeros((n_folds, shares.shape[1])), np.zeros(n_groups, int)
    for group in np.argsort(-weights * luck, kind="stable").tolist():
        span = slice(shares.indptr[group], shares.indptr[group + 1])
        held, share = shares.indices[span], shares.data[span]
        # Rounded, so that no machine's last digit breaks a tie.
        fold = fold_of[group] = np.argmin((placed[:, held] @ share / share.sum()).round(12))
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
    before, cuts = np.concatenate([[0], np.cumsum(sizes)]), [least_past - 1]
    for left in range(n_folds, 0, -1):
        start = before[cuts[-1]] if len(cuts) > 1 else 0
        even = np.abs(before - (start + (len(times) - start) / (left + 1))).argmin()
        cuts.append(int(np.clip(even, cuts[-1] + 1, len(sizes) - left)))
    return [
        (np.flatnonzero(moment < start), np.flatnonzero((start <= moment) & (moment < end)))
        for start, end in pairwise([*cuts[1:], len(sizes)])
    ]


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
    if not n_tested and np.isin(groups[test], shared).all():
        n_tested = 1
    return (
        train[~np.isin(groups[train], shared[:n_tested])],
        test[~np.isin(groups[test], shared[n_tested:])],
    )
