"""mlbench evaluate"""

import math
import warnings
from pathlib import Path

import click

from mlbench._utils.errors import InputError
from mlbench.cli.options import (
    DEFAULT_RUNS,
    Choice,
    Files,
    format_option,
    mirror_option,
    reading_options,
)

_FILE = click.Path(path_type=Path, dir_okay=False)


@click.command()
@click.option(
    "--truth",
    metavar="FILE|DATASET",
    help="The true labels: a matrix of 0 and 1, a table of tags, or a dataset's test rows.",
)
@click.option("--scores", type=_FILE, help="Real scores, rows × labels, as a table, .npy or .npz.")
@click.option("--predictions", type=_FILE, help="Predictions of 0 and 1, likewise, or tags.")
@click.option(
    "--threshold",
    type=float,
    help="Predict the labels that score above this.  [default: 0.5, if scores lie in 0 to 1]",
)
@click.option(
    "--metric",
    "metric_texts",
    metavar="METRIC",
    multiple=True,
    help="A metric to show. Repeats.  [default: all that the matrices allow]",
)
@click.option("--method", "-m", metavar="NAME", help="Store the result as a run of this name.")
@click.option(
    "--dataset",
    "-d",
    metavar="NAME",
    help="The run's dataset. If mlbench knows it, it is the truth.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    help=f"Store the run in this folder.  [default: {DEFAULT_RUNS}, if --method is given]",
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Tells repeats apart.")
@click.option("--seconds", type=click.FloatRange(0), help="The training time to record.")
@click.option(
    "--by-order",
    type=Choice(["rows", "columns"]),
    multiple=True,
    help="Take these in the order that they have, whatever their names. Repeats.",
)
@reading_options
@mirror_option
@format_option
def evaluate(
    truth: str | None,
    scores: Path | None,
    predictions: Path | None,
    threshold: float | None,
    metric_texts: tuple[str, ...],
    method: str | None,
    dataset: str | None,
    out: Path | None,
    seed: int,
    seconds: float | None,
    by_order: tuple[str, ...],
    files: Files,
    mirror: str | None,
    output_format: str,
) -> None:
    """Score predictions that were made elsewhere, and perhaps store them as a run."""
    from mlbench.api.external import read_submission, read_truth, remember_truth
    from mlbench.api.progress import tell
    from mlbench.cli.output import show
    from mlbench.data.readers.options import Reading
    from mlbench.data.readers.paths import name_of
    from mlbench.metrics.names import parse_metrics
    from mlbench.reports.tables.runs import evaluation_table

    if (made := scores or predictions) is None:
        raise InputError("There is nothing to evaluate. Give --scores, --predictions or both.")
    if threshold is not None and (predictions or not math.isfinite(threshold)):
        raise InputError("--threshold takes a finite number, and goes with --scores alone.")
    if any(name is not None and not name.strip() for name in (method, dataset)):
        raise InputError("--method and --dataset need a name.")
    metrics = parse_metrics(metric_texts)
    reading = Reading.among(vars(files))
    known = read_truth(truth, dataset, reading, files.test, mirror)
    submission = read_submission(known, scores, predictions, threshold, reading, by_order)
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = submission.evaluate(metrics)
    for each in caught:
        tell(f"Warning: {each.message}")
    shown = {name: found[name] for name in metrics or found}
    stored = None
    if method or out:
        stored = submission.store(
            out or DEFAULT_RUNS, method or name_of(made), found, seed, seconds
        )
        remember_truth(stored, truth or dataset or "", reading, files.test)
    as_json = {"metrics": shown, "counts": found.counts, "record": stored and str(stored)}
    show([evaluation_table(shown, found.counts)], as_json, output_format)
    if stored:
        tell(f"Stored {stored}")
