"""Imputation and feature scaling, learnt from training rows alone."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler, normalize

from mlbench.arrays import Array, Matrix, mostly_nonzero, to_dense


@dataclass(frozen=True)
class Scaling:
    """Which steps to apply. `dense` says that most training values are not zero."""

    columns: bool
    rows: bool
    dense: bool

    @property
    def name(self) -> str:
        steps = ["columns"] * self.columns + ["rows"] * self.rows
        return "+".join(steps) or "none"


@dataclass(frozen=True)
class Scaler:
    """A Scaling with the column statistics of some training rows. `means` fill missing values."""

    scaling: Scaling
    means: Array
    centres: Array | None = None
    deviations: Array | None = None

    @classmethod
    def fit(cls, scaling: Scaling, X_train: Matrix) -> "Scaler":
        stored = _copied(X_train, scaling)
        scaler = cls(scaling, _known_means(stored))
        if not scaling.columns:
            return scaler
        # Centring would fill sparse data in, so there the columns are only divided.
        columns = StandardScaler(with_mean=scaling.dense).fit(scaler._fill(stored))
        return cls(scaling, scaler.means, columns.mean_ if scaling.dense else None, columns.scale_)

    def transform(self, X: Matrix) -> Matrix:
        X = self._fill(_copied(X, self.scaling))
        if self.centres is not None:
            X -= self.centres
            X /= self.deviations
        elif self.deviations is not None:
            X.data *= (1 / self.deviations)[X.indices]
        return normalize(X, copy=False) if self.scaling.rows else X

    def _fill(self, X: Matrix) -> Matrix:
        """Impute in place."""
        if sparse.issparse(X):
            missing = np.isnan(X.data)
            X.data[missing] = self.means[X.indices[missing]]
        else:
            np.copyto(X, self.means, where=np.isnan(X))
        return X


def _copied(X: Matrix, scaling: Scaling) -> Matrix:
    return (to_dense(X) if scaling.dense else sparse.csr_matrix(X)).astype(float)


def _known_means(X: Matrix) -> Array:
    """Each column's mean over the values that are not missing; 0 if it has none."""
    if sparse.issparse(X):
        missing, width = np.isnan(X.data), X.shape[1]
        totals = np.bincount(X.indices[~missing], X.data[~missing], width)
        lacking = np.bincount(X.indices[missing], minlength=width)
    else:
        totals, lacking = np.nansum(X, axis=0), np.isnan(X).sum(axis=0)
    return totals / np.maximum(X.shape[0] - lacking, 1)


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
            f"Column {shares.argmax()} makes up {shares.max():.0%} of a row's squared length, but "
            "most values are zero, so the columns were not standardised. "
            "Consider --scale columns+rows.",
            stacklevel=3,
        )
