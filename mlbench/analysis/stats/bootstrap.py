"""The paired bootstrap over test rows, or over their groups."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from mlbench._utils.arrays import Array
from mlbench.metrics.resampling import OfFolds


@dataclass(frozen=True)
class Interval:
    """A difference, and the ends of its confidence interval."""

    difference: float
    low: float
    high: float


class Units:
    """What is drawn from a test set of so many rows: its `groups`, or else its single rows."""

    def __init__(self, rows: int, groups: Sequence[int] | None = None) -> None:
        self._owners = None if groups is None else np.unique(groups, return_inverse=True)[1]
        self.count = rows if self._owners is None else int(self._owners.max()) + 1

    def rows(self, drawn: Array) -> Array:
        """Return the row numbers of the units that were drawn."""
        if self._owners is None:
            return drawn
        times = np.bincount(drawn, minlength=self.count)[self._owners]
        return np.arange(len(times)).repeat(times)


def resample(score: OfFolds, folds: Sequence[Units], resamples: int) -> tuple[float, Array]:
    """Return the score of all the rows, and the score of each draw from every fold.

    The draws depend only on the folds' sizes, so two methods' results are paired. One that lacks
    the rows that the metric needs gives NaN.
    """

    def score_units(*draws: Array) -> float:
        return score([fold.rows(drawn) for fold, drawn in zip(folds, draws, strict=True)])

    everything = [np.arange(fold.count) for fold in folds]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # of those NaN
        drawn = stats.bootstrap(
            everything,
            score_units,
            n_resamples=resamples,
            batch=50,
            vectorized=False,
            method="percentile",
            random_state=np.random.RandomState(0),
        ).bootstrap_distribution
    return score_units(*everything), drawn


def paired_interval(
    first: OfFolds, second: OfFolds, folds: Sequence[Units], alpha: float, resamples: int
) -> Interval:
    """Estimate the first score minus the second, with a percentile interval on the same draws."""
    difference, drawn = resample(lambda draws: first(draws) - second(draws), folds, resamples)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        low, high = np.nanquantile(drawn, [alpha / 2, 1 - alpha / 2]).tolist()
    return Interval(difference, low, high)
