"""The losses. To add one, add an entry to `LOSSES`.

Each is a function of a score's error e. That is the score s of a negative, or 2t − s for a
positive, which reflects it about the loss's threshold t. So one formula serves both classes:

    squared         e²                  t = 0.5
    squared-hinge   max(0, 1 + e)²      t = 0
    logistic        log(1 + exp(e))     t = 0
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from mlbench._utils.arrays import Array

# The score of a label that never varies. Its logistic loss has no minimum, and is 1e-13 here.
CERTAIN = 30.0
# The exponential of anything lower would lead to subnormal numbers, which are slow.
LEAST_EXPONENT = -40
# That of anything higher would overflow in single precision.
_MOST_SINGLE_EXPONENT = 80
# A row beyond the margin can come back, so a step must not take the hinge to be flat there.
_CURVATURE_BEYOND_MARGIN = 0.004
# A label with no known cell must still have some curvature, for a step to divide by.
_CURVATURE_IF_UNKNOWN = 1e-4


class Terms(NamedTuple):
    """A loss summed over the rows (L), and each cell's first and second derivative (n × L)."""

    totals: Array
    slopes: Array
    curvatures: Array


@dataclass(frozen=True)
class Loss:
    """A loss, with what the solvers and the search need to know of it.

    Parameters
    ----------
    threshold : float
        The score above which a label is predicted.
    terms : callable
        Takes the errors, n × L, which it may overwrite, and returns their `Terms`.
    best_constant : callable
        Takes each label's share of positives, and returns the constant score with the least loss.
    slope_at_zero : float
        The gradient at W = 0, as a multiple of −XᵀY/n for centred X and Y.
    two_sided : bool, default=False
        Whether a score can be too good. If not, an error of −∞ costs nothing.
    """

    threshold: float
    terms: Callable[[Array], Terms]
    best_constant: Callable[[Array], Array]
    slope_at_zero: float
    two_sided: bool = False

    def known_terms(self, errors: Array, mask: Array | None) -> Terms:
        """Do as `terms` does, where a cell costs nothing unless the mask is true."""
        if mask is None:
            return self.terms(errors)
        if not self.two_sided:
            return self.terms(np.where(mask, errors, -np.inf))
        totals, slopes, curvatures = self.terms(np.multiply(errors, mask, out=errors))
        curvatures *= mask
        curvatures += _CURVATURE_IF_UNKNOWN
        return Terms(totals, slopes, curvatures)

    @property
    def at_threshold(self) -> float:
        """The least that one mistake costs."""
        return float(self.terms(np.full((1, 1), self.threshold)).totals[0])


def log_odds(shares: Array) -> Array:
    """Return the log-odds of the shares, kept finite at 0 and 1."""
    return np.clip(logit(shares), -CERTAIN, CERTAIN)


def _sum_rows(values: Array) -> Array:
    return values.sum(axis=0, dtype=np.float64)


def _squared(errors: Array) -> Terms:
    totals = _sum_rows(np.square(errors))
    errors *= 2
    return Terms(totals, slopes=errors, curvatures=np.full_like(errors, 2))


def _squared_hinge(errors: Array) -> Terms:
    errors += 1
    totals, slopes, curvatures = _squared(np.maximum(errors, 0, out=errors))
    curvatures *= slopes > 0
    curvatures += _CURVATURE_BEYOND_MARGIN
    return Terms(totals, slopes, curvatures)


def _logistic(errors: Array) -> Terms:
    if errors.dtype == np.float64 or errors.max() > _MOST_SINGLE_EXPONENT:
        slopes = expit(np.maximum(errors, LEAST_EXPONENT))
        return Terms(_sum_rows(np.logaddexp(0, errors)), slopes, slopes * (1 - slopes))

    # The same in place, by exp and log, which NumPy vectorises where it does not the two above.
    slopes = np.exp(np.maximum(errors, LEAST_EXPONENT, out=errors), out=errors)
    scratch = slopes + 1
    slopes /= scratch
    totals = _sum_rows(np.log(scratch, out=scratch))
    complements = np.subtract(1, slopes, out=scratch)
    return Terms(totals, slopes, np.multiply(slopes, complements, out=scratch))


def _hinge_constant(shares: Array) -> Array:
    is_varied = shares * (1 - shares) > 0
    return (2 * shares - 1) * np.where(is_varied, 1, CERTAIN)


LOSSES = {
    "squared": Loss(0.5, _squared, lambda shares: shares, slope_at_zero=2, two_sided=True),
    "squared-hinge": Loss(0.0, _squared_hinge, _hinge_constant, slope_at_zero=4),
    "logistic": Loss(0.0, _logistic, log_odds, slope_at_zero=1),
}
