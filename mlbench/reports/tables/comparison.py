"""A whole comparison as output: which tables it has and in what order, and its JSON."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.wording import dialect, listed, option
from mlbench.analysis.comparisons import ComparisonSet
from mlbench.analysis.gathering.score_set import ScoreSet
from mlbench.analysis.imported.headings import known_direction
from mlbench.analysis.scores import UNREPEATED
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.pairs import best_first
from mlbench.analysis.stats.standings import PairedDifference, Standing
from mlbench.metrics.names import is_known
from mlbench.notes.note import Note
from mlbench.reports import sentences
from mlbench.reports.tables.base import Table
from mlbench.reports.tables.scores import (
    bootstrap_table,
    journal_table,
    pairs_table,
    ranks_table,
    scores_table,
    standings_table,
    totals_table,
    unrepeated_table,
)

# A brief view has at most this many columns of scores, and rows of datasets.
_MOST_ACROSS = 8
_MOST_DATASETS = 50
# Of a longer list of methods, it has the best few.
_BEST_METHODS = 10


def all_tables(
    comparisons: ComparisonSet,
    kinds: Collection[str] = (),
    decimals: int | None = None,
    one_rectangle: bool = False,
    methods_down: bool = False,
    brief: bool = False,
) -> list[Table]:
    """Make the tables of these kinds, or the usual ones. A metric's findings follow its last table.

    Parameters
    ----------
    one_rectangle
        Stack the metrics in one table, as a CSV file needs.
    methods_down
        Give the scores a row for each method.
    brief
        Whether the tables are for a screen. Unless kinds were asked for, a large comparison then
        shows only its best methods.
    """
    if "intervals" in kinds and not comparisons.standings:
        raise InputError(
            f"Intervals are for runs on one dataset. Choose one with {option('dataset')}."
        )
    is_brief = brief and not kinds and not one_rectangle
    if is_brief and not methods_down and _is_too_large(comparisons):
        return _summary(comparisons, decimals)
    kinds = kinds or _usual_kinds(comparisons, one_rectangle)

    by_metric = {}
    untabled = Table([], [])  # gathers what is said of the metrics that get no table of their own
    for result in with_scoped_notes(comparisons.results):
        tables = _metric_tables(comparisons, result, kinds, decimals, one_rectangle, methods_down)
        text = _findings(comparisons, result, kinds)
        if tables:
            by_metric[_name_in_csv(result)] = _annotated(tables, text, result.notes)
        else:
            named = [f"{result.metric}: {paragraph}" for paragraph in text]
            untabled = _extended(untabled, named, result.notes)

    if one_rectangle and by_metric:
        firsts = {metric: tables[0] for metric, tables in by_metric.items()}
        kind = next(iter(firsts.values())).name.partition("-")[0]
        return [stacked(firsts, kind)]
    shown = [table for tables in by_metric.values() for table in tables]
    if "totals" in kinds:
        shown.append(totals_table(comparisons.results, list(comparisons.tallies.values())))
    if "ranks" in kinds:
        shown.append(ranks_table(comparisons.results, for_programs=one_rectangle))
    if not shown:
        return [untabled]
    shown[-1] = _extended(shown[-1], untabled.text, untabled.notes)
    return _without_repeated_text(shown) if is_brief and comparisons.standings else shown


def _usual_kinds(comparisons: ComparisonSet, one_rectangle: bool) -> list[str]:
    if one_rectangle:
        return ["pairs" if comparisons.paired else "scores"]
    return ["intervals"] if comparisons.standings else ["scores", "unrepeated", "pairs"]


def _metric_tables(
    comparisons: ComparisonSet,
    result: MetricComparison,
    kinds: Collection[str],
    decimals: int | None,
    for_programs: bool,
    methods_down: bool,
) -> list[Table]:
    """Make one metric's tables of these kinds, as far as its scores allow."""
    standings = comparisons.standings.get(result.metric)
    pairs = comparisons.paired.get(result.metric)
    tables: dict[str, Table] = {}
    if "intervals" in kinds and standings:
        tables["intervals"] = standings_table(result, standings, decimals, for_programs)
    # Where no method has a score there are no standings, and the empty scores show that.
    if "scores" in kinds or ("intervals" in kinds and not standings and not for_programs):
        tables["scores"] = scores_table(result, decimals)
    unrepeated = unrepeated_table(result, decimals) if "unrepeated" in kinds else None
    if unrepeated:
        tables["unrepeated"] = unrepeated
    if "journal" in kinds:
        tables["journal"] = journal_table(result, comparisons.tallies[result.metric], decimals)
    if methods_down:
        for kind in tables.keys() - {"intervals"}:
            tables[kind] = tables[kind].transposed("method")
    if "pairs" in kinds and pairs:
        tables["pairs"] = bootstrap_table(result, pairs)
    elif "pairs" in kinds and (result.pairs or not tables):
        tables["pairs"] = pairs_table(result)
    return [replace(table, name=f"{kind}-{result.metric}") for kind, table in tables.items()]


def _findings(
    comparisons: ComparisonSet, result: MetricComparison, kinds: Collection[str]
) -> list[str]:
    standings = comparisons.standings.get(result.metric, ())
    if standings and set(kinds) <= {"journal", "totals"}:
        return []  # they would describe adjusted intervals, which those tables do not use
    if standings and "intervals" not in kinds:  # the other tables need no legend of differences
        conclusion = sentences.conclusion(result, standings=standings)
        return [conclusion, *sentences.interval_sources(result, standings)]
    return sentences.findings(result, comparisons.paired.get(result.metric, ()), standings)


def _extended(table: Table, text: Sequence[str] = (), notes: Sequence[Note] = ()) -> Table:
    all_of_them = list(dict.fromkeys([*table.notes, *notes]))
    return replace(table, text=[*table.text, *text], notes=all_of_them)


def _annotated(tables: Sequence[Table], text: Sequence[str], notes: Sequence[Note]) -> list[Table]:
    """Put a metric's notes under its first table, and its findings under its last."""
    annotated = [_extended(tables[0], notes=notes), *tables[1:]]
    annotated[-1] = _extended(annotated[-1], text=text)
    return annotated


def stacked(tables: Mapping[str, Table], stem: str) -> Table:
    """Stack the metrics' tables into one rectangle, as a CSV file needs."""
    rows, text = [], []
    for metric, table in tables.items():
        rows += [[metric, *row] for row in table.body]
        text += [f"{metric}: {paragraph}" for paragraph in table.text]
    notes = dict.fromkeys(note for table in tables.values() for note in table.notes)
    header = ["metric", *next(iter(tables.values())).header]
    return Table(header, rows, text=text, notes=list(notes), name=stem)


def _name_in_csv(result: MetricComparison) -> str:
    """Add an arrow to the metric's name, if its direction would be lost when it is read again."""
    name, higher = result.metric, result.higher_is_better
    if is_known(name) or (higher and known_direction(name)):
        return name
    return f"{name} {'↑' if higher else '↓'}"


# Notes


def all_notes(score_set: ScoreSet, results: Sequence[MetricComparison]) -> list[Note]:
    """List what was left out or assumed. What the metrics have in common is said once."""
    of_metrics = [note for result in with_scoped_notes(results) for note in result.notes]
    return list(dict.fromkeys([*of_metrics, *score_set.notes]))


def with_scoped_notes(results: Sequence[MetricComparison]) -> list[MetricComparison]:
    """Make each note that holds for only some of these metrics say which."""

    def scoped(note: Note) -> Note:
        metrics = [result.metric for result in results if note in result.notes]
        if len(metrics) == len(results) or "only_for" not in note.fields:
            return note
        return Note(note.code, {**note.fields, "only_for": metrics})

    return [replace(result, notes=list(map(scoped, result.notes))) for result in results]


# The brief view


def _is_too_large(comparisons: ComparisonSet) -> bool:
    score_set = comparisons.score_set
    if comparisons.standings:
        return len(score_set.methods) > _BEST_METHODS
    if comparisons.paired or not any(len(result.ranks) > 1 for result in comparisons.results):
        return False  # there are no ranks to sum it up by
    return len(score_set.methods) > _MOST_ACROSS or len(score_set.datasets) > _MOST_DATASETS


def _summary(comparisons: ComparisonSet, decimals: int | None) -> list[Table]:
    """Show the best methods: by their intervals, by their scores on a few datasets, or by ranks."""
    score_set, results = comparisons.score_set, with_scoped_notes(comparisons.results)
    own = score_set.own_methods
    tables = []
    if comparisons.standings:
        whole = ["intervals"]
        intervals = all_tables(comparisons, whole, decimals)
        for table, standings in zip(intervals, comparisons.standings.values(), strict=True):
            controls = [standing.against for standing in standings[:1]]
            tables.append(_best_rows(table, [*own, *controls]))
        tables = _without_repeated_text(tables)
    elif len(score_set.datasets) <= _MOST_ACROSS:
        whole = ["scores", "pairs"]
        for result in results:
            tables.append(_best_rows(_scores_best_first(result, decimals), [*own, result.control]))
    else:
        whole = ["ranks", "scores", "pairs"]
        conclusions = [_in_one_line(result) for result in results]
        notes = [note for result in results for note in result.notes]
        ranks = _extended(ranks_table(results), conclusions, notes)
        tables.append(_best_rows(ranks, [*own, *(result.control for result in results)]))
    if not comparisons.standings:  # which have a column for them
        tables += _unrepeated_in_brief(results, decimals)

    advice = _how_to_see(whole)
    if len(score_set.methods) > _BEST_METHODS:
        advice = f"These are the best of {len(score_set.methods)} methods. {advice}"
    return [*tables, Table([], [], text=[advice])]


def _best_rows(table: Table, always_shown: Collection[str | None]) -> Table:
    """Cut a table of methods, best first, but keep such methods as the user's and the control."""
    best, rest = table.rows[:_BEST_METHODS], table.rows[_BEST_METHODS:]
    return replace(table, rows=[*best, *(row for row in rest if row[0] in always_shown)])


def _scores_best_first(result: MetricComparison, decimals: int | None) -> Table:
    table = scores_table(result, decimals).transposed("method")
    places = {method: place for place, method in enumerate(best_first(result.ranks))}
    rows = sorted(table.rows, key=lambda row: places.get(str(row[0]), len(places)))
    return replace(table, rows=rows, text=sentences.findings(result))


def _unrepeated_in_brief(results: Sequence[MetricComparison], decimals: int | None) -> list[Table]:
    """Tabulate the scores on unrepeated rows where few methods have any, or say how to get them."""
    tables = list(filter(None, (unrepeated_table(result, decimals) for result in results)))
    if all(len(table.header) <= 1 + _MOST_ACROSS for table in tables):
        return tables
    asking = option("metric", f"METRIC{UNREPEATED}")
    hint = f"Some test rows repeat a training row. {asking} compares the methods on the others."
    return [Table([], [], text=[hint])]


def _in_one_line(result: MetricComparison) -> str:
    said = filter(None, [sentences.leader(result), sentences.conclusion(result)])
    return f"{result.heading}: {' '.join(said)}"


def _how_to_see(kinds: Sequence[str]) -> str:
    if dialect() == "python":
        names = [f".{kind}" for kind in kinds]
        return f"For everything, see {listed(names)}."
    return f"For everything, give {listed([option('table', kind) for kind in kinds])}."


def _without_repeated_text(tables: Sequence[Table]) -> list[Table]:
    """Leave out what was just said under the table before, such as where intervals come from."""
    shown = [tables[0]]
    for before, table in pairwise(tables):
        shown.append(replace(table, text=[line for line in table.text if line not in before.text]))
    return shown


# JSON


def metric_json(
    result: MetricComparison,
    pairs: Sequence[PairedDifference] = (),
    standings: Sequence[Standing] = (),
) -> dict[str, Any]:
    """Return one metric's part of the JSON output, with any intervals."""
    deviations = result.deviations
    failures = {
        dataset: dict.fromkeys(failed.index[failed], True)
        for dataset, failed in result.failed.iterrows()
        if failed.any()
    }
    found = {
        "higher_is_better": result.higher_is_better,
        "scores": result.scores.to_dict(orient="index"),
        "deviations": None if deviations is None else deviations.to_dict(orient="index"),
        "failed": failures,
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
        "conclusion": sentences.conclusion(result, pairs, standings),
        "notes": result.notes,
    }
    if result.unrepeated is not None:
        found["unrepeated"] = result.unrepeated.to_dict(orient="index")
    if pairs:
        found["bootstrap"] = list(map(asdict, pairs))
    if standings:
        found["intervals"] = list(map(asdict, standings))
    return found
