"""Running a benchmark."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import require_writable
from mlbench._utils.memory import limited_to
from mlbench._utils.wording import option
from mlbench.analysis.gathering.naming import chosen_names
from mlbench.api.arguments import as_flag, wrong_type
from mlbench.api.datasets import fetch_missing, fetch_named, load_telling, sources_of
from mlbench.api.progress import reporting, tell
from mlbench.api.results import Results
from mlbench.data.dataset import Dataset
from mlbench.data.loading import (
    expand_names,
    needs_fetching,
)
from mlbench.data.readers.paths import name_of
from mlbench.data.statistics import lack_of_labels
from mlbench.methods.own.objects import specs_of
from mlbench.reports.tables.runs import plan_json
from mlbench.runs.grid import complete
from mlbench.runs.ledger import FolderLedger, Ledger
from mlbench.runs.options.entry import DatasetEntry
from mlbench.runs.options.execution import Execution
from mlbench.runs.options.experiment import Experiment
from mlbench.runs.options.experiment_file import read_parts
from mlbench.runs.options.schema import read_options
from mlbench.runs.records.locations import remember_locations
from mlbench.runs.records.record import Record
from mlbench.runs.tasks import Task, distinct
from mlbench.training.trial import try_splits

Data = str | os.PathLike[str] | Dataset
Levels = float | Iterable[float] | None


def run(
    methods: Any,
    datasets: Data | Iterable[Data],
    *,
    protocol: str | Sequence[str] = "tuned",
    seeds: Iterable[int] = (0,),
    folds: int | None = None,
    stratify: str = "labels",
    scale: str = "auto",
    select: str = "average-precision",
    threshold: str | float = "auto",
    rule_for: str = "micro-f1",
    min_precision: float | None = None,
    hide_labels: Levels = None,
    hide_positives: Levels = None,
    flip_labels: Levels = None,
    train_share: Levels = None,
    metrics: str | Sequence[str] = (),
    out: str | os.PathLike[str] | None = None,
    save_predictions: bool = False,
    save_models: bool = False,
    force: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    timeout: float | str | None = None,
    max_memory: float | str | None = None,
    in_process: bool = False,
    progress: bool = True,
) -> Results:
    """Tune, train and score every method on every dataset, as `mlbench run` does.

    A run that fails is recorded with its cause, and the others go on.

    Parameters
    ----------
    methods : str, class, estimator, or a list or dict of them
        Text is what `--method` takes, such as `"norms"` or `"lrml:theta=2"`. An estimator may be
        defined anywhere, in a notebook too. Its settings that differ from their defaults are
        fixed, and the rest of its search space is tuned. A dict's keys name the methods.
    datasets : str, path, Dataset, or a list of them
        Text is a dataset's name, a suite or a path. One that is missing is fetched. Give a
        DataFrame, or a file whose labels have to be named, to `load_dataset` first.
    protocol : {"tuned", "paper"} or a list of both, default="tuned"
        Grids scaled to the data and tuned thresholds, or the LRML paper's fixed ones.
    seeds : list of int, default=(0,)
        Each seeds the folds and the methods of one repeat.
    folds : int, optional
        Cross-validate in this many folds. The default is the published split, or else 5 folds.
    stratify : {"labels", "pairs"}, default="labels"
        What is spread evenly over the folds, the search's included: labels, or pairs of them too.
    scale : {"auto", "by-type", "columns+rows", "columns", "rows", "none"}, default="auto"
        Scale each column by its type; or standardise columns, give rows unit length, do both or
        do neither. The default chooses from the training rows.
    select : str, default="average-precision"
        The metric by which settings are chosen, on the training rows.
    threshold : {"auto", "global", "per-label", "native"} or float, default="auto"
        One decision rule for all metrics. By default each metric has its own.
    rule_for : str, default="micro-f1"
        The metric whose rule is the model's own, by which it tags rows.
    min_precision : float, optional
        In its place, the model tags as much as keeps micro-precision at this or more.
    hide_labels : float or list of float, optional
        Hide each training label with this chance. A method that takes a mask gets it, and the
        others see zeros. Each level of this and the next three is a condition of its own.
    hide_positives : float or list of float, optional
        Turn each positive training label into a negative with this chance.
    flip_labels : float or list of float, optional
        Turn each training label into its opposite with this chance.
    train_share : float or list of float, optional
        Train on this share of the training rows.
    metrics : str or list of str, optional
        The metrics to display, such as `"top-10"`. The standard ones are always computed.
    out : str or path, optional
        A folder to store the records in, whose finished runs are not repeated. Without it, no
        result is written.
    save_predictions : bool, default=False
        Keep each run's test scores and predictions in `out`.
    save_models : bool, default=False
        Keep each run's model in `out`, for `load_model`.
    force : bool, default=False
        Repeat the runs that are finished.
    jobs : int, default=1
        How many runs to do at once; -1 is one a core.
    scheduler : str, optional
        The address of a Dask cluster to run on, which you must trust.
    timeout : float or str, optional
        Fail a run that takes longer: seconds, or text such as `"10m"`.
    max_memory : int or str, optional
        Fail a run that takes more: bytes, or text such as `"4G"`.
    in_process : bool, default=False
        Start no worker process, so that a debugger sees the run.
    progress : bool, default=True
        Show how the runs are going. Failures and warnings are shown in any case.

    Returns
    -------
    Results

    Raises
    ------
    InputError
        If an argument or a dataset is at fault. Nothing has run by then.

    Examples
    --------
    >>> import mlbench
    >>> from sklearn.linear_model import Ridge
    >>> methods = {"baseline": "prior", "ridge": Ridge(alpha=0.5)}
    >>> results = mlbench.run(methods, "digits-few", progress=False)
    >>> results.to_frame()[["method", "status", "auc"]].round(1)
         method status  auc
    0  baseline     ok  0.5
    1     ridge     ok  0.9
    """
    force, in_process = as_flag("force", force), as_flag("in_process", in_process)
    progress = as_flag("progress", progress)
    if not isinstance(scheduler, str | None):
        raise wrong_type("scheduler", "an address", scheduler)
    execution = Execution(jobs, scheduler, timeout, max_memory, force, in_process)
    options = read_options(
        {
            "protocol": protocol,
            "seeds": seeds,
            "folds": folds,
            "stratify": stratify,
            "scale": scale,
            "select": select,
            "threshold": threshold,
            "rule_for": rule_for,
            "min_precision": min_precision,
            "hide_labels": hide_labels,
            "hide_positives": hide_positives,
            "flip_labels": flip_labels,
            "train_share": train_share,
            "metrics": metrics,
            "out": out,
            "save_predictions": save_predictions,
            "save_models": save_models,
        }
    )
    if "out" in options:
        # The results must still find their files after a change of folder.
        options["out"] = options["out"].absolute()
    sources = sources_of(datasets)
    experiment = Experiment.of(
        [{"source": source} for source in sources], specs_of(methods, in_process), options
    )
    if out is None and (experiment.outputs.predictions or experiment.outputs.model):
        raise InputError(
            f"Saved models and predictions need a folder. Give {option('out', 'runs')}."
        )
    fetch_named(sources)
    return run_experiment(experiment, execution, progress=progress)[0]


def experiments_from_file(
    file: Path, method_texts: Sequence[str] = (), dataset_texts: Sequence[str] = ()
) -> list[Experiment]:
    """Read an experiment file's parts. Any texts choose among its methods and datasets, by name."""
    parts = read_parts(file, needs_all_data=not dataset_texts)
    every_dataset = (_name_of(entry) for part in parts for entry in part.entries)
    datasets = chosen_names("dataset", dataset_texts, every_dataset)
    methods = chosen_names("method", method_texts, (s.name for part in parts for s in part.methods))
    chosen = []
    for part in parts:
        entries = [entry for entry in part.entries if _name_of(entry) in datasets]
        specs = [spec for spec in part.methods if spec.name in methods]
        # Loading would find a bad name too, but only after the downloads.
        for entry in entries if dataset_texts else ():
            with entry.placing_errors():
                expand_names([str(entry.source)])
        if entries and specs:
            chosen.append(replace(part, entries=entries, methods=specs))
    if not chosen:
        raise InputError(f"{file} has none of those {'methods' if datasets else 'datasets'}.")
    return chosen


def _name_of(entry: DatasetEntry) -> str:
    return str(entry.source) if entry.path is None else name_of(Path(entry.path))


def run_experiment(
    experiment: Experiment, execution: Execution, mirror: str | None = None, progress: bool = True
) -> tuple[Results, list[str]]:
    """Return the experiment's results, and the datasets that were left out as unfetchable."""
    _warn_of_unsaved(experiment)
    names = (entry.source for entry in experiment.entries if isinstance(entry.source, str))
    unfetched = fetch_missing(names, mirror)
    entries = [each for each in experiment.entries if each.source not in unfetched]
    tasks = _plan(experiment, entries, execution)
    records = run_tasks(tasks, experiment.out, execution, progress)
    results = Results(
        records,
        experiment.out and experiment.out.absolute(),
        metrics=experiment.outputs.metrics,
        ships=experiment.outputs.model,
        datasets=list(dict.fromkeys(task.data for task in tasks)),
    )
    return results, unfetched


def run_tasks(
    tasks: Sequence[Task], out: Path | None, execution: Execution, progress: bool = True
) -> list[Record]:
    """Return a record for each task, running those that have none in `out`."""
    ledger = Ledger()
    if out is not None:
        require_writable(out)
        remember_locations(out, dict.fromkeys(task.data for task in tasks))
        ledger = FolderLedger(out, tasks, execution.force)
        for problem in ledger.damaged:
            tell(f"Warning: damaged record {problem}")
    with reporting(progress) as reporter:
        return complete(tasks, ledger, lambda runs: execution.open_backend(runs, tell), reporter)


def dry_run(parts: Sequence[Experiment], out: Path, execution: Execution) -> list[dict[str, Any]]:
    """List each run and its state. Nothing is downloaded, and nothing is written to `out`."""
    tasks: list[Task] = []
    later: list[tuple[str, str]] = []
    for part in parts:
        _warn_of_unsaved(part)
        names = (entry.source for entry in part.entries if isinstance(entry.source, str))
        absent = list(filter(needs_fetching, names))
        tasks += _plan(part, [e for e in part.entries if e.source not in absent], execution)
        later += product(absent, (spec.name for spec in part.methods))
    ledger = FolderLedger(out, tasks := distinct(tasks), execution.force)
    return plan_json({task: ledger.state(task) for task in tasks}, dict.fromkeys(later))


def _plan(
    experiment: Experiment, entries: Sequence[DatasetEntry], execution: Execution
) -> list[Task]:
    """Read each dataset in turn, so that a fault shows before any run, and let go of it."""
    tasks = []
    for entry in entries:
        with limited_to(None if execution.scheduler else execution.memory):
            data = load_telling(entry)
        tasks += plan_dataset(experiment, entry, data, execution)
        del data
    return distinct(tasks)


def plan_dataset(
    experiment: Experiment, entry: DatasetEntry, data: Dataset, execution: Execution
) -> list[Task]:
    """Plan one dataset's runs, try its splits, and warn of what they will lack."""
    tasks = experiment.tasks(entry, data)
    largest = max(tasks, key=lambda task: task.least_memory)
    # A cluster's workers judge for themselves.
    if not execution.scheduler and (cause := largest.lack_of_memory(execution.memory)):
        tell(f"Warning: {data.name}: {cause}")
    with entry.placing_errors():
        untrained = try_splits(data, tasks[0].folds, entry.seeds, tasks[0].options.stratify)
    if untrained.any():
        rows = "the training rows" if tasks[0].folds is None else "some fold's training rows"
        tell(f"Note: {data.name}: {lack_of_labels(data, untrained, rows)}")
    return tasks


def _warn_of_unsaved(experiment: Experiment) -> None:
    if not experiment.outputs.model:
        return
    if unsaved := [spec.name for spec in experiment.methods if not spec.can_be_saved]:
        tell(
            "Warning: only methods that follow mlbench's estimator contract can be saved without "
            f"pickle, so not {', '.join(unsaved)}."
        )
