"""Testing a set of scores on each of its metrics."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from mlbench._utils.wording import option
from mlbench.analysis.gathering.conventions import usual_control
from mlbench.analysis.gathering.sources import ScoreSet
from mlbench.analysis.stats.comparison import MetricComparison, StatsOptions
from mlbench.analysis.verdicts.agreement import (
    pairs_as_in_standings,
    pairs_in_line,
    standings_in_line,
    tally_in_line,
)
from mlbench.analysis.verdicts.paired import PairedDifference, bootstrap_pairs
from mlbench.analysis.verdicts.standings import Standing, standings_of
from mlbench.analysis.verdicts.tallies import Tally, tally
from mlbench.metrics.names import is_known
from mlbench.metrics.registry import TRAIN_HAMMING_LOSS
from mlbench.runs.records.predictions import has_predictions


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
        return {
            result.metric: tally_in_line(result, tally(result, *given)) for result in self.results
        }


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
    found_control = score_set.control(options.control)
    # One dataset sets the methods against the best, unless one of them is the reader's concern.
    asked = found_control if options.control or score_set.own_methods else None
    if options.control is None and len(score_set.own_methods) > 1:
        score_set.notes.append(
            f"Of your methods, {asked} is the control; {option('control')} names another."
        )
    options = replace(options, control=found_control)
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
            and is_known(result.metric)
            and result.metric != TRAIN_HAMMING_LOSS
        ]
    control = options.control or usual_control(score_set.methods) or score_set.methods[0]
    records, paired, standings = score_set.records, {}, {}
    for result in resampled:
        pairs = bootstrap_pairs(records, result.metric, control, result.alpha, resamples)
        paired[result.metric] = pairs_in_line(result, pairs)

    def standings_against(method: str | None, result: MetricComparison) -> list[Standing]:
        found = standings_of(result, records, method, bool(bootstrap), resamples)
        return standings_in_line(result, found)

    for result in results if len(score_set.datasets) == 1 and records else ():
        standings[result.metric] = found = standings_against(asked, result)
        if result.metric in paired:
            if found and found[0].against != control:
                found = standings_against(control, result)
            paired[result.metric] = pairs_as_in_standings(paired[result.metric], found)
    if standings and options.test != StatsOptions.test:
        score_set.notes.append(f"The test {options.test} needs several datasets, and was not made.")
    return ComparisonSet(score_set, results, paired, standings, control, resamples)


def _is_one_pair(score_set: ScoreSet) -> bool:
    shape = len(score_set.datasets), len(score_set.methods)
    is_pair = shape == (1, 2) and not score_set.imported
    return is_pair and all(map(has_predictions, score_set.records))
