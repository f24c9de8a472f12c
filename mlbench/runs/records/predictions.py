"""A run's test labels, scores and predictions, kept in an .npz beside its record."""

import io
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError, require_readable
from mlbench._utils.wording import option
from mlbench.data.files.npz import read_arrays
from mlbench.data.files.sources import Source
from mlbench.data.labels import Labels
from mlbench.data.schema import FeatureTable
from mlbench.metrics.probabilities import ProbabilityMetric
from mlbench.metrics.registry import PRIMARY_METRIC, find_metric, rule_of
from mlbench.metrics.scores import ScoredRows, inverse_propensities
from mlbench.runs.records.record import EXTERNAL, Record

FORMAT_VERSION = 1


def predictions_path(record_file: Path) -> Path:
    return record_file.with_suffix(".npz")


def has_predictions(record: Record) -> bool:
    """Tell whether a run stored its predictions. A model's own records have none."""
    path = record.path
    return path is not None and path.suffix == ".json" and predictions_path(path).is_file()


def describe_rows(table: FeatureTable) -> dict[str, Array]:
    """Return the arrays of the rows' numbers and their groups' numbers.

    Predictions are shared, so they hold nothing that the user wrote: no text, and no identifier,
    which may be an address. A fold's integer `ids` are its rows' places in the whole dataset.
    """
    numbers = np.arange(1, len(table) + 1)
    if table.ids is not None and table.ids.dtype.kind == "i":
        numbers = table.ids
    arrays = {"row_ids": numbers}
    if table.groups is not None:
        arrays["groups"] = table.groups
    return arrays


def pack_predictions(
    labels: Labels,
    real: Mapping[str, Array | None],
    by_rule: Mapping[str, Array],
    rows: Mapping[str, Array],
) -> bytes:
    """Return the content of a run's file of predictions.

    `real` has the scores and the other real-valued arrays by name, `by_rule` each decision rule's
    predictions, and `rows` what `describe_rows` gave. To save room, a rule that predicts just as
    micro-F1's does is left out.
    """
    arrays: dict[str, Any] = {"format_version": FORMAT_VERSION}
    arrays["truth"] = labels.dense.astype(np.uint8)
    arrays |= {name: values for name, values in real.items() if values is not None}
    if labels.mask is not None:
        arrays["mask"] = labels.mask
    for rule, predictions in by_rule.items():
        if rule == PRIMARY_METRIC:
            arrays["predictions"] = predictions.astype(np.uint8)
        elif not np.array_equal(predictions, by_rule[PRIMARY_METRIC]):
            arrays[f"predictions.{rule}"] = predictions.astype(np.uint8)
    names = labels.names or [str(label) for label in range(labels.shape[1])]
    arrays |= {"label_names": np.array(names), **rows}
    stream = io.BytesIO()
    np.savez_compressed(stream, **arrays)
    return stream.getvalue()


def load_output(record: Record, metric: str) -> ScoredRows:
    """Return the test labels, with the matrix that the metric was computed from as the scores."""
    wanted = ["scores"]
    if rule := rule_of(metric):
        wanted = [f"predictions.{rule}", "predictions"]
    elif isinstance(find_metric(metric), ProbabilityMetric) and record.protocol != EXTERNAL:
        wanted = ["probabilities"]
    path, arrays = _read(record, "truth", "mask", "label_weights", *wanted)

    output = next((arrays[name] for name in wanted if name in arrays), None)
    if output is None or "truth" not in arrays or output.shape != arrays["truth"].shape:
        raise InputError(f"{path}: it lacks the {wanted[-1]} that {metric} needs. Run it again.")
    truth = arrays["truth"] != 0
    mask = arrays["mask"] != 0 if "mask" in arrays else None
    weights = arrays["label_weights"] if "label_weights" in arrays else inverse_propensities(truth)
    if weights.shape != truth.shape[1:] or (mask is not None and mask.shape != truth.shape):
        raise InputError(f"{path}: its arrays do not fit its labels. Run it again.")
    return ScoredRows(Labels.of(truth, mask), output, label_weights=weights)


def load_truth(record: Record) -> Array:
    """Return the test labels, rows × labels, as booleans."""
    path, arrays = _read(record, "truth")
    if "truth" not in arrays:
        raise InputError(f"{path}: it lacks the true labels. Run it again.")
    return arrays["truth"] != 0


def load_rows(record: Record, name: str, count: int) -> list[Any] | None:
    """Return the `row_ids`, `groups` or `texts` of so many rows, if they were stored.

    `row_ids` are integers. Release 0.2.0 stored the user's identifiers there, as text, and `texts`.
    """
    path, arrays = _read(record, name)
    if name not in arrays:
        return None
    with suppress(ValueError):
        cells = json.loads(arrays[name].tobytes()) if name == "texts" else arrays[name].tolist()
        if isinstance(cells, list) and len(cells) == count:
            return cells
    raise InputError(f"{path}: its {name} do not fit its rows. Run it again.")


def _read(record: Record, *names: str) -> tuple[Path, dict[str, Array]]:
    if record.path is None or not has_predictions(record):
        raise InputError(
            f"{record.label} has no stored predictions. Run it with "
            f"{option('save-predictions', True)}."
        )
    path = predictions_path(record.path)
    arrays = read_arrays(Source.of_file(path), {"format_version", *names}.__contains__)
    require_readable(str(path), int(arrays.get("format_version", 0)), FORMAT_VERSION)
    return path, arrays
