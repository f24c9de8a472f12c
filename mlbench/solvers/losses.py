"""The losses, each as a function of a score's error.

The error is the score of a negative, or the score of a positive reflected about the loss's
threshold. So one formula serves both classes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from mlbench._utils.arrays import Array

# The score of a label that never varies. Its logistic loss has no minimum, and is 1e-13 here.
CERTAIN = 30.0
_BEYOND_THE_MARGIN = 0.004
_UNKNOWN_CURVATURE = 1e-4


@dataclass(frozen=True)
class Loss:
    """`terms` maps errors (rows × labels, which it may overwrite) to the loss summed over the
    rows, and the slope and curvature of each entry. An infinitely negative error costs nothing,
    unless the loss is `two_sided`."""

    threshold: float
    terms: Callable[[Array], tuple[Array, Array, Array]]
    best_constant: Callable[[Array], Array]
    two_sided: bool = False

    def known_terms(self, errors: Array, mask: Array | None) -> tuple[Array, Array, Array]:
        """Do as `terms` does, where an entry costs nothing unless the mask is true."""
        if mask is None:
            return self.terms(errors)
        if not self.two_sided:
            return self.terms(np.where(mask, errors, -np.inf))
        total, slopes, curvatures = self.terms(np.multiply(errors, mask, out=errors))
        curvatures *= mask
        # A label with no known entry must still have some, for a step to divide by.
        curvatures += _UNKNOWN_CURVATURE
        return total, slopes, curvatures

    @property
    def at_threshold(self) -> float:
        """The least that one mistake costs."""
        return float(self.terms(np.full((1, 1), self.threshold))[0][0])


def _total(values: Array) -> Array:
    return values.sum(axis=0, dtype=np.float64)


def _squared(errors: Array) -> tuple[Array, Array, Array]:
    total = _total(np.square(errors))
    errors *= 2
    return total, errors, np.full_like(errors, 2)


def _squared_hinge(errors: Array) -> tuple[Array, Array, Array]:
    errors += 1
    total, slopes, curvatures = _squared(np.maximum(errors, 0, out=errors))
    # A row beyond the margin can come back, so a step must not take the loss to be flat there.
    curvatures *= slopes > 0
    curvatures += _BEYOND_THE_MARGIN
    return total, slopes, curvatures


def _logistic(errors: Array) -> tuple[Array, Array, Array]:
    if errors.dtype == np.float64 or errors.max() > 80:
        slopes = expit(np.maximum(errors, -40))
        return _total(np.logaddexp(0, errors)), slopes, slopes * (1 - slopes)
    # NumPy vectorises these, unlike the two above. The floor keeps out slow subnormals.
    slopes = np.exp(np.maximum(errors, -40, out=errors), out=errors)
    scratch = slopes + 1
    slopes /= scratch
    total = _total(np.log(scratch, out=scratch))
    return total, slopes, np.multiply(slopes, np.subtract(1, slopes, out=scratch), out=scratch)


def log_odds(shares: Array) -> Array:
    """Return the log-odds of the shares, kept finite at 0 and 1."""
    return np.clip(logit(shares), -CERTAIN, CERTAIN)


def _hinge_constant(shares: Array) -> Array:
    return (2 * shares - 1) * np.where(shares * (1 - shares) > 0, 1, CERTAIN)


LOSSES = {
    "squared": Loss(0.5, _squared, lambda shares: shares, two_sided=True),
    "squared-hinge": Loss(0.0, _squared_hinge, _hinge_constant),
    "logistic": Loss(0.0, _logistic, log_odds),
}
