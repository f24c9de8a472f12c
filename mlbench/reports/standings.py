"""A comparison on one dataset, as a table, as sentences and as a figure."""

import math
from collections.abc import Sequence

from matplotlib.figure import Figure

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import listed, option
from mlbench.analysis.scores import TIMES
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.pairs import TURNED
from mlbench.analysis.unrepeated import UNREPEATED
from mlbench.analysis.verdicts.standings import BOOTSTRAP, CORRECTED, Standing
from mlbench.metrics.registry import TRAIN_HAMMING_LOSS
from mlbench.reports.figures.style import ACCENT, COLUMN_WIDTH, new_figure, our_style
from mlbench.reports.sentences import not_ranked, of_control
from mlbench.reports.tables.table import Cell, Number, Table, shortened, with_best, with_direction

_TESTS = {
    BOOTSTRAP: "the paired bootstrap over {}, which allows for the luck of the test rows but not "
    "for that of training",
    CORRECTED: "Nadeau and Bengio's corrected t-test over {}",
}


def standings_table(
    result: MetricComparison, standings: Sequence[Standing], digits: int, whole: bool = False
) -> Table:
    """Tabulate the methods, best first. Unless it is to be `whole`, it has no empty column."""
    scores = with_best([Number(each.score, digits) for each in standings], result.higher_is_better)
    ends = ["difference low", "difference high"] if whole else ["from", "to"]
    header = ["method", "score", "low", "high", "difference", *ends, "verdict"]
    header += ["train s", "predict ms/row"]
    rows: list[list[Cell]] = [
        [
            each.method,
            score,
            *(Number(value, digits) for value in (each.low, each.high, each.difference)),
            *(Number(value, digits) for value in (each.difference_low, each.difference_high)),
            each.verdict or "",
            Number(each.train_seconds, 2),
            Number(1000 * each.predict_seconds, 4),
        ]
        for each, score in zip(standings, scores, strict=True)
    ]
    for method, fate in _without_a_score(result).items():
        rows.append([method, *[Number(None)] * 6, fate, Number(None), Number(None)])
    if result.unrepeated is not None and not whole:
        header.insert(2, "on unrepeated rows")
        for row in rows:
            row.insert(2, Number(result.unrepeated.iloc[0][row[0]], digits))
    kept = [at for at in range(len(header)) if whole or {str(r[at]) for r in rows} - {"", "-"}]
    return Table(
        [header[at] for at in kept],
        [[row[at] for at in kept] for row in rows],
        with_direction(f"{result.heading} on {result.scores.index[0]}", result.higher_is_better),
    )


def _without_a_score(result: MetricComparison) -> dict[str, str]:
    """Say of each method that has no score on the one dataset whether it failed."""
    scores, failed = result.scores.iloc[0], result.failed.iloc[0]
    return {name: "failed" if failed[name] else "no score" for name in scores.index[scores.isna()]}


def standings_conclusion(result: MetricComparison, standings: Sequence[Standing]) -> str:
    """Say which method is best, and which of its leads are more than chance would give."""
    first, against, metric = standings[0], standings[0].against, result.metric
    leaders = [each.method for each in standings if each.score == first.score]
    opening = f"The {metric} of {first.method} is {first.score:.4g}."
    if len(standings) > 1:
        verb = "has" if len(leaders) == 1 else "share"
        opening = f"{listed(leaders)} {verb} the best {metric}, {first.score:.4g}."
    sentences = [opening]
    for fate, names in group_by(fates := _without_a_score(result), fates.get).items():
        lack = "gave no result" if fate == "failed" else "cannot be placed, for lack of a score"
        sentences.append(f"{listed(names)} {lack}.")
    if verdicts := {each.method: TURNED[each.verdict] for each in standings if each.verdict}:
        sentences.append(of_control("It" if leaders == [against] else against, verdicts))
    untested = [each.method for each in standings if not each.verdict and each.method != against]
    has_interval = {each.method for each in standings if each.test}
    if untested and has_interval and against not in has_interval:
        sentences.append(f"{against} has no interval, so choose another with {option('control')}.")
    elif untested and metric.endswith(UNREPEATED):
        sentences.append("Scores on the unrepeated rows have no intervals, so none was tested.")
    elif untested and metric != TRAIN_HAMMING_LOSS and metric not in TIMES:
        subject = f"{listed(untested)} against {against}" if verdicts else "the differences"
        sentences.append(
            f"To test {subject}, run the methods with the same {option('folds')} and "
            f"{option('seed', keyword='seeds')}, or on one test set with "
            f"{option('save-predictions', True)}."
        )
    return " ".join(sentences) + (not_ranked(result) if result.set_aside else "")


def standings_method(result: MetricComparison, standings: Sequence[Standing]) -> list[str]:
    """Say where the intervals come from."""
    tests = dict.fromkeys(_TESTS[each.test].format(each.over) for each in standings if each.test)
    level = f"{100 * (1 - result.alpha):g}%"
    said = [f"The {level} intervals are from {', or from '.join(tests)}."] if tests else []
    if len(standings) > 1:
        widened = len(standings) > 2 and any(each.verdict for each in standings)
        allowance = f", and its interval allows for {len(standings) - 1} comparisons"
        meaning = f"A difference is a method's score minus that of {standings[0].against}"
        said.append(f"{meaning}{allowance if widened else ''}.")
    base = next(each.score for each in standings if each.method == each.against)
    if any(abs(each.score - base - each.difference) > 1e-9 for each in standings):
        said.append("It is over the seeds that both methods have, and a score over all its own.")
    return said


def draw_intervals(
    result: MetricComparison,
    standings: Sequence[Standing],
    width: float = COLUMN_WIDTH,
    caption: bool = True,
) -> Figure:
    """Draw each method's score and interval, best at the top."""
    if not standings:
        raise InputError("Intervals are drawn for runs on one dataset.")
    names = [shortened(each.method, int(7 * width)) for each in standings]
    for method, fate in _without_a_score(result).items():
        names.append(f"{shortened(method, int(5 * width))} ({fate})")
    dataset = shortened(result.scores.index[0], int(9 * width))
    with our_style([result.title, dataset, *names]):
        figure = new_figure(figsize=(width, 1.15 + 0.22 * len(names)), layout="constrained")
        axes = figure.subplots()
        for at, each in enumerate(standings):
            if not math.isnan(each.low):
                axes.plot([each.low, each.high], [at, at], color=ACCENT, linewidth=1.2)
            face = "white" if each.verdict == "worse" else ACCENT
            axes.plot(each.score, at, "o", color=ACCENT, markerfacecolor=face, markersize=5)
        axes.set_yticks(range(len(names)), names)
        axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=shortened(result.title, int(9 * width)))
        axes.locator_params("x", nbins=4)
        axes.grid(axis="x", color="0.9")
        axes.spines[["top", "right"]].set_visible(False)
        has_intervals = any(each.test for each in standings)
        level = f", with {100 * (1 - result.alpha):g}% intervals" if has_intervals else ""
        figure.suptitle(f"{dataset}{level}", size=9, weight="bold", wrap=True)
        if caption and any(each.verdict == "worse" for each in standings):
            against = shortened(standings[0].against, int(7 * width))
            figure.supxlabel(f"Hollow: significantly worse than {against}.", size=7.5, wrap=True)
    return figure
