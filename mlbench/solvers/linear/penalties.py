"""The penalty on the singular values that LRML, ML-Trace and LEML share."""

from dataclasses import dataclass

import numpy as np

from mlbench._utils.arrays import Array


@dataclass(frozen=True)
class TailNorm:
    """C·Σ_{j>θ} σⱼ(W), over the W of at most the given `rank`."""

    C: float
    theta: int = 0
    rank: int | None = None

    def weights(self, count: int) -> Array:
        """Return what each of the leading `count` singular values costs."""
        return np.where(np.arange(count) < self.theta, 0.0, self.C)

    def value(self, sigma: Array) -> float:
        """Return the penalty on falling singular values."""
        return self.C * float(sigma[self.theta :].sum())

    def shrink(self, sigma: Array, step: float, as_printed: bool = False) -> Array:
        """Apply the proximal map of step × penalty to falling singular values.

        The exact map leaves the first θ alone. As Theorem 4 of the LRML paper prints it, those
        of them that are not above the threshold go to zero too.
        """
        shrunk = np.maximum(sigma - step * self.weights(len(sigma)), 0)
        if as_printed:
            shrunk[sigma <= step * self.C] = 0
        shrunk[self.rank or len(sigma) :] = 0
        return shrunk
