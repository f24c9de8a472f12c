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
    distances = np.empty(n)
    group_minima = np.empty(min(_GROUPS * max(k, 16), n))
    least = np.empty(k)  # the distances of the nearest so far
    for row in range(len(out)):
        nearest, row_products = out[row], products[row]
        least[:], nearest[:], group_minima[:] = np.inf, 0, np.inf
        for column in range(n):
            distances[column] = lengths[column] - 2 * row_products[column]
        for first in range(0, n, len(group_minima)):
            run = distances[first : first + len(group_minima)]
            for group in range(len(run)):
                group_minima[group] = min(group_minima[group], run[group])
        bar = np.partition(group_minima, k - 1)[k - 1]

        count = 0
        for column in range(n):
            distance = distances[column]
            if distance <= bar and distance < least[k - 1]:
                place = min(count, k - 1)
                while place and least[place - 1] > distance:
                    least[place], nearest[place] = least[place - 1], nearest[place - 1]
                    place -= 1
                least[place], nearest[place] = distance, column
                count += 1
