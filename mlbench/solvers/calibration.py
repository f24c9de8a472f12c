"""Scores to probabilities: one rising curve for all the labels, and then a line for each."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit

from mlbench._utils.arrays import Array
from mlbench.solvers.threads import blocks

# The curve's first bins are cut at so many quantiles of all the scores, and of the positives'.
_QUANTILES = 24
# The log-odds that a curve goes on to gain or lose beyond its ends, so that no scores become equal.
_GAIN_BEYOND_ENDS = 1.0
# The curve is fitted to about this many cells at most.
_CURVE_CELLS = 2**21

# The prior standard deviations of a label's slope and intercept, about those of labels as rare.
_LABEL_PRIOR_SD = np.array([0.2, 0.5])
# Those of the shared slope and intercept, and of their changes with a label's frequency, about the
# curve as it is.
_SHARED_PRIOR_SD = np.array([0.5, 1, 0.1, 0.5])
_LEAST_SLOPE = 0.05
# No sample of rows supports more certainty than one in ten million.
_MOST_LOG_ODDS = 16.0
# A rescaled curve must cut the disagreement between two models to this share of what it was.
_CLEARLY_BETTER = 0.9
# The lines are fitted to bins of the curve's log-odds, this wide, and not to single cells.
_BIN_WIDTH = 0.25
_BLOCK_CELLS = 2**16
_NEWTON_STEPS = 50


def fit_curve(Y: Array, scores: Array) -> Array:
    """Fit one rising map from scores to log-odds for all the labels, whose cells are pooled.

    The cells are binned by quantiles. Isotonic regression then merges bins until their shares of
    positives rise, and each is a knot at its median score. Returns the knots' scores and their
    log-odds, 2 × m.
    """
    all_scores = np.sort(scores, axis=None)
    positive_scores = np.sort(scores[Y])
    edges = np.unique(np.concatenate([_quantiles(all_scores), _quantiles(positive_scores)]))

    # The numbers of cells, and of positives, below each edge and in all.
    cells = np.r_[np.searchsorted(all_scores, edges), len(all_scores)]
    hits = np.r_[np.searchsorted(positive_scores, edges), len(positive_scores)]
    kept = isotonic_regression(np.diff(hits) / np.diff(cells), weights=np.diff(cells)).blocks
    cells, hits = cells[kept], hits[kept]

    log_odds = logit((np.diff(hits) + 0.5) / (np.diff(cells) + 1))
    # That smoothing can undo the rise.
    log_odds = np.maximum.accumulate(log_odds) + 1e-3 * np.arange(len(log_odds))
    medians = all_scores[(cells[:-1] + cells[1:] - 1) // 2]
    return np.array([medians, log_odds], dtype=float)


def _quantiles(ascending: Array) -> Array:
    if not len(ascending):
        return ascending
    return ascending[len(ascending) * np.arange(_QUANTILES) // _QUANTILES]


def apply_curve(curve: Array, scores: Array) -> Array:
    """Turn scores into log-odds, along straight lines between the knots of `fit_curve`."""
    knots, log_odds = curve
    beyond = (scores - np.clip(scores, knots[0], knots[-1])) / (np.ptp(knots) / 4 or 1)
    beyond /= (1 + abs(beyond)) / _GAIN_BEYOND_ENDS
    return np.interp(scores, knots, log_odds) + beyond


@dataclass(frozen=True, eq=False)
class Calibration:
    """The log-odds of label l at the score s are slopes[l]·g(s) + intercepts[l].

    g is `curve`, as `apply_curve` takes it. It rises, and every slope is positive, so a label's
    probabilities keep the order of its scores.
    """

    curve: Array
    slopes: Array
    intercepts: Array

    def probabilities(self, scores: Array) -> Array:
        """Return the probability of each score, n × L."""
        probabilities = np.empty(scores.shape)
        for rows in _row_blocks(scores):
            log_odds = self.slopes * apply_curve(self.curve, scores[rows]) + self.intercepts
            probabilities[rows] = expit(log_odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS))
        return probabilities

    def rescale(self, old: Array, new: Array) -> "Calibration":
        """Adapt the calibration to a refitted model's scores.

        `old` and `new` are the scores that the calibrated model and the refitted one give the same
        rows. The curve is stretched and moved as their deviation and mean were. A few extreme
        scores can govern those, so it is left alone unless the models then agree clearly better.
        """
        if not (old.std() > 0 and new.std() > 0):
            return self
        knots, log_odds = self.curve
        moved_knots = (knots - old.mean()) * new.std() / old.std() + new.mean()
        rescaled = replace(self, curve=np.array([moved_knots, log_odds]))

        wanted = self.probabilities(old)
        error_as_is = np.square(self.probabilities(new) - wanted).mean()
        error_rescaled = np.square(rescaled.probabilities(new) - wanted).mean()
        return rescaled if error_rescaled < _CLEARLY_BETTER * error_as_is else self


class _Bins(NamedTuple):
    """For each label and each narrow bin of g: its cells, its positives and its mean of g."""

    cells: Array
    hits: Array
    g: Array


def fit_calibration(Y: Array, scores: Array, mask: Array | None = None) -> Calibration:
    """Fit to labels and held-out scores, both n × L, on the cells where any `mask` is true.

    The curve g is isotonic, and pools all the labels. Label l's line w = (slope, intercept) then
    minimises its logistic loss plus ‖(w − m)/σ‖²/2. The prior mean m is linear in the log-odds of
    the label's frequency, and is fitted to all the labels at once. So a common label follows its
    own rows, and a rare one the labels that are about as rare.
    """
    every = math.ceil(Y.size / _CURVE_CELLS)
    sample = slice(None, None, every) if mask is None else mask
    curve = fit_curve(Y[sample], scores[sample])
    bins = _bin_by_label(Y, scores, curve, mask)

    # About the scores that tell most, a line's slope and its intercept are nearly independent.
    information = bins.cells * expit(bins.g) * expit(-bins.g)
    information[~bins.cells.any(axis=1)] = 1
    centres = np.average(bins.g, axis=1, weights=information)[:, None]

    design = np.stack([bins.g - centres, np.ones_like(bins.g)], axis=-1)
    prior_means = _prior_lines(bins, centres)
    lines = fit_logistic(design, bins.cells, bins.hits, prior_means, _LABEL_PRIOR_SD)
    slopes = np.maximum(lines[:, 0], _LEAST_SLOPE)
    return Calibration(curve, slopes, intercepts=lines[:, 1] - slopes * centres[:, 0])


def _prior_lines(bins: _Bins, centres: Array) -> Array:
    """Return the slope, and the log-odds at its centre, that each label's frequency suggests."""
    cells, hits, g = bins
    positives = hits.sum(axis=1, keepdims=True)
    frequency = logit((positives + 1) / (cells.sum(axis=1, keepdims=True) + 2))
    frequency -= np.average(frequency[:, 0], weights=hits.sum(axis=1) + 1)

    ones = np.ones_like(g)
    design = np.stack([g, ones, g * frequency, ones * frequency], axis=-1)
    as_one_problem = design.reshape(1, -1, 4), cells.reshape(1, -1), hits.reshape(1, -1)
    curve_as_it_is = np.array([[1.0, 0, 0, 0]])
    fitted = fit_logistic(*as_one_problem, curve_as_it_is, _SHARED_PRIOR_SD)
    slope, intercept, slope_change, intercept_change = fitted[0]

    slopes = slope + slope_change * frequency
    at_centres = slopes * centres + intercept + intercept_change * frequency
    return np.hstack([np.maximum(slopes, _LEAST_SLOPE), at_centres])


def fit_logistic(X: Array, cells: Array, hits: Array, mean: Array, sd: Array) -> Array:
    """Minimise Σ[cells·log(1 + exp(Xw)) − hits·Xw] + ‖(w − mean)/sd‖²/2, by Newton's method.

    It solves P problems at once. X is P × bins × k, `cells` and `hits` are P × bins, `mean` and
    the result are P × k, and `sd` has k values.
    """

    def objective(w: Array) -> Array:
        log_odds = np.einsum("pbk,pk->pb", X, w)
        penalty = (((w - mean) / sd) ** 2).sum(axis=1) / 2
        return (cells * np.logaddexp(0, log_odds) - hits * log_odds).sum(axis=1) + penalty

    w, value = mean, objective(mean)
    for _ in range(_NEWTON_STEPS):
        p = expit(np.einsum("pbk,pk->pb", X, w))
        gradient = np.einsum("pbk,pb->pk", X, cells * p - hits) + (w - mean) / sd**2
        hessian = np.einsum("pbj,pb,pbk->pjk", X, cells * p * (1 - p), X) + np.diag(sd**-2.0)
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        while True:
            new_value = objective(w - step)
            overshot = new_value > value + 1e-9 * (1 + value)
            if not overshot.any():
                break
            step[overshot] /= 2
        w, value = w - step, new_value
        if abs(step).max() < 1e-9:
            break
    return w


def _bin_by_label(Y: Array, scores: Array, curve: Array, mask: Array | None) -> _Bins:
    # g stays within 1 of the curve's ends, so a margin of 2 holds all its values.
    lowest = curve[1, 0] - 2
    n_bins = int((curve[1, -1] + 2 - lowest) / _BIN_WIDTH) + 1
    n_labels = Y.shape[1]
    sums = np.zeros((3, n_labels * n_bins))
    for rows in _row_blocks(scores, fewest_rows=n_bins):
        g = apply_curve(curve, scores[rows])
        keys = (((g - lowest) / _BIN_WIDTH).astype(int) + n_bins * np.arange(n_labels)).ravel()
        known = slice(None) if mask is None else mask[rows].ravel()
        for total, summed in zip(sums, (np.ones(g.shape), Y[rows], g), strict=True):
            total += np.bincount(keys[known], summed.ravel()[known], len(total))
    sums = sums.reshape(3, n_labels, n_bins)

    # A label's scores reach few of the bins, so its empty ones go last, and are cut off.
    is_empty = sums[0] == 0
    most_used = (~is_empty).sum(axis=1).max()
    used = np.argsort(is_empty, axis=1, kind="stable")[:, :most_used]
    cells, hits, g_totals = np.take_along_axis(sums, used[None], axis=2)
    return _Bins(cells, hits, g_totals / np.maximum(cells, 1))


def _row_blocks(scores: Array, fewest_rows: int = 1) -> list[slice]:
    return blocks(len(scores), max(_BLOCK_CELLS // scores.shape[1], fewest_rows))
