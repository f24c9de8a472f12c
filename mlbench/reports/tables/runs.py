"""Runs as tables, and as the commands that repeat them."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from mlbench.analysis.gathering.caveats import caveats, published_revision_notes
from mlbench.analysis.gathering.metrics import heading_of
from mlbench.analysis.gathering.naming import told_apart
from mlbench.analysis.gathering.selection import named_by_protocol
from mlbench.analysis.scores import cells, scores_of, where_rows_repeat, with_metrics
from mlbench.metrics.registry import ALL_METRICS
from mlbench.reports.tables.base import Cell, Number, Table
from mlbench.reports.tables.shipped import shipped_tables
from mlbench.runs.records.record import EXTERNAL, Record
from mlbench.runs.tasks import Task
from mlbench.training.options import PURPOSES, spell_condition

_SECONDS_LEGEND = "seconds: the wall time of whole runs, added up over any folds and seeds."
_PLAN_KEYS = ("dataset", "method", "protocol", "seed", "fold", "state", "condition")


def distinctly_named(records: Sequence[Record]) -> list[Record]:
    """Add to the methods' names whatever tells their runs apart, so that none are averaged."""
    return named_by_protocol(told_apart(records))


def runs_table(
    records: Sequence[Record], metrics: Sequence[str], for_programs: bool = False
) -> Table:
    """Tabulate a row for each dataset and method, over its folds and seeds.

    Programs find a column by its metric's name, so their headings have no more than that. If any
    run failed they also get `status`, by which `compare` tells a failure from an absent score.
    """
    records = distinctly_named(records)
    scores = _scores_by_cell(records, metrics)
    with_status = for_programs and _status(records) != "ok"
    rows: list[list[Cell]] = []
    for cell, runs in cells(records).items():
        seconds = Number(round(sum(run.seconds or 0 for run in runs), 3), 1)
        status = [_status(runs)] if with_status else []
        rows.append([*cell, *scores[cell], seconds, _chosen(runs), *status])
    headings = metrics if for_programs else _headings(records, metrics)
    notes = [*caveats(records, metrics), *published_revision_notes(records)]
    header = ["dataset", "method", *headings, "seconds", "chosen"]
    if with_status:
        header.append("status")
    text = [] if for_programs else [_SECONDS_LEGEND]
    return Table(header, rows, text=text, notes=notes, key_columns=2)


def unrepeated_runs_tables(records: Sequence[Record], metrics: Sequence[str]) -> list[Table]:
    """Tabulate the scores on the test rows that repeat no training row, if any rows do."""
    repeating = where_rows_repeat(distinctly_named(records))
    if not repeating:
        return []
    scores = _scores_by_cell(repeating, metrics)
    rows: list[list[Cell]] = [
        [*cell, Number(runs[0].unrepeated.get("rows")), *scores[cell]]
        for cell, runs in cells(repeating).items()
    ]
    header = ["dataset", "method", "rows", *_headings(repeating, metrics)]
    return [Table(header, rows, "On the test rows that repeat no training row", key_columns=2)]


def _scores_by_cell(
    records: Sequence[Record], metrics: Sequence[str]
) -> dict[tuple[str, str], list[Cell]]:
    records = with_metrics(records, metrics)
    found: dict[tuple[str, str], list[Cell]] = {cell: [] for cell in cells(records)}
    for metric in metrics:
        for score in scores_of(records, metric):
            found[score.dataset, score.method].append(Number(score.mean, 4))
    return found


def _headings(records: Sequence[Record], metrics: Sequence[str]) -> list[str]:
    return [heading_of(name, records) for name in metrics]


def own_scores_tables(records: Sequence[Record], models_are_saved: bool) -> list[Table]:
    """Tabulate what the models deliver, if they are saved or their rule was given a purpose."""
    if not models_are_saved and not any(run.overrides.keys() & PURPOSES for run in records):
        return []
    return shipped_tables(distinctly_named(records))


def evaluation_table(metrics: Mapping[str, float], counts: Mapping[str, int]) -> Table:
    """Tabulate what `evaluate` found, with those of its counts that are not 0."""
    rows: list[list[Cell]] = [[name, Number(value, 4)] for name, value in metrics.items()]
    text = [f"{name.replace('_', ' ').capitalize()}: {n}" for name, n in counts.items() if n]
    return Table(["metric", "value"], rows, text=text)


def plan_json(
    states: Mapping[Task, str], to_fetch: Mapping[tuple[str, str], str]
) -> list[dict[str, Any]]:
    """List a dry run's tasks.

    `to_fetch` says what some datasets and methods still lack. Their runs cannot be planned yet, so
    each such pair gets one entry.
    """
    rows: list[tuple[Any, ...]] = []
    for task, state in states.items():
        names, options = (task.data.name, task.method.name), task.options
        condition = spell_condition(options.condition) or None
        rows.append((*names, options.protocol, options.seed, task.fold, state, condition))
    for (dataset, method), lacking in to_fetch.items():
        state = f"to run: the {lacking} will be fetched"
        rows.append((dataset, method, None, None, None, state, None))
    return [dict(zip(_PLAN_KEYS, row, strict=True)) for row in rows]


def plan_table(planned: Sequence[Mapping[str, Any]]) -> Table:
    """Tabulate what `plan_json` lists. Conditions get a column only if there are any."""
    has_conditions = any(task["condition"] for task in planned)
    keys = [key for key in _PLAN_KEYS if key != "condition" or has_conditions]
    rows: list[list[Cell]] = []
    for task in planned:
        rows.append(
            [Number(task[key]) if key in ("seed", "fold") else task[key] or "" for key in keys]
        )
    done = sum(task["state"] == "done" for task in planned)
    return Table(keys, rows, text=[f"{done} done, {len(planned) - done} to run."], key_columns=2)


def repeating_command(run: Record) -> str | None:
    """Write the command that repeats this run and its other folds. It has files' names only."""
    # No command can name an estimator that was given as an object.
    if run.protocol == EXTERNAL or f"<{run.method}>" in run.code:
        return None
    words = ["mlbench", "run", "--method", run.specification]
    words += run.dataset_arguments or ["--dataset", run.dataset]
    options = {"protocol": run.protocol, "seed": run.seed, "folds": run.folds} | run.overrides
    for name, value in options.items():
        if value is not None:
            words.append(f"--{name.replace('_', '-')}={value}")
    words += [f"--metric={name}" for name in run.metrics if name not in ALL_METRICS]
    return shlex.join(words)


def _status(runs: Sequence[Record]) -> str:
    return next((run.status for run in runs if run.status != "ok"), "ok")


def _chosen(runs: Sequence[Record]) -> str:
    """Say what the search chose, or why there is nothing to say."""
    if _status(runs) != "ok":
        return _status(runs)
    choices = set()
    for run in runs:
        choices.add(", ".join(f"{name}={run.parameters[name]}" for name in run.searched))
    if len(choices) > 1:
        return f"differs by {'run' if runs[0].seed != runs[-1].seed else 'fold'}"
    return choices.pop()
