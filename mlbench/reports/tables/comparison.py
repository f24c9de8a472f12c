"""A comparison as tables and as JSON."""

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from operator import itemgetter
from typing import Any

import numpy as np

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import option
from mlbench.analysis.gathering.sources import ScoreSet
from mlbench.analysis.imported.abbreviations import known_direction
from mlbench.analysis.imported.own_output import AVERAGE_RANK
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.unrepeated import UNREPEATED
from mlbench.analysis.verdicts.comparisons import ComparisonSet
from mlbench.analysis.verdicts.paired import PairedDifference
from mlbench.analysis.verdicts.standings import Standing
from mlbench.analysis.verdicts.tallies import Tally
from mlbench.metrics.names import is_known
from mlbench.reports.sentences import conclusion, not_ranked, paired_conclusion, statistics
from mlbench.reports.standings import standings_conclusion, standings_method, standings_table
from mlbench.reports.tables.journal import journal_table, totals_table
from mlbench.reports.tables.table import (
    Cell,
    Number,
    Table,
    decimals_to_suit,
    with_best,
    with_direction,
)


def decimals_for(result: MetricComparison) -> int:
    """Choose the decimals that suit the size of the scores."""
    return decimals_to_suit(result.scores.abs().max(axis=None))


def _shown_ranks(result: MetricComparison) -> dict[str, float]:
    """Return the average ranks, unless a method is ranked alone and so has won nothing."""
    return result.ranks if len(result.ranks) > 1 else {}


def scores_table(result: MetricComparison, decimals: int | None = None) -> Table:
    """Tabulate the scores with each dataset's best marked, and the average ranks."""
    values = result.scores.to_numpy()
    spreads = (
        np.full(values.shape, np.nan) if result.deviations is None else result.deviations.values
    )
    digits = decimals_for(result) if decimals is None else decimals
    rows: list[list[Cell]] = []
    for at, dataset in enumerate(result.scores.index):
        row = zip(values[at].tolist(), spreads[at].tolist(), result.failed.iloc[at], strict=True)
        cells = [
            Number(score, digits, deviation=deviation, failed=failed)
            for score, deviation, failed in row
        ]
        rows.append([dataset, *with_best(cells, result.higher_is_better)])
    average = [Number(_shown_ranks(result).get(method), 2) for method in result.scores.columns]
    return Table(
        title=with_direction(result.heading, result.higher_is_better),
        header=["dataset", *result.scores.columns],
        rows=rows,
        footer=[[AVERAGE_RANK, *average]],
        notes=result.notes,
    )


def unrepeated_tables(result: MetricComparison, decimals: int | None = None) -> list[Table]:
    """Tabulate the scores on the test rows that repeat no training row, if any rows do."""
    if result.unrepeated is None:
        return []
    digits = decimals_for(result) if decimals is None else decimals
    # The published runs did not look for repeats, so their methods have no such scores.
    unrepeated = result.unrepeated.dropna(axis="columns", how="all")
    rows: list[list[Cell]] = [
        [str(dataset), *(Number(score, digits) for score in scores)]
        for dataset, scores in unrepeated.iterrows()
    ]
    title = f"{result.heading}, on the test rows that repeat no training row"
    notes = []
    if len(unrepeated.columns) == len(result.scores.columns) > 1:
        asking = option("metric", result.metric + UNREPEATED)
        notes.append(f"{asking} ranks the methods on those rows.")
    return [Table(["dataset", *unrepeated.columns], rows, title, notes=notes)]


def pairs_table(result: MetricComparison) -> Table:
    """Tabulate each tested pair's wins, losses, evidence and verdict."""
    bayesian, digits = result.test == "bayesian", decimals_for(result)
    rows: list[list[Cell]] = []
    for pair in result.pairs:
        chances = asdict(pair.posterior).values() if pair.posterior else [pair.p]
        rows.append(
            [
                pair.method,
                pair.other,
                *map(Number, (pair.wins, pair.ties, pair.losses)),
                Number(pair.mean_difference, digits),
                *(Number(chance, 4, scientific=not bayesian) for chance in chances),
                pair.verdict,
            ]
        )
    evidence = ["P(better)", "P(equivalent)", "P(worse)"] if bayesian else ["adjusted p"]
    header = [
        "method",
        "against",
        "wins",
        "ties",
        "losses",
        "mean difference",
        *evidence,
        "verdict",
    ]
    return Table(header, rows, title=f"{result.heading}: pairs", key_columns=2)


def all_notes(score_set: ScoreSet, results: Sequence[MetricComparison]) -> list[str]:
    """List what was left out or assumed. What the metrics have in common is said once."""
    by_note = group_by(
        ((note, each.metric) for each in results for note in each.notes), itemgetter(0)
    )
    own = [
        note
        if len(found) == len(results)
        else f"{', '.join(metric for _, metric in found)}: {note}"
        for note, found in by_note.items()
    ]
    return [*own, *score_set.notes]


def findings(
    result: MetricComparison,
    pairs: Sequence[PairedDifference] = (),
    standings: Sequence[Standing] = (),
) -> list[str]:
    """Say what was found on one dataset, or by the bootstrap, or else by the tests on ranks.

    The conclusion comes last.
    """
    if standings:
        return [*standings_method(result, standings), standings_conclusion(result, standings)]
    if pairs:
        return [paired_conclusion(pairs) + not_ranked(result)]
    return [*statistics(result), conclusion(result)]


def bootstrap_table(metric: str, pairs: Sequence[PairedDifference], alpha: float) -> Table:
    """Tabulate the bootstrap's intervals."""
    rows: list[list[Cell]] = [
        [
            *(pair.dataset, pair.method, pair.other, Number(pair.rows), Number(pair.seed)),
            *(Number(value, 4) for value in (pair.difference, pair.low, pair.high)),
            pair.verdict,
        ]
        for pair in pairs
    ]
    return Table(
        ["dataset", "method", "against", "rows", "seed", "difference", "low", "high", "verdict"],
        rows,
        title=f"{metric}: {100 * (1 - alpha):g}% paired interval of each difference",
        key_columns=3,
    )


def ranks_table(results: Sequence[MetricComparison], for_programs: bool = False) -> Table:
    """Tabulate each method's average rank on each metric, best first.

    Programs find a column by its metric's name, so theirs have no more than that.
    """

    def mean_rank(method: str) -> float:
        ranks = [result.ranks[method] for result in results if method in result.ranks]
        return float(np.mean(ranks)) if ranks else math.inf

    methods = sorted(results[0].scores.columns, key=mean_rank)
    columns = ([Number(_shown_ranks(each).get(name), 2) for name in methods] for each in results)
    rows = list(zip(methods, *(with_best(column, False) for column in columns), strict=True))
    header = ["method", *(each.metric if for_programs else each.heading for each in results)]
    return Table(header, rows, "Average ranks (1 is best)", name="ranks")


def as_in_a_journal(result: MetricComparison, tally: Tally, decimals: int | None = None) -> Table:
    """Tabulate the scores as a paper does, by default with a decimal fewer."""
    digits = max(decimals_for(result) - 1, 2) if decimals is None else decimals
    return journal_table(result, scores_table(result, digits), tally)


def all_tables(
    comparisons: ComparisonSet,
    kinds: Collection[str] = (),
    decimals: int | None = None,
    one_rectangle: bool = False,
    methods_down: bool = False,
) -> list[Table]:
    """Make the tables of these kinds. A metric's findings follow its last table."""
    results, paired = comparisons.results, comparisons.paired
    if "intervals" in kinds and not comparisons.standings:
        raise InputError(
            f"Intervals are for runs on one dataset. Choose one with {option('dataset')}."
        )
    if not kinds and one_rectangle:
        kinds = ["pairs" if paired else "scores"]
    with_unrepeated = not kinds and not comparisons.standings
    kinds = kinds or (["intervals"] if comparisons.standings else ["scores", "pairs"])
    by_metric: dict[str, list[Table]] = {}
    loose_notes = []
    for result in results:
        pairs = paired.get(result.metric, ())
        standings = comparisons.standings.get(result.metric, ())
        tables, notes = dict[str, Table](), findings(result, pairs, standings)
        if standings and set(kinds) <= {"journal", "totals"}:
            notes = []  # they describe the intervals, which are adjusted and are not shown
        if "intervals" in kinds and standings:
            digits = decimals_for(result) if decimals is None else decimals
            tables["intervals"] = standings_table(result, standings, digits, one_rectangle)
        if "scores" in kinds or ("intervals" in kinds and not standings and not one_rectangle):
            tables["scores"] = scores_table(result, decimals)
        for table in unrepeated_tables(result, decimals) if with_unrepeated else ():
            tables["unrepeated"] = table.transposed("method") if methods_down else table
        if "journal" in kinds:
            tables["journal"] = as_in_a_journal(
                result, comparisons.tallies[result.metric], decimals
            )
        if not (of_scores := tables.keys() & {"scores", "journal"}):
            notes = [*result.notes, *notes]
        if methods_down:
            tables |= {kind: tables[kind].transposed("method") for kind in of_scores}
        if "pairs" in kinds and pairs:
            tables["pairs"] = bootstrap_table(result.metric, pairs, result.alpha)
        elif "pairs" in kinds and (result.pairs or not tables):
            tables["pairs"] = pairs_table(result)
        if not tables:
            loose_notes += [f"{result.metric}: {note}" for note in notes]
            continue
        *others, last = (replace(t, name=f"{kind}-{result.metric}") for kind, t in tables.items())
        by_metric[_name_in_csv(result)] = [*others, replace(last, notes=[*last.notes, *notes])]
    if one_rectangle and by_metric:
        firsts = {metric: tables[0] for metric, tables in by_metric.items()}
        return [stacked(firsts, next(iter(firsts.values())).name.partition("-")[0])]
    shown = [table for tables in by_metric.values() for table in tables]
    if "totals" in kinds:
        shown.append(totals_table(results, list(comparisons.tallies.values())))
    if "ranks" in kinds:
        shown.append(ranks_table(results, one_rectangle))
    *others, last = shown or [Table([], [])]
    return [*others, replace(last, notes=[*last.notes, *loose_notes])]


def _name_in_csv(result: MetricComparison) -> str:
    """Add an arrow to the metric's name, if its direction would be lost when it is read again."""
    name, higher = result.metric, result.higher_is_better
    if is_known(name) or (higher and known_direction(name)):
        return name
    return f"{name} {'↑' if higher else '↓'}"


def stacked(tables: dict[str, Table], stem: str) -> Table:
    """Stack the metrics' tables into one rectangle, as a CSV file needs."""
    return Table(
        header=["metric", *next(iter(tables.values())).header],
        rows=[[name, *row] for name, each in tables.items() for row in (*each.rows, *each.footer)],
        notes=[f"{name}: {note}" for name, each in tables.items() for note in each.notes],
        name=stem,
    )


def metric_json(
    result: MetricComparison,
    pairs: Sequence[PairedDifference] = (),
    standings: Sequence[Standing] = (),
) -> dict[str, Any]:
    """Return one metric's part of the JSON output, with any intervals."""
    deviations = result.deviations
    found = {
        "higher_is_better": result.higher_is_better,
        "scores": result.scores.to_dict(orient="index"),
        "deviations": None if deviations is None else deviations.to_dict(orient="index"),
        "failed": {
            dataset: dict.fromkeys(row.index[row], True)
            for dataset, row in result.failed.iterrows()
            if row.any()
        },
        "datasets": result.datasets,
        "ranks": result.ranks,
        "friedman": asdict(result.friedman) if result.friedman else None,
        "iman_davenport": asdict(result.iman_davenport) if result.iman_davenport else None,
        "test": result.test,
        "alpha": result.alpha,
        "rope": result.rope,
        "critical_difference": result.critical_difference,
        "control": result.control,
        "different_from_control": result.different_from_control,
        "pairs": list(map(asdict, result.pairs)),
        "groups": result.groups,
        "conclusion": findings(result, pairs, standings)[-1],
        "notes": result.notes,
    }
    if result.unrepeated is not None:
        found["unrepeated"] = result.unrepeated.to_dict(orient="index")
    if pairs:
        found["bootstrap"] = list(map(asdict, pairs))
    if standings:
        found["intervals"] = list(map(asdict, standings))
    return found
