"""mlbench run"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlbench._utils.wording import counted
from mlbench.cli.options import (
    PATH,
    Decorator,
    execution_flags,
    format_option,
    given_flags,
    interrupted_by_sigterm,
    mirror_option,
    reading_flags,
    training_options,
)
from mlbench.runs.options import DEFAULT_RUNS

if TYPE_CHECKING:
    from mlbench.api.results import Results


def _condition(flag: str, meaning: str) -> Decorator:
    return click.option(flag, metavar="S", multiple=True, help=f"{meaning} Repeats.")


@click.command()
@click.argument("file", required=False, type=PATH, metavar="[EXPERIMENT.yaml]")
@click.option(
    "--method",
    "-m",
    "methods",
    metavar="METHOD",
    multiple=True,
    help="A method, suite or module:Class, with any settings: lrml:theta=2,C=0.01. Repeats.",
)
@click.option(
    "--dataset",
    "-d",
    "datasets",
    metavar="NAME|PATH",
    multiple=True,
    help="A dataset, suite or file. Repeats.  [default: all that are fetched, else builtin]",
)
@click.option(
    "--out",
    type=PATH,
    metavar="DIR",
    help=f"Where to store the records.  [default: {DEFAULT_RUNS}]",
)
@click.option(
    "--protocol",
    metavar="[tuned|paper]",
    multiple=True,
    help="Grids scaled to the data and tuned thresholds, or the LRML paper's fixed ones. Repeats.  "
    "[default: tuned]",
)
@click.option(
    "--seed",
    "seeds",
    metavar="N",
    multiple=True,
    help="Seeds the folds and the methods. Repeats.  [default: 0]",
)
@click.option(
    "--folds",
    metavar="K",
    help="Cross-validate in K folds.  [default: the published split, else 5 folds]",
)
@training_options
@_condition(
    "--hide-labels", "Hide this share of the training labels. Methods that take no mask see zeros."
)
@_condition("--hide-positives", "Turn this share of the positive training labels into negatives.")
@_condition("--flip-labels", "Turn this share of the training labels into their opposites.")
@_condition("--train-share", "Train on this share of the training rows.")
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
@execution_flags
@reading_flags
@mirror_option
@format_option
def run(
    file: Path | None,
    methods: tuple[str, ...],
    datasets: tuple[str, ...],
    dry_run: bool,
    mirror: str | None,
    output_format: str,
    **flags: Any,
) -> None:
    """Tune, train and score methods, and store a record of each run.

    Finished runs are skipped, so the same command goes on where it stopped. With an experiment
    file, --method and --dataset choose among its own, and its `compare` keys write tables and
    figures.
    """
    with _collector_paused():
        from mlbench.api import run as api
        from mlbench.api.messages import tell
        from mlbench.cli.output import show
        from mlbench.data.readers.options import Reading
        from mlbench.reports.tables.runs import plan_table
        from mlbench.runs.options.models import Execution, RunOptions

    given = given_flags(flags)
    options, execution = RunOptions.from_flags(given), Execution.from_flags(given)
    if file is None:
        reading = Reading.from_flags(given)
        parts = [api.experiment_of_texts(methods, datasets, options, reading, flags["test"])]
    else:
        of_reading = [name for name in given if name in (*Reading.model_fields, "test")]
        api.refuse_beside_file(file, map(Reading.spelling, of_reading))
        parts = api.experiments_of_file(file, options, methods, datasets)
    if dry_run:
        planned = api.dry_run(parts, execution)
        show([plan_table(planned)], planned, output_format)
        return

    with interrupted_by_sigterm():
        outcome = api.run_experiments(parts, execution, mirror)
    if outcome.results.records:
        _show_results(outcome.results, parts[0].options.out, output_format)
    for path in outcome.write_comparisons():
        tell(f"Wrote {path}")
    outcome.require_complete()


def _show_results(results: "Results", folder: Path | None, output_format: str) -> None:
    from mlbench.api.messages import tell
    from mlbench.api.results import first_saved_model, tables_of
    from mlbench.cli.output import show
    from mlbench.reports.tables.formats import as_text

    scores, *others = tables_of(results, for_programs=output_format == "csv")
    if output_format not in ("markdown", "latex"):  # each failure was told as it happened
        scores = replace(scores, notes=[note for note in scores.notes if note.code != "run-failed"])
    if output_format == "table":
        show([scores, *others], None, output_format)
    else:
        # A program that reads the other formats expects one table.
        show([scores], results.to_dicts() if output_format == "json" else None, output_format)
        if others:
            click.echo(as_text(others), err=True)
    tell(f"{folder} has the {counted(len(results), 'record')}.")
    if model := first_saved_model(results):
        tell(f"Each model lies beside its record, as in {model}")


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Imports make no garbage, yet searching them for it is much of a finished grid's time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
