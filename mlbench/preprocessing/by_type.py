"""Scaling each column by its type, for tables whose rows cannot be given unit length."""

from typing import Self

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench.data.schema import Schema
from mlbench.preprocessing.scaling import moments, unit_rows, units
from mlbench.preprocessing.step import Scaling, Step

# Past this many standard deviations a value grows as its logarithm, which keeps its order.
TAIL = 3.0
# Beside counts or text, a table weighs as one of at least this many measurements.
FULL_TABLE = 10


class TypeScaler(Step):
    """Scale measurements, counts and 0/1 columns, each in their own way.

    A measurement is standardised, and its tails are drawn in. The counts of a row together get
    unit length. All but the counts are then divided by one constant, so that their mean squared
    length is 1, or less if they are few and stand beside counts or text.

    Parameters
    ----------
    measurements : ndarray of int
        The positions of the measurements, after one-hot encoding.
    counts : ndarray of int
        The positions of the counts. Any other column is 0 or 1.
    beside_text : bool, default=False
        Whether text is to be added to the rows.

    Attributes
    ----------
    centres_, deviations_ : ndarray of shape (n_measurements,)
        The training mean and standard deviation. A mostly-zero column keeps its zeros: it has
        the centre 0, and the root mean square of its other values.
    length_ : float
        The constant.

    Examples
    --------
    >>> step = TypeScaler(measurements=np.array([0]), counts=np.array([], int))
    >>> step.fit_transform(np.array([[20.0], [30.0], [70.0]])).round(2).ravel()
    array([-0.93, -0.46,  1.39])
    """

    def __init__(self, measurements: Array, counts: Array, beside_text: bool = False) -> None:
        self.measurements = measurements
        self.counts = counts
        self.beside_text = beside_text

    @classmethod
    def for_run(cls, schema: Schema, scaling: Scaling) -> Self | None:
        """Return the step if the scaling is by type."""
        if scaling.types is None:
            return None
        return cls(scaling.types.measurements, scaling.types.counts, bool(schema.texts))

    def fit(self, X: Matrix, y: None = None) -> Self:
        """Learn the statistics of the training rows, and return the step."""
        self.centres_ = np.zeros(len(self.measurements))
        self.deviations_ = np.ones(len(self.measurements))
        if self.measurements.size:
            values = sparse.csc_matrix(X[:, self.measurements])
            values.eliminate_zeros()
            nonzero = values.getnnz(axis=0)
            if (dense := 2 * nonzero > X.shape[0]).any():
                self.centres_[dense], self.deviations_[dense] = moments(to_dense(values[:, dense]))
            rare = ~dense & (nonzero > 0)
            self.deviations_[rare] = nonzero_sizes(values[:, rare])
        self.length_ = 1.0
        table = sparse.csr_matrix(self.transform(X.copy()))[:, ~self._is_count(X)]
        least = FULL_TABLE if self.beside_text or self.counts.size else 0
        self.length_ = float(max(table.power(2).sum() / X.shape[0], least) ** 0.5) or 1.0
        return self

    def transform(self, X: Matrix) -> Matrix:
        """Return the scaled rows, stored as they were."""
        is_count = self._is_count(X)
        centres, deviations = np.zeros(X.shape[1]), np.ones(X.shape[1])
        centres[self.measurements], deviations[self.measurements] = self.centres_, self.deviations_
        if not sparse.issparse(X):
            scaled = _drawn_in((X - centres) / deviations) / self.length_
            scaled[:, is_count] = unit_rows(X[:, is_count])
            return scaled
        table, counts = X.copy(), X.copy()
        table.data[is_count[X.indices]] = 0
        counts.data[~is_count[X.indices]] = 0
        table -= sparse.csr_matrix(np.ones((X.shape[0], 1))) @ sparse.csr_matrix(centres)
        table.data = _drawn_in(table.data / deviations[table.indices]) / self.length_
        return (table + unit_rows(counts)).sorted_indices()

    def _is_count(self, X: Matrix) -> Array:
        return np.isin(np.arange(X.shape[1]), self.counts)


def nonzero_sizes(columns: Matrix) -> Array:
    """Return the root mean square of each CSC column's stored values, or 0 if it has none."""
    stored = np.diff(columns.indptr)
    owners = np.repeat(np.arange(columns.shape[1]), stored)
    unit = units(columns, axis=0)
    squares = np.bincount(owners, (columns.data / unit[owners]) ** 2, columns.shape[1])
    return unit * np.sqrt(squares / np.maximum(stored, 1))


def _drawn_in(z: Array) -> Array:
    size = np.abs(z)
    return np.sign(z) * (np.minimum(size, TAIL) + np.log1p(np.maximum(size - TAIL, 0)))
