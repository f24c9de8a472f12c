"""The paired bootstrap over test rows."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from mlbench.arrays import Array

# A metric of one test set, as a function of the rows that were drawn from it.
OfRows = Callable[[Array], float]


@dataclass(frozen=True)
class Interval:
    """A difference, and the ends of its confidence interval."""

    difference: float
    low: float
    high: float


def paired_interval(
    folds: Sequence[tuple[int, OfRows, OfRows]], alpha: float, resamples: int
) -> Interval:
    """Estimate the first method's score minus the second's, with its percentile interval.

    Each fold gives its number of rows and both metrics, which are shown the same draw.
    """

    def difference(*draws: Array) -> float:
        gaps = [a(rows) - b(rows) for (_, a, b), rows in zip(folds, draws, strict=True)]
        defined = [gap for gap in gaps if not np.isnan(gap)]
        return float(np.mean(defined)) if defined else np.nan

    everything = [np.arange(rows) for rows, _, _ in folds]
    with warnings.catch_warnings():
        # A draw can lack the rows that a metric needs. Such draws are left out below.
        warnings.simplefilter("ignore", RuntimeWarning)
        drawn = stats.bootstrap(
            everything,
            difference,
            n_resamples=resamples,
            batch=50,
            vectorized=False,
            method="percentile",
            random_state=np.random.RandomState(0),
        ).bootstrap_distribution
        low, high = np.nanquantile(drawn, [alpha / 2, 1 - alpha / 2]).tolist()
    return Interval(difference(*everything), low, high)
