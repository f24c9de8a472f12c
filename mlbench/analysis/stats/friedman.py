"""Ranks, and the omnibus tests of whether any methods differ (Demšar, 2006)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

from mlbench._utils.arrays import Array


@dataclass(frozen=True)
class Outcome:
    """A test's statistic and its p-value."""

    statistic: float
    p: float


def rounded(values: Array, digits: int = 12) -> Array:
    """Keep so many significant digits."""
    exponents = np.floor(np.log10(np.abs(np.where(np.isfinite(values) & (values != 0), values, 1))))
    scales = 10.0 ** np.minimum(digits - 1 - exponents, 300)
    return np.rint(values * scales) / scales


def rank(scores: Array, higher_is_better: bool) -> Array:
    """Rank the methods on each row of scores (datasets × methods): 1 is best, and NaN last.

    Ties share their mean rank. Scores that agree to 12 digits tie, since means of the same
    numbers can differ by rounding.
    """
    losses = -rounded(scores) if higher_is_better else rounded(scores)
    return stats.rankdata(np.where(np.isnan(losses), np.inf, losses), axis=1)


def friedman(ranks: Array) -> Outcome:
    """Friedman's χ² for ranks (N datasets × k methods), with the correction for ties.

    Unlike SciPy's, it also takes two methods, and gives p = 1 where every score is tied.
    """
    k = ranks.shape[1]
    deviations = ranks - (k + 1) / 2
    spread = float(np.sum(deviations**2))
    statistic = (k - 1) * float(np.sum(deviations.sum(axis=0) ** 2)) / spread if spread else 0.0
    return Outcome(statistic, float(stats.chi2.sf(statistic, k - 1)))


def iman_davenport(ranks: Array) -> Outcome:
    """F = (N − 1)χ²/(N(k − 1) − χ²), which is infinite where all datasets agree."""
    n, k = ranks.shape
    chi_squared = friedman(ranks).statistic
    disagreement = n * (k - 1) - chi_squared
    if disagreement < 1e-9:
        return Outcome(math.inf, 0.0)
    statistic = (n - 1) * chi_squared / disagreement
    return Outcome(statistic, float(stats.f.sf(statistic, k - 1, (k - 1) * (n - 1))))
