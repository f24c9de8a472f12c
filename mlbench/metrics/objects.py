"""DataFrames, lists of tags and stacked probabilities, as plain matrices in the truth's order."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.wording import option
from mlbench.data.readers.matrix import LabelMatrix, of_array, of_tags
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.frames import is_sparse_dtype
from mlbench.metrics.truth import Aligner, Truth


def paired(
    given: Mapping[str, Any], by_order: Collection[str]
) -> tuple[Matrix, Matrix | None, Matrix | None]:
    """Return `Y`, `scores` and `predictions` as arrays, and warn of what had to be assumed."""
    given = {name: values for name, values in given.items() if values is not None}
    read = {name: _read(name, values) for name, values in given.items()}
    has_tags = any(matrix.as_tags for matrix in read.values())
    if "rows" not in by_order:
        for name, cells in _names_to_pair(given, "index").items():
            read[name] = replace(read[name], keys={"index": cells})
    if "columns" not in by_order or has_tags:
        for name, cells in _names_to_pair(given, "columns", has_tags).items():
            read[name] = replace(read[name], names=cells)

    aligner = Aligner(Truth.of_matrix(read["Y"], "Y"), by_order, [])
    scores, predictions = aligner.pair(read.get("scores"), read.get("predictions"))
    for note in (*(note for each in read.values() for note in each.source.notes), *aligner.notes):
        warnings.warn(note, stacklevel=3)
    return aligner.truth.labels, scores, predictions


def _read(name: str, values: Any) -> LabelMatrix:
    source = Source.of_bytes(name, name, b"")
    if name != "scores" and _holds_tags(values):
        cells = [cell if isinstance(cell, str) else list(cell) for cell in values]
        return of_tags(source, cells, range(1, len(cells) + 1), Reading())
    if (
        isinstance(values, pd.DataFrame)
        and values.size
        and all(map(is_sparse_dtype, values.dtypes))
    ):
        values = values.sparse.to_coo().tocsr()
    if sparse.issparse(values):
        return of_array(source, values.tocsr())
    try:
        array = np.asarray(values)
        array = array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError):
        remedy = "Move a DataFrame's identifiers into its index."
        if name != "scores":
            remedy += " Tags are a list of strings for every row, which may be empty."
        elif isinstance(values, list):
            remedy = "predict_proba gives a single column for a label that had one class: pad it."
        raise InputError(f"{name} must be a matrix of numbers, rows × labels. {remedy}") from None
    return of_array(source, array)


def _holds_tags(values: Any) -> bool:
    """Tell rows of texts. Numbers are never tags, since they could be a row of 0 and 1."""
    if not isinstance(values, list | tuple | pd.Series) and getattr(values, "ndim", 0) != 1:
        return False
    return (
        not sparse.issparse(values)
        and all(isinstance(row, Collection) and not isinstance(row, Mapping) for row in values)
        and all(isinstance(tag, str) for row in values for tag in row)
        and any(map(len, values))
    )


def _names_to_pair(
    given: Mapping[str, Any], axis: str, always: bool = False
) -> dict[str, tuple[str, ...]]:
    """Return each object's names along an axis, unless no two of them differ."""
    found = {
        name: tuple(map(str, labels))
        for name, values in given.items()
        if not callable(labels := getattr(values, axis, len))  # a list has a method `index`
    }
    # pandas numbers an axis unasked, so such a count names nothing.
    counts = {name for name, cells in found.items() if cells == tuple(map(str, range(len(cells))))}
    named = {name: cells for name, cells in found.items() if name not in counts}
    if always:
        return found
    for counting in sorted(counts):
        for name in (name for name in named if set(named[name]) == set(found[counting])):
            what, sort = ("rows", "") if axis == "index" else ("columns", "axis=1")
            raise InputError(
                f"{counting} numbers its {what} from 0, and {name} has those numbers in another "
                f"order. To pair them by number, pass {name}.sort_index({sort}); if the order is "
                f"right as it is, give {option('by-order', what)}."
            )
    return named if len(set(named.values())) > 1 else {}
