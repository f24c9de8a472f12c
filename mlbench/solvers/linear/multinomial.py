"""Logistic regression over thousands of classes, or over a few for each of many problems."""

from typing import NamedTuple

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.linear.features import Features
from mlbench.solvers.linear.frobenius import ridge_curvatures
from mlbench.solvers.losses import LEAST_EXPONENT
from mlbench.solvers.optimisation import Solution, minimise
from mlbench.solvers.threads import blocks, for_each

_BLOCK_CLASSES = 64
# Smaller probabilities would lead to subnormal numbers, which are slow.
_LEAST_SHARE = 1e-17
_BLOCK_PROBLEMS = 32
# With millions of weights, a longer history costs more than it saves.
_HISTORY = 4


def solve_multinomial(
    features: Features, classes: Array, C: float, start: Array | None, tol: float, max_iter: int
) -> Solution:
    """Minimise −(1/n) Σᵢ log softmax(Wᵀxᵢ + b)[classᵢ] + C‖W‖²_F over M = [W; b], (d + 1) × K.

    `classes` (n) holds every number below K. With no `start`, it sets out from W = 0.
    """
    counts = np.bincount(classes)
    if start is None:
        start = np.zeros((features.d + 1, len(counts)), features.dtype)
        start[-1] = np.log(counts / features.n)
    objective = _ManyClasses(features, classes, len(counts), C)
    minimum = minimise(objective, start.reshape(1, -1), tol, max_iter, max_history=_HISTORY)
    M = minimum.x.reshape(start.shape)
    return Solution(M, float(minimum.values[0]), minimum.iterations, minimum.converged)


class _ClassBlock(NamedTuple):
    """A run of classes, and the cells of its scores (n × its width) that are the rows' classes."""

    classes: slice
    true_cells: tuple[Array, Array]


class _Powers(NamedTuple):
    """A block's exp(score − shift), each row's shift and sum, and its true cells' total score."""

    values: Array
    shifts: Array
    sums: Array
    true_total: float


class _ManyClasses:
    """The objective of `solve_multinomial`, which works on a block of classes in each thread.

    The scores fill far more than the processor's cache, so each block's are visited only twice.
    """

    def __init__(self, features: Features, classes: Array, n_classes: int, C: float) -> None:
        self._features = features
        self._penalty_curvatures = ridge_curvatures(features, C)[:, None]
        self._variances = np.r_[_levelled(features.variances), 1].astype(features.dtype)[:, None]
        self._blocks = []
        for first in range(0, n_classes, _BLOCK_CLASSES):
            stop = first + _BLOCK_CLASSES
            rows = np.flatnonzero((classes >= first) & (classes < stop))
            self._blocks.append(_ClassBlock(slice(first, stop), (rows, classes[rows] - first)))

    def __call__(self, points: Array, _: Array) -> tuple[Array, Array, Array]:
        features, n = self._features, self._features.n
        M = points.reshape(features.d + 1, -1)
        gradient = self._penalty_curvatures * M
        penalty = float(np.vecdot(gradient, M).sum(dtype=np.float64)) / 2
        curvatures = np.empty(M.shape[1], features.dtype)

        powers = for_each(lambda block: self._exponentiate(M, block), self._blocks)
        shifts = np.array([block.shifts for block in powers], np.float64)
        top_shifts = shifts.max(axis=0)
        factors = np.exp(np.maximum(shifts - top_shifts, 2 * LEAST_EXPONENT))
        partition = np.einsum("bi,bi->i", factors, [block.sums for block in powers])
        factors /= partition

        def differentiate(index: int) -> None:
            classes, true_cells = self._blocks[index]
            p = powers[index].values
            p *= factors[index].astype(p.dtype)[:, None]
            if p.min() < _LEAST_SHARE:
                np.maximum(p, _LEAST_SHARE, out=p)
            missed = np.bincount(true_cells[1], 1 - p[true_cells], p.shape[1])
            p[true_cells] -= 1
            slopes = features.transposed_times(p)
            gradient[:, classes] += slopes
            # Σ p(1 − p) is Σ |s| − s² for the slopes s, which are negative in only the true cells.
            spread = n * slopes[-1] + 2 * missed - np.einsum("ik,ik->k", p, p)
            # A class that has lost its own rows has no curvature, but its step must be finite.
            curvatures[classes] = (np.maximum(spread, 0) + 0.05 * missed) / n + 1e-12

        for_each(differentiate, range(len(powers)))
        true_total = sum(block.true_total for block in powers)
        value = (np.sum(np.log(partition) + top_shifts) - true_total) / n + penalty
        diagonal = self._variances * curvatures
        diagonal += self._penalty_curvatures
        return np.array([value]), gradient.reshape(1, -1), diagonal.reshape(1, -1)

    def _exponentiate(self, M: Array, block: _ClassBlock) -> _Powers:
        values = self._features.times(M[:, block.classes])
        true_total = float(values[block.true_cells].sum(dtype=np.float64))
        shifts = np.zeros(len(values), values.dtype)
        # Finding each row's greatest score is slow, and moderate scores need no shift.
        if values.max() > -LEAST_EXPONENT or values.min() < LEAST_EXPONENT:
            shifts = values.max(axis=1)
            values -= shifts[:, None]
            np.maximum(values, LEAST_EXPONENT, out=values)
        np.exp(values, out=values)
        return _Powers(values, shifts, values @ np.ones_like(values[0]), true_total)


def _levelled(variances: Array) -> Array:
    """Raise the small variances to the usual one. A rare feature is not rare in its own classes."""
    positive = variances[variances > 0]
    if not positive.size:
        return variances
    usual = np.minimum(positive, 100 * np.median(positive)).mean()
    return np.maximum(variances, usual)


def solve_multinomials(
    features: Features, classes: Array, C: float, start: Array | None, tol: float, max_iter: int
) -> Solution:
    """Minimise the objective of `solve_multinomial` for each of m problems on the same features.

    `classes` is n × m, and each column holds every number below K. M is (d + 1) × K × m.
    """
    n, m = classes.shape
    K = int(classes.max()) + 1
    penalty_curvatures = ridge_curvatures(features, C)
    variances = np.r_[features.variances, 1].astype(features.dtype)

    def objective(points: Array, problems: Array) -> tuple[Array, Array, Array]:
        M = points.reshape(len(points), K, -1)  # problems × classes × (d + 1)
        gradient = penalty_curvatures * M
        values = np.vecdot(gradient, M).sum(axis=1, dtype=np.float64) / 2
        curvatures = np.empty((len(M), K, 1), features.dtype)

        def evaluate(block: slice) -> None:
            scores = features.times(M[block].T.reshape(M.shape[2], -1)).reshape(n, K, -1)
            values[block] += _softmax_loss(scores, classes[:, problems[block]])
            slopes = scores.reshape(n, -1)
            # Squared slopes estimate the curvature, and never vanish while a row is wrong.
            curvatures[block, :, 0] = np.einsum("ik,ik->k", slopes, slopes).reshape(K, -1).T / n
            gradient[block] += features.transposed_times(slopes).reshape(-1, K, scores.shape[2]).T

        for_each(evaluate, blocks(len(M), _BLOCK_PROBLEMS))
        diagonal = (curvatures + 1e-12) * variances + penalty_curvatures
        return values, gradient.reshape(len(M), -1), diagonal.reshape(len(M), -1)

    if start is None:
        start = np.zeros((features.d + 1, K, m), features.dtype)
        start[-1] = np.log([(classes == k).mean(axis=0) for k in range(K)])
    points = start.T.reshape(m, -1).copy()
    minimum = minimise(objective, points, tol, max_iter, max_history=_HISTORY)
    M = minimum.x.reshape(m, K, -1).T
    return Solution(M, float(minimum.values.sum()), minimum.iterations, minimum.converged)


def _softmax_loss(scores: Array, classes: Array) -> Array:
    """Return m problems' mean losses, and overwrite their scores (n × K × m) with the slopes."""
    n, K, m = scores.shape
    # The place of each row's true class, for each problem, in the flattened scores.
    true_cells = (K * np.arange(n)[:, None] + classes) * m
    true_cells += np.arange(m)
    scores -= scores.max(axis=1, keepdims=True)
    true_scores = scores.take(true_cells)
    np.exp(np.maximum(scores, LEAST_EXPONENT, out=scores), out=scores)
    partition = scores.sum(axis=1)
    scores /= partition[:, None]
    scores.ravel()[true_cells] -= 1
    return (np.log(partition) - true_scores).sum(axis=0, dtype=np.float64) / n
