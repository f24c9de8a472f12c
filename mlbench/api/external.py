"""Reading the true labels, and the scores or predictions that another tool wrote."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mlbench.api.datasets import fetch_missing, load_telling
from mlbench.api.progress import tell
from mlbench.datasets.formats.matrix import LabelMatrix, holds_a_matrix, read_matrix
from mlbench.datasets.formats.options import Reading
from mlbench.datasets.loading import is_path
from mlbench.datasets.paths import name_of
from mlbench.errors import IncompleteError, InputError
from mlbench.runs.entry import DatasetEntry
from mlbench.runs.external import Submission, Truth
from mlbench.wording import option

# The names that each matrix may have in an .npz file.
_KEYS = {
    "truth": ("truth", "ytest", "ytrue", "y", "labels"),
    "scores": ("scores", "yscore", "probabilities"),
    "predictions": ("predictions", "ypred"),
}


def read_truth(source: str | None, name: str | None, reading: Reading, mirror: str | None) -> Truth:
    """Read a matrix of labels, or a dataset's test labels. `name` is the dataset of the run."""
    if (source := source or name) is None:
        raise InputError(
            f"Give the true labels with {option('truth', 'FILE')}, or name a {option('dataset')}."
        )
    if is_path(source) and reading.labels is None and holds_a_matrix(Path(source)):
        truth = Truth.of_matrix(_read_matrix(Path(source), "truth", reading), name_of(Path(source)))
    else:
        # Without labels, the other options are meant for the matrices.
        truth = _test_labels(
            DatasetEntry(source, reading=reading if reading.labels else Reading()), mirror
        )
    name = name if name and name != source else truth.name
    if is_path(name) or not is_path(source):
        return replace(truth, name=name)
    # Under a known name, the run will stand beside ours, so it must have the same test rows.
    ours = _test_labels(DatasetEntry(name), mirror)
    if not np.array_equal(ours.labels, truth.labels):
        raise InputError(
            f"{source}: these are not the test labels of {name}, in mlbench's order of rows and "
            f"labels. Give {option('dataset')} another name."
        )
    return replace(
        ours, label_names=truth.label_names or ours.label_names, row_names=truth.row_names
    )


def read_submission(
    truth: Truth,
    scores: Path | None,
    predictions: Path | None,
    threshold: float | None,
    reading: Reading,
) -> Submission:
    """Read the matrices, align them with the truth, and tell what had to be assumed."""
    submission = Submission.of(
        truth,
        _read_matrix(scores, "scores", reading) if scores else None,
        _read_matrix(predictions, "predictions", reading) if predictions else None,
        threshold,
    )
    for note in submission.notes:
        tell(f"Note: {note}")
    return submission


def _read_matrix(path: Path, kind: str, reading: Reading) -> LabelMatrix:
    matrix = read_matrix(path, _KEYS[kind], replace(reading, labels=None))
    for note in matrix.source.notes:
        tell(f"Note: {note}")
    return matrix


def _test_labels(entry: DatasetEntry, mirror: str | None) -> Truth:
    if fetch_missing([str(entry.source)], mirror):
        raise IncompleteError(f"Could not fetch {entry.source}.")
    return Truth.of_dataset(load_telling(entry))
