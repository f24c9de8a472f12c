"""Dealing rows into folds, so that each label is spread evenly."""

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted


def stratified_folds(Y: Matrix, n_folds: int, seed: int) -> Array:
    """Give each row of Y (rows × labels) a fold, spreading every label evenly over the folds.

    This is iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011). The label with the
    fewest rows left goes first. Each of its rows joins the fold that has the fewest of that
    label; ties go to the smaller fold, and then to chance. Fold sizes differ by one row at most.
    """
    n_rows = Y.shape[0]
    if n_rows < n_folds:
        raise InputError(f"{counted(n_rows, 'row')} cannot be split into {n_folds} folds.")
    # RandomState's stream is frozen, so a seed gives the same folds with any NumPy.
    random = np.random.RandomState(seed)
    order = random.permutation(n_rows)
    by_row = sparse.csr_matrix(Y != 0)[order]
    by_label = by_row.tocsc()
    room = np.bincount(np.arange(n_rows) % n_folds).tolist()
    luck = random.uniform(size=(n_rows, n_folds))
    placed = np.zeros((n_folds, Y.shape[1]), dtype=int)
    left = by_row.getnnz(axis=0)
    fold_of = np.full(n_rows, -1)

    def place(rows: Array, label: int | None) -> None:
        for row in rows[fold_of[rows] < 0].tolist():
            held = [0] * n_folds if label is None else placed[:, label].tolist()
            options = zip(held, room, luck[row].tolist(), range(n_folds), strict=True)
            fold = min((has, -free, draw, fold) for has, free, draw, fold in options if free)[-1]
            labels = by_row.indices[by_row.indptr[row] : by_row.indptr[row + 1]]
            fold_of[row] = fold
            room[fold] -= 1
            placed[fold][labels] += 1
            left[labels] -= 1

    while left.any():
        rarest = int(np.argmin(np.where(left > 0, left, n_rows + 1)))
        place(by_label.indices[by_label.indptr[rarest] : by_label.indptr[rarest + 1]], rarest)
    place(np.arange(n_rows), None)
    return fold_of[np.argsort(order)]
