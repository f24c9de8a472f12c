"""A run's test labels, scores and predictions, kept in an .npz beside its record."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mlbench.arrays import Array
from mlbench.errors import InputError, require_readable
from mlbench.io.npz import read_arrays
from mlbench.io.sources import Source
from mlbench.metrics.registry import PRIMARY_METRIC, SET_METRICS
from mlbench.runs.record import Record
from mlbench.wording import option

FORMAT_VERSION = 1


def predictions_path(record_file: Path) -> Path:
    return record_file.with_suffix(".npz")


def pack_predictions(truth: Array, scores: Array | None, by_metric: Mapping[str, Array]) -> bytes:
    """`by_metric` has each set metric's predictions. Copies of micro-F1's are left out."""
    arrays: dict[str, Any] = {"format_version": FORMAT_VERSION, "truth": truth.astype(np.uint8)}
    if scores is not None:
        arrays["scores"] = scores
    for metric, predictions in by_metric.items():
        if metric == PRIMARY_METRIC:
            arrays["predictions"] = predictions.astype(np.uint8)
        elif not np.array_equal(predictions, by_metric[PRIMARY_METRIC]):
            arrays[f"predictions.{metric}"] = predictions.astype(np.uint8)
    stream = io.BytesIO()
    np.savez_compressed(stream, **arrays)
    return stream.getvalue()


def load_output(record: Record, metric: str) -> tuple[Array, Array]:
    """Return the test labels, and the predictions or scores that the metric was computed from."""
    path = record.path and predictions_path(record.path)
    if path is None or not path.is_file():
        raise InputError(
            f"{record.label} has no stored predictions. Run it with "
            f"{option('save-predictions', True)}."
        )
    wanted = [f"predictions.{metric}", "predictions"] if metric in SET_METRICS else ["scores"]
    arrays = read_arrays(Source.of_file(path), {"format_version", "truth", *wanted}.__contains__)
    require_readable(str(path), int(arrays.get("format_version", 0)), FORMAT_VERSION)
    output = next((arrays[name] for name in wanted if name in arrays), None)
    if output is None or "truth" not in arrays or output.shape != arrays["truth"].shape:
        raise InputError(f"{path}: it lacks the {wanted[-1]} that {metric} needs. Run it again.")
    return arrays["truth"] != 0, output
