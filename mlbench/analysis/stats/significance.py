"""The tests of whether methods differ over several datasets. Arrays in, numbers out.

They follow Demšar, "Statistical comparisons of classifiers over multiple data sets" (2006): rank
the k methods on each of N datasets, test whether any differ, and then test which pairs do.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import stats

from mlbench._utils.arrays import Array

# Beyond this many differences, Wilcoxon's test uses the normal approximation.
_MOST_EXACT_DIFFERENCES = 50
# The Bayesian test's draws, which are made in blocks to bound its memory.
_SAMPLES = 50_000
_SAMPLES_IN_A_BLOCK = 5_000
# Its prior is one imagined difference of zero, with this weight.
_PRIOR_WEIGHT = 0.5


@dataclass(frozen=True)
class Outcome:
    """A test's statistic and its p-value."""

    statistic: float
    p: float


@dataclass(frozen=True)
class Posterior:
    """The probabilities that the first method is better, practically equivalent or worse."""

    better: float
    equivalent: float
    worse: float


def rounded(values: Array, digits: int = 12) -> Array:
    """Keep so many significant digits."""
    sizes = np.abs(np.where(np.isfinite(values) & (values != 0), values, 1))
    exponents = np.floor(np.log10(sizes))
    scales = 10.0 ** np.minimum(digits - 1 - exponents, 300)  # more would overflow
    return np.rint(values * scales) / scales


def rank(scores: Array, higher_is_better: bool) -> Array:
    """Rank the methods on each row of scores (datasets × methods): 1 is best, and NaN last.

    Ties share their mean rank. Scores that agree to 12 digits tie, since means of the same
    numbers can differ by rounding.
    """
    losses = -rounded(scores) if higher_is_better else rounded(scores)
    return stats.rankdata(np.where(np.isnan(losses), np.inf, losses), axis=1)


def friedman(ranks: Array) -> Outcome:
    """Return Friedman's χ² for ranks (N datasets × k methods), with the correction for ties.

    Unlike SciPy's, it also takes two methods, and gives p = 1 where every score is tied.
    """
    k = ranks.shape[1]
    deviations = ranks - (k + 1) / 2
    total_spread = float(np.sum(deviations**2))
    spread_between_methods = float(np.sum(deviations.sum(axis=0) ** 2))
    statistic = (k - 1) * spread_between_methods / total_spread if total_spread else 0.0
    return Outcome(statistic, float(stats.chi2.sf(statistic, k - 1)))


def iman_davenport(ranks: Array) -> Outcome:
    """Return F = (N − 1)χ²/(N(k − 1) − χ²), which is infinite where all datasets agree."""
    n, k = ranks.shape
    chi_squared = friedman(ranks).statistic
    disagreement = n * (k - 1) - chi_squared
    if disagreement < 1e-9:
        return Outcome(math.inf, 0.0)
    statistic = (n - 1) * chi_squared / disagreement
    return Outcome(statistic, float(stats.f.sf(statistic, k - 1, (k - 1) * (n - 1))))


def _standard_error(methods: int, datasets: int) -> float:
    """Return the standard error of a gap between average ranks, if no method is better."""
    return math.sqrt(methods * (methods + 1) / (6 * datasets))


@cache
def _critical_value(test: str, methods: int, alpha: float) -> float:
    """Return the standard errors by which two average ranks must differ."""
    if test == "nemenyi":
        return float(stats.studentized_range.isf(alpha, methods, np.inf)) / math.sqrt(2)
    return float(stats.norm.isf(alpha / (2 * (methods - 1))))


def critical_difference(test: str, methods: int, datasets: int, alpha: float) -> float | None:
    """Return the gap in average rank beyond which two methods differ, if the test has one."""
    if test not in ("bonferroni-dunn", "nemenyi"):
        return None
    return _critical_value(test, methods, alpha) * _standard_error(methods, datasets)


def datasets_needed(test: str, methods: int, alpha: float) -> int:
    """Count the datasets that the test needs to tell apart methods that always keep one order."""
    if test == "bayesian":
        return 2
    # On two methods, a test of ranks must pass the sign test, whose least p is Wilcoxon's.
    if test == "wilcoxon-holm" or methods == 2:
        # The least two-sided p is 2/2ᴺ, and Holm multiplies it by the k(k − 1)/2 pairs.
        return math.floor(math.log2(methods * (methods - 1) / alpha)) + 1
    # The critical difference shrinks as 1/√N, and must fall below the widest gap, k − 1.
    on_one_dataset = _critical_value(test, methods, alpha) * _standard_error(methods, 1)
    return math.floor((on_one_dataset / (methods - 1)) ** 2) + 1


def least_p(datasets: int) -> float:
    """Return the two-sided chance that one of two equal methods wins on every dataset."""
    return 2.0 ** (1 - datasets)


def sign_test(wins: int, losses: int) -> float:
    """Return the exact two-sided p-value of so many wins and losses, between two equal methods."""
    return min(2 * float(stats.binom.cdf(min(wins, losses), wins + losses, 0.5)), 1.0)


def rank_p_values(test: str, gaps: Array, methods: int, datasets: int) -> Array:
    """Return the adjusted two-sided p-value of each pair's gap in average rank."""
    z = np.abs(gaps) / _standard_error(methods, datasets)
    if test == "nemenyi":
        # The studentised range is slow to integrate, and many pairs have the same gap.
        distinct, positions = np.unique(z, return_inverse=True)
        return stats.studentized_range.sf(distinct * math.sqrt(2), methods, np.inf)[positions]
    p = 2 * stats.norm.sf(z)
    return holm(p) if test == "holm" else np.minimum(p * len(p), 1)


def holm(p: Sequence[float] | Array) -> Array:
    """Make Holm's step-down adjustment: the i-th least of m is multiplied by m − i, from i = 0."""
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def wilcoxon(differences: Array) -> tuple[float, int]:
    """Return the signed-rank test's two-sided p, and the sign of the side that it favours.

    Differences of zero are dropped.
    """
    nonzero = differences[differences != 0]
    if not len(nonzero):
        return 1.0, 0
    signed_ranks = np.sign(nonzero) * stats.rankdata(np.abs(nonzero))
    side = int(np.sign(signed_ranks.sum()))
    if len(nonzero) > _MOST_EXACT_DIFFERENCES:
        return float(stats.wilcoxon(signed_ranks).pvalue), side

    # With ties, SciPy is exact only up to 13 differences, and slow. Doubled, mean ranks are whole
    # numbers, so the chance of each sum under random signs can be built up one rank at a time.
    doubled = np.abs(2 * signed_ranks).astype(int)
    chance_of_sum = np.zeros(doubled.sum() + 1)
    chance_of_sum[0] = 1
    for step in doubled:
        chance_of_sum = (chance_of_sum + np.roll(chance_of_sum, step)) / 2
    lesser_sum = min(doubled[signed_ranks > 0].sum(), doubled[signed_ranks < 0].sum())
    return min(2 * float(chance_of_sum[: lesser_sum + 1].sum()), 1.0), side


def bayesian_signed_rank(differences: Array, rope: float) -> Posterior:
    """Make the Bayesian signed-rank test (Benavoli, Corani, Demšar and Zaffalon, 2017).

    `differences` are the z on N datasets, and `rope` is the half-width of the region of practical
    equivalence. For Dirichlet weights w, θ_better = Σᵢⱼ wᵢwⱼ[zᵢ + zⱼ > 2·rope], and likewise
    θ_worse. Each probability is the share of the draws of w in which its θ is the largest.
    """
    z = np.r_[0, differences]
    concentration = np.r_[_PRIOR_WEIGHT, np.ones(len(differences))]
    sums = (z[:, None] + z).round(12)
    # A sum on the region's edge counts half to each side of it.
    above = np.heaviside(sums - 2 * rope, 0.5)
    below = np.heaviside(-sums - 2 * rope, 0.5)

    random = np.random.RandomState(0)
    times_largest = np.zeros(3)
    for _ in range(_SAMPLES // _SAMPLES_IN_A_BLOCK):
        w = random.dirichlet(concentration, _SAMPLES_IN_A_BLOCK)
        better, worse = np.vecdot(w @ above, w), np.vecdot(w @ below, w)
        thetas = np.array([better, 1 - better - worse, worse])
        is_largest = thetas == thetas.max(axis=0)
        times_largest += (is_largest / is_largest.sum(axis=0)).sum(axis=1)
    return Posterior(*(times_largest / _SAMPLES).tolist())
