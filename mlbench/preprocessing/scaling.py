"""Standardising columns and normalising rows, and the choice between them."""

import warnings
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler, normalize

from mlbench.arrays import Matrix, mostly_nonzero
from mlbench.datasets.schema import Schema
from mlbench.preprocessing.step import Scaling, Step

# The leaderboard finds this warning in records by these words.
LOPSIDED = "of a row's squared length"


class ColumnScaler(Step):
    """Give each column unit variance, in place, and zero mean too if the rows are dense.

    Attributes
    ----------
    centres_ : ndarray of shape (n_features,) or None
        The training means. It is None for sparse rows, which centring would fill in.
    deviations_ : ndarray of shape (n_features,)
        The training standard deviations, with 1 for a constant column.

    Examples
    --------
    >>> ColumnScaler().fit_transform(np.array([[1.0], [5.0]])).ravel()
    array([-1.,  1.])
    """

    @classmethod
    def for_run(cls, schema: Schema, scaling: Scaling) -> Self | None:
        """Return the step if the scaling standardises columns."""
        return cls() if scaling.columns else None

    def fit(self, X: Matrix, y: None = None) -> Self:
        """Learn the statistics of the training rows, and return the step."""
        dense = not sparse.issparse(X)
        fitted = StandardScaler(with_mean=dense).fit(X)
        self.centres_ = fitted.mean_ if dense else None
        self.deviations_ = fitted.scale_
        return self

    def transform(self, X: Matrix) -> Matrix:
        """Scale the rows, which are stored as the training rows were, and return them."""
        if self.centres_ is None:
            X.data *= (1 / self.deviations_)[X.indices]
        else:
            X -= self.centres_
            X /= self.deviations_
        return X


class RowNormaliser(Step):
    """Give each row unit length, in place. A row of zeros stays as it is.

    Examples
    --------
    >>> RowNormaliser().fit_transform(np.array([[3.0, 4.0]]))
    array([[0.6, 0.8]])
    """

    @classmethod
    def for_run(cls, schema: Schema, scaling: Scaling) -> Self | None:
        """Return the step if the scaling normalises rows."""
        return cls() if scaling.rows else None

    def transform(self, X: Matrix) -> Matrix:
        """Normalise the rows, and return them."""
        return normalize(X, copy=False)


def choose_scaling(name: str, X_train: Matrix) -> Scaling:
    """Resolve `auto`, `columns+rows`, `columns`, `rows` or `none` for these training values."""
    dense = mostly_nonzero(X_train)
    if name == "auto":
        if not dense:
            _warn_if_one_column_dominates(X_train)
        return Scaling(columns=dense, rows=True, dense=dense)
    steps = name.split("+")
    return Scaling(columns="columns" in steps, rows="rows" in steps, dense=dense)


def _warn_if_one_column_dominates(X: Matrix) -> None:
    stored = sparse.csr_matrix(X, dtype=float, copy=True)
    np.nan_to_num(stored.data, copy=False)
    shares = np.asarray(normalize(stored).power(2).mean(axis=0)).ravel()
    if shares.max() > 0.5 and not np.isin(stored.data, (0, 1)).all():
        warnings.warn(
            f"Column {shares.argmax()} makes up {shares.max():.0%} {LOPSIDED}, but "
            "most values are zero, so the columns were not standardised. "
            "Consider setting the scale to columns+rows.",
            stacklevel=3,
        )
