"""Performing one task. It ends in a record, whether it succeeds, fails or is skipped."""

import re
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

from mlbench._utils.errors import InputError, TooLargeError
from mlbench._utils.memory import exhausted
from mlbench.data.dataset import Dataset
from mlbench.estimator.convergence import fit_summary
from mlbench.estimator.params import plain_params
from mlbench.metrics.probabilities import reliability
from mlbench.metrics.registry import MODEL
from mlbench.runs.records.identity import scaling_revisions
from mlbench.runs.records.label_hashes import hash_test_labels, hash_test_rows
from mlbench.runs.records.locations import with_source
from mlbench.runs.records.method_files import files_of, watching_method
from mlbench.runs.records.predictions import describe_rows, pack_predictions
from mlbench.runs.records.record import Record
from mlbench.runs.tasks import Task
from mlbench.training.model import model_of
from mlbench.training.model_file import pack_model
from mlbench.training.protocol import Trained, train
from mlbench.training.safeguards import safeguards_of, unrepeated_scores
from mlbench.training.splits import outer_split
from mlbench.training.testing import Tested, score

# An OSError quotes its path, which doubles the backslashes of Windows.
_SEPARATOR = r"(?:/|\\\\?)"
_FOLDERS_OF_A_PATH = re.compile(
    rf"(?<![\w/.])(?:[A-Za-z]:)?(?:{_SEPARATOR}[^\s/\\'\"]+)+{_SEPARATOR}"
)


@dataclass(frozen=True)
class RunResult:
    """A record, and the content of the files that go beside it."""

    record: Record
    predictions: bytes | None = None
    model: bytes | None = None


@dataclass(frozen=True)
class Attempt:
    """A run's result, with what stays in this process: the fitted method and the warnings."""

    result: RunResult
    trained: Trained | None
    warnings: list[warnings.WarningMessage]


def perform(
    task: Task, data: Dataset, on_candidate: Callable[[], None] = lambda: None
) -> RunResult:
    return attempt(task, data, on_candidate).result


def attempt(task: Task, data: Dataset, on_candidate: Callable[[], None] = lambda: None) -> Attempt:
    """Train on the task's training rows, and score its test rows."""
    started, cpu_started = time.perf_counter(), time.process_time()
    options = task.training_options
    trained, model = None, None
    # Standard output is for results, whatever a user's estimator prints.
    with warnings.catch_warnings(record=True) as caught, redirect_stdout(sys.stderr):
        warnings.simplefilter("always")
        try:
            training, test = outer_split(
                data, task.folds, task.fold, options.seed, options.stratify
            )
            with watching_method(task.method):
                trained = train(task.method, training, options, on_candidate)
                tested = score(trained, test, options)
                outcome = _outcome(trained, tested, data.label_names, task.folds is not None)
                unrepeated = unrepeated_scores(data, task.folds, tested)
            record = task.record(
                "ok",
                test_labels_hash=hash_test_labels(data, task.folds),
                test_rows_hash=hash_test_rows(data) if task.folds is None else None,
                split_by=_split_by(data),
                safeguards=safeguards_of(data, task.folds),
                unrepeated=unrepeated,
                files=files_of(task.method),
                **outcome,
            )
            record = replace(record, revisions=record.revisions | scaling_revisions(trained.scale))
            # The user's estimator may hold something that cannot be saved.
            if task.saves_model:
                runs = [with_source(record, task.data).to_json()]
                model = pack_model(model_of(trained, data, provenance(record), runs))
        except TooLargeError as error:
            record = task.record("skipped", error=str(error), files=files_of(task.method))
        # Whatever one method does, the others must still run.
        except (Exception, SystemExit) as error:
            record = failed(task, error).record
    record = replace(
        record,
        warnings=list(dict.fromkeys(_without_paths(str(each.message)) for each in caught)),
        seconds=round(time.perf_counter() - started, 3),
        cpu_seconds=round(time.process_time() - cpu_started, 3),
    )
    if record.status != "ok":
        return Attempt(RunResult(record), None, caught)
    predictions = None
    if task.outputs.predictions:
        predictions = pack_predictions(
            tested.output.truth,
            {
                "scores": tested.output.scores,
                "probabilities": tested.probabilities,
                "label_weights": tested.label_weights,
            },
            tested.predictions,
            data.label_names,
            describe_rows(test.features),
            tested.output.mask,
        )
    return Attempt(RunResult(record, predictions, model), trained, caught)


def failed(task: Task, cause: BaseException | str, seconds: float | None = None) -> RunResult:
    if isinstance(cause, SystemExit):
        cause = f"The method exited with status {cause.code!r}, by calling sys.exit."
    elif isinstance(cause, MemoryError):
        cause = exhausted(cause)
    kind = "" if isinstance(cause, InputError | str) else f"{type(cause).__name__}: "
    return RunResult(task.record("failed", error=_without_paths(f"{kind}{cause}"), seconds=seconds))


def provenance(record: Record) -> dict[str, Any]:
    """Say what made a model."""
    return {
        "run": record.id,
        "dataset": record.dataset,
        "method": record.method,
        "versions": record.versions,
    }


def _split_by(data: Dataset) -> list[str]:
    columns = {"group": data.tables[0].groups, "time": data.tables[0].times}
    return [role for role, cells in columns.items() if cells is not None]


def _outcome(
    trained: Trained, tested: Tested, label_names: Sequence[str], is_fold: bool
) -> dict[str, Any]:
    truth, mask, probabilities = tested.output.truth, tested.output.mask, tested.probabilities
    # The model's rule is listed only if it is no metric's.
    rules = {
        name: rule.to_json()
        for name, rule in trained.rules.items()
        if name != MODEL or rule.calibration is not None
    }
    return {
        "scale": trained.scale,
        "parameters": plain_params(trained.model),
        "search": trained.search,
        "thresholds": rules,
        "metrics": tested.metrics,
        "counts": tested.counts,
        "labels": tested.label_counts(label_names, is_fold),
        "reliability": {} if probabilities is None else reliability(truth, probabilities, mask),
        "train_seconds": round(trained.seconds, 3),
        "search_seconds": round(trained.seconds - trained.fit_seconds, 6),
        "fit_seconds": round(trained.fit_seconds, 6),
        "masked": trained.masked,
        "predict_seconds": round(tested.seconds, 6),
        **fit_summary(trained.model),
    }


def _without_paths(message: str) -> str:
    """Keep only file names, since records are shared and paths name their owners."""
    return _FOLDERS_OF_A_PATH.sub("", message)
