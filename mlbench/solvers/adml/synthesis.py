"""ADML's synthesis half: the dictionaries Dₗ, and the codes Sₗ of each label's positive rows."""

import numpy as np
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array, Matrix

# The paper's small constant, which keeps equation 31 from being singular.
_DICTIONARY_RIDGE = 1e-3


class Positives:
    """A label's positive rows Xₗ (nₗ × d), which are those of X at `positions`."""

    def __init__(self, X: Matrix, positions: Array) -> None:
        self.positions = positions
        self._rows = X[positions]
        self._columns = self._rows.T if isinstance(X, np.ndarray) else self._rows.T.tocsr()
        self.energy = float(row_norms(self._rows, squared=True).sum(dtype=np.float64))

    def combined(self, S: Array) -> Array:
        """Return XₗᵀS (d × k), for S nₗ × k."""
        return multiply(self._columns, S, np.empty((self._rows.shape[1], S.shape[1]), S.dtype))

    def times(self, atoms: Array) -> Array:
        """Return the rows' products (nₗ × k) with atoms that are given as columns (d × k)."""
        return multiply(
            self._rows, atoms, np.empty((len(self.positions), atoms.shape[1]), atoms.dtype)
        )

    def principal_codes(self, k: int, random: np.random.RandomState) -> Array:
        """Project the rows on their k principal axes (nₗ × k); zeros where their rank runs out."""
        rows, columns = self._rows, self._columns
        # A randomised SVD, with two spare directions and two power iterations.
        basis = columns @ random.normal(size=(rows.shape[0], k + 2))
        for _ in range(2):
            basis = np.linalg.qr(columns @ (rows @ basis))[0]
        left, sigma, _ = np.linalg.svd(rows @ basis, full_matrices=False)
        rank = min(k, np.count_nonzero(sigma > 1e-5 * sigma[0]))
        codes = np.zeros((rows.shape[0], k), rows.dtype)
        codes[:, :rank] = left[:, :rank] * sigma[:rank]
        # The labels' k-th codes meet in the incoherence term, so their signs must not be arbitrary.
        codes[:, codes.sum(axis=0) < 0] *= -1
        return codes


def multiply(X: Matrix, M: Array, out: Array) -> Array:
    """Set `out` to XM, and return it. A fit has thousands of these, so they check nothing."""
    if isinstance(X, np.ndarray):
        return np.matmul(X, M, out=out)
    from mlbench.solvers.compiled.products import sparse_times_dense

    sparse_times_dense(X.indptr, X.indices, X.data, M, out)
    return out


class Synthesis:
    """The codes and atoms of all the labels, which start from each one's `principal_codes`.

    `alpha` weighs the incoherence with each other label, and `sparsity` is λ.

    Attributes
    ----------
    codes, projections : list of ndarray of shape (nₗ, k)
        Sₗ, and XₗDₗᵀ.
    code_grams, atom_grams : ndarray of shape (L, k, k)
        SₗᵀSₗ, and DₗDₗᵀ.
    """

    def __init__(
        self, positives: list[Positives], codes: list[Array], alpha: float, sparsity: float
    ) -> None:
        self._positives = positives
        self._alpha = alpha
        self._sparsity = sparsity
        self.codes = self.projections = codes
        self.code_grams = _inner_products(codes, codes)
        # The principal axes are orthonormal, but for those that are zero.
        self.atom_grams = _as_diagonals(_diagonals(self.code_grams) > 0)

    def update_codes(self, analysed: list[Array], tau: float) -> None:
        """Minimise ‖Xₗ − SDₗ‖² + α Σ_{j≠l} ‖SDⱼ‖² + τ‖XₗPₗᵀ − S‖² + λ Σⱼ ‖sⱼ‖ over each S.

        `analysed` holds each XₗPₗᵀ. The last term, over the columns of S, is replaced by its
        quadratic bound at the old codes, so repeating this step converges to the minimum.
        """
        old_lengths = np.sqrt(_diagonals(self.code_grams))
        reweighting = self._sparsity / (2 * np.maximum(old_lengths, 1e-12))
        curvatures = self._with_others(self.atom_grams) + _as_diagonals(tau + reweighting)
        inverses = np.linalg.inv(curvatures).astype(self.codes[0].dtype)
        self.codes = []
        for by_atoms, by_analysis, inverse in zip(
            self.projections, analysed, inverses, strict=True
        ):
            self.codes.append((by_atoms + tau * by_analysis) @ inverse)
        self.code_grams = _inner_products(self.codes, self.codes)

    def update_atoms(self) -> None:
        """Equation 31: minimise ‖Xₗ − SₗD‖² + α Σ_{j≠l} ‖SⱼD‖² + 0.001‖D‖² over each D.

        That gives D = G·SₗᵀXₗ for a k × k matrix G. An atom longer than 1 is then scaled down.
        """
        overlaps = []  # XₗXₗᵀSₗ
        for rows, S in zip(self._positives, self.codes, strict=True):
            overlaps.append(rows.times(rows.combined(S)))
        G = np.linalg.inv(self._atom_hessians())
        grams = G @ _inner_products(self.codes, overlaps) @ G
        lengths = np.sqrt(np.maximum(_diagonals(grams), 1))
        self.atom_grams = grams / (lengths[:, :, None] * lengths[:, None])
        self._mixing = (G / lengths[:, None]).astype(self.codes[0].dtype)  # Gᵀ, after the scaling
        self.projections = list(map(np.matmul, overlaps, self._mixing))

    def atoms(self, label: int) -> Array:
        """Return Dₗ (k × d), after `update_atoms`."""
        return self._positives[label].combined(self.codes[label] @ self._mixing[label]).T

    def objective(self) -> float:
        """Return Σₗ ‖Xₗ − SₗDₗ‖² + α Σ_{j≠l} ‖SⱼDₗ‖² + 0.001‖Dₗ‖² + λ‖Sₗ‖₂,₁."""
        value = np.sum(self._atom_hessians() * self.atom_grams)
        value += self._sparsity * np.sqrt(_diagonals(self.code_grams)).sum()
        for rows, S, projections in zip(self._positives, self.codes, self.projections, strict=True):
            value += rows.energy - 2 * float(np.vdot(S, projections))
        return float(value)

    def _atom_hessians(self) -> Array:
        return self._with_others(self.code_grams) + _DICTIONARY_RIDGE * np.eye(len(self.codes[0].T))

    def _with_others(self, grams: Array) -> Array:
        """Add α times the sum of the other labels' matrices to each label's own."""
        return grams + self._alpha * (grams.sum(axis=0) - grams)


def _inner_products(firsts: list[Array], seconds: list[Array]) -> Array:
    """Return AᵀB for each label's A and B (nₗ × k), in double precision."""
    return np.array([A.T.astype(np.float64) @ B for A, B in zip(firsts, seconds, strict=True)])


def _diagonals(matrices: Array) -> Array:
    return np.einsum("lkk->lk", matrices)


def _as_diagonals(values: Array) -> Array:
    return values[:, :, None] * np.eye(values.shape[1])
