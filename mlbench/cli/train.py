"""mlbench train"""

from pathlib import Path
from typing import Any

import click

from mlbench._utils.errors import IncompleteError, InputError
from mlbench.cli.executing import interrupted_by_sigterm
from mlbench.cli.loading import entry_arguments
from mlbench.cli.options import (
    Files,
    format_option,
    mirror_option,
    reading_options,
    training_options,
)
from mlbench.runs.options.execution import Execution


@click.command()
@click.option(
    "--method",
    "-m",
    "method_texts",
    metavar="METHOD",
    multiple=True,
    required=True,
    help="One method or module:Class, with any settings: lrml:theta=2,C=0.01.",
)
@click.option(
    "--dataset",
    "-d",
    "dataset_texts",
    metavar="NAME|PATH",
    multiple=True,
    required=True,
    help="One dataset or file. Any test rows score the model.",
)
@click.option(
    "--out",
    "model_file",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE.model",
    required=True,
    help="Where to write the model.",
)
@training_options
@click.option(
    "--fit-test", is_flag=True, help="Learn from the test rows too, and score the model in folds."
)
@click.option(
    "--folds",
    type=click.IntRange(min=2),
    default=5,
    show_default=True,
    metavar="K",
    help="The model's scores come from K folds, unless test rows give them.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    show_default=True,
    metavar="N",
    help="Seeds the folds and the method.",
)
@click.option(
    "--runs",
    "out",
    type=click.Path(path_type=Path, file_okay=False),
    help="Store the records here, and reuse the folds that `run` has finished.",
)
@click.option(
    "--jobs",
    "-j",
    type=int,
    default=1,
    metavar="N",
    help="Do N folds at once; -1 is one a core.  [default: 1]",
)
@reading_options
@mirror_option
@format_option
def train(
    method_texts: tuple[str, ...],
    dataset_texts: tuple[str, ...],
    model_file: Path,
    fit_test: bool,
    seed: int,
    jobs: int,
    files: Files,
    mirror: str | None,
    output_format: str,
    **flags: Any,
) -> None:
    """Tune and fit a method, and write one model.

    If the data has test rows, the model never learns from them, and is scored on them. Otherwise
    it learns from all the rows, and has the scores that the same training gets in cross-validation.
    `predict` applies it, and `inspect` and `check` read its scores.
    """
    from mlbench._utils.files import kinds
    from mlbench._utils.files.replacing import require_replaceable
    from mlbench._utils.files.writing import require_writable
    from mlbench.api.datasets import fetch_missing
    from mlbench.api.progress import tell
    from mlbench.api.train import require_one_model, train_model
    from mlbench.cli.output import show
    from mlbench.data.loading import expand_names
    from mlbench.methods.spec import parse_methods
    from mlbench.reports.tables.shipped import model_json, model_tables
    from mlbench.runs.options.experiment import Experiment
    from mlbench.runs.options.schema import read_options

    if model_file.suffix != ".model":
        raise InputError(f"--out {model_file}: give a name that ends in .model.")
    names, specs = expand_names(dataset_texts), parse_methods(method_texts)
    options = read_options({**flags, "seeds": [seed]})
    experiment = Experiment.of(entry_arguments(names, files), specs, options)
    require_one_model(experiment)
    if not specs[0].can_be_saved:
        raise InputError(
            f"{specs[0].name} cannot be saved without pickle. Make it a subclass of "
            "mlbench.MultiLabelClassifier, as docs/estimators.md describes."
        )
    require_replaceable(model_file, kinds.MODEL)
    require_writable(model_file.parent)
    if fetch_missing(names, mirror):
        raise IncompleteError(f"Could not fetch {names[0]}.")
    with interrupted_by_sigterm():
        execution = Execution(jobs, in_process=jobs == 1)
        model, records = train_model(experiment, execution, fit_test)
    model.save(model_file)
    show(model_tables(model, records), model_json(model, records), output_format)
    tell(f"Wrote {model_file}. `mlbench inspect` shows each of its labels.")
