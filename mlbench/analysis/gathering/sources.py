"""Gathering run records and score tables into one set of scores."""

import math
from collections.abc import Iterable, Sequence
from itertools import count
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
    chosen_names,
    merge_short_names,
    require_one_dataset_a_name,
    require_one_method_a_name,
    require_own_names_in_tables,
)
from mlbench.analysis.gathering.score_set import ScoreSet
from mlbench.analysis.gathering.selection import (
    at_every_level,
    condition_named,
    select_comparable,
    under_one_condition,
)
from mlbench.analysis.imported.files import from_file, is_workbook
from mlbench.analysis.imported.headings import is_time
from mlbench.analysis.imported.reading import (
    read_tables,
)
from mlbench.analysis.imported.table import from_frame
from mlbench.analysis.options import ScoreOptions
from mlbench.analysis.scores import (
    Score,
    cell_name,
    cells,
    in_table_order,
    method_order,
    why_incomplete,
    with_metrics,
    with_unrepeated,
)
from mlbench.notes import scores as say
from mlbench.notes.note import MOST_OF_A_KIND, Note
from mlbench.notes.runs import files_left_out
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import load_records, resolve_reference
from mlbench.training.options import ProtocolOptions

# A file or folder, a user's table, or one run.
ScoreSource: TypeAlias = Path | pd.DataFrame | Record


def load_scores(
    sources: Sequence[ScoreSource],
    options: ScoreOptions,
    curve: Sequence[str] = (),
    for_programs: bool = False,
) -> ScoreSet:
    """Read the sources, and keep the scores that were asked for and can fairly be compared.

    For a `curve` over a condition, all its levels are kept. `for_programs` says that the output is
    CSV or JSON.
    """
    gathering = _Gathering(options, curve)
    gathering.read(sources)
    gathering.choose_by_name()
    gathering.keep_comparable_runs()
    return gathering.finish(for_programs)


class _Gathering:
    """The runs, and the scores `imported` from tables, which each step narrows with its notes.

    The steps go in order, since each sets attributes that the later ones read.
    """

    def __init__(self, options: ScoreOptions, curve: Sequence[str]) -> None:
        self.options, self.curve = options, curve
        self.records: list[Record] = []
        self.imported: list[Score] = []
        self.notes: list[Note] = []
        self.set_aside: list[str] = []
        self._source_by_file: dict[Path | None, str] = {}

    def source_of(self, run: Record) -> str | None:
        """Name the file or folder that a run was read from, as the user gave it."""
        return self._source_by_file.get(run.path)

    def read(self, sources: Sequence[ScoreSource]) -> None:
        self.records += [source for source in sources if isinstance(source, Record)]
        tables, damaged = [], []
        n_frames = sum(isinstance(source, pd.DataFrame) for source in sources)
        frame_numbers = count(1)
        seen_paths = set()
        for source in sources:
            if isinstance(source, pd.DataFrame):
                name = "scores" if n_frames == 1 else f"frame {next(frame_numbers)}"
                tables.append(from_frame(source, name))
            elif isinstance(source, Path) and (path := resolve_reference(source)) not in seen_paths:
                seen_paths.add(path)
                if in_file := from_file(path, self.options):
                    tables += in_file
                    continue
                records, problems = load_records([path])
                self.records += records
                damaged += problems
                self._source_by_file.update({run.path: str(source) for run in records})
        if not self.records and not tables:
            raise _nothing_found(sources, damaged)
        if self.options.sheet and not any(map(is_workbook, seen_paths)):
            raise InputError(f"{option('sheet')} applies only to a workbook. Leave it out.")

        self.imported, self.stated_directions = read_tables(tables, self.options)
        self.table_metrics = list(dict.fromkeys(score.metric for score in self.imported))
        if damaged:
            self.notes.append(files_left_out(damaged))
        self.notes += dict.fromkeys(note for table in tables for note in table.notes)

    def choose_by_name(self) -> None:
        """Rename, and keep the chosen `datasets` and `methods`, which are in the user's order."""
        options = self.options
        records, spellings = merge_short_names(self.records, (*options.methods, *options.rename))
        renaming = Renaming(records, self.imported, options.rename, self.source_of)
        self.records, self.imported = renaming.records, renaming.scores
        self.notes += renaming.notes
        self.given_names = set(renaming.new_names.values())
        self.renamed = {old: renaming.of(new) for old, new in spellings.items()}
        self.renamed |= renaming.new_names

        all_datasets, all_methods = self._names()
        self.methods = chosen_names("method", options.methods, all_methods, self.renamed)
        self.datasets = chosen_names("dataset", options.datasets, all_datasets, renaming.new_names)
        methods, datasets = set(self.methods), set(self.datasets)

        def is_wanted(item: Record | Score) -> bool:
            return item.method in methods and item.dataset in datasets

        self.records = [run for run in self.records if is_wanted(run)]
        self.imported = [score for score in self.imported if is_wanted(score)]
        if not self.records and not self.imported:
            raise InputError("None of those methods has a score on those datasets.")

    def keep_comparable_runs(self) -> None:
        """Select the runs to compare, and set aside the methods that are left without any."""
        options, chosen = self.options, self.records
        # The user's runs can supersede all the published runs of a method, which is still not new.
        self.published, _ = published_and_given(chosen)
        if not chosen:
            return
        if "content" not in options.pool:
            require_one_dataset_a_name(chosen, self.source_of)
        self.records = self._select(chosen)
        # Pooled protocols give the selected runs new names.
        are_renamed = "protocols" in options.pool
        require_one_method_a_name(_namesakes(chosen, self.records, are_renamed), self.source_of)
        require_one_method_a_name(self.records, self.source_of)

        if not (are_renamed or options.protocol or options.condition):
            kept_methods = {run.method for run in self.records}
            self.set_aside = [name for name in method_order(chosen) if name not in kept_methods]
        if self.records and not (self.imported or options.methods or self.curve):
            self.records = with_rivals_if_alone(self.records, options.asked_metrics, self.notes)

    def _select(self, records: list[Record]) -> list[Record]:
        options = self.options
        curve_conditions = set(filter(None, map(condition_named, self.curve)))
        if curve_conditions:
            if options.condition is not None:
                raise InputError(
                    f"That curve takes every level, so leave out {option('condition')}."
                )
            records = at_every_level(records, curve_conditions)
        elif options.condition is not None or self.curve or "protocols" not in options.pool:
            records = under_one_condition(records, options.condition, self.notes)

        if options.protocol in (None, ProtocolOptions.protocol) and set(options.pool) <= {
            "generated"
        }:
            records = restrict_to_common_datasets(records, self.notes)
        # Naming the datasets is a way of asking for generated ones, and a curve averages none.
        pool = (*options.pool, "generated") if options.datasets or self.curve else options.pool
        records, left_out = select_comparable(
            records, options.protocol, pool, bool(curve_conditions)
        )
        self.notes += left_out
        return records

    def finish(self, for_programs: bool) -> ScoreSet:
        """Settle the metrics and their directions, and say what a reader should know."""
        options, asked = self.options, self.options.asked_metrics
        records = with_unrepeated(with_metrics(in_table_order(self.records), asked), asked)
        imported = self.imported
        if records and imported:
            imported = under_asked_conventions(imported, asked, self.notes)
            self.notes.append(say.tables_beside_runs())
        times = _times_in_tables(imported, self.notes)
        metrics = chosen_metrics(asked, records, imported, for_programs)
        compared = [score for score in imported if score.metric in metrics]
        require_own_names_in_tables(records, compared, self.given_names)

        published, given = published_and_given(records)
        self.notes += caveats(records, metrics)
        # A terminal shows only the first few causes.
        incomplete = [
            cell_name(cell) for cell, runs in cells(given).items() if why_incomplete(runs)
        ]
        if len(incomplete) > MOST_OF_A_KIND:
            self.notes.append(say.many_without_scores(incomplete))
        self.notes += revision_notes(given)
        self.notes += published_revision_notes(published)
        self.notes += unpublished_metric_notes(metrics, published)

        stated = self.stated_directions
        if records:
            stated = directions_of_runs(metrics) | stated
        better = [*options.better, "lower"] if options.lower_is_better else options.better
        datasets, methods = self._names()
        return ScoreSet(
            records=records,
            imported=imported,
            datasets=_in_order(datasets, self.datasets),
            methods=_in_order(methods, self.methods),
            directions=directions(metrics, stated, better, self.table_metrics),
            notes=self.notes,
            renamed=self.renamed,
            titles=read_titles(options.metric_title, metrics),
            times=times,
            own_methods=own_methods(
                [*self.published, *records], [score.method for score in imported]
            ),
            set_aside=[name for name in self.set_aside if name not in methods],
        )

    def _names(self) -> tuple[list[str], list[str]]:
        """List the datasets and the methods: the runs' first, and then the tables' as they come."""
        datasets = sorted({run.dataset for run in self.records})
        datasets += [score.dataset for score in self.imported]
        methods = method_order(self.records) + [score.method for score in self.imported]
        return list(dict.fromkeys(datasets)), list(dict.fromkeys(methods))


def _nothing_found(sources: Sequence[ScoreSource], damaged: Sequence[str]) -> InputError:
    paths = ", ".join(str(source) for source in sources if isinstance(source, Path))
    command = "mlbench.run" if dialect() == "python" else "mlbench run"
    advice = f"`{command}` makes them; a score table is named as a file, as in FOLDER/*.csv."
    return InputError(f"{paths}: found no run records. {' '.join(damaged[:3]) or advice}")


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


def _in_order(names: Iterable[str], order: Sequence[str]) -> list[str]:
    positions = {name: position for position, name in enumerate(order)}
    return sorted(names, key=lambda name: positions.get(name, math.inf))
