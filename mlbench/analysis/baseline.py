"""Accepting new scores into a baseline folder."""

from collections.abc import Sequence
from pathlib import Path

from mlbench.analysis.scores import cells, why_incomplete
from mlbench.errors import InputError
from mlbench.grouping import group_by
from mlbench.runs.record import Record
from mlbench.runs.store import record_path, save_record


def update_baseline(folder: Path, stored: Sequence[Record], runs: Sequence[Record]) -> None:
    """Replace the baseline's runs of each dataset and method that has new ones.

    `stored` is all that the folder holds. The new records are written before any is removed.
    """
    for group in group_by(runs, lambda run: run.slot[:4]).values():
        if all(run.status != "skipped" for run in group) and (reason := why_incomplete(group)):
            raise InputError(f"The baseline was not updated, since {reason}")
    for run in runs:
        save_record(folder, run)
    written = {record_path(folder, run) for run in runs}
    replaced = cells(runs)
    for path, held in group_by(stored, lambda run: run.path).items():
        if (
            path
            and path not in written
            and all((run.dataset, run.method) in replaced for run in held)
        ):
            path.unlink(missing_ok=True)
