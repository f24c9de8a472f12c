"""The decision rule that keeps a least precision, with as much recall as that leaves."""

import math
import warnings

import numpy as np
from scipy.special import ndtri

from mlbench.arrays import Array
from mlbench.solvers.calibration import Calibration
from mlbench.training.thresholds import Rule

# A threshold that only just reached the precision on held-out rows would miss it half the time.
CONFIDENCE = 0.9


class OutOfReachWarning(UserWarning):
    """No threshold gives the precision that was asked for."""


def rule_for_precision(least: float, truth: Array, scores: Array, calibration: Calibration) -> Rule:
    """Find the lowest probability above which micro-precision is `least` or more, with a margin.

    `truth` and `scores` are of held-out rows, rows × labels. One probability for all the labels
    gives the most recall at a given precision.
    """
    probabilities = calibration.probabilities(scores)
    positives, every = np.sort(probabilities[truth]), probabilities.ravel()
    every.sort()
    # The best threshold lies just below some positive cell.
    marks = np.unique(positives)
    hits, tagged = (len(each) - np.searchsorted(each, marks) for each in (positives, every))
    sure = lower_bound(hits, tagged)
    if not (sure >= least).any():
        most = math.floor(100 * sure.max(initial=0)) / 100
        warnings.warn(
            f"No threshold gives a precision of {least:g} on held-out rows, so the model tags "
            f"nothing. The most that these rows can vouch for is {most:g}.",
            OutOfReachWarning,
            stacklevel=2,
        )
        return Rule("probability", 1.0, calibration)
    at = int(np.argmax(sure >= least))
    below = every[-tagged[at] - 1] if tagged[at] < len(every) else 0.0
    halfway = min((below + marks[at]) / 2, np.nextafter(marks[at], 0))
    return Rule("probability", float(halfway), calibration)


def lower_bound(hits: Array, tagged: Array) -> Array:
    """Return Wilson's one-sided lower bound on the precision hits/tagged."""
    z = ndtri(CONFIDENCE)
    margin = z * np.sqrt(hits * (1 - hits / tagged) + z**2 / 4)
    return (hits + z**2 / 2 - margin) / (tagged + z**2)
