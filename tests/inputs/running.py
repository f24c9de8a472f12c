"""Small datasets and quiet runs, for the tests of what a method sees."""

import warnings
from unittest.mock import patch

import mlbench
from mlbench import Prior
from mlbench._utils.arrays import to_dense
from tests.encoders import tickets

READING = "--text=body", "--labels=tags:tags"


def halves(frame=None, n_test=30, **reading):
    """Make a dataset of tickets whose last rows are its test set."""
    frame = tickets(90) if frame is None else frame
    reading = {"text": "body", "labels": "tags:tags", "name": "tickets"} | reading
    with warnings.catch_warnings(action="ignore"):
        return mlbench.load_dataset(frame[:-n_test], test=frame[-n_test:], **reading)


def finished(methods, data, **options):
    """Run in this process, and return the records, which must all be of runs that succeeded."""
    records = mlbench.run(methods, data, in_process=True, progress=False, **options).records
    assert [run.error for run in records if run.status != "ok"] == []
    return records


def final_features(data, **inputs):
    """Return the matrix on which a method with these inputs makes its final fit."""
    with patch.object(Prior, "train", autospec=True, side_effect=Prior.train) as train:
        finished(mlbench.with_inputs("prior", **inputs), data, threshold=0.5)
    _, rows, _ = train.call_args.args
    return to_dense(rows.X)
