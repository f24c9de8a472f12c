"""Tests of which methods differ: their p-values, adjustments and critical differences."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import stats

from mlbench._utils.arrays import Array

TESTS = {
    "bonferroni-dunn": "Bonferroni-Dunn",
    "holm": "Holm",
    "nemenyi": "Nemenyi",
    "wilcoxon-holm": "Wilcoxon-Holm",
    "bayesian": "Bayesian signed-rank",
}
ALL_PAIRS = ("nemenyi", "wilcoxon-holm")


def _standard_error(methods: int, datasets: int) -> float:
    """Return the standard error of a gap between average ranks, if no method is better."""
    return math.sqrt(methods * (methods + 1) / (6 * datasets))


@cache
def _critical_value(all_pairs: bool, methods: int, alpha: float) -> float:
    if all_pairs:
        return float(stats.studentized_range.isf(alpha, methods, np.inf)) / math.sqrt(2)
    return float(stats.norm.isf(alpha / (2 * (methods - 1))))


def critical_difference(test: str, methods: int, datasets: int, alpha: float) -> float | None:
    """Return the gap in average rank beyond which two methods differ, if the test has one."""
    if test not in ("bonferroni-dunn", "nemenyi"):
        return None
    return _critical_value(test == "nemenyi", methods, alpha) * _standard_error(methods, datasets)


def datasets_needed(test: str, methods: int, alpha: float) -> int:
    """Count the datasets that the test needs to tell apart methods that always keep one order."""
    # On two methods, a test of ranks must pass the sign test, whose least p is Wilcoxon's.
    if test == "wilcoxon-holm" or (methods == 2 and test != "bayesian"):
        # The least two-sided p is 2/2ᴺ, and Holm multiplies it by the k(k − 1)/2 pairs.
        return math.floor(math.log2(methods * (methods - 1) / alpha)) + 1
    if test == "bayesian":
        return 2
    widest = _critical_value(test == "nemenyi", methods, alpha) * _standard_error(methods, 1)
    return math.floor((widest / (methods - 1)) ** 2) + 1


def least_p(datasets: int) -> float:
    """Return the two-sided chance that one of two equal methods wins on every dataset."""
    return 2.0 ** (1 - datasets)


def sign_test(wins: int, losses: int) -> float:
    """Return the exact two-sided p-value of so many wins and losses, between two equal methods."""
    return min(2 * float(stats.binom.cdf(min(wins, losses), wins + losses, 0.5)), 1.0)


def rank_p_values(test: str, gaps: Array, methods: int, datasets: int) -> Array:
    """Adjusted two-sided p-values for gaps in average rank: to a control, or between all pairs."""
    z = np.abs(gaps) / _standard_error(methods, datasets)
    if test == "nemenyi":
        distinct, places = np.unique(z, return_inverse=True)
        return stats.studentized_range.sf(distinct * math.sqrt(2), methods, np.inf)[places]
    p = 2 * stats.norm.sf(z)
    return holm(p) if test == "holm" else np.minimum(p * len(p), 1)


def wilcoxon(differences: Array) -> tuple[float, int]:
    """Return the signed-rank test's two-sided p, without zeros, and the heavier side's sign."""
    nonzero = differences[differences != 0]
    if not len(nonzero):
        return 1.0, 0
    signed = np.sign(nonzero) * stats.rankdata(np.abs(nonzero))
    side = int(np.sign(signed.sum()))
    if len(nonzero) > 50:
        return float(stats.wilcoxon(signed).pvalue), side
    # With ties, SciPy is exact only up to 13 differences, and slow. Doubled, mean ranks are whole
    # numbers, so the chance of each sum under random signs is a product of polynomials.
    doubled = np.abs(2 * signed).astype(int)
    chances = np.zeros(doubled.sum() + 1)
    chances[0] = 1
    for step in doubled:
        chances = (chances + np.roll(chances, step)) / 2
    lighter = min(doubled[signed > 0].sum(), doubled[signed < 0].sum())
    return min(2 * float(chances[: lighter + 1].sum()), 1.0), side


def holm(p: Sequence[float] | Array) -> Array:
    """Holm's step-down adjustment: the i-th least of m is multiplied by m − i, from i = 0."""
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
