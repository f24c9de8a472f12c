"""mlbench evaluate"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlbench.cli.loading import load_one
from mlbench.cli.options import DEFAULT_RUNS, Files, format_option, mirror_option, table_options
from mlbench.errors import InputError

if TYPE_CHECKING:
    from mlbench.datasets.formats.matrix import LabelMatrix
    from mlbench.runs.external import Truth

_FILE = click.Path(path_type=Path, dir_okay=False)
_KEYS = {
    "truth": ("truth", "ytest", "ytrue", "y", "labels"),
    "scores": ("scores", "yscore", "probabilities"),
    "predictions": ("predictions", "ypred"),
}


@click.command()
@click.option(
    "--truth",
    metavar="FILE|DATASET",
    help="The true labels: a matrix of 0 and 1, or a dataset, whose test rows are meant.",
)
@click.option("--scores", type=_FILE, help="Real scores, rows × labels, as CSV, .npy or .npz.")
@click.option("--predictions", type=_FILE, help="Predictions of 0 and 1, likewise.")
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
    "--labels", metavar="COLUMNS", help="The labels, if the truth is a dataset in a table."
)
@table_options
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
    labels: str | None,
    mirror: str | None,
    output_format: str,
    **flags: Any,
) -> None:
    """Score predictions that were made elsewhere, and perhaps store them as a run."""
    from mlbench.api.progress import tell
    from mlbench.cli.output import show
    from mlbench.datasets.paths import name_of
    from mlbench.metrics.names import parse_metrics
    from mlbench.reports.runs import evaluation_table
    from mlbench.runs.external import Submission

    if (made := scores or predictions) is None:
        raise InputError("There is nothing to evaluate. Give --scores, --predictions or both.")
    if threshold is not None and (predictions or not math.isfinite(threshold)):
        raise InputError("--threshold takes a finite number, and goes with --scores alone.")
    if any(name is not None and not name.strip() for name in (method, dataset)):
        raise InputError("--method and --dataset need a name.")
    metrics = parse_metrics(metric_texts)
    known = _truth(truth, dataset, labels, mirror, flags)
    matrices = (_matrix(scores, "scores", flags), _matrix(predictions, "predictions", flags))
    submission = Submission.of(known, *matrices, threshold)
    for note in submission.notes:
        tell(f"Note: {note}")
    found = submission.evaluate(metrics)
    shown = {name: found[name] for name in metrics or found}
    stored = None
    if method or out:
        stored = submission.store(
            out or DEFAULT_RUNS, method or name_of(made), found, seed, seconds
        )
    as_json = {"metrics": shown, "counts": found.counts, "record": stored and str(stored)}
    show([evaluation_table(shown, found.counts)], as_json, output_format)
    if stored:
        tell(f"Stored {stored}")


def _matrix(path: Path | None, kind: str, flags: dict[str, Any]) -> "LabelMatrix | None":
    from mlbench.api.progress import tell
    from mlbench.datasets.formats.matrix import read_matrix
    from mlbench.datasets.formats.options import Reading

    if path is None:
        return None
    matrix = read_matrix(path, _KEYS[kind], Reading(**flags))
    for note in matrix.source.notes:
        tell(f"Note: {note}")
    return matrix


def _truth(
    text: str | None,
    name: str | None,
    labels: str | None,
    mirror: str | None,
    flags: dict[str, Any],
) -> "Truth":
    from dataclasses import replace

    import numpy as np

    from mlbench.datasets.formats.matrix import holds_a_matrix
    from mlbench.datasets.loading import is_path
    from mlbench.datasets.paths import name_of
    from mlbench.runs.external import Truth

    if (text := text or name) is None:
        raise InputError("Give the true labels with --truth FILE, or name a --dataset.")
    matrix = None
    if is_path(text) and labels is None and holds_a_matrix(Path(text)):
        matrix = _matrix(Path(text), "truth", flags)
    if matrix is not None:
        truth = Truth.of_matrix(matrix, name_of(Path(text)))
    else:
        truth = Truth.of_dataset(load_one(text, mirror, Files(labels, **flags) if labels else None))
    name = name if name and name != text else truth.name
    if is_path(name) or not is_path(text):
        return replace(truth, name=name)
    # Under a known name, the run will stand beside ours, so it must have the same test rows.
    ours = Truth.of_dataset(load_one(name, mirror))
    if not np.array_equal(ours.labels, truth.labels):
        raise InputError(
            f"{text}: these are not the test labels of {name}, in mlbench's order of rows and "
            "labels. Give --dataset another name."
        )
    return replace(
        ours, label_names=truth.label_names or ours.label_names, row_names=truth.row_names
    )
