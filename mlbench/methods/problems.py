"""The forms that training rows take for the linear solvers, each computed once for all fits."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms
from sklearn.utils.sparsefuncs import mean_variance_axis

from mlbench._utils.arrays import known_shares, mostly_nonzero
from mlbench.estimator.rows import TrainingRows
from mlbench.solvers.kernel import default_gamma
from mlbench.solvers.linear.features import MAX_GRAM_SIZE, Centred, Features, bulk_variance
from mlbench.solvers.linear.lanczos import KrylovProblem, block_lanczos
from mlbench.solvers.linear.least_squares import SpectralProblem, decompose
from mlbench.solvers.linear.risk import QuadraticRisk, Risk
from mlbench.solvers.losses import LOSSES

# The iterative solvers' default tolerance. It allows single precision.
DEFAULT_TOL = 1e-6
# Up to this many rows or features, even sparse data is quicker to solve on its principal axes.
_SMALL = 256
# BLAS multiplies dense matrices about this many times as fast as SciPy does sparse ones.
_SPARSE_SLOWDOWN = 20

# Wide sparse data is solved in a subspace. With fewer rows, or fewer for each label, a whole
# eigendecomposition is about as quick. The kernel of the most rows takes 1 GB in single precision.
_LEAST_SUBSPACE_ROWS = 500
_MOST_SUBSPACE_ROWS = 16_000
_ROWS_A_LABEL = 20
# L-BFGS is quicker if n³ is over this many times the multiplications in a product of X and W.
_CUBED_ROWS_A_PRODUCT = 2e5
# A few large columns must not drown the rest in rounding, so those need this share of variance.
_LEAST_BULK_SHARE = {np.float32: 0.3, np.float64: 1e-3}

# With more rows, a Krylov subspace has between so many blocks. It must fit in 256 MB, and be quick
# to diagonalise.
_KRYLOV_DEPTHS = 16, 32
_KRYLOV_ENTRIES = 2**26
_KRYLOV_AXES = 2000

# Single precision pays from this many rows × features × labels, and reaches this tolerance.
_SINGLE_PRECISION_WORK = 1e6
_SINGLE_PRECISION_TOL = 1e-7
# The kernel of fewer rows is quick enough in double precision.
_SINGLE_PRECISION_ROWS = 1000
# Exponents are differences of terms up to γ‖x − x̄‖², and have their rounding error.
_SINGLE_PRECISION_EXPONENT = 300


class PrincipalRows(TrainingRows):
    """Rows whose features are principal components already."""


def gram_fits(rows: TrainingRows) -> bool:
    """Tell whether the smaller of XᵀX and XXᵀ is small enough to form."""
    return min(rows.X.shape) <= MAX_GRAM_SIZE


def centred(rows: TrainingRows) -> Centred:
    """Centre the rows. The result is not cached, since it holds a copy of the features."""
    return Centred(rows.X, rows.Y, isinstance(rows, PrincipalRows))


def decomposes(rows: TrainingRows, tol: float | None) -> bool:
    """Tell whether the rows are few or narrow enough for `spectral`."""
    return gram_fits(rows) or subspace_precision(rows, tol) is not None


def subspace_precision(rows: TrainingRows, tol: float | None) -> type | None:
    """Return the precision in which to find a subspace for the squared loss, if that pays."""
    (n, d), L = rows.X.shape, rows.labels.shape[1]
    if not (_LEAST_SUBSPACE_ROWS <= n <= _MOST_SUBSPACE_ROWS and _ROWS_A_LABEL * L <= n < d):
        return None
    if not gram_fits(rows) and n**3 > _CUBED_ROWS_A_PRODUCT * rows.X.size * L:
        return None
    # Dense features may be so correlated that their small eigenvalues hold all that matters.
    if not sparse.issparse(rows.X) or not allows_single_precision(rows, tol):
        return None
    share = rows.cached(_bulk_share)
    return next((dtype for dtype, least in _LEAST_BULK_SHARE.items() if share >= least), None)


def _bulk_share(rows: TrainingRows) -> float:
    if mostly_nonzero(rows.X):
        return 0.0
    _, variances = mean_variance_axis(rows.X, axis=0)
    return bulk_variance(variances, len(rows.labels)) / (float(variances.sum()) or 1)


def spectral(rows: TrainingRows, tol: float | None) -> SpectralProblem:
    """Return the squared loss in the eigenbasis of the features, or of a subspace of them."""
    return rows.cached(_spectral, subspace_precision(rows, tol))


def _spectral(rows: TrainingRows, subspace: type | None) -> SpectralProblem:
    return decompose(rows.X, rows.Y, isinstance(rows, PrincipalRows), subspace)


def krylov(rows: TrainingRows, tol: float) -> KrylovProblem | None:
    """Return the squared loss in a subspace that may hold its solution, if one is worth a try."""
    d, L = rows.X.shape[1], rows.labels.shape[1]
    depth = min(_KRYLOV_DEPTHS[1], _KRYLOV_ENTRIES // (d * L), _KRYLOV_AXES // L)
    is_large = not gram_fits(rows) and precision(rows, tol) is np.float32
    if not is_large or not sparse.issparse(rows.X) or depth < _KRYLOV_DEPTHS[0]:
        return None
    if rows.cached(_bulk_share) < _LEAST_BULK_SHARE[np.float32]:
        return None
    return rows.cached(_krylov, depth)


def _krylov(rows: TrainingRows, depth: int) -> KrylovProblem | None:
    return block_lanczos(centred(rows), rows.cached(_features, np.float32, False), depth)


def features(rows: TrainingRows, tol: float, rotate: bool | None = None) -> Features:
    """Prepare the features for the iterative solvers. By default, they are rotated if it pays."""
    return rows.cached(_features, precision(rows, tol), rotates(rows, rotate))


def _features(rows: TrainingRows, dtype: type, rotate: bool) -> Features:
    return Features(centred(rows), dtype, rotate)


def risk(rows: TrainingRows, loss: str, tol: float, rotate: bool | None = None) -> Risk:
    """Return the mean loss on those features, as a function of the weights."""
    return rows.cached(_risk, loss, precision(rows, tol), rotates(rows, rotate))


def _risk(rows: TrainingRows, loss: str, dtype: type, rotate: bool) -> Risk:
    prepared = rows.cached(_features, dtype, rotate)
    # For each label, a gradient takes two products with X, or one with its Gram matrix.
    product_cost = 2 * rows.X.size * (_SPARSE_SLOWDOWN if prepared.is_sparse else 1)
    gram_pays = gram_fits(rows) and prepared.d**2 < min(product_cost, MAX_GRAM_SIZE**2)
    if loss == "squared" and rows.mask is None and gram_pays:
        return QuadraticRisk(prepared, rows.Y, LOSSES[loss])
    return Risk(prepared, rows.Y, LOSSES[loss], rows.mask)


def rotates(rows: TrainingRows, wanted: bool | None = None) -> bool:
    """Tell whether the iterative solvers work on the principal axes; by default, if it pays."""
    n, d = rows.X.shape
    if wanted is None:
        wanted = not sparse.issparse(rows.X) or min(n, d) <= _SMALL
    return wanted and gram_fits(rows) and d * min(n, d) <= MAX_GRAM_SIZE**2


def precision(rows: TrainingRows, tol: float) -> type:
    """Choose single precision where the problem is large and the tolerance allows it."""
    is_large = rows.X.shape[1] * rows.labels.n_cells >= _SINGLE_PRECISION_WORK
    return np.float32 if is_large and allows_single_precision(rows, tol) else np.float64


def allows_single_precision(rows: TrainingRows, tol: float | None) -> bool:
    """Tell whether the tolerance, if there is one, and the features' size allow it."""
    if tol is not None and tol < _SINGLE_PRECISION_TOL:
        return False
    return 1e-6 < rows.cached(_largest_value) < 1e6


def _largest_value(rows: TrainingRows) -> float:
    return float(max(rows.X.max(), -rows.X.min()))


def allows_single_precision_kernel(rows: TrainingRows, tol: float | None, gamma: float) -> bool:
    """Tell whether a kernel is large enough to gain, and its exponents keep enough digits."""
    if len(rows.labels) < _SINGLE_PRECISION_ROWS or not allows_single_precision(rows, tol):
        return False
    return gamma * rows.cached(_largest_squared_length) < _SINGLE_PRECISION_EXPONENT


def _largest_squared_length(rows: TrainingRows) -> float:
    return float(row_norms(centred(rows).X, squared=True).max())


def kernel_width(rows: TrainingRows, gamma: float | None) -> float:
    """Return the RBF kernel's γ, which by default is one over the mean squared distance."""
    return gamma or rows.cached(_default_gamma)


def _default_gamma(rows: TrainingRows) -> float:
    return default_gamma(rows.X)


def top_curvature(rows: TrainingRows, loss: str) -> float:
    """Return the ridge weight that halves the leading principal component's coefficients."""
    known_share = 1 if rows.mask is None else float(rows.mask.mean())
    curvature = rows.cached(_top_eigenvalue) * known_share
    if loss != "logistic" or not rows.Y.any():
        return curvature
    # At a label's share p, the logistic loss curves by p(1 − p), where the squared loss has 2.
    shares = known_shares(rows.Y, rows.mask)
    return curvature * float(np.average(shares * (1 - shares), weights=shares)) / 2


def _top_eigenvalue(rows: TrainingRows) -> float:
    return centred(rows).largest_eigenvalue()
