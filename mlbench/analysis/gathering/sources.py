"""Gathering run records and score tables into one set of scores, selected and renamed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import dialect, option
from mlbench.analysis.gathering.beside_reference import (
    on_shared_ground,
    own_methods,
    published_and_given,
    unpublished,
    with_rivals_if_alone,
)
from mlbench.analysis.gathering.caveats import caveats
from mlbench.analysis.gathering.conditions import (
    at_every_level,
    condition_named,
    under_one_condition,
)
from mlbench.analysis.gathering.conventions import DEFAULT_CONTROL, families_of_runs, usual_control
from mlbench.analysis.gathering.directions import directions, directions_of_runs
from mlbench.analysis.gathering.failures import as_mask, failed_cells
from mlbench.analysis.gathering.identities import (
    SourceOf,
    require_one_dataset_a_name,
    require_one_method_a_name,
    require_own_names_in_tables,
    without_superseded,
)
from mlbench.analysis.gathering.metric_choice import chosen_metrics
from mlbench.analysis.gathering.naming import Renaming, chosen_names, split_list, under_one_name
from mlbench.analysis.gathering.other_tools import convention_notes, in_the_runs_words
from mlbench.analysis.gathering.revisions import published_revision_notes, revision_notes
from mlbench.analysis.gathering.selection import select_comparable
from mlbench.analysis.imported.files import from_file
from mlbench.analysis.imported.frames import from_frame
from mlbench.analysis.imported.headings import is_time
from mlbench.analysis.imported.reading import TableScores, check_units, duplicate, read_scores
from mlbench.analysis.imported.roles import Roles, name_pattern, role_option
from mlbench.analysis.imported.tidy import UNNAMED, ScoreTable, TableOptions
from mlbench.analysis.rules import heading_of
from mlbench.analysis.scores import (
    TIMES,
    Score,
    as_frame,
    in_table_order,
    method_order,
    scores_of,
    with_metrics,
)
from mlbench.analysis.stats.comparison import MetricComparison, StatsOptions, compare
from mlbench.analysis.unrepeated import UNREPEATED, on_all_rows, where_rows_repeat, with_unrepeated
from mlbench.metrics.names import is_known, our_spelling, title_of
from mlbench.runs.records.record import Record
from mlbench.runs.records.reference import resolve_reference
from mlbench.runs.records.store import load_records
from mlbench.training.options import Options

# A file or folder, a user's table, or one run.
ScoreSource: TypeAlias = Path | pd.DataFrame | Record


@dataclass(frozen=True, kw_only=True)
class ScoreQuery:
    """Which scores to take, and how to read them. A text may be a comma list of names.

    `titles` are `METRIC=TITLE`. With `curves` over a condition, all its levels are taken.
    `for_programs` says that the output is CSV or JSON.
    """

    metrics: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()
    renames: tuple[str, ...] = ()
    protocol: str | None = None
    pool: tuple[str, ...] = ()
    lower_is_better: bool = False
    better: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    percent: tuple[Path, ...] = ()
    transpose: bool = False
    decimal: str | None = None
    condition: str | None = None
    titles: tuple[str, ...] = ()
    curves: tuple[str, ...] = ()
    for_programs: bool = False

    @cached_property
    def asked_metrics(self) -> list[str]:
        names = []
        for text in split_list(self.metrics):
            plain = on_all_rows(text)
            names.append(our_spelling(plain) + text.removeprefix(plain))
        return list(dict.fromkeys(names))

    @cached_property
    def table_options(self) -> TableOptions:
        names = (*self.methods, *self.datasets)
        return TableOptions(
            metric=self.asked_metrics[0] if len(self.asked_metrics) == 1 else UNNAMED,
            decimal=self.decimal,
            transpose=self.transpose,
            percent=self.percent,
            named={*names, *split_list(names)},
            roles=Roles(self.roles),
        )


@dataclass(frozen=True)
class ScoreSet:
    """The chosen runs, and the scores that were `imported` from tables.

    `directions` has the metrics to compare, and whether higher is better for each. `times` has
    those of the imported scores that stand for a method's time. `own_methods` are the user's, if
    they stand beside published runs. `set_aside` are the methods with no run that can be compared.
    """

    records: list[Record]
    imported: list[Score]
    datasets: list[str]
    methods: list[str]
    directions: dict[str, bool]
    notes: list[str]
    renamed: dict[str, str]
    titles: dict[str, str] = field(default_factory=dict)
    times: list[Score] = field(default_factory=list)
    own_methods: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)

    def heading(self, metric: str) -> str:
        """Name a metric as tables do, which say if it has a decision rule of its own."""
        return heading_of(metric, self.records)

    def title(self, metric: str) -> str:
        """Name a metric as figures and a journal's tables do."""
        if metric in self.titles:
            return self.titles[metric]
        if metric in TIMES:
            return metric.replace("-", " ").capitalize().replace("Cpu", "CPU")
        rows = " on unrepeated rows" if metric.endswith(UNREPEATED) else ""
        return title_of(on_all_rows(metric)) + rows + self.heading(metric).removeprefix(metric)

    @property
    def generated(self) -> set[str]:
        return {record.dataset for record in self.records if record.generated}

    def control(self, asked: str | None) -> str | None:
        """Find the control, which may go by its old name. The default survives renaming."""
        if asked is None and self.own_methods:
            return usual_control(self.own_methods) or self.own_methods[0]
        if asked is None:
            usual = self.renamed.get(DEFAULT_CONTROL)
            return usual if usual in self.methods else None
        return asked if asked in self.methods else self.renamed.get(asked, asked)

    def comparison(self, metric: str, options: StatsOptions) -> MetricComparison:
        """Rank and test the methods on one metric."""
        tabled = [score for score in self.imported if score.metric == metric]
        scores = scores_of(self.records, metric) + tabled
        _require_distinct(scores)
        doubts = check_units(scores) if scores else []
        laid_out = partial(as_frame, scores, datasets=self.datasets, methods=self.methods)
        has_deviations = not all(math.isnan(score.deviation) for score in scores)
        failed = failed_cells(self.records, tabled, options.missing == "rank-last")
        result = compare(
            laid_out("mean"),
            metric,
            options,
            higher_is_better=self.directions[metric],
            deviations=laid_out("deviation") if has_deviations else None,
            failed=as_mask(failed, self.datasets, self.methods),
            families=families_of_runs(self.datasets, self.records),
            default_control=usual_control,
        )
        doubts += convention_notes(metric, self.records, self.imported)
        return replace(
            result,
            heading=self.heading(metric),
            title=self.title(metric),
            notes=[*doubts, *result.notes],
            unrepeated=self._unrepeated(metric),
            set_aside=self.set_aside,
        )

    def _unrepeated(self, metric: str) -> pd.DataFrame | None:
        """Tabulate the scores on the test rows that repeat no training row, where some do."""
        scores = scores_of(with_metrics(where_rows_repeat(self.records), [metric]), metric)
        if not scores or not is_known(metric):
            return None
        table = as_frame(scores, "mean", self.datasets, self.methods).dropna(how="all")
        return None if table.empty else table

    @cached_property
    def seconds(self) -> pd.DataFrame:
        """Tabulate each run's processor time, or else its wall time, and tables' `seconds`."""
        timed = [
            replace(run, metrics={"seconds": run.cpu_seconds or run.seconds})
            for run in self.records
        ]
        scores = [*scores_of(timed, "seconds"), *self.times]
        return as_frame(scores, "mean", self.datasets, self.methods)


def _times_in_tables(imported: Sequence[Score], notes: list[str]) -> list[Score]:
    """Take one column of times from each table: `seconds` or `time`, or else the last."""
    chosen = []
    times = (score for score in imported if is_time(score.metric))
    for source, own in group_by(times, lambda score: score.source).items():
        columns = group_by(own, lambda score: score.metric)
        whole = [name for name in columns if name.casefold() in ("seconds", "time")]
        name = (whole or list(columns))[-1]
        if len(columns) > 1 and not whole:
            notes.append(
                f"{source} has several columns of times, and the last, '{name}', is taken as a "
                "method's time. Name another 'seconds' to take that."
            )
        chosen += columns[name]
    return chosen


def load_scores(sources: Sequence[ScoreSource], query: ScoreQuery) -> ScoreSet:
    """Read runs, folders and files of records, score files and DataFrames."""
    records = [each for each in sources if isinstance(each, Record)]
    tables: list[ScoreTable] = []
    unreadable = []
    frames = [each for each in sources if isinstance(each, pd.DataFrame)]
    paths = [each for each in sources if isinstance(each, Path)]
    read, sources_by_file = set(), {}
    for source in sources:
        if isinstance(source, pd.DataFrame):
            number = 1 + sum(not table.is_file for table in tables)
            name = "scores" if len(frames) == 1 else f"frame {number}"
            tables.append(from_frame(source, name, query.table_options))
        elif isinstance(source, Path) and (path := resolve_reference(source)) not in read:
            read.add(path)
            if table := from_file(path, query.table_options):
                tables.append(table)
            else:
                found, problems = load_records([path])
                records += found
                sources_by_file.update({run.path: str(source) for run in found})
                unreadable += [f"Left out {problem}" for problem in problems]
    if not records and not tables:
        maker = "mlbench.run" if dialect() == "python" else "mlbench run"
        advice = " ".join(unreadable) or (
            f"`{maker}` makes them; a score table is named as a file, as in FOLDER/*.csv."
        )
        raise InputError(f"{', '.join(map(str, paths))}: found no run records. {advice}")
    query.table_options.roles.require_all_used()
    files = {Path(table.source).resolve() for table in tables if table.is_file}
    for path in query.percent:
        if path.resolve() not in files:
            raise InputError(
                f"{option('percent', str(path))}: that is not one of the score tables given."
            )
    score_set = combine(records, tables, query, lambda run: sources_by_file.get(run.path))
    return replace(score_set, notes=[*unreadable, *score_set.notes])


def combine(
    records: list[Record],
    tables: Sequence[ScoreTable],
    query: ScoreQuery,
    source_of: SourceOf = lambda run: None,
) -> ScoreSet:
    """Rename and select among runs and tidy tables, and settle the metrics and their directions."""
    read = [read_scores(table, query.table_options) for table in tables]
    spelt: dict[str, str] = {}
    imported = [
        score
        if (usual := spelt.setdefault(score.metric.casefold(), score.metric)) == score.metric
        else replace(score, metric=usual)
        for table in read
        for score in table.scores
    ]
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))

    records, spellings = under_one_name(records, (*query.methods, *query.renames))
    names = Renaming(records, imported, query.renames, source_of)
    records, imported = names.applied()
    renamed = {old: names.of(new) for old, new in spellings.items()} | names.new
    notes += names.notes
    datasets, methods = _names_in(records, imported)
    methods = chosen_names("method", query.methods, methods, renamed)
    datasets = chosen_names("dataset", query.datasets, datasets, names.new)
    kept_methods, kept_datasets = set(methods), set(datasets)
    records = [r for r in records if r.method in kept_methods and r.dataset in kept_datasets]
    imported = [s for s in imported if s.method in kept_methods and s.dataset in kept_datasets]
    if not records and not imported:
        raise InputError("None of those methods has a score on those datasets.")
    set_aside: list[str] = []
    # Runs of the user's can supersede all the published runs of a method, which is still not new.
    published, _ = published_and_given(records)
    if records:
        records, set_aside = _comparable_runs(records, query, source_of, notes)
    if records and not (imported or query.methods or query.curves):
        records = with_rivals_if_alone(records, query.asked_metrics, notes)
    records = with_metrics(in_table_order(records), query.asked_metrics)
    records = with_unrepeated(records, query.asked_metrics)
    if records and imported:
        stored = {name for run in records for name in run.metrics}
        imported = in_the_runs_words(imported, query.asked_metrics, stored, notes)
        notes.append(
            "Scores from tables stand beside runs here. Nothing checks that they were measured on "
            "the same splits and features."
        )
    times = _times_in_tables(imported, notes)
    metrics = chosen_metrics(query.asked_metrics, records, imported, query.for_programs)
    notes += _notes_on_runs(records, metrics)
    require_own_names_in_tables(
        records, [s for s in imported if s.metric in metrics], names.new.values()
    )
    said = directions_of_runs(metrics, records) | _arrows(read, spelt)
    better = [*query.better, "lower"] if query.lower_is_better else query.better
    left = _names_in(records, imported)
    return ScoreSet(
        records,
        imported,
        _in_order(left[0], datasets),
        _in_order(left[1], methods),
        directions(metrics, said, better, spelt.values()),
        notes,
        renamed,
        _titles(query.titles, metrics),
        times,
        own_methods([*published, *records], [score.method for score in imported]),
        [name for name in set_aside if name not in left[1]],
    )


def _comparable_runs(
    records: list[Record], query: ScoreQuery, source_of: SourceOf, notes: list[str]
) -> tuple[list[Record], list[str]]:
    """Select the runs to compare. Return them, and the methods that are left without any."""
    if "content" not in query.pool:
        require_one_dataset_a_name(records, source_of)
    selected = _selected(records, query, notes)
    # A name can also mislead by a run that was not selected: one that another replaced, or one
    # that has a published method's name. Pooled protocols give the runs new names.
    is_renamed = "protocols" in query.pool
    slots = {run.slot for run in selected}
    published = {run.method for run in published_and_given(records)[0]}
    namesakes = [run for run in records if run.method in published or run.slot in slots]
    if is_renamed:
        by_slot = group_by(records, lambda run: run.slot).values()
        namesakes = [run for runs in by_slot if len(runs) > 1 for run in runs]
    for runs in (namesakes, selected):
        require_one_method_a_name(without_superseded(runs, source_of), source_of)
    kept = {run.method for run in selected}
    if is_renamed or query.protocol or query.condition:
        return selected, []
    return selected, [name for name in method_order(records) if name not in kept]


def _notes_on_runs(records: Sequence[Record], metrics: Sequence[str]) -> list[str]:
    _, given = published_and_given(records)
    return [
        *caveats(records, metrics),
        *revision_notes(given),
        *published_revision_notes(records),
        *unpublished(metrics, records),
    ]


def _selected(records: list[Record], query: ScoreQuery, notes: list[str]) -> list[Record]:
    """Keep the runs that can fairly be compared, and note those that are left out."""
    along = set(filter(None, map(condition_named, query.curves)))
    if along and query.condition is not None:
        raise InputError(f"That curve takes every level, so leave out {option('condition')}.")
    if along and not (records := at_every_level(records, along)):
        raise InputError(f"No run was made with {option(min(along).replace('_', '-'))}.")
    if not along and (query.condition is not None or query.curves or "protocols" not in query.pool):
        records = under_one_condition(records, query.condition, notes)
    if query.protocol in (None, Options.protocol) and set(query.pool) <= {"generated"}:
        records = on_shared_ground(records, notes)
    # Naming the datasets is a way of asking for generated ones, and a curve pools nothing.
    pool = (*query.pool, "generated") if query.datasets or query.curves else query.pool
    records, left_out = select_comparable(records, query.protocol, pool, bool(along))
    notes += left_out
    return records


def _titles(texts: Sequence[str], metrics: Sequence[str]) -> dict[str, str]:
    titles = {}
    for name, _, title in (text.partition("=") for text in texts):
        if not title.strip():
            raise InputError(f"{option('metric-title')} takes METRIC=TITLE, but got '{name}'.")
        if (metric := our_spelling(name)) not in metrics and not (
            is_known(metric) or metric in TIMES
        ):
            raise unknown_name("metric", name, metrics)
        titles[metric] = title.strip()
    return titles


def _names_in(records: Sequence[Record], imported: Sequence[Score]) -> tuple[list[str], list[str]]:
    datasets = [*sorted({run.dataset for run in records}), *(each.dataset for each in imported)]
    return datasets, [*method_order(records), *(each.method for each in imported)]


def _in_order(present: Sequence[str], chosen: Sequence[str]) -> list[str]:
    places = {name: at for at, name in enumerate(chosen)}
    return sorted(dict.fromkeys(present), key=lambda name: places.get(name, math.inf))


def _arrows(tables: Sequence[TableScores], spelt: Mapping[str, str]) -> dict[str, bool]:
    """Gather the directions that the tables state."""
    arrows: dict[str, bool] = {}
    for table in tables:
        for name, higher in table.directions.items():
            if arrows.setdefault(spelt[name.casefold()], higher) != higher:
                raise InputError(
                    f"{table.scores[0].source}: it says that {'higher' if higher else 'lower'} is "
                    f"better for {name}, and another table says the opposite. Mend one of them."
                )
    return arrows


def _require_distinct(scores: Sequence[Score]) -> None:
    seen: dict[tuple[str, str], Score] = {}
    for score in scores:
        if (first := seen.setdefault((score.dataset, score.method), score)) is not score:
            remedy = "give the method another name in the DataFrame"
            if first.from_file or score.from_file:
                remedy = f"give {option('rename', 'FILE:METHOD=NEW')}"
            if first.from_file and score.from_file and first.source != score.source:
                files = list(dict.fromkeys(each.source for each in scores if each.from_file))
                by_method, by_metric = (name_pattern(files, role) for role in ("method", "metric"))
                remedy += (
                    f". If each file holds one method, give {role_option(by_method)}; if one "
                    f"metric, {role_option(by_metric)}"
                )
            raise duplicate(
                first.dataset, first.method, first.metric, first.place, score.place, remedy
            )
