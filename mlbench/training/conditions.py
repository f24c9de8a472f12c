"""Spoiling or cutting the training rows, alike for every method."""

from dataclasses import replace

import numpy as np

from mlbench._utils.arrays import sample_rows
from mlbench._utils.errors import InputError
from mlbench.training.options import INNER_FOLDS, Condition
from mlbench.training.splits import Part

# Beside the seed, it keeps these draws apart from those that split the rows.
_STREAM = 1


def altered(training: Part, condition: Condition | None, seed: int) -> Part:
    """Return the rows as the search and the method get them, without any that has no known label.

    One seed draws the same numbers at every level, so a higher level alters all that a lower did.
    """
    if training.mask is not None:
        training = training.take(np.flatnonzero(training.mask.any(axis=1)))
        if len(training) < INNER_FOLDS:
            raise InputError(f"Tuning needs {INNER_FOLDS} training rows that have a known label.")
    if condition is not None:
        training = _under(*condition, training, np.random.RandomState([seed, _STREAM]))
    if training.mask is not None and not training.mask.any():
        raise InputError("No training label is left. Hide fewer, or give more rows.")
    is_whole = training.mask is None or training.mask.all()
    return replace(training, mask=None) if is_whole else training


def rows_kept(n_rows: int, share: float) -> int:
    return round(share * n_rows)


def _under(name: str, level: float, rows: Part, random: np.random.RandomState) -> Part:
    if name == "train_share":
        count = rows_kept(len(rows), level)
        return rows.take(sample_rows(len(rows), count, random.randint(2**31 - 1)))
    drawn = random.random_sample(rows.Y.shape) < level
    known = np.ones_like(drawn) if rows.mask is None else rows.mask
    if name == "flip_labels":
        return replace(rows, Y=rows.Y ^ (drawn & known))
    # A mask of hidden positives would give them away, so they pass for negatives.
    return replace(rows, Y=rows.Y * ~drawn, mask=known & ~drawn if name == "hide_labels" else known)
