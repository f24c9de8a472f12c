"""Spoiling or cutting the training rows, alike for every method."""

from dataclasses import replace

import numpy as np

from mlbench._utils.arrays import sample_rows
from mlbench._utils.errors import InputError, TooLargeError
from mlbench._utils.top_scores import only_entries
from mlbench._utils.wording import option
from mlbench.data.labels import Labels
from mlbench.estimator.many_labels import MAX_DENSE_CELLS
from mlbench.training.options import INNER_FOLDS, Condition
from mlbench.training.splits import Part

# Beside the seed, it keeps these draws apart from those that split the rows.
_STREAM = 1


def apply_condition(training: Part, condition: Condition | None, seed: int) -> Part:
    """Return the rows as the search and the method get them, without any that has no known label.

    One seed draws the same numbers at every level, so a higher level alters all that a lower did.
    """
    training = _rows_with_a_known_label(training)
    if condition is not None:
        name, level = condition
        random = np.random.RandomState([seed, _STREAM])
        if name == "train_share":
            count = rows_kept(len(training), level)
            training = training.take(sample_rows(len(training), count, random.randint(2**31 - 1)))
        else:
            training = replace(training, labels=_spoil(training.labels, name, level, random))

    labels = training.labels
    if labels.unknown is None:
        return training
    if labels.n_unknown == labels.n_cells:
        raise InputError("No training label is left. Hide fewer, or give more rows.")
    return training if labels.n_unknown else replace(training, labels=replace(labels, unknown=None))


def rows_kept(n_rows: int, share: float) -> int:
    """Return how many training rows a `train_share` leaves."""
    return round(share * n_rows)


def _rows_with_a_known_label(training: Part) -> Part:
    unknown = training.labels.unknown
    if unknown is None:
        return training
    has_known = unknown.getnnz(axis=1) < unknown.shape[1]
    if np.count_nonzero(has_known) < INNER_FOLDS:
        raise InputError(f"Tuning needs {INNER_FOLDS} training rows that have a known label.")
    return training.take(np.flatnonzero(has_known))


def _spoil(labels: Labels, name: str, level: float, random: np.random.RandomState) -> Labels:
    """Flip or hide each cell with the chance `level`."""
    if labels.n_cells > MAX_DENSE_CELLS:
        return _hide_some_positives(labels, name, level, random)
    drawn = random.random_sample(labels.shape) < level
    known = np.ones_like(drawn) if labels.mask is None else labels.mask
    if name == "flip_labels":
        spoilt = Labels.of(labels.dense ^ (drawn & known), known)
    else:
        # A mask of hidden positives would give them away, so they pass for negatives.
        spoilt = Labels.of(
            labels.dense & ~drawn, known & ~drawn if name == "hide_labels" else known
        )
    return replace(labels, present=spoilt.present, unknown=spoilt.unknown)


def _hide_some_positives(
    labels: Labels, name: str, level: float, random: np.random.RandomState
) -> Labels:
    """Spoil many labels. Only the positives can be, since any other way would fill the matrix."""
    if name != "hide_positives":
        raise TooLargeError(
            f"{option(name.replace('_', '-'), level)} would mark a share of all the "
            f"{labels.n_cells:,} cells. With many labels, give {option('hide-positives')}."
        )
    is_kept = random.random_sample(labels.present.nnz) >= level
    return replace(labels, present=only_entries(labels.present, is_kept))
