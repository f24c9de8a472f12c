"""Filling in missing values."""

from typing import Self

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Matrix, to_dense
from mlbench.data.schema import Schema
from mlbench.preprocessing.step import Scaling, Step


class MeanImputer(Step):
    """Copy the rows, and replace each NaN by its column's mean over the training rows.

    Parameters
    ----------
    dense : bool, default=True
        Whether the copy is dense or CSR, however the input is stored.

    Attributes
    ----------
    means_ : ndarray of shape (n_features,)
        Each column's mean over the values that are not missing, or 0 if it has none.

    Examples
    --------
    >>> MeanImputer().fit_transform(np.array([[1], [np.nan], [3]])).ravel()
    array([1., 2., 3.])
    """

    def __init__(self, dense: bool = True) -> None:
        self.dense = dense

    @classmethod
    def for_run(cls, schema: Schema, scaling: Scaling) -> Self:
        """Return the imputer, which every run has, since new rows may have gaps."""
        return cls(scaling.dense)

    def fit(self, X: Matrix, y: None = None) -> Self:
        """Learn the means of the training rows, and return the step."""
        X = self._copied(X)
        if sparse.issparse(X):
            missing, width = np.isnan(X.data), X.shape[1]
            totals = np.bincount(X.indices[~missing], X.data[~missing], width)
            lacking = np.bincount(X.indices[missing], minlength=width)
        else:
            totals, lacking = np.nansum(X, axis=0), np.isnan(X).sum(axis=0)
        self.means_ = totals / np.maximum(X.shape[0] - lacking, 1)
        return self

    def transform(self, X: Matrix) -> Matrix:
        """Return a copy of the rows with no NaN."""
        X = self._copied(X)
        if sparse.issparse(X):
            missing = np.isnan(X.data)
            X.data[missing] = self.means_[X.indices[missing]]
        else:
            np.copyto(X, self.means_, where=np.isnan(X))
        return X

    def _copied(self, X: Matrix) -> Matrix:
        return (to_dense(X) if self.dense else sparse.csr_matrix(X)).astype(float)
