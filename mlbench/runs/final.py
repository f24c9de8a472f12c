"""The fit that becomes a model: on the training rows and tested, or else on all the rows."""

import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import require_writable
from mlbench._utils.memory import require_room
from mlbench._utils.wording import option
from mlbench.data.dataset import Dataset
from mlbench.estimator.params import plain_params
from mlbench.runs.ledger import FolderLedger, Ledger
from mlbench.runs.records.locations import remember_locations
from mlbench.runs.records.method_files import watching_method
from mlbench.runs.records.record import Record
from mlbench.runs.runner import attempt, failed
from mlbench.runs.tasks import Task
from mlbench.training.footprint import least_memory
from mlbench.training.precision import OutOfReachWarning
from mlbench.training.protocol import Trained, train
from mlbench.training.splits import every_row


def fit_and_test(task: Task, data: Dataset, folder: Path | None) -> tuple[Trained, Record]:
    """Perform a run on a fixed test set in this process, and store its record in any folder."""
    if cause := task.lack_of_memory():
        raise InputError(cause)
    ledger = Ledger()
    if folder is not None:
        require_writable(folder)
        remember_locations(folder, [task.data])
        ledger = FolderLedger(folder, [task])
    ledger.supersede(task)
    done = attempt(ledger.with_stored_outputs(task), data)
    record = ledger.store(task, done.result)
    if done.trained is None:
        raise InputError(f"{task.method.name} cannot be trained: {record.error}")
    _require_precision_in_reach(done.warnings)
    return done.trained, record


def fit_every_row(task: Task, data: Dataset) -> tuple[Trained, list[str]]:
    """Train as the task would, but hold no row out for a test. Also return any warnings."""
    rows, labels = task.data.n_train + (task.data.n_test or 0), task.data.n_labels
    needed = least_memory(rows, 0, labels, "auto", task.data.by_time)
    require_room(f"Training on {rows:,} rows and {labels:,} labels", needed)
    with warnings.catch_warnings(record=True) as caught, redirect_stdout(sys.stderr):
        warnings.simplefilter("always")
        try:
            # The folds' records need what it reads, if the method keeps that and reads no more.
            with watching_method(task.method):
                trained = train(task.method, every_row(data), task.training_options)
        except (Exception, SystemExit) as error:  # the method may be the user's own
            cause = failed(task, error).record.error
            raise InputError(f"{task.method.name} cannot be trained: {cause}") from error
    _require_precision_in_reach(caught)
    return trained, list(dict.fromkeys(str(each.message) for each in caught))


def _require_precision_in_reach(caught: Sequence[warnings.WarningMessage]) -> None:
    for warning in caught:
        if warning.category is OutOfReachWarning:
            raise InputError(
                f"{warning.message} Lower {option('min-precision')}, or try another method."
            )


def chosen_settings(trained: Trained) -> dict[str, Any]:
    """Return the settings that the search chose, as plain values."""
    parameters = plain_params(trained.model)
    return {name: parameters[name] for name in (trained.search or {}).get("settings", ())}
