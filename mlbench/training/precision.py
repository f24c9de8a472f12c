"""The decision rule that keeps a least precision, with as much recall as that leaves."""

import math
import warnings

import numpy as np
from scipy.special import ndtri

from mlbench.arrays import Array
from mlbench.solvers.calibration import Calibration
from mlbench.training.thresholds import Rule

# A threshold that only just reached the precision on held-out rows would miss it half the time.
CONFIDENCE = 0.95


class OutOfReachWarning(UserWarning):
    """No threshold gives the precision that was asked for."""


def rule_for_precision(
    least: float,
    truth: Array,
    scores: Array,
    calibration: Calibration,
    groups: Array | None = None,
    mask: Array | None = None,
) -> Rule:
    """Find the lowest probability above which micro-precision is `least` or more, with a margin.

    `truth` and `scores` are of held-out rows, rows × labels, and `groups` has each row's group. One
    probability for all the labels gives the most recall at a given precision. Only the cells that
    any `mask` marks are counted.
    """
    probabilities = calibration.probabilities(scores)
    if mask is not None:
        probabilities *= mask
    positives, every = np.sort(probabilities[truth]), np.sort(probabilities, axis=None)
    # The best threshold lies just below some positive cell.
    marks = np.unique(positives)
    hits, tagged = (len(each) - np.searchsorted(each, marks) for each in (positives, every))
    sure = lower_bound(hits, tagged)
    if len(marks):
        near = marks[np.argmax(np.minimum(sure, least))]
        effect = design_effect(truth, probabilities >= near, groups)
        sure = lower_bound(hits / effect, tagged / effect)
    if not (sure >= least).any():
        most = math.floor(100 * sure.max(initial=0)) / 100
        warnings.warn(
            f"No threshold gives a precision of {least:g} on held-out rows, so nothing would be "
            f"tagged. The most that these rows can vouch for is {most:g}.",
            OutOfReachWarning,
            stacklevel=2,
        )
        return Rule("probability", 1.0, calibration)
    at = int(np.argmax(sure >= least))
    below = every[-tagged[at] - 1] if tagged[at] < len(every) else 0.0
    halfway = min((below + marks[at]) / 2, np.nextafter(marks[at], 0))
    return Rule("probability", float(halfway), calibration)


def design_effect(truth: Array, tagged: Array, groups: Array | None) -> float:
    """Return how many tags are worth one alone, since those of a row or a group err together."""
    hits, tags = (cells.sum(axis=1) for cells in (truth & tagged, tagged))
    precision = hits.sum() / tags.sum()
    errors = hits - precision * tags
    errors = errors if groups is None else np.bincount(groups, errors)
    independent = tags.sum() * precision * (1 - precision)
    return max(float(errors @ errors / independent), 1.0) if independent else 1.0


def lower_bound(hits: Array, tagged: Array) -> Array:
    """Return Wilson's one-sided lower bound on the precision hits/tagged."""
    z = ndtri(CONFIDENCE)
    margin = z * np.sqrt(hits * (1 - hits / tagged) + z**2 / 4)
    return (hits + z**2 / 2 - margin) / (tagged + z**2)
