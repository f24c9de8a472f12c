"""Training the model to ship."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted, option
from mlbench.api.arguments import as_flag, as_integer, as_path
from mlbench.api.datasets import fetch_named, load_telling, sources_of
from mlbench.api.progress import tell
from mlbench.api.run import Data, plan_dataset, run_tasks
from mlbench.methods.own.objects import specs_of
from mlbench.runs.final import chosen_settings, fit_and_test, fit_every_row
from mlbench.runs.options.execution import Execution
from mlbench.runs.options.experiment import Experiment
from mlbench.runs.options.schema import read_options
from mlbench.runs.records.locations import with_source
from mlbench.runs.records.record import Record
from mlbench.runs.runner import provenance
from mlbench.training.model import Model, model_of
from mlbench.training.options import DEFAULT_FOLDS


def train(
    method: Any,
    dataset: Data,
    *,
    rule_for: str = "micro-f1",
    min_precision: float | None = None,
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
    rule_for : str, default="micro-f1"
        The metric that the model's one decision rule serves: that, `"macro-f1"`, `"example-f1"`,
        `"hamming-loss"` or `"subset-accuracy"`.
    min_precision : float, optional
        In its place, tag as much as keeps micro-precision at this or more. The model's `scores`
        have the recall that this leaves.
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
        It has the preprocessing, the calibration and the scores. Nothing is saved until `save`.

    Raises
    ------
    InputError
        If an argument or the dataset is at fault, the data is past the method's limits, or no
        threshold gives `min_precision`.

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
    execution = Execution(jobs, in_process=jobs == 1)
    options = read_options(
        {
            "rule_for": rule_for,
            "min_precision": min_precision,
            "folds": folds,
            "seeds": [as_integer("seed", seed, 0, 2**32 - 1)],
            "stratify": stratify,
            "scale": scale,
            "select": select,
            "threshold": threshold,
        }
    )
    if runs is not None:
        options["out"] = as_path("runs", runs)
    sources = sources_of(dataset)
    specs = specs_of(method, execution.in_process)
    experiment = Experiment.of([{"source": source} for source in sources], specs, options)
    require_one_model(experiment)
    fetch_named(sources)
    fit_test, progress = as_flag("fit_test", fit_test), as_flag("progress", progress)
    return train_model(experiment, execution, fit_test, progress)[0]


def require_one_model(experiment: Experiment) -> None:
    for kind, count in (("method", len(experiment.methods)), ("dataset", len(experiment.entries))):
        if count != 1:
            raise InputError(
                f"A model has one {kind}, but that is {counted(count, kind)}. Choose one."
            )


def train_model(
    experiment: Experiment, execution: Execution, fit_test: bool = False, progress: bool = True
) -> tuple[Model, list[Record]]:
    """Return the model of an experiment's one method and dataset, and the runs that scored it."""
    (entry,) = experiment.entries
    experiment = replace(experiment, options={**experiment.options, "metrics": ["log-loss"]})
    data = load_telling(entry)
    folds = entry.folds or DEFAULT_FOLDS
    keeps_test_rows = data.X_test is not None and not fit_test
    entry = replace(entry, folds=None if keeps_test_rows else folds)
    tasks = plan_dataset(experiment, entry, data, execution)
    if keeps_test_rows and folds != DEFAULT_FOLDS:
        tell(
            f"Note: the test rows of {data.name} score the model, so {option('folds')} applies "
            f"only with {option('fit-test', True)}."
        )
    if progress:
        rows = "the training rows" if keeps_test_rows else "all the rows"
        tell(f"Tuning {tasks[0].method.name} on {rows} of {data.name}.")

    if keeps_test_rows:
        trained, record = fit_and_test(tasks[0], data, experiment.out)
        _tell_warnings(record.warnings)
        records = [record]
    else:
        # First, since what would stop it would make the folds pointless.
        trained, cautions = fit_every_row(tasks[0], data)
        _tell_warnings(cautions)
        records = run_tasks(tasks, experiment.out, execution, progress)
    if unfinished := [run for run in records if run.status != "ok"]:
        raise InputError(
            f"The model could not be scored, since {unfinished[0].label} ended so: "
            f"{unfinished[0].error}"
        )
    about = provenance(records[0]) | {
        "run": records[0].id if keeps_test_rows else None,
        "rows": trained.counts["training_rows"],
        "chosen": chosen_settings(trained),
    }
    runs = [with_source(run, tasks[0].data).to_json() for run in records]
    return model_of(trained, data, about, runs), records


def _tell_warnings(messages: Sequence[str]) -> None:
    for message in messages:
        tell(f"Warning: {message}")
