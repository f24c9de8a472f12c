"""The forms that training rows take for the linear solvers, each computed once for all fits."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from mlbench.estimator.rows import TrainingRows
from mlbench.solvers.kernel.rbf import default_gamma
from mlbench.solvers.linear.centred import MAX_GRAM_SIZE, Centred
from mlbench.solvers.linear.features import Features
from mlbench.solvers.linear.least_squares import SpectralProblem, decompose
from mlbench.solvers.linear.risk import QuadraticRisk, Risk
from mlbench.solvers.losses import LOSSES

# Up to this many rows or features, even sparse data is quicker to solve on its principal axes.
_SMALL = 256
# The kernel of fewer rows is quick enough in double precision.
_SINGLE_PRECISION_ROWS = 1000
# Exponents are differences of terms up to γ‖x − x̄‖², and have their rounding error.
_SINGLE_PRECISION_EXPONENT = 300
_SINGLE_PRECISION_WORK = 1e6
_SINGLE_PRECISION_TOL = 1e-7


class PrincipalRows(TrainingRows):
    """Rows whose features are principal components already."""


def gram_fits(rows: TrainingRows) -> bool:
    """Tell whether the smaller of XᵀX and XXᵀ is small enough to form."""
    return min(rows.X.shape) <= MAX_GRAM_SIZE


def centred(rows: TrainingRows) -> Centred:
    """Centre the rows. The result is not cached, since it holds a copy of the features."""
    return Centred(rows.X, rows.Y, isinstance(rows, PrincipalRows))


def spectral(rows: TrainingRows) -> SpectralProblem:
    """Return the squared loss in the eigenbasis of the features."""
    return rows.cached(_decompose)


def precision(rows: TrainingRows, tol: float) -> type:
    """Choose single precision where the problem is large and the tolerance allows it."""
    large = rows.X.shape[1] * rows.Y.size >= _SINGLE_PRECISION_WORK
    return np.float32 if large and allows_single_precision(rows, tol) else np.float64


def allows_single_precision(rows: TrainingRows, tol: float | None) -> bool:
    """Tell whether the tolerance, if there is one, and the features' size allow it."""
    return (tol is None or tol >= _SINGLE_PRECISION_TOL) and 1e-6 < rows.cached(_largest) < 1e6


def allows_single_precision_kernel(rows: TrainingRows, tol: float | None, gamma: float) -> bool:
    """Tell whether a kernel is large enough to gain, and its exponents keep enough digits."""
    if len(rows.Y) < _SINGLE_PRECISION_ROWS or not allows_single_precision(rows, tol):
        return False
    return gamma * rows.cached(_farthest) < _SINGLE_PRECISION_EXPONENT


def kernel_width(rows: TrainingRows, gamma: float | None) -> float:
    """Return the RBF kernel's γ, which by default is one over the mean squared distance."""
    return gamma or rows.cached(_default_gamma)


def _default_gamma(rows: TrainingRows) -> float:
    return default_gamma(rows.X)


def _farthest(rows: TrainingRows) -> float:
    return float(row_norms(centred(rows).X, squared=True).max())


def _largest(rows: TrainingRows) -> float:
    return float(abs(rows.X).max())


def features(rows: TrainingRows, tol: float, rotate: bool | None = None) -> Features:
    """Prepare the features for the iterative solvers. By default, they are rotated if it pays."""
    return rows.cached(_features, precision(rows, tol), rotates(rows, rotate))


def risk(rows: TrainingRows, loss: str, tol: float, rotate: bool | None = None) -> Risk:
    """Return the mean loss on those features, as a function of the weights."""
    return rows.cached(_risk, loss, precision(rows, tol), rotates(rows, rotate))


def rotates(rows: TrainingRows, wanted: bool | None) -> bool:
    """Tell whether the iterative solvers work on the principal axes; with None, if it pays."""
    n, d = rows.X.shape
    if wanted is None:
        wanted = not sparse.issparse(rows.X) or min(n, d) <= _SMALL
    return wanted and gram_fits(rows) and d * min(n, d) <= MAX_GRAM_SIZE**2


def _decompose(rows: TrainingRows) -> SpectralProblem:
    return decompose(rows.X, rows.Y, isinstance(rows, PrincipalRows))


def _features(rows: TrainingRows, dtype: type, rotate: bool) -> Features:
    return Features(centred(rows), dtype, rotate)


def _risk(rows: TrainingRows, loss: str, dtype: type, rotate: bool) -> Risk:
    prepared = rows.cached(_features, dtype, rotate)
    # BLAS multiplies dense matrices about twenty times as fast as SciPy does sparse ones.
    product_cost = 2 * rows.X.size * (20 if prepared.is_sparse else 1)
    gram_pays = gram_fits(rows) and prepared.d**2 < min(product_cost, MAX_GRAM_SIZE**2)
    if loss == "squared" and rows.mask is None and gram_pays:
        return QuadraticRisk(prepared, rows.Y, LOSSES[loss])
    return Risk(prepared, rows.Y, LOSSES[loss], rows.mask)
