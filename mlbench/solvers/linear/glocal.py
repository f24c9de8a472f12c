"""GLOCAL's alternation over the latent labels, their two maps and the label manifolds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.preprocessing import normalize

from mlbench._utils.arrays import Array
from mlbench.solvers.linear.features import Features

# Each part only has to get better before the next moves, so a few steps do.
_CG_STEPS = 4
_MANIFOLD_STEPS = 10
_MANIFOLD_RANK = 20


@dataclass(frozen=True)
class Weights:
    """The weights of the objective's terms: λ, λ₂, λ₃ and λ₄, in this order."""

    coupling: float
    ridge: float
    whole: float
    local: float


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
    Y : ndarray of shape (n, L)
        The labels, as real numbers, and zero where they are not known.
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
        Y: Array,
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
        self.W = np.zeros((features.d, k), Y.dtype)
        self._XW = np.zeros_like(self.V)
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
            self._update_U(scatters)
            self._update_W([self.U.T @ Z for Z in self.Z])
            scatters = self._scatters()
            history.append(self._objective(scatters))
        return history

    def _objective(self, scatters: list[Array]) -> float:
        """Return the objective at the present point. Its first term is expanded, to save memory."""
        weights, U, V = self._weights, self.U, self.V
        fitted = U @ (V.T @ V) if self._known is None else self._masked(V, U).T @ V
        value = _inner(self._Y, self._Y) + _inner(fitted, U)
        value += weights.coupling * _inner(V - self._XW, V - self._XW)
        value += weights.ridge * sum(_inner(factor, factor) for factor in (U, V, self.W))
        for Z, S in zip(self.Z, scatters, strict=True):
            value += _inner(S @ (U.T @ Z), U.T @ Z)
        return value - 2 * _inner(self._Y.T @ V, U)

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
        target = self._Y @ U + coupling * self._XW
        inverse = self._inverse(U, coupling + ridge)
        if self._known is None:
            self.V = target @ inverse
            return

        def system(V: Array) -> Array:
            return self._masked(V, U) @ U + (coupling + ridge) * V

        self.V = _conjugate_gradient(self.V, system, target, lambda R: R @ inverse)

    def _update_U(self, scatters: list[Array]) -> None:
        """Approach the solution of (J ∘ VUᵀ)ᵀV + λ₂U + Σₘ ZₘZₘᵀUSₘ = YᵀV."""
        V, ridge = self.V, self._weights.ridge
        inverse = self._inverse(V, ridge)
        gram = V.T @ V

        def system(U: Array) -> Array:
            fitted = U @ gram if self._known is None else self._masked(V, U).T @ V
            pairs = zip(self.Z, scatters, strict=True)
            return fitted + ridge * U + sum(Z @ (Z.T @ U @ S) for Z, S in pairs)

        self.U = _conjugate_gradient(self.U, system, self._Y.T @ V, lambda R: R @ inverse)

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
        diagonal = n * np.outer(features.variances, shared.diagonal()) + weights.ridge

        def codes_of(W: Array) -> Array:
            return features.times(np.r_[W, np.zeros((1, k), W.dtype)])

        def system(W: Array) -> Array:
            codes = codes_of(W)
            slopes = codes @ shared
            for rows, A in groups:
                slopes[rows] += codes[rows] @ (weights.local * A) @ A.T
            return n * features.transposed_times(slopes)[:-1] + weights.ridge * W

        target = n * weights.coupling * features.transposed_times(self.V)[:-1]
        self.W = _conjugate_gradient(
            self.W, system, target, lambda R: (R / diagonal).astype(R.dtype)
        )
        self._XW = codes_of(self.W)

    def _inverse(self, factor: Array, ridge: float) -> Array:
        """Invert a factor's Gram matrix, thinned as the mask thins the labels, plus a ridge."""
        share = 1 if self._known is None else self._known.mean()
        values, vectors = np.linalg.eigh(share * (factor.T @ factor).astype(float))
        return (vectors / (np.maximum(values, 0) + ridge) @ vectors.T).astype(factor.dtype)


def _conjugate_gradient(
    start: Array,
    system: Callable[[Array], Array],
    target: Array,
    preconditioner: Callable[[Array], Array],
) -> Array:
    """Take a few conjugate gradient steps towards system(M) = target, from `start`."""
    if not start.size:
        return start

    def operator(apply: Callable[[Array], Array]) -> LinearOperator:
        return LinearOperator(
            (start.size,) * 2, lambda x: apply(x.reshape(start.shape)).ravel(), dtype=start.dtype
        )

    # A target that has shrunk to nothing would underflow in the products.
    settings = {"rtol": 1e-4, "atol": 1e-12, "maxiter": _CG_STEPS, "M": operator(preconditioner)}
    solution, _ = cg(operator(system), target.ravel(), start.ravel(), **settings)
    return solution.reshape(start.shape)


def _inner(first: Array, second: Array) -> float:
    return float(np.vecdot(first, second).sum(dtype=np.float64))
