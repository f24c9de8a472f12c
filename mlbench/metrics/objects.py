"""DataFrames, lists of tags and stacked probabilities, as plain matrices in the truth's order."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.files.sources import Source
from mlbench.data.labels import nonzero_cells
from mlbench.data.predictions.matrix import LabelMatrix, of_array, of_numbers, of_tags
from mlbench.data.predictions.score_pairs import of_pairs
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.pairing import Key, is_shuffled_count
from mlbench.data.readers.tables.table import is_sparse_dtype
from mlbench.data.readers.tables.tags import TagColumn
from mlbench.metrics.alignment import Aligner
from mlbench.metrics.scores import checked_training_labels
from mlbench.metrics.truth import Truth

Names = tuple[str, ...]


def paired(
    Y: Any,
    scores: Any,
    predictions: Any,
    Y_train: Matrix | None,
    mask: Array | None,
    by_order: Collection[str],
    options: Mapping[str, Any],
) -> tuple[Truth, Matrix | None, Matrix | None]:
    """Return the three in the truth's order, and warn of what had to be assumed.

    `options` are those of a `Reading`. The truth keeps `Y_train` if a vocabulary has moved it.
    """
    reading = Reading.of(**options)
    arguments = {"Y": Y, "scores": scores, "predictions": predictions}
    given = {
        name: _as_pandas(values, Y) for name, values in arguments.items() if values is not None
    }
    matrices = _as_label_matrices(given, reading)
    other_names = [name for axis in _names_along(given, "columns").values() for name in axis]
    other_names += matrices["predictions"].names or () if "predictions" in matrices else ()
    if matrices["Y"].has_tags_cut_apart(other_names):
        matrices = _as_label_matrices(given, reading, truth_separator=";")

    if "rows" not in by_order:
        row_names = _names_worth_pairing(_names_along(given, "index"), "rows")
        for name, index in row_names.items():
            matrices[name] = replace(matrices[name], keys=[Key("index", partial(list, index))])

    column_names = {}
    if any(matrix.as_tags for matrix in matrices.values()):
        column_names = _names_along(given, "columns")  # only names can pair columns with tags
    elif "columns" not in by_order:
        column_names = _names_worth_pairing(_names_along(given, "columns"), "columns")
    if reading.vocabulary is not None and hasattr(given["Y"], "columns"):
        # It knows the labels by name, even if the arguments agree on their order.
        column_names = column_names or _names_along(given, "columns")
    for name, columns in column_names.items():
        matrices[name] = replace(matrices[name], names=columns)

    truth = own = _with_mask(Truth.of_matrix(matrices["Y"], "Y"), mask)
    if reading.vocabulary is not None:
        truth, notes = replace(own, Y_train=_training_labels(Y_train, own)).described(reading)
        truth = replace(truth, without_vocabulary=lambda: own)
        matrices["Y"].source.notes.extend(notes)

    aligner = Aligner(truth, by_order)
    scores, predictions = aligner.pair(matrices.get("scores"), matrices.get("predictions"))
    reading_notes = [note for matrix in matrices.values() for note in matrix.source.notes]
    for note in (*reading_notes, *aligner.notes):
        warnings.warn(note, stacklevel=3)
    return aligner.truth, scores, predictions


def _with_mask(truth: Truth, mask: Array | None) -> Truth:
    """Mark the cells that a mask of Y's own shape hides as unknown too."""
    if mask is None:
        return truth
    labels = truth.test_labels
    hidden = ~(mask if truth.scored is None else mask[truth.scored])
    if hidden.shape != labels.shape:
        raise InputError(f"mask must have Y's shape, {labels.shape}, but it has {mask.shape}.")
    unknown = labels.unknown_cells + nonzero_cells(hidden)
    return replace(truth, test_labels=replace(labels, unknown=unknown))


def _training_labels(Y_train: Matrix | None, truth: Truth) -> Matrix | None:
    if Y_train is None:
        return None
    return nonzero_cells(checked_training_labels(Y_train, truth.test_labels))


def _as_pandas(values: Any, Y: Any) -> Any:
    """Convert Arrow's tables, and index a frame by any column that is named as Y's index is."""
    if hasattr(values, "column_names") and hasattr(values, "to_pandas"):
        values = values.to_pandas()
    index_names = list(Y.index.names) if isinstance(Y, pd.DataFrame | pd.Series) else [None]
    if isinstance(values, pd.DataFrame) and values is not Y and set(index_names) <= set(values):
        return values.set_index(index_names)
    return values


def _as_label_matrices(
    given: Mapping[str, Any], reading: Reading, truth_separator: str | None = None
) -> dict[str, LabelMatrix]:
    """Read each argument as a file's matrix would be read. The truth comes first."""
    matrices: dict[str, LabelMatrix] = {}
    for name, values in given.items():
        source = Source.of_bytes(name, name, b"")
        if name != "scores" and _holds_tags(values):
            cells = [cell if isinstance(cell, str) else list(cell) for cell in values]
            separator = truth_separator if name == "Y" else None
            column = TagColumn(source, None, cells, range(1, len(cells) + 1), separator)
            known = () if name == "Y" else matrices["Y"].names or getattr(given["Y"], "columns", ())
            matrices[name] = of_tags(column, reading, list(map(str, known)))
            continue
        if name == "scores" and _holds_pairs(values):
            matrices[name] = of_pairs(source, list(values), range(1, len(values) + 1)).as_scores()
            continue
        if _is_sparse_frame(values):
            values = values.sparse.to_coo()
        matrix = of_array(
            source, values.tocsr() if sparse.issparse(values) else _as_array(name, values)
        )
        if name == "scores" or not reading.label_value:
            matrix = matrix.as_scores()  # which refuses NaN
        if name != "scores":
            matrix = of_numbers(matrix, reading, is_truth=name == "Y")
        matrices[name] = matrix if name == "Y" else matrix.as_predictions()
    return matrices


def _is_sparse_frame(values: Any) -> bool:
    if not isinstance(values, pd.DataFrame) or not values.size:
        return False
    return all(map(is_sparse_dtype, values.dtypes))


def _as_array(name: str, values: Any) -> Array:
    try:
        array = np.asarray(values.tolist() if isinstance(values, pd.Series) else values)
        return array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError):
        remedy = "Move a DataFrame's identifiers into its index."
        if name != "scores":
            remedy += " Tags are a list of strings for every row, which may be empty."
        elif _holds_tags(values):
            remedy = "Give predicted tags as `predictions`."
        elif isinstance(values, list):
            remedy = "predict_proba gives a single column for a label that had one class: pad it."
        raise InputError(f"{name} must be a matrix of numbers, rows × labels. {remedy}") from None


def _holds_pairs(values: Any) -> bool:
    """Tell rows of labels with their scores. Two numbers are no pair: they may be probabilities."""
    if not isinstance(values, list | tuple | pd.Series):
        return False
    for row in values:
        if isinstance(row, Mapping):
            return True
        if isinstance(row, list | tuple) and row:
            first = row[0]
            is_named = isinstance(first, list | tuple) and first and isinstance(first[0], str)
            return bool(is_named) or isinstance(first, Mapping)
    return False


def _holds_tags(values: Any) -> bool:
    """Tell whether its rows hold texts. Numbers are never tags: they could be a row of 0 and 1."""
    is_sequence = isinstance(values, list | tuple | pd.Series) or getattr(values, "ndim", 0) == 1
    if not is_sequence or sparse.issparse(values):
        return False
    for row in values:
        if not isinstance(row, Collection) or isinstance(row, Mapping):
            return False
        if not all(isinstance(tag, str) for tag in row):
            return False
    return any(map(len, values))


def _names_along(given: Mapping[str, Any], attribute: str) -> dict[str, Names]:
    """Return the `index` or the `columns` of each argument that has them, as texts."""
    names = {}
    for argument, values in given.items():
        axis = getattr(values, attribute, None)
        if axis is not None and not callable(axis):  # a list has a method `index`
            names[argument] = tuple(map(str, axis))
    return names


def _names_worth_pairing(names: Mapping[str, Names], axis: str) -> dict[str, Names]:
    """Keep the arguments' real names along an axis, or none if they all agree already."""
    # pandas numbers an axis unasked, so a count from 0 names nothing.
    numbered, named = {}, {}
    for argument, axis_names in names.items():
        if axis_names == tuple(map(str, range(len(axis_names)))):
            numbered[argument] = axis_names
        else:
            named[argument] = axis_names

    # But the same numbers in another order may or may not have been meant as names.
    for first, second in product(sorted(numbered), named):
        if set(numbered[first]) == set(named[second]):
            sort = "sort_index()" if axis == "rows" else "sort_index(axis=1)"
            raise InputError(
                f"{first} numbers its {axis} from 0, and {second} has those numbers in another "
                f"order. To pair them by number, pass {second}.{sort}; if the order is right as "
                f"it is, give {option('by-order', axis)}."
            )
    is_in_doubt = "Y" not in named and any(map(is_shuffled_count, named.values()))
    return named if is_in_doubt or len(set(named.values())) > 1 else {}
