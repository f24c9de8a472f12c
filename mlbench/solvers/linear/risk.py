"""The mean loss of a linear predictor, and its gradient."""

import operator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from mlbench._utils.arrays import Array, known_shares, varied_labels
from mlbench.solvers.linear.features import Features
from mlbench.solvers.losses import Loss, Terms
from mlbench.solvers.threads import blocks, for_each

# Scores are taken in blocks of about this many, which stay in the processor's cache.
_BLOCK_SCORES = 2**17

# The rows and the columns of a block's positive cells.
_Cells = tuple[Array, ...]


@dataclass(frozen=True)
class RiskValue:
    """For m labels: each one's mean loss and mean curvature (m), and the gradient ((d + 1) × m)."""

    values: Array
    curvatures: Array
    gradient: Array


class FactoredValue(NamedTuple):
    """The risk at W = ABᵀ, with its gradient and its Hessian's diagonal in each factor."""

    value: float
    gradient_A: Array
    gradient_B: Array
    diagonal_A: Array
    diagonal_B: Array


class Risk:
    """(1/n) Σᵢ Σₗ loss(yᵢₗ, wₗᵀxᵢ + bₗ) as a function of M = [W; b], which is (d + 1) × L.

    Parameters
    ----------
    features : Features
        The rows xᵢ.
    Y : ndarray of bool, of shape (n, L)
        The labels.
    loss : Loss
        The loss of one cell.
    mask : ndarray of bool, of shape (n, L), or None, default=None
        The cells that the sum runs over. None means all.

    Attributes
    ----------
    constant : ndarray of shape (d + 1, L)
        The best M that has W = 0.
    varied : ndarray of bool, of shape (L,)
        The labels that have both classes.
    """

    def __init__(self, features: Features, Y: Array, loss: Loss, mask: Array | None = None) -> None:
        self.features = features
        self.loss = loss
        self.mask = mask
        self.varied = varied_labels(Y, mask)
        self.constant = np.zeros((features.d + 1, Y.shape[1]), dtype=features.dtype)
        self.constant[-1] = loss.best_constant(known_shares(Y, mask))
        self._is_positive = Y if mask is None else Y & mask
        self._positive_rows = [np.flatnonzero(column) for column in self._is_positive.T]

    def __call__(self, M: Array, labels: Array | None = None) -> RiskValue:
        """Evaluate M, whose columns stand for `labels`; by default, for all."""
        chosen = np.arange(M.shape[1]) if labels is None else labels
        result = RiskValue(np.empty(len(chosen)), np.empty(len(chosen)), np.empty_like(M))
        n = self.features.n

        def evaluate(block: slice) -> None:
            mask = None if self.mask is None else self.mask.take(chosen[block], axis=1)
            scores = self.features.times(M[:, block])
            terms = self._terms(scores, self._positive_cells(chosen[block]), mask)
            result.values[block] = terms.totals / n
            result.curvatures[block] = np.einsum("il->l", terms.curvatures) / n
            result.gradient[:, block] = self.features.transposed_times(terms.slopes)

        # BLAS is quickest on wide blocks.
        width = max(_BLOCK_SCORES // n, 32 if self.features.is_sparse else 128)
        for_each(evaluate, blocks(len(chosen), width))
        return result

    def factored(self, A: Array, B: Array, with_diagonals: bool) -> FactoredValue:
        """Evaluate W = ABᵀ without forming it. A is d × k, and B is L × (k + 1) and ends with b.

        Unless they are asked for, the diagonals have no columns.
        """
        features, n = self.features, self.features.n
        wanted = slice(None if with_diagonals else 0)
        B_squared = np.square(B[:, wanted])
        # The codes are [XA, 1], so that the scores are codes·Bᵀ.
        codes = features.times(block_diag(A, np.ones((1, 1), A.dtype)))
        code_slopes = np.empty_like(codes)
        code_curvatures = np.empty_like(codes[:, wanted])

        def evaluate(block: tuple[slice, _Cells]) -> tuple[float, Array, Array]:
            rows, positives = block
            mask = None if self.mask is None else self.mask[rows]
            totals, slopes, curvatures = self._terms(codes[rows] @ B.T, positives, mask)
            code_slopes[rows] = slopes @ B
            code_curvatures[rows] = curvatures @ B_squared
            diagonal_B = curvatures.T @ np.square(codes[rows, wanted])
            return totals.sum(), slopes.T @ codes[rows], diagonal_B

        totals, gradients_B, diagonals_B = zip(*for_each(evaluate, self._row_blocks), strict=True)
        # The two products with X are independent, so they can run side by side.
        products = [
            lambda: features.transposed_times(code_slopes)[:-1, :-1],
            lambda: features.weighted_variances(code_curvatures)[:, :-1],
        ]
        gradient_A, diagonal_A = for_each(operator.call, products, threaded=len(totals) > 1)
        return FactoredValue(
            sum(totals) / n, gradient_A, sum(gradients_B) / n, diagonal_A, sum(diagonals_B) / n
        )

    def _terms(self, scores: Array, positives: _Cells, mask: Array | None) -> Terms:
        """Return the loss's terms, with slopes in the scores. The scores are overwritten."""
        scores[positives] = 2 * self.loss.threshold - scores[positives]
        terms = self.loss.known_terms(scores, mask)
        terms.slopes[positives] *= -1
        return terms

    def _positive_cells(self, labels: Array) -> _Cells:
        """Locate the positives in a block that has a column for each of these labels."""
        rows = [self._positive_rows[label] for label in labels]
        columns = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        return np.concatenate(rows), columns

    @cached_property
    def _row_blocks(self) -> list[tuple[slice, _Cells]]:
        n, L = self._is_positive.shape
        slices = blocks(n, max(_BLOCK_SCORES // L, 64))
        return [(rows, np.nonzero(self._is_positive[rows])) for rows in slices]

    @cached_property
    def at_constant(self) -> RiskValue:
        """The evaluation of the best predictor with W = 0."""
        return self(self.constant)


class QuadraticRisk(Risk):
    """The squared loss on all the cells, from the Gram matrix: its cost does not depend on n.

    The risk is quadratic, so its Hessian, and its value and gradient at `constant`, define it.
    """

    def __init__(self, features: Features, Y: Array, loss: Loss) -> None:
        super().__init__(features, Y, loss)
        self._origin = super().__call__(self.constant)
        self._hessian = (2 * features.second_moments()).astype(features.dtype)

    def __call__(self, M: Array, labels: Array | None = None) -> RiskValue:
        chosen = slice(None) if labels is None else labels
        step = M - self.constant[:, chosen]
        origin_gradient = self._origin.gradient[:, chosen]
        gradient = origin_gradient + self._hessian @ step
        # A quadratic changes by the step times the mean of the gradients at its ends.
        change = (step * (origin_gradient + gradient)).sum(axis=0, dtype=np.float64) / 2
        values = np.maximum(self._origin.values[chosen] + change, 0)
        return RiskValue(values, self._origin.curvatures[chosen], gradient)
