"""What a comparison found, in words."""

import math
from collections.abc import Collection, Mapping, Sequence

from mlbench._utils.wording import counted, first_few, listed, option
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.friedman import Outcome
from mlbench.analysis.stats.gaps import methods_by_gap
from mlbench.analysis.stats.posthoc import ALL_PAIRS, TESTS, least_p
from mlbench.analysis.verdicts.paired import PairedDifference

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
    """Say what the ranks lack or count as last, for a caption, which is read without the notes."""
    said = ""
    if result.unranked:
        said += f" Not ranked: {first_and_more(result.unranked)}."
    if unshared := unshared_datasets(result):
        said += f" Left out for a missing score: {first_and_more(unshared)}."
    if failed := _ranked_last(result):
        said += f" Last where a run failed or was refused: {first_and_more(failed)}."
    return said


def first_and_more(names: Sequence[str]) -> str:
    """Name the first and count the rest, since a caption has little room."""
    return names[0][:40] + (f" and {len(names) - 1} more" if len(names) > 1 else "")


def unshared_datasets(result: MetricComparison) -> list[str]:
    """List the datasets that are not ranked, and on which some method has no score."""
    has_a_gap = result.scores.isna().any(axis=1)
    return [name for name in has_a_gap.index[has_a_gap] if name not in result.datasets]


def _ranked_last(result: MetricComparison) -> list[str]:
    ranked = result.scores.loc[result.datasets, list(result.ranks)]
    return list(ranked.columns[ranked.isna().any()])


def not_ranked(result: MetricComparison) -> str:
    """Name the methods that a finding does not cover, in a sentence that follows it."""
    if not result.unranked:
        return ""
    return f" Not ranked, for lack of comparable scores: {first_few(result.unranked)}."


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
    """Say what the test found, or why it could find nothing, and which methods it left out."""
    return (_outcome_of_test(result) if result.pairs else _why_no_test(result)) + not_ranked(result)


def _why_no_test(result: MetricComparison) -> str:
    methods, datasets, needed = len(result.ranks), len(result.datasets), result.datasets_needed
    gaps = methods_by_gap(result.absent)
    if gaps and datasets < 2 and len(result.scores.columns) > 1:
        lacked, lacking = max(gaps.items(), key=lambda gap: len(gap[0]))
        return (
            f"No test was made: the methods all have a score on {counted(datasets, 'dataset')}, "
            f"which is too few. There is none of {first_few(lacking)} on {first_few(lacked)}. Get "
            f"those scores, or choose other methods with {option('method', keyword='methods')}."
        )
    power = f", and can find no difference with fewer than {needed}" if needed > 2 else ""
    hint = ""
    if datasets == 1 and methods > 1:
        hint = f" On one dataset, {option('test', 'bootstrap')} compares stored predictions."
    elif len(result.scores.columns) == 1 and not result.set_aside:
        hint = " Run another method with the same options, or give its scores."
    return (
        f"No test was made, with {counted(methods, 'method')} on "
        f"{counted(datasets, 'dataset')}: it needs at least 2 methods with scores on the same "
        f"2 or more datasets{power}.{hint}"
    )


def _outcome_of_test(result: MetricComparison) -> str:
    methods, datasets, needed = len(result.ranks), len(result.datasets), result.datasets_needed
    if result.too_few_datasets:
        cause = "no scores could reach significance"
        if (result.critical_difference or 0) > methods - 1:
            cause = "the critical difference exceeds the range of the ranks"
        shared = " that all the methods share" if unshared_datasets(result) else ""
        return (
            f"No difference could be found on {datasets} datasets{shared}, which are too few: "
            f"{cause}. For {methods} methods it takes {needed} datasets."
        )
    if result.vetoed:
        overruled = any(pair.p is not None and pair.p < result.alpha for pair in result.pairs)
        rival = "another" if result.test in ALL_PAIRS else result.control
        return (
            "The Iman-Davenport test finds no difference between the methods, so none is "
            f"declared different from {rival}{', whatever its p-value' if overruled else ''}."
        )
    # The other tests keep their error rate on few datasets. The Bayesian test promises none.
    is_decided = any(pair.verdict != "undecided" for pair in result.pairs)
    if result.test == "bayesian" and is_decided and least_p(datasets) >= result.alpha:
        return (
            f"{_found(result)} With only {datasets} datasets this rests on its prior: treat it "
            "with caution."
        )
    return _found(result)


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
