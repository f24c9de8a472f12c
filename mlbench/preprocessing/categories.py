"""One-hot encoding of categorical columns."""

from typing import Self

from mlbench._utils.arrays import Array, Matrix
from mlbench.data.schema import Schema, one_hot
from mlbench.preprocessing.step import Scaling, Step


class CategoryEncoder(Step):
    """Replace each categorical column by a 0/1 column for each of its declared values.

    The values are the dataset's and not a fold's, so every fold has the same features.

    Parameters
    ----------
    n_categories : ndarray of shape (n_columns,)
        The number of declared values of each column, which is 0 for a numeric one.

    Examples
    --------
    >>> import numpy as np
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
