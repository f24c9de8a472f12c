"""A baseline's folder: which of its records count, and accepting new ones into it.

An update writes its records where no reader looks, and then renames that one folder. Each of them
names the datasets whose earlier runs it `supersedes`, so from that instant the baseline is the new
one. The rest is tidying, which changes nothing that a reader sees, and which the next update
finishes if this one is stopped.
"""

import json
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.files.locks import alone
from mlbench._utils.files.writing import safe_file_name, write_file
from mlbench._utils.grouping import group_by
from mlbench.analysis.scores import Cell, cells, has_score, why_incomplete
from mlbench.notes import gate as say
from mlbench.notes.note import Note
from mlbench.runs.records.current import current_runs
from mlbench.runs.records.record import Record, timestamp
from mlbench.runs.records.store import (
    SUPERSEDED_FOLDER,
    UNFINISHED_FOLDER,
    load_records,
    record_path,
    write_record,
)

_ACCEPTED_FOLDER = "_accepted"


def baseline_runs(stored: Sequence[Record]) -> list[Record]:
    """Return the records of a baseline that count: those that nothing has superseded."""
    # Records that no update wrote are a folder of runs, or a baseline of release 0.2.0.
    loose = current_runs([run for run in stored if not run.supersedes])
    accepted = [run for run in stored if run.supersedes]
    updated = _update_times(stored)
    standing = [run for run in (*loose, *accepted) if not _is_superseded(run, updated)]
    return [run for runs in cells(standing).values() for run in current_runs(runs)]


def update_baseline(
    folder: Path, stored: Sequence[Record], runs: Sequence[Record], replaced: dict[Cell, str]
) -> list[Note]:
    """Make these the baseline's runs of their datasets and methods, and say what has changed.

    `stored` is all that the folder holds. For a cell whose data has a new name, `replaced` has the
    dataset that leaves the baseline.
    """
    old = baseline_runs(stored)
    if reason := _refusal(old, runs):
        raise InputError(f"The baseline was not updated, since {reason}")
    accepted = _as_accepted(runs, stored, cells(old), replaced)
    with alone(folder / ".update.lock"):
        _tidy(folder)
        _commit(folder, accepted)
        _tidy(folder)

    notes = [say.baseline_accepted(len(runs), str(folder))]
    for (dataset, _), predecessor in replaced.items():
        notes.append(say.baseline_dataset_replaced(dataset, predecessor))
    return list(dict.fromkeys(notes)) + _notes_on_earlier_runs(old, runs, accepted)


def _notes_on_earlier_runs(
    old: Sequence[Record], runs: Sequence[Record], accepted: Sequence[Record]
) -> list[Note]:
    """Say which of the baseline's runs are no longer checked, and which files it has outgrown."""
    notes = []
    updated_cells, slots = cells(runs), {run.slot for run in runs}
    in_updated_cells = [run for run in old if (run.dataset, run.method) in updated_cells]
    dropped = [run for run in in_updated_cells if run.slot not in slots]
    if dropped:
        example = f"{dropped[0].label}, seed {dropped[0].seed}"
        notes.append(say.baseline_dropped_runs(len(dropped), example))
    # An update moves only the files that an update wrote.
    update_times = _update_times(accepted)
    left = [run for run in old if not run.supersedes and _is_superseded(run, update_times)]
    if left:
        notes.append(say.baseline_kept_records(len(left), str(left[0].path)))
    return notes


def _update_times(stored: Sequence[Record]) -> dict[Cell, str]:
    """Return when runs were last accepted for each cell, or for one that took its place."""
    times: dict[Cell, str] = {}
    for run in stored:
        for dataset in run.supersedes:
            cell = dataset, run.method
            times[cell] = max(times.get(cell, ""), run.created)
    return times


def _is_superseded(run: Record, update_times: dict[Cell, str]) -> bool:
    return run.created < update_times.get((run.dataset, run.method), "")


def _as_accepted(
    runs: Sequence[Record],
    stored: Sequence[Record],
    old: dict[Cell, list[Record]],
    replaced: dict[Cell, str],
) -> list[Record]:
    """Return the records to write. A cell that would only get new times stays as it is."""
    now = timestamp(after=max((run.created for run in stored), default=""))
    accepted = []
    for (dataset, method), group in cells(runs).items():
        if _by_slot_untimed(group) == _by_slot_untimed(old.get((dataset, method), [])):
            continue
        own_names = {dataset, replaced.get((dataset, method), dataset)}
        # The records that it replaces are moved away, so it takes over what they superseded.
        inherited: set[str] = set()
        for name in own_names:
            for earlier in old.get((name, method), []):
                inherited.update(earlier.supersedes)
        names = own_names | {name for name in inherited if (name, method) not in old}
        for run in group:
            accepted.append(replace(run, created=now, supersedes=sorted(names), source={}))
    return accepted


def _by_slot_untimed(runs: Sequence[Record]) -> dict[tuple[Any, ...], str]:
    contents = {}
    for run in runs:
        stored = replace(run, created="", supersedes=[], source={}, model_bytes=None).to_json()
        untimed = {key: value for key, value in stored.items() if not key.endswith("seconds")}
        contents[run.slot] = json.dumps(untimed)
    return contents


def _commit(folder: Path, accepted: Sequence[Record]) -> None:
    """Write the records out of sight, and bring them all into view by one rename."""
    if not accepted:
        return
    unfinished = folder / UNFINISHED_FOLDER
    try:
        for run in accepted:
            # Named by its slot, it keeps its file from one update to the next, so diffs are short.
            path = record_path(unfinished, replace(run, id=json.dumps(run.slot)))
            write_record(path, run)
        unfinished.rename(folder / _ACCEPTED_FOLDER)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _tidy(folder: Path) -> None:
    """Archive the records that the last update superseded, and move its own into their places."""
    unfinished, incoming = folder / UNFINISHED_FOLDER, folder / _ACCEPTED_FOLDER
    if unfinished.exists():
        shutil.rmtree(unfinished)
    if not incoming.exists():
        return
    stored, _ = load_records([folder])
    times = _update_times(stored)
    for path, held in group_by(stored, lambda run: run.path).items():
        if path and all(run.supersedes and _is_superseded(run, times) for run in held):
            archive = folder / SUPERSEDED_FOLDER
            if not archive.exists():  # git's history has them already
                write_file(archive / ".gitignore", "*\n")
            _move(path, archive / safe_file_name(held[0].created) / path.relative_to(folder))
    for path in sorted(incoming.rglob("*.json")):
        _move(path, folder / path.relative_to(incoming))
    shutil.rmtree(incoming)


def _move(path: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    path.replace(target)


def _refusal(old: Sequence[Record], runs: Sequence[Record]) -> str | None:
    """Say why the runs cannot be accepted. A score that vanished would never be checked again."""
    by_setup = group_by(runs, lambda run: (run.dataset, run.method, run.protocol, run.variant))
    for group in by_setup.values():
        all_skipped = all(run.status == "skipped" for run in group)
        if not all_skipped and (reason := why_incomplete(group)):
            return reason
    scored = {(run.slot, run.dataset_hash): run for run in old if run.status == "ok"}
    for run in runs:
        earlier = scored.get((run.slot, run.dataset_hash))
        if earlier is None:
            continue
        for metric in earlier.metrics:
            if has_score(earlier, metric) and not has_score(run, metric):
                loss = "is now skipped" if run.status == "skipped" else f"now has no {metric}"
                return f"{run.label} {loss}. If that is meant, delete it from the baseline first."
    return None
