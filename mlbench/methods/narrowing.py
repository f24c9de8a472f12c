"""Choosing among sparse features that are too many for a method, as the terms of raw text can be.

The method then runs as ever on the chosen columns, so its weights or centres are zero elsewhere.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench.estimator.rows import TrainingRows
from mlbench.solvers.linear.features import Centred

# On text, so many columns are about as accurate as all. If they are too many, a method refuses.
KEPT_COLUMNS = 4000


class Narrowed(NamedTuple):
    """The `rows` with only some of their `columns`, which is None if they have them all."""

    rows: TrainingRows
    columns: Array | None


def columns_to_keep(rows: TrainingRows, is_past_limit: bool, at_least: int = 0) -> int:
    """Count the columns that a method gets: all, unless they are sparse and past its limit."""
    d = rows.X.shape[1]
    return min(d, max(KEPT_COLUMNS, at_least)) if is_past_limit and sparse.issparse(rows.X) else d


def narrowed(rows: TrainingRows, count: int) -> Narrowed:
    """Keep the columns with the largest sums of squared correlations with the labels, like χ²."""
    return rows.cached(_narrowed, count) if count < rows.X.shape[1] else Narrowed(rows, None)


def _narrowed(rows: TrainingRows, count: int) -> Narrowed:
    data = Centred(rows.X, rows.Y)
    label_variances = data.label_means * (1 - data.label_means)
    moments = sparse.csr_matrix(data.X.T @ rows.labels.present) / data.n
    # Σₗ (E[xy] − x̄ȳ)²/var(y) is expanded, so that no array of features × labels is made.
    weights = _inverse_or_zero(label_variances)
    merits = moments.power(2) @ weights
    merits -= 2 * data.offset * (moments @ (weights * data.label_means))
    merits += np.square(data.offset) * (weights @ np.square(data.label_means))
    merits *= _inverse_or_zero(data.variances())
    columns = np.sort(np.argsort(-merits, kind="stable")[:count])
    return Narrowed(rows.with_labels(rows.labels, rows.X[:, columns]), columns)


def _inverse_or_zero(variances: Array) -> Array:
    return 1 / np.where(variances > 0, variances, np.inf)


def with_columns(X: Matrix, columns: Array | None) -> Matrix:
    """Narrow new rows as the training rows were."""
    return X if columns is None else X[:, columns]
