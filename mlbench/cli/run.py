"""mlbench run"""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlbench.cli.executing import Execution, execution_options, fail_if_any_failed
from mlbench.cli.loading import entries_for, load_all
from mlbench.cli.options import (
    DEFAULT_RUNS,
    Choice,
    Files,
    format_option,
    mirror_option,
    protocol_choice,
    reading_options,
)
from mlbench.errors import InputError, counted

if TYPE_CHECKING:
    from mlbench.runs.experiment import Experiment

# An experiment file says these itself.
_IN_A_FILE = ("protocols", "seeds", "folds", "scale", "select", "threshold", *Files.__annotations__)


@click.command()
@click.argument(
    "file", required=False, type=click.Path(path_type=Path), metavar="[EXPERIMENT.yaml]"
)
@click.option(
    "--method",
    "-m",
    "method_texts",
    metavar="METHOD",
    multiple=True,
    help="A method, suite or module:Class, with any settings: lrml:theta=2,C=0.01. Repeats.",
)
@click.option(
    "--dataset",
    "-d",
    "dataset_texts",
    metavar="NAME|PATH",
    multiple=True,
    help="A dataset, suite or file. Repeats.  [default: all that are fetched, else builtin]",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    help=f"Where to store the records.  [default: {DEFAULT_RUNS}]",
)
@click.option(
    "--protocol",
    "protocols",
    type=protocol_choice,
    multiple=True,
    help="Grids scaled to the data and tuned thresholds, or the LRML paper's fixed ones. Repeats.  "
    "[default: tuned]",
)
@click.option(
    "--seed",
    "seeds",
    type=click.IntRange(0, 2**32 - 1),
    metavar="N",
    multiple=True,
    help="Seeds the folds and the methods. Repeats.  [default: 0]",
)
@click.option(
    "--folds",
    type=click.IntRange(min=2),
    metavar="K",
    help="Cross-validate in K folds.  [default: the published split, else 5 folds]",
)
@click.option(
    "--scale",
    type=Choice(["auto", "columns+rows", "columns", "rows", "none"]),
    default="auto",
    show_default=True,
    help="Standardise columns, scale rows to unit length, both or neither.",
)
@click.option(
    "--select",
    metavar="METRIC",
    default="average-precision",
    show_default=True,
    help="The metric by which settings are chosen.",
)
@click.option(
    "--threshold",
    metavar="RULE",
    default="auto",
    help="One decision rule for all metrics: global, per-label, native or a number.",
)
@click.option(
    "--metric",
    "metric_texts",
    metavar="METRIC",
    multiple=True,
    help="A metric to show, such as top-10. Repeats. The standard ones are always stored.",
)
@click.option("--save-predictions", is_flag=True, help="Keep test scores and predictions.")
@click.option("--save-models", is_flag=True, help="Keep the fitted models, for `mlbench predict`.")
@click.option("--dry-run", is_flag=True, help="List what would run and what is done, and stop.")
@execution_options
@reading_options
@mirror_option
@format_option
def run(
    file: Path | None,
    method_texts: tuple[str, ...],
    dataset_texts: tuple[str, ...],
    metric_texts: tuple[str, ...],
    out: Path | None,
    save_predictions: bool,
    save_models: bool,
    dry_run: bool,
    execution: Execution,
    mirror: str | None,
    output_format: str,
    **flags: Any,
) -> None:
    """Tune, train and score methods, and store a record of each run.

    Finished runs are skipped, so the same command goes on where it stopped. With an experiment
    file, --method and --dataset choose among its own.
    """
    with _collector_paused():
        from mlbench.cli.output import show, tell
        from mlbench.metrics.names import PAPER_METRICS, parse_metrics
        from mlbench.reports.runs import runs_table
        from mlbench.runs.tasks import Keeping, distinct
        from mlbench.training.model_file import model_path

    if file is None:
        experiment = _from_flags(method_texts, dataset_texts, **flags)
    else:
        experiment = _from_file(file, method_texts, dataset_texts)
    kept = experiment.keeping
    experiment = replace(
        experiment,
        metrics=parse_metrics(metric_texts) or experiment.metrics,
        keeping=Keeping(save_predictions or kept.predictions, save_models or kept.model),
    )
    out = out or experiment.out or DEFAULT_RUNS
    unsaved = [spec.name for spec in experiment.methods if not spec.method.can_be_saved]
    if experiment.keeping.model and unsaved:
        tell(
            "Warning: only mlbench's own methods can be saved without pickle, so not "
            f"{', '.join(unsaved)}."
        )
    if dry_run:
        _rehearse(experiment, out, execution.force, output_format)
        return

    loaded, unfetched = load_all(experiment.entries, mirror)
    tasks = distinct([task for each in loaded for task in experiment.tasks(*each)])
    records = execution.complete(tasks, out)
    if records:
        table = runs_table(records, experiment.metrics or PAPER_METRICS)
        as_json = [each.to_json() for each in records] if output_format == "json" else None
        show([table], as_json, output_format)
        tell(f"{out} has the {counted(len(records), 'record')}.")
        saved = (run for task, run in zip(tasks, records, strict=True) if task.keeps_model)
        if path := next((run.path for run in saved if run.status == "ok"), None):
            tell(f"Each model lies beside its record, as in {model_path(path)}")
    if unfetched:
        raise click.ClickException(f"Could not fetch {', '.join(unfetched)}.")
    fail_if_any_failed(records)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Imports make no garbage, yet searching them for it is much of a finished grid's time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _from_flags(
    method_texts: Sequence[str],
    dataset_texts: Sequence[str],
    files: Files,
    protocols: Sequence[str],
    seeds: Sequence[int],
    folds: int | None,
    threshold: str,
    **choices: Any,
) -> "Experiment":
    from mlbench.methods.spec import parse_methods
    from mlbench.runs.experiment import Experiment
    from mlbench.training.options import parse_threshold

    if not method_texts:
        raise InputError(
            "Give --method, or an experiment file. `mlbench methods` lists the methods."
        )
    methods = parse_methods(method_texts)
    choices["threshold"] = parse_threshold(threshold)
    entries = entries_for(_dataset_names(dataset_texts), files)
    entries = [replace(entry, seeds=seeds or (0,), folds=folds) for entry in entries]
    return Experiment(entries, methods, list(protocols or ["tuned"]), choices=choices)


def _from_file(
    file: Path, method_texts: Sequence[str], dataset_texts: Sequence[str]
) -> "Experiment":
    from mlbench.analysis.naming import chosen_names
    from mlbench.datasets.loading import expand_names, is_path
    from mlbench.datasets.paths import name_of
    from mlbench.runs.experiment_file import read_experiment

    context = click.get_current_context()
    for option in context.command.params:
        source = context.get_parameter_source(str(option.name))
        if option.name in _IN_A_FILE and source == click.core.ParameterSource.COMMANDLINE:
            raise InputError(
                f"{option.opts[0]} does not go with an experiment file. Set it in {file}."
            )
    experiment = read_experiment(file, needs_all_data=not dataset_texts)
    names = [
        name_of(Path(each.name)) if is_path(each.name) else each.name for each in experiment.entries
    ]
    datasets = chosen_names("dataset", dataset_texts, names)
    methods = chosen_names("method", method_texts, (spec.name for spec in experiment.methods))
    if not datasets or not methods:
        raise InputError(f"{file} has none of those {'methods' if datasets else 'datasets'}.")
    entries = [
        each for each, name in zip(experiment.entries, names, strict=True) if name in datasets
    ]
    if dataset_texts:
        # Loading would find a bad name too, but only after the downloads.
        for entry in entries:
            with entry.placing_errors():
                expand_names([entry.name])
    specs = [spec for spec in experiment.methods if spec.name in methods]
    return replace(experiment, entries=entries, methods=specs)


def _dataset_names(texts: Sequence[str]) -> list[str]:
    from mlbench.cli.output import tell
    from mlbench.datasets.loading import expand_names, fetched_names

    if texts:
        return expand_names(texts)
    if fetched := fetched_names():
        tell(f"Using every fetched dataset: {', '.join(fetched)}")
        return fetched
    tell("No dataset is fetched, so using the generated suite `builtin`. See `mlbench fetch`.")
    return expand_names(["builtin"])


def _rehearse(experiment: "Experiment", out: Path, force: bool, output_format: str) -> None:
    """Nothing is downloaded, and nothing is written to `out`."""
    from mlbench.cli.output import show
    from mlbench.datasets.loading import needs_fetching
    from mlbench.reports.runs import plan_json, plan_table
    from mlbench.runs.ledger import Ledger
    from mlbench.runs.tasks import distinct

    absent = [entry.name for entry in experiment.entries if needs_fetching(entry.name)]
    loaded, _ = load_all([entry for entry in experiment.entries if entry.name not in absent], None)
    tasks = distinct([task for each in loaded for task in experiment.tasks(*each)])
    ledger = Ledger(out, tasks, force)
    states = {task: ledger.state(task) for task in tasks}
    planned = plan_json(states, absent, [spec.name for spec in experiment.methods])
    show([plan_table(planned)], planned, output_format)
