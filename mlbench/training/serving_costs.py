"""What a run's model would cost a service: the size of its file, and the time to tag one row.

Every run records both, so neither may take more than a moment.
"""

import json
import warnings
import zlib
from statistics import median
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array, sample_rows
from mlbench._utils.clock import work_time
from mlbench.data.files.trees import flatten_tree
from mlbench.data.schema import FeatureTable
from mlbench.training.learnt_rows import LearntRows
from mlbench.training.model import Model, model_tree
from mlbench.training.rounding import rounded_values
from mlbench.training.small_arrays import as_arrays, is_large, order_of, shrink_values

# So many bytes are compressed in all, and at least so many of each array.
_SAMPLED_BYTES = 2**18
_LEAST_SAMPLED_BYTES = 2**12
_PIECES = 32
# A member's headers in the zip, and its own header once that is compressed.
_BYTES_A_MEMBER = 180
# At most so many rows are timed. Three will do once they have taken the first of these times, and
# fewer once they have taken the second.
_TIMED_ROWS = 7
_ENOUGH_SECONDS, _MOST_SECONDS = 0.005, 0.2


def made_up_hashes(n_rows: int) -> LearntRows:
    """Stand in for the training rows' hashes, which are slow to make, at the same size."""
    keys = np.random.default_rng(0).integers(2**64, size=n_rows, dtype=np.uint64)
    return LearntRows(np.sort(keys), chance=0.0)


def single_row_seconds(model: Model, rows: FeatureTable) -> float:
    """Return the median wall time of a call that tags one of these rows, after a first call."""

    def seconds_for(position: int) -> float:
        row = rows.take(slice(position, position + 1))
        started = work_time()
        if model.learnt_rows is not None:  # as for a caller's own rows
            model.learnt_rows.count_in(row)
        model.predict_tags(row)
        return work_time() - started

    positions = sample_rows(len(rows), _TIMED_ROWS + 1, seed=0).tolist()
    times = []
    with warnings.catch_warnings(action="ignore"):
        seconds_for(positions[0])  # it may import modules, and build what later calls reuse
        for position in positions[1:] or positions:
            times.append(seconds_for(position))
            if sum(times) > (_ENOUGH_SECONDS if len(times) >= 3 else _MOST_SECONDS):
                break
    return median(times)


def file_bytes(model: Model) -> int:
    """Estimate the size of the model's file once its weights are rounded, from samples of it."""
    members = flatten_tree(model_tree(model))
    places = json.loads(members["places"].tobytes())
    weights = {str(number) for number, place in enumerate(places) if place[0] == "estimator"}
    arrays = as_arrays(members)
    share = _SAMPLED_BYTES / sum(array.nbytes for array in arrays.values())
    total = float(_BYTES_A_MEMBER * (len(arrays) + 1))
    for name, array in arrays.items():
        if array.size:
            total += _stored_bytes(array, share, is_rounded=name.partition("_")[0] in weights)
    return round(total)


def _stored_bytes(array: Array, share: float, is_rounded: bool) -> float:
    """Store a share of an array as the file would, and scale its size up."""
    count = int(max(share * array.size, _LEAST_SAMPLED_BYTES // array.itemsize))
    sample = _sample(array, count)
    parts: Any = [sample]
    if is_large(array):
        parts = shrink_values(rounded_values(sample) if is_rounded else sample)
    size = sum(len(zlib.compress(part.tobytes(), 1)) for part in parts if part is not None)
    return size * array.size / len(sample)


def _sample(array: Array, count: int) -> Array:
    """Take about so many values, in evenly spaced stretches, and copy no others."""
    in_order = (array.T if order_of(array) == "F" else array).flat
    if count >= array.size:
        return in_order[:]
    length = max(count // _PIECES, 1)
    middles = (np.arange(_PIECES) + 0.5) * array.size / _PIECES
    starts = (middles - length / 2).astype(int).clip(min=0)
    return np.concatenate([in_order[start : start + length] for start in starts])
