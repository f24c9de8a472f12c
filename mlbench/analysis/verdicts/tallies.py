"""The control's wins, ties and losses on single datasets, by a test within each."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from mlbench._utils.grouping import group_by
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.verdicts.standings import standings_of
from mlbench.runs.records.record import Record

OUTCOMES = ("win", "tie", "loss")
_FOR_THE_CONTROL = {"worse": "win", "undecided": "tie", "better": "loss"}


@dataclass(frozen=True)
class Tally:
    """The control's outcome by dataset and rival, where a test could be made, and those tests.

    Only the datasets that are `counted` enter the totals, so that a family counts once.
    """

    control: str
    outcomes: dict[str, dict[str, str]]
    counted: Sequence[str]
    tests: list[str]

    def of(self, dataset: str, method: str) -> str | None:
        return self.outcomes.get(dataset, {}).get(method)


def tally(
    result: MetricComparison, records: Sequence[Record], control: str, resamples: int
) -> Tally:
    """Test each rival against the control on each dataset, each at the comparison's own level."""
    outcomes, tests = {}, set[str]()
    for dataset, runs in group_by(records, lambda run: run.dataset).items():
        alone = replace(result, scores=result.scores.loc[[dataset]])
        standings = standings_of(alone, runs, control, False, resamples, adjusted=False)
        judged = [each for each in standings if each.against == control]
        outcomes[dataset] = {s.method: _FOR_THE_CONTROL[s.verdict] for s in judged if s.verdict}
        tests.update(each.test for each in judged if each.verdict and each.test)
    return Tally(control, outcomes, result.datasets, sorted(tests))


def totals(tallies: Iterable[Tally], method: str) -> tuple[int, ...]:
    """Count the control's wins, ties and losses against one rival."""
    counts = Counter(each.of(dataset, method) for each in tallies for dataset in each.counted)
    return tuple(counts[outcome] for outcome in OUTCOMES)
