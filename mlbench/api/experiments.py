"""Carrying experiments out: reading what was asked, planning, running, and writing the tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from mlbench._utils.errors import IncompleteError, InputError
from mlbench._utils.memory import limited_to
from mlbench._utils.wording import counted
from mlbench.analysis.gathering.naming import chosen_names
from mlbench.api.datasets import fetch_missing, load_telling
from mlbench.api.messages import tell, tell_notes
from mlbench.api.progress import reporting
from mlbench.api.results import Results
from mlbench.data.dataset import Dataset
from mlbench.data.names import expand_names, fetched_names, needs_fetching, require_existing
from mlbench.data.readers.options import Reading
from mlbench.data.readers.paths import name_of
from mlbench.data.statistics import lack_of_labels
from mlbench.methods.spec import parse_methods
from mlbench.notes.commands import (
    comparisons_not_written,
    models_not_saved,
    record_damaged,
    run_needs_more_memory,
)
from mlbench.reports.tables.runs import plan_json
from mlbench.runs.backends.choice import open_backend
from mlbench.runs.grid import complete
from mlbench.runs.ledger import FolderLedger, open_ledger
from mlbench.runs.options import DEFAULT_RUNS
from mlbench.runs.options.entry import DatasetEntry, entries_of
from mlbench.runs.options.execution import Execution
from mlbench.runs.options.experiment import Experiment
from mlbench.runs.options.experiment_file import read_parts
from mlbench.runs.options.models import GridOptions, RunOptions
from mlbench.runs.records.record import Record
from mlbench.runs.tasks import Task, distinct, plan_entry
from mlbench.training.splits import try_splits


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
        if self.unfetched:
            raise IncompleteError(f"Could not fetch {', '.join(self.unfetched)}.")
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
        return complete(tasks, ledger, partial(open_backend, execution, tell=tell), reporter)


def dry_run(parts: Sequence[Experiment], execution: Execution) -> list[dict[str, Any]]:
    """List each run and its state. Nothing is downloaded, and no record is written."""
    tasks: list[Task] = []
    after_fetching: list[tuple[str, str]] = []
    for part in parts:
        absent = list(filter(needs_fetching, named_sources([part])))
        tasks += _plan(part, execution, leaving_out=absent)
        after_fetching += product(absent, [spec.name for spec in part.methods])
    tasks = distinct(tasks)
    ledger = FolderLedger(parts[0].options.out or DEFAULT_RUNS, tasks, execution.force)
    return plan_json({task: ledger.state(task) for task in tasks}, dict.fromkeys(after_fetching))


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
            data = load_telling(entry)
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

    folds = tasks[0].folds
    with entry.placing_errors():
        untrained = try_splits(data, folds, experiment.seeds(entry), experiment.options.stratify)
    if untrained.any():
        rows = "the training rows" if folds is None else "some fold's training rows"
        tell_notes([lack_of_labels(data, untrained, rows)], about=data.name)
    return tasks
