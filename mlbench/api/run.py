"""Running a benchmark."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.files.replacing import protecting_inputs
from mlbench._utils.files.writing import expand_home
from mlbench._utils.options import Name, OptionsModel, Some
from mlbench._utils.wording import option
from mlbench.api.datasets import fetch_named, sources_of
from mlbench.api.experiments import experiments_of_file, named_sources, run_experiments
from mlbench.api.messages import notes_at_the_end, tell
from mlbench.api.results import Results
from mlbench.data.dataset import Dataset
from mlbench.methods.objects import specs_of
from mlbench.runs.options.entry import DatasetEntry
from mlbench.runs.options.execution import Execution
from mlbench.runs.options.experiment import Experiment
from mlbench.runs.options.models import RunOptions

Data = str | os.PathLike[str] | Dataset
Levels = float | Iterable[float] | None


def run(
    methods: Any,
    datasets: Data | Iterable[Data] | None = None,
    *,
    protocol: str | Sequence[str] | None = None,
    seeds: Iterable[int] | None = None,
    folds: int | None = None,
    stratify: str | None = None,
    scale: str | None = None,
    select: str | None = None,
    threshold: str | float | None = None,
    rule_for: str | None = None,
    min_precision: float | None = None,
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
    command does. The file then gives the options from `protocol` to `train_share`, and the default
    of those from `metrics` to `save_models`. Its records go to `results/runs` unless it or `out`
    names a folder.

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
    arguments = locals()
    options, execution = RunOptions.among(arguments), Execution.among(arguments)
    with notes_at_the_end():
        if _is_experiment_file(methods):
            names = _Choice.of(datasets=datasets).datasets
            return _run_file(expand_home(os.fspath(methods)), names, options, execution)
        if datasets is None:
            raise InputError('Give datasets, such as "yeast", or an experiment file\'s path.')
        if out is None and (options.save_predictions or options.save_models):
            raise InputError(
                f"Saved models and predictions need a folder. Give {option('out', 'runs')}."
            )
        entries = [DatasetEntry(source) for source in sources_of(datasets)]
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
