"""The paired bootstrap over test rows, or over their groups."""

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


def by_groups(metric: OfRows, groups: Sequence[int] | None, rows: int) -> tuple[int, OfRows]:
    """Return the number of groups, and the metric of all the rows of those that are drawn.

    With no `groups`, each row is its own.
    """
    if groups is None:
        return rows, metric
    owners = np.unique(groups, return_inverse=True)[1]
    positions, count = np.arange(rows), int(owners.max()) + 1
    return count, lambda drawn: metric(
        positions.repeat(np.bincount(drawn, minlength=count)[owners])
    )


def resample(folds: Sequence[tuple[int, OfRows]], resamples: int) -> tuple[float, Array]:
    """Return a metric's mean over the folds, and that mean for each draw from all of them.

    The draws depend only on the folds' sizes, so two methods' results are paired. One that lacks
    the rows that the metric needs gives NaN.
    """

    def mean(*draws: Array) -> float:
        values = [metric(rows) for (_, metric), rows in zip(folds, draws, strict=True)]
        defined = [value for value in values if not np.isnan(value)]
        return sum(defined) / len(defined) if defined else np.nan

    everything = [np.arange(size) for size, _ in folds]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # of those NaN
        drawn = stats.bootstrap(
            everything,
            mean,
            n_resamples=resamples,
            batch=50,
            vectorized=False,
            method="percentile",
            random_state=np.random.RandomState(0),
        ).bootstrap_distribution
    return mean(*everything), drawn


def paired_interval(
    folds: Sequence[tuple[int, OfRows, OfRows]], alpha: float, resamples: int
) -> Interval:
    """Estimate the first method's score minus the second's, with its percentile interval.

    Each fold gives its number of rows and both metrics, which are shown the same draw.
    """
    gaps = [(size, lambda rows, a=a, b=b: a(rows) - b(rows)) for size, a, b in folds]
    difference, drawn = resample(gaps, resamples)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        low, high = np.nanquantile(drawn, [alpha / 2, 1 - alpha / 2]).tolist()
    return Interval(difference, low, high)
