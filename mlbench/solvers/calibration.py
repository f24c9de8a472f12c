"""Scores to probabilities: one curve for all the labels, and then a line for each."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from mlbench._utils.arrays import Array
from mlbench.solvers.blend import apply_curve, fit_curve
from mlbench.solvers.threads import blocks

# The standard deviations of a label's slope and intercept about those of its peers.
_SPREAD = np.array([0.2, 0.5])
# Those of the peers' line, and of its change with their frequency, about the curve as it is.
_POOLED_SPREAD = np.array([0.5, 1, 0.1, 0.5])
_LEAST_SLOPE = 0.05
# No sample of rows supports more certainty than one in ten million.
_MOST_LOG_ODDS = 16.0
_CLEARLY_BETTER = 0.9
_BIN_WIDTH = 0.25
_CURVE_CELLS = 2**21
_BLOCK_CELLS = 2**16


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
        """Return the probability of each score, rows × labels."""
        found = np.empty(scores.shape)
        for rows in _row_blocks(scores):
            log_odds = self.slopes * apply_curve(self.curve, scores[rows]) + self.intercepts
            found[rows] = expit(log_odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS))
        return found

    def carried_over(self, old: Array, new: Array) -> "Calibration":
        """Suit another model, whose scores are `new` where the calibrated ones were `old`.

        The curve is stretched and moved as the scores' deviation and mean were. A few extreme
        scores can govern those, so it stays unless the two models then clearly agree better.
        """
        if not (old.std() > 0 and new.std() > 0):
            return self
        knots = (self.curve[0] - old.mean()) * new.std() / old.std() + new.mean()
        moved, wanted = (
            replace(self, curve=np.array([knots, self.curve[1]])),
            self.probabilities(old),
        )
        before, after = (
            np.square(each.probabilities(new) - wanted).mean() for each in (self, moved)
        )
        return moved if after < _CLEARLY_BETTER * before else self


def fit_calibration(Y: Array, scores: Array, mask: Array | None = None) -> Calibration:
    """Fit to boolean labels and held-out scores, both rows × labels, where any `mask` is true.

    The curve g is isotonic, and pools all the labels. Label l's line w = (slope, intercept) then
    minimises its logistic loss plus ‖(w − m)/σ‖²/2. The centre m is linear in the log-odds of the
    label's frequency, and is fitted to all the labels at once. So a common label follows its own
    rows, and a rare one the labels that are about as rare.
    """
    step = -(-Y.size // _CURVE_CELLS)
    some = slice(None, None, step) if mask is None else mask
    curve = fit_curve(Y[some], scores[some])
    cells, hits, g = _binned(Y, scores, curve, mask)
    # About the scores that tell most, the slope and the intercept are nearly independent.
    weights = cells * expit(g) * expit(-g)
    weights[~cells.any(axis=1)] = 1
    centres = np.average(g, axis=1, weights=weights)[:, None]
    line = np.stack([g - centres, np.ones_like(g)], axis=-1)

    rarity = logit((hits.sum(axis=1, keepdims=True) + 1) / (cells.sum(axis=1, keepdims=True) + 2))
    rarity -= np.average(rarity[:, 0], weights=hits.sum(axis=1) + 1)
    design = np.stack([g, np.ones_like(g), g * rarity, np.ones_like(g) * rarity], axis=-1)
    pooled = design.reshape(1, -1, 4), cells.reshape(1, -1), hits.reshape(1, -1)
    a, b, da, db = fit_logistic(*pooled, np.array([[1.0, 0, 0, 0]]), _POOLED_SPREAD)[0]
    slopes = np.maximum(a + da * rarity, _LEAST_SLOPE)
    prior = np.hstack([slopes, (a + da * rarity) * centres + b + db * rarity])

    w = fit_logistic(line, cells, hits, prior, _SPREAD)
    slopes = np.maximum(w[:, 0], _LEAST_SLOPE)
    return Calibration(curve, slopes, w[:, 1] - slopes * centres[:, 0])


def fit_logistic(X: Array, cells: Array, hits: Array, centre: Array, spread: Array) -> Array:
    """Minimise Σ[cells·log(1 + exp(Xw)) − hits·Xw] + ‖(w − centre)/spread‖²/2, by Newton's method.

    It solves P problems at once. X is P × bins × k, `cells` and `hits` are P × bins, `centre` and
    the result are P × k, and `spread` has k values.
    """

    def objective(w: Array) -> Array:
        z = np.einsum("pbk,pk->pb", X, w)
        penalty = (((w - centre) / spread) ** 2).sum(axis=1) / 2
        return (cells * np.logaddexp(0, z) - hits * z).sum(axis=1) + penalty

    w, value = centre, objective(centre)
    for _ in range(50):
        p = expit(np.einsum("pbk,pk->pb", X, w))
        gradient = np.einsum("pbk,pb->pk", X, cells * p - hits) + (w - centre) / spread**2
        hessian = np.einsum("pbj,pb,pbk->pjk", X, cells * p * (1 - p), X) + np.diag(spread**-2.0)
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        while (overshot := (tried := objective(w - step)) > value + 1e-9 * (1 + value)).any():
            step[overshot] /= 2
        w, value = w - step, tried
        if abs(step).max() < 1e-9:
            break
    return w


def _binned(
    Y: Array, scores: Array, curve: Array, mask: Array | None
) -> tuple[Array, Array, Array]:
    """Return the cells, the positives and the mean of g, for each label and narrow bin of g."""
    low = curve[1, 0] - 2
    n_labels, n_bins = Y.shape[1], int((curve[1, -1] + 2 - low) / _BIN_WIDTH) + 1
    sums = np.zeros((3, n_labels * n_bins))
    for rows in _row_blocks(scores, least=n_bins):
        g = apply_curve(curve, scores[rows])
        keys = (((g - low) / _BIN_WIDTH).astype(int) + n_bins * np.arange(n_labels)).ravel()
        known = slice(None) if mask is None else mask[rows].ravel()
        for total, weights in zip(sums, (np.ones(g.shape), Y[rows], g), strict=True):
            total += np.bincount(keys[known], weights.ravel()[known], len(total))
    sums = sums.reshape(3, n_labels, n_bins)
    # A label's scores reach few of the bins, so its empty ones go last, and are cut off.
    used = np.argsort(sums[0] == 0, axis=1, kind="stable")[:, : (sums[0] > 0).sum(axis=1).max()]
    cells, hits, totals = np.take_along_axis(sums, used[None], axis=2)
    return cells, hits, totals / np.maximum(cells, 1)


def _row_blocks(scores: Array, least: int = 1) -> list[slice]:
    return blocks(len(scores), max(_BLOCK_CELLS // scores.shape[1], least))
