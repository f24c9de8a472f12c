"""What a comparison found, in words."""

import math
from collections.abc import Collection, Mapping, Sequence

from mlbench.analysis.paired import PairedDifference
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.friedman import Outcome
from mlbench.analysis.stats.posthoc import ALL_PAIRS, TESTS, least_p
from mlbench.errors import counted
from mlbench.wording import listed, option

_SIGNIFICANT = {
    "better": "is significantly better than",
    "worse": "is significantly worse than",
    "undecided": "is not significantly different from",
}
_PROBABLE = {
    "better": "is better than",
    "worse": "is worse than",
    "equivalent": "is practically equivalent to",
    "undecided": "cannot be placed against",
}


def counted_datasets(datasets: Sequence[str], generated: Collection[str]) -> str:
    """Write '5 datasets (2 generated)'."""
    made_up = sum(name in generated for name in datasets)
    if made_up == len(datasets):
        return counted(made_up, "generated dataset")
    total = counted(len(datasets), "dataset")
    return f"{total} ({made_up} generated)" if made_up else total


def left_out(result: MetricComparison) -> str:
    """Name the unranked methods for a figure's caption, which is read without the notes."""
    names = [name for name in result.scores.columns if name not in result.ranks]
    more = f" and {len(names) - 1} more" if len(names) > 1 else ""
    return f" Left out for a missing score: {names[0][:40]}{more}." if names else ""


def statistics(result: MetricComparison) -> list[str]:
    """State the tests' statistics, or nothing if there was no test."""
    if result.friedman is None or result.iman_davenport is None:
        return []
    scope = "of all pairs" if result.test in ALL_PAIRS else f"against {result.control}"
    level = f"alpha = {result.alpha:g}"
    if result.critical_difference is not None:
        level = f"critical difference {result.critical_difference:.4f} at {level}"
    if result.rope is not None:
        level = f"differences within {result.rope:g} count as equivalent"
    return [
        f"Friedman {_outcome(result.friedman)}; Iman-Davenport {_outcome(result.iman_davenport)}.",
        f"{TESTS[result.test]} {scope}: {level}, on {len(result.datasets)} datasets.",
    ]


def _outcome(outcome: Outcome) -> str:
    statistic = "infinite" if math.isinf(outcome.statistic) else f"{outcome.statistic:.2f}"
    return f"{statistic}, p = {outcome.p:.3g}"


def conclusion(result: MetricComparison) -> str:
    """Say what the test found, or why it could find nothing."""
    methods, datasets, needed = len(result.ranks), len(result.datasets), result.datasets_needed
    if not result.pairs:
        power = f", and can find no difference with fewer than {needed}" if needed > 2 else ""
        hint = ""
        if datasets == 1 and methods > 1:
            hint = f" On one dataset, {option('test', 'bootstrap')} compares stored predictions."
        return (
            f"No test was made, with {counted(methods, 'method')} on "
            f"{counted(datasets, 'dataset')}: it needs at least 2 methods with scores on the same "
            f"2 or more datasets{power}.{hint}"
        )
    if result.too_few_datasets:
        cause = "no scores could reach significance"
        if result.critical_difference is not None:
            cause = "the critical difference exceeds the range of the ranks"
        return (
            f"No difference could be found on {datasets} datasets, which are too few: {cause}. "
            f"For {methods} methods it takes {needed} datasets."
        )
    if result.vetoed:
        overruled = any(pair.p is not None and pair.p < result.alpha for pair in result.pairs)
        rival = "another" if result.test in ALL_PAIRS else result.control
        return (
            "The Iman-Davenport test finds no difference between the methods, so none is "
            f"declared different from {rival}{', whatever its p-value' if overruled else ''}."
        )
    # Even winning on every dataset is no rare event, with so few.
    by_chance = least_p(datasets) >= result.alpha and any(
        p.verdict != "undecided" for p in result.pairs
    )
    if not by_chance:
        return _found(result)
    basis = "its prior" if result.test == "bayesian" else "an approximation"
    return (
        f"{_found(result)} With only {datasets} datasets this rests on {basis}: treat it with "
        "caution."
    )


def _found(result: MetricComparison) -> str:
    if result.test in ALL_PAIRS:
        return _of_all_pairs(result)
    verdicts = {pair.other: pair.verdict for pair in result.pairs}
    if result.test == "bayesian":
        sure = f"With a probability above {max(1 - result.alpha, 0.5):g}, "
        return sure + of_control(str(result.control), verdicts, _PROBABLE)
    return of_control(str(result.control), verdicts)


def of_control(
    control: str, verdicts: Mapping[str, str], verbs: Mapping[str, str] = _SIGNIFICANT
) -> str:
    """Say how the control fares against each method."""
    findings = {verb: [m for m in verdicts if verdicts[m] == name] for name, verb in verbs.items()}
    clauses = [f"{verb} {listed(names)}" for verb, names in findings.items() if names]
    return f"{control} {'; it '.join(clauses)}."


def _of_all_pairs(result: MetricComparison) -> str:
    beaten: dict[str, list[str]] = {}
    for pair in (pair for pair in result.pairs if pair.different):
        winner, loser = (pair.method, pair.other)[:: 1 if pair.verdict == "better" else -1]
        beaten.setdefault(winner, []).append(loser)
    if not beaten:
        return f"{TESTS[result.test]} finds no difference between any two methods."
    sentences = [f"{m} is significantly better than {listed(beaten[m])}." for m in beaten]
    if not all(pair.different for pair in result.pairs):
        sentences.append("No other pair differs significantly.")
    return " ".join(sentences)


def paired_conclusion(pairs: Sequence[PairedDifference]) -> str:
    """Say what the bootstrap found on each dataset."""
    datasets = dict.fromkeys(pair.dataset for pair in pairs)
    return " ".join(
        f"On {name}, "
        + of_control(pairs[0].method, {p.other: p.verdict for p in pairs if p.dataset == name})
        for name in datasets
    )
