"""Standardising columns and normalising rows."""

from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler, normalize

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench.data.schema import Schema
from mlbench.preprocessing.step import Scaling, Step

# Beyond two to this power, or below its inverse, squares come near to overflow or count as zero.
_EXTREME_EXPONENT = 40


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
        means, self.deviations_ = moments(X)
        self.centres_ = None if sparse.issparse(X) else means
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
        return unit_rows(X)


def moments(X: Matrix) -> tuple[Array, Array]:
    """Return each column's mean and standard deviation, which is 1 for a constant column."""
    unit = units(X, axis=0)
    if (unit != 1).any():
        X = X @ sparse.diags(1 / unit) if sparse.issparse(X) else X / unit
    fitted = StandardScaler(with_mean=not sparse.issparse(X)).fit(X)
    return fitted.mean_ * unit, fitted.scale_ * unit


def unit_rows(X: Matrix) -> Matrix:
    """Give each row of a dense or CSR matrix unit length, in place, and return it."""
    if 0 in X.shape:
        return X
    unit = units(X, axis=1)
    if sparse.issparse(X):
        X.data /= np.repeat(unit, np.diff(X.indptr))
    else:
        X /= unit[:, None]
    return normalize(X, copy=False)


def units(X: Matrix, axis: int) -> Array:
    """Return what to divide each column (axis 0) or row by, before its values are squared.

    It is 1, unless the values are extreme. Then it is a power of two, so that no digit is lost.
    """
    if 0 in X.shape:
        return np.ones(X.shape[1 - axis])
    largest = np.maximum(to_dense(X.max(axis=axis)), -to_dense(X.min(axis=axis))).ravel()
    exponents = np.frexp(largest)[1]
    return np.where(abs(exponents) > _EXTREME_EXPONENT, 2.0 ** exponents.clip(-1000, 1000), 1)
