"""What a comparison found, in words. Tables, figures and the HTML report all use these."""

import math
from collections.abc import Collection, Mapping, Sequence
from statistics import geometric_mean

from mlbench._utils.grouping import group_by
from mlbench._utils.wording import counted, first_few, option
from mlbench.analysis.imported.headings import is_time
from mlbench.analysis.options import BOOTSTRAP, TESTS, TESTS_OF_ALL_PAIRS
from mlbench.analysis.scores import TIMES
from mlbench.analysis.stats.comparison import MetricComparison, gaps_in
from mlbench.analysis.stats.overview import Overview
from mlbench.analysis.stats.pairs import TURNED
from mlbench.analysis.stats.significance import Outcome, least_p
from mlbench.analysis.stats.standings import CORRECTED, PairedDifference, Standing
from mlbench.notes.reports import listed_briefly
from mlbench.reports.costs import legend_of_costs
from mlbench.reports.text import confidence, decimals_to_suit

# How the control relates to another method, by the verdict.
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
_INTERVAL_SOURCES = {
    BOOTSTRAP: "the paired bootstrap over {}, which allows for the luck of the test rows but not "
    "for that of training",
    CORRECTED: "Nadeau and Bengio's corrected t-test over {}",
}
# A conclusion speaks of this many winners or datasets. The table of pairs has the rest.
_MOST_SUBJECTS = 3
_MOST_NAMED = 4
_LONGEST_NAME_IN_A_CAPTION = 40


def conclusion(result: MetricComparison) -> str:
    """Say what was found on one dataset, or by the bootstrap, or else by the tests on ranks."""
    unranked = result.unranked
    if result.standings:
        found = _on_one_dataset(result)
        unranked = unranked if result.set_aside else []
    elif result.paired:
        found = _on_each_dataset(result.paired)
    else:
        found = _outcome_of_test(result) if result.pairs else _why_no_test(result)
    if unranked:
        found += f" Not ranked, for lack of comparable scores: {first_few(unranked)}."
    return found


def basis(result: MetricComparison) -> list[str]:
    """Say what the `conclusion` rests on: the intervals' source, or the tests' statistics."""
    if result.standings:
        legends = [*_legend_of_differences(result.standings), *legend_of_costs(result.standings)]
        return [*interval_sources(result), *legends]
    if result.paired:
        return [
            "The intervals are from the paired bootstrap over the test rows. On each dataset they "
            "allow for the number of methods compared."
        ]
    return _statistics(result)


def findings(result: MetricComparison) -> list[str]:
    """Return the conclusion, and then its basis."""
    return [conclusion(result), *basis(result)]


def _of_control(
    control: str, verdicts: Mapping[str, str], verbs: Mapping[str, str] = _SIGNIFICANT
) -> str:
    """Say how the control fares against each method."""
    rivals = group_by(verdicts, verdicts.get)
    clauses = []
    for verdict, verb in verbs.items():
        if verdict in rivals:
            clauses.append(f"{verb} {listed_briefly(rivals[verdict])}")
    return f"{control} {'. It '.join(clauses)}."


# Tests on ranks


def leader(result: MetricComparison) -> str:
    """Name the method with the best average rank, if it has any rival."""
    if len(result.ranks) < 2:
        return ""
    best = min(result.ranks.values())
    names = [method for method, rank in result.ranks.items() if rank == best]
    verb = "has" if len(names) == 1 else "share"
    return f"{listed_briefly(names)} {verb} the best average rank, {best:.2f}."


def _statistics(result: MetricComparison) -> list[str]:
    if result.friedman is None or result.iman_davenport is None:
        return []
    scope = "of all pairs" if result.test in TESTS_OF_ALL_PAIRS else f"against {result.control}"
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


def _why_no_test(result: MetricComparison) -> str:
    methods, datasets = len(result.ranks), len(result.datasets)
    # A dataset on which no method has a score may be unable to have this metric.
    gaps = gaps_in(result.absent[result.scores.notna().any(axis=1)])
    if gaps and datasets < 2 and len(result.scores.columns) > 1:
        lacking, where = max(gaps, key=lambda gap: len(gap[1]))
        return (
            f"No test was made: the methods all have a score on {counted(datasets, 'dataset')}, "
            f"which is too few. There is none of {first_few(lacking)} on {first_few(where)}. Get "
            f"those scores, or choose other methods with {option('method', keyword='methods')}."
        )
    sentences = [
        f"No test was made, with {counted(methods, 'method')} on {counted(datasets, 'dataset')}.",
        "A test needs at least 2 methods with scores on the same 2 or more datasets.",
    ]
    if result.datasets_needed > 2:
        sentences.append(f"To find a difference, it needs {result.datasets_needed} datasets.")
    if datasets == 1 and methods > 1:
        asking = option("test", BOOTSTRAP)
        sentences.append(f"On one dataset, {asking} compares stored predictions.")
    elif len(result.scores.columns) == 1 and not result.set_aside:
        sentences.append("Run another method with the same options, or give its scores.")
    return " ".join(sentences)


def _outcome_of_test(result: MetricComparison) -> str:
    methods, datasets = len(result.ranks), len(result.datasets)
    if result.too_few_datasets:
        cause = "no scores could reach significance"
        if (result.critical_difference or 0) > methods - 1:
            cause = "the critical difference exceeds the range of the ranks"
        shared = " that all the methods share" if result.incomplete_datasets else ""
        return (
            f"The {datasets} datasets{shared} are too few to show a difference: {cause}. "
            f"For {methods} methods it takes {result.datasets_needed} datasets."
        )
    if result.vetoed:
        found = "The Iman-Davenport test finds no difference between the methods."
        if any(pair.p is not None and pair.p < result.alpha for pair in result.pairs):
            found += " So no pair is declared different, even with a small p-value of its own."
        return found
    if result.test in TESTS_OF_ALL_PAIRS:
        return _of_all_pairs(result)

    verdicts = result.verdicts_of(result.control)
    if result.test != "bayesian":
        return _of_control(str(result.control), verdicts)
    found = f"With a probability above {max(1 - result.alpha, 0.5):g}, "
    found += _of_control(str(result.control), verdicts, _PROBABLE)
    # The other tests keep their error rate on few datasets. The Bayesian test promises none.
    if set(verdicts.values()) != {"undecided"} and least_p(datasets) >= result.alpha:
        found += f" With only {datasets} datasets this rests on the prior: treat it with caution."
    return found


def _of_all_pairs(result: MetricComparison) -> str:
    beaten_by: dict[str, list[str]] = {}
    for pair in result.pairs:
        if pair.different:
            winner, loser = pair.winner_and_loser
            beaten_by.setdefault(winner, []).append(loser)
    if not beaten_by:
        return f"{TESTS[result.test]} finds no difference between any two methods."

    sentences = [
        f"{winner} is significantly better than {listed_briefly(losers)}."
        for winner, losers in beaten_by.items()
    ]
    differing = sum(pair.different for pair in result.pairs)
    if len(sentences) > _MOST_SUBJECTS:
        return f"{sentences[0]} In all, {differing} of the {len(result.pairs)} pairs differ."
    if differing < len(result.pairs):
        sentences.append("No other pair differs significantly.")
    return " ".join(sentences)


# Tests within a dataset


def _on_each_dataset(pairs: Sequence[PairedDifference]) -> str:
    control = pairs[0].method
    by_dataset = group_by(pairs, lambda pair: pair.dataset)
    if len(by_dataset) > _MOST_SUBJECTS:
        verdicts = [pair.verdict for pair in pairs]
        return (
            f"Of {len(pairs)} comparisons on {len(by_dataset)} datasets, {control} is "
            f"significantly better in {verdicts.count('better')}, and significantly worse in "
            f"{verdicts.count('worse')}."
        )
    sentences = []
    for dataset, on_dataset in by_dataset.items():
        by_rival = {pair.other: pair.verdict for pair in on_dataset}
        sentences.append(f"On {dataset}, {_of_control(control, by_rival)}")
    return " ".join(sentences)


def without_a_score(result: MetricComparison) -> dict[str, str]:
    """Map each method that has no score on the one dataset to 'failed' or 'no score'."""
    scores, failed = result.scores.iloc[0], result.failed.iloc[0]
    return {name: "failed" if failed[name] else "no score" for name in scores.index[scores.isna()]}


def _on_one_dataset(result: MetricComparison) -> str:
    """Say which method is best, and which leads are more than chance would give."""
    standings = result.standings
    best, against = standings[0], standings[0].against
    leaders = [standing.method for standing in standings if standing.score == best.score]
    if len(standings) == 1:
        sentences = [f"The {result.metric} of {best.method} is {best.score:.4g}."]
    else:
        verb = "has" if len(leaders) == 1 else "share"
        names = listed_briefly(leaders)
        sentences = [f"{names} {verb} the best {result.metric}, {best.score:.4g}."]

    verdicts = {rival.method: TURNED[rival.verdict] for rival in standings if rival.verdict}
    if verdicts:
        sentences.append(_of_control("It" if leaders == [against] else against, verdicts))
    elif len(standings) > 1:
        sentences.append("The differences were not tested.")

    fates = without_a_score(result)
    for fate, methods in group_by(fates, fates.get).items():
        lack = "gave no result" if fate == "failed" else "cannot be placed, for lack of a score"
        sentences.append(f"{listed_briefly(methods)} {lack}.")
    return " ".join(sentences)


def interval_sources(result: MetricComparison) -> list[str]:
    """Say where one dataset's intervals come from, if it has any."""
    sources = dict.fromkeys(
        _INTERVAL_SOURCES[standing.test].format(standing.over)
        for standing in result.standings
        if standing.test
    )
    if not sources:
        return []
    return [f"The {confidence(result.alpha)} intervals are from {', or from '.join(sources)}."]


def _legend_of_differences(standings: Sequence[Standing]) -> list[str]:
    sentences = []
    control = next(standing for standing in standings if standing.method == standing.against)
    if len(standings) > 1:
        meaning = f"A difference is a method's score minus that of {control.method}."
        if len(standings) > 2 and any(standing.verdict for standing in standings):
            meaning += f" Its interval allows for {len(standings) - 1} comparisons."
        sentences.append(meaning)
    if any(abs(rival.score - control.score - rival.difference) > 1e-9 for rival in standings):
        sentences.append(
            "A difference uses only the seeds that both methods have. A score uses all its own."
        )
    return sentences


# Advice from an overview


def gap_decimals(overview: Overview) -> int:
    """Choose the decimals of a gap to the best, which are those of the scores."""
    return decimals_to_suit(overview.scores.abs().max(axis=None))


def recommendation(overview: Overview) -> str:
    """Say what to use, and what to use in much less time, if the scores can tell."""
    best, *quicker = overview.choices
    if len(overview.methods) < 2:
        return f"Only {best} is ranked."
    lead = f"the best average rank over {counted(len(overview.scores), 'dataset')}"
    if len(overview.leaders) > 1:
        return f"{listed_briefly(overview.leaders)} share {lead}."
    if overview.challenger:
        wins = overview.wins(overview.challenger, best)
        return f"{best} has {lead}, but {overview.challenger} beats it on {wins} of them."
    if overview.unranked:
        return f"Of the ranked methods, {best} has {lead}."
    if not overview.has_enough_datasets or overview.metric in TIMES or is_time(overview.metric):
        return f"{best} has {lead}."

    advice = f"Use {best}, which has {lead}."
    if not quicker:
        return advice
    second = quicker[0]
    loss = (overview.gaps[second] - overview.gaps[best]).mean()
    change = f"{abs(loss):.{gap_decimals(overview)}f} {'better' if loss < 0 else 'worse'}"
    return (
        f"{advice} {second} is {_times_as_quick(overview, second, best)}, and its "
        f"{overview.metric} is {change} on average."
    )


def _times_as_quick(overview: Overview, method: str, other: str) -> str:
    """Give the typical ratio of two methods' times, and its range over the datasets."""
    ratios = overview.time_ratios(other, method)
    typical, least, most = (
        f"{ratio:,.0f}" if ratio >= 2 else f"{ratio:.2g}"
        for ratio in (geometric_mean(ratios), ratios.min(), ratios.max())
    )
    spread = "" if least == most else f" (from {least} to {most} times, by dataset)"
    return f"{typical} times as quick in {overview.time_unit}{spread}"


def evidence(overview: Overview) -> str:
    """Say how far the best method's lead is more than chance would give."""
    best, *others = overview.methods.index
    if not others:
        return ""
    too_few = "That is too few datasets for intervals, or for advice."
    if not overview.has_enough_datasets and not overview.outranked:
        return too_few

    close = [name for name in others if name not in overview.outranked]
    if not overview.outranked:
        behind = "no other method"
    elif not close:
        behind = "every other method"
    elif len(close) <= _MOST_NAMED:
        behind = f"every other method but {listed_briefly(close)}"
    else:
        behind = f"{len(overview.outranked)} of the other {len(others)} methods"
    tested = f"By {_tests_behind(overview)}, {best} is significantly ahead of {behind}."

    if not overview.has_enough_datasets:
        return f"{too_few} {tested}"
    if len(overview.leaders) > 1 or overview.challenger:
        return tested
    wins, datasets = overview.wins(best, others[0]), len(overview.scores)
    return f"{tested} It beats the next best, {others[0]}, on {wins} of the {datasets} datasets."


def _tests_behind(overview: Overview) -> str:
    """Name the test of the intervals, and the comparison's own if it changed a verdict."""
    result = overview.tested
    if result is None or overview.outranked == overview.behind_by_interval:
        return overview.test
    chosen = f"the {TESTS[result.test]} test"
    covers_the_best = (
        result.test in TESTS_OF_ALL_PAIRS or result.control == overview.methods.index[0]
    )
    if covers_the_best or not overview.has_enough_datasets:
        return chosen
    return f"{chosen} for {result.control}, and {overview.test} for the others"


# Captions, which are read without the notes


def counted_datasets(datasets: Sequence[str], generated: Collection[str]) -> str:
    """Write '5 datasets (2 generated)'."""
    made_up = sum(name in generated for name in datasets)
    if made_up == len(datasets):
        return counted(made_up, "generated dataset")
    total = counted(len(datasets), "dataset")
    return f"{total} ({made_up} generated)" if made_up else total


def first_and_more(names: Sequence[str]) -> str:
    """Name the first and count the rest, since a caption has little room."""
    return first_few([name[:_LONGEST_NAME_IN_A_CAPTION] for name in names], 1)


def left_out(result: MetricComparison) -> list[str]:
    """Say what the ranks lack, and what they count as last."""
    ranked = result.scores.loc[result.datasets, list(result.ranks)]
    names_by_fate = {
        "Not ranked": result.unranked,
        "Left out for a missing score": result.incomplete_datasets,
        "Last where a run failed or was refused": list(ranked.columns[ranked.isna().any()]),
    }
    return [f"{fate}: {first_and_more(names)}." for fate, names in names_by_fate.items() if names]
