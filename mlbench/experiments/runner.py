"""Planning runs, and turning each into a record whether it succeeds, fails or is skipped."""

import re
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlbench.arrays import Array, Matrix, count_missing
from mlbench.datasets.dataset import Dataset, all_rows
from mlbench.datasets.statistics import count_repeated_rows
from mlbench.errors import InputError, TooLargeError
from mlbench.experiments.options import DEFAULT_FOLDS, Options
from mlbench.experiments.protocol import INNER_FOLDS, Tested, Trained, score, train
from mlbench.experiments.provenance import library_versions, run_id
from mlbench.experiments.splits import stratified_folds
from mlbench.experiments.thresholds import PRIMARY_METRIC
from mlbench.methods.spec import MethodSpec
from mlbench.results.record import Record, timestamp
from mlbench.results.store import save_predictions, save_record

_FOLDERS_OF_A_PATH = re.compile(r"(?<![\w/.])(?:[A-Za-z]:)?(?:[/\\][^\s/\\'\"]+)+[/\\]")


@dataclass(frozen=True)
class Task:
    """One method on one split. `fold` and `folds` are None for the published split."""

    data: Dataset
    method: MethodSpec
    options: Options
    fold: int | None = None
    folds: int | None = None


def plan(
    datasets: Sequence[Dataset], methods: Sequence[MethodSpec], options: Options
) -> list[Task]:
    tasks: list[Task] = []
    for data in datasets:
        if sum(other.name == data.name for other in datasets) > 1:
            raise InputError(f"Two datasets are named '{data.name}'. Rename one file or folder.")
        folds = options.folds or (DEFAULT_FOLDS if data.Y_test is None else None)
        _require_enough_rows(data, folds)
        splits = [None] if folds is None else range(folds)
        tasks += [Task(data, each, options, fold, folds) for each in methods for fold in splits]
    return tasks


def _require_enough_rows(data: Dataset, folds: int | None) -> None:
    rows = training = len(data.Y_train)
    if folds is not None:
        rows += 0 if data.Y_test is None else len(data.Y_test)
        training = rows * (folds - 1) // folds
    if training < INNER_FOLDS or rows < (folds or 0):
        raise InputError(
            f"{data.name} has too few rows ({rows}): each fold needs a test row, and tuning "
            f"needs {INNER_FOLDS} training rows. Give more rows, or change --folds."
        )


def execute(
    task: Task,
    folder: Path,
    *,
    keep_predictions: bool = False,
    on_candidate: Callable[[], None] = lambda: None,
) -> Record:
    """Run a task and store its record in `folder`. A failure becomes a record too."""
    started, cpu_started = time.perf_counter(), time.process_time()
    arrays = None
    # Standard output is for results, whatever a user's estimator prints.
    with warnings.catch_warnings(record=True) as caught, redirect_stdout(sys.stderr):
        warnings.simplefilter("always")
        try:
            X_train, Y_train, X_test, Y_test = _split(task)
            options = task.options
            if options.scale == "auto":
                options = replace(options, scale=task.data.scale)
            trained = train(task.method, X_train, Y_train, options, on_candidate)
            tested = score(trained, X_test, Y_test, task.options)
            tested.counts["repeated_test_rows"] = count_repeated_rows(X_train, X_test)
            tested.counts["imputed_values"] = count_missing(X_train) + count_missing(X_test)
            outcome = _outcome(trained, tested)
            arrays = tested.output.scores, trained.rules[PRIMARY_METRIC].predict(tested.output)
        except TooLargeError as error:
            outcome = {"status": "skipped", "error": str(error)}
        except Exception as error:  # whatever one method does, the others must still run
            cause = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            outcome = {"status": "failed", "error": _without_paths(f"{cause}{error}")}
    record = Record(
        id=run_id(task.data, task.method, task.options, task.fold, task.folds),
        created=timestamp(),
        dataset=task.data.name,
        dataset_hash=task.data.content_hash,
        generated=task.data.generated,
        method=task.method.name,
        specification=task.method.specification,
        protocol=task.options.protocol,
        overrides=task.options.overrides(),
        seed=task.options.seed,
        fold=task.fold,
        folds=task.folds,
        warnings=list(dict.fromkeys(_without_paths(str(each.message)) for each in caught)),
        seconds=round(time.perf_counter() - started, 3),
        cpu_seconds=round(time.process_time() - cpu_started, 3),
        versions=library_versions(),
        **outcome,
    )
    if keep_predictions and arrays is not None:
        save_predictions(folder, record, *arrays)
    save_record(folder, record)
    return record


def _split(task: Task) -> tuple[Matrix, Array, Matrix, Any]:
    data = task.data
    if task.folds is None:
        return data.X_train, data.Y_train, data.X_test, data.Y_test
    X, Y = all_rows(data)
    held_out = stratified_folds(Y, task.folds, task.options.seed) == task.fold
    return X[~held_out], Y[~held_out], X[held_out], Y[held_out]


def _outcome(trained: Trained, tested: Tested) -> dict[str, Any]:
    return {
        "status": "ok",
        "scale": trained.scaler.scaling.name,
        "parameters": trained.model.get_params(),
        "search": trained.search,
        "thresholds": {name: rule.to_json() for name, rule in trained.rules.items()},
        "metrics": tested.metrics,
        "counts": tested.counts,
        "iterations": getattr(trained.model, "n_iter_", None),
        "converged": getattr(trained.model, "converged_", None),
        "sampling": getattr(trained.model, "sampling_", None),
    }


def _without_paths(message: str) -> str:
    """Keep only file names, since records are shared and paths name their owners."""
    return _FOLDERS_OF_A_PATH.sub("", message)
