"""Accepting new scores into a baseline folder."""

from collections.abc import Sequence
from pathlib import Path

from mlbench.analysis.scores import cells, has_score, why_incomplete
from mlbench.errors import InputError, counted
from mlbench.grouping import group_by
from mlbench.runs.current import current_runs
from mlbench.runs.record import Record
from mlbench.runs.store import record_path, save_record


def update_baseline(folder: Path, stored: Sequence[Record], runs: Sequence[Record]) -> list[str]:
    """Replace the baseline's runs of each dataset and method that has new ones, and say what went.

    `stored` is all that the folder holds. The new records are written before any is removed.
    """
    old = current_runs(stored)
    if reason := _refusal(old, runs):
        raise InputError(f"The baseline was not updated, since {reason}")
    for run in runs:
        save_record(folder, run)
    # Where the file system ignores case, a file that was just written can have another spelling.
    written = {path.name: path for path in (record_path(folder, run) for run in runs)}
    replaced = cells(runs)
    for path, held in group_by(stored, lambda run: run.path).items():
        if (
            path
            and not (path.name in written and path.samefile(written[path.name]))
            and all((run.dataset, run.method) in replaced for run in held)
        ):
            path.unlink(missing_ok=True)

    notes = [f"Accepted {counted(len(runs), 'run')} into {folder}"]
    slots = {run.slot for run in runs}
    if gone := [r for r in old if (r.dataset, r.method) in replaced and r.slot not in slots]:
        notes.append(
            f"It no longer checks {counted(len(gone), 'run')} with other seeds or options, such "
            f"as {gone[0].label}, seed {gone[0].seed}."
        )
    return notes


def _refusal(old: Sequence[Record], runs: Sequence[Record]) -> str | None:
    """Say why the runs cannot be accepted. A score that vanished would never be checked again."""
    for group in group_by(runs, lambda run: run.slot[:4]).values():
        all_skipped = all(run.status == "skipped" for run in group)
        if not all_skipped and (reason := why_incomplete(group)):
            return reason
    before = {(run.slot, run.dataset_hash): run for run in old if run.status == "ok"}
    for run in runs:
        then = before.get((run.slot, run.dataset_hash))
        for metric in then.metrics if then else ():
            if then and has_score(then, metric) and not has_score(run, metric):
                loss = "is now skipped" if run.status == "skipped" else f"now has no {metric}"
                return f"{run.label} {loss}. If that is meant, delete it from the baseline first."
    return None
