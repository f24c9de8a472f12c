"""Methods compared two at a time, and the groups that a test does not tell apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, groupby

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array
from mlbench.analysis.stats.bayesian import Posterior, bayesian_signed_rank
from mlbench.analysis.stats.friedman import rounded
from mlbench.analysis.stats.posthoc import holm, rank_p_values, sign_test, wilcoxon

# A verdict as the other method of the pair has it.
TURNED = {"better": "worse", "worse": "better", "undecided": "undecided"}


@dataclass(frozen=True)
class Pair:
    """`method` against `other`. `p` is adjusted for the number of pairs.

    `verdict` is better, worse, undecided or, from the Bayesian test alone, equivalent.
    """

    method: str
    other: str
    wins: int
    ties: int
    losses: int
    mean_difference: float
    p: float | None = None
    posterior: Posterior | None = None
    verdict: str = "undecided"

    @property
    def different(self) -> bool:
        return self.verdict in ("better", "worse")


def best_first(ranks: Mapping[str, float]) -> list[str]:
    """Order the methods by their average ranks, and equals by name."""
    return sorted(ranks, key=lambda method: (ranks[method], method))


def judge_pairs(
    scores: pd.DataFrame,
    ranks: Mapping[str, float],
    *,
    higher_is_better: bool,
    test: str,
    control: str | None,
    alpha: float,
    rope: float,
) -> list[Pair]:
    """Test the control against each other method, or else all pairs. NaN loses to any score."""
    ordered = best_first(ranks)
    names = list(combinations(ordered, 2))
    if control is not None:
        names = [(control, other) for other in ordered if other != control]
    columns = dict(zip(scores.columns, rounded(scores.to_numpy()).T, strict=True))
    first, second = (np.array([columns[pair[side]] for pair in names]) for side in (0, 1))
    gains = _gains(first, second) if higher_is_better else _gains(-first, -second)
    tallies = np.transpose([(np.sign(gains) == side).sum(axis=1) for side in (1, 0, -1)]).tolist()
    means = np.ma.masked_invalid(first - second).mean(axis=1).filled(np.nan).tolist()
    pairs = [
        Pair(method, other, wins, ties, losses, mean)
        for (method, other), (wins, ties, losses), mean in zip(names, tallies, means, strict=True)
    ]
    if test == "bayesian":
        posteriors = (bayesian_signed_rank(gain, rope) for gain in gains)
        return [
            replace(pair, posterior=posterior, verdict=_likely(posterior, alpha))
            for pair, posterior in zip(pairs, posteriors, strict=True)
        ]
    if test == "wilcoxon-holm":
        unadjusted, leads = np.transpose([wilcoxon(gain) for gain in gains])
        adjusted = holm(unadjusted)
    else:
        leads = np.array([ranks[other] - ranks[method] for method, other in names])
        adjusted = rank_p_values(test, leads, len(ranks), len(scores))
    verdicts = np.where(adjusted < alpha, np.where(leads > 0, "better", "worse"), "undecided")
    return [
        replace(pair, p=p, verdict=verdict)
        for pair, p, verdict in zip(pairs, adjusted.tolist(), verdicts.tolist(), strict=True)
    ]


def objection(pair: Pair, ranks: Mapping[str, float], test: str, alpha: float) -> str | None:
    """Say why a pair's difference must not be declared, although its test found one.

    Average ranks depend on the other methods, and signed ranks on the size of the differences, so
    either can favour the method that loses on most datasets.
    """
    if not pair.different:
        return None
    winner, loser, wins, losses = pair.method, pair.other, pair.wins, pair.losses
    if pair.verdict == "worse":
        winner, loser, wins, losses = loser, winner, losses, wins
    if losses > wins:
        return f"the test favours {winner}, but {loser} wins on more datasets"
    if ranks[loser] < ranks[winner]:
        return f"the test favours {winner}, but {loser} has the better average rank"
    # On two methods, a test of ranks approximates the sign test, and rejects too often.
    is_of_ranks = test not in ("wilcoxon-holm", "bayesian")
    if is_of_ranks and len(ranks) == 2 and (p := sign_test(wins, losses)) >= alpha:
        return f"the exact sign test of {wins} wins to {losses} has p = {p:.3g}"
    return None


def _gains(first: Array, second: Array) -> Array:
    """Subtract, so that differences that are equal on paper tie, and a missing score loses most."""
    gains = rounded(first - second, digits=9)
    beyond_all = np.finfo(np.float32).max
    return np.where(np.isnan(gains), beyond_all * (1.0 * np.isnan(second) - np.isnan(first)), gains)


def _likely(posterior: Posterior, alpha: float) -> str:
    likely = (name for name, chance in vars(posterior).items() if chance > max(1 - alpha, 0.5))
    return next(likely, "undecided")


def alike_groups(
    ranks: Mapping[str, float], pairs: Sequence[Pair], control: str | None
) -> list[list[str]]:
    """Find the longest stretches of the rank axis, best first, within which no pair differs.

    Methods of equal rank stand at one point, so a stretch holds all of them or none.
    """
    ordered = best_first(ranks)
    points = [list(methods) for _, methods in groupby(ordered, key=ranks.__getitem__)]
    apart = {frozenset((pair.method, pair.other)) for pair in pairs if pair.different}

    def alike(methods: list[str]) -> bool:
        return not any(frozenset(pair) in apart for pair in combinations(methods, 2))

    groups: list[list[str]] = []
    for start in range(len(points)):
        group: list[str] = []
        for point in points[start:]:
            if not alike(group + point):
                break
            group = group + point
        if len(group) > 1 and not (groups and group[-1] == groups[-1][-1]):
            groups.append(group)
    return [group for group in groups if control is None or control in group]
