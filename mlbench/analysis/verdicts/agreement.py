"""Keeping the verdicts on single datasets in line with each other, and with the scores shown."""

from collections.abc import Sequence
from dataclasses import replace

from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.pairs import TURNED
from mlbench.analysis.verdicts.paired import PairedDifference
from mlbench.analysis.verdicts.standings import Standing
from mlbench.analysis.verdicts.tallies import Tally


def standings_in_line(result: MetricComparison, standings: Sequence[Standing]) -> list[Standing]:
    """Withdraw any verdict that the two methods' scores point against.

    That can happen when a test uses only the seeds that both have, and a score all of its own.
    """
    in_line = []
    for each in standings:
        lead = _lead(result, result.scores.index[0], each.method, each.against)
        is_against = _is_against(lead, each.verdict)
        in_line.append(replace(each, verdict="undecided") if is_against else each)
    return in_line


def pairs_in_line(
    result: MetricComparison, pairs: Sequence[PairedDifference]
) -> list[PairedDifference]:
    """Do the same for the bootstrap's pairs, which use one seed."""
    in_line = []
    for pair in pairs:
        lead = _lead(result, pair.dataset, pair.method, pair.other)
        is_against = _is_against(lead, pair.verdict)
        in_line.append(replace(pair, verdict="undecided") if is_against else pair)
    return in_line


def pairs_as_in_standings(
    pairs: Sequence[PairedDifference], standings: Sequence[Standing]
) -> list[PairedDifference]:
    """Give each pair the interval and verdict of `standings`, which are against the pairs' control.

    So one difference on one dataset has one interval. A pair that has none there stays as it is.
    """
    judged = {(each.against, each.method): each for each in standings if each.verdict}
    found = []
    for pair in pairs:
        if (rival := judged.get((pair.method, pair.other))) is None:
            found.append(pair)
            continue
        # A standing is the rival's score minus the control's, and a pair is the other way round.
        turned = replace(
            pair,
            difference=-rival.difference,
            low=-rival.difference_high,
            high=-rival.difference_low,
            verdict=TURNED[str(rival.verdict)],
        )
        found.append(turned)
    return found


def tally_in_line(result: MetricComparison, tally: Tally) -> Tally:
    """Count a failure as a loss, as the ranks do, and no win or loss against the scores."""
    control, outcomes = tally.control, {}
    for dataset, scores in result.scores.iterrows():
        row = dict(tally.outcomes.get(dataset, {}))
        for rival, outcome in row.items():
            verdict = {"win": "better", "loss": "worse"}.get(outcome)
            if _is_against(_lead(result, dataset, control, rival), verdict):
                row[rival] = "tie"
        # A method that is ranked where it has no score has failed there.
        if dataset in result.datasets and control in result.ranks:
            failed = scores.isna()
            for rival in result.ranks:
                if failed[control] != failed[rival]:
                    row[rival] = "loss" if failed[control] else "win"
        if row or dataset in tally.outcomes:
            outcomes[dataset] = row
    return replace(tally, outcomes=outcomes)


def _lead(result: MetricComparison, dataset: str, method: str, other: str) -> float:
    """Return how much better `method` scores than `other` on a dataset."""
    difference = result.scores.loc[dataset, method] - result.scores.loc[dataset, other]
    return difference if result.higher_is_better else -difference


def _is_against(lead: float, verdict: str | None) -> bool:
    return (verdict == "better" and lead < 0) or (verdict == "worse" and lead > 0)
