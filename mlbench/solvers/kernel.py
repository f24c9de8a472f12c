"""The RBF kernel, features whose inner products give it, and ridge regression in the dual.

Each of the last two is exact, or expanded on some of the rows by Nyström's method.
"""

import weakref
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import (
    LinAlgError,
    blas,
    eigh,
    get_blas_funcs,
    get_lapack_funcs,
    lapack,
    solve_triangular,
)
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix, sample_rows, to_dense
from mlbench.solvers.linear.features import Centred
from mlbench.solvers.products import RowProducts, with_type
from mlbench.solvers.threads import blocks, for_each

# The kernel is expanded on all of up to so many rows, and on a sample of more.
EXACT_ROWS = 5000
DEFAULT_LANDMARKS = 3000
# Entries are taken in blocks of about this many, which stay in the processor's cache.
_BLOCK_ENTRIES = 2**17
_BLOCK_ROWS = 2048
# The whole kernel of so many rows takes 256 MB in single precision.
_MOST_SYMMETRIC_ROWS = 8000
# A lower exponent would lead to slow subnormal numbers, in the products that follow too.
_LEAST_EXPONENT = -30
# A service asks for a few rows at a time. What it needs is kept for as long as the landmarks are.
_MOST_ROWS_OF_A_REQUEST = 32
_KEPT_DISTANCES: dict[tuple[int, type], "Distances"] = {}


@dataclass(frozen=True)
class KernelMap:
    """`features` (n × m) are K(X, landmarks)·R⁻ᵀ, where RRᵀ = K(landmarks, landmarks).

    R is the lower triangle `root`, times `rotation` if there is one.
    """

    gamma: float
    landmarks: Matrix
    root: Array
    rotation: Array | None
    features: Array

    def dual(self, W: Array) -> Array:
        """Turn weights on the features into weights on the kernel's columns; both m × L."""
        W = W if self.rotation is None else self.rotation @ W
        return solve_triangular(self.root, W, lower=True, trans="T", check_finite=False)

    def intercept(self, dual: Array, b: Array) -> Array:
        """Turn the features' intercept into that of the kernel's columns."""
        return b


@dataclass(frozen=True)
class PrincipalMap:
    """`features` (n × m) are the kernel's principal components U√Λ, so they are uncorrelated.

    UΛUᵀ is K about its means, which are those of its columns.
    """

    gamma: float
    landmarks: Matrix
    means: Array
    features: Array

    def dual(self, W: Array) -> Array:
        """Turn weights on the features (m × L) into weights on the kernel's columns (n × L)."""
        return self.features @ (W / row_norms(self.features.T, squared=True)[:, None])

    def intercept(self, dual: Array, b: Array) -> Array:
        """Turn the features' intercept into that of the kernel's columns."""
        return b - self.means @ dual


def principal_map(X: Matrix, gamma: float) -> PrincipalMap:
    """Map X (n × d) by the kernel of all its rows, with one decomposition in single precision."""
    K = rbf(X, X, gamma, np.float32)
    means = K.mean(axis=0, dtype=np.float64)
    K -= means
    K -= (means - means.mean())[:, None]
    values, vectors = eigh(K.T, overwrite_a=True, check_finite=False, driver="evd")
    # Rounding is relative both to the largest eigenvalue and to K's entries, which are at most 1.
    rounding = 1e-6 * max(values[-1], 10 * np.sqrt(len(K)))
    first = np.searchsorted(values[:-1], rounding)
    features = vectors[:, first:] * np.sqrt(np.maximum(values[first:], 1e-30), dtype=np.float64)
    features -= features.mean(axis=0)
    return PrincipalMap(gamma, X.copy(), means, features)


def default_gamma(X: Matrix) -> float:
    """Return one over the mean squared distance between rows."""
    no_labels = np.zeros((X.shape[0], 1))
    mean_squared_distance = 2 * float(Centred(X, no_labels).variances().sum())
    return 1 / (mean_squared_distance or 1)


def kernel_times(X: Matrix, landmarks: Matrix, gamma: float, dual: Array) -> Array:
    """Return K(X, landmarks)·dual in the precision of `dual`, holding few rows of K at a time."""
    is_request = X.shape[0] <= _MOST_ROWS_OF_A_REQUEST
    distances = (_kept_distances if is_request else Distances)(landmarks, dual.dtype.type)
    # A run scores its training rows. Their kernel is symmetric, which halves the work.
    if X.shape[0] <= _MOST_SYMMETRIC_ROWS and _are_same_sparse_rows(X, landmarks):
        return (rbf_of(distances.among(), gamma) @ dual).astype(np.float64)
    products = []
    for rows in blocks(X.shape[0], _BLOCK_ROWS):
        products.append(rbf_of(distances.to(X[rows]), gamma) @ dual)
    return np.vstack(products, dtype=np.float64)


def _kept_distances(landmarks: Matrix, dtype: type) -> "Distances":
    """Prepare a model's landmarks once, since that takes longer than scoring a few rows does."""
    key = id(landmarks), dtype
    if key not in _KEPT_DISTANCES:
        _KEPT_DISTANCES[key] = Distances(landmarks, dtype)
        weakref.finalize(landmarks, _KEPT_DISTANCES.pop, key, None)
    return _KEPT_DISTANCES[key]


def _are_same_sparse_rows(A: Matrix, B: Matrix) -> bool:
    if not (sparse.issparse(A) and sparse.issparse(B)):
        return False
    parts = "indptr", "indices", "data"
    return all(np.array_equal(getattr(A, part), getattr(B, part)) for part in parts)


def rbf_map(X: Matrix, gamma: float, count: int | None, seed: int, symmetric: bool) -> KernelMap:
    """Map X (n × d) by exp(−γ‖x − x′‖²), on `count` random rows or, if there are no more, on all.

    R is a pivoted Cholesky factor, which drops repeated rows. `symmetric` makes it the symmetric
    square root, at more cost, for a penalty that is changed by rotating the features.
    """
    n = X.shape[0]
    count = count or (n if n <= EXACT_ROWS else DEFAULT_LANDMARKS)
    chosen = X if count >= n else X[sample_rows(n, count, seed)]
    factor, order, rank, _ = lapack.dpstrf(
        rbf(chosen, chosen, gamma, np.float64).T, tol=1e-8, lower=1, overwrite_a=1
    )
    factor = np.tril(factor[:, :rank])
    order = order - 1  # LAPACK counts from 1
    landmarks, root = chosen[order[:rank]], factor[:rank]
    if count >= n:  # the factor already has every row's features
        features = factor[np.argsort(order)]
    else:
        columns = rbf(X, landmarks, gamma, np.float64).T
        features = solve_triangular(root, columns, lower=True, overwrite_b=True).T
    rotation = None
    if symmetric:
        left, _, right = np.linalg.svd(root)
        rotation = right.T @ left.T
        features = features @ rotation
    return KernelMap(gamma, landmarks, root, rotation, features)


def rbf(X: Matrix, landmarks: Matrix, gamma: float, dtype: type) -> Array:
    """Return exp(−γ‖x − x′‖²) for the rows of X (n × d) and of `landmarks` (m × d), n × m."""
    distances = Distances(landmarks, dtype)
    return rbf_of(distances.among() if X is landmarks else distances.to(X), gamma)


def rbf_of(squared_distances: Array, gamma: float, out: Array | None = None) -> Array:
    """Return exp(−γ‖x − x′‖²). It takes the distances' place, unless there is an `out`."""
    K = squared_distances if out is None else out

    def exponentiate(rows: slice) -> None:
        block = np.multiply(squared_distances[rows], -float(gamma), out=K[rows])
        np.exp(np.clip(block, _LEAST_EXPONENT, 0, out=block), out=block)

    for_each(exponentiate, blocks(len(K), _BLOCK_ENTRIES // K.shape[1]))
    return K


class Distances:
    """Squared distances to the rows of `landmarks` (m × d), in a given precision."""

    def __init__(self, landmarks: Matrix, dtype: type) -> None:
        self._dtype = dtype
        self._is_sparse = sparse.issparse(landmarks)
        # Distances ignore the origin, and a far one would cost them their digits.
        self._origin = _origin_near(landmarks)
        self._landmarks = self._moved(landmarks)
        self._squared_lengths = row_norms(self._landmarks, squared=True)
        self._products = RowProducts(self._landmarks)

    def among(self) -> Array:
        """Return those between the landmarks, m × m."""
        squares = self._from_moved(self._landmarks)
        np.fill_diagonal(squares, 0)
        return squares

    def to(self, X: Matrix) -> Array:
        """Return those from the rows of X (n × d), n × m."""
        return self._from_moved(self._moved(X))

    def _from_moved(self, X: Matrix) -> Array:
        squares = self._products.with_rows(X)
        own_squared_lengths = row_norms(X, squared=True)

        def expand(rows: slice) -> None:
            block = squares[rows]
            block *= -2
            block += self._squared_lengths
            block += own_squared_lengths[rows, None]

        for_each(expand, blocks(len(squares), _BLOCK_ENTRIES // squares.shape[1]))
        return squares

    def _moved(self, X: Matrix) -> Matrix:
        if not self._is_sparse:
            return (to_dense(X) - self._origin).astype(self._dtype, copy=False)
        X = sparse.csr_matrix(X)
        if self._origin.any():
            X = X - sparse.csr_matrix(np.ones((X.shape[0], 1))) @ sparse.csr_matrix(self._origin)
        return with_type(X, self._dtype)


def _origin_near(X: Matrix) -> Array:
    """Return a point near the rows' mean, which fills in few entries of sparse rows."""
    if not sparse.issparse(X):
        return X.mean(axis=0)
    n = X.shape[0]
    means = X.T @ np.full(n, 1 / n)
    if 2 * n * (means @ means) <= X.data @ X.data:  # zero is no further off than a typical row
        return np.zeros_like(means)
    return np.where(2 * X.getnnz(axis=0) > n, means, 0)


# Ridge regression in the dual. It keeps to SciPy's BLAS, whose threads compete with NumPy's.


@dataclass(frozen=True)
class DualSolution:
    """A (a row for each landmark), b, the objective over n, and any leave-one-out scores."""

    dual: Array
    intercept: Array
    objective: float
    held_out: Array | None


def solve_dual(K: Array, Y: Array, penalty: float, n_held_out: int) -> DualSolution:
    """Minimise ‖Y − KA − 1bᵀ‖² + λ·tr(AᵀKA), for a kernel K (n × n), Y (n × L) and a free b.

    λ is `penalty`. It works in the precision of K, which is overwritten. Each of the last
    `n_held_out` rows gets its leave-one-out scores.

    With P = (K + λI)⁻¹ and u = P1, the solution is b = Yᵀu/1ᵀu and A = PY − ubᵀ. Leaving row i
    out gives it the scores Yᵢ − Aᵢ/(Pᵢᵢ − uᵢ²/1ᵀu). Raises LinAlgError if rounding outweighs λ.
    """
    potrs, trtri = get_lapack_funcs(("potrs", "trtri"), [K])
    factor = _cholesky(K, penalty)

    # One solve gives both P(Y − ȳ) and u, from a last column of ones.
    label_means = Y.mean(axis=0)
    targets = np.ones((len(Y), Y.shape[1] + 1), K.dtype, order="F")
    np.subtract(Y, label_means, out=targets[:, :-1])
    solved, _ = potrs(factor, targets, lower=1, overwrite_b=1)
    dual, u = solved[:, :-1], solved[:, -1]
    u_total = u.sum(dtype=np.float64)
    shift = dual.sum(axis=0, dtype=np.float64) / u_total
    dual -= np.outer(shift.astype(K.dtype), u).T
    objective = penalty * dual[Y].sum(dtype=np.float64) / len(Y)  # λ⟨A, Y⟩, at the minimum

    held_out = None
    if n_held_out:
        # P's last corner depends only on the factor's, so half of the rows take an eighth the work.
        last = slice(len(Y) - n_held_out, None)
        inverse, _ = trtri(factor[last, last], lower=1, overwrite_c=1)
        diagonal = np.einsum("ij,ij->j", inverse, inverse) - np.square(u[last]) / u_total
        held_out = np.ascontiguousarray(dual[last]) / -diagonal[:, None]
        held_out += Y[last]
    return DualSolution(dual, label_means + shift, float(objective), held_out)


class Nystroem:
    """The same problem with the RBF kernel expanded on m landmarks, in memory of the order of m².

    With RRᵀ = K(landmarks, landmarks), it is ridge regression on Φ = K(X, landmarks)·R⁻ᵀ, whose
    moments are summed over blocks of rows. A landmark that the others span is dropped.
    """

    def __init__(self, X: Matrix, Y: Array, landmarks: Matrix, gamma: float, dtype: type) -> None:
        self._X = X
        self._Y = Y
        self._gamma = gamma
        self._dtype = dtype
        self._label_means = Y.mean(axis=0)
        self.landmarks, self._root = _independent_landmarks(landmarks, gamma, dtype)
        self._feature_means, self._scatter, self._cross = self._moments()

    def solve(self, penalty: float, left_out: Array | None) -> DualSolution:
        """Solve for λ, and score each of the rows `left_out` as a fit to all the others would."""
        trsm = get_blas_funcs("trsm", dtype=self._dtype)
        factor = _cholesky(self._scatter.T.copy(), penalty)
        W = trsm(1, factor, trsm(1, factor, self._cross, lower=1), lower=1, trans_a=1)
        shares = self._label_means
        objective = float(np.sum(shares * (1 - shares)) - np.sum(self._cross * W) / len(self._Y))

        held_out = None
        if left_out is not None:
            parts = blocks(len(left_out), _BLOCK_ROWS)
            held_out = np.vstack([self._leave_out(left_out[part], factor, W) for part in parts])
        intercept = shares - blas.dgemv(1, W, self._feature_means, trans=1)
        dual = trsm(1, self._root, W, lower=1, trans_a=1)
        return DualSolution(dual, intercept, objective, held_out)

    def _moments(self) -> tuple[Array, Array, Array]:
        """Return Φ's means (m), and about them ΦᵀΦ (its lower triangle) and ΦᵀY (m × L)."""
        syrk, gemm, syr = get_blas_funcs(("syrk", "gemm", "syr"), dtype=self._dtype)
        (n, L), m = self._Y.shape, len(self._root)
        scatter: Array = np.zeros((m, m), self._dtype, order="F")
        cross = np.zeros((m, L))
        total = np.zeros(m)
        for rows in blocks(n, _BLOCK_ROWS):
            features = self._features(self._X[rows])
            if rows.start == 0:
                # Moments about a point near the mean lose no digits when they are centred.
                origin = features.mean(axis=1)
            features -= origin[:, None]
            syrk(1, features, 1, scatter, lower=1, overwrite_c=1)
            cross += gemm(1, features, (self._Y[rows] - self._label_means).astype(self._dtype))
            total += features.sum(axis=1, dtype=np.float64)
        syr(-1 / n, total, lower=1, a=scatter, overwrite_a=1)
        return origin + total / n, scatter, cross

    def _leave_out(self, rows: Array, factor: Array, W: Array) -> Array:
        """Return Y − residuals/(1 − leverages), which are these rows' leave-one-out scores."""
        trsm, gemm = get_blas_funcs(("trsm", "gemm"), dtype=self._dtype)
        Y = self._Y[rows]
        features = self._features(self._X[rows])
        features -= self._feature_means[:, None]
        residuals = Y - self._label_means - gemm(1, features, W, trans_a=1)
        whitened = trsm(1, factor, features, lower=1, overwrite_b=1)
        leverages = 1 / len(self._Y) + np.einsum("mi,mi->i", whitened, whitened)
        return Y - residuals / np.maximum(1 - leverages, 1e-12)[:, None]

    def _features(self, X: Matrix) -> Array:
        """Return Φᵀ for these rows."""
        columns = rbf(X, self.landmarks, self._gamma, self._dtype).T
        return get_blas_funcs("trsm", [columns])(1, self._root, columns, lower=1, overwrite_b=1)


def _independent_landmarks(landmarks: Matrix, gamma: float, dtype: type) -> tuple[Matrix, Array]:
    """Drop the landmarks that the others span, by pivoted Cholesky. Return the rest, and R."""
    K = rbf(landmarks, landmarks, gamma, np.float64).T
    resolution = 1e-8 if dtype is np.float64 else 1e-4
    root, order, rank, _ = lapack.dpstrf(K, tol=resolution, lower=1, overwrite_a=1)
    return landmarks[order[:rank] - 1], root[:rank, :rank].astype(dtype, order="F")


def _cholesky(symmetric: Array, penalty: float) -> Array:
    """Overwrite a matrix, whose upper triangle is read, with the lower factor of it plus λI."""
    symmetric[np.diag_indices_from(symmetric)] += penalty
    factor, failed = get_lapack_funcs("potrf", [symmetric])(symmetric.T, lower=1, overwrite_a=1)
    if failed:
        raise LinAlgError("the penalty is lost in rounding")
    return factor
