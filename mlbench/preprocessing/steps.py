"""What every preprocessing step has in common, and the steps for columns of any type."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler, normalize

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench.data.schema import Schema, one_hot

BY_TYPE = "by-type"
# Beyond two to this power, or below its inverse, squares come near to overflow or count as zero.
_EXTREME_EXPONENT = 40


@dataclass(frozen=True, eq=False)
class ColumnTypes:
    """The positions, after one-hot encoding, of the columns that are not scaled as 0/1 ones are."""

    measurements: Array
    counts: Array


@dataclass(frozen=True)
class Scaling:
    """The scaling of a run, chosen once from its training rows, so that its inner folds share it.

    Parameters
    ----------
    columns : bool
        Whether columns are standardised.
    rows : bool
        Whether rows are given unit length.
    dense : bool
        Whether most training values are not zero, so that the matrix is held densely.
    types : ColumnTypes, default=None
        The columns' types, if each is scaled by its type.
    """

    columns: bool
    rows: bool
    dense: bool
    types: ColumnTypes | None = None

    @property
    def name(self) -> str:
        """The value of the `scale` option that stands for this scaling."""
        if self.types:
            return BY_TYPE
        if self.columns:
            return "columns+rows" if self.rows else "columns"
        return "rows" if self.rows else "none"


class Step(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that is fitted on a fold's training rows and saved with a model.

    A subclass defines `transform`, and `fit` if it learns anything. Its parameters, and the
    attributes that end in an underscore, are saved, so they must be arrays, sparse matrices or
    values that JSON has. A step that follows the imputer may change its input in place.
    """

    @classmethod
    def for_run(cls, schema: Schema, scaling: Scaling) -> Self | None:
        """Return the unfitted step for these columns and this scaling, or None to leave it out."""
        return cls()

    def fit(self, X: Matrix, y: None = None) -> Self:
        """Note the number of columns of the training rows, and return the step."""
        self.n_features_in_ = X.shape[1]
        return self


class CategoryEncoder(Step):
    """Replace each categorical column by a 0/1 column for each of its declared values.

    The values are the dataset's and not a fold's, so every fold has the same features.

    Parameters
    ----------
    n_categories : ndarray of shape (n_columns,)
        The number of declared values of each column, which is 0 for a numeric one.

    Examples
    --------
    >>> CategoryEncoder(np.array([0, 2])).fit_transform(np.array([[7, 1], [8, 0]])).toarray()
    array([[7., 0., 1.],
           [8., 1., 0.]])
    """

    def __init__(self, n_categories: Array) -> None:
        self.n_categories = n_categories

    @classmethod
    def for_run(cls, schema: Schema, scaling: Scaling) -> Self | None:
        """Return the encoder if any column is categorical."""
        return cls(schema.n_categories) if schema.categories else None

    def transform(self, X: Matrix) -> Matrix:
        """Return the encoded rows, as CSR. A missing value is NaN in each of its columns."""
        return one_hot(X, self.n_categories)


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
            missing = np.isnan(X.data)
            totals = np.bincount(X.indices[~missing], X.data[~missing], X.shape[1])
            n_missing = np.bincount(X.indices[missing], minlength=X.shape[1])
        else:
            totals = np.nansum(X, axis=0)
            n_missing = np.isnan(X).sum(axis=0)
        self.means_ = totals / np.maximum(X.shape[0] - n_missing, 1)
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
    unit = safe_units(X, axis=0)
    if (unit != 1).any():
        X = X @ sparse.diags(1 / unit) if sparse.issparse(X) else X / unit
    fitted = StandardScaler(with_mean=not sparse.issparse(X)).fit(X)
    return fitted.mean_ * unit, fitted.scale_ * unit


def unit_rows(X: Matrix) -> Matrix:
    """Give each row of a dense or CSR matrix unit length, in place, and return it."""
    if 0 in X.shape:
        return X
    unit = safe_units(X, axis=1)
    if sparse.issparse(X):
        X.data /= np.repeat(unit, np.diff(X.indptr))
    else:
        X /= unit[:, None]
    return normalize(X, copy=False)


def safe_units(X: Matrix, axis: int) -> Array:
    """Return what to divide each column (axis 0) or row by, before its values are squared.

    It is 1, unless the values are extreme. Then it is a power of two, so that no digit is lost.
    """
    if 0 in X.shape:
        return np.ones(X.shape[1 - axis])
    largest = np.maximum(to_dense(X.max(axis=axis)), -to_dense(X.min(axis=axis))).ravel()
    _, exponents = np.frexp(largest)
    return np.where(abs(exponents) > _EXTREME_EXPONENT, 2.0 ** exponents.clip(-1000, 1000), 1)
