"""Refusing runs whose library cannot be loaded on this machine, before any of them starts."""

from collections.abc import Sequence
from pathlib import Path

from mlbench._utils.errors import InputError
from mlbench.methods.spec import MethodSpec
from mlbench.runs.ledger import FolderLedger
from mlbench.runs.options.models import Execution
from mlbench.runs.tasks import Task
from mlbench.solvers.trees.boosting import load_lightgbm


def unfinished(tasks: Sequence[Task], folder: Path | None, execution: Execution) -> list[Task]:
    """Return the tasks that have yet to be run into this folder."""
    if folder is None or not tasks:
        return list(tasks)
    ledger = FolderLedger(folder, tasks, execution.force)
    return [task for task in tasks if not ledger.finished(task)]


def require_libraries(tasks: Sequence[Task], folder: Path | None, execution: Execution) -> None:
    """Raise one InputError for all such runs. Those that `folder` has finished need no library."""
    if execution.scheduler:  # a cluster's workers judge for themselves
        return
    methods: dict[str, MethodSpec] = {task.method.name: task.method for task in tasks}
    boosting = {name for name, method in methods.items() if method.needs_lightgbm()}
    if not boosting:
        return
    needy = [task for task in tasks if task.method.name in boosting]
    pending = dict.fromkeys(task.method.name for task in unfinished(needy, folder, execution))
    if not pending:
        return
    try:
        load_lightgbm()
    except InputError as error:
        raise InputError(f"{error} Or leave out {' and '.join(pending)}.") from None
