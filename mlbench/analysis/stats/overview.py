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
from mlbench.analysis.stats.significance import critical_difference, iman_davenport, least_p, rank

# A second choice is worth naming if it is this many times as quick as the first, and is either in
# the better half of the ranks or within this share of the best scores.
_MUCH_QUICKER = 3
_NEARLY_AS_GOOD = 0.02
# A time of 0 would make a geometric mean 0.
_LEAST_SECONDS = 1e-3


@dataclass(frozen=True, eq=False)
class Overview:
    """Some ranked methods on some datasets.

    `scores` and `seconds` are datasets × methods, and a missing score counts as last. `unranked`
    names the methods that were given but could not be ranked. `tested` is the comparison that was
    made on just these datasets, if there is one. `time_unit` says what kind of seconds they are.
    """

    metric: str
    higher_is_better: bool
    alpha: float
    scores: pd.DataFrame
    seconds: pd.DataFrame
    unranked: Sequence[str] = ()
    tested: MetricComparison | None = None
    time_unit: str = "seconds"

    @classmethod
    def of(
        cls,
        result: MetricComparison,
        seconds: pd.DataFrame,
        datasets: Sequence[str] = (),
        time_unit: str = "seconds",
    ) -> "Overview":
        """Take the methods that were ranked, on these of the ranked datasets or on all."""
        scores = result.scores.loc[list(datasets or result.datasets), list(result.ranks)]
        return cls(
            metric=result.metric,
            higher_is_better=result.higher_is_better,
            alpha=result.alpha,
            scores=scores,
            seconds=seconds.reindex_like(scores).where(scores.notna()),
            unranked=result.unranked,
            tested=result if len(scores) == len(result.datasets) else None,
            time_unit=time_unit,
        )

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
        """Tell whether chance would seldom let one method win on every dataset."""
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
            # Put the sign test's limit on the number of losses as a gap in average rank.
            too_many_losses = stats.binom.ppf(self.alpha / 2, datasets, 0.5)
            return float(datasets - 2 * too_many_losses + 1) / (2 * datasets)
        return (critical_difference("nemenyi", methods, datasets, self.alpha) or math.nan) / 2

    @cached_property
    def methods(self) -> pd.DataFrame:
        """A row for each method, best first.

        `gap` is the mean where it has a score, and `last` counts the datasets where it has none.
        `seconds` is a geometric mean, which needs a time on every dataset. A method is `unbeaten`
        if no other is both quicker and better.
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

    @property
    def leaders(self) -> list[str]:
        """List the methods that share the best average rank."""
        ranks = self.methods["rank"]
        return list(ranks.index[ranks == ranks.min()])

    @cached_property
    def outranked(self) -> list[str]:
        """List the methods that are significantly worse than the best.

        A pair that the comparison tested keeps that verdict, so that one page cannot both find and
        deny a difference. The intervals judge the other pairs.
        """
        best, *others = self.methods.index
        verdicts = dict.fromkeys(self.behind_by_interval, "better")
        if self.tested:
            verdicts |= self.tested.verdicts_of(best)
        return [name for name in others if verdicts.get(name) == "better"]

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
        ranks = self._ranks_by_method
        return int(np.count_nonzero(ranks[method] < ranks[other]))

    @cached_property
    def _ranks_by_method(self) -> dict[str, Array]:
        """Plain arrays, since a report counts wins thousands of times and pandas is slow."""
        return dict(zip(self.ranks.columns, self.ranks.to_numpy().T, strict=True))

    def time_ratios(self, method: str, other: str) -> pd.Series:
        """Divide one method's time by another's, on each dataset."""
        seconds = self.seconds.clip(lower=_LEAST_SECONDS)
        return seconds[method] / seconds[other]

    @property
    def challenger(self) -> str | None:
        """Name a method that beats the best-ranked one more often than it loses to it, if any."""
        best, *others = self.methods.index
        for name in others:
            if self.wins(name, best) > self.wins(best, name):
                return name
        return None

    @property
    def choices(self) -> list[str]:
        """List the best method, then the best good one that is much quicker, and so on."""
        methods, seconds = self.methods, self.methods["seconds"]
        best = methods.index[0]
        in_better_half = methods["rank"] <= (len(methods) + 1) / 2
        is_close = methods["gap"] <= _NEARLY_AS_GOOD * self.scores[best].abs().mean()
        chosen = [best]
        for method, time in seconds[in_better_half | is_close].items():
            if time * _MUCH_QUICKER <= seconds[chosen[-1]]:
                chosen.append(method)
        return chosen


def typical_seconds(seconds: pd.DataFrame) -> pd.Series:
    """Return each column's geometric mean, or NaN if it lacks a time."""
    logarithms = np.log(seconds.where(seconds >= 0).clip(lower=_LEAST_SECONDS))
    return np.exp(logarithms.mean(skipna=False))


def unbeaten(seconds: Array, gains: Array) -> Array:
    """Mark the Pareto front of the methods that have a time, where a higher gain is better."""
    # Entry (i, j) says that method j is at least as quick and as good as method i.
    as_good = (seconds <= seconds[:, None]) & (gains >= gains[:, None])
    is_beaten = (as_good & ~as_good.T).any(axis=1)
    return ~is_beaten & ~np.isnan(seconds)
