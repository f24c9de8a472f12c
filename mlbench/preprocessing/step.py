"""What every preprocessing step has in common, and the choices that steps follow."""

from dataclasses import dataclass
from typing import Self

from sklearn.base import BaseEstimator, TransformerMixin

from mlbench._utils.arrays import Array, Matrix
from mlbench.data.schema import Schema

BY_TYPE = "by-type"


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
