"""Which of a folder's records count: the newest, if what made them has not changed since."""

from collections.abc import Sequence
from pathlib import Path

from mlbench.grouping import group_by
from mlbench.methods.own.code import OwnCode, is_importable
from mlbench.methods.own.loading import look_in
from mlbench.runs.identity import our_code_hash
from mlbench.runs.record import Record


def current_runs(records: Sequence[Record]) -> list[Record]:
    """The newest record of each slot, on each dataset's newest content."""
    by_age = sorted(records, key=lambda record: record.created)
    contents = {record.dataset: record.dataset_hash for record in by_age}
    newest = {run.slot: run for run in by_age if run.dataset_hash == contents[run.dataset]}
    return list(newest.values())


def split_stale(
    runs: Sequence[Record],
) -> tuple[list[Record], list[Record]]:
    """Set apart the runs whose code has changed since: in a later run, or in the user's files."""
    our_code = our_code_hash()
    newest = {
        name: code
        for run in sorted(runs, key=lambda run: run.created)
        for name, code in run.code.items()
    }
    # Runs that all come from another version of mlbench can still be checked.
    if any(run.code.get("mlbench") == our_code for run in runs):
        newest["mlbench"] = our_code
    look_in(Path.cwd())
    newest |= {
        name: OwnCode.of(name).sha256()
        for name in newest
        if name != "mlbench" and is_importable(name)
    }
    by_state = group_by(runs, lambda run: run.code.items() <= newest.items())
    return by_state.get(True, []), by_state.get(False, [])
