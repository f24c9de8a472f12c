"""Recognising the rows that a model learnt from, on which it looks better than it is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import bdtrc, gammaincinv

from mlbench._utils.arrays import Array
from mlbench.data.copies import are_distinctive, find_copies, have_copies, row_keys
from mlbench.data.schema import FeatureTable
from mlbench.notes.note import Note
from mlbench.notes.training import rows_were_learnt

# A distinctive row has under a tenth of a twin by chance, so no more new rows than this match one.
_MOST_CHANCE = 0.1
# The chance of a warning about rows that are all new.
_FALSE_ALARMS = 0.001


@dataclass(frozen=True, eq=False)
class LearntRows:
    """Hashes of a model's training rows, but for those that chance often repeats.

    Parameters
    ----------
    keys : ndarray of uint64 of shape (n_keys,)
        The rows' `row_keys`, sorted.
    chance : float
        The share of new rows that can be expected to have one of those keys all the same.
    """

    keys: Array
    chance: float

    @classmethod
    def of(cls, table: FeatureTable) -> "LearntRows":
        """Remember the rows of a training table."""
        keys = row_keys(table)
        repeats = have_copies(keys)
        is_kept = are_distinctive(table, np.arange(len(table)))
        if repeats.any() and find_copies(table) is None:  # they all agree by chance
            is_kept &= ~repeats
        kept = np.unique(keys[is_kept])
        return cls(kept, _chance_of_a_match(table, int(is_kept.sum()) - len(kept)))

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> "LearntRows":
        """Make them from the fields that a model's file holds."""
        return cls(np.unique(np.asarray(stored["keys"], np.uint64)), float(stored["chance"]))

    def count_in(self, table: FeatureTable) -> int:
        """Count the rows of a table that are among the remembered ones."""
        if not len(self.keys):
            return 0
        keys = row_keys(table)
        nearest = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return int(np.count_nonzero(self.keys[nearest] == keys))

    def notice(self, n_learnt: int, n_rows: int) -> Note | None:
        """Say that so many rows were learnt from, unless chance explains that number."""
        # bdtrc(k, n, p) is the chance of more than k successes in n trials.
        if not n_learnt or bdtrc(n_learnt - 1, n_rows, self.chance) > _FALSE_ALARMS:
            return None
        return rows_were_learnt(int(n_learnt), int(n_rows))


def _chance_of_a_match(table: FeatureTable, n_repeats: int) -> float:
    """Bound the share of new rows that equal a distinctive training row, but are other examples.

    New rows match training rows as often as those match each other, which `n_repeats` of them did.
    """
    values = table.values.data if sparse.issparse(table.values) else table.values
    has_fractions = (np.nan_to_num(values) % 1 > 0).any()
    # Whole numbers and categories can coincide even if none has so far.
    if table.texts is not None or (has_fractions and not n_repeats):
        return 0.0
    most_repeats = gammaincinv(n_repeats + 1, 1 - _FALSE_ALARMS)  # Poisson's upper bound
    # Each repeat gives two rows a match.
    return min(2 * float(most_repeats) / len(table), _MOST_CHANCE)
