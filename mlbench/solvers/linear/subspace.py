"""A small subspace of wide features that holds the ridge regression weights for every penalty.

With the squared loss and a penalty on W's singular values, each column of W, in the basis of its
right singular vectors, solves a ridge regression. So that subspace serves all such penalties. It
costs one Cholesky factor of the kernel, which takes a twentieth of an eigendecomposition's time.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, get_blas_funcs, get_lapack_funcs, lapack, qr, solve_triangular
from threadpoolctl import threadpool_limits

from mlbench._utils.arrays import Array

# These are multiples of a typical eigenvalue of the kernel. The shift lies among the lower ones of
# text, and progress is measured at a penalty far below it, one above it and one far above.
_SHIFT = 0.12
_WATCHED_PENALTIES = (0.003, 1.0, 30.0)
# A round is the last if it moves each objective by less than this share of the labels' variance.
# About a hundredth of that is then left.
_LEAST_GAIN = 2e-5
# An eigenvalue counts as zero below this share of the largest.
_EIGENVALUE_CUT = {np.float32: 1e-6, np.float64: 1e-12}


class Subspace(NamedTuple):
    """Orthonormal directions V = XᵀA (d × r) along which X is uncorrelated.

    Attributes
    ----------
    dual : ndarray of shape (n, r)
        A.
    eigenvalues : ndarray of shape (r,)
        The diagonal of (XV)ᵀXV, rising.
    cross : ndarray of shape (r, L)
        (XV)ᵀY.
    """

    dual: Array
    eigenvalues: Array
    cross: Array


def ridge_subspace(K: Array, Y: Array, typical_eigenvalue: float) -> Subspace:
    """Find a few directions that nearly span Xᵀ(K + λI)⁻¹Y for every λ ≥ 0.

    K = XXᵀ (n × n) is overwritten, and sets the precision. Y is n × L. It is a rational block
    Krylov method. A round adds three blocks of L directions: one by a product with K, which finds
    what the large penalties need, and two by (K + sI)⁻¹, which finds the rest. Text takes about
    four rounds.
    """
    varied = Y[:, Y.any(axis=0)]
    if not varied.size:
        return Subspace(np.zeros((len(Y), 0)), np.zeros(0), np.zeros((0, Y.shape[1])))
    # LAPACK's rounding depends on its threads, and in single precision that would show in scores.
    with threadpool_limits(1, "blas"):
        krylov = _Krylov(K, varied, _SHIFT * typical_eigenvalue)
        projection = _grow(krylov, Y, typical_eigenvalue)
        return _principal_directions(krylov.basis, projection, Y)


def _grow(krylov: "_Krylov", Y: Array, typical_eigenvalue: float) -> "_Projection":
    """Add rounds until they gain little at every watched penalty."""
    penalties = typical_eigenvalue * np.array(_WATCHED_PENALTIES)
    least_gain = _LEAST_GAIN * float(np.square(Y).sum())
    bounds = np.zeros(len(penalties))
    while True:
        for solves in (False, True, True):
            krylov.step(solves)
        projection = krylov.projection()
        earlier_bounds = bounds
        bounds = np.array([_ridge_bound(projection, penalty) for penalty in penalties])
        if krylov.is_complete or (bounds - earlier_bounds).max() < least_gain:
            return projection


class _Projection(NamedTuple):
    """An orthonormal basis UQ (n × r) within U (n × p), on which K is known: KUQ = U·`image`.

    `kernel` (r × r) is (UQ)ᵀKUQ, and `labels` (r × L) is (UQ)ᵀY.
    """

    Q: Array
    image: Array
    kernel: Array
    labels: Array


class _Krylov:
    """An orthonormal `basis` U (n × p) that starts with Y's span, and grows a block at a time.

    Each step learns a block B and its image KB, and both lie in the span of the new U. They are
    kept as coordinates, so that all but the steps themselves is work on small matrices.
    """

    def __init__(self, K: Array, Y: Array, shift: float) -> None:
        self._shift = shift
        K[np.diag_indices_from(K)] += shift
        self._factor, _ = get_lapack_funcs("potrf", [K])(K.T, lower=1, overwrite_a=1, clean=0)
        self.basis, self._labels = qr(Y.astype(K.dtype), mode="economic")
        self._blocks = np.zeros((self.basis.shape[1], 0))
        self._images = np.zeros((self.basis.shape[1], 0))

    @property
    def is_complete(self) -> bool:
        """Whether K is known on the whole space."""
        return bool(self._blocks.shape[1] == len(self.basis))

    def step(self, solves: bool) -> None:
        """Multiply the newest block of U by (K + sI)⁻¹ if it `solves`, and otherwise by K + sI."""
        if self.is_complete:
            return
        first = self._blocks.shape[1]
        newest = self.basis[:, first:]
        if solves:
            product, _ = get_lapack_funcs("potrs", [newest])(self._factor, newest, lower=1)
        else:
            trmm = get_blas_funcs("trmm", [newest])
            product = trmm(1, self._factor, newest, lower=1, trans_a=1)
            product = trmm(1, self._factor, product, lower=1, overwrite_b=1)

        of_product = self._absorb(product)
        of_newest = np.eye(len(of_product), newest.shape[1], -first)
        block, shifted_image = (of_product, of_newest) if solves else (of_newest, of_product)
        self._blocks = _with_columns(self._blocks, block)
        self._images = _with_columns(self._images, shifted_image - self._shift * block)

    def projection(self) -> _Projection:
        """Return K on the span of the blocks so far."""
        Q, triangle = qr(self._blocks, mode="economic")
        image = solve_triangular(triangle, self._images.T, trans="T").T
        kernel = Q.T @ image
        labels = Q[: len(self._labels)].T @ self._labels
        return _Projection(Q, image, (kernel + kernel.T) / 2, labels)

    def _absorb(self, block: Array) -> Array:
        """Extend U to span a block, and return the block's coordinates in the new U."""
        U = self.basis
        n, size = U.shape
        if size + block.shape[1] > n:  # what is left of the whole space is less than a block
            self.basis = np.vstack([U.T, qr(U)[0][:, size:].T]).T
            return self.basis.T @ block
        # One pass would leave rounding errors as large as the little that is new.
        new, _ = self._orthogonalised(block)
        new, lengths = self._orthogonalised(new)
        if lengths.min() < 0.5:
            # A column had nothing new, not even rounding errors, so any direction will do for it.
            is_lost = lengths < 0.5
            noise = np.random.RandomState(size).normal(size=(n, is_lost.sum()))
            new, _ = self._orthogonalised(np.c_[new[:, ~is_lost], noise].astype(U.dtype))
            new, lengths = self._orthogonalised(new)
        self.basis = np.vstack([U.T, new.T]).T
        return self.basis.T @ block

    def _orthogonalised(self, block: Array) -> tuple[Array, Array]:
        """Make a block's columns orthonormal to U and each other. Say how long each was by then."""
        U = self.basis
        columns, triangle = qr(block - U @ (U.T @ block), mode="economic")
        return columns, abs(triangle.diagonal())


def _ridge_bound(projection: _Projection, penalty: float) -> float:
    """Return a lower bound on ridge regression's objective λ⟨Y, (K + λI)⁻¹Y⟩."""
    system = projection.kernel + penalty * np.eye(len(projection.kernel))
    _, dual, _ = lapack.dposv(system, projection.labels)
    return penalty * float(np.sum(projection.labels * dual))


def _principal_directions(U: Array, projection: _Projection, Y: Array) -> Subspace:
    """Make the directions XᵀUQ orthonormal, and then turn them so that X is uncorrelated."""
    squared_lengths, vectors = eigh(projection.kernel, driver="evd")
    # Repeated rows give K a null space, and a vector in that stands for no direction.
    is_real = squared_lengths > _EIGENVALUE_CUT[U.dtype.type] * squared_lengths[-1]
    whitening = vectors[:, is_real] / np.sqrt(squared_lengths[is_real])
    # These are the coordinates, in U, of the rows' projections XV.
    projected = projection.image @ whitening
    eigenvalues, rotation = eigh(projected.T @ projected, driver="evd")

    labels = U.T @ Y.astype(U.dtype)
    cross = rotation.T @ (projected.T @ labels)
    coefficients = projection.Q @ whitening @ rotation
    return Subspace(U @ coefficients.astype(U.dtype), eigenvalues, cross)


def _with_columns(matrix: Array, columns: Array) -> Array:
    """Add columns to a matrix, which first gains rows of zeros until it is as tall as they are."""
    return np.c_[np.pad(matrix, ((0, len(columns) - len(matrix)), (0, 0))), columns]
