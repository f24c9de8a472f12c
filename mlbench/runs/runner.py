"""Performing one task. It ends in a record, whether it succeeds, fails or is skipped."""

import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, replace
from typing import Any

from mlbench._utils.clock import processor_time, work_time
from mlbench._utils.errors import InputError, TooLargeError
from mlbench._utils.memory import exhausted
from mlbench.data.dataset import Dataset
from mlbench.data.schema import FeatureTable
from mlbench.estimator.introspection import fit_summary
from mlbench.estimator.many_labels import THOSE_THAT_SCALE
from mlbench.methods.own.code import is_library
from mlbench.methods.spec import MethodSpec
from mlbench.metrics.probabilities import reliability
from mlbench.metrics.registry import MODEL
from mlbench.notes.catching import catching_notes
from mlbench.notes.note import Note
from mlbench.notes.runs import own_method_warning
from mlbench.runs.locations import with_source
from mlbench.runs.records.files import files_of, watching_method
from mlbench.runs.records.identity import hash_test_labels, hash_test_rows, scaling_revisions
from mlbench.runs.records.predictions import describe_rows, pack_predictions
from mlbench.runs.records.record import Record
from mlbench.runs.tasks import Task
from mlbench.training.mistakes import Mistakes
from mlbench.training.model import exact_model, model_of, pack_model
from mlbench.training.protocol import Trained, train
from mlbench.training.serving_costs import file_bytes, made_up_hashes, single_row_seconds
from mlbench.training.splits import outer_split, safeguards_of
from mlbench.training.testing import Tested, score, unrepeated_scores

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
    mistakes: Mistakes | None = None


def perform(
    task: Task, data: Dataset, on_candidate: Callable[[], None] = lambda: None
) -> RunResult:
    """Train on the task's training rows, and score its test rows."""
    return perform_and_keep(task, data, on_candidate)[0]


def perform_and_keep(
    task: Task, data: Dataset, on_candidate: Callable[[], None] = lambda: None
) -> tuple[RunResult, Trained | None]:
    """Do as `perform` does, and also return the trained method if the run succeeded."""
    started, cpu_started = work_time(), processor_time()
    trained, test_rows, saved_seconds = None, None, 0.0
    # Standard output is for results, whatever a user's estimator prints.
    with catching_notes() as notes, redirect_stdout(sys.stderr):
        try:
            result, trained, test_rows, saved_seconds = _train_and_test(task, data, on_candidate)
        except TooLargeError as error:
            skipped = task.record(
                "skipped", error=_why_skipped(task, error), files=files_of(task.method)
            )
            result = RunResult(skipped)
        # Whatever one method does, the others must still run.
        except (Exception, SystemExit) as error:
            result = failed(task, error)

    # Encoding counts even if it was done earlier, as it does in the times of training and scoring.
    record = replace(
        result.record,
        warnings=list(dict.fromkeys(_as_recorded(note, task) for note in notes)),
        seconds=round(work_time() - started + saved_seconds, 3),
        cpu_seconds=round(processor_time() - cpu_started + saved_seconds, 3),
    )
    result = replace(result, record=record)
    if trained is not None and test_rows is not None:
        with redirect_stdout(sys.stderr):
            result = _with_serving_costs(result, task, trained, data, test_rows)
    return result, trained


def _with_serving_costs(
    result: RunResult, task: Task, trained: Trained, data: Dataset, test_rows: FeatureTable
) -> RunResult:
    """Record what the run's model would cost a service. Whatever cannot be measured is left out."""
    record = result.record
    hashes = made_up_hashes(len(trained.training))
    model = exact_model(trained, data, provenance(record), [record.to_json()], hashes)
    # The user's method may refuse a single row, or have a state that no file can hold.
    with suppress(Exception, SystemExit):
        # A run takes its vectors from the cache, and loading their encoder would take seconds.
        if model.encoder is None:
            schema = model.schema
            if test_rows.schema != schema:
                test_rows = test_rows.with_columns([*schema.names, *schema.texts])
            seconds = single_row_seconds(model, test_rows)
            record = replace(record, single_row_seconds=round(seconds, 6))
    with suppress(Exception, SystemExit):
        if result.model is not None:
            record = replace(record, model_bytes=len(result.model))
        elif task.method.can_be_saved:
            record = replace(record, model_bytes=file_bytes(model))
    return replace(result, record=record)


def _why_skipped(task: Task, error: TooLargeError) -> str:
    """Give the limit and, if the labels may be to blame, the methods that have none on them."""
    method = task.method
    if task.options.top_k is None or method.method.build(method.fixed).scales_to_many_labels:
        return str(error)
    return f"{str(error).removesuffix(THOSE_THAT_SCALE).strip()} {THOSE_THAT_SCALE}"


def _train_and_test(
    task: Task, data: Dataset, on_candidate: Callable[[], None]
) -> tuple[RunResult, Trained, FeatureTable, float]:
    """Also return the test rows, and the seconds that the cache of vectors has saved."""
    options = task.training_options
    training, test = outer_split(data, task.folds, task.fold, options.seed, options.stratify)

    with watching_method(task.method):
        trained = train(task.method, training, options, on_candidate)
        tested = score(trained, test, options, is_fold=task.folds is not None)
        outcome = _outcome(trained, tested)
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

    model = None
    if task.saves_model:
        runs = [with_source(record, task.data).to_json()]
        model = pack_model(model_of(trained, data, provenance(record), runs))
    predictions = None
    if task.outputs.predictions:
        predictions = _predictions_file(tested, test.features)
    saved_seconds = trained.saved_seconds + tested.saved_seconds
    result = RunResult(record, predictions, model, _mistakes(tested, test.features))
    return result, trained, test.features, saved_seconds


def _mistakes(tested: Tested, table: FeatureTable) -> Mistakes:
    numbers = describe_rows(table)["row_ids"]
    probabilities = tested.probabilities if "log-loss" in tested.metrics else None
    return Mistakes.of(numbers, tested.output.labels, tested.predictions[MODEL], probabilities)


def _predictions_file(tested: Tested, table: FeatureTable) -> bytes:
    real_valued = {
        "scores": tested.output.scores,
        "probabilities": tested.probabilities,
        "label_weights": tested.label_weights,
    }
    labels = tested.output.labels
    return pack_predictions(labels, real_valued, tested.predictions, describe_rows(table))


def failed(task: Task, cause: BaseException | str, seconds: float | None = None) -> RunResult:
    """Record a failure. An unexpected error keeps its type's name, as the only clue to it."""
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


def _outcome(trained: Trained, tested: Tested) -> dict[str, Any]:
    """Return the record's keys that describe the fit and its scores."""
    labels, probabilities = tested.output.labels, tested.probabilities
    # The model's rule is listed only if it is no metric's.
    rules = {
        name: rule.to_json() if trained.top_k is None else rule.to_short_json()
        for name, rule in trained.rules.items()
        if name != MODEL or rule.calibration is not None
    }
    return {
        "scale": trained.scale,
        "parameters": trained.parameters,
        "search": trained.search,
        "thresholds": rules,
        "metrics": tested.metrics,
        "counts": tested.counts,
        "labels": tested.by_label,
        "reliability": {} if probabilities is None else reliability(labels, probabilities),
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


def _as_recorded(note: Note, task: Task) -> Note:
    fields = dict(note.fields)
    for name, value in note.fields.items():
        if isinstance(value, str):
            fields[name] = _without_paths(value)
    # The user can act on a warning from a method of their own, so there it is no mere detail.
    if note.code == "library-warning" and _has_users_code(task.method):
        return own_method_warning(**fields)
    return Note(note.code, fields)


def _has_users_code(method: MethodSpec) -> bool:
    """Tell a method that the user wrote, in a file or a notebook, from a library's estimator."""
    for part in method.own_parts:
        # A library's pipeline may have a step of the user's.
        if part.function_hashes or not is_library(part.reference.partition(":")[0]):
            return True
    return False
