"""Testing a set of scores on each of its metrics."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from mlbench.analysis.conventions import usual_control
from mlbench.analysis.paired import PairedDifference, bootstrap_pairs
from mlbench.analysis.scores import TIMES
from mlbench.analysis.sources import ScoreSet
from mlbench.analysis.standings import Standing, standings_of
from mlbench.analysis.stats.comparison import MetricComparison, StatsOptions
from mlbench.analysis.tallies import Tally, tally
from mlbench.metrics.registry import TRAIN_HAMMING_LOSS
from mlbench.runs.predictions import has_predictions


@dataclass(frozen=True)
class ComparisonSet:
    """A comparison for each metric, and by metric, any bootstrap intervals against the control.

    Runs on just one dataset also have `standings`. `control` is the method that single datasets
    test the others against.
    """

    score_set: ScoreSet
    results: list[MetricComparison]
    paired: dict[str, list[PairedDifference]]
    standings: dict[str, list[Standing]] = field(default_factory=dict)
    control: str = ""
    resamples: int = 2000

    @cached_property
    def tallies(self) -> dict[str, Tally]:
        """By metric, the control's outcome on each dataset."""
        given = self.score_set.records, self.control, self.resamples
        return {result.metric: tally(result, *given) for result in self.results}


def compare_metrics(
    score_set: ScoreSet,
    options: StatsOptions,
    bootstrap: bool | None = False,
    resamples: int = 2000,
) -> ComparisonSet:
    """Rank and test the methods on each metric.

    If `bootstrap` is None, pairs are resampled only for two methods on one dataset whose
    predictions were kept.
    """
    asked = options.control and score_set.control(options.control)
    options = replace(options, control=score_set.control(options.control))
    results = [score_set.comparison(metric, options) for metric in score_set.directions]
    resampled = []
    if bootstrap:
        resampled = results
        if tabled := sorted({score.method for score in score_set.imported}):
            score_set.notes.append(
                f"A table has no predictions, so there is no interval for {', '.join(tabled)}."
            )
    elif bootstrap is None and _is_one_pair(score_set):
        resampled = [
            result
            for result in results
            if result.scores.notna().all(axis=None)
            and result.metric not in (TRAIN_HAMMING_LOSS, *TIMES)
        ]
    control = options.control or usual_control(score_set.methods) or score_set.methods[0]
    paired = {
        each.metric: bootstrap_pairs(score_set.records, each.metric, control, each.alpha, resamples)
        for each in resampled
    }
    standings = {
        each.metric: standings_of(each, score_set.records, asked, bool(bootstrap), resamples)
        for each in results
        if len(score_set.datasets) == 1 and score_set.records
    }
    if standings and options.test != StatsOptions.test:
        score_set.notes.append(f"The test {options.test} needs several datasets, and was not made.")
    return ComparisonSet(score_set, results, paired, standings, control, resamples)


def _is_one_pair(score_set: ScoreSet) -> bool:
    shape = len(score_set.datasets), len(score_set.methods)
    is_pair = shape == (1, 2) and not score_set.imported
    return is_pair and all(map(has_predictions, score_set.records))
