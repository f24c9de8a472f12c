"""Running a benchmark: reading what was asked, planning, running, and writing the tables."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlbench._utils.errors import IncompleteError, InputError
from mlbench._utils.files.replacing import protecting_inputs
from mlbench._utils.files.writing import expand_home
from mlbench._utils.memory import limited_to
from mlbench._utils.options import Name, OptionsModel, Some
from mlbench._utils.wording import counted, option
from mlbench.analysis.gathering.naming import chosen_names
from mlbench.api.datasets import (
    entries_from_python,
    fetch_missing,
    fetch_named,
    lack_of_labels,
    load_and_show_notes,
    require_no_failed_fetch,
)
from mlbench.api.encoders import prepare_encoders
from mlbench.api.messages import notes_at_the_end, tell, tell_notes
from mlbench.api.progress import reporting
from mlbench.api.results import Results
from mlbench.data.dataset import Dataset
from mlbench.data.names import expand_names, fetched_names, needs_fetching, require_existing
from mlbench.data.readers.options import Reading
from mlbench.data.readers.paths import name_of
from mlbench.methods.objects import specs_of
from mlbench.methods.spec import parse_methods
from mlbench.notes.runs import (
    comparisons_not_written,
    models_not_saved,
    only_best_scores_kept,
    record_damaged,
    run_needs_more_memory,
)
from mlbench.reports.tables.runs import plan_json
from mlbench.runs.grid import complete
from mlbench.runs.ledger import FolderLedger, open_ledger
from mlbench.runs.libraries import require_libraries, unfinished
from mlbench.runs.options import DEFAULT_RUNS
from mlbench.runs.options.entry import DatasetEntry, entries_of
from mlbench.runs.options.experiment import Experiment, read_parts
from mlbench.runs.options.models import Execution, GridOptions, RunOptions
from mlbench.runs.records.record import Record
from mlbench.runs.tasks import Task, distinct, plan_entry
from mlbench.training.splits import try_splits

if TYPE_CHECKING:
    import pandas as pd

Data = str | os.PathLike[str] | Dataset
Levels = float | Iterable[float] | None


def run(
    methods: Any,
    datasets: Data | Iterable[Data] | None = None,
    *,
    vocabulary: "str | os.PathLike[str] | pd.DataFrame | None" = None,
    protocol: str | Sequence[str] | None = None,
    seeds: Iterable[int] | None = None,
    folds: int | None = None,
    stratify: str | None = None,
    scale: str | None = None,
    select: str | None = None,
    threshold: str | float | None = None,
    rule_for: str | None = None,
    min_precision: float | None = None,
    budget: float | str | None = None,
    hide_labels: Levels = None,
    hide_positives: Levels = None,
    flip_labels: Levels = None,
    train_share: Levels = None,
    metrics: str | Sequence[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    save_predictions: bool | None = None,
    save_models: bool | None = None,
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

    `run("experiment.yaml")` runs an experiment file and writes its tables and figures, as the
    command does. The file then gives the options from `vocabulary` to `train_share`, and the
    default of those from `metrics` to `save_models`. Its records go to `results/runs` unless it or
    `out` names a folder.

    Parameters
    ----------
    methods : str, class, estimator, a list or dict of them, or an experiment file's path
        Text is what `--method` takes, such as `"norms"` or `"lrml:theta=2"`. An estimator may be
        defined anywhere, in a notebook too. Its settings that differ from their defaults are
        fixed, and the rest of its search space is tuned. A dict's keys name the methods.
    datasets : str, path, Dataset, or a list of them
        Text is a dataset's name, a suite or a path. One that is missing is fetched. Give a
        DataFrame, or a file whose labels have to be named, to `load_dataset` first. Beside an
        experiment file, any names choose among its own datasets.
    vocabulary : str, path or DataFrame, optional
        A table of the labels' texts and parents, as for `load_dataset`. Every dataset gets it.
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
    budget : float or str, optional
        End with the best model found in this time: seconds, or text such as `"5m"`. Each method
        has it on each dataset and seed, and folds share it. A record's notes say what was cut.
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
    arguments = locals()
    options, execution = RunOptions.among(arguments), Execution.among(arguments)
    with notes_at_the_end():
        if _is_experiment_file(methods):
            if vocabulary is not None:
                refuse_beside_file(Path(methods), ["vocabulary"])
            names = _Choice.of(datasets=datasets).datasets
            return _run_file(expand_home(os.fspath(methods)), names, options, execution)
        if datasets is None:
            raise InputError('Give datasets, such as "yeast", or an experiment file\'s path.')
        if out is None and (options.save_predictions or options.save_models):
            raise InputError(
                f"Saved models and predictions need a folder. Give {option('out', 'runs')}."
            )
        entries = entries_from_python(datasets, vocabulary)
        experiment = Experiment(entries, specs_of(methods, execution.in_process), options)
        return run_experiments(_prepared([experiment]), execution).results


class _Choice(OptionsModel):
    datasets: Some[Name] = ()


def _is_experiment_file(methods: object) -> bool:
    if isinstance(methods, str):
        # A method's setting may name such a file too, as in `mine:Model:config=model.yaml`.
        is_yaml = methods.lower().endswith((".yaml", ".yml"))
        return is_yaml and ("=" not in methods or Path(methods).is_file())
    return isinstance(methods, os.PathLike)


def _run_file(
    file: Path, datasets: Sequence[str], options: RunOptions, execution: Execution
) -> Results:
    with protecting_inputs():
        parts = experiments_of_file(file, options, datasets=datasets)
        outcome = run_experiments(_prepared(parts), execution)
        written = outcome.write_comparisons()
    if execution.progress:
        for path in written:
            tell(f"Wrote {path}")
    return outcome.results


def _prepared(parts: Sequence[Experiment]) -> list[Experiment]:
    """Prepare experiments for a caller in Python.

    A download that fails is raised at once, where a command would go on without that dataset. The
    folder becomes absolute, so that the results still find their files after a change of folder.
    """
    fetch_named(named_sources(parts))
    prepared = []
    for part in parts:
        out = None if part.options.out is None else part.options.out.absolute()
        prepared.append(replace(part, options=part.options.model_copy(update={"out": out})))
    return prepared


@dataclass(frozen=True)
class Outcome:
    """The `results` of all the `parts`, and the datasets that could not be fetched for them."""

    parts: Sequence[Experiment]
    records_by_part: Sequence[Sequence[Record]]
    results: Results
    unfetched: Sequence[str]

    def write_comparisons(self) -> list[Path]:
        """Write the tables and figures that an experiment file asks for, and return the files."""
        files = []
        for part, records in zip(self.parts, self.records_by_part, strict=True):
            if part.comparisons and records:
                from mlbench.api.comparisons_in_file import write_comparisons

                files += write_comparisons(part, records)
        return files

    def require_complete(self) -> None:
        require_no_failed_fetch(self.unfetched)
        require_no_failures(self.results.records)


def require_no_failures(records: Sequence[Record]) -> None:
    failures = sum(record.status == "failed" for record in records)
    if failures:
        raise IncompleteError(f"{failures} of {counted(len(records), 'run')} failed.")


def experiment_of_texts(
    methods: Sequence[str],
    datasets: Sequence[str],
    options: RunOptions,
    reading: Reading,
    test: str | None,
) -> Experiment:
    """Make the experiment that a command's flags describe."""
    if not methods:
        raise InputError(
            "Give --method, or an experiment file. `mlbench methods` lists the methods."
        )
    specs = parse_methods(methods)
    entries = entries_of(expand_names(datasets or _datasets_at_hand()), reading, test)
    options = options.model_copy(update={"out": options.out or DEFAULT_RUNS})
    return Experiment(entries, specs, options)


def _datasets_at_hand() -> list[str]:
    fetched = fetched_names()
    if fetched:
        tell(f"Using every fetched dataset: {', '.join(fetched)}")
        return fetched
    tell("No dataset is fetched, so using the generated suite `builtin`. See `mlbench fetch`.")
    return ["builtin"]


def experiments_of_file(
    file: Path, options: RunOptions, methods: Sequence[str] = (), datasets: Sequence[str] = ()
) -> list[Experiment]:
    """Read an experiment file's parts. Any `methods` and `datasets` choose among its own, by name.

    The `options` may say where the records go and what is kept, and replace the file's.
    """
    refuse_beside_file(file, map(options.spelling, options.explicit(GridOptions)))
    parts = []
    for part in read_parts(file, needs_all_data=not datasets):
        replaced = {"out": part.options.out or DEFAULT_RUNS} | options.explicit()
        parts.append(replace(part, options=part.options.model_copy(update=replaced)))
        if part.comparisons:
            # Imported here, so that a file without comparisons starts sooner.
            from mlbench.api.comparisons_in_file import check_comparisons

            check_comparisons(parts[-1])
    return _chosen(file, parts, methods, datasets) if methods or datasets else parts


def refuse_beside_file(file: Path, spelt_options: Iterable[str]) -> None:
    """An experiment file alone says which runs there are, so that it can be repeated."""
    for spelt in spelt_options:
        raise InputError(f"{spelt} does not go with an experiment file. Set it in {file}.")


def _chosen(
    file: Path, parts: Sequence[Experiment], methods: Sequence[str], datasets: Sequence[str]
) -> list[Experiment]:
    all_datasets = [_name_of(entry) for part in parts for entry in part.entries]
    all_methods = [spec.name for part in parts for spec in part.methods]
    dataset_names = chosen_names("dataset", datasets, all_datasets)
    method_names = chosen_names("method", methods, all_methods)

    chosen = []
    for part in parts:
        entries = [entry for entry in part.entries if _name_of(entry) in dataset_names]
        specs = [spec for spec in part.methods if spec.name in method_names]
        # Loading would find a missing file too, but only after the downloads.
        for entry in entries:
            with entry.placing_errors():
                require_existing(str(entry.source))
        if entries and specs:
            chosen.append(replace(part, entries=entries, methods=specs, comparisons=()))
    if not chosen:
        raise InputError(f"{file} has none of those {'methods' if dataset_names else 'datasets'}.")
    if any(part.comparisons for part in parts):
        tell_notes([comparisons_not_written()])
    return chosen


def _name_of(entry: DatasetEntry) -> str:
    return str(entry.source) if entry.path is None else name_of(Path(entry.path))


def named_sources(parts: Sequence[Experiment]) -> list[str]:
    """List the names and paths of the datasets, without those that are in memory."""
    sources = [entry.source for part in parts for entry in part.entries]
    return list(dict.fromkeys(source for source in sources if isinstance(source, str)))


def run_experiments(
    parts: Sequence[Experiment], execution: Execution, mirror: str | None = None
) -> Outcome:
    """Fetch and plan all the parts, so that a fault shows before any run, and then run them."""
    unfetched = fetch_missing(named_sources(parts), mirror)
    tasks_by_part = [_plan(part, execution, leaving_out=unfetched) for part in parts]
    out = parts[0].options.out
    all_tasks = [task for tasks in tasks_by_part for task in tasks]
    require_libraries(all_tasks, out, execution)
    with_encoders = [task for task in all_tasks if task.method.inputs.encoder]
    prepare_encoders(unfinished(with_encoders, out, execution), execution)
    records_by_part = [run_tasks(tasks, out, execution) for tasks in tasks_by_part]

    # Parts can share runs. A later record has all that an earlier one has.
    records = {(run.slot, run.id): run for records in records_by_part for run in records}
    results = Results(
        list(records.values()),
        None if out is None else out.absolute(),
        metrics=list(dict.fromkeys(name for part in parts for name in part.options.metrics)),
        saves_models=any(part.options.save_models for part in parts),
        datasets=list(dict.fromkeys(task.data for tasks in tasks_by_part for task in tasks)),
    )
    return Outcome(parts, records_by_part, results, unfetched)


def run_tasks(tasks: Sequence[Task], out: Path | None, execution: Execution) -> list[Record]:
    """Return a record for each task, running those that have none in `out`."""
    ledger = open_ledger(out, tasks, execution.force)
    tell_notes(map(record_damaged, ledger.damaged))
    with reporting(execution.progress) as reporter:
        return complete(tasks, ledger, execution, reporter)


def dry_run(parts: Sequence[Experiment], execution: Execution) -> list[dict[str, Any]]:
    """List each run and its state. Nothing is downloaded, and no record is written."""
    tasks: list[Task] = []
    to_fetch: dict[tuple[str, str], str] = {}
    for part in parts:
        absent = list(filter(needs_fetching, named_sources([part])))
        waiting = [spec.name for spec in part.methods if spec.inputs.needs_download()]
        ready = [spec for spec in part.methods if spec.name not in waiting]
        if ready:
            tasks += _plan(replace(part, methods=ready), execution, leaving_out=absent)
        to_fetch |= dict.fromkeys(product(map(_name_of, part.entries), waiting), "encoder")
        to_fetch |= dict.fromkeys(product(absent, [spec.name for spec in part.methods]), "dataset")
    tasks = distinct(tasks)
    ledger = FolderLedger(parts[0].options.out or DEFAULT_RUNS, tasks, execution.force)
    return plan_json({task: ledger.state(task) for task in tasks}, to_fetch)


def _plan(experiment: Experiment, execution: Execution, leaving_out: Sequence[str]) -> list[Task]:
    """Read each dataset in turn, plan its runs, and let go of it."""
    if experiment.options.save_models:
        unsaved = [spec.name for spec in experiment.methods if not spec.can_be_saved]
        if unsaved:
            tell_notes([models_not_saved(unsaved)])
    tasks = []
    for entry in experiment.entries:
        if entry.source in leaving_out:
            continue
        with limited_to(None if execution.scheduler else execution.max_memory):
            data = load_and_show_notes(entry)
        tasks += plan_dataset(experiment, entry, data, execution)
        del data  # or two datasets would be held while the next is read
    return distinct(tasks)


def plan_dataset(
    experiment: Experiment, entry: DatasetEntry, data: Dataset, execution: Execution
) -> list[Task]:
    """Plan one dataset's runs, try its splits, and note what they will lack."""
    tasks = plan_entry(experiment, entry, data)
    if not execution.scheduler:  # a cluster's workers judge for themselves
        largest = max(tasks, key=lambda task: task.least_memory)
        if cause := largest.lack_of_memory(execution.max_memory):
            tell_notes([run_needs_more_memory(cause)], about=data.name)

    if top_k := tasks[0].options.top_k:
        tell_notes([only_best_scores_kept(len(data.label_names), top_k)], about=data.name)

    folds = tasks[0].folds
    with entry.placing_errors():
        untrained = try_splits(data, folds, experiment.seeds(entry), experiment.options.stratify)
    if untrained.any():
        rows = "the training rows" if folds is None else "some fold's training rows"
        tell_notes([lack_of_labels(data, untrained, rows)], about=data.name)
    return tasks
