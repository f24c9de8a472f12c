"""Picking each row's nearest neighbours from a block of inner products."""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel

# Of this many groups of columns for each neighbour, the best seldom share one.
_GROUPS = 4


@kernel
def select_nearest(products: Array, lengths: Array, out: Array) -> None:
    """List in `out` (m × k) the columns with the least `lengths − 2·products`, least first.

    The k-th least of some groups' minima is a bar that few columns pass, so inserting those into a
    sorted list costs little.
    """
    k, n = out.shape[1], len(lengths)
    least, distances, minima = np.empty(k), np.empty(n), np.empty(min(_GROUPS * max(k, 16), n))
    for row in range(len(out)):
        found, scores = out[row], products[row]
        least[:], found[:], minima[:] = np.inf, 0, np.inf
        for column in range(n):
            distances[column] = lengths[column] - 2 * scores[column]
        for first in range(0, n, len(minima)):
            run = distances[first : first + len(minima)]
            for group in range(len(run)):
                minima[group] = min(minima[group], run[group])
        bar, count = np.partition(minima, k - 1)[k - 1], 0
        for column in range(n):
            distance = distances[column]
            if distance <= bar and distance < least[k - 1]:
                at = min(count, k - 1)
                while at and least[at - 1] > distance:
                    least[at], found[at] = least[at - 1], found[at - 1]
                    at -= 1
                least[at], found[at] = distance, column
                count += 1
