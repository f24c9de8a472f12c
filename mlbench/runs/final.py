"""The fit that becomes a model: on the training rows and tested, or else on all the rows."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.memory import require_room
from mlbench._utils.wording import option
from mlbench.data.dataset import Dataset
from mlbench.estimator.introspection import plain_params
from mlbench.notes.catching import catching_notes
from mlbench.notes.note import Note
from mlbench.runs.ledger import open_ledger
from mlbench.runs.records.method_files import watching_method
from mlbench.runs.records.record import Record
from mlbench.runs.runner import failed, perform_and_keep
from mlbench.runs.tasks import Task
from mlbench.training.protocol import Trained, least_memory, train
from mlbench.training.splits import every_row


def fit_and_test(task: Task, data: Dataset, folder: Path | None) -> tuple[Trained, Record]:
    """Perform a run on a fixed test set in this process, and store its record in any folder."""
    if cause := task.lack_of_memory():
        raise InputError(cause)
    ledger = open_ledger(folder, [task])
    ledger.supersede(task)
    result, trained = perform_and_keep(ledger.with_stored_outputs(task), data)
    record = ledger.store(task, result)
    if trained is None:
        raise InputError(f"{task.method.name} cannot be trained: {record.error}")
    _require_precision_in_reach(record.warnings)
    return trained, record


def fit_every_row(task: Task, data: Dataset) -> tuple[Trained, list[Note]]:
    """Train as the task would, but hold no row out for a test. Also return any warnings."""
    rows, labels = task.data.n_train + (task.data.n_test or 0), task.data.n_labels
    needed = least_memory(rows, 0, labels, "auto", task.data.by_time)
    require_room(f"Training on {rows:,} rows and {labels:,} labels", needed)
    with catching_notes() as notes, redirect_stdout(sys.stderr):
        try:
            # The folds' records need what it reads, if the method keeps that and reads no more.
            with watching_method(task.method):
                trained = train(task.method, every_row(data), task.training_options)
        except (Exception, SystemExit) as error:  # the method may be the user's own
            cause = failed(task, error).record.error
            raise InputError(f"{task.method.name} cannot be trained: {cause}") from error
    _require_precision_in_reach(notes)
    return trained, notes


def _require_precision_in_reach(notes: Sequence[Note]) -> None:
    """A run only notes that its precision is out of reach, but such a model would tag nothing."""
    for note in notes:
        if note.code == "precision-out-of-reach":
            raise InputError(f"{note} Lower {option('min-precision')}, or try another method.")


def chosen_settings(trained: Trained) -> dict[str, Any]:
    """Return the settings that the search chose, as plain values."""
    parameters = plain_params(trained.model)
    return {name: parameters[name] for name in (trained.search or {}).get("settings", ())}
