"""The mean loss of a linear predictor, and its gradient."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from mlbench._utils.arrays import Array, known_shares, varied_labels
from mlbench.solvers.linear.features import Features
from mlbench.solvers.losses import Loss
from mlbench.solvers.threads import blocks, for_each

# Scores are taken in blocks of about this many, which stay in the processor's cache.
_BLOCK_SCORES = 2**17


@dataclass(frozen=True)
class RiskValue:
    """Each label's mean loss and mean curvature (m), and the gradient ((d + 1) × m)."""

    values: Array
    curvatures: Array
    gradient: Array


class Risk:
    """(1/n) Σᵢ Σₗ loss(yᵢₗ, wₗᵀxᵢ + bₗ) as a function of M = [W; b], (d + 1) × L.

    Y is n × L and boolean. With a `mask` of the same shape, the sum runs over its true entries.
    """

    def __init__(self, features: Features, Y: Array, loss: Loss, mask: Array | None = None) -> None:
        self.features, self.loss, self.mask = features, loss, mask
        self._known = known = Y if mask is None else Y & mask
        self._positives = [np.flatnonzero(column) for column in known.T]
        self.varied = varied_labels(Y, mask)
        self.constant = np.zeros((features.d + 1, Y.shape[1]), dtype=features.dtype)
        self.constant[-1] = loss.best_constant(known_shares(Y, mask))

    def __call__(self, M: Array, labels: Array | None = None) -> RiskValue:
        """Evaluate M, whose columns stand for `labels`; by default, for all."""
        chosen = np.arange(M.shape[1]) if labels is None else labels
        result = RiskValue(np.empty(len(chosen)), np.empty(len(chosen)), np.empty_like(M))
        n = self.features.n

        def evaluate(block: slice) -> None:
            rows = [self._positives[label] for label in chosen[block]]
            positives = np.concatenate(rows), np.repeat(np.arange(len(rows)), list(map(len, rows)))
            mask = None if self.mask is None else self.mask.take(chosen[block], axis=1)
            total, slopes, bends = self._terms(self.features.times(M[:, block]), positives, mask)
            result.values[block], result.curvatures[block] = (
                total / n,
                np.einsum("il->l", bends) / n,
            )
            result.gradient[:, block] = self.features.transposed_times(slopes)

        # BLAS is quickest on wide blocks.
        width = max(_BLOCK_SCORES // n, 32 if self.features.is_sparse else 128)
        for_each(evaluate, blocks(len(chosen), width))
        return result

    def factored(
        self, A: Array, B: Array, curvature: bool
    ) -> tuple[float, Array, Array, Array, Array]:
        """Evaluate W = ABᵀ without forming it. A is d × k; B is L × (k + 1) and ends with b.

        Returns the value, the gradients in A and in B, and the Hessian's diagonal in each. Without
        `curvature` those diagonals have no columns.
        """
        features, n, wanted = self.features, self.features.n, slice(None if curvature else 0)
        squares = np.square(B[:, wanted])
        codes = features.times(block_diag(A, np.ones((1, 1), A.dtype)))
        pulls, stiffness = np.empty_like(codes), np.empty_like(codes[:, wanted])

        def evaluate(part: tuple[slice, tuple[Array, ...]]) -> tuple[float, Array, Array]:
            rows, positives = part
            mask = None if self.mask is None else self.mask[rows]
            total, slopes, bends = self._terms(codes[rows] @ B.T, positives, mask)
            pulls[rows], stiffness[rows] = slopes @ B, bends @ squares
            return total.sum(), slopes.T @ codes[rows], bends.T @ np.square(codes[rows, wanted])

        parts = for_each(evaluate, self._row_blocks)
        value, in_B, along_B = (sum(each) / n for each in zip(*parts, strict=True))
        in_A, along_A = for_each(
            lambda product: product(),
            [
                lambda: features.transposed_times(pulls)[:-1, :-1],
                lambda: features.weighted_variances(stiffness)[:, :-1],
            ],
            threaded=len(parts) > 1,
        )
        return value, in_A, in_B, along_A, along_B

    def _terms(
        self, scores: Array, positives: tuple[Array, ...], mask: Array | None
    ) -> tuple[Array, Array, Array]:
        scores[positives] = 2 * self.loss.threshold - scores[positives]
        total, slopes, bends = self.loss.known_terms(scores, mask)
        slopes[positives] *= -1
        return total, slopes, bends

    @cached_property
    def _row_blocks(self) -> list[tuple[slice, tuple[Array, ...]]]:
        n, L = self._known.shape
        return [
            (rows, np.nonzero(self._known[rows])) for rows in blocks(n, max(_BLOCK_SCORES // L, 64))
        ]

    @cached_property
    def at_constant(self) -> RiskValue:
        """The evaluation of the best predictor with W = 0."""
        return self(self.constant)


class QuadraticRisk(Risk):
    """The squared loss on all labels, from the Gram matrix: its cost does not depend on n."""

    def __init__(self, features: Features, Y: Array, loss: Loss) -> None:
        super().__init__(features, Y, loss)
        self._origin = super().__call__(self.constant)
        self._hessian = (2 * features.second_moments()).astype(features.dtype)

    def __call__(self, M: Array, labels: Array | None = None) -> RiskValue:
        chosen = slice(None) if labels is None else labels
        step, first = M - self.constant[:, chosen], self._origin.gradient[:, chosen]
        gradient = first + self._hessian @ step
        change = (step * (first + gradient)).sum(axis=0, dtype=np.float64) / 2
        values = np.maximum(self._origin.values[chosen] + change, 0)
        return RiskValue(values, self._origin.curvatures[chosen], gradient)
