"""The final fit, on all of a dataset's rows."""

import sys
import warnings
from contextlib import redirect_stdout
from typing import Any

from mlbench.datasets.dataset import Dataset
from mlbench.errors import InputError
from mlbench.memory import require_room
from mlbench.methods.params import plain_params
from mlbench.runs.runner import failed
from mlbench.runs.tasks import Task
from mlbench.training.footprint import least_memory
from mlbench.training.precision import OutOfReachWarning
from mlbench.training.protocol import Trained, train
from mlbench.training.splits import every_row
from mlbench.wording import option


def fit_final(task: Task, data: Dataset) -> tuple[Trained, list[str]]:
    """Train as the task would, but hold no row out for a test. Also return any warnings."""
    rows, labels = task.data.n_train + (task.data.n_test or 0), task.data.n_labels
    needed = least_memory(rows, 0, labels, "auto", task.data.by_time)
    require_room(f"Training on {rows:,} rows and {labels:,} labels", needed)
    with warnings.catch_warnings(record=True) as caught, redirect_stdout(sys.stderr):
        warnings.simplefilter("always")
        try:
            trained = train(task.method, every_row(data), task.training_options)
        except (Exception, SystemExit) as error:  # the method may be the user's own
            cause = failed(task, error).record.error
            raise InputError(f"{task.method.name} cannot be trained: {cause}") from error
    for each in caught:
        if each.category is OutOfReachWarning:
            raise InputError(
                f"{each.message} Lower {option('min-precision')}, or try another method."
            )
    return trained, list(dict.fromkeys(str(each.message) for each in caught))


def chosen_settings(trained: Trained) -> dict[str, Any]:
    """Return the settings that the search chose, as plain values."""
    parameters = plain_params(trained.model)
    return {name: parameters[name] for name in (trained.search or {}).get("settings", ())}
