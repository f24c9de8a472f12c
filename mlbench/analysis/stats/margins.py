"""Student's t intervals on one dataset, from resampled test rows or from folds."""

import math

import numpy as np
from scipy import stats

from mlbench._utils.arrays import Array


def bootstrap_margin(draws: Array, units: int, alpha: float) -> float:
    """Return half of an interval, from a statistic's bootstrap draws over so many rows or groups.

    Percentiles would be off centre for a mean over labels, since a draw loses the rarest ones.
    """
    if units < 2 or len(draws) < 2:
        return math.nan
    error = np.std(draws, ddof=1) * math.sqrt(units / (units - 1))
    return float(stats.t.isf(alpha / 2, units - 1) * error)


def corrected_margin(values: Array, test_to_training: float, alpha: float) -> float:
    """Return half of Nadeau and Bengio's interval for the mean of J splits' values.

    The splits share training rows, so the mean's variance is s²(1/J + n_test/n_train).
    """
    if len(values) < 2:
        return math.nan
    error = np.std(values, ddof=1) * math.sqrt(1 / len(values) + test_to_training)
    return float(stats.t.isf(alpha / 2, len(values) - 1) * error)
