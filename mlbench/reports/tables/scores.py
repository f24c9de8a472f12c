"""The single tables of a comparison: scores, pairs, intervals, ranks, curves and a journal's."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from mlbench._utils.grouping import group_by
from mlbench._utils.wording import option
from mlbench.analysis.comparisons import OUTCOMES, Tally, totals
from mlbench.analysis.curves import Curves, spell_level
from mlbench.analysis.options import BOOTSTRAP
from mlbench.analysis.scores import AVERAGE_RANK, UNREPEATED
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.significance import rank
from mlbench.analysis.stats.standings import CORRECTED, Standing
from mlbench.notes.note import Note
from mlbench.notes.reports import pairs_not_tallied
from mlbench.reports.costs import COSTS
from mlbench.reports.sentences import without_a_score
from mlbench.reports.tables.base import MARKS, Cell, Number, Table, with_best, with_direction
from mlbench.reports.text import confidence, decimals_to_suit

_TESTS = {
    CORRECTED: "Nadeau and Bengio's corrected paired t-test over the folds",
    BOOTSTRAP: "the paired bootstrap of a fixed test set",
}
_CELL_LEGEND = "A cell has the mean, any standard deviation over folds and seeds, and the rank."


def decimals_for(result: MetricComparison, asked: int | None = None) -> int:
    """Return the decimals that were asked for, or else those that suit the size of the scores."""
    return decimals_to_suit(result.scores.abs().max(axis=None)) if asked is None else asked


def shown_ranks(result: MetricComparison) -> dict[str, float]:
    """Return the average ranks, unless a method is ranked alone and so has won nothing."""
    return result.ranks if len(result.ranks) > 1 else {}


def score_cells(result: MetricComparison, digits: int) -> dict[str, list[Number]]:
    """Return each dataset's scores, with the best marked."""
    scores, failed = result.scores.to_numpy(), result.failed.to_numpy()
    deviations = np.full(scores.shape, np.nan)
    if result.deviations is not None:
        deviations = result.deviations.to_numpy()

    by_dataset = {}
    for row, dataset in enumerate(result.scores.index):
        columns = scores[row].tolist(), deviations[row].tolist(), failed[row].tolist()
        cells = [
            Number(score, digits, deviation=deviation, failed=has_failed)
            for score, deviation, has_failed in zip(*columns, strict=True)
        ]
        by_dataset[dataset] = with_best(cells, result.higher_is_better)
    return by_dataset


def scores_table(result: MetricComparison, decimals: int | None = None) -> Table:
    """Tabulate the scores, and under them the average ranks."""
    by_dataset = score_cells(result, decimals_for(result, decimals))
    ranks = [Number(shown_ranks(result).get(method), 2) for method in result.scores.columns]
    return Table(
        title=with_direction(result.heading, result.higher_is_better),
        header=["dataset", *result.scores.columns],
        rows=[[dataset, *cells] for dataset, cells in by_dataset.items()],
        footer=[[AVERAGE_RANK, *ranks]],
        notes=result.notes,
    )


def unrepeated_table(result: MetricComparison, decimals: int | None = None) -> Table | None:
    """Tabulate the scores on the test rows that repeat no training row, if any rows do."""
    if result.unrepeated is None:
        return None
    digits = decimals_for(result, decimals)
    # The published runs did not look for repeats, so their methods have no such scores.
    unrepeated = result.unrepeated.dropna(axis="columns", how="all")
    rows: list[list[Cell]] = []
    for dataset, scores in unrepeated.iterrows():
        rows.append([str(dataset), *(Number(score, digits) for score in scores)])
    text = []
    if len(unrepeated.columns) == len(result.scores.columns) > 1:
        asking = option("metric", result.metric + UNREPEATED)
        text.append(f"{asking} ranks the methods on those rows.")
    title = f"{result.heading}, on the test rows that repeat no training row"
    return Table(["dataset", *unrepeated.columns], rows, title, text=text)


def pairs_table(result: MetricComparison) -> Table:
    """Tabulate each tested pair's wins, losses, evidence and verdict."""
    digits = decimals_for(result)
    rows: list[list[Cell]] = []
    for pair in result.pairs:
        if pair.posterior:
            evidence = [Number(chance, 4) for chance in asdict(pair.posterior).values()]
        else:
            evidence = [Number(pair.p, 4, scientific=True)]
        counts = Number(pair.wins), Number(pair.ties), Number(pair.losses)
        difference = Number(pair.mean_difference, digits)
        rows.append([pair.method, pair.other, *counts, difference, *evidence, pair.verdict])

    header = ["method", "against", "wins", "ties", "losses", "mean difference"]
    if result.test == "bayesian":
        header += ["P(better)", "P(equivalent)", "P(worse)", "verdict"]
    else:
        header += ["adjusted p", "verdict"]
    return Table(header, rows, f"{result.heading}: pairs", key_columns=2)


def bootstrap_table(result: MetricComparison) -> Table:
    """Tabulate the control's difference from each other method, on each dataset."""
    rows: list[list[Cell]] = []
    for pair in result.paired:
        names = pair.dataset, pair.method, pair.other
        interval = Number(pair.difference, 4), Number(pair.low, 4), Number(pair.high, 4)
        rows.append([*names, Number(pair.rows), Number(pair.seed), *interval, pair.verdict])
    return Table(
        ["dataset", "method", "against", "rows", "seed", "difference", "low", "high", "verdict"],
        rows,
        f"{result.metric}: {confidence(result.alpha)} paired interval of each difference",
        key_columns=3,
    )


def standings_table(
    result: MetricComparison, decimals: int | None = None, for_programs: bool = False
) -> Table:
    """Tabulate one dataset's methods, best first. Only programs get the columns that are empty."""
    digits = decimals_for(result, decimals)
    # A method without a score still gets a row, which has its fate in place of a verdict.
    unscored = [
        Standing(method=method, score=math.nan, against="", verdict=fate)
        for method, fate in without_a_score(result).items()
    ]
    everyone = [*result.standings, *unscored]
    methods = [standing.method for standing in everyone]

    def numbers(field: str) -> list[Number]:
        return [Number(getattr(standing, field), digits) for standing in everyone]

    columns: dict[str, Sequence[Cell]] = {"method": methods}
    columns["score"] = with_best(numbers("score"), result.higher_is_better)
    if result.unrepeated is not None and not for_programs:
        unrepeated = result.unrepeated.iloc[0]
        columns["on unrepeated rows"] = [Number(unrepeated[name], digits) for name in methods]
    columns |= {
        "low": numbers("low"),
        "high": numbers("high"),
        "difference": numbers("difference"),
        "difference low" if for_programs else "from": numbers("difference_low"),
        "difference high" if for_programs else "to": numbers("difference_high"),
        "verdict": [standing.verdict or "" for standing in everyone],
    }
    for heading, cost in COSTS.items():
        columns[heading] = [Number(cost.of(standing), cost.decimals) for standing in everyone]
    if not for_programs:
        columns = {name: cells for name, cells in columns.items() if not _is_empty(cells)}
    title = f"{result.heading} on {result.scores.index[0]}"
    rows = list(zip(*columns.values(), strict=True))
    return Table(list(columns), rows, with_direction(title, result.higher_is_better))


def _is_empty(column: Sequence[Cell]) -> bool:
    return all(cell.missing if isinstance(cell, Number) else not cell for cell in column)


def ranks_table(results: Sequence[MetricComparison], for_programs: bool = False) -> Table:
    """Tabulate each method's average rank on each metric, best first.

    Programs find a column by its metric's name, so their headings have no more than that.
    """

    def mean_rank(method: str) -> float:
        ranks = [result.ranks[method] for result in results if method in result.ranks]
        return float(np.mean(ranks)) if ranks else math.inf

    methods = sorted(results[0].scores.columns, key=mean_rank)
    header, columns = ["method"], []
    for result in results:
        header.append(result.metric if for_programs else result.heading)
        ranks = [Number(shown_ranks(result).get(method), 2) for method in methods]
        columns.append(with_best(ranks, higher_is_better=False))
    rows = list(zip(methods, *columns, strict=True))
    return Table(header, rows, "Average ranks (1 is best)", name="ranks")


def curves_stem(curves: Curves) -> str:
    """Name the files of a curve's table and figure."""
    return "-".join(["curve", *curves.over, curves.metric])


def curves_table(curves: Curves, decimals: int | None = None) -> Table:
    """Tabulate a row for each dataset and level, with the best method of each marked."""
    largest = np.nanmax([0, *(abs(point.mean) for point in curves.points)])
    digits = decimals_to_suit(largest) if decimals is None else decimals
    methods = curves.methods
    rows: list[list[Cell]] = []
    by_row = group_by(curves.points, lambda point: (point.dataset, point.at))
    for (dataset, levels), points in by_row.items():
        scores = {
            point.method: Number(point.mean, digits, deviation=point.deviation) for point in points
        }
        cells = [scores.get(method, Number(None)) for method in methods]
        marked = with_best(cells, curves.higher_is_better)
        rows.append([dataset, *map(spell_level, levels), *marked])
    return Table(
        ["dataset", *curves.over, *methods],
        rows,
        with_direction(f"{curves.heading} by {' and '.join(curves.over)}", curves.higher_is_better),
        notes=curves.notes,
        key_columns=1 + len(curves.over),
        name=curves_stem(curves),
    )


def curves_json(curves: Curves) -> dict[str, Any]:
    """Return one metric's part of the JSON output."""
    points = [
        asdict(point) | {"at": dict(zip(curves.over, point.at, strict=True))}
        for point in curves.points
    ]
    return {"higher_is_better": curves.higher_is_better, "points": points, "notes": curves.notes}


# Tables as journals print them: ranks and marks in the cells, and totals of wins and losses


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
