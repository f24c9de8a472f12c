"""A whole comparison as output: which tables it has and in what order, and its JSON."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import chain, pairwise
from typing import Annotated, Any

from mlbench._utils.errors import InputError
from mlbench._utils.options import OptionsModel, Some, Switch, one_of, whole_number
from mlbench._utils.wording import dialect, listed, option
from mlbench.analysis.comparisons import ComparisonSet
from mlbench.analysis.gathering.score_set import ScoreSet
from mlbench.analysis.imported.headings import known_direction
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.analysis.stats.pairs import best_first
from mlbench.metrics.names import is_known
from mlbench.notes.note import Note
from mlbench.reports import sentences
from mlbench.reports.costs import COSTS
from mlbench.reports.tables.base import Table
from mlbench.reports.tables.formats import FILE_FORMATS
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

_KINDS = ("scores", "pairs", "ranks", "intervals", "journal", "totals")
# The usual tables of a metric on several datasets.
OVER_DATASETS = ("scores", "unrepeated", "pairs")
# A brief view has at most this many columns of scores, and rows of datasets.
MOST_ACROSS = 8
_MOST_DATASETS = 50
# Of a longer list of methods, it has the best few.
_BEST_METHODS = 10
# Of more metrics, unless they were named, it has only the first in full.
_MOST_METRICS = 3


Digits = Annotated[int, whole_number(0, 17)]
OutputFormat = Annotated[str, one_of("format", ("table", "json", *FILE_FORMATS))]


class TableOptions(OptionsModel):
    """Which tables to make of a comparison, and how. Without any `tables`, the usual ones."""

    tables: Some[Annotated[str, one_of("table", _KINDS)]] = ()
    methods_down: Switch = False
    digits: Digits | None = None
    format: OutputFormat = "table"


def all_tables(comparisons: ComparisonSet, options: TableOptions) -> list[Table]:
    """Make the tables. A metric's findings follow its last one. For CSV, they are stacked."""
    if "intervals" in options.tables and not comparisons.score_set.is_one_dataset:
        raise InputError(
            f"Intervals are for runs on one dataset. Choose one with {option('dataset')}."
        )
    is_csv = options.format == "csv"
    kinds = options.tables or _usual_kinds(comparisons, is_csv)

    by_metric = {}
    untabled = Table([], [])  # gathers what is said of the metrics that get no table of their own
    for result in with_scoped_notes(comparisons.results):
        tables = metric_tables(comparisons, result, kinds, options)
        text = _findings(result, kinds)
        if tables:
            tables[0] = _extended(tables[0], notes=result.notes)
            tables[-1] = _extended(tables[-1], text)
            by_metric[_name_in_csv(result)] = tables
        else:
            named = [f"{result.metric}: {paragraph}" for paragraph in text]
            untabled = _extended(untabled, named, result.notes)

    if is_csv and by_metric:
        firsts = {metric: tables[0] for metric, tables in by_metric.items()}
        kind = next(iter(firsts.values())).name.partition("-")[0]
        return [stacked(firsts, kind)]
    shown = list(chain(*by_metric.values()))
    if "totals" in kinds:
        shown.append(totals_table(comparisons.results, list(comparisons.tallies.values())))
    if "ranks" in kinds:
        shown.append(ranks_table(comparisons.results, for_programs=is_csv))
    if not shown:
        return [untabled]
    shown[-1] = _extended(shown[-1], untabled.text, untabled.notes)
    return shown


def _usual_kinds(comparisons: ComparisonSet, is_csv: bool) -> Sequence[str]:
    if is_csv:
        return ["pairs" if any(result.paired for result in comparisons.results) else "scores"]
    return ["intervals"] if comparisons.score_set.is_one_dataset else OVER_DATASETS


def metric_tables(
    comparisons: ComparisonSet,
    result: MetricComparison,
    kinds: Collection[str],
    options: TableOptions,
) -> list[Table]:
    """Make one metric's tables of these kinds, as far as its scores allow."""
    decimals, for_programs = options.digits, options.format == "csv"
    tables: dict[str, Table] = {}
    if "intervals" in kinds and result.standings:
        tables["intervals"] = standings_table(result, decimals, for_programs)
    # Where no method has a score there are no standings, and the empty scores show that.
    if "scores" in kinds or ("intervals" in kinds and not result.standings and not for_programs):
        tables["scores"] = scores_table(result, decimals)
    unrepeated = unrepeated_table(result, decimals) if "unrepeated" in kinds else None
    if unrepeated:
        tables["unrepeated"] = unrepeated
    if "journal" in kinds:
        tables["journal"] = journal_table(result, comparisons.tallies[result.metric], decimals)
    if options.methods_down:
        for kind in tables.keys() - {"intervals"}:
            tables[kind] = tables[kind].transposed("method")
    if "pairs" in kinds and result.paired:
        tables["pairs"] = bootstrap_table(result)
    elif "pairs" in kinds and (result.pairs or not tables):
        tables["pairs"] = pairs_table(result)
    return [replace(table, name=f"{kind}-{result.metric}") for kind, table in tables.items()]


def _findings(result: MetricComparison, kinds: Collection[str]) -> list[str]:
    if not result.standings or "intervals" in kinds:
        return sentences.findings(result)
    if set(kinds) <= {"journal", "totals"}:
        return []  # they would describe adjusted intervals, which those tables do not use
    # The other tables need no legend of differences.
    return [sentences.conclusion(result), *sentences.interval_sources(result)]


def _extended(table: Table, text: Sequence[str] = (), notes: Sequence[Note] = ()) -> Table:
    all_of_them = list(dict.fromkeys([*table.notes, *notes]))
    return replace(table, text=[*table.text, *text], notes=all_of_them)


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


def brief_tables(comparisons: ComparisonSet, options: TableOptions) -> list[Table]:
    """Make what fits a screen, and say how to get the rest. Tables that were named are whole."""
    score_set, results = comparisons.score_set, comparisons.results
    if options.tables:
        return all_tables(comparisons, options)
    if score_set.is_one_dataset:
        first_table, *later = _without_repeated_text(all_tables(comparisons, options))
        tables = [first_table, *map(_without_costs, later)]
        if len(score_set.methods) <= _BEST_METHODS or options.methods_down:
            return tables
        for at, result in enumerate(results):
            controls = [standing.against for standing in result.standings[:1]]
            tables[at] = _best_rows(tables[at], [*score_set.own_methods, *controls])
        return [*tables, _how_to_see(["intervals"], len(score_set.methods))]

    has_ranks = any(len(result.ranks) > 1 and not result.paired for result in results)
    if has_ranks and not options.methods_down:
        if len(score_set.methods) > MOST_ACROSS or len(score_set.datasets) > _MOST_DATASETS:
            return _best_methods(comparisons, options.digits)
        if len(results) > _MOST_METRICS and not comparisons.options.metrics:
            first, *_ = scoped = with_scoped_notes(results)
            tables = all_tables(replace(comparisons, results=[first]), options)
            hint = f"For another metric's scores and pairs, name it with {option('metric')}."
            return [*tables, _extended(_ranks_with_conclusions(scoped), [hint])]
    return all_tables(comparisons, options)


def _best_methods(comparisons: ComparisonSet, decimals: int | None) -> list[Table]:
    """Show the best methods by their scores on a few datasets, or else by their ranks."""
    score_set, results = comparisons.score_set, with_scoped_notes(comparisons.results)
    own = score_set.own_methods
    tables = []
    if len(score_set.datasets) <= MOST_ACROSS:
        whole = ["scores", "pairs"]
        for result in results:
            table = _best_down(scores_table(result, decimals), result, own)
            tables.append(replace(table, text=sentences.findings(result)))
    else:
        whole = ["ranks", "scores", "pairs"]
        controls = [result.control for result in results]
        tables.append(_best_rows(_ranks_with_conclusions(results), [*own, *controls]))

    for result in results:
        unrepeated = unrepeated_table(result, decimals)
        if unrepeated is None:
            continue
        is_wide = len(unrepeated.header) > 1 + MOST_ACROSS
        tables.append(_best_down(unrepeated, result, own) if is_wide else unrepeated)
        if not comparisons.options.metrics:
            break  # of metrics that nobody named, the first will do
    return [*tables, _how_to_see(whole, len(score_set.methods))]


def _best_rows(table: Table, always_shown: Collection[str | None]) -> Table:
    """Cut a table of methods, best first, but keep such methods as the user's and the control."""
    best, rest = table.rows[:_BEST_METHODS], table.rows[_BEST_METHODS:]
    return replace(table, rows=[*best, *(row for row in rest if row[0] in always_shown)])


def _best_down(table: Table, result: MetricComparison, own_methods: Sequence[str]) -> Table:
    """Turn a table with methods across into one of the best-ranked methods, down."""
    table = table.transposed("method")
    places = {method: place for place, method in enumerate(best_first(result.ranks))}
    rows = sorted(table.rows, key=lambda row: places.get(str(row[0]), len(places)))
    return _best_rows(replace(table, rows=rows), [*own_methods, result.control])


def _ranks_with_conclusions(results: Sequence[MetricComparison]) -> Table:
    table = ranks_table(results)
    for result in results:
        said = filter(None, [sentences.leader(result), sentences.conclusion(result)])
        table = _extended(table, [f"{result.heading}: {' '.join(said)}"], result.notes)
    # The last sentence of a basis names the test, and is mostly the same for every metric.
    tests = dict.fromkeys(sentences.basis(result)[-1] for result in results if result.pairs)
    return _extended(table, list(tests))


def _how_to_see(kinds: Sequence[str], n_methods: int) -> Table:
    if dialect() == "python":
        advice = f"For everything, see {listed([f'.{kind}' for kind in kinds])}."
    else:
        advice = f"For everything, give {listed([option('table', kind) for kind in kinds])}."
    if n_methods > _BEST_METHODS:
        advice = f"These are the best of {n_methods} methods. {advice}"
    return Table([], [], text=[advice])


def _without_costs(table: Table) -> Table:
    """Leave out the times and sizes, which are the same under every metric."""
    return table.with_columns([at for at, name in enumerate(table.header) if name not in COSTS])


def _without_repeated_text(tables: Sequence[Table]) -> list[Table]:
    """Leave out what was just said under the table before, such as where intervals come from."""
    shown = [tables[0]]
    for before, table in pairwise(tables):
        shown.append(replace(table, text=[line for line in table.text if line not in before.text]))
    return shown


# JSON


def metric_json(result: MetricComparison) -> dict[str, Any]:
    """Return one metric's part of the JSON output, with any intervals."""
    deviations = result.deviations
    failures = {}
    for dataset, failed in result.failed.iterrows():
        if failed.any():
            failures[dataset] = dict.fromkeys(failed.index[failed], True)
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
        "conclusion": sentences.conclusion(result),
        "notes": result.notes,
    }
    if result.unrepeated is not None:
        found["unrepeated"] = result.unrepeated.to_dict(orient="index")
    if result.paired:
        found["bootstrap"] = list(map(asdict, result.paired))
    if result.standings:
        found["intervals"] = list(map(asdict, result.standings))
    return found
