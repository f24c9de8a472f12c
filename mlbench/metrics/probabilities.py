"""Metrics of probabilities, and the counts behind a reliability diagram."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mlbench.arrays import Array

RELIABILITY_BINS = 10
_EPSILON = np.finfo(float).eps
_BLOCK_CELLS = 2**18


@dataclass(frozen=True)
class ProbabilityMetric:
    """The mean over all cells of `loss`, a function of the wrong answer's probability."""

    loss: Callable[[Array], Array]
    higher_is_better: bool = False
    is_fraction: bool = True

    def __call__(self, truth: Array, probabilities: Array) -> float:
        return float(self.by_row(truth, probabilities).mean())

    def by_row(self, truth: Array, probabilities: Array) -> Array:
        """Return each row's mean loss. Both matrices are rows × labels."""
        pairs = zip(_in_blocks(truth), _in_blocks(probabilities), strict=True)
        return np.concatenate([self.loss(abs(Y - p.astype(float))).mean(axis=1) for Y, p in pairs])


def log_loss(errors: Array) -> Array:
    """As in scikit-learn, a certainty that is wrong costs −ln ε, and not infinity."""
    return -np.log1p(-errors.clip(_EPSILON, 1 - _EPSILON))


def are_probabilities(scores: Array) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def reliability(truth: Array, probabilities: Array) -> dict[str, list]:
    """For each tenth of probability, count its `cells`, the `true` ones and the `expected` ones."""
    sums = np.zeros((3, RELIABILITY_BINS))
    for Y, p in zip(_in_blocks(truth), _in_blocks(probabilities), strict=True):
        bins = np.minimum((p * float(RELIABILITY_BINS)).astype(int), RELIABILITY_BINS - 1).ravel()
        for total, weights in zip(sums, (None, Y.ravel(), p.ravel()), strict=True):
            total += np.bincount(bins, weights, RELIABILITY_BINS)
    cells, true = sums[:2].astype(int).tolist()
    return {"cells": cells, "true": true, "expected": sums[2].tolist()}


def calibration_error(bins: Mapping[str, Sequence[float]]) -> float:
    """Return the cells' mean gap between their bin's probability and its share of true ones."""
    return float(abs(np.subtract(bins["true"], bins["expected"])).sum() / sum(bins["cells"]))


def _in_blocks(matrix: Array) -> list[Array]:
    return np.array_split(matrix, min(matrix.size // _BLOCK_CELLS + 1, len(matrix)))
