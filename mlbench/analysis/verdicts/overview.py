"""Methods over several datasets at a glance: each one's rank, its gap to the best, and its time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from mlbench._utils.arrays import Array
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.friedman import iman_davenport, rank
from mlbench.analysis.stats.posthoc import critical_difference, least_p

# A second choice is worth naming if it is this many times as quick as the first.
_MUCH_QUICKER = 3
_NEARLY = 0.02
_LEAST_SECONDS = 1e-3


@dataclass(frozen=True, eq=False)
class Overview:
    """`scores` and `seconds` are datasets × methods. A missing score counts as last.

    `unranked` names the methods that were given, and are not among them. `tested` is the
    comparison that was made on just these datasets, if there is one.
    """

    metric: str
    higher_is_better: bool
    alpha: float
    scores: pd.DataFrame
    seconds: pd.DataFrame
    unranked: Sequence[str] = ()
    tested: MetricComparison | None = None

    @classmethod
    def of(
        cls, result: MetricComparison, seconds: pd.DataFrame, datasets: Sequence[str] = ()
    ) -> "Overview":
        """Take the methods that were ranked, on these of the ranked datasets or on all."""
        scores = result.scores.loc[list(datasets or result.datasets), list(result.ranks)]
        times = seconds.reindex_like(scores).where(scores.notna())
        about = result.metric, result.higher_is_better, result.alpha
        is_whole = len(scores) == len(result.datasets)
        return cls(*about, scores, times, result.unranked, result if is_whole else None)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """Each method's rank on each dataset."""
        ranks = rank(self.scores.to_numpy(), self.higher_is_better)
        return pd.DataFrame(ranks, self.scores.index, self.scores.columns)

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """How far each score falls short of its dataset's best."""
        gains = self.scores if self.higher_is_better else -self.scores
        return gains.rsub(gains.max(axis=1), axis=0)

    @property
    def has_enough_datasets(self) -> bool:
        """Tell whether to win on every dataset would be a rare event."""
        return least_p(len(self.scores)) < self.alpha

    @property
    def test(self) -> str:
        """Name the test behind `margin`. On two methods, Nemenyi's would reject too often."""
        return "the sign test" if self.scores.shape[1] == 2 else "Nemenyi's test"

    @cached_property
    def margin(self) -> float:
        """Half of the critical difference: ranks differ if such intervals do not overlap."""
        datasets, methods = self.scores.shape
        if methods < 2 or not self.has_enough_datasets:
            return math.nan
        if methods == 2:
            too_many_losses = stats.binom.ppf(self.alpha / 2, datasets, 0.5)
            return float(datasets - 2 * too_many_losses + 1) / (2 * datasets)
        return (critical_difference("nemenyi", methods, datasets, self.alpha) or math.nan) / 2

    @cached_property
    def methods(self) -> pd.DataFrame:
        """A row for each method, best first.

        `gap` is the mean where it has a score, and `last` counts the datasets where it has none.
        `seconds` is a geometric mean, which needs a time on every dataset.
        """
        ranks, seconds = self.ranks.mean(), typical_seconds(self.seconds)
        columns = {
            "rank": ranks,
            "gap": self.gaps.mean(),
            "last": self.scores.isna().sum(),
            "seconds": seconds,
            "unbeaten": unbeaten(seconds.to_numpy(), -ranks.to_numpy()),
        }
        return pd.DataFrame(columns).sort_values(["rank", "gap", "seconds"], kind="stable")

    @cached_property
    def outranked(self) -> list[str]:
        """List the methods that are significantly worse than the best.

        A pair that the comparison tested keeps that verdict, so that one page cannot both find and
        deny a difference. The intervals judge the other pairs.
        """
        best, *others = self.methods.index
        is_behind = {name: name in self.behind_by_interval for name in others}
        for pair in self.tested.pairs if self.tested else ():
            if pair.method == best:
                is_behind[pair.other] = pair.verdict == "better"
            elif pair.other == best:
                is_behind[pair.method] = pair.verdict == "worse"
        return [name for name in others if is_behind[name]]

    @cached_property
    def behind_by_interval(self) -> list[str]:
        """List the methods whose rank is significantly worse than the best by `test` alone."""
        if math.isnan(self.margin) or iman_davenport(self.ranks.to_numpy()).p >= self.alpha:
            return []
        ranks = self.methods["rank"]
        best, behind = ranks.index[0], ranks.index[ranks - ranks.min() > 2 * self.margin]
        return [name for name in behind if self.wins(name, best) <= self.wins(best, name)]

    def wins(self, method: str, other: str) -> int:
        """Count the datasets on which `method` beats `other`."""
        return int((self.ranks[method] < self.ranks[other]).sum())

    @property
    def challenger(self) -> str | None:
        """Name a method that beats the best-ranked one more often than it loses to it, if any."""
        best, *others = self.methods.index
        ahead = (name for name in others if self.wins(name, best) > self.wins(best, name))
        return next(ahead, None)

    @property
    def choices(self) -> list[str]:
        """List the best method, then the best that is much quicker than that, and so on.

        Each is in the better half of the ranks, or else has nearly the best scores.
        """
        ranks, gaps, seconds = (self.methods[key] for key in ("rank", "gap", "seconds"))
        chosen = [seconds.index[0]]
        is_close = gaps <= _NEARLY * self.scores[chosen[0]].abs().mean()
        for method, time in seconds[(ranks <= (len(ranks) + 1) / 2) | is_close].items():
            if time * _MUCH_QUICKER <= seconds[chosen[-1]]:
                chosen.append(method)
        return chosen


def typical_seconds(seconds: pd.DataFrame) -> pd.Series:
    """Return each column's geometric mean, or NaN if it lacks a time."""
    return np.exp(np.log(seconds.where(seconds >= 0).clip(lower=_LEAST_SECONDS)).mean(skipna=False))


def unbeaten(seconds: Array, gains: Array) -> Array:
    """Mark the front: the timed points that no other matches on both counts and passes on one."""
    as_good = (seconds <= seconds[:, None]) & (gains >= gains[:, None])
    return ~(as_good & ~as_good.T).any(axis=1) & ~np.isnan(seconds)
