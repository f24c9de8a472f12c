"""Picking each row's nearest neighbours from a block of inner products."""

import numpy as np

from mlbench.arrays import Array
from mlbench.solvers.compiled import kernel


@kernel
def select_nearest(products: Array, lengths: Array, out: Array) -> None:
    """List in `out` (m × k) the columns with the least `lengths − 2·products`, least first.

    Few columns beat the k-th so far, so inserting them into a sorted list costs little.
    """
    k = out.shape[1]
    least = np.empty(k)
    for row in range(len(out)):
        found, scores = out[row], products[row]
        least[:], found[:], bar = np.inf, 0, np.inf
        for column in range(len(lengths)):
            distance = lengths[column] - 2 * scores[column]
            if distance < bar:
                at = min(column, k - 1)
                while at and least[at - 1] > distance:
                    least[at], found[at] = least[at - 1], found[at - 1]
                    at -= 1
                least[at], found[at] = distance, column
                bar = least[k - 1]
