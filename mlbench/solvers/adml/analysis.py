"""ADML's analysis half: the dictionaries Pₗ, and the SVMs on their codes."""

from collections.abc import Iterator

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.adml.hat import Hat
from mlbench.solvers.adml.synthesis import Positives

# An SVM whose weights have a smaller squared length counts as having none.
_NO_WEIGHTS = 1e-10


class Analysis:
    """The state of a block of m labels, whose P starts as the atoms that gave their `codes`.

    `costs` (m × n) multiply the rows' hinge losses. They are negative for the negative rows, and
    each label has both kinds. `tol` is the relative duality gap of P's subproblem.

    Attributes
    ----------
    M, delta : ndarray of shape (m, k), and (m,)
        The SVMs.
    analysed : list of ndarray of shape (nₗ, k)
        XₗPₗᵀ.
    energy, hinge : ndarray of shape (m,)
        ‖XPₗᵀ‖² + ε‖Pₗ‖², and the weighted sum of the hinge losses.
    """

    def __init__(
        self, hat: Hat, positives: list[Positives], costs: Array, codes: list[Array], tol: float
    ) -> None:
        m, k = len(codes), codes[0].shape[1]
        self._hat = hat
        self._positives = positives
        self._costs = costs
        self._tol = tol
        self.M, self.delta = np.zeros((m, k)), np.zeros(m)
        self.analysed = list(codes)
        self.energy, self.hinge = np.full(m, np.inf), np.zeros(m)
        # Pₗ is the ridge regression of these codes, plus this direction times that of the pulls.
        self._codes = list(codes)
        self._directions = np.zeros((m, k), costs.dtype)
        self._pulls = np.zeros_like(costs)
        # Where the last round's solvers ended: b, Hb, its bounds over the costs, and the smoothing.
        self._duals, self._fits = np.zeros_like(costs), np.zeros_like(costs)
        self._scales = np.zeros(m)
        self._widths = np.ones(m)

    def update_dictionaries(
        self, codes: list[Array], tau: float, C: float, max_steps: int
    ) -> Iterator[tuple[int, Array]]:
        """Minimise τ(‖XPᵀ‖² + ε‖P‖² − 2⟨XₗPᵀ, Sₗ⟩) + C·hinge over P, given the `codes` Sₗ.

        This is equation 33: P = [SₗᵀXₗ + Mᵀ Σᵢ qᵢyᵢxᵢᵀ/2τ](XᵀX + εI)⁻¹, where q solves this
        problem's own dual. With b = yq‖M‖²/2τ, that is the dual of `hat.py`, whose r holds the
        signs less the scores at q = 0. Yields each label whose P changes, with PXᵀ (k × n).
        """
        dtype = self._costs.dtype
        M_squared = np.square(self.M).sum(axis=1)
        M_squared[M_squared < _NO_WEIGHTS] = 0
        ridge_fits, scores = self._hat.ridge_fits(self._positives, codes, self.M.astype(dtype))
        targets = np.sign(self._costs)
        targets -= self.delta.astype(dtype)[:, None]
        targets -= scores
        self._solve_duals(targets, C * M_squared / (2 * tau), max_steps)

        inverse_squares = 1 / np.where(M_squared > 0, M_squared, np.inf)
        directions = (self.M * inverse_squares[:, None]).astype(dtype)
        for label, Z in enumerate(ridge_fits):
            S, duals, fits = codes[label], self._duals[label], self._fits[label]
            Z += directions[label, :, None] * fits
            analysed = Z.T[self._positives[label].positions]
            agreement = float(np.vdot(analysed, S))
            energy = agreement + float(duals @ (scores[label] + fits)) * inverse_squares[label]
            hinge = float(np.maximum(self._costs[label] * (targets[label] - fits), 0).sum())
            # A dual that was cut short can give a worse P than the last.
            if tau * (energy - 2 * agreement) + C * hinge <= self._value(label, S, tau, C):
                self.analysed[label] = analysed
                self.energy[label], self.hinge[label] = energy, hinge
                self._codes[label], self._directions[label] = S, directions[label]
                self._pulls[label] = duals
                yield label, Z

    def _solve_duals(self, targets: Array, scales: Array, max_steps: int) -> None:
        """Solve within bounds of `scales` times the costs, from the last shares of the bounds."""
        dtype = self._costs.dtype
        growth = (scales / np.where(self._scales > 0, self._scales, np.inf)).astype(dtype)[:, None]
        self._duals *= growth
        self._fits *= growth
        self._scales = scales
        if scales.any():
            bounds = scales.astype(dtype)[:, None] * self._costs
            self._hat.solve_duals(targets, bounds, self._duals, self._fits, self._tol, max_steps)

    def update_classifier(self, label: int, Z: Array, C: float) -> None:
        """Minimise ½‖M‖² + C·hinge over a label's M and δ, on its codes Z = PXᵀ (k × n)."""
        from mlbench.solvers.compiled.svm import solve_svm

        w = np.append(self.M[label], self.delta[label])
        self.hinge[label], self._widths[label] = solve_svm(
            Z, self._costs[label], float(C), self._tol / 10, w, self._widths[label]
        )
        self.M[label], self.delta[label] = w[:-1], w[-1]

    def objective(self, codes: list[Array], tau: float, C: float) -> float:
        """Return Σₗ τ(‖XₗPₗᵀ − Sₗ‖² + ‖X̄ₗPₗᵀ‖² + ε‖Pₗ‖²) + ½‖Mₗ‖² + C·hinge."""
        value = float(np.square(self.M).sum()) / 2
        for label, S in enumerate(codes):
            value += self._value(label, S, tau, C) + tau * float(np.vdot(S, S))
        return value

    def _value(self, label: int, S: Array, tau: float, C: float) -> float:
        """Return the objective of `update_dictionaries` at a label's present P."""
        agreement = float(np.vdot(self.analysed[label], S))
        return float(tau * (self.energy[label] - 2 * agreement) + C * self.hinge[label])

    def times_dictionaries(self, mixing: Array) -> Array:
        """Multiply each label's P by its matrix in `mixing` (m × p × k), which gives m × p × d."""
        mixing = mixing.astype(self._costs.dtype)
        targets = (mixing @ self._directions[:, :, None]) * self._pulls[:, None]
        for label, rows in enumerate(self._positives):
            targets[label][:, rows.positions] += mixing[label] @ self._codes[label].T
        weights = self._hat.ridge_weights(targets.reshape(-1, targets.shape[2]))
        return weights.reshape(*mixing.shape[:2], -1)
