"""GLOCAL's alternation over the latent labels, their two maps and the label manifolds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.preprocessing import normalize

from mlbench._utils.arrays import Array
from mlbench.solvers.linear.features import Features

# Each part only has to get better before the next moves.
_STEPS = 4
_MANIFOLD_STEPS = 10
_MANIFOLD_RANK = 20


@dataclass(frozen=True)
class Weights:
    """The weights λ, λ₂, λ₃ and λ₄ of the objective's terms."""

    coupling: float
    ridge: float
    whole: float
    local: float


class Glocal:
    """Lowers, with F = XWUᵀ and Fₘ the rows of group m, of which there are nₘ,

        ‖J ∘ (Y − VUᵀ)‖² + λ‖V − XW‖² + λ₂(‖U‖² + ‖V‖² + ‖W‖²)
        + Σₘ λ₃(nₘ/n)‖FZₘ‖² + λ₄‖FₘZₘ‖²

    over U (L × k), V (n × k), W (d × k) and each Zₘ (L × 20), whose rows have unit length. Y is
    n × L, and zero where the mask J is false. `groups` lists each group's rows. It sets out from U.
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
        self._features, self._Y, self._known = features, Y, known
        self._groups, self._weights, self.U = groups, weights, U
        (n, L), k, random = Y.shape, U.shape[1], np.random.RandomState(seed)
        self.V, self.W = np.zeros((n, k), Y.dtype), np.zeros((features.d, k), Y.dtype)
        self.Z = [
            normalize(random.normal(size=(L, _MANIFOLD_RANK))).astype(Y.dtype) for _ in groups
        ]
        self._codes = np.zeros_like(self.V)

    def alternate(self, rounds: int) -> list[float]:
        """Update every part in each round, and return the objective after each."""
        self._update_V()
        self._update_W([])
        history, scatters = [], self._scatters()
        for _ in range(rounds):
            self._update_Z(scatters)
            self._update_V()
            self._update_U(scatters)
            self._update_W([self.U.T @ Z for Z in self.Z])
            scatters = self._scatters()
            history.append(self._objective(scatters))
        return history

    def _objective(self, scatters: list[Array]) -> float:
        """Return the objective at the present point."""
        weights, U, V = self._weights, self.U, self.V
        fitted = U @ (V.T @ V) if self._known is None else self._masked(V, U).T @ V
        value = _inner(self._Y, self._Y) + _inner(fitted, U)
        value += weights.coupling * _inner(V - self._codes, V - self._codes)
        value += weights.ridge * sum(_inner(each, each) for each in (U, V, self.W))
        for Z, S in zip(self.Z, scatters, strict=True):
            value += _inner(S @ (U.T @ Z), U.T @ Z)
        return value - 2 * _inner(self._Y.T @ V, U)

    def _masked(self, V: Array, U: Array) -> Array:
        """Return J ∘ VUᵀ."""
        R = V @ U.T
        R *= self._known
        return R

    def _scatters(self) -> list[Array]:
        """Return each Sₘ (k × k) for which the group's two terms are tr(ZₘᵀU·Sₘ·UᵀZₘ)."""
        parts = (self._codes[rows] for rows in self._groups)
        own = [part.T @ part for part in parts]
        whole = self._weights.whole * sum(own) / len(self.V)
        pairs = zip(self._groups, own, strict=True)
        return [len(rows) * whole + self._weights.local * S for rows, S in pairs]

    def _update_Z(self, scatters: list[Array]) -> None:
        """Take projected gradient steps, short enough never to raise the objective."""
        U, gram = self.U, self.U.T @ self.U
        for Z, S in zip(self.Z, scatters, strict=True):
            product = (S @ gram).astype(float)
            if (bound := 1.01 * np.sqrt(abs(np.sum(product * product.T)))) > 1e-20:
                for _ in range(_MANIFOLD_STEPS):
                    Z -= U @ (S @ (U.T @ Z) / float(bound))
                    Z /= np.linalg.norm(Z, axis=1, keepdims=True)

    def _update_V(self) -> None:
        U, coupling, ridge = self.U, self._weights.coupling, self._weights.ridge
        target = self._Y @ U + coupling * self._codes
        inverse = self._inverse(U, coupling + ridge)
        if self._known is None:
            self.V = target @ inverse
            return

        def system(V: Array) -> Array:
            return self._masked(V, U) @ U + (coupling + ridge) * V

        self.V = _improved(self.V, system, target, lambda R: R @ inverse)

    def _update_U(self, scatters: list[Array]) -> None:
        V, ridge = self.V, self._weights.ridge
        inverse, gram = self._inverse(V, ridge), V.T @ V

        def system(U: Array) -> Array:
            fitted = U @ gram if self._known is None else self._masked(V, U).T @ V
            pairs = zip(self.Z, scatters, strict=True)
            return fitted + ridge * U + sum(Z @ (Z.T @ U @ S) for Z, S in pairs)

        self.U = _improved(self.U, system, self._Y.T @ V, lambda R: R @ inverse)

    def _update_W(self, manifolds: list[Array]) -> None:
        """`manifolds` holds each UᵀZₘ, or nothing to leave their terms out."""
        features, weights, (n, k) = self._features, self._weights, self.V.shape
        groups = list(zip(self._groups, manifolds, strict=False))
        shared = weights.coupling * np.eye(k, dtype=self.V.dtype)
        shared += weights.whole * sum(len(rows) / n * (A @ A.T) for rows, A in groups)
        diagonal = n * np.outer(features.variances, shared.diagonal()) + weights.ridge

        def codes_of(W: Array) -> Array:
            return features.times(np.r_[W, np.zeros((1, k), W.dtype)])

        def system(W: Array) -> Array:
            codes = codes_of(W)
            pull = codes @ shared
            for rows, A in groups:
                pull[rows] += codes[rows] @ (weights.local * A) @ A.T
            return n * features.transposed_times(pull)[:-1] + weights.ridge * W

        target = n * weights.coupling * features.transposed_times(self.V)[:-1]
        self.W = _improved(self.W, system, target, lambda R: (R / diagonal).astype(R.dtype))
        self._codes = codes_of(self.W)

    def _inverse(self, factor: Array, ridge: float) -> Array:
        """Invert a factor's Gram matrix, thinned as the mask thins the labels, plus a ridge."""
        share = 1 if self._known is None else self._known.mean()
        values, vectors = np.linalg.eigh(share * (factor.T @ factor).astype(float))
        return (vectors / (np.maximum(values, 0) + ridge) @ vectors.T).astype(factor.dtype)


def _improved(
    start: Array, system: Callable[[Array], Array], target: Array, guess: Callable[[Array], Array]
) -> Array:
    """Take a few conjugate gradient steps towards system(M) = target, preconditioned by `guess`."""
    if not start.size:
        return start

    def operator(apply: Callable[[Array], Array]) -> LinearOperator:
        return LinearOperator(
            (start.size,) * 2, lambda x: apply(x.reshape(start.shape)).ravel(), dtype=start.dtype
        )

    # A target that has shrunk to nothing would underflow in the products.
    settings = {"rtol": 1e-4, "atol": 1e-12, "maxiter": _STEPS, "M": operator(guess)}
    return cg(operator(system), target.ravel(), start.ravel(), **settings)[0].reshape(start.shape)


def _inner(first: Array, second: Array) -> float:
    return float(np.vecdot(first, second).sum(dtype=np.float64))
