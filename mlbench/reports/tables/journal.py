"""Tables as journals print them: ranks and marks in the cells, and totals of wins and losses."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.significance import rank
from mlbench.analysis.verdicts.comparisons import OUTCOMES, Tally, totals
from mlbench.analysis.verdicts.standings import BOOTSTRAP, CORRECTED
from mlbench.notes.note import Note
from mlbench.notes.reports import pairs_not_tallied
from mlbench.reports.tables.base import MARKS, Cell, Number, Table, with_best, with_direction
from mlbench.reports.tables.scores import decimals_for, score_cells, shown_ranks

_TESTS = {
    CORRECTED: "Nadeau and Bengio's corrected paired t-test over the folds",
    BOOTSTRAP: "the paired bootstrap of a fixed test set",
}
_CELL_LEGEND = "A cell has the mean, any standard deviation over folds and seeds, and the rank."


def journal_table(result: MetricComparison, tally: Tally, decimals: int | None = None) -> Table:
    """Tabulate the scores with their ranks and marks, and with the control first.

    By default they have a decimal fewer than elsewhere, to make room.
    """
    digits = max(decimals_for(result) - 1, 2) if decimals is None else decimals
    methods, average_ranks = list(result.scores.columns), shown_ranks(result)
    ranks = _ranks_by_dataset(result)
    rows: list[list[Cell]] = []
    for dataset, scores in score_cells(result, digits).items():
        row: list[Cell] = [dataset]
        for method, score in zip(methods, scores, strict=True):
            place = ranks.get(dataset, {}).get(method, math.nan)
            row.append(replace(score, rank=place, mark=tally.of(dataset, method)))
        rows.append(row)

    averages = [Number(average_ranks.get(method), 2) for method in methods]
    footer: list[list[Cell]] = [["Average rank", *with_best(averages, higher_is_better=False)]]
    if any(tally.outcomes.values()):
        counts = [_counts([tally], method) for method in methods]
        footer.append(["/".join(OUTCOMES).capitalize(), *counts])
    table = Table(
        ["Dataset", *methods],
        rows,
        with_direction(result.title, result.higher_is_better),
        footer,
        text=[_CELL_LEGEND, *_legend([result], [tally], with_marks=True)],
        notes=[*result.notes, *_untested([result], [tally])],
    )
    columns = [1 + methods.index(method) for method in _control_first(methods, tally)]
    return table.with_columns([0, *columns])


def totals_table(results: Sequence[MetricComparison], tallies: Sequence[Tally]) -> Table:
    """Tabulate the control's wins, ties and losses against each rival, by metric and in all."""
    control, *rivals = _control_first(list(results[0].scores.columns), tallies[0])
    rows: list[list[Cell]] = []
    for result, tally in zip(results, tallies, strict=True):
        rows.append([result.title, *(_counts([tally], rival) for rival in rivals)])
    return Table(
        ["Metric", *rivals],
        rows,
        f"Wins, ties and losses of {control}",
        footer=[["In all", *(_counts(tallies, rival) for rival in rivals)]],
        text=_legend(results, tallies, with_marks=False),
        notes=_untested(results, tallies),
        name="totals",
    )


def _ranks_by_dataset(result: MetricComparison) -> dict[str, dict[str, float]]:
    methods = list(shown_ranks(result))
    if not methods:
        return {}
    ranks = rank(result.scores.loc[result.datasets, methods].to_numpy(), result.higher_is_better)
    return {
        dataset: dict(zip(methods, row, strict=True))
        for dataset, row in zip(result.datasets, ranks.tolist(), strict=True)
    }


def _control_first(methods: Sequence[str], tally: Tally) -> list[str]:
    return sorted(methods, key=lambda name: name != tally.control)


def _counts(tallies: Sequence[Tally], rival: str) -> str:
    counts = totals(tallies, rival)
    return "/".join(map(str, counts)) if any(counts) else ""


def _legend(
    results: Sequence[MetricComparison], tallies: Sequence[Tally], with_marks: bool
) -> list[str]:
    legend = []
    tests = dict.fromkeys(_TESTS[test] for tally in tallies for test in tally.tests)
    if tests:
        win = f"{MARKS['win']} marks" if with_marks else "A win is"
        loss = f"{MARKS['loss']} marks" if with_marks else "A loss is"
        legend.append(
            f"{win} a score that {tallies[0].control} beats significantly. {loss} one that beats "
            f"it. The test is {' or '.join(tests)}, at {results[0].alpha:g} for each pair, "
            "unadjusted."
        )
    if any(result.failed.any(axis=None) for result in results):
        legend.append("A method that gave no result loses to any that gave one.")
    return legend


def _untested(results: Sequence[MetricComparison], tallies: Sequence[Tally]) -> list[Note]:
    """Name the datasets on which some rival has a score but no outcome."""
    datasets = []
    for result, tally in zip(results, tallies, strict=True):
        for dataset, scores in result.scores.iterrows():
            rivals = [method for method in scores.dropna().index if method != tally.control]
            if dataset not in datasets and not all(tally.of(dataset, rival) for rival in rivals):
                datasets.append(dataset)
    return [pairs_not_tallied(datasets)] if datasets else []
