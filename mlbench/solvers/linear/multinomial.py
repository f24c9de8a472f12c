"""Logistic regression over thousands of classes, or over a few for each of many problems."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.lbfgs import minimise
from mlbench.solvers.linear.features import Features
from mlbench.solvers.solution import Solution
from mlbench.solvers.threads import blocks, for_each

_BLOCK_CLASSES = 64
_BLOCK_PROBLEMS = 32
# With millions of weights, a longer history costs more than it saves.
_HISTORY = 4


def solve_multinomial(
    features: Features, classes: Array, C: float, start: Array | None, tol: float, max_iter: int
) -> Solution:
    """Minimise −(1/n) Σᵢ log softmax(Wᵀxᵢ + b)[classᵢ] + C‖W‖²_F over M = [W; b], (d + 1) × K.

    `classes` (n) holds every number below K.
    """
    n, dtype, counts = features.n, features.dtype, np.bincount(classes)
    parts = [slice(at, at + _BLOCK_CLASSES) for at in range(0, len(counts), _BLOCK_CLASSES)]
    members = [np.flatnonzero((classes >= part.start) & (classes < part.stop)) for part in parts]
    weights = np.r_[np.full(features.d, 2 * C), 0].astype(dtype)[:, None]
    variances = np.r_[_levelled(features.variances), 1].astype(dtype)[:, None]

    def objective(points: Array, _: Array) -> tuple[Array, Array, Array]:
        M = points.reshape(features.d + 1, -1)
        scores = for_each(lambda part: features.times(M[:, part]), parts)
        top = np.max([block.max(axis=1) for block in scores], axis=0)[:, None]
        gradient, curvatures = weights * M, np.empty(M.shape[1], dtype)
        penalty = float(np.vecdot(gradient, M).sum(dtype=np.float64)) / 2

        def own(at: int) -> tuple[Array, Array]:
            return members[at], classes[members[at]] - parts[at].start

        def exponentiate(at: int) -> tuple[float, Array]:
            block = scores[at]
            block -= top
            right = block[own(at)].sum(dtype=np.float64)
            # The floor keeps out slow subnormals.
            return right, np.einsum("ik->i", np.exp(np.maximum(block, -40, out=block), out=block))

        def differentiate(at: int) -> None:
            block = scores[at]
            block *= inverse
            curvatures[parts[at]] = np.einsum("ik,ik->k", block, 1 - block) / n + 1e-12
            # A class that has lost its own rows has no curvature, but its step must be finite.
            missed = np.bincount(own(at)[1], 1 - block[own(at)], block.shape[1])
            curvatures[parts[at]] += 0.05 * missed / n
            block[own(at)] -= 1
            gradient[:, parts[at]] += features.transposed_times(block)

        rights, sums = zip(*for_each(exponentiate, range(len(parts))), strict=True)
        partition = np.sum(sums, axis=0, dtype=np.float64)
        inverse = (1 / partition).astype(dtype)[:, None]
        for_each(differentiate, range(len(parts)))
        value = (np.log(partition).sum() - sum(rights)) / n + penalty
        return (
            np.array([value]),
            gradient.reshape(1, -1),
            (variances * curvatures + weights).reshape(1, -1),
        )

    if start is None:
        start = np.zeros((features.d + 1, len(counts)), dtype)
        start[-1] = np.log(counts / n)
    found = minimise(objective, start.reshape(1, -1), tol, max_iter, most_history=_HISTORY)
    value = float(found.values[0])
    return Solution(found.x.reshape(start.shape), value, found.iterations, found.converged)


def solve_multinomials(
    features: Features, classes: Array, C: float, start: Array | None, tol: float, max_iter: int
) -> Solution:
    """Minimise the objective of `solve_multinomial` for each of m problems on the same features.

    `classes` is n × m, and each column holds every number below K. M is (d + 1) × K × m.
    """
    (n, m), K, dtype = classes.shape, int(classes.max()) + 1, features.dtype
    weights = np.r_[np.full(features.d, 2 * C), 0].astype(dtype)
    variances = np.r_[features.variances, 1].astype(dtype)

    def objective(points: Array, problems: Array) -> tuple[Array, Array, Array]:
        M = points.reshape(len(points), K, -1)
        gradient, curvatures = weights * M, np.empty((len(M), K, 1), dtype)
        values = np.vecdot(gradient, M).sum(axis=1, dtype=np.float64) / 2

        def evaluate(block: slice) -> None:
            scores = features.times(M[block].T.reshape(M.shape[2], -1)).reshape(n, K, -1)
            width = scores.shape[2]
            own = (K * np.arange(n)[:, None] + classes[:, problems[block]]) * width
            own += np.arange(width)
            scores -= scores.max(axis=1, keepdims=True)
            rights = scores.take(own)
            # The floor keeps out slow subnormals.
            np.exp(np.maximum(scores, -40, out=scores), out=scores)
            partition = scores.sum(axis=1)
            scores /= partition[:, None]
            values[block] += (np.log(partition) - rights).sum(axis=0, dtype=np.float64) / n
            scores.ravel()[own] -= 1
            errors = scores.reshape(n, -1)
            # Squared errors estimate the curvature, and never vanish while a row is wrong.
            curvatures[block, :, 0] = np.einsum("ik,ik->k", errors, errors).reshape(K, -1).T / n
            gradient[block] += features.transposed_times(errors).reshape(-1, K, width).T

        for_each(evaluate, blocks(len(M), _BLOCK_PROBLEMS))
        diagonal = (curvatures + 1e-12) * variances + weights
        return values, gradient.reshape(len(M), -1), diagonal.reshape(len(M), -1)

    if start is None:
        start = np.zeros((features.d + 1, K, m), dtype)
        start[-1] = np.log([(classes == each).mean(axis=0) for each in range(K)])
    found = minimise(objective, start.T.reshape(m, -1).copy(), tol, max_iter, most_history=_HISTORY)
    M = found.x.reshape(m, K, -1).T
    return Solution(M, float(found.values.sum()), found.iterations, found.converged)


def _levelled(variances: Array) -> Array:
    """Raise the small variances to the usual one. A rare feature is not rare in its own classes."""
    positive = variances[variances > 0]
    if not positive.size:
        return variances
    return np.maximum(variances, np.minimum(positive, 100 * np.median(positive)).mean())
