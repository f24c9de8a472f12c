"""Sums of embeddings, and their steps by AdaGrad.

A sparse matrix is passed as a tuple of its `indptr`, `indices` and single-precision `data`.
"""

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel


@kernel(fastmath=True)
def descend(
    bags: tuple, gradients: Array, table: Array, squares: Array, learning_rate: float
) -> None:
    """Step the `table` (d × k) against the `gradients` (n × k) of the product `bags @ table`.

    `squares` (d) holds the sum of the squared gradients that each of the table's rows has met.
    """
    starts, terms, weights = bags
    for bag in range(len(gradients)):
        gradient = gradients[bag]
        square = np.float32(0)
        for value in gradient:
            square += value * value
        for at in range(starts[bag], starts[bag + 1]):
            term, weight = terms[at], weights[at]
            squares[term] += weight * weight * square
            step = np.float32(learning_rate * weight / np.sqrt(squares[term]))
            vector = table[term]
            for place in range(len(vector)):
                vector[place] -= step * gradient[place]
