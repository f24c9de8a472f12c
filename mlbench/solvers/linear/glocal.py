"""GLOCAL's alternation over the latent labels, their two maps and the label manifolds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from mlbench._utils.arrays import Array
from mlbench.solvers.linear.features import Features
from mlbench.solvers.threads import blocks

# Each part only has to get better before the next moves, so a few steps do.
_CG_STEPS = 4
_MANIFOLD_STEPS = 10
_MANIFOLD_RANK = 20
_BLOCK_ENTRIES = 2**16


@dataclass(frozen=True)
class Weights:
    """The weights of the objective's terms: λ, λ₂, λ₃ and λ₄, in this order."""

    coupling: float
    ridge: float
    whole: float
    local: float


class Targets:
    """Y (n × L): each known label as ±1, less its label's entry of `means`, and 0 if not known."""

    def __init__(self, labels: Array, known: Array | None, means: Array, dtype: type) -> None:
        Y: Array = (2 * labels.astype(dtype) - 1 - means.astype(dtype)) * (
            True if known is None else known
        )
        self.shape, self.dtype = Y.shape, Y.dtype
        self.gram = (Y.T @ Y).astype(float)
        # Y is `_varying` plus `_constant` in every row, and the first is sparse if all is known.
        self._varying = sparse.csr_matrix(labels, dtype=dtype) * 2 if known is None else Y
        self._constant: Array = (-1 - means if known is None else 0 * means).astype(dtype)

    def times(self, U: Array) -> Array:
        """Return YU."""
        return self._varying @ U + self._constant @ U

    def transposed_times(self, V: Array) -> Array:
        """Return YᵀV."""
        return self._varying.T @ V + np.outer(self._constant, V.sum(axis=0))


class Glocal:
    """Lowers GLOCAL's objective. With F = XWUᵀ, and Fₘ its nₘ rows in group m, that is

        ‖J ∘ (Y − VUᵀ)‖² + λ‖V − XW‖² + λ₂(‖U‖² + ‖V‖² + ‖W‖²)
        + Σₘ λ₃(nₘ/n)‖FZₘ‖² + λ₄‖FₘZₘ‖².

    The unknowns are the latent labels V (n × k), their maps U (L × k) and W (d × k), and each
    group's label manifold Zₘ (L × 20), whose rows have unit length.

    Parameters
    ----------
    features : Features
        X.
    Y : Targets
        The labels, as real numbers.
    known : ndarray of bool, of shape (n, L), or None
        The mask J. None means that every label is known.
    groups : list of ndarray
        Each group's rows.
    weights : Weights
        The λs.
    U : ndarray of shape (L, k)
        The first U.
    seed : int
        Seeds the first manifolds.
    """

    def __init__(
        self,
        features: Features,
        Y: Targets,
        known: Array | None,
        groups: list[Array],
        weights: Weights,
        U: Array,
        seed: int,
    ) -> None:
        self._features = features
        self._Y = Y
        self._known = known
        self._groups = groups
        self._weights = weights

        n, L = Y.shape
        k = U.shape[1]
        self.U = U
        self.V = np.zeros((n, k), Y.dtype)
        self._M = np.zeros((features.d + 1, k), Y.dtype)
        self.W = self._M[:-1]
        self._XW = np.zeros_like(self.V)
        self._YtV = np.zeros_like(U)
        self._VtV = np.zeros((k, k), Y.dtype)
        random = np.random.RandomState(seed)
        self.Z = [
            normalize(random.normal(size=(L, _MANIFOLD_RANK))).astype(Y.dtype) for _ in groups
        ]

    def alternate(self, rounds: int) -> list[float]:
        """Update every part in each round, and return the objective after each."""
        # The manifolds are still random, so the first V and W ignore them.
        self._update_V()
        self._update_W([])
        scatters = self._scatters()
        history = []
        for _ in range(rounds):
            self._update_Z(scatters)
            self._update_V()
            self._YtV = self._Y.transposed_times(self.V)
            self._VtV = self.V.T @ self.V
            self._update_U(scatters)
            self._update_W([self.U.T @ Z for Z in self.Z])
            scatters = self._scatters()
            history.append(self._objective(scatters))
        return history

    def _objective(self, scatters: list[Array]) -> float:
        """Return the objective at the present point. Its first term is expanded, to save memory."""
        weights, U, V = self._weights, self.U, self.V
        fitted = U @ self._VtV if self._known is None else self._masked(V, U).T @ V
        value = float(self._Y.gram.trace()) + _inner(fitted, U)
        misfit = V - self._XW
        value += weights.coupling * _inner(misfit, misfit)
        value += weights.ridge * sum(_inner(factor, factor) for factor in (U, V, self.W))
        for Z, S in zip(self.Z, scatters, strict=True):
            value += _inner(S @ (U.T @ Z), U.T @ Z)
        return value - 2 * _inner(self._YtV, U)

    def _masked(self, V: Array, U: Array) -> Array:
        """Return J ∘ VUᵀ."""
        product = V @ U.T
        product *= self._known
        return product

    def _scatters(self) -> list[Array]:
        """Return each Sₘ (k × k) for which the group's two terms are tr(ZₘᵀU·Sₘ·UᵀZₘ)."""
        grams = []
        for rows in self._groups:
            codes = self._XW[rows]
            grams.append(codes.T @ codes)
        whole_per_row = self._weights.whole * sum(grams) / len(self.V)
        scatters = []
        for rows, gram in zip(self._groups, grams, strict=True):
            scatters.append(len(rows) * whole_per_row + self._weights.local * gram)
        return scatters

    def _update_Z(self, scatters: list[Array]) -> None:
        """Take projected gradient steps, short enough never to raise the objective."""
        U, gram = self.U, self.U.T @ self.U
        for Z, S in zip(self.Z, scatters, strict=True):
            # The Frobenius norm of USUᵀ bounds its largest eigenvalue.
            product = (S @ gram).astype(float)
            bound = 1.01 * np.sqrt(abs(np.sum(product * product.T)))
            if bound > 1e-20:
                for _ in range(_MANIFOLD_STEPS):
                    Z -= U @ (S @ (U.T @ Z) / float(bound))
                    Z /= np.linalg.norm(Z, axis=1, keepdims=True)

    def _update_V(self) -> None:
        """Solve (J ∘ VUᵀ)U + (λ + λ₂)V = YU + λXW: exactly, unless there is a mask."""
        U, coupling, ridge = self.U, self._weights.coupling, self._weights.ridge
        target = self._Y.times(U) + coupling * self._XW
        inverse = self._inverse(U.T @ U, coupling + ridge)
        if self._known is None:
            self.V = target @ inverse
            return

        def system(V: Array) -> Array:
            return self._masked(V, U) @ U + (coupling + ridge) * V

        self.V = _conjugate_gradient(self.V, system, target, inverse)

    def _update_U(self, scatters: list[Array]) -> None:
        """Approach the solution of (J ∘ VUᵀ)ᵀV + λ₂U + Σₘ ZₘZₘᵀUSₘ = YᵀV."""
        V, gram, ridge = self.V, self._VtV, self._weights.ridge
        inverse = self._inverse(gram, ridge)

        def system(U: Array) -> Array:
            fitted = U @ gram if self._known is None else self._masked(V, U).T @ V
            pairs = zip(self.Z, scatters, strict=True)
            return fitted + ridge * U + sum(Z @ (Z.T @ U @ S) for Z, S in pairs)

        self.U = _conjugate_gradient(self.U, system, self._YtV, inverse)

    def _update_W(self, manifolds: list[Array]) -> None:
        """Approach the W at which the gradient is zero.

        `manifolds` holds each Aₘ = UᵀZₘ, or nothing to leave their terms out. That W solves
        XᵀXW(λI + λ₃ Σₘ (nₘ/n)AₘAₘᵀ) + λ₄ Σₘ XₘᵀXₘWAₘAₘᵀ + λ₂W = λXᵀV.
        """
        features, weights = self._features, self._weights
        n, k = self.V.shape
        groups = list(zip(self._groups, manifolds, strict=False))
        shared = weights.coupling * np.eye(k, dtype=self.V.dtype)
        shared += weights.whole * sum(len(rows) / n * (A @ A.T) for rows, A in groups)

        def slopes_of(codes: Array) -> Array:
            slopes = codes @ shared
            for rows, A in groups:
                slopes[rows] += codes[rows] @ (weights.local * A) @ A.T
            return slopes

        def in_weights(slopes: Array, M: Array) -> Array:
            """Return Xᵀ·slopes + λ₂M."""
            total = features.transposed_times(n * slopes)
            total[-1] = 0
            return _add_multiple(total, weights.ridge, M)

        # These are conjugate gradients. They keep XW up to date, which saves products with X. The
        # matrices have a last row of zeros, for the intercept that `features` expects.
        variances = np.r_[n * features.variances, 0].astype(self.V.dtype)
        diagonal = np.outer(variances, shared.diagonal()) + weights.ridge
        gradient = in_weights(slopes_of(self._XW) - weights.coupling * self.V, self._M)
        directions = _ConjugateDirections()
        for step in range(1, _CG_STEPS + 1):
            direction = directions.next(gradient, gradient / diagonal)
            if direction is None:
                break
            codes = features.times(direction)
            slopes = slopes_of(codes)
            curvature = _inner(codes, slopes) + weights.ridge * _inner(direction, direction)
            length = -directions.slope / curvature
            _add_multiple(self._M, length, direction)
            _add_multiple(self._XW, length, codes)
            if step < _CG_STEPS:
                _add_multiple(gradient, length, in_weights(slopes, direction))

    def _inverse(self, gram: Array, ridge: float) -> Array:
        """Invert a factor's Gram matrix, thinned as the mask thins the labels, plus a ridge."""
        share = 1 if self._known is None else self._known.mean()
        values, vectors = np.linalg.eigh(share * gram.astype(float))
        return (vectors / (np.maximum(values, 0) + ridge) @ vectors.T).astype(gram.dtype)


class _ConjugateDirections:
    """The directions of preconditioned conjugate gradients. `slope` is the last one's."""

    def __init__(self) -> None:
        self.slope = 0.0
        self._first_slope = 0.0
        self._direction = np.zeros(0)

    def next(self, gradient: Array, preconditioned: Array) -> Array | None:
        """Return a direction that goes up, or None if too little gradient is left.

        The `preconditioned` gradient is overwritten.
        """
        slope = _inner(gradient, preconditioned)
        # A gradient that has shrunk to nothing would underflow in the products.
        if slope <= max(1e-8 * self._first_slope, 1e-24):
            return None
        if self.slope:
            _add_multiple(preconditioned, slope / self.slope, self._direction)
        self._first_slope = self._first_slope or slope
        self.slope, self._direction = slope, preconditioned
        return preconditioned


def _conjugate_gradient(
    start: Array, system: Callable[[Array], Array], target: Array, inverse: Array
) -> Array:
    """Take a few steps towards system(M) = target. M·`inverse` roughly undoes the system."""
    M = start.copy()
    gradient = system(M) - target
    directions = _ConjugateDirections()
    for _ in range(_CG_STEPS):
        direction = directions.next(gradient, gradient @ inverse)
        if direction is None:
            break
        change = system(direction)
        length = -directions.slope / _inner(direction, change)
        _add_multiple(M, length, direction)
        _add_multiple(gradient, length, change)
    return M


def _add_multiple(total: Array, multiple: float, term: Array) -> Array:
    """Add to a matrix in place, by blocks that stay in the processor's cache."""
    for rows in blocks(len(total), _BLOCK_ENTRIES // total.shape[1]):
        total[rows] += multiple * term[rows]
    return total


def _inner(first: Array, second: Array) -> float:
    return float(np.vecdot(first, second).sum(dtype=np.float64))
