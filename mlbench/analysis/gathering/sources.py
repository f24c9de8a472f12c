"""Gathering run records and score tables into one set of scores.

`load_scores` reads the sources. `combine` then renames and chooses the methods and datasets, keeps
the runs that can fairly be compared, and settles the metrics and their directions.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import dialect, option
from mlbench.analysis.gathering.beside_reference import (
    own_methods,
    restrict_to_common_datasets,
    unpublished_metric_notes,
    with_rivals_if_alone,
)
from mlbench.analysis.gathering.caveats import (
    caveats,
    published_and_given,
    published_revision_notes,
    revision_notes,
)
from mlbench.analysis.gathering.metrics import (
    chosen_metrics,
    directions,
    directions_of_runs,
    read_titles,
    under_asked_conventions,
)
from mlbench.analysis.gathering.naming import (
    Renaming,
    SourceOf,
    chosen_names,
    merge_short_names,
    require_one_dataset_a_name,
    require_one_method_a_name,
    require_own_names_in_tables,
    split_list,
)
from mlbench.analysis.gathering.score_set import ScoreSet
from mlbench.analysis.gathering.selection import (
    at_every_level,
    condition_named,
    select_comparable,
    under_one_condition,
)
from mlbench.analysis.imported.files import from_file
from mlbench.analysis.imported.headings import UNNAMED, is_time
from mlbench.analysis.imported.reading import TidyTable, read_scores, stated_directions, tidy_table
from mlbench.analysis.imported.roles import Roles
from mlbench.analysis.imported.table import TableOptions, from_frame
from mlbench.analysis.scores import (
    Score,
    in_table_order,
    method_order,
    on_all_rows,
    with_metrics,
    with_unrepeated,
)
from mlbench.metrics.names import our_spelling
from mlbench.notes import scores as say
from mlbench.notes.commands import files_left_out
from mlbench.notes.note import Note
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import load_records, resolve_reference
from mlbench.training.options import Options

# A file or folder, a user's table, or one run.
ScoreSource: TypeAlias = Path | pd.DataFrame | Record


@dataclass(frozen=True, kw_only=True)
class ScoreQuery:
    """Which scores to take, and how to read them. The fields are the options of `compare`.

    Their types and choices have been checked. The texts are read here, since only the scores can
    tell which names they hold. With `curves` over a condition, all its levels are taken.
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


@dataclass
class _Loaded:
    """What the sources hold. `source_by_file` has the path that the user gave for each record."""

    records: list[Record] = field(default_factory=list)
    tables: list[TidyTable] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    source_by_file: dict[Path | None, str] = field(default_factory=dict)


def load_scores(sources: Sequence[ScoreSource], query: ScoreQuery) -> ScoreSet:
    """Read runs, folders and files of records, score files and DataFrames, and combine them."""
    loaded = _load(sources, query.table_options)
    if not loaded.records and not loaded.tables:
        paths = ", ".join(str(source) for source in sources if isinstance(source, Path))
        command = "mlbench.run" if dialect() == "python" else "mlbench run"
        advice = f"`{command}` makes them; a score table is named as a file, as in FOLDER/*.csv."
        raise InputError(f"{paths}: found no run records. {' '.join(loaded.damaged[:3]) or advice}")

    query.table_options.roles.require_all_used()
    files = {Path(table.raw.source).resolve() for table in loaded.tables if table.raw.is_file}
    for path in query.percent:
        if path.resolve() not in files:
            flag = option("percent", str(path))
            raise InputError(f"{flag}: that is not one of the score tables given.")

    score_set = combine(
        loaded.records, loaded.tables, query, lambda run: loaded.source_by_file.get(run.path)
    )
    if loaded.damaged:
        score_set.notes.insert(0, files_left_out(loaded.damaged))
    return score_set


def _load(sources: Sequence[ScoreSource], options: TableOptions) -> _Loaded:
    loaded = _Loaded(records=[source for source in sources if isinstance(source, Record)])
    n_frames = sum(isinstance(source, pd.DataFrame) for source in sources)
    frame_number = 0
    seen_paths = set()
    for source in sources:
        if isinstance(source, pd.DataFrame):
            frame_number += 1
            name = "scores" if n_frames == 1 else f"frame {frame_number}"
            loaded.tables.append(tidy_table(from_frame(source, name), options))
        elif isinstance(source, Path):
            path = resolve_reference(source)
            if path in seen_paths:
                continue
            seen_paths.add(path)
            if table := from_file(path, options.transpose):
                loaded.tables.append(tidy_table(table, options))
                continue
            records, problems = load_records([path])
            loaded.records += records
            loaded.damaged += problems
            loaded.source_by_file.update({run.path: str(source) for run in records})
    return loaded


def combine(
    records: list[Record],
    tables: Sequence[TidyTable],
    query: ScoreQuery,
    source_of: SourceOf = lambda run: None,
) -> ScoreSet:
    """Rename and select among runs and tables, and settle the metrics and their directions."""
    imported, stated = _scores_of_tables(tables, query.table_options)
    table_metrics = list(dict.fromkeys(score.metric for score in imported))
    notes = list(dict.fromkeys(note for table in tables for note in table.raw.notes))

    chosen = _choose_by_name(records, imported, query, source_of, notes)
    records, imported = chosen.records, chosen.imported
    # The user's runs can supersede all the published runs of a method, which is still not new.
    published, _ = published_and_given(records)
    records, set_aside = _comparable_runs(records, query, source_of, notes)
    if records and not (imported or query.methods or query.curves):
        records = with_rivals_if_alone(records, query.asked_metrics, notes)

    records = with_metrics(in_table_order(records), query.asked_metrics)
    records = with_unrepeated(records, query.asked_metrics)
    if records and imported:
        imported = under_asked_conventions(imported, query.asked_metrics, notes)
        notes.append(say.tables_beside_runs())
    times = _times_in_tables(imported, notes)
    metrics = chosen_metrics(query.asked_metrics, records, imported, query.for_programs)
    notes += _notes_on_runs(records, metrics)
    compared = [score for score in imported if score.metric in metrics]
    require_own_names_in_tables(records, compared, chosen.given_names)

    if records:
        stated = directions_of_runs(metrics) | stated
    better = [*query.better, "lower"] if query.lower_is_better else query.better
    datasets, methods = _names_in(records, imported)
    return ScoreSet(
        records=records,
        imported=imported,
        datasets=_in_order(datasets, chosen.datasets),
        methods=_in_order(methods, chosen.methods),
        directions=directions(metrics, stated, better, table_metrics),
        notes=notes,
        renamed=chosen.renamed,
        titles=read_titles(query.titles, metrics),
        times=times,
        own_methods=own_methods([*published, *records], [score.method for score in imported]),
        set_aside=[name for name in set_aside if name not in methods],
    )


def _scores_of_tables(
    tables: Sequence[TidyTable], options: TableOptions
) -> tuple[list[Score], dict[str, bool]]:
    """Return the tables' scores, and the directions that they state. A metric gets one case."""
    scores = []
    spellings: dict[str, str] = {}
    stated: dict[str, bool] = {}
    for table in tables:
        for score in read_scores(table, options):
            usual = spellings.setdefault(score.metric.casefold(), score.metric)
            scores.append(score if usual == score.metric else replace(score, metric=usual))
        for name, is_higher in stated_directions(table, options).items():
            if stated.setdefault(spellings[name.casefold()], is_higher) != is_higher:
                better = "higher" if is_higher else "lower"
                raise InputError(
                    f"{table.raw.source}: it says that {better} is better for {name}, and "
                    "another table says the opposite. Mend one of them."
                )
    return scores, stated


@dataclass(frozen=True)
class _Chosen:
    """The runs and scores of the chosen `datasets` and `methods`, which are in the user's order.

    `renamed` maps old names to new ones, of which the user typed the `given_names`.
    """

    records: list[Record]
    imported: list[Score]
    datasets: list[str]
    methods: list[str]
    renamed: dict[str, str]
    given_names: set[str]


def _choose_by_name(
    records: Sequence[Record],
    imported: Sequence[Score],
    query: ScoreQuery,
    source_of: SourceOf,
    notes: list[Note],
) -> _Chosen:
    records, spellings = merge_short_names(records, (*query.methods, *query.renames))
    renaming = Renaming(records, imported, query.renames, source_of)
    notes += renaming.notes
    renamed = {old: renaming.of(new) for old, new in spellings.items()} | renaming.new_names

    all_datasets, all_methods = _names_in(renaming.records, renaming.scores)
    methods = chosen_names("method", query.methods, all_methods, renamed)
    datasets = chosen_names("dataset", query.datasets, all_datasets, renaming.new_names)
    wanted_methods, wanted_datasets = set(methods), set(datasets)

    def is_wanted(item: Record | Score) -> bool:
        return item.method in wanted_methods and item.dataset in wanted_datasets

    runs = [run for run in renaming.records if is_wanted(run)]
    scores = [score for score in renaming.scores if is_wanted(score)]
    if not runs and not scores:
        raise InputError("None of those methods has a score on those datasets.")
    return _Chosen(runs, scores, datasets, methods, renamed, set(renaming.new_names.values()))


def _comparable_runs(
    records: list[Record], query: ScoreQuery, source_of: SourceOf, notes: list[Note]
) -> tuple[list[Record], list[str]]:
    """Select the runs to compare. Return them, and the methods that are left without any."""
    if not records:
        return [], []
    if "content" not in query.pool:
        require_one_dataset_a_name(records, source_of)
    selected = _select_runs(records, query, notes)
    # Pooled protocols give the selected runs new names.
    are_renamed = "protocols" in query.pool
    require_one_method_a_name(_namesakes(records, selected, are_renamed), source_of)
    require_one_method_a_name(selected, source_of)

    if are_renamed or query.protocol or query.condition:
        return selected, []
    kept_methods = {run.method for run in selected}
    return selected, [name for name in method_order(records) if name not in kept_methods]


def _select_runs(records: list[Record], query: ScoreQuery, notes: list[Note]) -> list[Record]:
    curve_conditions = set(filter(None, map(condition_named, query.curves)))
    if curve_conditions:
        if query.condition is not None:
            raise InputError(f"That curve takes every level, so leave out {option('condition')}.")
        records = at_every_level(records, curve_conditions)
    elif query.condition is not None or query.curves or "protocols" not in query.pool:
        records = under_one_condition(records, query.condition, notes)

    if query.protocol in (None, Options.protocol) and set(query.pool) <= {"generated"}:
        records = restrict_to_common_datasets(records, notes)
    # Naming the datasets is a way of asking for generated ones, and a curve averages none.
    pool = (*query.pool, "generated") if query.datasets or query.curves else query.pool
    records, left_out = select_comparable(records, query.protocol, pool, bool(curve_conditions))
    notes += left_out
    return records


def _namesakes(
    records: Sequence[Record], selected: Sequence[Record], are_renamed: bool
) -> list[Record]:
    """Find the runs whose names could mislead, even if they were not selected.

    Those are the runs that another may have replaced, and those with a published method's name.
    """
    if are_renamed:
        by_slot = group_by(records, lambda run: run.slot)
        return [run for runs in by_slot.values() if len(runs) > 1 for run in runs]
    slots = {run.slot for run in selected}
    published, _ = published_and_given(records)
    published_methods = {run.method for run in published}
    return [run for run in records if run.method in published_methods or run.slot in slots]


def _times_in_tables(imported: Sequence[Score], notes: list[Note]) -> list[Score]:
    """Take each table's only column of times, or else the one named `seconds` or `time`."""
    time_metrics = set(filter(is_time, {score.metric for score in imported}))
    times = [score for score in imported if score.metric in time_metrics]
    chosen = []
    for source, scores in group_by(times, lambda score: score.source).items():
        columns = group_by(scores, lambda score: score.metric)
        by_case = {name.casefold(): column for name, column in columns.items()}
        whole_time = scores if len(columns) == 1 else by_case.get("seconds", by_case.get("time"))
        if whole_time:
            chosen += whole_time
        else:
            notes.append(say.table_times_ambiguous(Path(source).name, list(columns)))
    return chosen


def _notes_on_runs(records: Sequence[Record], metrics: Sequence[str]) -> list[Note]:
    published, given = published_and_given(records)
    return [
        *caveats(records, metrics),
        *revision_notes(given),
        *published_revision_notes(published),
        *unpublished_metric_notes(metrics, published),
    ]


def _names_in(records: Sequence[Record], imported: Sequence[Score]) -> tuple[list[str], list[str]]:
    """List the datasets and the methods: the runs' first, and then the tables' as they come."""
    datasets = [*sorted({run.dataset for run in records}), *(score.dataset for score in imported)]
    methods = [*method_order(records), *(score.method for score in imported)]
    return list(dict.fromkeys(datasets)), list(dict.fromkeys(methods))


def _in_order(names: Iterable[str], order: Sequence[str]) -> list[str]:
    positions = {name: position for position, name in enumerate(order)}
    return sorted(names, key=lambda name: positions.get(name, math.inf))
