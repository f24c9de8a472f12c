"""Scores to probabilities: one rising curve for all the labels, and then a line for each."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.top_scores import marks_at, only_entries, stored_values, with_values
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
# The log-odds stay within 1 of the curve's ends, so bins that reach this far hold them all.
_MARGIN = 2
_BLOCK_CELLS = 2**16
_NEWTON_STEPS = 50
# Among rows' best scores, a label needs so many to have a line of its own. The others share one.
_SCORES_FOR_A_LINE = 200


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

    def probabilities(self, scores: Matrix) -> Matrix:
        """Return the probability of each score, n × L, or of each one that a CSR matrix stores."""
        values = stored_values(scores)
        probabilities = np.empty(values.shape)
        for block in blocks(len(values), _BLOCK_CELLS // math.prod(values.shape[1:])):
            labels = scores.indices[block] if sparse.issparse(scores) else slice(None)
            g = apply_curve(self.curve, values[block])
            log_odds = self.slopes[labels] * g + self.intercepts[labels]
            probabilities[block] = expit(log_odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS))
        return with_values(scores, probabilities) if sparse.issparse(scores) else probabilities

    def rescale(self, old: Matrix, new: Matrix) -> "Calibration":
        """Adapt the calibration to a refitted model's scores.

        `old` and `new` are the scores that the calibrated model and the refitted one give the same
        rows. The curve is stretched and moved as their deviation and mean were. A few extreme
        scores can govern those, so it is left alone unless the models then agree clearly better.
        """
        if sparse.issparse(old):
            old, new = _shared_entries(old, new), _shared_entries(new, old)
        before, after = stored_values(old), stored_values(new)
        if not (before.size and before.std() > 0 and after.std() > 0):
            return self
        knots, log_odds = self.curve
        moved_knots = (knots - before.mean()) * after.std() / before.std() + after.mean()
        rescaled = replace(self, curve=np.array([moved_knots, log_odds]))

        wanted = stored_values(self.probabilities(old))
        error_as_is = np.square(stored_values(self.probabilities(new)) - wanted).mean()
        error_rescaled = np.square(stored_values(rescaled.probabilities(new)) - wanted).mean()
        return rescaled if error_rescaled < _CLEARLY_BETTER * error_as_is else self


def _shared_entries(scores: sparse.csr_matrix, other: sparse.csr_matrix) -> sparse.csr_matrix:
    return only_entries(scores, marks_at(with_values(other, np.ones(other.nnz, bool)), scores))


class _Bins(NamedTuple):
    """For each label and each narrow bin of g: its cells, its positives and its mean of g."""

    cells: Array
    hits: Array
    g: Array


def fit_calibration(Y: Matrix, scores: Matrix, mask: Array | None = None) -> Calibration:
    """Fit to labels and held-out scores, both n × L, on the cells where any `mask` is true.

    The curve g is isotonic, and pools all the labels. Label l's line w = (slope, intercept) then
    minimises its logistic loss plus ‖(w − m)/σ‖²/2. The prior mean m is linear in the log-odds of
    the label's frequency, and is fitted to all the labels at once. So a common label follows its
    own rows, and a rare one the labels that are about as rare.

    If the scores are a CSR matrix, so is Y, and only the stored scores count. No mask goes with it.
    """
    if sparse.issparse(scores):
        return _fit_to_entries(marks_at(Y, scores), scores)
    every = math.ceil(Y.size / _CURVE_CELLS)
    sample = slice(None, None, every) if mask is None else mask
    curve = fit_curve(Y[sample], scores[sample])
    cells = _cells_in_blocks(Y, scores, mask, fewest_rows=_count_bins(curve))
    return _fit_lines(curve, _bin_by_line(cells, curve, n_lines=Y.shape[1]))


def _fit_to_entries(is_hit: Array, scores: sparse.csr_matrix) -> Calibration:
    """Fit to the stored scores, of which `is_hit` marks the positives."""
    n_labels = scores.shape[1]
    if not scores.nnz:  # nothing is known of any score
        return Calibration(np.zeros((2, 1)), np.ones(n_labels), np.zeros(n_labels))
    every = math.ceil(scores.nnz / _CURVE_CELLS)
    curve = fit_curve(is_hit[::every], scores.data[::every])

    has_own_line = np.bincount(scores.indices, minlength=n_labels) >= _SCORES_FOR_A_LINE
    line_of = np.cumsum(has_own_line) * has_own_line  # the line 0 is the shared one
    cells = is_hit, scores.data, line_of[scores.indices]
    lines = _fit_lines(curve, _bin_by_line([cells], curve, n_lines=line_of.max() + 1))
    return Calibration(curve, lines.slopes[line_of], lines.intercepts[line_of])


def _fit_lines(curve: Array, bins: _Bins) -> Calibration:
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


# Some cells, as three vectors: whether each is a positive, its score, and the number of its line.
_Cells = tuple[Array, Array, Array]


def _cells_in_blocks(
    Y: Array, scores: Array, mask: Array | None, fewest_rows: int
) -> Iterator[_Cells]:
    """Yield the known cells of a few rows at a time. Each label has a line of its own."""
    n_rows, n_labels = scores.shape
    for rows in blocks(n_rows, max(_BLOCK_CELLS // n_labels, fewest_rows)):
        known = slice(None) if mask is None else mask[rows].ravel()
        labels = np.tile(np.arange(n_labels), rows.stop - rows.start)
        yield Y[rows].ravel()[known], scores[rows].ravel()[known], labels[known]


def _count_bins(curve: Array) -> int:
    return int((curve[1, -1] + _MARGIN - (curve[1, 0] - _MARGIN)) / _BIN_WIDTH) + 1


def _bin_by_line(cells: Iterable[_Cells], curve: Array, n_lines: int) -> _Bins:
    lowest, n_bins = curve[1, 0] - _MARGIN, _count_bins(curve)
    flat_sums = np.zeros((3, n_lines * n_bins))
    for is_hit, scores, lines in cells:
        g = apply_curve(curve, scores)
        keys = ((g - lowest) / _BIN_WIDTH).astype(int) + n_bins * lines
        for total, summed in zip(flat_sums, (None, is_hit, g), strict=True):
            total += np.bincount(keys, summed, len(total))
    sums = flat_sums.reshape(3, n_lines, n_bins)

    # A label's scores reach few of the bins, so its empty ones go last, and are cut off.
    is_empty = sums[0] == 0
    most_used = (~is_empty).sum(axis=1).max()
    used = np.argsort(is_empty, axis=1, kind="stable")[:, :most_used]
    n_cells, hits, g_totals = np.take_along_axis(sums, used[None], axis=2)
    return _Bins(n_cells, hits, g_totals / np.maximum(n_cells, 1))
