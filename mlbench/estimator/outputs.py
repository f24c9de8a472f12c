"""Checking what an estimator returns, since it may be the user's own."""

from numbers import Real
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench._utils.errors import InputError
from mlbench.estimator.params import as_python


def as_numbers(output: Any, source: str) -> Array:
    """Turn an output into an array of floats. `source` names the method that returned it."""
    if np.ma.is_masked(output):
        raise InputError(f"The estimator's {source} gave an array with masked values.")
    try:
        values = to_dense(output)
    except ValueError:
        raise InputError(f"The estimator's {source} gave rows of unequal lengths.") from None
    if values.dtype.kind not in "biuf":
        for value in values.flat:
            if not isinstance(value, Real | np.bool_):
                found = as_python(value)
                raise InputError(f"The estimator's {source} gave {found!r:.40}, not a number.")
    return values.astype(np.float64, copy=False)


def as_label_matrix(output: Any, shape: tuple[int, int], source: str) -> Array:
    """Turn an output into floats of this shape, rows × labels. One label may come as a vector."""
    values = as_numbers(output, source)
    is_vector_of_one_label = shape[1] == 1 and values.shape == shape[:1]
    if values.shape != shape and not is_vector_of_one_label:
        raise InputError(
            f"The estimator's {source} gave the shape {values.shape}, not rows × labels, {shape}."
        )
    return values.reshape(shape)


def require_finite(values: Array, source: str) -> Array:
    """Return the values, unless any is NaN or infinite."""
    if not np.isfinite(values).all():
        raise InputError(
            f"The estimator's {source} gave NaN or infinite values: "
            f"{np.count_nonzero(~np.isfinite(values)):,} of {values.size:,}."
        )
    return values


def member_scores(model: Any, X: Matrix) -> Array:
    """Score rows by a member's public method, which checks them and may be the user's own."""
    shape, source = (X.shape[0], model.n_labels_), "decision_function"
    return require_finite(as_label_matrix(model.decision_function(X), shape, source), source)


def as_decisions(output: Any, shape: tuple[int, int], source: str) -> Array:
    """Turn an output of 0 and 1 into booleans of this shape, rows × labels."""
    if type(output) is np.ndarray and (output.dtype, output.shape) == (bool, shape):
        return output
    values = require_finite(as_label_matrix(output, shape, source), source)
    if not np.isin(values, (0, 1)).all():
        raise InputError(f"The estimator's {source} gave values other than 0 and 1.")
    return values == 1
