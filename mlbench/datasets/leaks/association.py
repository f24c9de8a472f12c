"""The one test behind groups and drift: do rows that are close in a column share their labels?"""

import numpy as np
from scipy import sparse

from mlbench.arrays import Array, Matrix

_SHUFFLES = 60
# So many deviations above the shuffles' mean are chance in about one column of a thousand.
_DEVIATIONS = 4.5
# A rarer label weighs no more than one with so many rows, or two of its rows could decide the test.
_RARE = 10


def standardised(Y: Matrix) -> Matrix:
    """Scale the labels (rows × labels, 0 or 1) to like variances that sum to 1, as CSR."""
    Y = sparse.csr_matrix(Y, dtype=float)
    n_rows = Y.shape[0]
    frequency = Y.getnnz(axis=0) / n_rows
    variance = frequency * (1 - frequency)
    weight = 1 / np.maximum(variance, _RARE / n_rows)
    total = weight @ variance
    return Y @ sparse.diags(np.sqrt(weight / total) if total else np.zeros_like(weight))


def share_given_away(
    labels: Matrix, blocks: Array, least: float, strata: Array | None = None
) -> float:
    """Return the share of the labels' variance that the blocks explain beyond chance, or else 0.

    `labels` is n × L, from `standardised`, and `blocks` numbers each row's block from 0. With S_b
    the sum of block b's n_b rows, the statistic is Σ ‖S_b‖² / n_b, over n. Chance is its value when
    the rows are shuffled, within their `strata` if those are given. The result is 0 unless the
    excess over chance is significant, and is `least` or more.
    """
    n_rows = len(blocks)
    strata = np.zeros(n_rows, int) if strata is None else strata
    weights = 1 / np.sqrt(np.bincount(blocks)[blocks] * n_rows)
    # RandomState's stream is frozen, so a file always gets the same verdict.
    random = np.random.RandomState(0)
    by_stratum = np.argsort(strata, kind="stable")

    def explained(rows: Array) -> float:
        members = sparse.csr_matrix((weights[by_stratum], (blocks[by_stratum], rows)))
        return float(np.square((members @ labels).data).sum())

    def shuffled() -> float:
        return explained(np.argsort(strata + random.random_sample(n_rows)))

    observed, by_chance = explained(by_stratum), [shuffled()]
    if observed - by_chance[0] < least / 2:  # most columns end here, which keeps wide tables quick
        return 0.0
    by_chance += [shuffled() for _ in range(_SHUFFLES - 1)]
    excess = observed - float(np.mean(by_chance))
    return excess if excess >= max(least, _DEVIATIONS * float(np.std(by_chance))) else 0.0
