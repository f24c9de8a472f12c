"""Methods compared two at a time, and the groups that a test does not tell apart."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations, groupby

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array
from mlbench.analysis.stats.significance import (
    Posterior,
    bayesian_signed_rank,
    holm,
    rank_p_values,
    rounded,
    sign_test,
    wilcoxon,
)
from mlbench.notes.note import Note
from mlbench.notes.reports import contradicts_ranks, contradicts_wins, sign_test_disagrees

# A verdict as the other method of the pair has it.
TURNED = {"better": "worse", "worse": "better", "undecided": "undecided"}
# A missing score loses by more than any real difference, yet sums of such losses stay finite.
_LOSS_OF_A_MISSING_SCORE = np.finfo(np.float32).max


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

    @property
    def winner_and_loser(self) -> tuple[str, str]:
        """The two methods of a pair that is `different`, the better one first."""
        return (self.other, self.method) if self.verdict == "worse" else (self.method, self.other)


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
    if control is None:
        names = list(combinations(ordered, 2))
    else:
        names = [(control, other) for other in ordered if other != control]

    # These arrays are pairs × datasets.
    scores_of = dict(zip(scores.columns, rounded(scores.to_numpy()).T, strict=True))
    first = np.array([scores_of[method] for method, _ in names])
    second = np.array([scores_of[other] for _, other in names])
    gains = _gains(first, second) if higher_is_better else _gains(-first, -second)

    counts = np.column_stack([(np.sign(gains) == sign).sum(axis=1) for sign in (1, 0, -1)])
    mean_differences = np.ma.masked_invalid(first - second).mean(axis=1).filled(np.nan)
    pairs = []
    for at, (method, other) in enumerate(names):
        wins, ties, losses = counts[at].tolist()
        pairs.append(Pair(method, other, wins, ties, losses, float(mean_differences[at])))

    if test == "bayesian":
        posteriors = [bayesian_signed_rank(gain, rope) for gain in gains]
        return [_with_posterior(*both, alpha) for both in zip(pairs, posteriors, strict=True)]
    if test == "wilcoxon-holm":
        unadjusted, leads = np.transpose([wilcoxon(gain) for gain in gains])
        p_values = holm(unadjusted)
    else:
        leads = np.array([ranks[other] - ranks[method] for method, other in names])
        p_values = rank_p_values(test, leads, len(ranks), len(scores))
    verdicts = np.where(p_values < alpha, np.where(leads > 0, "better", "worse"), "undecided")
    return [
        replace(pair, p=p, verdict=verdict)
        for pair, p, verdict in zip(pairs, p_values.tolist(), verdicts.tolist(), strict=True)
    ]


def _gains(first: Array, second: Array) -> Array:
    """Subtract, and round so that differences that are equal on paper tie."""
    gains = rounded(first - second, digits=9)
    missing_side = 1.0 * np.isnan(second) - np.isnan(first)
    return np.where(np.isnan(gains), _LOSS_OF_A_MISSING_SCORE * missing_side, gains)


def _with_posterior(pair: Pair, posterior: Posterior, alpha: float) -> Pair:
    for verdict, probability in asdict(posterior).items():
        if probability > max(1 - alpha, 0.5):
            return replace(pair, posterior=posterior, verdict=verdict)
    return replace(pair, posterior=posterior)


def objection(pair: Pair, ranks: Mapping[str, float], test: str, alpha: float) -> Note | None:
    """Say why a pair's difference must not be declared, although its test found one.

    Average ranks depend on the other methods, and signed ranks on the size of the differences, so
    either can favour the method that loses on most datasets.
    """
    if not pair.different:
        return None
    winner, loser = pair.winner_and_loser
    wins, losses = (pair.wins, pair.losses) if winner == pair.method else (pair.losses, pair.wins)
    if losses > wins:
        return contradicts_wins(winner, loser)
    if ranks[loser] < ranks[winner]:
        return contradicts_ranks(winner, loser)
    # On two methods, a test of ranks approximates the sign test, and rejects too often.
    if len(ranks) == 2 and test not in ("wilcoxon-holm", "bayesian"):
        p = sign_test(wins, losses)
        if p >= alpha:
            return sign_test_disagrees(winner, loser, wins, losses, p)
    return None


def alike_groups(
    ranks: Mapping[str, float], pairs: Sequence[Pair], control: str | None
) -> list[list[str]]:
    """Find the longest stretches of the rank axis, best first, within which no pair differs.

    Methods of equal rank stand at one point, so a stretch holds all of them or none. With a
    control, only the stretches that hold it were tested.
    """
    points = [list(methods) for _, methods in groupby(best_first(ranks), key=ranks.__getitem__)]
    differing = {frozenset((pair.method, pair.other)) for pair in pairs if pair.different}

    groups: list[list[str]] = []
    for start in range(len(points)):
        group: list[str] = []
        for point in points[start:]:
            if any(frozenset(pair) in differing for pair in combinations(group + point, 2)):
                break
            group += point
        if len(group) < 2:
            continue
        lies_within_the_last = groups and group[-1] == groups[-1][-1]
        if not lies_within_the_last:
            groups.append(group)
    return [group for group in groups if control is None or control in group]
