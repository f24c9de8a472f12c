"""Tables as journals print them: ranks and marks in the cells, and totals of wins and losses."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mlbench._utils.wording import first_few, option
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.friedman import rank
from mlbench.analysis.verdicts.standings import BOOTSTRAP, CORRECTED
from mlbench.analysis.verdicts.tallies import OUTCOMES, Tally, totals
from mlbench.reports.tables.table import MARKS, Cell, Number, Table, with_best, with_direction

_TOTALS = "/".join(OUTCOMES)
_TESTS = {
    CORRECTED: "Nadeau and Bengio's corrected paired t-test over the folds",
    BOOTSTRAP: "the paired bootstrap of a fixed test set",
}


def journal_table(result: MetricComparison, scores: Table, tally: Tally) -> Table:
    """Add ranks and marks to the table of scores, and put the control first."""
    methods = list(result.scores.columns)
    order = [0, *(1 + methods.index(name) for name in _control_first(methods, tally))]
    ranked = list(result.ranks) if len(result.ranks) > 1 else []
    ranks = rank(result.scores[ranked].to_numpy(), result.higher_is_better) if ranked else None
    rows: list[list[Cell]] = []
    for at, (dataset, *cells) in enumerate(scores.rows):
        places = {}
        if ranks is not None and dataset in result.datasets:
            places = dict(zip(ranked, ranks[at].tolist(), strict=True))
        marked = (
            replace(cell, rank=places.get(name, math.nan), mark=tally.of(str(dataset), name))
            for name, cell in zip(methods, cells, strict=True)
            if isinstance(cell, Number)
        )
        rows.append([dataset, *marked])
    average = [Number(result.ranks[name] if name in ranked else None, 2) for name in methods]
    footer: list[list[Cell]] = [["Average rank", *with_best(average, False)]]
    if any(tally.outcomes.values()):
        footer.append([_TOTALS.capitalize(), *(_counts([tally], name) for name in methods)])
    header = ["Dataset", *methods]
    opening = "A cell has the mean, any standard deviation over folds and seeds, and the rank."
    return Table(
        [header[at] for at in order],
        [[row[at] for at in order] for row in rows],
        with_direction(result.title, result.higher_is_better),
        [[row[at] for at in order] for row in footer],
        [*scores.notes, opening, *_legend([result], [tally], with_marks=True)],
    )


def totals_table(results: Sequence[MetricComparison], tallies: Sequence[Tally]) -> Table:
    """Tabulate the control's wins, ties and losses against each rival, by metric and in all."""
    control, *rivals = _control_first(list(results[0].scores.columns), tallies[0])
    rows: list[list[Cell]] = [
        [result.title, *(_counts([tally], name) for name in rivals)]
        for result, tally in zip(results, tallies, strict=True)
    ]
    return Table(
        ["Metric", *rivals],
        rows,
        f"Wins, ties and losses of {control}",
        [["In all", *(_counts(tallies, name) for name in rivals)]],
        _legend(results, tallies, with_marks=False),
        name="totals",
    )


def _control_first(methods: Sequence[str], tally: Tally) -> list[str]:
    return sorted(methods, key=lambda name: name != tally.control)


def _counts(tallies: Sequence[Tally], method: str) -> str:
    counts = totals(tallies, method)
    return "/".join(map(str, counts)) if any(counts) else ""


def _legend(
    results: Sequence[MetricComparison], tallies: Sequence[Tally], with_marks: bool
) -> list[str]:
    control, said = tallies[0].control, []
    if tests := " or ".join(dict.fromkeys(_TESTS[t] for each in tallies for t in each.tests)):
        win, loss = (f"{MARKS[k]} marks" if with_marks else f"A {k} is" for k in ("win", "loss"))
        said.append(
            f"{win} a score that {control} beats significantly. {loss} one that beats it. The "
            f"test is {tests}, at {results[0].alpha:g} for each pair, unadjusted."
        )
    if any(result.failed.any(axis=None) for result in results):
        said.append("A method that gave no result loses to any that gave one.")
    untested = {
        dataset: None
        for result, tally in zip(results, tallies, strict=True)
        for dataset, scores in result.scores.iterrows()
        if any(name != control and not tally.of(dataset, name) for name in scores.dropna().index)
    }
    if untested:
        said.append(
            f"On {first_few(list(untested))}, some pairs were not tested, and count as neither "
            f"win, tie nor loss. That takes runs with the same {option('folds')} and "
            f"{option('seed', keyword='seeds')}, or with {option('save-predictions', True)}."
        )
    return said
