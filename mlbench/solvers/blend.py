"""A weighted mean of several methods' scores, each first turned into a probability."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression, nnls
from scipy.special import expit, logit

from mlbench._utils.arrays import Array

_BINS = 24
# The log-odds that a curve goes on to gain or lose beyond its ends, so that no scores become equal.
_BEYOND = 1.0


def pooled_precision(Y: Array, scores: Array) -> float:
    """Return the average precision of one ranking of all the pairs of a row and a label."""
    every, positives = np.sort(scores, axis=None), np.sort(scores[Y])
    hits, above = (len(each) - np.searchsorted(each, positives) for each in (positives, every))
    return float(np.mean(hits / above)) if len(positives) else 0.0


def fit_curve(Y: Array, scores: Array) -> Array:
    """Fit one rising map from scores to log-odds for all the labels, and return its knots (2 × m).

    The pairs are binned, by quantiles of all the scores and of the positives'. Isotonic regression
    then merges bins until their shares of positives rise, and each is a knot at its median score.
    """
    every, positives = np.sort(scores, axis=None), np.sort(scores[Y])
    marks = [
        each[len(each) * np.arange(_BINS) // _BINS] for each in (every, positives) if len(each)
    ]
    edges = np.unique(np.concatenate(marks))
    starts, hits = (np.r_[np.searchsorted(each, edges), len(each)] for each in (every, positives))
    merged = isotonic_regression(np.diff(hits) / np.diff(starts), weights=np.diff(starts)).blocks
    starts, hits = starts[merged], hits[merged]
    shares = logit((np.diff(hits) + 0.5) / (np.diff(starts) + 1))
    # Smoothing can undo the rise.
    shares = np.maximum.accumulate(shares) + 1e-3 * np.arange(len(shares))
    return np.array([every[(starts[:-1] + starts[1:] - 1) // 2], shares], dtype=float)


def apply_curve(curve: Array, scores: Array) -> Array:
    """Turn scores into log-odds, along straight lines between the knots."""
    knots, values = curve
    outside = (scores - np.clip(scores, knots[0], knots[-1])) / (np.ptp(knots) / 4 or 1)
    outside /= (1 + abs(outside)) / _BEYOND
    return np.interp(scores, knots, values) + outside


@dataclass(frozen=True)
class Blend:
    """Each member's curve, and weights that are not negative and sum to 1."""

    curves: list[Array]
    weights: Array

    @classmethod
    def fit(cls, Y: Array, scores: Sequence[Array]) -> "Blend":
        """Minimise ‖Y − Σₘ wₘPₘ‖²_F, for the members' probabilities Pₘ (n × L)."""
        curves = [fit_curve(Y, each) for each in scores]
        errors = [expit(apply_curve(*pair)) - Y for pair in zip(curves, scores, strict=True)]
        gram = np.array([[np.vdot(first, second) for second in errors] for first in errors])
        return cls(curves, _simplex_minimum(gram))

    def log_odds(self, scores: Sequence[Array]) -> list[Array]:
        """Put each member's scores through its curve."""
        return [apply_curve(*pair) for pair in zip(self.curves, scores, strict=True)]

    def mean(self, log_odds: Sequence[Array]) -> Array:
        """Return the weighted mean of the members' probabilities."""
        terms = (w * expit(each) for w, each in zip(self.weights, log_odds, strict=True))
        return np.asarray(sum(terms))


def _simplex_minimum(gram: Array) -> Array:
    """Minimise wᵀGw over the simplex, by way of vᵀGv − 2Σv over v ≥ 0, which gives a multiple."""
    root = np.linalg.cholesky(gram / (gram.trace() or 1) + 1e-9 * np.eye(len(gram)))
    weights = nnls(root.T, np.linalg.solve(root, np.ones(len(gram))))[0]
    return weights / weights.sum()
