"""mlbench run"""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted
from mlbench.cli.executing import execution_options, fail_if_any_failed, interrupted_by_sigterm
from mlbench.cli.loading import entry_arguments
from mlbench.cli.options import (
    DEFAULT_RUNS,
    Files,
    format_option,
    mirror_option,
    protocol_choice,
    reading_options,
    together,
    training_options,
)
from mlbench.runs.options.execution import Execution

if TYPE_CHECKING:
    from mlbench.runs.options.experiment import Experiment
    from mlbench.runs.records.record import Record

_CONDITIONS = {
    "hide_labels": "Hide this share of the training labels. Methods that take no mask see zeros.",
    "hide_positives": "Turn this share of the positive training labels into negatives.",
    "flip_labels": "Turn this share of the training labels into their opposites.",
    "train_share": "Train on this share of the training rows.",
}
_condition_options = (
    click.option(f"--{name.replace('_', '-')}", metavar="S", multiple=True, help=f"{text} Repeats.")
    for name, text in _CONDITIONS.items()
)
# An experiment file says these itself.
_IN_A_FILE = (
    *("protocol", "seeds", "folds", "stratify", "scale", "select", "threshold"),
    *("rule_for", "min_precision", *_CONDITIONS),
    *Files.__annotations__,
)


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
@training_options
@together(*_condition_options)
@click.option(
    "--metric",
    "metrics",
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
    files: Files,
    dry_run: bool,
    execution: Execution,
    mirror: str | None,
    output_format: str,
    **flags: Any,
) -> None:
    """Tune, train and score methods, and store a record of each run.

    Finished runs are skipped, so the same command goes on where it stopped. With an experiment
    file, --method and --dataset choose among its own,
    and its `compare` keys write tables and figures.
    """
    with _collector_paused():
        from mlbench.api import run as api
        from mlbench.api.progress import tell
        from mlbench.cli.output import show
        from mlbench.reports.tables.runs import plan_table
        from mlbench.runs.options.schema import read_options

    context = click.get_current_context()
    given = [each for each in context.command.params if _is_given(context, str(each.name))]
    options = read_options({name: flags[name] for name in flags if _is_given(context, name)})
    if file is None:
        parts = [_from_flags(method_texts, dataset_texts, files, options)]
    elif misplaced := [each.opts[0] for each in given if each.name in _IN_A_FILE]:
        raise InputError(f"{misplaced[0]} does not go with an experiment file. Set it in {file}.")
    else:
        parts = api.experiments_from_file(file, method_texts, dataset_texts)
    out = options.get("out") or parts[0].out or DEFAULT_RUNS
    parts = [replace(part, options={**part.options, **options, "out": out}) for part in parts]
    if has_paper := any(part.comparings for part in parts):
        from mlbench.cli import paper

        for part in parts:
            paper.check_paper(part)
    if dry_run:
        planned = api.dry_run(parts, out, execution)
        show([plan_table(planned)], planned, output_format)
        return

    with interrupted_by_sigterm():
        outcomes = [api.run_experiment(part, execution, mirror) for part in parts]
    by_part = [results.records for results, _ in outcomes]
    # Parts can share runs.
    records = list({(r.slot, r.id): r for records in by_part for r in records}.values())
    if records:
        _show_runs(records, parts, out, output_format)
    if has_paper and (method_texts or dataset_texts):
        tell("The tables and figures need the whole experiment, so none was written.")
    elif has_paper:
        for part, own in zip(parts, by_part, strict=True):
            if own:
                paper.write_paper(part, own)
    if unfetched := dict.fromkeys(name for _, names in outcomes for name in names):
        raise click.ClickException(f"Could not fetch {', '.join(unfetched)}.")
    fail_if_any_failed(records)


def _show_runs(
    records: "Sequence[Record]", parts: "Sequence[Experiment]", out: Path, output_format: str
) -> None:
    from mlbench.analysis.rules import default_metrics
    from mlbench.api.progress import tell
    from mlbench.cli.output import show
    from mlbench.reports.tables.notebook import as_text
    from mlbench.reports.tables.runs import own_scores_tables, runs_table, unrepeated_runs_tables
    from mlbench.training.model_file import model_path

    asked = list(dict.fromkeys(name for part in parts for name in part.outputs.metrics))
    saves_models, is_csv = any(part.outputs.model for part in parts), output_format == "csv"
    metrics = asked or default_metrics(records, saves_models, for_programs=is_csv)
    table = runs_table(records, metrics, for_programs=is_csv)
    others = [*unrepeated_runs_tables(records, metrics), *own_scores_tables(records, saves_models)]
    # A program that reads the other formats expects one table.
    shown = [table, *others] if output_format == "table" else [table]
    as_json = [record.to_json() for record in records] if output_format == "json" else None
    show(shown, as_json, output_format)
    if others and output_format != "table":
        click.echo(as_text(others), err=True)
    tell(f"{out} has the {counted(len(records), 'record')}.")
    models = (model_path(run.path) for run in records if run.path and run.status == "ok")
    if saves_models and (path := next(filter(Path.exists, models), None)):
        tell(f"Each model lies beside its record, as in {path}")


def _is_given(context: click.Context, name: str) -> bool:
    return context.get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE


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
    method_texts: Sequence[str], dataset_texts: Sequence[str], files: Files, options: dict[str, Any]
) -> "Experiment":
    from mlbench.methods.spec import parse_methods
    from mlbench.runs.options.experiment import Experiment

    if not method_texts:
        raise InputError(
            "Give --method, or an experiment file. `mlbench methods` lists the methods."
        )
    methods = parse_methods(method_texts)
    return Experiment.of(entry_arguments(_dataset_names(dataset_texts), files), methods, options)


def _dataset_names(texts: Sequence[str]) -> list[str]:
    from mlbench.api.progress import tell
    from mlbench.data.loading import expand_names, fetched_names

    if texts:
        return expand_names(texts)
    if fetched := fetched_names():
        tell(f"Using every fetched dataset: {', '.join(fetched)}")
        return fetched
    tell("No dataset is fetched, so using the generated suite `builtin`. See `mlbench fetch`.")
    return expand_names(["builtin"])
