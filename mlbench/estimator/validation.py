"""Checking what an estimator is given, and what it returns, since it may be the user's own."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import validate_data

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench._utils.errors import InputError
from mlbench._utils.top_scores import best_of
from mlbench.estimator.introspection import as_python, is_users_own
from mlbench.estimator.text_rows import TextRows, needs_only_text

# What `fit` is given.


def training_features(estimator: Any, X: Matrix) -> Matrix:
    """Check the features of a fit. They come back as float64, dense or in canonical CSR."""
    if needs_only_text(estimator):
        return checked_texts(estimator, X, reset=True)
    X = validate_data(estimator, X, accept_sparse="csr", dtype=np.float64)
    if not sparse.issparse(X):
        return X
    X = sparse.csr_matrix(X)
    is_contiguous = all(array.flags.c_contiguous for array in (X.data, X.indices, X.indptr))
    # The compiled solvers need sorted, single entries in contiguous arrays.
    if not X.has_canonical_format or not is_contiguous:
        X = X.copy()  # the caller's matrix stays as it is
        X.sum_duplicates()
    return X


def checked_texts(estimator: Any, X: Any, reset: bool) -> TextRows:
    """Check texts. Their columns' number and names are noted if `reset`, and else compared."""
    rows = as_text_rows(X)
    table = X if hasattr(X, "columns") else rows.texts
    validate_data(estimator, table, skip_check_array=True, reset=reset)
    return rows


def as_text_rows(X: Any) -> TextRows:
    """Check a list of texts, or a table of them."""
    if isinstance(X, TextRows):
        return X
    cells = np.array(X, dtype=object)
    if (
        cells.ndim not in (1, 2)
        or not cells.size
        or not all(isinstance(c, str) for c in cells.flat)
    ):
        raise InputError("X must be a list of texts, or a table of them, with none missing.")
    return TextRows(cells.reshape(len(cells), -1), columns=np.empty((len(cells), 0)))


def as_one_label(y: Array) -> tuple[Array, Array]:
    """Turn a vector of two classes into a column of 0 and 1. Also return the classes."""
    assert_all_finite(y, input_name="y")
    if type_of_target(y, "y", raise_unknown=True) != "binary":
        raise InputError(
            "Only binary classification is supported for a vector y, but it is "
            f"{type_of_target(y)}. Give a matrix with a column of 0 and 1 for each label."
        )
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            "y holds only one class. Give it as a column of 0 and 1 to fit it even so."
        )
    return codes[:, None], classes


# What an estimator returns. `source` names the method that returned it.


def as_numbers(output: Any, source: str) -> Array:
    """Turn an output into an array of floats."""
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
    is_finite = np.isfinite(values)
    if not is_finite.all():
        raise InputError(
            f"The estimator's {source} gave NaN or infinite values: "
            f"{np.count_nonzero(~is_finite):,} of {values.size:,}. If the features are very large "
            "or small, scale them."
        )
    return values


def as_top_scores(output: Any, shape: tuple[int, int], k: int, source: str) -> sparse.csr_matrix:
    """Turn an output into a CSR matrix of finite floats, rows × labels, with at most k a row."""
    if not sparse.issparse(output) or output.shape != shape:
        raise InputError(
            f"The estimator's {source} must give a SciPy sparse matrix of rows × labels, {shape}."
        )
    scores = sparse.csr_matrix(output, dtype=np.float64)
    if not scores.has_canonical_format:
        scores = scores.copy()
        scores.sum_duplicates()
    require_finite(scores.data, source)
    return best_of(scores, k)


def as_decisions(output: Any, shape: tuple[int, int], source: str) -> Array:
    """Turn an output of 0 and 1 into booleans of this shape, rows × labels."""
    if type(output) is np.ndarray and output.dtype == bool and output.shape == shape:
        return output
    values = require_finite(as_label_matrix(output, shape, source), source)
    if not np.isin(values, (0, 1)).all():
        raise InputError(f"The estimator's {source} gave values other than 0 and 1.")
    return values == 1


def scores_of(model: Any, X: Matrix) -> Array:
    """Call a fitted model's `decision_function`, and require finite numbers, rows × labels."""
    shape = X.shape[0], model.n_labels_
    scores = as_label_matrix(model.decision_function(X), shape, "decision_function")
    return require_finite(scores, "decision_function")


def own_predictions(model: Any, X: Matrix, scores: Array) -> Array:
    """Return what `predict` would, as booleans, without computing the scores again."""
    if is_users_own(model, "predict") or is_users_own(model, "decision_function"):
        values = as_label_matrix(model.predict(X), scores.shape, "predict")
        return require_finite(values, "predict") > 0.5
    return as_decisions(model.decide(X, scores), scores.shape, "decide")
