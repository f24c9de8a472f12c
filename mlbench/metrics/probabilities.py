"""Metrics of probabilities, and the counts behind a reliability diagram."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.threads import blocks

RELIABILITY_BINS = 10
_EPSILON = np.finfo(float).eps
_BLOCK_CELLS = 2**18


@dataclass(frozen=True)
class ProbabilityMetric:
    """The mean over all cells of `loss`, a function of the wrong answer's probability."""

    loss: Callable[[Array], Array]
    higher_is_better: bool = False
    is_fraction: bool = True

    def __call__(self, truth: Array, probabilities: Array, mask: Array | None = None) -> float:
        share = 1 if mask is None else (mask.mean() or np.nan)
        return float(self.by_row(truth, probabilities, mask).mean() / share)

    def by_row(self, truth: Array, probabilities: Array, mask: Array | None = None) -> Array:
        """Return each row's mean loss, with 0 for an unknown cell. All are rows × labels."""
        blocks = _in_blocks(truth, probabilities, mask)
        losses = (self.loss(abs(Y - p.astype(float))) * known for Y, p, known in blocks)
        return np.concatenate([each.mean(axis=1) for each in losses])


def log_loss(errors: Array) -> Array:
    """As in scikit-learn, a certainty that is wrong costs −ln ε, and not infinity."""
    return -np.log1p(-errors.clip(_EPSILON, 1 - _EPSILON))


def are_probabilities(scores: Array) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def reliability(truth: Array, probabilities: Array, mask: Array | None = None) -> dict[str, list]:
    """For each tenth of probability, count its `cells`, the `true` ones and the `expected` ones."""
    sums = np.zeros((3, RELIABILITY_BINS))
    for Y, p, known in _in_blocks(truth, probabilities, mask):
        bins = np.minimum((p * float(RELIABILITY_BINS)).astype(int), RELIABILITY_BINS - 1).ravel()
        for total, weights in zip(sums, (known, Y, p * known), strict=True):
            total += np.bincount(bins, weights.ravel(), RELIABILITY_BINS)
    cells, true = sums[:2].astype(int).tolist()
    return {"cells": cells, "true": true, "expected": sums[2].tolist()}


def calibration_error(bins: Mapping[str, Sequence[float]]) -> float:
    """Return the cells' mean gap between their bin's probability and its share of true ones."""
    return float(abs(np.subtract(bins["true"], bins["expected"])).sum() / sum(bins["cells"]))


def _in_blocks(truth: Array, probabilities: Array, mask: Array | None) -> Iterator[list[Array]]:
    matrices = truth, probabilities, np.broadcast_to(True, truth.shape) if mask is None else mask
    for rows in blocks(len(truth), max(_BLOCK_CELLS // truth.shape[1], 1)):
        yield [matrix[rows] for matrix in matrices]
