"""The Bayesian signed-rank test (Benavoli, Corani, Demšar and Zaffalon, 2017)."""

from dataclasses import dataclass

import numpy as np

from mlbench._utils.arrays import Array

SAMPLES = 50_000
_BLOCK = 5_000
# The weight of the prior, which is one imagined difference of zero.
_PRIOR = 0.5


@dataclass(frozen=True)
class Posterior:
    """The probabilities that the first method is better, practically equivalent or worse."""

    better: float
    equivalent: float
    worse: float


def bayesian_signed_rank(differences: Array, rope: float) -> Posterior:
    """Take the differences z on N datasets, and the half-width of the region of equivalence.

    For Dirichlet weights w, θ_better = Σᵢⱼ wᵢwⱼ[zᵢ + zⱼ > 2·rope], and likewise θ_worse. Each
    probability is the share of the draws of w in which its θ is the largest of the three.
    """
    z = np.r_[0, differences]
    sums = (z[:, None] + z).round(12)
    # A sum on the region's edge counts half to each side of it.
    sides = np.heaviside(sums - 2 * rope, 0.5), np.heaviside(-sums - 2 * rope, 0.5)
    random, counts = np.random.RandomState(0), np.zeros(3)
    for _ in range(SAMPLES // _BLOCK):
        w = random.dirichlet(np.r_[_PRIOR, np.ones(len(differences))], _BLOCK)
        better, worse = (np.vecdot(w @ side, w) for side in sides)
        thetas = np.array([better, 1 - better - worse, worse])
        largest = thetas == thetas.max(axis=0)
        counts += (largest / largest.sum(axis=0)).sum(axis=1)
    return Posterior(*(counts / SAMPLES).tolist())
