"""Training the model to ship."""

import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import field_validator

from mlbench._utils.deadline import now
from mlbench._utils.errors import InputError
from mlbench._utils.files import kinds
from mlbench._utils.files.replacing import require_replaceable
from mlbench._utils.files.writing import require_writable
from mlbench._utils.memory import require_room
from mlbench._utils.options import FilePath
from mlbench._utils.wording import counted, option
from mlbench.api.datasets import (
    entries_from_python,
    fetch_missing,
    fetch_named,
    load_and_show_notes,
    require_no_failed_fetch,
)
from mlbench.api.encoders import prepare_encoders
from mlbench.api.messages import notes_at_the_end, tell, tell_notes
from mlbench.api.progress import reporting
from mlbench.api.run import Data, named_sources, plan_dataset
from mlbench.data.dataset import Dataset
from mlbench.methods.objects import specs_of
from mlbench.methods.spec import MethodSpec
from mlbench.notes.catching import catching_notes
from mlbench.notes.note import Note
from mlbench.notes.runs import folds_unused, record_damaged
from mlbench.runs.backends.gpus import turn_in_this_process
from mlbench.runs.grid import complete
from mlbench.runs.ledger import Ledger, open_ledger
from mlbench.runs.libraries import require_libraries
from mlbench.runs.locations import with_source
from mlbench.runs.options.entry import DatasetEntry
from mlbench.runs.options.experiment import Experiment
from mlbench.runs.options.models import Execution, RunOptions, TrainOptions
from mlbench.runs.records.files import watching_method
from mlbench.runs.records.record import Record
from mlbench.runs.runner import failed, perform_and_keep, provenance
from mlbench.runs.tasks import Task
from mlbench.training import protocol
from mlbench.training.kept_mistakes import KeptMistakes
from mlbench.training.mistakes import Mistakes
from mlbench.training.model import Model, model_of
from mlbench.training.options import DEFAULT_FOLDS
from mlbench.training.protocol import Trained, least_memory
from mlbench.training.splits import every_row

if TYPE_CHECKING:
    import pandas as pd


def train(
    method: Any,
    dataset: Data,
    *,
    vocabulary: "str | os.PathLike[str] | pd.DataFrame | None" = None,
    rule_for: str = "micro-f1",
    min_precision: float | None = None,
    budget: float | str | None = None,
    fit_test: bool = False,
    folds: int = DEFAULT_FOLDS,
    seed: int = 0,
    stratify: str = "labels",
    scale: str = "auto",
    select: str = "average-precision",
    threshold: str | float = "auto",
    runs: str | os.PathLike[str] | None = None,
    jobs: int = 1,
    progress: bool = True,
) -> Model:
    """Tune a method, fit it and score it, as `mlbench train` does.

    If the dataset has test rows, the model never learns from them, and its scores are on them.
    Otherwise it learns from all the rows, and its scores come from repeating the whole of that, the
    search and the decision rule included, in each fold.

    Parameters
    ----------
    method : str, class or estimator
        One method, as `run` takes it.
    dataset : str, path or Dataset
        One dataset, as `run` takes it.
    vocabulary : str, path or DataFrame, optional
        A table of the labels' texts and parents, as for `load_dataset`.
    rule_for : str, default="micro-f1"
        The metric that the model's one decision rule serves: that, `"macro-f1"`, `"example-f1"`,
        `"hamming-loss"` or `"subset-accuracy"`.
    min_precision : float, optional
        In its place, tag as much as keeps micro-precision at this or more. The model's `scores`
        have the recall that this leaves.
    budget : float or str, optional
        End with the best model found in this time: seconds, or text such as `"5m"`. Without test
        rows, the model and each fold that scores it have an equal share.
    fit_test : bool, default=False
        Learn from the test rows too. The scores then come from folds of all the rows.
    folds : int, default=5
        The number of folds that the scores come from, unless test rows give them.
    seed : int, default=0
        Seeds the folds and the method.
    stratify : {"labels", "pairs"}, default="labels"
        As for `run`.
    scale : {"auto", "by-type", "columns+rows", "columns", "rows", "none"}, default="auto"
        As for `run`.
    select : str, default="average-precision"
        The metric by which settings are chosen.
    threshold : {"auto", "global", "per-label", "native"} or float, default="auto"
        The kind of decision rule, or a score above which a label is given.
    runs : str or path, optional
        A folder to store the records in. Folds that `run` has finished there are reused.
    jobs : int, default=1
        How many folds to do at once; -1 is one a core.
    progress : bool, default=True
        Show how the work is going.

    Returns
    -------
    Model
        It has the preprocessing, the calibration, the scores and, for `inspect`, its worst
        mistakes. Nothing is saved until `save`.

    Raises
    ------
    InputError
        If an argument or the dataset is at fault, the data is past the method's limits, no
        threshold gives `min_precision`, or the `budget` is too short for one fit.

    Examples
    --------
    >>> import mlbench
    >>> data = mlbench.load_dataset("digits-few")
    >>> model = mlbench.train("ml-fro", data, min_precision=0.75, progress=False)
    >>> model.scores["micro-precision"] > 0.75
    True
    >>> model.predict_proba(data.X_test).shape
    (600, 10)
    >>> model.save("tagger.model")
    """
    options = TrainOptions.among(locals())
    execution = _for_training(Execution.of(jobs=jobs, progress=progress))
    entries = entries_from_python(dataset, vocabulary)
    experiment = _experiment(entries, specs_of(method, execution.in_process), options)
    fetch_named(named_sources([experiment]))
    with notes_at_the_end():
        model, _ = _train_model(experiment, options, execution)
    return model


class TrainToFileOptions(TrainOptions):
    """The options of `mlbench train`, which also writes the model to `out`."""

    out: FilePath

    @field_validator("out")
    @classmethod
    def _check_suffix(cls, path: Path) -> Path:
        if path.suffix != ".model":
            raise InputError(f"give a name that ends in .model, not {path}.")
        return path


def train_to_file(
    entries: Sequence[DatasetEntry],
    methods: Sequence[MethodSpec],
    options: TrainToFileOptions,
    execution: Execution,
    mirror: str | None,
) -> tuple[Model, list[Record]]:
    """Train and save a model. Whatever would stop its saving is refused before it is trained."""
    experiment = _experiment(entries, methods, options)
    if not methods[0].can_be_saved:
        raise InputError(
            f"{methods[0].name} cannot be saved without pickle. Make it a subclass of "
            "mlbench.MultiLabelClassifier, as docs/own-methods.md describes."
        )
    require_replaceable(options.out, kinds.MODEL)
    require_writable(options.out.parent)
    require_no_failed_fetch(fetch_missing(named_sources([experiment]), mirror))
    model, records = _train_model(experiment, options, _for_training(execution))
    model.save(options.out)
    return model, records


def _for_training(execution: Execution) -> Execution:
    """The model itself is fitted in this process, so its folds need workers only to go at once."""
    return execution.model_copy(update={"in_process": execution.jobs == 1})


def _experiment(
    entries: Sequence[DatasetEntry], methods: Sequence[MethodSpec], options: TrainOptions
) -> Experiment:
    """Describe the runs that score the model. Asking for the log loss has them calibrated."""
    for kind, count in (("method", len(methods)), ("dataset", len(entries))):
        if count != 1:
            raise InputError(
                f"A model has one {kind}, but that is {counted(count, kind)}. Choose one."
            )
    run_options = RunOptions(
        seeds=(options.seed,), metrics=("log-loss",), out=options.runs, **options.choices
    )
    return Experiment(entries, methods, run_options)


def _train_model(
    experiment: Experiment, options: TrainOptions, execution: Execution
) -> tuple[Model, list[Record]]:
    """Return the model of an experiment's one method and dataset, and the runs that scored it."""
    started = now()
    (entry,) = experiment.entries
    data = load_and_show_notes(entry)
    keeps_test_rows = data.has_test and not options.fit_test
    if not keeps_test_rows:
        entry = replace(entry, folds=options.folds)
    elif options.folds != DEFAULT_FOLDS:
        tell_notes([folds_unused(data.name)])
    tasks = plan_dataset(experiment, entry, data, execution)
    require_libraries(tasks, None, execution)
    prepare_encoders(tasks, execution, data, n_more_fits=0 if keeps_test_rows else 1)
    if options.budget is not None:
        # The folds' scores speak for the model only if they were given as much time as it was.
        n_fits = 1 if keeps_test_rows else len(tasks) + 1
        share = max(options.budget - (now() - started), 1e-3) / n_fits
        tasks = [task.given_seconds(share) for task in tasks]
    first = tasks[0]
    if execution.progress:
        rows = "the training rows" if keeps_test_rows else "all the rows"
        tell(f"Tuning {first.method.name} on {rows} of {data.name}.")

    subject = f"{first.method.name} on {data.name}"
    if keeps_test_rows:
        ledger = _open_ledger(tasks, options.runs)
        trained, record = _fit_and_test(first, data, ledger)
        tell_notes(record.warnings, about=subject)
        records = [record]
    else:
        # First, since what would stop it would make the folds pointless.
        trained, notes = _fit_every_row(first, data)
        tell_notes(notes, about=subject)
        ledger = _open_ledger(tasks, options.runs)
        with reporting(execution.progress) as reporter:
            records = complete(tasks, ledger, execution, reporter)
    for run in records:
        if run.status != "ok":
            raise InputError(
                f"The model could not be scored, since {run.label} ended so: {run.error}"
            )

    parameters = trained.parameters
    searched = (trained.search or {}).get("settings", ())
    about = provenance(records[0]) | {
        "run": records[0].id if keeps_test_rows else None,
        "rows": trained.counts["training_rows"],
        "chosen": {name: parameters[name] for name in searched},
    }
    runs = [with_source(run, first.data).to_json() for run in records]
    mistakes = KeptMistakes.of(Mistakes.joined([ledger.mistakes(task) for task in tasks]))
    return replace(model_of(trained, data, about, runs), mistakes=mistakes.to_json()), records


def _open_ledger(tasks: Sequence[Task], folder: Path | None) -> Ledger:
    ledger = open_ledger(folder, tasks, keeps_mistakes=True)
    tell_notes(map(record_damaged, ledger.damaged))
    return ledger


def _fit_and_test(task: Task, data: Dataset, ledger: Ledger) -> tuple[Trained, Record]:
    """Perform a run on a fixed test set in this process, and store its record in any folder."""
    if cause := task.lack_of_memory():
        raise InputError(cause)
    ledger.supersede(task)
    with turn_in_this_process(task):
        result, trained = perform_and_keep(ledger.with_stored_outputs(task), data)
    record = ledger.store(task, result)
    if trained is None:
        raise InputError(f"{task.method.name} cannot be trained: {record.error}")
    _require_precision_in_reach(record.warnings)
    return trained, record


def _fit_every_row(task: Task, data: Dataset) -> tuple[Trained, list[Note]]:
    """Train as the task would, but hold no row out for a test. Also return any warnings."""
    rows, labels = task.data.n_train + (task.data.n_test or 0), task.data.n_labels
    needed = least_memory(rows, 0, labels, "auto", task.data.by_time, top_k=task.options.top_k)
    require_room(f"Training on {rows:,} rows and {labels:,} labels", needed)
    with turn_in_this_process(task), catching_notes() as notes, redirect_stdout(sys.stderr):
        try:
            # The folds' records need what it reads, if the method keeps that and reads no more.
            with watching_method(task.method):
                trained = protocol.train(task.method, every_row(data), task.training_options)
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
