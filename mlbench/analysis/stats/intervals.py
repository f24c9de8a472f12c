"""Confidence intervals on one dataset, from resampled test rows or from folds.

Each is the estimate ± a margin, which is Student's t times a standard error.
"""

import math
import warnings
from collections.abc import Sequence

import numpy as np
from scipy import stats

from mlbench._utils.arrays import Array
from mlbench.metrics.resampling import OfFolds


class Units:
    """What the bootstrap draws from one test set: its `groups`, or else its single rows."""

    def __init__(self, rows: int, groups: Sequence[int] | None = None) -> None:
        self._unit_of_row = None if groups is None else np.unique(groups, return_inverse=True)[1]
        self.count = rows if self._unit_of_row is None else int(self._unit_of_row.max()) + 1

    def rows(self, drawn: Array) -> Array:
        """Return the row numbers of the units that were drawn, as often as they were drawn."""
        if self._unit_of_row is None:
            return drawn
        times_drawn = np.bincount(drawn, minlength=self.count)[self._unit_of_row]
        return np.arange(len(times_drawn)).repeat(times_drawn)


def resample(score: OfFolds, folds: Sequence[Units], resamples: int) -> Array:
    """Return the scores of so many draws with replacement, each from every fold by itself.

    The draws depend only on the folds' sizes, so two methods' results are paired. A draw that
    lacks the rows that the metric needs gives NaN.
    """

    def score_units(*draws: Array) -> float:
        return score([fold.rows(drawn) for fold, drawn in zip(folds, draws, strict=True)])

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about those NaN
        return stats.bootstrap(
            [np.arange(fold.count) for fold in folds],
            score_units,
            n_resamples=resamples,
            batch=50,
            vectorized=False,
            method="percentile",  # the cheapest: only the draws are wanted, not SciPy's interval
            random_state=np.random.RandomState(0),
        ).bootstrap_distribution


def bootstrap_margin(draws: Array, units: int, alpha: float) -> float:
    """Return half of an interval, from a statistic's bootstrap draws over so many rows or groups.

    Percentiles would be off centre for a mean over labels, since a draw loses the rarest ones.
    """
    if units < 2 or len(draws) < 2:
        return math.nan
    standard_error = np.std(draws, ddof=1) * math.sqrt(units / (units - 1))
    return float(stats.t.isf(alpha / 2, units - 1) * standard_error)


def corrected_margin(values: Array, test_to_training: float, alpha: float) -> float:
    """Return half of Nadeau and Bengio's (2003) interval for the mean of J splits' values.

    The splits share training rows, so the mean's variance is s²(1/J + n_test/n_train).
    """
    if len(values) < 2:
        return math.nan
    standard_error = np.std(values, ddof=1) * math.sqrt(1 / len(values) + test_to_training)
    return float(stats.t.isf(alpha / 2, len(values) - 1) * standard_error)
