"""Choosing a run's scaling from its training rows, and scaling each column by its type.

Rows of many like columns, such as pixels or word counts, are given unit length. In a small or mixed
table a row's length means something, so there each column is scaled by its type.
"""

from typing import Self

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, mostly_nonzero, to_dense
from mlbench.data.schema import FeatureTable, Schema
from mlbench.preprocessing.steps import (
    BY_TYPE,
    ColumnTypes,
    Scaling,
    Step,
    moments,
    safe_units,
    unit_rows,
)

# It rises when a change in this module moves scores. Only the records of runs that
# were scaled by type hold it, so that the others stay comparable with older ones.
REVISION = 2
# With this many columns of a kind, a row's length says little, and can be scaled away.
MANY = 30
# A column whose values are this many times the usual column's is in other units.
OUTSIZED = 10
# Columns in other units do harm when they make up this share of the rows' squared length.
HARMFUL_SHARE = 0.25
# Past this many standard deviations a value grows as its logarithm, which keeps its order.
TAIL = 3.0
# Beside counts or text, a table weighs as one of at least this many measurements.
FULL_TABLE = 10


def choose_scaling(name: str, training: FeatureTable) -> Scaling:
    """Resolve `auto`, or any other value of the `scale` option, for these training rows."""
    schema = training.schema
    dense = mostly_nonzero(training.matrix)
    if name not in ("auto", BY_TYPE):
        steps = name.split("+")
        return Scaling(columns="columns" in steps, rows="rows" in steps, dense=dense)
    if name == "auto" and not schema.names:  # there is only text
        return Scaling(columns=False, rows=True, dense=False)

    may_scale_alike = name == "auto" and not schema.texts
    n_numeric = len(schema.names) - len(schema.categories)
    if may_scale_alike and dense and n_numeric >= MANY:
        return Scaling(columns=True, rows=True, dense=True)
    types = column_types(training)
    if may_scale_alike and not dense and types.counts.size and not types.measurements.size:
        return Scaling(columns=False, rows=True, dense=False)
    return Scaling(columns=False, rows=False, dense=dense, types=types)


def column_types(training: FeatureTable) -> ColumnTypes:
    """Find the measurements and the counts among the encoded columns.

    If few numeric columns are mostly zero, all but the 0/1 ones are measurements. If many are, the
    numeric columns are counts, as of words, with two exceptions, which are measurements:

    - Columns in other units, and the mostly nonzero ones, if the former would drown the counts.
    - The mostly nonzero columns, if the many are only flags, as an encoded category's are.
    """
    X = sparse.csc_matrix(training.matrix, dtype=float, copy=True)
    np.nan_to_num(X.data, copy=False)
    X.eliminate_zeros()
    n_categories = training.schema.n_categories
    is_numeric = np.repeat(n_categories == 0, np.maximum(n_categories, 1))
    is_graded = is_numeric & _has_any(X, X.data != 1)  # it is no 0/1 column
    is_mostly_zero = is_numeric & (2 * X.getnnz(axis=0) <= X.shape[0])
    if is_mostly_zero.sum() < MANY:
        return ColumnTypes(np.flatnonzero(is_graded), np.array([], int))

    in_other_units = is_graded & _unlike_counts(X, is_mostly_zero)
    their_share = unit_rows(X.tocsr())[:, in_other_units].power(2).sum() / X.shape[0]
    is_measurement = np.zeros(X.shape[1], bool)
    if their_share > HARMFUL_SHARE:
        is_measurement = in_other_units | (is_graded & ~is_mostly_zero)
    if (is_graded & is_mostly_zero).sum() < MANY:
        is_measurement |= is_graded & ~is_mostly_zero
    return ColumnTypes(np.flatnonzero(is_measurement), np.flatnonzero(is_numeric & ~is_measurement))


def _unlike_counts(X: Matrix, is_count: Array) -> Array:
    """Mark the CSC columns that are far larger than the counts, or signed where few counts are."""
    sizes = _nonzero_sizes(X)
    count_sizes = sizes[is_count & (sizes > 0)]
    usual_size = np.median(count_sizes) if count_sizes.size else 0
    is_signed = _has_any(X, X.data < 0)
    signs_are_unusual = 2 * is_signed[is_count].sum() < MANY
    return (sizes / OUTSIZED > usual_size) | (is_signed & signs_are_unusual)


def _has_any(columns: Matrix, marked: Array) -> Array:
    """Tell which CSC columns have a stored value that is marked."""
    n_marked_before = np.concatenate([[0], np.cumsum(marked)])
    return np.diff(n_marked_before[columns.indptr]) > 0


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
        self._fit_measurements(X)
        # The constant is learnt from rows that are scaled in every other way.
        self.length_ = 1.0
        table = sparse.csr_matrix(self.transform(X.copy()))[:, ~self._is_count(X)]
        mean_square_length = table.power(2).sum() / X.shape[0]
        least = FULL_TABLE if self.beside_text or self.counts.size else 0
        self.length_ = float(max(mean_square_length, least) ** 0.5) or 1.0
        return self

    def transform(self, X: Matrix) -> Matrix:
        """Return the scaled rows, stored as they were."""
        is_count = self._is_count(X)
        centres = np.zeros(X.shape[1])
        centres[self.measurements] = self.centres_
        deviations = np.ones(X.shape[1])
        deviations[self.measurements] = self.deviations_
        if not sparse.issparse(X):
            scaled = _drawn_in((X - centres) / deviations) / self.length_
            scaled[:, is_count] = unit_rows(X[:, is_count])
            return scaled

        table, counts = X.copy(), X.copy()
        table.data[is_count[X.indices]] = 0
        counts.data[~is_count[X.indices]] = 0
        # Only mostly nonzero columns have a centre, so this fills in few zeros.
        table -= sparse.csr_matrix(np.ones((X.shape[0], 1))) @ sparse.csr_matrix(centres)
        table.data = _drawn_in(table.data / deviations[table.indices]) / self.length_
        return (table + unit_rows(counts)).sorted_indices()

    def _fit_measurements(self, X: Matrix) -> None:
        self.centres_ = np.zeros(len(self.measurements))
        self.deviations_ = np.ones(len(self.measurements))
        if not self.measurements.size:
            return
        values = sparse.csc_matrix(X[:, self.measurements])
        values.eliminate_zeros()
        n_nonzero = values.getnnz(axis=0)
        is_dense = 2 * n_nonzero > X.shape[0]
        if is_dense.any():
            means, deviations = moments(to_dense(values[:, is_dense]))
            self.centres_[is_dense] = means
            self.deviations_[is_dense] = deviations
        is_mostly_zero = ~is_dense & (n_nonzero > 0)
        self.deviations_[is_mostly_zero] = _nonzero_sizes(values[:, is_mostly_zero])

    def _is_count(self, X: Matrix) -> Array:
        return np.isin(np.arange(X.shape[1]), self.counts)


def _nonzero_sizes(columns: Matrix) -> Array:
    """Return the root mean square of each CSC column's stored values, or 0 if it has none."""
    stored = np.diff(columns.indptr)
    owners = np.repeat(np.arange(columns.shape[1]), stored)
    unit = safe_units(columns, axis=0)
    squares = np.bincount(owners, (columns.data / unit[owners]) ** 2, columns.shape[1])
    return unit * np.sqrt(squares / np.maximum(stored, 1))


def _drawn_in(z: Array) -> Array:
    """Keep standard scores up to ±TAIL, and let larger ones grow as their logarithm."""
    size = np.abs(z)
    return np.sign(z) * (np.minimum(size, TAIL) + np.log1p(np.maximum(size - TAIL, 0)))
