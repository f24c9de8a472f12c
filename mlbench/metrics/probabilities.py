"""Metrics of probabilities, and the counts behind a reliability diagram."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.top_scores import marks_at
from mlbench.data.labels import Labels
from mlbench.metrics.cells import only_known
from mlbench.solvers.threads import blocks

RELIABILITY_BINS = 10
_EPSILON = np.finfo(float).eps
# Working on so many cells at a time keeps the temporary arrays small.
_BLOCK_CELLS = 2**18


@dataclass(frozen=True)
class ProbabilityMetric:
    """A metric of probabilities: the mean of a loss over the known cells.

    Parameters
    ----------
    loss : callable
        Takes the errors |y − p| of some rows, rows × labels, and returns each cell's loss.
    higher_is_better : bool, default=False
        The metric's direction.
    is_fraction : bool, default=True
        Whether it lies between 0 and 1.
    """

    loss: Callable[[Array], Array]
    higher_is_better: bool = False
    is_fraction: bool = True

    def __call__(self, labels: Labels, probabilities: Array) -> float:
        known_share = 1 if labels.mask is None else (labels.mask.mean() or np.nan)
        return float(self.by_row(labels, probabilities).mean() / known_share)

    def by_row(self, labels: Labels, probabilities: Array) -> Array:
        """Return each row's mean loss over all its cells, counting an unknown one as 0."""
        means = []
        for Y, p, known in _in_blocks(labels, probabilities):
            losses = self.loss(abs(Y - p.astype(float))) * known
            means.append(losses.mean(axis=1))
        return np.concatenate(means)


def log_loss(errors: Array) -> Array:
    """Return −ln(1 − error). As in scikit-learn, a wrong certainty costs −ln ε, not infinity."""
    return -np.log1p(-errors.clip(_EPSILON, 1 - _EPSILON))


def are_probabilities(scores: Array) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def reliability(labels: Labels, probabilities: Matrix) -> dict[str, list]:
    """Bin the known cells by their probability, in tenths. Of a CSR matrix, bin the stored ones.

    For each bin, `cells` counts them, `true` counts those that are true, and `expected` sums
    their probabilities.
    """
    cells, true, expected = np.zeros((3, RELIABILITY_BINS))
    for Y, p, known in _in_blocks(labels, probabilities):
        # A probability of exactly 1 belongs to the last bin.
        bins = np.minimum((p * float(RELIABILITY_BINS)).astype(int), RELIABILITY_BINS - 1).ravel()
        cells += np.bincount(bins, known.ravel(), RELIABILITY_BINS)
        true += np.bincount(bins, Y.ravel(), RELIABILITY_BINS)
        expected += np.bincount(bins, (p * known).ravel(), RELIABILITY_BINS)
    return {
        "cells": cells.astype(int).tolist(),
        "true": true.astype(int).tolist(),
        "expected": expected.tolist(),
    }


def calibration_error(bins: Mapping[str, Sequence[float]]) -> float:
    """Return the expected calibration error of `reliability`'s bins: Σ|true − expected|/Σ cells."""
    gaps = abs(np.subtract(bins["true"], bins["expected"]))
    return float(gaps.sum() / (sum(bins["cells"]) or np.nan))


def _in_blocks(labels: Labels, probabilities: Matrix) -> Iterator[tuple[Array, Array, Array]]:
    """Yield the truth, the probabilities and the known cells of a few rows at a time.

    A CSR matrix gives its stored entries in the known cells, as flat arrays.
    """
    if sparse.issparse(probabilities):
        stored = only_known(labels, probabilities)
        yield marks_at(labels.present, stored), stored.data, np.ones(stored.nnz, bool)
        return
    n_rows, n_labels = labels.shape
    known = np.broadcast_to(True, labels.shape) if labels.mask is None else labels.mask
    for rows in blocks(n_rows, max(_BLOCK_CELLS // n_labels, 1)):
        yield labels.dense[rows], probabilities[rows], known[rows]
