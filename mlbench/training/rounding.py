"""Rounding a fitted estimator's large arrays to single precision, which halves its file.

The arrays keep their types and their order in memory, so any method scores with them as before.
"""

from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.methods.persistence import with_parameters
from mlbench.training.small_arrays import is_large


def rounded_values(values: Array) -> Array:
    """Round doubles to single precision. If that changes none, or one is too large, keep them."""
    if values.dtype != np.float64:
        return values
    with np.errstate(over="ignore"):
        singles = values.astype(np.float32)
    overflows = np.isinf(singles).sum() > np.isinf(values).sum()
    return values if overflows or (singles == values).all() else singles.astype(np.float64)


def rounded(value: Any) -> Any:
    """Return a rounded copy of an estimator or of its state, or itself if nothing would change."""
    if type(value) is np.ndarray:
        return rounded_values(value) if is_large(value) else value
    if sparse.issparse(value) and value.format in ("csr", "csc"):
        data = rounded(value.data)
        if data is not value.data:
            return type(value)((data, value.indices, value.indptr), value.shape)
    elif type(value) in (list, tuple, dict):
        old = list(value.values() if isinstance(value, dict) else value)
        new = list(map(rounded, old))
        if any(after is not before for before, after in zip(old, new, strict=True)):
            return type(value)(zip(value, new, strict=True) if isinstance(value, dict) else new)
    elif isinstance(value, MultiLabelClassifier) and hasattr(value, "classes_"):
        return _rounded_estimator(value)
    return value


def _rounded_estimator(estimator: MultiLabelClassifier) -> MultiLabelClassifier:
    state = estimator.get_state()
    new_state = rounded(state)
    if new_state is state:
        return estimator
    # It is made as a loaded one is, so that nothing derived from the exact arrays stays in it.
    twin: MultiLabelClassifier = with_parameters(type(estimator), estimator.get_params(deep=False))
    twin.set_state(new_state)
    return twin
