"""Gathering run records and score tables into one set of scores, selected and renamed."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, partial
from pathlib import Path

import pandas as pd

from mlbench.analysis.conventions import DEFAULT_CONTROL, dataset_families, usual_control
from mlbench.analysis.naming import Names, chosen_names, split_list
from mlbench.analysis.scores import (
    Score,
    as_frame,
    caveats,
    in_table_order,
    method_order,
    scores_of,
)
from mlbench.analysis.selection import select_comparable
from mlbench.analysis.stats.comparison import MetricComparison, StatsOptions, compare
from mlbench.analysis.tables.grid import TextGrid, delimited_grid
from mlbench.analysis.tables.headings import is_time, sounds_like_a_cost
from mlbench.analysis.tables.json_grid import is_json, json_grid, parse_json
from mlbench.analysis.tables.reading import (
    UNNAMED,
    TableOptions,
    check_units,
    duplicate,
    read_scores,
)
from mlbench.errors import InputError
from mlbench.io.sources import Source
from mlbench.metrics.names import PAPER_METRICS, higher_is_better, is_known, our_spelling
from mlbench.runs.record import Record
from mlbench.runs.reference import resolve_reference
from mlbench.runs.store import load_records


@dataclass(frozen=True, kw_only=True)
class ScoreQuery:
    """Which scores to take. The texts are those of the command line's flags."""

    metrics: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()
    renames: tuple[str, ...] = ()
    protocol: str | None = None
    pool: tuple[str, ...] = ()
    lower_is_better: bool = False
    tables: TableOptions = field(default_factory=TableOptions)


@dataclass(frozen=True)
class ScoreSet:
    """`directions` has the metrics to compare, and whether higher is better for each."""

    records: list[Record]
    imported: list[Score]
    datasets: list[str]
    methods: list[str]
    directions: dict[str, bool]
    notes: list[str]
    renamed: dict[str, str]

    @property
    def generated(self) -> set[str]:
        return {record.dataset for record in self.records if record.generated}

    def control(self, asked: str | None) -> str | None:
        """A control may go by its old name, and lrml stays the default under a new one."""
        if asked is None:
            usual = self.renamed.get(DEFAULT_CONTROL)
            return usual if usual in self.methods else None
        return asked if asked in self.methods else self.renamed.get(asked, asked)

    def comparison(self, metric: str, testing: StatsOptions) -> MetricComparison:
        scores = scores_of(self.records, metric)
        scores += [score for score in self.imported if score.metric == metric]
        _require_distinct(scores)
        doubts = check_units(scores) if scores else []
        laid_out = partial(as_frame, scores, datasets=self.datasets, methods=self.methods)
        has_deviations = not all(math.isnan(score.deviation) for score in scores)
        result = compare(
            laid_out("mean"),
            metric,
            testing,
            higher_is_better=self.directions[metric],
            deviations=laid_out("deviation") if has_deviations else None,
            families=dataset_families(self.datasets, {run.dataset for run in self.records}),
            default_control=usual_control,
        )
        return replace(result, notes=[*doubts, *result.notes])

    @cached_property
    def seconds(self) -> pd.DataFrame:
        """A run's processor time, else its wall time, else a table's `seconds`; NaN if unknown."""
        timed = [
            replace(run, metrics={"seconds": run.cpu_seconds or run.seconds})
            for run in self.records
        ]
        scores = scores_of(timed, "seconds")
        scores += [score for score in self.imported if is_time(score.metric)]
        return as_frame(scores, "mean", self.datasets, self.methods)


def load_scores(paths: Sequence[Path], query: ScoreQuery) -> ScoreSet:
    """Read folders of records, files of records and score tables."""
    records: list[Record] = []
    grids, unreadable = [], []
    for path in dict.fromkeys(map(resolve_reference, paths)):
        if (grid := _grid_at(path, query.tables.transpose)) is not None:
            grids.append(grid)
        else:
            found, problems = load_records([path])
            records += found
            unreadable += [f"Left out {problem}" for problem in problems]
    if not records and not grids:
        advice = (
            " ".join(unreadable) or "`mlbench run` makes them; a score table is named as a file."
        )
        raise InputError(f"{', '.join(map(str, paths))}: found no run records. {advice}")
    tables = {Path(grid.source).resolve() for grid in grids}
    for path in query.tables.percent:
        if path.resolve() not in tables:
            raise InputError(f"--percent {path}: that is not one of the score tables given.")
    score_set = combine(records, grids, query)
    return replace(score_set, notes=[*unreadable, *score_set.notes])


def _grid_at(path: Path, transpose: bool) -> TextGrid | None:
    """Read a score table, or return None for whatever holds records."""
    if not path.is_file():
        return None
    source = Source.of_file(path)
    if not is_json(source):
        return delimited_grid(source)
    stored = parse_json(source)
    first = stored[0] if isinstance(stored, list) and stored else stored
    return (
        None
        if isinstance(first, dict) and "format_version" in first
        else json_grid(str(path), stored, transpose)
    )


def combine(records: list[Record], grids: Sequence[TextGrid], query: ScoreQuery) -> ScoreSet:
    asked = list(dict.fromkeys(map(our_spelling, split_list(query.metrics))))
    options = replace(query.tables, metric=asked[0] if len(asked) == 1 else UNNAMED)
    tables = [read_scores(grid, options) for grid in grids]
    spelt: dict[str, str] = {}
    imported = [
        score
        if (usual := spelt.setdefault(score.metric.casefold(), score.metric)) == score.metric
        else replace(score, metric=usual)
        for table in tables
        for score in table.scores
    ]
    notes = list(dict.fromkeys(note for grid in grids for note in grid.notes))

    names = Names(records, imported, query.renames)
    records, imported = names.applied()
    notes += names.notes
    datasets, methods = _names_in(records, imported)
    methods = chosen_names("method", query.methods, methods, names.new)
    datasets = chosen_names("dataset", query.datasets, datasets, names.new)
    kept_methods, kept_datasets = set(methods), set(datasets)
    records = [r for r in records if r.method in kept_methods and r.dataset in kept_datasets]
    imported = [s for s in imported if s.method in kept_methods and s.dataset in kept_datasets]
    if not records and not imported:
        raise InputError("None of those methods has a score on those datasets.")
    if records:
        pool = (*query.pool, *["generated"] * bool(query.datasets))
        records, left_out = select_comparable(records, query.protocol, pool)
        records = in_table_order(records)
        notes += [*left_out, *caveats(records)]
    if records and imported:
        notes.append(
            "Scores from tables stand beside runs here. Nothing checks that they were measured on "
            "the same splits and features."
        )
    arrows = {
        spelt[name.casefold()]: up for table in tables for name, up in table.directions.items()
    }
    metrics = _metrics(asked, records, imported)
    left = _names_in(records, imported)
    return ScoreSet(
        records,
        imported,
        _in_order(left[0], datasets),
        _in_order(left[1], methods),
        _directions(metrics, arrows, query.lower_is_better, notes),
        notes,
        names.new,
    )


def _names_in(records: Sequence[Record], imported: Sequence[Score]) -> tuple[list[str], list[str]]:
    datasets = [*sorted({run.dataset for run in records}), *(each.dataset for each in imported)]
    return datasets, [*method_order(records), *(each.method for each in imported)]


def _in_order(present: Sequence[str], chosen: Sequence[str]) -> list[str]:
    places = {name: at for at, name in enumerate(chosen)}
    return sorted(dict.fromkeys(present), key=lambda name: places.get(name, math.inf))


def _metrics(
    asked: Sequence[str], records: Sequence[Record], imported: Sequence[Score]
) -> list[str]:
    stored = {name for record in records for name in record.metrics}
    tabled = {score.metric: score for score in imported}
    if UNNAMED in tabled and UNNAMED not in asked and (records or len(tabled) > 1):
        raise InputError(
            f"{tabled[UNNAMED].source}: it does not say which metric it holds. Give one --metric, "
            "or name the metric in the table's corner, its title or the file's name."
        )
    if not asked:
        if not tabled:
            return [name for name in PAPER_METRICS if name in stored or not stored] or sorted(
                stored
            )
        shared = [name for name in tabled if name in stored or not records]
        if not shared:
            raise InputError(
                f"The runs have none of the tables' metrics ({', '.join(tabled)}). Give the "
                "tables' columns our names, such as micro-f1."
            )
        return [name for name in shared if not is_time(name)] or shared
    by_case = {name.casefold(): name for name in (*stored, *tabled)}
    for name in asked:
        if name.casefold() in by_case or (is_known(name) and not by_case):
            continue
        if is_known(name) and not tabled:
            raise InputError(f"No run has {name}. Run the methods with --metric {name}.")
        nearest = get_close_matches(name, sorted(by_case.values()), n=1, cutoff=0.5)
        hint = (
            f"Did you mean '{nearest[0]}'?"
            if nearest
            else f"They have {', '.join(sorted(by_case))}."
        )
        raise InputError(f"No run or table has the metric '{name}'. {hint}")
    return [by_case.get(name.casefold(), name) for name in asked]


def _directions(
    metrics: Collection[str], arrows: Mapping[str, bool], lower: bool, notes: list[str]
) -> dict[str, bool]:
    others = [name for name in metrics if not is_known(name) and name not in arrows]
    guessed = {name: not lower and not sounds_like_a_cost(name) for name in others}
    said = guessed | dict(arrows)
    directions = {
        name: higher_is_better(name) if is_known(name) else said[name] for name in metrics
    }
    if lower and all(directions.values()):
        raise InputError(
            f"Higher is better for {', '.join(metrics)}. --lower-is-better is for metrics that "
            "mlbench does not know."
        )
    for higher, advice in ((True, "--lower-is-better"), (False, "↑ in its heading says otherwise")):
        if not lower and (names := [name for name in guessed if guessed[name] == higher]):
            notes.append(
                f"{'Higher' if higher else 'Lower'} was taken to be better for {', '.join(names)} "
                f"({advice})."
            )
    return directions


def _require_distinct(scores: Sequence[Score]) -> None:
    seen: dict[tuple[str, str], Score] = {}
    for score in scores:
        if (first := seen.setdefault((score.dataset, score.method), score)) is not score:
            raise duplicate(first.dataset, first.method, first.metric, first.place, score.place)
