"""A run's test labels, scores and predictions, kept in an .npz beside its record.

Where every label has a score, the matrices are plain arrays. Where each row has only its best few,
they are CSR matrices, the truth too, and the file has a later format version.
"""

import io
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench._utils.errors import InputError, require_readable
from mlbench._utils.wording import option
from mlbench.data.files.npz import CSR_PARTS, read_arrays, take_csr, write_npz
from mlbench.data.files.sources import Source
from mlbench.data.hierarchy import Hierarchy
from mlbench.data.labels import Labels, nonzero_cells
from mlbench.data.schema import FeatureTable
from mlbench.metrics.probabilities import ProbabilityMetric
from mlbench.metrics.registry import PRIMARY_METRIC, find_metric, rule_of
from mlbench.metrics.scores import ScoredRows, inverse_propensities
from mlbench.runs.records.record import EXTERNAL, Record

FORMAT_VERSION = 2
# Files without sparse matrices keep the first version, which every release can read.
DENSE_FORMAT_VERSION = 1

_LABEL_KEYS = ("truth", "mask", "unknown", "label_parents", "label_texts")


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
    real: Mapping[str, Matrix | None],
    by_rule: Mapping[str, Matrix],
    rows: Mapping[str, Array],
) -> bytes:
    """Return the content of a run's file of predictions.

    `real` has the scores and the other real-valued arrays by name, `by_rule` each decision rule's
    predictions, and `rows` what `describe_rows` gave. To save room, a rule that predicts just as
    micro-F1's does is left out. A sparse matrix keeps its stored zeros.
    """
    outputs = {name: values for name, values in real.items() if values is not None}
    tags = _distinct_tags(by_rule)
    names = labels.names or [str(label) for label in range(labels.shape[1])]
    arrays: dict[str, Any] = {**outputs, **_describe_labels(labels), **rows}
    stream = io.BytesIO()
    if any(map(sparse.issparse, [*outputs.values(), *tags.values()])):
        arrays |= {"truth": labels.present, **tags, "label_names": _as_json(names)}
        if labels.unknown is not None:
            arrays["unknown"] = labels.unknown
        write_npz(stream, {"format_version": FORMAT_VERSION, **arrays}, compressed=True)
    else:
        for name, marks in {"truth": labels.present, **tags}.items():
            arrays[name] = to_dense(marks).astype(np.uint8)
        arrays["label_names"] = np.array(names)
        if labels.mask is not None:
            arrays["mask"] = labels.mask
        np.savez_compressed(stream, format_version=DENSE_FORMAT_VERSION, **arrays)
    return stream.getvalue()


def _distinct_tags(by_rule: Mapping[str, Matrix]) -> dict[str, Matrix]:
    """Name the predictions of micro-F1's rule, and those of the rules that differ from it."""
    tags = {}
    for rule, predictions in by_rule.items():
        if rule == PRIMARY_METRIC:
            tags["predictions"] = predictions
        elif not same_marks(predictions, by_rule[PRIMARY_METRIC]):
            tags[f"predictions.{rule}"] = predictions
    return tags


def same_marks(first: Matrix, second: Matrix) -> bool:
    """Tell whether two matrices, dense or sparse, are nonzero in the same cells."""
    return first.shape == second.shape and not (nonzero_cells(first) != nonzero_cells(second)).nnz


def _describe_labels(labels: Labels) -> dict[str, Array]:
    """Return the arrays of the labels' texts and of their pairs of child and parent, if any."""
    arrays = {}
    if labels.texts:
        arrays["label_texts"] = _as_json(labels.texts)
    if labels.hierarchy is not None:
        arrays["label_parents"] = np.column_stack(labels.hierarchy.parents.nonzero())
    return arrays


def _as_json(texts: Sequence[str]) -> Array:
    """Return the bytes of a JSON list. An array of text would pad each to the longest."""
    return np.frombuffer(json.dumps(list(texts)).encode(), np.uint8)


def load_output(record: Record, metric: str) -> ScoredRows:
    """Return the test labels, with the matrix that the metric was computed from as the scores."""
    wanted = ["scores"]
    if rule := rule_of(metric):
        wanted = [f"predictions.{rule}", "predictions"]
    elif isinstance(find_metric(metric), ProbabilityMetric) and record.protocol != EXTERNAL:
        wanted = ["probabilities"]
    path, arrays = _read(record, *_LABEL_KEYS, "label_weights", *wanted)

    labels = _labels_in(path, arrays)
    output = next((arrays[name] for name in wanted if name in arrays), None)
    if output is None or output.shape != labels.shape:
        raise InputError(f"{path}: it lacks the {wanted[-1]} that {metric} needs. Run it again.")
    weights = arrays.get("label_weights")
    if weights is None:
        weights = inverse_propensities(labels.present)
    if weights.shape != labels.shape[1:]:
        raise _misfit(path)
    return ScoredRows(labels, output, label_weights=weights)


def load_truth(record: Record) -> Labels:
    """Return the test labels, with any texts and hierarchy. Their names are in the record."""
    return _labels_in(*_read(record, *_LABEL_KEYS))


def load_label_texts(record: Record) -> tuple[str, ...]:
    """Return the labels' texts, or nothing if they have none."""
    _, arrays = _read(record, "label_texts")
    return load_truth(record).texts if "label_texts" in arrays else ()


def _labels_in(path: Path, arrays: Mapping[str, Matrix]) -> Labels:
    if "truth" not in arrays or arrays["truth"].ndim != 2:
        raise InputError(f"{path}: it lacks the true labels. Run it again.")
    shape = arrays["truth"].shape
    if any(arrays[name].shape != shape for name in ("mask", "unknown") if name in arrays):
        raise _misfit(path)
    labels = Labels.of(arrays["truth"], arrays.get("mask"))
    if "unknown" in arrays:
        labels = replace(labels, unknown=nonzero_cells(arrays["unknown"]))
    try:
        if "label_texts" in arrays:
            labels = replace(labels, texts=_texts_in(arrays["label_texts"], shape[1]))
        if "label_parents" in arrays:
            labels = replace(labels, hierarchy=_hierarchy_in(arrays["label_parents"], shape[1]))
    except (ValueError, TypeError):
        raise _misfit(path) from None
    return labels


def _texts_in(stored: Array, n_labels: int) -> tuple[str, ...]:
    texts = tuple(map(str, json.loads(stored.tobytes())))
    if len(texts) != n_labels:
        raise ValueError("there is not a text for each label")
    return texts


def _hierarchy_in(pairs: Array, n_labels: int) -> Hierarchy:
    children, parents = pairs.T
    is_parent = np.ones(len(pairs), bool)
    return Hierarchy(sparse.csr_matrix((is_parent, (children, parents)), (n_labels, n_labels)))


def _misfit(path: Path) -> InputError:
    return InputError(f"{path}: its arrays do not fit its labels. Run it again.")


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


def _read(record: Record, *names: str) -> tuple[Path, dict[str, Matrix]]:
    if record.path is None or not has_predictions(record):
        raise InputError(
            f"{record.label} has no stored predictions. Run it with "
            f"{option('save-predictions', True)}."
        )
    path = predictions_path(record.path)
    source = Source.of_file(path)
    sparse_parts = [f"{name}_{part}" for name in names for part in CSR_PARTS]
    arrays = read_arrays(source, {"format_version", *names, *sparse_parts}.__contains__)
    require_readable(str(path), int(arrays.get("format_version", 0)), FORMAT_VERSION)
    for name in names:
        if f"{name}_shape" in arrays:
            arrays[name] = take_csr(source, name, arrays, dtype=None)
    return path, arrays
