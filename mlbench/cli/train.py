"""mlbench train"""

from typing import Any

import click

from mlbench.cli.options import (
    PATH,
    format_option,
    interrupted_by_sigterm,
    mirror_option,
    reading_flags,
    training_options,
)


@click.command()
@click.option(
    "--method",
    "-m",
    "methods",
    metavar="METHOD",
    multiple=True,
    required=True,
    help="One method or module:Class, with any settings: lrml:theta=2,C=0.01.",
)
@click.option(
    "--dataset",
    "-d",
    "datasets",
    metavar="NAME|PATH",
    multiple=True,
    required=True,
    help="One dataset or file. Any test rows score the model.",
)
@click.option(
    "--out", type=PATH, metavar="FILE.model", required=True, help="Where to write the model."
)
@training_options
@click.option(
    "--fit-test", is_flag=True, help="Learn from the test rows too, and score the model in folds."
)
@click.option(
    "--folds",
    metavar="K",
    help="The model's scores come from K folds, unless test rows give them.  [default: 5]",
)
@click.option("--seed", metavar="N", help="Seeds the folds and the method.  [default: 0]")
@click.option(
    "--runs",
    type=PATH,
    metavar="DIR",
    help="Store the records here, and reuse the folds that `run` has finished.",
)
@click.option(
    "--jobs", "-j", metavar="N", help="Do N folds at once; -1 is one a core.  [default: 1]"
)
@reading_flags
@mirror_option
@format_option
def train(
    methods: tuple[str, ...],
    datasets: tuple[str, ...],
    test: str | None,
    mirror: str | None,
    output_format: str,
    **flags: Any,
) -> None:
    """Tune and fit a method, and write one model.

    If the data has test rows, the model never learns from them, and is scored on them. Otherwise
    it learns from all the rows, and has the scores that the same training gets in cross-validation.
    `predict` applies it, and `inspect` and `check` read its scores.
    """
    from mlbench.api.messages import tell
    from mlbench.api.train import TrainToFileOptions, train_to_file
    from mlbench.cli.output import show
    from mlbench.data.names import expand_names
    from mlbench.data.readers.options import Reading
    from mlbench.methods.spec import parse_methods
    from mlbench.reports.tables.shipped import model_json, model_tables
    from mlbench.runs.options.entry import entries_of
    from mlbench.runs.options.models import Execution

    options, execution = TrainToFileOptions.from_flags(flags), Execution.from_flags(flags)
    entries = entries_of(expand_names(datasets), Reading.from_flags(flags), test)
    with interrupted_by_sigterm():
        model, records = train_to_file(entries, parse_methods(methods), options, execution, mirror)
    show(model_tables(model, records), model_json(model, records), output_format)
    tell(f"Wrote {options.out}. `mlbench inspect` shows where it fails.")
