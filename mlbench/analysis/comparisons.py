"""Testing a set of scores on each of its metrics: over the datasets, and within each."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import option
from mlbench.analysis.gathering.score_set import ScoreSet
from mlbench.analysis.options import BOOTSTRAP, DEFAULT_TEST, ComparisonOptions
from mlbench.analysis.scores import TIMES, UNREPEATED
from mlbench.analysis.stats.comparison import MetricComparison, usual_control
from mlbench.analysis.stats.standings import (
    DatasetComparison,
    PairedDifference,
    Standing,
    is_of_test_rows,
)
from mlbench.metrics.registry import TRAIN_HAMMING_LOSS
from mlbench.notes import reports as said
from mlbench.notes.note import Note
from mlbench.runs.records.predictions import has_predictions
from mlbench.runs.records.record import Record

OUTCOMES = ("win", "tie", "loss")
# The control's outcome, by its rival's verdict.
_OUTCOME_OF_CONTROL = {"worse": "win", "undecided": "tie", "better": "loss"}


@dataclass(frozen=True)
class Tally:
    """The control's wins, ties and losses on one metric, by a test within each dataset.

    `outcomes` is by dataset and then rival, where there is one. Only the `counted` datasets enter
    the totals, so that a family counts once. `tests` names the tests that were used.
    """

    control: str
    outcomes: dict[str, dict[str, str]]
    counted: Sequence[str]
    tests: list[str]

    def of(self, dataset: str, rival: str) -> str | None:
        return self.outcomes.get(dataset, {}).get(rival)


def totals(tallies: Iterable[Tally], rival: str) -> tuple[int, ...]:
    """Count the control's wins, ties and losses against one rival."""
    counts = Counter(tally.of(dataset, rival) for tally in tallies for dataset in tally.counted)
    return tuple(counts[outcome] for outcome in OUTCOMES)


@dataclass(frozen=True)
class ComparisonSet:
    """A comparison for each metric. Within a dataset, the methods are tested against `control`."""

    score_set: ScoreSet
    options: ComparisonOptions
    results: list[MetricComparison]
    control: str

    @cached_property
    def tallies(self) -> dict[str, Tally]:
        """By metric, the control's outcome on each dataset."""
        records, resamples = self.score_set.records, self.options.resamples
        return {
            result.metric: _tally(result, records, self.control, resamples)
            for result in self.results
        }


def compare_metrics(score_set: ScoreSet, options: ComparisonOptions) -> ComparisonSet:
    """Rank and test the methods on each metric.

    The bootstrap resamples the test rows on every dataset. If no test is named, that is done only
    for two methods on one dataset whose predictions were kept.
    """
    bootstrap = options.test == BOOTSTRAP
    named_control = score_set.control(options.control)
    control = named_control or usual_control(score_set.methods) or score_set.methods[0]
    # One dataset sets the methods against the best, unless the user cares about one of them.
    against = named_control if options.control or score_set.own_methods else None
    score_set.notes.extend(_notes_on_request(score_set, options, control))
    options = options.model_copy(update={"control": named_control})

    results = []
    for metric in score_set.directions:
        result = score_set.comparison(metric, options)
        if bootstrap and not is_of_test_rows(metric):
            raise InputError(f"{metric} cannot be computed from test rows, so it has no interval.")
        by_dataset = {}
        if bootstrap or score_set.is_one_dataset:
            by_dataset = _within_datasets(result, score_set.records, bootstrap, options.resamples)

        paired = _required_pairs(by_dataset.values(), control, options.alpha) if bootstrap else []
        standings = []
        if score_set.is_one_dataset:
            (comparison,) = by_dataset.values()
            standings = comparison.standings(against, options.alpha)
            if options.test is None and _is_one_pair(score_set, metric):
                paired = comparison.pairs(control, options.alpha, required=False)
        notes = [*result.notes, *_untested(metric, standings)]
        results.append(replace(result, paired=paired, standings=standings, notes=notes))
    return ComparisonSet(score_set, options, results, control)


def _notes_on_request(score_set: ScoreSet, options: ComparisonOptions, control: str) -> list[Note]:
    """Say what was assumed, and what was asked for but cannot be done with these scores."""
    notes = []
    if options.control is None and len(score_set.own_methods) > 1:
        notes.append(said.control_among_yours(control))
    if options.test == BOOTSTRAP and score_set.imported:
        methods = sorted({score.method for score in score_set.imported})
        notes.append(said.table_has_no_predictions(methods))
    if score_set.is_one_dataset and options.rank_test != DEFAULT_TEST:
        notes.append(said.needs_several_datasets(options.rank_test))
    return notes


def _within_datasets(
    result: MetricComparison, records: Sequence[Record], bootstrap: bool, resamples: int
) -> dict[str, DatasetComparison]:
    """Compare the methods on each dataset that has runs."""
    comparisons = {}
    for dataset, runs in group_by(records, lambda run: run.dataset).items():
        comparisons[dataset] = DatasetComparison(
            result.scores.loc[dataset],
            runs,
            result.metric,
            higher_is_better=result.higher_is_better,
            bootstrap=bootstrap,
            resamples=resamples,
        )
    return comparisons


def _required_pairs(
    comparisons: Iterable[DatasetComparison], control: str, alpha: float
) -> list[PairedDifference]:
    pairs = [pair for comparison in comparisons for pair in comparison.pairs(control, alpha)]
    if not pairs:
        raise InputError(
            f"The bootstrap needs runs of {control} and of another method on one dataset, made "
            f"with {option('save-predictions', True)}."
        )
    return pairs


def _is_one_pair(score_set: ScoreSet, metric: str) -> bool:
    """Tell whether there are just two methods, whose stored predictions give this metric."""
    if len(score_set.methods) != 2 or score_set.imported:
        return False
    return is_of_test_rows(metric) and all(map(has_predictions, score_set.records))


def _untested(metric: str, standings: Sequence[Standing]) -> list[Note]:
    """Say how to get the verdicts that one dataset's standings lack."""
    untested = [one.method for one in standings if not one.verdict and one.method != one.against]
    if not untested:
        return []
    against = standings[0].against
    with_intervals = {standing.method for standing in standings if standing.test}
    if with_intervals and against not in with_intervals:
        return [said.control_has_no_interval(against)]
    if metric.endswith(UNREPEATED):
        return [said.unrepeated_rows_not_tested()]
    if metric == TRAIN_HAMMING_LOSS or metric in TIMES:
        return []
    if any(standing.verdict for standing in standings):
        return [said.methods_not_tested(untested, against)]
    return [said.no_difference_tested()]


def _tally(
    result: MetricComparison, records: Sequence[Record], control: str, resamples: int
) -> Tally:
    """Test each rival against the control on each dataset, unadjusted, as journals do."""
    outcomes: dict[str, dict[str, str]] = {}
    tests = set()
    for dataset, comparison in _within_datasets(result, records, False, resamples).items():
        outcomes[dataset] = {}
        for rival in comparison.standings(control, result.alpha, adjusted=False):
            if rival.against == control and rival.verdict and rival.test:
                outcomes[dataset][rival.method] = _OUTCOME_OF_CONTROL[rival.verdict]
                tests.add(rival.test)

    # A method that is ranked where it has no score has failed there, and loses as in the ranks.
    for dataset in result.datasets if control in result.ranks else ():
        failed = result.scores.loc[dataset].isna()
        for method in result.ranks:
            if failed[method] != failed[control]:
                outcomes.setdefault(dataset, {})[method] = "win" if failed[method] else "loss"

    in_order = {name: outcomes[name] for name in result.scores.index if name in outcomes}
    return Tally(control, in_order, result.datasets, sorted(tests))
