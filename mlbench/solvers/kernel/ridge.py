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
    factor, means = _cholesky(K, penalty), Y.mean(axis=0)
    targets = np.ones((len(Y), Y.shape[1] + 1), K.dtype, order="F")
    np.subtract(Y, means, out=targets[:, :-1])
    solved = get_lapack_funcs("potrs", [K])(factor, targets, lower=1, overwrite_b=1)[0]
    dual, u = solved[:, :-1], solved[:, -1]
    total = u.sum(dtype=np.float64)
    shift = dual.sum(axis=0, dtype=np.float64) / total
    dual -= np.outer(shift.astype(K.dtype), u).T
    objective = penalty * dual[Y].sum(dtype=np.float64) / len(Y)
    held_out = None
    if leave_one_out:
        inverse = get_lapack_funcs("trtri", [K])(factor, lower=1, overwrite_c=1)[0]
        diagonal = np.einsum("ij,ij->j", inverse, inverse) - np.square(u) / total
        held_out = np.ascontiguousarray(dual) / -diagonal[:, None]
        held_out += Y
    return DualSolution(dual, means + shift, float(objective), held_out)


class Nystroem:
    """The same problem with the RBF kernel expanded on m landmarks, in memory of the order of m².

    With RRᵀ = K(landmarks, landmarks), it is ridge regression on Φ = K(X, landmarks)·R⁻ᵀ, whose
    moments are summed over blocks of rows. A landmark that the others span is dropped.
    """

    def __init__(self, X: Matrix, Y: Array, landmarks: Matrix, gamma: float, dtype: type) -> None:
        self._X, self._Y, self._gamma, self._dtype = X, Y, gamma, dtype
        among = rbf(landmarks, landmarks, gamma, np.float64).T
        resolution = 1e-8 if dtype is np.float64 else 1e-4
        root, order, rank, _ = lapack.dpstrf(among, tol=resolution, lower=1, overwrite_a=1)
        self.landmarks = landmarks[order[:rank] - 1]
        self._root = root[:rank, :rank].astype(dtype, order="F")
        del among, root
        syrk, gemm = get_blas_funcs(("syrk", "gemm"), dtype=dtype)
        self._label_means, n = Y.mean(axis=0), len(Y)
        self._scatter = np.zeros((rank, rank), dtype, order="F")
        self._cross, total = np.zeros((rank, Y.shape[1])), np.zeros(rank)
        for rows in blocks(n, _BLOCK_ROWS):
            features = self._features(X[rows])
            if not rows.start:
                # Moments about a point near the mean lose no digits when they are centred.
                origin = features.mean(axis=1)
            features -= origin[:, None]
            syrk(1, features, 1, self._scatter, lower=1, overwrite_c=1)
            self._cross += gemm(1, features, (Y[rows] - self._label_means).astype(dtype))
            total += features.sum(axis=1, dtype=np.float64)
        get_blas_funcs("syr", dtype=dtype)(-1 / n, total, lower=1, a=self._scatter, overwrite_a=1)
        self._means = origin + total / n

    def solve(self, penalty: float, left_out: Array | None) -> DualSolution:
        """Solve for λ, and score each of the rows `left_out` as a fit to all the others would."""
        trsm, gemm = get_blas_funcs(("trsm", "gemm"), dtype=self._dtype)
        factor, shares, n = (
            _cholesky(self._scatter.T.copy(), penalty),
            self._label_means,
            len(self._Y),
        )
        W = trsm(1, factor, trsm(1, factor, self._cross, lower=1), lower=1, trans_a=1)
        objective = float(np.sum(shares * (1 - shares)) - np.sum(self._cross * W) / n)

        def score(rows: Array) -> Array:
            features, Y = self._features(self._X[rows]), self._Y[rows]
            features -= self._means[:, None]
            residuals = Y - shares - gemm(1, features, W, trans_a=1)
            whitened = trsm(1, factor, features, lower=1, overwrite_b=1)
            leverages = 1 / n + np.einsum("mi,mi->i", whitened, whitened)
            return Y - residuals / np.maximum(1 - leverages, 1e-12)[:, None]

        held_out = None
        if left_out is not None:
            held_out = np.vstack([score(left_out[at]) for at in blocks(len(left_out), _BLOCK_ROWS)])
        intercept = shares - blas.dgemv(1, W, self._means, trans=1)
        return DualSolution(
            trsm(1, self._root, W, lower=1, trans_a=1), intercept, objective, held_out
        )

    def _features(self, X: Matrix) -> Array:
        """Return Φᵀ for these rows."""
        columns = rbf(X, self.landmarks, self._gamma, self._dtype).T
        return get_blas_funcs("trsm", [columns])(1, self._root, columns, lower=1, overwrite_b=1)


def _cholesky(symmetric: Array, penalty: float) -> Array:
    """Overwrite a matrix, whose upper triangle is read, with the lower factor of it plus λI."""
    symmetric[np.diag_indices_from(symmetric)] += penalty
    factor, failed = get_lapack_funcs("potrf", [symmetric])(symmetric.T, lower=1, overwrite_a=1)
    if failed:
        raise LinAlgError("the penalty is lost in rounding")
    return factor
