"""The ridge hat matrix H = X(XᵀX + εI)⁻¹Xᵀ, which the analysis of every label shares.

It is formed if the rows are few for their features, and is otherwise kept as its three factors.
Each form has the solver that suits it for the dual of an analysis dictionary's update:

    minimise ½bᵀHb − rᵀb, where each bᵢ lies between 0 and its bound, which may be negative.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.linalg import get_lapack_funcs

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.adml.synthesis import Positives, multiply
from mlbench.solvers.lane_count import LANES
from mlbench.solvers.products import aligned_zeros, times, times_transposed

# The most rows and columns of a matrix that is inverted, or of H.
MAX_SIDE = 8000
# H is formed for so many rows, or for so many to each feature.
_FEW_ROWS = 300
_ROWS_PER_FEATURE = 4
# A pass of coordinate descent gains about as much as so many steps of projected gradient.
_STEPS_PER_PASS = 2
_N_ORDERS = 8


def is_wide(X: Matrix) -> bool:
    """Tell whether XXᵀ is the smaller of the two Gram matrices."""
    return X.shape[0] < X.shape[1]


def hat_matrix(X: Matrix, gram: Array, epsilon: float) -> "Hat":
    """Prepare H for X (n × d), given `gram`: XXᵀ if X `is_wide`, and otherwise XᵀX."""
    n, d = X.shape
    ridge = max(epsilon, 1e-13 * float(gram.trace()))
    inverse = _inverse(gram, ridge)
    if is_wide(X):
        return _WideHat(X, inverse, ridge)
    factored = FactoredHat(X, inverse)
    if n <= min(max(_FEW_ROWS, _ROWS_PER_FEATURE * d), MAX_SIDE):
        return _TallHat(factored)
    return factored


def _inverse(gram: Array, ridge: float) -> Array:
    """Return (gram + ridge·I)⁻¹, with no more than one copy of the matrix."""
    potrf, potri = get_lapack_funcs(("potrf", "potri"), [gram])
    matrix = gram.copy()
    matrix.flat[:: len(matrix) + 1] += ridge
    # LAPACK takes the transpose as it is, and leaves the inverse in its upper triangle.
    cholesky, _ = potrf(matrix.T, overwrite_a=True, clean=False)
    inverse = potri(cholesky, overwrite_c=True)[0].T
    for row in range(len(inverse)):
        inverse[row, row:] = inverse[row:, row]
    return inverse


class Hat(ABC):
    """What the analysis needs of H, which has `n_rows` rows."""

    n_rows: int

    @abstractmethod
    def ridge_fits(
        self, positives: list[Positives], codes: list[Array], M: Array
    ) -> tuple[Iterable[Array], Array]:
        """Regress m labels' codes, with zeros for their other rows.

        Returns each label's fits (k × n), and their products (m × n) with its row of M (m × k).
        """

    @abstractmethod
    def ridge_weights(self, targets: Array) -> Array:
        """Return (XᵀX + εI)⁻¹Xᵀr (m × d) for each row r of `targets` (m × n)."""

    @abstractmethod
    def solve_duals(
        self, targets: Array, bounds: Array, b: Array, fits: Array, tol: float, max_steps: int
    ) -> None:
        """Solve at most `LANES` duals, whose r are the `targets`. All the arrays are m × n.

        It starts from `b`, where `fits` is Hb, and updates both. A problem stops once its duality
        gap is within `tol` of its primal value.
        """


class FactoredHat(Hat):
    """X (n × d) and (XᵀX + εI)⁻¹. A product with them serves a block of labels at once."""

    def __init__(self, X: Matrix, inverse: Array) -> None:
        self.n_rows = X.shape[0]
        self.X = X
        self.inverse = inverse
        self._columns = X.T if isinstance(X, np.ndarray) else X.T.tocsr()

    def ridge_fits(
        self, positives: list[Positives], codes: list[Array], M: Array
    ) -> tuple[Iterable[Array], Array]:
        sums = np.vstack([rows.combined(S).T for rows, S in zip(positives, codes, strict=True)])
        weights = (sums @ self.inverse).reshape(*M.shape, -1)
        if isinstance(self.X, np.ndarray):
            fits = (np.concatenate(weights) @ self.X.T).reshape(*M.shape, -1)
            return fits, (M[:, None] @ fits)[:, 0]
        return self._few_at_a_time(weights), times_transposed((M[:, None] @ weights)[:, 0], self.X)

    def _few_at_a_time(self, weights: Array) -> Iterator[Array]:
        """Yield each label's fits, from passes over a sparse X that just fill the lanes."""
        m, k, _ = weights.shape
        count = max(LANES // k, 1)
        for first in range(0, m, count):
            fits = times_transposed(np.concatenate(weights[first : first + count]), self.X)
            yield from fits.reshape(-1, k, self.n_rows)

    def ridge_weights(self, targets: Array) -> Array:
        return times_transposed(targets, self._columns) @ self.inverse

    def solve_duals(
        self, targets: Array, bounds: Array, b: Array, fits: Array, tol: float, max_steps: int
    ) -> None:
        """Take projected gradient steps of Barzilai and Borwein's size, a label in each lane."""
        from mlbench.solvers.compiled.box_duals import advance, into_lanes, out_of_lanes

        m, n = b.shape
        dtype = b.dtype
        gradient = fits - targets
        values = np.zeros(LANES)
        values[:m] = (np.vecdot(b, gradient) - np.vecdot(b, targets)) / 2
        state = aligned_zeros(4 * n, LANES, dtype).reshape(4, n, LANES)
        for rows, lanes in zip((b, gradient, bounds), state, strict=False):
            into_lanes(rows, lanes)
        steps, gradient_changes = state[3], aligned_zeros(n, LANES, dtype)
        sums, weights = (aligned_zeros(len(self.inverse), LANES, dtype) for _ in range(2))
        shares, step_sizes = np.zeros(LANES, dtype), np.ones(LANES, dtype)
        unsolved = np.arange(LANES) < m
        # A sparse product takes as long whether or not all the lanes are in use.
        used = slice(m if isinstance(self.X, np.ndarray) else LANES)
        for count in range(max_steps + 1):
            gaps, descents, lengths = advance(state, gradient_changes, shares, step_sizes)
            unsolved &= gaps > tol * (gaps - values)
            if count == max_steps or not unsolved.any():
                break
            multiply(self._columns, steps[:, used], sums[:, used])
            multiply(self.inverse, sums[:, :m], weights[:, :m])
            multiply(self.X, weights[:, used], gradient_changes[:, used])
            curvatures = np.maximum(np.einsum("dm,dm->m", sums, weights), 1e-30)
            step_sizes = np.clip(lengths / curvatures, 1e-4, 1e4)
            # A step that would raise the value is cut back to the minimum along it.
            shares = np.where(curvatures > 2 * descents, descents / curvatures, 1) * unsolved
            values += shares * (shares * curvatures / 2 - descents)
        if count:
            out_of_lanes(state[0], b)
            out_of_lanes(state[1], fits)
            fits += targets


class _FormedHat(Hat):
    """H itself (n × n). Most labels need few of its rows: their positives and support vectors."""

    def __init__(self, H: Array) -> None:
        self.n_rows = len(H)
        self._H = H
        # Coordinate descent is slow in any fixed order of the rows.
        random = np.random.RandomState(0)
        self._orders = np.array([random.permutation(len(H)) for _ in range(_N_ORDERS)])

    def ridge_fits(
        self, positives: list[Positives], codes: list[Array], M: Array
    ) -> tuple[Iterable[Array], Array]:
        fits = np.empty((*M.shape, self.n_rows), M.dtype)
        for rows, S, out in zip(positives, codes, fits, strict=True):
            np.matmul(S.T, self._H[rows.positions], out=out)
        return fits, (M[:, None] @ fits)[:, 0]

    def solve_duals(
        self, targets: Array, bounds: Array, b: Array, fits: Array, tol: float, max_steps: int
    ) -> None:
        """Use coordinate descent, on one label at a time."""
        from mlbench.solvers.compiled.box_duals import descend

        for problem in zip(targets, bounds, b, fits, strict=True):
            descend(self._H, self._orders, *problem, tol, max_steps // _STEPS_PER_PASS)


class _TallHat(_FormedHat):
    """H as the product of its factors."""

    def __init__(self, factored: FactoredHat) -> None:
        X = factored.X
        super().__init__(times(X, times(X, factored.inverse).T))
        self._factored = factored

    def ridge_weights(self, targets: Array) -> Array:
        return self._factored.ridge_weights(targets)


class _WideHat(_FormedHat):
    """H as I − ε(XXᵀ + εI)⁻¹, which overwrites that inverse."""

    def __init__(self, X: Matrix, inverse: Array, epsilon: float) -> None:
        inverse *= -epsilon
        inverse.flat[:: len(inverse) + 1] += 1
        super().__init__(inverse)
        self._columns = X.T if isinstance(X, np.ndarray) else X.T.tocsr()
        self._epsilon = epsilon

    def ridge_weights(self, targets: Array) -> Array:
        residuals = targets - targets @ self._H
        return times_transposed(residuals / self._epsilon, self._columns)
