"""The LRML paper's control variate for the stochastic gradient of the squared loss."""

import numpy as np
from sklearn.utils.extmath import row_norms

from mlbench._utils.arrays import Array
from mlbench.solvers.linear.centred import Centred

# The share of the running estimates of α's numerator and denominator that each batch leaves.
_MEMORY = 0.95


class ControlVariate:
    """For each label, h = x(2êe − ê²), where e is a row's residual and ê the residual at the mean
    of the label's positives (equation 32).

    Features are centred, so E[h] = 2ê·E[xe], which needs only their second moments. The weight α
    (equation 30) comes from earlier batches: taken from the present one, it would bias the result.
    """

    def __init__(self, data: Centred) -> None:
        self._covariance, self._cross = data.covariance(), data.cross_covariance()
        self._label_means = data.label_means
        self._positive_means = self._cross / np.where(data.label_means > 0, data.label_means, 1)
        self._lengths = row_norms(data.X, squared=True) - 2 * (data.X @ data.offset)
        self._lengths += data.offset @ data.offset
        self._together, self._spread = np.zeros((2, len(data.label_means)))

    def adjust(self, A: Array, B: Array, batch: Array, residuals: Array) -> tuple[Array, Array]:
        """At W = ABᵀ, return c (batch × L) and Z (d × L) such that mean(x·cᵀ) + Z estimates the
        gradient, and learn from the batch."""
        at_mean = 1 - self._label_means - np.einsum("lk,kl->l", B, A.T @ self._positive_means)
        correlation = self._cross - self._covariance @ A @ B.T
        plain, control = -2 * residuals, at_mean * (2 * residuals - at_mean)
        alpha = self._together / np.where(self._spread > 0, self._spread, np.inf)

        lengths, squares = self._lengths[batch] / len(batch), np.square(correlation).sum(axis=0)
        self._together = (
            _MEMORY * self._together + lengths @ (plain * control) + 4 * at_mean * squares
        )
        self._spread = _MEMORY * self._spread + lengths @ control**2 - 4 * at_mean**2 * squares
        return plain - alpha * control, 2 * alpha * at_mean * correlation
