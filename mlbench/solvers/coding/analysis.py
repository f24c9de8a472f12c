"""ADML's analysis half: the dictionaries Pₗ and the SVMs on their codes, for a block of labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.coding.box_qp import solve_box_qp
from mlbench.solvers.coding.svm import solve_svms
from mlbench.solvers.products import picked_times, times_transposed


@dataclass(frozen=True)
class RidgeSystem:
    """X (n × d) and (XᵀX + εI)⁻¹, which is the same for every label."""

    X: Matrix
    inverse: Array

    @classmethod
    def of(cls, X: Matrix, gram: Array, epsilon: float) -> "RidgeSystem":
        """Invert XᵀX + εI, given `gram`, which is XᵀX."""
        ridge = max(epsilon, 1e-13 * gram.trace())
        half = lapack.dpotri(lapack.dpotrf(gram + ridge * np.eye(len(gram)))[0])[0]
        inverse = (half + np.triu(half, 1).T).astype(X.dtype)
        return cls(X, inverse)

    def scores(self, weights: Array) -> Array:
        """Return m × n scores for m × d weights."""
        return times_transposed(weights.astype(self.X.dtype), self.X)

    def combined(self, coefficients: Array) -> Array:
        """Return m × d sums of the rows, for m × n coefficients."""
        return times_transposed(coefficients, self._transposed)

    def smoothed(self, values: Array) -> Array:
        """Multiply m × n values by the hat matrix X(XᵀX + εI)⁻¹Xᵀ."""
        n, d = self.X.shape
        if isinstance(self.X, np.ndarray) and n < 2 * d:
            return values @ self._hat
        return self.scores(self.combined(values) @ self.inverse)

    @cached_property
    def _hat(self) -> Array:
        return self.X @ self.inverse @ self.X.T

    @cached_property
    def _transposed(self) -> Matrix:
        return self.X.T if isinstance(self.X, np.ndarray) else self.X.T.tocsr()


class Analysis:
    """The state of m labels, whose `signs` (m × n) each hold both classes.

    P is m × k × d, M is m × k and δ is m. `energy` is ‖XPᵀ‖² + ε‖P‖², and `hinge` the summed
    hinge loss, of each label. `costs` (m × n) multiply the rows' hinge losses.
    """

    def __init__(self, rows: RidgeSystem, signs: Array, costs: Array, P: Array, tol: float) -> None:
        self.rows, self.signs, self.costs, self.P, self.tol = rows, signs, costs, P, tol
        self.M, self.delta = np.zeros(P.shape[:2]), np.zeros(len(P))
        self.energy, self.hinge = np.full(len(P), np.inf), np.zeros(len(P))
        self._shares = np.zeros_like(signs)

    def weights(self, P: Array | None = None) -> Array:
        """Return MP, m × d."""
        return (self.M.astype(self.P.dtype)[:, None] @ (self.P if P is None else P))[:, 0]

    def update_dictionaries(self, targets: Array, tau: float, C: float, max_iter: int) -> None:
        """Minimise τ(‖XPᵀ‖² + ε‖P‖² − 2⟨P, T⟩) + C·hinge over P, with T = SₗᵀXₗ (m × k × d).

        This is equation 33: P = [T + Mᵀ Σᵢ qᵢyᵢxᵢᵀ/2τ](XᵀX + εI)⁻¹, where q solves this problem's
        own dual. With a = q‖M‖²/2τ and H the ridge hat matrix, that is to minimise
        ½(ya)ᵀH(ya) − Σᵢ aᵢ(1 − yᵢsᵢ) over a box, where s holds the scores at q = 0.
        """
        rows, signs, dtype = self.rows, self.signs, self.P.dtype
        P = (targets.reshape(-1, targets.shape[2]) @ rows.inverse).reshape(targets.shape)
        shortfall = 1 - signs * (rows.scores(self.weights(P)) + self.delta.astype(dtype)[:, None])
        lengths = np.square(self.M).sum(axis=1)
        lengths[lengths < 1e-10] = 0
        upper = (C * lengths / (2 * tau)).astype(dtype)[:, None] * self.costs

        def hessian(a: Array, labels: Array) -> Array:
            own = signs[labels]
            return own * rows.smoothed(a * own)

        a, slopes = solve_box_qp(
            hessian, shortfall, upper, self._shares * upper, lambda v: -self.tol * v, max_iter
        )
        self._shares = a / np.maximum(upper, 1e-30)
        directions = (self.M / np.where(lengths > 0, lengths, 1)[:, None]).astype(dtype)
        pull = rows.combined(a * signs)
        P += directions[:, :, None] * (pull @ rows.inverse)[:, None]
        energy = _inner(P, targets) + np.vecdot((directions[:, None] @ P)[:, 0], pull)
        hinge = _hinge(-slopes * self.costs)

        # A dual that was cut short can give a worse P than the last.
        old = tau * (self.energy - 2 * _inner(self.P, targets)) + C * self.hinge
        better = tau * (energy - 2 * _inner(P, targets)) + C * hinge <= old
        self.P[better], self.energy[better], self.hinge[better] = (
            each[better] for each in (P, energy, hinge)
        )

    def update_classifiers(self, C: float) -> None:
        """Minimise ½‖M‖² + C·hinge over M and δ, on the codes XPᵀ.

        Only rows within the margin matter, so each SVM is solved on those likeliest to be there.
        Where the rows left out turn out to add to the loss, it is solved again on more.
        """
        signs = self.signs
        n = signs.shape[1]
        rare = signs == np.where(signs.sum(axis=1) > 0, -1, 1)[:, None]
        margins = self._margins(self._first_guess())
        chosen, labels = rare, np.arange(len(signs))
        size = 3 * int(rare.sum(axis=1).max()) + 50
        while len(labels):
            size = size if size < 0.7 * n else n
            picked = np.argpartition(np.where(chosen, -np.inf, margins), size - 1, axis=1)[:, :size]
            codes = self._codes(labels, picked)
            own = np.take_along_axis(signs[labels], picked, axis=1)
            costs = np.take_along_axis(self.costs[labels], picked, axis=1)
            self.M[labels], self.delta[labels] = solve_svms(codes, own, C, self.tol / 10, costs)
            margins = self._margins(self.weights(), labels)
            chosen = np.zeros(margins.shape, dtype=bool)
            np.put_along_axis(chosen, picked, True, axis=1)
            shortfall = (1 - margins) * self.costs[labels]
            self.hinge[labels] = _hinge(shortfall)
            value = self.hinge[labels] + np.square(self.M[labels]).sum(axis=1) / (2 * C)
            again = _hinge(shortfall * ~chosen) > self.tol / 10 * value
            labels, margins, chosen, size = labels[again], margins[again], chosen[again], 2 * size

    def _codes(self, labels: Array, picked: Array) -> Array:
        """Return Pₗx for each label's picked rows, m × size × k."""
        X, P = self.rows.X, self.P[labels]
        if isinstance(X, np.ndarray) and 8 * picked.shape[1] > len(X):
            every = (P.reshape(-1, P.shape[2]) @ X.T).reshape(*P.shape[:2], -1)
            return np.take_along_axis(every, picked[:, None], axis=2).transpose(0, 2, 1)
        return picked_times(X, picked, P.transpose(0, 2, 1))

    def _margins(self, weights: Array, labels: Array | slice = slice(None)) -> Array:
        scores = (
            self.rows.scores(weights[labels]) + self.delta[labels].astype(self.P.dtype)[:, None]
        )
        return self.signs[labels] * scores

    def _first_guess(self) -> Array:
        """Weights that order the rows: the last SVM's, or else the positives' mean code."""
        means = np.einsum("mkd,md->mk", self.P, self.rows.combined((self.signs + 1) / 2))
        unfitted = np.square(self.M).sum(axis=1, keepdims=True) < 1e-10
        return np.where(unfitted, np.einsum("mk,mkd->md", means, self.P), self.weights())


def _inner(first: Array, second: Array) -> Array:
    return np.vecdot(first, second).sum(axis=1, dtype=np.float64)


def _hinge(shortfall: Array) -> Array:
    return np.maximum(shortfall, 0).sum(axis=1, dtype=np.float64)
