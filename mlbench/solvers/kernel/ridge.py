"""Ridge regression in the dual, with every leave-one-out score in closed form.

The objective is ‖Y − KA − 1bᵀ‖² + λ·tr(AᵀKA), for a kernel K (n × n), labels Y (n × L) and a free
intercept b. The algebra keeps to SciPy's BLAS, since its threads compete with those of NumPy's.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, blas, get_blas_funcs, get_lapack_funcs, lapack

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.kernel.rbf import rbf
from mlbench.solvers.threads import blocks

_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class DualSolution:
    """A (a row for each landmark), b, the objective over n, and any leave-one-out scores."""

    dual: Array
    intercept: Array
    objective: float
    held_out: Array | None


def solve_dual(K: Array, Y: Array, penalty: float, leave_one_out: bool) -> DualSolution:
    """Solve exactly, in the precision of K, which is overwritten. λ is `penalty`.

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
    if leave_one_out:
        inverse_factor, _ = trtri(factor, lower=1, overwrite_c=1)
        diagonal = np.einsum("ij,ij->j", inverse_factor, inverse_factor) - np.square(u) / u_total
        held_out = np.ascontiguousarray(dual) / -diagonal[:, None]
        held_out += Y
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
